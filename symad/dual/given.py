"""Take the labels and units off the values of an expression's variables, as a Function does."""

from collections.abc import Mapping
from typing import Any

import sympy

from ..calling import labels
from ..calling.units import without_units
from ..definition import Argument, Model, Output


def bare_values(expr: Any, values: Mapping[Any, Any]) -> dict[Any, Any]:
    given = list(values.values())
    if labels.has_labels(given):
        trees = tuple(tree for tree in sympy.flatten([expr]) if isinstance(tree, sympy.Basic))
        outputs = (Output((len(trees),), trees),)
        model = Model(tuple(map(_argument, values, given)), (), outputs, False)
        given = list(labels.unlabelled(model, given))
    return {key: without_units(x, str(key)) for key, x in zip(values, given, strict=True)}


def _argument(key: Any, value: Any) -> Argument:
    if isinstance(key, sympy.IndexedBase):
        shape = key.shape or [sympy.Dummy() for _ in range(getattr(value, "ndim", 1))]
        return Argument(key.name, tuple(shape), array=key)
    if isinstance(key, tuple | sympy.Tuple | sympy.MatrixBase):
        return Argument(str(key), (len(key),), tuple(key))
    return Argument(str(key), key.shape if isinstance(key, sympy.MatrixSymbol) else ())
