"""Ops that need no rules of their own, since they can give their partials."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

from ..algebra.edges import ONE, TRUE, Edge, negate
from ..algebra.graph import Graph
from ..algebra.source_graph import SourceGraph
from ..algebra.structure import StructuredOp
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.bounds import Bounds, Cause
from ..lowering.nodes import Lowering


class WithSlopes(StructuredOp):
    def slopes(self, graph: Graph, number: int, active: Container[int]) -> list[tuple[Edge, Edge]]:
        """Return the scalars that a node varies with, each with the slope by it."""
        raise NotImplementedError(self.name)

    def forward(self, sweep: Forward, number: int) -> Tangents:
        terms: dict[int, list[Edge]] = {}
        for operand, slope in self.slopes(sweep.graph, number, sweep.known):
            for j, tangent in sweep.tangents(operand).items():
                terms.setdefault(j, []).append(sweep.chain.times(slope, tangent))
        return sweep.chain.totals(terms)

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        slopes = self.slopes(sweep.graph, number, sweep.active)
        for row, adjoint in sweep.adjoints(number, received).items():
            for operand, slope in slopes:
                sweep.send_along(operand, row, sweep.chain.times(adjoint, slope))


class _Identity(WithSlopes):
    """Its value is its first operand's, and closed forms have just that."""

    def of(self, graph: Graph, value: Edge, other: Edge, data: Any = None) -> Edge:
        if graph.for_closed_forms:
            return value
        return 1, graph.node(self.name, (value, other), data, value[1] in graph.complex)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], args[1], data)

    def lower(self, lowering: Lowering, number: int) -> None:
        value = lowering.graph.nodes[number][1][0]
        lowering.define(number, lowering.parts(value, number in lowering.graph.complex))


class Require(_Identity):
    """(value, condition): the kernel fails unless the condition holds. Its data is the Cause."""

    def of(self, graph: Graph, value: Edge, other: Edge, data: Any = None) -> Edge:
        return value if other == TRUE else super().of(graph, value, other, data)

    def slopes(self, graph: Graph, number: int, active: Container[int]) -> list[tuple[Edge, Edge]]:
        return [(graph.nodes[number][1][0], ONE)]

    def cause(self, graph: Graph, shapes: Any, number: int) -> Cause:
        return graph.nodes[number][2]

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        return found + [negate(bounds.graph.nodes[number][1][1])] * bounds.is_about(number)


class Like(_Identity):
    """(value, proxy): a value whose derivatives are those of an equal, costlier formula."""

    def slopes(self, graph: Graph, number: int, active: Container[int]) -> list[tuple[Edge, Edge]]:
        return [(graph.nodes[number][1][1], ONE)]

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        return found[:1]


class Shown(StructuredOp):
    """(value, formula): kernels get the one, and closed forms the other, which is plainer.

    Only a source graph has it.
    """

    def of(self, graph: Graph, value: Edge, formula: Edge) -> Edge:
        if isinstance(graph, SourceGraph):
            return 1, graph.node(self.name, (value, formula))
        return formula if graph.for_closed_forms else value

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, *args)


REQUIRE, LIKE, SHOWN = Require("require"), Like("like"), Shown("shown")
