"""Special functions that take little more than a call to SciPy."""

import math
from collections.abc import Callable

from ..ir import Value, select
from .library import lanewise, scipy_results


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
