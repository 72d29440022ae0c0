"""An attempt at a step by the explicit method."""

from __future__ import annotations

import math

from ..lowering.integers import Int
from ..lowering.real import Real
from ..lowering.routines import is_finite, number_in, only_if
from .control import is_below, repeat, when
from .method import Method, Request
from .tableaus import DOP853

_USUAL, _MOST = len(DOP853.dense[0]), len(DOP853.c)  # stages, without and with the extension


class Explicit(Method):
    tableau, matrices = DOP853, [DOP853.a]

    def attempt(self, request: Request) -> tuple[Real, Real]:
        size, stages, is_dense = self.problem.size, self.stages, request.is_interpolated
        count = only_if(is_dense | request.is_probed) + only_if(is_dense, _MOST - _USUAL - 1)
        resting = self.model_state(is_moving=False)

        # Scratch is written for all the points of a batch, so in these two each point chooses.
        def mend(offset: Int) -> None:
            """One point adds nothing to an integral, so a rate like `t*log(t)` may fail there."""
            rate = stages[offset]
            stages[offset] = (request.follows_nan & ~is_finite(rate)).choose(0, rate)

        def repeat_first(offset: Int) -> None:
            later = offset + size
            stages[later] = request.is_last_resort.choose(stages[offset], stages[later])

        def stage(i: Int) -> None:
            self.write_stage(request, i, resting)
            when(is_below(i, 1) & request.follows_nan, (), lambda: repeat(size, (), mend))

        def judge(fifth: Real, third: Real) -> Real:
            return fifth * (fifth / (third.call("fma", 0.01, fifth) + 1e-300))

        repeat(count + _USUAL, (), stage, most_rounds=_MOST)
        when(request.is_last_resort, (), lambda: repeat(size * (_MOST - 1), (), repeat_first))
        self.extend(request)
        (error,) = when(is_dense, [self.error(request.size, DOP853.errors, judge)], self._if_sound)
        unknown = [number_in(self.program, math.nan)]
        return error, when(request.is_probed, unknown, lambda _: self._stiffness(request.size))[0]

    def _if_sound(self, error: Real) -> list[Real]:
        """The extension has stages of its own, which may meet a NaN that the step did not."""
        area, last = self.problem.areas[0], self.extension.terms - 1

        def add(position: Int, total: Real) -> list[Real]:
            return [total + self.extension[last, area.offset({}, position)]]

        (total,) = repeat(self.problem.integer(len(area.moving)), [self.zero], add)
        return [error + (total - total)]

    def _stiffness(self, h: Real) -> list[Real]:
        """Two stages are at the end of the step. Their rates differ by J times their states."""
        area, (before, last) = self.problem.areas[0], DOP853.a[_USUAL - 1 : _USUAL + 1]
        if not area.moving:
            return [self.zero]
        rows = (
            (0,) * (_USUAL - 1) + (-1, 1),
            [x - y for x, y in zip(last, (*before, 0), strict=True)],
        )
        rates, states = self.mean_squares(area, {}, rows, h, is_first=False)
        return [rates / (states + 1e-300)]
