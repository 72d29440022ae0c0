"""Nested arguments and results, and the Python source that unpacks and rebuilds them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from ..calling.labels import is_labelled
from ..constructs.arrays import Comprehension
from ..errors import InputValueError
from ..inputs import SEQUENCES, expression, flatten
from ..reading.model import require_ordered
from ..trees import describe

_GROUPS = (sympy.MatrixBase, sympy.NDimArray, sympy.Tuple, sympy.FiniteSet, sympy.Dict, sympy.Point)


def _is_group(item: Any) -> bool:
    if isinstance(item, _GROUPS):
        return True
    # SymPy's other iterables, such as sets and sequences, may be symbolic or have no end.
    return isinstance(item, Iterable) and not isinstance(item, str | sympy.Basic)


def _is_dict(item: Any) -> bool:
    """The elements of SymPy's rings are dicts of their coefficients, but no containers."""
    return isinstance(item, dict) and not type(item).__module__.startswith("sympy.polys.")


def listed(args: Any) -> list:
    """Return arguments as nested lists. A string may hold several names, and a Matrix is flat."""
    require_ordered(args)
    found: list = []
    for item in args if _is_group(args) else [args]:
        if isinstance(item, str):
            found += [sympy.Symbol(name.strip()) for name in item.split(",") if name.strip()]
        else:
            found.append(listed(item) if _is_group(item) else item)
    return found


def snapshot(item: Any) -> Any:
    """Return a copy of nested containers, since kernels and pickles are made from them later."""
    if _is_dict(item):
        return {key: snapshot(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return (list if isinstance(item, list) else tuple)(map(snapshot, item))
    if isinstance(item, np.ndarray):
        return item.copy()
    return item.as_immutable() if isinstance(item, sympy.MatrixBase | sympy.NDimArray) else item


def needs_unpacking(item: Any) -> bool:
    """Whether an argument needs unpacking: a Function takes flat lists of scalars by itself."""
    wholes = list | sympy.MatrixSymbol | sympy.IndexedBase | sympy.DeferredVector
    return isinstance(item, list) and any(isinstance(part, wholes) for part in item)


def unpacking(group: list, items: list) -> str:
    """Return a Python pattern for a group of arguments, and add what it names to `items`."""
    names = []
    for item in group:
        if needs_unpacking(item):
            names.append(unpacking(item, items))
        else:
            names.append(f"v{len(items)}")
            items.append(item)
    return f"[{', '.join(names)}]"


def nested_groups(group: list) -> list[tuple[int, list]]:
    """Return the place of each part that needs unpacking, with the same for its own parts."""
    return [(k, nested_groups(item)) for k, item in enumerate(group) if needs_unpacking(item)]


def refuse_labels(groups: list[tuple[int, list]], values: Any) -> None:
    for k, inner in groups:
        if type(values[k]) in (list, tuple):
            if inner and len(values[k]) > inner[-1][0]:
                refuse_labels(inner, values[k])
        elif is_labelled(values[k]):
            raise InputValueError(
                f"A {type(values[k]).__name__} would lose its labels when unpacked for nested "
                "arguments. Pass lists that are nested as the arguments are."
            )


def variables_in(items: list) -> set:
    parts = (part for item in items for part in (item if isinstance(item, list) else [item]))
    return {part for part in parts if isinstance(part, sympy.Basic)}


def misnested(args: list, error: Exception) -> InputValueError:
    return InputValueError(f"Nest the values as the arguments are, {describe(args)}: {error}.")


def _sparse(values: np.ndarray) -> Any:
    from scipy.sparse import coo_matrix

    if values.ndim > 2:
        raise InputValueError("A sparse matrix is for one point. For a batch, use a dense Matrix.")
    return coo_matrix(values)


class Results:
    """The leaves of nested containers, and Python source that puts their values `r` back."""

    def __init__(self, expr: Any, variables: set, has_scipy: bool) -> None:
        self.leaves: list[Any] = []
        self.names: dict[str, Any] = {}
        self._variables, self._has_scipy = variables, has_scipy
        self.source = self._write(expr)
        # A kernel gives a lone value, a flat tuple or a flat list by itself.
        flat = "".join(f"r[{k}], " for k in range(len(self.leaves)))
        self.container = {"r[0]": None, f"[{flat}]": list}.get(self.source, tuple)
        self.needs_rebuilding = self.container is tuple and self.source != f"({flat})"

    def _name(self, value: Any) -> str:
        self.names[name := f"constant{len(self.names)}"] = value
        return name

    def _key(self, key: Any) -> str:
        """As in SymPy, a key is evaluated if it can be."""
        is_known = isinstance(key, sympy.Expr) and key.free_symbols <= self._variables
        return self._write(key) if is_known else self._name(key)

    def _write(self, item: Any) -> str:
        if _is_dict(item) or isinstance(item, sympy.Dict):
            pairs = (f"{self._key(key)}: {self._write(value)}" for key, value in item.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(item, SEQUENCES):
            inside = "".join(f"{self._write(part)}, " for part in item)
            return f"[{inside}]" if isinstance(item, list) else f"({inside})"
        value = f"r[{len(self.leaves)}]"
        if isinstance(item, sympy.MatrixBase):
            self.leaves.append(item.as_immutable())
        elif isinstance(item, np.ndarray | sympy.NDimArray):
            shape, entries = flatten(item, "An output")
            entries = [expression(entry, "An output") for entry in entries]
            self.leaves.append(
                sympy.ImmutableDenseNDimArray(entries, shape) if shape else entries[0]
            )
        else:
            self.leaves.append(item := expression(item, "An output"))
        if isinstance(item, sympy.matrices.sparse.SparseRepMatrix) and self._has_scipy:
            return f"{self._name(_sparse)}({value})"
        return f"{value} != 0" if _is_truth(item) else value


def _is_truth(item: Any) -> bool:
    """An ITE gives whichever branch it picks, and that may be a number."""
    if isinstance(item, sympy.ITE):
        return all(map(_is_truth, item.args[1:]))
    if isinstance(item, Comprehension):
        return all(map(_is_truth, item.inside))
    return isinstance(item, Boolean) and not isinstance(item, sympy.Expr)
