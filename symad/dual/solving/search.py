"""Find roots in plain doubles, and say whether another could have been meant."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..lanes import Lanes
from .curves import Curves, grid, is_costly, narrowed
from .newton import Residuals, linearised

_CLOSE = 2.0**-30  # A step that is relatively this short ends a search.
_MOST_QUICK, _MOST_DAMPED, _MOST_HALVINGS, _MOST_ROOTS = 12, 300, 40, 16


class Found(NamedTuple):
    roots: Any  # a number for each unknown, or None
    is_only: bool


def _stacked(numbers: Sequence, like: np.ndarray) -> np.ndarray:
    return np.stack([np.broadcast_to(np.asarray(y), like.shape[:-1]) for y in numbers], axis=-1)


def _step(residuals: Residuals, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return Newton's step and the Jacobian. The last axis of `x` is the unknowns'."""
    values, rows = linearised(residuals, numbers_in(x))
    jacobian = np.stack([_stacked(row, x) for row in rows], axis=-2)
    return _solved(jacobian, -_stacked(values, x)), jacobian


def _solved(matrix: np.ndarray, right: np.ndarray) -> np.ndarray:
    is_regular = np.isfinite(matrix).all((-1, -2)) & (np.linalg.slogdet(matrix)[0] != 0)
    regular = np.where(is_regular[..., None, None], matrix, np.eye(right.shape[-1]))
    return np.where(
        is_regular[..., None], np.linalg.solve(regular, right[..., None])[..., 0], np.nan
    )


def numbers_in(x: np.ndarray) -> list:
    return x.tolist() if x.ndim == 1 else [np.array(own).view(Lanes) for own in x.T]


def _length(step: np.ndarray) -> np.ndarray:
    return np.abs(step).max(axis=-1)


def quickly(residuals: Residuals, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where plain Newton's method goes, and whether it closed in on that from the start."""
    x, allowed = start, np.maximum(_length(start), 1)
    is_sure, has_ended = np.ones(start.shape[:-1], bool), np.zeros(start.shape[:-1], bool)
    for _ in range(_MOST_QUICK):
        step, jacobian = _step(residuals, x)
        is_sure &= has_ended | ((_length(step) <= allowed) & np.isfinite(jacobian).all((-1, -2)))
        x = np.where((is_sure & ~has_ended)[..., None], x + step, x)
        has_ended |= (np.abs(step) <= np.abs(x) * _CLOSE).all(axis=-1)
        allowed = _length(step) / 3
        if (has_ended | ~is_sure).all():
            break
    return x, is_sure & has_ended


def damped(residuals: Residuals, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Halve each step until the next is shorter. Return where that goes, and whether to a root."""
    x, is_root, is_going = start, np.zeros(start.shape[:-1], bool), np.ones(start.shape[:-1], bool)
    for _ in range(_MOST_DAMPED):
        step, jacobian = _step(residuals, x)
        is_short = np.abs(step) <= np.abs(x) * _CLOSE + _length(start)[..., None] * _CLOSE**2
        has_ended = is_going & is_short.all(axis=-1)
        x, is_root = np.where(has_ended[..., None], x + step, x), is_root | has_ended
        is_going &= ~has_ended & np.isfinite(step).all(axis=-1)
        whole, is_waiting = _length(step), is_going
        for _ in range(_MOST_HALVINGS if is_going.any() else 0):
            following = _solved(jacobian, _stacked(residuals(numbers_in(x + step)), x))
            is_better = is_waiting & (_length(following) < whole)
            x, step = np.where(is_better[..., None], x + step, x), step / 2
            if not (is_waiting := is_waiting & ~is_better).any():
                break
        if not (is_going := is_going & ~is_waiting).any():
            break
    return x, is_root


def bisected(residuals: Residuals, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return a change of sign between the ends in each lane, and whether it is a root."""

    def at(x: np.ndarray) -> np.ndarray:
        return _stacked(residuals(numbers_in(x[:, None])), x[:, None])[:, 0]

    first, last = at(low), at(high)
    near, far = narrowed(lambda x: at(x) * np.sign(first) > 0, low, high)
    return far[:, None], (first * np.sign(last) < 0) & _is_closed(at(near), at(far), first, last)


def _is_closed(near: np.ndarray, far: np.ndarray, first: np.ndarray, last: np.ndarray) -> Any:
    """Return whether the gap in the residual has shrunk with the bracket, unlike at a pole."""
    return np.abs(near - far) < np.abs(first - last) * 2.0**-10


def by_signs(curves: Curves, residual: sympy.Expr, start: float, low: float, high: float) -> Found:
    """Return the change of sign nearest to the start at which the residual comes close to zero."""
    places = grid(low, high, start, 32 if is_costly(residual) else 2048)
    values = curves.along(residual, places)
    places, values = places[~np.isnan(values)], values[~np.isnan(values)]
    signs = np.sign(values)
    is_zero = (signs == 0) & (np.r_[1, signs[:-1]] != 0) & (np.r_[signs[1:], 1] != 0)
    at = np.flatnonzero(signs[:-1] * signs[1:] < 0)
    count = len(at) + is_zero.sum()
    at = at[np.argsort(np.abs(places[at] - start))[:_MOST_ROOTS]]
    roots = places[is_zero]
    if len(at):
        near, far = narrowed(
            lambda x: curves.along(residual, x) * signs[at] > 0, places[at], places[at + 1]
        )
        ends = (curves.along(residual, own) for own in (near, far))
        roots = np.r_[roots, far[_is_closed(next(ends), next(ends), values[at], values[at + 1])]]
    return Found(
        roots[[np.abs(roots - start).argmin()]] if len(roots) else None, count == len(roots) == 1
    )
