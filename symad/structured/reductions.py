"""Sums and products over an index."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import Any

import sympy

from ..algebra import table
from ..algebra.edges import FALSE, ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..algebra.op import Term, where
from ..algebra.structure import Group, StructuredOp
from ..codegen.program import Program
from ..constructs.arrays import Comprehension, Extreme
from ..derivatives.chain import Chain
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Received, Reverse
from ..lowering.bounds import Bounds
from ..lowering.complex import Complex
from ..lowering.nodes import Lowering
from ..lowering.passes import Parts, Total
from ..lowering.real import Real
from . import unevaluated
from .indices import INDEX
from .scatters import Scatter


class Reduction(StructuredOp):
    """(index, body): the body's values at all values of the index, combined."""

    is_loop = passes_conjugate = True
    identity: float
    sympy: Any

    def combine(self, program: Program, a: Parts, b: Parts) -> Parts:
        raise NotImplementedError(self.name)

    def weight(self, graph: Graph, number: int) -> Edge:
        """Return w, where the whole changes by the sum of `w * d(body)` over the index."""
        raise NotImplementedError(self.name)

    def of(self, graph: Graph, index: Edge, body: Edge, data: Any = None) -> Edge:
        if INDEX.known_count(graph, index) == 0:
            return graph.number(self.identity)
        return 1, graph.node(self.name, (index, body), data)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], args[1], data)

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        return [([args[0][1]], args)]

    def forward(self, sweep: Forward, number: int) -> Tangents:
        chain, (index, body) = sweep.chain, sweep.graph.nodes[number][1]
        if not (tangents := sweep.tangents(body)):
            return {}
        weight = self.weight(sweep.graph, number)
        return {j: SUM.gated(chain, [index], chain.times(weight, t)) for j, t in tangents.items()}

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        """Differentiate for a unit adjoint, so that value and slopes share one pass.

        A complex loop gets the adjoints 1 and i, as parts 0 and 1.
        """
        graph, chain = sweep.graph, sweep.chain
        index, body = graph.nodes[number][1]
        if body[1] not in sweep.active:
            return
        is_complex, weight = number in graph.complex, self.weight(graph, number)
        units = [ONE, graph.number(sympy.I)] if is_complex else [ONE]
        starts = [(body, part, graph.mul(unit, weight)) for part, unit in enumerate(units)]
        slopes = SUM.leaving(sweep, [index], sweep.within([index[1]], starts))
        for row, adjoint in sweep.adjoints(number, received).items():
            parts = [adjoint]
            if is_complex:
                parts = [chain.inside_gate(op, adjoint) for op in (table.real, table.imaginary)]
            for operand, part, slope in slopes:
                if isinstance(slope, Scatter):
                    scaled = replace(slope, value=chain.times(parts[part], slope.value))
                    sweep.send(operand, row, scaled)
                else:
                    sweep.send(operand, row, chain.times(parts[part], slope))

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        return [
            found[0],
            LARGEST.anywhere(bounds.graph, bounds.graph.nodes[number][1][0], found[1]),
        ]

    def lower(self, lowering: Lowering, number: int) -> None:
        index, body = lowering.graph.nodes[number][1]
        identity = (self.identity, 0.0)[: 1 + (number in lowering.graph.complex)]
        lowering.jobs.append(
            Total(number, index, body, identity, lambda a, b: self.combine(lowering.program, a, b))
        )

    def write(self, writer: Any, number: int) -> Any:
        index, body = writer.nodes[number][1]
        limits = writer.edge(index), *map(writer.edge, writer.nodes[index[1]][1])
        return unevaluated.reduction(self.sympy, writer.edge(body), limits)


class Sum(Reduction):
    identity, sympy = 0, sympy.Sum

    def of(self, graph: Graph, index: Edge, body: Edge, data: Any = None) -> Edge:
        c, n = super().of(graph, index, (1, body[1])) if body[0] else ZERO
        return (c * body[0], n) if c else ZERO

    def combine(self, program: Program, a: Parts, b: Parts) -> Parts:
        return [program.emit("add", x, y) for x, y in zip(a, b, strict=True)]

    def weight(self, graph: Graph, number: int) -> Edge:
        return ONE

    def gated(self, chain: Chain, loops: Sequence[Edge], edge: Edge) -> Edge:
        """Sum a derivative over indices. The sum is behind a gate if all of its terms are."""
        graph = chain.graph
        for index in reversed(loops):
            conditions, value = chain.open(chain.bare(edge))
            inner = [c for c in conditions if index[1] in graph.scope(c[1])]
            outer = [c for c in conditions if c not in inner]
            others = [c for c in chain.open(edge)[0] if c not in outer]
            edge = chain.close(outer, self.of(graph, index, chain.close(inner, value)))
            if others and not graph.for_closed_forms:
                edge = chain.wrap(LARGEST.anywhere(graph, index, reduce(graph.both, others)), edge)
        return edge

    def leaving(
        self, sweep: Reverse, loops: Sequence[Edge], left: Received
    ) -> list[tuple[int, int, Edge | Scatter]]:
        """Return what each node outside some loops is sent in each row, by all their rounds."""
        found: list[tuple[int, int, Edge | Scatter]] = []
        for number, rows in left.items():
            scatters = [(row, s) for row in rows for s in rows[row] if isinstance(s, Scatter)]
            for row, scatter in scatters:
                # What always goes to one place is summed first, and added there once.
                inner = [] if scatter.loops else list(loops)
                moving = {m for _, n in scatter.position for m in sweep.graph.scope(n)}
                inner = list(takewhile(lambda index: index[1] not in moving, inner[::-1]))[::-1]  # noqa: B023
                value = self.gated(sweep.chain, inner, scatter.value)
                outer = (*loops[: len(loops) - len(inner)], *scatter.loops)
                enclosed = Scatter(outer, scatter.position, value)
                found.append((number, row, enclosed.apart_from(sweep.graph, sweep.enclosing)))
            for row, adjoint in () if scatters else sweep.adjoints(number, rows).items():
                found.append((number, row, self.gated(sweep.chain, loops, adjoint)))
        return found


class Product(Reduction):
    """Its data is "nonzero" where no factor can be zero."""

    identity, sympy = 1, sympy.Product

    def combine(self, program: Program, a: Parts, b: Parts) -> Parts:
        if len(a) == 1:
            return [program.emit("mul", *a, *b)]
        z, w = (Complex(*(Real(program, part) for part in parts)) for parts in (a, b))
        return [(z * w).re.signed, (z * w).im.signed]

    def weight(self, graph: Graph, number: int) -> Edge:
        _, (index, edge), data = graph.nodes[number]
        body = Term(graph, edge)
        if data == "nonzero" or graph.for_closed_forms:
            return (Term(graph, (1, number)) / body).edge

        def others(term: Term) -> Term:
            return Term(graph, SUM.of(graph, index, term.edge)) - term

        def product(term: Term) -> Term:
            return Term(graph, self.of(graph, index, term.edge, "nonzero"))

        # The smallest factors are counted, not divided by: the slope of that quotient would cancel.
        size = table.absolute(body)
        least = -Term(graph, LARGEST.of(graph, index, (-size).edge))
        is_least = size <= least
        small, large = where(is_least & ~body.equals(0), body, 1), where(is_least, 1, body)
        count, single = others(where(is_least, 1)), others(where(is_least, body))
        # Two more zeros leave the value and slope at 0. Further derivatives are NaN, not a guess.
        several = where(least.equals(0), (single**2) ** 1.5, product(small) / small)
        rest = where(count.equals(0), 1, where(count.equals(1), single, several))
        return (product(large) / large * rest).edge


class Largest(Reduction):
    """Kernels use it to scale sums and to find faults, so it has no derivative and skips NaN."""

    identity, is_inert = -math.inf, True

    def combine(self, program: Program, a: Parts, b: Parts) -> Parts:
        return [program.emit("select", program.emit("less", *a, *b), *b, *a)]

    def anywhere(self, graph: Graph, index: Edge, condition: Edge) -> Edge:
        """Return whether a condition holds at some value of an index."""
        if condition == FALSE:
            return FALSE
        worst = self.of(graph, index, graph.select(condition, ONE, ZERO))
        return graph.compare("less", ZERO, worst)


class Greatest(Reduction):
    """The greatest element, or NaN. Its data is whether the body covers a further axis."""

    identity, passes_conjugate = -math.inf, False

    def over(self, graph: Graph, indices: Sequence[Edge], body: Edge) -> Edge:
        for depth, index in enumerate(reversed(indices)):
            body = self.of(graph, index, body, depth > 0)
        return body

    def combine(self, program: Program, a: Parts, b: Parts) -> Parts:
        x, y = Real(program, *a), Real(program, *b)
        return [(x < y).choose(y, y.equals(y).choose(x, y)).signed]

    def _ties(self, graph: Graph, number: int) -> tuple[Term, Term]:
        """Return how many elements the body stands for, and how many equal the greatest."""
        _, (index, body), is_nested = graph.nodes[number]
        is_nested = is_nested and graph.nodes[body[1]][0] == self.name
        each = self._ties(graph, body[1])[1] if is_nested else Term(graph, ONE)
        is_tied = Term(graph, body).equals(Term(graph, (1, number)))
        return each, Term(graph, SUM.of(graph, index, where(is_tied, each).edge))

    def weight(self, graph: Graph, number: int) -> Edge:
        whole, body = Term(graph, (1, number)), Term(graph, graph.nodes[number][1][1])
        each, count = self._ties(graph, number)
        if not graph.for_closed_forms:
            count = where(whole.equals(whole), count, math.nan)
        return where(~(body < whole), each / count).edge

    def write(self, writer: Any, number: int) -> Any:
        index, (c, n) = writer.nodes[number][1]
        ends, sign = map(writer.edge, writer.nodes[index[1]][1]), 1 if c > 0 else -1
        elements = Comprehension.of([writer.edge(index)], [writer.edge((abs(c), n))], ends)
        return sign * Extreme.of(outside=[elements.unwrapped()], details=[sign])


SUM, PRODUCT, LARGEST = Sum("sum"), Product("prod"), Largest("largest")
GREATEST = Greatest("greatest")
