"""Find where the terms of a sparse result of run-time size go.

A small kernel lists each term's number and position, without its value. Sorting that list gives the
pattern, and a place for each term. The main kernel then only writes terms to their places, on any
number of threads, and adds up those that share an entry.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..algebra.edges import ONE, ZERO
from ..algebra.graph import Graph
from ..building.built import Built
from ..building.results import ScatterResult
from ..definition import MOST_ENTRIES, Argument
from ..errors import UnsupportedError
from ..structured.scatters import Scatter
from ..structured.terms import is_present, term_numbers
from .kernel import Kernel
from .shapes import Remembered

_FIRST_ROOM = 1 << 16


class Pattern(NamedTuple):
    """The structure of a `csc_array`, and the arrays that `ports` describes as hidden arguments."""

    indices: np.ndarray
    starts: np.ndarray
    hidden: tuple[np.ndarray, ...]


class PatternFinder:
    def __init__(self, arguments: Sequence[Argument], graph: Graph, result: ScatterResult) -> None:
        graph, terms = graph.fork(), result.needed(graph)
        listed = tuple(
            # Column first, so that sorted offsets are in SciPy's order. An absent term is 0.
            Scatter(
                s.loops,
                s.position[::-1],
                graph.select(is_present(graph, s.value), graph.add([number, ONE]), ZERO),
            )
            for s, number in zip(terms, term_numbers(graph, terms), strict=True)
        )
        own = replace(result, is_complex=False, lengths=result.lengths[::-1], scatters=listed)
        self._built = Built(graph, [replace(own, is_sparse=True, symmetric_axes=0)], [])
        self._arguments, self._is_symmetric = arguments, bool(result.symmetric_axes)
        self.memory: Remembered[Pattern] = Remembered(arguments, graph, own.edges())
        self.nodes = [graph.nodes[number] for number in graph.reach(own.edges())]
        self._kernel: Kernel | None = None

    def find(self, args: Sequence[np.ndarray], shape: tuple[int, ...]) -> Pattern:
        return self.memory.get(args, lambda args: self._sorted(*self._listed(args), *shape))

    def _listed(self, args: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
        self._kernel = self._kernel or Kernel(self._arguments, self._built, is_listed=True)
        room = _FIRST_ROOM
        while True:
            given = [*args, np.array(room, np.int64)]
            numbers, offsets, (count,) = self._kernel.entry(given, [(room,), (room,), (1,)])(*given)
            if count <= room:
                return numbers[:count], offsets[:count]
            if (room := int(count)) > MOST_ENTRIES:
                raise UnsupportedError(
                    f"This sparse result has {count:,} terms, past the limit of "
                    f"{MOST_ENTRIES:,}. Use products with a vector through jvp and vjp."
                )

    def _sorted(self, numbers: np.ndarray, offsets: np.ndarray, rows: int, columns: int) -> Pattern:
        size = int(numbers.max(initial=0))
        kind: Any = np.int32 if max(rows, columns, 2 * size) < 2**31 else np.int64
        is_kept = numbers > 0
        if self._is_symmetric:  # The upper half is a copy of the lower.
            is_kept &= offsets // max(rows, 1) * (rows + 1) <= offsets
        if not is_kept.all():
            numbers, offsets = numbers[is_kept], offsets[is_kept]
        order = np.argsort(offsets, kind="stable")
        numbers, offsets = numbers[order].astype(kind), offsets[order]
        is_first = np.r_[True, offsets[1:] != offsets[:-1]][: len(offsets)]
        offsets, places = offsets[is_first], np.cumsum(is_first, dtype=kind) - 1
        copies = np.empty((0, 2), kind)
        if self._is_symmetric:
            column = offsets // max(rows, 1)
            below = np.flatnonzero((row := offsets - column * rows) > column)
            offsets = np.r_[offsets, row[below] * rows + column[below]]
            order, moved = np.argsort(offsets, kind="stable"), np.empty(len(offsets), kind)
            offsets, moved[order] = offsets[order], np.arange(len(offsets), dtype=kind)
            places, copies = moved[places], np.c_[moved[len(row) :], moved[below]]
        # A later term of an entry waits after all the entries.
        later = np.flatnonzero(~is_first)
        sums = np.c_[places[later], np.arange(len(offsets), len(offsets) + len(later), dtype=kind)]
        places[later], by_number = sums[:, 1], np.zeros(size + 1, kind)
        by_number[numbers] = places + 1
        room = np.broadcast_to(kind(0), len(offsets) + len(later))
        starts = np.searchsorted(offsets, np.arange(columns + 1) * rows).astype(kind)
        indices = (offsets - offsets // max(rows, 1) * rows).astype(kind)
        return Pattern(indices, starts, (by_number[1:], room, sums, copies))
