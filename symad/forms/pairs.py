"""Find what sums and products have in common: repeated powers, and repeated pairs of operands."""

import heapq
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from ..algebra.form_graph import to_sympy
from ..algebra.graph import Edge, Node
from .measure import count_uses, depth_first

# An operand is paired with this many others at most, which keeps long sums linear.
_WINDOW = 16
Group = dict[int, int]  # each operand's sign in a sum, or its exponent, 1 or -1, in a product
Pair = tuple[int, int, int, int]


def with_shared_pairs(source: Sequence[Node], edges: Sequence[Edge]) -> tuple[list[Node], list[Edge]]:
    """Return the same values as a new list of nodes, in which numbers are operands too."""
    sheet = _Sheet(source, edges)
    results = [sheet.operand(edge) for edge in edges]
    for op, groups in sheet.groups.items():
        _Extraction(sheet.nodes, groups, is_sum=op == "add").run()
        for number, group in groups.items():
            args = tuple((sign if op == "add" else 1, n) for n, sign in group.items())
            sheet.nodes[number] = op, args, None if op == "add" else tuple(group.values())
    return _without_aliases(sheet.nodes, results)


class _Sheet:
    def __init__(self, source: Sequence[Node], edges: Sequence[Edge]) -> None:
        self.source = source
        self.nodes: list[Node] = [source[0]]
        self.groups: dict[str, dict[int, Group]] = {"mul": {}, "add": {}}
        self._made: dict[Any, int] = {}
        self._new = {0: 0}
        order = depth_first(source, edges)
        scaled = {(abs(c), n) for number in order for c, n in source[number][1]}
        scaled |= {(abs(c), n) for c, n in edges}
        self._variants = Counter(n for _, n in scaled)
        self._uses = count_uses(source, order, edges)
        for number in order:
            op, args, data = source[number]
            if op == "add":
                self._new[number] = self._sum(args)
            elif op != "mul":
                self._new[number] = self._node((op, tuple(map(self.operand, args)), data))
            elif (1, number) in scaled or self._variants[number] > 1:
                self._new[number] = self._group("mul", self._factors(number))

    def _node(self, node: Node) -> int:
        if node not in self._made:
            self._made[node] = len(self.nodes)
            self.nodes.append(node)
        return self._made[node]

    def _group(self, op: str, group: Group) -> int:
        if list(group.values()) == [1]:
            return next(iter(group))
        number = self._node((op, (), tuple(sorted(group.items()))))
        self.groups[op][number] = group
        return number

    def _number(self, value: Any) -> int:
        return self._node(("constant", (), to_sympy(value)))

    def _factors(self, number: int) -> Group:
        _, bases, exponents = self.source[number]
        group = {}
        for base, e in zip(bases, exponents, strict=True):
            operand = self.operand(base)
            power = operand[1] if abs(e) == 1 else self._node(("mul", (operand,), (abs(e),)))
            group[power] = 1 if e > 0 else -1
        return group

    def _sum(self, terms: Sequence[Edge]) -> int:
        """Terms with one coefficient share one multiplication, unless they are used elsewhere."""
        alike: dict[Any, list[Edge]] = {}
        for c, n in terms:
            alike.setdefault(abs(c) if n and self._uses[n] == 1 else 1, []).append((c, n))
        group = {}
        for size, found in alike.items():
            if size == 1 or len(found) == 1:
                group.update({n: sign for sign, n in map(self.operand, found)})
            else:
                sign = 1 if found[0][0] > 0 else -1
                inner = self._group("add", {self._unscaled(n): sign if c > 0 else -sign for c, n in found})
                group[self._group("mul", {self._number(size): 1, inner: 1})] = sign
        return self._group("add", group)

    def _unscaled(self, number: int) -> int:
        return self._new.get(number) or self._group("mul", self._factors(number))

    def operand(self, edge: Edge) -> Edge:
        """Return an edge as a sign and a node."""
        c, n = edge
        sign = (c > 0) - (c < 0)
        if not n:
            return sign, self._number(abs(c)) if c else 0
        if abs(c) == 1:
            return sign, self._new[n]
        if n not in self._new:  # a product that has this coefficient wherever it is used
            return sign, self._group("mul", {self._number(abs(c)): 1} | self._factors(n))
        return sign, self._group("mul", {self._number(abs(c)): 1, self._new[n]: 1})


class _Extraction:
    """Give the commonest pair a node of its own, until no pair is repeated."""

    def __init__(self, nodes: list[Node], groups: dict[int, Group], *, is_sum: bool) -> None:
        self.nodes, self.groups, self.is_sum = nodes, groups, is_sum
        self.holders: dict[Pair, list[int]] = {}
        self.counts = Counter(n for group in groups.values() for n in group)
        for number, group in groups.items():
            repeated = [n for n in sorted(group) if self.counts[n] > 1]
            for k, a in enumerate(repeated):
                for b in repeated[k + 1 : k + 1 + _WINDOW]:
                    self.holders.setdefault(self._pair(group, a, b), []).append(number)

    def _pair(self, group: Group, a: int, b: int) -> Pair:
        """A sum and its negative are one pair, as are a product and its use as a divisor."""
        flip = group[a] if self.is_sum or group[a] == group[b] else 1
        return a, b, group[a] * flip, group[b] * flip

    def _holds(self, number: int, pair: Pair) -> bool:
        group = self.groups[number]
        return pair[0] in group and pair[1] in group and self._pair(group, *pair[:2]) == pair

    def run(self) -> None:
        queue = [(-len(found), pair) for pair, found in self.holders.items() if len(found) > 1]
        heapq.heapify(queue)
        while queue:
            count, pair = heapq.heappop(queue)
            found = self.holders[pair] = [n for n in self.holders[pair] if self._holds(n, pair)]
            if len(found) < -count:
                if len(found) > 1:
                    heapq.heappush(queue, (-len(found), pair))
                continue
            a, b, first, second = pair
            shared, fresh = len(self.nodes), {}
            self.nodes.append(self.nodes[0])
            self.groups[shared], self.counts[shared] = {a: first, b: second}, len(found)
            for number in found:
                group = self.groups[number]
                del group[b]
                sign = group.pop(a) * first
                others = [n for n in islice(reversed(group), 4 * _WINDOW) if self.counts[n] > 1]
                group[shared] = sign
                for other in others[:_WINDOW]:
                    fresh.setdefault(self._pair(group, other, shared), []).append(number)
            self.holders.update(fresh)
            for pair, found in fresh.items():
                if len(found) > 1:
                    heapq.heappush(queue, (-len(found), pair))


def _without_aliases(nodes: list[Node], edges: list[Edge]) -> tuple[list[Node], list[Edge]]:
    """Bypass the sums and products that have been left with one operand."""
    aliases: dict[int, Edge] = {}

    def resolved(edge: Edge) -> Edge:
        sign, n = aliases.get(edge[1], (1, edge[1]))
        return sign * edge[0], n

    for number in depth_first(nodes, edges):
        op, args, data = nodes[number]
        nodes[number] = op, tuple(map(resolved, args)), data
        if len(args) == 1 and (op == "add" or (op == "mul" and data == (1,))):
            aliases[number] = resolved(args[0])
    return nodes, [resolved(edge) for edge in edges]
