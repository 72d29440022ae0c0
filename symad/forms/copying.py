"""Copy a form to a new graph, node by node, so that a pass can change each on the way."""

from collections.abc import Callable, Sequence
from typing import Any

from ..algebra.edges import Edge
from ..algebra.form_graph import FormGraph
from ..algebra.graph import Graph
from .measure import count_uses, depth_first


class Copy:
    """Whatever is used once merges into its user. So does the rest, unless `keep_shared`."""

    def __init__(self, source: Graph, edges: Sequence[Edge], *, keep_shared: bool) -> None:
        self.source, self.edges, self.keep_shared = source, edges, keep_shared
        graph = self.graph = FormGraph(for_steps=source.for_steps)
        graph.index_names, graph.extracts_content = source.index_names, source.extracts_content
        graph.levels = set(source.levels)
        self.order = depth_first(source.nodes, edges)
        self._uses = count_uses(source.nodes, self.order, edges)
        # Nodes that are copied with a coefficient, which each use has too, apart from its sign.
        self.coefficients: dict[int, Any] = {}

    def is_kept(self, number: int) -> bool:
        return self.keep_shared and self._uses[number] > 1

    def made(self, change: Callable[[int, Edge], Edge]) -> tuple[Graph, list[Edge]]:
        """`change` gets a node's old number and its copy, and returns what to use for it."""
        source, graph = self.source, self.graph
        new: dict[int, Edge] = {0: (1, 0)}

        def moved(edge: Edge) -> Edge:
            c, n = edge
            if n in self.coefficients:
                c = 1 if c == self.coefficients[n] else -1
            return c * new[n][0], new[n][1]

        for number in self.order:
            args = [moved(arg) for arg in source.nodes[number][1]]
            c, n = graph.rebuild(source, number, args)
            edge = change(number, (c * self.coefficients.get(number, 1), n))
            new[number] = graph.seal(edge) if self.is_kept(number) else edge
        return graph, [moved(edge) for edge in self.edges]
