"""A system in a program: its vectors, and the values of its edges at a time and a state."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from ..algebra.edges import Edge
from ..lowering.buffers import Table
from ..lowering.integers import Int, is_counted
from ..lowering.nodes import Lowering
from ..lowering.real import Real
from ..lowering.routines import evaluate
from .layout import Area, Member, Vector, areas_of
from .system import System

# It gives the value of an unknown, by number.
Reader = Callable[[int], Real]


class Problem:
    """`wanted` has the unknowns whose rows are read."""

    def __init__(self, lowering: Lowering, system: System, wanted: Collection[int]) -> None:
        self.lowering, self.system = lowering, system
        self.graph, self.program = lowering.graph, lowering.program
        self.settings = system.settings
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

    def looked_up(self, values: Sequence[float], position: Int) -> Real:
        return Real(self.program, *Table.of(self.program, np.array(values, float)).read(position))

    def _tabulate(self, area: Area) -> None:
        """Work out beforehand what the rates of a block need that varies with its member alone."""
        graph, system = self.graph, self.system
        varying = {system.time[1], *system.states}
        _, pending = graph.split(varying, [system.unknowns[k].rate for k in area.moving])
        directions = {n for _, n in system.directions}
        fixed = [
            n
            for n in pending
            if graph.nodes[n][0] in ("add", "mul", "select")
            if graph.scope(n) & directions and not is_counted(graph, (1, n))
        ]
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
        system, member = self.system, member or {}
        needed = {system.index[1]}.union(*(self.graph.scope(n) for _, n in edges))
        getters: dict[int, Callable] = {
            system.time[1]: lambda: time,
            system.index[1]: partial(self.integer, 0),
        }
        getters |= {n: partial(read, k) for k, n in enumerate(system.states) if read}
        getters |= {system.directions[d][1]: partial(member.get, d) for d in member}
        given = {n: get() for n, get in (getters | dict(more or {})).items() if n in needed}
        if area in self._tables:
            fixed, table = self._tables[area]
            first, inside = area.copy_of(member, len(fixed)), set(self.graph.split(given, edges)[0])
            given |= {n: table[first + area.stride * k] for k, n in enumerate(fixed) if n in inside}
        values = {n: x if isinstance(x, Int) else [x] for n, x in given.items()}
        return [value for (value,) in evaluate(self.lowering, values, edges)]

    def area_of(self, unknown: int) -> Area:
        return self.areas[self.system.places[unknown].block]

    def offset(self, unknown: int, member: Member, base: Int | int = 0) -> Int:
        area = self.area_of(unknown)
        return area.offset(member, area.positions[unknown], base)

    def reader(self, vector: Vector, member: Member, known: Mapping[int, Real]) -> Reader:
        """Return a reader of a member's unknowns in a vector, save for those that are `known`."""
        return cache(lambda k: known.get(k) or vector[self.offset(k, member)])
