"""Emit loops over data.

An outermost loop is cut into segments that threads may share, and runs one index in each lane.
Loops inside it run in all lanes together. Segments, blocks and lanes depend on the lengths alone,
so the order of additions, and with it every bit, is the same on any number of threads.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from . import data
from .emitter import Emitter, Unit, Workspace
from .ir import BOOL, DOUBLE, INT, POINTER, Builder, Value, at_least, at_most, select
from .program import Scatter
from .runtime import pool, system
from .runtime.layout import NO_MEMORY
from .schedule import Loop, Step

_MOST_SEGMENTS = 256
_LEAST_SEGMENT = 2048  # indices, for a loop with none inside it
# Each lane adds this many terms before they join the total, which keeps the error near pairwise.
_BLOCK = 64
_SHORT_BODY = 60
# Each segment but the first adds to its own copy of the accumulators. This bounds those copies.
_MOST_PRIVATE_WORDS = 1 << 18

Combine = Callable[[Value, Value], Value]
_REDUCTIONS: dict[str, tuple[float, Combine]] = {
    "sum": (0.0, Value.__add__),
    "prod": (1.0, Value.__mul__),
    "largest": (-math.inf, at_least),
}


def point_input(arguments: Value, port: int, offset: int) -> Value:
    start = arguments.at(port).load(POINTER, is_constant=True)
    return start.at(offset).load(DOUBLE, is_constant=True)


def accumulator_start(e: Emitter, accumulator: int) -> Value:
    return e.array(e.unit.program.accumulators[accumulator].port).data


def _count(e: Emitter, loop: Loop) -> Value:
    _, _, first, last = e.code[loop.index]
    span = e[last] - e[first] + 1
    return data.to_integer(select((span > 0) & (span < 2.0**53), span, 0.0))


def _width(unit: Unit, loop: Loop) -> int:
    """A short body runs several vectors at a time, as each step of one waits for the last."""
    size = loop.size()
    return unit.width * (4 if size <= _SHORT_BODY else 2 if size <= 3 * _SHORT_BODY else 1)


class _Body:
    """Emits what is inside an outermost loop."""

    def __init__(self, e: Emitter, starts: dict[int, Value], width: int) -> None:
        self.e, self.b, self.starts, self.width = e, e.b, starts, width
        self.counters: dict[int, Value] = {}

    def run(
        self, loop: Loop, stop: Value, stride: int, enter: Callable[[Value], tuple[Value, Value]]
    ) -> list[Value]:
        """Return the reductions over `range(0, stop, stride)`. `enter` gives index and lanes."""
        e, b = self.e, self.b
        rules = [_REDUCTIONS[e.code[register][0]] for register in loop.reductions]
        neutral = [b.value(identity, DOUBLE, self.width) for identity, _ in rules]
        for register in loop.needs:
            e[register]  # read once, ahead of the loop
        outside = dict(e.values), dict(self.counters)
        with b.loop(0, stop, stride * _BLOCK, neutral) as blocks:
            end = at_most(blocks.index + stride * _BLOCK, stop)
            with b.loop(blocks.index, end, stride, neutral) as terms:
                e.values[loop.index], active = enter(terms.index)
                self.steps(loop.body, active)
                bodies = [e[e.code[register][2]] for register in loop.reductions]
                terms.carried = [
                    select(active, combine(total, body), total)
                    for (_, combine), total, body in zip(rules, terms.carried, bodies, strict=True)
                ]
            pairs = zip(rules, blocks.carried, terms.carried, strict=True)
            blocks.carried = [combine(total, block) for (_, combine), total, block in pairs]
        e.values, self.counters = outside
        return blocks.carried

    def steps(self, steps: Sequence[Step], active: Value) -> None:
        e = self.e
        for step in steps:
            if isinstance(step, Loop):
                totals = self._inner(step, active)
                e.values.update(zip(step.reductions, totals, strict=True))
            elif isinstance(step, Scatter):
                data.scatter(e, step, self.starts[step.accumulator], active, self.counters)
            elif isinstance(step, int):
                op, *operands = e.code[step]
                if op == "load":
                    e.values[step] = data.load(e, step, active, self.counters)
                else:
                    e.compute(step)
                self.counters.pop(step, None)
                for run, shift in [operands, operands[::-1]][: {"add": 2, "sub": 1}.get(op, 0)]:
                    if run in self.counters and e[shift].width == 1:
                        amount = data.to_integer(e[shift] if op == "add" else -e[shift])
                        self.counters[step] = self.counters[run] + amount

    def _inner(self, loop: Loop, active: Value) -> list[Value]:
        e, first = self.e, self.e.code[loop.index][2]
        count = _count(e, loop)
        start = data.to_integer(e[first]) if e[first].width == 1 else self.counters.get(first)
        most = count
        if count.width > 1:
            most = data.fold_lanes(select(active, count, 0), at_least)

        def enter(step: Value) -> tuple[Value, Value]:
            self.counters.pop(loop.index, None)
            if start is not None:
                self.counters[loop.index] = start + step
            lanes = active & (step < count) if count.width > 1 else active
            return e[first] + step.cast("sitofp", DOUBLE), lanes

        return self.run(loop, most, 1, enter)


# The words of what an outermost loop hands to its segments.
_ARGUMENTS, _SHARED, _COUNT, _LENGTH, _PARTIALS, _PRIVATE, _WORDS = range(7)


def emit_loop(e: Emitter, loop: Loop, arguments: Value) -> None:
    """Run an outermost loop, and define its reductions."""
    b, width, accumulators = e.b, _width(e.unit, loop), e.unit.program.accumulators
    targets = sorted({scatter.accumulator for scatter in loop.scatters()})
    sizes = [accumulators[target].size for target in targets]
    for register in [*loop.needs, *(size for size in sizes if size is not None)]:
        e.export(register)
    count, words = _count(e, loop), _private_layout(e, targets)[1]
    least = width if any(isinstance(step, Loop) for step in loop.body) else _LEAST_SEGMENT
    most = at_most(_MOST_PRIVATE_WORDS / (words + 1) + 1, 1 if None in sizes else _MOST_SEGMENTS)
    length = (count / (most * least) + 1) * least
    segments = (count + length - 1) / length
    partials = e.memory.at(e.workspace.take(_MOST_SEGMENTS * len(loop.reductions) + 1))
    private = b.value(0, POINTER)
    if targets:
        private = system.python(
            b,
            "PyMem_RawCalloc",
            POINTER,
            (segments - (segments > 0).cast("zext", INT)) * words + 1,
            8,
        )
        b.finish_if(private.eq(0), NO_MEMORY)
    job = b.allocate(_WORDS)
    for word, value in enumerate([arguments, e.shared, count, length, partials, private]):
        job.at(word).store(value)
    status = pool.parallel(b, _segment(e, loop, targets), job, segments, 1)
    if targets:
        _add_copies(e, targets, private, segments)
        system.python(b, "PyMem_RawFree", "void", private)
    b.finish_if(status.ne(0), status)
    rules = [_REDUCTIONS[e.code[register][0]] for register in loop.reductions]
    with b.loop(0, segments, carried=[b.value(identity) for identity, _ in rules]) as each:
        row = partials.at(each.index * len(rules))
        each.carried = [
            combine(total, row.at(k).load(DOUBLE))
            for k, ((_, combine), total) in enumerate(zip(rules, each.carried, strict=True))
        ]
    e.values.update(zip(loop.reductions, each.carried, strict=True))


def _private_layout(e: Emitter, targets: Sequence[int]) -> tuple[list[tuple[Value, Value]], Value]:
    """Return the start and size of each accumulator in a private copy, and the copy's size."""
    spans, words = [], e.b.value(0, INT)
    for target in targets:
        register = e.unit.program.accumulators[target].size
        size = e.b.value(0, INT) if register is None else data.to_integer(e[register])
        spans.append((words, size))
        words += size
    return spans, words


def _add_copies(e: Emitter, targets: Sequence[int], private: Value, segments: Value) -> None:
    spans, words = _private_layout(e, targets)
    for target, (start, size) in zip(targets, spans, strict=True):
        whole = accumulator_start(e, target)
        with e.b.loop(0, segments - 1) as copies, e.b.loop(0, size) as entries:
            amount = private.at(copies.index * words + start + entries.index).load(DOUBLE)
            whole.at(entries.index).store(whole.at(entries.index).load(DOUBLE) + amount)


def _segment(outer: Emitter, loop: Loop, targets: Sequence[int]) -> Builder:
    """Return a task for the pool. Segment k leaves its reductions in row k of the partials."""
    unit, workspace = outer.unit, Workspace()
    name = f"segment{len(unit.module.functions)}"
    b = unit.module.function(f"{name}.body", INT, [POINTER, INT, INT, POINTER])
    job, k, _, memory = b.parameters
    read_input = partial(point_input, job.at(_ARGUMENTS).load(POINTER))
    e = Emitter(unit, b, read_input, job.at(_SHARED).load(POINTER), (workspace, memory))
    for port, (_, axes) in unit.arrays.items():
        array = e.array(port)
        for axis in range(len(axes)):
            _ = array.data, array.length(axis), array.stride(axis)  # read once, ahead of the loop
    spans, size = _private_layout(e, targets)
    private = job.at(_PRIVATE).load(POINTER).at((k - 1) * size)
    starts = {
        target: select(k.eq(0), accumulator_start(e, target), private.at(start))
        for target, (start, _) in zip(targets, spans, strict=True)
    }
    length = job.at(_LENGTH).load()
    stop = at_most(job.at(_COUNT).load() - k * length, length)
    width = _width(unit, loop)
    lanes, first = b.lane_numbers(width), data.to_integer(e[e.code[loop.index][2]]) + k * length
    body = _Body(e, starts, width)

    def enter(step: Value) -> tuple[Value, Value]:
        body.counters[loop.index] = first + step
        index = (first + step).cast("sitofp", DOUBLE) + lanes.cast("sitofp", DOUBLE)
        return index, lanes < stop - step

    totals = body.run(loop, stop, width, enter)
    row = job.at(_PARTIALS).load(POINTER).at(k * len(totals))
    for position, (register, total) in enumerate(zip(loop.reductions, totals, strict=True)):
        row.at(position).store(data.fold_lanes(total, _REDUCTIONS[e.code[register][0]][1]))
    b.finish(0)
    workspace.provide(b, name)
    return unit.module.functions[name]


def outside_loops(e: Emitter, step: int | Scatter) -> None:
    """Emit a load or a scatter that is in no loop."""
    always = e.b.value(True, BOOL)
    if isinstance(step, Scatter):
        data.scatter(e, step, accumulator_start(e, step.accumulator), always, {})
    else:
        e.values[step] = data.load(e, step, always, {})
