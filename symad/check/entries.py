"""One result's entries side by side, from the kernel and from dual numbers, and their verdicts."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..dual.definitions import DualResult
from ..errors import CheckError
from .witness import DOUBLES, Method

# A kernel's formula is not that of the duals, so it may round this many times as much as theirs.
_FEW = 4
# An entry is at a root if a nudge changes it by this many times its size.
_ROOT_GROWTH = 32
# A fair sample of a Sum's terms shows at least one part in this many of their rounding.
_FAIR_SHARE = 100
_NARROW = 1e-3


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float
    underflow: float = math.ulp(0.0)  # the error that it may leave


class Entries:
    """Holds only the entries that either side takes to be non-zero; the others agree.

    An entry is right within the tolerance. It is also right within the `rounding` that doubles
    make, but only as far as a nudge of the inputs would `change` the true answer too. That limit
    is what tells a root, where no kernel has any digits, from a formula that loses them.
    """

    def __init__(
        self,
        label: str,
        result: DualResult,
        kernel: Any,
        sample: set[int] | None,
        tolerance: Tolerance,
    ) -> None:
        """With a `sample` of positions, the other entries are left out."""
        if kernel.shape != result.shape:
            raise CheckError(
                f"{label} has shape {kernel.shape} from the kernel and {result.shape} from dual "
                "numbers. This is a fault in symad: please report it."
            )
        self.label, self.result, self.tolerance = label, result, tolerance
        stored, values = _non_zeros(kernel)
        self.positions = np.union1d(stored, np.fromiter(result.entries, np.int64))
        if sample is not None:
            self.positions = np.array(sorted(sample), np.int64)
            is_kept = np.isin(stored, self.positions)
            stored, values = stored[is_kept], values[is_kept]
        count = len(self.positions)
        self.kernel = np.zeros(count, complex)
        np.add.at(self.kernel, np.searchsorted(self.positions, stored), values)
        # The true answer lies within `radius` of `duals`.
        self.duals, self.radius = np.full(count, np.nan, complex), np.full(count, np.inf)
        self.drift = np.zeros(count)  # how far `duals` moved with the last rise in precision
        self.method, self.in_doubles = DOUBLES, self.duals.copy()
        self.rounding = np.full(count, np.inf)
        # Bounds on the largest change of the true answer that a nudge has made.
        self.least_change, self.most_change = np.zeros(count), np.zeros(count)
        self.in_doubt, self.is_wrong = np.ones(count, bool), np.zeros(count, bool)

    def wanted(self, mask: np.ndarray) -> set[int]:
        return set(self.positions[mask].tolist())

    def take(self, result: DualResult, method: Method) -> None:
        """Take the entries in doubt from a run with more bits than any before."""
        at = np.flatnonzero(self.in_doubt)
        duals, radius = _gather(result, self.positions[at])
        if method == DOUBLES:
            self.in_doubles[at], self.rounding[at] = duals, radius
        if method.is_last:  # at a jump or a pole, no radius shrinks, but the value holds still
            radius = np.where(duals == self.duals[at], 0, radius)
        self.drift[at] = abs(duals - self.duals[at])
        self.duals[at], self.radius[at] = duals, radius
        self.most_change[at], self.method = self.least_change[at], method

    def may_be_zero(self) -> np.ndarray:
        return self.in_doubt & (abs(self.duals) <= self.radius) & np.isfinite(self.radius)

    def take_zeros(self, rough: DualResult, precise: DualResult) -> None:
        """Verify what may be zero, and is so in a sample of its terms at two precisions."""
        at = np.flatnonzero(self.may_be_zero())
        duals, radius = _gather(precise, self.positions[at])
        is_zero = abs(duals) + radius == 0
        # A sample says nothing if the terms that round are not in it.
        is_fair = _gather(rough, self.positions[at])[1] > self.rounding[at] / _FAIR_SHARE
        # In a derivative by a data array, the rows in the sample speak for the others.
        if not (is_zero.all() and is_fair.sum() >= _FEW):
            at = at[is_zero & is_fair]
        at = at[abs(self.kernel[at]) <= _FEW * self.rounding[at]]
        self.duals[at], self.in_doubt[at] = 0, False

    def needs_nudge(self, only_at_roots: bool) -> np.ndarray:
        """Return the entries in doubt whose error is no more than rounding might explain."""
        error, size = abs(self.kernel - self.duals), abs(self.duals)
        needs = self.in_doubt & np.isfinite(error + self.radius) & (error <= self._rounding())
        if only_at_roots:
            return needs & (self.most_change >= _ROOT_GROWTH * (size - self.radius))
        return needs

    def take_nudged(self, mask: np.ndarray, result: DualResult, has_guessed: bool) -> None:
        """Take the entries in `mask` from a run at a point nearby."""
        at = np.flatnonzero(mask)
        duals, radius = _gather(result, self.positions[at])
        change, doubt = abs(duals - self.duals[at]), radius + self.radius[at]
        if has_guessed:
            self.most_change[at] = np.inf
            return
        # A nudge out of the domain gives NaN, which `fmax` passes over.
        self.least_change[at] = np.fmax(self.least_change[at], change - doubt)
        self.most_change[at] = np.fmax(self.most_change[at], change + doubt)

    def _rounding(self) -> np.ndarray:
        # Rounding may also have sent doubles down another branch, which no radius shows.
        strayed = np.nan_to_num(abs(self.in_doubles - self.duals), posinf=0)
        return _FEW * (self.rounding + self.tolerance.underflow) + 2 * strayed

    def _allowance(self, size: np.ndarray, change: Any, is_zero: np.ndarray) -> np.ndarray:
        # An exact zero has no digits to lose, and neither has what underflows.
        limit = np.where(is_zero, np.inf, _FEW * change + sys.float_info.min)
        excused = np.minimum(self._rounding(), limit)
        return np.maximum(self.tolerance.atol + self.tolerance.rtol * size, excused)

    def judge(self, is_nudged: bool = False) -> None:
        """Give a verdict wherever it would be the same for any true answer within the radius."""
        kernel, duals, radius = self.kernel, self.duals, self.radius
        error, size = abs(kernel - duals), abs(duals)
        is_firm = np.isfinite(duals) & np.isfinite(radius)
        least = self._allowance(np.maximum(size - radius, 0), self.least_change, size + radius == 0)
        change = self.most_change if is_nudged else np.inf
        most = self._allowance(size + radius, change, size <= radius)
        # An exact zero, where doubles overflow, leaves no scale to judge another value by.
        is_right = is_firm & (error + radius <= np.where(np.isinf(least), 0, least))
        is_wrong = is_firm & (~np.isfinite(kernel) | (error - radius > most))
        if not (self.method.has_lanes or self.method.is_last):
            # More bits are cheap here. The error will quote this value, and near a function's zero,
            # mpmath may return noise that only the next precision shows.
            is_wrong &= (radius <= size * sys.float_info.epsilon) & (self.drift <= size / 100)
        self._settle(is_right, is_wrong)

    def accept_agreement(self) -> None:
        """Verify what is within the tolerance, and take nothing as wrong."""
        allowance = self.tolerance.atol + self.tolerance.rtol * abs(self.duals)
        self.in_doubt &= ~(abs(self.kernel - self.duals) + self.radius <= allowance)

    def judge_within_radius(self, *, is_sure: bool, may_blame: bool) -> None:
        """Take the radius as what a kernel is allowed. Unless that `is_sure`, it must be narrow."""
        size = abs(self.duals)
        allowance = self.tolerance.atol + self.tolerance.rtol * size + _FEW * self.radius
        is_firm = np.isfinite(size + self.radius) & (is_sure | (self.radius <= size * _NARROW))
        is_right = is_firm & (abs(self.kernel - self.duals) <= allowance)
        self._settle(is_right, is_firm & ~is_right & is_sure & may_blame)

    def judge_infinities(self, has_guessed: bool) -> None:
        """Give a verdict where the duals are not finite, from a run that cannot be bettered."""
        kernel, duals = self.kernel, self.duals
        is_infinite = np.isinf(duals) & ~np.isnan(duals)
        # mpmath has no signed zero, so at a pole it is doubles that know the sign.
        is_pole = is_infinite if has_guessed else ~np.isfinite(duals)
        is_right = np.isinf(kernel) & ((kernel == duals) | is_pole & (kernel == self.in_doubles))
        # For an infinite slope, NaN is a fair answer from a kernel.
        self._settle(is_right, is_infinite & ~np.isnan(kernel) & ~is_right)

    def _settle(self, is_right: np.ndarray, is_wrong: np.ndarray) -> None:
        self.is_wrong |= self.in_doubt & is_wrong
        self.in_doubt &= ~(is_right | is_wrong)

    def max_error(self) -> float:
        """Return the largest error of a verified entry: relative, or absolute below 1."""
        errors = abs(self.kernel - self.duals) / np.maximum(abs(self.duals), 1)
        return float(errors[~self.in_doubt & np.isfinite(errors)].max(initial=0))

    def refined(self) -> int:
        """Return how many entries were verified though the duals in doubles had them wrong."""
        allowance = self.tolerance.atol + self.tolerance.rtol * abs(self.duals)
        return int((~self.in_doubt & ~(abs(self.in_doubles - self.duals) <= allowance)).sum())

    def faults(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where the kernel is wrong, and its relative errors there."""
        at = np.flatnonzero(self.is_wrong)
        errors = abs(self.kernel[at] - self.duals[at]) / abs(self.duals[at])
        return at, np.where(np.isnan(errors), np.inf, errors)

    def describe(self, k: int) -> str:
        position = int(self.positions[k])
        index = list(map(int, np.unravel_index(position, self.result.shape)))
        by: list[str] = []
        for axis in reversed(self.result.axes):
            position, along = divmod(position, axis.length)
            by.insert(0, axis.name(along))
        place = f"entry {index} of {self.label}" if index else self.label
        meaning = f" (the derivative {', then '.join(by)})" if by else ""
        kernel, duals = (x if x.imag else x.real for x in (self.kernel[k], self.duals[k]))
        is_rough = self.radius[k] > self.tolerance.rtol * abs(duals)
        shown = f"{duals} +- {self.radius[k]:.2g}" if is_rough else duals
        return f"at {place}{meaning}, the kernel gives {kernel} and dual numbers give {shown}"


def sample_of(kernel: Any, size: int) -> set[int]:
    """Return the positions of a few entries that are evenly spread, and non-zero if any are."""
    stored, values = _non_zeros(kernel)
    chosen = np.sort(stored[values != 0]) if values.any() else range(math.prod(kernel.shape))
    places = np.linspace(0, len(chosen) - 1, min(size, len(chosen)))
    return {int(chosen[round(place)]) for place in places}


def _non_zeros(kernel: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the row-major positions and the values, for a dense or a sparse array."""
    if hasattr(kernel, "tocoo"):
        stored = kernel.tocoo()
        return stored.row.astype(np.int64) * kernel.shape[1] + stored.col, stored.data
    positions = np.flatnonzero(kernel)
    return positions, np.ravel(kernel)[positions]


def _gather(result: DualResult, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the middles and the radii at `positions`, as doubles."""
    balls = list(map(result.entries.get, positions.tolist()))
    middles = np.array([0 if ball is None else complex(ball.middle) for ball in balls], complex)
    radii = np.array([0 if ball is None else float(ball.radius) for ball in balls], float)
    return middles, np.where(np.isnan(radii), np.inf, radii)
