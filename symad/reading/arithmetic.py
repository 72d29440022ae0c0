"""Readers of symbols, numbers, sums, products and powers."""

from collections.abc import Sequence

import sympy

from ..algebra.edges import Edge
from ..algebra.kernel_graph import constant_value
from ..inputs import asking_sympy
from .translate import Translator, reads

_NUMBERS = (sympy.Number, sympy.NumberSymbol, type(sympy.I), type(sympy.zoo))


@reads(sympy.Symbol, sympy.Idx)
def _symbol(t: Translator, node: sympy.Basic) -> Edge:
    return t.named[node] if t.named and node in t.named else t.variable(node)


@reads(*_NUMBERS)
def _number(t: Translator, node: sympy.Expr) -> Edge:
    if node.is_NumberSymbol:
        with asking_sympy("the value", node):
            node.evalf()
    return t.graph.number(node)


def are_constant(t: Translator, edges: Sequence[Edge]) -> bool:
    for _, n in edges:  # noqa: SIM110 (a generator would take a tenth of the time of reading)
        if n and t.graph.nodes[n][0] not in ("constant", "known"):
            return False
    return True


def known_if_constant(
    t: Translator, node: sympy.Expr, operands: Sequence[Edge], edge: Edge
) -> Edge:
    """Let SymPy work out a node that has no variable, with more than double precision."""
    if not are_constant(t, operands):
        return edge
    is_known = all(arg.is_number for arg in node.args) and constant_value(node) is not None
    return t.graph.known(edge, node) if is_known else edge


@reads(sympy.Add)
def _add(t: Translator, node: sympy.Add, terms: list[Edge]) -> Edge:
    return known_if_constant(t, node, terms, t.graph.add(terms))


@reads(sympy.Mul)
def _mul(t: Translator, node: sympy.Mul, factors: list[Edge]) -> Edge:
    return known_if_constant(t, node, factors, t.graph.product(factors, [1] * len(factors)))


@reads(sympy.Pow)
def _pow(t: Translator, node: sympy.Pow, edges: list[Edge]) -> Edge:
    (base, exponent), power = edges, node.args[1]
    edge = t.graph.product([base], [power.p]) if power.is_Integer else t.graph.power(base, exponent)
    return known_if_constant(t, node, (base, exponent), edge)
