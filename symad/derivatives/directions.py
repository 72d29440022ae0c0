"""What a derivative is taken by: variables, elements of data arrays and whole arrays, in a row."""

import math
from collections.abc import Callable, Sequence

import sympy

from ..algebra.graph import ONE, TRUE, ZERO, Edge, Graph
from ..definition import Argument, Shape, is_complex
from .forward import LoadRule, Tangents


class Directions:
    def __init__(
        self, graph: Graph, wrt: Sequence[sympy.Expr], arguments: Sequence[Argument]
    ) -> None:
        self.graph, self.wrt = graph, wrt
        self.shapes = {a.array: a.shape for a in arguments if a.array is not None}
        # Each kind by its place in `wrt`.
        self.variables: dict[int, int] = {}
        self.elements: dict[int, sympy.Indexed] = {}
        self.arrays: dict[int, sympy.IndexedBase] = {}
        for j, item in enumerate(wrt):
            if isinstance(item, sympy.IndexedBase):
                self.arrays[j] = item
            elif isinstance(item, sympy.Indexed) and item.base in self.shapes:
                self.elements[j] = item
            else:
                self.variables[j] = graph.variable(item, is_complex(item))[1]
        self.is_complex = [is_complex(item) for item in wrt]
        self.is_lone_array = len(wrt) == 1 and bool(self.arrays)

    @property
    def shape(self) -> Shape:
        return shape_of(self.wrt, self.shapes)

    @property
    def data(self) -> set[sympy.IndexedBase]:
        return {*self.arrays.values(), *(element.base for element in self.elements.values())}

    def position(self, j: int, indices: Sequence[Edge] = ()) -> tuple[Edge, ...]:
        """Return where item j, or the element of it with these indices, stands in `shape`."""
        if self.is_lone_array:
            return tuple(indices)
        graph = self.graph
        lengths = {
            k: [graph.length(array, axis) for axis in range(len(self.shapes[array]))]
            for k, array in self.arrays.items()
        }
        before = [graph.product(own, [1] * len(own)) for k, own in lengths.items() if k < j]
        flat = ZERO
        for index, length in zip(indices, lengths.get(j, ()), strict=True):
            flat = graph.add([graph.mul(flat, length), index])
        return (graph.add([graph.number(j - len(before)), *before, flat]),)

    def matches(self, j: int, array: object, indices: Sequence[Edge]) -> Edge:
        """Return 1 where `array[indices]` is element j, as a gate."""
        graph, element = self.graph, self.elements[j]
        if element.base != array:
            return ZERO
        condition = TRUE
        for index, wanted in zip(indices, element.indices, strict=True):
            edge = graph.number(wanted) if wanted.is_number else graph.variable(wanted, False)
            condition = graph.both(condition, graph.compare("equal", index, edge))
        return graph.select(condition, ONE, ZERO)

    def seeds(
        self, tangents: Callable[[int, Sequence[Edge]], Tangents]
    ) -> tuple[dict[int, Tangents], LoadRule | None]:
        """Return what forward mode starts from, given the tangents of item j at some indices."""
        graph = self.graph

        def merge(into: Tangents, more: Tangents, weight: Edge = ONE) -> None:
            for column, tangent in more.items():
                into[column] = graph.add([into.get(column, ZERO), graph.mul(weight, tangent)])

        def load_rule(array: object, indices: tuple[Edge, ...]) -> Tangents:
            found: Tangents = {}
            for j in (j for j in self.arrays if self.arrays[j] == array):
                merge(found, tangents(j, indices))
            for j in self.elements:
                merge(found, tangents(j, ()), self.matches(j, array, indices))
            return {column: tangent for column, tangent in found.items() if tangent[0]}

        seeds: dict[int, Tangents] = {}
        for j, number in self.variables.items():
            if number in seeds:
                merge(seeds[number], tangents(j, ()))
            else:
                seeds[number] = tangents(j, ())
        return seeds, load_rule if self.data else None


def shape_of(wrt: Sequence[sympy.Expr], shapes: dict[sympy.IndexedBase, Shape]) -> Shape:
    """Return the axes that a derivative by `wrt` adds."""
    sizes = [shapes[item] if isinstance(item, sympy.IndexedBase) else () for item in wrt]
    return sizes[0] if len(wrt) == 1 and sizes[0] else (sum(map(math.prod, sizes)),)
