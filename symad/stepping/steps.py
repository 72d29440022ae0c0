"""One attempt at a step, by the explicit method or by the Rosenbrock method.

The stages are a loop, so each method has just one copy of the rates. An attempt leaves the state
as it is, and writes the coefficients of its continuous extension.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from ..algebra.edges import ONE, ZERO, Edge
from ..derivatives.chain import Chain
from ..lowering.buffers import Table
from ..lowering.integers import Int
from ..lowering.real import Real
from .control import (
    either,
    is_below,
    is_finite,
    larger,
    negation,
    number,
    one_if,
    repeat,
    weighted,
    when,
)
from .layout import Area, Member, Vector
from .problem import Problem, Reader
from .sparse import Factors
from .tableaus import DOP853, RODAS5P, Row, Tableau

# The Rosenbrock estimate is blind to stiff components between the ends of a step. So a step that
# is interpolated is also judged by this share of its extension's last coefficient.
_SHARE_OF_LAST = 1 / 400


class Request(NamedTuple):
    """What the driver asks of an attempt. All but the first two are conditions."""

    time: Real
    size: Real
    is_interpolated: Real
    is_probed: Real  # whether to measure the stiffness, if that costs extra
    follows_nan: Real
    is_last_resort: Real  # whether to make do with Euler's method


class Extension:
    """The state within the last step, as `tableaus` gives it."""

    def __init__(self, problem: Problem, terms: int) -> None:
        self.problem, self.terms = problem, terms
        self.coefficients = Vector.allocate(problem.size * terms, is_scratch=False)

    def at(self, offset: Int, fraction: Real | None) -> Real:
        """Return an element of the state. With no fraction, that is at the end of the step."""
        problem = self.problem

        def term(m: int) -> Real:
            return self.coefficients[offset + problem.size * m]

        if fraction is None or self.terms == 1:
            return problem.state[offset] + term(0)
        rest, total = 1 - fraction, term(self.terms - 1)
        for m in reversed(range(1, self.terms - 1)):
            total = total.call("fma", fraction if m % 2 else rest, term(m))
        # A step that is not interpolated has only written its first term.
        bend = rest.equals(0).choose(0, total)
        return bend.call("fma", rest, term(0)).call("fma", fraction, problem.state[offset])


class Method:
    tableau: Tableau

    def __init__(self, problem: Problem, extension: Extension) -> None:
        self.problem, self.extension, self.program = problem, extension, problem.program
        self.areas = [area for area in problem.areas if area.moving]
        self.stages = Vector.allocate(problem.size * len(self.tableau.c), is_scratch=True)
        # The state of the stage in hand, for the blocks that do not keep theirs in registers.
        self.inner = Vector.allocate(problem.size, is_scratch=True)
        self.errors = {a: Vector.allocate(a.copies, is_scratch=True) for a in self.areas}

    def attempt(self, request: Request) -> tuple[Real, Real]:
        """Return the square of the error over the tolerance, and that of `h*lambda`, or NaN."""
        raise NotImplementedError

    def _looked_up(self, values: Sequence[float], position: Int) -> Real:
        return Real(
            self.program, *Table.of(self.program, np.array(values, float)).load([position], True)
        )

    def _sums(
        self, area: Area, member: Member, stage: Int, matrices: Sequence[Sequence[Row]]
    ) -> list[list[Real]]:
        """Return the earlier stages of each unknown, combined by a row of each matrix."""
        size, count = len(self.tableau.c), len(area.moving)
        flat = [[x for row in rows for x in (*row, *[0] * (size - len(row)))] for rows in matrices]

        def add(j: Int, *totals: Real) -> list[Real]:
            earlier = [
                self.stages[area.offset(member, k, j * self.problem.size)] for k in range(count)
            ]
            weights = [self._looked_up(own, stage * size + j) for own in flat]
            products = ((weight, value) for weight in weights for value in earlier)
            return [a.call("fma", b, c) for (a, b), c in zip(products, totals, strict=True)]

        zeros = [number(self.program, 0)] * (count * len(matrices))
        totals = repeat(stage, zeros, add, most_rounds=size)
        return [totals[k : k + count] for k in range(0, len(totals), count)]

    def _stage(
        self,
        request: Request,
        stage: Int,
        resting: Mapping[int, Real],
        matrices: Sequence[Sequence[Row]] = (),
        finish: Callable[..., Sequence[Real]] | None = None,
    ) -> None:
        """Write a stage. `finish(area, member, rates, *sums)` makes it, if it is not the rates."""
        problem, system, h = self.problem, self.problem.system, request.size
        time = self._looked_up(self.tableau.c, stage).call("fma", h, request.time)
        in_registers, moving = dict(resting), {k for area in self.areas for k in area.moving}

        def visit(area: Area, member: Member) -> None:
            slopes, *sums = self._sums(area, member, stage, [self.tableau.a, *matrices])
            own = {
                k: slope.call("fma", h, problem.state[problem.offset(k, member)])
                for k, slope in zip(area.moving, slopes, strict=True)
            }
            if not area.counts:
                in_registers.update(own)
            elif any(
                area.counts.keys() <= a.counts.keys() for a in self.areas if a.block > area.block
            ):
                for k, value in own.items():
                    self.inner[problem.offset(k, member)] = value
            inner, outer = (
                problem.reader(v, member, own | in_registers) for v in (self.inner, problem.state)
            )
            edges = [system.unknowns[k].rate for k in area.moving]
            rates = problem.values(
                edges, member, time, lambda k: (inner if k in moving else outer)(k), area
            )
            for position, value in enumerate(
                finish(area, member, rates, *sums) if finish else rates
            ):
                self.stages[area.offset(member, position, stage * problem.size)] = value

        for area in self.areas:
            area.each_member(partial(visit, area))

    def _model_state(self, *, is_moving: bool) -> dict[int, Real]:
        """Read the model's unknowns of one kind ahead of the stages, which then share work."""
        problem, area = self.problem, self.problem.areas[0]
        own = area.moving if is_moving else area.unknowns[len(area.moving) :]
        return {k: problem.state[problem.offset(k, {})] for k in own}

    def _combined(self, weights: Row, offset: Int, known: dict[int, Real]) -> Real:
        def stage(j: int) -> Real:
            if j not in known:
                known[j] = self.stages[offset + self.problem.size * j]
            return known[j]

        return weighted(weights, stage)

    def _weight(self, area: Area, position: Int, *sizes: Real) -> Real:
        """Return one over the tolerance of an unknown that has these sizes."""
        system = self.problem.system
        atols = [system.places[k].atol for k in area.moving]
        atol = self._looked_up(atols, position) if len(set(atols)) > 1 else atols[0]
        return 1 / reduce(larger, map(abs, sizes)).call("fma", system.settings.rtol, atol)

    def _error(self, h: Real, rows: Sequence[Row], judge: Callable[..., Real]) -> Real:
        """Write the step's increment, and return the worst that `judge` makes of any member.

        It is given the mean square of each row's combination of stages, over the tolerances.
        """
        problem, zero = self.problem, number(self.program, 0)

        def measure(area: Area, member: Member) -> None:
            def add(position: Int, *totals: Real) -> list[Real]:
                offset, known = area.offset(member, position), dict[int, Real]()
                change = self._combined(self.tableau.dense[0], offset, known) * h
                self.extension.coefficients[offset] = change
                before = problem.state[offset]
                weight = self._weight(area, position, before + change, before) * h
                # An infinite state has no weight, and must not pass for that.
                weight += change - change
                errors = (self._combined(row, offset, known) * weight for row in rows)
                return [e.call("fma", e, total) for e, total in zip(errors, totals, strict=True)]

            totals = repeat(problem.integer(len(area.moving)), [zero] * len(rows), add)
            self.errors[area][area.copy_of(member, 1)] = judge(
                *(t * (1 / len(area.moving)) for t in totals)
            )

        def worse(area: Area, k: Int, worst: Real, total: Real) -> list[Real]:
            return [larger(worst, error := self.errors[area][k]), total + error]

        worst = total = zero
        for area in self.areas:
            area.each_member(partial(measure, area))
            worst, total = area.over_members([worst, total], partial(worse, area))
        return total.equals(total).choose(worst, total)

    def _extend(self, request: Request) -> None:
        problem, terms = self.problem, self.extension.terms

        def write(area: Area, member: Member, position: Int) -> None:
            offset, known = area.offset(member, position), dict[int, Real]()
            for m in range(1, terms):
                rows, value = self.tableau.dense, number(self.program, 0)
                if m < len(rows):
                    value = self._combined(rows[m], offset, known) * request.size
                self.extension.coefficients[offset + problem.size * m] = value

        def write_all() -> None:
            for area in self.areas:
                area.each_element(len(area.moving), partial(write, area))

        if terms > 1:
            when(request.is_interpolated, (), write_all)


class Explicit(Method):
    tableau = DOP853

    def attempt(self, request: Request) -> tuple[Real, Real]:
        problem, program, size = self.problem, self.program, self.problem.size
        usual, most = len(self.tableau.dense[0]), len(self.tableau.c)
        count = one_if(either(request.is_interpolated, request.is_probed)) + usual
        count += one_if(request.is_interpolated) * (most - usual - 1)
        resting = self._model_state(is_moving=False)

        # Scratch is written for all the points of a batch, so in these two each point chooses.
        def mend(offset: Int) -> None:
            """One point adds nothing to an integral, so a rate such as `t*log(t)` may fail there."""
            is_lost = request.follows_nan & negation(is_finite(rate := self.stages[offset]))
            self.stages[offset] = is_lost.choose(0, rate)

        def stage(i: Int) -> None:
            self._stage(request, i, resting)
            when(is_below(i, 1) & request.follows_nan, (), lambda: repeat(size, (), mend))

        def keep_first(offset: Int) -> None:
            pair = (self.stages[offset + k] for k in (0, size))
            self.stages[offset + size] = request.is_last_resort.choose(*pair)

        repeat(count, (), stage, most_rounds=most)
        when(request.is_last_resort, (), lambda: repeat(size * (most - 1), (), keep_first))
        self._extend(request)

        def judge(fifth: Real, third: Real) -> Real:
            return fifth * (fifth / (third.call("fma", 0.01, fifth) + 1e-300))

        error = self._error(request.size, self.tableau.errors, judge)
        (stiffness,) = when(request.is_probed, [number(program, np.nan)], self._stiffness)
        (error,) = when(request.is_interpolated, [error], self._unless_spoilt)
        return error, stiffness

    def _unless_spoilt(self, error: Real) -> list[Real]:
        """The extension has stages of its own, which may meet a NaN that the step did not."""
        last = self.problem.size * (self.extension.terms - 1)

        def add(area: Area, total: Real) -> Real:
            def step(position: Int, total: Real) -> list[Real]:
                return [total + self.extension.coefficients[area.offset({}, position, last)]]

            return repeat(self.problem.integer(len(area.moving)), [total], step)[0]

        total = add(self.problem.areas[0], error)
        return [error + (total - total)]

    def _stiffness(self, _: Real) -> list[Real]:
        """Two stages are at the end of the step. Their rates differ by J times their states."""
        problem, area, a = self.problem, self.problem.areas[0], self.tableau.a
        end = len(self.tableau.dense[0])
        between = [x - y for x, y in zip(a[end], (*a[end - 1], 0), strict=True)]

        def add(position: Int, *totals: Real) -> list[Real]:
            offset, known = area.offset({}, position), dict[int, Real]()
            before = problem.state[offset]
            weight = self._weight(
                area, position, before, before + self.extension.coefficients[offset]
            )
            rows = (0,) * (end - 1) + (-1, 1), between
            gaps = (self._combined(row, offset, known) * weight for row in rows)
            return [gap.call("fma", gap, total) for gap, total in zip(gaps, totals, strict=True)]

        if not area.moving:
            return [number(self.program, 0)]
        rates, states = repeat(
            problem.integer(len(area.moving)), [number(self.program, 0)] * 2, add
        )
        return [rates / (states + 1e-300)]


class Implicit(Method):
    """The Jacobian of a system with derivatives is block triangular, with the model's own along
    the diagonal. So one set of factors serves all, and the rest goes to the right-hand side."""

    tableau = RODAS5P

    def __init__(self, problem: Problem, extension: Extension, stand_ins: Sequence[Edge]) -> None:
        """`stand_ins` are spare bound nodes: one for each unknown, and one for time."""
        super().__init__(problem, extension)
        system, model = problem.system, problem.areas[0].moving
        chain, states = Chain(problem.graph.for_derivatives()), system.states
        seeds = {states[k]: {k: ONE} for k in model}
        rows = system.tangents(chain, [system.unknowns[k].rate for k in model], seeds)
        self.jacobian = dict(zip(model, rows, strict=True))
        self.stand_ins, self.couplings = stand_ins, {}
        known = {system.time[1]: {0: stand_ins[-1]}}
        for area in self.areas:
            found = system.tangents(chain, [system.unknowns[k].rate for k in area.moving], known)
            self.couplings[area] = [tangents.get(0, ZERO) for tangents in found]
            known |= {states[k]: {0: stand_ins[k]} for k in area.moving}
        widest = reduce(Int.at_least, (area.stride for area in problem.areas))
        self.factors = Factors(self.jacobian, widest)

    def attempt(self, request: Request) -> tuple[Real, Real]:
        problem, tableau, h = self.problem, RODAS5P, request.size
        resting = self._model_state(is_moving=False)
        before = resting | self._model_state(is_moving=True)
        places = [(i, j) for i, row in self.jacobian.items() for j in row]
        edges = [self.jacobian[i][j] for i, j in places]
        slopes = dict(
            zip(places, problem.values(edges, {}, request.time, before.__getitem__), strict=True)
        )
        scale, diagonal = -h, 1 / tableau.gamma

        def entry(i: int, j: int) -> Real:
            if (i, j) not in slopes:
                return h.like(diagonal)
            return slopes[i, j].call("fma", scale, diagonal) if i == j else slopes[i, j] * scale

        self.factors.factor(entry)
        count = len(tableau.c)

        def stage(i: Int) -> None:
            in_registers: dict[int, Real] = {}

            def finish(
                area: Area, member: Member, rates: list[Real], fed: list[Real]
            ) -> list[Real]:
                def earlier(k: int) -> Real:
                    return (
                        in_registers.get(k)
                        or self.stages[problem.offset(k, member, i * problem.size)]
                    )

                more = {n: partial(earlier, k) for k, (_, n) in enumerate(self.stand_ins[:-1])}
                more[self.stand_ins[-1][1]] = partial(self._looked_up, tableau.d, i)
                read: Reader = problem.reader(problem.state, member, before)
                edges = self.couplings[area]
                coupled = problem.values(edges, member, request.time, read, area, more)
                origins = [problem.system.places[k].origin for k in area.moving]
                right = {
                    origin: rate + (back if edge == ZERO else own.call("fma", h, back))
                    for origin, rate, back, edge, own in zip(
                        origins, rates, fed, edges, coupled, strict=True
                    )
                }
                lane = member[max(area.counts)] if area.counts else problem.integer(0)
                solved = list(self.factors.solve(right, area.stride, lane).values())
                in_registers.update({} if area.counts else zip(area.moving, solved, strict=True))
                return solved

            self._stage(request, i, resting, [tableau.feedback], finish)

        repeat(problem.integer(count), (), stage)
        self._extend(request)
        rows = [*tableau.errors, *[tableau.dense[-1]] * (self.extension.terms > 1)]

        def judge(error: Real, *last: Real) -> Real:
            shares = (request.is_interpolated.choose(x * _SHARE_OF_LAST**2, 0) for x in last)
            return reduce(larger, shares, error)

        return self._error(h, rows, judge), self._radius(slopes) * (h * h)

    def _radius(self, slopes: Mapping[tuple[int, int], Real]) -> Real:
        """Estimate the square of the spectral radius, in a way that no choice of units changes."""
        zero = number(self.program, 0)
        pairs = (
            [slopes[i, j] * slopes[j, i] for j in row if (j, i) in slopes]
            for i, row in self.jacobian.items()
        )
        return reduce(larger, (reduce(Real.__add__, map(abs, own)) for own in pairs if own), zero)
