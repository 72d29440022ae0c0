"""What the explicit and the Rosenbrock method share in an attempt at a step.

The stages are a loop, so each method has just one copy of the rates. An attempt leaves the state
as it is, and writes the terms of its continuous extension.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial, reduce
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ..lowering.buffers import Table
from ..lowering.integers import Int
from ..lowering.real import Real
from ..lowering.routines import is_nan, larger, number_in
from .control import repeat, when
from .extension import Extension
from .layout import Area, Member, Vector
from .problem import Problem
from .tableaus import Row, Tableau

# With more unknowns than this in a block, the sums of its stages would not fit in registers.
_MOST_IN_REGISTERS = 24


class Request(NamedTuple):
    """What the driver asks of an attempt. All but the first two are conditions."""

    time: Real
    size: Real
    is_interpolated: Real
    is_probed: Real  # whether to measure the stiffness, if that costs extra
    follows_nan: Real
    is_last_resort: Real  # whether to make do with Euler's method


class Method:
    tableau: Tableau
    # Their rows combine the earlier stages. The first gives a stage's state.
    matrices: Sequence[Sequence[Row]]

    def __init__(self, problem: Problem, extension: Extension) -> None:
        self.problem, self.extension, self.program = problem, extension, problem.program
        self.areas = [area for area in problem.areas if area.moving]
        self.zero = number_in(self.program, 0)
        self.stages = Vector.allocate(problem.size * len(self.tableau.c), is_scratch=True)
        # What each matrix makes of the stage in hand, where that is not kept in registers.
        self._kept = [Vector.allocate(problem.size, is_scratch=True) for _ in self.matrices]
        self._errors = {area: Vector.allocate(area.copies, is_scratch=True) for area in self.areas}

    def attempt(self, request: Request) -> tuple[Real, Real]:
        """Return the square of the error over the tolerance, and that of `h*lambda`, or NaN."""
        raise NotImplementedError

    def model_state(self, *, is_moving: bool) -> dict[int, Real]:
        """Read the model's unknowns of one kind ahead of the stages, which then share work."""
        problem, area = self.problem, self.problem.areas[0]
        own = area.moving if is_moving else area.unknowns[len(area.moving) :]
        return {k: problem.state[problem.offset(k, {})] for k in own}

    # Stages

    def _sums(
        self, stage: Int, h: Real, places: Sequence[Callable[[Int], Int]]
    ) -> list[list[Real]]:
        """Return what each matrix makes of some elements. Each has its offset from a base."""
        program, problem = self.program, self.problem
        rows = list(zip(*self.matrices, strict=True))
        used = [[j for j in range(i) if any(row[j] for row in own)] for i, own in enumerate(rows)]
        starts, columns = (
            Table.of(program, np.array(own)).integer
            for own in ([0, *accumulate(map(len, used))], [j for own in used for j in own])
        )
        weights = [[m[i][j] for i, own in enumerate(used) for j in own] for m in self.matrices]

        def add(done: Int, *sums: list[Real]) -> list[list[Real]]:
            base = columns(entry := starts(stage) + done) * problem.size
            earlier = [self.stages[place(base)] for place in places]
            factors = (problem.looked_up(own, entry) for own in weights)
            return [
                [factor.call("fma", x, total) for x, total in zip(earlier, own, strict=True)]
                for factor, own in zip(factors, sums, strict=True)
            ]

        zeros = [[self.zero] * len(places)] * len(weights)
        slopes, *others = repeat(
            starts(stage + 1) - starts(stage), zeros, add, most_rounds=len(rows)
        )
        before = (problem.state[place(problem.integer(0))] for place in places)
        return [[x.call("fma", h, y) for x, y in zip(slopes, before, strict=True)], *others]

    def write_stage(
        self,
        request: Request,
        stage: Int,
        resting: Mapping[int, Real],
        finish: Callable[..., Sequence[Real]] | None = None,
    ) -> None:
        """`finish(area, member, rates, *other sums)` makes the stage, if that is not the rates."""
        problem, h = self.problem, request.size
        time = problem.looked_up(self.tableau.c, stage).call("fma", h, request.time)
        in_registers, moving = dict(resting), {k for area in self.areas for k in area.moving}

        def keep(offset: Int) -> None:
            for vector, (value,) in zip(
                self._kept, self._sums(stage, h, [offset.__add__]), strict=True
            ):
                vector[offset] = value

        def visit(area: Area, member: Member) -> None:
            places = [partial(area.offset, member, k) for k in range(len(area.moving))]
            own: dict[int, Real] = {}
            if len(places) > _MOST_IN_REGISTERS:
                sums = [[vector[place()] for place in places] for vector in self._kept[1:]]
            else:
                states, *sums = self._sums(stage, h, places)
                own = dict(zip(area.moving, states, strict=True))
                in_registers.update({} if area.counts else own)
                for k, value in own.items() if self._is_read_later(area) else ():
                    self._kept[0][problem.offset(k, member)] = value
            inner = problem.reader(self._kept[0], member, own | in_registers)
            outer = problem.reader(problem.state, member, resting)
            edges = [problem.system.unknowns[k].rate for k in area.moving]
            rates = problem.values(
                edges, member, time, lambda k: (inner if k in moving else outer)(k), area
            )
            found = finish(area, member, rates, *sums) if finish else rates
            for place, value in zip(places, found, strict=True):
                self.stages[place(stage * problem.size)] = value

        for area in self.areas:
            if len(area.moving) > _MOST_IN_REGISTERS:
                area.each_offset(keep)
            area.each_member(partial(visit, area))

    def _is_read_later(self, area: Area) -> bool:
        later = (other for other in self.areas if other.block > area.block)
        return bool(area.counts) and any(area.counts.keys() <= o.counts.keys() for o in later)

    # The end of an attempt

    def combiner(self, offset: Int) -> Callable[[Row], Real]:
        """Return a function that combines an element's stages by a row of weights."""
        stage = cache(lambda j: self.stages[offset + self.problem.size * j])

        def combined(weights: Row) -> Real:
            (weight, first), *rest = [(w, stage(j)) for j, w in enumerate(weights) if w]
            return reduce(
                lambda total, own: own[1].call("fma", own[0], total), rest, first * weight
            )

        return combined

    def mean_squares(
        self, area: Area, member: Member, rows: Sequence[Row], h: Real, *, is_first: bool
    ) -> list[Real]:
        """Return that of each row's combination of stages, times h and over the tolerances.

        The first such pass of an attempt also writes the increment.
        """
        system, state, count = self.problem.system, self.problem.state, len(area.moving)
        atols = [system.places[k].atol for k in area.moving]

        def add(position: Int, *totals: Real) -> list[Real]:
            combined = self.combiner(offset := area.offset(member, position))
            change = combined(self.tableau.dense[0]) * h if is_first else self.extension[0, offset]
            if is_first:
                self.extension[0, offset] = change
            atol = self.problem.looked_up(atols, position) if len(set(atols)) > 1 else atols[0]
            size = larger(abs((before := state[offset]) + change), abs(before))
            # An infinite change would have no weight, and pass. This makes that NaN.
            weight = h / size.call("fma", system.settings.rtol, atol) + (change - change)
            errors = (combined(row) * weight for row in rows)
            return [e.call("fma", e, total) for e, total in zip(errors, totals, strict=True)]

        totals = repeat(self.problem.integer(count), [self.zero] * len(rows), add)
        return [total * (1 / count) for total in totals]

    def error(self, h: Real, rows: Sequence[Row], judge: Callable[..., Real]) -> Real:
        """Return the worst that `judge` makes of any member's `mean_squares`."""

        def measure(area: Area, member: Member) -> None:
            squares = self.mean_squares(area, member, rows, h, is_first=True)
            self._errors[area][area.copy_of(member, 1)] = judge(*squares)

        def worse(area: Area, k: Int, worst: Real, total: Real) -> list[Real]:
            return [larger(worst, error := self._errors[area][k]), total + error]

        worst = total = self.zero
        for area in self.areas:
            area.each_member(partial(measure, area))
            worst, total = area.over_members([worst, total], partial(worse, area))
        return is_nan(total).choose(total, worst)

    def extend(self, request: Request) -> None:
        """Write the terms of the extension after the first, if they will be needed."""
        rows, terms = self.tableau.dense, self.extension.terms

        def write(area: Area, member: Member, position: Int) -> None:
            combined = self.combiner(offset := area.offset(member, position))
            for m in range(1, terms):
                term = combined(rows[m]) * request.size if m < len(rows) else self.zero
                self.extension[m, offset] = term

        def write_all() -> None:
            for area in self.areas:
                area.each_element(len(area.moving), partial(write, area))

        if terms > 1:
            when(request.is_interpolated, (), write_all)
