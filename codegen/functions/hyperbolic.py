"""sinh, cosh and their quotients, by the addition theorems for |x| = k*log(2) + r."""

from ..ir import Value, at_most, fma
from .arithmetic import copysign, polynomial
from .coefficients import EXP, LN2
from .exponential import LIMIT, reduce
from .exponents import power_of_two, scale
from .pairs import ordered_sum, quotient


def _exponent(x: Value) -> Value:
    return reduce(at_most(abs(x), LIMIT))[0] - 1.0


def _terms(x: Value, *, odd: bool) -> tuple[Value, Value]:
    """Return two terms whose sum, scaled by `_exponent(x)`, is sinh(|x|) if `odd`, else cosh(x)."""
    k, high, r = reduce(at_most(abs(x), LIMIT))
    square = r * r
    cosh_tail = square * polynomial(square, EXP[::2])
    sinh_tail = fma(square * r, polynomial(square, EXP[1::2]), k * -LN2[1])
    decayed = power_of_two(at_most(k, 60.0) * -2.0)
    sinh_k, cosh_k = 1.0 - decayed, 1.0 + decayed
    first, second = (sinh_k, cosh_k) if odd else (cosh_k, sinh_k)
    return first, fma(second, high, fma(second, sinh_tail, first * cosh_tail))


def sinh(x: Value) -> Value:
    first, second = _terms(x, odd=True)
    return copysign(scale(first + second, _exponent(x)), x)


def cosh(x: Value) -> Value:
    first, second = _terms(x, odd=False)
    return scale(first + second, _exponent(x))


def csch(x: Value) -> Value:
    mantissa = quotient(1.0, ordered_sum(*_terms(x, odd=True))).rounded()
    return copysign(scale(mantissa, -_exponent(x)), x)


def sech(x: Value) -> Value:
    mantissa = quotient(1.0, ordered_sum(*_terms(x, odd=False))).rounded()
    return scale(mantissa, -_exponent(x))


def coth(x: Value) -> Value:
    cosine, sine = ordered_sum(*_terms(x, odd=False)), ordered_sum(*_terms(x, odd=True))
    return copysign(quotient(cosine, sine).rounded(), x)
