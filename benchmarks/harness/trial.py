"""What a peer hands over to be timed, and how its answer is compared."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

COMPARED = 50_000  # entries of a larger answer, drawn at random


@dataclass(frozen=True)
class Trial:
    call: Callable[[], Any]
    # Not timed: puts a result's entries in symad's order, which has the batch axis last.
    arrange: Callable[[Any], Any] = lambda result: result

    def answer(self, result: Any) -> np.ndarray:
        entries = _flatten(self.arrange(result))
        if len(entries) <= COMPARED:
            return entries
        return entries[np.random.default_rng(0).integers(len(entries), size=COMPARED)]


def agree(ours: np.ndarray, theirs: np.ndarray) -> bool:
    """Return whether answers match. Samples lie inside each model's domain, so NaN never does."""
    if ours.shape != theirs.shape:
        return False
    # An entry that cancels to nearly zero keeps the rounding error of a typical one.
    typical = np.median(np.abs(ours[ours != 0])) if ours.any() else 0
    return np.allclose(ours, theirs, rtol=1e-7, atol=1e-9 * typical)


def _flatten(result: Any) -> np.ndarray:
    if result is None:
        return np.empty(0)
    if hasattr(result, "tocsc"):  # tools may differ in the zeros that they store
        return result @ np.linspace(1, 2, result.shape[1])
    if isinstance(result, tuple | list):
        return np.concatenate([_flatten(part) for part in result])
    return np.ravel(result)
