"""Give each node the rescues that the mechanisms find for it."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from ..algebra import table
from ..algebra.edges import Edge
from ..algebra.op import Term, where
from . import saturation
from .logarithms import LOGARITHMS
from .ranges import Ranges
from .removable import Removable
from .site import Factors, Rescue, Site, any_of, frozen, rare

# It gets the node as the kernel would otherwise compute it. Later rescues go before earlier ones.
Plan = Callable[[Term], Sequence[Rescue]]


class Rescues:
    def __init__(self, site: Site, is_shared: Callable[[int], bool]) -> None:
        self.site, self._is_shared = site, is_shared
        self._removable, self._ranges = Removable(site), Ranges(site)
        self.plans: dict[int, list[Plan]] = {}

    def look_at(self, number: int) -> None:
        """Plan for a node before its operands, so that its rescue can make theirs needless."""
        site = self.site
        op, args, _ = site.nodes[number]
        if number in site.source.complex:
            return
        if op == "mul":
            plans = self._for_product(number)
        elif op == "add":
            plans = self._for_sum(number)
        elif op == "pow":
            plans = _as_plans(self._removable.of_power(number))
            if self._ranges.is_root_a_place(number):
                plans.insert(0, lambda _: [self._ranges.of_root(number)])
        elif op == "log1p":
            return
        elif op in LOGARITHMS:
            plans = _as_plans(self._removable.of_logarithm(number))
            if self._ranges.is_logarithm_a_place(args[0][1]):
                self._ranges.covered.add(args[0][1])
                plans.insert(0, partial(self._of_logarithm, op, args[0]))
        elif op == "lambertw" and self._ranges.kinds(args[0][1]):
            self._ranges.covered.add(args[0][1])
            plans = [lambda _: [self._ranges.of_lambert(args[0])]]
        else:
            return
        if plans:
            self.plans[number] = plans

    def _for_product(self, number: int) -> list[Plan]:
        site, plans = self.site, list[Plan]()
        factors = site.factors(number)
        is_covered = number in self._ranges.covered and not self._is_shared(number)
        if not is_covered and self._ranges.is_product_a_place(number):
            plans.append(lambda plain: [self._ranges.of_product(number, plain)])
        if len(factors.powers) < 2:
            return plans
        logs = [n for n, e in factors.powers if e == 1 and site.nodes[n][0] in LOGARITHMS]
        if len(logs) == 1 and self._may_vanish(factors, logs[0]):
            plans.append(partial(self._at_zero_weight, factors, logs[0]))
        return plans + _as_plans(self._removable.of_product(number))

    def _may_vanish(self, factors: Factors, logarithm: int) -> bool:
        """Return whether a logarithm's operand and its weight can both be zero."""
        op, ((_, operand),), _ = self.site.nodes[logarithm]
        is_positive = self._removable.suspects.is_positive(operand)
        has_weight = any(e > 0 and n != logarithm for n, e in factors.powers)
        return has_weight and (op == "log1p" or not is_positive)

    def _at_zero_weight(self, factors: Factors, logarithm: int, _: Term) -> list[Rescue]:
        """`n*log(a)` is 0 where both are, as `a**n` is 1."""
        site = self.site
        weight = site.product(factors, [p for p in factors.powers if p != (logarithm, 1)])
        is_infinite = frozen(site.plain(logarithm)).equals(-math.inf)
        value = table.zero_times(weight, site.term((1, logarithm)))
        return [Rescue(rare(is_infinite) & frozen(weight).equals(0), value)]

    def _for_sum(self, number: int) -> list[Plan]:
        site, suspects, terms = self.site, self._removable.suspects, self.site.nodes[number][1]
        form = saturation.saturating(site, number)
        plans: list[Plan] = [lambda plain: [saturation.of_sum(site, form, plain)]] if form else []
        if "exp" in site.source.ops and [site.nodes[n][0] for _, n in terms] == ["mul", "mul"]:
            plans.append(saturation.of_logistics)
        if number in self._removable.covered and not self._is_shared(number):
            return plans
        has_poles, has_limits = suspects.may_lose_poles(number), suspects.may_cancel(number)
        # Two such functions agree in a limit only if one operand has a step that the other lacks.
        has_limits &= not form or len({site.leaves(n) for _, n in form.functions}) > 1

        def series(plain: Term) -> list[Rescue]:
            # It may have become a function that does not cancel, such as expm1.
            is_open = has_limits and site.graph.nodes[plain.edge[1]][0] == "add"
            if not (has_poles or is_open):
                return []
            return self._removable.of_sum(number, has_poles=has_poles, has_limits=is_open)

        return [*plans, series] if has_poles or has_limits else plans

    def _of_logarithm(self, op: str, operand: Edge, _: Term) -> list[Rescue]:
        found = self._ranges.of_logarithm(operand)
        return [Rescue(condition, value * LOGARITHMS[op]) for condition, value in found]

    def built(self, number: int, args: list[Edge], make: Callable[[list[Edge]], Edge]) -> Edge:
        """Make a node from its operands, with its rescues.

        The forms that need no test look into their operands, so they get the usual ones.
        """
        graph, rescues = self.site.graph, []
        rescued = self.site.rescued
        is_sum = self.site.nodes[number][0] == "add"
        if rescued and not is_sum and (taken := [rescued[n][0] for _, n in args if n in rescued]):
            rescues.append(Rescue(any_of(taken), Term(graph, make([*args]))))
            args = [self.site.usual(edge) for edge in args]
        plain = make(args)
        for plan in self.plans.pop(number, ()):
            rescues += plan(Term(graph, plain))
        if not rescues:
            return plain
        value = Term(graph, plain)
        for rescue in rescues:
            value = where(*rescue, value)
        c, n = value.edge
        if value.edge != plain and graph.nodes[n][0] == "select":
            condition = any_of([rescue.condition for rescue in rescues])
            self.site.rescued[n] = condition, graph.mul((1 / c, 0), plain)
        return value.edge


def _as_plans(rescue: Callable[[], Rescue] | None) -> list[Plan]:
    return [lambda _: [rescue()]] if rescue else []
