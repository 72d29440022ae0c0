"""The coefficients of a series: short sums of products of powers of a graph's nodes.

In this form, like terms cancel while the series is worked out, and not in the kernel.
"""

import math
from collections.abc import Iterable

from ..algebra.edges import ONE, Edge
from ..algebra.graph import Graph

Monomial = tuple[tuple[int, int], ...]  # nodes in order, each with its exponent
Polynomial = dict[Monomial, float]
UNIT: Polynomial = {(): 1.0}
EPSILON = 2.0**-53


class NoSeries(Exception):
    """A node has no series at this centre, or none that is worth finding."""


def atom(edge: Edge) -> Polynomial:
    c, n = edge
    return {((n, 1),) if n else (): c} if c else {}


def common_factor(monomials: Iterable[Monomial]) -> Monomial:
    """Return each node with the least exponent that it has, counting 0 where it is absent."""
    each = [dict(monomial) for monomial in monomials]
    least = ((n, min(own.get(n, 0) for own in each)) for n in sorted(set().union(*each)))
    return tuple((n, e) for n, e in least if e)


def divided(a: Monomial, b: Monomial) -> Monomial:
    exponents = dict(a)
    for n, e in b:
        exponents[n] = exponents.get(n, 0) - e
    return tuple(sorted(item for item in exponents.items() if item[1]))


class Polynomials:
    """Arithmetic on polynomials whose nodes are in one graph."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        # A sum of numbers that is this small beside its terms is rounding error, and so zero.
        self.noise = 8 * EPSILON
        # Nodes that are square roots, with their squares. They appear only to the first power.
        self.squares: dict[int, tuple[Monomial, float]] = {}

    def _reduced(self, exponents: dict[int, int], c: float) -> tuple[Monomial, float]:
        for root in reversed(self.squares):
            pairs, exponents[root] = divmod(exponents.get(root, 0), 2)
            if pairs:
                square, scale = self.squares[root]
                c *= scale**pairs
                for n, e in square:
                    exponents[n] = exponents.get(n, 0) + e * pairs
        return tuple(sorted([item for item in exponents.items() if item[1]])), c

    def total(self, products: Iterable[tuple[float, Polynomial, Polynomial]]) -> Polynomial:
        """Return the sum of `weight*a*b`."""
        sums: Polynomial = {}
        sizes: Polynomial = {}
        for weight, a, b in products:
            for left, c in a.items():
                for right, d in b.items():
                    monomial, value = left or right, weight * c * d
                    if left and right:
                        exponents = dict(left)
                        for n, e in right:
                            exponents[n] = exponents.get(n, 0) + e
                        monomial, value = self._reduced(exponents, value)
                    sums[monomial] = sums.get(monomial, 0) + value
                    sizes[monomial] = sizes.get(monomial, 0) + abs(value)
        if not math.isfinite(sum(sizes.values())):
            raise NoSeries
        return {m: c for m, c in sums.items() if abs(c) > self.noise * sizes[m]}

    def times(self, a: Polynomial, b: Polynomial, weight: float = 1) -> Polynomial:
        return self.total([(weight, a, b)])

    def terms(self, p: Polynomial) -> list[Edge]:
        product = self.graph.product
        return [
            product([(c, 0), *((1, n) for n, _ in m)], [1, *(e for _, e in m)])
            for m, c in p.items()
        ]

    def edge(self, p: Polynomial) -> Edge:
        return self.graph.add(self.terms(p))

    def shortened(self, p: Polynomial) -> Polynomial:
        """Write out the nodes that are sums, if that leaves fewer terms, as in `a + (1 - a)`."""
        products = []
        for monomial, c in p.items():
            sums = [(n, e) for n, e in monomial if e == 1 and self.graph.nodes[n][0] == "add"][:1]
            terms = self.graph.nodes[sums[0][0]][1] if sums else [ONE]
            products += [(c, {divided(monomial, tuple(sums)): 1.0}, atom(term)) for term in terms]
        return min(p, self.total(products), key=len)

    def collapsed(self, p: Polynomial) -> Polynomial:
        """Return one term: what the terms share, times a new node for the rest."""
        if len(p) < 2:
            return p
        shared = common_factor(p)
        rest = self.edge({divided(monomial, shared): c for monomial, c in p.items()})
        return self.times({shared: 1.0}, atom(rest))

    def power(self, p: Polynomial, exponent: float) -> Polynomial:
        if not (p := self.collapsed(p)):
            if exponent > 0:
                return p
            raise NoSeries
        ((monomial, c),) = p.items()
        if not monomial and c > 0:
            return {(): c**exponent}
        if exponent % 1 == 0:
            whole = int(exponent)
            return dict([self._reduced({n: e * whole for n, e in monomial}, c**whole)])
        if exponent % 0.5:
            return atom(self.graph.power(self.edge(p), (exponent, 0)))
        if len(monomial) == 1 and monomial[0][1] % 2 and monomial[0][1] != 1:
            ((n, e),) = monomial
            root_of = self.power({((n, 1),): math.copysign(1, c)}, e * exponent)
            return self.times(root_of, UNIT, abs(c) ** exponent)
        square = monomial, math.copysign(1, c)
        _, root = self.graph.power(self.edge(dict([square])), (0.5, 0))
        self.squares[root] = square
        return dict([self._reduced({root: int(2 * exponent)}, abs(c) ** exponent)])
