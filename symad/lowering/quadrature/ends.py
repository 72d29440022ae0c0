"""Extrapolate the totals at successive depths of a leg, by Wynn's epsilon algorithm.

The algorithm would give a divergent integral a value too, and a pole just beyond the end the value
of one at the end. So it sees only falling terms, and only if the *probe*, a cell far closer to the
end, is as rough as those before it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...codegen.program import Program
from ..buffers import Buffer
from ..real import Real
from ..routines import EPSILON, Variables, is_finite, only_if, real_of, repeat
from .cells import Cell, Integrand, Sums, total

_COLUMNS, _MOST_TERMS = 13, 20  # of one table
_PATIENCE = 8  # depths without a better limit, where rounding grows with the depth
_WAVY = 8  # cells in one shell


class SoFar(NamedTuple):
    """The accepted cells: a leg's totals and their error, and the size of all legs."""

    totals: Sequence[Real]
    size: Real
    error: Real


class Step(NamedTuple):
    """What one depth offers to the table."""

    terms: Sequence[Real]
    size: Real
    is_due: Real
    is_rising: Real  # so that the table must start again
    is_powers: Real  # whether the terms' errors are powers of the width, which the table removes
    noise: Real  # A column whose changes grow beyond this has met a rising power.


class End:
    """One integrand's approach to the end of one leg."""

    def __init__(self, program: Program, integrand: Integrand) -> None:
        # `roughness` is the relative error of the last end cell, and `last_size` its size.
        s = self.state = Variables(roughness=0, last_size=0, is_singular=0, below=1)
        # The best limit so far has this error and size, and was found so many depths ago.
        self.best = Variables(error=math.inf, size=0, age=0, terms=0, stride=1, wait=0)
        self.limits = [Variables(value=0) for _ in range(integrand.width)]
        self.tables = [Buffer.allocate(program, [2, _COLUMNS]) for _ in self.limits]
        self.integrand, self.groups = integrand, [s, self.best, *self.limits]

    def error_of(self, cell: Cell, sums: Sums) -> Real:
        return sums.error

    def accept(self, is_accepted: Real, sums: Sums) -> None:
        """Take note of a cell that is added to the totals."""

    def is_stale(self, cell: Cell) -> Real:
        return self.best.age > cell.is_coarse.choose(_PATIENCE, 2 * _MOST_TERMS)

    def follow(self, cell: Cell, sums: Sums, is_deeper: Real, leg: SoFar) -> None:
        """Learn from the probe, or from an end cell that will be halved."""
        s, roughness = self.state, sums.error / sums.size
        is_rough = roughness > s.roughness * cell.is_coarse.choose(0.05, 0.005)
        is_singular = (is_rough | ~is_finite(sums.size)).choose(1, 0)
        s.is_singular = cell.is_probe.choose(is_singular, s.is_singular)
        is_rising = (sums.size > s.last_size * (1 - 1e-5)) & is_finite(sums.size)
        s.below = (cell.is_probe & is_rising).choose(cell.top, s.below)
        terms = [so_far + value for so_far, value in zip(leg.totals, sums.values, strict=True)]
        is_due = (s.is_singular > 0) & (cell.top <= s.below)
        step = Step(terms, leg.size + sums.size, is_due, is_rising, is_due, is_due.like(math.inf))
        self._extrapolate(is_deeper, self._step(cell, sums, is_deeper, leg, step), sums, leg.error)
        s.roughness = is_deeper.choose(roughness, s.roughness)
        s.last_size = is_deeper.choose(sums.size, s.last_size)

    def _step(self, cell: Cell, sums: Sums, is_deeper: Real, leg: SoFar, step: Step) -> Step:
        return step

    def _extrapolate(self, is_deeper: Real, step: Step, sums: Sums, error_so_far: Real) -> None:
        best = self.best
        best.terms = (is_deeper & (step.is_rising | sums.is_unseen)).choose(0, best.terms)
        best.wait -= is_deeper.choose(1, 0)
        count = only_if(is_deeper & step.is_due & (best.wait <= 0))
        with repeat(is_deeper.program, count, best, *self.limits):
            found = [
                _next_limit(*own, best.terms, step)
                for own in zip(self.tables, step.terms, strict=True)
            ]
            error = total([error for _, error in found]) + error_so_far * 1e-3
            is_best = error < best.error
            for limit, (value, _) in zip(self.limits, found, strict=True):
                limit.value = is_best.choose(value, limit.value)
            best.size, best.age = (
                is_best.choose(step.size, best.size),
                is_best.choose(0, best.age + 1),
            )
            best.error = is_best.choose(error, best.error)
            # Terms that shrink slowly are too much alike, so a new table takes them further apart.
            is_full = best.terms.equals(_MOST_TERMS)
            best.terms = is_full.choose(0, best.terms + 1)
            best.wait = best.stride = best.stride * is_full.choose(6, 1)


class WavyEnd(End):
    """An integrand that oscillates to infinity is faded out smoothly across the last shell.

    Once a shell has many waves, what they leave over falls faster than any power of their number.
    """

    def __init__(self, program: Program, integrand: Integrand) -> None:
        super().__init__(program, integrand)
        self.waves = Variables(cells=0, cells_before=0, change=math.inf, is_dying=0)
        self.shell = [Variables(faded=0, last=0) for _ in self.limits]
        self.groups += [self.waves, *self.shell]

    def error_of(self, cell: Cell, sums: Sums) -> Real:
        is_fading = cell.leg.is_far & ~cell.is_end & ~(self.waves.cells_before < _WAVY)
        # However smooth the rest looks, waves that are longer than all seen so far may begin in it.
        at_end = (cell.leg.is_far & cell.is_end).choose(sums.size * 5e-4, 0)
        return sums.error + is_fading.choose(sums.faded_error, at_end)

    def accept(self, is_accepted: Real, sums: Sums) -> None:
        self.waves.cells += is_accepted.choose(1, 0)
        for part, faded in zip(self.shell, sums.faded, strict=True):
            part.faded += is_accepted.choose(faded, 0)

    def _step(self, cell: Cell, sums: Sums, is_deeper: Real, leg: SoFar, step: Step) -> Step:
        s, waves, is_far = self.state, self.waves, cell.leg.is_far
        # Fading would give sin(x) an integral. That of a derivative is right, if the integral is.
        is_dying = sums.size * cell.top < s.last_size * (
            math.inf if self.integrand.is_derivative else 2.0**-12
        )
        waves.is_dying = cell.is_probe.choose(is_dying.choose(1, 0), waves.is_dying)
        terms = [so_far - part.faded for so_far, part in zip(leg.totals, self.shell, strict=True)]
        change = total(
            [abs(term - part.last) for term, part in zip(terms, self.shell, strict=True)]
        )
        is_due = (waves.is_dying > 0) & ~(waves.cells_before < _WAVY) & ~(waves.cells < 2 * _WAVY)
        noise = leg.size * 1e-13
        is_rising = ~is_due | ((change > waves.change * (1 - 1e-5)) & (change > noise))
        for term, part in zip(terms, self.shell, strict=True):
            part.faded, part.last = (
                is_deeper.choose(0, part.faded),
                is_deeper.choose(term, part.last),
            )
        waves.change = is_deeper.choose(change, waves.change)
        waves.cells_before = is_deeper.choose(waves.cells, waves.cells_before)
        waves.cells = is_deeper.choose(0, waves.cells)

        def either(far: Real, near: Real) -> Real:
            return (is_far & far) | (~is_far & near)

        return Step(
            [is_far.choose(*pair) for pair in zip(terms, step.terms, strict=True)],
            is_far.choose(leg.size, step.size),
            either(is_due, step.is_due),
            either(is_rising, step.is_rising),
            either(s.is_singular > 0, step.is_powers),
            is_far.choose(noise, step.noise),
        )


def _next_limit(table: Buffer, term: Real, earlier: Real, step: Step) -> tuple[Real, Real]:
    """Extend Wynn's table by a term. Return the limit that has moved least, and how far it has.

    The table has the last diagonal, and how far each entry moved when that was written.
    """
    program = term.program
    s = Variables(new=term, before=0, limit=term, error=math.inf, sign=1, is_sound=1)
    with repeat(program, _COLUMNS, s) as column:
        old, moved_before = (Real(program, *table.read(row, column)) for row in (0, 1))
        change = (real_of(column) < earlier).choose(s.new - old, math.nan)
        table.write([0, column], [s.new.signed])
        table.write([1, column], [abs(change).signed])
        error = abs(change) + moved_before + abs(s.new) * (4 * EPSILON)
        is_limit = (s.sign > 0) & (s.is_sound > 0)
        is_best = is_limit & (error < s.error)
        s.limit, s.error = is_best.choose(s.new, s.limit), is_best.choose(error, s.error)
        is_growing = is_limit & (abs(change) > moved_before) & (abs(change) > step.noise)
        s.is_sound = (is_growing | ~step.is_powers).choose(0, s.is_sound)
        s.new, s.before, s.sign = s.before + 1 / change, old, -s.sign
    return s.limit, s.error
