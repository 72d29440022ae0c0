"""Last changes to a graph, once it is known which results one kernel is to give.

They only save time, and no derivative is taken afterwards.
"""

from collections.abc import Sequence

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..structured.indices import INDEX


def streamlined(graph: Graph, edges: Sequence[Edge]) -> Sequence[Edge]:
    if INDEX.name not in graph.ops:
        return edges
    used = set(graph.reach(edges))
    twins = {n: twin for n, (source, twin) in graph.twins.items() if {n, source} <= used}
    # One at a time, as a twin may itself be made of what another replaces.
    for number in sorted(twins, reverse=True):
        edges = graph.substitute(edges, {number: twins[number]})
    return edges
