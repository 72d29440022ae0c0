"""The comparison of a kernel's results with those of dual numbers, behind `Function.check`."""

from .comparison import compare
from .report import Report

__all__ = ["Report", "compare"]
