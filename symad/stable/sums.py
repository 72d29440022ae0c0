"""Differences that cancel."""

from collections.abc import Sequence

from ..algebra import table
from ..algebra.edges import Edge, negate
from ..algebra.graph import Graph
from ..algebra.patterns import factors_of, multiply


def add(graph: Graph, terms: Sequence[Edge]) -> Edge:
    """Return a sum, with `w*exp(u) - w` and `w - w*logistic(u)` free of cancellation."""
    if "exp" not in graph.ops:
        return graph.add(terms)
    left = list(terms)
    present = set(left)
    for term in terms:
        factors = (
            factors_of(graph, term) if graph.nodes[term[1]][0] in ("mul", "exp", "logistic") else []
        )
        for k, ((_, n), exponent) in enumerate(factors):
            op, args, _ = graph.nodes[n]
            if exponent != 1 or op not in ("exp", "logistic"):
                continue
            weight = multiply(graph, factors[:k] + factors[k + 1 :])
            if negate(weight) in present and negate(weight) in left and term in left:
                left.remove(negate(weight))
                if op == "exp":
                    less_one = graph.apply(table.expm1, args[0])
                else:
                    less_one = negate(graph.apply(table.logistic, negate(args[0])))
                left[left.index(term)] = graph.mul(weight, less_one)
    return graph.add(left)
