"""Polynomials with whole coefficients, from SymPy's sparse rings, and their factors.

Generators are numbered, not named, so one ring serves every piece.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from functools import cache, lru_cache
from typing import Any, TypeAlias, TypeVar

from sympy import ZZ
from sympy.polys.rings import PolyElement, PolyRing

from .effort import Effort

Polynomial: TypeAlias = PolyElement
Monomial = tuple[int, ...]
Key = TypeVar("Key", bound=Hashable)

MOST_GENERATORS = 24
# SymPy's factoring cannot be stopped, so it gets only what it is sure to finish soon.
_MOST_DEGREE, _MOST_DENSE_TERMS, _MOST_BITS = 20, 260, 64
_PROBE = tuple(range(101, 101 + 46 * MOST_GENERATORS, 46))


@cache
def _ring(size: int) -> PolyRing:
    return PolyRing(f"g:{size}", ZZ)


RING = _ring(MOST_GENERATORS)
GENERATORS: tuple[Polynomial, ...] = RING.gens


def from_terms(terms: Any) -> Polynomial:
    return RING.zero.new(terms)


@lru_cache(4096)
def degrees(p: Polynomial) -> dict[int, int]:
    """Return the greatest exponent of each generator that a polynomial holds."""
    return {g: max(column) for g, column in enumerate(zip(*p, strict=True)) if any(column)}


def with_exponent(monomial: Monomial, g: int, exponent: int) -> Monomial:
    return (*monomial[:g], exponent, *monomial[g + 1 :])


def grouped(
    p: Polynomial, split: Callable[[Monomial], tuple[Key, Monomial]]
) -> dict[Key, Polynomial]:
    """Sort the terms into groups. `split` gives a monomial's group, and what remains of it."""
    groups: dict[Key, dict] = {}
    for monomial, c in p.items():
        key, rest = split(monomial)
        groups.setdefault(key, {})[rest] = c
    return {key: from_terms(terms) for key, terms in groups.items()}


def coefficients(p: Polynomial, g: int) -> dict[int, Polynomial]:
    """Return what multiplies each power of one generator."""
    return grouped(p, lambda monomial: (monomial[g], with_exponent(monomial, g, 0)))


def multiplied(powers: Iterable[tuple[Polynomial, int]], effort: Effort) -> Polynomial:
    result = RING.one
    for p, exponent in powers:
        for factor in [p**exponent] if len(p) == 1 else (p for _ in range(exponent)):
            effort.spend(4 + len(result) * len(factor))
            result = result * factor
    return result


def primitive(p: Polynomial) -> tuple[int, Monomial, Polynomial]:
    """Return the number and the monomial that all terms share, and the rest, with a plus first."""
    content = math.gcd(*map(int, p.values())) * (1 if p[max(p)] > 0 else -1)
    shared = tuple(map(min, zip(*p, strict=True)))
    if content != 1 or any(shared):
        p = from_terms({RING.monomial_ldiv(m, shared): c // content for m, c in p.items()})
    return content, shared, p


@lru_cache(4096)
def _probed(p: Polynomial) -> int:
    used = degrees(p)
    return sum(int(c) * math.prod(_PROBE[g] ** m[g] for g in used) for m, c in p.items())


def quotient(p: Polynomial, divisor: Polynomial, effort: Effort) -> Polynomial | None:
    """Return `p/divisor` if it is a polynomial. Their values at one point rule most cases out."""
    own = degrees(p)
    if any(own.get(g, 0) < degree for g, degree in degrees(divisor).items()):
        return None
    if _probed(divisor) and _probed(p) % _probed(divisor):
        return None
    effort.spend(10 + (len(p) + max(own.values())) * (len(divisor) + len(p) // 8))
    whole, rest = p.div(divisor)
    return None if rest else from_terms(whole)


def factors(p: Polynomial, likely: Iterable[Polynomial], effort: Effort) -> dict[Polynomial, int]:
    """Factor a primitive polynomial, as far as is cheap. The `likely` factors are tried first."""
    found: dict[Polynomial, int] = {}

    def take_out(divisors: Iterable[Polynomial]) -> None:
        nonlocal p
        for divisor in divisors:
            while len(p) > 1 and (rest := quotient(p, divisor, effort)) is not None:
                p, found[divisor] = rest, found.get(divisor, 0) + 1

    effort.spend(10 + len(p) * (6 + sum(degrees(p).values()) // 16))
    take_out(likely)
    if len(degrees(p)) > 1:
        # A factor that lacks some generator divides each coefficient of that generator's powers.
        lowest = min(degrees(p), key=degrees(p).__getitem__)
        take_out(factors(primitive(min(coefficients(p, lowest).values(), key=len))[2], (), effort))
        if degrees(p).get(lowest) == 1:
            return found | {p: found.get(p, 0) + 1}
    for factor, exponent in _by_sympy(p, effort) if len(p) > 1 else ():
        found[factor] = found.get(factor, 0) + exponent
    return found


def _by_sympy(p: Polynomial, effort: Effort) -> list[tuple[Polynomial, int]]:
    used = degrees(p)
    dense = math.prod(degree + 1 for degree in used.values())
    cost = 12 * dense * (len(used) + max(used.values()))
    if (
        not 1 < max(used.values()) <= _MOST_DEGREE
        or dense > _MOST_DENSE_TERMS
        or int(max(map(abs, p.values()))).bit_length() > _MOST_BITS
        or cost > effort.left // 2
    ):
        return [(p, 1)]
    effort.spend(cost)
    found = []
    packed = _ring(len(used)).from_dict({tuple(m[g] for g in used): c for m, c in p.items()})
    for factor, exponent in _factor_list(packed):
        places = (dict(zip(used, m, strict=True)) for m in factor)
        monomials = (tuple(own.get(g, 0) for g in range(MOST_GENERATORS)) for own in places)
        unpacked = from_terms(zip(monomials, factor.values(), strict=True))
        found.append((primitive(unpacked)[2], exponent))
    return found


@lru_cache(1024)
def _factor_list(p: Polynomial) -> list[tuple[Polynomial, int]]:
    return p.factor_list()[1]
