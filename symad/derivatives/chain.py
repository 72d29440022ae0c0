"""Multiply and add derivatives so that a branch not taken stays out of the result.

A gate `select(condition, value, 0)` is a structural zero wherever its condition fails. Multiplying
moves inside the gate, so that an infinite partial further along the chain cannot turn it into NaN.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

from ..algebra.edges import FALSE, ONE, TRUE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.op import Op

# Gates nest as the user's branches did, up to this depth. Deeper ones merge their conditions.
_MOST_NESTED = 6


class Chain:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.gates = graph.gates
        # Gates put around a sum of gates. They matter only to a later multiplication.
        self._wrappers: set[int] = set()

    def open(self, edge: Edge) -> tuple[list[Edge], Edge]:
        """Return the conditions of an edge's gates, outermost first, and what is inside."""
        conditions = []
        while edge[1] in self.gates:
            condition, (_, value) = self.gates[edge[1]]
            conditions.append(condition)
            edge = edge[0], value
        return conditions, edge

    def close(self, conditions: Sequence[Edge], edge: Edge) -> Edge:
        distinct = list(dict.fromkeys(conditions)) if len(conditions) > 1 else conditions
        if len(distinct) > _MOST_NESTED:
            distinct = [reduce(self.graph.both, distinct)]
        for condition in reversed(distinct):
            edge = self.graph.select(condition, edge, ZERO)
        return edge

    def times(self, a: Edge, b: Edge) -> Edge:
        if (a[1] in self.gates or b[1] in self.gates) and a[1] and b[1]:
            (outer, a), (inner, b) = self.open(a), self.open(b)
            return self.close(outer + inner, self.graph.mul(a, b))
        return self.graph.mul(a, b)

    def inside_gate(self, op: Op, edge: Edge) -> Edge:
        """Apply a linear op, keeping the gates outermost."""
        conditions, value = self.open(edge)
        return self.close(conditions, self.graph.apply(op, value))

    def total(self, terms: Sequence[Edge], depth: int = _MOST_NESTED) -> Edge:
        if len(terms) == 1:
            return terms[0]
        graph = self.graph
        if not self.gates or not depth or not any(n in self.gates for _, n in terms):
            return graph.add(terms)
        groups: dict[Edge, list[Edge]] = {}
        for c, n in sorted(terms, key=graph.rank):
            if c:
                condition, (_, value) = self.gates.get(n, (TRUE, (1, n)))
                groups.setdefault(condition, []).append((c, value))
        if len(groups) == 1:
            ((condition, values),) = groups.items()
            return graph.select(condition, self.total(values, depth - 1), ZERO)
        sums = []
        while groups:
            condition, values = groups.popitem()
            sides = (self.total(v, depth - 1) for v in (values, groups.pop(negate(condition), [])))
            sums.append(graph.select(condition, *map(self.bare, sides)))
        return self.wrap(self.anywhere(terms), graph.add(sums))

    def wrap(self, condition: Edge, whole: Edge) -> Edge:
        """Put a gate around a value that is zero already wherever the condition fails."""
        wrapped = self.graph.select(condition, whole, ZERO)
        if wrapped != whole and wrapped[1]:
            self._wrappers.add(wrapped[1])
        return wrapped

    def totals(self, terms: Mapping[Any, list[Edge]]) -> dict[Any, Edge]:
        """Return the total of each list, where it is not a structural zero."""
        found = {}
        for key, parts in terms.items():
            total = parts[0] if len(parts) == 1 else self.total(parts)
            if total[0]:
                found[key] = total
        return found

    def anywhere(self, edges: Sequence[Edge]) -> Edge:
        """Return the condition under which some of the edges is not a structural zero."""
        graph = self.graph
        found = {reduce(graph.both, self.open(edge)[0], TRUE) for edge in edges if edge[0]}
        if TRUE in found or any(negate(condition) in found for condition in found):
            return TRUE
        return reduce(graph.either, sorted(found, key=graph.rank), FALSE)

    def bare(self, edge: Edge) -> Edge:
        """Return a finished derivative, less the gate that only multiplication needed."""
        return (edge[0], self.gates[edge[1]][1][1]) if edge[1] in self._wrappers else edge

    def flag(self, edge: Edge) -> Edge | None:
        """Return a number that is 0 where an edge's gates are shut, or None if it has none.

        A gate crosses into a call, an array or a loop's next round as such a flag.
        """
        condition = self.anywhere([edge])
        return None if condition == TRUE else self.graph.select(condition, ONE, ZERO)

    def flagged(self, value: Edge, flag: Edge) -> Edge:
        """Return a value behind the gate that a flag stands for."""
        return self.graph.select(self.graph.compare("less", ZERO, flag), value, ZERO)
