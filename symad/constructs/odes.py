"""`symad.ode`: the solution of an initial value problem."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy
from sympy.core.symbol import Str
from sympy.tensor.array import ArrayComprehension

from ..definition import Shape, shaped
from ..errors import InputTypeError, InputValueError
from ..inputs import SEQUENCES, expression
from ..trees import describe
from .arrays import Array, Constant, Write, array, length_of, nested
from .enclosed import binding, expressions
from .recurrences import one_for_each

METHODS, SIDES = ("auto", "explicit", "stiff"), ("mean", "before", "after")
_ATOL = 1e-10
# Below this, the estimate of a step's error is mostly rounding.
_LEAST_RTOL = 1e-15


class Settings(NamedTuple):
    rtol: float = 1e-8
    method: str = "auto"
    max_step: float = math.inf
    max_steps: int = 1_000_000


class Ode(Array):
    """Bound: the time and the states. Inside: the rates, then each jump's trigger and new states.

    Outside: the first time, the end (one time, or an array of them), and the starts.
    Details: the state's shape, each state's `atol`, the side, and the settings.
    """

    time = property(lambda self: self.bound[0])
    states = property(lambda self: self.bound[1:])
    rates = property(lambda self: self.inside[: len(self.states)])
    first = property(lambda self: self.outside[0])
    end = property(lambda self: self.outside[1])
    starts = property(lambda self: self.outside[2:])
    state_shape = property(lambda self: tuple(map(int, self.details[0])))
    atols = property(lambda self: tuple(map(float, self.details[1])))
    side = property(lambda self: self.details[2].name)

    @classmethod
    def details_of(
        cls, shape: Sequence[int], atols: Sequence[float], side: str, settings: Settings
    ) -> list:
        rtol, method, max_step, max_steps = settings
        own = sympy.Float(rtol), Str(method), sympy.Float(max_step), max_steps
        return [sympy.Tuple(*shape), sympy.Tuple(*map(sympy.Float, atols)), Str(side), *own]

    @property
    def settings(self) -> Settings:
        rtol, method, max_step, max_steps = self.details[3:]
        return Settings(float(rtol), method.name, float(max_step), int(max_steps))

    @property
    def jumps(self) -> list[tuple[sympy.Expr, Sequence[sympy.Expr]]]:
        size, inside = len(self.states), self.inside
        return [
            (inside[k], inside[k + 1 : k + 1 + size]) for k in range(size, len(inside), size + 1)
        ]

    @property
    def has_rows(self) -> bool:
        return isinstance(self.end, Array | sympy.IndexedBase)

    @property
    def shape(self) -> Shape:
        return *([length_of(self.end)] if self.has_rows else []), *self.state_shape

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        def like_state(entries: Sequence) -> Any:
            return nested(entries, self.state_shape)

        parts = [write(like_state(own)) for own in (self.states, self.rates, self.starts)]
        chosen = zip(Settings._fields, self.settings, Settings(), strict=True)
        options = {name: repr(value) for name, value, usual in chosen if value != usual}
        if (atols := set(self.atols)) != {_ATOL}:
            options["atol"] = repr(atols.pop() if len(atols) == 1 else list(self.atols))
        if self.jumps:
            pairs = ((trigger, zip(self.states, new, strict=True)) for trigger, new in self.jumps)
            options["jumps"] = write([(g, {s: e for s, e in own if s != e}) for g, own in pairs])
        if self.side != "mean":
            options["side"] = repr(self.side)
        limits = write((self.time, self.first, self.end))
        return "ode", [*parts, limits, *(f"{name}={text}" for name, text in options.items())]


def ode(
    state: Any,
    rates: Any,
    start: Any,
    limit: Any,
    rtol: float = Settings().rtol,
    atol: Any = _ATOL,
    *,
    method: str = "auto",
    max_step: float = math.inf,
    max_steps: int = Settings().max_steps,
    jumps: Any = (),
    side: str = "mean",
) -> Any:
    """Return the solution of `d(state)/dt = rates` that is `start` at `t0`.

    `state` is a variable, or a list or Matrix of them, and `limit` is `(t, t0, end)`. The result
    is the state at `end`. If `end` is an IndexedBase or a sequence of times, in order, it is an
    array with a row for each. Where the solution cannot be found, it is NaN.

    Each step's error is held to `atol + rtol*abs(state)`, for derivatives too. `atol` may have an
    entry for each state. `method` is "explicit", "stiff", or "auto" to change between those as
    needed. No step is longer than `max_step`, and after `max_steps` of them the result is NaN.

    Each of `jumps` is `(trigger, {state: new value})`, and is made when the trigger rises through
    zero. A row at the very time of a jump has the state "before" it, "after" it, or their "mean",
    as `side` says.

    >>> import sympy, symad
    >>> y, k, t = sympy.symbols("y k t")
    >>> decay = symad.Function([k], symad.ode(y, -k * y, 1, (t, 0, [1, 2])))
    >>> decay(0.5).round(6)
    array([0.606531, 0.367879])
    >>> decay.diff(k)(0.5).round(6)
    array([-0.606531, -0.735759])
    """
    if not (isinstance(limit, SEQUENCES) and len(limit) == 3):
        raise InputTypeError(f"The limit of an ode is (t, t0, end), not {describe(limit)}.")
    shape, states = expressions(state, "The state of an ode")
    if not states:
        raise InputValueError("The state of an ode is empty. Give it at least one variable.")
    inside = one_for_each(rates, states, "`rates`") + _jumps(jumps, states)
    starts = one_for_each(start, states, "The start of an ode")
    first = _time(limit[1], "The first time of an ode")
    settings = Settings(
        _positive(rtol, "rtol", _LEAST_RTOL, 1),
        _one_of(method, "method", METHODS),
        _positive(max_step, "max_step", 1e-300, math.inf),
        int(_positive(max_steps, "max_steps", 1, 2**52)),
    )
    each = [atol] * len(states) if np.ndim(atol) == 0 and not isinstance(atol, dict) else atol
    atols = [
        max(_positive(a, "atol", 0, 1e300), 1e-290) for a in one_for_each(each, states, "`atol`")
    ]
    details = Ode.details_of(shape, atols, _one_of(side, "side", SIDES), settings)
    bound, inside = binding([limit[0], *states], inside, "An ode")
    path = Ode.of(bound, inside, [first, _end(limit[2], first), *starts], details)
    if path.has_rows:
        return path
    return shaped([path.element(place) for place in np.ndindex(shape)], shape)


def _jumps(jumps: Any, states: Sequence[sympy.Basic]) -> list[sympy.Basic]:
    found = []
    for jump in jumps if isinstance(jumps, SEQUENCES) else [None]:
        if not (isinstance(jump, SEQUENCES) and len(jump) == 2):
            raise InputTypeError(
                f"`jumps` is a list of (trigger, {{state: new value}}), not {describe(jumps)}."
            )
        trigger, new = expression(jump[0], "A trigger"), jump[1]
        if not isinstance(trigger, sympy.Expr):
            raise InputTypeError(
                f"A trigger is a number that rises through zero, not {describe(trigger)}. "
                "For a > b, write a - b."
            )
        if isinstance(new, dict | sympy.Dict):
            if strangers := [key for key in new if key not in states]:
                raise InputValueError(f"A jump changes {strangers[0]}, which is not a state.")
            new = [new.get(own, own) for own in states]
        found += [trigger, *one_for_each(new, states, "A jump")]
    return found


def _time(item: Any, what: str) -> sympy.Expr:
    time = expression(item, what)
    is_scalar = isinstance(time, sympy.Expr) and not (
        time.is_Matrix or isinstance(time, sympy.IndexedBase)
    )
    if not is_scalar or (time.is_number and not time.is_real):
        raise InputValueError(f"{what} must be one finite real number, not {describe(item)}.")
    return time


def _end(item: Any, first: sympy.Expr) -> sympy.Basic:
    if isinstance(item, sympy.IndexedBase | Array):
        times = item
    elif isinstance(item, sympy.MatrixBase | ArrayComprehension) or np.iterable(item):
        times = array(list(item) if isinstance(item, range) else item)
    else:
        return _time(item, "The end of an ode")
    if times.shape is not None and len(times.shape) != 1:
        raise InputValueError(f"The times of an ode need one axis, not the shape {times.shape}.")
    if isinstance(times, Constant):
        values = np.r_[[float(first)] if first.is_number else [], times.values]
        if values.dtype.kind == "c" or not np.isfinite(values).all():
            raise InputValueError("The times of an ode must be finite real numbers.")
        gaps = np.diff(values) * (-1 if len(values) and values[-1] < values[0] else 1)
        if (gaps < 0).any():
            k = int(np.argmax(gaps < 0))
            raise InputValueError(
                f"The times of an ode are out of order: {values[k + 1]} comes after {values[k]}. "
                "Sort them, and start no later than the first."
            )
    return times


def _positive(value: Any, name: str, least: float, most: float) -> float:
    is_real = isinstance(value, numbers.Real) or (
        isinstance(value, sympy.Expr) and value.is_number and value.is_extended_real
    )
    if not is_real:
        raise InputTypeError(f"`{name}` must be a number, not {describe(value)}.")
    if not least <= float(value) <= most:
        raise InputValueError(f"`{name}` must lie between {least:g} and {most:g}, not {value}.")
    return float(value)


def _one_of(value: Any, name: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputValueError(f"`{name}` is one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value
