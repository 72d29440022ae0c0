"""The one loop: states that are updated for each value of an index, until a condition holds.

Its derivatives are loops too. Forward mode carries the tangents beside the states. Reverse mode
keeps the history of the states, and runs the adjoints backwards through it.
"""

from .backwards import substituted
from .histories import HELD, HISTORY, ROUNDS
from .recurrence import LOOP

__all__ = ["HELD", "HISTORY", "LOOP", "ROUNDS", "substituted"]
