"""The derivatives of the complete elliptic integrals, pi/2 * hyp2f1(a, 1/2; 1; m) for a = +-1/2."""

import math

from ..ir import DOUBLE, INT, Value, select
from .library import lanewise, scipy
from .outlining import except_where, outlined


def _by_series(a: float, k: Value, m: Value) -> Value:
    first, second, third = (scipy("poch", k.builder.value(x), k) for x in (a, 0.5, 1.0))
    return first * second / third * (math.pi / 2) * scipy("hyp2f1", k + a, k + 0.5, k + 1.0, m)


def _by_recurrence(a: float, k: Value, m: Value) -> Value:
    """Differentiate the hypergeometric equation again and again. That is stable away from m = 0."""
    first_kind, second_kind, rest = scipy("ellipk", m), scipy("ellipe", m), 1.0 - m
    value = first_kind if a > 0 else second_kind
    slope = ((second_kind / rest if a > 0 else second_kind) - first_kind) / m * 0.5
    count = select(k < 2.0**31, k, 0.0).cast("fptosi", INT)
    with k.builder.loop(0, count, carried=[value, slope]) as orders:
        n, (lower, higher) = orders.index.cast("sitofp", DOUBLE), orders.carried
        weight = (n + 1.0) / m - (n * 2.0 + (a + 1.5))
        orders.carried = [higher, ((n + a) * (n + 0.5) * lower / m - weight * higher) / rest]
    limit = select(m.eq(1.0), a * math.inf, 0.0)
    return select((m.eq(1.0) | m.eq(-math.inf)) & (k > 0.0), limit, orders.carried[0])


def _slope(a: float, k: Value, m: Value) -> Value:
    # SciPy's hyp2f1 loses its digits towards both ends.
    is_far = (m < -4.0) | (m > 0.7)
    near = _by_series(a, k, select(is_far, 0.0, m))
    return except_where(is_far, near, lanewise(lambda k, m: _by_recurrence(a, k, m)), k, m)


@outlined
def elliptic_k_slope(k: Value, m: Value) -> Value:
    return _slope(0.5, k, m)


@outlined
def elliptic_e_slope(k: Value, m: Value) -> Value:
    return _slope(-0.5, k, m)
