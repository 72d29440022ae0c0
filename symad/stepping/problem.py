"""A system in a program: its vectors, and the values of its edges at a time and a state."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any

from ..algebra.edges import CONDITIONS, Edge
from ..lowering.integers import Int, is_counted
from ..lowering.nodes import Lowering
from ..lowering.real import Real
from .layout import Area, Member, Vector, areas_of
from .system import System

# It gives the value of an unknown, by number.
Reader = Callable[[int], Real]


class Problem:
    """`inputs` are nodes that have been lowered already, with all that they need."""

    def __init__(
        self, lowering: Lowering, system: System, inputs: Sequence[int], wanted: Collection[int]
    ) -> None:
        self.lowering, self.system = lowering, system
        self.graph, self.program = lowering.graph, lowering.program
        self.settings, self._bound = system.settings, system.bound
        self._ready = set(self.graph.split((), [(1, n) for n in inputs])[0])
        self._numbers = {state: k for k, state in enumerate(system.states)}
        counts = [lowering.integer(self.graph.nodes[n][1][1]) for _, n in system.directions]
        self.areas = areas_of(system, counts, wanted, self.integer(0))
        lanes = max(area.lanes for area in self.areas)
        self.size = self.areas[-1].stop.pieces(lanes) * lanes
        self.state = Vector.allocate(self.size, is_scratch=False)
        self._tables: dict[Area, tuple[list[int], Vector]] = {}
        for area in self.areas:
            self._tabulate(area)

    def integer(self, value: int) -> Int:
        return Int.of(self.program, value)

    def _tabulate(self, area: Area) -> None:
        """Work out beforehand what the rates of a block need that varies with its member alone."""
        graph, system = self.graph, self.system
        varying = {system.time[1], *system.states}
        _, pending = graph.split(varying, [system.unknowns[k].rate for k in area.moving])
        directions, fixed = {n for _, n in system.directions}, []
        for number in dict.fromkeys(pending):
            is_real = not (graph.nodes[number][0] in CONDITIONS or is_counted(graph, (1, number)))
            if (
                is_real
                and graph.nodes[number][0] in ("add", "mul", "select")
                and graph.scope(number) & directions
            ):
                fixed.append(number)
        if not fixed:
            return
        table = Vector.allocate(area.copies * len(fixed), is_scratch=True)

        def fill(member: Member) -> None:
            for k, value in enumerate(self.values([(1, n) for n in fixed], member)):
                table[area.copy_of(member, len(fixed)) + area.stride * k] = value

        area.each_member(fill)
        self._tables[area] = fixed, table

    def values(
        self,
        edges: Sequence[Edge],
        member: Member | None = None,
        time: Real | None = None,
        read: Reader | None = None,
        area: Area | None = None,
        more: Mapping[int, Callable[[], Any]] | None = None,
    ) -> list[Real]:
        """Lower edges. `more` gives the values of further bound nodes, and is asked if need be."""
        graph, lowering, member = self.graph, self.lowering, member or {}
        inside, outside = graph.split(self._bound, edges)
        given: dict[int, Any] = {self.system.directions[d][1]: k for d, k in member.items()}
        given |= {n: read(self._numbers[n]) for n in inside if n in self._numbers and read}
        given |= {self.system.time[1]: time} if time else {}
        needed = set(inside)
        given |= {n: get() for n, get in (more or {}).items() if n in needed}
        if area in self._tables:
            fixed, table = self._tables[area]
            first = area.copy_of(member, len(fixed))
            given |= {n: table[first + area.stride * k] for k, n in enumerate(fixed) if n in needed}
        # Derivatives that were made for the solver may have inputs that the node itself has not.
        new = [(1, n) for n in outside if n not in self._ready]
        missing = [n for n in graph.split((), new)[0] if n not in self._ready]
        with lowering.local([*inside, *missing, *given]):
            if new:
                lowering.block(new, done=self._ready)
            for number, value in given.items():
                if isinstance(value, Int):
                    lowering.define_integer(number, value)
                else:
                    lowering.define(number, [value.signed])
            lowering.block(edges, self._bound, done=given)
            return [Real(self.program, lowering.value(edge)) for edge in edges]

    def area_of(self, unknown: int) -> Area:
        return self.areas[self.system.places[unknown].block]

    def offset(self, unknown: int, member: Member, base: Int | int = 0) -> Int:
        area = self.area_of(unknown)
        return area.offset(member, area.positions[unknown], base)

    def reader(self, vector: Vector, member: Member, known: Mapping[int, Real]) -> Reader:
        """Return a reader of a member's unknowns in a vector, save for those that are `known`."""
        return cache(lambda k: known.get(k) or vector[self.offset(k, member)])
