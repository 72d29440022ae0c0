"""Arrays that expressions index: data arrays, computed ones, matrix symbols and loose elements."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputValueError, OutOfRangeError
from . import primals
from .kinks import undefined
from .lanes import Lanes, uniform
from .number import constant
from .primals import Context, Number
from .rules import discrete, is_nan, is_whole
from .stacks import stack

Index = tuple[Any, ...]  # an int, or lanes of them, for each axis


@dataclass(frozen=True, eq=False)
class Data:
    """An array whose elements are made when they are read, so that a large one costs nothing."""

    name: str
    shape: tuple[int, ...] | None  # None for loose elements
    fetch: Callable[[Index], Number]

    @classmethod
    def of_array(cls, name: str, array: np.ndarray, context: Context) -> Data:
        """Wrap an array of doubles."""

        def fetch(index: Index) -> Number:
            value = array[tuple(i if type(i) is int else np.asarray(i) for i in index)]
            return primals.convert(value.view(Lanes) if value.ndim else value.item(), context)

        return cls(name, array.shape, fetch)

    @classmethod
    def of_elements(cls, name: str, elements: Mapping[Index, Number]) -> Data:
        def fetch(index: Index) -> Number:
            index = tuple(map(uniform, index))
            if index not in elements:
                raise OutOfRangeError(
                    f"{name}{list(index)} has no value. Give one for it, or for all of {name}."
                )
            return elements[index]

        return cls(name, None, fetch)

    @classmethod
    def of_numbers(
        cls, name: str, shape: tuple[int, ...], at: Callable[[int], Number], lanes: int = 0
    ) -> Data:
        """Wrap numbers that `at` gives by row-major position. Each holds `lanes` lanes, or none."""

        def fetch(index: Index) -> Number:
            position = data.flatten(index)
            if lanes or type(position) is int:
                return at(uniform(position))
            return stack([at(k) for k in position.tolist()])

        return (data := cls(name, shape, fetch))

    @property
    def size(self) -> int:
        return math.prod(self.shape or ())

    def index(self, numbers: Sequence[Number]) -> Index:
        """Return `numbers` as an index, which must lie inside the array."""
        if self.shape is not None and len(numbers) != len(self.shape):
            raise InputValueError(
                f"{self.name} has shape {self.shape}, but is used with {len(numbers)} indices. "
                "Pass an array with one axis for each index."
            )
        index = []
        for axis, i in enumerate(map(discrete, numbers)):
            if not is_whole(i) or (self.shape is not None and not 0 <= i.real < self.shape[axis]):
                shown = primals.convert(i[0] if isinstance(i, Lanes) else i, None)
                raise OutOfRangeError(
                    f"index {shown:g} is outside axis {axis} of {self.name}, whose shape is "
                    f"{self.shape}. Indices are whole numbers from 0: check the limits and lengths."
                )
            index.append(i.real.astype(np.int64) if isinstance(i, Lanes) else int(i.real))
        return tuple(index)

    def read(self, subscripts: Sequence[Number]) -> Number:
        """Return the element at `subscripts`, which is NaN if one of them is."""
        for subscript in subscripts:
            if is_nan(subscript):
                # It might be any element, so it has the derivatives that they have, as NaN.
                return undefined(self.at(0)) if self.size else constant(math.nan, subscript)
        return self.fetch(self.index(subscripts))

    def flatten(self, index: Index) -> Any:
        """Return the row-major position of `index`."""
        position = 0
        for i, length in zip(index, self.shape or (), strict=True):
            position = position * length + i
        return position

    def at(self, position: Any) -> Number:
        """Return the element at a row-major position."""
        index = []
        for length in reversed(self.shape or ()):
            position, i = divmod(position, length)
            index.append(i)
        return self.fetch(tuple(reversed(index)))

    def changed(self, change: Callable[[Index, Number], Number]) -> Data:
        return replace(self, fetch=lambda index: change(index, self.fetch(index)))

    def changed_at(
        self, places: Collection[Index], change: Callable[[Index, Number], Number]
    ) -> Data:
        """Like `changed`, for a few elements. Lanes that read none of them stay together."""
        columns = list(zip(*places, strict=True))

        def change_some(index: Index, x: Number) -> Number:
            for i, column in zip(index, columns, strict=True):
                if isinstance(i, Lanes) and not np.isin(i, column).view(Lanes):
                    return x
            index = tuple(map(uniform, index))
            return change(index, x) if index in places else x

        return self.changed(change_some)
