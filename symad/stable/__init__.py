"""Recognise formulas that doubles compute badly as written, and build them in a form that holds.

Only kernels get these forms. Closed forms keep what the user wrote.
"""

from .logarithms import log, power
from .products import product
from .sums import add

__all__ = ["add", "log", "power", "product"]
