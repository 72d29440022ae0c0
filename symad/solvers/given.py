"""Take the labels and units off what a solver is given, since SciPy would only drop them."""

from collections.abc import Sequence
from typing import Any

import sympy

from ..calling.labels import Alignment, has_labels, is_labelled
from ..calling.labels.libraries import library_of
from ..calling.labels.matching import positions_of
from ..calling.labels.meaning import meaning
from ..calling.units import without_units
from ..definition import Argument
from ..function import Function

Pairs = Sequence[tuple[Argument, Any]]


def aligned(f: Function, pairs: Pairs) -> list[Any]:
    """Return the values, paired by their labels. Rows are never added or dropped."""
    values = [value for _, value in pairs]
    return Alignment(f.definition, pairs, False).values if has_labels(values) else values


def per_residual(f: Function, name: str, value: Any) -> Argument:
    """Return a stand-in for the argument of a value such as `ydata`.

    Its axes are batches, unless they are those of an array result, and so go with data arrays.
    """
    (result,) = f.results
    if result.entries is not None or getattr(value, "ndim", 0) != len(result.shape):
        return Argument(name, ())
    declared = {a.array: a.shape for a in f.definition.arguments}
    axes: Sequence[Any] = meaning(f.definition).results[0]
    shape = tuple(
        next((declared[array][k] for array, k in along), n) if type(along) is frozenset else n
        for along, n in zip(axes, result.shape, strict=True)
    )
    return Argument(name, shape, array=sympy.IndexedBase(sympy.Dummy(name)))


def start_pairs(unknowns: Sequence[Argument], start: Any, name: str) -> Pairs:
    """Pair a start with the unknowns: it is one flat vector, or one value for each argument."""
    is_list = isinstance(start, list | tuple)
    if is_list and len(start) == len(unknowns) and has_labels(start):
        return list(zip(unknowns, start, strict=True))
    if len(unknowns) == 1 and (unknowns[0].array is not None or getattr(start, "ndim", 0) == 2):
        return [(unknowns[0], start)]
    variables = tuple(v for argument in unknowns for v in argument.variables)
    return [(Argument(name, (len(variables),), variables), start)]


def option(f: Function, unknowns: Sequence[Argument], value: Any, name: str) -> Any:
    """Return a value for SciPy, such as bounds. Labels that name the unknowns give its order."""
    if type(value) is dict:
        return {key: option(f, unknowns, item, str(key)) for key, item in value.items()}
    if is_labelled(value):
        variables = tuple(v for argument in unknowns for v in argument.variables)
        return aligned(f, [(Argument(name, (len(variables),), variables), value)])[0]
    if has_labels(value):
        return [option(f, unknowns, item, name) for item in value]
    return without_units(value, name)


def covariance(f: Function, sigma: Any, pairs: Pairs) -> Any:
    """Return a labelled covariance matrix with both axes in the order of the data in `pairs`."""
    library = library_of([sigma])
    sigma = library.admit(sigma, "sigma")
    has_rows = has_labels([value for _, value in pairs])
    axes = Alignment(f.definition, pairs, False).library.batch[-1:] if has_rows else []
    labels = [axis.labels for axis in library.axes(sigma)]
    wanted = next((x for x in (*(a.labels for a in axes), *labels) if x is not None), None)
    for axis, own in enumerate(labels):
        if own is not None:
            positions = positions_of(library, own, wanted, "the data and sigma")
            sigma = library.take(sigma, axis, positions)
    return without_units(library.data(sigma), "sigma")
