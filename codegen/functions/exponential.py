"""exp, exp2 and expm1, from x = k*log(2) + r."""

import math

from ..ir import Value, at_least, at_most, fma
from .arithmetic import ROUNDER, copysign, polynomial
from .coefficients import EXP, EXP2, LN2
from .exponents import power_of_two, scale
from .pairs import Pair, ordered_sum

# Beyond this, both exp and exp2 have overflowed or underflowed, and `scale` still works.
LIMIT = 1100.0


def reduce(x: Value, step: float = 1.0) -> tuple[Value, Value, Value]:
    """Return an integer `k`, x - k*step*LN2[0] exactly, and r = x - k*step*log(2) rounded.

    `step` is a power of two of either sign.
    """
    k = fma(x, 1 / (step * math.log(2)), ROUNDER) - ROUNDER
    high = fma(k, -step * LN2[0], x)
    return k, high, fma(k, -step * LN2[1], high)


def _clamp(x: Value) -> Value:
    return at_most(at_least(x, -LIMIT), LIMIT)


def exp(x: Value) -> Value:
    k, _, r = reduce(_clamp(x))
    return scale(fma(r * r, polynomial(r, EXP), r) + 1.0, k)


def expm1(x: Value) -> Value:
    k, high, r = reduce(_clamp(x))
    tail = fma(r * r, polynomial(r, EXP), k * -LN2[1])
    # Past 60 bits, one of the terms of exp(x) - 1 is lost beside the other.
    k = at_least(k, -60.0)
    one = power_of_two(-at_most(k, 60.0))
    return copysign(scale(1.0 - one + high + tail, k), x)


def exp2(x: Value) -> Value:
    x = _clamp(x)
    k = x + ROUNDER - ROUNDER
    r = x - k
    return scale(fma(r, polynomial(r, EXP2), 1.0), k)


def exp_of_pair(x: Pair) -> tuple[Pair, Value]:
    """Return `m` and `k` with exp(x) = m * 2**k, for `x` within LIMIT. `m.low` is up to 0.07."""
    k, high, _ = reduce(x.high)
    low = fma(k, -LN2[1], x.low)
    r = high + low
    start = ordered_sum(1.0, high)
    return Pair(start.high, fma(r * r, polynomial(r, EXP), start.low + low)), k
