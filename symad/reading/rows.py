"""The values that arrays are read as. They make nodes only for what is asked of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..algebra.edges import Edge
from ..structured.accumulations import ACCUMULATION
from ..structured.arrays import LOAD
from .translate import ArrayValue, Translator


@dataclass
class Rows(ArrayValue):
    """An array with an axis for each index, and then the axes of its flat entries.

    Each entry is an array by itself for those who name it, so the others need not be computed.
    """

    t: Translator
    indices: Sequence[Edge]
    entries: Sequence[Edge]
    shape: Sequence[int] = ()

    @property
    def rank(self) -> int:  # type: ignore[override]
        return len(self.indices) + len(self.shape)

    def whole(self) -> Edge:
        return ACCUMULATION.tabulated(self.t.graph, self.indices, self.entries, self.shape)

    def element(self, subscripts: Sequence[Edge]) -> Edge:
        rows, place = subscripts[: len(self.indices)], subscripts[len(self.indices) :]
        if any(n or c not in range(size) for (c, n), size in zip(place, self.shape, strict=True)):
            return LOAD.of(self.t.graph, self.whole(), subscripts)
        flat = int(np.ravel_multi_index([c for c, _ in place], self.shape)) if place else 0
        return self.in_column(flat, rows)

    def in_column(self, column: int, rows: Sequence[Edge]) -> Edge:
        graph, entry = self.t.graph, self.entries[column]
        if not rows:
            return entry
        return LOAD.of(graph, ACCUMULATION.tabulated(graph, self.indices, [entry]), rows)


@dataclass
class Stored(ArrayValue):
    """An array that is a node already."""

    t: Translator
    edge: Edge
    rank: int

    def whole(self) -> Edge:
        return self.edge

    def element(self, subscripts: Sequence[Edge]) -> Edge:
        return LOAD.of(self.t.graph, self.edge, subscripts)
