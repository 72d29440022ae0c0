"""pow, cbrt and hypot."""

import math

from ..ir import Value, at_least, at_most, fma, select
from .arithmetic import ROUNDER, copysign, is_integer, is_odd, polynomial
from .coefficients import INVERSE_CBRT
from .exponential import LIMIT, exp_of_pair
from .exponents import decompose, power_of_two, scale
from .library import libm
from .logarithm import precise_log
from .outlining import except_where, outlined
from .pairs import fused


def power(x: Value, y: Value) -> Value:
    logarithm, inexact = precise_log(abs(x))
    exponent = logarithm * y
    mantissa, k = exp_of_pair(exponent)
    result = scale(mantissa.high + mantissa.low, k)
    # `y` magnifies the error of the logarithm. Every |y| below 45 passes this test.
    accurate = (abs(inexact * y) < 0.25) & (abs(exponent.high) < LIMIT)
    return x.builder.branch_value(
        (~(accurate & (x > 0.0))).any(),
        result,
        lambda: _unusual_power(x, y, select(accurate, result, math.nan)),
    )


@outlined
def _unusual_power(x: Value, y: Value, size: Value) -> Value:
    """Return x**y, given `size`, which is |x|**y or else NaN."""
    # Zero and negative bases are too common in data to go through libm.
    size = select(x.eq(0.0) & (abs(y) > 0.0), select(y > 0.0, 0.0, math.inf), size)
    result = select(is_odd(y), copysign(size, x), size)
    result = select((x < 0.0) & ~is_integer(y), math.nan, result)
    return except_where(size.ne(size), result, libm, "pow", x, y)


def cbrt(x: Value) -> Value:
    mantissa, e = decompose(abs(x))
    k = fma(e, 1 / 3, ROUNDER) - ROUNDER
    rest = fma(k, -3.0, e)
    cube = mantissa * power_of_two(rest)
    rest_factor = select(rest < 0.0, 2 ** (1 / 3), select(rest > 0.0, 2 ** (-1 / 3), 1.0))
    # One Newton step for the reciprocal of the root, and one for the root, need no division.
    inverse = polynomial(mantissa, INVERSE_CBRT) * rest_factor
    inverse *= fma(inverse * inverse, inverse * cube * (-1 / 3), 4 / 3)
    root = cube * (inverse * inverse)
    root = fma(fused(root * root, -root, cube), inverse * inverse * (1 / 3), root)
    return select(abs(e) < math.inf, copysign(root * power_of_two(k), x), x)


def hypot(x: Value, y: Value) -> Value:
    x, y = abs(x), abs(y)
    size = at_most(at_least(x + y, 2.0**-1000), 2.0**1000).bits() & (0x7FF << 52)
    inverse = ((0x7FE << 52) - size).from_bits()
    a, b = x * inverse, y * inverse
    result = fma(a, a, b * b).intrinsic("sqrt") * size.from_bits()
    return select(x.eq(math.inf) | y.eq(math.inf), math.inf, result)
