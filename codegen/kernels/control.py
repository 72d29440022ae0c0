"""Emit blocks, and the loops and calls in them.

LLVM's time grows faster than the size of a function, so a long block is a series of parts, which
pass values through scratch memory.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from ..functions import FUNCTIONS
from ..ir import BOOL, INT, POINTER, Builder, Value, select
from ..program import Block, Call, Loop, Statement, Store, Subroutine, statements
from ..progress import track
from . import memory
from .emitter import FREE, Emitter, Lanes, Unit
from .memory import Ramp
from .ordering import Pack, ordered

Step = Statement | Pack | Store
# In instructions. Small parts compile several times sooner than large ones, and run no slower.
_MOST_WHOLE, _PART_SIZE, _ROUTINE_SIZE = 1500, 250, 8
# A loop that may take more nanoseconds than this lets the caller interrupt it.
_MOST_UNPOLLED = 50_000
_PACK_WIDTH = 4


def reads(unit: Unit, step: Step) -> Iterable[int]:
    if isinstance(step, Pack):
        return [operand for register in step.registers for operand in reads(unit, register)]
    return step.parts if isinstance(step, Store) else statements.reads(unit.program.code, step)


def defines(step: Step) -> Sequence[int]:
    if isinstance(step, Pack):
        return step.registers
    return () if isinstance(step, Store) else statements.defines(step)


def with_stores(steps: Sequence[Step], stores: Sequence[Store]) -> list[Step]:
    """Return the steps with each store right after its value."""
    position = {register: k for k, step in enumerate(steps) for register in defines(step)}
    placed = [(max([position.get(r, 0) for r in store.parts]), store) for store in stores]
    return [step for _, step in sorted([*enumerate(steps), *placed], key=lambda pair: pair[0])]


def cut(unit: Unit, steps: Sequence[Step]) -> list[list[Step]]:
    parts: list[list[Step]] = [[]]
    size = limit = 0
    for step in steps:
        if size > limit + _PART_SIZE:
            parts.append([])
            limit = size
        parts[-1].append(step)
        if isinstance(step, Loop):
            size += min(sum(1 for _ in statements.nested([step])), _PART_SIZE)
        elif isinstance(step, Call):
            size += _ROUTINE_SIZE + len(step.arguments)
        else:
            op = next((unit.program.code[register][0] for register in defines(step)), "")
            size += _ROUTINE_SIZE if op in FUNCTIONS and op not in unit.called else 1
    return parts if size > _MOST_WHOLE else [list(steps)]


def emit_block(e: Emitter, steps: Sequence[Step], kept: Iterable[int] = ()) -> None:
    """Emit steps here if they are few, and else call parts. `kept` is needed afterwards."""
    unit, slots = e.unit, e.scratch.slots
    parts = cut(unit, steps)
    if len(parts) == 1:
        for step in steps:
            _emit_step(e, step)
        return
    last_use = {r: k for k, part in enumerate(parts) for step in part for r in reads(unit, step)}
    last_use |= dict.fromkeys(kept, len(parts))
    expiring: list[list[int]] = [[] for _ in range(len(parts) + 1)]

    def export(source: Emitter, register: int) -> None:
        if register not in slots and e.code[register][0] not in FREE:
            slots[register] = source.keep(source.values[register])
            expiring[last_use[register]].append(register)

    for register in sorted(last_use.keys() & e.values.keys()):
        export(e, register)
    active = [] if e.active is None else e.keep(e.active)
    for k, part in enumerate(track(parts, "writing code", least=30)):
        b = _new_function(unit, "part", [value.kind for value in e.context])
        inner = Emitter(unit, b, b.parameters, e.scratch, e.lanes)
        inner.active = inner.fetch(inner.memory, active) if active else None  # type: ignore[assignment]
        for step in part:
            _emit_step(inner, step)
            for register in defines(step):
                if last_use.get(register, k) > k:
                    export(inner, register)
        b.finish(0)
        for register in expiring[k]:
            e.drop(slots.pop(register))
        _call_or_fail(e, b, *e.context)
    for register in expiring[-1]:
        e.offset(register)
        e.drop(slots.pop(register))
    e.drop(active)


def _emit_step(e: Emitter, step: Step) -> None:
    if isinstance(step, int):
        e.compute(step)
    elif isinstance(step, Store):
        e.store(step)
    elif isinstance(step, Pack):
        e.compute_together(step.registers)
    elif isinstance(step, Call):
        _call(e, step)
    elif step.is_rare:
        _rarely(e, step)
    elif step.is_shared:
        _share(e, step)
    elif step.lanes > 1 and e.lanes.width == 1:
        _on_lanes(e, step)
    else:
        _rounds(e, step, 0, e.most(step.count))


def _new_function(unit: Unit, stem: str, parameters: Sequence[str]) -> Builder:
    return unit.module.function(f"{stem}{len(unit.module.functions)}", INT, parameters)


def _call_or_fail(e: Emitter, function: Builder, *operands: Value) -> None:
    # By name, since a function that needs much scratch memory has been given a wrapper.
    status = e.b.call(e.unit.module.functions[function.name.removesuffix(".body")], *operands)
    e.b.finish_if(status.ne(0), status)


def _in_order(e: Emitter, block: Block) -> Sequence[Step]:
    return ordered(e.unit.program, block, _PACK_WIDTH) if e.lanes.width == 1 else block


@contextmanager
def releasing(e: Emitter, block: Iterable[Step]) -> Iterator[None]:
    """Free afterwards what a block takes from the workspace."""
    ops = (e.code[step][0] for step in block if isinstance(step, int))
    mark = e.workspace.mark() if {"allocate", "result"}.intersection(ops) else None
    yield
    if mark is not None:
        e.workspace.release(mark)


@contextmanager
def _inside(e: Emitter, loop: Loop) -> Iterator[None]:
    """Read what a loop needs ahead of it, and afterwards forget what only it can see."""
    if len(cut(e.unit, loop.body)) == 1:
        for register in reads(e.unit, loop):
            e.offset(register)
            if e.code[register][0] == "array":
                e.values[register].load(POINTER, is_constant=True)  # type: ignore[union-attr]
    size, active, lanes = len(e.values), e.active, e.lanes
    with releasing(e, loop.test):
        yield
    while len(e.values) > size:
        e.values.popitem()
    e.active, e.lanes = active, lanes


def _rounds(e: Emitter, loop: Loop, first: Value | int, stop: Value) -> None:
    """Run one round after another. Lanes that have stopped keep their carried values."""
    b, count = e.b, e[loop.count]
    starts = [e[s].splat(e.width_of(c)) for s, c in zip(loop.starts, loop.carried, strict=True)]
    stops_apart = loop.stop in e.lanes.wide
    if stops_apart:
        starts.append(b.value(True, BOOL, e.lanes.width) if e.active is None else e.active)
    each = e.unit.estimates.of_round(loop).compiled * e.lanes.width
    with _inside(e, loop), b.loop(first, stop, 1, starts) as rounds:
        before = rounds.carried
        e.values.update(zip((loop.index, *loop.carried), (rounds.index, *before), strict=False))
        if loop.most_rounds is None or loop.most_rounds * each > _MOST_UNPOLLED:
            e.workspace.spend(each)
        if stops_apart:
            e.active = before[-1]
        if count.width > 1:
            e.active = memory.both(e.active, rounds.index < count)
        with releasing(e, loop.test + loop.body):
            if loop.stop is not None:
                later = [r for step in loop.body for r in reads(e.unit, step)] + loop.updates
                own = {register for step in loop.test for register in defines(step)}
                emit_block(e, _in_order(e, loop.test), [loop.stop, *own.intersection(later)])
                if stops_apart:
                    e.active = memory.both(e.active, ~e[loop.stop])
                rounds.stop_if(~e.active.any() if stops_apart else e[loop.stop])  # type: ignore[union-attr]
            emit_block(e, _in_order(e, loop.body), loop.updates)
            after = [e[r].splat(old.width) for r, old in zip(loop.updates, before, strict=False)]
        if e.active is not None and (stops_apart or count.width > 1):
            after = [select(e.active, new, old) for new, old in zip(after, before, strict=False)]
            after += [e.active] * stops_apart
        rounds.carried = after
    e.values.update(zip(loop.finals, rounds.carried, strict=False))


def _rarely(e: Emitter, loop: Loop) -> None:
    """Run the one round in a branch, which a pipelined loop can hold."""
    is_calm = e[loop.stop]  # type: ignore[index]
    usual = [e[s].splat(e.width_of(f)) for s, f in zip(loop.starts, loop.finals, strict=True)]

    def whole() -> list[Value]:
        size = len(e.values)
        with e.b.afresh():
            emit_block(e, loop.body, loop.updates)
        found = [e[r].splat(old.width) for r, old in zip(loop.updates, usual, strict=True)]
        while len(e.values) > size:
            e.values.popitem()
        return [select(is_calm, old, new) for old, new in zip(usual, found, strict=True)]

    is_needed = memory.both(e.active if is_calm.width > 1 else None, ~is_calm)
    values = e.b.branch_values(is_needed.any(), usual, whole)  # type: ignore[union-attr]
    e.values.update(zip(loop.finals, values, strict=True))


def _on_lanes(e: Emitter, loop: Loop) -> None:
    b, count = e.b, e[loop.count]
    with _inside(e, loop), b.loop(0, count, loop.lanes) as rounds:
        e.lanes = Lanes(loop.lanes, e.unit.widths.spread(loop.body, {loop.index}))
        index = e.values[loop.index] = Ramp(rounds.index, b.value(1, INT), loop.lanes)
        is_whole = loop.is_padded or count.constant == loop.lanes
        e.active = None if is_whole else index.vector() < count
        if loop.most_rounds is None:
            e.workspace.spend(e.unit.estimates.of_round(loop).compiled * loop.lanes)
        with releasing(e, loop.body):
            emit_block(e, loop.body)


def _share(e: Emitter, loop: Loop) -> None:
    """Make the rounds a task, which finds what it needs in this function's scratch memory."""
    needs = [register for register in reads(e.unit, loop) if e.code[register][0] not in FREE]
    given = [*e.place, *map(e.offset, needs), *([] if e.active is None else [e.active])]
    slots = [e.keep(value) for value in given]
    b = _new_function(e.unit, "task", [POINTER, INT, INT, POINTER])
    name, (outer, first, stop, workspace) = b.name, b.parameters
    values: list = [e.fetch(outer, where) for where in slots]
    task = Emitter.of_function(e.unit, b, [*values[:2], workspace], e.lanes)
    task.values.update(zip(needs, values[2:], strict=False))
    task.active = None if e.active is None else values[-1]
    _rounds(task, loop, first, stop)
    task.finish()
    status = e.workspace.parallel(e.unit.module.functions[name], e.memory, e.most(loop.count), 1)
    e.b.finish_if(status.ne(0), status)
    for where in slots:
        e.drop(where)


def _call(e: Emitter, call: Call) -> None:
    subroutine, width = call.subroutine, e.lanes.width
    are_wide = tuple([register in e.lanes.wide for register in call.arguments])
    arguments = [e[register] for register in call.arguments]
    lanes = Lanes()
    if any(are_wide):
        lanes = Lanes(width, e.unit.widths.of_subroutine(subroutine, are_wide))
        arguments = [
            value.splat(width) if is_wide and value.kind != POINTER else value
            for value, is_wide in zip(arguments, are_wide, strict=True)
        ]
    key = subroutine, are_wide, lanes.width
    if key not in e.unit.subroutines:
        e.unit.subroutines[key] = _define(e.unit, subroutine, arguments, lanes)
    function, returned = e.unit.subroutines[key]
    start = e.scratch.take(words := lanes.width * len(returned))
    results = e.memory.at(start)
    _call_or_fail(e, function, e.workspace.words, results, *arguments)
    for k, (register, like) in enumerate(zip(call.results, returned, strict=True)):
        e.values[register] = results.at(k * lanes.width).load(like.kind, like.width)
    e.scratch.give_back(start, words)


def _define(
    unit: Unit, subroutine: Subroutine, arguments: Sequence[Value], lanes: Lanes
) -> tuple[Builder, list[Value]]:
    """Return `subroutine(workspace, results, *arguments)`, and the values that it stores."""
    b = _new_function(unit, "subroutine", [POINTER, POINTER])
    workspace, results = b.parameters
    parameters = [Value(b, f"%a{k}", x.kind, x.width) for k, x in enumerate(arguments)]
    b.parameters += parameters
    nowhere = b.value(0, POINTER)
    e = Emitter.of_function(unit, b, [nowhere, nowhere, workspace], lanes)
    e.values.update(zip(subroutine.parameters, parameters, strict=True))
    # Calls within calls can take any time, with no loop among them.
    if (time := unit.estimates.of_block(subroutine.body).compiled * lanes.width) > _MOST_UNPOLLED:
        e.workspace.spend(time)
    with releasing(e, subroutine.body):
        emit_block(e, _in_order(e, subroutine.body), subroutine.results)
    returned = [e[register] for register in subroutine.results]
    for k, value in enumerate(returned):
        results.at(k * lanes.width).store(value)
    e.finish()
    return b, returned
