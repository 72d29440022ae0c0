"""Reverse mode: carry every output's adjoint at once, each only to the nodes that it uses.

An adjoint `a` means that the output changes by `re(a * d(node))`. No conjugate is then needed
along holomorphic paths, and the Hermitian gradient is the conjugate of the final adjoint.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from ..algebra import table
from ..algebra.edges import ONE, Edge
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..codegen.progress import track
from .chain import Chain
from .partials import is_inert, partials

# What nodes have been sent, by node and then by row. A scalar is sent edges, an array is sent
# scatters, and a node with parts is sent pairs of a part and what that was sent.
Received = dict[int, dict[int, list]]


def active_nodes(graph: Graph, order: Sequence[int], leaves: Iterable[int]) -> set[int]:
    """Return those nodes of `order` that may vary with the leaves."""
    active, nodes = set(leaves), graph.nodes
    moved = {op for op in graph.ops & STRUCTURED.keys() if STRUCTURED[op].has_moving_switches}
    while True:
        for number in order:
            op, args, _ = nodes[number]
            for _, n in args:
                if n in active:
                    if not is_inert(op):
                        active.add(number)
                    break
            else:
                if op in moved and not active.isdisjoint(graph.needs(number)):
                    active.add(number)
        # The states of a loop vary if anything in the loop does.
        loops = (nodes[n] for n in active if nodes[n][0] in STRUCTURED) if graph.states else ()
        groups = (group for op, args, data in loops for group in STRUCTURED[op].groups(args, data))
        states = {n for bound, _ in groups for n in bound if n in graph.states}
        if states <= active:
            return active
        active |= states


class Reverse:
    """Sweeps from one set of outputs down to the leaves, which are variables and arrays."""

    # Whether an op must use reverse mode within itself too, even where forward mode is cheaper.
    is_forced = False

    def __init__(self, graph: Graph, outputs: Sequence[Edge], leaves: Iterable[int]) -> None:
        self.graph, self.outputs, self.chain = graph, outputs, Chain(graph)
        self.order, self.leaves = graph.reach(outputs), set(leaves)
        self.active = active_nodes(graph, self.order, self.leaves)
        # The bound nodes around the place that the sweep has reached.
        self.enclosing: frozenset[int] = frozenset()
        self._pending: Received = {}

    def run(self, seeds: Sequence[tuple[int, Edge]], enclosing: Iterable[int] = ()) -> Received:
        """Return what the leaves receive. Each output has a row, and an adjoint to start with."""
        self.enclosing = frozenset(enclosing)
        starts = [(edge, *seed) for edge, seed in zip(self.outputs, seeds, strict=True)]
        return self._sweep(self.order, starts)

    def within(self, bound: Collection[int], starts: Sequence[tuple[Edge, int, Edge]]) -> Received:
        """Push each (edge, row, adjoint) down to `bound`, and to what does not depend on it."""
        inside, _ = self.graph.split(bound, [edge for edge, _, _ in starts])
        outside = self._pending, self.enclosing
        self.enclosing = self.enclosing.union(bound)
        left = self._sweep([n for n in inside if n not in bound], starts)
        self._pending, self.enclosing = outside
        return left

    def activate(self, edges: Sequence[Edge]) -> None:
        """Take in nodes that a rule has made, and wants to sweep through."""
        self.active |= active_nodes(self.graph, self.graph.reach(edges), self.active)

    def send(self, number: int, row: int, item: Any) -> None:
        if number in self.active:
            self._pending.setdefault(number, {}).setdefault(row, []).append(item)

    def send_along(self, edge: Edge, row: int, adjoint: Edge) -> None:
        """Send a scalar operand its adjoint."""
        if edge[1] in self.active and adjoint[0]:
            self.send(edge[1], row, self.graph.mul((edge[0], 0), adjoint))

    def adjoints(self, number: int, received: Mapping[int, list[Edge]]) -> dict[int, Edge]:
        """Return the total that a scalar has received in each row."""
        graph, totals = self.graph, self.chain.totals(received)
        if graph.complex and number not in graph.complex:
            return {row: self.chain.inside_gate(table.real, a) for row, a in totals.items()}
        return totals

    def _sweep(self, order: Sequence[int], starts: Sequence[tuple[Edge, int, Edge]]) -> Received:
        graph, chain, active, leaves = self.graph, self.chain, self.active, self.leaves
        pending: Received = {}
        self._pending = pending
        for start in starts:
            self.send_along(*start)
        for number in track(order[::-1], "differentiating", least=50_000):
            if number not in pending or number in leaves:
                continue
            received = pending.pop(number)
            op, args, _ = graph.nodes[number]
            if op in STRUCTURED:
                STRUCTURED[op].transpose(self, number, received)
                continue
            adjoints = self.adjoints(number, received) if graph.complex else chain.totals(received)
            found = partials(graph, number, active)
            times = chain.times if graph.gates else graph.mul
            for operand, factors, is_conjugate in found:
                if len(factors) > 1 and len(args) > 1 and len(adjoints) > 2:
                    factors = (times(*factors),)
                rows = pending.setdefault(operand, {})
                for row, adjoint in adjoints.items():
                    for factor in factors:
                        if factor != ONE:
                            adjoint = times(adjoint, factor)
                    if is_conjugate:
                        adjoint = chain.inside_gate(table.conjugate, adjoint)
                    rows.setdefault(row, []).append(adjoint)
        return pending
