"""Expand the nodes of a sketch in a series about a centre, as far as is asked for.

One node, the pivot, is its centre plus a small step. The step counts as order 2, so that its square
root has a whole order too. Sums, products and powers have their own rules. Any other function is
the integral of its partials from the table, which are expanded in the same way.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from ..algebra import table
from ..algebra.edges import ONE, Edge, negate
from ..algebra.op import OPS, Term
from .polynomials import EPSILON, UNIT, NoSeries, Polynomial, Polynomials, atom
from .sketch import QUOTIENTS, Sketch, value_of

STEP_ORDER = 2
# A longer coefficient becomes one node, so that the work stays quadratic in the series' length.
_MOST_TERMS = 6
_MOST_CANCELLED = 8 * STEP_ORDER


class Centre(NamedTuple):
    """The pivot is near `value`, an edge that does not depend on it, or else near infinity."""

    pivot: int
    value: Edge | None


class Expansion:
    def __init__(self, sketch: Sketch, centre: Centre) -> None:
        self.sketch, self.graph, self.centre = sketch, sketch.graph, centre
        self.ring = Polynomials(sketch.graph)
        # Coefficients that were zero at the probes, though their terms do not cancel in form.
        self.assumed_zero: list[list[Edge]] = []
        # What must not be negative, since its root is taken.
        self.radicands: list[Edge] = []
        self._moves: dict[int, bool] = {0: False, centre.pivot: True}
        self._series: dict[int, tuple[int, list[Polynomial], Iterator[Polynomial]]] = {}
        self._busy: set[int] = set()

    @property
    def step(self) -> Edge:
        pivot, value = self.centre
        if value is None:
            return self.graph.product([(1, pivot)], [-1])
        return self.graph.add([(1, pivot), negate(value)])

    def moves(self, number: int) -> bool:
        if number not in self._moves:
            operands = self.graph.nodes[number][1] if number > self.centre.pivot else ()
            self._moves[number] = any(self.moves(n) for _, n in operands)
        return self._moves[number]

    def floor(self, edge: Edge) -> int:
        """Return an order below which an edge has no terms, without working any out."""
        if (number := edge[1]) not in self._series:
            lowest, coefficients = self._start(number)
            self._series[number] = lowest, [], coefficients
        return self._series[number][0]

    def at(self, edge: Edge, order: int) -> Polynomial:
        (c, number), position = edge, order - self.floor(edge)
        _, known, coefficients = self._series[number]
        if position < 0:
            return {}
        while position >= len(known):
            if number in self._busy:  # The slope needs the very coefficient that it is to give.
                raise NoSeries
            self._busy.add(number)
            p = next(coefficients, {})
            known.append(self.ring.collapsed(p) if len(p) > _MOST_TERMS else p)
            self._busy.remove(number)
        p = known[position]
        return p if c == 1 or not p else {monomial: c * d for monomial, d in p.items() if c}

    def order(self, edge: Edge) -> int:
        """Return the order of the first term."""
        lowest = self.floor(edge)
        for order in range(lowest, lowest + _MOST_CANCELLED + 1):
            if self.at(edge, order):
                return order
        raise NoSeries

    def _fixed(self, edge: Edge) -> Polynomial:
        op, args, exponents = self.graph.nodes[edge[1]]
        if op != "mul":
            return atom(edge)
        total: Polynomial = {(): edge[0]}
        for arg, exponent in zip(args, exponents, strict=True):
            total = self.ring.times(total, self.ring.power(self._fixed(arg), exponent))
        return total

    def _start(self, number: int) -> tuple[int, Iterator[Polynomial]]:
        graph, (pivot, value) = self.graph, self.centre
        op, args, exponents = graph.nodes[number]
        if number == pivot:
            if value is None or not value[0]:
                return STEP_ORDER * (1 if value else -1), iter([atom((1, pivot))])
            return 0, iter([self._opened(value), {}, atom(self.step)])
        if not self.moves(number):
            return 0, iter([self._fixed((1, number))])
        if op == "add":
            lowest = min(map(self.floor, args))
            return lowest, self._sum(args, lowest)
        if op == "mul" and exponents == (1, 1):
            return self.floor(args[0]) + self.floor(args[1]), self._product(*args)
        if op == "mul" and len(args) == 2:
            below = graph.product([args[1]], [exponents[1]])
            return self.floor(args[0]) + self.floor(below), self._product(args[0], below)
        if op == "mul" and 1 < exponents[0] <= 4:
            rest = graph.product(args, [exponents[0] - 1])
            return self.floor(args[0]) + self.floor(rest), self._product(args[0], rest)
        if op == "mul" or (op == "pow" and not self.moves(args[1][1])):
            exponent = (exponents[0], 0) if op == "mul" else args[1]
            first = self.order(args[0])
            if first and (exponent[1] or first * exponent[0] % 1):
                raise NoSeries
            return int(first * exponent[0]), self._power(args[0], first, exponent)
        if op in QUOTIENTS:
            same = QUOTIENTS[op](*(Term(graph, arg) for arg in args)).edge
            return self.floor(same), self._product(same, ONE)
        return 0, self._function(number)

    def _opened(self, edge: Edge) -> Polynomial:
        """A centre's terms stay apart, so that they cancel those of the sum that it solves."""
        op, args, _ = self.graph.nodes[edge[1]]
        terms = args if op == "add" else [(1, edge[1])]
        return self.ring.total((edge[0], self._fixed(term), UNIT) for term in terms)

    def _sum(self, terms: tuple[Edge, ...], order: int) -> Iterator[Polynomial]:
        ring, is_leading = self.ring, True
        while True:
            p = ring.total([(1, self.at(term, order), UNIT) for term in terms])
            p = ring.shortened(p) if is_leading and len(p) > 1 else p
            if is_leading and len(p) > 1 and self.sketch.cancel(ring.terms(p), 4 * ring.noise):
                self.assumed_zero.append(ring.terms(p))
                p = {}
            is_leading &= not p
            order += 1
            yield p

    def _product(self, a: Edge, b: Edge) -> Iterator[Polynomial]:
        first, second, count = self.floor(a), self.floor(b), 0
        while True:
            lefts = ((self.at(a, first + j), second + count - j) for j in range(count + 1))
            yield self.ring.total([(1, left, self.at(b, k)) for left, k in lefts if left])
            count += 1

    def _power(self, base: Edge, first: int, exponent: Edge) -> Iterator[Polynomial]:
        """The terms follow from `base*y' = exponent*y*base'`."""
        ring, leading, count = self.ring, self.at(base, first), self._fixed(exponent)
        if first and exponent[0] % 1:
            self.radicands.append(base)
        if exponent[1]:
            found = [self._value("pow", [ring.edge(leading), exponent])]
        else:
            found = [ring.power(leading, exponent[0])]
        inverse, ratios = ring.power(leading, -1), [UNIT]
        while True:
            yield found[-1]
            k = len(found)
            ratios.append(ring.times(self.at(base, first + k), inverse))
            pairs = [(j, ratios[j], found[k - j]) for j in range(1, k + 1) if ratios[j]]
            raised = ring.total([(j / k, a, b) for j, a, b in pairs])
            p = ring.total([(1, count, raised), *((j / k - 1, a, b) for j, a, b in pairs)])
            found.append(ring.collapsed(p) if len(p) > _MOST_TERMS else p)

    def _value(self, op: str, args: list[Edge]) -> Polynomial:
        if not any(n for _, n in args):
            values = [c for c, _ in args]
            if math.isnan(value := value_of(op, values)):
                raise NoSeries
            # SymPy has folded constants such as exp(-4.0) after rounding their operands.
            if op == "exp":
                self.ring.noise = max(self.ring.noise, (8 + 4 * abs(values[0])) * EPSILON)
            is_root = op in ("sin", "cos", "tan") and abs(value) < 2 * EPSILON * abs(values[0])
            return {} if is_root else atom((value, 0))
        if op == "pow":
            return self._fixed(self.graph.power(*args))
        if op in ("log", "log2", "log10"):
            if not args[0][0]:
                raise NoSeries
            if self.sketch.cancel(terms := [args[0], negate(ONE)], 4 * self.ring.noise):
                self.assumed_zero.append(terms)
                return {}
        return self._fixed(self.graph.apply(OPS[op], *args))

    def _at_centre(self, edge: Edge) -> Edge:
        if not self.moves(edge[1]):
            return edge
        if any(self.at(edge, order) for order in range(self.floor(edge), 0)):
            raise NoSeries
        return self.ring.edge(self.at(edge, 0))

    def _function(self, number: int) -> Iterator[Polynomial]:
        op, args, _ = self.graph.nodes[number]
        result, operands = Term(self.graph, (1, number)), [Term(self.graph, a) for a in args]
        if op not in OPS:
            raise NoSeries
        is_finite = op != "pow" or self.floor(args[1]) >= 0
        first = self._value(op, [*map(self._at_centre, args)]) if is_finite else None
        if op == "pow":
            op, operands = "exp", [operands[1] * table.log(operands[0])]
        yield self._value(op, [self._at_centre(operands[0].edge)]) if first is None else first
        slopes = []
        for x, slope in zip(operands, OPS[op].partials(result, *operands), strict=True):
            if self.moves(x.edge[1]):
                if slope is None:
                    raise NoSeries
                slopes.append((x.edge, x.edge_of(slope)))
        order = 1
        while True:
            steps = (
                (j, self.at(x, j), slope)
                for x, slope in slopes
                for j in range(1, order - min(self.floor(slope), 0) + 1)
            )
            yield self.ring.total(
                [(j / order, dx, self.at(slope, order - j)) for j, dx, slope in steps if dx]
            )
            order += 1
