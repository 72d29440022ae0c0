"""Write complex values of real variables as `a + I*b`, so that closed forms need no re or im."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import sympy

from . import table
from .edges import ONE, ZERO
from .graph import Graph
from .op import Op, Term

Parts = tuple[Term, Term]
_MOST_EXPONENT = 8


def _times(z: Parts, w: Parts) -> Parts:
    return z[0] * w[0] - z[1] * w[1], z[0] * w[1] + z[1] * w[0]


def _power(z: Parts, exponent: Any) -> Parts:
    if z[1].edge == ZERO:
        return z[0] ** exponent, z[1]
    if exponent < 0:
        norm = z[0] ** 2 + z[1] ** 2
        z = z[0] / norm, -z[1] / norm
    return reduce(_times, [z] * abs(int(exponent)))


def rectangular(graph: Graph, op: str, operands: Sequence[Parts], data: Any) -> Parts | None:
    """Return the parts of a node, given those of its operands, or None where that is not simple."""
    if data is sympy.I:
        return Term(graph, ZERO), Term(graph, ONE)
    if op == "add":
        re, im = (Term(graph, graph.add([z[k].edge for z in operands])) for k in (0, 1))
        return re, im
    if op == "exp":
        ((a, b),) = operands
        return table.exp(a) * table.cos(b), table.exp(a) * table.sin(b)
    powers = list(zip(operands, data, strict=True)) if op == "mul" else []
    is_whole = range(-_MOST_EXPONENT, _MOST_EXPONENT + 1).__contains__
    if powers and all(z[1].edge == ZERO or is_whole(e) for z, e in powers):
        return reduce(_times, (_power(*power) for power in powers))
    return None


def _norm(z: Term, re: Term, im: Term) -> Term:
    """Factor by factor, which is shorter than multiplying out."""
    op, args, exponents = z.graph.nodes[z.edge[1]]
    if op == "exp":
        return table.exp(2 * table.real(Term(z.graph, args[0]))) * z.edge[0] ** 2
    if op != "mul":
        return re**2 + im**2
    factors = (Term(z.graph, arg) for arg in args)
    squares = (table.norm(f) if f.is_complex else f**2 for f in factors)
    return math.prod(map(pow, squares, exponents), start=z.like(z.edge[0] ** 2))


FROM_PARTS: dict[Op, Callable[[Term, Term, Term], Term]] = {
    table.real: lambda z, re, im: re,
    table.imaginary: lambda z, re, im: im,
    table.norm: _norm,
    table.absolute: lambda z, re, im: _norm(z, re, im) ** table.HALF,
}
