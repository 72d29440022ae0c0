"""Recognise formulas that doubles compute badly as written, and build them in a form that holds.

Only kernels get these forms. Closed forms keep what the user wrote.
"""

import math
from collections.abc import Sequence

from . import table
from .graph import ONE, ZERO, Edge, Graph, negate

Power = tuple[Edge, int]
# A term `weight * exp(exponent)`, where the weight is a list of powers. ZERO is "no exponential".
Exponential = tuple[list[Power], Edge]
_MOST_FACTORS = 16


def add(graph: Graph, terms: Sequence[Edge]) -> Edge:
    """Return a sum, with `exp(u) - 1` and `1 - logistic(u)` free of cancellation."""
    constant = next((c for c, n in terms if not n), 0)
    if constant:
        for term in terms:
            op, args, _ = graph.nodes[term[1]]
            if term[0] == -constant and op in ("exp", "logistic"):
                if op == "exp":
                    better = graph.apply(table.expm1, args[0])
                else:
                    better = negate(graph.apply(table.logistic, negate(args[0])))
                others = list(terms)
                others.remove(term)
                others.remove((constant, 0))
                return graph.add([*others, graph.mul((term[0], 0), better)])
    return graph.add(terms)


def log(graph: Graph, x: Edge) -> Edge:
    """Return log(x), as log1p, softplus, log-sum-exp or log-cosh where it is one."""
    c, n = x
    op, args, _ = graph.nodes[n]
    if n in graph.complex and op != "add":
        return graph.apply(table.log, x)
    if op in ("cosh", "sech", "logistic") and c > 0:
        if op == "logistic":
            rest = negate(graph.apply(table.softplus, negate(args[0])))
        else:
            rest = graph.mul((1 if op == "cosh" else -1, 0), graph.apply(table.logcosh, args[0]))
        return graph.add([(math.log(c), 0), rest])
    if op in ("exp", "mul"):
        weight, exponent = _exponential(graph, x)
        if exponent != ZERO:
            return graph.add([graph.apply(table.log, _multiply(graph, weight)), exponent])
    if (pair := _pair(graph, x)) and pair[0] > 0:
        scale, a, b = pair
        both = graph.apply(table.softplus, b) if a == ZERO else graph.apply(table.add_logs, a, b)
        return graph.add([(math.log(scale), 0), both])
    has_one = op == "add" and not args[0][1] and c * args[0][0] == 1
    if has_one:
        rest = graph.mul((c, 0), graph.add(args[1:]))
        usual = graph.apply(table.log1p, rest)
    shift = _shift(graph, x)
    if shift is None:
        return usual if has_one else graph.apply(table.log, x)
    shifted = graph.add([shift, graph.apply(table.log, _shifted(graph, x, shift))])
    return graph.select(graph.compare("equal", shift, ZERO), usual, shifted) if has_one else shifted


def power(graph: Graph, base: Edge, exponent: Edge) -> Edge:
    """Return a power. `(1 + exp(u))**-p` stays finite where exp(u) overflows."""
    pair = _pair(graph, base) if exponent[1] or exponent[0] < 0 else None
    if pair and pair[0] > 0:
        return graph.apply(table.exp, graph.mul(exponent, log(graph, base)))
    return graph.power(base, exponent)


def product(graph: Graph, factors: Sequence[Edge], exponents: Sequence[int]) -> Edge:
    """Return a product whose denominators neither overflow nor cancel needlessly."""
    if min(exponents) >= 0 or (graph.complex and graph.any_complex(factors)):
        return graph.product(factors, exponents)
    powers = list(zip(factors, exponents, strict=True))
    for divisor, exponent in powers[:]:
        if exponent < 0 and _may_be_unstable(graph, divisor) and (divisor, exponent) in powers:
            others = list(powers)
            others.remove((divisor, exponent))
            for rewrite in (_over_hyperbolic, _over_two_exponentials, _over_sum, _over_angle):
                if (better := rewrite(graph, others, divisor, -exponent)) is not None:
                    powers = better
                    break
    return _multiply(graph, powers)


def _may_be_unstable(graph: Graph, divisor: Edge) -> bool:
    """Spare the search in the many models that hold none of the functions it looks for."""
    return bool(divisor[1]) and not graph.ops.isdisjoint(("exp", "sinh", "cosh", "sin", "cos"))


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
    elif pair := _pair(graph, x):
        scale, a, b = pair
        gap = graph.add([a, negate(b)])
        sides = graph.apply(table.logistic, gap), graph.apply(table.logistic, negate(gap))
    else:
        return None
    rest, above = _split(graph, others)
    if count > 8 or any(e > 0 and _exponents(graph, factor) for factor, e in rest):
        return None
    for second in range(count + 1):
        parts = [above, graph.mul((second - count, 0), a), graph.mul((-second, 0), b)]
        left = _flat_sum(graph, parts)
        if not left[1]:
            constants = [(graph.apply(table.exp, left), 1), ((scale, 0), -count)]
            return [*constants, *rest, (sides[0], count - second), (sides[1], second)]
    return [*others, ((scale, 0), -count), (sides[0], count)] if op == "expm1" else None


def _over_sum(graph: Graph, others: list[Power], x: Edge, count: int) -> list[Power] | None:
    """Scale numerator and denominator alike, where exponentials in the latter grow extreme."""
    shift = _shift(graph, x)
    if shift is None:
        return None
    total, below = graph.mul((count, 0), shift), (_shifted(graph, x, shift), -count)
    for position, (factor, exponent) in enumerate(others):
        if exponent == 1 and graph.nodes[factor[1]][0] != "exp" and _exponents(graph, factor):
            above = (_shifted(graph, factor, total), 1)
            return [*others[:position], above, *others[position + 1 :], below]
    rest, inside = _split(graph, others)
    return [*rest, (graph.apply(table.exp, graph.add([inside, negate(total)])), 1), below]


def _over_angle(graph: Graph, others: list[Power], x: Edge, count: int) -> list[Power] | None:
    """Write sin(u)/u and (1 - cos(u))/u**2 with sinc, whose slope does not cancel near zero."""
    if graph.nodes[x[1]][0] == "pow":
        return None  # the slope of a length is small there, and the loss does not show
    for position, ((c, n), exponent) in enumerate(others):
        op, args, _ = graph.nodes[n]
        if op == "add" and len(args) == 2 and args[0] == (-args[1][0], 0):
            c, (op, args, _) = c * args[1][0], graph.nodes[args[1][1]]
            op, scale, halves, used = "sin" if op == "cos" else "", -2 * c, 2, 2 * exponent
        else:
            scale, halves, used = c, 1, exponent
        if op == "sin" and args[0][1] == x[1] and 0 < used <= count:
            angle = (args[0][0] / halves, x[1])
            # Still NaN at zero, as the user's formula is.
            hole = graph.select(graph.compare("equal", x, ZERO), graph.number(math.nan), ONE)
            return [
                *others[:position],
                *others[position + 1 :],
                ((scale, 0), exponent),
                ((angle[0] / x[0], 0), used),
                (graph.apply(table.sinc, angle), used),
                (hole, 1),
                (x, used - count),
            ]
    return None


def _multiply(graph: Graph, powers: Sequence[Power]) -> Edge:
    return graph.product([factor for factor, _ in powers], [exponent for _, exponent in powers])


def _flat_sum(graph: Graph, terms: Sequence[Edge]) -> Edge:
    return graph.add([part for term in terms for part in _terms(graph, term)])


def _terms(graph: Graph, x: Edge) -> list[Edge]:
    op, args, _ = graph.nodes[x[1]]
    return [(x[0] * c, n) for c, n in args] if op == "add" else [x]


def factors_of(graph: Graph, x: Edge) -> list[Power]:
    """Return the factors of a tree of products, as far as the first few."""
    found: list[Power] = []
    pending = [(x, 1)]
    for (c, n), exponent in pending:
        op, args, exponents = graph.nodes[n]
        if op == "mul" and len(pending) < 2 * _MOST_FACTORS:
            found += [((c, 0), exponent)] if c != 1 else []
            pending += [(arg, exponent * e) for arg, e in zip(args, exponents, strict=True)]
        else:
            found.append(((c, n), exponent))
    return found


def _split(graph: Graph, powers: Sequence[Power]) -> Exponential:
    """Separate the exponentials among some factors, as one exponent."""
    weight, exponents = [], []
    for (c, n), exponent in powers:
        op, args, _ = graph.nodes[n]
        if op == "exp":
            exponents.append(graph.mul((exponent, 0), args[0]))
        if op != "exp" or c != 1:
            weight.append(((c, 0 if op == "exp" else n), exponent))
    return weight, graph.add(exponents)


def _exponential(graph: Graph, term: Edge) -> Exponential:
    return _split(graph, factors_of(graph, term))


def _pair(graph: Graph, x: Edge) -> tuple[float, Edge, Edge] | None:
    """Return (c, a, b) if x is `c*(exp(a) + exp(b))`. A constant term has a = ZERO."""
    terms = _terms(graph, x)
    if len(terms) != 2 or x[1] in graph.complex or not 0 < terms[1][0] / terms[0][0] < math.inf:
        return None
    if any(n and graph.nodes[n][0] != "exp" for _, n in terms):
        return None
    a, b = (graph.nodes[n][1][0] if n else ZERO for _, n in terms)
    return terms[0][0], a, graph.add([b, (math.log(terms[1][0] / terms[0][0]), 0)])


def _exponents(graph: Graph, x: Edge) -> list[Edge]:
    """Return the exponent of each term of a sum, or nothing if no term is an exponential."""
    found = []
    for term in _terms(graph, x):
        op, args, _ = graph.nodes[term[1]]
        if op == "sum":
            exponent = _exponential(graph, args[1])[1]
            found.append(graph.reduce("largest", args[0], exponent) if exponent[1] else ZERO)
        else:
            found.append(_exponential(graph, term)[1] if op in ("exp", "mul") else ZERO)
    return list(dict.fromkeys(found)) if any(n for _, n in found) else []


def _shift(graph: Graph, x: Edge) -> Edge | None:
    """Return an m that brings `x*exp(-m)` into range. It is zero at all ordinary points."""
    is_sum = graph.nodes[x[1]][0] in ("add", "sum") and x[1] not in graph.complex
    exponents = _exponents(graph, x) if is_sum and "exp" in graph.ops else []
    if not exponents:
        return None
    top = exponents[0] if len(exponents) == 1 else graph.apply(table.maximum, *exponents)
    return graph.apply(table.excess, top)


def _shifted(graph: Graph, x: Edge, shift: Edge) -> Edge:
    """Return `x*exp(-shift)`, with the shift inside each exponential."""

    def shift_term(term: Edge) -> Edge:
        weight, exponent = _exponential(graph, term)
        moved = graph.apply(table.exp, graph.add([exponent, negate(shift)]))
        return _multiply(graph, [*weight, (moved, 1)])

    terms = []
    for c, n in _terms(graph, x):
        op, args, _ = graph.nodes[n]
        if op == "sum" and _exponential(graph, args[1])[1][1]:
            terms.append(graph.reduce("sum", args[0], shift_term((c, args[1][1]))))
        else:
            terms.append(shift_term((c, n)))
    return graph.add(terms)
