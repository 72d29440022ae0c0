"""One result of a Function, as edges of a graph."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ..algebra.edges import ZERO, Edge
from ..algebra.graph import Graph
from ..calls import Outline
from ..definition import Shape
from ..structured.accumulations import ACCUMULATION
from ..structured.ranges import is_ordered
from ..structured.scatters import Scatter


@dataclass(frozen=True)
class Result(ABC):
    shape: Shape
    is_complex: bool
    is_sparse: bool = field(default=False, kw_only=True)

    @abstractmethod
    def values(self) -> list[Edge]: ...

    @abstractmethod
    def with_values(self, values: Iterable[Edge]) -> "Result":
        """Return a dense result of this form, less the values that are structural zeros."""

    @abstractmethod
    def edges(self) -> list[Edge]:
        """Return the values, and all else that it needs of the graph."""

    @abstractmethod
    def with_edges(self, edges: Iterator[Edge]) -> Self:
        """Return this result with other edges, taken in the order that `edges()` has."""

    @abstractmethod
    def as_scatters(self, graph: Graph) -> tuple[Scatter, ...]: ...

    @abstractmethod
    def outline(self, graph: Graph) -> Outline: ...

    @abstractmethod
    def part(self, graph: Graph, position: int) -> Edge:
        """Return what a call gives at a position. An array is one part."""

    @property
    @abstractmethod
    def sizes(self) -> tuple[Edge, ...]:
        """The shape, as edges."""


@dataclass(frozen=True)
class EntryResult(Result):
    """A result of fixed shape, entry by entry."""

    entries: dict[int, Edge]  # by row-major position. Structural zeros are left out.

    def values(self) -> list[Edge]:
        return list(self.entries.values())

    edges = values

    def with_values(self, values: Iterable[Edge]) -> Result:
        entries = {k: value for k, value in zip(self.entries, values, strict=True) if value[0]}
        return EntryResult(self.shape, self.is_complex, entries)

    def with_edges(self, edges: Iterator[Edge]) -> Self:
        return replace(self, entries={position: next(edges) for position in self.entries})

    def as_scatters(self, graph: Graph) -> tuple[Scatter, ...]:
        def position(flat: int) -> tuple[Edge, ...]:
            subscripts = []
            for length in reversed(self.shape):
                flat, subscript = divmod(flat, length)
                subscripts.append(graph.number(subscript))
            return tuple(subscripts[::-1])

        return tuple(Scatter((), position(k), value) for k, value in self.entries.items())

    def outline(self, graph: Graph) -> Outline:
        kinds = {k: n in graph.complex for k, (_, n) in self.entries.items()}
        return Outline(self.shape, self.is_complex, kinds)

    def part(self, graph: Graph, position: int) -> Edge:
        return self.entries.get(position, ZERO)

    @property
    def sizes(self) -> tuple[Edge, ...]:
        return tuple((length, 0) for length in self.shape)

    def stored(self) -> list[int]:
        """Return the positions of a sparse result's entries, column by column."""
        rows, columns = self.shape
        return sorted(self.entries, key=lambda k: k % columns * rows + k // columns)


@dataclass(frozen=True)
class ScatterResult(Result):
    """An array, or a derivative by a data array: what is added to an array of zeros."""

    lengths: tuple[Edge, ...]
    scatters: tuple[Scatter, ...]
    # Whether it comes from a model's array, so that its closed form is an array too.
    is_array: bool = False
    # How many trailing axes hold a Hessian whose halves were summed separately.
    symmetric_axes: int = 0

    def values(self) -> list[Edge]:
        return [scatter.value for scatter in self.scatters]

    def with_values(self, values: Iterable[Edge]) -> Result:
        pairs = zip(self.scatters, values, strict=True)
        scatters = tuple(replace(scatter, value=value) for scatter, value in pairs if value[0])
        return replace(self, scatters=scatters, is_sparse=False, symmetric_axes=0)

    def edges(self) -> list[Edge]:
        return [*self.lengths, *(edge for scatter in self.scatters for edge in scatter.edges)]

    def with_edges(self, edges: Iterator[Edge]) -> Self:
        lengths = tuple(next(edges) for _ in self.lengths)
        scatters = tuple(scatter.with_edges(edges) for scatter in self.scatters)
        return replace(self, lengths=lengths, scatters=scatters)

    def part(self, graph: Graph, position: int) -> Edge:
        return ACCUMULATION.of(graph, self.lengths, self.scatters)

    def needed(self, graph: Graph) -> list[Scatter]:
        """Return the scatters, less those that lie wholly in the upper half of a Hessian."""

        def is_upper(position: Sequence[Edge]) -> bool:
            half = self.symmetric_axes // 2
            for row, column in zip(position[-2 * half : -half], position[-half:], strict=True):
                if row != column:
                    return is_ordered(graph, {}, row, column, 1)
            return False

        return [s for s in self.scatters if not (self.symmetric_axes and is_upper(s.position))]

    @property
    def sizes(self) -> tuple[Edge, ...]:
        return self.lengths

    def as_scatters(self, graph: Graph) -> tuple[Scatter, ...]:
        return self.scatters

    def outline(self, graph: Graph) -> Outline:
        return Outline(self.shape, self.is_complex, None)
