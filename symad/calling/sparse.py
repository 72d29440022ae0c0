"""Wrap a kernel's non-zeros as SciPy arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..building.results import EntryResult, Result, ScatterResult
from ..definition import MOST_ENTRIES
from ..errors import UnsupportedError


class Dense:
    """How one result is made from the program's. This kind is handed on as it is."""

    def __init__(self, result: Any) -> None:
        self.result = result

    def sized(self, shape: tuple[int, ...], room: int) -> list[tuple[int, ...]]:
        """Return the shapes of its ports of run-time size."""
        return [shape] * isinstance(self.result, ScatterResult)

    def finish(self, found: Iterator[Any], shape: tuple[int, ...]) -> Any:
        return next(found)


class Patterned(Dense):
    """A sparse result whose structure is fixed."""

    def __init__(self, result: EntryResult) -> None:
        from scipy.sparse import csc_array

        super().__init__(result)
        rows, columns = np.divmod(np.array(result.stored(), np.int64), max(result.shape[1], 1))
        starts = np.searchsorted(columns, np.arange(result.shape[1] + 1))
        ones = np.ones(len(rows), bool), rows.astype(np.int32), starts.astype(np.int32)
        self.template = csc_array(ones, shape=result.shape)
        self.template.has_canonical_format = True

    def finish(self, found: Iterator[Any], shape: tuple[int, ...]) -> Any:
        """Return a fresh array. SciPy's constructor would check the structure again, slowly."""
        template = self.template
        array = object.__new__(type(template))
        array.__dict__.update(template.__dict__)
        # Copies, since SciPy's own methods change these in place.
        array.indices, array.indptr = template.indices.copy(), template.indptr.copy()
        array.data = next(found)
        return array


class NoRoom(Exception):
    """A list of additions needs room for this many."""


class Listed(Dense):
    """A sparse result whose structure depends on lengths and index data, and never on values."""

    def sized(self, shape: tuple[int, ...], room: int) -> list[tuple[int, ...]]:
        return [(room,), (room,), (1,)]

    def finish(self, found: Iterator[Any], shape: tuple[int, ...]) -> Any:
        from scipy.sparse import csc_array

        values, offsets, (count,) = next(found), next(found), next(found)
        if count > MOST_ENTRIES:
            raise UnsupportedError(
                f"This sparse result has {count:,} terms, past the limit of "
                f"{MOST_ENTRIES:,}. Use products with a vector through jvp and vjp."
            )
        if count > len(values):
            raise NoRoom(int(count))
        values, offsets = values[:count], offsets[:count]
        if self.result.is_complex:
            values, offsets = values.view(complex), offsets[::2] // 2
        array = csc_array((values, np.divmod(offsets, max(shape[1], 1))), shape=shape)
        return _symmetric(array) if self.result.symmetric_axes else array


def _symmetric(hessian: Any) -> Any:
    """Make a Hessian's halves, which differ by rounding, equal. Stored zeros stay stored."""
    from scipy.sparse import csc_array

    turned = hessian.tocsr()
    if np.array_equal(turned.indptr, hessian.indptr) and np.array_equal(
        turned.indices, hessian.indices
    ):
        np.maximum(hessian.data, turned.data, out=hessian.data)
        return hessian
    hessian = hessian.tocoo()
    rows, columns, values = hessian.row, hessian.col, hessian.data
    kept, below = rows >= columns, rows > columns
    places = np.r_[rows[kept], columns[below]], np.r_[columns[kept], rows[below]]
    return csc_array((np.r_[values[kept], values[below]], places), shape=hessian.shape)


def output_for(result: Result) -> Dense:
    if not result.is_sparse:
        return Dense(result)
    return Patterned(result) if isinstance(result, EntryResult) else Listed(result)
