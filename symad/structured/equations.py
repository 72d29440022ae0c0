"""The unknowns at which some residuals are zero.

Derivatives come from the implicit function theorem, and never look inside the solver.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import sympy

from ..algebra import table
from ..algebra.edges import ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.op import Term
from ..algebra.structure import Group
from ..constructs.equations import Roots
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.bounds import Bounds
from ..lowering.nodes import Lowering
from ..lowering.real import Real
from ..lowering.roots import Equation, find_root
from ..lowering.routines import evaluate, evaluating, number_in
from ..lowering.systems import Linearised, find_roots
from .bodies import BOUND, size_of_terms, slopes_by, unless_failed
from .linear import FACTOR, SOLVE
from .loops import substituted
from .parts import PICK, WithParts

# What follows the residuals in a node's operands.
NEAR, WITHIN, BOTH, AT = "starts", "bracket", "start and bracket", "the root itself"


class _Form(NamedTuple):
    unknowns: Sequence[Edge]
    residuals: Sequence[Edge]
    hints: Sequence[Edge]

    @property
    def bound(self) -> list[int]:
        return [n for _, n in self.unknowns]


class Implicit(WithParts):
    """(*unknowns, *residuals, *hints). Its data is how many unknowns, and what the hints are."""

    is_loop = True

    def of(
        self,
        graph: Graph,
        unknowns: Sequence[Edge],
        residuals: Sequence[Edge],
        hints: Sequence[Edge],
        kind: str,
    ) -> list[Edge]:
        whole = self.rebuild(graph, [*unknowns, *residuals, *hints], (len(unknowns), kind))
        return [PICK.of(graph, whole, k) for k in range(len(unknowns))]

    def form(self, args: Sequence[Edge], data: Any) -> _Form:
        count = data[0]
        return _Form(args[:count], args[count : 2 * count], args[2 * count :])

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        form = self.form(args, data)
        return [((), form.hints), (form.bound, [*form.unknowns, *form.residuals])]

    def is_part_complex(self, graph: Graph, number: int, position: int) -> bool:
        return graph.nodes[number][1][position][1] in graph.complex

    def _roots(self, graph: Graph, number: int) -> dict[int, Edge]:
        bound = self.form(*graph.nodes[number][1:]).bound
        return {n: PICK.of(graph, (1, number), k) for k, n in enumerate(bound)}

    def _against(
        self, sweep: Forward | Reverse, number: int, sides: Mapping[int, list[Edge]]
    ) -> dict[int, list[Edge]]:
        """Solve `J x = -side` at the root, or in reverse mode the transposed system."""
        graph = sweep.graph
        unknowns, residuals, _ = self.form(*graph.nodes[number][1:])
        flat = [slope for row in slopes_by(graph, residuals, unknowns) for slope in row]
        flat, size = graph.substitute(flat, self._roots(graph, number)), len(unknowns)
        sign = negate(unless_failed(graph, PICK.of(graph, (1, number), 0)))
        if size == 1:
            inverse = graph.product([sign, *flat], [1, -1])
            return {j: [sweep.chain.times(inverse, *side)] for j, side in sides.items()}
        is_forward = isinstance(sweep, Forward)
        rows = [
            flat[k * size : (k + 1) * size] if is_forward else flat[k::size] for k in range(size)
        ]
        factor = FACTOR.of(graph, rows)
        turned = {j: [sweep.chain.times(sign, own) for own in side] for j, side in sides.items()}
        return {j: SOLVE.gated(sweep, factor, side) for j, side in turned.items()}

    def forward(self, sweep: Forward, number: int) -> list[Tangents] | None:
        graph = sweep.graph
        changes = [*map(sweep.tangents, self.form(*graph.nodes[number][1:]).residuals)]
        directions = sorted({j for change in changes for j in change})
        if not directions:
            return None
        flat = [change.get(j, ZERO) for j in directions for change in changes]
        at_root = iter(graph.substitute(flat, self._roots(graph, number)))
        found = self._against(
            sweep, number, {j: [next(at_root) for _ in changes] for j in directions}
        )
        return [{j: x[k] for j, x in found.items() if x[k][0]} for k in range(len(changes))]

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        graph = sweep.graph
        form = self.form(*graph.nodes[number][1:])
        sides = {
            row: [dict(pairs).get(k, ZERO) for k in range(len(form.unknowns))]
            for row, pairs in received.items()
        }
        starts = [
            (residual, row, multiplier)
            for row, multipliers in self._against(sweep, number, sides).items()
            for residual, multiplier in zip(form.residuals, multipliers, strict=True)
        ]
        left = substituted(graph, sweep.within(form.bound, starts), self._roots(graph, number))
        for operand, rows in left.items():
            for row, items in rows.items():
                for item in items:
                    sweep.send(operand, row, item)

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        return bounds.graph.substitute(found, self._roots(bounds.graph, number))

    def lower(self, lowering: Lowering, number: int) -> None:
        _, args, data = lowering.graph.nodes[number]
        form, kind = self.form(args, data), data[1]
        lowering.program.vectors_at_once = max(lowering.program.vectors_at_once, 1 + (kind != AT))
        if kind == AT:
            lowering.objects[number] = [[lowering.value(hint)] for hint in form.hints]
        elif len(form.unknowns) == 1 and not lowering.graph.any_complex(form.unknowns):
            lowering.objects[number] = [[_lower_one(lowering, form, kind).signed]]
        else:
            lowering.objects[number] = _lower_system(lowering, form)

    def write(self, writer: Any, number: int) -> Any:
        _, args, (count, kind) = writer.nodes[number]
        unknowns, residuals, hints = ([*map(writer.edge, own)] for own in self.form(args, [count]))
        roots = Roots.of(unknowns, residuals, hints, [count] * (count > 1))
        return roots if count > 1 else roots.element(())

    def write_part(self, whole: Any, position: int) -> Any:
        if isinstance(whole, Roots):
            return whole.element([position])
        return whole[position] if isinstance(whole, sympy.IndexedBase) else whole


def _lower_one(lowering: Lowering, form: _Form, kind: str) -> Real:
    graph, (residual,), (unknown,) = lowering.graph, form.residuals, form.bound
    ((slope,),) = slopes_by(graph, form.residuals, form.unknowns)
    edges = [residual, slope, size_of_terms(graph, residual, form.bound)]

    def linearised(x: Real) -> tuple[Real, Real, Real]:
        (value,), (slope,), (size,) = evaluate(lowering, {unknown: [x]}, edges)
        return value, slope, size

    equation = Equation(lambda x: evaluate(lowering, {unknown: [x]}, [residual])[0][0], linearised)
    hints: list[Any] = [*map(lowering.real, form.hints)]
    hints = [math.inf] * (kind == WITHIN) + hints + [-math.inf, math.inf] * (kind == NEAR)
    return find_root(equation, *(number_in(lowering.program, hint) for hint in hints))


def _lower_system(lowering: Lowering, form: _Form) -> list[list[int]]:
    graph, program = lowering.graph.for_derivatives(), lowering.program
    is_complex = graph.any_complex(form.unknowns)
    width = 1 + is_complex
    rows = slopes_by(graph, form.residuals, form.unknowns)
    trials = [BOUND.new(graph, "trial", is_complex) for _ in form.unknowns]
    elsewhere = graph.substitute(form.residuals, dict(zip(form.bound, trials, strict=True)))

    def steps(residuals: Sequence[Edge]) -> list[Edge]:
        if len(rows) == 1:
            return [negate(graph.product([*residuals, *rows[0]], [1, -1]))]
        return [*map(negate, SOLVE.of(graph, FACTOR.of(graph, rows), residuals))]

    def size(edge: Edge) -> Edge:
        return table.absolute(Term(graph, edge)).edge

    # The rounding of the unknowns themselves is in each residual too.
    sizes = [
        graph.add(
            [size_of_terms(graph, f, form.bound), *map(size, map(graph.mul, row, form.unknowns))]
        )
        for f, row in zip(form.residuals, rows, strict=True)
    ]
    count, edges = len(rows), [*steps(form.residuals), *map(size, form.residuals), *sizes]

    def given(bound: Sequence[Edge], point: Sequence[Real]) -> dict[int, Sequence[Real]]:
        return {n: point[k * width : (k + 1) * width] for k, (_, n) in enumerate(bound)}

    def flat(values: Sequence[Sequence[Real]]) -> list[Real]:
        return [part for parts in values for part in [*parts, parts[0].like(0)][:width]]

    def step_from(point: Sequence[Real]) -> list[Real]:
        return flat(evaluate(lowering, given(trials, point), steps(elsewhere)))

    @contextmanager
    def system(point: Sequence[Real]) -> Iterator[Linearised]:
        with evaluating(lowering, given(form.unknowns, point), edges) as found:
            reals = [parts[0] for parts in found[count:]]
            yield Linearised(flat(found[:count]), reals[:count], reals[count:], step_from)

    starts = [Real(program, r) for hint in form.hints for r in lowering.parts(hint, is_complex)]
    roots = [root.signed for root in find_roots(system, starts)]
    return [roots[k : k + width] for k in range(0, len(roots), width)]


IMPLICIT = Implicit("implicit")
