"""Lay a function's arguments and results out as the ports of a program."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import NamedTuple

import sympy

from ..algebra.graph import FALSE, ZERO, Edge, Graph
from ..built import Built
from ..codegen.functions import FUNCTIONS
from ..codegen.program import Accumulator, Port, Program, Scatter, Store
from ..collector import collector_paused
from ..definition import Argument, is_complex
from ..derivatives.result import Result
from ..errors import UnsupportedError
from ..reading.build import translator
from .bounds import Bounds
from .nodes import Lowering


class Lowered(NamedTuple):
    program: Program
    # What each of the program's faults is about: a data array, or None for a sum's limits.
    faults: list[sympy.IndexedBase | None]


def column_major(result: Result) -> list[int]:
    """Return the positions of a sparse result's entries, in the order that they are stored."""
    rows, columns = result.shape
    return sorted(result.entries, key=lambda k: k % columns * rows + k // columns)


@collector_paused()
def lower(arguments: Sequence[Argument], built: Built) -> Lowered:
    """Results that scatter come last among the program's arguments, as accumulators."""
    program, inputs = Program([], []), {}
    for port, argument in enumerate(arguments):
        if argument.array is not None:
            inputs[argument.array] = port, 0
            program.arguments.append(Port(()))
            continue
        is_paired = any(map(is_complex, argument.variables))
        inputs.update({v: (port, k * (1 + is_paired)) for k, v in enumerate(argument.variables)})
        program.arguments.append(Port(argument.shape, is_paired))

    graph = built.graph
    shapes = {a.array: a.shape for a in arguments if a.array is not None}
    if has_data := bool(shapes) or "index" in graph.ops:
        graph = graph.fork()
        graph.is_strict = True
    bounds = Bounds(graph, shapes)
    faults = {array: bounds.fault(built.guards, array) for array in [None, *shapes] if has_data}
    faults = {array: fault for array, fault in faults.items() if fault != FALSE}
    layouts = [_layout(graph, arguments, r) for r in built.results if r.scatters is not None]

    lowering = Lowering(graph, program, inputs, bounds.is_safe)
    edges = [edge for result in built.results for edge in result.edges()]
    lowering.lower([*edges, *faults.values(), *(edge for layout in layouts for edge in layout)])
    program.faults = [lowering.condition(fault) for fault in faults.values()]
    for result in built.results:
        if result.scatters is None:
            _store(lowering, result)
        else:
            _scatter(lowering, result, *layouts.pop(0))
    _require_scipy(program)
    return Lowered(program, list(faults))


def _parts(lowering: Lowering, result: Result, edge: Edge) -> tuple[int, ...]:
    if not result.is_complex:
        return (lowering.value(edge),)
    z = lowering.complex(edge)
    return z.re.plain, z.im.plain


def _store(lowering: Lowering, result: Result) -> None:
    program, entries = lowering.program, result.entries
    if result.is_sparse:
        entries = dict(enumerate(entries[k] for k in column_major(result)))
    port = len(program.results)
    program.results.append(
        Port((len(entries),) if result.is_sparse else result.shape, result.is_complex)
    )
    program.stores += [Store(port, k, _parts(lowering, result, e)) for k, e in entries.items()]


def _layout(graph: Graph, arguments: Sequence[Argument], result: Result) -> list[Edge]:
    """Return a result's size, then each scatter's offset, all counted in doubles."""
    t = translator(graph, arguments)
    lengths = [t.read(sympy.sympify(length)) for length in (*result.shape, 1 + result.is_complex)]
    edges = [graph.product(lengths, [1] * len(lengths))]
    for scatter in result.scatters or ():
        offset = ZERO
        for index, length in zip((*scatter.position, ZERO), lengths, strict=True):
            offset = graph.add([graph.mul(offset, length), index])
        edges.append(offset)
    return edges


def _scatter(lowering: Lowering, result: Result, size: Edge, *offsets: Edge) -> None:
    program, total = lowering.program, lowering.real(size)
    accumulator = len(program.accumulators)
    program.accumulators.append(
        Accumulator(len(program.arguments), None if result.is_sparse else total.plain)
    )
    program.arguments.append(Port(()))
    for scatter, edge in zip(result.scatters or (), offsets, strict=True):
        loops = tuple(map(lowering.value, scatter.loops))
        for k, value in enumerate(_parts(lowering, result, scatter.value)):
            offset = lowering.real(edge) + k
            is_valid = offset.like(0).call("less_equal", offset) & (offset < total)
            program.scatters.append(
                Scatter(accumulator, loops, offset.plain, value, is_valid.plain)
            )


def _require_scipy(program: Program) -> None:
    ops = {instruction[0] for instruction in program.code}
    if names := sorted(op for op in ops & FUNCTIONS.keys() if FUNCTIONS[op].needs_scipy):
        require_scipy(f"Evaluating {', '.join(names)}")


def require_scipy(what: str) -> None:
    if find_spec("scipy") is None:
        raise UnsupportedError(f"{what} needs SciPy. Install it with `pip install scipy`.")
