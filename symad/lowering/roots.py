"""Solve one real equation, in three stages that are each slower and surer than the last.

First come a few steps of Newton's method. Then it starts again with a trust region, and with a
bracket as soon as it has one. If that finds nothing, a scan looks for changes of sign: inwards
from the ends of a finite bracket, or else outwards from the start. A change of sign at a pole or a
jump is no root.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from .real import Real
from .routines import (
    EPSILON,
    Variables,
    have_opposite_signs,
    is_finite,
    is_nan,
    larger,
    only_if,
    real_of,
    repeat,
    smaller,
)

_MOST_QUICK, _MOST_STEPS = 16, 300
# After this many steps a bracket is halved by exponents, and after the second only halved.
_PATIENCE, _LAST_NEWTON_STEP = 8, 60
_SCANNED = 256
_TINY = 1e-305
# The root is told from a plateau of zeros by the residual this far away, relative to its size.
_NEIGHBOUR = 2.0**-10


class Equation(NamedTuple):
    residual: Callable[[Real], Real]
    # It gives the residual, its slope, and the size of the terms whose rounding is in the residual.
    linearised: Callable[[Real], tuple[Real, Real, Real]]


class _Range(NamedTuple):
    low: Real
    high: Real
    unit: Real  # the size that the unknown is taken to have

    def clip(self, x: Real) -> Real:
        return smaller(larger(x, self.low), self.high)


def find_root(equation: Equation, start: Real, low: Real, high: Real) -> Real:
    """Return a root between two ends, which may be infinite, or else NaN.

    An infinite start stands for none.
    """
    program, is_valid = start.program, ~is_nan(low) & ~is_nan(high) & ~is_nan(start)
    low, high = smaller(low, high), larger(high, low)
    is_closed = is_finite(low) & is_finite(high)
    inward = is_finite(low).choose(low + larger(abs(low), 1), high - larger(abs(high), 1))
    start = ((low <= start) & (start <= high) & is_finite(start)).choose(
        start, is_closed.choose(low * 0.5 + high * 0.5, is_finite(inward).choose(inward, 0))
    )
    within = _Range(low, high, larger(abs(start), 1))
    # The last sample on this round's side and on the other, and the one with the least residual.
    scan = Variables(root=_quickly(equation, within, start, is_valid), side=-1)
    scan.found, scan.least, scan.best = is_nan(scan.root).choose(0, 1), math.inf, start
    scan.x = scan.f = scan.other_x = scan.other_f = math.nan
    scan.reach = start.equals(0).choose(1, abs(start)) * 2.0**-8
    with repeat(program, only_if(is_valid, _SCANNED + 1), scan, until="found") as count:
        k = real_of(count)
        is_first, is_last = k.equals(0), k.equals(_SCANNED)
        inset = real_of(count // 2) * (high * (1 / (_SCANNED - 2)) - low * (1 / (_SCANNED - 2)))
        x = is_closed.choose(
            (scan.side < 0).choose(low + inset, high - inset),
            within.clip(is_first.choose(start, start + scan.side * scan.reach)),
        )
        f = equation.residual(x := is_last.choose(scan.best, x))
        has_crossed = have_opposite_signs(f, scan.f) & ~is_last
        is_new_ground = is_nan(scan.f) & ~is_nan(f) & ~(is_closed & is_first)
        is_between = have_opposite_signs(start - x, start - scan.x)
        first = has_crossed.choose(is_between.choose(start, x * 0.5 + scan.x * 0.5), x)
        scan.root = _newton(
            equation,
            within,
            has_crossed | is_new_ground | f.equals(0) | is_last,
            first,
            *(has_crossed.choose(own, math.nan) for own in (x, f, scan.x)),
        )
        scan.found = is_nan(scan.root).choose(0, 1)
        is_best = (abs(f) < scan.least) & ~f.equals(0)
        scan.least, scan.best = is_best.choose(abs(f), scan.least), is_best.choose(x, scan.best)
        # A zero that is no root has no sign to compare with.
        x, f = f.equals(0).choose(scan.x, x), f.equals(0).choose(scan.f, f)
        scan.x, scan.other_x = is_first.choose(x, scan.other_x), x
        scan.f, scan.other_f = is_first.choose(f, scan.other_f), f
        scan.side = -scan.side
        scan.reach *= (k < 140).choose(1.14, (k < 200).choose(3, 2e4))
    return scan.root


def _quickly(equation: Equation, within: _Range, start: Real, is_wanted: Real) -> Real:
    """Return a simple root that a few damped steps reach, or NaN. Most roots need no more."""
    s = Variables(done=0, trial=start, x=math.nan, f=math.inf, slope=math.nan)
    with repeat(start.program, _MOST_QUICK, s, until="done"):
        t = s.trial
        f, slope, size = equation.linearised(t)
        step, moved, steepness = -f / slope, abs(t - s.x), abs(slope * t)
        # The error after this step follows from how the slope changed over the last.
        is_exact = step * step * abs(slope - s.slope) <= steepness * moved * (EPSILON / 4)
        is_exact &= abs(step) <= smaller(moved * 2.0**-8, abs(t) * 2.0**-26)
        s.done = (is_exact & (size * 2.0**-30 <= steepness)).choose(1, 0)
        is_better = (abs(f) <= s.f) | is_exact
        ahead = within.clip(t + smaller(larger(step, -within.unit), within.unit))
        s.trial = is_better.choose(ahead, (t + s.x) * 0.5)
        for name, value in {"x": t, "f": abs(f), "slope": slope}.items():
            setattr(s, name, is_better.choose(value, getattr(s, name)))
    return ((s.done > 0) & is_wanted).choose(s.trial, math.nan)


def _newton(
    equation: Equation, within: _Range, is_wanted: Real, first: Real, x: Real, f: Real, far: Real
) -> Real:
    """Return a root or NaN. The sign changes between `x` and `far`, unless those are NaN."""
    # `x` is the last point that was accepted, and `step` is Newton's step from there.
    s = Variables(done=0, root=math.nan, trial=first, x=x, f=f, far=far, step=math.nan)
    s.radius, s.stretch, s.slope, s.doubted = within.unit, 1, math.nan, math.nan
    with repeat(x.program, only_if(is_wanted, _MOST_STEPS), s, until="done") as count:
        t = s.trial
        f, slope, size = equation.linearised(t)
        step, moved, noise = -f / slope, t - s.x, size * (2 * EPSILON)
        has_crossed = have_opposite_signs(f, s.f)
        far = has_crossed.choose(s.x, s.far)
        is_bracketed, scale = ~is_nan(far), larger(abs(t), within.unit)
        is_zero = (abs(f) <= noise) & is_finite(f)
        is_checking = ~is_nan(s.doubted)
        is_flat = is_zero & ~is_bracketed & ~(noise < abs(slope) * scale * _NEIGHBOUR)
        is_accepted = ~is_nan(f) & ~is_flat & ~is_checking & (is_bracketed | ~(abs(f) > abs(s.f)))

        # At a pole the step points away from the change of sign.
        is_inward = ~have_opposite_signs(step, far - t) & is_finite(slope)
        gain = smaller(abs(step), abs(t) * 2.0**-30, abs(moved) * 2.0**-12)
        # Where the slope hardly changes, the error after so short a step is below rounding.
        has_converged = (
            is_inward & (abs(step) <= gain) & (abs(slope - s.slope) < abs(slope) * 2.0**-12)
        )
        has_collapsed = abs(far - t) <= larger(abs(t) * EPSILON, 4 * _TINY)
        is_pinned = has_collapsed & is_inward & (abs(step) <= scale * 2.0**-26)
        # Steps of a few doubles that face each other have a root of even order between them.
        is_pinned |= (
            have_opposite_signs(step, moved)
            & have_opposite_signs(step, s.step)
            & (larger(abs(moved), abs(step), abs(s.step)) <= abs(t) * (4 * EPSILON))
            & is_inward
        )
        is_polished = abs(step) <= larger(abs(t) * 2.0**-30, abs(moved) * 0.5)
        here = within.clip((is_polished & ~has_collapsed).choose(t + step, t))
        is_root = (is_zero & ~is_flat & ~is_checking) | (is_accepted & (has_converged | is_pinned))
        # A root of even order has no change of sign: its residual just stops falling.
        is_lowest = ~is_accepted & ~is_bracketed & (abs(s.step) <= abs(s.x) * (4 * EPSILON))
        s.root = (is_checking & (abs(f) > noise * 4)).choose(
            s.doubted, is_root.choose(here, (is_lowest & ~is_nan(f)).choose(s.x, math.nan))
        )

        step = is_finite(slope).choose(step, step.like(math.inf).call("copysign", step))
        stretch = _stretch(moved / (s.step - step), s.stretch)
        stride = is_nan(step).choose(math.inf, step * stretch)
        length = larger(abs(stride), abs(t) * EPSILON)
        ahead = t + length.call("copysign", stride)
        is_useful = (
            have_opposite_signs(ahead - t, ahead - far)
            & (~(length > abs(moved) * 0.9) | (stretch > 1))
            & (real_of(count) < _LAST_NEWTON_STEP)
        )
        onward = is_bracketed.choose(
            is_useful.choose(ahead, middle(t, far, real_of(count) > _PATIENCE)),
            within.clip(t + smaller(length, s.radius).call("copysign", stride)),
        )
        # Many residuals are defined on one side of zero only.
        back = have_opposite_signs(t, s.x).choose(0, s.x * 0.5 + t * 0.5)
        is_doubted = is_flat & ~is_checking
        beside = t + (scale * _NEIGHBOUR).call("copysign", is_nan(moved).choose(1, moved))
        s.trial = is_accepted.choose(onward, is_doubted.choose(beside, back))
        s.doubted = is_doubted.choose(t, math.nan)
        grown = (length > s.radius).choose(s.radius * larger(s.radius / within.unit, 4), s.radius)
        s.radius = is_accepted.choose(grown, abs(back - s.x))
        for name, value in {
            "x": t,
            "f": f,
            "slope": slope,
            "step": step,
            "stretch": stretch,
        }.items():
            setattr(s, name, is_accepted.choose(value, getattr(s, name)))
        s.far = is_accepted.choose(far, s.far)
        is_stuck = s.trial.equals(t) | s.trial.equals(s.x) | ~is_finite(s.trial)
        s.done = (~is_nan(s.root) | is_stuck | (has_collapsed & is_accepted)).choose(1, 0)
    return s.root


def _stretch(order: Real, before: Real) -> Real:
    """Return what to multiply Newton's step by, given the root's order as two steps suggest it.

    Steps that do not shrink, as on the slope of an exponential, are made longer each time.
    """
    most = larger(before, 1) * 4
    is_plain = (abs(order - 1) < 0.25) | (abs(order) < 0.1) | is_nan(order)
    return is_plain.choose(1, (abs(order) > most).choose(most, (order > 0).choose(order, 1)))


def middle(a: Real, b: Real, by_exponents: Real) -> Real:
    """Halving by exponents closes any bracket of doubles in about 64 steps."""
    small, large = larger(smaller(abs(a), abs(b)), _TINY), larger(abs(a), abs(b))
    geometric = (small.call("sqrt") * large.call("sqrt")).call("copysign", a + b)
    is_straddling = have_opposite_signs(a, b)
    return (by_exponents & (is_straddling | (large > small * 4))).choose(
        is_straddling.choose(0, geometric), a * 0.5 + b * 0.5
    )
