"""The rows of `symad.scan`."""

import sympy

from ...constructs.recurrences import Scan
from ..data import Data
from ..frames import Frame, Task, as_declared
from ..number import is_complex
from ..primals import Number
from ..trajectories import Row, trajectory
from ..walk import evaluates, scalar, value, values
from .arrays import range_of


def _promoted(row: Row, kinds: list[bool]) -> Row:
    return [x + 0j if kind and not is_complex(x) else x for x, kind in zip(row, kinds, strict=True)]


@evaluates(Scan)
def _scan(node: Scan, frame: Frame) -> Task:
    first, count = yield range_of(node.index, node.first, node.last, frame)
    index, states, updates, until = node.index, node.states, node.updates, node.until

    def at(k: int, row: Row) -> Frame:
        return frame.child({index: first + k, **dict(zip(states, row, strict=True))})

    def step(k: int, row: Row) -> Task:
        return _promoted((yield from values(updates, at(k, row), scalar)), kinds)

    def stops(k: int, row: Row) -> Task:
        return bool((yield value(until, at(k, row))) != 0)

    start = list(map(as_declared, states, (yield values(node.starts, frame, scalar))))
    kinds: list[bool] = []
    found = list(map(is_complex, start))
    # A state that ever turns complex is so from the start, which decides what its sqrt is.
    while found != kinds:
        kinds = found
        test = None if until is sympy.false else stops
        rows = yield trajectory(_promoted(start, kinds), step, count, frame, test)
        found = [any(map(is_complex, column)) for column in zip(*rows, strict=True)]

    def element(position: int) -> Number:
        k, place = divmod(position, len(states))
        return rows[min(k, len(rows) - 1)][place]

    return Data.of_numbers("a scan", (count + 1, *node.state_shape), element, frame.lanes)
