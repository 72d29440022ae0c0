"""Where a stable form could reach across a seam of a source graph.

The surface of a node is what can be reached from it through sums and products alone.
"""

from ..algebra.source_graph import SourceGraph
from ..stable.exponentials import GROWING

_EXAMINING = frozenset({"log", "log1p", "log2", "log10", "pow"})


def examined(graph: SourceGraph) -> set[int]:
    """Return the nodes on the surface of a divisor, or of what a logarithm or power is taken of."""
    if (key := ("examined", len(graph.nodes))) not in graph.facts:
        found = graph.facts[key] = set()
        for number in range(len(graph.nodes) - 1, 0, -1):
            op, args, exponents = graph.nodes[number]
            if op in _EXAMINING:
                found.add(args[0][1])
            elif op in ("add", "mul") and number in found:
                found.update([n for _, n in args])
            elif op == "mul" and min(exponents) < 0:
                found.update([n for (_, n), e in zip(args, exponents, strict=True) if e < 0])
    return graph.facts[key]


def is_growing(graph: SourceGraph, number: int, depth: int = 3) -> bool:
    """Return whether an exponential lies near the top of a node's surface."""
    op, args, _ = graph.nodes[number]
    if op in ("add", "mul") and depth:
        return any(is_growing(graph, n, depth - 1) for _, n in args)
    return op in GROWING and (op != "pow" or graph.exact(args[1]) is None)
