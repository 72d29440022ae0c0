"""Write a series into the kernel, with the tests that say where to use it.

The first test is cheap and runs at every point: are the operands of the functions near their
centres? The others run only then. They make sure that the series has converged, and that whatever
was taken to be zero is zero. So a true pole or jump keeps its plain value.
"""

import math
from functools import reduce

from ..algebra.edges import ONE, Edge
from ..algebra.op import Term, where
from ..algebra.patterns import factors_of, terms_of
from .polynomials import Monomial, Polynomial, common_factor, divided
from .series import STEP_ORDER, Expansion
from .site import Rescue, all_of, frozen, rare, size
from .sums import add

_MOST_TESTS = 3
_TOLERANCE, _SLOPE_TOLERANCE = 2.0**-43, 2.0**-33
# The terms of these series shrink with the step relative to the operand, not with the step itself.
_SCALE_FREE = frozenset({"mul", "pow", "log", "log2", "log10"})


class Truncation:
    """The first `count` terms of an edge's series. They serve for steps up to about `reach`."""

    def __init__(self, expansion: Expansion, edge: Edge, count: int, reach: float) -> None:
        self.expansion, self.sketch, self.reach = expansion, expansion.sketch, reach
        self.terms: list[Polynomial] = []
        first = last = expansion.order(edge)
        for order in range(first, first + 2 * count * STEP_ORDER):
            if len(self.terms) < count and (p := expansion.at(edge, order)):
                self.terms.append(p)
                last = order
        self.has_ended = len(self.terms) < count and last - first < count * STEP_ORDER
        self.curved = [
            n
            for n in expansion.graph.reach([edge])
            if n != expansion.centre.pivot and expansion.moves(n) and self._is_curved(n)
        ]
        self.gaps = [gap for n in self.curved if (gap := self._gap(n, edge[1]))][:_MOST_TESTS]
        self._known: dict[int, Edge] = {}

    def _is_curved(self, number: int) -> bool:
        op, _, exponents = self.expansion.graph.nodes[number]
        return op != "add" and (op != "mul" or exponents != (1, 1))

    def _gap(self, number: int, top: int) -> tuple[Edge, Edge, bool] | None:
        """Return an edge, its value at the centre, and whether their gap is relative to that."""
        expansion = self.expansion
        op, args, _ = expansion.graph.nodes[number]
        x, is_relative = args[0 if op == "pow" else -1], op in _SCALE_FREE
        if op == "pow" and args[1][1] and number != top and expansion.floor(args[1]) >= 0:
            x = 1, number
        if not expansion.moves(x[1]):
            return None
        order = expansion.order(x) if is_relative else 0
        if order > 0 or (order < 0 and expansion.centre.value is not None):
            return None
        return x, expansion.ring.edge(expansion.at(x, order)), is_relative

    def distances(self) -> list[Edge]:
        """Return what is small wherever the series serves."""
        graph = self.sketch.graph
        gaps = (
            (Term(graph, x) - Term(graph, centre)) / Term(graph, centre if is_relative else ONE)
            for x, centre, is_relative in self.gaps
        )
        return [gap.edge for gap in gaps] or [self.expansion.step]

    def _term(self, edge: Edge) -> Term:
        graph = self.sketch.site.graph
        if not edge[1]:
            return Term(graph, edge)
        return self.sketch.in_kernel(graph, edge[1], self._known) * edge[0]

    def _is_near(self) -> Term:
        tests = []
        for x, centre, is_relative in self.gaps:
            there = frozen(self._term(centre))
            room = size(there) * self.reach if is_relative else self.reach
            tests.append(size(frozen(self._term(x)) - there) <= room)
        if self.has_ended or not tests:
            # With no last term to judge by, only a rational function is trusted off its centre.
            is_rational = all(self.sketch.graph.nodes[n][0] == "mul" for n in self.curved)
            room = 0 if self.has_ended and not is_rational else min(self.reach, 1 / 8)
            tests.append(size(self._term(self.expansion.step)) <= room)
        return all_of(tests)

    def _base(self, number: int) -> Term:
        """At zero a length has slope 0, the mean of its one-sided ones."""
        x, graph = self._term((1, number)), self.sketch.graph
        if number not in self.expansion.ring.squares:
            return x
        square = graph.nodes[number][1][0]
        is_length = all(
            c > 0 and all(e % 2 == 0 for f, e in factors_of(graph, (1, n)) if f[1])
            for c, n in terms_of(graph, square)
        )
        return where(~frozen(x).equals(0), x) if is_length else x

    def _monomial(self, monomial: Monomial) -> Term:
        graph = self.sketch.site.graph.for_derivatives()
        bases = [self._base(n).edge for n, _ in monomial]
        return Term(graph, graph.product(bases, [e for _, e in monomial]))

    def _over(self, p: Polynomial, scale: Monomial) -> Term:
        terms = [self._monomial(divided(monomial, scale)) * c for monomial, c in p.items()]
        return Term(terms[0].graph, add(terms[0].graph, [term.edge for term in terms]))

    def _scales(self) -> list[Monomial]:
        """Return a factor of each term. One over the last divides by nothing that may be zero."""
        own = [dict(common_factor(p)) for p in self.terms]
        divisors = {n for scale in own for n, e in scale.items() if e < 0}
        for scale, later in zip(own[-2::-1], own[::-1], strict=False):
            for n in scale.keys() - divisors:
                scale[n] = min(scale[n], later.get(n, 0))
        return [tuple(item for item in scale.items() if item[1]) for scale in own]

    def rescue(self) -> Rescue:
        """Horner's rule takes one ratio at a time, since a high power alone could overflow."""
        scales, graph = self._scales(), self.sketch.site.graph
        rests = [*map(self._over, self.terms, scales)]
        ratios = [self._monomial(divided(b, a)) for a, b in zip(scales, scales[1:], strict=False)]
        total = rests[-1]
        for rest, ratio in zip(rests[-2::-1], ratios[::-1], strict=True):
            total = rest + ratio * total
        scale = self._monomial(scales[0])
        tests = [rare(self._is_near()), size(total) < math.inf, *self._is_valid()]
        if not self.has_ended:
            weight, sizes = total.like(1), [size(rests[0])]
            for rest, ratio in zip(rests[1:], ratios, strict=True):
                weight = weight * frozen(ratio)
                sizes.append(size(weight * frozen(rest)))
            tail = sizes[-2] + sizes[-1]
            tests.append(tail <= (sizes[0] + sizes[1]) * _TOLERANCE)
            # A large constant term says nothing of how well the slopes have converged.
            tests += [tail <= (sizes[1] + sizes[2]) * _SLOPE_TOLERANCE] if len(sizes) > 4 else []
        return Rescue(Term(graph, all_of(tests).edge), Term(graph, (scale * total).edge))

    def _is_valid(self) -> list[Term]:
        expansion = self.expansion
        tests = [~(frozen(self._term(x)) < 0) for x in dict.fromkeys(expansion.radicands)]
        for edges in expansion.assumed_zero:
            terms = [frozen(self._term(edge)) for edge in edges]
            bound = reduce(Term.__add__, map(size, terms)) * (4 * expansion.ring.noise)
            tests.append(size(reduce(Term.__add__, terms)) <= bound)
        return tests
