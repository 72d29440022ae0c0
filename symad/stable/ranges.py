"""Products, quotients and logarithms of factors that overflow or underflow while they do not.

Where a factor is extreme, every factor is taken as `mantissa*exp(exponent)`, and the exponents are
added before anything is raised to them.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import permutations, zip_longest
from typing import NamedTuple

import sympy

from ..algebra import composite, special, table
from ..algebra.edges import ONE, TRUE, Edge
from ..algebra.op import Term, where
from ..structured.linear import DETERMINANT
from ..structured.reductions import LARGEST, PRODUCT, SUM, Reduction
from . import saturation
from .site import Factors, Power, Rescue, Site, all_of, frozen, rare, size
from .survey import HIGH_POWER, LARGE

_LARGE_EXPONENT = math.log(LARGE)
_MOST_DEPTH, _MOST_TERMS = 4, 8
# From here on, erfc is a Gaussian times a continued fraction of this depth, to the last bit.
_FAR_TAIL, _FRACTION_DEPTH = 3.5, 26
_HANKEL_TERMS = 15
# A sum or logarithm of these alone has a form of its own, which needs no test.
_EXPONENTIALS = frozenset({"exp", "exp2", "expm1", "cosh", "sinh", "sech", "csch"})
_HYPERBOLIC = {"cosh": 1, "sech": -1, "sinh": 1, "csch": -1}


class Scaled(NamedTuple):
    """`mantissa*exp(exponent)`."""

    mantissa: Term
    exponent: Term

    def logarithm(self) -> Term:
        return table.log(self.mantissa) + self.exponent


def _either(condition: Term, then: Scaled, otherwise: Term) -> Scaled:
    return Scaled(where(condition, then.mantissa, otherwise), where(condition, then.exponent))


def _exponential(exponent: Term) -> Scaled:
    return Scaled(exponent.like(1), exponent)


def _by_size(x: Term) -> Scaled:
    side = where(frozen(x) < 0, -1, 1)
    return Scaled(side, table.log(side * x))


def _hyperbolic(op: str, u: Term) -> Scaled:
    side = where(frozen(u) < 0, -1, 1)
    below = table.expm1(-2 * side * u)
    mantissa = 1 + below / 2 if op in ("cosh", "sech") else -side * below / 2
    return Scaled(mantissa ** _HYPERBOLIC[op], side * u * _HYPERBOLIC[op])


def _gamma(x: Term) -> Scaled:
    is_large = frozen(x) > 0
    return _either(is_large, _exponential(special.loggamma(x)), special.gamma(x))


def _gammas(above: Sequence[Term], below: Sequence[Term]) -> Scaled:
    logs = [*map(special.loggamma, above), *(-special.loggamma(x) for x in below)]
    return _exponential(reduce(Term.__add__, logs))


@cache
def _tail_polynomials() -> tuple[list[int], list[int]]:
    """Return the two sides of erfc's continued fraction, in powers of `1/(2*u**2)`."""
    above, below = [1], [1]
    for k in range(_FRACTION_DEPTH, 0, -1):
        above, below = below, [a + k * b for a, b in zip_longest(below, [0, *above], fillvalue=0)]
    return above, below


def _erfc(u: Term) -> Scaled:
    """All the coefficients are positive, so the fraction's slopes do not cancel either."""
    step = u**-2 / 2
    above, below = (
        reduce(lambda total, c: total * step + c, reversed(own), u.like(0))
        for own in _tail_polynomials()
    )
    far = Scaled(above / (below * u) / math.sqrt(math.pi), -(u**2))
    return _either(frozen(u) > _FAR_TAIL, far, special.erfc(u))


def _bessel(op: str, order: Term, x: Term) -> Scaled:
    plain, scaled, sign = {
        "besseli": (special.besseli, special.besseli_scaled, 1),
        "besselk": (special.besselk, special.besselk_scaled, -1),
    }[op]
    # Hankel's expansion, where it serves, has slopes that are no differences of nearby orders.
    series = x.like(1)
    for k in range(_HANKEL_TERMS, 0, -1):
        series = 1 + (4 * order**2 - (2 * k - 1) ** 2) * (-sign / (8 * k)) / x * series
    series *= x**-0.5 * math.sqrt(1 / (2 * math.pi) if sign > 0 else math.pi / 2)
    mantissa = where(frozen(order) ** 2 < frozen(x), series, scaled(order, x))
    return _either(frozen(x) > 100, Scaled(mantissa, sign * x), plain(order, x))


# Each takes the operands of a function, and gives it scaled.
_SCALED: dict[str, Callable[..., Scaled]] = {
    "exp": _exponential,
    "exp2": lambda u: _exponential(u * math.log(2)),
    "expm1": lambda u: _either(frozen(u) > 1, Scaled(-table.expm1(-u), u), table.expm1(u)),
    **{op: lambda u, op=op: _hyperbolic(op, u) for op in _HYPERBOLIC},
    "gamma": _gamma,
    "factorial": lambda x: _gamma(x + 1),
    "beta": lambda a, b: _gammas([a, b], [a + b]),
    "binomial": lambda n, k: _gammas([n + 1], [k + 1, n - k + 1]),
    "rf": lambda x, k: _gammas([x + k], [x]),
    "ff": lambda x, k: _gammas([x + 1], [x - k + 1]),
    "erfc": _erfc,
    **{op: lambda order, x, op=op: _bessel(op, order, x) for op in ("besseli", "besselk")},
}
_WIDE = frozenset({*_SCALED, PRODUCT.name, DETERMINANT.name})


def _sum(terms: Sequence[Scaled]) -> Scaled:
    """The greatest exponent cancels in the result, so derivatives take it to be a constant."""
    sizes = [frozen(t.exponent) + table.rough_log(frozen(t.mantissa)) for t in terms]
    shift = reduce(lambda a, b: where(a < b, b, a), sizes)
    parts = [table.weighted_exp(t.mantissa, t.exponent - shift) for t in terms]
    return Scaled(reduce(Term.__add__, parts), shift)


def _is_ordinary(x: Term) -> Term:
    return (size(x) < LARGE) & (size(x) > 1 / LARGE)


class Ranges:
    def __init__(self, site: Site) -> None:
        self.site, self.nodes = site, site.nodes
        # Products under a logarithm that has a rescue of its own.
        self.covered: set[int] = set()
        self._is_needed = Term(site.graph, TRUE)  # the condition of the rescue being written
        self._depth = 0  # how far down its operands it has got
        self._kinds: dict[tuple[int, int], frozenset[str]] = {}

    def kinds(self, number: int, depth: int = _MOST_DEPTH) -> frozenset[str]:
        """Return the ops by which a node may leave the range of doubles."""
        if (key := (number, depth)) not in self._kinds:
            self._kinds[key] = frozenset(self._find_kinds(number, depth) if depth else ())
        return self._kinds[key]

    def _find_kinds(self, number: int, depth: int) -> set[str]:
        site, (op, args, _) = self.site, self.nodes[number]
        if op == "mul":
            powers = site.factors(number).powers
            found = {kind for n, _ in powers for kind in self.kinds(n, depth - 1)}
            return found | {"pow" for _, e in powers if abs(e) >= HIGH_POWER}
        if op == "add" and (form := saturation.saturating(site, number)):
            return {"erfc" for _, n in form.functions if self.nodes[n][0] in ("erf", "erfc")}
        if op in ("add", SUM.name) and len(args) <= _MOST_TERMS:
            found = {kind for _, n in args for kind in self.kinds(n, depth - 1)}
            count = sum("pow" in self.kinds(n, depth - 1) for _, n in args)
            return found if count > 1 or found - _EXPONENTIALS - {"pow"} else set()
        if op == "pow":
            exponent = site.constant(args[1])
            is_wide = exponent is None or abs(exponent) >= HIGH_POWER
            return {"pow"} if is_wide else set(self.kinds(args[0][1], depth - 1))
        return {op} if op in _WIDE and site.leaves(number) else set()

    def _wide(self, factors: Factors) -> list[Power]:
        return [(n, e) for n, e in factors.powers if abs(e) >= HIGH_POWER or self.kinds(n)]

    def _logarithm_of_constant(self, number: int) -> float:
        """Return 0 unless a constant is too large or too small to be a mantissa."""
        value = self.site.constant((1, number))
        if value is None or 1 / LARGE < abs(value) < LARGE:
            return 0
        exact = self.nodes[number][2].evalf(30)
        return float(sympy.log(abs(exact))) if exact.is_Float and exact else 0

    def is_product_a_place(self, number: int) -> bool:
        """Return whether the factors can leave the range in opposite directions."""
        factors = self.site.factors(number)
        if len(factors.powers) + len(factors.constants) < 2 or not (wide := self._wide(factors)):
            return False
        ops = [self.nodes[n][0] if abs(e) < HIGH_POWER else "pow" for n, e in wide]
        if set(ops) == {"exp"}:
            return False
        if any(self._logarithm_of_constant(n) for n, _ in factors.constants):
            return True
        if set(ops) == {"pow"}:
            signs = {e * self._sign_of_power(n) > 0 for n, e in wide}
            return len(signs) > 1
        is_tanh = len(wide) == 2 and len({self.nodes[n][1] for n, _ in wide}) == 1
        return len(wide) > 1 and not (is_tanh and set(ops) == {"sinh", "cosh"})

    def _sign_of_power(self, number: int) -> float:
        op, args, _ = self.nodes[number]
        if op != "pow":
            return 1
        c, n = args[1]
        return c * math.prod(d for d, _ in self.site.factors(n).numbers)

    def _is_in_range(self, number: int, exponent: float = 1, depth: int = _MOST_DEPTH) -> Term:
        """An operand is tested where that will do, since the kernel may not need the value."""
        site, (op, args, _) = self.site, self.nodes[number]
        if op == "mul" and depth > 0 and (wide := self._wide(site.factors(number))):
            return all_of([self._is_in_range(n, e * exponent, depth - 1) for n, e in wide])
        if abs(exponent) < HIGH_POWER:
            if op in _EXPONENTIALS:
                return size(*site.operands(number)) < _LARGE_EXPONENT / abs(exponent)
            if op in ("gamma", "factorial"):
                return frozen(*site.operands(number)) < 65 / abs(exponent)
            if op == "erfc":
                return frozen(*site.operands(number)) < _FAR_TAIL
            if op == "pow" and depth > 0 and abs(site.constant(args[1]) or math.inf) < HIGH_POWER:
                return self._is_in_range(args[0][1], exponent, depth - 1)
            if op == "add" and (form := saturation.saturating(site, number)) and not form.weight:
                return size(site.plain(number)) > abs(form.functions[0][0]) * 2.0**-20
        x, bound = size(site.plain(number)), LARGE ** (1 / abs(exponent))
        return (x < bound) & (x > 1 / bound)

    def scaled(self, number: int) -> Scaled:
        """Only the top of a long chain is scaled, which keeps the work linear."""
        if self._depth > _MOST_DEPTH:
            return Scaled(whole := self.site.term((1, number)), whole.like(0))
        self._depth += 1
        found = self._scaled(number)
        self._depth -= 1
        return found

    def _scaled(self, number: int) -> Scaled:
        site, (op, args, _) = self.site, self.nodes[number]
        if op == "mul":
            return self._product(site.factors(number))
        if not self.kinds(number):
            return Scaled(whole := site.term((1, number)), whole.like(0))
        if op in _SCALED:
            return _SCALED[op](*site.operands(number))
        if op == "pow":
            return _exponential(site.term(args[1]) * self._edge(args[0]).logarithm())
        if op == DETERMINANT.name:
            parts = (
                DETERMINANT.of(site.graph, site.term(args[0]).edge, k) for k in ("sign", "log")
            )
            return Scaled(*(Term(site.graph, part) for part in parts))
        if op != "add":
            return self._reduction(op, site.term(args[0]), self._edge(args[1]))
        if form := saturation.saturating(site, number):
            own, weight = self._saturating(form), self._product(Factors([], [], form.weight))
            return Scaled(weight.mantissa * own.mantissa, weight.exponent + own.exponent)
        whole = site.term((1, number))
        return _either(~_is_ordinary(whole), _sum([self._edge(edge) for edge in args]), whole)

    def _edge(self, edge: Edge) -> Scaled:
        mantissa, exponent = self.scaled(edge[1])
        return Scaled(mantissa * edge[0], exponent)

    def _reduction(self, op: str, index: Term, body: Scaled) -> Scaled:
        graph = index.graph

        def over(reduction: Reduction, term: Term) -> Term:
            # The loop runs at every point, but at most it has nothing to do.
            gated = where(self._is_needed, term, reduction.identity)
            return Term(graph, reduction.of(graph, index.edge, gated.edge))

        if op == PRODUCT.name:
            side, logarithm = _by_size(body.mantissa)
            return Scaled(over(PRODUCT, side), over(SUM, logarithm + body.exponent))
        shift = over(LARGEST, body.exponent + table.rough_log(body.mantissa))
        return Scaled(over(SUM, table.weighted_exp(body.mantissa, body.exponent - shift)), shift)

    def _saturating(self, form: saturation.Saturating) -> Scaled:
        head, tails = saturation.split(self.site, form)
        terms = []
        for op, is_far, scale, distance in tails:
            if op in ("erf", "erfc"):
                tail, scale = _erfc(distance), scale if op == "erf" else -scale
            else:
                tail = Scaled(saturation.LEVELS[op].tail(distance), scale.like(0))
            terms.append(
                _either(is_far, Scaled(scale * tail.mantissa, tail.exponent), scale.like(0))
            )
        far = _sum(terms) if len(terms) > 1 else terms[0]
        return _either(frozen(head).equals(0), far, head + saturation.total(tails))

    def _product(self, factors: Factors) -> Scaled:
        site = self.site
        logs = [(self._logarithm_of_constant(n), n, e) for n, e in factors.constants]
        ordinary = [(n, e) for logarithm, n, e in logs if not logarithm]
        mantissa = site.product(Factors(factors.numbers, ordinary, []), [])
        exponent = mantissa.like(sum(logarithm * e for logarithm, _, e in logs))
        for logarithm, n, e in logs:
            mantissa = -mantissa if logarithm and e % 2 and self.nodes[n][2] < 0 else mantissa
        powers = list(factors.powers)
        for pair in permutations([(n, e) for n, e in powers if self.nodes[n][0] == "pow"], 2):
            (p, k), (q, m) = (site.operands(n) for n, _ in pair)
            if q.edge == (1 - p).edge and set(pair) <= set(powers):
                exponent += table.log_chance(k * pair[0][1], m * pair[1][1], p)
                powers = [power for power in powers if power not in pair]
        for n, e in powers:
            own = self.scaled(n)
            if abs(e) >= HIGH_POWER or (self.kinds(n) and own.mantissa.edge != ONE and e != 1):
                side, rest = _by_size(own.mantissa)
                own = Scaled(side, rest + own.exponent)
            mantissa, exponent = mantissa * own.mantissa**e, exponent + own.exponent * e
        return Scaled(mantissa, exponent)

    def _rescued(self, edge: Edge) -> tuple[Term, Scaled]:
        """Return where an edge is to be scaled, and its scaled value."""
        outer, is_needed = (self._is_needed, self._depth), rare(~self._is_in_range(edge[1]))
        self._is_needed, self._depth = is_needed, 0
        whole, (self._is_needed, self._depth) = self._edge(edge), outer
        # At a true zero or infinity the plain formula has the better slopes.
        is_sound = size(frozen(whole.exponent) + table.rough_log(frozen(whole.mantissa))) < math.inf
        return is_needed & is_sound & (size(whole.mantissa) < math.inf), whole

    def of_product(self, number: int, plain: Term) -> Rescue:
        condition, whole = self._rescued((1, number))
        half = table.exp(whole.exponent / 2)
        value = half * whole.mantissa * half
        # A plain value that has survived has fewer roundings, though its slopes may overflow.
        has_survived = size(frozen(plain) - frozen(value)) < size(value) * 2.0**-40
        return Rescue(condition, composite.refined(value, where(has_survived, plain, value)))

    def is_root_a_place(self, number: int) -> bool:
        """Return whether a power undoes high ones, as in `(x**p + y**p)**(1/p)`."""
        (_, base), (_, exponent) = self.nodes[number][1]
        divides = any(e < 0 for _, e in self.site.factors(exponent).powers)
        return divides and self.nodes[base][0] != "pow" and bool(self.kinds(base))

    def of_root(self, number: int) -> Rescue:
        base, exponent = self.nodes[number][1]
        condition, whole = self._rescued(base)
        return Rescue(condition, table.exp(self.site.term(exponent) * whole.logarithm()))

    def is_logarithm_a_place(self, operand: int) -> bool:
        kinds = self.kinds(operand)
        return bool(kinds - _EXPONENTIALS)

    def of_logarithm(self, operand: Edge) -> list[Rescue]:
        condition, whole = self._rescued(operand)
        found, factors = [Rescue(condition, whole.logarithm())], self.site.factors(operand[1])
        (inner, exponent), *others = factors.powers
        op, alone = self.nodes[inner][0], saturation.Saturating([], 0, [(1, inner)])
        form = saturation.saturating(self.site, inner) if op == "add" else op == "erfc" and alone
        if form and not form.weight and not others and exponent == 1:
            # A probability near one has its digits in the tail.
            head, tails = saturation.split(self.site, form)
            scale = self.site.product(factors, []) * operand[0]
            is_near = size(frozen(scale * self.site.plain(inner)) - 1) < 2.0**-12
            near = table.log1p(scale * saturation.total(tails))
            found.append(Rescue(rare(is_near) & frozen(scale * head).equals(1), near))
        return found

    def of_lambert(self, operand: Edge) -> Rescue:
        condition, whole = self._rescued(operand)
        logarithm = whole.logarithm()
        return Rescue(condition & (frozen(logarithm) > 40), special.lambertw_of_exp(logarithm))
