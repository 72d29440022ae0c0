"""The partial derivatives of one node by its operands, which both modes read."""

import math
from collections.abc import Container
from typing import Any

from ..algebra import table
from ..algebra.edges import CONDITIONS, ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.op import OPS, Term, Wirtinger, where
from ..algebra.patterns import factors_of
from ..algebra.structure import STRUCTURED
from ..algebra.tails import Gated
from ..errors import UnsupportedError

NOT_HOLOMORPHIC = frozenset({"conjugate", "re", "im", "abs", "arg", "sign", "norm"})
# (operand, factors, is_conjugate): a node changes by the product of the factors times d(operand),
# or times conjugate(d(operand)).
Partial = tuple[int, tuple[Edge, ...], bool]


def is_inert(op: str) -> bool:
    """Return whether no derivative passes through an op."""
    return STRUCTURED[op].is_inert if op in STRUCTURED else op in CONDITIONS


def partials(graph: Graph, number: int, active: Container[int]) -> list[Partial]:
    """Return the partials by those operands that are in `active`."""
    op, args, data = graph.nodes[number]
    if op == "add":
        return [(n, ((c, 0),), False) for c, n in args if n in active]
    if op == "mul":
        return _of_product(graph, number, active)
    if op == "select":
        sides = ((args[0], args[1]), (negate(args[0]), args[2]))
        return [(n, (graph.select(k, (c, 0), ZERO),), False) for k, (c, n) in sides if n in active]
    if op == "opaque":
        variables, template = data
        slopes: Any = [
            Term(graph, (1, graph.node(op, args, (variables, slope)))) if slope != 0 else 0
            for slope in map(template.diff, variables)
        ]
    else:
        slopes = OPS[op].partials(Term(graph, (1, number)), *[Term(graph, a) for a in args])
    found: list[Partial] = []
    for (c, n), slope in zip(args, slopes, strict=False):
        if n not in active:
            continue
        if slope is None:
            raise UnsupportedError(
                f"{op} has no closed-form derivative by its order, degree or parameters. "
                "Leave the variables that they depend on out of `wrt`."
            )
        if isinstance(slope, Gated):
            found += [(m, (term.edge,), False) for (_, m), term in slope.deeper if m in active]
            slope = slope.slope
        for is_conjugate, part in enumerate(slope if isinstance(slope, Wirtinger) else [slope]):
            edge = part.edge if isinstance(part, Term) else graph.number(part)
            if edge[0]:
                found.append((n, (graph.mul((c, 0), edge),), bool(is_conjugate)))
    if op == "pow" and found and found[0][0] == args[0][1] and not graph.for_closed_forms:
        inner, operands, _ = graph.nodes[args[0][1]]
        if inner == "abs" and args[0][0] > 0 and not graph.any_complex([*operands, args[1]]):
            return _through_size(graph, number) + found[1:]
        return _through_base(graph, args[0], args[1], found[0], active) + found[1:]
    return found


def _of_product(graph: Graph, number: int, active: Container[int]) -> list[Partial]:
    _, args, exponents = graph.nodes[number]
    if exponents == (1, 1):
        (c, m), (d, n) = args
        if c == d == 1:
            return [(a, ((1, b),), False) for a, b in ((m, n), (n, m)) if a in active]
    if exponents == (2,) and args[0][0] == 1:
        return [(args[0][1], ((2, args[0][1]),), False)]
    others = _all_but_each(graph, args, exponents)
    found: list[Partial] = []
    for position, ((c, n), exponent) in enumerate(zip(args, exponents, strict=True)):
        if n not in active:
            continue
        if exponent < 0:
            # Dividing the result again keeps its scale: x/y**2 can overflow where (x/y)/y does not.
            factors: tuple[Edge, ...] = (graph.product([(1, n)], [-1]), (exponent, number))
        else:
            lowered = graph.product([(c, n), others(position)], [exponent - 1, 1])
            factors = (graph.mul(graph.number(exponent * c), lowered),)
        found.append((n, factors, False))
    return found


def _all_but_each(graph: Graph, args: tuple[Edge, ...], exponents: tuple) -> Any:
    """Return a function that gives the product without one factor, in linear work overall."""
    if len(args) <= 8:
        return lambda i: graph.product(args[:i] + args[i + 1 :], exponents[:i] + exponents[i + 1 :])
    before, after = [ONE], [ONE]
    for i in range(len(args)):
        before.append(graph.product([before[-1], args[i]], [1, exponents[i]]))
        after.append(graph.product([after[-1], args[~i]], [1, exponents[~i]]))
    return lambda i: graph.mul(before[i], after[len(args) - 1 - i])


def _through_base(
    graph: Graph, base: Edge, exponent: Edge, by_base: Partial, active: Container[int]
) -> list[Partial]:
    """Differentiate `(a*b)**p` by a and by b, so that its slope by a is 0 where only b is 0."""
    powers = [(edge, e) for edge, e in factors_of(graph, (1, base[1])) if edge[1]]
    is_tame = not exponent[1] and exponent[0] >= 1
    if is_tame or len(powers) < 2 or base[1] in graph.complex:
        return [by_base]
    slope = Term(graph, by_base[1][0])
    is_steep = table.absolute(slope).equals(math.inf)
    everything = factors_of(graph, (1, base[1]))
    found: list[Partial] = []
    for position, ((c, n), e) in enumerate(everything):
        if n in active:
            if e < 0:
                inner = graph.product([(e, base[1]), (1, n)], [1, -1])
            else:
                lowered = [k - (i == position) for i, (_, k) in enumerate(everything)]
                inner = graph.product([(c * e, 0), *(f for f, _ in everything)], [1, *lowered])
            is_flat = is_steep & ~Term(graph, (1, n)).equals(0) & Term(graph, inner).equals(0)
            found.append((n, (where(~is_flat, slope).edge, inner), False))
    return found


def _through_size(graph: Graph, number: int) -> list[Partial]:
    """Differentiate `Abs(x)**e` by x itself, so that it is as smooth at 0 as it really is."""
    (c, size), exponent, *_ = graph.nodes[number][1]
    ((d, x),) = graph.nodes[size][1]
    inner, e = Term(graph, (c * d, x)), Term(graph, exponent)
    below = table.power_below(Term(graph, (c, size)), e, Term(graph, (1, number)))
    slope = e * table.odd_power(inner, e - 1, below) * (c * d)
    return [(x, (where(~(inner.equals(0) & e.equals(0)), slope).edge,), False)]
