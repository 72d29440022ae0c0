"""Arithmetic on ratios of polynomials whose generators may be tied by relations."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from .effort import Effort, GiveUp
from .polynomials import (
    GENERATORS,
    RING,
    Polynomial,
    coefficients,
    degrees,
    factors,
    from_terms,
    grouped,
    multiplied,
    primitive,
    quotient,
    with_exponent,
)

# A larger power of a number is left alone, since it could have any number of digits.
_MOST_BITS = 1000


class Ratio(NamedTuple):
    """A number times whole powers of generators and of primitive polynomials."""

    scale: Fraction
    powers: dict[Polynomial, int]

    def times(self, other: "Ratio", exponent: int = 1) -> "Ratio":
        """Return `self * other**exponent`, with no regard to relations."""
        if not other.scale and exponent < 0:
            raise GiveUp
        scale = self.scale
        if other.scale != 1:
            bits = max(map(abs, other.scale.as_integer_ratio())).bit_length() - 1
            if bits * abs(exponent) > _MOST_BITS:
                raise GiveUp
            scale *= other.scale**exponent
        powers = dict(self.powers)
        for p, e in other.powers.items():
            if total := powers.pop(p, 0) + e * exponent:
                powers[p] = total
        return Ratio(scale, powers if scale else {})

    def side(self, sign: int) -> list[tuple[Polynomial, int]]:
        """Return the factors of the numerator for 1, and those of the denominator for -1."""
        return [(p, e * sign) for p, e in self.powers.items() if e * sign > 0]

    @property
    def shape(self) -> frozenset:
        """What identifies it, apart from its number."""
        return frozenset(self.powers.items())


def constant(value: int | Fraction) -> Ratio:
    return Ratio(Fraction(value), {})


def monic(powers: Iterable[tuple[Polynomial, int]]) -> Ratio:
    return Ratio(UNIT.scale, dict(powers))


UNIT = constant(1)


class Relation(NamedTuple):
    """A generator to the power `degree` equals `value`."""

    degree: int
    value: Ratio


class Field:
    """Results hold each generator only to powers below the degree of its relation."""

    def __init__(self, effort: Effort) -> None:
        self.effort = effort
        self.relations: dict[int, Relation] = {}
        self.has_used_relations = False
        # The terms that some factors were the sum of, before they were multiplied out.
        self.summands: dict[Polynomial, list[Ratio]] = {}
        self._factored: dict[Polynomial, Ratio] = {}
        self._seen: dict[Polynomial, None] = {}

    def product(self, parts: Iterable[tuple[Ratio, int]]) -> Ratio:
        result = UNIT
        for part, exponent in parts:
            self.effort.spend(4 + len(part.powers))
            result = result.times(part, exponent)
        for g, (degree, value) in reversed(self.relations.items()):
            if whole := result.powers.get(GENERATORS[g], 0) // degree:
                self.has_used_relations = True
                lowered = result.times(monic([(GENERATORS[g], degree)]), -whole)
                return self.product([(lowered, 1), (value, whole)])
        return result

    def sum(self, terms: Sequence[Ratio]) -> Ratio:
        terms = [term for term in terms if term.scale]
        every = dict.fromkeys(p for term in terms for p in term.powers)
        self.effort.spend(len(every) * len(terms))
        least = ((p, min(term.powers.get(p, 0) for term in terms)) for p in every)
        below = math.lcm(*(term.scale.denominator for term in terms))
        common = Ratio(Fraction(1, below), {p: e for p, e in least if e})
        terms = [term.times(common, -1) for term in terms]
        total = self.reduced(sum((self.expanded(term, 1) for term in terms), RING.zero))
        if list(total.powers.values()) == [1] and any(len(p) > 1 for t in terms for p in t.powers):
            (p,) = total.powers
            self.summands.setdefault(p, [term.times(constant(1 / total.scale)) for term in terms])
        return self.product([(common, 1), (total, 1)])

    def expanded(self, ratio: Ratio, sign: int) -> Polynomial:
        """Return the numerator for 1, and the denominator for -1, multiplied out."""
        number = ratio.scale.numerator if sign > 0 else ratio.scale.denominator
        return multiplied(ratio.side(sign), self.effort) * number

    def reduced(self, p: Polynomial) -> Ratio:
        """Return a polynomial reduced by the relations, and factored."""
        outside = UNIT
        while due := [g for g, r in self.relations.items() if degrees(p).get(g, 0) >= r.degree]:
            p, divided_by = self._lowered(p, due[-1])
            outside = outside.times(divided_by, -1)
        return self.product([(outside, 1), (self.factored(p), 1)])

    def _lowered(self, p: Polynomial, g: int) -> tuple[Polynomial, Ratio]:
        """Apply one relation. Return the result as a numerator and a denominator."""
        self.has_used_relations = True
        degree, value = self.relations[g]
        above, below = self.expanded(value, 1), self.expanded(value, -1)
        parts = grouped(p, lambda m: (m[g] // degree, with_exponent(m, g, m[g] % degree)))
        top = max(parts)
        terms = ([(above, k), (below, top - k), (part, 1)] for k, part in parts.items())
        total = sum((multiplied(term, self.effort) for term in terms), RING.zero)
        return total, UNIT.times(
            Ratio(Fraction(value.scale.denominator), dict(value.side(-1))), top
        )

    def factored(self, p: Polynomial) -> Ratio:
        if not p:
            return constant(0)
        content, shared, rest = primitive(p)
        result = Ratio(Fraction(content), {GENERATORS[g]: e for g, e in enumerate(shared) if e})
        if len(rest) == 1:
            return result
        if rest not in self._factored:
            self.effort.spend(len(self._seen))
            found = factors(rest, self._seen, self.effort)
            self._seen |= dict.fromkeys(found)
            self._factored[rest] = monic(found.items())
        return result.times(self._factored[rest])

    def is_tied(self, p: Polynomial) -> bool:
        return len(p) > 1 and not self.relations.keys().isdisjoint(degrees(p))

    def with_roots_outside(self, ratio: Ratio) -> Ratio:
        """Write `a*r**2 + b*r` as `r*(a*r + b)`, which reduction hides by replacing `r**2`."""
        for p, exponent in ratio.powers.items():
            for g, (degree, value) in self.relations.items() if len(p) > 1 else ():
                if degree == 2 and g in degrees(p) and value.side(1):
                    square = multiplied(value.side(1), self.effort)
                    if quotient(coefficients(p, g)[0], square, self.effort) is not None:
                        root = GENERATORS[g]
                        change = self.reduced(p * root).times(monic([(p, 1), (root, 1)]), -1)
                        return self.with_roots_outside(
                            self.product([(ratio, 1), (change, exponent)])
                        )
        return ratio

    def rationalised(self, ratio: Ratio) -> Ratio:
        """Return the ratio with no tied generator below the line, where all that can cancels."""
        for g, (degree, _) in reversed(self.relations.items()):
            while below := [(p, e) for p, e in ratio.side(-1) if g in degrees(p)]:
                p, exponent = below[0]
                mirror = _conjugate(p, g, degree)
                norm = self.reduced(multiplied([(p, 1), (mirror, 1)], self.effort))
                change = monic([(p, 1)]).times(self.factored(mirror))
                ratio = self.product([(ratio, 1), (change, exponent), (norm, -exponent)])
            above = [(p, e) for p, e in ratio.side(1) if self.is_tied(p)]
            if sum(e for _, e in above) > 1 and any(g in degrees(p) for p, _ in above):
                whole = self.reduced(multiplied(above, self.effort))
                ratio = self.product([(ratio, 1), (monic(above), -1), (whole, 1)])
        return ratio

    def in_roots(self) -> "Field | None":
        """Return the field in which x is `r**2 - 1`, where this one has `r**2 = x + 1`."""
        for g, (degree, value) in self.relations.items():
            if not value.powers or value.side(-1):
                continue
            radicand = self.expanded(value, 1)
            if not self.relations.keys().isdisjoint(degrees(radicand)):
                continue
            for x in reversed(degrees(radicand)):
                parts = coefficients(radicand, x)
                if max(parts) == 1 and parts[1].is_ground:
                    other = Field(self.effort)
                    rest = GENERATORS[g] ** degree * value.scale.denominator - parts.get(0, 0)
                    solved = other.factored(rest).times(other.factored(parts[1]), -1)
                    other.relations[x] = Relation(1, solved)
                    for h, relation in self.relations.items():
                        if h != g:
                            other.relations[h] = relation._replace(value=other.own(relation.value))
                    return other
        return None

    def own(self, ratio: Ratio) -> Ratio:
        """Return a ratio of another field on the same generators as one of this field."""
        parts = [(self.reduced(p), e) for p, e in ratio.powers.items()]
        return self.product([(constant(ratio.scale), 1), *parts])


def _conjugate(p: Polynomial, g: int, degree: int) -> Polynomial:
    """Return the factor that takes the odd powers of a root out of p."""
    step = math.gcd(degree, *(m[g] for m in p))
    if degree // step % 2:
        raise GiveUp
    return from_terms({m: -c if m[g] // step % 2 else c for m, c in p.items()})
