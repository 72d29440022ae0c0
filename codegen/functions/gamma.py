"""gamma, loggamma, polygamma and binomial."""

import math

from ..ir import DOUBLE, Value, fma, select
from ..system import address_of
from .arithmetic import is_integer, is_odd
from .library import lanewise, libm, scipy
from .outlining import except_where, outlined
from .power import power

# The Bernoulli numbers B(2), B(4), ..., and the terms summed before Euler-Maclaurin takes over.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_DIRECT_TERMS = 12


def gamma(x: Value) -> Value:
    return libm("tgamma", x)


@lanewise
def loggamma(x: Value) -> Value:
    # `lgamma` itself would write the sign to a global, from many threads at once.
    sign = x.builder.allocate(1)
    result = x.builder.external("lgamma_r", address_of("lgamma_r"), DOUBLE, x, sign)
    return select((x < 0.0) & ~is_integer(x), math.nan, result)


def binomial(n: Value, k: Value) -> Value:
    # SciPy refuses a negative integer n, where SymPy has the limit for an integer k.
    reflect = (n < 0.0) & is_integer(n) & is_integer(k)
    size = scipy("binom", select(reflect, k - n - 1.0, n), k)
    return select(reflect, select(k < 0.0, 0.0, select(is_odd(k), -size, size)), size)


@outlined
def _hurwitz(n: Value, factorial: Value, x: Value) -> Value:
    """Return n! * zeta(n + 1, x), for x >= 0."""
    builder = x.builder
    zero = builder.value(0.0, width=x.width)

    def term(base: Value, exponent: Value) -> Value:
        # In halves, as the power alone may underflow where its product with n! does not.
        half = power(base, exponent * -0.5)
        return half * factorial * half

    start = x + _DIRECT_TERMS
    series = zero
    for j, number in reversed(list(enumerate(_BERNOULLI, 1))):
        rising = (n + (2 * j - 1)) / start * ((n + (2 * j - 2)) / start)
        series = (series + number / math.factorial(2 * j)) * rising
    tail = term(start, n) / n * (fma(n / start, 0.5, series) + 1.0)
    with builder.loop(1, _DIRECT_TERMS + 1, carried=[tail]) as terms:
        offset = (_DIRECT_TERMS - terms.index).cast("sitofp", DOUBLE)
        terms.carried = [terms.carried[0] + term(x + offset, n + 1.0)]
    return terms.carried[0]


@outlined
def polygamma(n: Value, x: Value) -> Value:
    factorial = gamma(n + 1.0)

    def of_negative(x: Value) -> Value:
        # The poles on either side of x, less those that would lie above zero.
        right = _hurwitz(n, factorial, x - libm("floor", x))
        left = _hurwitz(n, factorial, libm("ceil", x) - x)
        surplus = _hurwitz(n, factorial, 1.0 - x)
        return select(is_odd(n), right + left - surplus, right - left + surplus)

    size = except_where(x < 0.0, _hurwitz(n, factorial, abs(x)), of_negative, x)
    result = select((n > 0.0) & is_integer(n), select(is_odd(n), size, -size), math.nan)
    return except_where(n.eq(0.0), result, scipy, "psi", x)
