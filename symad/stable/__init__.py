"""Recognise formulas that doubles compute badly as written, and build them in a form that holds.

Only kernels get these forms. Closed forms keep what the user wrote.
"""

from .factors import STEP, Exact, Factor, Root, product
from .logarithms import LOGARITHMS, logarithm, power
from .sums import add

__all__ = ["LOGARITHMS", "STEP", "Exact", "Factor", "Root", "add", "logarithm", "power", "product"]
