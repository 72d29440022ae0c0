"""The index of a sum or a loop, and the whole numbers that subscripts and limits must be."""

from collections.abc import Sequence
from typing import Any

import sympy

from ..algebra import table
from ..algebra.edges import FALSE, ONE, TRUE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.kernel_graph import KernelGraph
from ..algebra.patterns import terms_of
from ..algebra.structure import StructuredOp
from ..errors import InputValueError, UnsupportedError
from ..lowering.bounds import Bounds, Cause
from ..lowering.integers import Int, is_counted
from ..lowering.nodes import Lowering
from .ranges import is_ordered, linear

_LARGEST_LIMIT = 2.0**52
_MOST_TERMS = 64
_BAD_LIMIT = Cause(
    0, InputValueError, "a limit of a Sum, Product, array or scan is not a whole number below 2**52"
)
_TERM_DEPTH = 4  # less than `is_counted` allows, to leave room for the sum around the terms


class Whole(StructuredOp):
    """(x,): a real that is used as an integer. The kernel fails unless it is one exactly.

    The check and the address both come from this one number, so they cannot disagree.
    """

    is_inert = is_integer = True

    def of(self, graph: Graph, edge: Edge) -> Edge:
        """Return a subscript or a limit as a sum of integers."""
        if not isinstance(graph, KernelGraph):
            return edge
        if (key := ("whole", edge)) not in graph.facts:
            graph.facts[key] = self._flat(graph, edge)
        return graph.facts[key]

    def _flat(self, graph: Graph, edge: Edge) -> Edge:
        graph, counted, others = graph.for_values(), list[Edge](), list[Edge]()
        # The sum is flat, so that equal subscripts are one node however they were arrived at.
        pending = [edge]
        for term in pending:
            is_whole = is_counted(graph, term, _TERM_DEPTH)
            is_open = graph.nodes[term[1]][0] == "add" and len(pending) < _MOST_TERMS
            if is_open and (is_whole or abs(term[0]) == 1 or term is edge):
                pending += terms_of(graph, term)
            else:
                (counted if is_whole else others).append(term)
        c, n = graph.add(others)
        if c:
            counted.append((-1 if c < 0 else 1, graph.node(self.name, ((abs(c), n),), None, False)))
        return graph.add(counted)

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
        lowering.define(number, [lowering.value(x)])  # As a real, it stays NaN if it is.


class Index(StructuredOp):
    """(first, last), both included. Its data is a level, which tells nested indices apart."""

    is_bound = is_inert = is_integer = is_written_in_place = True

    def of(self, graph: Graph, first: Edge, last: Edge, level: int) -> Edge:
        if graph.any_complex((first, last)):
            raise UnsupportedError("The limits of a Sum, Product, array or scan must be real.")
        graph.levels.add(level)
        limits = WHOLE.of(graph, first), WHOLE.of(graph, last)
        return 1, graph.node(self.name, limits, level, False)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], args[1], data)

    def level(self, data: int) -> int:
        return data

    def shifted(self, data: int, levels: int) -> int:
        return data + levels

    def known_count(self, graph: Graph, index: Edge) -> int | None:
        """Return how many values an index takes, if its limits are numbers."""
        (first, m), (last, n) = graph.nodes[index[1]][1]
        return None if m or n else max(int(last - first) + 1, 0)

    def count(self, graph: Graph, index: Edge) -> Edge:
        """Return how many values an index takes. Where that is none, this may be negative."""
        first, last = graph.nodes[index[1]][1]
        return WHOLE.of(graph, graph.add([last, negate(first), ONE]))

    def compare(self, graph: Graph, op: str, a: Edge, b: Edge) -> Edge:
        """Return "equal" or "less_equal" of integers, as a constant if the ranges settle it."""
        holds = is_ordered(graph, {}, a, b) and (op != "equal" or is_ordered(graph, {}, b, a))
        fails = is_ordered(graph, {}, b, a, 1) or (op == "equal" and is_ordered(graph, {}, a, b, 1))
        return TRUE if holds else FALSE if fails else graph.compare(op, a, b)

    def bounds(self, graph: Graph, number: int) -> tuple[Sequence[Edge], Sequence[Edge]]:
        first, last = graph.nodes[number][1]
        return [first], [last]

    def cause(self, graph: Graph, shapes: Any, number: int) -> Cause | None:
        limits = graph.nodes[number][1]
        return _BAD_LIMIT if any(WHOLE.reals_in(graph, limit) for limit in limits) else None

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        graph = bounds.graph
        for limit in graph.nodes[number][1] if bounds.is_about(number) else ():
            sizes = (graph.apply(table.absolute, x) for x in WHOLE.reals_in(graph, limit))
            found += [graph.compare("less", (_LARGEST_LIMIT, 0), size) for size in sizes]
            found += WHOLE.fractions_in(graph, limit)
        return found

    def write(self, writer: Any, number: int) -> Any:
        return writer.index_symbol(writer.nodes[number][2])


class Most(StructuredOp):
    """(a, b): the greater of two integers. Its data is whether it is from `as_length`."""

    is_inert = is_integer = True

    def of(self, graph: Graph, a: Edge, b: Edge, is_length: bool = False) -> Edge:
        a, b = WHOLE.of(graph, a), WHOLE.of(graph, b)
        # Only what holds at any value of the indices, as they may yet be replaced.
        if not linear(graph, {}, a, negate(b)).keys() - {0}:
            return a if is_ordered(graph, {}, b, a) else b
        if not (graph.scope(a[1]) or graph.scope(b[1])) and is_ordered(graph, {}, b, a):
            return a
        if is_length and graph.for_closed_forms:
            return a
        return 1, graph.node(self.name, (a, b), is_length, False)

    def least(self, graph: Graph, a: Edge, b: Edge) -> Edge:
        return negate(self.of(graph, negate(a), negate(b)))

    def as_length(self, graph: Graph, count: Edge) -> Edge:
        """Return a count, or 0 if it is negative. Closed forms leave that unsaid."""
        return self.of(graph, count, ZERO, True)

    def plain(self, graph: Graph, length: Edge) -> Edge:
        """Undo `as_length`."""
        op, args, is_length = graph.nodes[length[1]]
        return args[0] if (length[0], op) == (1, self.name) and is_length else length

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], args[1], data)

    def bounds(self, graph: Graph, number: int) -> tuple[Sequence[Edge], Sequence[Edge]]:
        return graph.nodes[number][1], ()

    def lower(self, lowering: Lowering, number: int) -> None:
        a, b = map(lowering.integer, lowering.graph.nodes[number][1])
        lowering.define_integer(number, a.at_least(b))

    def write(self, writer: Any, number: int) -> Any:
        sides = writer.nodes[number][1]
        if all(c < 0 for c, _ in sides):
            return -sympy.Min(*(writer.edge(negate(side)) for side in sides), evaluate=False)
        return sympy.Max(*map(writer.edge, sides), evaluate=False)


WHOLE, INDEX, MOST = Whole("whole"), Index("index"), Most("most")
