"""Arrays that a kernel is given, as arguments or as constants, and the lengths of any array."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED, StructuredOp
from ..codegen.program import Program
from ..constructs.arrays import Constant, length_of
from ..constructs.numbers import Numbers
from ..definition import is_complex
from ..lowering.buffers import Table
from ..lowering.integers import Int, all_of
from ..lowering.nodes import Lowering


class ArrayOp(StructuredOp):
    """Its value is an array. It is lowered to what has the `lengths` and `load` of a Buffer."""

    def lengths(self, graph: Graph, number: int) -> Sequence[Edge] | None:
        """Return its lengths, unless only the kernel's caller knows them."""
        return None

    def called(self, graph: Graph, number: int) -> str:
        """Return how an error message names it."""
        return "an array"

    def element(self, graph: Graph, number: int, subscripts: Sequence[Edge]) -> Edge | None:
        """Return an element that needs no load, or None."""
        return None

    def write_element(self, writer: Any, number: int, subscripts: Sequence[sympy.Expr]) -> Any:
        whole = writer.edge((1, number))
        is_named = isinstance(whole, sympy.IndexedBase)
        return whole[tuple(subscripts)] if is_named else whole.element(subscripts)


def array_op(graph: Graph, array: Edge) -> ArrayOp:
    """Return the op of an array. A call's result or a parameter tells no more than data do."""
    op = STRUCTURED[graph.nodes[array[1]][0]]
    return op if isinstance(op, ArrayOp) else DATA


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

    def load(self, position: Sequence[Int], is_safe: bool = False) -> list[int]:
        program = self.program
        checks = [] if is_safe else list(map(Int.is_within, position, self.lengths))
        offset = sum(map(Int.__mul__, position, self._each_axis("stride")), Int.of(program, 0))
        operands = self.descriptor, all_of(program, checks), offset.register
        return [program.emit("load", part, *operands) for part in range(self.parts)]


class Data(ArrayOp):
    """A data array. Its data is the IndexedBase."""

    is_written_in_place = True

    def of(self, graph: Graph, array: sympy.IndexedBase) -> Edge:
        return 1, graph.node(self.name, (), array, is_complex(array))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, data)

    def called(self, graph: Graph, number: int) -> str:
        return str(graph.nodes[number][2])

    def lower(self, lowering: Lowering, number: int) -> None:
        array = lowering.graph.nodes[number][2]
        descriptor = lowering.emit("array", lowering.inputs[array][0])
        rank, parts = len(lowering.shapes[array]), 1 + is_complex(array)
        lowering.objects[number] = _Described(lowering.program, descriptor, rank, parts)

    def write(self, writer: Any, number: int) -> Any:
        return writer.nodes[number][2]


class Constants(ArrayOp):
    """An array of numbers. Its data is the `Numbers`."""

    is_inert = True

    def of(self, graph: Graph, numbers: Numbers) -> Edge:
        return 1, graph.node(self.name, (), numbers, numbers.values.dtype.kind == "c")

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, data)

    def lengths(self, graph: Graph, number: int) -> Sequence[Edge]:
        return [(length, 0) for length in graph.nodes[number][2].values.shape]

    def called(self, graph: Graph, number: int) -> str:
        return f"a constant array of shape {graph.nodes[number][2].values.shape}"

    def element(self, graph: Graph, number: int, subscripts: Sequence[Edge]) -> Edge | None:
        values = graph.nodes[number][2].values
        pairs = zip(subscripts, values.shape, strict=True)
        if number in graph.complex or any(n or c not in range(size) for (c, n), size in pairs):
            return None
        return graph.number(values[tuple(int(c) for c, _ in subscripts)].item())

    def lower(self, lowering: Lowering, number: int) -> None:
        lowering.objects[number] = Table.of(
            lowering.program, lowering.graph.nodes[number][2].values
        )

    def write(self, writer: Any, number: int) -> Any:
        return Constant.of(details=[writer.nodes[number][2]])


class Length(StructuredOp):
    """(array,): its length along the axis in the data."""

    is_inert = is_integer = is_written_in_place = True

    def of(self, graph: Graph, array: Edge, axis: int) -> Edge:
        known = array_op(graph, array).lengths(graph, array[1])
        return known[axis] if known else (1, graph.node(self.name, (array,), axis, False))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], data)

    def bounds(self, graph: Graph, number: int) -> tuple[Sequence[Edge], Sequence[Edge]]:
        return [(0, 0)], []

    def lower(self, lowering: Lowering, number: int) -> None:
        _, ((_, array),), axis = lowering.graph.nodes[number]
        lowering.define_integer(number, lowering.objects[array].lengths[axis])

    def write(self, writer: Any, number: int) -> Any:
        _, (edge,), axis = writer.nodes[number]
        return sympy.sympify(length_of(writer.edge(edge), axis))


DATA, CONSTANTS, LENGTH = Data("data"), Constants("constants"), Length("length")
