"""Minima and roots."""

from typing import Any

import numpy as np

from ..errors import InputValueError
from ..function import Function
from .constraints import as_constraint, for_solve, suits_sparse
from .inputs import read_inputs, refuse_jac, require_real_scalar, scipy
from .problem import Problem
from .relations import EQUATIONS, as_residuals
from .start import require_finite
from .unknowns import Unknowns

_WITHOUT_GRADIENT = {"nelder-mead", "powell", "cobyla", "cobyqa"}
_WITH_HESSIAN = {"dogleg", "trust-exact", "trust-constr"}
_WITH_PRODUCTS = {"newton-cg", "trust-ncg", "trust-krylov"}
_ROOTS_WITH_JACOBIAN = {"hybr", "lm"}
_NEAR = 1.5e-8  # their default relative tolerance


def minimize(
    f: Function,
    x0: Any,
    args: Any = (),
    method: Any = None,
    *,
    sparse: bool | None = None,
    **options: Any,
) -> Any:
    """Run `scipy.optimize.minimize`, with the derivatives that `method` uses.

    `sparse` makes the Hessian sparse, for "trust-constr". With an array constraint on data arrays,
    that is the default, and the constraints' derivatives are sparse too.

    >>> import sympy, symad
    >>> x, y, a = sympy.symbols("x y a")
    >>> f = symad.Function([x, y, a], (a - x) ** 2 + 100 * (y - x**2) ** 2)
    >>> symad.solvers.minimize(f, [0, 0], args=(2,), method="trust-exact").x.round(4)
    array([2., 4.])
    """
    refuse_jac(options)
    f = as_residuals(f, "minimize")
    given = options.pop("constraints", None) or []
    listed = list(map(as_constraint, given if isinstance(given, list | tuple) else [given]))
    args, x0, _, options = read_inputs(f, args, x0, options)
    require_real_scalar(f, "minimize")
    problem, name = Problem(f, args, "scalar"), str(method).lower()
    x0 = problem.unknowns.pack(x0, "x0")
    if problem.unknowns.has_arrays and options.get("bounds") is not None:
        options["bounds"] = _flat_bounds(options["bounds"], problem.unknowns)
    is_large = name == "trust-constr" and sparse is not False and any(map(suits_sparse, listed))
    if is_large:  # SciPy then makes any other constraint sparse as well.
        options["options"] = {"sparse_jacobian": True, **(options.get("options") or {})}
    start = x0 if name == "trust-constr" else _within(options.get("bounds"), x0)
    require_finite(problem.function(start, *args), "the objective")
    if name not in _WITHOUT_GRADIENT:
        gradient = problem.value_and_gradient(start, *args)[1]
        require_finite(gradient[None], "the gradient", problem.unknowns.name_at)
    if options.get("hess") is options.get("hessp") is None:
        if name in _WITH_HESSIAN:
            options["hess"] = problem.hessian(is_large or (bool(sparse) and name == "trust-constr"))
            require_finite(options["hess"](start, *args), "the Hessian", problem.unknowns.name_at)
        elif name in _WITH_PRODUCTS:
            options["hessp"] = problem.hessian_product
            require_finite(options["hessp"](start, np.ones_like(start), *args), "the Hessian")
    if listed:
        order = 2 if name == "trust-constr" else 0 if name in _WITHOUT_GRADIENT else 1
        options["constraints"] = [
            for_solve(own, k, problem, start, order, is_large) for k, own in enumerate(listed)
        ]
    if name in _WITHOUT_GRADIENT:
        fun = problem.function
    else:
        fun, options["jac"] = problem.value_and_gradient, True
    return problem.unknowns.finish(scipy().optimize.minimize(fun, x0, args, method, **options))


def _flat_bounds(bounds: Any, unknowns: Unknowns) -> Any:
    """Return SciPy's form of bounds that have a (lower, upper) pair for each argument."""
    if not isinstance(bounds, list | tuple) or len(bounds) != len(unknowns.arguments):
        return bounds
    if not all(isinstance(pair, list | tuple | np.ndarray) and len(pair) == 2 for pair in bounds):
        raise InputValueError("`bounds` needs a (lower, upper) pair for each unknown argument.")
    # A bound of None becomes NaN, which these two pass over.
    lower, upper = (unknowns.spread(side, "A bound") for side in zip(*bounds, strict=True))
    return scipy().optimize.Bounds(np.fmax(lower, -np.inf), np.fmin(upper, np.inf))


def _within(bounds: Any, x0: np.ndarray) -> np.ndarray:
    """Return where SciPy starts, which is at the nearest point within the bounds."""
    if bounds is None:
        return x0
    try:
        lower, upper = (
            (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else zip(*bounds, strict=True)
        )
        # A bound of None becomes NaN, which these two pass over.
        return np.fmin(np.fmax(x0, np.array(lower, float)), np.array(upper, float)).reshape(
            x0.shape
        )
    except (TypeError, ValueError):
        raise InputValueError(
            f"`bounds` needs a (lower, upper) pair for each of the {len(x0)} unknowns."
        ) from None


def root(f: Function, x0: Any, args: Any = (), method: str = "hybr", **options: Any) -> Any:
    """Run `scipy.optimize.root`, with the Jacobian if `method` uses one.

    >>> import sympy, symad
    >>> z = sympy.Symbol("z", complex=True)
    >>> symad.solvers.root(symad.Function(z, z**2 - 2 * z + 5), 2 + 1j).x.round(8)
    array([1.+2.j])
    """
    refuse_jac(options)
    f = as_residuals(f, "root", EQUATIONS)
    args, x0, _, options = read_inputs(f, args, x0, options)
    problem = Problem(f, args, "vector")
    if method.lower() in _ROOTS_WITH_JACOBIAN:
        options["jac"] = problem.jacobian(False)
    x0 = problem.unknowns.pack(x0, "x0")
    residuals = problem.function(x0, *args)
    (equations,) = residuals.shape
    if equations < len(x0) or (equations > len(x0) and method.lower() != "lm"):
        raise InputValueError(
            f"There are {equations} equations in {len(x0)} unknowns. Give one for each, "
            "or use least_squares."
        )
    require_finite(residuals, "the residual")
    if "jac" in options:
        require_finite(
            slopes := options["jac"](x0, *args), "the Jacobian", problem.unknowns.name_at
        )
    found = scipy().optimize.root(problem.function, x0, args, method, **options)
    # "lm" is content wherever the sum of squares is stationary, as that of x**2 - 2 is at 0.
    is_unmoved = "jac" in options and equations == len(x0) and np.array_equal(found.x, x0)
    if is_unmoved and found.success and (abs(residuals) > _NEAR * (abs(slopes) @ abs(x0))).any():
        found.success = False
        found.message = "The start is no root, and the solver could not leave it. Start elsewhere."
    return problem.unknowns.finish(found)
