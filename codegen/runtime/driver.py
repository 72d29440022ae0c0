"""Run a frame of points: with a batch kernel if there is one, and else one point after another."""

from enum import IntEnum

from ..ir import INT, POINTER, Builder, Module, Value, at_least, at_most, select
from ..kernels.abi import NO_MEMORY, Rows, Workspace
from .layout import GRAIN, Plan, PortWord, Tier, port_words, tier_word

# A chunk is long enough to hide the cost of taking it, and short enough to share out evenly.
_CHUNK_NANOSECONDS, _MOST_CHUNKS, _MOST_NANOSECONDS = 2_500, 100, 20_000_000
_STACK_WORDS = 256


class _Batch(IntEnum):
    PLAN = 0
    FRAME = 1
    POINTS = 2
    CHUNK = 3
    KERNEL = 4
    WORDS = 5


def define_run(module: Module) -> Builder:
    """Define `run(plan, frame, points, kernel, workspace)`. The kernel may be null."""
    task = _define_task(module, _define_pointwise(module))
    b = module.function("run", INT, [POINTER, POINTER, INT, POINTER, POINTER])
    plan, frame, points, kernel, workspace = b.parameters
    cost = tier_word(plan, Tier.COST).load()
    vectors = _CHUNK_NANOSECONDS * tier_word(plan, Tier.WIDTH).load() / cost / GRAIN + 1
    chunk = select(kernel.eq(0), _CHUNK_NANOSECONDS / cost + 1, vectors * GRAIN)
    batch = b.allocate(_Batch.WORDS)
    for word, value in enumerate([plan, frame, points, chunk, kernel]):
        batch.at(word).store(value)
    tasks = points / chunk
    # Ctrl-C waits for a task, so one that is slow takes few chunks.
    most = at_least(at_most(_MOST_NANOSECONDS / (cost * chunk), _MOST_CHUNKS), 1)
    b.finish(Workspace(workspace).parallel(task, batch, at_least(tasks, 1), most))
    return b


def _define_task(module: Module, pointwise: Builder) -> Builder:
    b = module.function("task", INT, [POINTER, INT, INT, POINTER])
    batch, first, last, workspace = b.parameters
    points, chunk = batch.at(_Batch.POINTS).load(), batch.at(_Batch.CHUNK).load()
    frame, kernel = batch.at(_Batch.FRAME).load(POINTER), batch.at(_Batch.KERNEL).load(POINTER)
    # The last task takes the remainder too, so that none is shorter than a vector.
    start, stop = first * chunk, select(points - last * chunk < chunk, points, last * chunk)
    with b.when(kernel.ne(0)):
        b.finish(b.call(kernel, frame, start, stop, workspace))
    b.finish(b.call(pointwise, batch.load(POINTER), frame, start, stop, workspace))
    return b


def _define_pointwise(module: Module) -> Builder:
    """Define a function that packs each point into a buffer for the point kernel."""
    b = module.function("pointwise", INT, [POINTER, POINTER, INT, INT, POINTER])
    (plan, frame, start, stop), workspace = b.parameters[:4], Workspace(b.parameters[4])
    arguments = plan.at(Plan.ARGUMENTS).load()
    ports = arguments + plan.at(Plan.RESULTS).load()
    words, stack = ports + plan.at(Plan.WORDS).load(), b.allocate(_STACK_WORDS)
    mark = workspace.mark()
    pointers = b.branch_value(words > _STACK_WORDS, stack, lambda: workspace.allocate(words))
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
                    target.at(offset, "i8").store(source.at(offset, "i8").load())

    with b.loop(0, ports) as each:
        port = port_words(plan, each.index)
        packed = pointers.at(ports + port.at(PortWord.START).load())
        is_data = port.at(PortWord.IS_DATA).load().ne(0)
        pointers.at(each.index).store(select(is_data, Rows(frame, each.index).words, packed))
    with b.loop(start, stop) as points:
        copy(0, arguments, points.index, is_inward=True)
        status = call_point(plan, pointers, workspace)
        b.finish_if(status.ne(0), status)
        copy(arguments, ports, points.index, is_inward=False)
    workspace.release(mark)
    b.finish(0)
    return b


def call_point(plan: Value, pointers: Value, workspace: Workspace) -> Value:
    """Call the point kernel, given a pointer to each port."""
    results = pointers.at(plan.at(Plan.ARGUMENTS).load())
    kernel, data = (tier_word(plan, word).load(POINTER) for word in (Tier.POINT, Tier.POINT_DATA))
    return plan.builder.call(kernel, pointers, results, workspace.words, data)
