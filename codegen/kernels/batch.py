"""The kernel for a batch, with a point in each lane."""

from collections.abc import Mapping, Sequence

from ..functions import FUNCTIONS
from ..ir import DOUBLE, INT, POINTER, Module, Value, at_least, at_most, select
from ..ir.pipeline import pipelined_loop
from ..program import Block, Loop, Program, Store
from ..program.liveness import pruned
from ..program.statements import written
from .abi import CACHE_LINE, PACKED, STREAMED, UNIFORM, ArrayLayout, Descriptor, Rows
from .control import cut, defines, emit_block, reads, releasing, with_stores
from .emitter import FREE, Emitter, Lanes, Place, Unit
from .ordering import ordered
from .outcome import check_faults, check_requirements, zero_stores
from .primitives import PRIMITIVES

# The hardware follows only a few streams through memory. With more, each row is fetched ahead.
_MOST_STREAMS, _AHEAD = 12, 192
# A streamed row gets whole cache lines. With more rows than this, memory wants two at a time.
_MOST_SINGLE_LINES = 100


class _Frame:
    """The place is the frame, and the number of the point in the first lane."""

    def __init__(self, program: Program, layouts: Sequence[int], width: int) -> None:
        self.program, self.layouts, self.width = program, layouts, width
        inputs = (program.code[r] for r in program.body if isinstance(r, int))
        rows_read = sum(op == "input" and layouts[port[0]] == PACKED for op, *port in inputs)
        self.is_prefetched = rows_read + len(program.stores) > _MOST_STREAMS

    def _fetch_ahead(self, address: Value, size: int, *, to_write: bool) -> None:
        for offset in range(_AHEAD, _AHEAD + size, CACHE_LINE) if self.is_prefetched else ():
            address.at(offset, "i8").prefetch(to_write=to_write)

    def descriptor(self, place: Place, port: int) -> Descriptor:
        return Descriptor(Rows(place[0], port).words)

    def result(self, place: Place, number: int) -> None:
        return None

    def read(self, place: Place, port: int, offset: int, kind: str) -> Value:
        (frame, point), width, layout = place, self.width, self.layouts[port]
        rows, is_complex = Rows(frame, port), self.program.arguments[port].is_complex
        element, part = divmod(offset, 1 + is_complex)
        row = rows.row(element)
        if layout == UNIFORM:
            return row.at(part).load(kind)
        if layout == PACKED and not is_complex:
            self._fetch_ahead(row.at(point), 8 * width, to_write=False)
            return row.at(point).load(kind, width)
        if layout == PACKED and width > 1:
            pairs = row.at(2 * point).load(kind, 2 * width)
            return pairs.shuffle(pairs, range(part, 2 * width, 2))
        value = frame.builder.undefined(kind, width)
        for lane in range(width):
            address = row.at((point + lane) * rows.point_stride, "i8").at(part)
            value = value.with_lane(lane, address.load(kind))
            if lane % 4 == 0:
                address.at(4 * width * rows.point_stride, "i8").prefetch()
        return value

    def store(self, place: Place, store: Store, parts: Sequence[Value]) -> None:
        self.write(place, store.result, store.element, parts)

    def write(
        self, place: Place, result: int, element: Value | int, parts: Sequence[Value]
    ) -> None:
        (frame, point), width, port = place, self.width, len(self.program.arguments) + result
        address = Rows(frame, port).row(element).at(len(parts) * point)
        real, *imaginary = (part.splat(width) for part in parts)
        if imaginary and width > 1:
            real = real.shuffle(imaginary[0], [k // 2 + k % 2 * width for k in range(2 * width)])
        elif imaginary:
            address.at(1).store(imaginary[0])
        if self.layouts[port] == STREAMED:
            address.stream(real)
        else:
            self._fetch_ahead(address, 8 * real.width, to_write=True)
            address.store(real)


def batch_kernel(
    module: Module,
    program: Program,
    arrays: Mapping[int, ArrayLayout],
    width: int,
    layouts: Sequence[int],
) -> None:
    """Define `batch`, for these layouts of the arguments and then of the results."""
    program = pruned(program)
    if STREAMED in layouts:
        width = CACHE_LINE // 8 * (1 if len(program.stores) <= _MOST_SINGLE_LINES else 2)
    ports = _Frame(program, layouts, width)
    b = module.function("batch", INT, [POINTER, INT, INT, POINTER])
    frame, start, stop, workspace = b.parameters
    unit = Unit(module, program, arrays, ports)
    e = Emitter.of_function(unit, b, [frame, start, workspace], Lanes())
    body = check_requirements(e)
    varying = {
        r
        for r, (op, *port) in enumerate(program.code)
        if op == "input" and layouts[port[0]] != UNIFORM
    }
    once, each = _hoist(unit, body, varying)
    is_pipelined = _is_inline(program, each) and len(cut(unit, [*each, *program.stores])) == 1
    steps = with_stores(each if is_pipelined else ordered(program, each, 1), program.stores)
    steps += zero_stores(program)  # the entry point clears the other results
    results = [r for r in body if isinstance(r, int) and program.code[r][0] == "result"]
    kept = [*program.faults, *results, *(program.code[r][-1] for r in results)]
    needed = {register for step in steps for register in reads(unit, step)}.union(kept)
    needed.intersection_update(register for step in once for register in defines(step))
    lanes = Lanes(width, unit.widths.spread(each, varying))

    def vector(index: Value) -> None:
        # The first and last vectors overlap their neighbours, and write the same bits there again.
        e.place = frame, at_least(at_most(index, stop - width), start)
        with releasing(e, each):
            emit_block(e, steps, kept)
            for register in results:
                _copy_out(e, ports, register)
        check_faults(e)

    with releasing(e, once):
        emit_block(e, once, needed)
        for register in sorted(needed):
            e[register]  # read once, ahead of the loop
        e.lanes = lanes
        # Aligning costs one more vector, which is too dear where each is a whole iteration.
        is_skewed = STREAMED not in layouts and program.vectors_at_once == 1
        skew = _skew(program, frame, start, stop) if is_skewed else 0
        if is_pipelined:
            pipelined_loop(b, start - skew, stop, width, vector)
        else:
            with b.loop(start - skew, stop, width) as points:
                vector(points.index)
    if STREAMED in layouts:
        b.statement("fence", "fence seq_cst")
    e.finish()


def _copy_out(e: Emitter, ports: _Frame, buffer: int) -> None:
    """Copy a result of run-time size from its buffer to its rows."""
    *_, number, size = e.code[buffer]
    count, width = 1 + ports.program.results[number].is_complex, e.width_of(buffer)
    with e.b.loop(0, e.most(size) / count) as elements:
        first = e[buffer].at(elements.index * (count * width))
        parts = [first.at(k * width).load(DOUBLE, width) for k in range(count)]
        ports.write(e.place, number, elements.index, parts)


def _is_inline(program: Program, block: Block) -> bool:
    """Return whether a vector of points is straight-line arithmetic that cannot fail."""
    usual = (s for s in block if not (isinstance(s, Loop) and s.is_rare))
    ops = {program.code[s][0] if isinstance(s, int) else None for s in usual} - FREE
    is_sized = all(port.shape is not None for port in program.results)
    return is_sized and not program.faults and all(
        op in PRIMITIVES or (op in FUNCTIONS and FUNCTIONS[op].is_inline) for op in ops
    )  # fmt: skip


def _skew(program: Program, frame: Value, start: Value, stop: Value) -> Value | int:
    """Return how many points to step back so that stores to the largest result are aligned."""
    if not program.results:
        return 0
    k, port = max(enumerate(program.results), key=lambda item: item[1].size)
    size = 8 * (1 + port.is_complex)
    address = Rows(frame, len(program.arguments) + k).start.cast("ptrtoint", INT) + start * size
    return select(stop - start < 128, 0, (address & (CACHE_LINE - 1)) / size)


def _hoist(unit: Unit, block: Block, varying: set[int]) -> tuple[Block, Block]:
    """Separate what is the same at every point from what is not."""
    code, tainted = unit.program.code, set(varying)

    moved: set[int] = set()
    while True:
        is_settled = True
        for k, step in enumerate(block):
            if k not in moved and not tainted.isdisjoint([*reads(unit, step), *defines(step)]):
                moved.add(k)
                tainted.update(defines(step))
                # What came before may have used a buffer that turns out to vary.
                buffers = written(code, step)
                is_settled &= tainted.issuperset(buffers)
                tainted.update(buffers)
        if is_settled:
            once = [step for k, step in enumerate(block) if k not in moved]
            return once, [block[k] for k in sorted(moved)]
