"""Put the entries of a model's arrays in the places where they are read.

Reverse mode through a stored array forgets which row of a Jacobian needed which element, so the
Jacobian would come out dense. Through the entries themselves it stays as sparse as it is.
"""

from collections.abc import Iterable, Sequence

from ..algebra.edges import ZERO, Edge
from ..algebra.graph import Graph
from ..derivatives.reverse import active_nodes
from ..structured.accumulations import ACCUMULATION, axes_of, is_tabulation, solved_at
from ..structured.arrays import LOAD


def fused(graph: Graph, edges: Sequence[Edge], leaves: Iterable[int]) -> list[Edge]:
    """Return the edges with no load from a computed array that varies with the leaves."""
    order, new = graph.reach(edges), dict[int, Edge]()
    active = active_nodes(graph, order, leaves)
    for number in order:
        op, old, _ = graph.nodes[number]
        args = [graph.moved(edge, new) for edge in old]
        if op == LOAD.name and old[0][1] in active and (entry := _entry(graph, args[0], args[1:])):
            new[number] = entry
        elif any(n in new for _, n in old):
            new[number] = graph.again(number, args)
    return [graph.moved(edge, new) for edge in edges]


def _entry(graph: Graph, array: Edge, position: Sequence[Edge]) -> Edge | None:
    op, args, data = graph.nodes[array[1]]
    if op != ACCUMULATION.name:
        return None
    lengths, scatters = ACCUMULATION.read(args, data)
    if any(axes_of(graph, scatter) is None for scatter in scatters):
        return None
    terms = [term for scatter in scatters if (term := solved_at(graph, scatter, position))]
    # A load outside the array is a fault of the model, which is reported as one.
    if len(terms) == 1 and is_tabulation(graph, lengths, scatters):
        return terms[0][1]
    return graph.add([graph.select(holds, value, ZERO) for holds, value in terms])
