"""Wrap a kernel's non-zeros as SciPy arrays."""

from typing import Any

import numpy as np

from ..derivatives.result import Result
from ..lowering.program import column_major


class Pattern:
    """The fixed structure of a sparse result."""

    def __init__(self, result: Result) -> None:
        from scipy.sparse import csc_array

        positions = np.array(column_major(result), np.int64)
        rows, columns = np.divmod(positions, max(result.shape[1], 1))
        starts = np.searchsorted(columns, np.arange(result.shape[1] + 1))
        ones = np.ones(len(rows), bool), rows.astype(np.int32), starts.astype(np.int32)
        self.template = csc_array(ones, shape=result.shape)
        self.template.has_canonical_format = True

    def fill(self, values: np.ndarray) -> Any:
        """Return a fresh array. SciPy's constructor would check the structure again, slowly."""
        template = self.template
        array = object.__new__(type(template))
        array.__dict__.update(template.__dict__)
        # Copies, since SciPy's own methods change these in place.
        array.data, array.indices, array.indptr = (
            values,
            template.indices.copy(),
            template.indptr.copy(),
        )
        return array


def new_list(capacity: int) -> np.ndarray:
    """Return an empty list of additions, for a result whose structure depends on the data."""
    words = np.zeros(2 + 2 * capacity, np.int64)
    words[1] = capacity
    return words


def from_list(words: np.ndarray, shape: tuple[int, ...], is_complex: bool) -> Any:
    from scipy.sparse import csc_array

    pairs = words[2 : 2 + 2 * words[0]]
    offsets, values = pairs[::2], pairs[1::2].view(float)
    if is_complex:
        offsets, values = offsets // 2, values * np.where(offsets % 2, 1j, 1)
    return csc_array((values, np.divmod(offsets, max(shape[1], 1))), shape=shape)
