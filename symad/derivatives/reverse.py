"""Reverse mode: carry every output's adjoint at once, each only to the nodes that it uses.

An adjoint `a` means that the output changes by `re(a * d(node))`. No conjugate is then needed
along holomorphic paths, and the Hermitian gradient is the conjugate of the final adjoint.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import sympy

from ..algebra import table
from ..algebra.graph import ONE, ZERO, Edge, Graph, negate
from ..codegen.progress import track
from .chain import Chain
from .partials import INERT, body_weight, partials
from .result import Scatter

Adjoints = dict[int, Edge]  # by the number of the output
# (output, array, what is added to the derivative by that array)
ArrayAdjoint = tuple[int, sympy.IndexedBase, Scatter]


def active_nodes(
    graph: Graph, order: Iterable[int], variables: Iterable[int], arrays: Collection = ()
) -> set[int]:
    """Return those nodes of `order` that vary with the variables or the arrays."""
    active, nodes = set(variables), graph.nodes
    for number in order:
        op, args, data = nodes[number]
        if op in INERT:
            if op == "load" and data in arrays:
                active.add(number)
            continue
        for _, n in args:
            if n in active:
                active.add(number)
                break
    return active


class Reverse:
    """Sweeps over one set of outputs."""

    def __init__(
        self,
        graph: Graph,
        outputs: Sequence[Edge],
        variables: Iterable[int],
        arrays: Collection = (),
    ) -> None:
        self.graph, self.outputs, self.chain = graph, outputs, Chain(graph)
        self.order = graph.reach(outputs)
        self.active = active_nodes(graph, self.order, variables, arrays)

    def run(
        self, seeds: Sequence[tuple[int, Edge]], open_loops: Iterable[Edge] = ()
    ) -> tuple[dict[int, Adjoints], list[ArrayAdjoint]]:
        """Return the adjoints of variables and arrays. Each output has a (number, adjoint) seed."""
        pending: dict[int, dict[int, list[Edge]]] = {}
        for (c, n), (row, seed) in zip(self.outputs, seeds, strict=True):
            if n in self.active:
                pending.setdefault(n, {}).setdefault(row, []).append(self.graph.mul((c, 0), seed))
        left, scatters = self._sweep(pending, None, {n for _, n in open_loops})
        bare = self.chain.bare
        return {n: {row: bare(a) for row, a in rows.items()} for n, rows in left.items()}, scatters

    def _sweep(
        self, pending: dict[int, dict[int, list[Edge]]], index: int | None, taken: set[int]
    ) -> tuple[dict[int, Adjoints], list[ArrayAdjoint]]:
        """Push adjoints down to the variables, or to the nodes that do not depend on `index`."""
        graph, chain, active = self.graph, self.chain, self.active
        nodes = graph.nodes
        left: dict[int, Adjoints] = {}
        scatters: list[ArrayAdjoint] = []
        picked: dict[int, dict[int, dict[int, Edge]]] = {}

        def send(operand: int, row: int, adjoint: Edge) -> None:
            pending.setdefault(operand, {}).setdefault(row, []).append(adjoint)

        order = self.order if index is None else graph.reach([(1, n) for n in pending])
        for number in track(order[::-1], "differentiating", least=50_000):
            rows = pending.pop(number, None)
            if rows is None:
                if number in picked:
                    for operand, row, adjoint in self._of_solve(number, picked[number]):
                        send(operand, row, adjoint)
                continue
            adjoints = chain.totals(rows)
            if graph.complex and number not in graph.complex:
                adjoints = {row: chain.inside_gate(table.real, a) for row, a in adjoints.items()}
            op, args, data = nodes[number]
            if op == "variable" or (index is not None and index not in graph.open_indices(number)):
                left[number] = adjoints
            elif op == "load":
                scatters += [(r, data, Scatter((), args, a)) for r, a in adjoints.items()]
            elif op == "pick":
                for row, adjoint in adjoints.items():
                    picked.setdefault(args[0][1], {}).setdefault(row, {})[data] = adjoint
            elif op in ("sum", "prod"):
                slopes, inner = self._of_reduction(number, taken)
                for row, adjoint in adjoints.items():
                    parts = self._parts(number, adjoint)
                    for operand, part, slope in slopes:
                        send(operand, row, chain.times(parts[part], slope))
                    for part, array, scatter in inner:
                        value = chain.times(parts[part], scatter.value)
                        scatters.append((row, array, replace(scatter, value=value)))
            else:
                found = partials(graph, number, active)
                times = chain.times if graph.gates else graph.mul
                for operand, factors, is_conjugate in found:
                    if len(factors) > 1 and len(args) > 1 and len(adjoints) > 2:
                        factors = (times(*factors),)
                    received = pending.setdefault(operand, {})
                    for row, adjoint in adjoints.items():
                        for factor in factors:
                            adjoint = times(adjoint, factor)
                        if is_conjugate:
                            adjoint = chain.inside_gate(table.conjugate, adjoint)
                        received.setdefault(row, []).append(adjoint)
        return left, scatters

    def _parts(self, number: int, adjoint: Edge) -> list[Edge]:
        if number not in self.graph.complex:
            return [adjoint]
        return [self.chain.inside_gate(op, adjoint) for op in (table.real, table.imaginary)]

    def _of_reduction(
        self, number: int, taken: set[int]
    ) -> tuple[list[tuple[int, int, Edge]], list[ArrayAdjoint]]:
        """Differentiate a loop for a unit adjoint, so that value and slopes share one pass.

        A complex loop gets the adjoints 1 and i, as parts 0 and 1.
        """
        graph = self.graph
        index, (c, body) = graph.nodes[number][1]
        if body not in self.active:
            return [], []
        weight = graph.mul((c, 0), body_weight(graph, number))
        units = [ONE, graph.number(sympy.I)] if number in graph.complex else [ONE]
        seeds = {part: [graph.mul(unit, weight)] for part, unit in enumerate(units)}
        left, scatters = self._sweep({body: seeds}, index[1], taken)
        slopes = [
            (operand, part, self.chain.sum_over(index, adjoint))
            for operand, adjoints in left.items()
            for part, adjoint in adjoints.items()
        ]
        return slopes, [(part, a, self._enclose(s, index, taken)) for part, a, s in scatters]

    def _enclose(self, scatter: Scatter, index: Edge, taken: set[int]) -> Scatter:
        """Put a scatter inside one more loop, renamed if a loop outside has the same index."""
        graph, loops = self.graph, (index, *scatter.loops)
        if index[1] not in taken:
            return replace(scatter, loops=loops)
        first, last = graph.nodes[index[1]][1]
        fresh = graph.index(first, last, level=len(graph.nodes))
        edges = graph.copy_from(
            graph, [*loops, *scatter.position, scatter.value], {index[1]: fresh}
        )
        return Scatter(tuple(edges[: len(loops)]), tuple(edges[len(loops) : -1]), edges[-1])

    def _of_solve(
        self, number: int, picked: dict[int, dict[int, Edge]]
    ) -> Iterable[tuple[int, int, Edge]]:
        """From A x = b follows: b's adjoint solves the transposed system, and A's is -that * x."""
        graph, chain = self.graph, self.chain
        factor, *right = graph.nodes[number][1]
        _, entries, size = graph.nodes[factor[1]]
        solution = graph.solve(factor, right)
        transposed = graph.factor([entries[k::size] for k in range(size)])
        for row, known in picked.items():
            sides = [known.get(k, ZERO) for k in range(size)]
            condition = chain.anywhere(sides)
            for i, multiplier in enumerate(graph.solve(transposed, sides)):
                gated = graph.select(condition, multiplier, ZERO)
                targets = [(right[i], ONE)]
                targets += [(entries[i * size + k], negate(x)) for k, x in enumerate(solution)]
                for (c, n), weight in targets:
                    if n in self.active:
                        yield n, row, chain.times(gated, graph.mul((c, 0), weight))
