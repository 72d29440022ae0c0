"""Get the factors of a product ready: their order, extreme coefficients, roots and steps."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import sympy

from ..algebra import table
from ..algebra.edges import ZERO, Edge
from ..algebra.graph import Graph
from . import products
from .logarithms import power


class Exact(NamedTuple):
    """A number, whose value is the product of these."""

    coefficient: int
    value: sympy.Expr


class Root(NamedTuple):
    """The factor is its edge to this power."""

    power: float


STEP = "step"
# A factor's exponent, and what is known of it besides its edge.
Factor = tuple[int, Exact | Root | str | None]


def product(graph: Graph, edges: list[Edge], factors: Sequence[Factor]) -> Edge:
    if len(edges) > 2 and len([n for _, n in edges if n]) > 2:
        # Which partial product overflows must not depend on what the factors were called.
        keys = [_likeness(graph, edge) for edge in edges]
        order = sorted(range(len(edges)), key=keys.__getitem__)
        edges, factors = [edges[k] for k in order], [factors[k] for k in order]
    exponents, conditions, extreme = [], [], None
    for position, (exponent, known) in enumerate(factors):
        exponents.append(exponent)
        if known is None:
            continue
        c, n = edges[position]
        if isinstance(known, Exact):
            # Extreme, infinite or underflowed, as a double.
            if exponent == 1 and (n or not 1e-13 < abs(c) < 1e13):
                extreme = extreme or (known.coefficient * known.value, position)
        elif isinstance(known, Root):
            edges[position] = power(graph, (c, n), (known.power, 0), is_divisor=True)
        elif exponent > 0 and n in graph.gates:
            # Before a step, the product is zero even if another factor has overflowed.
            condition, (_, inside) = graph.gates[n]
            conditions.append(condition)
            edges[position] = c, inside
    if extreme:
        _rescale(graph, *extreme, edges, exponents)
    whole = products.product(graph, edges, exponents)
    return graph.select(reduce(graph.both, conditions), whole, ZERO) if conditions else whole


def _likeness(graph: Graph, edge: Edge) -> tuple[Any, ...]:
    """Return a key by which numbers come first, then variables, then the rest by their outline."""
    op, args, _ = graph.nodes[edge[1]]
    if not args:
        return 0, 0 if op == "constant" else edge[1]
    operands = [(graph.nodes[n][0], 0 if graph.nodes[n][1] else n) for _, n in args[:8]]
    return 1, op, len(args), sorted(operands)


def _rescale(
    graph: Graph, number: sympy.Expr, position: int, edges: list[Edge], exponents: list[int]
) -> None:
    """Keep an extreme coefficient from overflowing or underflowing on its own."""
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
