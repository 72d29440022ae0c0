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
from ..lowering.routines import is_finite, is_nan, larger, number_in, smaller
from . import sizes, stiffness
from .control import is_below, repeat, truth, when
from .crossings import Crossing, first_crossing
from .explicit import Explicit
from .extension import Extension
from .jumps import Jumps
from .layout import Area, Member
from .method import Method, Request
from .problem import Problem
from .rosenbrock import Rosenbrock
from .rows import Cursor, Rows
from .sizes import Pace
from .stiffness import Choice

_FIRST_STEP = 0.0137  # of the whole span. A round share could fall in step with a periodic input.
_VECTORS_AT_ONCE = 4
_BELOW_ZERO, _ABOVE_ZERO = 10, 1e-12  # in absolute tolerances
_STRETCH = 1.01  # A step may be this much longer, to reach the end.
# As shares of the time itself: a step with no digits left, and one that is next to nothing.
_SHORTEST, _NEGLIGIBLE = 1e-15, 1e-12


class _Progress(NamedTuple):
    position: Real
    pace: Pace
    choice: Choice
    cursors: list[Cursor]  # one for each side
    stalls: Real  # how many jumps in a row have come with next to no time between them
    is_over: Real


class Solver:
    def __init__(self, problem: Problem, stand_ins: Sequence[Edge]) -> None:
        self.problem, self.program, system = problem, problem.program, problem.system
        self.program.vectors_at_once = max(self.program.vectors_at_once, _VECTORS_AT_ONCE)
        self.rows = rows = Rows(problem)
        self.is_dense, name = bool(system.jumps) or rows.count.known != 1, system.settings.method
        longest = (Rosenbrock if name == "stiff" else Explicit).tableau.dense
        self.extension = extension = Extension(problem, len(longest) if self.is_dense else 1)
        self.methods: list[Method] = [] if name == "stiff" else [Explicit(problem, extension)]
        self.methods += [] if name == "explicit" else [Rosenbrock(problem, extension, stand_ins)]
        self.jumps = Jumps(problem, extension) if system.jumps else None
        (first,), last = problem.values([system.first]), rows.last_time()
        self.sense = (last < first).choose(-1, 1)
        self.first, self.last = first * self.sense, last * self.sense
        self.span, self.never = self.last - self.first, truth(self.program, False)

    def run(self) -> None:
        problem, rows, zero = self.problem, self.rows, number_in(self.program, 0)
        for area in problem.areas:
            area.each_member(partial(self._start, area))
        is_ready = is_finite(self.span) & is_below(problem.integer(0), rows.count)
        if self.jumps:
            is_ready &= self.jumps.may_start(self.first * self.sense)
        start = _Progress(
            self.first,
            Pace(self.span * _FIRST_STEP, zero, zero),
            stiffness.first_choice(self.program),
            [rows.cursor(problem.integer(0))] * rows.sides,
            zero,
            ~is_ready,
        )
        most = problem.integer(problem.settings.max_steps)
        (end,) = repeat(most, [start], self._round, lambda now: now.is_over, most_rounds=None)
        for side, cursor in enumerate(end.cursors):
            rows.fail_from(side, cursor.row)

    def _start(self, area: Area, member: Member) -> None:
        problem = self.problem
        starts = [problem.system.unknowns[k].start for k in area.unknowns]
        for position, value in enumerate(problem.values(starts, member)):
            problem.state[area.offset(member, position)] = value

    def _round(self, done: Int, now: _Progress) -> list[_Progress]:
        first, scale = now.position, larger(abs(now.position), self.span * 1e-200)
        request, last = self._request(done, now, scale)
        when(request.follows_nan, (), self._lift)
        error, measure, power = self._attempt(request, now.choice)
        is_accepted, none = error <= 1, number_in(self.program, -1)

        def advance(_: Crossing, cursors: list[Cursor]) -> list:
            crossing = Crossing(none, last)
            if self.jumps:
                crossing = first_crossing(self.problem, self.extension, first, last, self.sense)
            return [crossing, self._advance(request, first, last, crossing, cursors)]

        crossing, cursors = when(is_accepted, [Crossing(none, first), now.cursors], advance)
        pace, stalls = sizes.following(now.pace, last - first, error, power), now.stalls
        is_stuck = ~is_accepted & (pace.size < scale * _SHORTEST)
        has_arrived = is_accepted & crossing.position.equals(self.last)
        if self.jumps:
            has_jumped = crossing.jump > -1
            # The step that a jump cut short says little of the next, least of all a last resort.
            pace = pace._replace(
                size=has_jumped.choose(larger(pace.size, now.pace.size), pace.size)
            )
            is_stalled = crossing.position - first < (abs(first) + self.span) * _NEGLIGIBLE
            stalls = has_jumped.choose(is_stalled.choose(stalls + 1, 0), stalls)
            is_stuck = (is_stuck & ~is_nan(error)) | (request.is_last_resort & ~has_jumped)
            is_stuck |= stalls > self.jumps.most_stalls
            has_arrived &= ~has_jumped
        choice = now.choice
        if self.methods[1:]:
            choice = stiffness.chosen(choice, error, measure, request.follows_nan)
        return [_Progress(crossing.position, pace, choice, cursors, stalls, has_arrived | is_stuck)]

    def _lift(self) -> None:
        """Set a state to zero if it has strayed just below, or has decayed to next to nothing.

        The NaN may have come from a power of it, which would keep every step short for good.
        """
        problem, area, system = self.problem, self.problem.areas[0], self.problem.system
        # One that a trigger watches is on its way across zero, and must not be stopped there.
        watched = set().union(*(problem.graph.scope(trigger[1]) for trigger, _ in system.jumps))
        atols = [system.places[k].atol * (system.states[k] not in watched) for k in area.moving]

        def lift(member: Member, position: Int) -> None:
            value = problem.state[offset := area.offset(member, position)]
            atol = problem.looked_up(atols, position)
            is_stray = (atol * -_BELOW_ZERO < value) & (value < atol * _ABOVE_ZERO)
            problem.state[offset] = is_stray.choose(0, value)

        area.each_element(len(area.moving), lift)

    def _request(self, done: Int, now: _Progress, scale: Real) -> tuple[Request, Real]:
        """Return what to attempt, and the position that it would reach."""
        first, size, follows_nan = now.position, now.pace.size, is_nan(now.pace.error)
        is_last_resort = is_interpolated = self.never
        if self.jumps:
            # A branch that is NaN beyond its switch, as sqrt(Max(y, 0)) is, stops every step short
            # of it. Once that is within rounding, a step of Euler's method can reach across.
            is_last_resort = follows_nan & (size < scale * (10 * _SHORTEST))
            size = is_last_resort.choose(scale * _NEGLIGIBLE, size)
        size = larger(smaller(size, self.problem.settings.max_step / _STRETCH), scale * _SHORTEST)
        last = (first + size * _STRETCH < self.last).choose(first + size, self.last)
        if self.jumps:
            is_interpolated = truth(self.program, True)
        elif self.is_dense:
            is_interpolated = now.cursors[0].time * self.sense < last
        is_probed = stiffness.is_probed(done) if self.methods[1:] else self.never
        time, h = first * self.sense, (last - first) * self.sense
        return Request(time, h, is_interpolated, is_probed, follows_nan, is_last_resort), last

    def _attempt(self, request: Request, choice: Choice) -> list[Real]:
        """Return the squares of the error and the stiffness, and the power of it that scales h."""

        def attempt(method: Method, time: Real, size: Real, _: Real) -> list[Real]:
            power = number_in(self.program, -0.5 / method.tableau.error_order)
            return [*method.attempt(request._replace(time=time, size=size)), power]

        # The time and the size go in where the outcome comes out, which keeps all work inside.
        found = [request.time, request.size, request.size]
        if not self.methods[1:]:
            return attempt(self.methods[0], *found)
        for method, is_chosen in zip(
            self.methods, (~choice.is_stiff, choice.is_stiff), strict=True
        ):
            found = when(is_chosen, found, partial(attempt, method))
        return found

    def _advance(
        self, request: Request, first: Real, last: Real, crossing: Crossing, cursors: list[Cursor]
    ) -> list[Cursor]:
        """Write the rows up to where the step ends or is cut, and move the state there."""
        problem, rows, has_jumped = self.problem, self.rows, crossing.jump > -1

        def fraction(position: Real) -> Real:
            return position.equals(last).choose(1, (position - first) / (last - first))

        def write(side: int, _: Int, cursor: Cursor) -> list[Cursor]:
            share = fraction(cursor.time * self.sense)
            rows.write(side, cursor.row, partial(self.extension.at, fraction=share))
            return [rows.cursor(cursor.row + 1)]

        def is_ahead(side: int, cursor: Cursor) -> Real:
            position = cursor.time * self.sense
            is_reached = position <= crossing.position
            if side:  # The row at the very start is the start, whatever happens then.
                is_reached &= ~(
                    has_jumped & position.equals(crossing.position) & (position > self.first)
                )
            return ~(
                is_reached & (has_jumped | ~request.is_last_resort) if self.jumps else is_reached
            )

        def move(area: Area, member: Member, position: Int) -> None:
            offset = area.offset(member, position)
            problem.state[offset] = self.extension.at(offset, share)

        moved = [
            repeat(rows.count, [cursor], partial(write, side), partial(is_ahead, side))[0]
            for side, cursor in enumerate(cursors)
        ]
        share = fraction(crossing.position) if self.jumps else None
        if self.jumps:
            self.jumps.note(
                has_jumped, request.is_last_resort.choose(0, fraction(crossing.position))
            )
        for area in problem.areas:
            area.each_element(len(area.moving), partial(move, area))
        if self.jumps:
            noted = request.is_last_resort.choose(first, crossing.position) * self.sense
            self.jumps.make(crossing.jump, noted, crossing.position * self.sense)
        return moved
