"""See an edge as a list of terms or of factors."""

from collections.abc import Sequence

from .edges import Edge
from .graph import Graph

Power = tuple[Edge, int]
_MOST_INDEX_TERMS = 32
_MOST_FACTORS = 32


def terms_of(graph: Graph, x: Edge) -> Sequence[Edge]:
    op, args, _ = graph.nodes[x[1]]
    if op != "add":
        return [x]
    return args if x[0] == 1 else [(x[0] * c, n) for c, n in args]


def is_of_indices(graph: Graph, x: Edge) -> bool:
    """Return whether a value is a short sum of loops' indices and numbers."""
    pending = [x]
    for _, number in pending:
        op, args, _ = graph.nodes[number]
        if op == "add" and len(pending) < _MOST_INDEX_TERMS:
            pending += args
        elif number and op != "index":
            return False
    return True


def factors_of(graph: Graph, x: Edge) -> list[Power]:
    """Return the factors of a tree of products, as far as the first few. Numbers stand apart."""
    found: list[Power] = []
    pending = [(x, 1)]
    for (c, n), exponent in pending:
        op, args, exponents = graph.nodes[n]
        if c != 1:
            found.append(((c, 0), exponent))
        if op == "mul" and len(pending) < _MOST_FACTORS:
            pending += [(arg, exponent * e) for arg, e in zip(args, exponents, strict=True)]
        elif n:
            found.append(((1, n), exponent))
    return found


def multiply(graph: Graph, powers: Sequence[Power]) -> Edge:
    return graph.product([factor for factor, _ in powers], [exponent for _, exponent in powers])


def without(powers: Sequence[Power], removed: Sequence[Power]) -> list[Power] | None:
    """Return the powers divided by others, or None unless each of those is among them."""
    left = list(powers)
    for (_, wanted), count in removed:
        if wanted:
            matches = (k for k, ((_, n), e) in enumerate(left) if n == wanted and e / count >= 1)
            if (k := next(matches, None)) is None:
                return None
            (c, n), exponent = left[k]
            left[k : k + 1] = [((1, n), exponent - count), ((c, 0), exponent)]
    return left + [(number, -count) for number, count in removed if not number[1]]
