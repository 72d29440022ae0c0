"""Dual numbers as plain arrays, one for each of their parts, so that NumPy can do linear work."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ...errors import UnsupportedError
from ..balls import Ball
from ..lanes import Lanes
from ..number import Dual, Sparse, layer
from ..primals import Number

# The scope and the direction of each tangent on the way down to a part. The value has none.
Path = tuple[tuple[Any, Any], ...]
# Arrays whose last axis goes through the states. Any axis before it goes through times.
Parts = dict[Path, np.ndarray]


def in_doubles(x: Any) -> Any:
    x = x.in_doubles() if type(x) is Ball else x
    if isinstance(x, str) or np.iscomplexobj(x) or hasattr(x, "_mpc_"):
        raise UnsupportedError("dual numbers solve an ode in real numbers only.")
    return x if isinstance(x, np.ndarray) else float(x)


def _each(x: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if not isinstance(x, Dual):
        yield path, in_doubles(x)
        return
    yield from _each(x.value, path)
    for key, tangent in x.tangent.items() if type(x.tangent) is Sparse else [(None, x.tangent)]:
        yield from _each(tangent, (*path, (x._scope, key)))


def parts_of(numbers: Sequence[Number], lanes: tuple[int, ...] = ()) -> Parts:
    parts: Parts = {(): np.zeros((*lanes, len(numbers)))}
    for k, number in enumerate(numbers):
        for path, x in _each(number):
            parts.setdefault(path, np.zeros_like(parts[()]))[..., k] = x
    return parts


def joined(parts: dict[Path, Any]) -> Number:
    """Return the number with these parts."""
    scopes = [path[0][0] for path in parts if path]
    if not scopes:
        return parts.get((), 0.0)
    scope = max(scopes, key=lambda own: own.level)
    by_key: dict[Any, dict[Path, Any]] = {}
    for path, x in parts.items():
        if path and path[0][0] is scope:
            by_key.setdefault(path[0][1], {})[path[1:]] = x
    value = joined({path: x for path, x in parts.items() if not path or path[0][0] is not scope})
    tangents = Sparse({key: joined(own) for key, own in by_key.items()})
    return layer(value, tangents.get(None, tangents), scope)


def numbers_of(parts: Parts) -> list[Number]:
    """Return each state, with times on lanes. A part that is zero throughout is left out."""

    def column(array: np.ndarray, k: int) -> Any:
        return array[:, k].view(Lanes) if array.ndim > 1 else float(array[k])

    return [
        joined({path: column(x, k) for path, x in parts.items() if not path or x[..., k].any()})
        for k in range(parts[()].shape[-1])
    ]


def mapped(change: Callable[[np.ndarray], np.ndarray], parts: Parts) -> Parts:
    return {path: change(x) for path, x in parts.items()}


def added(a: Parts, b: Parts) -> Parts:
    return a | b | {path: a[path] + b[path] for path in a if path in b}


def order_of(parts: Parts) -> int:
    return max(map(len, parts))
