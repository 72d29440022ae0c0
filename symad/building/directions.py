"""What a derivative is taken by: variables, elements of data arrays and whole arrays, in a row."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import sympy

from ..algebra.edges import ONE, TRUE, ZERO, Edge
from ..algebra.graph import Graph
from ..definition import Argument, Shape, is_complex
from ..derivatives.forward import ElementTangents, Tangents
from ..structured.data import DATA, LENGTH


class Directions:
    """`known` has the edges of those variables and arrays that are not the graph's own."""

    def __init__(
        self,
        graph: Graph,
        wrt: Sequence[sympy.Expr],
        arguments: Sequence[Argument],
        known: Mapping[sympy.Basic, Edge],
    ) -> None:
        self.graph, self.wrt, self.known = graph, wrt, known
        self.shapes = {a.array: a.shape for a in arguments if a.array is not None}
        # The node of each kind by its place in `wrt`. That of an element is its array's.
        self.variables: dict[int, int] = {}
        self.elements: dict[int, int] = {}
        self.arrays: dict[int, int] = {}
        for j, item in enumerate(wrt):
            if isinstance(item, sympy.IndexedBase):
                self.arrays[j] = self.edge_of(item)[1]
            elif isinstance(item, sympy.Indexed) and item.base in self.shapes:
                self.elements[j] = self.edge_of(item.base)[1]
            else:
                self.variables[j] = self.edge_of(item)[1]
        graph.direction_names = [str(item) for item in wrt] if graph.for_closed_forms else ()
        self.is_complex = [is_complex(item) for item in wrt]
        self.is_lone_array = len(wrt) == 1 and bool(self.arrays)

    def edge_of(self, item: sympy.Basic) -> Edge:
        if self.known and item in self.known:
            return self.known[item]
        if isinstance(item, sympy.IndexedBase):
            return DATA.of(self.graph, item)
        return self.graph.variable(item, is_complex(item))

    @property
    def shape(self) -> Shape:
        return shape_of(self.wrt, self.shapes)

    @property
    def sizes(self) -> tuple[Edge, ...]:
        """The shape, as edges."""
        if self.is_lone_array:
            return tuple(self.lengths(0))
        return self.position(len(self.wrt))

    def lengths(self, j: int) -> list[Edge]:
        return [
            (n, 0) if isinstance(n, int) else LENGTH.of(self.graph, (1, self.arrays[j]), axis)
            for axis, n in enumerate(self.shapes[self.wrt[j]])
        ]

    @property
    def leaves(self) -> dict[int, int]:
        return self.variables | self.elements | self.arrays

    def position(self, j: int, indices: Sequence[Edge] = ()) -> tuple[Edge, ...]:
        """Return where item j, or the element of it with these indices, stands in `shape`."""
        if self.is_lone_array:
            return tuple(indices)
        graph, lengths = self.graph, {k: self.lengths(k) for k in self.arrays}
        before = [graph.product(own, [1] * len(own)) for k, own in lengths.items() if k < j]
        flat = flattened(graph, indices, lengths.get(j, ()))
        return (graph.add([graph.number(j - len(before)), *before, flat]),)

    def matches(self, j: int, indices: Sequence[Edge]) -> Edge:
        """Return 1 where these indices are those of element j, as a gate."""
        graph, element, condition = self.graph, self.wrt[j], TRUE
        for index, wanted in zip(indices, element.indices, strict=True):
            edge = graph.number(wanted) if wanted.is_number else self.edge_of(wanted)
            condition = graph.both(condition, graph.compare("equal", index, edge))
        return graph.select(condition, ONE, ZERO)

    def seeds(self, tangents: Callable[[int, Sequence[Edge]], Tangents]) -> dict[int, Any]:
        """Return what forward mode starts from, given the tangents of item j at some indices."""
        graph, seeds = self.graph, dict[int, Any]()

        def merge(into: Tangents, more: Tangents, weight: Edge = ONE) -> None:
            for column, tangent in more.items():
                into[column] = graph.add([into.get(column, ZERO), graph.mul(weight, tangent)])

        def of_element(items: Sequence[int], indices: Sequence[Edge]) -> Tangents:
            found: Tangents = {}
            for j in items:
                if j in self.arrays:
                    merge(found, tangents(j, indices))
                else:
                    merge(found, tangents(j, ()), self.matches(j, indices))
            return {column: tangent for column, tangent in found.items() if tangent[0]}

        for j, number in self.variables.items():
            if number in seeds:
                merge(seeds[number], tangents(j, ()))
            else:
                seeds[number] = tangents(j, ())
        by_array: dict[int, list[int]] = {}
        for j, number in (self.arrays | self.elements).items():
            by_array.setdefault(number, []).append(j)
        for number, items in by_array.items():
            ranks = {j: len(self.shapes[self.wrt[j]]) if j in self.arrays else 0 for j in items}
            directions = dict.fromkeys(d for j in items for d in tangents(j, [ZERO] * ranks[j]))
            seeds[number] = ElementTangents(list(directions), partial(of_element, items))
        return seeds


def flattened(graph: Graph, position: Sequence[Edge], lengths: Sequence[Edge]) -> Edge:
    """Return the row-major place of a position."""
    flat = ZERO
    for index, length in zip(position, lengths, strict=True):
        flat = graph.add([graph.mul(flat, length), index])
    return flat


def shape_of(wrt: Sequence[sympy.Expr], shapes: dict[sympy.IndexedBase, Shape]) -> Shape:
    """Return the axes that a derivative by `wrt` adds."""
    sizes = [shapes[item] if isinstance(item, sympy.IndexedBase) else () for item in wrt]
    return sizes[0] if len(wrt) == 1 and sizes[0] else (sum(map(math.prod, sizes)),)
