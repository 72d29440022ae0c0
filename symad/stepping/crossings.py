"""Find the first moment of a step at which a trigger rises through zero.

Newton's method walks along the step from its start. It never passes the root of a trigger that
bends down, so one that only just reaches zero is not missed. Once a trigger has been seen above
zero, the search goes on within that bracket.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from ..lowering.integers import Int
from ..lowering.real import Real
from ..lowering.routines import larger, number_in, smaller
from .control import is_below, repeat, truth
from .extension import Extension
from .problem import Problem

_MOST_ROUNDS = 200
_LONGEST_STRIDE = 1 / 4  # of the step
# After this many rounds, Newton's method is taken to be slow. The walk then makes ever longer
# strides, and after twice as many a bracket is halved.
_PATIENCE = 10


class Crossing(NamedTuple):
    jump: Real  # its number, or -1 if there is none
    position: Real  # or the end of the step


class _Search(NamedTuple):
    probe: Real
    low: Real
    high: Real
    jump: Real
    least_stride: Real
    near_misses: Real
    is_done: Real


def first_crossing(
    problem: Problem, extension: Extension, first: Real, last: Real, sense: Real
) -> Crossing:
    """Positions are times multiplied by `sense`, which is 1 or -1, so that they always rise."""
    program, system, span = problem.program, problem.system, last - first
    triggers = [jump.trigger for jump in system.jumps]
    edges = [*triggers, *system.along_flow(problem.graph, triggers)]
    near = span * 1e-14 + larger(abs(first), abs(last)) * 4e-16

    def step(done: Int, now: _Search) -> list[_Search]:
        probe = now.probe
        fraction = probe.equals(last).choose(1, (probe - first) / span)
        found = problem.values(
            edges, {}, probe * sense, lambda k: extension.at(problem.offset(k, {}), fraction)
        )
        crossed, aims = number_in(program, -1), []
        for k in reversed(range(len(triggers))):
            value, slope = found[k], found[len(triggers) + k] * sense
            is_rising = slope > 0
            is_crossed = (value > 0) | (value.equals(0) & is_rising)
            crossed = is_crossed.choose(k, crossed)
            aims.append(
                is_rising.choose(probe - value / slope, is_crossed.choose(-math.inf, math.inf))
            )
        aim, is_crossed = smaller(number_in(program, math.inf), *aims), crossed > -1
        low, high = is_crossed.choose(now.low, probe), is_crossed.choose(probe, now.high)
        jump = is_crossed.choose(crossed, now.jump)
        is_near = abs(aim - probe) <= near
        misses = is_near.choose(now.near_misses + 1, now.near_misses)
        # A switch in time is met exactly, which tells whether a row of output is on it. Noise in
        # a state may never allow that, so the search then steps just past the root.
        is_settled = is_near & (misses > 1)
        is_found = is_crossed & (aim.equals(probe) | is_settled)
        is_done = is_found | (high - low <= (jump > -1).choose(near / 2, 0))
        aim = is_settled.choose(aim + near, aim)
        least = is_below(done, _PATIENCE).choose(0, larger(now.least_stride * 4, span * 1e-6))
        walked = larger(smaller(aim, probe + span * _LONGEST_STRIDE), probe + least)
        is_inside = (low < aim) & (aim < high) & is_below(done, 2 * _PATIENCE)
        narrowed = is_inside.choose(aim, low + (high - low) / 2)
        following = (jump > -1).choose(narrowed, smaller(walked, last))
        return [_Search(following, low, high, jump, least, misses, is_done)]

    zero = number_in(program, 0)
    start = _Search(first, first, last, number_in(program, -1), zero, zero, truth(program, False))
    rounds = problem.integer(_MOST_ROUNDS)
    (end,) = repeat(rounds, [start], step, lambda now: now.is_done, most_rounds=None)
    return Crossing(end.jump, end.high)
