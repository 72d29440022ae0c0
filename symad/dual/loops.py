"""Sum, Product and the elements of arrays. Many terms go in blocks, one to a NumPy lane."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import sympy

from ..codegen.progress import track
from ..errors import InputValueError, UnsupportedError
from .balls import Ball
from .frames import Frame, Job, Task
from .lanes import Diverged, Lanes
from .number import (
    NOT_HOLOMORPHIC,
    Dual,
    Sparse,
    divide,
    layer,
    map_parts,
    multiply,
    negate,
    primal,
    total,
    total_tangent,
)
from .primals import Number
from .rules import is_whole, whole

_FEWEST_LANES, _FIRST_BLOCK, _MOST_LANES = 16, 256, 2**14
_NUMBERS_PER_NODE = 2**19  # bounds the memory of a block whose terms have many tangents

Take = Callable[[Any, Any], None]  # receives an offset and its term, or an array and lanes of them


class TooManyTerms(Exception):
    """The job's allowance of terms has run out."""

    def __str__(self) -> str:
        return self.args[0] if self.args else "the sums or arrays are too long for mpmath"


def count_between(low: Number, high: Number, index: Any) -> int:
    """Return how many values `index` takes, which is negative if its limits are far reversed."""
    if not is_whole(high - low):
        raise InputValueError(
            f"the limits of {index} are not a whole number apart. Round them with `floor`."
        )
    return whole(high - low + 1) or 0


def loop(node: Any, frame: Frame, value: Callable[[Any, Frame], Task], depth: int = -1) -> Task:
    """Evaluate `node` from its limit number `depth` inwards; the last limit is the outermost."""
    index, *limits = node.limits[depth]
    is_sum = isinstance(node, sympy.Sum)
    if len(limits) != 2 or any(limit in (sympy.oo, -sympy.oo) for limit in limits):
        raise UnsupportedError(
            f"the {type(node).__name__} over {index} is not finite. Give it two finite limits."
        )
    low, high = primal((yield value(limits[0], frame))), primal((yield value(limits[1], frame)))
    count = count_between(low, high, index)
    # SymPy's convention, which only literal limits follow: a reversed range undoes the terms.
    is_reversed = count < 0 and all(limit.is_Number for limit in limits)
    if is_reversed:
        low, count = high + 1, -count
    if count <= 0:
        return frame.job.number(0 if is_sum else 1)
    job = frame.job
    _account(count, frame, wants_lanes=is_sum)
    nudge = job.nudge.size if job.nudge and is_sum else 0.0

    def term(offset: Any, lanes: int = 0) -> Task:
        inner = frame.child({index: low + offset}, lanes)
        if -depth == len(node.limits):
            task = value(node.function, inner)
        else:
            task = loop(node, inner, value, depth - 1)
        return _raised((yield task), nudge)

    if is_sum and job.sample and count > job.sample:
        offsets = np.linspace(0, count - 1, job.sample).round().astype(int).tolist()
        weight = job.number(count) / job.sample
        terms = [multiply(x, weight) for x in (yield _one_by_one(term, offsets, job))]
    elif is_sum and _has_lanes_for(count, frame):
        terms = []

        def take(group: Any, x: Number) -> None:
            is_one = type(group) is int
            terms.extend([x] if is_one else add_lanes(x, np.zeros(len(group), np.int64), 1))

        yield _in_blocks(term, range(count), job, take)
    else:
        terms = yield _one_by_one(term, range(count), job)
    if is_sum:
        # What is left of the nudge is in proportion to how much of the terms has cancelled.
        result = _raised(total(terms), -nudge)
        return negate(result) if is_reversed else result
    product = functools.reduce(multiply, terms)
    return divide(1, product) if is_reversed else product


def each_term(term: Callable[..., Task], offsets: Sequence[int], frame: Frame) -> Task:
    """Return the list of numbers that `term(offset, lanes=0)` gives, for each of `offsets`.

    Many offsets come at once, as Lanes of doubles, with their count in `lanes`.
    """
    _account(len(offsets), frame, wants_lanes=True)
    if not _has_lanes_for(len(offsets), frame):
        return (yield _one_by_one(term, offsets, frame.job))
    found: dict[int, Sequence[Number]] = {}

    def take(group: Any, numbers: list[Number]) -> None:
        if type(group) is int:
            found[group] = numbers
        else:  # Each lane is a sum by itself.
            columns = [add_lanes(x, np.arange(len(group)), len(group)) for x in numbers]
            found.update(zip(group.tolist(), zip(*columns, strict=True), strict=False))

    yield _in_blocks(term, offsets, frame.job, take)
    return [found.get(offset, ()) for offset in offsets]


def _account(count: int, frame: Frame, wants_lanes: bool) -> None:
    if frame.lanes and wants_lanes and count > 4 * frame.lanes:
        raise Diverged  # this loop can make better use of lanes than the outer one
    frame.job.terms += count * (frame.lanes or 1)


def _has_lanes_for(count: int, frame: Frame) -> bool:
    return count >= _FEWEST_LANES and not frame.lanes and frame.job.has_lanes


def _raised(x: Number, share: float) -> Number:
    """Add to each part of `x` a share of its size."""
    return map_parts(lambda part: part + abs(part) * share, x) if share else x


def _one_by_one(term: Callable[..., Task], offsets: Sequence[int], job: Job) -> Task:
    job.single_terms_left -= len(offsets)
    if job.single_terms_left < 0:
        raise TooManyTerms
    terms = []
    for offset in track(offsets, "terms", least=1000):
        terms.append((yield term(offset)))
    return terms


def _in_blocks(term: Callable[..., Task], offsets: Sequence[int], job: Job, take: Take) -> Task:
    width = yield _block(term, np.array(offsets[:_FIRST_BLOCK]), job, take)
    size = int(np.clip(_NUMBERS_PER_NODE // width, _FEWEST_LANES, _MOST_LANES))
    for start in track(range(_FIRST_BLOCK, len(offsets), size), "blocks of terms", least=8):
        block = offsets[start : start + size]
        lanes = np.arange(block.start, block.stop) if type(block) is range else np.array(block)
        yield _block(term, lanes, job, take)


def _block(term: Callable[..., Task], offsets: np.ndarray, job: Job, take: Take) -> Task:
    """Hand the terms at `offsets` to `take`, and return how many numbers one term holds."""
    width, groups = 1, [offsets]
    while groups:
        group = groups.pop()
        if len(group) < _FEWEST_LANES:
            singles = group.tolist()
            for pair in zip(singles, (yield _one_by_one(term, singles, job)), strict=True):
                take(*pair)
            continue
        try:
            terms = yield term(group.astype(float).view(Lanes), len(group))
            take(group, terms)
            width = max(width, _width(terms))
        except Diverged as diverged:
            mask = diverged.mask
            groups += list(group[:, None]) if mask is None else [group[~mask], group[mask]]
    return width


def _width(x: Any) -> int:
    if isinstance(x, Dual):
        return _width(x.value) + _width(x.tangent)
    if isinstance(x, Sparse | list):
        return sum(map(_width, x.values() if isinstance(x, Sparse) else x))
    return 1


def add_lanes(x: Any, bins: np.ndarray, count: int) -> list[Any]:
    """Return `count` sums of a number or tangent. Lane k goes into sum number `bins[k]`."""
    if x is NOT_HOLOMORPHIC:
        return [x] * count
    if isinstance(x, Dual):
        parts = add_lanes(x.value, bins, count), add_lanes(x.tangent, bins, count)
        return [layer(value, tangent, x._scope) for value, tangent in zip(*parts, strict=True)]
    if isinstance(x, Sparse):
        return _add_directions(x, bins, count)
    if isinstance(x, Ball):
        return x.sums(bins, count)
    lanes = np.broadcast_to(np.asarray(x), bins.shape)
    if count == 1:
        return [lanes.sum().item()]
    sums = np.zeros(count, lanes.dtype)
    np.add.at(sums, bins, lanes)
    return sums.tolist()


def _add_directions(tangent: Sparse, bins: np.ndarray, count: int) -> list[Sparse]:
    sums = [Sparse() for _ in range(count)]
    for key, entry in tangent.items():
        places: Iterable[tuple[int, int]]
        if isinstance(key, bytes):  # each lane has its own direction
            directions = np.frombuffer(key, np.int64)
            pairs, finer = np.unique(directions * count + bins, return_inverse=True)
            places = zip((pairs // count).tolist(), (pairs % count).tolist(), strict=True)
            parts: list[Number] = add_lanes(entry, finer, len(pairs))
        else:
            places, parts = ((key, k) for k in range(count)), add_lanes(entry, bins, count)
        for (direction, k), part in zip(places, parts, strict=True):
            own = sums[k]
            own[direction] = total_tangent((own[direction], part)) if direction in own else part
    return sums
