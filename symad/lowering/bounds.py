"""Find out, while a kernel runs, whether the model reads a data array out of range.

A read in a branch that is not taken is no error, so the answer is a condition in the graph itself.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

import sympy

from ..algebra.edges import FALSE, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..definition import Shape


class Bounds:
    """Looks for bad subscripts of one data array, or with `array` None for bad limits."""

    def __init__(
        self,
        graph: Graph,
        shapes: Mapping[sympy.IndexedBase, Shape],
        array: sympy.IndexedBase | None,
    ) -> None:
        self.graph, self.shapes, self.array = graph, shapes, array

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
