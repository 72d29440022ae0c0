"""Check the arrays that a caller gives to be filled."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import InputTypeError, InputValueError


def read_out(out: Any, kinds: Sequence[tuple[tuple[int, ...], np.dtype]]) -> list[np.ndarray]:
    """`kinds` has the shape and the type of each result."""
    outs = list(out) if isinstance(out, tuple) else [out]
    if len(outs) != len(kinds):
        raise InputValueError(
            f"`out` needs a tuple with one array for each of the {len(kinds)} results."
        )
    for k, (array, (shape, dtype)) in enumerate(zip(outs, kinds, strict=True)):
        if not isinstance(array, np.ndarray) or hasattr(array, "mask"):
            raise InputTypeError(
                f"`out` must be a plain NumPy array, not a {type(array).__name__}."
            )
        if array.dtype.newbyteorder("=") != dtype:
            raise InputTypeError(f"`out` must have dtype {dtype}, not {array.dtype}.")
        if array.shape != shape:
            raise InputValueError(f"`out` must have shape {shape}, not {array.shape}.")
        if not array.flags.writeable:
            raise InputValueError("`out` is read-only. Pass a copy of it.")
        repeats = array.size and any(
            n > 1 and not s for n, s in zip(shape, array.strides, strict=True)
        )
        if repeats or any(np.shares_memory(array, other) for other in outs[:k]):
            raise InputValueError("The entries of `out` overlap one another. Use separate memory.")
    return outs
