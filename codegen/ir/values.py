"""Scalars and vectors in LLVM IR, with Python's operators.

Operations take their width from their operands, so one Python function emits code for any width.
Python numbers become constants of the fitting type.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

DOUBLE, INT, BOOL, POINTER = "double", "i64", "i1", "ptr"
_SUFFIXES = {DOUBLE: "f64", "float": "f32", POINTER: "p0"}


def _operator(real: str, integer: str, *, swap: bool = False) -> Callable[[Value, Operand], Value]:
    def method(self: Value, other: Operand) -> Value:
        a, b = self.builder.align(self, other)
        if swap:
            a, b = b, a
        opcode = real if a.kind == DOUBLE else integer
        kind = BOOL if "cmp" in opcode else a.kind
        return self.builder.pure(opcode, f"{opcode} {a.type} %s, %s", (a, b), kind, a.width)

    return method


class Value:
    """An SSA value. Integers are signed, but `>>` shifts zeros in. `==` is not overloaded.

    `constant` is the number in every lane, if the value is a literal.
    """

    __slots__ = ("builder", "constant", "kind", "name", "type", "width")

    def __init__(
        self, builder: Any, name: str, kind: str, width: int = 1, constant: float | None = None
    ) -> None:
        self.builder, self.name, self.kind, self.width = builder, name, kind, width
        self.type, self.constant = type_name(kind, width), constant

    @property
    def suffix(self) -> str:
        """The type as it is spelled in the name of an intrinsic."""
        scalar = _SUFFIXES.get(self.kind, self.kind)
        return scalar if self.width == 1 else f"v{self.width}{scalar}"

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __truediv__, __rtruediv__ = _operator("fdiv", "sdiv"), _operator("fdiv", "sdiv", swap=True)
    __and__, __or__, __xor__ = _operator("", "and"), _operator("", "or"), _operator("", "xor")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")
    __lt__, __le__ = _operator("fcmp olt", "icmp slt"), _operator("fcmp ole", "icmp sle")
    __gt__, __ge__ = _operator("fcmp ogt", "icmp sgt"), _operator("fcmp oge", "icmp sge")
    eq, ne = _operator("fcmp oeq", "icmp eq"), _operator("fcmp une", "icmp ne")
    is_below = _operator("", "icmp ult")  # as unsigned integers

    def __neg__(self) -> Value:
        if self.kind != DOUBLE:
            return 0 - self
        return self.builder.pure("fneg", f"fneg {self.type} %s", (self,), DOUBLE, self.width)

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def intrinsic(self, name: str, *others: Operand) -> Value:
        """Apply `llvm.<name>`, whose operands and result all have one type."""
        operands = self.builder.align(self, *others)
        return self.builder.intrinsic(f"{name}.{operands[0].suffix}", operands[0], *operands)

    def cast(self, opcode: str, kind: str) -> Value:
        form = f"{opcode} {self.type} %s to {type_name(kind, self.width)}"
        return self.builder.pure(opcode, form, (self,), kind, self.width)

    def bits(self) -> Value:
        return self.cast("bitcast", INT)

    def from_bits(self) -> Value:
        return self.cast("bitcast", DOUBLE)

    def splat(self, width: int) -> Value:
        """Repeat a scalar in every lane. A value that is already this wide is returned as it is."""
        if self.width == width:
            return self
        if self.constant is not None:
            name = f"splat ({self.type} {self.name})"
            return Value(self.builder, name, self.kind, width, self.constant)
        first = self.builder.undefined(self.kind, width).with_lane(0, self)
        return first.shuffle(first, [0] * width)

    def shuffle(self, other: Value, lanes: Sequence[int]) -> Value:
        mask = ", ".join(f"i32 {lane}" for lane in lanes)
        form = f"shufflevector {self.type} %s, {other.type} %s, <{len(lanes)} x i32> <{mask}>"
        return self.builder.pure("shufflevector", form, (self, other), self.kind, len(lanes))

    def lane(self, index: Operand) -> Value:
        if self.width == 1:
            return self
        operands = self, self.builder.value(index, INT)
        form = f"extractelement {self.type} %s, i64 %s"
        return self.builder.pure("extractelement", form, operands, self.kind)

    def with_lane(self, index: Operand, value: Value) -> Value:
        if self.width == 1:
            return value
        operands = self, value, self.builder.value(index, INT)
        form = f"insertelement {self.type} %s, {value.type} %s, i64 %s"
        return self.builder.pure("insertelement", form, operands, self.kind, self.width)

    def member(self, position: int, kind: str) -> Value:
        """Return one member of a structure."""
        form = f"extractvalue {self.type} %s, {position}"
        return self.builder.pure("extractvalue", form, (self,), kind)

    def any(self) -> Value:
        if self.width == 1:
            return self
        form = f"bitcast {self.type} %s to i{self.width}"
        return self.builder.pure("bitcast", form, (self,), f"i{self.width}").ne(0)

    def at(self, index: Operand, element: str = INT) -> Value:
        """Return this pointer, moved by `index` elements: by default, 8-byte words."""
        if isinstance(index, int) and index == 0:
            return self
        offset = self.builder.value(index, INT)
        form = f"getelementptr {element}, {self.type} %s, {offset.type} %s"
        width = max(self.width, offset.width)
        return self.builder.pure("getelementptr", form, (self, offset), POINTER, width)

    def load(self, kind: str = INT, width: int = 1, *, is_constant: bool = False) -> Value:
        """Read memory. If it `is_constant` throughout the function, it is read only once."""
        form = f"load {type_name(kind, width)}, ptr %s, align 1"
        if is_constant:
            return self.builder.pure("load", form + ", !invariant.load !{}", (self,), kind, width)
        return self.builder.effect("load", form, (self,), kind, width)

    def load_atomic(self) -> Value:
        return self.builder.effect("load", "load atomic i64, ptr %s seq_cst, align 8", (self,), INT)

    def update_atomic(self, op: str, operand: Operand) -> Value:
        """Apply `add`, `sub` or `xchg` to a word that threads share, and return what it held."""
        operands = self, self.builder.value(operand, INT)
        return self.builder.effect(op, f"atomicrmw {op} ptr %s, i64 %s seq_cst", operands, INT)

    def prefetch(self, *, to_write: bool = False) -> None:
        """Start to bring this address into the cache. It need not be valid."""
        hints = [self.builder.value(hint, "i32") for hint in (to_write, 3, 1)]
        self.builder.intrinsic_effect("prefetch.p0", None, self, *hints)

    def store(self, value: Operand) -> None:
        stored = self.builder.value(value, DOUBLE if isinstance(value, float) else INT)
        self.builder.statement("store", f"store {stored.type} %s, ptr %s, align 1", (stored, self))

    def stream(self, lines: Value) -> None:
        """Store whole cache lines past the caches. Other threads see them only after a fence."""
        form = f"store {lines.type} %s, ptr %s, align 64, !nontemporal !{{i32 1}}"
        self.builder.statement("store", form, (lines, self))

    def clear(self, size: Operand) -> None:
        """Set this many bytes to zero."""
        b = self.builder
        operands = b.value(0, "i8"), b.value(size, INT), b.value(False, BOOL)
        b.intrinsic_effect("memset.p0.i64", None, self, *operands)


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
    condition, a, b = operands = condition.splat(width), a.splat(width), b.splat(width)
    form = f"select {condition.type} %s, {a.type} %s, {a.type} %s"
    return builder.pure("select", form, operands, a.kind, width)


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
