"""Trees as plain functions of one variable, and the places where they change sides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from ...constructs.odes import Ode
from ...trees import postorder
from .. import primals
from ..frames import Frame, run
from ..lanes import Diverged, Lanes
from ..number import primal
from ..odes.body import plain_frame
from ..primals import Number
from ..walk import scalar, value


def double(x: Number) -> Any:
    """Return a float, a complex number or Lanes."""
    return primals.convert(primal(x), None)


def is_costly(tree: sympy.Basic) -> bool:
    """Return whether a tree has solvers in it that take their lanes one by one."""
    return any(isinstance(node, sympy.Integral | Ode) for node in postorder([tree]))


def in_groups(count: int, evaluate: Callable[[np.ndarray, int], Any]) -> Iterator[tuple]:
    """Yield each group of lanes that agree on every branch, with `evaluate(group, lanes)`."""
    groups = [np.arange(count)]
    while groups:
        group = groups.pop()
        try:
            yield group, evaluate(group, len(group) if len(group) > 1 else 0)
        except Diverged as diverged:
            mask = diverged.mask
            groups += list(group[:, None]) if mask is None else [group[~mask], group[mask]]


def as_lanes(x: np.ndarray) -> Any:
    return x.view(Lanes) if len(x) > 1 else x.item()


@dataclass
class Curves:
    """Evaluates trees in doubles and without tangents."""

    variable: sympy.Basic
    frame: Frame

    def __post_init__(self) -> None:
        self.frame = plain_frame(self.frame, double)

    def outside(self, tree: sympy.Basic) -> Any:
        return run(value(tree, self.frame))

    def along(self, tree: sympy.Basic, places: np.ndarray) -> np.ndarray:
        """Return the real part of a tree at each place."""

        def evaluate(group: np.ndarray, lanes: int) -> Any:
            return run(
                scalar(tree, self.frame.child({self.variable: as_lanes(places[group])}, lanes))
            )

        found = np.empty(len(places))
        for group, own in in_groups(len(places), evaluate):
            found[group] = np.real(double(own))
        return found


def grid(low: float, high: float, centre: float, count: int) -> np.ndarray:
    """Return places in order: even ones where the range is finite, and ever wider from a centre."""
    unit = min(abs(centre) or 1.0, high - low)
    reach = np.r_[np.geomspace(1e-6, 1e6, count // 2) * unit, np.geomspace(1e6, 1e300, count // 16)]
    even = np.linspace(low, high, count) if np.isfinite(high - low) else [low, high]
    places = np.unique(np.r_[even, centre, centre - reach, centre + reach])
    return places[(low <= places) & (places <= high) & np.isfinite(places)]


def _ordinal(x: np.ndarray) -> np.ndarray:
    return np.abs(x).view(np.int64) * np.sign(x).astype(np.int64)


def narrowed(
    is_like_first: Callable[[np.ndarray], np.ndarray], first: np.ndarray, second: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Bisect pairs of places, by counting doubles, until they are neighbours."""
    ends = [_ordinal(first), _ordinal(second)]

    def places(ordinals: np.ndarray) -> np.ndarray:
        return np.abs(ordinals).view(float) * np.sign(ordinals)

    for _ in range(64):
        middle = (ends[0] >> 1) + (ends[1] >> 1) + (ends[0] & ends[1] & 1)
        is_first = is_like_first(places(middle))
        ends = [np.where(is_first, middle, ends[0]), np.where(is_first, ends[1], middle)]
    return places(ends[0]), places(ends[1])
