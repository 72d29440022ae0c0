"""Loops and conditions in a program, written as Python functions of `Real` and `Int` values.

A condition is a `Real` whose register holds a truth value.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..codegen.program import Program
from ..lowering.integers import Int
from ..lowering.real import Real

# A Real, an Int, or a tuple or list of such values.
Value = Any


def truth(program: Program, holds: bool) -> Real:
    return Real(program, program.emit("truth", int(holds)))


def is_below(a: Int, b: Int | int) -> Real:
    return Real(a.program, a.is_within(b))


def _registers(value: Value) -> list[int]:
    if isinstance(value, tuple | list):
        return [register for item in value for register in _registers(item)]
    return [value.signed if isinstance(value, Real) else value.register]


def _like(value: Value, registers: Any) -> Value:
    """Return a value of the same make, from an iterator of registers."""
    if not isinstance(value, tuple | list):
        return type(value)(value.program, next(registers))
    items = [_like(item, registers) for item in value]
    return value._make(items) if hasattr(value, "_make") else items


def repeat(
    count: Int,
    starts: Sequence[Value],
    step: Callable[..., Sequence[Value] | None],
    until: Callable[..., Real] | None = None,
    **traits: Any,
) -> list[Any]:
    """Return the last of the values that `step(round, *values)` gives, one round after another.

    No more rounds are made once `until(*values)` holds.
    """
    program, starts = count.program, list(starts)
    if count.known == 1 and not until:
        return list(step(Int.of(program, 0), *starts) or ())
    with program.loop(count.register, _registers(starts), **traits) as loop:
        values = _like(starts, iter(loop.carried))
        if until:
            program.stop_if(loop, until(*values).register)
        loop.updates = _registers(step(Int(program, loop.index), *values) or ())
    return _like(starts, iter(loop.finals))


def when(
    condition: Real, values: Sequence[Value], step: Callable[..., Sequence[Value] | None]
) -> list[Any]:
    """Return `step(*values)` where a condition holds, and elsewhere the values as they are.

    Arithmetic stays inside only if it depends on those values, or on what `step` reads.
    """
    program, (op, *known) = condition.program, condition.program.code[condition.register]
    if op == "truth":
        return list((step(*values) or ()) if known[0] else values)
    once, is_skipped = Int.of(program, 1), ~condition
    return repeat(once, values, lambda _, *own: step(*own), lambda *_: is_skipped)
