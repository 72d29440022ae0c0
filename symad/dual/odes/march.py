"""Go from step to step and from switch to switch, and note the rows on the way.

The rates are evaluated as the user wrote them, so no step may reach over a switch. A step stops
just short of one instead, and its polynomial is followed a little beyond its end.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...constructs.odes import Ode
from ..frames import Frame
from ..loops import TooManyTerms
from ..number import Dual, primal, with_primal
from ..primals import Number
from .body import Body
from .collocation import DEGREE, Piece, collocated
from .parts import Parts, mapped, numbers_of, order_of, parts_of
from .switches import ZERO, Switch, switches_of

_REACH, _AIM = 1.03, 0.985  # of a step: how far it is followed, and how near a switch it is to end
_JUST_AFTER = 1e-9  # of a step: where the sides that it starts on are taken
_SAMPLES, _MOST_TURNS = 128, 4
_TIE = 1e-11  # of the span
_MOST_STALLS = 30
# In units of one part of one node of the rates, at all of a step's times. It takes about a minute.
_MOST_WORK = 15_000_000


class Row(NamedTuple):
    states: Parts
    allowed: Parts  # how far off a solver with the ode's own tolerances may be, as an estimate


class March:
    def __init__(self, node: Ode, frame: Frame, time: Number, start: Sequence[Number]) -> None:
        self.node, self.plain = node, Body(node, frame, has_tangents=False)
        self.dual = Body(node, frame, has_tangents=True)
        self.switches, may_hide = switches_of(node.rates, node.bound, frame.tree)
        self.triggers = len(self.switches)  # where those of the jumps begin
        self.switches += [Switch(trigger, ZERO) for trigger, _ in node.jumps]
        self.doubt = "the rates of an ode may hide switches from dual numbers" * may_hide
        self.failure = ""
        self.time, self.state = time, parts_of(start)
        self.rtol, self.atol = node.settings.rtol, np.array(node.atols)
        self.peaks = mapped(np.abs, self.state)
        # Two errors that the solution carries along, to which each step adds a tolerance.
        self.shadows, self.growth = np.zeros((len(start), 2)), 1.0
        self._signs = np.random.default_rng(0)

    def rows(self, times: Sequence[Number]) -> list[Row]:
        """Return the rows, up to where the solution fails."""
        rows: list[Row] = []
        first, last = primal(self.time), primal(times[-1])
        self.span = span = last - first or 1e-9 * max(abs(first), 1)
        size, stalls = span / 16, 0
        while len(rows) < len(times):
            now = primal(self.time)
            if not abs(size) > 1e-15 * abs(now) + 1e-30 * abs(span) or stalls > _MOST_STALLS:
                why = (
                    "switches without end"
                    if stalls > _MOST_STALLS
                    else "blows up or is not defined"
                )
                self.failure = f"the solution of an ode {why} at the time {now:.6g}"
                break
            size = min(
                abs(size),
                max(abs(last - now), _TIE * abs(span)) * _AIM,
                self.node.settings.max_step,
            )
            size = np.copysign(size, span).item()
            piece, error = self._attempt(size)
            factor = min(max(0.8 * max(error, 1e-30) ** (-1 / DEGREE), 0.2), 4)
            crossing = self._crossing(piece) if piece else None
            if piece is None or not error <= 1:
                size *= (
                    0.3
                    if piece is None
                    else min(factor, crossing[1] * _AIM if crossing and crossing[1] > 0.05 else 1)
                )
                continue
            which, fraction = crossing or (None, _REACH if (last - now) / size < _REACH else 1.0)
            if 0 < fraction < 1 - 1e-7 and abs(fraction * size) > _TIE * abs(span):
                size *= fraction * _AIM
                continue
            moment = self._moment(piece, which, fraction) if which is not None else fraction
            self._account(piece)
            self._note_rows(piece, moment, which, times, rows, first)
            self.time, self.state = self.time + size * moment, piece.at(moment)
            if which is not None and which >= self.triggers:
                new = self.node.jumps[which - self.triggers][1]
                self.state = parts_of(self.dual.at(new, self.time, numbers_of(self.state)))
            if which is not None:
                stalls = (stalls + 1) * (abs(fraction * size) < 10 * _TIE * abs(span))
            size = size * factor if which is None else max(size * factor, span / 16, key=abs)
        return rows

    def _allowed(self, path: tuple, *sizes: np.ndarray) -> np.ndarray:
        return self.atol + self.rtol * np.max([self.peaks.get(path, 0 * self.atol), *sizes], axis=0)

    def _attempt(self, size: float) -> tuple[Piece | None, float]:
        """A step is held to a hundredth of the ode's tolerance, all along its length."""
        work = (self.plain.evaluations + self.dual.evaluations) * (len(self.state) + 10)
        if (
            work * 10 * len(self.atol) + self.dual.evaluations * len(self.atol) ** 3 / 10
            > _MOST_WORK
        ):
            raise TooManyTerms("an ode takes too many steps for dual numbers")
        now = np.abs(self.state[()])
        allowed = (self.atol + self.rtol * now) / 100 + 1e-14 * now
        piece = collocated(self.plain, self.dual, self.time, size, self.state, allowed)
        if piece is None:
            return None, np.inf
        error = 0.0
        for path, tail in piece.tails().items():
            own = np.abs(piece.series[path]).max(axis=0) + np.abs(self.state.get(path, 0))
            # Tangents are small differences of what the other states' are, as often as not.
            scale = np.maximum(own, self.peaks.get(path, 0) if path else 0)
            bound = (self.atol + self.rtol * scale) / (10 if path else 100) + 1e-13 * scale
            error = max(np.nan_to_num(tail / bound, nan=np.inf).max(), error)
        if self.switches and error <= 1:  # Samples must be able to follow each argument.
            rises = np.diff(self._arguments(piece, np.linspace(0, 1, _SAMPLES)), axis=0)
            is_plain = np.abs(rises) > 1e-3 * self.atol.min()
            turns = (rises[1:] * rises[:-1] < 0) & is_plain[1:] & is_plain[:-1]
            error = np.inf if turns.sum(axis=0).max() > _MOST_TURNS else error
        return piece, float(error)

    # Switches

    def _arguments(self, piece: Piece, fractions: np.ndarray) -> np.ndarray:
        times = primal(piece.time) + piece.size * fractions[:, None]
        trees = [switch.argument for switch in self.switches]
        return self.plain.along(trees, {(): times}, {(): piece.sampled(fractions)})[()]

    def _sides(self, piece: Piece, fractions: np.ndarray) -> np.ndarray:
        columns = zip(self.switches, self._arguments(piece, fractions).T, strict=True)
        sides = np.array([switch.sides(values, self.plain) for switch, values in columns]).T
        sides[:, self.triggers :] = sides[:, self.triggers :] > 0
        return np.nan_to_num(sides)

    def _crossing(self, piece: Piece) -> tuple[int, float] | None:
        """Return the first switch that a step meets, and the fraction just beyond it."""
        if not self.switches:
            return None
        low, high = max(_JUST_AFTER, 1e-15 * abs(primal(piece.time) / piece.size)), _REACH
        self.first_sides = first = self._sides(piece, np.array([low]))[0]
        if first[self.triggers :].any():
            return self.triggers + int(first[self.triggers :].argmax()), 0.0
        which = None
        while high - low > 1e-15:
            fractions = np.linspace(low, high, _SAMPLES)
            changes = self._sides(piece, fractions) != first
            if not changes.any():
                break
            k = max(int(changes.any(axis=1).argmax()), 1)
            which, low, high = int(changes[k].argmax()), fractions[k - 1], fractions[k]
        # A little further, so that it is across the switch rather than on it.
        return None if which is None else (which, float(high) + 2e-15)

    def _moment(self, piece: Piece, which: int, fraction: float) -> Number:
        """Return the fraction at which a switch is met, with its tangents, by the chord method."""
        switch, width = self.switches[which], 1e-5
        near = self._arguments(
            piece, fraction + np.array([-2, -1]) * width * (1 if fraction else -1)
        )
        slope = (near[1, which] - near[0, which]) / width * (1 if fraction else -1)
        threshold = (
            0.0
            if which >= self.triggers
            else switch.ahead(self.first_sides[which], slope > 0, self.dual)
        )
        if threshold is None or not slope:
            return fraction
        # The argument may itself jump at the switch, so it is taken from just before.
        moment: Number = fraction - (1e-13 + 4e-16 * abs(primal(piece.time) / piece.size)) * bool(
            fraction
        )
        before = moment
        for _ in range(4 * order_of(piece.series) + 8):
            states = numbers_of(piece.at(moment))
            (argument,) = self.dual.at([switch.argument], piece.time + piece.size * moment, states)
            moment = with_primal(moment - (argument - threshold) / slope, before)
        return with_primal(moment, fraction)

    # Rows

    def _account(self, piece: Piece) -> None:
        for path, series in piece.series.items():
            reached = np.abs(series).sum(axis=0) + np.abs(self.state.get(path, 0))
            self.peaks[path] = np.maximum(self.peaks.get(path, 0), reached)
        allowed = self._allowed(())[:, None]
        added = (self.atol + self.rtol * np.abs(self.state[()]))[:, None]
        self.shadows = piece.carried @ self.shadows + added * self._signs.choice(
            [-1, 1], self.shadows.shape
        )
        self.growth = max(self.growth, np.abs(self.shadows / allowed).max())

    def _note_rows(
        self,
        piece: Piece,
        moment: Number,
        which: int | None,
        times: Sequence[Number],
        rows: list[Row],
        first: float,
    ) -> None:
        end = primal(piece.time) + piece.size * primal(moment)
        is_jump = which is not None and (isinstance(moment, Dual) or which >= self.triggers)
        for time in times[len(rows) :]:
            if is_jump and abs(primal(time) - end) <= _TIE * abs(self.span):
                self.doubt = "a row of an ode lies on a switch, where it has two sides"
            if (primal(time) - end) / self.span > _TIE:
                break
            states = piece.at((time - piece.time) / piece.size)
            rows.append(
                Row(states, {p: self.growth * self._allowed(p, abs(x)) for p, x in states.items()})
            )
        if primal(piece.time) == first and self.switches:
            start = self._sides(piece, np.array([-_JUST_AFTER, _JUST_AFTER]))
            if (start[0] != start[1]).any() and order_of(piece.series):
                self.doubt = "an ode starts on a switch, where it has two sides"
