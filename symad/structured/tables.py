"""Tables: the search among knots, a spline of numbers, and interpolation in arrays."""

import math
from collections.abc import Container, Sequence
from typing import Any

from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.op import Term, where
from ..algebra.structure import StructuredOp
from ..constructs import tables
from ..errors import InputValueError, UnsupportedError
from ..lowering import splines
from ..lowering.bounds import Cause
from ..lowering.nodes import Lowering
from ..lowering.searches import rank_among, rank_among_numbers
from .arrays import LOAD
from .data import CONSTANTS, DATA, LENGTH, array_op
from .indices import INDEX, MOST
from .reductions import LARGEST
from .slopes import LIKE, REQUIRE, SHOWN, WithSlopes


def _require_real(graph: Graph, edges: Sequence[Edge]) -> None:
    if graph.any_complex(edges):
        raise UnsupportedError("The knots of a table, and the place to look up, must be real.")


class Search(StructuredOp):
    """(x, knots): how many of an array of knots, which are in order, are not above x.

    Its data is the comparison: with "less", it counts only those below x.
    """

    is_inert = is_integer = True

    def of(self, graph: Graph, x: Edge, knots: Edge, op: str = "less_equal") -> Edge:
        _require_real(graph, [x, knots])
        return 1, graph.node(self.name, (x, knots), op, False)

    def bounds(self, graph: Graph, number: int) -> tuple[Sequence[Edge], Sequence[Edge]]:
        return [ZERO], [LENGTH.of(graph, graph.nodes[number][1][1], 0)]

    def lower(self, lowering: Lowering, number: int) -> None:
        _, (x, (_, knots)), comparison = lowering.graph.nodes[number]
        op, _, data = lowering.graph.nodes[knots]
        if op == CONSTANTS.name:
            rank = rank_among_numbers(lowering.program, data.values, lowering.real(x), comparison)
        else:
            rank = rank_among(
                lowering.program, lowering.objects[knots], lowering.real(x), comparison
            )
        lowering.define_integer(number, rank)

    def write(self, writer: Any, number: int) -> Any:
        return tables.Rank.of(outside=map(writer.edge, writer.nodes[number][1]))


class Spline(WithSlopes):
    """(*point). Its data is a `Table` of numbers, and the order of derivative by each axis."""

    def of(
        self, graph: Graph, point: Sequence[Edge], table: tables.Table, orders: Sequence[int]
    ) -> Edge:
        _require_real(graph, point)
        if any(order > degree for order, degree in zip(orders, table.degrees, strict=True)):
            return ZERO
        return 1, graph.node(self.name, tuple(point), (table, tuple(orders)), False)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args, *data)

    def slopes(self, graph: Graph, number: int, active: Container[int]) -> list[tuple[Edge, Edge]]:
        _, point, (table, orders) = graph.nodes[number]
        return [
            (x, self.of(graph, point, table, [n + (k == axis) for k, n in enumerate(orders)]))
            for axis, x in enumerate(point)
            if x[1] in active
        ]

    def lower(self, lowering: Lowering, number: int) -> None:
        _, point, (table, orders) = lowering.graph.nodes[number]
        value = splines.evaluate(lowering.program, table, [*map(lowering.real, point)], orders)
        lowering.define(number, [value.signed])

    def write(self, writer: Any, number: int) -> Any:
        _, point, (table, orders) = writer.nodes[number]
        return tables.Spline.of(outside=map(writer.edge, point), details=[table, *orders])


def interpolated(graph: Graph, x: Edge, xs: Edge, ys: Edge, level: int) -> Edge:
    """Return `numpy.interp` in arrays that may vary. No index under them is as high as `level`."""
    count, rank, place = LENGTH.of(graph, xs, 0), SEARCH.of(graph, x, xs), Term(graph, x)
    last = graph.add([count, (-1, 0)])

    def points(k: Edge) -> tuple[Term, Term]:
        return Term(graph, LOAD.of(graph, xs, [k])), Term(graph, LOAD.of(graph, ys, [k]))

    def before(k: Edge) -> Edge:
        return MOST.of(graph, graph.add([k, (-1, 0)]), ZERO)

    def like(value: Term, proxy: Term) -> Term:
        return Term(graph, LIKE.of(graph, value.edge, proxy.edge))

    # Beyond either end, both knots are the same one. NaN comes before them all.
    (left, at_left), (right, at_right) = points(before(rank)), points(MOST.least(graph, rank, last))
    slope = (at_right - at_left) / (right - left)
    line, back = slope * (place - left) + at_left, slope * (place - right) + at_right
    # An infinity at one end leaves NaN from that end. NumPy then tries the other, as here.
    is_level = at_left.equals(at_right) & place.equals(place)
    rescued = where(line.equals(line), line, where(is_level, at_left, back))
    between = where(~(left < right) & place.equals(place), at_left, like(rescued, line))

    # On a knot, the slope is the mean of the two sides. Repeats of the knot lie between those.
    is_repeated = place.equals(points(before(before(rank)))[0])
    below = SEARCH.of(graph, where(is_repeated, place, math.nan).edge, xs, "less")
    first = graph.select(is_repeated.edge, below, before(rank))
    (end, at_end), (start, at_start) = points(first), points(before(first))
    slopes = where(start < end, (at_end - at_start) / (end - start)) + where(left < right, slope)
    value = where(place.equals(left), like(at_left, at_left + (place - left) * slopes / 2), between)
    plain = where(left < right, line, at_left)
    return _checked(graph, SHOWN.of(graph, value.edge, plain.edge), xs, ys, level)


def _checked(graph: Graph, value: Edge, xs: Edge, ys: Edge, level: int) -> Edge:
    count, names = (
        LENGTH.of(graph, xs, 0),
        [array_op(graph, a).called(graph, a[1]) for a in (xs, ys)],
    )
    agree = graph.both(
        graph.compare("less", ZERO, count), graph.compare("equal", count, LENGTH.of(graph, ys, 0))
    )
    what = "the lengths of interp's knots and values disagree or are 0"
    advice = f". The knots are {names[0]}, and the values are {names[1]}."
    value = REQUIRE.of(graph, value, agree, Cause(1, InputValueError, what, advice))
    op, _, array = graph.nodes[xs[1]]
    if op == CONSTANTS.name:  # They were checked when they were given.
        return value
    index = INDEX.of(graph, ZERO, graph.add([count, (-2, 0)]), level)
    a, b = (LOAD.of(graph, xs, [k]) for k in (index, graph.add([index, (1, 0)])))
    is_bad = LARGEST.anywhere(graph, index, negate(graph.compare("less_equal", a, b)))
    what = f"the knots of interp in {names[0]} are out of order"
    if op == DATA.name:
        cause = Cause(1, InputValueError, what, ", or one is NaN.", array)
        return REQUIRE.of(graph, value, negate(is_bad), cause)
    # Knots that are computed may differ from point to point, so a NaN spoils only its own.
    is_unsorted = LARGEST.anywhere(graph, index, graph.compare("less", b, a))
    spoiled = graph.mul(value, graph.select(is_bad, graph.number(math.nan), ONE))
    value = SHOWN.of(graph, spoiled, value)
    return REQUIRE.of(graph, value, negate(is_unsorted), Cause(1, InputValueError, what))


SEARCH, SPLINE = Search("search"), Spline("spline")
