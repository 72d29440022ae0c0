"""Modules, functions and control flow in LLVM IR."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .values import BOOL, DOUBLE, INT, POINTER, Operand, Value, type_name

# llvmlite's memory manager reserves no table entries for PLT stubs, and aborts when one has no
# room. With this flag and `nonlazybind`, outside calls need no stub. For the few that LLVM makes
# anyway, the writable byte gets a page reserved, which has room for hundreds.
_FLAGS = '@room = global i8 1\n!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"RtLibUseGOT", i32 1}\n'


@dataclass
class Module:
    """The text of one LLVM module, and the addresses of the outside functions that it calls."""

    has_fma: bool
    features: frozenset[str] = frozenset()
    functions: dict[str, Builder] = field(default_factory=dict)
    declarations: dict[str, str] = field(default_factory=dict)
    externals: dict[str, int] = field(default_factory=dict)

    def function(
        self, name: str, result: str, parameters: Sequence[str], width: int = 1
    ) -> Builder:
        """Start a function. Its doubles, in parameters and result, are `width` lanes wide."""
        builder = self.functions[name] = Builder(self, name, result, parameters, width)
        return builder

    def __str__(self) -> str:
        return "\n".join([*map(str, self.functions.values()), *self.declarations.values(), _FLAGS])


@dataclass
class Loop:
    """A counted loop. Assign to `carried` what the next round, or the code after, should see."""

    index: Value
    carried: list[Value]


class Builder:
    """One function under construction. Equal pure operations are emitted once."""

    def __init__(
        self, module: Module, name: str, result: str, parameters: Sequence[str], width: int
    ) -> None:
        self.module, self.name, self.result = module, name, result
        self.result_width = width if result == DOUBLE else 1
        self.parameters = [
            Value(self, f"%p{i}", kind, width if kind == DOUBLE else 1)
            for i, kind in enumerate(parameters)
        ]
        self.block = "entry"
        self.saves_registers = False
        self._allocations: list[str] = []
        self._lines: list[str] = []
        self._defined: dict[int, Value] = {}  # by the position of the line
        self._known: dict[str, Value] = {}
        self._count = 0
        self._is_capturing = False

    def __str__(self) -> str:
        result = type_name(self.result, self.result_width)
        parameters = ", ".join(map(str, self.parameters))
        body = "\n  ".join([*self._allocations, *self._lines])
        # Without these, LLVM spills vectors across cache lines, and splits 512-bit ones on CPUs
        # that it thinks prefer 256.
        attributes = 'nounwind alignstack(64) "min-legal-vector-width"="512"'
        attributes += ' "no_caller_saved_registers"' * self.saves_registers
        head = f"define dso_local {result} @{self.name}({parameters}) {attributes}"
        return f"{head} {{\nentry:\n  {body}\n}}\n"

    def fresh(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"

    def value(self, number: Operand, kind: str = DOUBLE, width: int = 1) -> Value:
        """Return a Python number as a constant, and a Value as it is."""
        if isinstance(number, Value):
            return number
        if kind == DOUBLE:
            name = "0x" + struct.pack(">d", number).hex().upper()
        elif kind == POINTER:
            name = f"inttoptr (i64 {number} to ptr)" if number else "null"
        else:
            name = ("true" if number else "false") if kind == BOOL else str(int(number))
        return Value(self, name, kind).splat(width)

    def lane_numbers(self, width: int) -> Value:
        listed = ", ".join(f"i64 {lane}" for lane in range(width))
        return Value(self, f"<{listed}>", INT, width) if width > 1 else self.value(0, INT)

    def align(self, *operands: Operand) -> list[Value]:
        """Return the operands as values of one kind and one width."""
        values = [x for x in operands if isinstance(x, Value)]
        kind, width = values[0].kind, max(x.width for x in values)
        return [self.value(x, kind).splat(width) for x in operands]

    def statement(self, text: str) -> None:
        self._lines.append(text)

    def statement_first(self, text: str) -> None:
        self._allocations.append(text)

    def effect(self, text: str, kind: str, width: int = 1) -> Value:
        value = Value(self, self.fresh("%v"), kind, width)
        self._defined[len(self._lines)] = value
        self._lines.append(f"{value.name} = {text}")
        return value

    def pure(self, text: str, kind: str, width: int = 1) -> Value:
        value = self._known.get(text)
        if value is None:
            value = self._known[text] = self.effect(text, kind, width)
        return value

    def allocate(self, count: int, kind: str = INT, width: int = 1) -> Value:
        """Return stack memory that lasts as long as the call."""
        name = self.fresh("%m")
        self.statement_first(f"{name} = alloca {type_name(kind, width)}, i64 {count}, align 64")
        return Value(self, name, POINTER)

    def declare(self, name: str, result: str, operands: Sequence[Value]) -> str:
        """Declare an outside function, and return the text of a call to it."""
        types = ", ".join(x.type for x in operands)
        self.module.declarations[name] = f"declare {result} @{name}({types}) nounwind nonlazybind"
        return f"call {result} @{name}({', '.join(map(str, operands))})"

    def intrinsic(self, name: str, like: Value, *operands: Value) -> Value:
        """Apply the pure intrinsic `llvm.<name>`, whose result has the type of `like`."""
        return self.pure(self.declare(f"llvm.{name}", like.type, operands), like.kind, like.width)

    def external(self, name: str, address: int, result: str, *operands: Operand) -> Value:
        """Call the C function at `address`. Python numbers are passed as 64-bit integers."""
        # The prefix stops LLVM from folding or merging calls that it knows by name.
        self.module.externals[f"symad.{name}"] = address
        values = [self.value(x, INT) for x in operands]
        return self._call(self.declare(f"symad.{name}", result, values), result, 1)

    def call(self, callee: Builder | Value, *operands: Operand, result: str = INT) -> Value:
        """Call a function of this module, or a pointer to one that returns `result`."""
        listed = ", ".join(str(self.value(x, INT)) for x in operands)
        if isinstance(callee, Value):
            return self._call(f"call {result} {callee.name}({listed})", result, 1)
        returned = type_name(callee.result, callee.result_width)
        text = f"call {returned} @{callee.name}({listed})"
        return self._call(text, callee.result, callee.result_width)

    def _call(self, text: str, kind: str, width: int) -> Value:
        if kind != "void":
            return self.effect(text, kind, width)
        self.statement(text)
        return Value(self, "poison", kind)

    def pointer_to(self, function: Builder) -> Value:
        return Value(self, f"@{function.name}", POINTER)

    def start(self, label: str) -> None:
        self.statement(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        last = self._lines[-1] if self._lines else ""
        if not last.startswith(("ret ", "br ")) or "\n" in last:
            self.statement(f"br label %{label}")

    def finish(self, value: Operand | None = None) -> None:
        """Return from the function."""
        self.statement("ret void" if value is None else f"ret {self.value(value, self.result)}")

    def finish_if(self, condition: Value, value: Operand | None = None) -> None:
        with self.when(condition, rare=True):
            self.finish(value)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget the values made inside, which later code may not be able to see."""
        size = len(self._known)
        yield
        while len(self._known) > size:
            self._known.popitem()

    @contextmanager
    def when(self, condition: Value, *, rare: bool = False) -> Iterator[None]:
        then, after = self.fresh("then"), self.fresh("after")
        weights = ', !prof !{!"branch_weights", i32 1, i32 100000}' if rare else ""
        self.statement(f"br {condition}, label %{then}, label %{after}{weights}")
        self.start(then)
        with self.scope():
            yield
        self.jump(after)
        self.start(after)

    def amend(
        self, condition: Value, usual: Value, repair: Callable[[], Value], *, rare: bool = True
    ) -> Value:
        """Return `repair()` if the scalar `condition` holds, and `usual` without running it."""
        with self._as_one_line():
            before = self.block
            with self.when(condition, rare=rare):
                repaired, inside = repair(), self.block
            text = f"phi {usual.type} [{usual.name}, %{before}], [{repaired.name}, %{inside}]"
            return self.effect(text, usual.kind, usual.width)

    @contextmanager
    def _as_one_line(self) -> Iterator[None]:
        """Join code that branches, and ends with a value, into a line that can stand anywhere."""
        if not self._is_capturing:
            yield
            return
        first = len(self._lines)
        self._next_block()
        yield
        last = self._defined[len(self._lines) - 1]
        for position in range(first, len(self._lines)):
            self._defined.pop(position, None)
        self._lines[first:], self._defined[first] = ["\n  ".join(self._lines[first:])], last

    def _next_block(self) -> None:
        self.jump(label := self.fresh("next"))
        self.start(label)

    @contextmanager
    def captured(self) -> Iterator[list[tuple[str, Value | None]]]:
        """Take back what is emitted inside, as lines and their values, to `replay` in any order."""
        lines: list[tuple[str, Value | None]] = []
        outside = self._lines, self._defined, self.block
        self._lines, self._defined, self._is_capturing = [], {}, True
        with self.scope():
            yield lines
        lines += [(line, self._defined.get(k)) for k, line in enumerate(self._lines)]
        (self._lines, self._defined, self.block), self._is_capturing = outside, False

    def replay(self, line: str) -> None:
        self.statement(line)
        if "\n" in line:
            self._next_block()

    @contextmanager
    def loop(
        self, start: Operand, stop: Operand, step: int = 1, carried: Sequence[Value] = ()
    ) -> Iterator[Loop]:
        """Run the body for `range(start, stop, step)`, where `step` is positive."""
        head, body, after = self.fresh("head"), self.fresh("body"), self.fresh("after")
        before, initial = self.block, [self.value(start, INT), *carried]
        self.jump(head)
        self.start(head)
        position = len(self._lines)
        phis = [self.effect("", x.kind, x.width) for x in initial]
        self.statement(f"br {phis[0] < stop}, label %{body}, label %{after}")
        self.start(body)
        loop = Loop(phis[0], phis[1:])
        with self.scope():
            yield loop
            following = [phis[0] + step, *loop.carried]
        for i, (first, later) in enumerate(zip(initial, following, strict=True), position):
            self._lines[i] += (
                f"phi {first.type} [{first.name}, %{before}], [{later.name}, %{self.block}]"
            )
        self.jump(head)
        self.start(after)
        loop.carried = phis[1:]

    @contextmanager
    def forever(self) -> Iterator[Callable[[Value], None]]:
        """Repeat the body, which gets a function that leaves the loop if a condition holds."""
        head, after = self.fresh("head"), self.fresh("after")

        def stop_if(condition: Value) -> None:
            onward = self.fresh("onward")
            self.statement(f"br {condition}, label %{after}, label %{onward}")
            self.start(onward)

        self.jump(head)
        self.start(head)
        with self.scope():
            yield stop_if
        self.jump(head)
        self.start(after)

    def each_lane(self, scalar: Callable[..., Value], *operands: Value) -> Value:
        """Apply a function of scalars that gives a double to one lane after another."""
        values = self.align(*operands)
        if values[0].width == 1:
            return scalar(*values)
        empty = Value(self, "poison", DOUBLE, values[0].width)
        with self.loop(0, empty.width, carried=[empty]) as lanes:
            result = scalar(*(x.lane(lanes.index) for x in values))
            lanes.carried = [lanes.carried[0].with_lane(lanes.index, result)]
        return lanes.carried[0]
