"""Loops and conditions in a program, written as Python functions of `Real` and `Int` values.

A condition is a `Real` whose register holds a truth value.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from ..codegen.program import Program
from ..lowering.integers import Int
from ..lowering.real import Real

Value = Real | Int


def number(program: Program, value: float) -> Real:
    """Return a constant. Even a zero is an ordinary number, which a NaN is not lost in."""
    return Real(program, program.constant(float(value)))


def truth(program: Program, holds: bool) -> Real:
    return Real(program, program.emit("truth", int(holds)))


def negation(condition: Real) -> Real:
    return condition.call("not")


def either(*conditions: Real) -> Real:
    return negation(reduce(Real.__and__, map(negation, conditions)))


def at_most(a: Real, b: Real | float) -> Real:
    return a.call("less_equal", b)


def is_finite(x: Real) -> Real:
    return abs(x) < float("inf")


def smaller(a: Real, b: Real | float) -> Real:
    """Return the smaller, or `a` if one is NaN."""
    return (a > b).choose(b, a)


def larger(a: Real, b: Real | float) -> Real:
    """Return the larger, or `a` if one is NaN."""
    return (a < b).choose(b, a)


def is_below(a: Int, b: Int | int) -> Real:
    return Real(a.program, a.is_within(b))


def one_if(condition: Real) -> Int:
    return Int.of(condition.program, 1).only_if(condition.register)


def weighted(weights: Iterable[float], term: Callable[[int], Real]) -> Real:
    """Return the sum of `weights[j] * term(j)`, without the terms whose weight is zero."""
    (weight, total), *rest = [(w, term(j)) for j, w in enumerate(weights) if w]
    return reduce(lambda total, pair: pair[1].call("fma", pair[0], total), rest, total * weight)


def _register(value: Value) -> int:
    return value.signed if isinstance(value, Real) else value.register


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
    program = count.program
    if count.known == 1 and not until:
        return list(step(Int.of(program, 0), *starts) or ())

    def like_starts(registers: Sequence[int]) -> list[Value]:
        return [type(s)(program, r) for s, r in zip(starts, registers, strict=True)]

    with program.loop(count.register, [*map(_register, starts)], **traits) as loop:
        values = like_starts(loop.carried)
        if until:
            program.stop_if(loop, until(*values).register)
        loop.updates = [*map(_register, step(Int(program, loop.index), *values) or ())]
    return like_starts(loop.finals)


def when(
    condition: Real, values: Sequence[Value], step: Callable[..., Sequence[Value] | None]
) -> list[Any]:
    """Return `step(*values)` where a condition holds, and elsewhere the values as they are.

    Arithmetic stays inside only if it depends on those values, or on what `step` reads.
    """
    program, (op, *known) = condition.program, condition.program.code[condition.register]
    if op == "truth":
        return list((step(*values) or ()) if known[0] else values)
    once, is_skipped = Int.of(program, 1), negation(condition)
    return repeat(once, values, lambda _, *own: step(*own), lambda *_: is_skipped)
