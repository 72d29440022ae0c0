"""The words that a graph is made of."""

from typing import Any

# `(coefficient, node)` means their product. On a condition, a coefficient of -1 means "not".
Edge = tuple[Any, int]
# An op, its operands, and whatever else the op needs to know.
Node = tuple[str, tuple[Edge, ...], Any]

# Node 0 is the number one, which makes `(c, 0)` a constant.
ZERO: Edge = (0, 0)
ONE: Edge = (1, 0)
TRUE: Edge = (1, 0)
FALSE: Edge = (-1, 0)
CONDITIONS = frozenset({"less", "less_equal", "equal", "and"})


def negate(edge: Edge) -> Edge:
    return -edge[0], edge[1]
