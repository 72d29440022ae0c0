"""tanh and the logistic function, with their slopes and integrals.

Write a = |x| as -k*log(2)/2 + r, with s = 2**k and t = tanh(r). Then exp(-2*a) is
s*(1 - t)/(1 + t), so each function is rational in `t`, whose series is half as long as exp's.
"""

from ..ir import Value, at_least, at_most, fma, select
from .arithmetic import copysign, polynomial
from .coefficients import LN2, LOGCOSH, SOFTPLUS, TANH
from .exponential import LIMIT, reduce
from .exponents import power_of_two, scale
from .pairs import fused


def _parts(a: Value) -> tuple[Value, Value, Value]:
    """Return `k`, `s` and `t`. `s` is only ever added to 1, so it stops short of underflow."""
    k, high, r = reduce(at_most(a, LIMIT / 2), -0.5)
    square = r * r
    t = high + fma(square * r, polynomial(square, TANH), k * (LN2[1] / 2))
    return k, power_of_two(at_least(k, -100.0)), t


def _inverse(a: Value, base: float) -> tuple[Value, Value]:
    """Return `y` and a tiny `d` such that y*(1 + d) is 1/(base*(1 + t) + s*(1 - t))."""
    _, s, t = _parts(a)
    high = fma(base - s, t, base + s)
    low = fused(base - s, t, base - high + s)
    inverse = 1.0 / high
    return inverse, fma(-inverse, low, fused(-inverse, high, 1.0))


def _slope(a: Value, factor: float) -> Value:
    """Return factor * sech(a)**2 / 4, for a power of two `factor`."""
    k, _, t = _parts(a)
    inverse, error = _inverse(a, 1.0)
    square = inverse * inverse * factor
    return scale(fma(square, fma(-t, t, error + error), square), k)


def _log1p_exp(a: Value) -> Value:
    """Return log(1 + exp(-2*a)), as 2*atanh(w) where w = s*(1 - t)/(2*(1 + t) + s*(1 - t))."""
    k, s, t = _parts(a)
    inverse, error = _inverse(a, 2.0)
    rest = fma(error, 1.0 - t, -t)
    w = fma(inverse, rest, inverse) * s
    square = w * w
    rest = fma(fma(square, rest, square), polynomial(square, SOFTPLUS), rest)
    return scale(fused(inverse, rest, inverse), k + 1.0)


def tanh(x: Value) -> Value:
    _, s, t = _parts(abs(x))
    inverse, error = _inverse(abs(x), 1.0)
    numerator = fused(1.0 + s, t, 1.0 - s)
    return copysign(fused(numerator, inverse, numerator * inverse * error), x)


def sech2(x: Value) -> Value:
    return _slope(abs(x), 4.0)


def logistic(x: Value) -> Value:
    a = abs(x) * 0.5
    k, _, t = _parts(a)
    inverse, error = _inverse(a, 1.0)
    negative = x < 0.0
    mantissa = fma(inverse, select(negative, -t, t) + error, inverse)
    return scale(mantissa, select(negative, k, 0.0))


def logistic_slope(x: Value) -> Value:
    return _slope(abs(x) * 0.5, 1.0)


def softplus(x: Value) -> Value:
    return at_least(x, 0.0) + _log1p_exp(abs(x) * 0.5)


def logcosh(x: Value) -> Value:
    a, square = abs(x), x * x
    near = fma(x * 0.5, x, square * square * polynomial(square, LOGCOSH))
    far = (a - LN2[0]) + (_log1p_exp(a) - LN2[1])
    return select(a < 0.75, near, far)
