"""Orthogonal polynomials, by their three-term recurrences, with the degree known at run time."""

import math
from collections.abc import Callable

from .elementary import power
from .number import Dual, constant, divide
from .primals import Number
from .rules import Formula, no_derivative, whole
from .special import binomial, gamma, hyp1f1, hyp2f1


def _family(
    first: Formula, following: Formula, otherwise: Callable[..., Number] | None = None
) -> Formula:
    """Return `p(n, *parameters, x)`, where p(0) is 1 and p(1) is `first(*parameters, x)`.

    `following(k, p(k), p(k - 1), *parameters, x)` is p(k + 1). `otherwise` continues the family to
    degrees that are negative or not whole.
    """

    def call(n: Number, *args: Number) -> Number:
        if isinstance(n, Dual):
            raise no_derivative("the degree of a polynomial")
        if (degree := whole(n)) is None or degree < 0:
            return otherwise(n, *args) if otherwise else args[-1] * math.nan
        before, now = constant(1, args[-1]), first(*args)
        for k in range(1, degree):
            before, now = now, following(k, now, before, *args)
        return now if degree else before

    return call


def _following_jacobi(k: int, p: Number, q: Number, a: Number, b: Number, x: Number) -> Number:
    c = 2 * k + a + b
    top = (c + 1) * (c * (c + 2) * x + a * a - b * b) * p - 2 * (k + a) * (k + b) * (c + 2) * q
    return divide(top, 2 * (k + 1) * (k + a + b + 1) * c)


jacobi = _family(
    lambda a, b, x: (a - b + (a + b + 2) * x) / 2,
    _following_jacobi,
    lambda n, a, b, x: binomial(n + a, n) * hyp2f1(-n, n + a + b + 1, a + 1, (1 - x) / 2),
)
gegenbauer = _family(
    lambda a, x: 2 * a * x,
    lambda k, p, q, a, x: (2 * (k + a) * x * p - (k + 2 * a - 1) * q) / (k + 1),
    lambda n, a, x: binomial(n + 2 * a - 1, n) * hyp2f1(-n, n + 2 * a, a + 0.5, (1 - x) / 2),
)
legendre = _family(
    lambda x: x,
    lambda k, p, q, x: ((2 * k + 1) * x * p - k * q) / (k + 1),
    lambda n, x: hyp2f1(-n, n + 1, 1, (1 - x) / 2),
)
chebyshevt = _family(
    lambda x: x,
    lambda k, p, q, x: 2 * x * p - q,
    lambda n, x: hyp2f1(-n, n, 0.5, (1 - x) / 2),
)
chebyshevu = _family(
    lambda x: 2 * x,
    lambda k, p, q, x: 2 * x * p - q,
    lambda n, x: (n + 1) * hyp2f1(-n, n + 2, 1.5, (1 - x) / 2),
)
hermite = _family(lambda x: 2 * x, lambda k, p, q, x: 2 * (x * p - k * q))
hermite_prob = _family(lambda x: x, lambda k, p, q, x: x * p - k * q)
assoc_laguerre = _family(
    lambda a, x: 1 + a - x,
    lambda k, p, q, a, x: ((2 * k + 1 + a - x) * p - (k + a) * q) / (k + 1),
    lambda n, a, x: (binomial(n + a, n) if a != 0 else 1) * hyp1f1(-n, a + 1, x),
)


def assoc_legendre(n: Number, m: Number, x: Number) -> Number:
    if isinstance(m, Dual):
        raise no_derivative("the order of assoc_legendre")
    if (order := whole(m)) is None or whole(n) is None or n < 0:
        return x * math.nan
    if abs(order) > n:
        return constant(0, x)
    if order < 0:
        return (-1) ** -order * gamma(n + m + 1) / gamma(n - m + 1) * assoc_legendre(n, -m, x)
    factor = constant(math.prod(range(-1, -2 * order, -2)), x)
    return factor * power((1 - x) * (1 + x), m / 2) * gegenbauer(n - m, m + 0.5, x)
