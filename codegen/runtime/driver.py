"""Run a frame of points: with a batch kernel if there is one, and else one point after another."""

from enum import IntEnum

from ..ir import DOUBLE, INT, POINTER, Builder, Module, Value, select
from . import pool, system
from .layout import GRAIN, NO_MEMORY, Plan, PortWord, Rows

# A chunk is long enough to hide the cost of taking it, and short enough to share out evenly.
_CHUNK_NANOSECONDS, _MOST_CHUNKS = 2_500, 100

_STACK_WORDS = 256


class _Batch(IntEnum):
    PLAN = 0
    FRAME = 1
    POINTS = 2
    CHUNK = 3
    KERNEL = 4
    WORDS = 5


def port_words(plan: Value, port: Value) -> Value:
    return plan.at(Plan.PORTS + port * PortWord.END)


def define_run(module: Module) -> Builder:
    """Define `run(plan, frame, points, kernel)`. The kernel may be null."""
    task = _define_task(module, _define_pointwise(module))
    b = module.function("run", INT, [POINTER, POINTER, INT, POINTER])
    plan, frame, points, kernel = b.parameters
    cost = plan.at(Plan.COST).load()
    vectors = _CHUNK_NANOSECONDS * plan.at(Plan.WIDTH).load() / cost / GRAIN + 1
    chunk = select(kernel.eq(0), _CHUNK_NANOSECONDS / cost + 1, vectors * GRAIN)
    batch = b.allocate(_Batch.WORDS)
    for word, value in enumerate([plan, frame, points, chunk, kernel]):
        batch.at(word).store(value)
    tasks = points / chunk
    # Points without a batch kernel may hold loops of any length, and Ctrl-C waits for a task.
    most = select(kernel.eq(0), 1, _MOST_CHUNKS)
    b.finish(pool.parallel(b, task, batch, select(tasks > 0, tasks, 1), most))
    return b


def _define_task(module: Module, pointwise: Builder) -> Builder:
    b = module.function("task", INT, [POINTER, INT, INT])
    batch, first, last = b.parameters
    points, chunk = batch.at(_Batch.POINTS).load(), batch.at(_Batch.CHUNK).load()
    frame, kernel = batch.at(_Batch.FRAME).load(POINTER), batch.at(_Batch.KERNEL).load(POINTER)
    # The last task takes the remainder too, so that none is shorter than a vector.
    start, stop = first * chunk, select(points - last * chunk < chunk, points, last * chunk)
    with b.when(kernel.ne(0)):
        b.finish(b.call(kernel, frame, start, stop))
    b.finish(b.call(pointwise, batch.load(POINTER), frame, start, stop))
    return b


def _define_pointwise(module: Module) -> Builder:
    """Define a function that packs each point into a buffer for the point kernel."""
    b = module.function("pointwise", INT, [POINTER, POINTER, INT, INT])
    plan, frame, start, stop = b.parameters
    arguments = plan.at(Plan.ARGUMENTS).load()
    ports = arguments + plan.at(Plan.RESULTS).load()
    words, stack = ports + plan.at(Plan.WORDS).load(), b.allocate(_STACK_WORDS)
    is_large = words > _STACK_WORDS
    pointers = b.amend(
        is_large, stack, lambda: system.python(b, "PyMem_RawMalloc", POINTER, 8 * words)
    )
    b.finish_if(pointers.eq(0), NO_MEMORY)

    def copy(first: Value | int, last: Value, point: Value, *, is_inward: bool) -> None:
        with b.loop(first, last) as each:
            port, rows = port_words(plan, each.index), Rows(frame, each.index)
            packed, item = pointers.at(each.index).load(POINTER), port.at(PortWord.ITEM).load()
            with b.loop(0, port.at(PortWord.SIZE).load()) as elements:
                outer = rows.row(elements.index).at(point * rows.point_stride, "i8")
                inner = packed.at(elements.index * item, "i8")
                source, target = (outer, inner) if is_inward else (inner, outer)
                for offset in (0, item - 8):  # the two are one for a real element
                    target.at(offset, "i8").store(source.at(offset, "i8").load(DOUBLE))

    with b.loop(0, ports) as each:
        first_word = port_words(plan, each.index).at(PortWord.START).load()
        pointers.at(each.index).store(pointers.at(ports + first_word))
    with b.loop(start, stop, carried=[b.value(0, INT)]) as points:
        copy(0, arguments, points.index, is_inward=True)
        status = call_point(plan, pointers)
        copy(arguments, ports, points.index, is_inward=False)
        points.carried = [select(points.carried[0].ne(0), points.carried[0], status)]
    with b.when(is_large):
        system.python(b, "PyMem_RawFree", "void", pointers)
    b.finish(points.carried[0])
    return b


def call_point(plan: Value, pointers: Value) -> Value:
    """Call the point kernel, given a pointer to each port."""
    results = pointers.at(plan.at(Plan.ARGUMENTS).load())
    kernel, data = plan.at(Plan.POINT).load(POINTER), plan.at(Plan.POINT_DATA).load(POINTER)
    return plan.builder.call(kernel, pointers, results, data)
