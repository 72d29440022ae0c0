"""An attempt at a step by the Rosenbrock method.

The Jacobian of a system with derivatives is block triangular, with the model's own all along the
diagonal. So one set of factors serves every block. What a block's rates owe to time and to the
earlier blocks is their *coupling*, and goes to the right-hand side.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce

from ..algebra.edges import ONE, ZERO, Edge
from ..derivatives.chain import Chain
from ..lowering.integers import Int
from ..lowering.real import Real
from ..lowering.routines import is_finite, larger
from .control import repeat
from .extension import Extension
from .layout import Area, Member
from .method import Method, Request
from .problem import Problem
from .sparse import Factors
from .tableaus import RODAS5P

# The estimate of the error is blind to stiff components between the ends of a step. So a step that
# is interpolated is also judged by this share of its extension's last term.
_SHARE_OF_LAST = 1 / 400


class Rosenbrock(Method):
    tableau, matrices = RODAS5P, [RODAS5P.a, RODAS5P.feedback]

    def __init__(self, problem: Problem, extension: Extension, stand_ins: Sequence[Edge]) -> None:
        """`stand_ins` are spare bound nodes for a stage: one for each unknown, and one for time."""
        super().__init__(problem, extension)
        system, model = problem.system, problem.areas[0].moving
        chain, states, rates = Chain(problem.graph.for_derivatives()), system.states, system.rates
        rows = system.tangents(
            chain, [rates[k] for k in model], {states[k]: {k: ONE} for k in model}
        )
        self.jacobian = dict(zip(model, rows, strict=True))
        self.stand_ins, self.couplings = stand_ins, {}
        known = {system.time[1]: {0: stand_ins[-1]}}
        for area in self.areas:
            found = system.tangents(chain, [rates[k] for k in area.moving], known)
            self.couplings[area] = [tangents.get(0, ZERO) for tangents in found]
            known |= {states[k]: {0: stand_ins[k]} for k in area.moving}
        self.factors = Factors(
            self.jacobian, reduce(Int.at_least, (a.stride for a in problem.areas))
        )

    def attempt(self, request: Request) -> tuple[Real, Real]:
        h, resting = request.size, self.model_state(is_moving=False)
        before = resting | self.model_state(is_moving=True)
        edges = {(i, j): edge for i, row in self.jacobian.items() for j, edge in row.items()}
        values = self.problem.values([*edges.values()], {}, request.time, before.__getitem__)
        slopes, diagonal = dict(zip(edges, values, strict=True)), 1 / RODAS5P.gamma
        if "pow" in self.problem.graph.ops:
            # A root has an infinite slope at 0, which is of no account while its state rests there.
            slopes = {place: is_finite(x).choose(x, 0) for place, x in slopes.items()}

        def entry(i: int, j: int) -> Real:
            if (i, j) not in slopes:
                return h.like(diagonal)
            return slopes[i, j].call("fma", -h, diagonal) if i == j else slopes[i, j] * -h

        def stage(i: Int) -> None:
            self.write_stage(request, i, resting, partial(self._solved, request, i, before, {}))

        def judge(error: Real, *last: Real) -> Real:
            shares = (request.is_interpolated.choose(x * _SHARE_OF_LAST**2, 0) for x in last)
            return larger(error, *shares)

        self.factors.factor(entry)
        radius = self._radius(slopes)
        repeat(self.problem.integer(len(RODAS5P.c)), (), stage)
        self.extend(request)
        rows = [*RODAS5P.errors, *[RODAS5P.dense[-1]] * (self.extension.terms > 1)]
        return self.error(h, rows, judge), radius * (h * h)

    def _solved(
        self,
        request: Request,
        stage: Int,
        before: Mapping[int, Real],
        in_registers: dict[int, Real],
        area: Area,
        member: Member,
        rates: Sequence[Real],
        feedback: Sequence[Real],
    ) -> list[Real]:
        """Return a member's stage. `in_registers` gathers those of the blocks with one member."""
        problem, edges = self.problem, self.couplings[area]

        def stand_in(k: int) -> Real:
            if k == len(problem.system.unknowns):
                return problem.looked_up(RODAS5P.d, stage)
            return (
                in_registers.get(k) or self.stages[problem.offset(k, member, stage * problem.size)]
            )

        more = {n: partial(stand_in, k) for k, (_, n) in enumerate(self.stand_ins)}
        read = problem.reader(problem.state, member, before)
        couplings = problem.values(edges, member, request.time, read, area, more)
        right = {}
        for position, k in enumerate(area.moving):
            rest = feedback[position]
            if edges[position] != ZERO:
                rest = couplings[position].call("fma", request.size, rest)
            right[problem.system.places[k].origin] = rates[position] + rest
        lane = member[max(area.counts)] if area.counts else problem.integer(0)
        solved = list(self.factors.solve(right, area.stride, lane).values())
        in_registers.update({} if area.counts else zip(area.moving, solved, strict=True))
        return solved

    def _radius(self, slopes: Mapping[tuple[int, int], Real]) -> Real:
        """Estimate the square of the spectral radius, in a way that no choice of units changes."""
        rows = (
            [abs(slopes[i, j] * slopes[j, i]) for j in row if (j, i) in slopes]
            for i, row in self.jacobian.items()
        )
        return larger(self.zero, *(reduce(Real.__add__, own) for own in rows if own))
