"""Scalars and vectors in LLVM IR, with Python's operators.

Operations take their width from their operands, so one Python function emits code for any width.
Python numbers become constants of the fitting type.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .builder import Builder

DOUBLE, INT, BOOL, POINTER = "double", "i64", "i1", "ptr"
_SUFFIXES = {DOUBLE: "f64", "float": "f32", POINTER: "p0"}


def _operator(real: str, integer: str, *, swap: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        a, b = self.builder.align(self, other)
        if swap:
            a, b = b, a
        opcode = real if a.kind == DOUBLE else integer
        kind = BOOL if "cmp" in opcode else a.kind
        return self.builder.pure(f"{opcode} {a}, {b.name}", kind, a.width)

    return method


class Value:
    """An SSA value. Integers are signed, but `>>` shifts zeros in. `==` is not overloaded."""

    __slots__ = ("builder", "kind", "name", "width")

    def __init__(self, builder: Builder, name: str, kind: str, width: int = 1) -> None:
        self.builder, self.name, self.kind, self.width = builder, name, kind, width

    @property
    def type(self) -> str:
        return type_name(self.kind, self.width)

    @property
    def suffix(self) -> str:
        """The type as it is spelled in the name of an intrinsic."""
        scalar = _SUFFIXES.get(self.kind, self.kind)
        return scalar if self.width == 1 else f"v{self.width}{scalar}"

    @property
    def constant(self) -> float | None:
        """The double in every lane, if this is a literal."""
        digits = self.name.partition("0x")[2][:16]
        return struct.unpack(">d", bytes.fromhex(digits))[0] if digits else None

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", "sdiv"), _operator("fdiv", "sdiv", swap=True)
    __and__, __or__, __xor__ = _operator("", "and"), _operator("", "or"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole", "icmp sle")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt"), _operator("fcmp oge", "icmp sge")
    eq, ne = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")

    def __neg__(self) -> Value:
        if self.kind != DOUBLE:
            return 0 - self
        return self.builder.pure(f"fneg {self}", DOUBLE, self.width)

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def intrinsic(self, name: str, *others: Operand) -> Value:
        """Apply `llvm.<name>`, whose operands and result all have one type."""
        operands = self.builder.align(self, *others)
        return self.builder.intrinsic(f"{name}.{operands[0].suffix}", operands[0], *operands)

    def cast(self, opcode: str, kind: str) -> Value:
        text = f"{opcode} {self} to {type_name(kind, self.width)}"
        return self.builder.pure(text, kind, self.width)

    def bits(self) -> Value:
        return self.cast("bitcast", INT)

    def from_bits(self) -> Value:
        return self.cast("bitcast", DOUBLE)

    def splat(self, width: int) -> Value:
        """Repeat a scalar in every lane. A value that is already this wide is returned as it is."""
        if self.width == width:
            return self
        if self.name[0] not in "%@":
            return Value(self.builder, f"splat ({self})", self.kind, width)
        vector = type_name(self.kind, width)
        first = self.builder.pure(f"insertelement {vector} poison, {self}, i32 0", self.kind, width)
        return first.shuffle(first, [0] * width)

    def shuffle(self, other: Value, lanes: Sequence[int]) -> Value:
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        text = f"shufflevector {self}, {other}, <{len(lanes)} x i32> <{mask}>"
        return self.builder.pure(text, self.kind, len(lanes))

    def lane(self, index: Operand) -> Value:
        if self.width == 1:
            return self
        position = self.builder.value(index, INT)
        return self.builder.pure(f"extractelement {self}, {position}", self.kind)

    def with_lane(self, index: Operand, value: Value) -> Value:
        if self.width == 1:
            return value
        text = f"insertelement {self}, {value}, {self.builder.value(index, INT)}"
        return self.builder.pure(text, self.kind, self.width)

    def any(self) -> Value:
        if self.width == 1:
            return self
        return self.builder.pure(f"bitcast {self} to i{self.width}", f"i{self.width}").ne(0)

    def at(self, index: Operand, element: str = INT) -> Value:
        """Return this pointer, moved by `index` elements: by default, 8-byte words."""
        if isinstance(index, int) and index == 0:
            return self
        offset = self.builder.value(index, INT)
        text = f"getelementptr {element}, {self}, {offset}"
        return self.builder.pure(text, POINTER, max(self.width, offset.width))

    def load(self, kind: str = INT, width: int = 1, *, is_constant: bool = False) -> Value:
        """Read memory. If it `is_constant` throughout the function, it is read only once."""
        text = f"load {type_name(kind, width)}, {self}, align 1"
        if is_constant:
            return self.builder.pure(text + ", !invariant.load !{}", kind, width)
        return self.builder.effect(text, kind, width)

    def prefetch(self, *, to_write: bool = False) -> None:
        """Start to bring this address into the cache. It need not be valid."""
        b = self.builder
        hints = [b.value(hint, "i32") for hint in (to_write, 3, 1)]
        b.statement(b.declare("llvm.prefetch.p0", "void", [self, *hints]))

    def store(self, value: Operand) -> None:
        stored = self.builder.value(value, DOUBLE if isinstance(value, float) else INT)
        self.builder.statement(f"store {stored}, {self}, align 1")

    def stream(self, lines: Value) -> None:
        """Store whole cache lines past the caches. Other threads see them only after a fence."""
        self.builder.statement(f"store {lines}, {self}, align 64, !nontemporal !{{i32 1}}")


Operand = Value | float


def type_name(kind: str, width: int) -> str:
    return kind if width == 1 else f"<{width} x {kind}>"


def select(condition: Value, then: Operand, otherwise: Operand) -> Value:
    """Choose lane by lane. Two Python numbers give doubles if the first is a float."""
    builder = condition.builder
    if not isinstance(then, Value) and not isinstance(otherwise, Value):
        then = builder.value(then, DOUBLE if isinstance(then, float) else INT)
    a, b = builder.align(then, otherwise)
    width = max(a.width, condition.width)
    text = f"select {condition.splat(width)}, {a.splat(width)}, {b.splat(width)}"
    return builder.pure(text, a.kind, width)


def fma(a: Operand, b: Operand, c: Operand) -> Value:
    """Return `a*b + c`: rounded once where the CPU can, and twice at every level where not."""
    builder = next(x.builder for x in (a, b, c) if isinstance(x, Value))
    x, y, z = builder.align(a, b, c)
    return x.intrinsic("fma", y, z) if builder.module.has_fma else x * y + z


def at_most(x: Value, limit: Operand) -> Value:
    """Return the smaller of the two, or NaN if `x` is NaN."""
    return select(x > limit, limit, x)


def at_least(x: Value, limit: Operand) -> Value:
    """Return the larger of the two, or NaN if `x` is NaN."""
    return select(x < limit, limit, x)
