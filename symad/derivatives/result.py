"""One result of a Function, as edges of a graph."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..algebra.graph import Edge
from ..definition import Shape


@dataclass(frozen=True)
class Scatter:
    """For each value of the indices in `loops`, outermost first, add `value` at `position`."""

    loops: tuple[Edge, ...]
    position: tuple[Edge, ...]
    value: Edge


@dataclass(frozen=True)
class Result:
    shape: Shape
    is_complex: bool
    # By row-major position. Structural zeros are left out.
    entries: dict[int, Edge] = field(default_factory=dict)
    # A derivative by a data array has these instead of entries. They add to an array of zeros.
    scatters: tuple[Scatter, ...] | None = None
    # How many trailing axes hold a Hessian whose halves were summed separately.
    symmetric_axes: int = 0
    is_sparse: bool = False

    def edges(self) -> list[Edge]:
        scattered = [e for s in self.scatters or () for e in (*s.loops, *s.position, s.value)]
        return [*self.entries.values(), *scattered]

    def with_edges(self, edges: Iterator[Edge]) -> "Result":
        """Return this result with other edges, taken in the order that `edges()` has."""
        if self.scatters is None:
            return replace(self, entries={position: next(edges) for position in self.entries})

        def take(like: tuple[Edge, ...]) -> tuple[Edge, ...]:
            return tuple(next(edges) for _ in like)

        scatters = [Scatter(take(s.loops), take(s.position), next(edges)) for s in self.scatters]
        return replace(self, scatters=tuple(scatters))
