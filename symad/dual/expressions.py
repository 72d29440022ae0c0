"""SymPy expressions on numbers or duals."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy
from sympy.tensor.array import ArrayComprehension

from ..constructs import arrays
from ..errors import InputTypeError, InputValueError
from . import number, primals
from .arrays import pack
from .constructs import elements_of
from .data import Data
from .definitions import call, read_lengths
from .frames import NAMES, Frame, Job, Tree, as_declared, as_element, as_function, run
from .given import bare_values
from .matrices import flat
from .number import map_parts, require_number
from .primals import Context, Number
from .walk import BeyondDoubles, matrix

_BITS_BEYOND_DOUBLES = 128


def evaluate(expr: Any, values: Mapping[Any, Any]) -> Any:
    """Return the value of a SymPy expression, where `values` gives one for each variable.

    Values are floats, ints, complex numbers, mpmath numbers or duals; an `IndexedBase`, a
    `MatrixSymbol` or a tuple of variables takes an array of them. One mpmath number makes the whole
    evaluation use its precision. A list, matrix or array gives an array, and a tuple a tuple.

    >>> import sympy
    >>> from symad.dual import derivative, evaluate
    >>> x, y = sympy.symbols("x y")
    >>> evaluate(x**2 * y, {x: 3, y: 2})
    18.0
    >>> derivative(lambda v: evaluate(x**2 * y, {x: v, y: 2}), 3)
    12.0
    """
    if not isinstance(values, Mapping):
        raise InputTypeError(f"`values` is a {type(values).__name__}. Pass a dict: `{{x: 1.0}}`.")
    values = bare_values(expr, values)
    given = dict(pair for key, x in values.items() for pair in _admit(key, x))
    loose = [x for array in given.values() if array.dtype == object for x in array.flat]
    context = number.context_of(*loose)
    with np.errstate(all="ignore"):
        try:
            return _result(expr, _frame(given, context), context)
        except BeyondDoubles:
            return _result(expr, _frame(given, primals.private_context(_BITS_BEYOND_DOUBLES)), None)


def _admit(variable: Any, x: Any) -> list[tuple[Any, np.ndarray]]:
    """Return each variable under a key with its value, as an array of doubles or of objects."""
    if isinstance(variable, tuple | sympy.Tuple | sympy.MatrixBase):
        entries = list(np.asarray(x, dtype=object).flat)
        if len(entries) != len(variable):
            raise InputValueError(
                f"{len(variable)} variables got {len(entries)} values. Give one for each."
            )
        return [pair for v, e in zip(variable, entries, strict=True) for pair in _admit(v, e)]
    if not (isinstance(variable, NAMES) or as_element(variable) or as_function(variable)):
        raise InputTypeError(
            f"a key of `values` is a {type(variable).__name__}. Use SymPy's symbols as keys."
        )
    what = f"the value of {variable}"
    if not isinstance(variable, sympy.IndexedBase | sympy.MatrixSymbol):
        array = np.array(require_number(x, what), dtype=object)
    elif isinstance(x, np.ndarray) and x.dtype.kind in "biufc":
        array = np.asarray(x, dtype=complex if x.dtype.kind == "c" else float)
    else:
        raw = np.asarray(x, dtype=object)
        entries = [require_number(e, f"an entry of {what}") for e in raw.flat]
        array = np.asarray(pack(entries, (raw.size,))).reshape(raw.shape)
    # SymPy has simplified on the strength of the declaration.
    parts = array.flat if array.dtype == object else [array]
    if variable.is_real and any(map(number.is_complex, parts)):
        raise InputTypeError(f"{what} is complex, but it is real. Declare it with `complex=True`.")
    if isinstance(variable, sympy.MatrixSymbol):
        array = array[:, None] if array.ndim == 1 else array
        lengths = zip(variable.shape, array.shape, strict=False)
        if array.ndim != 2 or any(want.is_Integer and want != got for want, got in lengths):
            raise InputValueError(f"{what} has shape {array.shape}. Pass one of {variable.shape}.")
    return [(variable, array)]


def _frame(given: dict[Any, np.ndarray], context: Context) -> Frame:
    job, bindings, shapes = Job(context, call), {}, []
    for variable, array in given.items():
        if not isinstance(variable, sympy.IndexedBase | sympy.MatrixSymbol):
            value = _in_context(array.item(), context)
        elif array.dtype == object:
            elements = [_in_context(x, context) for x in array.flat]
            value = Data.of_numbers(variable.name, array.shape, elements.__getitem__)
        else:
            value = Data.of_array(variable.name, array, context)
        if isinstance(value, Data):
            shapes.append((variable.shape, array.shape))
        bindings[variable] = as_declared(variable, value)
    read_lengths(shapes, bindings, job)
    return Frame.outermost(job, Tree(), bindings)


def _in_context(x: Number, context: Context) -> Number:
    return map_parts(lambda part: primals.convert(part, context), x) if context else x


def _result(expr: Any, frame: Frame, context: Context) -> Any:
    if isinstance(expr, tuple | sympy.Tuple):
        return tuple(_result(part, frame, context) for part in expr)
    if isinstance(expr, list | np.ndarray | sympy.NDimArray):
        parts = [np.asarray(_result(part, frame, context), dtype=object) for part in expr]
        if len(shapes := {part.shape for part in parts}) > 1:
            raise InputValueError("the rows of `expr` differ in length. Use a tuple for them.")
        return pack([x for part in parts for x in part.flat], (len(parts), *next(iter(shapes), ())))
    try:
        node = sympy.sympify(expr, strict=True)
    except sympy.SympifyError:
        raise InputTypeError(
            f"`expr` is a {type(expr).__name__}. Pass a SymPy expression, or a list of them."
        ) from None
    shape: tuple[int, ...] = ()
    if isinstance(node, arrays.Array | ArrayComprehension):
        shape, elements = run(elements_of(arrays.array(node), frame))
        entries = list(elements.values())
    elif isinstance(result := run(matrix(node, frame)), list):
        entries = flat(result)
        shape = (len(result),) if len(entries) == len(result) else (len(result), len(result[0]))
    else:
        entries = [result]
    if frame.job.context is not context:
        entries = [map_parts(lambda part: primals.convert(part, None), x) for x in entries]
    return pack(entries, shape)
