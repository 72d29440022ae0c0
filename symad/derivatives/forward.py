"""Forward mode: carry every direction at once, each only through the nodes that it reaches."""

from collections.abc import Callable, Mapping, Sequence

from ..algebra import table
from ..algebra.graph import ZERO, Edge, Graph, negate
from ..codegen.progress import track
from .chain import Chain
from .partials import INERT, body_weight, partials

# The derivative of a node in each direction where it is not a structural zero.
Tangents = dict[int, Edge]
# Gives the tangents of an element of a data array, from the array and the indices.
LoadRule = Callable[[object, tuple[Edge, ...]], Tangents]


def forward(
    graph: Graph,
    outputs: Sequence[Edge],
    seeds: Mapping[int, Tangents],
    load_rule: LoadRule | None = None,
    *,
    limits: Mapping[int, int] | None = None,
    is_wirtinger: bool = False,
) -> list[Tangents]:
    """Return the tangents of each output, given those of some variables.

    `limits` gives the last direction that each node is needed in. With `is_wirtinger`, direction
    j is the derivative by z and direction ~j the one by conjugate(z).
    """
    chain = Chain(graph)
    nodes = graph.nodes
    known = dict(seeds)
    floor = 0 if load_rule else min(seeds, default=len(nodes))
    order = sorted(limits) if limits else graph.reach(outputs, floor)
    for number in track(order, "differentiating", least=50_000):
        op, args, data = nodes[number]
        if op == "load" and load_rule:
            tangents = load_rule(data, args)
        else:
            for _, n in args:
                if n in known:
                    break
            else:
                continue
            if op in INERT:
                continue
            if op in _STRUCTURED:
                tangents = _STRUCTURED[op](chain, number, known)
            else:
                last = limits[number] if limits else None
                terms: dict[int, list[Edge]] = {}
                slopes = partials(graph, number, known)
                times = chain.times if graph.gates else graph.mul
                for operand, factors, is_conjugate in slopes:
                    # A quotient's two factors are joined if that saves work. 1/x**2 may overflow.
                    if len(factors) > 1 and len(args) > 1 and len(known[operand]) > 1:
                        factors = (times(*factors),)
                    for j, tangent in known[operand].items():
                        if last is not None and j > last:
                            continue
                        if is_conjugate:
                            j, tangent = ~j if is_wirtinger else j, _conjugate(chain, tangent)
                        for factor in factors:
                            tangent = times(factor, tangent)
                        terms.setdefault(j, []).append(tangent)
                tangents = chain.totals(terms)
                if graph.complex and number not in graph.complex and graph.any_complex(args):
                    tangents = _real_part(chain, tangents, is_wirtinger)
        if tangents:
            known[number] = tangents
    return [
        {j: graph.mul((c, 0), chain.bare(t)) for j, t in known.get(n, {}).items()}
        for c, n in outputs
    ]


def _conjugate(chain: Chain, edge: Edge) -> Edge:
    return chain.inside_gate(table.conjugate, edge)


def _real_part(chain: Chain, tangents: Tangents, is_wirtinger: bool) -> Tangents:
    if not is_wirtinger:
        return {j: chain.inside_gate(table.real, t) for j, t in tangents.items()}
    half = chain.graph.number(table.HALF)
    return {
        j: chain.times(
            half, chain.total([tangents.get(j, ZERO), _conjugate(chain, tangents.get(~j, ZERO))])
        )
        for k in tangents
        for j in (k, ~k)
    }


def _of_reduction(chain: Chain, number: int, known: Mapping[int, Tangents]) -> Tangents:
    graph = chain.graph
    index, (c, body) = graph.nodes[number][1]
    weight = graph.mul((c, 0), body_weight(graph, number))
    return {
        j: chain.sum_over(index, chain.times(weight, t)) for j, t in known.get(body, {}).items()
    }


def _of_factor(chain: Chain, number: int, known: Mapping[int, Tangents]) -> Tangents:
    """A factorisation has no tangent of its own. This marks the directions that change it."""
    return {j: ZERO for _, n in chain.graph.nodes[number][1] for j in known.get(n, ())}


def _of_solve(chain: Chain, number: int, known: Mapping[int, Tangents]) -> Tangents:
    """From A x = b follows A dx = db - dA x, which reuses the factors of A."""
    graph = chain.graph
    factor, *right = graph.nodes[number][1]
    _, entries, size = graph.nodes[factor[1]]
    solution = graph.solve(factor, right)
    changes: dict[int, list[list[Edge]]] = {}
    sources = [(i, edge, (1, 0)) for i, edge in enumerate(right)]
    sources += [(k // size, edge, negate(solution[k % size])) for k, edge in enumerate(entries)]
    for row, (c, n), weight in sources:
        for j, tangent in known.get(n, {}).items():
            if j not in changes:
                changes[j] = [[] for _ in range(size)]
            changes[j][row].append(chain.times(graph.mul((c, 0), weight), tangent))
    tangents = {}
    for j, rows in changes.items():
        sides = [chain.total(row) for row in rows]
        if any(c for c, _ in sides):
            whole = (1, graph.node("solve", (factor, *map(chain.bare, sides))))
            tangents[j] = graph.select(chain.anywhere(sides), whole, ZERO)
    return tangents


def _of_pick(chain: Chain, number: int, known: Mapping[int, Tangents]) -> Tangents:
    graph = chain.graph
    _, ((_, solve),), position = graph.nodes[number]
    opened = {j: chain.open(tangent) for j, tangent in known[solve].items()}
    return {
        j: chain.close(conditions, (1, graph.node("pick", (whole,), position)))
        for j, (conditions, whole) in opened.items()
    }


_STRUCTURED = {
    "sum": _of_reduction,
    "prod": _of_reduction,
    "factor": _of_factor,
    "solve": _of_solve,
    "pick": _of_pick,
}
