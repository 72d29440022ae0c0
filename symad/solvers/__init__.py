"""SciPy's solvers, under their own names, for Functions and with exact derivatives.

`args` gives values to a Function's last arguments. The others are the unknowns, flattened in
order. Any other option goes to SciPy, which is imported on first use.

>>> import sympy, symad
>>> x, a = sympy.symbols("x a")
>>> symad.solvers.root(symad.Function([x, a], x**2 - a), 1.0, args=(9,)).x
array([3.])
"""

from .constraints import NonlinearConstraint
from .fitting import curve_fit, least_squares
from .integration import LowLevelCallable, nquad, quad, solve_ivp
from .optimization import minimize, root

__all__ = [
    "LowLevelCallable",
    "NonlinearConstraint",
    "curve_fit",
    "least_squares",
    "minimize",
    "nquad",
    "quad",
    "root",
    "solve_ivp",
]
