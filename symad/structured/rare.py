"""The op that marks a condition as one that seldom holds."""

from collections.abc import Sequence
from typing import Any

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.structure import StructuredOp
from ..lowering.nodes import Lowering


class Rare(StructuredOp):
    """(condition,): the same condition. A kernel skips the work behind it wherever it fails."""

    is_inert = True

    def of(self, graph: Graph, condition: Edge) -> Edge:
        return (1, graph.node(self.name, (condition,), None, False)) if condition[1] else condition

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0])

    def lower(self, lowering: Lowering, number: int) -> None:
        condition = lowering.condition(lowering.graph.nodes[number][1][0])
        lowering.define(number, [lowering.emit("rare", condition)])


RARE = Rare("rare")
