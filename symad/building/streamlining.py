"""Last changes to a graph, once it is known which results one kernel is to give.

They only save time, and no derivative is taken afterwards.
"""

from collections.abc import Sequence

from ..algebra.edges import ONE, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..structured.accumulations import ACCUMULATION
from ..structured.arrays import LOAD
from ..structured.data import DATA
from ..structured.indices import INDEX, WHOLE
from ..structured.powers import POWERS
from ..structured.ranges import linear
from ..structured.reductions import Reduction


def streamlined(graph: Graph, edges: Sequence[Edge]) -> Sequence[Edge]:
    if len(graph.levels) < 2:
        return edges
    used = set(graph.reach(edges))
    twins = {n: twin for n, (source, twin) in graph.twins.items() if {n, source} <= used}
    # From the last, since a twin may be made of what an earlier one replaces.
    for number in sorted(twins, reverse=True):
        edges = graph.substitute(edges, {number: twins[number]})
    return _Hoisting(graph).run(edges)


class _Hoisting:
    """In an outermost pass, make arrays of what its inner loops would work out again and again.

    The pass's index lies on the lanes. So a row of data is gathered once, and then read as vectors.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph, self._indices = graph, dict[tuple[Edge, Edge], Edge]()

    def run(self, edges: Sequence[Edge]) -> Sequence[Edge]:
        graph, order, new = self.graph, self.graph.reach(edges), dict[int, Edge]()
        if not any(self._is_candidate(number) for number in order):
            return edges
        for number in order:
            op, old, data = graph.nodes[number]
            args = [graph.moved(edge, new) for edge in old]
            if not graph.scope(number) and isinstance(STRUCTURED.get(op), Reduction):
                args[1:] = self._inside(args[0], args[1:])
            elif not graph.scope(number) and op == ACCUMULATION.name:
                lengths, scatters = ACCUMULATION.read(args, data)
                args = list(lengths)
                for s in scatters:
                    values = self._inside(s.loops[0], [s.value]) if s.loops else [s.value]
                    args += [*s.edges[:-1], *values]
            if tuple(args) != old:
                new[number] = graph.again(number, args)
        return [graph.moved(edge, new) for edge in edges]

    def _is_candidate(self, number: int) -> bool:
        op, args, _ = self.graph.nodes[number]
        if op == LOAD.name and self.graph.nodes[args[0][1]][0] == DATA.name:
            return len(args) > 2 and len(self.graph.scope(number)) > 1
        return op == "pow" and len(args) == 2 and len(self.graph.scope(number)) > 1

    def _inside(self, outer: Edge, edges: Sequence[Edge]) -> list[Edge]:
        graph, found = self.graph, {}
        order, scope = graph.reach(edges, outer[1]), graph.scope
        # A row is worth a copy only if a further loop reads it in each of its rounds.
        reread = {n for user in order for _, n in graph.nodes[user][1] if scope(n) < scope(user)}
        for number in filter(self._is_candidate, order):
            if (is_row := graph.nodes[number][0] != "pow") and number not in reread:
                continue
            how = self._row if is_row else self._power
            if outer[1] in graph.scope(number) and (edge := how(number, outer[1])):
                found[number] = edge
        return graph.substitute(edges, found) if found else list(edges)

    def _row(self, number: int, outer: int) -> Edge | None:
        graph, (array, *leading, last) = self.graph, self.graph.nodes[number][1]
        if {m for _, n in leading for m in graph.scope(n)} != {outer} or outer in graph.scope(
            last[1]
        ):
            return None
        if (ends := self._hull(last)) is None:
            return None
        if ends not in self._indices:
            self._indices[ends] = INDEX.of(graph, *ends, graph.new_level())
        index = self._indices[ends]
        row = ACCUMULATION.tabulated(graph, [index], [LOAD.of(graph, array, [*leading, index])])
        return LOAD.of(graph, row, [graph.add([last, negate(ends[0])])])

    def _power(self, number: int, outer: int) -> Edge | None:
        graph, (base, exponent) = self.graph, self.graph.nodes[number][1]
        if number in graph.complex or graph.scope(base[1]) != {outer}:
            return None
        ends = None if outer in graph.scope(exponent[1]) else self._hull(exponent)
        # A few powers that start far up would not be worth all those below them.
        if ends is None or ends[0][1] or not 0 <= ends[0][0] <= 2:
            return None
        return LOAD.of(graph, POWERS.of(graph, base, graph.add([ends[1], ONE])), [exponent])

    def _hull(self, edge: Edge) -> tuple[Edge, Edge] | None:
        """Return the least and greatest value of an index plus a constant, outside all loops."""
        graph, ends = self.graph, []
        for side in (0, 1):
            end = edge
            while graph.scope(end[1]):
                form = linear(graph, {}, end)
                moving = [n for n in form if graph.scope(n)]
                if (
                    len(moving) != 1
                    or form[moving[0]] != 1
                    or graph.nodes[moving[0]][0] != INDEX.name
                ):
                    return None
                limit = graph.nodes[moving[0]][1][side]
                end = graph.add([(c, n) for n, c in form.items() if n != moving[0]] + [limit])
            ends.append(WHOLE.of(graph, end))
        is_whole = not WHOLE.reals_in(graph, WHOLE.of(graph, edge))
        return (ends[0], ends[1]) if is_whole else None
