"""LU factors of a sparse matrix whose pattern is known, with the diagonal as pivots.

The matrix is `I - gamma*h*J`, which tends to the identity. So a step whose pivots are too small to
trust is rejected like any other bad step, and a shorter one does better.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from ..codegen.program import Program
from ..lowering.buffers import Table
from ..lowering.integers import Int
from ..lowering.real import Real
from ..lowering.routines import number_in
from .control import repeat
from .layout import Vector

# Up to this many multiplications, the factors are straight code that keeps them in registers.
_MOST_UNROLLED = 4000


def elimination(pattern: Mapping[int, Collection[int]]) -> tuple[list[int], dict[int, set[int]]]:
    """Return an order of pivots by Markowitz's rule, and each row's columns with their fill."""
    rows = {i: set(columns) - {i} for i, columns in pattern.items()}
    columns: dict[int, set[int]] = {i: set() for i in rows}
    for i, own in rows.items():
        for j in own:
            columns[j].add(i)
    filled, order = {i: {i, *own} for i, own in rows.items()}, []

    def cost(i: int) -> tuple[int, int]:
        return len(rows[i]) * len(columns[i]), i

    heap = sorted(map(cost, rows))
    while heap:
        entry = _, pivot = heapq.heappop(heap)
        if pivot not in rows or entry != cost(pivot):
            continue
        order.append(pivot)
        right, below = rows.pop(pivot), columns.pop(pivot)
        for i in below:
            rows[i] = (rows[i] | right) - {i, pivot}
            filled[i] |= right
        for j in right:
            columns[j] = (columns[j] | below) - {j, pivot}
        for i in right | below:
            heapq.heappush(heap, cost(i))
    return order, filled


class _Unrolled:
    """Runs an algorithm's loops in Python, so that only its arithmetic reaches the program."""

    def __init__(self, program: Program) -> None:
        self.program = program

    def table(self, values: Sequence[int]) -> Callable[[Any], Any]:
        return values.__getitem__

    def array(self, size: Int) -> Any:
        return {}

    def place(self, position: Any, stride: Int, lane: Int) -> Any:
        return position

    def fold(self, first: Any, stop: Any, values: Sequence[Real], step: Callable) -> Sequence[Real]:
        for k in range(first, stop):
            values = step(k, *values) or ()
        return values

    def zero(self) -> Real:
        return Real(self.program, self.program.constant(0.0), 0)


class _Looped(_Unrolled):
    """Writes the loops themselves, so that the code does not grow with the matrix."""

    def table(self, values: Sequence[int]) -> Callable[[Any], Any]:
        return Table.of(self.program, np.array(values)).integer

    def array(self, size: Int) -> Any:
        return Vector.allocate(size, is_scratch=True)

    def place(self, position: Any, stride: Int, lane: Int) -> Any:
        return stride * position + lane

    def fold(self, first: Any, stop: Any, values: Sequence[Real], step: Callable) -> Sequence[Real]:
        count = Int.of(self.program, stop) - first
        return repeat(count, values, lambda k, *own: step(k + first, *own))


def _less(total: Real, a: Real, b: Real) -> Real:
    return a.call("fnma", b, total) if a.sign and b.sign and total.sign else total - a * b


class Factors:
    """L keeps the inverses of the pivots on its diagonal, and U has ones there.

    `widest` bounds the strides that `solve` is given.
    """

    def __init__(self, pattern: Mapping[int, Collection[int]], widest: Int) -> None:
        self.program = program = widest.program
        self.order, filled = elimination(pattern)
        self.rank = rank = {i: k for k, i in enumerate(self.order)}
        rows = [sorted(rank[j] for j in filled[i]) for i in self.order]
        starts = [0, *accumulate(map(len, rows))]
        diagonals = [starts[i] + row.index(i) for i, row in enumerate(rows)]
        self.entries = [(self.order[i], self.order[j]) for i, row in enumerate(rows) for j in row]
        work = sum(starts[k + 1] - diagonals[k] for i, row in enumerate(rows) for k in row if k < i)
        self.how = how = (_Unrolled if work <= _MOST_UNROLLED else _Looped)(program)
        self.start, self.diagonal = how.table(starts), how.table(diagonals)
        self.column = how.table([j for row in rows for j in row])
        self.values = how.array(Int.of(program, starts[-1]))
        self.work = how.array(widest * len(rows))
        self.pattern = {(i, j) for i, own in pattern.items() for j in (*own, i)}

    def factor(self, entry: Callable[[int, int], Real]) -> None:
        values, row, column, fold = self.values, self.work, self.column, self.how.fold
        if isinstance(self.how, _Looped):
            fold(
                0,
                len(self.entries),
                (),
                lambda e: values.__setitem__(e, number_in(self.program, 0)),
            )
        for e, place in enumerate(self.entries):
            if place in self.pattern:
                values[e] = entry(*place)
            elif not isinstance(self.how, _Looped):
                values[e] = self.how.zero()

        def spread(e: Any) -> None:
            row[column(e)] = values[e]

        def eliminate(e: Any) -> None:
            values[e] = ratio = row[k := column(e)]

            def subtract(f: Any) -> None:
                row[column(f)] = _less(row[column(f)], ratio, values[f])

            fold(self.diagonal(k) + 1, self.start(k + 1), (), subtract)

        def factor_row(i: Any) -> None:
            def scale(e: Any) -> None:
                values[e] = row[column(e)] * inverse

            fold(self.start(i), self.start(i + 1), (), spread)
            fold(self.start(i), self.diagonal(i), (), eliminate)
            values[self.diagonal(i)] = inverse = 1 / row[i]
            fold(self.diagonal(i) + 1, self.start(i + 1), (), scale)

        fold(0, len(self.order), (), factor_row)

    def solve(self, right: Mapping[int, Real], stride: Int, lane: Int) -> dict[int, Real]:
        """Return the solution at the rows that `right` has. Each lane may have its own."""
        how, values, x, last = self.how, self.values, self.work, len(self.order) - 1

        def at(i: Any) -> Any:
            return how.place(i, stride, lane)

        def rest(i: Any, first: Any, stop: Any) -> Real:
            def subtract(e: Any, total: Real) -> list[Real]:
                return [_less(total, values[e], x[at(self.column(e))])]

            return how.fold(first, stop, [x[at(i)]], subtract)[0]

        def down(i: Any) -> None:
            x[at(i)] = rest(i, self.start(i), self.diagonal(i)) * values[self.diagonal(i)]

        def up(done: Any) -> None:
            i = last - done
            x[at(i)] = rest(i, self.diagonal(i) + 1, self.start(i + 1))

        for i, row in enumerate(self.order):
            x[at(i)] = right.get(row) or how.zero()
        how.fold(0, last + 1, (), down)
        how.fold(0, last + 1, (), up)
        return {row: x[at(self.rank[row])] for row in right}
