"""j_k(x) / x**k, for the spherical Bessel function j_k: sinc and what its derivatives need."""

import math

from ..ir import Value, fma, select
from .arithmetic import polynomial
from .outlining import except_where, outlined
from .trigonometric import cos, sin, sinc

# The highest order that may be given at run time. A constant order may be any.
_MAX_ORDER = 16


def spherical(k: Value, x: Value) -> Value:
    if k.constant is None:
        return _of_any_order(k, x)
    order = int(k.constant)
    return _of_order(order, x, sin(x), cos(x)) if order else sinc(x)


@outlined
def _of_any_order(k: Value, x: Value) -> Value:
    sine, cosine = sin(x), cos(x)

    def among(orders: range) -> Value:
        result = x.builder.value(math.nan)
        for order in orders:
            result = select(k.eq(order), _of_order(order, x, sine, cosine), result)
        return result

    result = except_where(k > 3.0, among(range(1, 4)), among, range(4, _MAX_ORDER + 1))
    return except_where(k.eq(0.0), result, sinc, x)


def _of_order(order: int, x: Value, sine: Value, cosine: Value) -> Value:
    # The recurrence cancels for small x, and the series for large x. They are as good here.
    limit = 1.5 + 0.75 * order
    series = [1 / math.prod(range(1, 2 * order + 2, 2))]
    while abs(series[-1]) * limit ** (2 * len(series) - 2) > 2.0**-53 * series[0]:
        n = len(series)
        series.append(series[-1] / (-2 * n * (2 * order + 2 * n + 1)))
    inverse = 1.0 / x
    previous, current = cosine, sine * inverse
    for n in range(order):
        previous, current = current, fma(current, 2.0 * n + 1, -previous) * (inverse * inverse)
    far = select(abs(x).eq(math.inf), 0.0, current)
    return select(abs(x) < limit, polynomial(x * x, series), far)
