"""Bound the work by a count, so that results do not depend on the machine."""

from collections.abc import Iterator
from contextlib import contextmanager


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

    @contextmanager
    def limited(self, most: int) -> Iterator[None]:
        """Hold back all but this many units for later."""
        held = max(self.left - most, 0)
        self.left -= held
        try:
            yield
        finally:
            self.left += held
