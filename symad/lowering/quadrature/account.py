"""Decide which cells an integrand accepts, and add them up."""

import math

from ...codegen.program import Program
from ..real import Real
from ..routines import EPSILON, Variables, is_finite, larger, smaller
from .cells import Cell, Integrand, Sums
from .ends import End, SoFar, WavyEnd

# A cell's error is taken to be its difference from the 10-point rule, which is mostly far too
# much. It is measured against the integral of the integrand's size over the cell, or else over
# the whole range.
_OF_CELL, _OF_WHOLE, _OF_WHOLE_AT_END = 1e-10, 1e-12, 1e-14
_RESOLVED, _DEAD, _NOTHING = 1e-3, 1e-20, 1e-60
# An extrapolation ends at the first. A result whose error is beyond the second is NaN.
_EXTRAPOLATED, _WORST = 2e-12, 1e-8
_MOST_UNDEFINED = 12  # cells on one leg


class Account:
    def __init__(self, program: Program, integrand: Integrand, most_cells: int) -> None:
        self.program, self.integrand, self.most_cells = program, integrand, most_cells
        # `glimpsed` is a low guess at `size` from cells not yet accepted. `terms` is a first guess
        # at the integral of what has cancelled, so that mere rounding is not pursued.
        self.whole = Variables(error=0, size=0, glimpsed=0, terms=0)
        self.parts = [Variables(total=0) for _ in range(integrand.width)]
        self.lasting = [self.whole, *self.parts]

    def start_leg(self) -> list[Variables]:
        """Return what the leg's loop must carry."""
        # All from `top` upwards is done. `latest` is the last accepted size, as of a whole shell.
        top = (self.whole.error < math.inf).choose(1, 0)
        self.leg = Variables(top=top, error=0, cells=0, undefined=0, latest=math.inf)
        self.leg_parts = [Variables(total=0) for _ in self.parts]
        self.end = (WavyEnd if self.integrand.may_wave else End)(self.program, self.integrand)
        return [self.whole, self.leg, *self.leg_parts, *self.end.groups]

    def _is_good(self, cell: Cell, sums: Sums, scale: Real) -> Real:
        error = self.end.error_of(cell, sums)
        # What the rule has not resolved at all may be the foot of a peak, however small it looks.
        is_resolved = error <= sums.size * _RESOLVED
        is_resolved |= cell.is_end & cell.leg.is_far & (sums.size < self.end.state.last_size)
        share = is_resolved.choose(cell.is_end.choose(_OF_WHOLE_AT_END, _OF_WHOLE), _NOTHING)
        noise = larger(sums.terms, self.whole.terms) * (2 * EPSILON)
        allowed = larger(sums.size * _OF_CELL, scale * share, noise, 1e-305)
        return is_finite(sums.size) & (error <= allowed) & ~sums.is_unseen

    def judge(self, cell: Cell, sums: Sums) -> Real:
        """Take a cell into account, and return whether it must be halved."""
        whole, s, end, width = self.whole, self.leg, self.end, cell.top - cell.bottom
        is_own, is_defined = cell.top.equals(s.top) & ~cell.is_probe, is_finite(sums.size)
        whole.terms += (is_own & is_defined & width.equals(1)).choose(sums.terms, 0)
        glimpse = (is_own & is_defined).choose(smaller(sums.size, sums.coarse) * 1e-3, 0)
        whole.glimpsed = larger(whole.glimpsed, glimpse)
        is_good = self._is_good(cell, sums, larger(whole.size, whole.glimpsed))
        is_accepted = is_own & (is_good | (cell.is_narrowest & is_defined & ~cell.is_end))
        # Beyond where an integrand has died away, its formula may overflow into 0 times infinity.
        has_died = cell.is_end & ~is_defined & ~sums.is_unseen & (s.latest / whole.size < _DEAD)
        is_left = is_own & ~is_accepted & ~has_died

        totals = [part.total for part in self.leg_parts]
        end.follow(cell, sums, is_left & cell.is_end, SoFar(totals, whole.size, s.error))
        s.cells += is_own.choose(1, 0)
        s.undefined += (is_left & ~is_defined & ~cell.is_end).choose(1, 0)
        is_ended = is_left & (
            cell.is_narrowest
            | (s.cells > self.most_cells)
            | (s.undefined > _MOST_UNDEFINED)
            | (end.best.error <= end.best.size * _EXTRAPOLATED)
            | (end.is_stale(cell) & (end.best.error <= end.best.size * _WORST))
        )

        end.accept(is_accepted, sums)
        for part, value in zip(self.leg_parts, sums.values, strict=True):
            part.total += is_accepted.choose(value, 0)
        whole.size += is_accepted.choose(sums.size, 0)
        # What is left of a narrowest cell is unknown, to its full size.
        error = is_accepted.choose(is_good.choose(sums.error, sums.size), 0)
        s.error = is_ended.choose(math.inf, s.error + error)
        s.top = is_ended.choose(0, (is_own & ~is_left).choose(cell.bottom, s.top))
        s.latest = is_accepted.choose(sums.size * cell.top / width, s.latest)
        return is_left & ~is_ended

    def end_leg(self) -> None:
        s, whole, best = self.leg, self.whole, self.end.best
        is_extrapolated = best.error < s.error * 1e-2
        for part, own, limit in zip(self.parts, self.leg_parts, self.end.limits, strict=True):
            part.total += is_extrapolated.choose(limit.value, own.total)
        whole.size = is_extrapolated.choose(larger(whole.size, best.size), whole.size)
        whole.error += (s.top > 0).choose(math.inf, is_extrapolated.choose(best.error, s.error))

    def result(self, sign: Real, is_valid: Real) -> list[Real]:
        whole = self.whole
        is_sound = (
            is_valid
            & is_finite(whole.size)
            & (whole.error <= larger(whole.size * _WORST, whole.terms * 1e-13, 1e-300))
        )
        totals = ((part.total * sign).unsigned_zero() for part in self.parts)
        return [is_sound.choose(total, math.nan) for total in totals]
