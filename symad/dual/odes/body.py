"""Evaluate what is inside an ode, in plain doubles and at many times at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy

from ...constructs.odes import Ode
from ..data import Data
from ..frames import NAMES, Frame, Job, as_function, run
from ..lanes import Diverged
from ..number import map_parts, primal
from ..primals import Number
from ..tags import Scope
from ..walk import scalar, value, values
from .parts import Parts, in_doubles, mapped, numbers_of, parts_of


def plain(x: Number) -> Number:
    """Return a number with doubles in place of its balls."""
    return map_parts(in_doubles, x)


class _Outside(dict):
    """The variables of a frame, each changed when it is first asked for."""

    def __init__(self, frame: Frame, change: Callable[[Number], Number]) -> None:
        self.frame, self.change = frame, change

    def __contains__(self, node: Any) -> bool:
        is_variable = isinstance(node, NAMES) or as_function(node) is not None
        return is_variable and node not in self.frame.tree.steps

    def __missing__(self, node: Any) -> Any:
        found = run(value(node, self.frame))
        is_array = isinstance(found, Data)
        self[node] = found.changed(lambda _, x: self.change(x)) if is_array else self.change(found)
        return self[node]


def plain_frame(frame: Frame, change: Callable[[Number], Number]) -> Frame:
    """Return a frame in plain doubles, in which each variable is what `change` makes of it."""
    job = Job(None, frame.job.call, trees=frame.job.trees)
    return Frame(job, frame.tree, _Outside(frame, change), frame.lanes)


class Body:
    """Without `has_tangents`, it takes all that lies outside the ode as constant."""

    def __init__(self, node: Ode, frame: Frame, *, has_tangents: bool) -> None:
        change = plain if has_tangents else lambda x: in_doubles(primal(x))
        self.node, self.frame = node, plain_frame(frame, change)
        self.evaluations = 0

    def outside(self, tree: sympy.Basic) -> Any:
        return run(value(tree, self.frame))

    def at(self, trees: Sequence, time: Number, states: Sequence[Number], lanes: int = 0) -> list:
        self.evaluations += 1
        bindings = dict(zip(self.node.bound, [time, *states], strict=True))
        return run(values(trees, self.frame.child(bindings, lanes), scalar))

    def along(self, trees: Sequence, times: Parts, states: Parts) -> Parts:
        """Evaluate at each row of the times and the states."""
        count = len(times[()])
        try:
            (time,) = numbers_of(times)
            return parts_of(self.at(trees, time, numbers_of(states), count), (count,))
        except Diverged:
            rows = [mapped(lambda x, k=k: x[k], p) for k in range(count) for p in (times, states)]  # type: ignore[misc]
            each = [
                parts_of(self.at(trees, numbers_of(time)[0], numbers_of(state)))
                for time, state in zip(rows[::2], rows[1::2], strict=True)
            ]
            paths, zeros = {path: None for own in each for path in own}, np.zeros(len(trees))
            return {path: np.array([own.get(path, zeros) for own in each]) for path in paths}

    def with_slopes(self, times: np.ndarray, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rates at each row, and their Jacobians by the states."""
        (count, size), scope = states.shape, Scope()
        seeds: Parts = {((scope, k),): np.tile(np.eye(size)[k], (count, 1)) for k in range(size)}
        rates = self.along(self.node.rates, {(): times[:, None]}, {(): states, **seeds})
        zeros = np.zeros_like(states)
        return rates[()], np.stack([rates.get(path, zeros) for path in seeds], axis=-1)
