"""Readers of symbols, numbers, sums, products and powers."""

import math
from collections.abc import Sequence
from functools import reduce

import sympy
from mpmath.libmp import to_float

from .. import stable
from ..algebra import table
from ..algebra.graph import ZERO, Edge
from ..algebra.kernel_graph import constant_value
from .translate import Reading, Translator, reads

_NUMBERS = (sympy.Number, sympy.NumberSymbol, type(sympy.I), type(sympy.zoo))


@reads(sympy.Symbol, sympy.Idx)
def _symbol(t: Translator, node: sympy.Basic) -> Edge:
    return t.named[node] if t.named and node in t.named else t.variable(node)


@reads(*_NUMBERS)
def _number(t: Translator, node: sympy.Expr) -> Edge:
    if not t.graph.is_plain:
        if node.is_Float and (value := to_float(node._mpf_, rnd="n")):
            return t.graph.number(value)
        if node.is_Rational and max(node.p.bit_length(), node.q.bit_length()) < 1000:
            return node.p / node.q, 0
    return t.graph.number(node)


def is_constant(
    t: Translator, node: sympy.Expr, nodes: Sequence[sympy.Basic], edges: Sequence[Edge]
) -> bool:
    """Return whether SymPy should work this out, with more than double precision.

    A closed form needs that only for a complex constant such as acos(2), to know that it is one.
    """
    for _, n in edges:
        if n and t.graph.nodes[n][0] != "constant":
            return False
    value = constant_value(node) if all(part.is_number for part in nodes) else None
    return isinstance(value, complex) if t.graph.is_plain else value is not None


@reads(sympy.Add)
def _add(t: Translator, node: sympy.Add) -> Reading:
    terms = yield from t.numbers(node.args)
    if is_constant(t, node, node.args, terms):
        return t.graph.number(node)
    return t.graph.add(terms) if t.graph.is_plain else stable.add(t.graph, terms)


@reads(sympy.Mul)
def _mul(t: Translator, node: sympy.Mul) -> Reading:
    if t.graph.is_plain:
        return t.graph.product((yield from t.numbers(node.args)), [1] * len(node.args))
    return (yield from _product(t, node, node.args))


@reads(sympy.Pow)
def _pow(t: Translator, node: sympy.Pow) -> Reading:
    graph = t.graph
    power = node.args[1]
    if power.is_Integer and power.p > 0:
        (base,) = yield from t.numbers(node.args[:1])
        if base[1] and graph.nodes[base[1]][0] != "constant":
            return graph.product([base], [power.p])
    if not graph.is_plain and (power.is_Integer or _is_over_root(power)):
        return (yield from _product(t, node, [node]))
    base, exponent = yield from t.numbers(node.args)
    if is_constant(t, node, node.args, (base, exponent)):
        return graph.number(node)
    return graph.power(base, exponent) if graph.is_plain else stable.power(graph, base, exponent)


def _is_over_root(exponent: sympy.Expr) -> bool:
    """Return whether a power divides by a square root: -1/2, -3/2 and so on."""
    return bool(exponent.is_Rational and exponent.p < 0 and exponent.q == 2)


def _product(t: Translator, node: sympy.Expr, factors: Sequence[sympy.Expr]) -> Reading:
    """SymPy writes x/y as x*y**-1, and x/3 as (1/3)*x. This finds the divisions again."""
    graph = t.graph
    bases: list[sympy.Expr] = []
    exponents: list[int] = []
    roots = {}
    for factor in factors:
        exponent = 1
        if factor.is_Pow:
            base, power = factor.args
            if power.is_Integer:
                factor, exponent = base, power.p
            elif _is_over_root(power):
                roots[len(bases)] = -power.p / 2
                factor, exponent = base, -1
        elif factor.is_Rational and factor.q != 1 and max(abs(factor.p), factor.q) < 2**53:
            bases.append(sympy.Integer(factor.q))
            exponents.append(-1)
            factor = sympy.Integer(factor.p)
        bases.append(factor)
        exponents.append(exponent)
    edges = yield from t.numbers(bases)
    if is_constant(t, node, bases, edges):
        return graph.number(node)
    for position, (c, n) in enumerate(edges):
        # Extreme, infinite or underflowed, as a double.
        is_extreme = graph.nodes[n][0] == "constant" if n else not 1e-13 < abs(c) < 1e13
        if is_extreme and exponents[position] == 1 and bases[position].is_number:
            _rescale(t, bases[position], position, edges, exponents)
            break
    for position, power in roots.items():
        edges[position] = stable.power(graph, edges[position], (power, 0), is_divisor=True)
    # Before a step, the product is zero even if another factor has overflowed.
    conditions = []
    for position, base in enumerate(bases if graph.gates else ()):
        if (
            isinstance(base, sympy.Heaviside)
            and exponents[position] > 0
            and edges[position][1] in graph.gates
        ):
            condition, (_, inside) = graph.gates[edges[position][1]]
            conditions.append(condition)
            edges[position] = edges[position][0], inside
    whole = stable.product(graph, edges, exponents)
    return graph.select(reduce(graph.both, conditions), whole, ZERO) if conditions else whole


def _rescale(
    t: Translator, number: sympy.Expr, position: int, edges: list[Edge], exponents: list[int]
) -> None:
    """Keep an extreme coefficient from overflowing or underflowing on its own."""
    graph = t.graph
    number = number.evalf(30)
    if not number.is_Float or not number:
        return
    logarithm = float(sympy.log(abs(number)))
    for other, (c, n) in enumerate(edges):
        op, args, _ = graph.nodes[n]
        # SymPy turns exp(x - 1000.0) into 5.08e-435*exp(x). Such a coefficient goes back inside.
        if op == "exp" and exponents[other] == 1:
            moved = round(logarithm, 6)
            if abs(moved - logarithm) > 4 * math.ulp(logarithm):
                if abs(logarithm) < 230:
                    return
                # A few powers of e stay outside, in case a factor of the user's is among them.
                moved = round(logarithm - math.copysign(8, logarithm))
            edges[other] = graph.mul(
                (c, 0), graph.apply(table.exp, graph.add([args[0], (moved, 0)]))
            )
            edges[position] = graph.number(number / sympy.exp(sympy.Float(moved, 30)))
            return
    if abs(logarithm) < 690:
        return
    # In x**200/factorial(200), a power of two goes inside the power.
    for other, exponent in enumerate(exponents):
        twos = round(logarithm / math.log(2) / exponent)
        if exponent > 1 and abs(twos) < 1000 and edges[other][1]:
            edges[other] = graph.mul((2.0**twos, 0), edges[other])
            edges[position] = graph.number(number / sympy.Float(2, 30) ** (twos * exponent))
            return
    count = math.ceil(abs(logarithm) / 690)
    if count < 20:
        # As nodes, so that they are applied one after another and never multiplied together.
        piece = abs(number) ** sympy.Rational(1, count)
        scale = sympy.Float(2, 30) ** int(sympy.log(piece, 2))
        edges[position] = (1, graph.node("constant", (), number / scale ** (count - 1), False))
        for _ in range(count - 1):
            edges.append((1, graph.node("constant", (), scale, False)))
            exponents.append(1)
