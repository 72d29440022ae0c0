"""Leibniz's rule, which the integrals of kernels and of closed forms share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import sympy

from ..algebra import table
from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.op import Term, where
from ..algebra.structure import STRUCTURED, Group, StructuredOp
from ..derivatives.chain import Chain
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.bounds import Bounds
from .accumulations import indices_over
from .arrays import LOAD
from .bodies import depends_on, tangents_within, unless_failed
from .data import DATA, LENGTH, ArrayOp
from .features import singular_operands
from .scatters import Scatter
from .switches import FROZEN


def is_finite(value: Term) -> Term:
    return _size(value) < math.inf


def _size(value: Term) -> Term:
    """It is frozen, so that an integral around this one does not take its kink for a switch."""
    return table.absolute(Term(value.graph, FROZEN.of(value.graph, value.edge)))


class WithLeibnizRule(StructuredOp):
    """(x, low, high, body, *steps): the integral of the body over x."""

    is_loop = passes_conjugate = True

    def of(
        self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge, data: Any = None
    ) -> Edge:
        if not body[0] or (low == high and not low[1]):
            return ZERO
        scale, body = (
            (1, body) if not body[1] and graph.for_closed_forms else (body[0], (1, body[1]))
        )
        args = x, low, high, body, *self.steps_in(graph, x, body)
        return scale, graph.node(self.name, args, data, body[1] in graph.complex)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        x, low, high, body = args[:4]
        return self.of(graph, x, low, high, body, data)

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        x, low, high, *inside = args
        return [((), [low, high]), ([x[1]], [x, *inside])]

    def steps_in(self, graph: Graph, x: Edge, body: Edge) -> Sequence[Edge]:
        """Return further operands: what the integral varies with, though its body has no slope."""
        return ()

    def of_derivative(self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge) -> Edge:
        """Return the integral of a derivative of the body."""
        return self.of(graph, x, low, high, body)

    def is_followed(self, graph: Graph, end: Edge, operand: Edge, x: Edge) -> bool:
        """Return whether to allow for a singularity at an end, if that and an operand both move."""
        return True

    def jumps(self, sweep: Forward, number: int) -> Mapping[int, list[Edge]]:
        """Return what the motion of the body's jumps adds in each direction."""
        return {}

    def _gated(self, chain: Chain, number: int, body: Edge) -> Edge:
        """Integrate a derivative. Gates that do not depend on x stay outside."""
        graph, (x, low, high, _) = chain.graph, chain.graph.nodes[number][1][:4]
        conditions, value = chain.open(chain.bare(body))
        inner = [c for c in conditions if depends_on(graph, c, [x[1]])]
        whole = self.of_derivative(graph, x, low, high, chain.close(inner, value))
        return chain.close([c for c in conditions if c not in inner], whole)

    def _at_end(self, graph: Graph, number: int, end: Edge) -> Edge:
        """Return the body at an end. Moving an infinite end changes nothing."""
        x, _, _, body = graph.nodes[number][1][:4]
        (value,) = graph.substitute([body], {x[1]: end})
        if graph.for_closed_forms:
            return value
        return where(~_size(Term(graph, end)).equals(math.inf), Term(graph, value)).edge

    def forward(self, sweep: Forward, number: int) -> Tangents:
        graph, chain = sweep.graph, sweep.chain
        x, low, high, body = graph.nodes[number][1][:4]
        inside, speeds = sweep.tangents(body), [sweep.tangents(low), sweep.tangents(high)]
        operands = singular_operands(graph, body, x) if any(speeds) else []
        followed = {
            j
            for operand in operands
            for end, own in zip((low, high), speeds, strict=True)
            for j in own.keys() & sweep.tangents(operand).keys()
            if self.is_followed(graph, end, operand, x)
        }
        terms = {j: [*own] for j, own in self.jumps(sweep, number).items()}
        for j in sorted({*inside, *speeds[0], *speeds[1]} - followed):
            terms.setdefault(j, []).append(self._gated(chain, number, inside.get(j, ZERO)))
            for sign, end, own in zip((-1, 1), (low, high), speeds, strict=True):
                if j in own:
                    there = graph.mul((sign, 0), self._at_end(graph, number, end))
                    terms[j].append(chain.times(there, own[j]))
        if followed:
            pairs = {j: [own.get(j, ZERO) for own in speeds] for j in sorted(followed)}
            for j, edge in self._following(sweep, number, pairs).items():
                terms.setdefault(j, []).append(edge)
        found = chain.totals({j: [t for t in own if t[0]] or [ZERO] for j, own in terms.items()})
        return {j: chain.times(unless_failed(graph, (1, number)), t) for j, t in found.items()}

    def _following(self, sweep: Forward, number: int, speeds: Mapping[int, list[Edge]]) -> Tangents:
        """Let each x move with the ends, in proportion, so that a singular end stays in its place.

        Leibniz's own terms would be infinite there, and cancel.
        """
        graph, chain = sweep.graph, sweep.chain
        x, low, high, body = (Term(graph, edge) for edge in graph.nodes[number][1][:4])
        share, rate = (x - low) / (high - low), 1 / (high - low)
        if is_constant_infinity(graph, low.edge) or is_constant_infinity(graph, high.edge):
            share, rate = x.like(int(is_constant_infinity(graph, low.edge))), x.like(0)
        elif not graph.for_closed_forms:
            is_bounded = is_finite(high - low)
            share, rate = (
                where(is_bounded, share, where(is_finite(low), 0, 1)),
                where(is_bounded, rate),
            )
        gaps = {j: Term(graph, graph.add([b, negate(a)])) for j, (a, b) in speeds.items()}
        seeds = {j: (Term(graph, speeds[j][0]) + gap * share).edge for j, gap in gaps.items()}
        (moved,) = tangents_within(
            chain, [body.edge], {x.edge[1]: seeds}, sweep.known, sweep.is_wirtinger
        )
        found = {}
        for j, gap in gaps.items():
            whole = graph.add([chain.bare(moved.get(j, ZERO)), (body * (gap * rate)).edge])
            found[j] = self.of_derivative(graph, x.edge, low.edge, high.edge, whole)
            if gap.edge[0] and not graph.for_closed_forms:
                # An empty range has no x to move.
                there = Term(graph, self._at_end(graph, number, high.edge))
                opening = where(low.equals(high) & ~gap.equals(0), there * gap)
                found[j] = graph.add([found[j], opening.edge])
        return found

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        """Differentiate for a unit adjoint, so that the value and all slopes share their nodes."""
        graph, chain, adjoints = sweep.graph, sweep.chain, sweep.adjoints(number, received)
        if (slopes := self._by_sources(sweep, number)) is not None:
            for source, slope in slopes:
                for row, adjoint in adjoints.items():
                    sweep.send(source, row, chain.times(adjoint, slope))
            return
        x, low, high, body = graph.nodes[number][1][:4]
        units = [ONE, graph.number(sympy.I)] if number in graph.complex else [ONE]
        left = sweep.within([x[1]], [(body, part, unit) for part, unit in enumerate(units)])
        sent: list[tuple[int, int, Any]] = []
        for operand, parts in left.items():
            own = [(k, item) for k in parts for item in parts[k] if isinstance(item, Scatter)]
            sent += [(operand, k, self._scattered(sweep, number, operand, s)) for k, s in own]
            totals = {} if own else sweep.adjoints(operand, parts)
            sent += [(operand, k, self._gated(chain, number, edge)) for k, edge in totals.items()]
        for row, own_adjoint in adjoints.items():
            weights = [adjoint := chain.times(own_adjoint, unless_failed(graph, (1, number)))]
            if number in graph.complex:
                weights = [chain.inside_gate(op, adjoint) for op in (table.real, table.imaginary)]
            for operand, part, slope in sent:
                if isinstance(slope, Scatter):
                    value = chain.times(weights[part], slope.value)
                    sweep.send(operand, row, Scatter(slope.loops, slope.position, value))
                else:
                    sweep.send(operand, row, chain.times(weights[part], slope))
            for end, weight in ((low, negate(adjoint)), (high, adjoint)):
                if end[1] in sweep.active:
                    sweep.send_along(
                        end, row, chain.times(weight, self._at_end(graph, number, end))
                    )

    def _scattered(self, sweep: Reverse, number: int, array: int, scatter: Scatter) -> Scatter:
        """Integrate what is added to an array. Where the place moves with x, try each place."""
        graph, x = sweep.graph, sweep.graph.nodes[number][1][0]
        loops, position, value = scatter.loops, [*scatter.position], scatter.value
        for axis, subscript in enumerate(scatter.position):
            if depends_on(graph, subscript, [x[1]]):
                (position[axis],) = indices_over(graph, [LENGTH.of(graph, (1, array), axis)])
                is_here = graph.compare("equal", position[axis], subscript)
                loops, value = (position[axis], *loops), graph.select(is_here, value, ZERO)
        return Scatter(loops, tuple(position), self._gated(sweep.chain, number, value))

    def needs_forward_mode(self, sweep: Reverse, number: int) -> bool:
        x, low, high, body = sweep.graph.nodes[number][1][:4]
        return not sweep.active.isdisjoint([low[1], high[1]]) and any(
            n in sweep.active for _, n in singular_operands(sweep.graph, body, x)
        )

    def _by_sources(self, sweep: Reverse, number: int) -> list[tuple[int, Edge]] | None:
        """Return the slopes by all that the ends and the body come from, if only those are finite.

        At a singular end, the slopes by the end itself and by a parameter are both infinite.
        """
        if not self.needs_forward_mode(sweep, number):
            return None
        graph, sources = sweep.graph, []
        pending = [n for n in dict.fromkeys(graph.needs(number)) if n in sweep.active]
        for n in pending:
            op, args, _ = graph.nodes[n]
            is_element = op == LOAD.name and (
                args[0][1] in sweep.leaves or graph.nodes[args[0][1]][0] == DATA.name
            )
            if n in sweep.leaves and isinstance(STRUCTURED.get(op), ArrayOp):
                return None
            if is_element or n in sweep.leaves or n in sweep.enclosing:
                sources.append(n)
            else:
                pending += [m for m in graph.needs(n) if m in sweep.active and m not in pending]
        if graph.any_complex((1, n) for n in sources):
            return None
        inner = Forward(sweep.chain, {n: {j: ONE} for j, n in enumerate(sources)}, False)
        inner.run(graph.reach([(1, number)], ends=sources), [(1, number)])
        return [(sources[j], slope) for j, slope in inner.tangents((1, number)).items()]

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        """Between two switches, subscripts stay as they are. So any one x will do."""
        graph = bounds.graph
        x, low, high, _ = (Term(graph, edge) for edge in graph.nodes[number][1][:4])
        first, last = (table.maximum(table.minimum(end, 1e30), -1e30) for end in (low, high))
        (inside,) = graph.substitute(found[3:4], {x.edge[1]: ((first + last) / 2).edge})
        return [*found[1:3], graph.both(inside, (~low.equals(high)).edge)]


def is_constant_infinity(graph: Graph, edge: Edge) -> bool:
    op, _, data = graph.nodes[edge[1]]
    return op == "constant" and bool(data.is_infinite)
