"""The two ops of an ODE: the system, and the array of one unknown's rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import sympy

from ...algebra import table
from ...algebra.edges import FALSE, ONE, ZERO, Edge, negate
from ...algebra.graph import Graph
from ...algebra.structure import Group, StructuredOp
from ...constructs.arrays import Comprehension
from ...constructs.odes import Ode
from ...derivatives.chain import Chain
from ...derivatives.forward import ElementTangents, Forward, Tangents
from ...derivatives.reverse import Reverse
from ...errors import UnsupportedError
from ...lowering.bounds import Bounds
from ...lowering.nodes import Lowering
from ...stepping.driver import Solver
from ...stepping.problem import Problem
from ...stepping.rows import Column
from ...stepping.system import Place, System, Unknown
from ..accumulations import ACCUMULATION, indices_over
from ..arrays import LOAD
from ..carried import STATE
from ..data import ArrayOp
from ..indices import INDEX, MOST
from ..reductions import LARGEST, SUM
from ..scatters import Scatter
from .inputs import Inputs
from .modes import switches_of, with_modes
from .sensitivities import Sensitivities, flattened

_SIDES = {"mean": (0, 1), "before": (0,), "after": (1,)}


class Solution(StructuredOp):
    """Its operands and data are those of a `System`. Only `Path` reads it."""

    is_loop = has_moving_switches = True

    def of(self, graph: Graph, system: System) -> Edge:
        if graph.any_complex(operands := system.operands()):
            raise UnsupportedError(
                "The times, starts and rates of an ode must be real. Give the real and imaginary "
                "parts of a complex state each a state of their own."
            )
        return 1, graph.node(self.name, operands, system.data(), False)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        system = System.of_node(args, data)
        if hasattr(graph, "fusable"):  # A kernel's graph has every call and derivative in place.
            switches_of(graph, system)
        return self.of(graph, system)

    def system(self, graph: Any, number: int) -> System:
        return System.of_node(*graph.nodes[number][1:])

    def held(self, graph: Graph, number: int) -> System:
        if (key := ("with modes", number)) not in graph.facts:
            graph.facts[key] = with_modes(graph, self.system(graph, number))
        return graph.facts[key]

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        """Even a start may have a bound node in it, since a derivative's has its direction."""
        return [(System.of_node(args, data).bound, args)]

    def forward(self, sweep: Forward, number: int) -> _Tangents:
        return _Tangents(sweep, self.held(sweep.graph, number))

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        _Backwards(sweep, self.held(sweep.graph, number)).send(received)

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        """A fault that depends on the time or the state counts if the solution spends time in it."""
        graph = bounds.graph
        system, faulty = self.system(graph, number), System.of_node(found, graph.nodes[number][2])
        found = [faulty.index, faulty.first, *faulty.starts]
        found.append(LARGEST.anywhere(graph, system.index, faulty.end))
        inside = reduce(graph.either, faulty.body, FALSE)
        if graph.scope(inside[1]).isdisjoint(system.bound):
            return [*found, inside]
        size = len(system.unknowns)
        state = STATE.of(graph, system.index, 1 + size, False)
        watch = Unknown(state, ZERO, graph.select(inside, ONE, ZERO))
        watched = self.of(graph, system.with_more([watch], [Place(0, size, system.places[0].atol)]))
        spent = graph.apply(table.absolute, PATH.at(graph, watched, size, "before", [system.index]))
        return [*found, LARGEST.anywhere(graph, system.index, graph.compare("less", ZERO, spent))]

    def lower_together(self, lowering: Lowering, numbers: Sequence[int]) -> None:
        """A system that is part of another, as a model is of its derivative, is not solved again."""
        graph, wanted = lowering.graph, lowering.wanted
        groups: list[tuple[System, list[int]]] = []
        for number in sorted(numbers, key=lambda n: -len(self.held(graph, n).unknowns)):
            system = self.held(graph, number)
            members = next((own for whole, own in groups if whole.includes(system)), None)
            if members is None:
                groups.append((system, members := []))
            members.append(number)
        paths = [graph.nodes[n] for n in wanted if graph.nodes[n][0] == PATH.name]
        for system, members in groups:
            read = {data[0] for _, ((_, whole),), data in paths if whole in members}
            system = _with_watchers(graph, system)
            size = len(system.unknowns)
            spare = [STATE.of(graph, system.index, size + k, False) for k in range(1, size + 2)]
            solver = Solver(Problem(lowering, system, read), spare)
            solver.run()
            lowering.objects.update(dict.fromkeys(members, solver.rows))

    def write(self, writer: Any, number: int, side: str = "mean") -> Any:
        system = self.system(writer, number)
        (op, args, _), end = writer.nodes[system.end[1]], writer.edge(system.end)
        if (system.end[0], op, args[1:]) == (1, LOAD.name, (system.index,)):
            end = writer.edge(args[0])
        elif not _has_one_row(writer, system):
            limits = map(writer.edge, writer.nodes[system.index[1]][1])
            end = Comprehension.of([writer.edge(system.index)], [end], limits)
        size, atols = len(system.unknowns), [place.atol for place in system.places]
        whole = Ode.of(
            [writer.edge((1, n)) for n in (system.time[1], *system.states)],
            map(writer.edge, system.body),
            [writer.edge(system.first), end, *map(writer.edge, system.starts)],
            Ode.details_of([size] * (size > 1), atols, side, system.settings),
        )
        return whole if whole.shape else whole.element([])


def _has_one_row(writer: Any, system: System) -> bool:
    op, args, _ = writer.nodes[system.end[1]]
    return writer.nodes[system.index[1]][1] == (ZERO, ZERO) and (op, args[1:]) != (
        LOAD.name,
        (system.index,),
    )


def _with_watchers(graph: Graph, system: System) -> System:
    """Add an unknown that follows each trigger that is not linear in the time and the states.

    Controlling its error keeps steps short enough to see each crossing of, say, `sin(t) > 0`.
    """
    moving = {system.time[1], *(system.states[k] for k in system.moving(0))}
    triggers, chain = [jump.trigger for jump in system.jumps], Chain(graph.for_derivatives())
    slopes = system.tangents(chain, triggers, {n: {n: ONE} for n in moving})
    bent = [
        trigger
        for trigger, own in zip(triggers, slopes, strict=True)
        if any(graph.scope(n) & moving for _, n in own.values())
    ]
    size, atol = len(system.unknowns), min(place.atol for place in system.places)
    rates = dict.fromkeys((abs(c), n) for c, n in system.along_flow(graph, bent) if c)
    unknowns = [
        Unknown(STATE.of(graph, system.index, k, False), ZERO, rate)
        for k, rate in enumerate(rates, size + 1)
    ]
    return system.with_more(
        unknowns, [Place(0, size + k, max(atol, system.settings.rtol)) for k in range(len(rates))]
    )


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
            system = ODE.system(graph, whole)
            rows = MOST.as_length(graph, INDEX.count(graph, system.index))
            counts = [graph.nodes[n][1][1] for _, n in system.directions]
            blocks = [[rows, *(counts[d] for d in block)] for block in system.blocks]
            graph.facts[key] = [blocks[place.block] for place in system.places]
        return graph.facts[key][unknown]

    def called(self, graph: Graph, number: int) -> str:
        system = ODE.system(graph, graph.nodes[number][1][0][1])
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
        rows = lowering.objects[whole]
        lowering.objects[number] = Column(rows, unknown, _SIDES[side] if rows.sides > 1 else (0,))

    def write(self, writer: Any, number: int) -> Any:
        return sympy.S.Zero  # Only its elements are ever written.

    def write_element(self, writer: Any, number: int, subscripts: Sequence[sympy.Expr]) -> Any:
        _, (edge,), (unknown, side) = writer.nodes[number]
        system = ODE.system(writer, edge[1])
        whole = writer.edge(edge) if side == "mean" else ODE.write(writer, edge[1], side)
        keys = [*subscripts] * (not _has_one_row(writer, system)) + [unknown] * (
            len(system.unknowns) > 1
        )
        if not keys:
            return whole
        return whole[tuple(keys)] if isinstance(whole, sympy.IndexedBase) else whole.element(keys)


def _rate_at(
    graph: Graph, system: System, unknown: int, side: str, position: Sequence[Edge]
) -> Edge:
    """Return the rate of an unknown at a row. `system` may have more unknowns than it needs."""
    if side == "mean" and system.jumps:
        sides = (_rate_at(graph, system, unknown, own, position) for own in ("before", "after"))
        return graph.mul(graph.number(table.HALF), graph.add(list(sides)))
    whole, rate, (row, *rest) = ODE.of(graph, system), system.unknowns[unknown].rate, position
    member = dict(zip(system.blocks[system.places[unknown].block], rest, strict=True))
    known = {system.directions[d][1]: value for d, value in member.items()}
    (known[system.time[1]],) = graph.substitute([system.end], {system.index[1]: row})
    for k, (state, place) in enumerate(zip(system.states, system.places, strict=True)):
        if state in graph.scope(rate[1]):
            own = [row, *(member[d] for d in system.blocks[place.block])]
            known[state] = PATH.at(graph, whole, k, side, own)
    return graph.substitute([rate], known)[0]


class _Tangents:
    """Sensitivities are by the system's own inputs if those are fewer than the directions."""

    def __init__(self, sweep: Forward, system: System) -> None:
        self.graph, self.chain, self.system = graph, _, _ = sweep.graph, sweep.chain, system
        inputs = Inputs(graph, system, sweep.known)
        seeds: dict[int, Any] = {n: sweep.tangents((1, n)) for n in inputs.scalars}
        directions = {j for n in inputs.nodes for j in sweep.directions(n)}
        is_complex = any(graph.any_complex(own.values()) for own in seeds.values())
        if inputs.arrays and (is_complex or sweep.is_wirtinger):
            raise UnsupportedError("An ode has no complex derivative by what an array in it holds.")
        is_few = len(inputs.roots) <= len(directions) and not graph.for_closed_forms
        if is_complex or (is_few and not inputs.arrays):
            self.weights = {n: sweep.tangents((1, n)) for n in inputs.roots}
            seeds, names = inputs.unit_seeds(), inputs.names()
        else:
            self.weights = {j: {j: ONE} for j in directions}
            seeds = inputs.with_factors(seeds | {n: sweep.known[n] for n in inputs.arrays})
            names = {j: f"_d{name}" for j, name in enumerate(graph.direction_names)}
        self.found = Sensitivities(graph, system, seeds, names)
        self.whole = ODE.of(graph, self.found.system)
        self.shifts = {j: [t] for j, t in sweep.tangents(system.end).items()}
        for j, tangent in sweep.tangents(system.first).items():
            self.shifts.setdefault(j, []).append(negate(tangent))

    def of_path(self, unknown: int, side: str) -> ElementTangents:
        graph, chain, system, found = self.graph, self.chain, self.system, self.found
        labels = [label for label in self.weights if (unknown, label) in found.reached]
        shifts = chain.totals(self.shifts) if system.unknowns[unknown].rate != ZERO else {}

        def at(position: Sequence[Edge]) -> Tangents:
            terms: dict[int, list[Edge]] = {}
            for label in labels:
                number, more = found.place_of(unknown, label)
                slope = PATH.at(graph, self.whole, number, side, [*position, *more])
                for j, weight in self.weights[label].items():
                    terms.setdefault(j, []).append(chain.times(slope, weight))
            if shifts:
                rate = _rate_at(graph, found.system, unknown, side, position)
                moved = graph.substitute([*shifts.values()], {system.index[1]: position[0]})
                for j, shift in zip(shifts, moved, strict=True):
                    terms.setdefault(j, []).append(chain.times(rate, shift))
            return chain.totals(terms)

        directions = {j for label in labels for j in self.weights[label]}.union(shifts)
        return ElementTangents(sorted(directions), at)


class _Backwards:
    """The transpose: the sensitivities by each input, weighted by the adjoints of the rows."""

    def __init__(self, sweep: Reverse, system: System) -> None:
        self.sweep, self.graph, self.chain, self.system = sweep, sweep.graph, sweep.chain, system
        self.inputs = inputs = Inputs(self.graph, system, sweep.active)
        self.found = Sensitivities(
            self.graph, system, inputs.unit_seeds(), inputs.names(), inputs.arrays
        )
        self.whole = ODE.of(self.graph, self.found.system)

    def send(self, received: Mapping[int, list]) -> None:
        for row, reads in received.items():
            self._send_to_inputs(row, reads)
            self._send_to_times(row, reads)

    def _total(self, terms: Sequence[tuple[Scatter, Edge]]) -> Edge:
        """Return the sum of each scatter's value times a slope, over all its loops."""
        chain, by_loops = self.chain, dict[tuple[Edge, ...], list[Edge]]()
        for scatter, slope in terms:
            by_loops.setdefault(scatter.loops, []).append(chain.times(scatter.value, slope))
        sums = [SUM.gated(chain, loops, chain.total(own)) for loops, own in by_loops.items()]
        return chain.total(sums) if sums else ZERO

    def _by(self, reads: Sequence[tuple], labels: Sequence[int], place: Edge | None = None) -> Edge:
        """Return the adjoint of a label, or that of a place among all the directions."""
        found, terms = self.found, []
        for unknown, side, scatter in reads:
            if own := [label for label in labels if (unknown, label) in found.reached]:
                number, more = found.place_of(unknown, own[0])
                position = [*scatter.position, *([place] if place else more)]
                terms.append((scatter, PATH.at(self.graph, self.whole, number, side, position)))
        return self._total(terms)

    def _send_to_inputs(self, row: int, reads: Sequence[tuple]) -> None:
        graph, found, inputs = self.graph, self.found, self.inputs
        read = {unknown for unknown, _, _ in reads}
        labels = sorted({label for unknown, label in found.reached if unknown in read})
        is_tabulated = (
            found.is_packed and labels and (inputs.arrays or any(s.loops for *_, s in reads))
        )
        if is_tabulated:  # One loop serves all the directions, and they lie on its lanes.
            (index,) = indices_over(graph, [found.count])
            each = Scatter((index,), (index,), self._by(reads, labels, index))
            table_at = ACCUMULATION.gated(self.chain, [found.count], [each])
        for label in labels:
            _, first = found.place_of(next(k for k in read if (k, label) in found.reached), label)
            if label not in inputs.arrays:
                adjoint = table_at(first) if is_tabulated else self._by(reads, [label])
                self.sweep.send(label, row, adjoint)
            elif is_tabulated:
                own = tuple(indices_over(graph, lengths := inputs.arrays[label]))
                adjoint = table_at([graph.add([*first, flattened(graph, own, lengths)])])
                self.sweep.send(label, row, Scatter(own, own, adjoint))
            else:
                own = tuple(found.elements[label])
                self.sweep.send(label, row, Scatter(own, own, self._by(reads, [label])))

    def _send_to_times(self, row: int, reads: Sequence[tuple]) -> None:
        sweep, graph, chain, system = self.sweep, self.graph, self.chain, self.system
        if sweep.active.isdisjoint([system.first[1], system.end[1]]):
            return
        terms = [
            (scatter, _rate_at(graph, self.found.system, unknown, side, scatter.position))
            for unknown, side, scatter in reads
            if system.unknowns[unknown].rate != ZERO
        ]
        total = self._total(terms)
        sweep.send_along(system.first, row, negate(total))
        if system.index[1] not in graph.scope(system.end[1]):
            sweep.send_along(system.end, row, total)
            return
        # The reader makes such an end the element of an array, at the row.
        for scatter, rate in terms:
            own = replace(
                scatter, position=scatter.position[:1], value=chain.times(scatter.value, rate)
            )
            sweep.send(graph.nodes[system.end[1]][1][0][1], row, own)


ODE, PATH = Solution("ode"), Path("path")
