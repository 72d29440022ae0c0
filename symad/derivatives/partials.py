"""The partial derivatives of one node by its operands, which both modes read."""

import math
from collections.abc import Container
from typing import Any

from ..algebra import table
from ..algebra.graph import ONE, ZERO, Edge, Graph, negate
from ..algebra.op import OPS, Term, Wirtinger, where
from ..algebra.patterns import factors_of
from ..errors import UnsupportedError

# Nodes that no derivative passes through.
INERT = frozenset({"less", "less_equal", "equal", "and", "index", "largest", "load"})
# (operand, factors, is_conjugate): a node changes by the product of the factors times d(operand),
# or times conjugate(d(operand)).
Partial = tuple[int, tuple[Edge, ...], bool]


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
    if op == "det":
        return _of_determinant(graph, number, active)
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
        for is_conjugate, part in enumerate(slope if isinstance(slope, Wirtinger) else [slope]):
            edge = part.edge if isinstance(part, Term) else graph.number(part)
            if edge[0]:
                found.append((n, (graph.mul((c, 0), edge),), bool(is_conjugate)))
    if op == "pow" and found and found[0][0] == args[0][1] and not graph.is_plain:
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


def _of_determinant(graph: Graph, number: int, active: Container[int]) -> list[Partial]:
    factor = graph.nodes[number][1][0]
    _, entries, size = graph.nodes[factor[1]]
    found: list[Partial] = []
    for i in range(size):
        column = graph.solve(factor, [ONE if k == i else ZERO for k in range(size)])
        for (c, n), inverse in zip(entries[i * size : (i + 1) * size], column, strict=True):
            if n in active:
                found.append((n, ((c, number), inverse), False))
    return found


def body_weight(graph: Graph, number: int) -> Edge:
    """Return w, where a sum or product changes by the sum of `w * d(body)` over its index."""
    op, (index, edge), data = graph.nodes[number]
    if op == "sum":
        return ONE
    body = Term(graph, edge)
    if data == "nonzero" or graph.is_plain:
        return (Term(graph, (1, number)) / body).edge

    def others(term: Term) -> Term:
        return Term(graph, graph.reduce("sum", index, term.edge)) - term

    # Zero factors are counted, not divided by. `vanishing` is zero, with their slope.
    is_zero = body.equals(0)
    nonzero = where(is_zero, 1, body)
    count, vanishing = others(where(is_zero, 1)), others(where(is_zero, body))
    # Two more zeros leave the value and slope at 0. Further derivatives are NaN, not a guess.
    zeros = where(count.equals(0), 1, where(count.equals(1), vanishing, (vanishing**2) ** 1.5))
    rest = Term(graph, graph.reduce("prod", index, nonzero.edge, "nonzero"))
    return (rest / nonzero * zeros).edge
