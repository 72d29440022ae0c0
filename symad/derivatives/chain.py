"""Multiply and add derivatives so that a branch not taken stays out of the result.

A gate `select(condition, value, 0)` is a structural zero wherever its condition fails. Multiplying
moves inside the gate, so that an infinite partial further along the chain cannot turn it into NaN.
"""

from collections.abc import Sequence

from ..algebra.graph import FALSE, TRUE, ZERO, Edge, Graph, negate
from ..algebra.op import Op


class Chain:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.gates = graph.gates
        # Gates put around a sum of gates. They matter only to a later multiplication.
        self._wrappers: set[int] = set()

    def open(self, edge: Edge) -> tuple[Edge, Edge]:
        """Return the condition under which an edge is not zero, and its value there."""
        condition = TRUE
        while edge[1] in self.gates:
            inner, (_, value) = self.gates[edge[1]]
            condition, edge = self.graph.both(condition, inner), (edge[0], value)
        return condition, edge

    def times(self, a: Edge, b: Edge) -> Edge:
        graph = self.graph
        if a[1] and b[1] and (a[1] in self.gates or b[1] in self.gates):
            (first, a), (second, b) = self.open(a), self.open(b)
            return graph.select(graph.both(first, second), graph.mul(a, b), ZERO)
        return graph.mul(a, b)

    def inside_gate(self, op: Op, edge: Edge) -> Edge:
        """Apply a linear op, keeping the gate outermost."""
        condition, value = self.open(edge)
        return self.graph.select(condition, self.graph.apply(op, value), ZERO)

    def sum_over(self, index: Edge, edge: Edge) -> Edge:
        """Sum over an index. A gate that does not depend on it stays outermost."""
        graph = self.graph
        condition, value = self.open(edge)
        if index[1] in graph.open_indices(condition[1]):
            condition, value = TRUE, self.bare(edge)
        return graph.select(condition, graph.reduce("sum", index, value), ZERO)

    def total(self, terms: Sequence[Edge]) -> Edge:
        if len(terms) == 1:
            return terms[0]
        graph = self.graph
        if not self.gates or not any(n in self.gates for _, n in terms):
            return graph.add(terms)
        groups: dict[Edge, list[Edge]] = {}
        for c, n in sorted(terms, key=graph.rank):
            if c:
                condition, (_, value) = self.gates.get(n, (TRUE, (1, n)))
                groups.setdefault(condition, []).append((c, value))
        sums = []
        anywhere = FALSE
        while groups:
            condition, values = groups.popitem()
            otherwise = groups.pop(negate(condition), None)
            sums.append(graph.select(condition, graph.add(values), graph.add(otherwise or [])))
            if otherwise and self.is_gated([*values, *otherwise]):
                live = graph.both(condition, self.anywhere(values))
                condition = graph.either(
                    live, graph.both(negate(condition), self.anywhere(otherwise))
                )
            elif otherwise:
                condition = TRUE
            anywhere = graph.either(anywhere, condition)
        whole = graph.add([self.bare(term) for term in sums])
        if anywhere == TRUE or (len(sums) == 1 and whole[1] in self.gates):
            return whole
        wrapped = graph.select(anywhere, whole, ZERO)
        if wrapped[1]:
            self._wrappers.add(wrapped[1])
        return wrapped

    def is_gated(self, edges: Sequence[Edge]) -> bool:
        return all(n in self.gates or not c for c, n in edges)

    def anywhere(self, edges: Sequence[Edge]) -> Edge:
        """Return the condition under which some of the edges is not a structural zero."""
        condition = FALSE
        for edge in edges:
            if edge[0]:
                condition = self.graph.either(condition, self.open(edge)[0])
        return condition

    def bare(self, edge: Edge) -> Edge:
        """Return a finished derivative, less the gate that only multiplication needed."""
        return (edge[0], self.gates[edge[1]][1][1]) if edge[1] in self._wrappers else edge
