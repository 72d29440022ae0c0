"""Pull common factors out of sums."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

from ..algebra.edges import Edge
from ..algebra.form_graph import FormGraph
from ..algebra.graph import Graph
from .copying import Copy

# "powers" takes out the least power that terms share. "denominators" takes out the greatest power
# of a shared denominator instead, which puts the terms over it.
Style = Literal["powers", "denominators"] | None
Term = tuple[Any, dict[Edge, Any]]  # a coefficient, and the exponent of each base
_MOST_NESTING = 24


def factored(
    source: Graph, edges: Sequence[Edge], style: Style, *, keep_shared: bool
) -> tuple[Graph, list[Edge]]:
    """Copy the edges to a new graph, merging whatever is used once into its user."""
    copy = Copy(source, edges, keep_shared=keep_shared)
    graph = copy.graph

    def pulled_out(number: int, edge: Edge) -> Edge:
        op, terms, _ = graph.nodes[edge[1]]
        if not style or op != "add":
            return edge
        whole = _factor(graph, [_as_term(graph, term) for term in terms], style, _MOST_NESTING)
        return edge[0] * whole[0], whole[1]

    return copy.made(pulled_out)


def _as_term(graph: FormGraph, edge: Edge) -> Term:
    c, n = edge
    if graph.is_open(n, "mul"):
        return c, dict(zip(*graph.nodes[n][1:], strict=True))
    return c, {(1, n): 1} if n else {}


def _factor(graph: FormGraph, terms: list[Term], style: Style, depth: int) -> Edge:
    holders: dict[tuple[Edge, bool], list[int]] = {}
    for k, (_, powers) in enumerate(terms):
        for base, exponent in powers.items():
            holders.setdefault((base, exponent > 0), []).append(k)
    counts = Counter({key: len(found) for key, found in holders.items() if len(found) > 1})
    left, parts = dict(enumerate(terms)), []
    for (base, is_above), _ in counts.most_common() if depth else ():
        members = [k for k in holders[base, is_above] if k in left]
        if len(members) < 2:
            continue
        group = [left.pop(k) for k in members]
        common = {}
        for other, first in group[0][1].items():
            exponents = [powers.get(other, 0) for _, powers in group]
            if all(exponent * first > 0 for exponent in exponents):
                common[other] = min(exponents, key=None if style == "denominators" else abs)
        inner = [
            (c, {b: rest for b, e in powers.items() if (rest := e - common.get(b, 0))})
            for c, powers in group
        ]
        inside = _factor(graph, inner, style, depth - 1)
        parts.append(graph.product([inside, *common], [1, *common.values()]))
    parts += [
        graph.product([(c, 0), *powers], [1, *powers.values()]) for c, powers in left.values()
    ]
    return graph.add(parts)
