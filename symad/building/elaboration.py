"""Make the graph of a kernel or of a closed form from a finished source graph, in one pass.

This is where stable forms are chosen, and derivatives inside the model are taken. Since calls,
steps and substitutions are in place by now, neither depends on how the model was put together.
"""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import sympy

from .. import stable
from ..algebra.edges import ONE, Edge
from ..algebra.graph import Graph
from ..algebra.kernel_graph import constant_value
from ..algebra.op import OPS
from ..algebra.source_graph import SourceGraph
from ..caching import cached_property
from ..definition import order_of
from ..structured.derivative import DERIVATIVE
from ..structured.parts import PICK
from .derive import derive_from_models
from .surfaces import examined, is_growing

# A sum or product that is in use elsewhere too is opened into another up to these sizes.
_MOST_TERMS, _MOST_EXPONENTIALS, _MOST_FACTORS = 16, 4, 8
_LOOKED_INTO = frozenset({"one", "constant", "known", "mul", "pow", "heaviside"})


def elaborate(
    source: SourceGraph, edges: Sequence[Edge], graph: Graph, order: int = 0
) -> list[Edge]:
    """`order` is that of the highest derivative to be taken, where it is known."""
    graph.levels |= source.levels
    graph.index_names = source.index_names | graph.index_names
    if graph.for_closed_forms:
        return _Elaboration(source, graph).run(edges)
    if DERIVATIVE.name in source.ops:
        requests = (data for op, _, data in source.nodes if op == DERIVATIVE.name)
        order += max(order_of(request.definition) for request in requests)
    graph.ops |= source.ops & stable.KINKS
    source, edges = stable.two_sided(source, edges, order)
    if (survey := stable.Survey(source)).suspects:
        return _Rescuing(source, graph, edges, survey, order).run(edges)
    return _Stabilising(source, graph, edges).run(edges)


class _Elaboration:
    def __init__(self, source: SourceGraph, graph: Graph) -> None:
        self.source, self.graph = source, graph
        self.new: dict[int, Any] = {0: ONE}

    def run(self, edges: Sequence[Edge]) -> list[Edge]:
        """Build each node when it is first needed, so that one that is opened is never built."""
        new, plan, build = self.new, self.plan, self.build
        stack: list[Any] = [n for _, n in reversed(edges)]
        while stack:
            top = stack.pop()
            if type(top) is tuple:
                new[top[0]] = build(*top)
            elif top not in new:
                operands, how = plan(top)
                if not operands:
                    new[top] = build(top, operands, how)
                    continue
                stack.append((top, operands, how))
                for _, n in operands[::-1]:
                    if n not in new:
                        stack.append(n)
        return [self.moved(edge) for edge in edges]

    def moved(self, edge: Edge) -> Edge:
        c, n = edge
        if c == 1:
            return self.new[n]
        return self.graph.mul(self.graph.number(c), self.new[n]) if n else self.graph.number(c)

    def all_moved(self, edges: Sequence[Edge]) -> list[Edge]:
        new = self.new
        return [new[edge[1]] if edge[0] == 1 else self.moved(edge) for edge in edges]

    def plan(self, number: int) -> tuple[Sequence[Edge], Any]:
        """Return the operands that a node is built from, and whatever else `build` needs."""
        op, args, _ = self.source.nodes[number]
        # Only SymPy can tell that acos(2) is complex.
        return () if op == "known" and number in self.source.complex else args, None

    def build(self, number: int, operands: Sequence[Edge], plan: Any) -> Any:
        source, graph = self.source, self.graph
        op, _, data = source.nodes[number]
        if op == "variable":
            return graph.variable(data, number in source.complex)
        if op == "constant":
            return graph.number(data)
        if op == PICK.name and source.nodes[operands[0][1]][0] == DERIVATIVE.name:
            return self._sealed(number, self.new[operands[0][1]][data])
        args = self.all_moved(operands)
        if op == DERIVATIVE.name:
            return self._derivative(args, data)
        if op == "known" and not args:
            return graph.number(data)
        if op == "known" or (
            op == "complex" and (graph.for_closed_forms or graph.any_complex(args))
        ):
            return args[0]
        return self._sealed(number, self.apply(number, op, args))

    def apply(self, number: int, op: str, args: list[Edge]) -> Edge:
        return self.graph.rebuild(self.source, number, args)

    def _sealed(self, number: int, edge: Edge) -> Edge:
        return self.graph.seal(edge) if number in self.source.sealed else edge

    def _derivative(self, args: Sequence[Edge], request: Any) -> list[Edge]:
        graph = self.graph
        parameters, points, values = DERIVATIVE.split(args, request)
        known = {graph.nodes[n][2][1]: (c, n) for c, n in parameters}
        results = derive_from_models(graph, request.definition, values, known)
        parts = [results[k].part(graph, position) for k, position, _ in request.parts]
        return graph.substitute(parts, {n: p for (_, n), p in zip(parameters, points, strict=True)})


class _Stabilising(_Elaboration):
    """Sums and products are seen whole, as SymPy would have had them without the seams."""

    def __init__(self, source: SourceGraph, graph: Graph, edges: Sequence[Edge]) -> None:
        super().__init__(source, graph)
        self.edges = edges

    @cached_property
    def _uses(self) -> Counter[int]:
        nodes, order = self.source.nodes, self.source.reach(self.edges)
        return Counter(
            [n for number in order for _, n in nodes[number][1]] + [n for _, n in self.edges]
        )

    def plan(self, number: int) -> tuple[Sequence[Edge], Any]:
        op, args, exponents = self.source.nodes[number]
        if not args:
            return args, None
        if op == "add":
            return self._terms(number) if self.source.seams else args, op
        if op == "mul":
            (_, n), exponent = args[0], exponents[0]
            if len(args) == 1 and exponent > 0 and self.source.nodes[n][0] not in _LOOKED_INTO:
                return args, exponent
            return self._factors(list(zip(args, exponents, strict=True)))
        if op == "pow" and self._root(number, 1):
            return self._factors([((1, number), 1)])
        return () if op == "known" else args, None

    def _terms(self, number: int) -> list[Edge]:
        source, found = self.source, []
        pending = list(source.nodes[number][1])
        size = len(pending)
        for c, n in pending:
            op, inner, _ = source.nodes[n]
            grown = size + len(inner) - 1
            if op == "add" and n in source.seams and abs(c) == 1 and (
                self._uses[n] == 1
                or (grown <= _MOST_TERMS and number in examined(source))
                or (grown <= _MOST_EXPONENTIALS and is_growing(source, number))
            ):  # fmt: skip
                pending += [(c * d, m) for d, m in inner]
                size = grown
            else:
                found.append((c, n))
        return found

    def _factors(self, pending: list[tuple[Edge, int]]) -> tuple[list[Edge], Any]:
        """SymPy writes x/y as x*y**-1, and x/3 as (1/3)*x. This finds the divisions again."""
        source, size = self.source, len(pending)
        edges: list[Edge] = []
        factors: list[stable.Factor] = []
        for (c, n), exponent in pending:
            op, inner, data = source.nodes[n]
            if op not in _LOOKED_INTO:
                edges.append((c, n))
                factors.append((exponent, None))
            elif op == "mul" and (len(inner) == exponent == 1 or self._opens(n, pending, size)):
                if c != 1:
                    pending.append(((c, 0), exponent))
                pending += zip(
                    inner, data if exponent == 1 else [exponent * e for e in data], strict=True
                )
                size += len(inner) - 1
            elif op == "constant" and c == abs(exponent) == 1 and _is_short_fraction(data):
                pending += [((data.q, 0), -exponent), ((data.p, 0), exponent)]
            elif op == "known" and exponent == 1 and _is_reciprocal(source, n):
                pending += [((c, 0), 1)] * (c != 1) + [(source.nodes[inner[0][1]][1][0], -1)]
            elif op == "pow" and (root := self._root(n, exponent)):
                pending += [((c, 0), exponent)] * (c != 1)
                edges.append(inner[0])
                factors.append((-1, stable.Root(root)))
            else:
                edges.append((c, n))
                if op in ("one", "constant", "known"):
                    factors.append((exponent, stable.Exact(c, data if n else sympy.S.One)))
                else:
                    factors.append((exponent, stable.STEP if op == "heaviside" else None))
        return edges, factors

    def _opens(self, inner: int, outer: Sequence[tuple[Edge, int]], size: int) -> bool:
        """A shared product is worth computing again only if a division or exponential is near."""
        source = self.source
        _, args, exponents = source.nodes[inner]
        if inner not in source.seams or size + len(args) > _MOST_FACTORS + 1:
            return False
        return self._uses[inner] == 1 or any(
            e < 0 or is_growing(source, n, 0)
            or (source.nodes[n][0] == "mul" and source.nodes[n][2][0] < 0)
            or (source.nodes[n][0] == "pow" and self._root(n, e))
            for (_, n), e in (*zip(args, exponents, strict=True), *outer)
        )  # fmt: skip

    def _root(self, number: int, exponent: int) -> float:
        """Return p if a power, with this exponent, divides by x**p for p = 1/2, 3/2 and so on."""
        c, n = self.source.nodes[number][1][1]
        op, _, power = self.source.nodes[n]
        is_half = op == "constant" and power.is_Rational and power.q == 2 and abs(exponent) == 1
        return max(-c * power.p * exponent / 2, 0) if is_half else 0

    def build(self, number: int, operands: Sequence[Edge], plan: Any) -> Any:
        if plan is None:
            return super().build(number, operands, plan)
        edge = self.combine(number, plan, self.all_moved(operands))
        return self._sealed(number, edge) if plan == "add" else edge

    def combine(self, number: int, plan: Any, args: list[Edge]) -> Edge:
        """Make a sum or a product."""
        if type(plan) is int:
            return self.graph.product(args, [plan])
        if plan == "add":
            return stable.add(self.graph, args)
        return stable.product(self.graph, args, plan)

    def apply(self, number: int, op: str, args: list[Edge]) -> Edge:
        if op == "pow":
            return stable.power(self.graph, *args)
        if op in stable.LOGARITHMS:
            return stable.logarithm(self.graph, OPS[op], *args)
        return super().apply(number, op, args)


class _Rescuing(_Stabilising):
    """For a model in which some nodes may need another formula at rare points."""

    def __init__(
        self,
        source: SourceGraph,
        graph: Graph,
        edges: Sequence[Edge],
        survey: stable.Survey,
        order: int,
    ) -> None:
        super().__init__(source, graph, edges)
        site = stable.Site(source, survey, graph, lambda edge: self.run([edge])[0], order)
        self.suspects, self.rescued = survey.suspects, site.rescued
        self.rescues = stable.Rescues(site, lambda number: self._uses[number] > 1)

    def plan(self, number: int) -> tuple[Sequence[Edge], Any]:
        if number in self.suspects:
            self.rescues.look_at(number)
        return _Stabilising.plan(self, number)

    def combine(self, number: int, plan: Any, args: list[Edge]) -> Edge:
        if self.rescued or number in self.rescues.plans:
            return self.rescues.built(number, args, partial(super().combine, number, plan))
        return _Stabilising.combine(self, number, plan, args)

    def apply(self, number: int, op: str, args: list[Edge]) -> Edge:
        site = self.rescues.site
        if op == "select" and number in self.suspects and stable.fills_a_gap(site, number):
            return stable.filled(site, *args)
        if op in ("pow", "lambertw") or op in stable.LOGARITHMS:
            return self.rescues.built(number, args, partial(super().apply, number, op))
        return super().apply(number, op, args)


def _is_reciprocal(source: SourceGraph, number: int) -> bool:
    """Return whether a known constant is one over another of ordinary size, as 1/log(2) is."""
    _, ((c, written),), value = source.nodes[number]
    is_reciprocal = c == 1 and source.nodes[written][0::2] == ("mul", (-1,))
    return is_reciprocal and 1e-13 < abs(constant_value(value) or 0) < 1e13


def _is_short_fraction(number: sympy.Expr) -> bool:
    return bool(number.is_Rational and number.q != 1 and max(abs(number.p), number.q) < 2**53)
