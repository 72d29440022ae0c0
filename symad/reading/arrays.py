"""Readers of arrays, their elements and tables."""

import math
from collections.abc import Sequence

import sympy
from sympy.tensor.array import ArrayComprehension

from ..algebra.edges import Edge, negate
from ..constructs import arrays, tables
from ..constructs.linear import Solution
from ..constructs.recurrences import Scan
from ..definition import is_complex
from ..errors import InputValueError
from ..structured.accumulations import indices_over
from ..structured.arrays import LOAD
from ..structured.carried import STATE, Slot
from ..structured.data import CONSTANTS, DATA, LENGTH
from ..structured.loops import HISTORY, LOOP
from ..structured.parts import PICK
from ..structured.reductions import GREATEST
from ..structured.tables import SEARCH, SPLINE, interpolated
from ..trees import describe
from .binders import hiding, substitute
from .matrices import matrix, solve
from .rows import Rows, Stored
from .translate import ArrayValue, Reading, Translator, reads


class _States(Rows):
    """The rows of a scan. Its last row needs no history."""

    def __init__(self, t: Translator, loop: Edge, scan: Scan) -> None:
        graph, shape, self.loop, self.last_row = t.graph, scan.state_shape, loop, scan.shape[0] - 1
        (row,) = indices_over(graph, [HISTORY.rows(graph, loop)], t.level_above([loop]))
        entries = [self._read(t, k, row) for k in range(math.prod(shape))]
        super().__init__(t, [row], entries, shape)

    def _read(self, t: Translator, column: int, row: Edge) -> Edge:
        return HISTORY.repeating(t.graph, self.loop, column, row)

    def in_column(self, column: int, rows: Sequence[Edge]) -> Edge:
        return self._read(self.t, column, rows[0])

    def in_last_row(self, place: Sequence[Edge]) -> Edge:
        finals = [PICK.of(self.t.graph, self.loop, k) for k in range(len(self.entries))]
        return Rows(self.t, (), finals, self.shape).element(place)


@reads(sympy.IndexedBase)
def _data(t: Translator, node: sympy.IndexedBase) -> ArrayValue:
    if node in t.named:
        return t.named[node]
    rank = len(t.shapes.get(node) or node.shape or [0])
    t.require_array(node, rank, "This model")
    return Stored(t, DATA.of(t.graph, node), rank)


@reads(arrays.Constant)
def _constant(t: Translator, node: arrays.Constant) -> ArrayValue:
    return Stored(t, CONSTANTS.of(t.graph, *node.details), len(node.shape))


@reads(arrays.Returned)
def _returned(t: Translator, node: arrays.Returned) -> Reading:
    return Stored(t, (yield [node.entry])[0], len(node.shape))


@reads(ArrayComprehension)
def _sympys_comprehension(t: Translator, node: ArrayComprehension) -> Reading:
    return (yield [arrays.array(node)])[0]


@reads(arrays.Comprehension)
def _comprehension(t: Translator, node: arrays.Comprehension) -> Reading:
    variables, trees = hiding(t, node.bound, node.inside)
    ends, entries = (yield from t.numbers(node.outside)), (yield from t.numbers(trees))
    deepest = t.level_above(entries) + len(variables) - 1
    indices = [
        t.index(variable, ends[2 * k], ends[2 * k + 1], deepest - k)
        for k, variable in enumerate(variables)
    ]
    return Rows(t, indices, substitute(t, entries, variables, indices), node.entry_shape)


@reads(Scan)
def _scan(t: Translator, node: Scan) -> Reading:
    graph, (variables, (stop, *trees)) = t.graph, hiding(t, node.bound, node.inside)
    first, last, *starts = yield from t.numbers(node.outside)
    body = [*(yield from t.conditions([stop])), *(yield from t.numbers(trees))]
    index = t.index(variables[0], first, last, t.level_above(body))
    # A state is complex if it is declared so, starts so, or becomes so in some round.
    kinds = [
        is_complex(v) or n in graph.complex for v, (_, n) in zip(node.states, starts, strict=True)
    ]
    while True:
        states = [STATE.of(graph, index, k, kinds[k], v) for k, v in enumerate(node.states)]
        until, *updates = substitute(t, body, variables, [index, *states])
        before, kinds = (
            kinds,
            [k or n in graph.complex for k, (_, n) in zip(kinds, updates, strict=True)],
        )
        if kinds == before:
            loop = LOOP.of(graph, index, list(map(Slot, states, starts, updates)), until)
            return _States(t, loop, node)


@reads(Solution)
def _solution(t: Translator, node: Solution) -> Reading:
    size, left, right = (
        node.shape[0],
        (yield from t.numbers(node.matrix)),
        (yield from t.numbers(node.right)),
    )
    found = solve(t.graph, matrix(left, size, size), matrix(right, size, math.prod(node.shape[1:])))
    return Rows(t, (), list(found.flat), node.shape)  # type: ignore[arg-type]


def element(t: Translator, node: sympy.Expr, array: sympy.Basic, keys: Sequence) -> Reading:
    (value,), subscripts = (yield [array]), (yield from t.numbers(keys))
    if t.graph.any_complex(subscripts):
        raise InputValueError(f"{describe(node)} has a complex index.")
    if len(keys) != value.rank:
        raise InputValueError(f"{describe(node)} has {len(keys)} indices, but needs {value.rank}.")
    if isinstance(value, _States) and keys[0] == value.last_row:
        return value.in_last_row(subscripts[1:])
    return value.element(subscripts)


@reads(arrays.Element)
def _element(t: Translator, node: arrays.Element) -> Reading:
    return (yield from element(t, node, node.array, node.subscripts))


@reads(sympy.Indexed)
def _indexed(t: Translator, node: sympy.Indexed) -> Reading:
    array = node.base
    if isinstance(array, ArrayComprehension | arrays.Array):
        return (yield [arrays.array(array)[node.indices]])[0]
    if array not in t.shapes and array not in t.named:
        if not t.is_open and all(index.is_Integer for index in node.indices):
            return t.variable(node)
        if (loose := t.loose_elements(array)) is not None and loose.ndim == node.rank:
            subscripts = yield from t.numbers(node.indices)
            return Rows(t, (), [*map(t.variable, loose.flat)], loose.shape).element(subscripts)
    if array not in t.named and len(t.shapes.get(array, ())) != node.rank:
        t.require_array(array, node.rank, describe(node))
    return (yield from element(t, node, array, node.indices))


@reads(arrays.Length)
def _length(t: Translator, node: arrays.Length) -> Reading:
    return LENGTH.of(t.graph, (yield [node.array])[0].whole(), node.axis)


@reads(arrays.Extreme)
def _extreme(t: Translator, node: arrays.Extreme) -> Reading:
    graph, (value,) = t.graph, (yield [node.array])
    whole = value.whole()
    if whole[1] in graph.complex:
        raise InputValueError("A complex array has no min or max. Take them of its re, im or Abs.")
    lengths = [LENGTH.of(graph, whole, axis) for axis in range(value.rank)]
    indices = indices_over(graph, lengths, t.level_above([whole]))
    edge = LOAD.of(graph, whole, indices)
    edge = GREATEST.over(graph, indices, edge if node.sign > 0 else negate(edge))
    return edge if node.sign > 0 else negate(edge)


@reads(tables.Spline)
def _spline(t: Translator, node: tables.Spline) -> Reading:
    return SPLINE.of(t.graph, (yield from t.numbers(node.outside)), node.table, node.orders)


@reads(tables.Interpolation)
def _interpolation(t: Translator, node: tables.Interpolation) -> Reading:
    (x,), columns = (yield from t.numbers(node.outside[:1])), (yield node.outside[1:])
    if any(column.rank != 1 for column in columns):
        raise InputValueError(f"The knots and the values of {describe(node)} need one axis each.")
    xs, ys = (column.whole() for column in columns)
    return interpolated(t.graph, x, xs, ys, t.level_above([xs]))


@reads(tables.Rank)
def _rank(t: Translator, node: tables.Rank) -> Reading:
    (x,), (knots,) = (yield from t.numbers(node.outside[:1])), (yield node.outside[1:])
    return SEARCH.of(t.graph, x, knots.whole())
