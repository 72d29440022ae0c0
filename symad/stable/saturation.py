"""Sums of functions that level off, such as `1 - erf(u)` and `erf(b) - erf(a)`.

Far out, each function is its limit plus a small tail. The limits cancel exactly, and what is left
has all its digits.
"""

import math
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import NamedTuple

from ..algebra import special, table
from ..algebra.op import Term, where
from ..algebra.patterns import terms_of
from .site import Factors, Power, Rescue, Site, frozen, rare, size

_MOST_TERMS = 4
# Below this share of its terms, a sum has lost too many digits for second derivatives.
_LOST = 2.0**-8


class Level(NamedTuple):
    """`f(side*u) = middle + side*(height - tail(u))`, where the tail decays as u grows."""

    middle: float
    height: float
    tail: Callable[[Term], Term]


LEVELS = {
    "erf": Level(0, 1, special.erfc),
    "erfc": Level(1, -1, lambda u: -special.erfc(u)),
    "tanh": Level(0, 1, lambda u: 2 * table.logistic(-2 * u)),
    "coth": Level(0, 1, lambda u: -2 * table.bose(2 * u)),
    "atan": Level(0, math.pi / 2, table.acot),
}


class Saturating(NamedTuple):
    """`weight*(constant + c*f(u) + ...)`, with each f a node of the source."""

    weight: list[Power]
    constant: float
    functions: list[tuple[float, int]]


def saturating(site: Site, number: int) -> Saturating | None:
    """Return a sum in that form, if some of its limits cancel."""
    terms = site.nodes[number][1]
    if len(terms) > _MOST_TERMS or site.source.ops.isdisjoint(LEVELS):
        return None
    weights, constant, functions = [], 0.0, []
    for c, n in terms:
        powers = site.factors(n).powers
        own = [(m, e) for m, e in powers if e == 1 and site.nodes[m][0] in LEVELS][-1:]
        weights.append(sorted(power for power in powers if power not in own))
        if weights[-1] != weights[0]:
            return None
        scale = site.coefficient((c, n))
        constant += 0 if own else scale
        functions += [(scale, m) for m, _ in own]
    levels = [(c, LEVELS[site.nodes[n][0]]) for c, n in functions]
    for limits in product(*([c * (f.middle + s * f.height) for s in (1, -1)] for c, f in levels)):
        if constant + sum(limits) == 0 and any(limits):
            return Saturating(weights[0], constant, functions)
    return None


class Tail(NamedTuple):
    """One function of a sum. Where it `is_far`, it is a constant plus `scale*tail(distance)`."""

    op: str
    is_far: Term
    scale: Term
    distance: Term


def split(site: Site, form: Saturating) -> tuple[Term, list[Tail]]:
    """Return the sum of the limits and of the functions that are not far out, and the tails."""
    limits, near, tails = Term(site.graph, site.graph.number(form.constant)), [], []
    for c, n in form.functions:
        (u,), op = site.operands(n), site.nodes[n][0]
        side, is_far, level = where(frozen(u) < 0, -1, 1), size(u) > 0.5, LEVELS[op]
        limit = where(frozen(u) < 0, *(c * (level.middle + s * level.height) for s in (-1, 1)))
        limits = limits + where(is_far, limit)
        near.append(where(~is_far, site.term((1, n)) * c))
        tails.append(Tail(op, is_far & (size(u) < math.inf), side * -c, side * u))
    return reduce(Term.__add__, near, limits), tails


def total(tails: list[Tail]) -> Term:
    """At an infinite bound a tail is a structural zero, so that its slopes are 0 too."""
    parts = [where(t.is_far, t.scale * LEVELS[t.op].tail(t.distance)) for t in tails]
    return reduce(Term.__add__, parts)


def of_sum(site: Site, form: Saturating, plain: Term) -> Rescue:
    weight, (head, tails) = site.product(Factors([], [], []), form.weight), split(site, form)
    is_calm = ~(size(plain) <= size(weight) * (_LOST * abs(form.functions[0][0])))
    if len(tails) > 1:
        bounds = [size(site.operands(n)[0]) for _, n in form.functions]
        is_calm &= ~reduce(Term.__add__, bounds).equals(math.inf)
    return Rescue(rare(~is_calm), weight * (head + total(tails)))


def of_logistics(plain: Term) -> list[Rescue]:
    """Return a rescue for `logistic(b) - logistic(a)`, which only the kernel's graph shows."""
    terms = [Term(plain.graph, edge) for edge in terms_of(plain.graph, plain.edge)]
    operands = [u for term in terms for u in term.operands_if("logistic")]
    if len(operands) != 2 or terms[0].edge[0] != -terms[1].edge[0]:
        return []
    a, b = operands
    is_far = (frozen(a) > -math.log(_LOST)) & (frozen(b) > -math.log(_LOST))
    return [Rescue(rare(is_far), (table.logistic(-b) - table.logistic(-a)) * terms[0].edge[0])]
