"""pandas and xarray behind one interface. Neither is imported unless the user has done so."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputTypeError, InputValueError
from ..units import are_bare

_PLAIN = (np.ndarray, list, tuple, float, int, complex)


class Axis(NamedTuple):
    """An axis of a value or a result."""

    dim: Hashable = None  # xarray's name for it; for pandas, its place counted from the end
    labels: Any = None  # a pandas Index, where it has one


class Library(ABC):
    """The operations on one library's values, and the batch of the one call that it serves."""

    by_position: str  # how a user takes the labels off
    names_axes: bool

    def __init__(self) -> None:
        self.batch: list[Axis] = []
        self.shape: tuple[int, ...] = ()
        self.name: Hashable = None

    @abstractmethod
    def admit(self, value: Any, name: str) -> Any: ...

    @abstractmethod
    def axes(self, value: Any) -> list[Axis]: ...

    @abstractmethod
    def take(self, value: Any, axis: int, positions: Any) -> Any: ...

    @abstractmethod
    def lead_with(self, value: Any, axis: int) -> Any: ...

    @abstractmethod
    def data(self, value: Any) -> Any: ...

    @abstractmethod
    def join(self, values: Sequence[Any], ranks: Sequence[int]) -> list[Any]:
        """Align the axes after each value's first `rank`, and return arrays that broadcast."""

    @abstractmethod
    def can_label(self, own: Sequence[Axis], batch_rank: int) -> bool: ...

    @abstractmethod
    def label(self, result: np.ndarray, own: Sequence[Axis]) -> Any: ...


class Pandas(Library):
    by_position, names_axes = ".to_numpy()", False

    def admit(self, value: Any, name: str) -> Any:
        return value

    def axes(self, value: Any) -> list[Axis]:
        return [Axis(k - value.ndim, labels) for k, labels in enumerate(value.axes)]

    def take(self, value: Any, axis: int, positions: Any) -> Any:
        return value.take(positions, axis=axis)

    def lead_with(self, value: Any, axis: int) -> Any:
        return value.T if axis else value

    def data(self, value: Any) -> Any:
        # A column of pint-pandas holds its quantity here.
        quantity = getattr(value.array, "quantity", None) if value.ndim == 1 else None
        return np.asarray(value) if quantity is None else quantity

    def join(self, values: Sequence[Any], ranks: Sequence[int]) -> list[Any]:
        # As in pandas' arithmetic, a Series goes along the columns of a DataFrame.
        batches = [self.axes(v)[rank:] for v, rank in zip(values, ranks, strict=True)]
        found = [axis for batch in batches for axis in batch]
        joined: dict[Hashable, Any] = {
            dim: reduce(_union, [axis.labels for axis in found if axis.dim == dim])
            for dim in (-2, -1)
            if any(axis.dim == dim for axis in found)
        }
        self.batch = [Axis(*pair) for pair in joined.items()]
        self.shape = tuple(map(len, joined.values()))
        self.name = _shared_name(
            [v.name if v.ndim == 1 else None for v, b in zip(values, batches, strict=True) if b]
        )
        arrays = []
        for value, batch in zip(values, batches, strict=True):
            for dim, labels in batch:
                if not labels.equals(joined[dim]):
                    value = value.reindex(joined[dim], axis=value.ndim + dim)
            arrays.append(self.data(value))
        return arrays

    def can_label(self, own: Sequence[Axis], batch_rank: int) -> bool:
        return len(own) + batch_rank <= 2 and all(axis.labels is not None for axis in own)

    def label(self, result: np.ndarray, own: Sequence[Axis]) -> Any:
        pandas, labels = sys.modules["pandas"], [axis.labels for axis in (*own, *self.batch)]
        if result.ndim == 1:
            return pandas.Series(result, *labels, name=self.name, copy=False)
        return pandas.DataFrame(result, *labels, copy=False)


def _union(first: Any, second: Any) -> Any:
    if first.equals(second):
        return first
    if not (first.is_unique and second.is_unique):
        raise ValueError("they differ, and some are repeated")
    if max(first.nlevels, second.nlevels) > 1 and first.names != second.names:
        raise ValueError(f"their levels are {list(first.names)} and {list(second.names)}")
    return first.join(second, how="outer")


class Xarray(Library):
    by_position, names_axes = ".data", True

    def admit(self, value: Any, name: str) -> Any:
        xarray = sys.modules["xarray"]
        if isinstance(value, xarray.Dataset):
            raise InputTypeError(
                f"The value for {name} is a Dataset. Pass one of its variables, or `.to_array()`."
            )
        return value if isinstance(value, xarray.DataArray) else xarray.DataArray(value)

    def axes(self, value: Any) -> list[Axis]:
        return [Axis(dim, value.indexes.get(dim)) for dim in value.dims]

    def take(self, value: Any, axis: int, positions: Any) -> Any:
        return value.isel({value.dims[axis]: positions})

    def lead_with(self, value: Any, axis: int) -> Any:
        return value.transpose(value.dims[axis], ...)

    def data(self, value: Any) -> Any:
        # NumPy would strip the unit from a quantity inside.
        return value.data

    def join(self, values: Sequence[Any], ranks: Sequence[int]) -> list[Any]:
        xarray = sys.modules["xarray"]
        # A value's own axes lose their names and labels, so that they take no part.
        bare = [
            xarray.DataArray(
                value.data,
                value.coords.to_dataset().drop_dims(value.dims[:rank], errors="ignore").coords,
                [*(f"own axis {k} of {number}" for k in range(rank)), *value.dims[rank:]],
            )
            for number, (value, rank) in enumerate(zip(values, ranks, strict=True))
        ]
        aligned = xarray.align(*bare, join=xarray.get_options()["arithmetic_join"], copy=False)
        pairs = list(zip(aligned, ranks, strict=True))
        sizes = {dim: value.sizes[dim] for value, rank in pairs for dim in value.dims[rank:]}
        self.coords = reduce(lambda a, b: a.merge(b).coords, [value.coords for value in aligned])
        self.batch = [Axis(dim, self.coords.indexes.get(dim)) for dim in sizes]
        self.shape = tuple(sizes.values())
        self.name = _shared_name([v.name for v, r in zip(values, ranks, strict=True) if v.ndim > r])
        arrays = []
        for value, rank in pairs:
            # Broadcasting supplies the dimensions before the first that this value has.
            first = next((k for k, dim in enumerate(sizes) if dim in value.dims), len(sizes))
            arrays.append(value.variable.set_dims([*value.dims[:rank], *[*sizes][first:]]).data)
        return arrays

    def can_label(self, own: Sequence[Axis], batch_rank: int) -> bool:
        return batch_rank > 0 or any(axis.dim is not None for axis in own)

    def label(self, result: np.ndarray, own: Sequence[Axis]) -> Any:
        batch = [axis.dim for axis in self.batch]
        dims: list[Hashable] = []
        for k, axis in enumerate(own):
            dim = f"axis_{k}" if axis.dim is None else axis.dim
            while dim in (*dims, *batch, *self.coords):
                dim = f"{dim}_"
            dims.append(dim)
        array = sys.modules["xarray"].DataArray(result, self.coords, dims + batch, self.name)
        labels = {d: a.labels for d, a in zip(dims, own, strict=True) if a.labels is not None}
        return array.assign_coords({d: (d, index.to_flat_index()) for d, index in labels.items()})


def _shared_name(names: Sequence[Hashable]) -> Hashable:
    return names[0] if len(set(names)) == 1 else None


def _classes() -> dict[type, type[Library]]:
    listed = (
        ("pandas", ("Series", "DataFrame"), Pandas),
        ("xarray", ("DataArray", "Variable", "Dataset"), Xarray),
    )
    return {
        kind: library
        for module, names, library in listed
        for name in names
        # Another thread may be halfway through importing the module.
        if (kind := getattr(sys.modules.get(module), name, None))
    }


def is_labelled(value: Any) -> bool:
    return not isinstance(value, _PLAIN) and isinstance(value, tuple(_classes()))


def has_labels(value: Any) -> bool:
    """Return whether a value, or any in its lists, is of pandas or xarray."""
    if not isinstance(value, list | tuple):
        return is_labelled(value)
    if "pandas" not in sys.modules:  # xarray imports it too
        return False
    return not are_bare(value) and any(map(has_labels, value))


def library_of(values: Sequence[Any]) -> Library:
    classes = _classes()
    found = {classes[kind] for value in values for kind in classes if isinstance(value, kind)}
    if len(found) > 1:
        raise InputValueError(
            "pandas and xarray values cannot be aligned with each other. "
            "Convert the pandas ones with `.to_xarray()`."
        )
    return found.pop()()
