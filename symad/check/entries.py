"""One result's entries side by side, from the kernel and from dual numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..dual.definitions import DualResult
from ..errors import CheckError

# Doubles that are off by more than this are not merely rounded differently.
_GROSS_ERROR = 1e-4


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float

    def allowance(self, duals: np.ndarray) -> np.ndarray:
        return self.atol + self.rtol * abs(duals)

    def accepts(self, kernel: np.ndarray, duals: np.ndarray) -> np.ndarray:
        return np.isfinite(duals) & (abs(kernel - duals) <= self.allowance(duals))


class Entries:
    """Holds only the entries that either side takes to be non-zero; the others agree."""

    def __init__(self, label: str, result: DualResult, kernel: Any, tolerance: Tolerance) -> None:
        if kernel.shape != result.shape:
            raise CheckError(
                f"{label} has shape {kernel.shape} from the kernel and {result.shape} from dual "
                "numbers. This is a fault in symad: please report it."
            )
        self.label, self.result, self.tolerance = label, result, tolerance
        stored, values = _non_zeros(kernel)
        self.positions = np.union1d(stored, np.fromiter(result.entries, np.int64))
        self.kernel = np.zeros(len(self.positions), complex)
        np.add.at(self.kernel, np.searchsorted(self.positions, stored), values)
        self.duals = _gather(result, self.positions)  # the best values so far
        self.in_doubt = ~tolerance.accepts(self.kernel, self.duals)
        # Whether `duals` is firm enough to count against the kernel.
        self.is_firm = np.isfinite(self.duals) & ~(self.errors() <= _GROSS_ERROR)
        self.refined = 0

    def wanted(self) -> set[int]:
        return set(self.positions[self.in_doubt].tolist())

    def refine(self, precise: DualResult) -> None:
        """Take the entries in doubt from a run at a higher precision."""
        at = np.flatnonzero(self.in_doubt)
        kernel, before = self.kernel[at], self.duals[at]
        duals = _gather(precise, self.positions[at])
        # mpmath has no signed zero, so at a pole it is doubles that know the sign.
        duals = np.where(np.isinf(before) & (kernel == before) & ~np.isfinite(duals), before, duals)
        is_right = self.tolerance.accepts(kernel, duals) | (kernel == duals)
        has_converged = (duals == before) | ~(abs(duals - before) > abs(kernel - duals) / 100)
        # For an infinite slope, NaN is a fair answer from a kernel.
        is_comparable = np.isfinite(duals) | ~(np.isnan(duals) | np.isnan(kernel))
        self.duals[at], self.in_doubt[at] = duals, ~is_right
        self.is_firm[at] = has_converged & is_comparable
        self.refined += int(is_right.sum())

    def errors(self) -> np.ndarray:
        """Return each error: relative, or absolute where the entry is smaller than 1."""
        return abs(self.kernel - self.duals) / np.maximum(abs(self.duals), 1)

    def faults(self) -> tuple[np.ndarray, np.ndarray]:
        """Return where the kernel is wrong, and by how many times the tolerance."""
        at = np.flatnonzero(self.in_doubt & self.is_firm)
        excess = abs(self.kernel[at] - self.duals[at]) / self.tolerance.allowance(self.duals[at])
        return at, np.where(np.isnan(excess), np.inf, excess)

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
        return f"at {place}{meaning}, the kernel gives {kernel} and dual numbers give {duals}"


def _non_zeros(kernel: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the row-major positions and the values, for a dense or a sparse array."""
    if hasattr(kernel, "tocoo"):
        stored = kernel.tocoo()
        return stored.row.astype(np.int64) * kernel.shape[1] + stored.col, stored.data
    positions = np.flatnonzero(kernel)
    return positions, np.ravel(kernel)[positions]


def _gather(result: DualResult, positions: np.ndarray) -> np.ndarray:
    return np.array([complex(result.entries.get(i, 0)) for i in positions.tolist()], complex)
