"""Lower a Function: its arguments and results become the ports of a program."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy

from ..algebra.edges import FALSE, TRUE, Edge
from ..algebra.structure import STRUCTURED
from ..building.built import Built, declared_lengths
from ..building.results import EntryResult, ScatterResult
from ..building.streamlining import streamlined
from ..codegen.functions import FUNCTIONS
from ..codegen.program import Port, Program, Store
from ..codegen.program.rare import with_rare_work_apart
from ..collector import without_collecting
from ..definition import Argument, is_complex
from ..errors import require_scipy
from ..lowering.bounds import Bounds, Cause, causes
from ..lowering.buffers import AdditionList, Buffer, Places
from ..lowering.integers import Int
from ..lowering.nodes import Lowering
from ..structured.accumulations import ACCUMULATION
from ..structured.arrays import LOAD
from ..structured.data import DATA, LENGTH
from ..structured.scatters import Scatter
from ..structured.terms import term_numbers


class Lowered(NamedTuple):
    program: Program
    causes: list[Cause]  # of each of the program's faults
    hidden: list[Argument]  # data arrays that follow the Function's own arguments


@without_collecting
def lower(
    arguments: Sequence[Argument], built: Built, lanes: int, *, is_listed: bool = False
) -> Lowered:
    """`is_listed` chooses how a sparse result of run-time size is given: `_Listed` or `_Placed`."""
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
    is_structured = bool(shapes or built.graph.ops & STRUCTURED.keys())
    graph: Any = built.graph.fork() if is_structured else built.graph
    lowering = Lowering(graph, program, lanes)
    lowering.inputs, lowering.shapes = inputs, shapes
    if requirements := _requirements(graph, arguments) if shapes else []:
        lowering.block(requirements)
        program.requirements = [lowering.condition(edge) for edge in requirements]
    found = causes(graph, shapes, built.guards) if is_structured else []
    faults = {cause: Bounds(graph, shapes, cause).fault(built.guards) for cause in found}
    faults = {cause: fault for cause, fault in faults.items() if fault != FALSE}
    roots: Any = list(faults.values())
    finishes = []
    for result in built.results:
        kind: Any = (_Listed if is_listed else _Placed) if result.is_sparse else _Added
        finishes.append(
            writer := (_Entries if isinstance(result, EntryResult) else kind)(lowering, result)
        )
        roots += writer.roots
    roots = streamlined(graph, roots) if is_structured else roots
    rest = iter(roots[len(faults) :])
    for writer in finishes:
        writer.take([next(rest) for _ in writer.roots])
    lowering.block(roots)
    program.faults = [lowering.condition(fault) for fault in roots[: len(faults)]]
    for writer in finishes:
        writer.finish()
    ops = {instruction[0] for instruction in program.code}
    program = with_rare_work_apart(program) if "rare" in ops else program
    if names := sorted(op for op in ops & FUNCTIONS.keys() if FUNCTIONS[op].needs_scipy):
        require_scipy(f"Evaluating {', '.join(names)}")
    return Lowered(program, list(faults), [a for w in finishes for a in getattr(w, "hidden", ())])


def _requirements(graph: Any, arguments: Sequence[Argument]) -> list[Edge]:
    """Return what the declared shapes ask of the arrays' lengths. Safe loads rely on it."""
    axes = [
        (a.array, *axis) for a in arguments if a.array is not None for axis in enumerate(a.shape)
    ]
    declared = declared_lengths(graph, arguments, [length for _, _, length in axes])
    actual = [LENGTH.of(graph, DATA.of(graph, array), axis) for array, axis, _ in axes]
    found = (
        graph.compare("equal", *pair)
        for pair in zip(actual, declared, strict=True)
        if pair[0] != pair[1]
    )
    return [edge for edge in dict.fromkeys(found) if edge != TRUE]


class _Entries:
    def __init__(self, lowering: Lowering, result: Any) -> None:
        self.lowering, self.is_complex, self.entries = lowering, result.is_complex, result.entries
        if result.is_sparse:
            self.entries = dict(enumerate(result.entries[k] for k in result.stored()))
        self.roots, self.port = list(self.entries.values()), len(lowering.program.results)
        shape = (len(self.entries),) if result.is_sparse else result.shape
        lowering.program.results.append(Port(shape, "D" if result.is_complex else "d"))

    def take(self, roots: list[Edge]) -> None:
        """Accept the final form of the roots."""
        self.roots = roots

    def finish(self) -> None:
        parts, port, is_complex = self.lowering.parts, self.port, self.is_complex
        self.lowering.program.stores += [
            Store(port, k, tuple(parts(edge, is_complex)))
            for k, edge in zip(self.entries, self.roots, strict=True)
        ]


class _Added:
    def __init__(self, lowering: Lowering, result: ScatterResult) -> None:
        self.lowering, self.program, self.result = lowering, lowering.program, result
        self.port, self.parts = len(self.program.results), 1 + result.is_complex
        lengths, scatters = self.add_ports()
        self.roots = [ACCUMULATION.of(lowering.graph, lengths, scatters, label=self.port + 1)]

    def take(self, roots: list[Edge]) -> None:
        self.lowering.targets[roots[0][1]] = self.start

    def add_ports(self) -> tuple[Sequence[Edge], Sequence[Scatter]]:
        """Return the lengths and the scatters of what is written to them."""
        self.program.results.append(Port(None, "D" if self.result.is_complex else "d"))
        return self.result.lengths, self.result.needed(self.lowering.graph)

    def start(self, lengths: Sequence[Int], is_cleared: bool) -> Any:
        size = math.prod(lengths, start=Int.of(self.program, self.parts))
        memory = self.program.effect("result", int(is_cleared), self.port, size.register)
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
    """Three results: values, offsets and their count. One more argument gives the room for them."""

    def add_ports(self) -> tuple[Sequence[Edge], Sequence[Scatter]]:
        self.room = len(self.program.arguments)
        self.program.arguments.append(Port((), "q"))
        self.program.results += [Port(None), Port(None, "q"), Port(None, "q")]
        return self.result.lengths, self.result.scatters

    def start(self, lengths: Sequence[Int], is_cleared: bool) -> Any:
        program = self.program
        room = Int(program, program.emit("int_input", self.room)).at_least(0)
        values, offsets, count = (
            program.effect("result", int(k == 2), self.port + k, size.register)
            for k, size in enumerate([room, room, Int.of(program, 1)])
        )
        return AdditionList(Buffer(program, values, lengths, self.parts), offsets, count, room)

    def finish(self) -> None:
        """A list has both halves of a Hessian."""


class _Placed(_Added):
    """One result: the stored entries in order, and then terms that were added to some of them.

    Four hidden arguments say how. By its number, each term has its place plus one, or 0 for none.
    The second is as long as the result. The others have pairs of places, (to, from): first terms
    to add, and then entries to copy.
    """

    def add_ports(self) -> tuple[Sequence[Edge], Sequence[Scatter]]:
        (_, terms), lowering, self.hidden = super().add_ports(), self.lowering, []
        graph, self.arrays = lowering.graph, []
        for name, rank in (("places", 1), ("room", 1), ("sums", 2), ("copies", 2)):
            array = sympy.IndexedBase(sympy.Dummy(name))
            shape = tuple(sympy.Dummy(integer=True) for _ in range(rank))
            lowering.inputs[array], lowering.shapes[array] = (len(self.program.arguments), 0), shape
            self.program.arguments.append(Port(None))
            self.hidden.append(Argument(name, shape, array=array))
            self.arrays.append(DATA.of(graph, array))
        places = (LOAD.of(graph, self.arrays[0], [number]) for number in term_numbers(graph, terms))
        return [LENGTH.of(graph, self.arrays[1], 0)], [
            Scatter(term.loops, (graph.add([place, (-1, 0)]),), term.value)
            for term, place in zip(terms, places, strict=True)
        ]

    def start(self, lengths: Sequence[Int], is_cleared: bool) -> Any:
        return Places(**vars(super().start(lengths, False)))

    def finish(self) -> None:
        program = self.program
        for (_, number), is_copied in zip(self.arrays[2:], (False, True), strict=True):
            DATA.lower(self.lowering, number)
            pairs = self.lowering.objects[number]
            with program.loop(pairs.lengths[0].register) as each:
                to, source = (
                    Int(
                        program,
                        program.emit(
                            "to_int",
                            *pairs.load([Int(program, each.index), Int.of(program, k)], True),
                        ),
                    )
                    for k in range(2)
                )
                self.buffer.add([to], self.buffer.read(source), is_copied, True)
