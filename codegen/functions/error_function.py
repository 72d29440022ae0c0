"""erf and erfc."""

from ..ir import Value, at_most, fma, select
from .arithmetic import copysign, polynomial
from .coefficients import ERF, ERF_TAIL, ERFC, SQRT_PI
from .exponential import exp, exp_of_pair
from .exponents import scale
from .pairs import Pair, exact_product, exact_sum, ordered_sum, quotient


def _split_polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    """Add the constant term last, so that the sum is rounded only once at its size."""
    return fma(x, polynomial(x, coefficients[1:]), coefficients[0])


def gaussian(x: Value) -> Value:
    """Return exp(-x**2), with the square rounded first, as it would be in a formula."""
    return exp(-(x * x))


def erf(x: Value) -> Value:
    """Near and far lanes share one polynomial, and the slope shares the exponential."""
    a = at_most(abs(x), 6.0)  # from there on, the result rounds to 1
    is_near, square = a < 1.0, x * x
    coefficients = [select(is_near, near, far) for near, far in zip(ERF, ERF_TAIL, strict=True)]
    series = polynomial(select(is_near, square, (a - 1.0) / (a + 3.0)), coefficients)
    return copysign(fma(select(is_near, a, -gaussian(x)), series, at_most(a, 1.0)), x)


def erfc(x: Value) -> Value:
    start = exact_sum(-x, 1.0)
    near = start.high + fma(-x, polynomial(x * x, ERF), start.low)
    # From 27.3 on, the result rounds to 0.
    a = at_most(abs(x), 27.5)
    gaussian, k = exp_of_pair(exact_product(-a, a))
    v = (a - 0.75) / (a + 3.0)
    line = exact_product(a, SQRT_PI[0])
    total = ordered_sum(line.high, _split_polynomial(v, ERFC))
    denominator = Pair(total.high, total.low + fma(a, SQRT_PI[1], line.low))
    ratio = quotient(gaussian.normalised(), denominator)
    far = scale(ratio.high + ratio.low, k)
    return select(abs(x) < 0.75, near, select(x < 0.0, 2.0 - far, far))
