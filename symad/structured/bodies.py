"""The variable that an equation or an integral binds, and what solvers ask of a body in it."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import sympy

from ..algebra import table
from ..algebra.edges import ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..algebra.op import Term, where
from ..algebra.structure import StructuredOp
from ..derivatives.chain import Chain
from ..derivatives.forward import Forward, Tangents
from .reductions import SUM

_OPENED, _MOST_DEPTH = frozenset({"add", "mul", "select", SUM.name}), 8


class Bound(StructuredOp):
    """An unknown, or a variable of integration. Its data is a level, its symbol and its kind."""

    is_bound = is_written_in_place = True

    def of(self, graph: Graph, level: int, symbol: sympy.Basic, is_complex: bool = False) -> Edge:
        graph.levels.add(level)
        return 1, graph.node(self.name, (), (level, symbol, is_complex), is_complex)

    def new(self, graph: Graph, name: str, is_complex: bool = False) -> Edge:
        return self.of(graph, graph.new_level(), sympy.Symbol(name), is_complex)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, *data)

    def level(self, data: Any) -> int:
        return data[0]

    def shifted(self, data: Any, levels: int) -> Any:
        return data[0] + levels, *data[1:]

    def write(self, writer: Any, number: int) -> Any:
        level, symbol, is_complex = writer.nodes[number][2]
        own = sympy.Symbol(symbol.name, complex=True) if is_complex else symbol
        return writer.bound_symbol(own, (level, symbol))


BOUND = Bound("bound")


def depends_on(graph: Graph, edge: Edge, bound: Collection[int]) -> bool:
    return not graph.scope(edge[1]).isdisjoint(bound)


def tangents_within(
    chain: Chain,
    edges: Sequence[Edge],
    seeds: Mapping[int, Tangents],
    outside: Mapping[int, Any] | None = None,
    is_wirtinger: bool = False,
) -> list[Tangents]:
    """Return the tangents of a body, given those of its bound nodes and of what else it reads."""
    graph = chain.graph
    ends = set(graph.split(seeds.keys(), edges)[1])
    order = graph.reach(edges, ends=ends)
    if outside is None:
        # A node within the body may bind the same nodes for itself, and then does not vary.
        order = [n for n in order if depends_on(graph, (1, n), seeds)]
    known = {n: outside[n] for n in ends if n in outside} if outside else {}
    sweep = Forward(chain, known | dict(seeds), is_wirtinger)
    sweep.run(order, edges)
    return [sweep.tangents(edge) for edge in edges]


def slopes_by(graph: Graph, edges: Sequence[Edge], bound: Sequence[Edge]) -> list[list[Edge]]:
    """Return the Jacobian of a body by its bound nodes."""
    chain = Chain(graph.for_derivatives())
    rows = tangents_within(chain, edges, {n: {j: ONE} for j, (_, n) in enumerate(bound)})
    return [[chain.bare(row.get(j, ZERO)) for j in range(len(bound))] for row in rows]


def slope_by(graph: Graph, edge: Edge, bound: Edge) -> Edge:
    return slopes_by(graph, [edge], [bound])[0][0]


def unless_failed(graph: Graph, value: Edge) -> Edge:
    """Return 1, or NaN where a value is NaN. Its derivative's formula may not show that."""
    if graph.for_closed_forms:
        return ONE
    return where(Term(graph, value).equals(Term(graph, value)), 1, math.nan).edge


def size_of_terms(graph: Graph, edge: Edge, bound: Collection[int]) -> Edge:
    """Return what an edge would come to if its terms did not cancel. It bounds their rounding."""
    graph, known = graph.for_derivatives(), {0: ONE}

    def plain(edge: Edge) -> Edge:
        return table.absolute(Term(graph, edge)).edge

    def size(edge: Edge, depth: float) -> Edge:
        if edge[1] not in known:
            known[edge[1]] = of_node(edge[1], depth)
        return graph.mul((abs(edge[0]), 0), known[edge[1]])

    def of_node(number: int, depth: float) -> Edge:
        op, args, exponents = graph.nodes[number]
        if depth <= 0 or op not in _OPENED or not depends_on(graph, (1, number), bound):
            return plain((1, number))
        if op == SUM.name:  # The pieces of an inner integral are such a sum, and may cancel.
            return SUM.of(graph, args[0], size(args[1], _MOST_DEPTH))
        if op == "add":
            return graph.add([size(arg, depth - 1) for arg in args])
        if op == "select":
            return graph.select(args[0], *(size(arg, depth - 0.25) for arg in args[1:]))
        sizes = [plain(arg) for arg in args]
        terms = [
            graph.product([*sizes[:k], own, *sizes[k + 1 :]], exponents)
            for k, (arg, exponent) in enumerate(zip(args, exponents, strict=True))
            if exponent == 1 and graph.nodes[arg[1]][0] in _OPENED
            if (own := size(arg, depth - 1)) != sizes[k]
        ]
        return graph.add(terms) if terms else plain((1, number))

    return size(edge, _MOST_DEPTH) if edge[0] else ZERO
