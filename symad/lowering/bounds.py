"""Find out, while a kernel runs, whether the model is at fault, as by a subscript out of range.

A read in a branch that is not taken is no error, so the answer is a condition in the graph itself.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import NamedTuple

import sympy

from ..algebra.edges import FALSE, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..definition import Shape

Shapes = Mapping[sympy.IndexedBase, Shape]


class Cause(NamedTuple):
    """One reason for a kernel to fail. Of several that hold, the least `order` is reported."""

    order: int
    error: type[Exception]
    what: str  # a clause, which `advice` goes on from
    advice: str = "."
    knots: sympy.IndexedBase | None = None  # a data array in which to show the disorder


def causes(graph: Graph, shapes: Shapes, edges: Sequence[Edge]) -> list[Cause]:
    """Return each reason for which computing the edges could fail."""
    nodes = ((number, graph.nodes[number][0]) for number in graph.reach(edges))
    found = (STRUCTURED[op].cause(graph, shapes, n) for n, op in nodes if op in STRUCTURED)
    return sorted(dict.fromkeys(filter(None, found)), key=lambda cause: cause.order)


class Bounds:
    """Looks for the faults that have one cause."""

    def __init__(self, graph: Graph, shapes: Shapes, cause: Cause) -> None:
        self.graph, self.shapes, self.cause = graph, shapes, cause

    def is_about(self, number: int) -> bool:
        op = STRUCTURED[self.graph.nodes[number][0]]
        return op.cause(self.graph, self.shapes, number) == self.cause

    def fault(self, edges: Sequence[Edge]) -> Edge:
        """Return the condition under which the value of some edge rests on such a fault."""
        graph = self.graph
        both, either = graph.both, graph.either
        faults: dict[int, Edge] = {}
        for number in graph.reach(edges):
            op, args, _ = graph.nodes[number]
            if op not in STRUCTURED and not any(n in faults for _, n in args):
                continue
            found = [faults.get(n, FALSE) for _, n in args]
            if op == "select":
                found[1:] = both(args[0], found[1]), both(negate(args[0]), found[2])
            elif op == "and":  # one sound operand that is false settles it
                a, b = found
                found = [both(a, either(b, args[1])), both(b, either(a, args[0]))]
            elif op in STRUCTURED:
                found = STRUCTURED[op].faults(self, number, found)
            if (fault := reduce(either, found, FALSE)) != FALSE:
                faults[number] = fault
        return reduce(either, (faults.get(n, FALSE) for _, n in edges), FALSE)
