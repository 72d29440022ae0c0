"""Reading an element of an array."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from ..algebra.edges import ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import StructuredOp
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..errors import OutOfRangeError
from ..lowering.bounds import Bounds, Cause, Shapes
from ..lowering.nodes import Lowering
from .data import LENGTH, array_op
from .indices import WHOLE
from .ranges import is_ordered
from .scatters import Scatter

_ADVICE = (
    ": it is negative, past the end, or not a whole number. Indices start at 0, and a Sum "
    "includes its upper limit, so use n - 1."
)


class Load(StructuredOp):
    """(array, *subscripts): one element. Outside the array it is 0, and a fault.

    A subscript that is NaN is no fault, and gives NaN.
    """

    is_written_in_place = True

    def of(self, graph: Graph, array: Edge, subscripts: Sequence[Edge]) -> Edge:
        whole = [WHOLE.of(graph, subscript) for subscript in subscripts]
        known = array_op(graph, array).element(graph, array[1], whole)
        return known or (1, graph.node(self.name, (array, *whole)))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], args[1:])

    def forward(self, sweep: Forward, number: int) -> Tangents:
        (_, array), *subscripts = sweep.graph.nodes[number][1]
        return sweep.known[array].at(subscripts) if array in sweep.known else {}

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        (_, array), *subscripts = sweep.graph.nodes[number][1]
        for row, adjoint in sweep.adjoints(number, received).items():
            sweep.send(array, row, Scatter((), tuple(subscripts), adjoint))

    def cause(self, graph: Graph, shapes: Shapes, number: int) -> Cause | None:
        if _is_safe(graph, shapes, number):
            return None
        array = graph.nodes[number][1][0]
        name = array_op(graph, array).called(graph, array[1])
        return Cause(2, OutOfRangeError, f"an index of {name} is out of range", _ADVICE)

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        graph = bounds.graph
        array, *subscripts = graph.nodes[number][1]
        for axis, subscript in enumerate(subscripts) if bounds.is_about(number) else ():
            is_below_end = graph.compare("less", subscript, LENGTH.of(graph, array, axis))
            own = [graph.compare("less", subscript, ZERO), negate(is_below_end)]
            own += WHOLE.fractions_in(graph, subscript)
            for real in WHOLE.reals_in(graph, subscript):
                own = [graph.both(graph.compare("equal", real, real), fault) for fault in own]
            found += own
        return found

    def lower(self, lowering: Lowering, number: int) -> None:
        graph, emit = lowering.graph, lowering.emit
        (_, array), *subscripts = graph.nodes[number][1]
        position = [lowering.integer(subscript) for subscript in subscripts]
        parts = lowering.objects[array].load(position, _is_safe(graph, lowering.shapes, number))
        for real in (x for subscript in subscripts for x in WHOLE.reals_in(graph, subscript)):
            x = lowering.value(real)
            parts = [emit("select", emit("equal", x, x), part, x) for part in parts]
        lowering.define(number, parts)

    def write(self, writer: Any, number: int) -> sympy.Expr:
        array, *subscripts = writer.nodes[number][1]
        op = array_op(writer, array)
        return op.write_element(writer, array[1], [*map(writer.edge, subscripts)])


def is_inside(
    graph: Graph, shapes: Shapes, position: Sequence[Edge], lengths: Sequence[Edge]
) -> bool:
    """Return True only if a position is within these lengths at every value of its indices."""
    return all(
        is_ordered(graph, shapes, ZERO, subscript)
        and is_ordered(graph, shapes, subscript, length, 1)
        for subscript, length in zip(position, lengths, strict=True)
    )


def _is_safe(graph: Graph, shapes: Shapes, load: int) -> bool:
    if (key := ("is safe", load, bool(shapes))) not in graph.facts:
        array, *subscripts = graph.nodes[load][1]
        lengths = [LENGTH.of(graph, array, axis) for axis in range(len(subscripts))]
        is_whole = not any(WHOLE.reals_in(graph, subscript) for subscript in subscripts)
        graph.facts[key] = is_whole and is_inside(graph, shapes, subscripts, lengths)
    return graph.facts[key]


LOAD = Load("load")
