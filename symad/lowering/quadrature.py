"""Adaptive quadrature of several integrands at once, with the 21-point Gauss-Kronrod rule.

A range is cut at zero, and each part into two *legs*, which run from its ends to its middle. A
leg is the interval from 0 to 1 in a variable t, with the end at 0, where doubles are densest. An
infinite end is at 1/t. Legs are halved into *cells*, depth first and towards the end, so a
position and a width are all that there is to remember.

At a singular end, the totals at successive depths are extrapolated by Wynn's epsilon algorithm.
Each integrand decides for itself which cells it accepts, so it has the same bits in any company.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ..codegen.program import Program
from .buffers import Buffer, Table
from .integers import Int
from .kronrod import RULE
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

# A cell's error is taken to be its difference from the 10-point rule, which is mostly far too
# much. It is measured against the integral of the integrand's size over the cell, or else over
# the whole range.
_OF_CELL, _OF_WHOLE, _OF_WHOLE_AT_END = 1e-10, 1e-12, 1e-14
_RESOLVED, _DEAD, _NOTHING = 1e-3, 1e-20, 1e-60
# An extrapolation ends at the first. A result whose error is beyond the second is NaN.
_EXTRAPOLATED, _WORST = 2e-12, 1e-8
_MOST_CELLS, _MOST_UNDEFINED = 1 << 16, 12  # for one integrand on one leg
# The narrowest cells: within a leg relative to their place, at its end, and at infinity. Much
# further out, a divergent integrand could overflow into zeros.
_NARROWEST, _AT_END, _AT_INFINITY, _IF_COSTLY = 2.0**-48, 2.0**-960, 2.0**-170, 2.0**-110
# When a leg has been halved to the first width, a cell of the second tells if its end is singular.
_PROBED_AT, _PROBE = 0.25, 2.0**-100
_COLUMNS, _MOST_TERMS = 13, 20  # of one epsilon table
_PATIENCE = 8  # depths without a better extrapolation, where rounding grows with the depth


class Place(NamedTuple):
    """Where to evaluate: at `anchor + offset`. The next nodes lie within `below` and `above`."""

    anchor: Real
    offset: Real
    below: Real
    above: Real
    is_far: Real  # 1 on a leg to infinity, and else 0


class Sample(NamedTuple):
    parts: Sequence[Real]
    size: Real  # of the terms whose rounding is in the value
    unseen: Real  # positive if a narrow feature may lie between this node and the next


class _Leg(NamedTuple):
    anchor: Real
    length: Real  # with a sign
    is_far: Real
    is_costly: bool


def integrate(
    samples: Callable[[Place], Sequence[Sample]],
    widths: Sequence[int],
    low: Real,
    high: Real,
    is_costly: bool,
) -> list[list[Real]]:
    """Return the parts of each integral, or NaN. `widths` says how many parts each has.

    If a sample `is_costly`, as an integral of its own is, a divergence is given up sooner.
    """
    program = low.program
    integrals = [_Integral(program, width, _MOST_CELLS >> 5 * is_costly) for width in widths]
    is_cut, is_rising = have_opposite_signs(low, high), low < high
    is_valid = ~is_nan(low) & ~is_nan(high)
    count = only_if(is_valid & ~low.equals(high), 2) + only_if(is_cut, 2)
    with repeat(program, count, *(group for i in integrals for group in i.lasting)) as number:
        near = is_cut.choose(0, (abs(low) < abs(high)).choose(low, high))
        far = is_cut.choose(
            (real_of(number) < 2).choose(high, low), near.equals(low).choose(high, low)
        )
        is_outer, is_bounded = real_of(number - number // 2 * 2) > 0, is_finite(far)
        length = is_bounded.choose(
            far * 0.5 - near * 0.5, larger(abs(near), 4).call("copysign", far)
        )
        is_turned = is_outer & is_bounded
        leg = _Leg(
            is_turned.choose(far, near),
            is_turned.choose(-length, length),
            is_outer & ~is_bounded,
            is_costly,
        )
        _run_leg(samples, integrals, leg)
    return [integral.result(is_rising.choose(1, -1), is_valid) for integral in integrals]


def _run_leg(
    samples: Callable[[Place], Sequence[Sample]], integrals: Sequence["_Integral"], leg: _Leg
) -> None:
    program = leg.anchor.program
    # The cell is from `top - width` to `top`. Where `probe` is positive, the probe comes first.
    s = Variables(done=0, top=1, width=1, probe=0)
    # Doubles cannot get as close to any other end as they can to zero.
    probed = leg.is_far.choose(_PROBE, larger(abs(leg.anchor / leg.length) * 2.0**-41, _PROBE))
    groups = [group for integral in integrals for group in integral.start_leg()]
    with repeat(program, _MOST_CELLS * len(integrals) + 2, s, *groups, until="done"):
        is_probe = s.probe > 0
        top, width = is_probe.choose(probed, s.top), is_probe.choose(probed, s.width)
        is_end = top.equals(width)
        least = is_end.choose(
            _IF_COSTLY if leg.is_costly else leg.is_far.choose(_AT_INFINITY, _AT_END),
            top * _NARROWEST,
        )
        cell = _Cell(
            top - width, top, is_end, is_end & leg.is_far, is_probe, width <= least, probed > _PROBE
        )
        sums = _apply_rule(samples, integrals, leg, cell)
        splits = [integral.judge(cell, own) for integral, own in zip(integrals, sums, strict=True)]
        is_split = reduce(Real.__or__, splits)
        s.probe = (is_split & is_end & width.equals(_PROBED_AT)).choose(1, 0)
        after = _widest_below(cell.bottom, width, ~is_split & ~is_end)
        s.width = is_probe.choose(s.width, is_split.choose(width * 0.5, after))
        s.top = (is_probe | is_split).choose(s.top, cell.bottom)
        s.done = reduce(Real.__or__, (i.on_leg.top > 0 for i in integrals)).choose(0, 1)
    for integral in integrals:
        integral.end_leg()


def _widest_below(top: Real, width: Real, is_wanted: Real) -> Real:
    """Return the width of the next cell, which is the largest power of two that divides `top`."""
    s = Variables(done=0, width=width, count=top / width)
    with repeat(top.program, only_if(is_wanted, 64), s, until="done"):
        is_even = (half := s.count * 0.5).call("floor").equals(half)
        s.done, s.width, s.count = is_even.choose(0, 1), is_even.choose(s.width * 2, s.width), half
    return s.width


class _Cell(NamedTuple):
    bottom: Real
    top: Real
    is_end: Real
    is_rest: Real  # whether it reaches to infinity
    is_probe: Real
    is_narrowest: Real
    is_coarse: Real  # whether the probe of its leg is limited by the spacing of doubles


class _Sums(NamedTuple):
    """What the rule gives for one integrand on one cell."""

    values: Sequence[Real]
    error: Real
    size: Real  # the integral of the value's size
    coarse: Real  # the size of the 10-point rule's result
    terms: Real
    is_unseen: Real


def _apply_rule(
    samples: Callable[[Place], Sequence[Sample]],
    integrals: Sequence["_Integral"],
    leg: _Leg,
    cell: _Cell,
) -> list[_Sums]:
    program, width = leg.anchor.program, cell.top - cell.bottom
    rule = Table.of(program, RULE)
    totals = [Variables(size=0, terms=0, unseen=0) for _ in integrals]
    parts = [[Variables(fine=0, coarse=0) for _ in integral.parts] for integral in integrals]
    # The end of an infinite leg has all the rest of the line, so its nodes look outwards only.
    outward = (leg.length < 0).choose(1e300, 0), (leg.length < 0).choose(0, 1e300)
    with repeat(program, len(RULE), *totals, *(p for own in parts for p in own)) as k:
        node, fine, coarse, gap = (
            Real(program, *rule.load([k, Int.of(program, j)], True)) for j in range(4)
        )
        t = node.call("fma", width, cell.bottom)
        # The offset and its slope by t, each over the leg's length.
        scaled = leg.is_far.choose(inverse := 1 / t, t)
        stretch = leg.is_far.choose(inverse * inverse, 1) * (abs(leg.length) * width)
        sides = (cell.is_rest.choose(own, gap * stretch) for own in outward)
        place = Place(leg.anchor, scaled * leg.length, *sides, leg.is_far.choose(1, 0))
        fine, coarse = fine * stretch, coarse * stretch
        for sample, total, own in zip(samples(place), totals, parts, strict=True):
            for value, part in zip(sample.parts, own, strict=True):
                part.fine = value.call("fma", fine, part.fine)
                part.coarse = value.call("fma", coarse, part.coarse)
                total.size = abs(value).call("fma", fine, total.size)
            total.terms = sample.size.call("fma", fine, total.terms)
            total.unseen += sample.unseen
    return [
        _Sums(
            [part.fine for part in own],
            _total([abs(part.fine - part.coarse) for part in own]),
            total.size,
            _total([abs(part.coarse) for part in own]),
            is_finite(total.terms).choose(total.terms, 0),
            total.unseen > 0,
        )
        for total, own in zip(totals, parts, strict=True)
    ]


def _total(terms: Sequence[Real]) -> Real:
    return reduce(Real.__add__, terms)


@dataclass
class _Integral:
    """The account of one integrand."""

    program: Program
    width: int
    most_cells: int

    def __post_init__(self) -> None:
        # `glimpsed` is a low guess at `size` from cells not yet accepted. `terms` is a first guess
        # at the integral of what has cancelled, so that mere rounding is not pursued.
        self.whole = Variables(error=0, size=0, glimpsed=0, terms=0)
        self.parts = [Variables(total=0) for _ in range(self.width)]
        self.lasting = [self.whole, *self.parts]

    def start_leg(self) -> list[Variables]:
        # All from `top` upwards is done. `roughness` is the last end cell's relative error.
        s = self.on_leg = Variables(top=(self.whole.error < math.inf).choose(1, 0), error=0)
        s.cells = s.undefined = s.roughness = s.is_singular = s.depths = s.stale = s.last_size = 0
        s.wait, s.stride, s.below = 0, 1, 1
        s.best_error, s.best_size, s.latest = math.inf, 0, math.inf
        self.leg_parts = [Variables(total=0, best=0) for _ in self.parts]
        self.tables = [Buffer.allocate(self.program, [2, _COLUMNS]) for _ in self.parts]
        return [self.whole, s, *self.leg_parts]

    def judge(self, cell: _Cell, sums: _Sums) -> Real:
        """Take a cell into account, and return whether it must be halved."""
        whole, s = self.whole, self.on_leg
        is_own = cell.top.equals(s.top) & ~cell.is_probe
        is_defined = is_finite(sums.size)
        is_first = is_own & is_defined & (cell.top - cell.bottom).equals(1)
        whole.terms += is_first.choose(sums.terms, 0)
        glimpse = (is_own & is_defined).choose(smaller(sums.size, sums.coarse) * 1e-3, 0)
        whole.glimpsed = larger(whole.glimpsed, glimpse)
        scale = larger(whole.size, whole.glimpsed)
        # What the rule has not resolved at all may be the foot of a peak, however small it looks.
        is_resolved = sums.error <= sums.size * _RESOLVED
        is_resolved |= cell.is_rest & (sums.size < s.last_size)
        share = is_resolved.choose(cell.is_end.choose(_OF_WHOLE_AT_END, _OF_WHOLE), _NOTHING)
        allowed = larger(
            sums.size * _OF_CELL,
            scale * share,
            larger(sums.terms, whole.terms) * (2 * EPSILON),
            1e-305,
        )
        is_good = is_defined & (sums.error <= allowed) & ~sums.is_unseen
        is_accepted = is_own & (is_good | (cell.is_narrowest & is_defined & ~cell.is_end))
        # Beyond where an integrand has died away, its formula may overflow into 0 times infinity.
        has_died = cell.is_end & ~is_defined & ~sums.is_unseen & (s.latest < scale * _DEAD)
        is_left = is_own & ~is_accepted & ~has_died

        self._follow_end(cell, sums, is_left & cell.is_end)

        s.cells += is_own.choose(1, 0)
        s.undefined += (is_left & ~is_defined & ~cell.is_end).choose(1, 0)
        is_given_up = is_left & (
            cell.is_narrowest
            | (s.cells > self.most_cells)
            | (s.undefined > _MOST_UNDEFINED)
            | (s.best_error <= larger(scale, s.best_size) * _EXTRAPOLATED)
            | (
                (s.stale > cell.is_coarse.choose(_PATIENCE, 2 * _MOST_TERMS))
                & (s.best_error <= s.best_size * _WORST)
            )
        )
        for part, value in zip(self.leg_parts, sums.values, strict=True):
            part.total += is_accepted.choose(value, 0)
        whole.size += is_accepted.choose(sums.size, 0)
        # What is left of a narrowest cell is unknown, to its full size.
        error = is_accepted.choose(is_good.choose(sums.error, sums.size), 0)
        s.error = is_given_up.choose(math.inf, s.error + error)
        s.top = is_given_up.choose(0, (is_own & ~is_left).choose(cell.bottom, s.top))
        s.latest = is_accepted.choose(sums.size * cell.top / (cell.top - cell.bottom), s.latest)
        return is_left & ~is_given_up

    def _follow_end(self, cell: _Cell, sums: _Sums, is_deeper: Real) -> None:
        """Learn from the probe, or from an end cell that will be halved."""
        s, roughness = self.on_leg, sums.error / sums.size
        # A pole just beyond the end looks like one at the end, until the probe is closer than it.
        is_rough = roughness > s.roughness * cell.is_coarse.choose(0.05, 0.005)
        is_singular = (is_rough | ~is_finite(sums.size)).choose(1, 0)
        s.is_singular = cell.is_probe.choose(is_singular, s.is_singular)
        # Wynn's algorithm would give a divergent integral a value, so it sees only falling terms.
        is_rising = (sums.size > s.last_size * (1 - 1e-5)) & is_finite(sums.size)
        s.below = (cell.is_probe & is_rising).choose(cell.top, s.below)
        s.depths = (is_deeper & (is_rising | sums.is_unseen)).choose(0, s.depths)
        s.wait -= is_deeper.choose(1, 0)
        is_due = (s.is_singular > 0) & (s.wait <= 0) & (cell.top <= s.below)
        self._extrapolate(is_deeper & is_due, sums)
        s.roughness = is_deeper.choose(roughness, s.roughness)
        s.last_size = is_deeper.choose(sums.size, s.last_size)

    def _extrapolate(self, is_wanted: Real, sums: _Sums) -> None:
        s = self.on_leg
        with repeat(self.program, only_if(is_wanted), s, *self.leg_parts):
            pairs = zip(self.tables, self.leg_parts, sums.values, strict=True)
            limits = [
                _next_limit(table, part.total + value, s.depths) for table, part, value in pairs
            ]
            error = _total([error for _, error in limits]) + s.error * 1e-3
            is_best = error < s.best_error
            for part, (limit, _) in zip(self.leg_parts, limits, strict=True):
                part.best = is_best.choose(limit, part.best)
            s.best_size = is_best.choose(self.whole.size + sums.size, s.best_size)
            s.best_error, s.stale = (
                is_best.choose(error, s.best_error),
                is_best.choose(0, s.stale + 1),
            )
            # Terms that shrink slowly are too much alike, so a new table takes them further apart.
            is_full = s.depths.equals(_MOST_TERMS)
            s.depths, s.stride = is_full.choose(0, s.depths + 1), s.stride * is_full.choose(6, 1)
            s.wait = s.stride

    def end_leg(self) -> None:
        s, whole = self.on_leg, self.whole
        is_extrapolated = s.best_error < s.error * 1e-2
        for part, own in zip(self.parts, self.leg_parts, strict=True):
            part.total += is_extrapolated.choose(own.best, own.total)
        whole.size = is_extrapolated.choose(larger(whole.size, s.best_size), whole.size)
        whole.error += (s.top > 0).choose(math.inf, is_extrapolated.choose(s.best_error, s.error))

    def result(self, sign: Real, is_valid: Real) -> list[Real]:
        whole = self.whole
        is_sound = whole.error <= larger(whole.size * _WORST, whole.terms * 1e-13, 1e-300)
        return [
            (is_sound & is_valid).choose((part.total * sign).unsigned_zero(), math.nan)
            for part in self.parts
        ]


def _next_limit(table: Buffer, term: Real, earlier: Real) -> tuple[Real, Real]:
    """Extend Wynn's table by a term. Return the limit that has moved least, and how far it has.

    The table has the last diagonal, and how far each entry moved when that was written.
    """
    program = term.program
    s = Variables(new=term, before=0, limit=term, error=math.inf, is_even=1)
    with repeat(program, _COLUMNS, s) as column:
        k = real_of(column)
        old, moved_before = (Real(program, *table.read(row, column)) for row in (0, 1))
        change = (k < earlier).choose(s.new - old, math.nan)
        table.write([0, column], [s.new.signed])
        table.write([1, column], [abs(change).signed])
        error = abs(change) + moved_before + abs(s.new) * (4 * EPSILON)
        is_best = (s.is_even > 0) & (error < s.error)
        s.limit, s.error = is_best.choose(s.new, s.limit), is_best.choose(error, s.error)
        s.new, s.before, s.is_even = s.before + 1 / change, old, -s.is_even
    return s.limit, s.error
