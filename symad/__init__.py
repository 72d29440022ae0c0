"""Differentiate SymPy models: clean closed forms, and native kernels checked by dual numbers."""

from . import dual, solvers
from .errors import CheckError, SymadError
from .forms import canonical, diff
from .function import Function, join
from .lambdify import lambdify
from .threads import set_num_threads

__all__ = [
    "CheckError",
    "Function",
    "SymadError",
    "canonical",
    "diff",
    "dual",
    "join",
    "lambdify",
    "set_num_threads",
    "solvers",
]
