"""Order and count the nodes of a form, much as `sympy.count_ops` would count its text."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ..algebra.edges import Edge, Node


def depth_first(nodes: Sequence[Node], edges: Sequence[Edge]) -> list[int]:
    """Return the nodes under the edges, operands first, in an order that ignores their numbers."""
    order, seen = [], {0}
    stack = [(n, False) for _, n in reversed(edges)]
    while stack:
        number, is_ready = stack.pop()
        if is_ready:
            order.append(number)
        elif number not in seen:
            seen.add(number)
            stack.append((number, True))
            stack += [(n, False) for _, n in reversed(nodes[number][1]) if n not in seen]
    return order


def count_uses(nodes: Sequence[Node], order: Iterable[int], edges: Iterable[Edge]) -> Counter[int]:
    return Counter([n for number in order for _, n in nodes[number][1]] + [n for _, n in edges])


def _number_cost(value: Any) -> int:
    return getattr(value, "denominator", 1) != 1


def edge_cost(nodes: Sequence[Node], edge: Edge, *, is_term: bool = False) -> int:
    c, n = edge
    op, args, data = nodes[n]
    if not n:
        return _number_cost(c) + (c < 0 and not is_term)
    size = (abs(c if isinstance(c, float) else c.numerator) != 1) + _number_cost(c)
    if op == "add" and size:  # SymPy distributes a number over a sum
        return size * len(args)
    if op == "constant" and data.is_Float and abs(c) == 1:
        return 0
    if op == "mul" and max(data) < 0 and size > _number_cost(c):
        size -= 1  # the number takes the place of the 1 in 1/x
    return size + (c < 0 and not is_term)


def own_cost(nodes: Sequence[Node], number: int) -> int:
    op, args, data = nodes[number]
    cost = sum(edge_cost(nodes, arg, is_term=op == "add") for arg in args)
    if op == "mul":
        cost += sum((abs(e) != 1) + _number_cost(e) for e in data) + (max(data) < 0)
    if op == "add":
        cost += max(args)[0] < 0
    if op == "constant":
        return int(abs(data).count_ops())
    return cost + (len(args) - 1 if op in ("add", "mul") else bool(args))


def shared_cost(nodes: Sequence[Node], edges: Sequence[Edge]) -> int:
    """Return the operations in a form that names whatever it uses twice."""
    own = sum(own_cost(nodes, number) for number in depth_first(nodes, edges))
    return own + sum(edge_cost(nodes, edge) for edge in edges)


def written_sizes(nodes: Sequence[Node], edges: Sequence[Edge]) -> dict[int, tuple[int, int]]:
    """Return the operations and the depth of each node, when it is written out in full."""
    sizes = {0: (0, 0)}
    for number in depth_first(nodes, edges):
        op, args, _ = nodes[number]
        below = [sizes[n] for _, n in args]
        size = own_cost(nodes, number) + sum(size for size, _ in below)
        is_chained = op == "select" and nodes[args[2][1]][0] == "select"
        depths = [depth - (is_chained and k == 2) for k, (_, depth) in enumerate(below)]
        sizes[number] = min(size, 2**62), max(depths, default=0) + 1
    return sizes


def written_size(nodes: Sequence[Node], edges: Sequence[Edge]) -> tuple[int, int]:
    """Return the operations and the depth of a form that is written out in full."""
    sizes = written_sizes(nodes, edges)
    total = sum(sizes[n][0] + edge_cost(nodes, (c, n)) for c, n in edges)
    return total, max((sizes[n][1] for _, n in edges), default=0)
