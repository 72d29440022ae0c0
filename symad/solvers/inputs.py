"""Check what a solver is given, and convert its data once, so that each call is native."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..calling.data import read_array
from ..calling.labels import has_labels
from ..calling.values import read_value
from ..definition import Argument
from ..errors import InputTypeError, InputValueError, require_scipy
from ..function import Function
from ..trees import describe
from .given import Pairs, aligned, option, start_pairs

T = TypeVar("T")


def scipy() -> Any:
    """Return SciPy, which imports its own subpackages as they are used."""
    require_scipy("symad.solvers")
    import scipy

    return scipy


def kept(f: Function, key: tuple, make: Callable[[], T]) -> T:
    """Return what an earlier solve made from `f`, so that a second one compiles nothing."""
    known = vars(f.copied_from or f).setdefault("_for_solvers", {})
    if key not in known:
        known[key] = make()
    return known[key]


def require_function(f: object) -> None:
    if not isinstance(f, Function):
        raise InputTypeError(
            f"A solver needs a symad.Function, not {describe(f)}. "
            "Make one with symad.Function(args, expr)."
        )
    if f.definition.is_tuple:
        raise InputValueError(
            "A solver needs one result, and this Function returns a tuple. Use a list of outputs."
        )


def require_real_scalar(f: Function, what: str) -> None:
    (result,) = f.results
    if result.shape or result.is_complex:
        found = f"has shape {result.shape}" if result.shape else "is complex"
        raise InputValueError(
            f"{what} needs a real scalar, and this Function's result {found}. "
            "Use one entry, or a real quantity such as re(...) or Abs(...)**2."
        )


def refuse_jac(options: dict[str, Any]) -> None:
    if "jac" in options:
        raise InputTypeError("`jac` is worked out from the Function. Leave it out.")
    if "col_deriv" in options or "col_deriv" in (options.get("options") or ()):
        raise InputTypeError("symad lays the Jacobian out itself. Leave `col_deriv` out.")
    if "kwargs" in options:
        raise InputTypeError("`kwargs` is not supported. Give those values in `args`, in order.")


def require_same_order(unknowns: list, others: list, what: str) -> None:
    places = {variable: k for k, variable in enumerate(unknowns)}
    if any(places.get(variable, k) != k for k, variable in enumerate(others)):
        raise InputValueError(
            f"{what} has variables in another order: {others}, not {unknowns}. "
            "List them in one order."
        )


def converted(argument: Argument, value: Any) -> np.ndarray:
    if argument.array is not None:
        return read_array(argument, value)
    read = read_value(argument, value)
    whole = np.broadcast_arrays(*read.pieces) if len(read.pieces) > 1 else read.pieces[0]
    return np.asarray(whole, read.dtype, order="C")


class Inputs(NamedTuple):
    args: tuple[np.ndarray, ...]
    start: Any
    data: list[Any]
    options: dict[str, Any]


def read_inputs(
    f: Function,
    args: Any,
    start: Any = None,
    options: dict[str, Any] | None = None,
    *,
    data: Pairs = (),
    first: int = 0,
    may_batch: bool = False,
) -> Inputs:
    """Read all that may have labels or units. The unknowns of `f` start at argument `first`.

    `args` are values for its last arguments, and `data` are whatever else has their batch axes.
    """
    pairs = args_pairs(f, args, first)
    unknowns = f.definition.arguments[first : len(f.definition.arguments) - len(pairs)]
    starts = start_pairs(unknowns, start, "the start") if has_labels(start) else []
    values = aligned(f, [*starts, *data, *pairs])
    start, values = values[: len(starts)] if starts else start, values[len(starts) :]
    given = [argument for argument, _ in pairs]
    arrays = tuple(map(converted, given, values[len(data) :]))
    for argument, array in zip(given, arrays, strict=True):
        if array.ndim > len(argument.shape) and not may_batch:
            raise InputValueError(
                f"In `args`, {argument.name} needs shape {argument.shape}, not {array.shape}. "
                "Solve for one value at a time, or sum over data with IndexedBase and Sum."
            )
    return Inputs(arrays, start, values[: len(data)], option(f, unknowns, options or {}, ""))


def args_pairs(f: Function, args: Any, first: int) -> Pairs:
    require_function(f)
    # As in SciPy, anything but a tuple is one value.
    values: Sequence[Any] = args if isinstance(args, tuple) else () if args is None else (args,)
    arguments = f.definition.arguments
    if len(arguments) - len(values) <= first:
        raise InputValueError(
            f"Nothing is left to solve for: `args` gives {len(values)} of the Function's "
            f"{len(arguments)} arguments. Their order is {'the independent variable, ' * first}"
            "the unknowns, then those in `args`."
        )
    return list(zip(arguments[len(arguments) - len(values) :], values, strict=True))
