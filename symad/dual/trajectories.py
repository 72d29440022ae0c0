"""A state that is updated again and again, with errors that stay near the true ones.

A ball's radius assumes the worst at every step. Over many steps it can grow exponentially while
the true error shrinks, as in a rotation or a Kalman filter. Where it does, the steps are taken
again beside two shadows. Each step pushes a shadow as far as that step may have rounded, and a
row's radius is then a few times its distance from the shadows. That is an estimate, not a bound.
"""

import math
import random
from collections.abc import Callable, Iterator
from typing import Any

from ..codegen.progress import track
from .balls import Ball, Precision, anywhere, is_short, size, where
from .frames import Frame, Nudge, Task
from .loops import TooManyTerms
from .number import NOT_HOLOMORPHIC, Dual, Sparse, layer, map_parts, primal, with_primal
from .primals import Number
from .wide import Wide

Row = list[Number]
Step = Callable[[int, Row], Task]  # takes the number of a row, and the row
Place = tuple[Any, ...]  # a state, and then the scope and direction of each tangent on the way down

_ROWS_BETWEEN_TESTS = 16
# A radius has grown too far once it has taken this share of a number's bits.
_SHARE_OF_BITS = 0.25
_SAFETY = 4
# A shadow has left the state once it is this far off, relatively, by this many times one push.
_FAR, _GAIN = 2.0**-10, 2.0**30
# What walking the trees of one step costs, counted in operations on balls.
_STEP_COST = 20
_SHARES = 101  # how many moves a nudge draws for the states, before they repeat


def trajectory(start: Row, step: Step, count: int, frame: Frame, stops: Step | None = None) -> Task:
    """Return `start` and the `count` rows after it, or the rows up to the first that `stops`."""
    precision = frame.job.context
    if type(precision) is not Precision:
        return (yield _rows(start, step, count, frame, stops))
    if frame.job.nudge:
        step = _nudged(step, frame.job.nudge)
    had_guessed, was_wide = precision.has_guessed, [False]

    def bounded(k: int, row: Row) -> Task:
        if k and k % _ROWS_BETWEEN_TESTS == 0:
            # One test is not enough, since a number may be passing through zero.
            was_wide.append(any(_is_wide(x) for _, x in _parts(row)))
            if was_wide[-1] and was_wide[-2]:
                raise _Overgrown
        return step(k, row)

    try:
        return (yield _rows(start, bounded, count, frame, stops))
    except _Overgrown:
        precision.has_guessed = had_guessed
        return (yield _rows(start, _Shadows(start, step, precision).step, count, frame, stops))


def _nudged(step: Step, nudge: Nudge) -> Step:
    """Move the states that a step reads, since any kernel must round them. Counts stay."""
    shares = nudge.shares(0, (_SHARES,)).tolist()

    def moved(number: int, x: Number) -> Number:
        ball, share = primal(x), shares[number % _SHARES]
        return x if is_short(ball.middle) else with_primal(x, ball + ball * share)

    return lambda k, row: step(k, [moved(*pair) for pair in enumerate(row, k * len(row))])


class _Overgrown(Exception):
    """The radii have outgrown their use."""


def _rows(start: Row, step: Step, count: int, frame: Frame, stops: Step | None) -> Task:
    job, rows = frame.job, [start]
    spent = getattr(job.context, "operations", 0)
    for k in track(range(count), "steps", least=1000):
        if stops and (yield stops(k, rows[-1])):
            break
        rows.append((yield step(k, rows[-1])))
        if type(job.context) is Precision:
            job.context.operations += _STEP_COST
            # Where all the steps are bound to come, there is no need to wait for the end.
            ahead = 0 if stops or k < _ROWS_BETWEEN_TESTS else (count - k - 1) / (k + 1)
            if (
                job.context.operations + (job.context.operations - spent) * ahead
                > job.most_operations
            ):
                arithmetic = "mpmath" if job.context.context else "dual numbers"
                raise TooManyTerms(f"a recurrence of {count:,} steps is too long for {arithmetic}")
    job.has_recurrence = True
    job.terms += (len(rows) - 1) * (frame.lanes or 1)
    return rows


def _is_wide(x: Ball) -> bool:
    if type(x.radius) is int:
        return False
    is_lanes = type(x.middle) is Wide
    share = (
        2.0 ** (-100 * (1 - _SHARE_OF_BITS))
        if is_lanes
        else x.precision.epsilon ** (1 - _SHARE_OF_BITS)
    )
    return anywhere((x.radius > size(x.middle) * share) & (x.middle != 0))


class _Shadows:
    def __init__(self, start: Row, step: Step, precision: Precision) -> None:
        self.next_row, self.precision = step, precision
        self.draw = random.Random(0).uniform
        self.row, self.shadows = start, [start, start]
        self.peaks: dict[Place, Any] = {}
        self.is_lost: Any = False

    def step(self, k: int, _: Row) -> Task:
        """Return the next row. The radii of `self.row` cover only the one step that made it."""
        # Errors of one sign add up in a slow state, and those of any sign in one that swings.
        pushes = self._outwards, self._anywhere
        for j, push in enumerate(pushes):
            had_guessed = self.precision.has_guessed
            self.shadows[j] = yield self.next_row(k, [map_parts(push, x) for x in self.shadows[j]])
            self.precision.has_guessed = had_guessed
        self.row = yield self.next_row(k, [map_parts(_afresh, x) for x in self.row])
        shadows = [dict(_parts(shadow)) for shadow in self.shadows]
        radii = {place: self._radius(place, x, shadows) for place, x in _parts(self.row)}
        self.precision.is_chaotic |= anywhere(self.is_lost)

        def estimated(place: Place, x: Ball) -> Ball:
            return Ball(x.middle, where(self.is_lost, math.inf, radii[place]), x.precision)

        return [changed_parts(estimated, x, (j,)) for j, x in enumerate(self.row)]

    def _outwards(self, x: Ball) -> Ball:
        return _afresh(x, 1.0 if x.is_complex else where(x.middle < 0, -1.0, 1.0))

    def _anywhere(self, x: Ball) -> Ball:
        share = self.draw(-1.5, 1.5)
        return _afresh(x, share + 1j * self.draw(-1.5, 1.5) if x.is_complex else share)

    def _radius(self, place: Place, x: Ball, shadows: list[dict[Place, Ball]]) -> Any:
        gaps = [size((x - own.get(place, 0)).middle) for own in shadows]
        gap = gaps[0] + gaps[1]
        if type(x.radius) is int and not anywhere(gap != 0):
            return x.radius
        now = size(x.middle) if type(gap) is not Wide else size(x.widened().middle)
        peak = self.peaks.get(place, now)
        self.peaks[place] = peak = where(now > peak, now, peak)
        self.is_lost = self.is_lost | ((gap > peak * _FAR) & (gap > x.radius * _GAIN))
        return where(gap == gap, gap, 0.0) * _SAFETY + x.radius


def _afresh(x: Ball, push: Any = None) -> Ball:
    """Return `x` without the error that it has, after moving it by a share of that."""
    if type(x.radius) is int:
        return x
    middle, radius = x.middle, x.radius
    if push is not None:
        if type(radius) is Wide:  # A rough number would make the sum rough too.
            radius = Wide(radius.high, 0.0 * radius.high, radius.exponent)
        middle = middle + where(radius < math.inf, radius, 0.0) * push
    return Ball(middle, x.precision.rounding(middle), x.precision)


def _parts(row: Row) -> Iterator[tuple[Place, Ball]]:
    pending: list[tuple[Place, Any]] = [((k,), x) for k, x in enumerate(row)]
    for place, x in pending:
        if isinstance(x, Dual):
            pending += [(place, x.value), ((*place, x._scope), x.tangent)]
        elif isinstance(x, Sparse):
            pending += [((*place, key), t) for key, t in x.items()]
        elif x is not NOT_HOLOMORPHIC:
            yield place, x


def changed_parts(change: Callable[[Place, Ball], Ball], x: Any, place: Place) -> Any:
    if isinstance(x, Dual):
        tangent = changed_parts(change, x.tangent, (*place, x._scope))
        return layer(changed_parts(change, x.value, place), tangent, x._scope)
    if isinstance(x, Sparse):
        return Sparse({key: changed_parts(change, t, (*place, key)) for key, t in x.items()})
    return x if x is NOT_HOLOMORPHIC else change(place, x)
