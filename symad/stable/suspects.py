"""Rule out, from their outline alone, nearly all nodes that need no series.

A search for a series costs as much as compiling dozens of nodes, and most models have no use for
one. These tests only save time: a node that passes them wrongly is merely searched in vain.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from ..algebra.edges import Edge
from .centres import has_zero
from .site import Power, Site
from .survey import MOST_TERMS, MOST_VARIABLES, ONE_AT_ZERO, POLES_AT_ZERO, is_smooth

_POSITIVE = frozenset({"exp", "exp2", "cosh", "sech", "abs"})


class Part(NamedTuple):
    """A factor that can vanish, or whose reciprocal can."""

    power: Power
    base: int
    is_pole: bool


class _Term(NamedTuple):
    """A term of a sum. Its curves are the factors that are functions, or powers of sums."""

    curves: list[int]
    plain: list[int]
    poles: int  # the variables of its divisors
    sign: int  # that of its constants


class Suspects:
    def __init__(self, site: Site) -> None:
        self.site, self.nodes = site, site.nodes
        self._terms: dict[int, _Term] = {}

    def is_positive(self, number: int) -> bool:
        """Return whether a node is a positive constant plus what is never negative."""
        op, args, _ = self.nodes[number]
        if op != "add" or len(args) > MOST_TERMS:
            return False
        site, has_constant = self.site, False
        for c, n in args:
            numbers, constants, powers = site.factors(n)
            signs = [c, *(d for d, _ in numbers), *(site.constant((1, m)) for m, _ in constants)]
            if not all(sign and sign > 0 for sign in signs) or any(
                e % 2 and self.nodes[m][0] not in _POSITIVE for m, e in powers
            ):
                return False
            has_constant |= not powers
        return has_constant

    def parts(self, number: int) -> list[Part]:
        found = []
        for n, exponent in self.site.factors(number).powers:
            (op, args, _), base, sign = self.nodes[n], n, float(exponent)
            if op == "pow" and (power := self.site.constant(args[1])):
                base, sign = args[0][1], exponent * power
                inner = self.site.factors(base).powers
                if len(inner) == 1 and inner[0][1] < 0:
                    base, sign = inner[0][0], -sign
            elif op in POLES_AT_ZERO:
                sign = -exponent
            elif op == "add" and exponent > 0 and (divisor := self._divisor_in(n)):
                base, sign = divisor, -1
            elif op not in ("add", "cos") and is_smooth(op) and not has_zero(op):
                continue
            found.append(Part((n, exponent), base, sign < 0))
        return found

    def _divisor_in(self, number: int) -> int:
        """Return the k of a sum such as `1 + 1/k`, and else 0."""
        terms = self.nodes[number][1]
        if len(terms) != 2 or self._is_curved(number):
            return 0
        return next((n for _, m in terms for n, e in self.site.factors(m).powers if e < 0), 0)

    def shared_length(self, powers: Sequence[Power]) -> tuple[int, list[Power]]:
        """Return a node whose root is in an exponent and in a sum, and those factors."""
        nodes, found = self.nodes, dict[int, list[Power]]()
        for power in powers:
            op, args, _ = nodes[power[0]]
            inside = (m for _, n in args for m, _ in self.site.factors(n).powers)
            for m in dict.fromkeys(inside) if op in ("add", "exp") else ():
                if nodes[m][0] == "pow" and self.site.constant(nodes[m][1][1]) == 0.5:
                    found.setdefault(nodes[m][1][0][1], []).append(power)
        return next(((n, own) for n, own in found.items() if len(own) > 1), (0, []))

    def _is_curved(self, number: int) -> bool:
        """Return whether a node is a function, or a sum with a function or a power of a sum."""
        op, args, _ = self.nodes[number]
        if op != "add":
            return is_smooth(op)
        return any(self._term(n).curves for _, n in args) if len(args) <= MOST_TERMS else False

    def _term(self, number: int) -> _Term:
        if number not in self._terms:
            site, curves, plain, poles, sign = self.site, list[int](), list[int](), 0, 1
            if not self.nodes[number][1]:
                return _Term([], [number] if site.leaves(number) else [], 0, self._sign(number))
            numbers, constants, powers = site.factors(number)
            for c, e in (*numbers, *((self._sign(n), e) for n, e in constants)):
                sign *= -1 if c < 0 and e % 2 else 1
            for n, e in powers:
                op, args, _ = self.nodes[n]
                is_root = op == "pow" and not site.leaves(args[1][1])
                if (
                    e < 0
                    or op in POLES_AT_ZERO
                    or (is_root and self._sign(args[1][1]) * args[1][0] < 0)
                ):
                    poles |= site.leaves(n)
                is_curved = (e not in (1, 2) or site.bent(n)) if op == "add" else is_smooth(op)
                (curves if is_curved else plain).append(n)
            self._terms[number] = _Term(curves, plain, poles, sign)
        return self._terms[number]

    def _sign(self, number: int) -> int:
        op, _, value = self.nodes[number]
        return -1 if op == "constant" and value.is_Number and value.is_negative else 1

    def _is_of_one_sign(self, number: int) -> bool:
        op, args, _ = self.nodes[number]
        return op == "add" and len({c * self._term(n).sign > 0 for c, n in args}) == 1

    def _has_stray_term(self, number: int, moving: int) -> bool:
        """Return whether a sum has a term that neither moves nor can be cancelled by another."""
        op, args, _ = self.nodes[number]
        each = [self.site.leaves(n) for _, n in args] if op == "add" else []
        return any(
            not own & moving and own & ~reduce(or_, each[:k] + each[k + 1 :])
            for k, own in enumerate(each)
        )

    def may_be_removed(self, pole: Part, zero: Part) -> bool:
        """Return whether a factor may vanish wherever a divisor does."""
        site, (op, terms, _) = self.site, self.nodes[pole.base]
        below, above = site.leaves(pole.base), site.leaves(zero.base)
        if not below & above or pole.base == zero.base:
            return False
        if (op == "add" and len(terms) > MOST_TERMS) or self._has_stray_term(pole.base, above):
            return False
        is_at_origin = op not in ("add", "sin")  # where a cosine is one
        if self._has_stray_term(zero.base, below) or (
            is_at_origin and self.nodes[zero.base][0] == "cos"
        ):
            return False
        if self._is_curved(pole.base) and not self._is_of_one_sign(pole.base):
            return not self.is_positive(zero.base)
        # What vanishes with a plain divisor is a function of all of it, or has a higher degree.
        if below & ~above or self.is_positive(pole.base):
            return False
        if self.nodes[zero.base][0] != "add":
            return is_smooth(self.nodes[zero.base][0])
        if self._is_curved(zero.base):
            return not self.is_positive(zero.base)
        own = self.nodes[zero.base][1]
        return below == above and any(e > 1 for _, n in own for _, e in site.factors(n).powers)

    def may_tend_to_one(self, number: int) -> bool:
        site, (op, args, _) = self.site, self.nodes[number]
        if op == "add":
            ops = {self.nodes[n][0] for _, n in args}
            is_simple = len(args) == 2 and site.leaves(number).bit_count() == 1
            return is_simple and ("erfc" in ops or ("pow" in ops and "one" not in ops))
        if op == "mul" and site.leaves(number).bit_count() <= MOST_VARIABLES:
            parts = self.parts(number)
            pairs = ((a, b) for a in parts for b in parts if a.is_pole and not b.is_pole)
            return any(self.may_be_removed(*pair) for pair in pairs)
        return op in ONE_AT_ZERO

    def may_cancel(self, number: int) -> bool:
        """Return whether some of a sum's terms may agree in a limit."""
        site, edges = self.site, self.nodes[number][1]
        terms = [self._term(n) for _, n in edges]
        curves = [n for term in terms for n in term.curves]
        if not curves:
            return False
        if site.leaves(number).bit_count() > MOST_VARIABLES and len(curves) > 1:
            return False
        ops = {self.nodes[n][0] for n in curves}
        # A root's sign may be the other term's, and a logarithm can have either.
        if self._is_of_one_sign(number) and not (
            ops & {"pow", "log"} and any(t.plain for t in terms)
        ):
            return False
        inside, shared = 0, -1
        for n in curves:
            inside, shared = inside | site.leaves(n), shared & site.leaves(n)
        plain = Counter(n for term in terms for n in term.plain)
        if not shared or any(count == 1 and site.leaves(n) & ~inside for n, count in plain.items()):
            return False
        if "add" in ops and any(len(term.curves) > 1 for term in terms):
            return False
        if all(term.curves for term in terms):
            first, *others = ({self.nodes[n][0] for n in term.curves} for term in terms)
            operands = {self.nodes[n][1][0][1] for n in curves}
            if len(set(curves)) < 2:
                return False
            return all(own == first for own in others) or len(operands) < 3
        return self._may_balance(edges, terms)

    def _may_balance(self, edges: Sequence[Edge], terms: Sequence[_Term]) -> bool:
        """Return whether a constant term, if there is one, has a term that can level off at it."""
        site = self.site
        numbers = [site.coefficient(edge) for edge in edges]
        constant = sum(x for x, t in zip(numbers, terms, strict=True) if not (t.curves or t.plain))
        levels = [0.0]
        for number, term in zip(numbers, terms, strict=True):
            if any(map(self._is_power_of_offset, term.curves)):
                return True
            levels += [level + number for level in levels] if term.curves else []
        return (
            any(abs(constant + level) <= 1e-9 * abs(constant) for level in levels) or not constant
        )

    def _is_power_of_offset(self, number: int) -> bool:
        """Return whether a curve is a power of a sum with a constant term, which levels off."""
        op, args, _ = self.nodes[number]
        op, args, _ = self.nodes[args[0][1]] if op == "pow" else (op, args, None)
        return op == "add" and not all(self.site.leaves(n) for _, n in args)

    def may_lose_poles(self, number: int) -> bool:
        """Return whether several terms of a sum may have poles that cancel."""
        site, terms = self.site, [self._term(n) for _, n in self.nodes[number][1]]
        polar = [term for term in terms if term.poles]
        if not any(a.poles & b.poles for a, b in combinations(polar, 2)):
            return False
        curves = {n for term in polar for n in term.curves}
        inside = reduce(or_, map(site.leaves, curves), 0)
        plain = Counter(n for term in polar for n in term.plain)
        if any(count == 1 and site.leaves(n) & ~inside for n, count in plain.items()):
            return False
        # Different powers of one divisor, or numerators that are plain, leave a pole.
        bases = {self.nodes[n][1][0][1] if self.nodes[n][0] == "pow" else n for n in curves}
        return any(self._is_curved(n) and not self._is_of_one_sign(n) for n in bases) or any(
            self.nodes[n][0] == "pow" and site.leaves(self.nodes[n][1][1][1]) for n in curves
        )
