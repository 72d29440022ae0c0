"""What users write models with beyond SymPy's own classes: arrays, recurrences and tables.

These are SymPy objects that only say what is meant. `reading` and `dual` each give them a value.
"""

from .arrays import array
from .equations import implicit
from .linear import solve
from .odes import ode
from .recurrences import scan
from .tables import interp, spline

__all__ = ["array", "implicit", "interp", "ode", "scan", "solve", "spline"]
