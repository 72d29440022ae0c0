"""A block of numbers as one SymPy atom, so that a large table costs SymPy nothing."""

from hashlib import sha256
from typing import Any

import numpy as np
import sympy

from ..errors import InputTypeError, InputValueError
from ..trees import describe

_MOST_SHOWN = 12


class Numbers(sympy.Atom):
    """A private copy of an array, as real or complex doubles."""

    __slots__ = ("digest", "values")
    values: np.ndarray
    digest: str

    def __new__(cls, values: np.ndarray) -> "Numbers":
        self = super().__new__(cls)
        self.values = np.array(values, complex if values.dtype.kind == "c" else float, order="C")
        self.values.flags.writeable = False
        self.digest = sha256(self.values).hexdigest()
        return self

    def __getnewargs__(self) -> tuple:
        return (self.values,)

    def __getstate__(self) -> None:
        return None

    def _hashable_content(self) -> tuple:
        return self.digest, self.values.dtype.char, *self.values.shape

    def _sympystr(self, printer: Any) -> str:
        if self.values.size <= _MOST_SHOWN:
            return str(self.values.tolist())
        return f"[{' x '.join(map(str, self.values.shape))} numbers]"

    _sympyrepr = _sympystr

    def _latex(self, printer: Any) -> str:
        return rf"\text{{{self._sympystr(printer)}}}"


def as_numbers(values: Any, what: str) -> np.ndarray | None:
    """Return a container of numbers as an array, or None if it holds symbols."""
    if np.ma.is_masked(values):
        raise InputValueError(f"{what} has masked entries. Pass `.filled(np.nan)` of it.")
    if hasattr(values, "units") or getattr(values, "unit", None) is not None:
        raise InputTypeError(f"{what} has units, which symad would drop. Pass the bare numbers.")
    if isinstance(values, sympy.MatrixBase):
        values = values.flat() if values.cols == 1 else values.tolist()
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputValueError(f"{what} is ragged: its rows differ in length.") from None
    if array.dtype.kind in "fciub":
        return array
    if any(isinstance(item, sympy.Basic) and not item.is_number for item in array.flat):
        return None
    try:
        if array.dtype.kind != "O" or any(isinstance(item, str | None) for item in array.flat):
            raise TypeError
        array = array.astype(complex)
    except (OverflowError, TypeError):
        raise InputTypeError(f"{what} needs numbers, not {describe(values)}.") from None
    return array if array.imag.any() else array.real
