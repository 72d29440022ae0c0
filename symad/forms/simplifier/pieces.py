"""Cut a form into pieces of bounded size, and share the effort out among them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ...algebra.edges import Edge, Node, negate
from ...algebra.graph import Graph
from ..copying import Copy
from .effort import Effort
from .kernels import WAVES
from .rewriting import rewritten
from .surveying import ARITHMETIC, Survey

# A sum or product with more operands or levels under it counts as a kernel in what uses it,
# unless it turns out to be short.
_MOST_EXTENT, _MOST_LEVELS, _MOST_REOPENED = 400, 10, 100
# The least that is worth giving to a piece, and the most that one rewriting may take.
_LEAST_EFFORT, _MOST_EFFORT = 16_000, 80_000
_NO_EFFORT = 300  # too little to rewrite anything
_MOST_TRIED_WHOLE = 100  # operations in a piece that is rewritten before its parts are
# In a form with more nodes, a piece is tried only if it holds some kernel twice.
_MOST_THOROUGH = 200
_RELATED = frozenset({"exp", "pow", *WAVES})


def simplified(
    source: Graph, edges: Sequence[Edge], *, keep_shared: bool
) -> tuple[Graph, list[Edge]]:
    """Copy the edges to a new graph, shortened. With `keep_shared`, shared values stay whole."""
    copy = Copy(source, edges, keep_shared=keep_shared)
    shared = {n for n in copy.order if copy.is_kept(n) and len(source.nodes[n][1]) > 1}
    extents, closed = _pieces(source.nodes, copy.order, edges, shared)
    copy.coefficients = _coefficients(source.nodes, copy.order, edges, extents.keys() - closed)
    survey = Survey(copy.graph, [source.nodes[n] for n in copy.order])
    effort = Effort(len(copy.order))
    shortener = _Shortener(survey, effort, is_thorough=len(copy.order) <= _MOST_THOROUGH)
    waiting = sum(extents.values())

    def shortened(number: int, edge: Edge) -> Edge:
        nonlocal waiting
        if number in extents:
            # Most pieces need less than their share, so each may take more.
            with effort.limited(max(_LEAST_EFFORT, 3 * effort.left * extents[number] // waiting)):
                edge = shortener.piece(edge, is_head=True)
            waiting -= extents[number]
        if number in shared or (number in closed and survey.size(edge) > _MOST_REOPENED):
            survey.closed.add(edge[1])
        return edge

    return copy.made(shortened)


def _pieces(
    nodes: Sequence[Node], order: Sequence[int], edges: Sequence[Edge], shared: set[int]
) -> tuple[dict[int, int], set[int]]:
    """Return the extent of the piece under each node that heads one, and which heads are closed."""
    heads, closed = {n for _, n in edges}, set()
    extents: dict[int, int] = {}
    levels: dict[int, int] = {}
    for number in order:
        op, args, _ = nodes[number]
        if op not in ARITHMETIC:
            heads.update(n for _, n in args)
            if op != "pow":
                continue
        opened = [n for _, n in args if n in extents and n not in closed]
        extents[number] = len(args) + sum(extents[n] for n in opened)
        levels[number] = 1 + max((levels[n] for n in opened), default=0)
        if number in shared or extents[number] > _MOST_EXTENT or levels[number] > _MOST_LEVELS:
            closed.add(number)
    return {n: extent for n, extent in extents.items() if n in heads or n in closed}, closed


def _coefficients(
    nodes: Sequence[Node], order: Sequence[int], edges: Sequence[Edge], heads: set[int]
) -> dict[int, Any]:
    """Return the number that a piece is always used with. It may cancel, as in `2*(x/2 + y)`."""
    uses: dict[int, list] = {}
    for c, n in (*edges, *(arg for number in order for arg in nodes[number][1])):
        if n in heads:
            uses.setdefault(n, []).append(c)
    return {n: found[0] for n, found in uses.items() if len(set(map(abs, found))) == 1}


class _Shortener:
    def __init__(self, survey: Survey, effort: Effort, *, is_thorough: bool) -> None:
        self.graph, self.survey, self.is_thorough = survey.graph, survey, is_thorough
        self.effort = effort
        self._done: dict[Edge, Edge] = {}
        self._fruitless: set[tuple] = set()
        self._kernels: dict[int, Counter[int]] = {0: Counter()}

    def piece(self, edge: Edge, *, is_head: bool = False) -> Edge:
        """Return a piece, or a part of one, as short as it can be made."""
        effort = self.effort
        if effort.left < _NO_EFFORT or not self._may_shorten(edge[1], is_head):
            return edge
        if edge not in self._done:
            # A large model repeats itself, so what gained nothing once is not tried again.
            pattern, before = None if self.is_thorough else self._pattern(edge), effort.left
            best = edge if pattern in self._fruitless else self._shortest(edge, is_head)
            effort.earn(self.survey.size(edge), self.survey.size(best), up_to=before)
            if pattern and best == edge and before >= _LEAST_EFFORT // 2:
                self._fruitless.add(pattern)
            self._done[edge] = best
        return self._done[edge]

    def _pattern(self, edge: Edge) -> tuple:
        """Return what pieces have in common if they differ only in their kernels' names."""
        nodes, places = self.graph.nodes, {0: 0}
        pattern: list = [edge[0]]
        for number in self.survey.inside([edge]):
            op, args, data = nodes[number]
            if self.survey.is_open(number) or op in _RELATED:
                operands = tuple((c, places.setdefault(n, len(places))) for c, n in args)
                pattern.append((op, operands, data))
        return tuple(pattern)

    def _shortest(self, edge: Edge, is_head: bool) -> Edge:
        """Shorten the parts, which leaves less to do, and then the whole.

        A small piece is first tried whole. That is often all it needs, and its parts could lose
        the angle or the root in which it is simplest.
        """
        size, effort, best = self.survey.size, self.effort, edge
        is_small = is_head and self.is_thorough and size(edge) <= _MOST_TRIED_WHOLE
        if is_small and 2 * size(best := self._whole(edge, effort.left // 2)) <= size(edge):
            return best
        # However many parts there are, they leave some effort for the head of the piece.
        with effort.limited(effort.left * 2 // 3 if is_head else effort.left):
            parts = min(edge, self._by_parts(edge), key=size)
        if is_small and size(best) <= size(parts):
            return best
        return self._whole(parts, effort.left if is_head else effort.left // 2)

    def _whole(self, edge: Edge, allowed: int) -> Edge:
        with self.effort.limited(min(allowed, _MOST_EFFORT)):
            return rewritten(self.survey, edge, self.effort)

    def _by_parts(self, edge: Edge) -> Edge:
        graph, (c, number) = self.graph, edge
        op, args, _ = graph.nodes[number]
        if op == "add":
            # Terms that cancel one another mostly have the same kernels.
            groups: dict[frozenset[int], list[Edge]] = {}
            for term in args:
                groups.setdefault(frozenset(self._kernels_in(term[1])), []).append(term)
            parts = [graph.add(terms) for terms in groups.values()] if len(groups) > 1 else args
            whole = graph.add([self._part(part) for part in parts])
        else:
            whole = graph.rebuild(graph, number, [self._part(arg) for arg in args])
        return graph.mul((c, 0), whole)

    def _part(self, edge: Edge) -> Edge:
        """A part and its negative are shortened once."""
        return self.piece(edge) if edge[0] > 0 else negate(self.piece(negate(edge)))

    def _kernels_in(self, number: int) -> Counter[int]:
        """Count the uses of each kernel. Related functions count as their argument."""
        if number not in self._kernels:
            op, args, _ = self.graph.nodes[number]
            found: Counter[int] = Counter()
            if self.survey.is_open(number):
                for _, n in args:
                    found.update(self._kernels_in(n))
            else:
                found[args[0][1] if op in _RELATED else number] = 1
            self._kernels[number] = found
        return self._kernels[number]

    def _may_shorten(self, number: int, is_head: bool) -> bool:
        """Little cancels in what holds each kernel once, though `1/(1 + 1/x)` does get shorter."""
        if not self.survey.is_open(number):
            return False
        if max(self._kernels_in(number).values(), default=0) > 1:
            return True
        nodes = self.graph.nodes
        ops = {nodes[n][0] for _, n in nodes[number][1] if nodes[n][1]}
        return self.is_thorough and bool(ops if is_head else ops.intersection(ARITHMETIC))
