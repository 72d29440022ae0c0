"""Shorten a form by algebra. This package is imported when the first closed form is asked for.

A piece of the form is read as a ratio of polynomials in its *kernels*: the symbols, roots and
function values that its sums and products are made of. The ratio is reduced by the relations among
them, cancelled and factored. Then it is written in a few ways, and the shortest is kept.
"""

from .pieces import simplified

__all__ = ["simplified"]
