"""Logarithms, from x = (1 + f) * 2**e and log(1 + f) = 2*atanh(s), where s = f/(2 + f)."""

import math

from ..ir import Value, fma, select
from .arithmetic import copysign, polynomial
from .coefficients import LN2, LOG, LOG2_E, LOG10_E
from .exponents import decompose, power_of_two
from .pairs import Pair, fused, ordered_sum


def _parts(x: Value) -> tuple[Value, Value]:
    mantissa, e = decompose(x)
    return mantissa - 1.0, e


def _series(f: Value) -> tuple[Value, Value]:
    """Return `s` and `c` such that log(1 + f) = f + s*c, where rounding in `s` matters little."""
    s = f / (f + 2.0)
    square = s * s
    return s, fma(square, polynomial(square, LOG), -f)


def log(x: Value) -> Value:
    f, e = _parts(x)
    return fused(e, math.log(2), fma(*_series(f), f))


def _times(f: Value, factor: tuple[float, float]) -> Value:
    """Return factor * log(1 + f)."""
    s, c = _series(f)
    return fused(f, factor[0], fused(s * factor[0], c, f * factor[1]))


def log2(x: Value) -> Value:
    f, e = _parts(x)
    return e + _times(f, LOG2_E)


def log10(x: Value) -> Value:
    f, e = _parts(x)
    return fused(e, math.log10(2), _times(f, LOG10_E))


def _parts_of_one_plus(x: Value) -> tuple[Value, Value]:
    """Return `f` and `e` of 1 + x, with the bits that the sum would lose."""
    f, e = _parts(x + 1.0)
    unit = power_of_two(-e)
    return select(abs(e) < 54.0, fma(x, unit, unit - 1.0), f), e


def log1p(x: Value) -> Value:
    f, e = _parts_of_one_plus(x)
    return copysign(fused(e, math.log(2), fma(*_series(f), f)), x)


def log1p_of_pair(x: Pair) -> Value:
    """`x.low` is ignored where it cannot matter, and so may be NaN beside an infinity."""
    f, e = _parts_of_one_plus(x.high)
    s, c = _series(f)
    # (1 - s)**2 is close enough to 1/(1 + f) for so small a term.
    low = select(e < 54.0, x.low * power_of_two(-e), 0.0) * ((1.0 - s) * (1.0 - s))
    return fused(e, math.log(2), f + fma(s, c, low))


def precise_log(x: Value) -> tuple[Pair, Value]:
    """Return log(x) for positive finite `x`, and its one term that has only a double's precision.

    That term is below 0.006, and the error of the logarithm is a few of its ULP.
    """
    f, e = _parts(x)
    s, _ = _series(f)
    square = s * s
    tail = square * s * polynomial(square, LOG)
    # What rounding `s` lost, times the slope of the series, is this residual over 1 + s.
    residual = fused(-s, f, f - (s + s))
    start = ordered_sum(e * LN2[0], s + s)
    low = fma(residual, 1.0 - s + square, fma(e, LN2[1], start.low))
    return ordered_sum(start.high, low + tail), tail
