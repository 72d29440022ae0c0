"""Minima, their constraints, and roots."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputValueError
from ..function import Function
from .inputs import read_args, refuse_jac, require_real_scalar, require_same_order, scipy
from .problem import Problem

_WITHOUT_GRADIENT = {"nelder-mead", "powell", "cobyla", "cobyqa"}
_WITH_HESSIAN = {"dogleg", "trust-exact", "trust-constr"}
_WITH_PRODUCTS = {"newton-cg", "trust-ncg", "trust-krylov"}
_ROOTS_WITH_JACOBIAN = {"hybr", "lm"}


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
    args = read_args(f, args)
    require_real_scalar(f, "minimize")
    refuse_jac(options)
    problem, name = Problem.of(f, args, "scalar"), str(method).lower()
    if options.get("hess") is options.get("hessp") is None:
        if name in _WITH_HESSIAN:
            options["hess"] = problem.hessian(sparse and name == "trust-constr")
        elif name in _WITH_PRODUCTS:
            options["hessp"] = problem.hessian_product
    given = options.get("constraints") or []
    listed = given if isinstance(given, list | tuple) else [given]
    for owner in (getattr(getattr(c, "fun", None), "__self__", None) for c in listed):
        if isinstance(owner, _Constraint):
            require_same_order(problem.variables, owner.problem.variables, "A constraint")
    if name != "trust-constr" and listed:
        options["constraints"] = [_without_hessian(constraint) for constraint in listed]
    if name in _WITHOUT_GRADIENT:
        fun = problem.function
    else:
        fun, options["jac"] = problem.value_and_gradient, True
    x0 = problem.pack(x0, "x0")
    return problem.finish(scipy().optimize.minimize(fun, x0, args, method, **options))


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
    g: Function, lb: Any, ub: Any, args: Any = (), *, sparse: bool = False, **options: Any
) -> Any:
    """Return SciPy's constraint `lb <= g(x, *args) <= ub`, with its Jacobian and Hessian.

    >>> import sympy, symad
    >>> x, y, r = sympy.symbols("x y r")
    >>> g = symad.Function([x, y, r], x**2 + y**2 - r**2)
    >>> circle = symad.solvers.NonlinearConstraint(g, 0, 0, args=(5,))
    >>> f = symad.Function([x, y], -3 * x - 4 * y)
    >>> symad.solvers.minimize(f, [1, 1], constraints=circle).x.round(4)
    array([3., 4.])
    """
    args = read_args(g, args)
    refuse_jac(options)
    bound = _Constraint(Problem.of(g, args, "vector"), args, sparse)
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
    args = read_args(f, args)
    refuse_jac(options)
    problem = Problem.of(f, args, "vector")
    if method.lower() in _ROOTS_WITH_JACOBIAN:
        options["jac"] = problem.jacobian(False)
    x0 = problem.pack(x0, "x0")
    (equations,) = problem.function(x0, *args).shape
    if equations < len(x0) or (equations > len(x0) and method.lower() != "lm"):
        raise InputValueError(
            f"There are {equations} equations in {len(x0)} unknowns. Give one for each, "
            "or use least_squares."
        )
    return problem.finish(scipy().optimize.root(problem.function, x0, args, method, **options))
