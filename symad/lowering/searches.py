"""Find how many of some knots, which are in order, are not above a value. For NaN that is 0.

With the op "less", it is how many are below the value.
"""

from typing import Any

import numpy as np

from ..codegen.program import Program
from .buffers import Table
from .integers import Int, all_of
from .real import Real

_BUCKETS_PER_KNOT, _MOST_BUCKETS = 4, 1 << 16


def _is_reached(op: str, knots: Any, k: Int, x: Real, is_safe: bool = True) -> int:
    return x.program.emit(op, *knots.load([k], is_safe), x.signed)


def _bucket(position: Real, last: Real | float) -> Int:
    """Round down into the range from 0 to `last`. NaN gives 0."""
    above = (position > 0).choose(position, 0)
    inside = (above > last).choose(last, above)
    return Int(position.program, position.program.emit("truncate", inside.signed))


def rank_among_numbers(program: Program, knots: np.ndarray, x: Real, op: str = "less_equal") -> Int:
    """An even grid of buckets says where to start, and a fixed number of halvings ends the search.

    The knots are put in their buckets by the kernel's own arithmetic. As that never lets a larger
    number come out smaller, a knot in an earlier bucket is below x, and one in a later is above.
    """
    count = len(knots)
    if not count:
        return Int.of(program, 0)
    with np.errstate(all="ignore"):
        step = (knots[-1] - knots[0]) / max(count - 1, 1)
        for size in (count, max(min(_BUCKETS_PER_KNOT * count, _MOST_BUCKETS), count)):
            origin, scale = knots[0] - step / 2, size / count / step
            if not (np.isfinite([origin, scale]).all() and scale > 0):
                origin, scale = 0.0, 0.0
            positions = np.nan_to_num((knots - origin) * scale)
            buckets = np.clip(positions, 0, size - 1).astype(np.int64)
            if is_even := np.array_equal(buckets, np.arange(size)):
                break
    rank = _bucket((x - float(origin)) * float(scale), size - 1) if scale else Int.of(program, 0)
    if not is_even:
        rank = Table.of(program, np.searchsorted(buckets, np.arange(size))).integer(rank)
    halvings = int(np.bincount(buckets).max()).bit_length()
    padded = Table.of(program, np.r_[knots, np.full(2**halvings, np.nan)])
    for half in (2**k for k in reversed(range(halvings))):
        rank += Int.of(program, half).only_if(_is_reached(op, padded, rank + (half - 1), x))
    return rank


def rank_among(program: Program, knots: Any, x: Real, op: str) -> Int:
    """Guess that the knots are even, and bisect only where that turns out wrong."""
    (count,), zero = knots.lengths, Int.of(program, 0)
    first, last = (Real(program, *knots.load([k])) for k in (zero, count - 1))
    size = Real(program, program.emit("to_real", count.register))
    guess = _bucket((x - first) * ((size - 1) / (last - first)) + 1, size)
    is_below = program.emit("not", _is_reached(op, knots, (guess - 1).at_least(0), x, False))
    is_above = all_of(program, [guess.is_within(count), _is_reached(op, knots, guess, x, False)])
    is_below = all_of(program, [is_below, zero.is_within(guess)])
    is_right = all_of(program, [program.emit("not", is_below), program.emit("not", is_above)])
    # The rank lies from `low` to `low + width`.
    starts = guess.only_if(is_right), count.only_if(program.emit("not", is_right))
    rounds = Int.of(program, 64)
    with program.loop(rounds.register, [start.register for start in starts]) as loop:
        low, width = (Int(program, register) for register in loop.carried)
        program.stop_if(loop, width.is_within(1))
        half = width // 2
        step = (width - half).only_if(_is_reached(op, knots, low + half, x))
        loop.updates = [(low + step).register, half.register]
    return Int(program, loop.finals[0])
