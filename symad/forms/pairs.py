"""Find what sums and products have in common: repeated powers, and repeated pairs of operands."""

import heapq
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import Any

from ..algebra.edges import Edge, Node
from ..algebra.form_graph import to_sympy
from .measure import count_uses, depth_first, written_size

# A coefficient that moves into a sum may move on through every level below it, by recursion.
_MOST_DEPTH = 150
# An operand is paired with this many others at most, which keeps long sums linear.
_WINDOW = 16
Group = dict[int, int]  # each operand's sign in a sum, or its exponent, 1 or -1, in a product
Pair = tuple[int, int, int, int]


def with_shared_pairs(
    source: Sequence[Node], edges: Sequence[Edge], *, multiply_out: bool
) -> tuple[list[Node], list[Edge]]:
    """Return the same values as a new list of nodes, in which numbers are operands too."""
    sheet = _Sheet(source, edges, multiply_out)
    results = [sheet.operand(edge) for edge in edges]
    for op, groups in sheet.groups.items():
        _Extraction(sheet.nodes, groups, is_sum=op == "add").run()
        if op == "mul":
            _reuse_reciprocals(groups)
        for number, group in groups.items():
            args = tuple((sign if op == "add" else 1, n) for n, sign in group.items())
            sheet.nodes[number] = op, args, None if op == "add" else tuple(group.values())
    return _without_aliases(sheet.nodes, results)


def _reuse_reciprocals(products: dict[int, Group]) -> None:
    """Write 1/(x*y) as r/y where r = 1/x is a value anyway."""
    reciprocals = {min(group): n for n, group in products.items() if list(group.values()) == [-1]}
    for group in products.values():
        known = [n for n in group if n in reciprocals]
        if known and len(group) > 1 and max(group.values()) < 0:
            del group[known[0]]
            group[reciprocals[known[0]]] = 1


class _Sheet:
    def __init__(self, source: Sequence[Node], edges: Sequence[Edge], multiply_out: bool) -> None:
        self.source, self.multiply_out = source, multiply_out
        self.nodes: list[Node] = [source[0]]
        self.groups: dict[str, dict[int, Group]] = {"mul": {}, "add": {}}
        self._made: dict[Any, int] = {}
        self._new = {0: 0}
        order = depth_first(source, edges)
        scaled = {(abs(c), n) for number in order for c, n in source[number][1]}
        scaled |= {(abs(c), n) for c, n in edges}
        sizes: dict[int, list] = {}
        for size, n in sorted(scaled):
            sizes.setdefault(n, []).append(size)
        self._variants = {n: len(found) for n, found in sizes.items()}
        self._scaled: dict[Edge, int] = {}
        self._uses = count_uses(source, order, edges)
        self._is_deep = written_size(source, edges)[1] > _MOST_DEPTH
        for number in order:
            op, args, data = source[number]
            if op not in self.groups:
                self._new[number] = self._node((op, tuple(map(self.operand, args)), data))
            elif (1, number) in scaled or not self._takes_coefficient(number):
                self._new[number] = self._unscaled(number)
            else:  # now, so that no later call has to recurse
                for size in sizes[number]:
                    self.operand((size, number))

    def _takes_coefficient(self, number: int) -> bool:
        """Return whether a sum or product is better written with its coefficient inside."""
        op, args, _ = self.source[number]
        if op == "add" and self._is_deep:
            return False
        if op == "mul" or self.multiply_out:
            return self._variants[number] == 1 or self.multiply_out
        return self._variants[number] == 1 and sum(abs(c) == 1 for c, n in args if n) < 2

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
            alike.setdefault(
                abs(c) if n and self._uses[n] == 1 and not self.multiply_out else 1, []
            ).append((c, n))
        group = {}
        for size, found in alike.items():
            if size == 1 or len(found) == 1:
                group.update({n: sign for sign, n in map(self.operand, found)})
            else:
                sign = 1 if found[0][0] > 0 else -1
                inner = self._group(
                    "add", {self._unscaled(n): sign if c > 0 else -sign for c, n in found}
                )
                group[self._group("mul", {self._number(size): 1, inner: 1})] = sign
        return self._group("add", group)

    def _unscaled(self, number: int) -> int:
        if number not in self._new:
            op, args, _ = self.source[number]
            self._new[number] = (
                self._sum(args) if op == "add" else self._group(op, self._factors(number))
            )
        return self._new[number]

    def operand(self, edge: Edge) -> Edge:
        """Return an edge as a sign and a node."""
        c, n = edge
        sign = (c > 0) - (c < 0)
        if not n:
            return sign, self._number(abs(c)) if c else 0
        if abs(c) == 1:
            return sign, self._unscaled(n)
        if (abs(c), n) not in self._scaled:
            op, args, _ = self.source[n]
            if op not in self.groups or not self._takes_coefficient(n):
                made = self._group("mul", {self._number(abs(c)): 1, self._unscaled(n): 1})
            elif op == "add":
                made = self._sum([(abs(c) * d, m) for d, m in args])
            else:
                made = self._group("mul", {self._number(abs(c)): 1} | self._factors(n))
            self._scaled[abs(c), n] = made
        return sign, self._scaled[abs(c), n]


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
        queue: list[tuple[int, int, Pair]] = []

        def offer(pair: Pair, found: list[int]) -> None:
            """Among equals, prefer a pair that is, or nearly is, a value of its own."""
            if len(found) > 1:
                heapq.heappush(queue, (-len(found), min(len(self.groups[n]) for n in found), pair))

        for pair, found in self.holders.items():
            offer(pair, found)
        while queue:
            count, _, pair = heapq.heappop(queue)
            found = self.holders[pair] = [n for n in self.holders[pair] if self._holds(n, pair)]
            if len(found) < -count:
                offer(pair, found)
                continue
            a, b, first, second = pair
            shared = len(self.nodes)
            fresh: dict[Pair, list[int]] = {}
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
                offer(pair, found)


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
