"""The solver's loop: choose a step and a method, attempt it, write rows, and make jumps.

It goes by *position*, which is time multiplied by 1 or -1 so that it always rises.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from ..algebra.edges import Edge
from ..lowering.integers import Int
from ..lowering.real import Real
from . import stiffness
from .control import (
    at_most,
    either,
    is_finite,
    larger,
    negation,
    number,
    repeat,
    smaller,
    truth,
    when,
)
from .crossings import Crossing, first_crossing
from .jumps import Jumps
from .layout import Area, Member
from .problem import Problem
from .rows import Cursor, Rows
from .steps import Explicit, Extension, Implicit, Method, Request
from .stiffness import Choice

_FIRST_STEP = 0.0137  # of the whole span. A round share could fall in step with a periodic input.
_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.9, 0.1, 10.0
# Steps below this share of the time itself have no digits left to control an error with.
_SHORTEST, _LAST_RESORT = 1e-15, 1e-12


class _Progress(NamedTuple):
    position: Real
    size: Real  # of the next attempt
    last_error: Real  # that of the attempt before, squared
    stalls: Real  # how many jumps in a row have come with next to no time between them
    is_over: Real


class Solver:
    def __init__(self, problem: Problem, stand_ins: Sequence[Edge]) -> None:
        self.problem, self.program, system = problem, problem.program, problem.system
        self.rows = rows = Rows(problem)
        self.is_dense = bool(system.jumps) or rows.count.known != 1
        name = system.settings.method
        kinds: list[type[Method]] = [Explicit] * (name != "stiff") + [Implicit] * (
            name != "explicit"
        )
        terms = max(len(kind.tableau.dense) for kind in kinds) if self.is_dense else 1
        self.extension = extension = Extension(problem, terms)
        self.methods = [
            Explicit(problem, extension)
            if kind is Explicit
            else Implicit(problem, extension, stand_ins)
            for kind in kinds
        ]
        self.jumps = Jumps(problem, extension) if system.jumps else None
        (first,) = problem.values([system.first])
        last = Real(self.program, *rows.times.load([rows.count - 1]))
        self.sense = (last < first).choose(-1, 1)
        self.first, self.last = first * self.sense, last * self.sense

    def run(self) -> None:
        problem, program, rows = self.problem, self.program, self.rows
        for area in problem.areas:
            area.each_member(partial(self._start, area))
        span, zero = self.last - self.first, number(program, 0)
        is_ready = is_finite(span) & Real(program, problem.integer(0).is_within(rows.count))
        if self.jumps:
            is_ready &= self.jumps.may_start(self.first * self.sense)
        progress = _Progress(self.first, span * _FIRST_STEP, zero, zero, negation(is_ready))
        choice = stiffness.first_choice(program, problem.settings.method == "stiff")
        cursors = [rows.cursor(problem.integer(0))] * rows.sides
        starts = [*progress, *choice, *(value for cursor in cursors for value in cursor)]
        finals = repeat(
            problem.integer(problem.settings.max_steps),
            starts,
            lambda done, *values: self._round(done, *self._parted(values)),
            lambda *values: self._parted(values)[0].is_over,
        )
        for side, cursor in enumerate(self._parted(finals)[2]):
            rows.fail_from(side, cursor.row)

    @staticmethod
    def _parted(values: Sequence) -> tuple[_Progress, Choice, list[Cursor]]:
        middle = len(_Progress._fields)
        end = middle + len(Choice._fields)
        cursors = list(map(Cursor, values[end::2], values[end + 1 :: 2]))
        return _Progress(*values[:middle]), Choice(*values[middle:end]), cursors

    def _start(self, area: Area, member: Member) -> None:
        problem = self.problem
        starts = [problem.system.unknowns[k].start for k in area.unknowns]
        for position, value in enumerate(problem.values(starts, member)):
            problem.state[area.offset(member, position)] = value

    def _round(self, done: Int, now: _Progress, choice: Choice, cursors: list[Cursor]) -> list:
        program, first, never = self.program, now.position, truth(self.program, False)
        follows_nan = negation(now.last_error.equals(now.last_error))
        scale = larger(abs(first), (self.last - self.first) * 1e-30)
        # A branch that is NaN beyond its switch, as sqrt(Max(y, 0)) is, stops every step short of
        # it. Once that is within rounding, a step of Euler's method can reach across.
        is_last_resort = (
            follows_nan & (now.size < scale * (10 * _SHORTEST)) if self.jumps else never
        )
        size = is_last_resort.choose(scale * _LAST_RESORT, now.size)
        size = larger(smaller(size, self.problem.settings.max_step), scale * _SHORTEST)
        last = (first + size * 1.01 < self.last).choose(first + size, self.last)
        is_interpolated = truth(program, bool(self.jumps))
        if self.is_dense and not self.jumps:
            is_interpolated = cursors[0].time * self.sense < last
        is_probed = stiffness.is_probed(done) if len(self.methods) > 1 else never
        request = Request(
            first * self.sense,
            (last - first) * self.sense,
            is_interpolated,
            is_probed,
            follows_nan,
            is_last_resort,
        )
        error, measure, power = self._attempt(request, choice)
        is_accepted = at_most(error, 1)

        def advance(_: Real, *values: Real) -> list:
            crossing = Crossing(number(program, -1), last)
            if self.jumps:
                crossing = first_crossing(self.problem, self.extension, first, last, self.sense)
            own = self._advance(request, first, last, crossing, self._parted_cursors(values[1:]))
            return [
                crossing.position,
                crossing.jump,
                *(value for cursor in own for value in cursor),
            ]

        unmoved = [first, number(program, -1), *(value for cursor in cursors for value in cursor)]
        position, jump, *rest = when(is_accepted, unmoved, advance)
        has_jumped = jump > -1 if self.jumps else never

        factor = ((error + 1e-100).call("rough_log") * power).call("exp") * _SAFETY
        most = at_most(now.last_error, 1).choose(_MOST_FACTOR, 1)
        factor = is_finite(error).choose(
            smaller(larger(factor, _LEAST_FACTOR), most), _LEAST_FACTOR
        )
        following = (last - first) * factor
        stalls, is_stuck = now.stalls, negation(is_accepted) & (following < scale * _SHORTEST)
        if self.jumps:
            # The step that a jump cut short says little of the next, least of all a last resort.
            following = has_jumped.choose(larger(following, now.size), following)
            is_stalled = position - first < (abs(first) + (self.last - self.first)) * _LAST_RESORT
            stalls = has_jumped.choose(is_stalled.choose(stalls + 1, 0), stalls)
            is_stuck &= error.equals(error)
            is_stuck = either(
                is_stuck, is_last_resort & negation(has_jumped), stalls > self.jumps.most_stalls
            )
        has_arrived = is_accepted & position.equals(self.last) & negation(has_jumped)
        if len(self.methods) > 1:
            choice = stiffness.chosen(choice, error, measure)
        progress = _Progress(position, following, error, stalls, either(has_arrived, is_stuck))
        return [*progress, *choice, *rest]

    @staticmethod
    def _parted_cursors(values: Sequence) -> list[Cursor]:
        return list(map(Cursor, values[::2], values[1::2]))

    def _attempt(self, request: Request, choice: Choice) -> list[Real]:
        """Return the squares of the error and the stiffness, and the power of it that scales h."""
        found = [request.time, request.size, request.size]

        def attempt(method: Method, time: Real, size: Real, _: Real) -> list[Real]:
            power = number(self.program, -0.5 / method.tableau.error_order)
            return [*method.attempt(request._replace(time=time, size=size)), power]

        if len(self.methods) == 1:
            return attempt(self.methods[0], *found)
        for method, is_chosen in zip(
            self.methods, (negation(choice.is_stiff), choice.is_stiff), strict=True
        ):
            found = when(is_chosen, found, partial(attempt, method))
        return found

    def _advance(
        self, request: Request, first: Real, last: Real, crossing: Crossing, cursors: list[Cursor]
    ) -> list[Cursor]:
        """Write the rows up to where the step ends or is cut, and move the state there."""
        problem, rows, has_jumped = self.problem, self.rows, crossing.jump > -1

        def fraction(position: Real) -> Real | None:
            return position.equals(last).choose(1, (position - first) / (last - first))

        def write(side: int, _: Int, row: Int, time: Real) -> Cursor:
            rows.write(side, row, partial(self.extension.at, fraction=fraction(time * self.sense)))
            return rows.cursor(row + 1)

        def is_ahead(side: int, row: Int, time: Real) -> Real:
            position = time * self.sense
            is_reached = at_most(position, crossing.position)
            if side:  # The row at the very start is the start, whatever happens then.
                is_waiting = (
                    has_jumped & position.equals(crossing.position) & (position > self.first)
                )
                is_reached &= negation(is_waiting)
            if self.jumps:
                is_reached &= either(has_jumped, negation(request.is_last_resort))
            return negation(is_reached)

        moved = [
            Cursor(*repeat(rows.count, cursor, partial(write, side), partial(is_ahead, side)))
            for side, cursor in enumerate(cursors)
        ]
        share = fraction(crossing.position) if self.jumps else None

        def move(area: Area, member: Member, position: Int) -> None:
            offset = area.offset(member, position)
            problem.state[offset] = self.extension.at(offset, share)

        if self.jumps:
            self.jumps.note(has_jumped, request.is_last_resort.choose(0, share))
        for area in problem.areas:
            area.each_element(len(area.moving), partial(move, area))
        if self.jumps:
            before = request.is_last_resort.choose(first, crossing.position) * self.sense
            self.jumps.make(crossing.jump, before, crossing.position * self.sense)
        return moved
