"""Differentiate SymPy models: clean closed forms, and native kernels checked by dual numbers."""

from importlib import import_module
from types import ModuleType

from . import storage
from .constructs import array, implicit, interp, ode, scan, solve, spline
from .errors import CheckError, SymadError
from .forms import canonical, diff, simplify
from .function import Function, join
from .lambdify import lambdify
from .threads import set_num_threads

__all__ = [
    "CheckError",
    "Function",
    "SymadError",
    "array",
    "canonical",
    "diff",
    "dual",
    "implicit",
    "interp",
    "join",
    "lambdify",
    "ode",
    "scan",
    "set_num_threads",
    "simplify",
    "solve",
    "solvers",
    "spline",
    "storage",
]


def __getattr__(name: str) -> ModuleType:
    """Import `symad.dual` and `symad.solvers` when they are first used."""
    if name in ("dual", "solvers"):
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module 'symad' has no attribute {name!r}")
