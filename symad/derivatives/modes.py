"""Choose between forward and reverse mode by counting the work that each would do."""

from collections.abc import Sequence

from ..algebra.edges import Edge
from ..algebra.graph import Graph

# Sets of directions are bit masks. Directions past this many share bits, so the count stays linear.
_BITS = 512


def forward_is_cheaper(graph: Graph, outputs: Sequence[Edge], variables: Sequence[int]) -> bool:
    if len(variables) == 1 or len(outputs) == 1:
        return len(variables) == 1
    nodes, order = graph.nodes, graph.reach(outputs)
    inputs_of = {n: 1 << j % _BITS for j, n in enumerate(variables)}
    outputs_of: dict[int, int] = {}
    for row, (_, n) in enumerate(outputs):
        outputs_of[n] = outputs_of.get(n, 0) | 1 << row % _BITS
    forward = reverse = 0
    for number in order:
        mask = 0
        for _, n in nodes[number][1]:
            if n in inputs_of:
                mask |= inputs_of[n]
                count = inputs_of[n].bit_count()
                forward += count if count < _BITS else len(variables)
        if mask:
            inputs_of[number] = mask
    for number in reversed(order):
        mask = outputs_of.get(number, 0)
        count = mask.bit_count()
        for _, n in nodes[number][1]:
            if n in inputs_of:
                outputs_of[n] = outputs_of.get(n, 0) | mask
                reverse += count if count < _BITS else len(outputs)
    return forward <= reverse


def last_rows(graph: Graph, outputs: Sequence[Edge], rows: Sequence[int]) -> dict[int, int]:
    """Return, for each node, the greatest row among the outputs that use it."""
    last: dict[int, int] = {}
    for (_, n), row in zip(outputs, rows, strict=True):
        last[n] = max(row, last.get(n, 0))
    for number in range(max(last, default=0), 0, -1):
        row = last.get(number, -1)
        for _, n in graph.nodes[number][1] if row >= 0 else ():
            if last.get(n, -1) < row:
                last[n] = row
    return last
