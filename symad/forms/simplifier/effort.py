"""Bound the work by a count, so that results do not depend on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager

# What any form gets, and what each of its nodes adds. The bonus has to be earned.
_EFFORT, _EFFORT_PER_NODE = 100_000, 100
_BONUS, _BONUS_PER_NODE, _BONUS_PER_SAVING = 30_000, 1200, 1500


class GiveUp(Exception):
    """This way of simplifying is too costly, or does not apply. What was found before it stands."""


class Effort:
    """A unit is about the work of multiplying two terms of polynomials."""

    def __init__(self, nodes: int) -> None:
        self.left = _EFFORT + _EFFORT_PER_NODE * nodes
        self._bonus = _BONUS + _BONUS_PER_NODE * nodes

    def spend(self, units: int) -> None:
        if units > self.left:
            raise GiveUp
        self.left -= units

    def earn(self, before: float, after: float, *, up_to: int) -> None:
        """Give back effort that cut a size by over a fifth, so that more such pieces get theirs."""
        earned = _BONUS_PER_SAVING * (before - after) if after < 0.8 * before else 0
        paid = int(min(earned, up_to - self.left, self._bonus))
        self.left, self._bonus = self.left + paid, self._bonus - paid

    @contextmanager
    def limited(self, most: int) -> Iterator[None]:
        """Hold back all but this many units for later."""
        held = max(self.left - most, 0)
        self.left -= held
        try:
            yield
        finally:
            self.left += held
