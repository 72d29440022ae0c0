"""Sum and Product. A long Sum takes its terms in blocks, one to a NumPy lane."""

import functools
from collections.abc import Callable, Iterable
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


class TooManyTerms(Exception):
    """The job's allowance of terms has run out."""

    def __str__(self) -> str:
        return "the sums are too long for mpmath"


def loop(node: Any, frame: Frame, value: Callable[[Any, Frame], Task], depth: int = -1) -> Task:
    """Evaluate `node` from its limit number `depth` inwards; the last limit is the outermost."""
    index, *limits = node.limits[depth]
    is_sum = isinstance(node, sympy.Sum)
    if len(limits) != 2 or any(limit in (sympy.oo, -sympy.oo) for limit in limits):
        raise UnsupportedError(
            f"the {type(node).__name__} over {index} is not finite. Give it two finite limits."
        )
    low, high = primal((yield value(limits[0], frame))), primal((yield value(limits[1], frame)))
    if not is_whole(high - low):
        raise InputValueError(
            f"the limits of {index} are not a whole number apart. Round them with `floor`."
        )
    count = whole(high - low + 1) or 0
    # SymPy's convention, which only literal limits follow: a reversed range undoes the terms.
    is_reversed = count < 0 and all(limit.is_Number for limit in limits)
    if is_reversed:
        low, count = high + 1, -count
    if count <= 0:
        return frame.job.number(0 if is_sum else 1)
    if frame.lanes and is_sum and count > 4 * frame.lanes:
        raise Diverged  # this Sum can make better use of lanes than the outer one
    job = frame.job
    job.terms += count * (frame.lanes or 1)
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
    elif is_sum and count >= _FEWEST_LANES and not frame.lanes and job.has_lanes:
        terms = yield _in_blocks(term, count, job)
    else:
        terms = yield _one_by_one(term, track(range(count), "terms", least=1000), job)
    if is_sum:
        # What is left of the nudge is in proportion to how much of the terms has cancelled.
        result = _raised(total(terms), -nudge)
        return negate(result) if is_reversed else result
    product = functools.reduce(multiply, terms)
    return divide(1, product) if is_reversed else product


def _raised(x: Number, share: float) -> Number:
    """Add to each part of `x` a share of its size."""
    return map_parts(lambda part: part + abs(part) * share, x) if share else x


def _one_by_one(term: Callable[..., Task], offsets: Iterable[int], job: Job) -> Task:
    terms = []
    for offset in offsets:
        job.single_terms_left -= 1
        if job.single_terms_left < 0:
            raise TooManyTerms
        terms.append((yield term(offset)))
    return terms


def _in_blocks(term: Callable[..., Task], count: int, job: Job) -> Task:
    sums, width = yield _block(term, np.arange(min(count, _FIRST_BLOCK)), job)
    size = int(np.clip(_NUMBERS_PER_NODE // width, _FEWEST_LANES, _MOST_LANES))
    for start in track(range(_FIRST_BLOCK, count, size), "blocks of terms", least=8):
        more, _ = yield _block(term, np.arange(start, min(count, start + size)), job)
        sums += more
    return sums


def _block(term: Callable[..., Task], offsets: np.ndarray, job: Job) -> Task:
    """Return partial sums of the terms at `offsets`, and how many numbers one term holds."""
    sums, width, groups = [], 1, [offsets]
    while groups:
        group = groups.pop()
        if len(group) < _FEWEST_LANES:
            sums += yield _one_by_one(term, group.tolist(), job)
            continue
        try:
            terms = yield term(group.astype(float).view(Lanes), len(group))
            sums += _add_lanes(terms, np.zeros(len(group), np.int64), 1)
            width = max(width, _width(terms))
        except Diverged as diverged:
            mask = diverged.mask
            groups += list(group[:, None]) if mask is None else [group[~mask], group[mask]]
    return sums, width


def _width(x: Any) -> int:
    if isinstance(x, Dual):
        return _width(x.value) + _width(x.tangent)
    return sum(map(_width, x.values())) if isinstance(x, Sparse) else 1


def _add_lanes(x: Any, bins: np.ndarray, count: int) -> list[Any]:
    """Return `count` sums of a number or tangent. Lane k goes into sum number `bins[k]`."""
    if x is NOT_HOLOMORPHIC:
        return [x] * count
    if isinstance(x, Dual):
        parts = _add_lanes(x.value, bins, count), _add_lanes(x.tangent, bins, count)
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
            parts: list[Number] = _add_lanes(entry, finer, len(pairs))
        else:
            places, parts = ((key, k) for k in range(count)), _add_lanes(entry, bins, count)
        for (direction, k), part in zip(places, parts, strict=True):
            own = sums[k]
            own[direction] = total_tangent((own[direction], part)) if direction in own else part
    return sums
