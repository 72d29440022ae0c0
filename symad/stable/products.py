"""Products whose denominators overflow or cancel.

Each rewrite takes the other factors, one divisor and its power. It returns new factors, or None.
"""

import math
from collections.abc import Sequence

from ..algebra import table
from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.patterns import Power, factors_of, multiply, terms_of, without
from ..structured.reductions import SUM
from .exponentials import has_exponentials, pure_exponents, shift_for, shifted, split

_MOST_SHARING = 4


def product(graph: Graph, factors: Sequence[Edge], exponents: Sequence[int]) -> Edge:
    if len(factors) == 2 and not factors[0][1] and min(exponents) > 0:
        return graph.product(factors, exponents)
    if len(factors) > 1 and not graph.ops.isdisjoint(("pow", "hypot")):
        factors = [_flat_at_origin(graph, factor, factors, exponents) for factor in factors]
    if "exp" in graph.ops:
        factors, exponents = _with_one_exponential(graph, factors, exponents)
    if min(exponents) >= 0 or (graph.complex and graph.any_complex(factors)):
        return graph.product(factors, exponents)
    powers = list(zip(factors, exponents, strict=True))
    for divisor, exponent in powers[:]:
        if exponent < 0 and divisor[1] and (divisor, exponent) in powers:
            others = list(powers)
            others.remove((divisor, exponent))
            for rewrite in _REWRITES.get(graph.nodes[divisor[1]][0], ()):
                if (better := rewrite(graph, others, divisor, -exponent)) is not None:
                    powers = better
                    break
    return multiply(graph, powers)


def _with_one_exponential(
    graph: Graph, factors: Sequence[Edge], exponents: Sequence[int]
) -> tuple[Sequence[Edge], Sequence[int]]:
    """exp(a)/exp(b) can be an ordinary number where neither of them is."""
    powers = [p for p in zip(factors, exponents, strict=True) if graph.nodes[p[0][1]][0] == "exp"]
    if not powers or (len(powers) == 1 and powers[0][1] > 0):
        return factors, exponents
    numbers, inside = split(graph, powers)
    others = [p for p in zip(factors, exponents, strict=True) if p not in powers]
    merged = [*others, *numbers, (graph.apply(table.exp, inside), 1)]
    return [factor for factor, _ in merged], [exponent for _, exponent in merged]


def _flat_at_origin(
    graph: Graph, x: Edge, factors: Sequence[Edge], exponents: Sequence[int]
) -> Edge:
    """In `a*sqrt(a**2 + b**2)`, as in quadratic drag, the root's slope at 0 is multiplied by 0."""
    op, args, _ = graph.nodes[x[1]]
    sides = (
        args
        if op == "hypot"
        else graph.squares_in(args[0])
        if op == "pow" and args[1] == (0.5, 0)
        else ()
    )
    if sides and min(exponents) > 0 and {n for _, n in sides} & {n for _, n in factors}:
        return graph.select(graph.compare("equal", x, ZERO), ZERO, x)
    return x


def _over_hyperbolic(graph: Graph, others: list[Power], x: Edge, count: int) -> list[Power] | None:
    op, args, _ = graph.nodes[x[1]]
    if op not in ("cosh", "sinh"):
        return None
    partner, ratio, inverse = {
        "cosh": ("sinh", table.tanh, table.sech),
        "sinh": ("cosh", table.coth, table.csch),
    }[op]
    powers = [((x[0], 0), -count)]
    for (c, n), exponent in others:
        if graph.nodes[n][:2] == (partner, args) and exponent > 0:
            paired = min(exponent, count)
            count -= paired
            powers += [((c, 0), exponent), (graph.apply(ratio, *args), paired)]
            powers.append(((1, n), exponent - paired))
        else:
            powers.append(((c, n), exponent))
    return [*powers, (graph.apply(inverse, *args), count)]


def _over_two_exponentials(
    graph: Graph, others: list[Power], x: Edge, count: int
) -> list[Power] | None:
    """Write exp(a)/(exp(a) + exp(b)) as a logistic, and 1/(exp(u) - 1) likewise."""
    op, args, _ = graph.nodes[x[1]]
    if op == "expm1":
        scale, a, b = x[0], ZERO, args[0]
        sides = graph.apply(table.bose, b), negate(graph.apply(table.bose, negate(b)))
    elif (pure := pure_exponents(graph, x)) and len(pure[1]) == 2:
        scale, (a, b) = pure
        gap = graph.add([a, negate(b)])
        sides = graph.apply(table.logistic, gap), graph.apply(table.logistic, negate(gap))
        if half := _as_tanh(graph, others, a, b):
            return [*half, ((scale, 0), -1), (x, 1 - count)]
    else:
        return None
    rest, above = split(graph, others)
    if count <= 8 and not any(e > 0 and has_exponentials(graph, factor) for factor, e in rest):
        for second in range(count + 1):
            parts = [above, graph.mul((second - count, 0), a), graph.mul((-second, 0), b)]
            left = graph.add([term for part in parts for term in terms_of(graph, part)])
            if not left[1]:
                constants = [(graph.apply(table.exp, left), 1), ((scale, 0), -count)]
                return [*constants, *rest, (sides[0], count - second), (sides[1], second)]
    return [*others, ((scale, 0), -count), (sides[0], count)] if op == "expm1" else None


def _as_tanh(graph: Graph, others: list[Power], a: Edge, b: Edge) -> list[Power] | None:
    """Find exp(b) - exp(a) among the factors, and divide it by exp(b) + exp(a)."""
    high, low = graph.apply(table.exp, b), graph.apply(table.exp, a)
    c, n = graph.apply(table.expm1, b) if a == ZERO else graph.add([high, negate(low)])
    rest = without(others, [((1, n), 1)])
    angle = graph.mul((0.5, 0), graph.add([b, negate(a)]))
    return rest and [*rest, ((c, 0), -1), (graph.apply(table.tanh, angle), 1)]


def _over_exponentials(
    graph: Graph, others: list[Power], x: Edge, count: int
) -> list[Power] | None:
    """Scale numerator and denominator alike, where exponentials in the latter grow extreme."""
    shift = shift_for(graph, x)
    if shift is None:
        return None
    total, below = graph.mul((count, 0), shift), shifted(graph, x, shift)
    rest, inside = split(graph, others)
    for k, (factor, exponent) in enumerate(rest):
        if exponent == 1 and has_exponentials(graph, factor):
            rest[k] = shifted(graph, factor, graph.add([total, negate(inside)])), 1
            break
    else:
        rest.append((graph.apply(table.exp, graph.add([inside, negate(total)])), 1))
    return _over_own_term(graph, rest, below, count) or [*rest, (below, -count)]


def _over_own_term(graph: Graph, others: list[Power], x: Edge, count: int) -> list[Power] | None:
    """Write a/(a + b), as in a saturation curve, so that its slope is no difference."""
    terms = terms_of(graph, x)
    for k, (c, n) in enumerate(terms if 1 < len(terms) <= _MOST_SHARING and count == 1 else ()):
        # Numbers stay above the line, so that 49*x/(x + 48) is still a true division.
        factors = factors_of(graph, (1, n))
        if n and min(e for _, e in factors) > 0 and (rest := without(others, factors)):
            remainder = graph.add([*terms[:k], *terms[k + 1 :]])
            number = math.prod(f[0] ** e for f, e in rest if not f[1] and e > 0)
            rest = [(f, e) for f, e in rest if f[1] or e < 0]
            return [*rest, (graph.apply(table.share, (number, 0), (c, 0), (1, n), remainder, x), 1)]
    return None


def _over_pole(graph: Graph, others: list[Power], x: Edge, count: int) -> list[Power] | None:
    """Where (k/x)**n is infinite, as in a Hill curve at zero dose, divide through by it."""
    terms = terms_of(graph, x)
    for k, (c, n) in enumerate(terms if len(terms) == 2 else ()):
        op, args, _ = graph.nodes[n]
        factors = factors_of(graph, args[0]) if op == "pow" else []
        if any(f[1] and e < 0 for f, e in factors):
            inverse = graph.power(multiply(graph, [(f, -e) for f, e in factors]), args[1])
        elif factors and args[1][0] < 0:
            inverse = graph.power(args[0], negate(args[1]))
        else:
            continue
        is_pole = graph.compare("equal", (1, n), graph.number(math.inf))
        below = graph.select(is_pole, graph.add([(c, 0), graph.mul(terms[1 - k], inverse)]), x)
        return [*others, (graph.select(is_pole, inverse, ONE), count), (below, -count)]
    return None


_REWRITES = {
    "add": (_over_two_exponentials, _over_exponentials, _over_own_term, _over_pole),
    SUM.name: (_over_exponentials,),
    "expm1": (_over_two_exponentials,),
    "sinh": (_over_hyperbolic,),
    "cosh": (_over_hyperbolic,),
}
