"""A definition made into a graph."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy

from .algebra.graph import Edge, Graph
from .collector import collector_paused
from .definition import Derived, Model, is_complex
from .derivatives.derive import Mode, derive
from .derivatives.result import Result
from .reading.build import build_model


class Built(NamedTuple):
    """The graph is never changed afterwards: whatever builds on it does so in a fork."""

    graph: Graph
    results: Sequence[Result]
    # The model's own values. A derivative refuses the indices out of range that they would.
    guards: Sequence[Edge]

    @classmethod
    @collector_paused()
    def from_model(cls, graph: Graph, model: Model) -> "Built":
        results = build_model(graph, model)
        return cls(graph, results, [edge for result in results for edge in result.edges()])

    @collector_paused()
    def derived(self, definition: Derived, mode: Mode = None) -> "Built":
        graph = self.graph.fork()
        results = derive(graph, self.results, definition, mode)
        arrays = [argument.array for argument in definition.arguments]
        elements = [
            graph.load(item.base, [graph.number(k) for k in item.indices], is_complex(item))
            for item in definition.wrt
            if isinstance(item, sympy.Indexed) and item.base in arrays
        ]
        return Built(graph, results, [*self.guards, *elements])

    @classmethod
    @collector_paused()
    def joined(cls, parts: Sequence["Built"]) -> "Built":
        largest = max((part.graph for part in parts), key=lambda graph: len(graph.nodes))
        graph = largest.fork()
        results: list[Result] = []
        guards: list[Edge] = []
        for part in parts:
            edges = [*part.guards, *(edge for result in part.results for edge in result.edges())]
            # A function's graph is the start of its derivatives' graphs, and needs no copying.
            if part.graph.nodes != largest.nodes[: len(part.graph.nodes)]:
                edges = graph.copy_from(part.graph, edges, {})
            guards += edges[: len(part.guards)]
            rest = iter(edges[len(part.guards) :])
            results += [result.with_edges(rest) for result in part.results]
        return cls(graph, results, guards)
