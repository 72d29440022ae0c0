"""Inverse hyperbolic functions, each the log1p of an argument found to twice the precision."""

import math
from collections.abc import Callable

from ..ir import Value, select
from .arithmetic import copysign
from .logarithm import log1p_of_pair
from .pairs import Pair, choose, exact_sum, quotient


def _log1p_or_far(x: Pair, argument: Pair) -> Value:
    """Return log1p(argument), or log(2*x) where that is the same and x*x might overflow."""
    far = x.high > 2.0**60
    return log1p_of_pair(choose(far, x, argument)) + select(far, math.log(2), 0.0)


def _asinh(x: Pair) -> Value:
    return _log1p_or_far(x, (x * x + 1.0).sqrt() + -1.0 + x)


def _acosh(x: Pair) -> Value:
    excess = (x + -1.0).normalised()
    result = _log1p_or_far(x, (excess * (x + 1.0)).sqrt() + excess)
    return select(x.high < 1.0, math.nan, result)


def _exactly(x: Value) -> Pair:
    return Pair(x, x.builder.value(0.0, width=x.width))


def _of_reciprocal(function: Callable[[Pair], Value], x: Value) -> Value:
    """Return function(1/x), for a function that grows as log does, even where 1/x overflows."""
    tiny = x < 2.0**-1000
    reciprocal = quotient(1.0, select(tiny, x * 2.0**64, x))
    return function(reciprocal) + select(tiny, 64 * math.log(2), 0.0)


def asinh(x: Value) -> Value:
    return copysign(_asinh(_exactly(abs(x))), x)


def acosh(x: Value) -> Value:
    return _acosh(_exactly(x))


def acsch(x: Value) -> Value:
    return copysign(select(abs(x) > 2.0**60, 1.0 / x, _of_reciprocal(_asinh, abs(x))), x)


def asech(x: Value) -> Value:
    return _of_reciprocal(_acosh, x + 0.0)


def atanh(x: Value) -> Value:
    a = abs(x)
    return copysign(log1p_of_pair(quotient(a + a, exact_sum(-a, 1.0))) * 0.5, x)


def acoth(x: Value) -> Value:
    near = log1p_of_pair(quotient(2.0, exact_sum(abs(x), -1.0))) * 0.5
    return copysign(select(abs(x) > 2.0**60, 1.0 / x, near), x)
