"""Scatters, which are how a derivative by an array is written."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from .indices import INDEX


@dataclass(frozen=True)
class Scatter:
    """For each value of the indices in `loops`, outermost first, add `value` at `position`."""

    loops: tuple[Edge, ...]
    position: tuple[Edge, ...]
    value: Edge

    @property
    def edges(self) -> tuple[Edge, ...]:
        return *self.loops, *self.position, self.value

    def with_edges(self, edges: Iterable[Edge]) -> "Scatter":
        """Return a scatter of this form. It takes just as many edges as it has."""
        rest = iter(edges)
        loops, position = (tuple(next(rest) for _ in own) for own in (self.loops, self.position))
        return Scatter(loops, position, next(rest))

    def apart_from(self, graph: Graph, taken: Collection[int]) -> "Scatter":
        """Return it with a fresh index for each loop whose own is taken by a loop around it."""
        scatter = self
        for k in range(len(self.loops)):
            if (index := scatter.loops[k][1]) in taken:
                first, last = graph.nodes[index][1]
                fresh = INDEX.of(graph, first, last, graph.new_level())
                scatter = scatter.with_edges(graph.substitute(scatter.edges, {index: fresh}))
        return scatter
