"""What the mechanisms see of a source graph, and how they reach the kernel graph made from it."""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import NamedTuple

from ..algebra import table
from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.kernel_graph import constant_value
from ..algebra.op import Term
from ..algebra.source_graph import SourceGraph
from ..structured.rare import RARE
from ..structured.switches import FROZEN
from .survey import Survey

_MOST_OPENED = 32
# A series is long enough for derivatives up to this order, unless higher ones are asked for.
USUAL_ORDER = 1
# A node of the source graph, and its exponent.
Power = tuple[int, int]


class Factors(NamedTuple):
    """A product: a whole coefficient for each exponent, constant nodes, and all the others."""

    numbers: list[tuple[int, int]]
    constants: list[Power]
    powers: list[Power]


class Rescue(NamedTuple):
    """A better way to compute a node, and the rare condition under which to take it."""

    condition: Term
    value: Term


class Site:
    """`build` gives the kernel's edge for one of the source. `order` is that of the derivatives."""

    def __init__(
        self,
        source: SourceGraph,
        survey: Survey,
        graph: Graph,
        build: Callable[[Edge], Edge],
        order: int,
    ) -> None:
        self.source, self.nodes, self.graph, self.order = source, source.nodes, graph, order
        self._build = build
        # By node of the kernel: the condition of its rescues, and its value where that fails.
        self.rescued: dict[int, tuple[Term, Edge]] = {}
        self.leaves, self.bent = survey.leaves.__getitem__, survey.bent.__getitem__
        self._factors: dict[int, Factors] = {}

    def term(self, edge: Edge) -> Term:
        return Term(self.graph, self._build(edge))

    def usual(self, edge: Edge) -> Edge:
        """Return an edge of the kernel as it is where none of its own rescues is taken."""
        c, n = edge
        return self.graph.mul((c, 0), self.rescued[n][1]) if n in self.rescued else edge

    def plain(self, number: int) -> Term:
        return Term(self.graph, self.usual(self._build((1, number))))

    def operands(self, number: int) -> list[Term]:
        return [self.term(edge) for edge in self.nodes[number][1]]

    def constant(self, edge: Edge) -> float | None:
        """Return the value of an edge that is a real constant."""
        c, n = edge
        op, _, data = self.nodes[n]
        if op not in ("constant", "known"):
            return None if n else c
        value = constant_value(data)
        return c * value if isinstance(value, float) else None

    def factors(self, number: int) -> Factors:
        """Return a node as a product. A constant power of something stays one factor."""
        if number not in self._factors:
            found = self._factors[number] = Factors([], [], [])
            pending: list[tuple[Edge, int]] = [((1, number), 1)]
            for (c, n), exponent in pending:
                op, args, exponents = self.nodes[n]
                if c != 1:
                    found.numbers.append((c, exponent))
                if op == "mul" and len(pending) < _MOST_OPENED:
                    pending += [(a, exponent * e) for a, e in zip(args, exponents, strict=True)]
                elif n:
                    is_constant = op in ("constant", "known")
                    (found.constants if is_constant else found.powers).append((n, exponent))
        return self._factors[number]

    def coefficient(self, edge: Edge) -> float:
        """Return the product of an edge's constant factors, or NaN if one of them is extreme."""
        numbers, constants, _ = self.factors(edge[1])
        values = [*numbers, *((self.constant((1, n)), e) for n, e in constants)]
        return edge[0] * math.prod(
            x**e if x and 1e-30 < abs(x) < 1e30 and abs(e) < 9 else math.nan for x, e in values
        )

    def product(self, factors: Factors, powers: Sequence[Power]) -> Term:
        """Return the constants of a product, times some powers."""
        edges = [(self.graph.number(c), e) for c, e in factors.numbers]
        edges += [(self._build((1, n)), e) for n, e in (*factors.constants, *powers)]
        return Term(self.graph, self.graph.product([f for f, _ in edges], [e for _, e in edges]))


def frozen(x: Term) -> Term:
    """Return a value to decide by. A test of it is no switch of an ODE or an integrand."""
    c, n = x.edge
    return Term(x.graph, FROZEN.of(x.graph, (1, n))) * c


def size(x: Term) -> Term:
    return x.like(abs(x.edge[0])) if x.is_number else table.absolute(frozen(x))


def rare(condition: Term) -> Term:
    return Term(condition.graph, RARE.of(condition.graph, condition.edge))


def all_of(conditions: Sequence[Term]) -> Term:
    return reduce(Term.__and__, conditions)


def any_of(conditions: Sequence[Term]) -> Term:
    return ~all_of([~condition for condition in conditions])
