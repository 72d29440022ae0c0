"""Slopes that have decayed to zero, and the infinities that they outrun.

In `exp(-exp(u))` at large u, the outer slope has underflowed and the inner one is infinite. The
product is 0, which a gate on the outer slope brings about. That costs a little, so it is done only
where something inside can be infinite.
"""

from typing import Any, NamedTuple

from .edges import Edge
from .op import Term, where

# Whatever is inside these, they stay finite.
_BOUNDED = frozenset(
    {"sin", "cos", "sinc", "tanh", "atan", "atan2", "erf", "erfc", "logistic", "gaussian", "sign"}
    | {"sech", "sech2", "logistic_slope", "less", "less_equal", "equal", "and", "load", "index"}
)
_GROWING = frozenset({"exp", "exp2", "expm1", "cosh", "sinh", "gamma", "weighted_exp"})
_LOGARITHMS = frozenset({"log", "log2", "log10"})
_MOST_LOGARITHMS = 8


class Inside(NamedTuple):
    """How a node can become infinite at ordinary values of the variables."""

    grows: bool = False
    has_poles: bool = False
    # The operands of its logarithms, or None if there are too many or they lie within a loop.
    logged: frozenset[Edge] | None = frozenset()


_TAME = Inside()


def inside(graph: Any, number: int) -> Inside:
    known, nodes, stack = graph.insides, graph.nodes, [number]
    while number not in known:
        op, args, data = nodes[stack[-1]]
        operands = [] if op in _BOUNDED else [n for _, n in args]
        if missing := [n for n in operands if n not in known]:
            stack += missing
            continue
        parts = [known[n] for n in operands if known[n] is not _TAME]
        is_pole = op == "pow" or (op == "mul" and data[-1] < 0 and bool(args[-1][1]))
        own = stack.pop()
        if not (parts or is_pole or op in _GROWING or op in _LOGARITHMS):
            known[own] = _TAME
            continue
        if len(parts) == 1 and not (is_pole or op in _GROWING or op in _LOGARITHMS or graph.levels):
            known[own] = parts[0]
            continue
        logs = [part.logged for part in parts] + [frozenset(args)] * (op in _LOGARITHMS)
        logged = None if None in logs else frozenset().union(*logs)
        if logged and (
            len(logged) > _MOST_LOGARITHMS
            or any(not graph.scope(n) <= graph.scope(own) for _, n in logged)
        ):
            logged = None
        grows = op in _GROWING or any(part.grows for part in parts)
        known[own] = Inside(grows, is_pole or any(part.has_poles for part in parts), logged)
    return known[number]


def gate_underflow(decay: Term, x: Term, times: Any = 1, *, is_exponential: bool = True) -> tuple:
    """Return the partial `decay*times` by x, which is a structural zero once `decay` is 0.

    A decay that is not exponential, as that of atan, outruns only what grows exponentially.
    """
    slope, graph = decay * times, x.graph
    if graph.for_closed_forms or x.is_complex:
        return (slope,)
    grows, has_poles, logged = inside(graph, x.edge[1])
    is_steep = (grows or has_poles or logged) if is_exponential else (grows and not logged)
    if not is_steep or logged is None:
        return (slope,)
    # exp(a*log(u)) is only a power of u, whose slope by u at 0 may be anything.
    doubts = [
        (edge, where(decay.equals(0) & Term(graph, edge).equals(0), float("nan")))
        for edge in sorted(logged or ())
    ]
    return (Gated(where(~decay.equals(0), slope), doubts),)


class Gated(NamedTuple):
    """A partial, and further ones by nodes deeper inside its operand."""

    slope: Term
    deeper: list[tuple[Edge, Term]]
