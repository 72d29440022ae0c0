"""Refuse a start that a solver cannot leave. SciPy would often hand it back as a success."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..errors import InputValueError


def require_finite(
    values: Any,
    what: str,
    unknown_at: Callable[[int], str] | None = None,
    *,
    rows: np.ndarray | None = None,
    may_be_infinite: bool = False,
) -> None:
    """Name the first entry that is not finite. `rows` are the user's numbers for the rows."""
    if hasattr(values, "tocoo"):
        sparse = values.tocoo()
        entries = sparse.data
    else:
        sparse, entries = None, np.ravel(values)
    is_bad = np.isnan(entries) if may_be_infinite else ~np.isfinite(entries)
    if not is_bad.any():
        return
    first = is_bad.argmax()
    if sparse is None:
        row, column = divmod(first, np.shape(values)[1] if np.ndim(values) == 2 else 1)
    else:
        row, column = sparse.row[first], sparse.col[first]
    by = "" if unknown_at is None else f", by {unknown_at(column)}"
    raise InputValueError(
        f"At the start, {what} is {'NaN' if np.isnan(entries[first]) else 'infinite'} in row "
        f"{int(row if rows is None else rows[row])}{by}, so the solver cannot take a step. "
        "Start where the model and its derivatives are finite, or correct that row's data."
    )


def require_slope(residuals: np.ndarray, jacobian: Any) -> None:
    """Refuse a fit whose residuals are not zero, and do not change with any unknown."""
    if residuals.any() and not (jacobian.data if hasattr(jacobian, "tocoo") else jacobian).any():
        raise InputValueError(
            "At the start, the whole Jacobian is zero, so the solver cannot take a step. "
            "Start nearer to the solution, where the model depends on the unknowns."
        )


def checked_first(function: Callable[..., Any], check: Callable[..., None]) -> Callable[..., Any]:
    """Run `check` before the first call, which is at the start as SciPy has moved it in bounds."""
    pending = [check]

    def call(*args: Any) -> Any:
        if pending:
            pending.pop()(*args)
        return function(*args)

    return call
