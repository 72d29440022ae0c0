"""Numbers that were computed one by one, put side by side for a Sum that reads them in lanes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .balls import EXACT, Ball
from .lanes import Diverged, Lanes
from .number import NOT_HOLOMORPHIC, Dual, Kink, Sparse, layer
from .wide import Wide


def stack(items: Sequence[Any]) -> Any:
    """Return numbers or tangents as lanes, or ask to part the lanes where they are built unlike."""
    first = items[0]
    if all(x is first for x in items):
        return first
    _require_alike(list(map(type, items)))
    if type(first) is Kink or first is NOT_HOLOMORPHIC:
        raise Diverged
    if type(first) is Dual:
        _require_alike([x._scope.level for x in items])
        parts = stack([x.value for x in items]), stack([x.tangent for x in items])
        return layer(*parts, first._scope)
    if type(first) is Sparse:
        return _stack_directions(items)
    if type(first) is not Ball:
        return np.array(items).view(Lanes)
    _require_alike([type(x.middle) for x in items])
    join = _wide if first.precision.context else lambda column: np.array(column).view(Lanes)
    is_exact = all(type(x.radius) is int for x in items)
    ball = Ball(join([x.middle for x in items]), EXACT, first.precision)
    if not is_exact:
        ball.radius = join([x.radius for x in items])
    if first.precision.context:  # Wide lanes have fewer bits than these numbers had.
        ball.radius = first.precision.convert(ball.middle).radius + ball.radius
    return ball


def _require_alike(traits: list[Any]) -> None:
    kinds = list(dict.fromkeys(traits))
    if len(kinds) > 1:
        half = set(kinds[: len(kinds) // 2])
        raise Diverged(np.array([trait in half for trait in traits]))


def _stack_directions(tangents: Sequence[Sparse]) -> Sparse:
    """Pair the directions in order. Where lanes differ in one, its key is the bytes of them all."""
    _require_alike(list(map(len, tangents)))
    stacked = Sparse()
    for keys in zip(*map(sorted, tangents), strict=True):
        key = keys[0] if len(set(keys)) == 1 else np.array(keys, np.int64).tobytes()
        stacked[key] = stack([own[k] for own, k in zip(tangents, keys, strict=True)])
    return stacked


def _wide(numbers: list[Any]) -> Wide:
    each = list(map(Wide.of, numbers))
    return Wide(*map(np.array, zip(*((x.high, x.low, x.exponent) for x in each), strict=True)))
