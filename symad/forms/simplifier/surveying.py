"""What the simplifier needs to know of each node: its size, its kernels, and whether it is real."""

from collections.abc import Sequence
from typing import Any

from ...algebra.edges import Edge, Node
from ...algebra.form_graph import FormGraph
from .kernels import WAVES
from .sizes import Sizes

ARITHMETIC = ("add", "mul")
# Pieces are cut well below this depth, but they can merge again as they are copied.
_MOST_LEVELS = 30
# Real wherever their operands are. The others may leave the real line, as a logarithm does.
_REAL = frozenset({"one", "variable", "constant", "add", "exp", "atan", "asinh", "abs", *WAVES})


class Survey:
    """`given` holds the nodes of the form as it came, which show how its author writes."""

    def __init__(self, graph: FormGraph, given: Sequence[Node]) -> None:
        self.graph = graph
        # Whoever writes only sin and cos expects 1/sin(x), not csc(x).
        self.allows_secants = any(min(WAVES[op]) < 0 for op, _, _ in given if op in WAVES)
        # Sums and products that count as kernels, because they are large or have a name.
        self.closed: set[int] = set()
        has_decay = any(op == "exp" and args[0][0] < 0 for op, args, _ in given)
        self.size = Sizes(graph, has_decay=has_decay).of
        self._levels: list[int] = []
        self._real: list[bool] = []

    def is_open(self, number: int) -> bool:
        return self.graph.nodes[number][0] in ARITHMETIC and self._level(number) > 0

    def is_power(self, number: int) -> bool:
        return self.graph.nodes[number][0] == "pow" and self._level(number) > 0

    def _level(self, number: int) -> int:
        """Return how deep reading would recurse under a node, or 0 if it is not to be read."""
        levels, closed = self._levels, self.closed
        for n in range(len(levels), number + 1):
            op, args, _ = self.graph.nodes[n]
            level = 1 + max((levels[m] for _, m in args if m not in closed), default=0)
            levels.append(level if op in (*ARITHMETIC, "pow") and level <= _MOST_LEVELS else 0)
        return 0 if number in closed else levels[number]

    def inside(self, edges: Sequence[Edge]) -> list[int]:
        """Return the sums and products that make up some edges, and their kernels."""
        found = [*dict.fromkeys(n for _, n in edges)]
        seen = set(found)
        for number in found:
            args = self.graph.nodes[number][1]
            # A power's base is read too, since x**(a + 1) is x*x**a.
            for _, n in args if self.is_open(number) else args[: self.is_power(number)]:
                if n not in seen:
                    seen.add(n)
                    found.append(n)
        return found

    def coefficients(self, edges: Sequence[Edge]) -> list[Any]:
        opened = filter(self.is_open, self.inside(edges))
        operands = [arg for n in opened for arg in self.graph.nodes[n][1]]
        return [abs(c) for c, _ in (*edges, *operands)]

    def is_real(self, number: int) -> bool:
        graph, real = self.graph, self._real
        for n in range(len(real), number + 1):
            op, args, data = graph.nodes[n]
            if op == "mul":
                pairs = zip(args, data, strict=True)
                passes = all(e == int(e) or (c > 0 and not m) for (c, m), e in pairs)
            else:
                passes = op in _REAL
            real.append(passes and n not in graph.complex and all(real[m] for _, m in args))
        return real[number]
