"""Find the axes of data arrays that a model reads at one subscript, directly or through arrays."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits

from ...calls import Call, CallEntry, parts
from ...constructs.arrays import Array, Comprehension, Element, Returned, length_of
from ...constructs.enclosed import Enclosed
from ...constructs.recurrences import Scan
from ...constructs.tables import Interpolation
from ...definition import Definition, Model
from ...trees import postorder


class DataAxis(NamedTuple):
    array: sympy.IndexedBase
    axis: int


# The axes of data arrays that one axis runs along, position for position.
Along = frozenset[DataAxis]
Reads = dict[sympy.Basic, set[DataAxis]]  # by subscript


def nodes_of(model: Model) -> list[sympy.Basic]:
    """Return the nodes that may read data arrays, with the steps first."""
    if all(argument.array is None for argument in model.arguments):
        return []
    trees = [tree for output in model.outputs for tree in output.trees]
    return postorder([*(value for _, value in model.steps), *trees], parts)


class Subscripts:
    """`ties` are the axes that go together. `meaning_of` gives the Meaning of a callee."""

    def __init__(self, model: Model, meaning_of: Callable[[Definition], Any]) -> None:
        self._meaning_of, self._steps = meaning_of, dict(model.steps)
        self._ties: list[Collection[DataAxis]] = []
        # For each node, what it reads at each subscript whose symbols are still free.
        self._reads: dict[int, Reads] = {}
        self._axes: dict[int, Sequence[Along]] = {}
        for node in nodes_of(model):
            self._visit(node)
        self._ties += self._merged(tree for out in model.outputs for tree in out.trees).values()
        self.ties = [set(tie) for tie in self._ties if len(tie) > 1]

    def along(self, array: Any, axis: int) -> Along:
        """Return what an axis of a data array, an Array or any other result runs along."""
        if isinstance(array, sympy.IndexedBase):
            if array not in self._steps:
                return frozenset([DataAxis(array, axis)])
            return self.along(self._steps[array], axis)
        axes = self._axes.get(id(array), ())
        return axes[axis] if axis < len(axes) else frozenset()

    def _merged(self, nodes: Iterable[sympy.Basic]) -> Reads:
        found: Reads = {}
        for node in nodes:
            for subscript, axes in self._reads.get(id(node), {}).items():
                found.setdefault(subscript, set()).update(axes)
        return found

    def _visit(self, node: Any) -> None:
        is_step = node.is_Symbol and node in self._steps
        found = self._reads[id(node)] = self._merged(
            [self._steps[node]] if is_step else parts(node)
        )
        if isinstance(node, sympy.Indexed):
            self._read(node.base, node.indices, found)
        elif isinstance(node, Element):
            self._read(node.array, node.subscripts, found)
        elif isinstance(node, Interpolation):
            self._ties.append(self.along(node.outside[1], 0) | self.along(node.outside[2], 0))
        elif isinstance(node, CallEntry):
            ties = self._meaning_of(node.call.definition).ties
            self._ties += [self._passed(tie, node.call) for tie in ties]
        elif isinstance(node, Array):
            self._axes[id(node)] = self._own_axes(node, found)
        if isinstance(node, ExprWithLimits | Enclosed):
            bound = node.bound if isinstance(node, Enclosed) else node.variables
            self._ties += [found.pop(key) for key in list(found) if bound and key.has(*bound)]

    def _read(self, array: Any, subscripts: Sequence[sympy.Expr], found: Reads) -> None:
        is_scan = isinstance(self._steps.get(array, array), Scan)
        for axis, subscript in enumerate(subscripts):
            # The zeros of `X[i, 0]` and `y[0]` are not one place, so a number keeps its axis.
            keys = [sympy.Tuple(subscript, axis) if subscript.is_number else subscript]
            # A step's data go with the row before it, and with the row after it.
            keys += [subscript - 1] if is_scan and not (axis or subscript.is_number) else []
            for key in keys:
                found.setdefault(key, set()).update(self.along(array, axis))

    def _own_axes(self, array: Array, found: Reads) -> Sequence[Along]:
        if isinstance(array, Comprehension | Scan):
            limits = (
                array.limits if isinstance(array, Comprehension) else [(array.index, array.first)]
            )
            return [frozenset(found.get(index - first, ())) for index, first, *_ in limits]
        if isinstance(array, Returned):
            call = array.entry.call
            axes = self._meaning_of(call.definition).results[array.entry.result]
            return [self._passed(axis if type(axis) is frozenset else (), call) for axis in axes]
        # Any other has a row for each element of an operand that is as long, as an ODE has times.
        columns = (own for own in array.outside if isinstance(own, Array | sympy.IndexedBase))
        rows = (self.along(own, 0) for own in columns if (length_of(own),) == array.shape[:1])
        return [frozenset().union(*rows)]

    def _passed(self, axes: Iterable[DataAxis], call: Call) -> Along:
        """Return the caller's axes for some of the callee's."""
        pairs = zip(call.definition.arguments, call.operands, strict=True)
        passed = {argument.array: operand for argument, operand in pairs}
        return frozenset().union(*(self.along(passed.get(array), axis) for array, axis in axes))
