"""What the rest of the code generator knows about a function."""

from collections.abc import Callable
from dataclasses import dataclass

from ..ir import Value


@dataclass(frozen=True)
class Routine:
    """How to evaluate one function of doubles.

    `emit` takes `arity` values of one width and returns a value of that width. `cost` is roughly
    the nanoseconds that one scalar evaluation takes. `c` is a C99 expression over math.h with a
    placeholder for each argument's variable name, or None where C99 has nothing. A routine that
    `is_inline` loops or calls only for rare lanes.
    """

    arity: int
    emit: Callable[..., Value]
    cost: float
    c: str | None = None
    needs_scipy: bool = False
    is_inline: bool = True
