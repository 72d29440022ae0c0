"""Find the exponentials in a sum, and shift them into range where they grow extreme."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, TypeVar

from ..algebra import table
from ..algebra.edges import ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.patterns import Power, factors_of, multiply, terms_of
from ..structured.reductions import LARGEST, SUM

T = TypeVar("T")
# The ops that can hide an exponential.
GROWING = frozenset({"exp", "exp2", "expm1", "sinh", "cosh", "pow"})


def _once(function: Callable[..., T]) -> Callable[..., T]:
    """A long sum may divide many terms, as in a softmax, and is looked into only for the first."""

    @wraps(function)
    def remembered(graph: Graph, *edges: Any) -> T:
        if (key := (function, *edges)) not in graph.facts:
            graph.facts[key] = function(graph, *edges)
        return graph.facts[key]

    return remembered


def is_sum(graph: Graph, x: Edge) -> bool:
    return graph.nodes[x[1]][0] in ("add", SUM.name)


def exponent_of(graph: Graph, number: int) -> Edge | None:
    """Return u if a node is exp(u), or a constant to a power."""
    op, args, _ = graph.nodes[number]
    if op == "exp2" or (op == "pow" and not args[0][1] and args[0][0] > 0):
        return graph.mul((math.log(2 if op == "exp2" else args[0][0]), 0), args[-1])
    return args[0] if op == "exp" else None


def split(graph: Graph, powers: Sequence[Power]) -> tuple[list[Power], Edge]:
    """Return the factors that are not exponentials, and one exponent for those that are."""
    weight, exponents = [], []
    for (c, n), count in powers:
        inside = exponent_of(graph, n)
        if inside is not None:
            exponents.append(graph.mul((count, 0), inside))
        weight.append(((c, n if inside is None else 0), count))
    return weight, graph.add(exponents)


@_once
def pure_exponents(graph: Graph, x: Edge) -> tuple[float, list[Edge]] | None:
    """Return (c, [a, b, ...]) if x is `c*(exp(a) + exp(b) + ...)`. A constant term has a = ZERO."""
    terms = terms_of(graph, x)
    if len(terms) < 2 or x[1] in graph.complex:
        return None
    exponents = []
    for c, n in terms:
        inside, ratio = exponent_of(graph, n) if n else ZERO, c / terms[0][0]
        if inside is None or not 0 < ratio < math.inf:
            return None
        exponents.append(graph.add([inside, (math.log(ratio), 0)]))
    return terms[0][0], exponents


def _pieces(graph: Graph, term: Edge) -> list[tuple[list[Power], Edge]]:
    """Return a term as a sum of `weight*exp(exponent)`, with expm1, sinh or cosh written out."""
    weight, exponent = split(graph, factors_of(graph, term))
    for k, ((_, n), count) in enumerate(weight):
        op, args, _ = graph.nodes[n]
        if count == 1 and op in ("expm1", "sinh", "cosh"):
            halves = [(1, args[0]), (-1, ZERO)] if op == "expm1" else [
                (0.5, args[0]), (0.5 if op == "cosh" else -0.5, negate(args[0]))
            ]  # fmt: skip
            rest = weight[:k] + weight[k + 1 :]
            return [([*rest, ((c, 0), 1)], graph.add([exponent, u])) for c, u in halves]
    return [(weight, exponent)]


def _bodies(graph: Graph, x: Edge) -> list[tuple[Edge | None, Edge]]:
    """Return the terms of x, each with the index that it is summed over, if any."""
    found: list[tuple[Edge | None, Edge]] = []
    for c, n in terms_of(graph, x):
        op, args, _ = graph.nodes[n]
        found += (
            [(args[0], t) for t in terms_of(graph, (c, args[1][1]))]
            if op == SUM.name
            else [(None, (c, n))]
        )
    return found


@_once
def has_exponentials(graph: Graph, x: Edge) -> bool:
    if x[1] in graph.complex or graph.ops.isdisjoint(GROWING):
        return False
    return any(u[1] for _, term in _bodies(graph, x) for _, u in _pieces(graph, term))


@_once
def shift_for(graph: Graph, x: Edge) -> Edge | None:
    """Return an m that brings a sum `x*exp(-m)` into range. It is zero at all ordinary points."""
    if not is_sum(graph, x) or not has_exponentials(graph, x):
        return None
    sizes = []
    for index, term in _bodies(graph, x):
        for weight, exponent in _pieces(graph, term):
            c, n = multiply(graph, weight)
            size = graph.apply(table.rough_log, (abs(c), n)) if n else (math.log(abs(c) or 1), 0)
            size = graph.add([exponent, size])
            sizes.append(LARGEST.of(graph, index, size) if index else size)
    return graph.apply(table.excess, *dict.fromkeys(sizes))


@_once
def shifted(graph: Graph, x: Edge, shift: Edge) -> Edge:
    """Return `x*exp(-shift)`, with the shift inside each exponential."""

    def moved(weight: list[Power], exponent: Edge) -> Edge:
        (c, n), inside = multiply(graph, weight), graph.add([exponent, negate(shift)])
        power = (
            graph.apply(table.weighted_exp, (1, n), inside) if n else graph.apply(table.exp, inside)
        )
        return graph.mul((c, 0), power)

    terms = []
    for index, term in _bodies(graph, x):
        pieces = _pieces(graph, term)
        whole = graph.add([moved(*piece) for piece in pieces])
        if len(pieces) > 1:  # written out, it would cancel near zero
            whole = graph.select(graph.compare("equal", shift, ZERO), term, whole)
        terms.append(SUM.of(graph, index, whole) if index else whole)
    return graph.add(terms)
