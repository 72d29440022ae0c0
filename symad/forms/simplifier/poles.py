"""Refuse a form that divides by zero where the original does not.

`(1 - cos(x))/sin(x)` equals `sin(x)/(1 + cos(x))`, but only the second has a value at 0.
"""

from collections.abc import Container
from itertools import combinations_with_replacement

from ...algebra.edges import Edge, negate
from ...algebra.op import OPS
from .effort import Effort
from .field import Ratio, monic
from .kernels import CIRCULAR, WAVES, Exponential
from .polynomials import Polynomial, degrees
from .reading import Reading
from .surveying import Survey


def _divisors(survey: Survey, edge: Edge) -> dict[Edge, None]:
    graph, found = survey.graph, []
    for number in survey.inside([edge]):
        op, args, data = graph.nodes[number]
        if op == "mul" and survey.is_open(number):
            found += [(1, n) for (_, n), e in zip(args, data, strict=True) if e < 0]
        elif op in WAVES:
            names = ("sin", "cos") if op in CIRCULAR else ("sinh", "cosh")
            pairs = zip(names, WAVES[op], strict=True)
            found += [graph.apply(OPS[name], args[0]) for name, e in pairs if e < 0]
    return dict.fromkeys(found)


def _zeros(reading: Reading, value: Ratio) -> list[Polynomial]:
    """Return factors, one of which is zero wherever the value is."""
    found = []
    for p, _ in value.side(1):
        g = next(iter(degrees(p)))
        if len(p) == 1 and g in reading.field.relations:
            found += _zeros(reading, reading.field.relations[g].value)
        elif not (len(p) == 1 and _never_vanishes(reading, g)):
            found += [p] * (not reading.is_signed(p, strictly=True))
    return found


def _never_vanishes(reading: Reading, g: int) -> bool:
    kernel = reading.kernels[g]
    return isinstance(kernel, Exponential) and not (kernel.base and kernel.base[1])


def _powers(survey: Survey, edge: Edge) -> dict[int, tuple[Edge, ...]]:
    """Return the base and exponent of each symbolic power whose base is not plainly positive."""
    nodes = survey.graph.nodes
    found = {n: nodes[n][1] for n in survey.inside([edge]) if nodes[n][0] == "pow"}
    bases = {n: nodes[base[1]] for n, (base, _) in found.items() if base[1]}
    return {n: found[n] for n, (_, _, data) in bases.items() if not getattr(data, "is_positive", 0)}


def _has_new_powers(
    survey: Survey, new: Edge, old: Edge, divisors: Container[Edge], effort: Effort
) -> bool:
    """Zero to a negative power is a pole too. A sum of the old exponents is not negative."""
    graph, before = survey.graph, _powers(survey, old)
    for number, (base, exponent) in _powers(survey, new).items():
        if number in before or (1, base[1]) in divisors:
            continue
        own = {n: e for n, (b, e) in before.items() if b == base}
        known = [*map(negate, own.values()), *(e for n, e in own.items() if (1, n) in divisors)]
        for parts in (
            p for count in (1, 2, 3) for p in combinations_with_replacement(known, count)
        ):
            effort.spend(20)
            rest, node = graph.add([exponent, *parts])
            if not node and rest >= 0:
                break
        else:
            return True
    return False


def has_new_poles(survey: Survey, new: Edge, old: Edge, effort: Effort) -> bool:
    """Return whether `new` may divide by zero where `old` does not."""
    before = _divisors(survey, old)
    if _has_new_powers(survey, new, old, before, effort):
        return True
    added = [edge for edge in _divisors(survey, new) if edge not in before]
    if not added:
        return False
    reading = Reading(survey, [*before, *added], effort)
    field = reading.field
    suspects = [p for edge in added for p in _zeros(reading, reading.value(edge))]
    if not suspects:
        return False
    values = [reading.value(edge) for edge in before]
    known = dict.fromkeys(p for value in values for p in _zeros(reading, value))
    for p in suspects:
        if p not in known:
            # A polynomial that divides a power of the old divisors is zero only where one is.
            whole = monic((q, 1) for value in values for q, _ in value.side(1))
            rest = field.product([(whole, 2), (monic([(p, 1)]), -1)])
            below = field.rationalised(rest).side(-1)
            if any(q not in known for q in _zeros(reading, monic(below))):
                return True
    return False
