"""Read from a definition what its axes stand for, and so which of them go together."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits

from ...calls import CallEntry, parts
from ...definition import Definition, Derived, Joined, Model
from ...trees import postorder


class DataAxis(NamedTuple):
    array: sympy.IndexedBase
    axis: int


class Meaning(NamedTuple):
    """An axis stands for a DataAxis, for a tuple of variables, or for nothing known: None."""

    results: list[tuple[Hashable, ...]]
    seeds: dict[tuple, Any]  # by a tangent's or cotangent's variables, those that it goes with
    wrt: set[sympy.Basic]  # the variables and data arrays that derivatives are taken by
    ties: list[set[DataAxis]]  # axes that the model reads at one subscript


_known: WeakKeyDictionary[Definition, Meaning] = WeakKeyDictionary()


def meaning(definition: Definition) -> Meaning:
    for part in postorder([definition], lambda d: () if d in _known else _sources(d)):
        if part not in _known:
            _known[part] = _read(part)
    return _known[definition]


def _sources(definition: Definition) -> Sequence[Definition]:
    if isinstance(definition, Model):
        nodes = _nodes(definition)
        return [node.call.definition for node in nodes if isinstance(node, CallEntry)]
    return definition.parts if isinstance(definition, Joined) else [definition.parent]


def _nodes(model: Model) -> list[sympy.Basic]:
    """Return the nodes that may read data arrays, with the steps first."""
    if all(argument.array is None for argument in model.arguments):
        return []
    trees = [tree for output in model.outputs for tree in output.trees]
    return postorder([*(value for _, value in model.steps), *trees], parts)


def _read(definition: Definition) -> Meaning:
    if isinstance(definition, Model):
        results = [(None,) * len(output.shape) for output in definition.outputs]
        return Meaning(list(results), {}, set(), _ties(definition))
    if isinstance(definition, Derived):
        return _derived(definition, _known[definition.parent])
    each = [_known[part] for part in definition.parts]
    return Meaning(
        [axes for part in each for axes in part.results],
        {seed: other for part in each for seed, other in part.seeds.items()},
        {item for part in each for item in part.wrt},
        [tie for part in each for tie in part.ties],
    )


def _derived(definition: Derived, parent: Meaning) -> Meaning:
    wrt, kind, seeds = definition.wrt, definition.kind, dict(parent.seeds)
    new: tuple[Hashable, ...] = (wrt,)
    for argument in definition.arguments:
        if wrt == (argument.array,):
            new = tuple(DataAxis(argument.array, k) for k in range(len(argument.shape)))
    if definition.seed and definition.seed.variables:
        axes = new if kind == "jvp" else parent.results[0]
        if len(axes) == 1 and type(axes[0]) is tuple:
            seeds[definition.seed.variables] = axes[0]
    count = {"diff": 0, "jvp": 0, "hessian": 2}.get(kind, 1)
    results = [
        (() if kind == "vjp" else axes) + new * count
        for axes in parent.results
        for _ in range(2 if kind == "wirtinger" else 1)
    ]
    bases = {item.base for item in wrt if isinstance(item, sympy.Indexed)}
    return Meaning(results, seeds, {*parent.wrt, *wrt, *bases}, parent.ties)


def _ties(model: Model) -> list[set[DataAxis]]:
    ties: list[set[DataAxis]] = []
    steps = dict(model.steps)
    # For each node, the axes that it reads at each subscript whose symbols are still free.
    reads: dict[int, dict[sympy.Basic, set[DataAxis]]] = {}

    def merged(nodes: Sequence[sympy.Basic]) -> dict[sympy.Basic, set[DataAxis]]:
        found: dict[sympy.Basic, set[DataAxis]] = {}
        for node in nodes:
            for subscript, axes in reads.get(id(node), {}).items():
                found.setdefault(subscript, set()).update(axes)
        return found

    for node in _nodes(model):
        found = merged([steps[node]] if node.is_Symbol and node in steps else parts(node))
        if isinstance(node, sympy.Indexed):
            for axis, subscript in enumerate(node.indices):
                # The zeros of `X[i, 0]` and `y[0]` are not one place, so a number keeps its axis.
                key = sympy.Tuple(subscript, axis) if subscript.is_number else subscript
                found.setdefault(key, set()).add(DataAxis(node.base, axis))
        elif isinstance(node, ExprWithLimits):
            ties += [found.pop(key) for key in list(found) if key.has(*node.variables)]
        elif isinstance(node, CallEntry):
            callee = node.call.definition
            passed = {a.array: o for a, o in zip(callee.arguments, node.call.operands, strict=True)}
            ties += [
                {DataAxis(passed[array], axis) for array, axis in tie if array in passed}
                for tie in _known[callee].ties
            ]
        reads[id(node)] = found
    ties += merged([tree for output in model.outputs for tree in output.trees]).values()
    return [tie for tie in ties if len(tie) > 1]
