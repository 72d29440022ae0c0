"""Where to try a series: the points at which a node of a sketch may vanish."""

import math
from collections.abc import Iterator

from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.op import OPS
from .series import Centre

_ZERO_AT_ONE = frozenset({"log", "log2", "log10", "acos", "acosh", "loggamma"})
_ZERO_AT_ZERO = frozenset({"expm1", "log1p", "lambertw", "besselj", "besseli", "jn"})
_MOST_DEPTH = 7
MOST_CENTRES = 24


def has_zero(op: str) -> bool:
    """Return whether a function vanishes at a point that is known."""
    return op in _ZERO_AT_ONE or op in _ZERO_AT_ZERO or (op in OPS and OPS[op].parity == "odd")


def solutions(graph: Graph, edge: Edge, target: Edge = ZERO, depth: int = 0) -> Iterator[Centre]:
    """Yield centres at which an edge may equal a target, from the top down."""
    c, number = edge
    if not number or depth > _MOST_DEPTH:
        return
    target = graph.product([target, (c, 0)], [1, -1]) if target[0] else ZERO
    if number not in graph.reach([target]):
        yield Centre(number, target)
    for operand, value in _inverted(graph, number, target):
        yield from solutions(graph, operand, value, depth + 1)


def _inverted(graph: Graph, number: int, target: Edge) -> Iterator[tuple[Edge, Edge]]:
    """Yield an operand, and a value of it that gives a node the target."""
    op, args, exponents = graph.nodes[number]
    if op == "add":
        for k, term in enumerate(args):
            yield term, graph.add([target, *map(negate, args[:k] + args[k + 1 :])])
    elif op == "mul" and not target[0]:
        yield from ((arg, ZERO) for arg, e in zip(args, exponents, strict=True) if e > 0)
    elif op == "mul" and len(args) == 2:
        if exponents[1] in (1, -1):
            yield args[0], graph.product([target, args[1]], [1, -exponents[1]])
            yield args[1], graph.product([target, args[0]], [exponents[1], -exponents[1]])
    elif op == "mul":
        inner, bases, counts = graph.nodes[target[1]]
        if inner == "mul" and counts == exponents and target[0] == 1:
            yield from ((args[0], side) for side in (bases[0], negate(bases[0])))
        elif not target[1] and target[0] > 0:
            root = target[0] ** (1 / exponents[0])
            yield from ((args[0], (side, 0)) for side in (root, -root)[: 2 - exponents[0] % 2])
    elif op == "pow" and target in (ZERO, ONE):
        yield args[0], target
        if target == ONE:
            yield args[1], ZERO
    elif op == "exp" and not target[1] and target[0] > 0:
        yield args[0], graph.number(math.log(target[0]))
    elif op in ("cos", "cosh") and target == ONE:
        yield args[0], ZERO
    elif not target[0] and has_zero(op):
        yield args[-1], ONE if op in _ZERO_AT_ONE else ZERO


def limits(graph: Graph, edge: Edge) -> Iterator[Centre]:
    """Yield each node under a sum at zero, from the top down, and each variable at infinity.

    A sum that cancels there is well conditioned, which one that merely has a root is not.
    """
    inside = graph.reach([edge])[-2::-1]
    yield from (Centre(n, ZERO) for n in inside)
    yield from (Centre(n, None) for n in inside if graph.nodes[n][0] == "variable")
