"""The kernel for a batch, with a point in each lane."""

import math
from collections.abc import Sequence
from functools import partial

from ..emitter import FREE, Unit
from ..functions import FUNCTIONS
from ..ir import DOUBLE, INT, POINTER, Module, Value, at_least, at_most, select
from ..ir.pipeline import pipelined_loop
from ..program import PRIMITIVES, Program, Store
from ..runtime.layout import CACHE_LINE, PACKED, STREAMED, UNIFORM, Rows
from ..schedule import Step, reads, schedule
from .parts import Kernel, cut, zero_stores

# The hardware follows only a few streams through memory. With more, each row is fetched ahead.
_MOST_STREAMS, _AHEAD = 12, 192
# A streamed row gets whole cache lines. With more rows than this, memory wants two at a time.
_MOST_SINGLE_LINES = 100


def batch_kernel(module: Module, program: Program, width: int, layouts: Sequence[int]) -> None:
    """Define `batch`, for these layouts of the arguments and then of the results."""
    first_result = len(program.arguments)
    if STREAMED in layouts:
        width = CACHE_LINE // 8 * (1 if len(program.stores) <= _MOST_SINGLE_LINES else 2)
    rows_read = sum(op == "input" and layouts[port[0]] == PACKED for op, *port in program.code)

    def fetch_ahead(address: Value, size: int, *, to_write: bool) -> None:
        if rows_read + len(program.stores) > _MOST_STREAMS:
            for offset in range(_AHEAD, _AHEAD + size, CACHE_LINE):
                address.at(offset, "i8").prefetch(to_write=to_write)

    def read(frame: Value, point: Value, port: int, offset: int) -> Value:
        rows, is_complex = Rows(frame, port), program.arguments[port].is_complex
        element, part = divmod(offset, 1 + is_complex)
        row = rows.row(element)
        if layouts[port] == UNIFORM:
            return row.at(part).load(DOUBLE)
        if layouts[port] == PACKED and not is_complex:
            fetch_ahead(row.at(point), 8 * width, to_write=False)
            return row.at(point).load(DOUBLE, width)
        if layouts[port] == PACKED and width > 1:
            pairs = row.at(2 * point).load(DOUBLE, 2 * width)
            return pairs.shuffle(pairs, range(part, 2 * width, 2))
        value = Value(frame.builder, "poison", DOUBLE, width)
        for lane in range(width):
            address = row.at((point + lane) * rows.point_stride, "i8").at(part)
            value = value.with_lane(lane, address.load(DOUBLE))
            if lane % 4 == 0:
                address.at(4 * width * rows.point_stride, "i8").prefetch()
        return value

    def write(frame: Value, point: Value, store: Store, parts: Sequence[Value]) -> None:
        address = Rows(frame, first_result + store.result).row(store.element).at(len(parts) * point)
        real, *imaginary = (part.splat(width) for part in parts)
        if imaginary and width > 1:
            real = real.shuffle(imaginary[0], [k // 2 + k % 2 * width for k in range(2 * width)])
        elif imaginary:
            address.at(1).store(imaginary[0])
        if layouts[first_result + store.result] == STREAMED:
            address.stream(real)
        else:
            fetch_ahead(address, 8 * real.width, to_write=True)
            address.store(real)

    kernel = Kernel(Unit(module, program, width), read, write)
    b = module.function("batch.body", INT, [POINTER, INT, INT, POINTER])
    frame, start, stop, memory = b.parameters
    _, zeros = zero_stores(program)  # the entry point clears the other results
    once, each = _hoist(program, schedule(program, is_ordered=False), layouts)
    is_pipelined = len(cut(kernel.unit, each)) == 1 and _is_inline(program, each)
    if not is_pipelined:
        once, each = _hoist(program, schedule(program), layouts)
    e = kernel.emitter(b, (frame, start, memory))
    needed = sorted({r for step in each for r in reads(program, step)} & set(once))
    kernel.emit_in_parts(e, (frame, start, memory), once, needed)
    for register in needed:
        e[register]  # read once, ahead of the loop
    skew = 0 if STREAMED in layouts else _skew(program, frame, start, stop)

    def body(index: Value) -> None:
        # The first and last vectors overlap their neighbours, and write the same bits there again.
        point = at_least(at_most(index, stop - width), start)
        e.read_input = partial(read, frame, point)
        kernel.emit_in_parts(e, (frame, point, memory), [*each, *zeros])

    if is_pipelined:
        pipelined_loop(b, start - skew, stop, width, body)
    else:
        with b.loop(start - skew, stop, width) as points:
            body(points.index)
    if STREAMED in layouts:
        b.statement("fence seq_cst")
    b.finish(0)
    kernel.workspace.provide(b, "batch")


def _is_inline(program: Program, steps: Sequence[Step]) -> bool:
    ops = {program.code[step][0] for step in steps if isinstance(step, int)} - FREE
    return all(op in PRIMITIVES or (op in FUNCTIONS and FUNCTIONS[op].is_inline) for op in ops)


def _skew(program: Program, frame: Value, start: Value, stop: Value) -> Value | int:
    """Return how many points to step back so that stores to the largest result are aligned."""
    if not program.results:
        return 0
    k, port = max(enumerate(program.results), key=lambda item: math.prod(item[1].shape))
    size = 8 * (1 + port.is_complex)
    address = Rows(frame, len(program.arguments) + k).start.cast("ptrtoint", INT) + start * size
    return select(stop - start < 128, 0, (address & (CACHE_LINE - 1)) / size)


def _hoist(
    program: Program, steps: Sequence[Step], layouts: Sequence[int]
) -> tuple[list[int], list[Step]]:
    """Separate what is the same at every point from what is not."""
    once: dict[int, None] = {}
    for step in steps:
        if isinstance(step, int):
            op, *literals = program.code[step]
            is_uniform = op != "input" or layouts[literals[0]] == UNIFORM
            if is_uniform and all(register in once for register in reads(program, step)):
                once[step] = None
    return list(once), [step for step in steps if not (isinstance(step, int) and step in once)]
