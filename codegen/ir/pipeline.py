"""Overlap the rounds of a loop whose body is one long chain.

A processor looks only about a hundred instructions ahead, so it idles through a chain of routines.
Here the body is cut into stages by when each instruction can start. One round then runs the first
stage for one index, the second for the index before, and so on, all interleaved.
"""

from collections.abc import Callable

from .builder import Builder, Instruction
from .timing import Line, timed
from .values import DOUBLE, INT, Value

# Values that wait for a later stage mostly do so in memory. Past these, fewer stages are quicker.
_FREE_WAITING, _WAITING_PER_CYCLE = 40, 0.3


def pipelined_loop(
    b: Builder, start: Value, stop: Value, step: int, body: Callable[[Value], None]
) -> None:
    """Run `body(index)` for `range(start, stop, step)`.

    It may branch only with `branch_value`, must not load what it stores, and must clamp its index:
    the first rounds store nonsense for indices before the start, and the last run past the end.
    """
    with b.captured() as captured:
        index = b.effect("index", "", (), INT)
        body(index)
    lines, period = timed(captured)
    while len(waiting := _waiting(lines, period)) > _FREE_WAITING + _WAITING_PER_CYCLE * period:
        period *= 1.25
    stages = {line: int(line.time / period) for line in lines}
    harmless = [
        b.value(1, DOUBLE, v.width) if v.kind == DOUBLE else b.zeros(v.kind, v.width)
        for v in waiting.values()
    ]
    with b.loop(start, stop + max(stages.values(), default=0) * step, step, harmless) as rounds:
        older = dict(zip(waiting, rounds.carried, strict=True))

        def at_stage(line: Line, value: Value, stage: int) -> Value:
            if value is index:
                return rounds.index - stage * step
            if line.is_repeated:
                return b.pure(*moved(line, stage)[0][1:], value.kind, value.width)
            return older.get((line, stage - stages[line] - 1), value)

        def moved(line: Line, stage: int) -> list[Instruction]:
            new = {o.value.name: at_stage(o, o.value, stage) for o in line.operands if o.value}
            return [
                (value, opcode, form, tuple([new.get(x.name, x) for x in operands]))
                for value, opcode, form, operands in line.piece
            ]

        for line in sorted(lines, key=lambda line: line.time - stages[line] * period):
            if not line.is_repeated:
                b.replay(moved(line, stages[line]))
        rounds.carried = [older.get((line, age - 1), v) for (line, age), v in waiting.items()]


def _waiting(lines: list[Line], period: float) -> dict[tuple[Line, int], Value]:
    """Return each value that a later stage needs, once for each round that it is handed on."""
    return {
        (line, age): line.value
        for line in lines
        if line.value and not line.is_repeated
        for age in range(int(max(u.time for u in line.users) / period) - int(line.time / period))
    }
