"""The constraints of a minimum."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputValueError
from ..function import Function
from .inputs import read_inputs, refuse_jac, require_same_order, scipy
from .problem import Problem
from .relations import CONSTRAINTS, as_residuals, conditions, limits
from .start import require_finite


def as_constraint(given: Any) -> Any:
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

    residuals: Function
    args: tuple
    sparse: bool | None  # None leaves the choice to `minimize`

    def __post_init__(self) -> None:
        self.problem = Problem(self.residuals, self.args, "vector")

    def fun(self, x: np.ndarray) -> np.ndarray:
        return self.problem.function(x, *self.args)

    def jac(self, x: np.ndarray) -> Any:
        return self.problem.jacobian(bool(self.sparse))(x, *self.args)

    def hess(self, x: np.ndarray, multipliers: np.ndarray) -> Any:
        return self.problem.weighted_hessian(bool(self.sparse))(x, multipliers, *self.args)


def NonlinearConstraint(
    g: Function,
    lb: Any = None,
    ub: Any = None,
    args: Any = (),
    *,
    sparse: bool | None = None,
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
    bound = _Constraint(residuals, args, sparse)
    lb, ub = limits(g, bound.problem.is_stacked, options.pop("lb"), options.pop("ub"))
    options.setdefault("hess", bound.hess)
    return scipy().optimize.NonlinearConstraint(bound.fun, lb, ub, bound.jac, **options)


def _owner(constraint: Any) -> _Constraint | None:
    owner = getattr(getattr(constraint, "fun", None), "__self__", None)
    return owner if isinstance(owner, _Constraint) else None


def suits_sparse(constraint: Any) -> bool:
    """Return whether a constraint is an array on data arrays, and has not asked to be dense."""
    owner = _owner(constraint)
    if owner is None or owner.sparse is False:
        return False
    return owner.problem.has_array_result and owner.problem.unknowns.has_arrays


def for_solve(
    constraint: Any, number: int, objective: Problem, start: np.ndarray, order: int, sparse: bool
) -> Any:
    """Return a constraint for one solve, which uses its derivatives up to `order`."""
    if (owner := _owner(constraint)) is None:
        return constraint
    own = _Constraint(owner.residuals, owner.args, sparse if owner.sparse is None else owner.sparse)
    unknowns = own.problem.unknowns
    require_same_order(objective.unknowns.names, unknowns.names, "A constraint")
    unknowns.follow(objective.unknowns)
    require_finite(rows := own.fun(start), f"constraint {number}")
    if order:
        require_finite(own.jac(start), f"the Jacobian of constraint {number}", unknowns.name_at)
    fitted = copy.copy(constraint)
    fitted.fun = own.fun
    if constraint.jac == owner.jac:
        fitted.jac = own.jac
    if constraint.hess == owner.hess:  # SciPy warns of a Hessian that it does not use.
        fitted.hess = own.hess if order == 2 else scipy().optimize.BFGS()
    fitted.lb, fitted.ub = (_per_row(own, start, len(rows), b) for b in (fitted.lb, fitted.ub))
    return fitted


def _per_row(own: _Constraint, start: np.ndarray, rows: int, bound: Any) -> Any:
    """Return a bound that is flat already, or else broadcasts to the result's shape, as flat."""
    if np.size(bound) in (1, rows):
        return np.ravel(bound) if np.ndim(bound) > 1 else bound
    shape = own.problem.shape_at(start, *own.args)
    try:
        return np.resize(np.broadcast_to(bound, shape), rows)
    except ValueError:
        raise InputValueError(
            f"A constraint of shape {shape} has a bound of shape {np.shape(bound)}. "
            "Give one value for each row, or a shape that broadcasts to the constraint's."
        ) from None
