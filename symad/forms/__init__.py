"""Closed forms: a definition made again in normal form, simplified, and written as SymPy.

A few ways to derive and to factor are tried, and the shortest is kept. Each step depends only on
the normal form of the model, so the output does too.
"""

from .display import as_latex, as_text
from .expressions import canonical, diff, simplify
from .functions import closed_form, steps

__all__ = ["as_latex", "as_text", "canonical", "closed_form", "diff", "simplify", "steps"]
