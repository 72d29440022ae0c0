"""Wrap a kernel's non-zeros as SciPy arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from ..building.built import Built
from ..building.results import EntryResult, ScatterResult
from ..definition import Argument, is_complex
from ..errors import UnsupportedError
from ..structured.data import LENGTH
from .patterns import PatternFinder
from .shapes import ResultShapes
from .values import COMPLEX, REAL, DataValue, Value

_ANY_LENGTH = 60


def template_of(indices: np.ndarray, starts: np.ndarray, shape: Sequence[Any]) -> Any:
    from scipy.sparse import csc_array

    ones = np.ones(len(indices), bool)
    template = csc_array((ones, indices, starts), shape=tuple(shape))
    template.has_canonical_format = True
    return template


def fixed_template(result: EntryResult) -> Any:
    rows, columns = np.divmod(np.array(result.stored(), np.int64), max(result.shape[1], 1))
    starts = np.searchsorted(columns, np.arange(result.shape[1] + 1))
    return template_of(rows.astype(np.int32), starts.astype(np.int32), result.shape)


def filled(template: Any, values: np.ndarray) -> Any:
    """Return a fresh array. SciPy's constructor would check the structure again, slowly."""
    array = object.__new__(type(template))
    array.__dict__.update(template.__dict__)
    # Copies, since SciPy's own methods change these in place.
    array.indices, array.indptr = template.indices.copy(), template.indptr.copy()
    if len(values) > (count := len(array.indices)):  # It has terms that were added to others.
        values = values[:count] if len(values) < 4 * count else values[:count].copy()
    array.data = values
    return array


def sparsity(arguments: Sequence[Argument], built: Built) -> Any:
    """Return the pattern of the only result, unless data decide it."""
    if not isinstance(result := built.results[0], ScatterResult):
        return fixed_template(result)  # type: ignore[arg-type]
    finder, shapes = (
        PatternFinder(arguments, built.graph, result),
        {a.array: a.shape for a in arguments},
    )
    lengths = [
        shapes[built.graph.nodes[args[0][1]][2]][axis]
        for op, args, axis in finder.nodes
        if op == LENGTH.name
    ]
    if (
        finder.memory.arrays
        or finder.memory.variables
        or not all(isinstance(n, int) for n in lengths)
    ):
        raise UnsupportedError(
            "The pattern of this result depends on the data, by their lengths or as subscripts. "
            "Call it with sparse=True, and read the pattern from the result."
        )
    values = [_stand_in(argument) for argument in arguments]
    (shape,) = ResultShapes(arguments, built).of(values, ())
    return template_of(*finder.find([value.part() for value in values], shape)[:2], shape)


def _stand_in(argument: Argument) -> Value:
    """Return zeros that an argument would take."""
    lengths = sympy.Tuple(*argument.shape)
    shape = tuple(map(int, lengths.xreplace(dict.fromkeys(lengths.free_symbols, _ANY_LENGTH))))
    kind = COMPLEX if any(map(is_complex, argument.variables or [argument.array])) else REAL
    return DataValue.of(np.zeros(shape, kind))
