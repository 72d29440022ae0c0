"""The mathematical functions that a program may call, by name.

A lane's result never depends on its neighbours, the width or the optimisation level. Functions
that stand together in a value and its derivative are written from the same steps, which the
builder emits once.
"""

from .routine import Routine
from .table import FUNCTIONS

__all__ = ["FUNCTIONS", "Routine"]
