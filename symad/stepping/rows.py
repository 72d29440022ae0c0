"""The rows of a solution: its states at the times that were asked for."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ..lowering.buffers import Buffer
from ..lowering.integers import Int, all_of
from ..lowering.passes import range_of
from ..lowering.real import Real
from ..lowering.routines import number_in
from .control import repeat
from .layout import Area, Member, Vector
from .problem import Problem


class Cursor(NamedTuple):
    """The next row to write, and its time. That is NaN once there is none."""

    row: Int
    time: Real


class Rows:
    """A row at the very time of a jump has two sides: the states before it, and those after."""

    def __init__(self, problem: Problem) -> None:
        self.problem, program, system = problem, problem.program, problem.system
        self.count = range_of(problem.lowering, system.index)[1]
        self.sides = 2 if system.jumps else 1
        self.times = Buffer.allocate(program, [self.count + 1])

        def note(row: Int) -> None:
            (time,) = problem.values([system.end], more={system.index[1]: lambda: row})
            self.times.write([row], [time.signed])

        repeat(self.count, (), note)
        self.times.write([self.count], [program.constant(math.nan)])
        self.vectors = {
            area: Vector.allocate(self._row_size(area) * self.count * self.sides, is_scratch=False)
            for area in problem.areas
            if area.wanted
        }

    def _row_size(self, area: Area) -> Int:
        return area.copies * len(area.wanted)

    def last_time(self) -> Real:
        return Real(self.problem.program, *self.times.load([self.count - 1]))

    def cursor(self, row: Int) -> Cursor:
        return Cursor(row, Real(self.problem.program, *self.times.read(row)))

    def offset(
        self, area: Area, side: Int | int, row: Int, member: Member, column: Int | int
    ) -> Int:
        first = (self.count * side + row) * self._row_size(area)
        return first + area.copy_of(member, len(area.wanted)) + area.stride * column

    def write(self, side: int, row: Int, element: Callable[[Int], Real]) -> None:
        """`element` gives the value at an offset of the state."""
        # On lanes, a place that is the same for all points is much quicker to write to.
        row = self.problem.integer(0) if self.count.known == 1 else row

        def visit(area: Area, member: Member, column: Int) -> None:
            value = element(area.offset(member, column + area.positions[area.wanted[0]]))
            self.vectors[area][self.offset(area, side, row, member, column)] = value

        for area in self.vectors:
            area.each_element(len(area.wanted), partial(visit, area))

    def fail_from(self, side: int, first: Int) -> None:
        nan = number_in(self.problem.program, math.nan)
        repeat(self.count - first, (), lambda k: self.write(side, first + k, lambda _: nan))


class Column(NamedTuple):
    """One unknown's rows, as an array that is read like a `Buffer`. Several sides give a mean."""

    rows: Rows
    unknown: int
    sides: Sequence[int]

    @property
    def lengths(self) -> list[Int]:
        return [self.rows.count, *self.rows.problem.area_of(self.unknown).counts.values()]

    def load(self, position: Sequence[Int], is_safe: bool = False) -> list[int]:
        rows, program = self.rows, self.rows.problem.program
        area, (row, *rest) = rows.problem.area_of(self.unknown), position
        member, column = dict(zip(area.counts, rest, strict=True)), area.wanted.index(self.unknown)
        checks = [] if is_safe else list(map(Int.is_within, position, self.lengths))
        place = rows.vectors[area].memory, all_of(program, checks)
        first, *other = (
            Real(
                program,
                program.effect(
                    "read", *place, rows.offset(area, side, row, member, column).register
                ),
            )
            for side in self.sides[: rows.sides]
        )
        return [(first * 0.5 + other[0] * 0.5 if other else first).signed]
