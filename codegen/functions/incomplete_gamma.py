"""The incomplete gamma functions, not regularised, and the exponential integrals.

SciPy's regularised functions serve wherever neither they nor gamma(a) leave the range of doubles.
"""

import math

from ..ir import DOUBLE, INT, Value, at_least, at_most, fma, select
from .arithmetic import is_integer
from .exponential import LIMIT, exp, expm1
from .gamma import gamma
from .library import scipy
from .logarithm import log, precise_log
from .outlining import except_where, outlined
from .power import power

# Enough for the slowest case of each, which is next to x = 1.
_FRACTION_DEPTH, _SERIES_TERMS = 120, 20


@outlined
def _weighted(factor: Value, a: Value, x: Value) -> Value:
    """Return factor * x**a * exp(-x), where any of the three alone may overflow or underflow."""
    exponent = (precise_log(x)[0] * a + -x).normalised()
    half = exp(exponent.high * 0.5)
    factor = select(abs(exponent.high) < LIMIT, fma(factor, exponent.low, factor), factor)
    return half * factor * half


@outlined
def _fraction(a: Value, x: Value) -> Value:
    """Return uppergamma(a, x) / (x**a * exp(-x)) by Legendre's continued fraction, for x >= 1."""
    excess = x - a
    with x.builder.loop(0, _FRACTION_DEPTH, carried=[excess + (2 * _FRACTION_DEPTH + 1)]) as levels:
        n = (_FRACTION_DEPTH - levels.index).cast("sitofp", DOUBLE)
        levels.carried = [excess + (n * 2.0 - 1.0) - (n - a) * n / levels.carried[0]]
    return 1.0 / levels.carried[0]


@outlined
def _scaled_upper(a: Value, x: Value) -> Value:
    """Return uppergamma(a, x) / x**a, for a <= 0 or x > a + 1."""
    builder, scaling = x.builder, power(x, -a)
    beyond_one = _fraction(a, at_least(x, 1.0)) * exp(-at_least(x, 1.0))
    # From x up to 1, integrate the series of the integrand term by term. No term has a pole in `a`.
    one, logarithm = builder.value(1.0, width=x.width), log(x)
    with builder.loop(0, _SERIES_TERMS, carried=[beyond_one * scaling, one, one]) as terms:
        total, coefficient, x_to_n = terms.carried
        n = terms.index.cast("sitofp", DOUBLE)
        gap = abs(a + n)
        integral = select(gap > 0.0, expm1(gap * logarithm) / gap, logarithm)
        total -= coefficient * at_least(x_to_n, scaling) * integral
        terms.carried = [total, coefficient / (-1.0 - n), x_to_n * x]
    return select(x < 1.0, select(x.eq(0.0), 1.0 / abs(a), terms.carried[0]), beyond_one)


def _is_in_range(regularised: Value, complete: Value) -> Value:
    return (regularised > 1e-300) & (complete < math.inf)


@outlined
def _lower_of_negative(a: Value, x: Value) -> Value:
    """Return lowergamma(a, x) for x < 0, where it is real only if `a` is a positive integer."""
    is_real = (x < 0.0) & (a > 0.0) & (a < math.inf) & is_integer(a)
    a = select(is_real, a, 1.0)
    kummer = scipy("hyp1f1", a, a + 1.0, select(is_real, at_most(-x, LIMIT), 0.0))
    return select(is_real, power(x, a) / a * kummer, math.nan)


@outlined
def uppergamma(a: Value, x: Value) -> Value:
    regularised, complete = scipy("gammaincc", a, x), gamma(a)
    far = ~_is_in_range(regularised, complete) & (x >= 1.0) & (x > a)
    result = except_where(far, regularised * complete, lambda: _weighted(_fraction(a, x), a, x))
    result = except_where((a <= 0.0) & (x < 1.0), result, lambda: _scaled_upper(a, x) * power(x, a))
    result = except_where(x < 0.0, result, lambda: complete - _lower_of_negative(a, x))
    return select(x.eq(math.inf) & (abs(a) < math.inf), 0.0, result)


@outlined
def lowergamma(a: Value, x: Value) -> Value:
    regularised, complete = scipy("gammainc", a, x), gamma(a)

    def series() -> Value:
        kummer = scipy("hyp1f1", a.builder.value(1.0), a + 1.0, select(near, x, 0.0))
        return _weighted(kummer / a, a, x)

    near = ~_is_in_range(regularised, complete) & (x > 0.0) & (x < abs(a))
    result = except_where(a < 0.0, regularised * complete, lambda: complete - uppergamma(a, x))
    result = except_where(near, result, series)
    result = except_where(x < 0.0, result, _lower_of_negative, a, x)
    return select(x.eq(0.0) & (a > 0.0), 0.0, result)


@outlined
def expint(n: Value, x: Value) -> Value:
    in_scipy = is_integer(n) & (n >= 0.0) & (n < 2.0**31) & (x >= 0.0)
    result = scipy("expn", select(in_scipy, n, 0.0).cast("fptosi", INT), x)

    def of_other_order() -> Value:
        a = 1.0 - n
        far = (a <= 0.0) | (x > a + 1.0)
        return select(far, _scaled_upper(a, x), uppergamma(a, x) * power(x, -a))

    return except_where(~in_scipy, result, of_other_order)
