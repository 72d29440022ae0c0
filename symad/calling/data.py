"""Data arrays: read their lengths, and describe their layout to the kernel."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy

from ..caching import cached_property
from ..codegen.kernels.abi import ArrayLayout
from ..definition import Argument, Shape, is_complex
from ..errors import InputValueError
from ..reading.data import length_symbols
from .values import COMPLEX, REAL, numeric, refuse_complex

# Types that a kernel reads in place.
_REAL_TYPES = frozenset(map(np.dtype, "dfbBhHiIlLqQ?"))


def read_array(argument: Argument, value: Any) -> np.ndarray:
    array = numeric(value, argument.name)
    if array.ndim != len(argument.shape):
        raise InputValueError(
            f"The data array {argument.name} needs {len(argument.shape)} "
            f"{'axis' if len(argument.shape) == 1 else 'axes'}, "
            f"but its value has shape {array.shape}."
        )
    if is_complex(argument.array):
        array = np.asarray(array, COMPLEX)
    elif array.dtype.kind == "c":
        raise refuse_complex(argument.name, "IndexedBase")
    elif array.dtype not in _REAL_TYPES:
        array = array.astype(REAL)
    return array


def layout(array: np.ndarray) -> ArrayLayout:
    if array.flags.c_contiguous:
        return ArrayLayout(
            array.dtype.char, (False,) * (array.ndim - 1) + (True,) * (array.ndim > 0)
        )
    return ArrayLayout(array.dtype.char, tuple(step == array.itemsize for step in array.strides))


class Lengths:
    """Works out the symbols in the arrays' declared shapes, or says where those disagree."""

    def __init__(self, arrays: Sequence[Argument]) -> None:
        self.arrays = arrays

    @cached_property
    def resolve(self) -> Callable:
        return lru_cache(maxsize=64)(self._resolve)

    def _resolve(self, shapes: tuple[tuple[int, ...], ...]) -> dict[sympy.Symbol, int]:
        actual = dict(zip(self.arrays, shapes, strict=True))
        lengths, sources = {}, {}
        for symbol, argument, axis, scale, offset in length_symbols(self.arrays):
            lengths[symbol] = int((actual[argument][axis] - offset) / scale)
            sources[symbol] = f"{argument.name} gives {symbol} = {lengths[symbol]}"

        def evaluate(shape: Shape) -> tuple[int, ...]:
            return tuple(n if isinstance(n, int) else int(n.xreplace(lengths)) for n in shape)

        for argument, shape in actual.items():
            if shape != evaluate(argument.shape):
                symbols = sympy.Tuple(*argument.shape).free_symbols
                because = "".join(f"; {sources[symbol]}" for symbol in sorted(symbols, key=str))
                raise InputValueError(
                    f"Lengths disagree: {argument.name} has shape {shape}, but is declared "
                    f"as {argument.shape}{because}."
                )
        return lengths
