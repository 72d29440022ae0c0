"""Find where a smooth function first leaves a range of values."""

import math
from collections.abc import Callable

from .real import Real
from .roots import middle
from .routines import Variables, is_finite, is_nan, larger, only_if, real_of, repeat, smaller

_MOST_STEPS, _FARTHEST = 1 << 17, 1e60
# Given a place and the distance from the last one: the value, its slope, and a positive number if
# a narrow feature may lie between the two places.
Trace = Callable[[Real, Real], tuple[Real, Real, Real]]


def last_inside(trace: Trace, start: Real, end: Real, low: Real, high: Real) -> Real:
    """Return the last double from `start` on at which the value is from `low` to `high`.

    That is infinite if the value stays there until `end`, and NaN if it wavers too much to tell.
    A value that is NaN at the start is taken to be inside for as long as it stays NaN.
    """
    span = smaller(end - start, larger(abs(start), 1))
    end = smaller(end, _FARTHEST)
    s = Variables(done=0, x=start, value=math.nan, slope=math.nan, step=0, beyond=math.nan)
    s.halvings, s.found = 0, (start < end).choose(math.nan, math.inf)
    with repeat(start.program, only_if(start < end, _MOST_STEPS), s, until="done") as count:
        is_first, is_closing = real_of(count).equals(0), ~is_nan(s.beyond)
        x = is_closing.choose(middle(s.x, s.beyond, s.halvings > 8), smaller(s.x + s.step, end))
        value, slope, unseen = trace(x, step := x - s.x)
        is_inside = is_first | (is_nan(value) & is_nan(s.value))
        is_inside |= (low <= value) & (value <= high) & ~is_nan(s.value)
        # A step is short enough if the function is nearly straight, or bends too little to get out.
        change = value - s.value
        bend = abs(change - step * s.slope) + abs(change - step * slope)
        room = smaller(value - low, high - value, s.value - low, high - s.value)
        is_rough = (is_finite(bend) & (bend > larger(abs(change) * 0.5, room))) | (unseen > 0)
        is_short = is_closing | ~is_rough | (step <= larger(abs(x), span) * 2.0**-44)
        is_taken = is_short & is_inside
        s.beyond = (is_short & ~is_inside).choose(x, s.beyond)
        s.x, s.value = is_taken.choose(x, s.x), is_taken.choose(value, s.value)
        s.slope = is_taken.choose(slope, s.slope)
        s.step = is_first.choose(span * 2.0**-8, step * is_taken.choose(2, 0.5))
        s.step = larger(s.step, abs(s.x) * 2.0**-50)
        s.halvings += is_closing.choose(1, 0)
        has_closed = s.beyond - s.x <= larger(abs(s.x) * 2.0**-52, 1e-302)
        s.found = has_closed.choose(s.x, (s.x < end).choose(math.nan, math.inf))
        s.done = is_nan(s.found).choose(0, 1)
    return s.found
