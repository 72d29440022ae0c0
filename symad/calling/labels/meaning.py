"""Read from a definition what its axes stand for, and so which of them go together."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import sympy

from ...calls import CallEntry
from ...constructs.arrays import Element
from ...constructs.recurrences import Scan
from ...constructs.tables import Interpolation
from ...definition import Definition, Derived, Joined, Model
from ...trees import postorder
from .subscripts import DataAxis, Subscripts, nodes_of


class Meaning(NamedTuple):
    """An axis stands for a tuple of variables, or for a frozenset of any number of DataAxis."""

    results: list[tuple[Hashable, ...]]
    seeds: dict[tuple, Any]  # by a tangent's or cotangent's variables, those that it goes with
    wrt: set[sympy.Basic]  # the variables and data arrays that derivatives are taken by
    ties: list[set[DataAxis]]  # axes that the model reads at one subscript
    minds_order: bool  # whether putting all the rows in another order could change a result


_known: WeakKeyDictionary[Definition, Meaning] = WeakKeyDictionary()


def meaning(definition: Definition) -> Meaning:
    for part in postorder([definition], lambda d: () if d in _known else _sources(d)):
        if part not in _known:
            _known[part] = _read(part)
    return _known[definition]


def _sources(definition: Definition) -> Sequence[Definition]:
    if isinstance(definition, Model):
        nodes = nodes_of(definition)
        return [node.call.definition for node in nodes if isinstance(node, CallEntry)]
    return definition.parts if isinstance(definition, Joined) else [definition.parent]


def _read(definition: Definition) -> Meaning:
    if isinstance(definition, Model):
        subscripts = Subscripts(definition, _known.__getitem__)
        results: list[tuple[Hashable, ...]] = [
            tuple(subscripts.along(output.entries, axis) for axis in range(len(output.shape)))
            for output in definition.outputs
        ]
        minds_order = any(map(_minds_order, nodes_of(definition)))
        return Meaning(results, {}, set(), subscripts.ties, minds_order)
    if isinstance(definition, Derived):
        return _derived(definition, _known[definition.parent])
    each = [_known[part] for part in definition.parts]
    return Meaning(
        [axes for part in each for axes in part.results],
        {seed: other for part in each for seed, other in part.seeds.items()},
        {item for part in each for item in part.wrt},
        [tie for part in each for tie in part.ties],
        any(part.minds_order for part in each),
    )


def _minds_order(node: sympy.Basic) -> bool:
    if isinstance(node, CallEntry):
        return _known[node.call.definition].minds_order
    if isinstance(node, sympy.Indexed | Element):
        subscripts = node.subscripts if isinstance(node, Element) else node.indices
        return any(subscript.is_Add for subscript in subscripts)
    return isinstance(node, Scan | Interpolation)


def _derived(definition: Derived, parent: Meaning) -> Meaning:
    wrt, kind, seeds = definition.wrt, definition.kind, dict(parent.seeds)
    new: tuple[Hashable, ...] = (wrt,)
    for argument in definition.arguments:
        if wrt == (argument.array,):
            new = tuple(
                frozenset([DataAxis(argument.array, k)]) for k in range(len(argument.shape))
            )
    ties = list(parent.ties)
    if seed := definition.seed:
        axes: Sequence[Any] = new if kind == "jvp" else parent.results[0]
        if seed.array is not None:
            along = ((k, axis) for k, axis in enumerate(axes) if type(axis) is frozenset)
            ties += [{DataAxis(seed.array, k), *axis} for k, axis in along]
        elif len(axes) == 1 and type(axes[0]) is tuple:
            seeds[seed.variables] = axes[0]
    count = {"diff": 0, "jvp": 0, "hessian": 2}.get(kind, 1)
    results = [
        (() if kind == "vjp" else axes) + new * count
        for axes in parent.results
        for _ in range(2 if kind == "wirtinger" else 1)
    ]
    bases = {item.base for item in wrt if isinstance(item, sympy.Indexed)}
    return Meaning(results, seeds, {*parent.wrt, *wrt, *bases}, ties, parent.minds_order)
