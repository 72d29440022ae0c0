"""Turn a kernel's status into an error that names the cause and the point."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..constructs.tables import disorder_in
from ..definition import Argument
from ..errors import SymadError
from ..lowering.bounds import Cause
from ..trees import first_few
from .values import Value


def error_for(causes: Sequence[Cause], status: int) -> Exception:
    cause = causes[status - 1]
    error = cause.error(cause.what[0].upper() + cause.what[1:] + cause.advice)
    error.kernel_cause = cause  # type: ignore[attr-defined]
    return error


def is_fault(error: Exception) -> bool:
    return hasattr(error, "kernel_cause")


def explained(
    error: Any,
    arguments: Sequence[Argument],
    values: Sequence[Value],
    batch: tuple[int, ...],
    entry: Callable[..., Any] | None = None,
) -> Exception:
    """Return a kernel's error with the place added. In a batch, `entry` is run again to find it."""
    place = [slice(0, length) for length in batch]
    for axis in range(len(batch)):
        while place[axis].stop - (start := place[axis].start) > 1:
            stop = place[axis].stop
            place[axis] = slice(start, middle := (start + stop) // 2)
            try:
                entry(*[value.part(batch, tuple(place)) for value in values])  # type: ignore[misc]
                place[axis] = slice(middle, stop)
            except SymadError as earlier:
                error = earlier
    where = tuple(own.start for own in place)
    numbers, shapes = [], []
    for argument, value in zip(arguments, values, strict=True):
        if argument.array is None:
            pairs = zip(
                argument.variables, np.ravel(value.point(batch, where)).tolist(), strict=True
            )
            numbers += [f"{variable} = {number}" for variable, number in pairs]
            continue
        shapes.append(f"{argument.name} has shape {value.shape}")
        if argument.array == error.kernel_cause.knots:
            return type(error)(disorder_in(value.part(), argument.name) or str(error))
    point = f"At point {where[0] if len(where) == 1 else where} of the batch," if batch else "Here"
    facts = " and ".join(first_few(own) for own in (numbers, shapes) if own)
    return type(error)(f"{error} {point} {facts}." if facts else str(error))
