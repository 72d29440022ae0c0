"""The rows of `symad.scan`."""

import sympy

from ...constructs.recurrences import Scan
from ..data import Data
from ..frames import Frame, Task, as_declared
from ..primals import Number
from ..trajectories import Row, trajectory
from ..walk import evaluates, scalar, value, values
from .arrays import range_of


@evaluates(Scan)
def _scan(node: Scan, frame: Frame) -> Task:
    first, count = yield range_of(node.index, node.first, node.last, frame)
    index, states, updates, until = node.index, node.states, node.updates, node.until

    def at(k: int, row: Row) -> Frame:
        return frame.child({index: first + k, **dict(zip(states, row, strict=True))})

    def declared(entries: tuple, where: Frame) -> Task:
        return list(map(as_declared, states, (yield from values(entries, where, scalar))))

    def step(k: int, row: Row) -> Task:
        return declared(updates, at(k, row))

    def stops(k: int, row: Row) -> Task:
        return bool((yield value(until, at(k, row))) != 0)

    start = yield declared(node.starts, frame)
    rows = yield trajectory(start, step, count, frame, None if until is sympy.false else stops)

    def element(position: int) -> Number:
        k, place = divmod(position, len(states))
        return rows[min(k, len(rows) - 1)][place]

    return Data.of_numbers("a scan", (count + 1, *node.state_shape), element, frame.lanes)
