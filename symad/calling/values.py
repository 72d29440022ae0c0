"""Turn what was passed for an argument into NumPy arrays, or say what is wrong with it."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from operator import countOf
from typing import Any

import numpy as np
import sympy

from ..definition import Argument, is_complex
from ..errors import InputTypeError, InputValueError
from ..trees import describe, first_few
from .units import are_bare, without_units

REAL, COMPLEX = np.dtype(float), np.dtype(complex)


@dataclass
class Value:
    """An argument's values, not yet converted or broadcast: one array, or one for each element."""

    shape: tuple[int, ...]
    dtype: np.dtype
    pieces: Sequence[np.ndarray]
    batch: tuple[int, ...]

    @property
    def is_ready(self) -> bool:
        """Whether the entry point can read any part of it in place."""
        (first, *others), is_flat = self.pieces, len(self.shape) < 2 and len(self.batch) < 2
        return not others and first.dtype == self.dtype and (is_flat or first.flags.c_contiguous)

    def part(self, batch: tuple[int, ...] = (), where: tuple = ()) -> np.ndarray:
        """Return the points at `where` of the whole batch, along one last axis if they differ."""
        own = self.shape if len(self.pieces) == 1 else ()
        if self.batch:
            arrays = [
                np.broadcast_to(
                    piece.reshape(
                        *own, *[1] * (len(batch) + len(own) - piece.ndim), *piece.shape[len(own) :]
                    ),
                    own + batch,
                )[(..., *where)]
                for piece in self.pieces
            ]
        else:
            arrays = list(self.pieces)
        with np.errstate(over="ignore"):
            array = np.asarray(arrays[0] if len(arrays) == 1 else arrays, self.dtype)
        tail = (-1,) if self.batch else ()
        flat = array.reshape(int(np.prod(self.shape)), *tail) if len(self.shape) > 1 else array
        return flat.reshape(self.shape + tail).view(self.dtype)

    def element(self, k: int) -> np.ndarray:
        """Return one element's values over its batch."""
        is_whole = len(self.pieces) == 1
        return self.pieces[0][np.unravel_index(k, self.shape)] if is_whole else self.pieces[k]

    def point(self, batch: tuple[int, ...], where: tuple[int, ...]) -> np.ndarray:
        return self.part(batch, where).reshape(self.shape)


class DataValue(Value):
    """A data array, which is never batched, converted or copied."""

    @classmethod
    def of(cls, array: np.ndarray) -> Value:
        return cls(array.shape, array.dtype, [array], ())

    def part(self, batch: tuple[int, ...] = (), where: tuple = ()) -> np.ndarray:
        return self.pieces[0]


def numeric(value: Any, name: str) -> np.ndarray:
    """Return an array of a numeric dtype, without a copy where there is one already."""
    if type(value) is np.ndarray and value.dtype.kind in "fciub":
        return value
    if type(value) is list and countOf(map(type, value), float) == len(value):
        return np.fromiter(value, float, len(value))
    if isinstance(value, sympy.MatrixBase):
        value = value.flat() if value.cols == 1 else value.tolist()
    if _is_masked(value):
        raise InputValueError(
            f"{name} has masked entries, and the result cannot keep a mask. "
            "Pass `.filled(np.nan)` or `.compressed()` of it."
        )
    value = without_units(value, name)
    try:
        array = np.asarray(value)
    except ValueError:
        raise InputValueError(
            f"The value for {name} is ragged: its rows differ in length."
        ) from None
    if array.dtype.kind in "fciub":
        return array
    items = array.ravel().tolist() if array.dtype.kind == "O" else [value]
    without_units(array, name)  # it refuses dates, which may only show now that this is an array
    converted = [_number(item, name) for item in without_units(items, name)]
    return np.array(converted, complex if complex in map(type, converted) else float).reshape(
        array.shape
    )


def _is_masked(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not are_bare(value) and any(map(_is_masked, value))
    return isinstance(value, np.ndarray) and hasattr(value, "mask") and bool(np.any(value.mask))


def _number(item: Any, name: str) -> float | complex:
    is_sympy_number = isinstance(item, sympy.Expr) and item.is_number
    if not (is_sympy_number or isinstance(item, numbers.Number | Decimal | np.bool_)):
        advice = " Convert text to numbers first." * isinstance(item, str | bytes)
        raise InputTypeError(f"{name} needs numbers, but got {describe(item)}.{advice}")
    try:
        number = complex(item)
    except OverflowError:
        raise InputValueError(f"A value for {name} is beyond the range of doubles.") from None
    is_real = isinstance(item, numbers.Real | Decimal) or (
        is_sympy_number and not abs(number.imag) > 0
    )
    return number.real if is_real else number


def refuse_complex(name: str, declaration: str) -> InputTypeError:
    return InputTypeError(
        f"A complex value was passed for {name}, which is real. Declare it as "
        f"{declaration}({name!r}, complex=True), or pass the value's `.real`."
    )


def read_value(argument: Argument, value: Any) -> Value:
    shape, name = argument.shape, argument.name
    if len(shape) == 1 and isinstance(value, list | tuple) and len(value) == shape[0] > 1 and any(
        getattr(item, "ndim", 0) or isinstance(item, list | tuple) for item in value
    ):  # fmt: skip
        pieces = [numeric(item, name) for item in value]
        batch = broadcast([piece.shape for piece in pieces], argument.variables)
    else:
        array = numeric(value, name)
        if len(shape) == 2 and shape[0] == 1 and array.shape == shape[1:]:
            array = array[None]
        if array.shape[: len(shape)] != shape:
            names = first_few(argument.variables, 4)
            is_turned = array.shape[::-1][: len(shape)] == shape
            raise InputValueError(
                f"The value for ({names}) has shape {array.shape}, but must start with {shape}; "
                "batch axes come after those." + " Pass its transpose, `.T`." * is_turned
            )
        pieces, batch = [array], array.shape[len(shape) :]
    kinds = [is_complex(variable) for variable in argument.variables]
    if not all(kinds) and any(piece.dtype.kind == "c" for piece in pieces):
        rows = pieces if len(pieces) > 1 else [pieces[0][k] for k in np.ndindex(shape)]
        for variable, kind, row in zip(argument.variables, kinds, rows, strict=True):
            # Beside complex variables, a real one arrives with a zero imaginary part.
            if not kind and row.dtype.kind == "c" and (not any(kinds) or row.imag.any()):
                raise refuse_complex(str(variable), "Symbol")
    return Value(shape, COMPLEX if any(kinds) else REAL, pieces, batch)


def broadcast(shapes: Sequence[tuple[int, ...]], names: Sequence[object]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*set(shapes))
    except ValueError:
        listed = ", ".join(
            f"{n} has {s}" for s, n in dict(zip(shapes, names, strict=True)).items() if s
        )
        raise InputValueError(
            f"The batch shapes do not broadcast together: {listed}. "
            "Make them equal, or of length 1."
        ) from None
