"""sin, cos and their quotients, from x = k*pi/2 + r."""

import math
from collections.abc import Callable

from ..ir import Value, fma, select
from .arithmetic import ROUNDER, polynomial
from .coefficients import COS, FINE_COS, HALF_PI, SIN
from .library import libm
from .outlining import except_where, outlined
from .pairs import Pair, choose, exact_product, fused, ordered_sum, quotient

# Up to here, three doubles of pi/2 leave `r` accurate even next to a multiple.
_LIMIT = 2.0**36


def _reduce(x: Value) -> tuple[Value, Value, Value]:
    """Return `k`, an integer whose lowest bits are those of `k`, and x - k*HALF_PI[0] exactly."""
    shifted = fma(x, 2 / math.pi, ROUNDER)
    k = shifted - ROUNDER
    return k, shifted.bits(), fused(k, -HALF_PI[0], x)


def _is_odd(quadrant: Value) -> Value:
    return (quadrant & 1).ne(0)


def _signed(x: Value, quadrant: Value) -> Value:
    """Negate `x` in the quadrants where the sine is negative."""
    return (x.bits() ^ ((quadrant << 62) & -(1 << 63))).from_bits()


def _sine_and_cosine(x: Value) -> tuple[Value, Value, Value]:
    """Return the quadrant, sin(r) and cos(r)."""
    k, quadrant, r = _reduce(x)
    r = fma(k, -HALF_PI[2], fused(k, -HALF_PI[1], r))
    square = r * r
    # Adding zero to the cube keeps the sign of sin(-0.0).
    sine = fma(fma(square, r, 0.0), polynomial(square, SIN), r)
    return quadrant, sine, fused(square, polynomial(square, COS), 1.0)


def _precise(x: Value) -> tuple[Value, Pair, Pair]:
    """Return the quadrant, and precise values of sin(x) and cos(x) that lack its signs."""
    k, quadrant, r = _reduce(x)
    second = exact_product(k, -HALF_PI[1])
    start = ordered_sum(r, second.high)
    angle = ordered_sum(start.high, start.low + fma(k, -HALF_PI[2], second.low))
    r, square = angle.high, angle.high * angle.high
    cosine = ordered_sum(1.0, fused(square, polynomial(square, FINE_COS), -r * angle.low))
    sine = ordered_sum(r, fma(square * r, polynomial(square, SIN), angle.low * cosine.high))
    odd = _is_odd(quadrant)
    return quadrant, choose(odd, cosine, sine), choose(odd, sine, cosine)


def _unless_huge(x: Value, usual: Value, huge: Callable[[Value], Value]) -> Value:
    return except_where(abs(x) > _LIMIT, usual, huge, x)


@outlined
def _libm_sin(x: Value) -> Value:
    return libm("sin", x)


@outlined
def _libm_cos(x: Value) -> Value:
    return libm("cos", x)


@outlined
def _libm_tan(x: Value) -> Value:
    return libm("tan", x)


def sin(x: Value) -> Value:
    quadrant, sine, cosine = _sine_and_cosine(x)
    return _unless_huge(x, _signed(select(_is_odd(quadrant), cosine, sine), quadrant), _libm_sin)


def cos(x: Value) -> Value:
    quadrant, sine, cosine = _sine_and_cosine(x)
    result = _signed(select(_is_odd(quadrant), sine, cosine), quadrant + 1)
    return _unless_huge(x, result, _libm_cos)


def _odd(magnitude: Value, x: Value) -> Value:
    """Return f(x) for an odd function, given f(|x|)."""
    return (magnitude.bits() ^ (x.bits() & -(1 << 63))).from_bits()


def tan(x: Value) -> Value:
    quadrant, sine, cosine = _precise(abs(x))
    ratio = quotient(sine, cosine)
    return _unless_huge(x, _odd(_signed(ratio.high + ratio.low, quadrant << 1), x), _libm_tan)


def cot(x: Value) -> Value:
    quadrant, sine, cosine = _precise(abs(x))
    result = _odd(_signed(quotient(cosine, sine).rounded(), quadrant << 1), x)
    return _unless_huge(x, result, lambda x: 1.0 / _libm_tan(x))


def sec(x: Value) -> Value:
    quadrant, _, cosine = _precise(abs(x))
    ratio = quotient(1.0, cosine)
    result = _signed(ratio.high + ratio.low, quadrant + 1)
    return _unless_huge(x, result, lambda x: 1.0 / _libm_cos(x))


def csc(x: Value) -> Value:
    quadrant, sine, _ = _precise(abs(x))
    result = _odd(_signed(quotient(1.0, sine).rounded(), quadrant), x)
    return _unless_huge(x, result, lambda x: 1.0 / _libm_sin(x))


def sinc(x: Value) -> Value:
    quadrant, sine, _ = _precise(abs(x))
    ratio = quotient(sine, abs(x))
    result = select(abs(x) < 2.0**-27, 1.0, _signed(ratio.high + ratio.low, quadrant))
    return _unless_huge(x, result, lambda x: select(abs(x) < math.inf, _libm_sin(x) / x, 0.0))
