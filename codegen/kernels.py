"""Build the two kinds of kernel from a program.

    point(arguments, results, unused) -> status    each port is a pointer to packed doubles
    batch(frame, start, stop) -> status            a point in each lane; at least one full vector

LLVM's time grows faster than the size of a function, so a long kernel is a series of parts, which
pass values through a workspace.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from . import loops
from .emitter import Emitter, Unit, Workspace
from .functions import FUNCTIONS
from .ir import DOUBLE, INT, POINTER, Builder, Module, Value, select
from .program import Program, Scatter, Store
from .progress import track
from .runtime import system
from .runtime.layout import CACHE_LINE, PACKED, STREAMED, UNIFORM, Rows
from .schedule import Loop, Pack, Step, defines, reads, schedule

# In instructions. Small parts compile several times sooner than large ones, and run no slower.
_MOST_WHOLE, _PART_SIZE, _ROUTINE_SIZE = 1500, 250, 8
# The hardware follows only a few streams through memory. With more, each row is fetched ahead.
_MOST_STREAMS, _AHEAD = 12, 192


def _zeros(program: Program) -> tuple[list[int], list[Store]]:
    """Return the results that are cleared whole, and stores for the few zeros of the others."""
    counts = Counter(store.result for store in program.stores)
    sizes = [math.prod(port.shape) for port in program.results]
    cleared = program.mostly_zero()
    stored = {store[:2] for store in program.stores}
    return cleared, [
        Store(k, element, ())
        for k, size in enumerate(sizes)
        if k not in cleared and counts[k] < size
        for element in range(size)
        if (k, element) not in stored
    ]


def _cut(unit: Unit, steps: Sequence[Step]) -> list[list[Step]]:
    parts: list[list[Step]] = [[]]
    size = 0
    for step in steps:
        if size > _PART_SIZE * len(parts):
            parts.append([])
        parts[-1].append(step)
        op = next((unit.program.code[register][0] for register in defines(step)), "")
        size += _ROUTINE_SIZE if op in FUNCTIONS and op not in unit.called else 1
    return parts if size > _MOST_WHOLE else [list(steps)]


class _Kernel:
    """Emits steps. `shape` says how to reach arguments and results from a function's parameters."""

    def __init__(self, unit: Unit, read: Callable[..., Value], write: Callable[..., None]) -> None:
        self.unit, self.read, self.write = unit, read, write
        self.workspace = Workspace()

    def emitter(self, b: Builder, context: Sequence[Value]) -> Emitter:
        memory = context[-1]
        return Emitter(
            self.unit, b, partial(self.read, *context[:-1]), memory, (self.workspace, memory)
        )

    def emit(self, e: Emitter, context: Sequence[Value], steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Store):
                is_complex = self.unit.program.results[step.result].is_complex
                parts = [e[r] for r in step.parts] or [e.b.value(0.0)] * (1 + is_complex)
                self.write(*context[:-1], step, parts)
            elif isinstance(step, Pack):
                e.compute_together(step.registers)
            elif isinstance(step, Loop):
                loops.emit_loop(e, step, context[0])
            elif isinstance(step, Scatter) or e.code[step][0] == "load":
                loops.outside_loops(e, step)
            else:
                e.compute(step)

    def emit_in_parts(
        self, e: Emitter, context: Sequence[Value], steps: Sequence[Step], kept: Sequence[int] = ()
    ) -> None:
        """Emit steps here if they are few, and else call parts. `kept` is needed afterwards."""
        unit, program = self.unit, self.unit.program
        parts = _cut(unit, steps)
        if len(parts) == 1:
            self.emit(e, context, steps)
            return
        last_use = {r: k for k, part in enumerate(parts) for s in part for r in reads(program, s)}
        last_use |= dict.fromkeys(kept, len(parts))
        for register in last_use.keys() & e.values.keys():
            e.export(register)
        expiring: list[list[int]] = [[] for _ in range(len(parts) + 1)]
        for k, part in enumerate(track(parts, "writing code", least=30)):
            name = f"part{len(unit.module.functions)}"
            b = unit.module.function(name, INT, [value.kind for value in context])
            inner = self.emitter(b, b.parameters)
            for step in part:
                self.emit(inner, b.parameters, [step])
                for register in defines(step):
                    if last_use.get(register, k) > k:
                        inner.export(register)
                        expiring[last_use[register]].append(register)
            b.finish(0)
            for register in expiring[k]:
                if register in unit.slots:
                    word, _, width = unit.slots.pop(register)
                    self.workspace.give_back(word, width)
            status = e.b.call(b, *context)
            e.b.finish_if(status.ne(0), status)


def point_kernel(module: Module, program: Program, width: int, arrays: dict) -> None:
    """Define `point`. Its loops over data are `width` lanes wide."""

    def write(_: Value, results: Value, store: Store, parts: Sequence[Value]) -> None:
        start = results.at(store.result).load(POINTER, is_constant=True)
        for k, part in enumerate(parts):
            start.at(len(parts) * store.element + k).store(part)

    def read(arguments: Value, _: Value, port: int, offset: int) -> Value:
        return loops.point_input(arguments, port, offset)

    kernel = _Kernel(Unit(module, program, width, arrays), read, write)
    b = module.function("point.body", INT, [POINTER] * 4)
    arguments, results, _, memory = b.parameters
    context = arguments, results, memory
    cleared, zeros = _zeros(program)
    for k in cleared:
        port = program.results[k]
        system.clear(results.at(k).load(POINTER), 8 * port.doubles)
    e = kernel.emitter(b, context)
    sizes = [accumulator.size for accumulator in program.accumulators if accumulator.size]
    kernel.emit_in_parts(e, context, [*schedule(program, width), *zeros], [*program.faults, *sizes])
    for position, fault in enumerate(program.faults):
        b.finish_if(e[fault], position + 1)
    b.finish(0)
    kernel.workspace.provide(b, "point")


def batch_kernel(module: Module, program: Program, width: int, layouts: Sequence[int]) -> None:
    """Define `batch`, for these layouts of the arguments and then of the results."""
    first_result = len(program.arguments)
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

    kernel = _Kernel(Unit(module, program, width), read, write)
    b = module.function("batch.body", INT, [POINTER, INT, INT, POINTER])
    frame, start, stop, memory = b.parameters
    _, zeros = _zeros(program)  # the entry point clears the other results
    once, each = _hoist(program, schedule(program), layouts)
    e = kernel.emitter(b, (frame, start, memory))
    needed = sorted({r for step in each for r in reads(program, step)} & set(once))
    kernel.emit_in_parts(e, (frame, start, memory), once, needed)
    for register in needed:
        e[register]  # read once, ahead of the loop
    skew = 0 if STREAMED in layouts else _skew(program, frame, start, stop)
    with b.loop(start - skew, stop, width) as points:
        # The first and last vectors overlap their neighbours, and write the same bits there again.
        point = select(points.index > stop - width, stop - width, points.index)
        point = select(point < start, start, point)
        e.read_input = partial(read, frame, point)
        kernel.emit_in_parts(e, (frame, point, memory), [*each, *zeros])
    if STREAMED in layouts:
        b.statement("fence seq_cst")
    b.finish(0)
    kernel.workspace.provide(b, "batch")


def _skew(program: Program, frame: Value, start: Value, stop: Value) -> Value | int:
    """Return how many points to step back so that stores to the largest result are aligned."""
    if not program.results:
        return 0
    k, port = max(enumerate(program.results), key=lambda item: math.prod(item[1].shape))
    size = 8 * (1 + port.is_complex)
    address = Rows(frame, len(program.arguments) + k).row(0).cast("ptrtoint", INT) + start * size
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
