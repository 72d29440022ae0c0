"""Pair pandas and xarray values by their labels, around a call that takes plain arrays."""

from collections.abc import Callable, Sequence
from typing import Any

from ...definition import Definition
from .alignment import Alignment
from .libraries import has_labels, is_labelled

__all__ = ["Alignment", "call", "has_labels", "is_labelled", "unlabelled"]


def call(
    definition: Definition, function: Callable[..., Any], values: Sequence[Any], out: Any = None
) -> Any:
    """Call `function` on plain arrays, and label its results. Those in `out` stay plain."""
    pairs = list(zip(definition.arguments, values, strict=True))
    aligned = Alignment(definition, pairs, will_label=out is None)
    if out is not None:
        return function(*aligned.values, out=out)
    results = function(*aligned.values)
    return aligned.labelled(results) if definition.is_tuple else aligned.labelled([results])[0]


def unlabelled(definition: Definition, values: Sequence[Any]) -> tuple:
    """Return the plain values that `call` would pass on."""
    if not has_labels(values):
        return tuple(values)
    pairs = list(zip(definition.arguments, values, strict=True))
    return tuple(Alignment(definition, pairs, will_label=True).values)
