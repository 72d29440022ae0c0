"""Modules, functions and control flow in LLVM IR."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from .values import BOOL, DOUBLE, INT, POINTER, Operand, Value, type_name

# llvmlite's memory manager reserves no table entries for PLT stubs, and aborts when one has no
# room. With this flag and `nonlazybind`, outside calls need no stub. For the few that LLVM makes
# anyway, the writable byte gets a page reserved, which has room for hundreds.
_FLAGS = '@room = global i8 1\n!llvm.module.flags = !{!0}\n!0 = !{i32 7, !"RtLibUseGOT", i32 1}\n'
_RARELY = ', !prof !{!"branch_weights", i32 1, i32 100000}'

# (result, opcode, form, operands). The form is the text, with %s for the name of each operand.
Instruction = tuple[Value | None, str, str, tuple[Value, ...]]


@dataclass
class Module:
    """The functions of one LLVM module, and the addresses of the outside ones that it calls."""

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
class Rounds:
    """A counted loop. Assign to `carried` what the next round, or the code after, should see."""

    index: Value
    carried: list[Value]
    # Leaves the loop if a condition holds. The code after it sees what this round started with.
    stop_if: Callable[[Value], None]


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
        self.block = Value(self, "%entry", "label")
        self.saves_registers = False
        self.instructions: list[Instruction] = []
        self._allocations: list[Instruction] = []
        self._known: dict[tuple[str, ...], Value] = {}
        self._count = 0
        # While capturing: the span of instructions of each `branch_value`.
        self._branches: dict[int, int] | None = None

    def __str__(self) -> str:
        result = type_name(self.result, self.result_width)
        parameters = ", ".join(f"{x.type} {x.name}" for x in self.parameters)
        body = "\n  ".join([
            (f"{value.name} = " if value else "") + form % tuple([x.name for x in operands])
            for value, _, form, operands in (*self._allocations, *self.instructions)
        ])  # fmt: skip
        # Without these, LLVM spills vectors across cache lines, and splits 512-bit ones on CPUs
        # that it thinks prefer 256.
        attributes = 'nounwind alignstack(64) "min-legal-vector-width"="512"'
        attributes += ' "no_caller_saved_registers"' * self.saves_registers
        head = f"define dso_local {result} @{self.name}({parameters}) {attributes}"
        return f"{head} {{\nentry:\n  {body}\n}}\n"

    # Values

    def _fresh(self, prefix: str, kind: str, width: int = 1) -> Value:
        self._count += 1
        return Value(self, f"%{prefix}{self._count}", kind, width)

    def constant_data(self, data: bytes) -> Value:
        """Return a pointer to bytes that are part of the module."""
        name = f"@data.{hashlib.sha256(data).hexdigest()[:32]}"
        if name not in self.module.declarations:
            text = "\\" + data.hex("\\")
            self.module.declarations[name] = (
                f'{name} = private constant [{len(data)} x i8] c"{text}", align 64'
            )
        return Value(self, name, POINTER)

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
        return Value(self, name, kind, 1, number).splat(width)

    def undefined(self, kind: str, width: int) -> Value:
        return Value(self, "poison", kind, width)

    def zeros(self, kind: str, width: int) -> Value:
        return Value(self, "zeroinitializer", kind, width)

    def lane_numbers(self, width: int, step: int = 1) -> Value:
        listed = ", ".join(f"i64 {lane * step}" for lane in range(width))
        return Value(self, f"<{listed}>", INT, width) if width > 1 else self.value(0, INT)

    def pointer_to(self, function: Builder) -> Value:
        return Value(self, f"@{function.name}", POINTER)

    def align(self, *operands: Operand) -> list[Value]:
        """Return the operands as values of one kind and one width."""
        values = [x for x in operands if isinstance(x, Value)]
        kind, width = values[0].kind, max([x.width for x in values])
        return [self.value(x, kind).splat(width) for x in operands]

    # Instructions

    def statement(self, opcode: str, form: str, operands: tuple[Value, ...] = ()) -> None:
        self.instructions.append((None, opcode, form, operands))

    def effect(
        self, opcode: str, form: str, operands: tuple[Value, ...], kind: str, width: int = 1
    ) -> Value:
        value = self._fresh("v", kind, width)
        self.instructions.append((value, opcode, form, operands))
        return value

    def pure(
        self, opcode: str, form: str, operands: tuple[Value, ...], kind: str, width: int = 1
    ) -> Value:
        key = (form, *[x.name for x in operands])
        value = self._known.get(key)
        if value is None:
            value = self._known[key] = self.effect(opcode, form, operands, kind, width)
        return value

    def allocate(self, count: int) -> Value:
        """Return words of stack memory that last as long as the call."""
        return self.put_on_stack(self.new_pointer(), count)

    def new_pointer(self) -> Value:
        """Return a pointer that is yet to be put on the stack, or among the parameters."""
        return self._fresh("m", POINTER)

    def put_on_stack(self, memory: Value, count: int) -> Value:
        form = f"alloca i64, i64 {count}, align {64 if count else 8}"
        self._allocations.append((memory, "alloca", form, ()))
        return memory

    # Calls

    def _declare(self, name: str, result: str, operands: Sequence[Value]) -> str:
        """Declare an outside function, and return the form of a call to it."""
        types = ", ".join([x.type for x in operands])
        self.module.declarations[name] = f"declare {result} @{name}({types}) nounwind nonlazybind"
        return f"call {result} @{name}({_listed(operands)})"

    def intrinsic(self, name: str, like: Value, *operands: Value) -> Value:
        """Apply the pure intrinsic `llvm.<name>`, whose result has the type of `like`."""
        form = self._declare(f"llvm.{name}", like.type, operands)
        return self.pure(name.partition(".")[0], form, operands, like.kind, like.width)

    def intrinsic_effect(self, name: str, like: Value | None, *operands: Value) -> Value:
        """Apply an intrinsic that touches memory. Without `like` it has no result."""
        like = like or self.undefined("void", 1)
        form = self._declare(f"llvm.{name}", like.type, operands)
        return self._call(name.partition(".")[0], form, operands, like.kind, like.width)

    def external(self, name: str, address: int, result: str, *operands: Operand) -> Value:
        """Call the C function at `address`. Python numbers are passed as 64-bit integers."""
        # The prefix stops LLVM from folding or merging calls that it knows by name.
        self.module.externals[f"symad.{name}"] = address
        values = tuple(self.value(x, INT) for x in operands)
        form = self._declare(f"symad.{name}", result, values)
        return self._call("external", form, values, result, 1)

    def call(self, callee: Builder | Value, *operands: Operand, result: str = INT) -> Value:
        """Call a function of this module, or a pointer to one that returns `result`."""
        values, width = [self.value(x, INT) for x in operands], 1
        if isinstance(callee, Builder):
            result, width = callee.result, callee.result_width
            callee = self.pointer_to(callee)
        form = f"call {type_name(result, width)} %s({_listed(values)})"
        return self._call("call", form, (callee, *values), result, width)

    def _call(
        self, opcode: str, form: str, operands: tuple[Value, ...], kind: str, width: int
    ) -> Value:
        if kind != "void":
            return self.effect(opcode, form, operands, kind, width)
        self.statement(opcode, form, operands)
        return self.undefined(kind, 1)

    # Control flow

    def label(self, prefix: str) -> Value:
        return self._fresh(prefix, "label")

    def start(self, label: Value) -> None:
        self.statement("label", f"{label.name[1:]}:")
        self.block = label

    def jump(self, label: Value) -> None:
        if not self.instructions or self.instructions[-1][1] not in ("ret", "br"):
            self.statement("br", "br label %s", (label,))

    def jump_if(self, condition: Value, label: Value, *, rare: bool = False) -> None:
        onward = self.label("onward")
        self._branch(condition, label, onward, rare)
        self.start(onward)

    def _branch(self, condition: Value, then: Value, otherwise: Value, rare: bool = False) -> None:
        form = "br i1 %s, label %s, label %s" + _RARELY * rare
        self.statement("br", form, (condition, then, otherwise))

    def finish(self, value: Operand | None = None) -> None:
        """Return from the function."""
        if value is None:
            self.statement("ret", "ret void")
        else:
            result = self.value(value, self.result)
            self.statement("ret", f"ret {result.type} %s", (result,))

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
    def afresh(self) -> Iterator[None]:
        """Reuse no value from outside, so that none has to be kept for what is emitted inside."""
        outside, self._known = self._known, {}
        yield
        self._known = outside

    @contextmanager
    def when(self, condition: Value, *, rare: bool = False) -> Iterator[None]:
        then, after = self.label("then"), self.label("after")
        self._branch(condition, then, after, rare)
        self.start(then)
        with self.scope():
            yield
        self.jump(after)
        self.start(after)

    def branch_value(
        self, condition: Value, usual: Value, other: Callable[[], Value], *, rare: bool = True
    ) -> Value:
        """Return `other()` if the scalar `condition` holds, and else `usual` without running it."""
        first = len(self.instructions)
        if self._branches is not None:
            self._next_block()  # so that the branch can stand anywhere
        before = self.block
        with self.when(condition, rare=rare):
            value, inside = other(), self.block
        form = f"phi {usual.type} [%s, %s], [%s, %s]"
        joined = self.effect("phi", form, (usual, before, value, inside), usual.kind, usual.width)
        if self._branches is not None:
            self._branches[first] = len(self.instructions)
        return joined

    def branch_values(
        self, condition: Value, usual: Sequence[Value], other: Callable[[], Sequence[Value]]
    ) -> list[Value]:
        """The same for several values. They pass as one structure, which takes no instruction."""
        kind = "{" + ", ".join(x.type for x in usual) + "}"

        def packed(values: Sequence[Value]) -> Value:
            whole = self.undefined(kind, 1)
            for k, x in enumerate(values):
                form = f"insertvalue {kind} %s, {x.type} %s, {k}"
                whole = self.effect("insertvalue", form, (whole, x), kind)
            return whole

        if len(usual) == 1:
            return [self.branch_value(condition, usual[0], lambda: other()[0])]
        first = len(self.instructions)
        joined = self.branch_value(condition, packed(usual), lambda: packed(other()))
        if self._branches is not None:
            self._branches[first] = len(self.instructions)
        return [
            self.pure("extractvalue", f"extractvalue {kind} %s, {k}", (joined,), x.kind, x.width)
            for k, x in enumerate(usual)
        ]

    def _next_block(self) -> None:
        self.jump(label := self.label("next"))
        self.start(label)

    @contextmanager
    def captured(self) -> Iterator[list[list[Instruction]]]:
        """Take back what is emitted inside, to `replay` in any order.

        It comes in pieces: each is one instruction, or a whole branch that ends with its value.
        """
        pieces: list[list[Instruction]] = []
        outside = self.instructions, self.block
        self.instructions, self._branches = [], {}
        with self.scope():
            yield pieces
        first = 0
        while first < len(self.instructions):
            stop = self._branches.get(first, first + 1)
            pieces.append(self.instructions[first:stop])
            first = stop
        (self.instructions, self.block), self._branches = outside, None

    def replay(self, piece: Sequence[Instruction]) -> None:
        self.instructions += piece
        if len(piece) > 1:
            self._next_block()

    @contextmanager
    def loop(
        self, start: Operand, stop: Operand, step: int = 1, carried: Sequence[Value] = ()
    ) -> Iterator[Rounds]:
        """Run the body for `range(start, stop, step)`, where `step` is positive."""
        head, body, after = self.label("head"), self.label("body"), self.label("after")
        before, initial = self.block, [self.value(start, INT), *carried]
        self.jump(head)
        self.start(head)
        position = len(self.instructions)
        phis = [self.effect("phi", "", (), x.kind, x.width) for x in initial]
        self._branch(phis[0] < stop, body, after)
        self.start(body)
        rounds = Rounds(phis[0], phis[1:], lambda condition: self.jump_if(condition, after))
        with self.scope():
            yield rounds
            following = [phis[0] + step, *rounds.carried]
        for k, (phi, first, later) in enumerate(zip(phis, initial, following, strict=True)):
            form = f"phi {first.type} [%s, %s], [%s, %s]"
            self.instructions[position + k] = phi, "phi", form, (first, before, later, self.block)
        self.jump(head)
        self.start(after)
        rounds.carried = phis[1:]

    @contextmanager
    def forever(self) -> Iterator[Callable[[Value], None]]:
        """Repeat the body, which gets a function that leaves the loop if a condition holds."""
        head, after = self.label("head"), self.label("after")
        self.jump(head)
        self.start(head)
        with self.scope():
            yield lambda condition: self.jump_if(condition, after)
        self.jump(head)
        self.start(after)

    def each_lane(self, scalar: Callable[..., Value], *operands: Value) -> Value:
        """Apply a function of scalars that gives a double to one lane after another."""
        values = self.align(*operands)
        if values[0].width == 1:
            return scalar(*values)
        empty = self.undefined(DOUBLE, values[0].width)
        with self.loop(0, empty.width, carried=[empty]) as lanes:
            result = scalar(*(x.lane(lanes.index) for x in values))
            lanes.carried = [lanes.carried[0].with_lane(lanes.index, result)]
        return lanes.carried[0]


def _listed(operands: Sequence[Value]) -> str:
    return ", ".join([f"{x.type} %s" for x in operands])
