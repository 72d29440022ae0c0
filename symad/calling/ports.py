"""Lower a Function: its arguments and results become the ports of a program."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy

from ..algebra.edges import FALSE, TRUE, Edge
from ..building.built import Built, length_edges
from ..building.results import EntryResult, ScatterResult
from ..codegen.functions import FUNCTIONS
from ..codegen.program import Port, Program, Store
from ..collector import without_collecting
from ..definition import Argument, is_complex
from ..errors import require_scipy
from ..lowering.bounds import Bounds
from ..lowering.buffers import AdditionList, Buffer
from ..lowering.integers import Int
from ..lowering.nodes import Lowering
from ..structured.arrays import ACCUMULATION, DATA, LENGTH


class Lowered(NamedTuple):
    program: Program
    # What each of the program's faults is about: a data array, or None for a sum's limits.
    faults: list[sympy.IndexedBase | None]


@without_collecting
def lower(arguments: Sequence[Argument], built: Built, lanes: int) -> Lowered:
    """A sparse derivative by a data array is three results: values, offsets, and their count.

    It also adds an argument at the end, for how many the first two have room for.
    """
    program, inputs = Program(), {}
    for port, argument in enumerate(arguments):
        is_paired = any(
            map(is_complex, argument.variables or [argument.array] * (argument.array is not None))
        )
        if argument.array is not None:
            inputs[argument.array] = port, 0
        inputs.update({v: (port, k * (1 + is_paired)) for k, v in enumerate(argument.variables)})
        shape = argument.shape if argument.array is None else None
        program.arguments.append(Port(shape, "D" if is_paired else "d"))

    shapes = {a.array: a.shape for a in arguments if a.array is not None}
    graph: Any = built.graph.fork() if shapes or built.graph.levels else built.graph
    lowering = Lowering(graph, program, lanes)
    lowering.inputs, lowering.shapes = inputs, shapes
    if requirements := _requirements(graph, arguments) if shapes else []:
        lowering.block(requirements)
        program.requirements = [lowering.condition(edge) for edge in requirements]
    about = [None, *shapes] if graph is not built.graph else []
    faults = {array: Bounds(graph, shapes, array).fault(built.guards) for array in about}
    faults = {array: fault for array, fault in faults.items() if fault != FALSE}

    roots, finishes = list(faults.values()), []
    for result in built.results:
        kind = (
            _Entries if isinstance(result, EntryResult) else _Listed if result.is_sparse else _Added
        )
        finishes.append(writer := kind(lowering, arguments, result))
        roots += writer.roots
    lowering.block(roots)
    program.faults = [lowering.condition(fault) for fault in faults.values()]
    for writer in finishes:
        writer.finish()
    ops = {instruction[0] for instruction in program.code}
    if names := sorted(op for op in ops & FUNCTIONS.keys() if FUNCTIONS[op].needs_scipy):
        require_scipy(f"Evaluating {', '.join(names)}")
    return Lowered(program, list(faults))


def _requirements(graph: Any, arguments: Sequence[Argument]) -> list[Edge]:
    """Return what the declared shapes ask of the arrays' lengths. Safe loads rely on it."""
    axes = [
        (a.array, *axis) for a in arguments if a.array is not None for axis in enumerate(a.shape)
    ]
    declared = length_edges(graph, arguments, [length for _, _, length in axes])
    actual = [LENGTH.of(graph, DATA.of(graph, array), axis) for array, axis, _ in axes]
    found = (
        graph.compare("equal", *pair)
        for pair in zip(actual, declared, strict=True)
        if pair[0] != pair[1]
    )
    return [edge for edge in dict.fromkeys(found) if edge != TRUE]


class _Entries:
    def __init__(self, lowering: Lowering, arguments: Sequence[Argument], result: Any) -> None:
        self.lowering, self.is_complex, self.entries = lowering, result.is_complex, result.entries
        if result.is_sparse:
            self.entries = dict(enumerate(result.entries[k] for k in result.stored()))
        self.roots, self.port = list(self.entries.values()), len(lowering.program.results)
        shape = (len(self.entries),) if result.is_sparse else result.shape
        lowering.program.results.append(Port(shape, "D" if result.is_complex else "d"))

    def finish(self) -> None:
        parts, port, is_complex = self.lowering.parts, self.port, self.is_complex
        self.lowering.program.stores += [
            Store(port, k, tuple(parts(edge, is_complex))) for k, edge in self.entries.items()
        ]


class _Added:
    def __init__(self, lowering: Lowering, arguments: Sequence[Argument], result: Any) -> None:
        self.program, graph = lowering.program, lowering.graph
        self.result: ScatterResult = result
        self.port, self.parts = len(self.program.results), 1 + result.is_complex
        lengths = length_edges(graph, arguments, result.shape)
        self.roots = [ACCUMULATION.of(graph, lengths, result.scatters, label=self.port + 1)]
        lowering.targets[self.roots[0][1]] = self.start
        self.add_ports()

    def add_ports(self) -> None:
        self.program.results.append(Port(None, "D" if self.result.is_complex else "d"))

    def start(self, lengths: Sequence[Int]) -> Any:
        size = math.prod(lengths, start=Int.of(self.program, self.parts))
        memory = self.program.effect("result", self.port, size.register)
        self.buffer = Buffer(self.program, memory, lengths, self.parts)
        return self.buffer

    def finish(self) -> None:
        """Make a Hessian exactly symmetric, since its halves were summed in different orders."""
        program, lengths, axes = self.program, self.buffer.lengths, self.result.symmetric_axes
        if not axes:
            return
        count, size = (
            math.prod(own, start=Int.of(program, 1))
            for own in (lengths[:-axes], lengths[-axes // 2 :])
        )
        squares = Buffer(program, self.buffer.memory, [count, size, size], self.parts)
        with (
            program.loop(count.register) as each,
            program.loop(size.register) as rows,
            program.loop(rows.index) as columns,
        ):
            k, i, j = (Int(program, loop.index) for loop in (each, rows, columns))
            squares.write([k, j, i], squares.read(k, i, j))


class _Listed(_Added):
    def add_ports(self) -> None:
        self.room = len(self.program.arguments)
        self.program.arguments.append(Port((), "q"))
        self.program.results += [Port(None), Port(None, "q"), Port(None, "q")]

    def start(self, lengths: Sequence[Int]) -> Any:
        program = self.program
        room = Int(program, program.emit("int_input", self.room)).at_least(0)
        sizes = enumerate([room, room, Int.of(program, 1)], self.port)
        values, offsets, count = (program.effect("result", k, size.register) for k, size in sizes)
        return AdditionList(Buffer(program, values, lengths, self.parts), offsets, count, room)

    def finish(self) -> None:
        """The caller makes a Hessian symmetric, once it has put the list in order."""
