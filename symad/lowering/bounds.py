"""Find out, while a kernel runs, whether the model reads a data array out of range.

A read in a branch that is not taken is no error, so the answer is a condition in the graph itself.
"""

from collections.abc import Mapping, Sequence
from functools import reduce

import sympy

from ..algebra import table
from ..algebra.graph import FALSE, ONE, REDUCTIONS, ZERO, Edge, Graph, negate
from ..definition import Shape


class Bounds:
    def __init__(self, graph: Graph, shapes: Mapping[sympy.IndexedBase, Shape]) -> None:
        self.graph, self.shapes = graph, shapes

    def is_safe(self, load: int) -> bool:
        """Return whether a load is in range at every value of its loop indices."""
        _, indices, array = self.graph.nodes[load]
        return all(map(self._is_inside, indices, self.shapes[array]))

    def _shifted(self, edge: Edge) -> tuple[Edge, float]:
        """Split an edge into a part that varies and a constant."""
        op, args, _ = self.graph.nodes[edge[1]]
        if op == "add" and len(args) == 2 and not args[0][1]:
            return (edge[0] * args[1][0], args[1][1]), edge[0] * args[0][0]
        return (edge, 0) if edge[1] else (ZERO, edge[0])

    def _is_inside(self, index: Edge, length: int | sympy.Expr) -> bool:
        (c, n), shift = self._shifted(index)
        op, limits, _ = self.graph.nodes[n]
        if (c, op) != (1, "index") or limits[0][1] or not self._is_whole(index):
            return False
        (d, m), last = self._shifted(limits[1])
        op, _, data = self.graph.nodes[m]
        if m and (d, op) != (1, "length"):
            return False
        slack = sympy.sympify(length - (self.shapes[data[0]][data[1]] if m else 0))
        return limits[0][0] + shift >= 0 and slack.is_Integer and bool(last + shift < slack)

    def _is_whole(self, edge: Edge, depth: int = 4) -> bool:
        op, args, data = self.graph.nodes[edge[1]]
        if edge[0] % 1 or op in ("one", "length", "floor", "ceiling", "index"):
            return not edge[0] % 1
        is_closed = op == "add" or (op == "mul" and min(data) > 0)
        return is_closed and depth > 0 and all(self._is_whole(arg, depth - 1) for arg in args)

    def _is_fraction(self, edge: Edge) -> Edge:
        if self._is_whole(edge):
            return FALSE
        return negate(self.graph.compare("equal", self.graph.apply(table.floor, edge), edge))

    def _own_fault(self, number: int, array: sympy.IndexedBase | None) -> list[Edge]:
        graph = self.graph
        op, args, data = graph.nodes[number]
        if op == "index" and array is None:
            too_far = (graph.apply(table.absolute, arg) for arg in args if not self._is_whole(arg))
            limit = graph.number(2.0**52)
            return [
                *map(self._is_fraction, args),
                *(graph.compare("less", limit, e) for e in too_far),
            ]
        if op != "load" or data != array or self.is_safe(number):
            return []
        return [
            condition
            for axis, index in enumerate(args)
            for condition in (
                graph.compare("less", index, ZERO),
                negate(graph.compare("less", index, graph.length(data, axis))),
                self._is_fraction(index),
            )
        ]

    def fault(self, edges: Sequence[Edge], array: sympy.IndexedBase | None) -> Edge:
        """Return when the edges read `array` badly; for None, when a limit is no whole number."""
        graph = self.graph
        both, either = graph.both, graph.either
        faults: dict[int, Edge] = {}
        for number in graph.reach(edges):
            op, args, _ = graph.nodes[number]
            own = self._own_fault(number, array)
            if not own and not any(n in faults for _, n in args):
                continue
            found = [faults.get(n, FALSE) for _, n in args]
            if op == "select":
                found[1:] = both(args[0], found[1]), both(negate(args[0]), found[2])
            elif op == "and":  # one sound operand that is false settles it
                a, b = found
                found = [both(a, either(b, args[1])), both(b, either(a, args[0]))]
            elif op in REDUCTIONS and found[1] != FALSE:
                worst = graph.reduce("largest", args[0], graph.select(found[1], ONE, ZERO))
                found[1] = graph.compare("less", ZERO, worst)
            if (fault := reduce(either, own + found)) != FALSE:
                faults[number] = fault
        return reduce(either, (faults.get(n, FALSE) for _, n in edges), FALSE)
