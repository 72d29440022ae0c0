"""Minima, their constraints, and roots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputValueError
from ..function import Function
from .inputs import read_inputs, refuse_jac, require_real_scalar, require_same_order, scipy
from .problem import Problem
from .relations import CONSTRAINTS, EQUATIONS, as_residuals, conditions, limits
from .start import require_finite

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
    sparse: bool = False,
    **options: Any,
) -> Any:
    """Run `scipy.optimize.minimize`, with the derivatives that `method` uses.

    `sparse` makes the Hessian sparse, for "trust-constr".

    >>> import sympy, symad
    >>> x, y, a = sympy.symbols("x y a")
    >>> f = symad.Function([x, y, a], (a - x) ** 2 + 100 * (y - x**2) ** 2)
    >>> symad.solvers.minimize(f, [0, 0], args=(2,), method="trust-exact").x.round(4)
    array([2., 4.])
    """
    refuse_jac(options)
    f = as_residuals(f, "minimize")
    given = options.pop("constraints", None) or []
    listed = list(map(_constraint, given if isinstance(given, list | tuple) else [given]))
    args, x0, _, options = read_inputs(f, args, x0, options)
    require_real_scalar(f, "minimize")
    problem, name = Problem.of(f, args, "scalar"), str(method).lower()
    x0 = problem.pack(x0, "x0")
    start = x0 if name == "trust-constr" else _within(options.get("bounds"), x0)
    require_finite(problem.function(start, *args), "the objective")
    if name not in _WITHOUT_GRADIENT:
        gradient = problem.value_and_gradient(start, *args)[1]
        require_finite(gradient[None], "the gradient", problem.unknown_at)
    if options.get("hess") is options.get("hessp") is None:
        if name in _WITH_HESSIAN:
            options["hess"] = problem.hessian(sparse and name == "trust-constr")
            require_finite(options["hess"](start, *args), "the Hessian", problem.unknown_at)
        elif name in _WITH_PRODUCTS:
            options["hessp"] = problem.hessian_product
            require_finite(options["hessp"](start, np.ones_like(start), *args), "the Hessian")
    for number, constraint in enumerate(listed):
        owner = getattr(getattr(constraint, "fun", None), "__self__", None)
        if isinstance(owner, _Constraint):
            require_same_order(problem.variables, owner.problem.variables, "A constraint")
            require_finite(owner.fun(start), f"constraint {number}")
            if name not in _WITHOUT_GRADIENT:
                what = f"the Jacobian of constraint {number}"
                require_finite(owner.jac(start), what, problem.unknown_at)
    if listed:
        is_used = name == "trust-constr"
        options["constraints"] = listed if is_used else list(map(_without_hessian, listed))
    if name in _WITHOUT_GRADIENT:
        fun = problem.function
    else:
        fun, options["jac"] = problem.value_and_gradient, True
    return problem.finish(scipy().optimize.minimize(fun, x0, args, method, **options))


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


def _constraint(given: Any) -> Any:
    """Return a constraint that holds a Function, in any of SciPy's forms, as one of ours."""
    if isinstance(given, Function):
        return NonlinearConstraint(given)
    if isinstance(given, dict) and isinstance(g := given.get("fun"), Function):
        upper = {"eq": 0, "ineq": np.inf}.get(str(given.get("type")).lower())
        if upper is not None and (conditions(g) or "jac" not in given):
            return NonlinearConstraint(g, 0, upper, tuple(given.get("args", ())))
    elif isinstance(g := getattr(given, "fun", None), Function) and conditions(g):
        return NonlinearConstraint(g, given.lb, given.ub, keep_feasible=given.keep_feasible)
    return given


@dataclass
class _Constraint:
    """A constraint's callables. Each derivative is made when SciPy first asks for it."""

    problem: Problem
    args: tuple
    sparse: bool

    def fun(self, x: np.ndarray) -> np.ndarray:
        return self.problem.function(x, *self.args)

    def jac(self, x: np.ndarray) -> Any:
        return self.problem.jacobian(self.sparse)(x, *self.args)

    def hess(self, x: np.ndarray, multipliers: np.ndarray) -> Any:
        return self.problem.weighted_hessian(self.sparse)(x, multipliers, *self.args)


def NonlinearConstraint(
    g: Function,
    lb: Any = None,
    ub: Any = None,
    args: Any = (),
    *,
    sparse: bool = False,
    **options: Any,
) -> Any:
    """Return SciPy's constraint `lb <= g(x, *args) <= ub`, with its Jacobian and Hessian.

    Where every row of `g` is an equation or an inequality, `lb` and `ub` may be left out.

    >>> import sympy, symad
    >>> x, y, r = sympy.symbols("x y r")
    >>> g = symad.Function([x, y, r], x**2 + y**2 - r**2)
    >>> circle = symad.solvers.NonlinearConstraint(g, 0, 0, args=(5,))
    >>> f = symad.Function([x, y], -3 * x - 4 * y)
    >>> symad.solvers.minimize(f, [1, 1], constraints=circle).x.round(4)
    array([3., 4.])
    """
    refuse_jac(options)
    residuals = as_residuals(g, "A constraint", CONSTRAINTS)
    args, _, _, options = read_inputs(residuals, args, None, {**options, "lb": lb, "ub": ub})
    bound = _Constraint(Problem.of(residuals, args, "vector"), args, sparse)
    (rows,) = bound.problem.function.results[0].shape
    lb, ub = limits(g, rows, options.pop("lb"), options.pop("ub"))
    options.setdefault("hess", bound.hess)
    return scipy().optimize.NonlinearConstraint(bound.fun, lb, ub, bound.jac, **options)


def _without_hessian(constraint: Any) -> Any:
    """Take our own Hessian off a constraint, as SciPy warns of one that it does not use."""
    if getattr(getattr(constraint, "hess", None), "__func__", None) is not _Constraint.hess:
        return constraint
    parts = constraint.fun, constraint.lb, constraint.ub, constraint.jac
    return type(constraint)(*parts, keep_feasible=constraint.keep_feasible)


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
    problem = Problem.of(f, args, "vector")
    if method.lower() in _ROOTS_WITH_JACOBIAN:
        options["jac"] = problem.jacobian(False)
    x0 = problem.pack(x0, "x0")
    residuals = problem.function(x0, *args)
    (equations,) = residuals.shape
    if equations < len(x0) or (equations > len(x0) and method.lower() != "lm"):
        raise InputValueError(
            f"There are {equations} equations in {len(x0)} unknowns. Give one for each, "
            "or use least_squares."
        )
    require_finite(residuals, "the residual")
    if "jac" in options:
        require_finite(slopes := options["jac"](x0, *args), "the Jacobian", problem.unknown_at)
    found = scipy().optimize.root(problem.function, x0, args, method, **options)
    # "lm" is content wherever the sum of squares is stationary, as that of x**2 - 2 is at 0.
    is_unmoved = "jac" in options and equations == len(x0) and np.array_equal(found.x, x0)
    if is_unmoved and found.success and (abs(residuals) > _NEAR * (abs(slopes) @ abs(x0))).any():
        found.success = False
        found.message = "The start is no root, and the solver could not leave it. Start elsewhere."
    return problem.finish(found)
