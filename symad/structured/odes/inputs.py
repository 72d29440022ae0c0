"""Choose what a system's sensitivities are taken by. The fewer, the smaller the system."""

from collections.abc import Container, Sequence
from typing import Any

from ...algebra.edges import ONE, Edge
from ...algebra.graph import Graph
from ...algebra.structure import STRUCTURED
from ...derivatives.chain import Chain
from ...derivatives.forward import Forward
from ...stepping.system import System
from ..arrays import LOAD
from ..carried import inputs_of, is_seen_through
from ..data import LENGTH
from ..loops.modes import is_scalar


class Inputs:
    """What a system reads from outside itself that is `active`, apart from the times of its rows.

    Those are `scalars` and `arrays`. The scalars are made of `roots`, which may be themselves.
    """

    def __init__(self, graph: Graph, system: System, active: Container[int]) -> None:
        self.graph = graph
        _, read = graph.split(system.bound, [system.first, *system.starts, *system.body])
        nodes = (graph.nodes[n] for n in graph.reach(system.body, ends=read))
        # An array that is only searched or measured passes on no derivative.
        ranks = {args[0][1]: len(args) - 1 for op, args, _ in nodes if op == LOAD.name}
        read = sorted(n for n in inputs_of(graph, read) if n in active)
        # The rules of their users look at their operands, once they are known to vary.
        self.seen_through = dict.fromkeys((n for n in read if is_seen_through(graph, n)), True)
        self.scalars = [n for n in read if is_scalar(graph, n) and n not in self.seen_through]
        self.arrays: dict[int, Sequence[Edge]] = {
            n: [LENGTH.of(graph, (1, n), axis) for axis in range(ranks[n])]
            for n in read
            if n in ranks
        }
        # Rates often hold more combinations of their parameters than there are parameters.
        between, leaves = _below(graph, self.scalars, active)
        is_fewer = len(leaves) <= len(self.scalars) and graph.complex.isdisjoint(between + leaves)
        self._between, self.roots = (between, leaves) if is_fewer else ([], self.scalars)

    def unit_seeds(self) -> dict[int, Any]:
        """Return the scalars' derivatives by each root. A root's label is its node."""
        sweep = Forward(Chain(self.graph), {n: {n: ONE} for n in self.roots}, is_wirtinger=False)
        sweep.run(self._between, [(1, n) for n in self.scalars])
        return {n: sweep.known[n] for n in self.scalars if n in sweep.known} | self.seen_through

    def names(self) -> dict[int, str]:
        """Return how closed forms call the derivative by each root and array."""
        data = {n: self.graph.nodes[n][2] for n in [*self.roots, *self.arrays]}
        return {n: f"_d{getattr(own, 'name', f'p{k}')}" for k, (n, own) in enumerate(data.items())}


def _below(
    graph: Graph, numbers: Sequence[int], active: Container[int]
) -> tuple[list[int], list[int]]:
    """Return the plain arithmetic that leads to some nodes, and what that starts from."""
    pending, seen, between, leaves = list(numbers), set(numbers), [], []
    for number in pending:
        op, args, _ = graph.nodes[number]
        if op in STRUCTURED or not args:
            leaves.append(number)
            continue
        between.append(number)
        new = [n for _, n in args if n in active and n not in seen]
        seen.update(new)
        pending += dict.fromkeys(new)
    return sorted(between), sorted(leaves)
