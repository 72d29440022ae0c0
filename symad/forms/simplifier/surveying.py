"""What the simplifier needs to know of each node: its size, its kernels, and whether it is real."""

from collections.abc import Sequence
from typing import Any

from ...algebra.edges import Edge
from ...algebra.form_graph import FormGraph
from ..measure import edge_cost, own_cost
from .kernels import WAVES

ARITHMETIC = ("add", "mul")
# Real wherever their operands are. The others may leave the real line, as a logarithm does.
_REAL = frozenset({"one", "variable", "constant", "add", "exp", "atan", "asinh", "abs", *WAVES})


class Survey:
    def __init__(self, graph: FormGraph, ops: set[str]) -> None:
        self.graph = graph
        # Whoever writes only sin and cos expects 1/sin(x), not csc(x).
        self.allows_secants = any(min(WAVES[op]) < 0 for op in ops if op in WAVES)
        # Sums and products that count as kernels, because they are large or have a name.
        self.closed: set[int] = set()
        self._sizes: list[int] = []
        self._real: list[bool] = []

    def is_open(self, number: int) -> bool:
        return self.graph.nodes[number][0] in ARITHMETIC and number not in self.closed

    def inside(self, edges: Sequence[Edge]) -> list[int]:
        """Return the sums and products that make up some edges, and their kernels."""
        found = [*dict.fromkeys(n for _, n in edges)]
        seen = set(found)
        for number in found:
            for _, n in self.graph.nodes[number][1] if self.is_open(number) else ():
                if n not in seen:
                    seen.add(n)
                    found.append(n)
        return found

    def coefficients(self, edges: Sequence[Edge]) -> list[Any]:
        opened = filter(self.is_open, self.inside(edges))
        operands = [arg for n in opened for arg in self.graph.nodes[n][1]]
        return [abs(c) for c, _ in (*edges, *operands)]

    def size(self, edge: Edge) -> int:
        """Return the operations that an edge takes to write. A value with a name takes none."""
        nodes, sizes, named = self.graph.nodes, self._sizes, self.graph.sealed
        for number in range(len(sizes), edge[1] + 1):
            args = nodes[number][1]
            signs = sum(self._free_signs(arg) for arg in args if nodes[number][0] != "add")
            below = sum(sizes[n] for _, n in args if n not in named)
            sizes.append(min(own_cost(nodes, number) - signs + below, 2**200))
        below = 0 if edge[1] in named else sizes[edge[1]]
        return below + edge_cost(nodes, edge) - self._free_signs(edge)

    def _free_signs(self, edge: Edge) -> bool:
        """A minus sign costs nothing where a difference can be turned round to take it."""
        if edge[0] >= 0:
            return False
        nodes = self.graph.nodes
        op, args, data = nodes[edge[1]]
        if op == "mul":
            odd = [n for (_, n), e in zip(args, data, strict=True) if e % 2 == 1]
        else:
            odd = [edge[1]] if abs(edge[0]) == 1 else []
        return any(nodes[n][0] == "add" and min(nodes[n][1])[0] < 0 for n in odd)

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
