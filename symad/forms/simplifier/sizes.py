"""How long a form is to read: its operations, adjusted where their count misleads."""

from collections.abc import Iterator
from typing import Any

from ...algebra.edges import Edge
from ...algebra.form_graph import FormGraph
from ..measure import edge_cost, own_cost

# Nesting has to save more than one operation to be worth it, and brackets decide a tie.
_NESTING, _BRACKETS = 1.25, 1 / 64
_LARGEST = 1e300


class Sizes:
    """With `has_decay`, exp(-x) is as short as exp(x). So a formula that has it keeps it."""

    def __init__(self, graph: FormGraph, *, has_decay: bool) -> None:
        self.graph, self.nodes, self.has_decay = graph, graph.nodes, has_decay
        self._sizes: list[float] = []

    def of(self, edge: Edge) -> float:
        """Return the size of an edge, written out. A value that has a name adds nothing to it."""
        sizes, named = self._sizes, self.graph.sealed
        for number in range(len(sizes), edge[1] + 1):
            below = sum(sizes[n] for _, n in self.nodes[number][1] if n not in named)
            sizes.append(min(self._own(number) + below, _LARGEST))
        below = 0 if edge[1] in named else sizes[edge[1]]
        return below + edge_cost(self.nodes, edge) - self._has_free_sign(edge)

    def _own(self, number: int) -> float:
        op, args, _ = self.nodes[number]
        size: float = own_cost(self.nodes, number)
        if op != "add":
            size -= sum(map(self._has_free_sign, args))
        if self.graph.for_steps:
            return size
        if op == "add":
            return size + _BRACKETS + _NESTING * sum(self._is_horner(n) for _, n in args)
        if op == "exp" and self.has_decay:
            return size - (args[0][0] < 0 and not self._has_free_sign(args[0]))
        return size + _NESTING * self._is_compound_fraction(number)

    def _factors(self, number: int) -> Iterator[tuple[int, Any]]:
        op, args, data = self.nodes[number]
        return zip((n for _, n in args), data, strict=True) if op == "mul" else iter([(number, 1)])

    def _terms(self, number: int) -> tuple[Edge, ...]:
        op, args, _ = self.nodes[number]
        return args if op == "add" else ()

    def _has_free_sign(self, edge: Edge) -> bool:
        """A minus sign costs nothing where a difference can be turned round to take it."""
        c, number = edge
        if c >= 0 or (c != -1 and self._terms(number)):
            return False
        return any(
            e % 2 == 1 and c < 0 for n, e in self._factors(number) for c, _ in self._terms(n)
        )

    def _is_horner(self, term: int) -> bool:
        """Return whether a term is like `x*(x + 2)`, with one kernel outside a sum and in it."""
        outside = {(n, e > 0) for n, e in self._factors(term)}
        inside = (m for n, e in self._factors(term) if e == 1 for _, m in self._terms(n) if m)
        return any((n, e > 0) in outside for m in inside for n, e in self._factors(m))

    def _is_compound_fraction(self, number: int) -> bool:
        """Return whether this is a fraction that holds a sum whose terms divide by sums."""
        if min(e for _, e in self._factors(number)) > 0:
            return False
        terms = (m for n, e in self._factors(number) if e == int(e) for _, m in self._terms(n))
        return any(e < 0 and self._terms(n) for m in terms for n, e in self._factors(m))
