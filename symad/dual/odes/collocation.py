"""One step of collocation at Radau's points, which suits stiff problems and others alike."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from ..number import total
from ..primals import Number
from .body import Body
from .parts import Parts, added, mapped, numbers_of, order_of, parts_of

DEGREE = 10
_MOST_ITERATIONS = 10
# The points in (0, 1]. With 0 they determine a polynomial, which is kept as a Legendre series.
POINTS = (np.sort(legendre.legroots([0] * (DEGREE - 1) + [-1, 1])) + 1) / 2
_TO_SERIES = np.linalg.inv(legendre.legvander(2 * np.r_[0, POINTS] - 1, DEGREE))[:, 1:]
# It gives the polynomial's slopes at the points from how far it has risen there.
_SLOPES = 2 * legendre.legval(2 * POINTS - 1, legendre.legder(_TO_SERIES)).T


@dataclass
class Piece:
    """The solution from `time` on. At a fraction of `size` further, it is `start` plus a series."""

    time: Number
    size: float
    start: Parts
    series: Parts
    carried: np.ndarray  # how the end changes with the start

    def sampled(self, fractions: np.ndarray) -> np.ndarray:
        """Return the states at these fractions, with no tangents."""
        rises = legendre.legvander(2 * np.r_[0, fractions] - 1, DEGREE) @ self.series[()]
        return self.start[()] + (rises[1:] - rises[0])

    def at(self, fraction: Number) -> Parts:
        x = 2 * fraction - 1
        terms: list[Any] = [1.0, x]
        for k in range(1, DEGREE):
            terms.append((x * terms[k] * (2 * k + 1) - terms[k - 1] * k) / (k + 1))
        # Each term is less its value at the start, so that the start itself comes out exactly.
        weights = parts_of([term - (-1) ** k for k, term in enumerate(terms)])
        if not order_of(weights):
            return added(self.start, mapped(lambda series: weights[()] @ series, self.series))
        rows = (numbers_of(mapped(lambda x, k=k: x[k], self.series)) for k in range(DEGREE + 1))  # type: ignore[misc]
        products = [[c * w for c in row] for w, row in zip(numbers_of(weights), rows, strict=True)]
        return added(self.start, parts_of([total(own) for own in zip(*products, strict=True)]))

    def tails(self) -> Parts:
        return mapped(lambda series: np.abs(series[-2:]).max(axis=0), self.series)


def collocated(
    plain: Body, dual: Body, time: Number, size: float, start: Parts, allowed: np.ndarray
) -> Piece | None:
    """Return a step whose values are within `allowed`, or None if it is too long for that."""
    times = mapped(lambda t: np.tile(t, (DEGREE, 1)), parts_of([time]))
    times[()] = times[()] + size * POINTS[:, None]
    count = len(start[()])
    rises, before = np.zeros((DEGREE, count)), np.inf
    for _ in range(_MOST_ITERATIONS):
        rates, slopes = plain.with_slopes(times[()][:, 0], start[()] + rises)
        # An infinite slope, as that of sqrt(y) at 0, would stop the iteration from moving.
        slopes = np.nan_to_num(slopes, nan=0, posinf=0, neginf=0)
        matrix = np.kron(_SLOPES, np.eye(count))
        for k in range(DEGREE):
            matrix[k * count : (k + 1) * count, k * count : (k + 1) * count] -= size * slopes[k]
        try:
            change = _solved(matrix, [size * rates - _SLOPES @ rises])[0]
        except np.linalg.LinAlgError:
            return None
        rises += change
        scale = allowed + 1e-13 * np.abs(rises).max(axis=0)
        moved = np.abs(change / scale).max()
        if moved < 1 or not moved < 4 * before:
            break
        before = moved
    if not moved < 1:
        return None
    # With the exact Jacobian, each further iteration settles one more order of tangents.
    found: Parts = {(): rises}
    for done in range(_MOST_ITERATIONS):
        states = added(mapped(lambda x: np.tile(x, (DEGREE, 1)), start), found)
        rates_there = dual.along(dual.node.rates, times, states)
        left = added(mapped(lambda x: size * x, rates_there), mapped(lambda x: -_SLOPES @ x, found))
        found = added(found, dict(zip(left, _solved(matrix, [*left.values()]), strict=True)))
        if done + 1 >= max(map(order_of, (found, start, times))) + _is_curved(found):
            break
    pushes = _solved(matrix, list(size * np.moveaxis(slopes, -1, 0)))
    carried = np.eye(count) + pushes[:, -1].T
    return Piece(time, size, start, mapped(lambda x: _TO_SERIES @ x, found), carried)


def _is_curved(found: Parts) -> bool:
    """The Jacobian is that of the iterate before the last, so tangents take one more round."""
    return order_of(found) > 0


def _solved(matrix: np.ndarray, sides: list[np.ndarray]) -> np.ndarray:
    columns = np.array(sides).reshape(len(sides), -1).T
    return np.linalg.solve(matrix, columns).T.reshape(np.shape(sides))
