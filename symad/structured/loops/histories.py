"""What a loop leaves besides its final states: their history, and the rounds that it took."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy

from ...algebra.edges import FALSE, ONE, ZERO, Edge, negate
from ...algebra.graph import Graph
from ...algebra.kernel_graph import KernelGraph
from ...algebra.structure import StructuredOp
from ...derivatives.forward import ElementTangents, Forward
from ...derivatives.reverse import Reverse
from ...lowering.nodes import Lowering
from ..arrays import LOAD
from ..carried import STATE
from ..data import ArrayOp
from ..indices import INDEX, MOST, WHOLE
from ..parts import PICK
from .form import as_scan, form_of, state_in


class History(ArrayOp):
    """(loop,): an array of the values of the slot in its data, after 0, 1, ... rounds.

    It ends with the last round that the loop took.
    """

    is_written_in_place = True

    def of(self, graph: Graph, loop: Edge, slot: int) -> Edge:
        state = graph.nodes[loop[1]][1][2 + slot]
        return 1, graph.node(self.name, (loop,), slot, state[1] in graph.complex)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], data)

    def row(self, graph: Graph, loop: Edge, slot: int, rounds: Edge) -> Edge:
        return LOAD.of(graph, self.of(graph, loop, slot), [rounds])

    def rows(self, graph: Graph, loop: Edge) -> Edge:
        """Return how many rows there are if the loop does not stop early."""
        count = INDEX.count(graph, graph.nodes[loop[1]][1][0])
        return graph.add([MOST.as_length(graph, count), ONE])

    def repeating(self, graph: Graph, loop: Edge, slot: int, row: Edge) -> Edge:
        """Return one of that many rows. Those after an early stop repeat the last."""
        return self.row(graph, loop, slot, HELD.of(graph, loop, row))

    def lengths(self, graph: Graph, number: int) -> Sequence[Edge]:
        return [WHOLE.of(graph, graph.add([ROUNDS.of(graph, graph.nodes[number][1][0]), ONE]))]

    def element(self, graph: Graph, number: int, subscripts: Sequence[Edge]) -> Edge | None:
        """The last row needs no history."""
        _, (loop,), slot = graph.nodes[number]
        is_last = isinstance(graph, KernelGraph) and subscripts[0] == ROUNDS.of(graph, loop)
        return PICK.of(graph, loop, slot) if is_last else None

    def called(self, graph: Graph, number: int) -> str:
        state = form_of(graph, graph.nodes[number][1][0][1]).slots[0].state
        return f"the scan of {STATE.name_of(graph, state)}"

    def write(self, writer: Any, number: int) -> Any:
        return sympy.S.Zero  # Only its elements are ever written.

    def write_element(self, writer: Any, number: int, subscripts: Sequence[sympy.Expr]) -> Any:
        _, (loop,), slot = writer.nodes[number]
        return state_in(writer.edge(loop), slot, *subscripts)

    def forward(self, sweep: Forward, number: int) -> ElementTangents | None:
        _, ((_, loop),), slot = sweep.graph.nodes[number]
        tangents = sweep.known[loop].history(slot)
        return tangents if tangents.directions else None

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        graph, (_, (loop,), slot) = sweep.graph, sweep.graph.nodes[number]
        # A closed form reads the rows after an early stop as if they were there.
        is_held = graph.for_closed_forms and graph.nodes[loop[1]][1][1] != FALSE
        for row, scatters in received.items():
            for scatter in scatters:
                if is_held:
                    last = MOST.least(graph, scatter.position[0], ROUNDS.of(graph, loop))
                    scatter = replace(scatter, position=(last,))
                sweep.send(loop[1], row, (slot, scatter))

    def lower(self, lowering: Lowering, number: int) -> None:
        _, ((_, loop),), slot = lowering.graph.nodes[number]
        lowering.objects[number] = lowering.objects[loop].histories[slot]


class Rounds(StructuredOp):
    """(loop,): how many rounds it took."""

    is_inert = is_integer = True

    def of(self, graph: Graph, loop: Edge) -> Edge:
        index, until, *_ = graph.nodes[loop[1]][1]
        if until == FALSE:
            return MOST.as_length(graph, INDEX.count(graph, index))
        return 1, graph.node(self.name, (loop,), None, False)

    def bounds(self, graph: Graph, number: int) -> tuple[Sequence[Edge], Sequence[Edge]]:
        return [ZERO], ()

    def write(self, writer: Any, number: int) -> Any:
        ((_, loop),) = writer.nodes[number][1]
        count = writer.bound_symbol(sympy.Symbol("rounds"), number)
        counted = as_scan(writer, loop, (count, sympy.S.Zero, count + 1))
        return state_in(counted, len(counted.states) - 1)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0])

    def lower(self, lowering: Lowering, number: int) -> None:
        ((_, loop),) = lowering.graph.nodes[number][1]
        lowering.define_integer(number, lowering.objects[loop].rounds)


class Held(StructuredOp):
    """(loop, row): how far a row of a scan lies past the loop's early stop.

    `of` gives the row less that, which is its place in the history. One out of range stays so.
    """

    is_inert = is_integer = is_written_in_place = True

    def of(self, graph: Graph, loop: Edge, row: Edge) -> Edge:
        if graph.nodes[loop[1]][1][1] == FALSE or graph.for_closed_forms:
            return row
        # A row that is NaN or a fraction must still reach the load that checks it.
        row = WHOLE.of(graph, row)
        return graph.add([row, (-1, graph.node(self.name, (loop, row), None, False))])

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return graph.add([args[1], negate(self.of(graph, *args))])

    def lower(self, lowering: Lowering, number: int) -> None:
        (_, loop), row = lowering.graph.nodes[number][1]
        own, at = lowering.objects[loop], lowering.integer(row)
        lowering.define_integer(number, (at.at_most(own.count) - own.rounds).at_least(0))


HISTORY, ROUNDS, HELD = History("history"), Rounds("rounds"), Held("held")
