"""A copy of the few nodes under a place, in which to try things out.

The kernel graph gains nothing from a search that fails. Whatever lies deeper, or is not smooth,
becomes a variable of the sketch. That is always sound: an identity in it holds for any value.
"""

import heapq
import math
import random
from collections.abc import Callable, Sequence

import sympy

from ..algebra import table
from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.kernel_graph import KernelGraph, constant_value
from ..algebra.op import OPS, Term
from .logarithms import log
from .site import Site
from .survey import is_smooth

_MOST_NODES, _MOST_OPERANDS = 40, 8
# These have a pole at zero, or slopes that divide by their operand. A quotient has a series there.
QUOTIENTS: dict[str, Callable[..., Term]] = {
    "cot": lambda x: 1 / table.tan(x),
    "csc": lambda x: 1 / table.sin(x),
    "coth": lambda x: 1 / table.tanh(x),
    "csch": lambda x: 1 / table.sinh(x),
    "sinc": lambda x: table.sin(x) / x,
    "hypot": lambda a, b: (a**2 + b**2) ** 0.5,
}
_PROBES = 3


class _Textbook(KernelGraph):
    """Its partials are the textbook's, with no branches."""

    for_closed_forms = True


class Sketch:
    def __init__(self, site: Site, roots: Sequence[int]) -> None:
        self.site, self.graph = site, _Textbook()
        # The edge for each node of the source, and a multiple of one for each node here.
        self.edges: dict[int, Edge] = {}
        self.origins: dict[int, Edge] = {}
        self._values: list[list[float]] = [[1.0] for _ in range(_PROBES)]
        self._random = random.Random(0)
        inside, count = self._nearest(roots), 0
        for number, is_opened in sorted(inside.items()):
            value = site.constant((1, number))
            if value is not None and (value == 0 or 1e-250 < abs(value) < 1e250):
                edge = self.graph.number(value)
            elif is_opened:
                edge = self._copy(number)
            else:
                edge = self.graph.variable(count := count + 1, False)
            self.edges[number] = edge
            if edge[1]:
                self.origins.setdefault(edge[1], (edge[0], number))
        # Sketches of the same shape have the same series.
        self.shape = tuple(self.graph.nodes), tuple(self.edges[n] for n in roots)

    def _nearest(self, roots: Sequence[int]) -> dict[int, bool]:
        """Return the nodes to copy, with whether their operands are copied too."""
        nodes, found, pending = self.site.nodes, dict[int, bool](), sorted(-n for n in roots)
        while pending:
            if (number := -heapq.heappop(pending)) not in found:
                op, args, _ = nodes[number]
                found[number] = (
                    len(found) < _MOST_NODES and len(args) <= _MOST_OPERANDS and is_smooth(op)
                ) and not (self.site.source.any_complex(args))
                for _, n in self._operands(number) if found[number] else ():
                    heapq.heappush(pending, -n)
        return found

    def _operands(self, number: int) -> Sequence[Edge]:
        """`log(Abs(u))` is smooth wherever it is finite, and is taken as a function of u."""
        nodes = self.site.nodes
        op, args, _ = nodes[number]
        inner, below, _ = nodes[args[0][1]]
        is_of_size = op == "log" and inner == "abs" and args[0][0] == 1
        return below if is_of_size and not self.site.source.any_complex(below) else args

    def edge(self, edge: Edge) -> Edge:
        return self.graph.mul((edge[0], 0), self.edges[edge[1]])

    def _copy(self, number: int) -> Edge:
        op, old, _ = self.site.nodes[number]
        args = [self.edge(edge) for edge in self._operands(number)]
        if self._operands(number) is not old:
            return (table.log(Term(self.graph, args[0]) ** 2) / 2).edge
        if op in QUOTIENTS:
            return QUOTIENTS[op](*(Term(self.graph, arg) for arg in args)).edge
        return self.graph.rebuild(self.site.source, number, args)

    def probe(self, edge: Edge, k: int) -> float:
        """Return a value at one of a few fixed points. At the last, all variables are negative."""
        known, nodes = self._values[k], self.graph.nodes
        for op, args, data in nodes[len(known) : edge[1] + 1]:
            if op == "variable":
                value = self._random.uniform(0.3, 0.9) * (-1 if k == _PROBES - 1 else 1)
            else:
                value = value_of(op, [c * known[n] for c, n in args], data)
            known.append(value)
        return edge[0] * known[edge[1]]

    def cancel(self, terms: Sequence[Edge], noise: float) -> bool:
        """Return whether terms add up to zero at some probe. The kernel must then make sure."""
        probes = ([self.probe(term, k) for term in terms] for k in range(_PROBES))
        return any(abs(sum(xs)) <= noise * sum(map(abs, xs)) < math.inf for xs in probes)

    def in_kernel(self, graph: Graph, number: int, known: dict[int, Edge]) -> Term:
        """Return a node as the kernel's. `known` remembers those that have been made."""
        for n in self.graph.reach([(1, number)], ends={*known, *self.origins}) + [number]:
            if n not in known and n not in self.origins:
                args = [
                    graph.mul((c, 0), self.in_kernel(graph, m, known).edge) if m else (c, 0)
                    for c, m in self.graph.nodes[n][1]
                ]
                is_log = self.graph.nodes[n][0] == "log"
                known[n] = log(graph, *args) if is_log else graph.rebuild(self.graph, n, args)
        if number not in known:
            c, origin = self.origins[number]
            known[number] = graph.mul((1 / c, 0), self.site.term((1, origin)).edge)
        return Term(graph, known[number])


def value_of(op: str, operands: Sequence[float], data: object = None) -> float:
    """Return what a node of a sketch comes to, or NaN where it is not a finite real."""
    value: complex | None
    try:
        if op == "add":
            value = sum(operands)
        elif op == "mul":
            value = math.prod(map(pow, operands, data))  # type: ignore[call-overload]
        elif op in ("gamma", "pow") or (op != "factorial" and hasattr(math, op)):
            value = getattr(math, op)(*operands)
        elif op in OPS and OPS[op].sympy and all(map(math.isfinite, operands)):
            value = constant_value(OPS[op].sympy(*map(sympy.Rational, operands)))
        else:
            return math.nan
    except (ArithmeticError, ValueError):
        return math.nan
    return value if isinstance(value, float | int) and math.isfinite(value) else math.nan
