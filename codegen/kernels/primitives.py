"""The IR of each pure instruction, for any width. Kernels and the interpreter both use these."""

import math
from collections.abc import Callable
from operator import add, and_, invert, le, lt, mul, neg, sub, truediv

from ..functions import FUNCTIONS
from ..functions.outlining import except_where, outlined
from ..ir import BOOL, DOUBLE, INT, POINTER, Value, at_least, at_most, fma, select
from ..program import Type
from ..program.instructions import LARGEST_INT

KINDS = {
    Type.REAL: DOUBLE,
    Type.INT: INT,
    Type.BOOL: BOOL,
    Type.ARRAY: POINTER,
    Type.BUFFER: POINTER,
}


@outlined
def _whole_power(x: Value, exponent: Value) -> Value:
    return FUNCTIONS["pow"].emit(x, exponent)


def _pow_below(x: Value, exponent: Value, above: Value) -> Value:
    """A division, unless the power above has left the normal range."""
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


def _to_int(x: Value) -> Value:
    limit = float(LARGEST_INT)
    return at_most(select(x > -limit, x, -limit), limit).intrinsic("floor").cast("fptosi", INT)


PRIMITIVES: dict[str, Callable[..., Value]] = {
    "add": add,
    "sub": sub,
    "mul": mul,
    "div": truediv,
    "neg": neg,
    "fma": fma,
    "fms": lambda a, b, c: fma(a, b, -c),
    "fnma": lambda a, b, c: fma(-a, b, c),
    "abs": abs,
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
    "ceiling": lambda x: x.intrinsic("ceil"),
    "copysign": lambda a, b: a.intrinsic("copysign", b),
    "rough_log": _rough_log,
    "length_of": _length_of,
    "pow_below": _pow_below,
    "less": lt,
    "less_equal": le,
    "equal": Value.eq,
    "and": and_,
    "not": invert,
    "rare": lambda condition: condition,
    "select": select,
    "iadd": add,
    "isub": sub,
    "imul": mul,
    "idiv": truediv,
    "imin": at_most,
    "imax": at_least,
    "iless": lt,
    "within": Value.is_below,
    "iselect": select,
    "either_buffer": select,
    "to_int": _to_int,
    "truncate": lambda x: x.cast("fptosi", "i32").cast("sext", INT),
    "to_real": lambda n: n.cast("sitofp", DOUBLE),
}
