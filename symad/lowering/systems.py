"""Solve several equations, or a complex one, by a damped Newton's method.

A step is taken if it shortens the next one, with both measured by the same Jacobian. That is
Deuflhard's natural monotonicity test, which no scaling of the equations can mislead. An attempt
that stalls is followed by others, from starts that are scattered ever more widely.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import reduce
from typing import NamedTuple

from .real import Real
from .routines import EPSILON, Variables, is_finite, larger, only_if, real_of, repeat, smaller

_ATTEMPTS, _MOST_STEPS, _MOST_HALVINGS = 24, 200, 30
# A step that is this much shorter than Newton's has stalled, and only so many may.
_SHORT, _MOST_SHORT = 2.0**-6, 12
_GOLDEN = (math.sqrt(5) - 1) / 2


class Linearised(NamedTuple):
    """A system at one point. Complex unknowns count as two reals."""

    step: Sequence[Real]
    # For each equation, the size of its residual, and that of the terms whose rounding is in it.
    residuals: Sequence[Real]
    sizes: Sequence[Real]
    # It gives the step from another point, by the Jacobian at this one.
    step_from: Callable[[Sequence[Real]], Sequence[Real]]


System = Callable[[Sequence[Real]], AbstractContextManager[Linearised]]


def _all(conditions: Sequence[Real]) -> Real:
    return reduce(Real.__and__, conditions)


def find_roots(system: System, starts: Sequence[Real]) -> list[Real]:
    """Return a solution near the starts, or else NaN for each unknown."""
    program, search = starts[0].program, Variables(found=0, spread=0)
    roots = [Variables(x=math.nan) for _ in starts]
    attempts = only_if(_all([*map(is_finite, starts)]), _ATTEMPTS)
    with repeat(program, attempts, search, *roots, until="found") as count:
        scattered = []
        for k, start in enumerate(starts):
            turns = real_of(count) * ((k + 2) ** 0.5 * _GOLDEN) + (k + 1) * _GOLDEN
            share = (turns - turns.call("floor")) * 2 - 1
            scattered.append(start + share * search.spread * start.equals(0).choose(1, abs(start)))
        is_found, found = _newton(system, scattered, real_of(count).equals(0))
        for root, x in zip(roots, found, strict=True):
            root.x = is_found.choose(x, math.nan)
        search.found, search.spread = is_found.choose(1, 0), larger(search.spread * 1.4, 0.125)
    return [root.x for root in roots]


def _newton(system: System, starts: Sequence[Real], is_given: Real) -> tuple[Real, list[Real]]:
    program, s = starts[0].program, Variables(done=0, found=0, damping=1, short=0)
    unknowns = [Variables(x=start, peak=abs(start)) for start in starts]
    with (
        repeat(program, _MOST_STEPS, s, *unknowns, until="done") as count,
        system(point := [u.x for u in unknowns]) as here,
    ):
        pairs = list(zip(unknowns, here.step, strict=True))
        has_step = _all([*map(is_finite, here.step)])
        top = larger(*(u.peak for u in unknowns))

        def is_step_below(relative: float, of_peak: float) -> Real:
            floors = (larger(u.peak, top * 2.0**-30) * of_peak for u in unknowns)
            limits = (abs(u.x) * relative + f for u, f in zip(unknowns, floors, strict=True))
            return _all([abs(d) <= most for d, most in zip(here.step, limits, strict=True)])

        rounded = zip(here.residuals, here.sizes, strict=True)
        is_zero = _all([(f <= size * (2 * EPSILON)) & is_finite(size) for f, size in rounded])
        # Where residuals have underflowed there is no step, and no root unless it was given.
        is_solved = is_zero & (has_step | (is_given & real_of(count).equals(0)))
        is_solved |= is_step_below(0, 2.0**-160)
        is_small = is_step_below(2.0**-28, 2.0**-48)
        damping, is_better = _damping(here, unknowns, s.damping, has_step & ~is_solved, is_small)
        # A small step that brings no gain is the residuals' own noise.
        is_solved |= is_small & ~is_better
        damping = is_solved.choose(1, damping)
        for u, (x, (_, d)) in zip(unknowns, zip(point, pairs, strict=True), strict=True):
            u.x = (is_solved & ~is_small).choose(x, x + d * damping)
            u.peak = larger(u.peak, abs(u.x))
        s.short += (damping < _SHORT).choose(1, 0)
        s.found, s.damping = is_solved.choose(1, 0), smaller(damping * 4, 1)
        s.done = (is_solved | ~is_better | (s.short > _MOST_SHORT)).choose(1, 0)
    return s.found > 0, [u.x for u in unknowns]


def _damping(
    here: Linearised, unknowns: Sequence[Variables], first: Real, is_wanted: Real, is_small: Real
) -> tuple[Real, Real]:
    """Return the share of Newton's step to take, and whether that brings a gain."""
    sizes = [
        larger(abs(u.x), u.peak * 2.0**-10, abs(d))
        for u, d in zip(unknowns, here.step, strict=True)
    ]
    top = larger(*sizes)
    weights = [1 / larger(size, top * 2.0**-100, 1e-300) for size in sizes]

    def length(step: Sequence[Real]) -> Real:
        scaled = [d * weight for d, weight in zip(step, weights, strict=True)]
        return reduce(Real.__add__, (d * d for d in scaled)).call("sqrt")

    whole, s = length(here.step), Variables(done=0, is_better=0, damping=is_small.choose(1, first))
    with repeat(first.program, only_if(is_wanted, _MOST_HALVINGS), s, until="done"):
        trial = [u.x + d * s.damping for u, d in zip(unknowns, here.step, strict=True)]
        is_better = length(here.step_from(trial)) < whole * (1 - s.damping * 0.25)
        s.is_better, s.done = is_better.choose(1, 0), (is_better | is_small).choose(1, 0)
        s.damping = is_better.choose(s.damping, s.damping * 0.5)
    return s.damping, s.is_better > 0
