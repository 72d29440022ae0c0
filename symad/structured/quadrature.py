"""Hand the integrals of bodies without switches to the quadrature."""

from collections.abc import Sequence

from ..algebra.edges import ONE, ZERO, Edge
from ..lowering.nodes import Lowering
from ..lowering.quadrature import Integrand, Place, Sample, integrate
from ..lowering.routines import evaluate
from .bodies import BOUND, size_of_terms
from .features import from_anchor, may_hide, may_wave


def lower_integrals(lowering: Lowering, numbers: Sequence[int]) -> None:
    """Integrals over one range share the evaluations of their bodies."""
    groups: dict[tuple[Edge, ...], list[int]] = {}
    for number in numbers:
        groups.setdefault(lowering.graph.nodes[number][1][:3], []).append(number)
    for (x, low, high), members in groups.items():
        _lower(lowering, x, low, high, members)


def _lower(lowering: Lowering, x: Edge, low: Edge, high: Edge, members: Sequence[int]) -> None:
    graph = lowering.graph
    place = [BOUND.new(graph, name) for name in Place._fields]
    edges = []
    for number in members:
        body = graph.nodes[number][1][3]
        unseen = graph.select(may_hide(graph, body, x, *place[2:]), ONE, ZERO)
        edges += [body, size_of_terms(graph, body, [x[1]]), unseen]
    edges = from_anchor(graph, edges, x, *place[:2])

    def samples(values: Place) -> list[Sample]:
        found = evaluate(lowering, {n: [v] for (_, n), v in zip(place, values, strict=True)}, edges)
        return [Sample(found[k], *found[k + 1], *found[k + 2]) for k in range(0, len(edges), 3)]

    is_bounded = not low[1] and not high[1]
    integrands = [
        Integrand(
            1 + (number in graph.complex),
            not is_bounded and may_wave(graph, graph.nodes[number][1][3], x),
            bool(graph.nodes[number][2]),
        )
        for number in members
    ]
    inner = (graph.nodes[n][0] for n in graph.reach(edges) if place[1][1] in graph.scope(n))
    is_costly = graph.nodes[members[0]][0] in inner
    found = integrate(samples, integrands, lowering.real(low), lowering.real(high), is_costly)
    for number, parts in zip(members, found, strict=True):
        lowering.define(number, [part.signed for part in parts])
