"""Special functions that take little more than a call to SciPy."""

import math
from collections.abc import Callable

from ..ir import Value, select
from .library import lanewise, scipy, scipy_results
from .outlining import outlined


def result_of(name: str, parameters: str, index: int) -> Callable[..., Value]:
    """Return the function that gives one of the results of a function of SciPy's."""
    return lanewise(lambda *operands: scipy_results(name, parameters, *operands)[index])


def complex_part(name: str, parameters: str, index: int) -> Callable[..., Value]:
    """The same, for a function whose last two operands are the parts of a complex number."""
    part = result_of(name, parameters, index)
    # A cut takes the value from above, so the sign of a zero must go.
    return lambda *operands: part(*operands[:-1], operands[-1] + 0.0)


def cosine_integral(name: str, x: Value) -> Value:
    # For a negative x, SciPy gives the real part of a complex value.
    return select(x < 0.0, math.nan, result_of(name, "dDD", 1)(x))


def exponential_integral_im(x: Value, y: Value) -> Value:
    # SymPy's Ei is real on its cut, and only some versions of SciPy agree.
    return select(y.eq(0.0), 0.0, complex_part("expi", "z", 1)(x, y))


def _hypergeometric_slope(a: float, k: Value, m: Value) -> Value:
    """Return the k-th derivative of pi/2 * hyp2f1(a, 1/2; 1; m)."""
    first, second, third = (scipy("poch", k.builder.value(x), k) for x in (a, 0.5, 1.0))
    series = scipy("hyp2f1", k + a, k + 0.5, k + 1.0, m)
    return select(m > 1.0, math.nan, first * second / third * (math.pi / 2) * series)


@outlined
def elliptic_k_slope(k: Value, m: Value) -> Value:
    return _hypergeometric_slope(0.5, k, m)


@outlined
def elliptic_e_slope(k: Value, m: Value) -> Value:
    return _hypergeometric_slope(-0.5, k, m)
