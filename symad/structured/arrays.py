"""Arrays: those that are arguments, those that a kernel adds up, and reading from either."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import Group, StructuredOp
from ..codegen.program import Program
from ..definition import Shape, is_complex
from ..derivatives.chain import Chain
from ..derivatives.forward import ElementTangents, Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.bounds import Bounds
from ..lowering.buffers import Buffer
from ..lowering.integers import Int, all_of
from ..lowering.nodes import Lowering
from ..lowering.passes import Addition
from .indices import INDEX, WHOLE
from .reductions import SUM
from .scatters import Scatter


class _Described(NamedTuple):
    """A data array in a program, with the methods that a `Buffer` has for reading."""

    program: Program
    descriptor: int
    rank: int
    parts: int

    def _each_axis(self, op: str) -> list[Int]:
        program = self.program
        return [Int(program, program.emit(op, axis, self.descriptor)) for axis in range(self.rank)]

    @property
    def lengths(self) -> list[Int]:
        return self._each_axis("length")

    def load(self, position: Sequence[Int], is_safe: bool) -> list[int]:
        program = self.program
        checks = [] if is_safe else list(map(Int.is_within, position, self.lengths))
        offset = sum(map(Int.__mul__, position, self._each_axis("stride")), Int.of(program, 0))
        operands = self.descriptor, all_of(program, checks), offset.register
        return [program.emit("load", part, *operands) for part in range(self.parts)]


class Data(StructuredOp):
    """A data array. Its data is the IndexedBase."""

    is_written_in_place = True

    def of(self, graph: Graph, array: sympy.IndexedBase) -> Edge:
        return 1, graph.node(self.name, (), array, is_complex(array))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, data)

    def lower(self, lowering: Lowering, number: int) -> None:
        array = lowering.graph.nodes[number][2]
        descriptor = lowering.emit("array", lowering.inputs[array][0])
        rank, parts = len(lowering.shapes[array]), 1 + is_complex(array)
        lowering.objects[number] = _Described(lowering.program, descriptor, rank, parts)

    def write(self, writer: Any, number: int) -> Any:
        return writer.nodes[number][2]


class Constants(StructuredOp):
    """A vector of numbers. Its data is their bytes, as doubles."""

    is_inert = True

    def of(self, graph: Graph, values: Sequence[float]) -> Edge:
        return 1, graph.node(self.name, (), np.array(values, float).tobytes(), False)

    def lower(self, lowering: Lowering, number: int) -> None:
        program, data = lowering.program, lowering.graph.nodes[number][2]
        length = Int.of(program, len(data) // 8)
        lowering.objects[number] = Buffer(program, program.emit("table", data), [length])


class Length(StructuredOp):
    """(array,): its length along the axis in the data."""

    is_inert = is_integer = is_written_in_place = True

    def of(self, graph: Graph, array: Edge, axis: int) -> Edge:
        return 1, graph.node(self.name, (array,), axis, False)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], data)

    def lower(self, lowering: Lowering, number: int) -> None:
        _, ((_, array),), axis = lowering.graph.nodes[number]
        lowering.define_integer(number, lowering.objects[array].lengths[axis])

    def write(self, writer: Any, number: int) -> Any:
        _, (edge,), axis = writer.nodes[number]
        array = writer.edge(edge)
        return sympy.sympify(writer.shapes.get(array, array.shape)[axis])


class Load(StructuredOp):
    """(array, *subscripts): one element. Outside the array it is 0, and a fault."""

    is_written_in_place = True

    def of(self, graph: Graph, array: Edge, subscripts: Sequence[Edge]) -> Edge:
        return 1, graph.node(self.name, (array, *(WHOLE.of(graph, s) for s in subscripts)))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], args[1:])

    def forward(self, sweep: Forward, number: int) -> Tangents:
        (_, array), *subscripts = sweep.graph.nodes[number][1]
        return sweep.known[array].at(subscripts) if array in sweep.known else {}

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        (_, array), *subscripts = sweep.graph.nodes[number][1]
        for row, adjoint in sweep.adjoints(number, received).items():
            sweep.send(array, row, Scatter((), tuple(subscripts), adjoint))

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        graph = bounds.graph
        array, *subscripts = graph.nodes[number][1]
        is_about = bounds.array is not None and graph.nodes[array[1]][2] == bounds.array
        if not is_about or _is_safe(graph, bounds.shapes, number):
            return found
        for axis, subscript in enumerate(subscripts):
            is_below_end = graph.compare("less", subscript, LENGTH.of(graph, array, axis))
            found += [graph.compare("less", subscript, ZERO), negate(is_below_end)]
            found += WHOLE.fractions_in(graph, subscript)
        return found

    def lower(self, lowering: Lowering, number: int) -> None:
        (_, array), *subscripts = lowering.graph.nodes[number][1]
        position = [lowering.integer(subscript) for subscript in subscripts]
        is_safe = _is_safe(lowering.graph, lowering.shapes, number)
        lowering.define(number, lowering.objects[array].load(position, is_safe))

    def write(self, writer: Any, number: int) -> Any:
        array, *subscripts = map(writer.edge, writer.nodes[number][1])
        return array[tuple(subscripts)]


def _is_safe(graph: Graph, shapes: Mapping[sympy.IndexedBase, Shape], load: int) -> bool:
    """Return whether the declared shapes keep a load in range at every value of its indices."""

    def shifted(edge: Edge) -> tuple[Edge, float]:
        """Split an edge into a part that varies and a constant."""
        op, args, _ = graph.nodes[edge[1]]
        if op == "add" and len(args) == 2 and not args[0][1]:
            return (edge[0] * args[1][0], args[1][1]), edge[0] * args[0][0]
        return (edge, 0) if edge[1] else (ZERO, edge[0])

    def declared(array: Edge) -> Shape | None:
        op, _, data = graph.nodes[array[1]]
        return shapes[data] if op == DATA.name else None

    def is_inside(subscript: Edge, length: int | sympy.Expr) -> bool:
        (c, n), shift = shifted(subscript)
        op, limits, _ = graph.nodes[n]
        if (c, op) != (1, INDEX.name) or limits[0][1]:
            return False
        (d, m), last = shifted(limits[1])
        op, args, axis = graph.nodes[m]
        if m and ((d, op) != (1, LENGTH.name) or declared(args[0]) is None):
            return False
        slack = sympy.sympify(length - (declared(args[0])[axis] if m else 0))  # type: ignore[index]
        return limits[0][0] + shift >= 0 and slack.is_Integer and bool(last + shift < slack)

    array, *subscripts = graph.nodes[load][1]
    shape = declared(array)
    return shape is not None and all(map(is_inside, subscripts, shape))


class Accumulation(StructuredOp):
    """(*lengths, *each scatter's edges): an array of zeros with scatters added to it.

    Its data is a label that keeps equal results apart, its rank, and how many loops each scatter
    has. Its derivatives are of this form too.
    """

    is_loop = True

    def of(
        self, graph: Graph, lengths: Sequence[Edge], scatters: Sequence[Scatter], label: int = 0
    ) -> Edge:
        whole = [
            replace(s, position=tuple(WHOLE.of(graph, p) for p in s.position)) for s in scatters
        ]
        args = (*(WHOLE.of(graph, n) for n in lengths), *(e for s in whole for e in s.edges))
        return 1, graph.node(
            self.name, args, (label, len(lengths), *(len(s.loops) for s in scatters))
        )

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, *self._read(args, data), data[0])

    def gated(
        self, chain: Chain, lengths: Sequence[Edge], scatters: Sequence[Scatter]
    ) -> Callable[[Sequence[Edge]], Edge]:
        """Return a function that reads an array of derivatives. Their gates go through it."""
        graph, flags = chain.graph, [chain.flag(scatter.value) for scatter in scatters]
        values = self.of(graph, lengths, scatters)
        if not any(flags):
            return lambda position: LOAD.of(graph, values, position)
        marks = [replace(s, value=flag or ONE) for s, flag in zip(scatters, flags, strict=True)]
        counts = self.of(graph, lengths, marks)
        return lambda at: chain.flagged(LOAD.of(graph, values, at), LOAD.of(graph, counts, at))

    def _read(self, args: Sequence[Edge], data: Any) -> tuple[Sequence[Edge], list[Scatter]]:
        (_, rank, *depths), rest = data, iter(args[data[1] :])
        forms = (Scatter((ZERO,) * depth, (ZERO,) * rank, ZERO) for depth in depths)
        return args[:rank], [form.with_edges(rest) for form in forms]

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        lengths, scatters = self._read(args, data)
        return [((), lengths), *(([n for _, n in s.loops], s.edges) for s in scatters)]

    def forward(self, sweep: Forward, number: int) -> ElementTangents | None:
        lengths, scatters = self._read(*sweep.graph.nodes[number][1:])
        changes: dict[int, list[Scatter]] = {}
        for scatter in scatters:
            for j, tangent in sweep.tangents(scatter.value).items():
                changes.setdefault(j, []).append(replace(scatter, value=tangent))
        arrays = {j: self.gated(sweep.chain, lengths, own) for j, own in changes.items()}
        if not arrays:
            return None
        return ElementTangents(list(arrays), lambda at: {j: read(at) for j, read in arrays.items()})

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        lengths, scatters = self._read(*sweep.graph.nodes[number][1:])
        adjoints = {row: self.gated(sweep.chain, lengths, own) for row, own in received.items()}
        for written in scatters:
            if (scatter := written.apart_from(sweep.graph, sweep.enclosing)) is not written:
                sweep.activate([scatter.value])
            starts = [
                (scatter.value, row, read(scatter.position)) for row, read in adjoints.items()
            ]
            if not scatter.loops:
                for start in starts:
                    sweep.send_along(*start)
                continue
            left = sweep.within([n for _, n in scatter.loops], starts)
            for sent in SUM.leaving(sweep, scatter.loops, left):
                sweep.send(*sent)

    def lower(self, lowering: Lowering, number: int) -> None:
        edges, scatters = self._read(*lowering.graph.nodes[number][1:])
        lengths = [lowering.integer(edge) for edge in edges]
        if number in lowering.targets:
            target = lowering.targets[number](lengths)
        else:
            parts = 1 + (number in lowering.graph.complex)
            target = Buffer.allocate(lowering.program, lengths, parts, is_cleared=True)
        lowering.objects[number] = target
        lowering.jobs += [Addition(target, s.loops, s.position, s.value) for s in scatters]


DATA, LENGTH, LOAD = Data("data"), Length("length"), Load("load")
ACCUMULATION = Accumulation("accumulation")
CONSTANTS = Constants("constants")
