"""Bound the work by a count, so that results do not depend on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager

_PER_SAVED_OPERATION = 1000


class GiveUp(Exception):
    """This way of simplifying is too costly, or does not apply. What was found before it stands."""


class Effort:
    """A unit is about the work of multiplying two terms of polynomials."""

    def __init__(self, allowed: int) -> None:
        self.left = allowed

    def spend(self, units: int) -> None:
        if units > self.left:
            raise GiveUp
        self.left -= units

    def earn(self, saved: float, *, up_to: int) -> None:
        """Give back effort that saved operations, so that there is enough for more such pieces."""
        self.left = int(min(up_to, self.left + _PER_SAVED_OPERATION * saved))

    @contextmanager
    def limited(self, most: int) -> Iterator[None]:
        """Hold back all but this many units for later."""
        held = max(self.left - most, 0)
        self.left -= held
        try:
            yield
        finally:
            self.left += held
