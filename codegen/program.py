"""The flat program that every back end reads: real instructions in single assignment.

An instruction is a tuple `(op, *literals, *operands)`, and its position in `code` is its register.
Its op is a primitive, a routine of `functions`, or one of these:

    const bits                    a double, by its bit pattern
    input port, offset            one double of an argument
    length port, axis             of a data array
    load port, part, is_safe, *indices      an element of a data array; 0 if out of range
    index level, first, last      the variable of a loop, both ends included
    sum | prod | largest  index, body
    factor *entries               LU factors of a square matrix, by rows
    solve factor, *right          a solution, read with `pick position, solve`
    det factor
"""

import math
import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import add, and_, invert, le, lt, mul, neg, sub, truediv
from typing import Any, NamedTuple

import numpy as np

from .functions import FUNCTIONS
from .functions.outlining import except_where, outlined
from .ir import Value, fma, select

Instruction = tuple[Any, ...]
LITERALS = {"const": 1, "input": 2, "length": 2, "load": 3, "index": 1, "pick": 1}
REDUCTIONS = frozenset({"sum", "prod", "largest"})
_MOST_ZERO_STORES = 32
_DOUBLE, _INTEGER = struct.Struct("d"), struct.Struct("q")


class Primitive(NamedTuple):
    signature: str  # the kind of each operand, then of the result: d for double, b for boolean
    emit: Callable[..., Value]
    c: str


PRIMITIVES = {
    "add": Primitive("ddd", add, "{0} + {1}"),
    "sub": Primitive("ddd", sub, "{0} - {1}"),
    "mul": Primitive("ddd", mul, "{0} * {1}"),
    "div": Primitive("ddd", truediv, "{0} / {1}"),
    "neg": Primitive("dd", neg, "-{0}"),
    "fma": Primitive("dddd", fma, "{0} * {1} + {2}"),
    "fms": Primitive("dddd", lambda a, b, c: fma(a, b, -c), "{0} * {1} - {2}"),
    "fnma": Primitive("dddd", lambda a, b, c: fma(-a, b, c), "{2} - {0} * {1}"),
    "abs": Primitive("dd", abs, "fabs({0})"),
    "sqrt": Primitive("dd", lambda x: x.intrinsic("sqrt"), "sqrt({0})"),
    "floor": Primitive("dd", lambda x: x.intrinsic("floor"), "floor({0})"),
    "ceiling": Primitive("dd", lambda x: x.intrinsic("ceil"), "ceil({0})"),
    "copysign": Primitive("ddd", lambda a, b: a.intrinsic("copysign", b), "copysign({0}, {1})"),
    # log(abs(x)) to within 0.1, from its bits. It is -inf at zero, and otherwise at least -600.
    "rough_log": Primitive(
        "dd", lambda x: _rough_log(x), "{0} == 0 ? -INFINITY : fmax(log(fabs({0})), -600)"
    ),
    "less": Primitive("ddb", lt, "{0} < {1}"),
    "less_equal": Primitive("ddb", le, "{0} <= {1}"),
    "equal": Primitive("ddb", Value.eq, "{0} == {1}"),
    "and": Primitive("bbb", and_, "{0} && {1}"),
    "not": Primitive("bb", invert, "!{0}"),
    "select": Primitive("bddd", select, "{0} ? {1} : {2}"),
    # The root of a*a + b*b + c*c, which comes first. If that has left the range, they are scaled.
    "length_of": Primitive(
        "ddddd", lambda *x: _length_of(*x), "((void){0}, hypot(hypot({1}, {2}), {3}))"
    ),
    # Given y = x**(e + 1), this is x**e: a division, unless y has left the normal range.
    "pow_below": Primitive(
        "dddd", lambda x, e, y: _pow_below(x, e, y), "((void){2}, pow({0}, {1}))"
    ),
}


@outlined
def _whole_power(x: Value, exponent: Value) -> Value:
    return FUNCTIONS["pow"].emit(x, exponent)


def _pow_below(x: Value, exponent: Value, above: Value) -> Value:
    is_odd = ~((abs(above) > 1e-300) & (abs(above) < 1e300))
    return except_where(is_odd, above / x, _whole_power, x, exponent)


def _rough_log(x: Value) -> Value:
    twos = ((abs(x).bits() >> 40) | (0x433 << 52)).from_bits() - (2.0**52 + 1023 * 2**12)
    estimate = twos * (math.log(2) / 2**12)
    return select(x.eq(0), -math.inf, select(estimate > -600, estimate, -600.0))


@outlined
def _scaled_length(square: Value, *sides: Value) -> Value:
    scale = select(square < 1, 2.0**600, 2.0**-600)
    a, b, c = (side * scale for side in sides)
    return (a * a + b * b + c * c).intrinsic("sqrt") / scale


def _length_of(square: Value, *sides: Value) -> Value:
    is_odd = ~((square > 1e-290) & (square < 1e300))
    return except_where(is_odd, square.intrinsic("sqrt"), _scaled_length, square, *sides)


def operands(instruction: Instruction) -> tuple[int, ...]:
    return instruction[1 + LITERALS.get(instruction[0], 0) :]


def constant_value(instruction: Instruction) -> float:
    return _DOUBLE.unpack(_INTEGER.pack(instruction[1]))[0]


class Port(NamedTuple):
    """An argument or result: a block of doubles, or of complex numbers as pairs of them."""

    shape: tuple[int, ...]
    is_complex: bool = False

    @property
    def doubles(self) -> int:
        return math.prod(self.shape) * (1 + self.is_complex)


class Store(NamedTuple):
    result: int
    element: int
    parts: tuple[int, ...]  # one register, or two for a complex number


class Scatter(NamedTuple):
    """For each value of the loops' indices, add `value` to a double of an accumulator."""

    accumulator: int
    loops: tuple[int, ...]
    offset: int
    value: int
    is_valid: int  # whether `offset` is in range


class Accumulator(NamedTuple):
    """A result whose size depends on the data. It is passed in, full of zeros, at `port`."""

    port: int
    # The register of its number of doubles. None for a list of the additions themselves: a count,
    # a capacity, and as many (offset, value) pairs as fit.
    size: int | None


@dataclass
class Program:
    """The port of a data array or an accumulator holds one number: the `id` of an ndarray."""

    arguments: list[Port]
    results: list[Port]
    code: list[Instruction] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)  # the rest of each result is zero
    accumulators: list[Accumulator] = field(default_factory=list)
    scatters: list[Scatter] = field(default_factory=list)
    # Conditions that make the kernel fail, with their position plus one as its status.
    faults: list[int] = field(default_factory=list)
    registers: dict[Instruction, int] = field(default_factory=dict)
    constants: dict[float, int] = field(default_factory=dict)

    def emit(self, *instruction: Any) -> int:
        """Return the register of an instruction, which is added unless it is there already."""
        fresh = len(self.code)
        register = self.registers.setdefault(instruction, fresh)
        if register == fresh:
            self.code.append(instruction)
        return register

    def mostly_zero(self) -> dict[int, np.ndarray]:
        """Return which elements are stored, for results that are cheaper to clear first."""
        counts, found = Counter([store.result for store in self.stores]), {}
        for k, size in enumerate(math.prod(port.shape) for port in self.results):
            if size - counts[k] > max(_MOST_ZERO_STORES, counts[k] // 2):
                found[k] = np.zeros(size, bool)
        for store in self.stores if found else ():
            if store.result in found:
                found[store.result][store.element] = True
        return found

    def constant(self, value: float) -> int:
        register = self.constants.get(value)
        if register is None:
            bits = _INTEGER.unpack(_DOUBLE.pack(value + 0.0))[0]  # -0.0 is the same key as 0.0
            register = self.constants[value] = self.emit("const", bits)
        return register
