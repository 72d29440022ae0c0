"""The index of a sum or a loop, and the whole numbers that subscripts and limits must be."""

from collections.abc import Sequence
from typing import Any

from ..algebra import table
from ..algebra.edges import Edge, negate
from ..algebra.graph import Graph
from ..algebra.kernel_graph import KernelGraph
from ..algebra.patterns import terms_of
from ..algebra.structure import StructuredOp
from ..errors import UnsupportedError
from ..lowering.bounds import Bounds
from ..lowering.integers import Int, is_counted
from ..lowering.nodes import Lowering

_LARGEST_LIMIT = 2.0**52
_TERM_DEPTH = 4  # less than `is_counted` allows, to leave room for the sum around the terms


class Whole(StructuredOp):
    """(x,): a real that is used as an integer. The kernel fails unless it is one exactly.

    The check and the address both come from this one number, so they cannot disagree.
    """

    is_inert = is_integer = True

    def of(self, graph: Graph, edge: Edge) -> Edge:
        """Return a subscript or a limit as a sum of integers."""
        if not isinstance(graph, KernelGraph) or is_counted(graph, edge):
            return edge
        terms = terms_of(graph, edge)
        rest = graph.add([term for term in terms if not is_counted(graph, term, _TERM_DEPTH)])
        counted = [term for term in terms if is_counted(graph, term, _TERM_DEPTH)]
        return graph.add([*counted, (1, graph.node(self.name, (rest,), None, False))])

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0])

    def reals_in(self, graph: Graph, edge: Edge) -> list[Edge]:
        """Return the parts of a subscript or a limit that may turn out not to be whole."""
        nodes = (graph.nodes[n] for _, n in terms_of(graph, edge))
        return [args[0] for op, args, _ in nodes if op == self.name]

    def fractions_in(self, graph: Graph, edge: Edge) -> list[Edge]:
        """Return the conditions under which they are not."""
        reals = self.reals_in(graph, edge)
        return [negate(graph.compare("equal", graph.apply(table.floor, x), x)) for x in reals]

    def lower(self, lowering: Lowering, number: int) -> None:
        (x,) = lowering.graph.nodes[number][1]
        value = Int(lowering.program, lowering.emit("to_int", lowering.value(x)))
        lowering.define_integer(number, value)


class Index(StructuredOp):
    """(first, last), both included. Its data is a level, which tells nested indices apart."""

    is_bound = is_inert = is_integer = is_written_in_place = True

    def of(self, graph: Graph, first: Edge, last: Edge, level: int) -> Edge:
        if graph.any_complex((first, last)):
            raise UnsupportedError("The limits of a Sum or Product must be real.")
        graph.levels.add(level)
        limits = WHOLE.of(graph, first), WHOLE.of(graph, last)
        return 1, graph.node(self.name, limits, level, False)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], args[1], data)

    def shifted(self, data: int, levels: int) -> int:
        return data + levels

    def known_count(self, graph: Graph, index: Edge) -> int | None:
        """Return how many values an index takes, if its limits are numbers."""
        (first, m), (last, n) = graph.nodes[index[1]][1]
        return None if m or n else max(int(last - first) + 1, 0)

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        graph = bounds.graph
        for limit in graph.nodes[number][1] if bounds.array is None else ():
            sizes = (graph.apply(table.absolute, x) for x in WHOLE.reals_in(graph, limit))
            found += [graph.compare("less", (_LARGEST_LIMIT, 0), size) for size in sizes]
            found += WHOLE.fractions_in(graph, limit)
        return found

    def write(self, writer: Any, number: int) -> Any:
        return writer.index_symbol(writer.nodes[number][2])


WHOLE, INDEX = Whole("whole"), Index("index")
