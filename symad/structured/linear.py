"""Linear solves and determinants, by LU factors with partial pivoting."""

from collections.abc import Callable, Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import StructuredOp
from ..codegen.program import Program
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.buffers import Buffer
from ..lowering.integers import Int
from ..lowering.nodes import Lowering
from ..lowering.real import RECIPES, Real
from . import unevaluated
from .parts import PICK, WithParts
from .slopes import WithSlopes

# The planes of a factor's buffer: L and U together, and a 1 for each exchange of two rows.
_ENTRIES, _EXCHANGES = 0, 1


class _Factors:
    """Writes LU as loops. Each lane pivots by itself, so there is no pivot to look up: the pivot's
    row is compared with each row below it in turn, and exchanged with any that is larger."""

    def __init__(self, program: Program, memory: int, size: int) -> None:
        self.program, self.size = program, size
        self.buffer = Buffer(program, memory, [Int.of(program, n) for n in (2, size, size)])

    def _get(self, *position: Int | int) -> Real:
        return Real(self.program, self.buffer.read(*position)[0])

    def _put(self, value: Real, *position: Int | int) -> None:
        self.buffer.write(position, [value.signed])

    @contextmanager
    def _each(self, first: Int | int, count: Int | None = None) -> Iterator[Int]:
        """Loop from `first` to the end of a row, or else for `count` rounds."""
        count = count or Int.of(self.program, self.size) - first
        with self.program.loop(count.register, most_rounds=self.size) as loop:
            yield Int(self.program, loop.index) + first

    def _carrying(self, first: Int | int, start: Real, step: Callable[[Int, Real], Real]) -> Real:
        program, count = self.program, Int.of(self.program, self.size) - first
        with program.loop(count.register, [start.signed], most_rounds=self.size) as loop:
            index, carried = Int(program, loop.index) + first, Real(program, loop.carried[0])
            loop.updates = [step(index, carried).signed]
        return Real(program, loop.finals[0])

    def factor(self) -> list[int]:
        get, put = self._get, self._put
        with self._each(0) as k:
            with self._each(k + 1) as i:
                is_larger = abs(get(_ENTRIES, i, k)) > abs(get(_ENTRIES, k, k))
                put(is_larger.choose(1, 0), _EXCHANGES, k, i)
                with self._each(k, (self.size - k).only_if(is_larger.register)) as j:
                    above, below = get(_ENTRIES, k, j), get(_ENTRIES, i, j)
                    put(below, _ENTRIES, k, j)
                    put(above, _ENTRIES, i, j)
            with self._each(k + 1) as i:
                # A column of zeros leaves a determinant of zero, rather than NaN.
                entry = get(_ENTRIES, i, k)
                put(ratio := entry.equals(0).choose(0, entry / get(_ENTRIES, k, k)), _ENTRIES, i, k)
                with self._each(k + 1) as j:
                    put(
                        ratio.call("fnma", get(_ENTRIES, k, j), get(_ENTRIES, i, j)), _ENTRIES, i, j
                    )
        return []

    def solve(self, right: Sequence[int]) -> list[int]:
        program, get, x = self.program, self._get, Buffer.allocate(self.program, [self.size])

        def entry(i: Int) -> Real:
            return Real(program, x.read(i)[0])

        def eliminate(rows: Any, k: Int, known: Real) -> None:
            x.write([k], [known.signed])
            with rows as i:
                x.write([i], [get(_ENTRIES, i, k).call("fnma", known, entry(i)).signed])

        def exchange(i: Int, held: Real) -> Real:
            is_exchanged, other = get(_EXCHANGES, k, i).equals(1), entry(i)
            x.write([i], [is_exchanged.choose(held, other).signed])
            return is_exchanged.choose(other, held)

        for position, register in enumerate(right):
            x.write([position], [register])
        with self._each(0) as k:
            eliminate(self._each(k + 1), k, self._carrying(k + 1, entry(k), exchange))
        with self._each(0) as done:
            k = self.size - 1 - done
            eliminate(self._each(0, k), k, entry(k) / get(_ENTRIES, k, k))
        return [x.read(position)[0] for position in range(self.size)]

    def determinant(self) -> list[int]:
        return self._signed_product(lambda pivot: pivot)

    def determinant_sign(self) -> list[int]:
        return self._signed_product(RECIPES["sign"])

    def determinant_log(self) -> list[int]:
        def plus_pivot(k: Int, total: Real) -> Real:
            return total + abs(self._get(_ENTRIES, k, k)).call("log")

        return [self._carrying(0, Real(self.program, self.program.constant(0.0)), plus_pivot).signed]

    def _signed_product(self, of_pivot: Callable[[Real], Real]) -> list[int]:
        def times_pivot(k: Int, product: Real) -> Real:
            return self._carrying(
                k + 1,
                product * of_pivot(self._get(_ENTRIES, k, k)),
                lambda i, signed: self._get(_EXCHANGES, k, i).equals(1).choose(-signed, signed),
            )

        return [
            self._carrying(0, Real(self.program, self.program.constant(1.0)), times_pivot).signed
        ]


def _call(
    lowering: Lowering, factor: int, method: Callable[..., list[int]], *right: int
) -> list[int]:
    """Call a method of `_Factors` as a subroutine, of which there is one for each size."""
    program, (memory, size) = lowering.program, lowering.objects[factor]

    def write(memory: int, *right: int) -> list[int]:
        return method(_Factors(program, memory, size), *[right] * bool(right))

    return program.call((method, size), write, [memory, *right])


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
        buffer = Buffer.allocate(lowering.program, [2 * size * size])
        for position, entry in enumerate(entries):
            buffer.write([position], [entry])
        lowering.objects[number] = buffer.memory, size
        _call(lowering, number, _Factors.factor)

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
            x = _call(lowering, factor, _Factors.solve, *(part for side in sides for part in side))
            lowering.objects[number] = list(zip(x[::2], x[1::2], strict=True))
        else:  # one solve for each part of the right-hand side
            each = [_call(lowering, factor, _Factors.solve, *b) for b in zip(*sides, strict=True)]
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
        methods = {"sign": _Factors.determinant_sign, "log": _Factors.determinant_log}
        lowering.define(number, _call(lowering, factor, methods.get(part, _Factors.determinant)))

    def write(self, writer: Any, number: int) -> Any:
        return sympy.Determinant(writer.edge(writer.nodes[number][1][0]))


FACTOR, SOLVE, DETERMINANT = Factor("factor"), Solve("solve"), Determinant("det")
