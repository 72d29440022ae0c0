"""Search for a short way to write a ratio: which factors to multiply out, and what to collect."""

from collections.abc import Iterator
from fractions import Fraction
from heapq import nlargest
from itertools import combinations

from ...algebra.edges import ONE, Edge
from .decimals import tidy_divisor
from .field import Ratio, constant, monic
from .kernels import Atom, Root, Wave
from .polynomials import GENERATORS, RING, Polynomial, coefficients, degrees, multiplied
from .reading import Reading
from .spelling import Spelling
from .waves import harmonics

_MOST_TERMS = 24  # in a product that is multiplied out to see whether it gets shorter
_MOST_COLLECTED = 2  # generators that are tried as the one to collect by


class Writing:
    def __init__(self, reading: Reading) -> None:
        self.reading, self.graph, self.field = reading, reading.graph, reading.field
        self.size = reading.survey.size
        self.spelling = Spelling(reading, self.ratio)
        self._ratios: dict[tuple, Edge] = {}
        self._products: dict[tuple, Edge] = {}
        self._sums: dict[Polynomial, tuple[Fraction, Edge]] = {}

    def ways(self, ratio: Ratio) -> Iterator[Edge]:
        """Yield a ratio as one product, and as sums of smaller ratios."""
        yield self.ratio(ratio)
        sums = [p for p, e in ratio.powers.items() if e == 1 and len(p) > 1]
        if sums and ratio.side(-1):
            longest = max(sums, key=len)
            yield from self._collected(longest, ratio.times(monic([(longest, 1)]), -1))

    def ratio(self, ratio: Ratio) -> Edge:
        """Take the best regrouping of the factors, for as long as one is shorter."""
        key = ratio.scale, ratio.shape
        if key not in self._ratios:
            best = self._with_roots_whole(ratio)
            self._ratios[key] = self._product(best)
            while True:
                trial = min([best, *self._regroupings(best)], key=self._cost)
                if trial is best:
                    break
                best = trial
            found = [self._product(best)]
            if spelled := self.reading.spellings.get(ratio.shape):
                scale, edge = spelled
                found.insert(0, self.spelling.product(scale * ratio.scale, {}, [(edge, 1)]))
            self._ratios[key] = min(found, key=self.size)
        return self._ratios[key]

    def _cost(self, ratio: Ratio) -> float:
        return self.size(self._product(ratio))

    def _product(self, ratio: Ratio) -> Edge:
        key = ratio.scale, ratio.shape
        if key not in self._products:
            scale, exponents, sums = ratio.scale, {}, []
            for p, e in ratio.powers.items():
                if len(p) == 1:
                    exponents[next(iter(degrees(p)))] = e
                else:
                    factor, edge = self._sum(p)
                    scale *= factor**e
                    sums.append((edge, e))
            self._products[key] = self.spelling.product(scale, exponents, sums)
        return self._products[key]

    # Regrouping factors

    def _into_root(self, ratio: Ratio, g: int, count: int) -> Ratio:
        degree, value = self.field.relations[g]
        return ratio.times(value, -count).times(monic([(GENERATORS[g], degree)]), count)

    def _counts(self, ratio: Ratio, g: int) -> list[int]:
        """Return how many times a ratio holds each factor of a generator's relation."""
        powers = self.field.relations[g].value.powers
        return [int(ratio.powers.get(p, 0) / e) for p, e in powers.items()]

    def _with_roots_whole(self, ratio: Ratio) -> Ratio:
        """Write `r*(1 - x)*(1 + x)` as `r**3`, where `r**2` is `1 - x**2`."""
        for g in reversed(self.field.relations):
            counts = self._counts(ratio, g)
            is_present = GENERATORS[g] in ratio.powers or isinstance(self.reading.kernels[g], Wave)
            if is_present and counts and min(counts) * max(counts) > 0:
                ratio = self._into_root(ratio, g, min(counts, key=abs))
        return ratio

    def _regroupings(self, ratio: Ratio) -> Iterator[Ratio]:
        for g in self.field.relations:
            for count in dict.fromkeys(self._counts(ratio, g)):
                if count:
                    yield self._into_root(ratio, g, count)
        sums = [(p, e) for p, e in ratio.powers.items() if len(p) > 1]
        singles = [(p, e) for p, e in ratio.powers.items() if len(p) == 1]
        groups: list[tuple[list[tuple[Polynomial, int]], int]] = []
        for (p, e), (q, f) in combinations(sums, 2):
            if e * f > 0:
                groups.append(([(p, 1), (q, 1)], min(e, f, key=abs)))
        for e in dict.fromkeys(e for _, e in sums):
            groups.append(([(p, 1) for p, f in sums if f == e], e))
        for sign in (1, -1):
            groups.append(([(p, e * sign) for p, e in sums if e * sign > 0], sign))
        for p, e in sums:
            inside = [(g, f // e) for g, f in singles if f % e == 0 and self._may_enter(g, f, p, e)]
            groups += [([(p, 1), single], e) for single in inside]
            groups += [([(p, 1), *inside], e)] * (len(inside) > 1)
        for members, exponent in groups:
            if (len(members) > 1 or (members and 1 < members[0][1] < 5)) and (
                len(whole := self._multiplied(members)) in range(2, _MOST_TERMS)
            ):
                yield ratio.times(monic(members), -exponent).times(monic([(whole, 1)]), exponent)

    def _may_enter(self, generator: Polynomial, own: int, p: Polynomial, exponent: int) -> bool:
        """A kernel may go into a sum that has its like, unless it would become a new divisor."""
        (g,) = degrees(generator)
        kernels = self.reading.kernels
        if own > 0 > exponent and isinstance(kernels[g], Atom | Root):
            return False
        if isinstance(kernels[g], Wave):
            return any(isinstance(kernels[h], Wave) for h in degrees(p))
        return g in degrees(p)

    def _multiplied(self, members: list[tuple[Polynomial, int]]) -> Polynomial:
        """Multiply out. Generators may have negative exponents here, as in `1 - v/c`."""
        whole = multiplied([(p, e) for p, e in members if len(p) > 1], self.field.effort)
        for p, e in members:
            if len(p) == 1:
                whole = whole.mul_monom(RING.monomial_pow(next(iter(p)), e))
        return whole

    # Writing one polynomial

    def _sum(self, p: Polynomial) -> tuple[Fraction, Edge]:
        """Return a polynomial as a number times an edge."""
        if p not in self._sums:
            has_floats = self.reading.has_floats
            divisor = Fraction(tidy_divisor(list(map(int, p.values()))) if has_floats else 1)
            terms = [
                self.spelling.product(int(c) / divisor, {g: e for g, e in enumerate(m) if e}, [])
                for m, c in p.items()
            ]
            self._sums[p] = divisor, self.graph.add(terms)
            found = [self._sums[p]]
            for edge in self._other_sums(p, constant(1 / divisor)):
                found.append((divisor, edge))
                if 3 * self._bare(found[-1]) < self._bare(found[0]):
                    break
            if spelled := self.reading.spellings.get(frozenset([(p, 1)])):
                if has_floats:  # 0.1*x + 1 is the user's own, and x + 10.0 would not be
                    found = [way for way in found if self._bare(way) < self._bare(spelled) - 1]
                if has_floats or abs(spelled[0]) == 1:
                    found.insert(0, spelled)
            self._sums[p] = min(found, key=self._bare)
        return self._sums[p]

    def _other_sums(self, p: Polynomial, rest: Ratio) -> Iterator[Edge]:
        """Yield `p*rest` in other ways than term by term, the cheapest to find first."""
        yield from self._harmonics(p, rest)
        if summands := self.field.summands.get(p):
            yield self.graph.add([self.ratio(term.times(rest)) for term in summands])
        yield from self._collected(p, rest)

    def _bare(self, way: tuple[Fraction, Edge]) -> float:
        """A sum's number joins that of the product around it, so it is not counted."""
        return self.size((1, way[1][1]))

    def _collected(self, p: Polynomial, rest: Ratio) -> Iterator[Edge]:
        """Yield `p*rest`, with the terms collected by the powers of one generator."""
        savings = {}
        for g in degrees(p):
            powers = [m[g] for m in p if m[g] or rest.powers]
            if len({m[g] for m in p}) > 1 and (repeats := len(powers) - len(set(powers))):
                savings[g] = repeats * (1 + self._cost(monic([(GENERATORS[g], 1)])))
        for g in nlargest(_MOST_COLLECTED, savings, key=savings.__getitem__):
            terms = []
            for e, part in coefficients(p, g).items():
                term = rest.times(self.field.factored(part)).times(monic([(GENERATORS[g], 1)]), e)
                terms.append(self.ratio(term))
            yield self.graph.add(terms)

    def _harmonics(self, p: Polynomial, rest: Ratio) -> Iterator[Edge]:
        kernels, spelling = self.reading.kernels, self.spelling
        waves = [kernel for g in degrees(p) if isinstance(kernel := kernels[g], Wave)]
        for is_hyperbolic in dict.fromkeys(wave.is_hyperbolic for wave in waves):
            scale, found = harmonics(p, kernels, is_hyperbolic, self.field.effort)
            terms = []
            for (is_sine, counts), part in found.items() if len(found) <= len(p) + 1 else ():
                angle = self.graph.add([spelling.multiple(*pair) for pair in counts])
                wave = spelling.wave("sin" if is_sine else "cos", is_hyperbolic, angle)
                factor = self.field.factored(part).times(rest).times(constant(scale))
                terms.append(self.graph.mul(self.ratio(factor), wave if counts else ONE))
            if terms:
                yield self.graph.add(terms)
