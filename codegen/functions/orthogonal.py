"""Orthogonal polynomials, with SymPy's values.

Where SymPy has no polynomial of negative degree the value is 0, which keeps the formulas for
derivatives true at degree 0. A degree that is no integer gives SciPy's hypergeometric function.
"""

import math
from collections.abc import Callable

from ..ir import DOUBLE, INT, Value, fma, select
from .arithmetic import is_integer, is_odd
from .exponential import exp
from .gamma import binomial
from .library import lanewise, libm, scipy
from .outlining import except_where, outlined


def _is_degree(n: Value) -> Value:
    return is_integer(n) & (abs(n) < 2.0**31)


def _degree(n: Value) -> Value:
    return select(_is_degree(n), n, 0.0).cast("fptosi", INT)


def _or_hypergeometric(name: str, polynomial: Value, n: Value, *rest: Value) -> Value:
    return except_where(~_is_degree(n), polynomial, scipy, name, n, *rest)


def from_scipy(name: str, n: Value, *rest: Value) -> Value:
    return _or_hypergeometric(name, scipy(name, _degree(n), *rest), n, *rest)


def _recur(n: Value, step: Callable[[Value, Value, Value], Value]) -> Value:
    """Return P(n) on scalars, from P(0) = 1, P(-1) = 0 and P(j + 1) = step(j, P(j), P(j - 1))."""
    builder = n.builder
    with builder.loop(0, _degree(n), carried=[builder.value(1.0), builder.value(0.0)]) as degrees:
        current, previous = degrees.carried
        degrees.carried = [step(degrees.index.cast("sitofp", DOUBLE), current, previous), current]
    return select(_is_degree(n), select(n < 0.0, 0.0, degrees.carried[0]), math.nan)


@lanewise
def hermite(n: Value, x: Value) -> Value:
    return _recur(n, lambda j, p, q: fma(x, p, -j * q) * 2.0)


@lanewise
def hermite_prob(n: Value, x: Value) -> Value:
    return _recur(n, lambda j, p, q: fma(x, p, -j * q))


# SciPy refuses the negative parameters of these two, for which SymPy has polynomials.
@lanewise
def gegenbauer(n: Value, a: Value, x: Value) -> Value:
    result = _recur(
        n, lambda j, p, q: ((j + a) * 2.0 * x * p - (j - 1.0 + a * 2.0) * q) / (j + 1.0)
    )
    return _or_hypergeometric("eval_gegenbauer", result, n, a, x)


@lanewise
def assoc_laguerre(n: Value, a: Value, x: Value) -> Value:
    result = _recur(n, lambda j, p, q: ((j * 2.0 + 1.0 + a - x) * p - (j + a) * q) / (j + 1.0))
    return _or_hypergeometric("eval_genlaguerre", result, n, a, x)


@outlined
def laguerre(n: Value, x: Value) -> Value:
    # Kummer's transformation gives SymPy's value for a negative degree.
    negative = n < 0.0
    result = from_scipy("eval_laguerre", select(negative, -1.0 - n, n), select(negative, -x, x))
    return except_where(negative, result, lambda: result * exp(x))


@lanewise
def jacobi(n: Value, a: Value, b: Value, x: Value) -> Value:
    def explicit_sum() -> Value:
        with n.builder.loop(0, _degree(n) + 1, carried=[n.builder.value(0.0)]) as terms:
            j = terms.index.cast("sitofp", DOUBLE)
            left = binomial(n + a, n - j) * libm("pow", (x - 1.0) * 0.5, j)
            right = binomial(n + b, j) * libm("pow", (x + 1.0) * 0.5, n - j)
            terms.carried = [fma(left, right, terms.carried[0])]
        return terms.carried[0]

    # SciPy's recurrence divides by zero where a or a + b is a negative integer.
    singular = _is_degree(n) & ((a <= -1.0) | (a + b <= -2.0))
    return except_where(singular, from_scipy("eval_jacobi", n, a, b, x), explicit_sum)


@outlined
def assoc_legendre(n: Value, m: Value, x: Value) -> Value:
    # Through Gegenbauer's polynomials, since SciPy refuses |x| > 1, where an even order is real.
    n, order = select(n < 0.0, -1.0 - n, n), abs(m)
    size = scipy("poch", n.builder.value(0.5), order) * libm("pow", x.builder.value(2.0), order)
    size *= libm("pow", (1.0 - x) * (1.0 + x), order * 0.5) * gegenbauer(n - order, order + 0.5, x)
    result = select(is_odd(m), -size, size)
    result = except_where(m < 0.0, result, lambda: size / scipy("poch", n + m + 1.0, m * -2.0))
    return except_where(~(_is_degree(n) & _is_degree(m)), result, scipy, "lpmv", m, n, x)
