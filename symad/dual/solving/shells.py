"""The integral of a smooth tree, by Gauss's rule on shells that close in on each end.

A shell is a fixed factor nearer to its end than the one before. What lies beyond the last is
summed as a geometric series. The nodes move with the ends, so tangents need no rule of their own.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..balls import Ball, where
from ..frames import Frame, run
from ..loops import TooManyTerms, add_lanes
from ..number import Dual, Sparse, divide, map_parts, multiply, total
from ..primals import Number
from ..walk import scalar
from .curves import as_lanes, double, in_groups

_NODES, _WEIGHTS = (own / 2 for own in np.polynomial.legendre.leggauss(16))
_WIDTH = 2.0  # of a shell, in the logarithm of the distance
_MOST_SHELLS, _FEW_SHELLS, _MOST_CELLS, _MOST_HALVINGS = 56, 8, 8000, 40
_FEW_HALVINGS = 6
_AIM, _FAIR = 1e-12, 1e-9  # relative errors: where nodes are cheap, and where they are not
# What a kernel aims for, relative to the integral of the size of its integrand.
KERNEL_TOLERANCE = 1e-10
_NODE_COST = 200  # of a node that is taken by itself, counted in operations on balls

# By the path to each part of a dual number: its value and its radius.
Parts = dict[tuple, tuple[complex, float]]
# It takes places s, and gives the variable there and its slope by s.
Path = Callable[[Any], tuple[Number, Number]]


def parts_of(x: Any, path: tuple = ()) -> Parts:
    if isinstance(x, Dual):
        return parts_of(x.value, path) | parts_of(x.tangent, (*path, x._scope))
    if type(x) is Sparse:
        return {p: own for key, t in x.items() for p, own in parts_of(t, (*path, key)).items()}
    if isinstance(x, str):
        return {}
    return {path: (double(x), float(x.radius) if type(x) is Ball else abs(double(x)) * 1e-15)}


def _column(numbers: Sequence[Number]) -> tuple[list[tuple], np.ndarray, np.ndarray]:
    """Return the paths, and a row of values and one of radii for each number."""
    each = list(map(parts_of, numbers))
    paths = list({path: None for own in each for path in own})
    table = np.array([[own.get(path, (0, 0)) for path in paths] for own in each], complex)
    return paths, table[..., 0], table[..., 1].real


class Estimate(NamedTuple):
    value: Number
    errors: dict[tuple, float]  # by path
    sizes: dict[tuple, float]


@dataclass
class Integrand:
    tree: sympy.Expr
    variable: sympy.Basic
    frame: Frame
    is_nested: bool  # whether each node takes so long that few must do

    def _cells(self, path: Path, low: np.ndarray, high: np.ndarray) -> list[Number]:
        """Return Gauss's rule on each cell."""
        width, frame, job = (high - low)[:, None], self.frame, self.frame.job
        places = ((low + high)[:, None] / 2 + width * _NODES).ravel()
        weights, cells = (width * _WEIGHTS).ravel(), np.arange(len(places)) // len(_NODES)

        def evaluate(group: np.ndarray, lanes: int) -> Number:
            if hasattr(job.context, "operations"):
                job.context.operations += _NODE_COST + lanes // 8
                if job.context.operations > job.most_operations:
                    raise TooManyTerms("an integral takes too long for dual numbers")
            x, slope = path(as_lanes(places[group]))
            value = run(scalar(self.tree, frame.child({self.variable: x}, lanes)))
            return multiply(_without_overflow(value), slope * job.number(as_lanes(weights[group])))

        terms: list[list[Number]] = [[] for _ in low]
        for group, own in in_groups(len(places), evaluate):
            used, bins = np.unique(cells[group], return_inverse=True)
            sums = add_lanes(own, bins, len(used)) if len(group) > 1 else [own]
            for cell, part in zip(used.tolist(), sums, strict=True):
                terms[cell].append(part)
        return list(map(total, terms))

    def _adaptively(self, path: Path, edges: np.ndarray, halvings: int) -> list[Estimate]:
        """Return the integral between each two edges. Cells are halved while that matters."""
        low, high, owners = edges[:-1], edges[1:], np.arange(len(edges) - 1)
        wholes = self._cells(path, low, high)
        terms: list[list[Number]] = [[] for _ in owners]
        errors: list[dict[tuple, float]] = [{} for _ in owners]
        sizes: list[dict[tuple, float]] = [{} for _ in owners]
        for depth in range(halvings):
            middle, count = (low + high) / 2, len(low)
            low, high = np.r_[low, middle], np.r_[middle, high]
            halves = self._cells(path, low, high)
            paths, values, radii = _column([*wholes, *halves])
            whole, left, right = values.reshape(3, count, -1)
            error, size = np.abs(whole - left - right), np.abs(left) + np.abs(right)
            scale = np.nansum(np.where(radii[:count] < size / 8, size, 0), axis=0)
            scale += [sum(own.get(p, 0) for own in sizes) for p in paths]
            is_rough = (
                error
                > (_FAIR / 10 if self.is_nested else _AIM) * scale
                + radii.reshape(3, count, -1).sum(axis=0)
            ).any(axis=1)
            is_rough &= depth < halvings - 1 and count < _MOST_CELLS // 2
            for k in np.flatnonzero(~is_rough).tolist():
                terms[owners[k]] += [halves[k], halves[count + k]]
                for found, row in ((errors, error), (sizes, size)):
                    own = found[owners[k]]
                    own |= {
                        p: own.get(p, 0) + e
                        for p, e in zip(paths, np.nan_to_num(row[k]).tolist(), strict=True)
                    }
            kept = np.flatnonzero(np.tile(is_rough, 2))
            low, high, owners = low[kept], high[kept], np.tile(owners, 2)[kept]
            if not (wholes := [halves[k] for k in kept.tolist()]):
                break
        return list(map(Estimate, map(total, terms), errors, sizes))

    def _towards(self, end: Number, length: Number, sign: int) -> Estimate:
        """Integrate over `end + length*exp(sign*s)` for all positive s, as if x rose."""
        job, way = self.frame.job, math.copysign(1, double(length))

        def path(s: Any) -> tuple[Number, Number]:
            offset = multiply(
                length, job.number(np.exp(sign * s) if np.ndim(s) else math.exp(sign * s))
            )
            return end + offset, offset * way

        room = math.log(abs(double(length)) / (abs(double(end)) * 2.0**-46 + 1e-300)) / _WIDTH
        most = _MOST_SHELLS if sign > 0 else int(np.clip(room, 3, _MOST_SHELLS))
        for count in (min(_FEW_SHELLS, most), most)[not self.is_nested :]:
            found = _with_tail(
                self._adaptively(path, np.arange(count + 1) * _WIDTH, _MOST_HALVINGS)
            )
            if _is_within(found, _FAIR):
                break
        return found

    def _at_once(self, end: Number, length: Number, is_bounded: bool) -> Estimate:
        """Try with few nodes. They are denser near a finite end, which smooths a square root."""
        way, number = math.copysign(1, double(length)), self.frame.job.number

        def path(s: Any) -> tuple[Number, Number]:
            if is_bounded:
                return end + length * number(s * s * (3 - 2 * s)), length * number(6 * s * (1 - s))
            return end + length * number(s / (1 - s)), length * number(way / (1 - s) ** 2)

        return self._adaptively(path, np.array([0.0, 1.0]), _FEW_HALVINGS)[0]

    def between(self, low: Number, high: Number) -> list[Estimate]:
        """Return parts that add up to the integral. At most one end is infinite."""
        first, last = double(low), double(high)
        if is_bounded := math.isfinite(last - first):
            end, length = low, high - low
        else:
            end, far = (low, last) if math.isfinite(first) else (high, first)
            length = self.frame.job.number(math.copysign(max(abs(double(end)), 2), far))
        if first == last:  # Its ends may yet move apart.
            return [self._at_once(end, length, True)]
        if self.is_nested and _is_within(whole := self._at_once(end, length, is_bounded), _FAIR):
            return [whole]
        if is_bounded:
            return [self._towards(low, length * 0.5, -1), self._towards(high, length * -0.5, -1)]
        return [self._towards(end, length, sign) for sign in (-1, 1)]


def _without_overflow(value: Number) -> Number:
    """Where a value has all but vanished, tangents that have overflowed on the way are 0."""
    has_vanished = np.abs(double(value)) < 1e-200

    def part(x: Any) -> Any:
        is_lost = has_vanished & ~np.isfinite(double(x) + getattr(x, "radius", 0))
        if type(x) is not Ball:
            return where(is_lost, 0.0, x)
        return Ball(where(is_lost, 0.0, x.middle), where(is_lost, 0.0, x.radius), x.precision)

    return map_parts(part, value) if np.any(has_vanished) else value


def _is_within(found: Estimate, share: float) -> bool:
    parts = parts_of(found.value)
    return all(
        np.isfinite(value)
        and found.errors.get(p, 0) <= share * found.sizes.get(p, 0) + radius + 1e-200
        for p, (value, radius) in parts.items()
    )


def _with_tail(shells: Sequence[Estimate]) -> Estimate:
    """Sum as many shells as gives the least error. Rounding grows near an end, and so may NaN."""
    sums: list[Number] = []
    totals = []
    for k, shell in enumerate(shells):
        sums.append(sums[-1] + shell.value if k else shell.value)
        last, before = shell.value, shells[k - 1].value
        is_falling = k and 0 < abs(double(last)) < abs(double(before)) * (1 - 1e-4)
        totals.append(
            sums[-1] + multiply(last, divide(last, before - last)) if is_falling else sums[-1]
        )
    paths, values, radii = _column(totals)
    own_errors, sizes = (
        np.cumsum([[getattr(shell, name).get(p, 0) for p in paths] for shell in shells], axis=0)
        for name in ("errors", "sizes")
    )
    changes = np.abs(np.diff(values, axis=0, prepend=np.inf))
    latest = np.diff(sizes, axis=0, prepend=0)
    is_spent = (latest <= sizes * _AIM) & (np.arange(len(shells)) > 0)[:, None]
    errors = np.where(is_spent, np.fmin(changes, latest), changes) + own_errors
    for k in range(len(shells) - 1):  # What the later shells add beyond their rounding is real.
        later = np.abs(values[k + 1 :] - values[k]) - radii[k + 1 :] - own_errors[k + 1 :]
        errors[k] += np.fmax.reduce(later, axis=0, initial=0)
    is_sound = radii < np.abs(values) / 8 + sizes / 8
    scale = np.fmax.reduce(np.where(is_sound, sizes, 0), axis=0, initial=1e-300)
    scale = np.fmax(scale, radii[:2].max(axis=0) * 1e10)  # A part may be nothing but rounding.
    best = int(np.nan_to_num(((errors + radii) / scale).max(axis=1), nan=np.inf).argmin())
    found = (dict(zip(paths, row[best].tolist(), strict=True)) for row in (errors, sizes))
    return Estimate(totals[best], *found)
