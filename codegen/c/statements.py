"""The C for each instruction, loop and call."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ..functions import FUNCTIONS
from ..kernels.abi import NO_MEMORY
from ..program import Block, Call, Loop, Program, Subroutine, Type, constant_value, operands
from ..program.instructions import WRITES, type_of
from ..program.statements import nested, reads

_MOST_ON_STACK = 4096
TYPES = {Type.REAL: "double ", Type.INT: "int64_t ", Type.BOOL: "int ", Type.BUFFER: "double *"}
_EXPRESSIONS = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "neg": "-{0}",
    "fma": "{0} * {1} + {2}",
    "fms": "{0} * {1} - {2}",
    "fnma": "{2} - {0} * {1}",
    "abs": "fabs({0})",
    "sqrt": "sqrt({0})",
    "floor": "floor({0})",
    "ceiling": "ceil({0})",
    "copysign": "copysign({0}, {1})",
    "rough_log": "{0} == 0 ? -INFINITY : fmax(log(fabs({0})), -600)",
    "length_of": "((void){0}, hypot(hypot({1}, {2}), {3}))",
    "pow_below": "((void){2}, pow({0}, {1}))",
    **dict.fromkeys(["less", "iless"], "{0} < {1}"),
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "and": "{0} && {1}",
    "not": "!{0}",
    "rare": "{0}",
    **dict.fromkeys(["select", "iselect", "either_buffer"], "{0} ? {1} : {2}"),
    # Unsigned, since a subscript that is far out of range may overflow before it is checked.
    "iadd": "(int64_t)((uint64_t){0} + {1})",
    "isub": "(int64_t)((uint64_t){0} - {1})",
    "imul": "(int64_t)((uint64_t){0} * {1})",
    "idiv": "{0} / {1}",
    "imin": "{0} < {1} ? {0} : {1}",
    "imax": "{0} > {1} ? {0} : {1}",
    "within": "0 <= {0} && {0} < {1}",
    "to_int": "(int64_t)floor(fmin(fmax({0}, -0x1p53), 0x1p53))",
    "truncate": "(int64_t){0}",
    "to_real": "(double){0}",
    **dict.fromkeys(["read", "read_int", "lookup", "lookup_int"], "{1} ? {0}[{2}] : 0"),
    **dict.fromkeys(["write", "write_int"], "if ({1}) {0}[{2}] = {3};"),
    "accumulate": "if ({1}) {0}[{2}] += {3};",
}


def indented(lines: Iterable[str]) -> Iterator[str]:
    return (textwrap.indent(line, "    ") for line in lines)


def clear(name: str, size: object) -> str:
    return f"for (int64_t k = 0; k < {size}; k++) {name}[k] = 0;"


def _literal(value: float) -> str:
    text = {"nan": "NAN", "inf": "INFINITY"}.get(repr(abs(value)), repr(abs(value)))
    return f"(-{text})" if math.copysign(1, value) < 0 else text


class Statements:
    """`ports` has the name of each argument and then of each result, and `lengths` their axes'."""

    def __init__(
        self, program: Program, ports: Sequence[str], lengths: Mapping[int, Sequence[str]]
    ) -> None:
        self.program, self.code, self.ports, self.lengths = program, program.code, ports, lengths
        self.names = {s: f"symad_part{k}" for k, s in enumerate(program.subroutines.values())}
        self.uses_heap = False
        self._on_heap: list[str] = []

    def is_by_value(self, port: int) -> bool:
        return self.program.arguments[port].shape == () and self.program.arguments[port].words == 1

    def __getitem__(self, register: int) -> str:
        return self._in_place(register) or f"t{register}"

    def _in_place(self, register: int) -> str | None:
        """Return the text of a value that needs no variable."""
        match self.code[register]:
            case "const", _:
                return _literal(constant_value(self.code[register]))
            case "int" | "truth", value:
                return str(int(value)) if value >= 0 else f"({value})"
            case "input", port, offset:
                return (
                    self.ports[port] if self.is_by_value(port) else f"{self.ports[port]}[{offset}]"
                )
            case "int_input" | "array", port:
                return self.ports[port]
            case "result", _, number, _:
                return self.ports[len(self.program.arguments) + number]
            case "length", axis, array:
                return self.lengths[self.code[array][1]][axis]
            case "stride", axis, array:
                port = self.code[array][1]
                factors = [
                    *self.lengths[port][axis + 1 :],
                    *"2" * self.program.arguments[port].is_complex,
                ]
                return f"({'*'.join(factors)})" if factors else "1"
        return None

    def declared(self, register: int) -> str:
        return TYPES[type_of(self.code[register])] + self[register]

    def leave(self, status: object) -> str:
        """Return a statement that frees what is in use, and returns."""
        frees = "".join(f"free({name}); " for name in self._on_heap)
        return f"{{ {frees}return {status}; }}" if frees else f"return {status};"

    def block(self, block: Block, *endings: Iterable[str]) -> Iterator[str]:
        """Yield a block's lines, and then the endings, before its buffers are freed."""
        outside = len(self._on_heap)
        for statement in block:
            if isinstance(statement, Loop):
                yield from self._loop(statement)
            elif isinstance(statement, Call):
                yield from self._call(statement)
            else:
                yield from self._instruction(statement)
        for ending in endings:
            yield from ending
        while len(self._on_heap) > outside:
            yield f"free({self._on_heap.pop()});"

    def _instruction(self, register: int) -> Iterator[str]:
        instruction, name = self.code[register], self[register]
        op, values = instruction[0], [self[operand] for operand in operands(instruction)]
        if op == "allocate":
            yield from self._allocate(name, instruction[2])
        if op in ("allocate", "result") and instruction[1]:
            yield clear(name, values[0])
        elif op == "result":
            yield f"(void){values[0]};"
        elif op == "table":
            kind, words = ("int64_t", "q") if instruction[2] else ("double", "d")
            numbers = ", ".join(map(_literal, memoryview(instruction[1]).cast(words)))  # type: ignore[call-overload]
            yield from textwrap.wrap(
                f"static const {kind} {name}[] = {{{numbers}}};", 92, break_on_hyphens=False
            )
        elif op == "load":
            array, is_valid, offset = values
            element = f"{array}[{offset}{' + 1' * instruction[1]}]"
            guarded = element if is_valid == "1" else f"{is_valid} ? {element} : 0"
            yield f"const double {name} = {guarded};"
        elif op in WRITES:
            yield _EXPRESSIONS[op].format(*values).removeprefix("if (1) ")
        elif op != "allocate" and not self._in_place(register):
            template = FUNCTIONS[op].c if op in FUNCTIONS else _EXPRESSIONS[op]
            assert template is not None
            qualifier = "const " * (op != "either_buffer")
            yield f"{qualifier}{self.declared(register)} = {template.format(*values)};"

    def _allocate(self, name: str, size: int) -> Iterator[str]:
        if 0 < (self.program.known_int(size) or 0) <= _MOST_ON_STACK:
            yield f"double {name}[{self[size]}];"
            return
        yield f"double *{name} = calloc({self[size]} > 0 ? {self[size]} : 1, sizeof(double));"
        yield f"if (!{name}) {self.leave(NO_MEMORY)}"
        self._on_heap.append(name)
        self.uses_heap = True

    def _loop(self, loop: Loop) -> Iterator[str]:
        index, outside = self[loop.index], len(self._on_heap)
        for final, start in zip(loop.finals, loop.starts, strict=True):
            yield f"{self.declared(final)} = {self[start]};"
        yield f"for (int64_t {index} = 0; {index} < {self[loop.count]}; {index}++) {{"
        used = {r for s in loop.test + loop.body for r in reads(self.code, s)}
        used.update([*loop.updates, loop.stop])  # type: ignore[list-item]
        pairs = zip(loop.carried, loop.finals, strict=True)
        yield from indented(f"const {self.declared(c)} = {self[f]};" for c, f in pairs if c in used)

        def rest() -> Iterator[str]:
            if loop.stop is not None:
                frees = "".join(f"free({name}); " for name in self._on_heap[outside:])
                yield f"if ({self[loop.stop]}) {{ {frees}break; }}"
            updates = zip(loop.finals, loop.updates, strict=True)
            yield from self.block(loop.body, (f"{self[f]} = {self[u]};" for f, u in updates))

        yield from indented(self.block(loop.test, rest()))
        yield "}"

    def _call(self, call: Call) -> Iterator[str]:
        yield from (f"{self.declared(register)};" for register in call.results)
        given = [*map(self.__getitem__, call.arguments), *(f"&{self[r]}" for r in call.results)]
        yield f"if ({self.names[call.subroutine]}({', '.join(given)})) {self.leave(NO_MEMORY)}"

    def subroutine(self, subroutine: Subroutine) -> tuple[list[str], list[str]]:
        """Return the parameters and the lines of a function, which returns 0 on success."""
        results = {f"r{k}": register for k, register in enumerate(subroutine.results)}
        parameters = [*map(self.declared, subroutine.parameters)]
        parameters += [f"{TYPES[type_of(self.code[r])]}*{name}" for name, r in results.items()]
        stores = (f"*{name} = {self[register]};" for name, register in results.items())
        return parameters, [*self.block(subroutine.body, stores), "return 0;"]

    def called(self) -> list[Subroutine]:
        """Return the subroutines that are in use, each after those that it calls."""
        used = {s.subroutine for s in nested(self.program.body) if isinstance(s, Call)}
        for subroutine in reversed(self.names):
            if subroutine in used:
                used |= {s.subroutine for s in nested(subroutine.body) if isinstance(s, Call)}
        return [subroutine for subroutine in self.names if subroutine in used]
