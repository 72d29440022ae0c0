"""Prove that one subscript or limit is never below another, from the ranges of the indices."""

from functools import lru_cache
from typing import Any

import sympy

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..lowering.bounds import Shapes
from .data import LENGTH

# The coefficient of each node, and of each symbol in the data arrays' declared shapes.
Linear = dict[Any, Any]
_MOST_TRIES = 64


def linear(graph: Graph, shapes: Shapes, *edges: Edge) -> Linear:
    """Return a sum of edges as a linear form. Lengths that are declared equal become the same."""
    form: Linear = {}
    pending = list(edges)
    for c, n in pending:
        op, args, axis = graph.nodes[n]
        if op == "add" and len(pending) < _MOST_TRIES:
            pending += [(c * d, m) for d, m in args]
            continue
        shape = shapes.get(graph.nodes[args[0][1]][2]) if op == LENGTH.name else None
        for key, d in _declared(shape[axis]) if shape else [(n, 1)]:
            form[key] = form.get(key, 0) + c * d
    return {key: c for key, c in form.items() if c}


@lru_cache(maxsize=256)
def _declared(length: int | sympy.Expr) -> list[tuple[Any, float]]:
    terms = sympy.sympify(length).as_coefficients_dict().items()
    return [(0 if key == 1 else key, float(c)) for key, c in terms]


def is_ordered(graph: Graph, shapes: Shapes, low: Edge, high: Edge, gap: int = 0) -> bool:
    """Return True only if `low + gap <= high` wherever the indices in them are in their ranges."""
    attempts = [linear(graph, shapes, high, (-low[0], low[1]), (-gap, 0))]
    for form in attempts:
        numbers = [key for key in form if type(key) is int and key]
        if not numbers and form.keys() <= {0} and form.get(0, 0) >= 0:
            return True
        if not numbers or len(attempts) > _MOST_TRIES:
            continue
        # The latest node cannot be in the bounds of another, so it is the one to replace.
        c, op = form.pop(number := max(numbers)), graph.nodes[number][0]
        for d, n in STRUCTURED[op].bounds(graph, number)[c < 0] if op in STRUCTURED else ():
            more = linear(graph, shapes, (c * d, n))
            summed = {key: form.get(key, 0) + more.get(key, 0) for key in form | more}
            attempts.append({key: value for key, value in summed.items() if value})
    return False
