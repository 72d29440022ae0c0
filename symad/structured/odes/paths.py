"""The node of a system, and the arrays that read its solution."""

from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from ...algebra import table
from ...algebra.edges import Edge
from ...algebra.graph import Graph
from ...constructs.odes import Ode
from ...derivatives.forward import ElementTangents, Forward
from ...derivatives.reverse import Reverse
from ...errors import UnsupportedError
from ...lowering.nodes import Lowering
from ...stepping.rows import Column
from ...stepping.system import System
from ..arrays import LOAD
from ..carried import STATE
from ..data import ArrayOp
from ..indices import INDEX, MOST

NAME = "ode"
_SIDES = {"mean": (0, 1), "before": (0,), "after": (1,)}


def solution_of(graph: Graph, system: System) -> Edge:
    if graph.any_complex(operands := system.operands()):
        raise UnsupportedError(
            "The times, starts and rates of an ode must be real. Give the real and imaginary "
            "parts of a complex state each a state of their own."
        )
    return 1, graph.node(NAME, operands, system.data(), False)


def system_of(graph: Any, number: int) -> System:
    return System.of_node(*graph.nodes[number][1:])


def times_of(graph: Any, system: System) -> Edge | None:
    """Return the array whose elements are the times of the rows, or None if there is one time."""
    op, args, _ = graph.nodes[system.end[1]]
    return args[0] if op == LOAD.name and args[1:] == (system.index,) else None


def written(writer: Any, system: System, side: str) -> Any:
    size, atols = len(system.unknowns), [place.atol for place in system.places]
    whole = Ode.of(
        [writer.edge((1, n)) for n in (system.time[1], *system.states)],
        map(writer.edge, system.body),
        map(writer.edge, [system.first, times_of(writer, system) or system.end, *system.starts]),
        Ode.details_of([size] * (size > 1), atols, side, system.settings),
    )
    return whole if whole.shape else whole.element([])


class Path(ArrayOp):
    """(solution,): an array of the unknown in its data, on the side in its data.

    It has an axis for the rows, and one for each direction of the unknown's block.
    """

    is_written_in_place = True

    def of(self, graph: Graph, whole: Edge, unknown: int, side: str) -> Edge:
        return 1, graph.node(self.name, (whole,), (unknown, side), False)

    def at(
        self, graph: Graph, whole: Edge, unknown: int, side: str, position: Sequence[Edge]
    ) -> Edge:
        return LOAD.of(graph, self.of(graph, whole, unknown, side), position)

    def lengths(self, graph: Graph, number: int) -> Sequence[Edge]:
        _, ((_, whole),), (unknown, _) = graph.nodes[number]
        if (key := ("lengths", whole)) not in graph.facts:
            system = system_of(graph, whole)
            rows = MOST.as_length(graph, INDEX.count(graph, system.index))
            counts = [graph.nodes[n][1][1] for _, n in system.directions]
            blocks = [[rows, *(counts[d] for d in block)] for block in system.blocks]
            graph.facts[key] = [blocks[place.block] for place in system.places]
        return graph.facts[key][unknown]

    def called(self, graph: Graph, number: int) -> str:
        system = system_of(graph, graph.nodes[number][1][0][1])
        return f"the ode of {STATE.name_of(graph, system.unknowns[0].state)}"

    def forward(self, sweep: Forward, number: int) -> ElementTangents | None:
        _, ((_, whole),), (unknown, side) = sweep.graph.nodes[number]
        tangents = sweep.known[whole].of_path(unknown, side)
        return tangents if tangents.directions else None

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        _, ((_, whole),), data = sweep.graph.nodes[number]
        for row, scatters in received.items():
            for scatter in scatters:
                sweep.send(whole, row, (*data, scatter))

    def lower(self, lowering: Lowering, number: int) -> None:
        _, ((_, whole),), (unknown, side) = lowering.graph.nodes[number]
        rows, numbers = lowering.objects[whole]
        sides = _SIDES[side] if rows.sides > 1 else (0,)
        lowering.objects[number] = Column(rows, numbers[unknown], sides)

    def write(self, writer: Any, number: int) -> Any:
        return sympy.S.Zero  # Only its elements are ever written.

    def write_element(self, writer: Any, number: int, subscripts: Sequence[sympy.Expr]) -> Any:
        _, (edge,), (unknown, side) = writer.nodes[number]
        system = system_of(writer, edge[1])
        whole = writer.edge(edge) if side == "mean" else written(writer, system, side)
        keys = [*subscripts] if times_of(writer, system) else []
        keys += [unknown] if len(system.unknowns) > 1 else []
        if not keys:
            return whole
        return whole[tuple(keys)] if isinstance(whole, sympy.IndexedBase) else whole.element(keys)


PATH = Path("path")


def rate_at(
    graph: Graph, system: System, unknown: int, side: str, position: Sequence[Edge]
) -> Edge:
    """Return the rate of an unknown at a row. `system` may have more unknowns than it needs."""
    if side == "mean" and system.jumps:
        sides = (rate_at(graph, system, unknown, own, position) for own in ("before", "after"))
        return graph.mul(graph.number(table.HALF), graph.add(list(sides)))
    whole, rate, (row, *rest) = solution_of(graph, system), system.unknowns[unknown].rate, position
    member = dict(zip(system.blocks[system.places[unknown].block], rest, strict=True))
    known = {system.directions[d][1]: value for d, value in member.items()}
    (known[system.time[1]],) = graph.substitute([system.end], {system.index[1]: row})
    for k, (state, place) in enumerate(zip(system.states, system.places, strict=True)):
        if state in graph.scope(rate[1]):
            own = [row, *(member[d] for d in system.blocks[place.block])]
            known[state] = PATH.at(graph, whole, k, side, own)
    return graph.substitute([rate], known)[0]
