"""j_k(x) / x**k, for the spherical Bessel function j_k: sinc and what its derivatives need."""

import math

from ..ir import DOUBLE, INT, Value, at_most, fma, select
from .arithmetic import polynomial
from .library import lanewise
from .outlining import except_where, outlined
from .trigonometric import cos, sin, sinc

# Up to this order there is straight-line code. Beyond, it would lose too many digits.
_MAX_ORDER = 16
# The terms of the continued fraction beyond the order, which are enough up to order 1000.
_DEPTH = 100


def spherical(k: Value, x: Value) -> Value:
    if k.constant is None or k.constant > _MAX_ORDER:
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
    result = except_where(k > _MAX_ORDER, result, _of_high_order, k, x, sine, cosine)
    return except_where(k.eq(0.0), result, sinc, x)


@lanewise
def _of_high_order(k: Value, x: Value, sine: Value, cosine: Value) -> Value:
    """Recur upwards while that is stable, up to the order abs(x), and go on by ratios."""
    builder, square = x.builder, x * x
    order = select(k > 0.0, at_most(k, 1000.0), 0.0)  # by then every value has underflowed
    last, turn = (n.cast("fptosi", INT) for n in (order, select(abs(x) < order, abs(x), order)))
    with builder.loop(0, turn, carried=[cosine, select(x.eq(0.0), 1.0, sine / x)]) as rising:
        previous, current = rising.carried
        n = rising.index.cast("sitofp", DOUBLE)
        rising.carried = [current, (current * (n * 2.0 + 1.0) - previous) / square]
    with builder.loop(turn, last + _DEPTH, carried=[builder.value(0.0), rising.carried[1]]) as rest:
        ratio, value = rest.carried
        n = (last + _DEPTH + turn - rest.index).cast("sitofp", DOUBLE)
        ratio = 1.0 / (n * 2.0 + 1.0 - square * ratio)
        rest.carried = [ratio, select(n > order, value, value * ratio)]
    return select(abs(x).eq(math.inf), 0.0, rest.carried[1])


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
