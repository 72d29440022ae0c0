"""Logarithms of what overflows, underflows or lies near one."""

import math

from ..algebra import table
from ..algebra.edges import FALSE, ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..algebra.op import Op, Term
from ..algebra.patterns import factors_of, multiply, terms_of
from .exponentials import exponent_of, is_sum, pure_exponents, shift_for, shifted

# Up to this many exponentials get an op of their own, whose second derivatives do not cancel.
_MOST_TERMS = 4
# What each multiplies a natural logarithm by.
LOGARITHMS = {"log": 1, "log1p": 1, "log2": 1 / math.log(2), "log10": 1 / math.log(10)}


def logarithm(graph: Graph, op: Op, x: Edge) -> Edge:
    natural = log(graph, graph.add([ONE, *terms_of(graph, x)]) if op is table.log1p else x)
    scaled, found = graph.mul((LOGARITHMS[op.name], 0), natural), graph.nodes[natural[1]][0]
    if LOGARITHMS[op.name] == 1 or (natural[1] and found not in ("log", "log1p")):
        return scaled
    # Only near one, so that log2(1 + 7) stays exactly 3.
    is_near = (table.absolute(Term(graph, x) - 1) < 0.25).edge if found == "log1p" else FALSE
    return graph.select(is_near, scaled, graph.apply(op, x))


def log(graph: Graph, x: Edge) -> Edge:
    """Return log(x), as log1p, softplus, log-sum-exp, log-cosh and so on where it is one."""
    if is_sum(graph, x):
        return _of_sum(graph, x)
    if x[1] in graph.complex:
        return graph.apply(table.log, x)
    rest, logs = [], []
    for factor, count in factors_of(graph, x):
        sign, size = _take_apart(Term(graph, factor))
        rest.append((sign.edge, count))
        logs.append((size * count).edge)
    if all(part == ZERO for part in logs):
        return graph.apply(table.log, x)
    return graph.add([graph.apply(table.log, multiply(graph, rest)), *logs])


def _take_apart(factor: Term) -> tuple[Term, Term]:
    """Return (s, l) with `factor = s*exp(l)`, where s is of ordinary size."""
    graph, one = factor.graph, factor.like(1)
    if (exponent := exponent_of(graph, factor.edge[1])) is not None:
        return one, Term(graph, exponent)
    op = graph.nodes[factor.edge[1]][0]
    u = next(iter(factor.operands_if(op)), one)
    if op in ("cosh", "sech"):
        return one, table.logcosh(u) * (1 if op == "cosh" else -1)
    if op == "logistic":
        return one, -table.softplus(-u)
    if op in ("expm1", "bose"):
        return table.sign(u), table.log_expm1(u) * (1 if op == "expm1" else -1)
    if op == "sinh":
        return table.sign(u), table.log_expm1(2 * u) - u - math.log(2)
    if op == "share" and (parts := factor.operands_if(op))[2].operands_if("exp"):
        return parts[0] / parts[4], parts[2].operands_if("exp")[0]
    return factor, factor.like(0)


def _of_sum(graph: Graph, x: Edge) -> Edge:
    pure = pure_exponents(graph, x)
    if pure and pure[0] > 0 and len(pure[1]) <= _MOST_TERMS:
        scale, (first, *others) = pure
        if len(others) > 1:
            whole = graph.apply(table.log_sum, first, *others)
        elif first == ZERO:
            whole = graph.apply(table.softplus, *others)
        else:
            whole = graph.apply(table.add_logs, first, *others)
        return graph.add([(math.log(scale), 0), whole])
    first, *others = terms_of(graph, x)
    rest, shift = graph.add(others), shift_for(graph, x)
    if shift is None:
        return graph.apply(table.log1p, rest) if first == ONE else graph.apply(table.log, x)
    extreme = graph.add([shift, graph.apply(table.log, shifted(graph, x, shift))])
    if first != ONE:
        return extreme
    usual = graph.apply(table.log1p, shifted(graph, rest, shift))
    return graph.select(graph.compare("equal", shift, ZERO), usual, extreme)


def power(graph: Graph, base: Edge, exponent: Edge, *, is_divisor: bool = False) -> Edge:
    """Return a power. `(1 + exp(u))**-p` stays finite where exp(u) overflows."""
    pure = pure_exponents(graph, base) if exponent[1] or exponent[0] < 0 or is_divisor else None
    if pure and pure[0] > 0:
        return graph.apply(table.exp, graph.mul(exponent, log(graph, base)))
    return graph.power(base, exponent)
