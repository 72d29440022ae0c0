"""The values of arrays, and of their elements, extremes and lengths."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...constructs.arrays import Array, Comprehension, Constant, Element, Extreme, Length, Returned
from ...constructs.recurrences import Scan
from ..balls import is_short
from ..data import Data
from ..frames import Frame, Task
from ..kinks import extreme
from ..lanes import Lanes, uniform
from ..loops import count_between, each_term
from ..number import primal
from ..primals import Number, convert
from ..walk import evaluates, scalar, value, values

_EXTREMES = {1: extreme(operator.gt), -1: extreme(operator.lt)}


def elements_of(node: Array, frame: Frame, positions: Sequence[int] | None = None) -> Task:
    """Return an array's shape, and its elements by row-major position: all, or at least these."""
    if positions is not None and isinstance(node, Comprehension):
        return (yield _comprehended(node, frame, positions))
    data = yield value(node, frame)
    return data.shape, {
        k: data.at(k) for k in (range(data.size) if positions is None else positions)
    }


def range_of(index: Any, first: Any, last: Any, frame: Frame) -> Task:
    """Return the first value of an index, and how many values it takes."""
    low, high = map(primal, (yield values((first, last), frame, scalar)))
    return low, max(count_between(low, high, index), 0)


def _comprehended(node: Comprehension, frame: Frame, positions: Sequence[int] | None) -> Task:
    ranges = []
    for limit in node.limits:
        ranges.append((yield range_of(*limit, frame)))
    counts, width = [count for _, count in ranges], len(node.inside)

    def entries(offset: Any, lanes: int = 0) -> Task:
        indices = {}
        for index, (low, count) in zip(node.bound[::-1], ranges[::-1], strict=True):
            offset, own = divmod(offset, count)
            indices[index] = low + own
        return values(node.inside, frame.child(indices, lanes), scalar)

    offsets: Sequence[int] = range(math.prod(counts))
    if positions is not None:
        offsets = sorted({position // width for position in positions})
    rows = zip(offsets, (yield each_term(entries, offsets, frame)), strict=True)
    elements = {offset * width + k: x for offset, row in rows for k, x in enumerate(row)}
    return (*counts, *node.entry_shape), elements


@evaluates(Comprehension)
def _comprehension(node: Comprehension, frame: Frame) -> Task:
    shape, elements = yield _comprehended(node, frame, None)
    return Data.of_numbers("an array", shape, elements.__getitem__, frame.lanes)


@evaluates(Constant)
def _constant(node: Constant, frame: Frame) -> Task:
    yield from ()
    numbers, nudge = node.values, frame.job.nudge
    if nudge and numbers.size and not is_short(numbers):
        numbers = numbers * (1 + nudge.shares(numbers.size, numbers.shape))
    return Data.of_array("a constant array", numbers, frame.job.context)


@evaluates(Returned)
def _returned(node: Returned, frame: Frame) -> Task:
    result = (yield value(node.entry.call, frame))[node.entry.result]
    zero = frame.job.number(0)
    return Data.of_numbers(
        "the result of a call", result.shape, lambda k: result.entries.get(k, zero), frame.lanes
    )


@evaluates(Element)
def _element(node: Element, frame: Frame) -> Task:
    data = yield value(node.array, frame)
    subscripts = yield values(node.subscripts, frame, scalar)
    # The last row of a scan is there even if its range runs backwards.
    if isinstance(node.array, Scan) and node.subscripts[0] == node.array.shape[0] - 1:
        subscripts = [frame.job.number(data.shape[0] - 1), *subscripts[1:]]
    return data.read(subscripts)


@evaluates(Extreme)
def _extreme(node: Extreme, frame: Frame) -> Task:
    _, elements = yield elements_of(node.array, frame)
    if not elements:
        return frame.job.number(-node.sign * math.inf)
    numbers: list[Number] = list(elements.values())
    if frame.lanes:
        # With the likely winner first, lanes part by their winner, and not at every comparison.
        sizes = (node.sign * np.real(convert(primal(x), None)) for x in numbers)
        likely = np.argmax([np.broadcast_to(size, frame.lanes) for size in sizes], axis=0)
        numbers.insert(0, numbers.pop(uniform(likely.view(Lanes))))
    return _EXTREMES[node.sign](*numbers)


@evaluates(Length)
def _length(node: Length, frame: Frame) -> Task:
    return frame.job.number((yield value(node.array, frame)).shape[node.axis])
