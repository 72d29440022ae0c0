"""Nodes with several values, and the op that takes one of them."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED, StructuredOp
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.nodes import Lowering


class WithParts(StructuredOp):
    """Its tangents are those of each part, and it is lowered to the registers of each part."""

    def is_part_complex(self, graph: Graph, number: int, position: int) -> bool:
        raise NotImplementedError(self.name)

    def write_part(self, whole: Any, position: int) -> Any:
        raise NotImplementedError(self.name)


class Pick(StructuredOp):
    """(whole,): the part at the position in its data."""

    is_written_in_place = True

    def of(self, graph: Graph, whole: Edge, position: int) -> Edge:
        op: Any = STRUCTURED[graph.nodes[whole[1]][0]]
        is_complex = op.is_part_complex(graph, whole[1], position)
        return 1, graph.node(self.name, (whole,), position, is_complex)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: int) -> Edge:
        return self.of(graph, args[0], data)

    def is_wanted(self, lowering: Lowering, whole: int, position: int) -> bool:
        return lowering.graph.numbers.get((self.name, ((1, whole),), position)) in lowering.wanted

    def forward(self, sweep: Forward, number: int) -> Tangents:
        _, ((_, whole),), position = sweep.graph.nodes[number]
        return sweep.known[whole][position]

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        _, ((_, whole),), position = sweep.graph.nodes[number]
        for row, adjoint in sweep.adjoints(number, received).items():
            sweep.send(whole, row, (position, adjoint))

    def lower(self, lowering: Lowering, number: int) -> None:
        _, ((_, whole),), position = lowering.graph.nodes[number]
        lowering.define(number, lowering.objects[whole][position])

    def write(self, writer: Any, number: int) -> Any:
        _, (whole,), position = writer.nodes[number]
        op: Any = STRUCTURED[writer.nodes[whole[1]][0]]
        return op.write_part(writer.edge(whole), position)


PICK = Pick("pick")
