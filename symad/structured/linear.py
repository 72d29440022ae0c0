"""Linear solves and determinants, by LU factors with partial pivoting."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import StructuredOp
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.factors import Factors
from ..lowering.nodes import Lowering
from . import unevaluated
from .parts import PICK, WithParts
from .slopes import WithSlopes


class Factor(StructuredOp):
    """(*entries): the LU factors of a square matrix. Its data is the number of rows."""

    is_seen_through = True

    def of(self, graph: Graph, rows: Collection[Iterable[Edge]]) -> Edge:
        return 1, graph.node(self.name, tuple(entry for row in rows for entry in row), len(rows))

    def forward(self, sweep: Forward, number: int) -> bool:
        """It has no tangent of its own. What uses it looks at the entries."""
        return True

    def lower(self, lowering: Lowering, number: int) -> None:
        """A complex system is the real one of twice its size, with re and im in alternate rows."""
        _, args, size = lowering.graph.nodes[number]
        if number in lowering.graph.complex:
            rows = [[*map(lowering.complex, args[k : k + size])] for k in range(0, len(args), size)]
            entries = [
                part.signed
                for row in rows
                for is_odd in (False, True)
                for z in row
                for part in ((z.im, z.re) if is_odd else (z.re, -z.im))
            ]
            size *= 2
        else:
            entries = [lowering.value(arg) for arg in args]
        lowering.objects[number] = Factors(lowering.program, size, entries)

    def write(self, writer: Any, number: int) -> Any:
        _, args, size = writer.nodes[number]
        return unevaluated.matrix(size, [writer.edge(arg) for arg in args])


class Solve(WithParts):
    """(factor, *b): the x with A x = b."""

    def of(self, graph: Graph, factor: Edge, right: Sequence[Edge]) -> list[Edge]:
        if all(entry == ZERO for entry in right):
            return list(right)
        whole = 1, graph.node(self.name, (factor, *right))
        return [PICK.of(graph, whole, k) for k in range(len(right))]

    def is_part_complex(self, graph: Graph, number: int, position: int) -> bool:
        return number in graph.complex

    def _uses(self, graph: Graph, number: int) -> list[tuple[int, Edge, Edge]]:
        """Return the row of `b - A x` that each operand is in, and its weight there."""
        factor, *right = graph.nodes[number][1]
        _, entries, size = graph.nodes[factor[1]]
        x = [PICK.of(graph, (1, number), k) for k in range(size)]
        uses = [(i, edge, ONE) for i, edge in enumerate(right)]
        return uses + [(k // size, edge, negate(x[k % size])) for k, edge in enumerate(entries)]

    def gated(self, sweep: Forward | Reverse, factor: Edge, sides: list[Edge]) -> list[Edge]:
        condition, graph = sweep.chain.anywhere(sides), sweep.graph
        solution = self.of(graph, factor, [sweep.chain.bare(side) for side in sides])
        return [graph.select(condition, x, ZERO) for x in solution]

    def forward(self, sweep: Forward, number: int) -> list[Tangents]:
        """From A x = b follows A dx = db - dA x, which reuses the factors of A."""
        chain, (factor, *right) = sweep.chain, sweep.graph.nodes[number][1]
        changes: dict[int, list[list[Edge]]] = {}
        for row, edge, weight in self._uses(sweep.graph, number):
            for j, tangent in sweep.tangents(edge).items():
                if j not in changes:
                    changes[j] = [[] for _ in right]
                changes[j][row].append(chain.times(weight, tangent))
        solved = {j: self.gated(sweep, factor, [*map(chain.total, changes[j])]) for j in changes}
        return [{j: x[k] for j, x in solved.items() if x[k][0]} for k in range(len(right))]

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        """The adjoint of b solves the transposed system, and that of A is minus that times x."""
        graph, uses = sweep.graph, self._uses(sweep.graph, number)
        _, entries, size = graph.nodes[graph.nodes[number][1][0][1]]
        transposed = FACTOR.of(graph, [entries[k::size] for k in range(size)])
        for row, known in ((row, dict(pairs)) for row, pairs in received.items()):
            multipliers = self.gated(sweep, transposed, [known.get(k, ZERO) for k in range(size)])
            for i, edge, weight in uses:
                if edge[1] in sweep.active:
                    sweep.send_along(edge, row, sweep.chain.times(multipliers[i], weight))

    def lower(self, lowering: Lowering, number: int) -> None:
        (_, factor), *right = lowering.graph.nodes[number][1]
        sides = [lowering.parts(edge, number in lowering.graph.complex) for edge in right]
        if factor in lowering.graph.complex:
            x = lowering.objects[factor].solve([part for side in sides for part in side])
            lowering.objects[number] = list(zip(x[::2], x[1::2], strict=True))
        else:  # one solve for each part of the right-hand side
            each = [lowering.objects[factor].solve(b) for b in zip(*sides, strict=True)]
            lowering.objects[number] = list(zip(*each, strict=True))

    def write(self, writer: Any, number: int) -> Any:
        matrix, *right = map(writer.edge, writer.nodes[number][1])
        return unevaluated.Solve(matrix, unevaluated.matrix(len(right), right))

    def write_part(self, whole: Any, position: int) -> Any:
        return MatrixElement(whole, position, 0)


class Determinant(WithSlopes):
    """(factor,), of a real matrix. With "sign" or "log" as its data, that part of it alone."""

    def of(self, graph: Graph, factor: Edge, part: str | None = None) -> Edge:
        return 1, graph.node(self.name, (factor,), part)

    def slopes(self, graph: Graph, number: int, active: Container[int]) -> list[tuple[Edge, Edge]]:
        _, (factor,), part = graph.nodes[number]
        if part == "sign":
            return []
        (_, entries, size), scale = graph.nodes[factor[1]], ONE if part else (1, number)
        units = ([ONE if k == i else ZERO for k in range(size)] for i in range(size))
        inverse = (x for unit in units for x in SOLVE.of(graph, factor, unit))
        pairs = zip(entries, inverse, strict=True)
        return [(entry, graph.mul(scale, x)) for entry, x in pairs if entry[1] in active]

    def lower(self, lowering: Lowering, number: int) -> None:
        _, ((_, factor),), part = lowering.graph.nodes[number]
        lowering.define(number, lowering.objects[factor].determinant(part))

    def write(self, writer: Any, number: int) -> Any:
        return sympy.Determinant(writer.edge(writer.nodes[number][1][0]))


FACTOR, SOLVE, DETERMINANT = Factor("factor"), Solve("solve"), Determinant("det")
