"""Many terms of a Sum at once, behind code that is written for one number.

Where lanes disagree on an `if`, the Sum that made them evaluates the two groups separately. So no
branch runs on a lane that does not take it, and formulas need no masks.
"""

from typing import Any

import numpy as np


class Diverged(Exception):
    """Asks the Sum to part its lanes by `mask`, or, without one, to take them one at a time."""

    def __init__(self, mask: np.ndarray | None = None) -> None:
        self.mask = mask


class Lanes(np.ndarray):
    """One number for each term. Unlike an ndarray, it counts as a scalar."""

    def __bool__(self) -> bool:
        mask = np.asarray(self, dtype=bool)
        count = np.count_nonzero(mask)
        if 0 < count < mask.size:
            raise Diverged(mask)
        return bool(count)


def uniform(x: Any) -> Any:
    """Return the one real number that all lanes hold. None of them may be NaN."""
    if not isinstance(x, Lanes):
        return x
    values = np.asarray(x)
    low, high = values.min().item(), values.max().item()
    if low != high:
        raise Diverged(values <= low + (high - low) // 2)
    return low


def split_sums(x: np.ndarray, bins: np.ndarray, count: int, splits: int) -> list[np.ndarray]:
    """Return arrays that add up to the `count` sums of `x`, in which lane k goes to `bins[k]`.

    Each split takes the bits of every lane above a line that is common to its sum. Those add
    without rounding, and only what is left below the last line is rounded.
    """
    pieces = []
    for _ in range(splits):
        line = 4 * np.bincount(bins, np.abs(x), count)[bins]
        leading = np.where(np.isfinite(line), (x + line) - line, 0)
        pieces.append(np.bincount(bins, leading, count))
        x = x - leading
    return [*pieces, np.bincount(bins, x, count)]
