"""Make a jump: give the states their new values."""

from __future__ import annotations

import math
from functools import partial, reduce

from ..lowering.integers import Int
from ..lowering.real import Real
from .control import when
from .extension import Extension
from .layout import Area, Member, Vector
from .problem import Problem


class Jumps:
    """A trigger must rise through zero. If it is positive from the start, or a jump makes it so,
    it has no moment that could move, and the solution fails."""

    def __init__(self, problem: Problem, extension: Extension) -> None:
        self.problem, self.extension, self.jumps = problem, extension, problem.system.jumps
        self.triggers = [jump.trigger for jump in self.jumps]
        self.before = Vector.allocate(problem.size, is_scratch=True)
        # More jumps than this with no time between them will never end, as on a sliding surface.
        self.most_stalls = 20 + 2 * len(self.jumps)

    def _triggers(self, vector: Vector, time: Real) -> list[Real]:
        return self.problem.values(self.triggers, {}, time, self.problem.reader(vector, {}, {}))

    def may_start(self, time: Real) -> Real:
        return ~reduce(Real.__or__, (x > 0 for x in self._triggers(self.problem.state, time)))

    def note(self, has_jumped: Real, fraction: Real) -> None:
        """Keep the state from which a jump is made, at a fraction of the step."""

        def keep(area: Area, member: Member, position: Int) -> None:
            offset = area.offset(member, position)
            self.before[offset] = self.extension.at(offset, fraction)

        def keep_all() -> None:
            for area in self.problem.areas:
                area.each_element(len(area.unknowns), partial(keep, area))

        when(has_jumped, (), keep_all)

    def make(self, number: Real, noted: Real, time: Real) -> None:
        """Make the jump with this number, unless that is -1, from the state at the time `noted`."""
        problem, unknowns = self.problem, self.problem.system.unknowns

        def change(time: Real, area: Area, member: Member) -> None:
            changes = [
                (j, k, jump.states[k])
                for j, jump in enumerate(self.jumps)
                for k in area.unknowns
                if jump.states[k] != unknowns[k].state
            ]
            read = problem.reader(self.before, member, {})
            values = problem.values([edge for _, _, edge in changes], member, time, read, area)
            new = {k: problem.state[problem.offset(k, member)] for _, k, _ in changes}
            for (j, k, _), value in zip(changes, values, strict=True):
                new[k] = number.equals(j).choose(value, new[k])
            for k, value in new.items():
                problem.state[problem.offset(k, member)] = value

        def change_all(noted: Real, time: Real) -> list[Real]:
            earlier = self._triggers(problem.state, time)
            for area in problem.areas:
                area.each_member(partial(change, noted, area))
            pairs = zip(earlier, self._triggers(problem.state, time), strict=True)
            is_set_off = reduce(Real.__or__, ((b > 0) & (a < b) for a, b in pairs))
            for k in range(len(problem.areas[0].unknowns)):
                problem.state[k] = is_set_off.choose(math.nan, problem.state[k])
            return [noted, time]

        when(number > -1, [noted, time], change_all)
