"""Newton's method on dual numbers: to polish a root, and then to give it its tangents."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import linear
from ..balls import Ball, size
from ..calculus import slope
from ..number import Dual, Sparse, constant, layer, primal, with_primal
from ..primals import Number
from ..tags import Scope

Residuals = Callable[[Sequence[Number]], list[Number]]


def linearised(residuals: Residuals, point: Sequence[Number]) -> tuple[list[Number], linear.Rows]:
    """Return the residuals and their Jacobian, without the tangents of anything outside."""
    scope = Scope()
    found = residuals([layer(x, Sparse({k: constant(1, x)}), scope) for k, x in enumerate(point)])
    rows = [[primal(slope(y, scope, k)) for k in range(len(point))] for y in found]
    return list(map(primal, found)), rows


def _stepped(point: Sequence[Number], values: Sequence[Number], rows: linear.Rows) -> list[Number]:
    return [
        x - step
        for x, (step,) in zip(point, linear.solve(rows, [[y] for y in values]), strict=True)
    ]


def _afresh(x: Number) -> Number:
    """An iterate is whatever it is, so its earlier rounding is no error."""
    return x.precision.rounded(x.middle, 0.0) if type(x) is Ball else x


def _depth(x: Any) -> int:
    if isinstance(x, Dual):
        return 1 + max(_depth(x.value), _depth(x.tangent))
    return max(map(_depth, x.values()), default=0) if type(x) is Sparse else 0


def with_tangents(residuals: Residuals, root: Sequence[Number], bits: int) -> list[Number]:
    """Return a root that is good to half of a double's bits, with all its bits and derivatives.

    Each step with a fixed Jacobian makes one more order of derivative right.
    """
    point = list(root)
    for _ in range(math.ceil(math.log2(bits / 26))):
        values, rows = linearised(residuals, point)
        point = [*map(_afresh, _stepped(point, values, rows))]
    values, rows = linearised(residuals, point)
    polished = _stepped(point, values, rows)
    for k, (x, before) in enumerate(zip(polished, point, strict=True)):
        if type(x) is Ball:  # At a multiple root, the last step is no bound on the error.
            polished[k] = x.precision.rounded(x.middle, x.radius + 4 * size((x - before).middle))
    point, values = polished, residuals(polished)
    for done in range(max(map(_depth, values))):
        moved = _stepped(point, residuals(point) if done else values, rows)
        point = list(map(with_primal, moved, polished))
    return point
