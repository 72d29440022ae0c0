"""Choose what a system's sensitivities are taken by. The fewer, the smaller the system."""

from collections.abc import Container, Sequence
from typing import Any

from ...algebra.edges import ONE, Edge
from ...algebra.graph import Graph
from ...algebra.structure import STRUCTURED
from ...derivatives.chain import Chain
from ...derivatives.forward import Forward
from ...derivatives.partials import is_inert
from ...stepping.system import System
from ..arrays import LOAD
from ..data import LENGTH
from ..linear import FACTOR


class Inputs:
    """What a system reads from outside itself that is `active`, apart from the times of its rows."""

    def __init__(self, graph: Graph, system: System, active: Container[int]) -> None:
        self.graph, self.active = graph, active
        _, read = graph.split(system.bound, [system.first, *system.starts, *system.body])
        read = [n for n in read if n in active]
        # A matrix that is factored outside has no tangent of its own. Its entries have.
        self.factors = [n for n in read if graph.nodes[n][0] == FACTOR.name]
        read += [n for factor in self.factors for _, n in graph.nodes[factor][1] if n in active]
        nodes = (graph.nodes[n] for n in graph.reach(system.body, ends=read))
        ranks = {args[0][1]: len(args) - 1 for op, args, _ in nodes if op == LOAD.name}
        self.nodes = sorted(n for n in set(read).difference(self.factors) if self._counts(n, ranks))
        self.arrays: dict[int, Sequence[Edge]] = {
            n: [LENGTH.of(graph, (1, n), axis) for axis in range(ranks[n])]
            for n in self.nodes
            if n in ranks
        }
        self.scalars = [n for n in self.nodes if n not in self.arrays]
        self._between, leaves = self._below(self.scalars)
        # Rates often hold more combinations of their parameters than there are parameters.
        if len(leaves) > len(self.scalars) or not graph.complex.isdisjoint(
            [*self._between, *leaves]
        ):
            self._between, leaves = [], self.scalars
        self.roots = leaves

    def _counts(self, number: int, ranks: Container[int]) -> bool:
        """An array that is only searched or measured passes on no derivative."""
        op = self.graph.nodes[number][0]
        return number in ranks or not (
            is_inert(op)
            and number not in self.graph.states
            or hasattr(STRUCTURED.get(op), "lengths")
        )

    def _below(self, numbers: Sequence[int]) -> tuple[list[int], list[int]]:
        """Return the plain arithmetic that leads to some nodes, and what that starts from."""
        pending, between, leaves = list(numbers), [], []
        seen = set(pending)
        for number in pending:
            op, args, _ = self.graph.nodes[number]
            if op in STRUCTURED or not args:
                leaves.append(number)
                continue
            between.append(number)
            for _, n in args:
                if n in self.active and n not in seen and self._counts(n, ()):
                    seen.add(n)
                    pending.append(n)
        return sorted(between), sorted(leaves)

    def unit_seeds(self) -> dict[int, Any]:
        """Return the inputs' derivatives by each root. A root's label is its node."""
        sweep = Forward(Chain(self.graph), {n: {n: ONE} for n in self.roots}, is_wirtinger=False)
        sweep.run(self._between, [(1, n) for n in self.scalars])
        return self.with_factors({n: sweep.known[n] for n in self.scalars if n in sweep.known})

    def with_factors(self, seeds: dict[int, Any]) -> dict[int, Any]:
        for factor in self.factors:
            entries = (seeds.get(n, {}) for _, n in self.graph.nodes[factor][1])
            seeds[factor] = _Labels(label for own in entries for label in own)
        return seeds

    def names(self) -> dict[int, str]:
        """Return how closed forms call the derivative by each root and array."""
        data = {n: self.graph.nodes[n][2] for n in [*self.roots, *self.arrays]}
        return {n: f"_d{getattr(own, 'name', f'p{k}')}" for k, (n, own) in enumerate(data.items())}


class _Labels(frozenset):
    """Stands for the tangents of a node that has none of its own, but varies."""
