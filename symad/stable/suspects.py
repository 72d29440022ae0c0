"""Rule out, from their outline alone, nearly all nodes that need no series.

A search for a series costs as much as compiling dozens of nodes, and most models have no use for
one. These tests only save time: a node that passes them wrongly is merely searched in vain.
"""

from functools import reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from .centres import has_zero
from .site import Power, Site
from .sketch import is_smooth

_MOST_TERMS = 6
_POLES_AT_ZERO = frozenset({"cot", "csc", "coth", "csch"})
_POSITIVE = frozenset({"exp", "exp2", "cosh", "sech", "abs"})
# How far from linear a node is, as far down as sums and products go.
LINEAR, POLYNOMIAL, CURVED = range(3)


class Part(NamedTuple):
    """A factor that can vanish, or whose reciprocal can."""

    power: Power
    base: int
    is_pole: bool


class Suspects:
    def __init__(self, site: Site) -> None:
        self.site, self.nodes = site, site.nodes
        self._kinds = [LINEAR]

    def kind(self, number: int) -> int:
        kinds, nodes, leaves = self._kinds, self.nodes, self.site.leaves
        for n in range(len(kinds), number + 1):
            op, args, exponents = nodes[n]
            if op == "add":
                kind = max([kinds[m] for _, m in args])
            elif op == "mul":
                kind = max([kinds[m] for _, m in args])
                if not kind and sum([abs(e) for (_, m), e in zip(args, exponents) if leaves(m)]) > 1:  # noqa: B905
                    kind = POLYNOMIAL
            else:
                kind = CURVED if args and is_smooth(op) and leaves(n) else LINEAR
            kinds.append(kind)
        return kinds[number]

    def is_positive(self, number: int) -> bool:
        """Return whether a node is a positive constant plus what is never negative."""
        op, args, _ = self.nodes[number]
        if op != "add" or len(args) > _MOST_TERMS:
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
            (op, args, _), base, sign = self.nodes[n], n, exponent
            if op == "pow" and (power := self.site.constant(args[1])):
                base, sign = args[0][1], exponent * power
            elif op in _POLES_AT_ZERO:
                sign = -exponent
            elif op != "add" and is_smooth(op) and not has_zero(op):
                continue
            found.append(Part((n, exponent), base, sign < 0))
        return found

    def may_be_removed(self, pole: Part, zero: Part) -> bool:
        """Return whether a factor may vanish wherever a divisor does."""
        below, above = self.site.leaves(pole.base), self.site.leaves(zero.base)
        if not below & above or self.is_positive(pole.base) or self.is_positive(zero.base):
            return False
        ops, kinds = zip(*((self.nodes[p.base][0], self.kind(p.base)) for p in (pole, zero)))  # noqa: B905
        if pole.base == zero.base:
            return False
        if kinds[0] == CURVED:
            return True
        if ops[0] == "add" and below & ~above:
            return kinds[1] == CURVED and len(self.nodes[pole.base][1]) == 2 and kinds[0] > LINEAR
        return kinds[1] == CURVED or (ops[1] == "add" and kinds[1] == POLYNOMIAL)

    def may_cancel(self, number: int, is_at_poles_only: bool) -> bool:
        """Return whether a sum's terms may agree in a limit, or have poles that cancel."""
        nodes, site = self.nodes, self.site
        terms = nodes[number][1]
        if len(terms) > _MOST_TERMS:
            return False
        curves: list[list[Power]] = []
        plain: list[list[int]] = []
        for _, term in terms:
            curves.append([])
            plain.append([])
            for n, e in site.factors(term).powers if nodes[term][1] else [(term, 1)]:
                op = nodes[n][0]
                is_curved = e < 0 or (e > 1 if op == "add" else is_smooth(op))
                if is_curved:
                    curves[-1].append((n, e))
                elif op != "add":
                    plain[-1].append(n)
        if not any(curves):
            return False
        leaves = [site.leaves(n) for _, n in terms]
        poles = [[p.base for p in self.parts(n) if p.is_pole] for _, n in terms]
        has_poles = sum(map(bool, poles)) > 1
        if is_at_poles_only and not has_poles:
            return False
        for k, own in enumerate(plain):
            # A variable that occurs only once, as a factor, cannot be cancelled.
            others = reduce(or_, [*leaves[:k], *leaves[k + 1 :], *(site.leaves(n) for n, _ in curves[k])])
            if any(site.leaves(n) & ~others for n in own) and (poles[k] or not has_poles):
                return False
        bases = {n for own in curves for n, _ in own}
        if all(curves) and len(bases) == 1 and self.kind(number) < CURVED:
            return False
        if has_poles and self.kind(number) == CURVED:
            below = [reduce(or_, map(site.leaves, own), 0) for own in poles]
            if any(a & b for a, b in combinations(below, 2)):
                return True
        shared = -1
        for n in bases:
            shared &= site.leaves(n) if nodes[n][1] else -1
        return bool(shared) and any(nodes[n][1] for n in bases) and not self.is_positive(number)
