"""The op of an ODE."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...algebra.edges import Edge
from ...algebra.graph import Graph
from ...algebra.kernel_graph import KernelGraph
from ...algebra.structure import Group, StructuredOp
from ...derivatives.forward import Forward
from ...derivatives.reverse import Reverse
from ...lowering.bounds import Bounds
from ...lowering.nodes import Lowering
from ...stepping.driver import Solver
from ...stepping.problem import Problem
from ...stepping.system import System
from ..carried import STATE
from .adjoints import Adjoints
from .modes import switches_of, with_modes
from .paths import NAME, PATH, solution_of, system_of, written
from .powers import with_guarded_powers
from .tangents import PathTangents
from .watchers import faults_of, with_trigger_watchers, with_watchers_of, without_watchers


class Solution(StructuredOp):
    """Its operands and data are those of a `System`. Only `Path` reads it."""

    is_loop = has_moving_switches = True

    def of(self, graph: Graph, system: System) -> Edge:
        return solution_of(graph, system)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        system = System.of_node(args, data)
        if isinstance(graph, KernelGraph):  # Every call and derivative is in place by now.
            switches_of(graph, system)
        return self.of(graph, system)

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        """Even a start may have a bound node in it, since a derivative's has its direction."""
        return [(System.of_node(args, data).bound, args)]

    def forward(self, sweep: Forward, number: int) -> PathTangents:
        return PathTangents(sweep, _prepared(sweep.graph, number))

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        Adjoints(sweep, _prepared(sweep.graph, number)).send(received)

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        faulty = System.of_node(found, bounds.graph.nodes[number][2])
        return faults_of(bounds, _prepared(bounds.graph, number), faulty)

    def lower_together(self, lowering: Lowering, numbers: Sequence[int]) -> None:
        """A system that is part of another, as a model is of its derivative, is solved with it."""
        graph = lowering.graph
        paths = [graph.nodes[n] for n in lowering.wanted if graph.nodes[n][0] == PATH.name]
        systems = {number: without_watchers(_prepared(graph, number)) for number in numbers}
        groups: list[tuple[System, list[int]]] = []
        for number in sorted(numbers, key=lambda n: -len(systems[n].unknowns)):
            members = next((own for whole, own in groups if whole.includes(systems[number])), None)
            if members is None:
                groups.append((systems[number], members := []))
            members.append(number)
        for system, members in groups:
            # Where each member's unknowns are in the system that is solved.
            places: dict[int, list[int]] = {}
            for member in members:
                system, places[member] = with_watchers_of(system, _prepared(graph, member))
            read = {places[n][data[0]] for _, ((_, n),), data in paths if n in places}
            system = with_trigger_watchers(graph, system)
            size = len(system.unknowns)
            spare = [STATE.of(graph, system.index, size + k, False) for k in range(1, size + 2)]
            solver = Solver(Problem(lowering, system, read), spare)
            solver.run()
            lowering.objects.update({member: (solver.rows, places[member]) for member in members})

    def write(self, writer: Any, number: int) -> Any:
        return written(writer, system_of(writer, number), "mean")


def _prepared(graph: Graph, number: int) -> System:
    """Return a node's system, made ready to be differentiated or solved."""
    if (key := ("prepared", number)) not in graph.facts:
        system = system_of(graph, number)
        if not system.is_held:
            system = with_guarded_powers(graph, with_modes(graph, system))
        graph.facts[key] = system
    return graph.facts[key]


ODE = Solution(NAME)
