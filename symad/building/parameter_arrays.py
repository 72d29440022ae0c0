"""Forward mode by an array of parameters, with the element to move as the index of a loop.

In reverse mode each row of a Jacobian runs back through a whole recurrence, so as many rows as
steps would take quadratic time. An array of parameters is far shorter than that.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce

from ..algebra.edges import ONE, TRUE, ZERO, Edge
from ..derivatives.forward import ElementTangents, Tangents, forward
from ..derivatives.reverse import active_nodes
from ..structured.accumulations import indices_over
from ..structured.indices import INDEX
from ..structured.loops import LOOP
from ..structured.ranges import linear
from ..structured.scatters import Scatter
from .directions import Directions
from .results import Result

_ELEMENTS_PER_ROW = 4  # On SIMD lanes, this many directions cost about as much as one row.


class Leading(Scatter):
    """A slope whose loops go outside those of its row, as the recurrence is run once for each."""


def rows_for_forward_mode(by: Directions, result: Result) -> list[int]:
    """Return the rows that depend on a recurrence which runs along none of the arrays in `wrt`."""
    graph = by.graph
    if not by.arrays or by.elements or LOOP.name not in graph.ops:
        return []
    order = graph.reach(result.values())
    active = active_nodes(graph, order, by.leaves.values())
    loops = [
        n for n in order if n in active and graph.nodes[n][0] == LOOP.name and not graph.scope(n)
    ]
    counts = (INDEX.count(graph, graph.nodes[n][1][0]) for n in loops)
    steps = {key for count in counts for key in linear(graph, by.shapes, count)}
    lengths = [length for j in by.arrays for length in by.lengths(j)]
    if any(key in steps for n in lengths for key in linear(graph, by.shapes, n) if key != 0):
        return []
    later, scatters = active_nodes(graph, order, loops), result.as_scatters(graph)
    rows = [i for i, scatter in enumerate(scatters) if loops and scatter.value[1] in later]
    size = sum(math.prod(math.inf if n else c for c, n in by.lengths(j)) for j in by.arrays)
    is_many = size <= _ELEMENTS_PER_ROW * len(rows) or any(scatters[i].loops for i in rows)
    return rows if is_many else []


def slopes_by_index(
    by: Directions, values: Sequence[Edge], rows: Sequence[int]
) -> Iterator[tuple[int, int, Scatter]]:
    """Yield the slope of each of these rows by each item of `wrt`."""
    graph, outputs = by.graph, [values[i] for i in rows]
    if rows and by.variables:
        seeds = by.seeds(lambda j, _: {j: ONE} if j in by.variables else {})
        for i, tangents in zip(rows, forward(graph, outputs, seeds), strict=True):
            yield from ((i, j, Scatter((), (), tangent)) for j, tangent in tangents.items())
    for j, array in by.arrays.items() if rows else ():
        indices = tuple(indices_over(graph, by.lengths(j)))

        def moved(subscripts: Sequence[Edge], indices: Sequence[Edge] = indices) -> Tangents:
            pairs = zip(subscripts, indices, strict=True)
            is_moved = reduce(graph.both, (graph.compare("equal", *pair) for pair in pairs), TRUE)
            return {0: graph.select(is_moved, ONE, ZERO)}

        found = forward(graph, outputs, {array: ElementTangents([0], moved)})
        yield from (
            (i, j, Leading(indices, indices, t[0])) for i, t in zip(rows, found, strict=True) if t
        )
