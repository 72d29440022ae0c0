"""`symad.scan`: the rows that a state goes through when it is updated again and again."""

from collections.abc import Sequence
from typing import Any

import sympy

from ..caching import cached_property
from ..definition import Shape
from ..errors import InputValueError
from ..inputs import expression
from .arrays import Array, Length, Write, count_of, nested
from .enclosed import binding, expressions, limits_of


class Scan(Array):
    """Bound: the index and the states. Inside: `until` and the updates.

    Outside: the index's first and last value, and the starts. Details: the state's shape.
    """

    index = property(lambda self: self.bound[0])
    states = property(lambda self: self.bound[1:])
    until = property(lambda self: self.inside[0])
    updates = property(lambda self: self.inside[1:])
    first = property(lambda self: self.outside[0])
    last = property(lambda self: self.outside[1])
    starts = property(lambda self: self.outside[2:])
    state_shape = property(lambda self: tuple(map(int, self.details)))

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return count_of(self.first, self.last) + 1, *self.state_shape

    def exact_length(self, axis: int) -> Any:
        # Row 0 is there even if the data are too short for the range to be empty.
        may_be_less = not axis and sympy.sympify(self.shape[0]).as_coeff_Add()[0] < 1
        return Length.of(outside=[self], details=[0]) if may_be_less else self.shape[axis]

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        parts = (nested(own, self.state_shape) for own in (self.states, self.updates, self.starts))
        stop = [] if self.until is sympy.false else [f"until={write(self.until)}"]
        return "scan", [*map(write, parts), write((self.index, self.first, self.last)), *stop]


def one_for_each(
    item: Any, states: Sequence[sympy.Basic], what: str, owner: str = "the state", shape: tuple = ()
) -> list[sympy.Basic]:
    """Return an entry for each state. A dict gives them by state."""
    if isinstance(item, dict):
        if missing := [state for state in states if state not in item]:
            raise InputValueError(f"{what} has no entry for {missing[0]}.")
        if len(item) > len(states):
            extra = next(key for key in item if key not in states)
            raise InputValueError(f"{what} has an entry for {extra}, which is not a state.")
        item = [item[state] for state in states]
    own, entries = expressions(item, what)
    if len(own) == len(shape) == 2 and own != shape and min(*own, *shape) > 1:
        raise InputValueError(f"{what} has the shape {own}, but {owner} has {shape}.")
    if len(entries) != len(states):
        raise InputValueError(
            f"{what} has {len(entries)} {'entry' if len(entries) == 1 else 'entries'}, "
            f"but {owner} has {len(states)}. Give one for each."
        )
    return entries


def scan(state: Any, update: Any, start: Any, limit: Any, until: Any = None) -> Array:
    """Return the rows of a recurrence. Row 0 is `start`, and `update` gives each next row.

    `state` is a variable, or a list or Matrix of them. `limit` is `(index, first, last)`, and row
    `k + 1` is `update` at the index `first + k`, with the state at row `k`. From the first row
    where `until` holds, rows repeat.

    >>> import sympy, symad
    >>> x, r, i = sympy.symbols("x r i")
    >>> orbit = symad.scan(x, r * x * (1 - x), 0.5, (i, 1, 2))
    >>> symad.Function([r], orbit)(3)
    array([0.5   , 0.75  , 0.5625])
    >>> symad.Function([r], orbit[-1]).diff(r)(3)
    -0.1875
    """
    index, first, last = limits_of(limit, "a scan")
    shape, states = expressions(state, "The state of a scan")
    if not states:
        raise InputValueError("The state of a scan is empty. Give it at least one variable.")
    updates = one_for_each(update, states, "The update of a scan", shape=shape)
    starts = one_for_each(start, states, "The start of a scan", shape=shape)
    stop = expression(sympy.false if until is None else until, "`until`")
    bound, inside = binding([index, *states], [stop, *updates], "A scan")
    return Scan.of(bound, inside, [first, last, *starts], shape)
