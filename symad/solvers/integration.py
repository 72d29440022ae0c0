"""Differential equations and integrals."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sympy

from ..calling.units import without_units
from ..calling.values import numeric
from ..codegen import foreign
from ..errors import InputValueError, UnsupportedError
from ..function import Function
from .given import option
from .inputs import (
    kept,
    read_inputs,
    refuse_jac,
    require_real_scalar,
    require_same_order,
    scipy,
)
from .problem import Problem
from .relations import EQUATIONS, as_residuals, conditions
from .start import require_finite


def solve_ivp(
    f: Function,
    t_span: Any,
    y0: Any,
    method: Any = "RK45",
    *,
    args: Any = (),
    sparse: bool = False,
    **options: Any,
) -> Any:
    """Run `scipy.integrate.solve_ivp` on the rates `f(t, y, *args)`.

    The implicit methods get the Jacobian. `sparse` makes it sparse, for "Radau" and "BDF".

    >>> import sympy, symad
    >>> t, x, v, k = sympy.symbols("t x v k")
    >>> spring = symad.Function([t, [x, v], k], [v, -k * x])
    >>> path = symad.solvers.solve_ivp(spring, (0, 1), [1, 0], "Radau", args=(4,), rtol=1e-6)
    >>> path.y[:, -1].round(3)
    array([-0.416, -1.819])
    """
    integrate = scipy().integrate
    refuse_jac(options)
    f, given = as_residuals(f, "solve_ivp"), tuple(args) if isinstance(args, list) else args
    args, y0, _, options = read_inputs(f, given, y0, {**options, "t_span": t_span}, first=1)
    t_span = options.pop("t_span")
    problem = Problem(f, args, "vector", first=1, is_real=False)
    y0 = problem.unknowns.pack(y0, "y0")
    _require_time(f)
    if (t_span := numeric(t_span, "t_span")).shape != (2,):
        raise InputValueError("t_span is the first and the last time. Give others as `t_eval`.")
    t0 = float(t_span[0])
    _require_rates(problem.function(t0, y0, *args), y0)
    solver = getattr(integrate, method, None) if isinstance(method, str) else method
    lineage = getattr(solver, "__mro__", ())
    if integrate.Radau in lineage or integrate.BDF in lineage:
        options["jac"] = problem.jacobian(sparse)
    elif integrate.LSODA in lineage and options.get("lband") is options.get("uband") is None:
        options["jac"] = problem.jacobian(False)
    if "jac" in options:
        # LSODA starts without its Jacobian, and has moved on by the time that it needs one.
        slopes, is_later = options["jac"](t0, y0, *args), integrate.LSODA in lineage
        require_finite(slopes, "the Jacobian", problem.unknowns.name_at, may_be_infinite=is_later)
    if events := options.get("events"):
        options["events"] = [
            _event(e, args, problem, (t0, y0)) for e in ([events] if callable(events) else events)
        ]
    # With `args=None`, SciPy puts no wrapper of its own around the native call.
    return integrate.solve_ivp(problem.function, t_span, y0, method, args=args or None, **options)


def _require_time(f: Function) -> None:
    if f.definition.arguments[0].shape:
        raise InputValueError(
            "The first argument must be the time, even if the rates do not use it: "
            "Function([t, states, ...], rates)."
        )


def _require_rates(rates: np.ndarray, y0: np.ndarray) -> None:
    if rates.shape != y0.shape:
        raise InputValueError(
            f"The Function gives {len(rates)} rates, for {len(y0)} states. Give one for each."
        )
    if np.iscomplexobj(rates) and not np.iscomplexobj(y0):
        raise InputValueError(
            "The rates are complex, and the states are real. Declare the states with complex=True."
        )
    require_finite(rates, "the rate")


def _event(event: Callable, args: tuple, rates: Problem, start: tuple) -> Callable:
    if not isinstance(event, Function):
        return event
    residual = as_residuals(event, "An event", EQUATIONS)
    read_inputs(residual, args, first=1)
    require_real_scalar(residual, "An event")
    problem = Problem(residual, args, "scalar", first=1, is_real=False)
    require_same_order(rates.unknowns.names, problem.unknowns.names, "An event")
    problem.unknowns.follow(rates.unknowns)
    require_finite(problem.function(*start, *args), "an event", may_be_infinite=True)
    # The problem is shared with the event's copies, whose traits may differ.
    gathered = partial(problem.function)
    for trait in ("terminal", "direction"):
        setattr(gathered, trait, getattr(event, trait, 0))
    return gathered


def LowLevelCallable(f: Function) -> Any:
    """Return a real scalar Function as a C function for SciPy's `quad`, `dblquad` and `nquad`.

    It takes the variables of `f`, flattened in order. Given any other number, it returns NaN.

    >>> import scipy.integrate, sympy, symad
    >>> x, y = sympy.symbols("x y")
    >>> integrand = symad.solvers.LowLevelCallable(symad.Function([x, y], x * y))
    >>> round(scipy.integrate.dblquad(integrand, 0, 2, 0, 3)[0], 12)
    9.0
    """
    _refuse_equation(f)
    require_real_scalar(f, "A LowLevelCallable")
    if f.caller.data_ports:
        raise UnsupportedError(
            "A LowLevelCallable takes a fixed number of doubles, and this Function has data "
            "arrays. Use symad.solvers.quad or nquad, which take them in `args`."
        )
    wrap = scipy().LowLevelCallable
    return kept(f, ("integrand",), lambda: wrap(foreign.integrand(f.caller.usual)))


def _refuse_equation(f: Function) -> None:
    """An inequality is 1 in its region and 0 outside it, but an equation has no region."""
    if any(isinstance(condition.tree, sympy.Eq) for condition in conditions(f)):
        as_residuals(f, "An integral")


def _integrand(f: Function, args: tuple, axes: int) -> tuple[Any, tuple]:
    """Return what SciPy should call, and the `args` that it should pass."""
    _refuse_equation(f)
    if math.prod(f.results[0].shape) != 1:
        raise InputValueError(
            f"An integrand is a scalar, and this Function's result has shape {f.results[0].shape}. "
            "Integrate one entry at a time, or pass the Function to scipy.integrate.quad_vec."
        )
    over = f.definition.arguments[: len(f.definition.arguments) - len(args)]
    ports = f.caller.lowered.program.arguments[: len(over)]
    if sum(p.size for p in ports) != axes or any(p.is_complex for p in ports):
        raise InputValueError(
            f"The integral is over {axes} real variable{'s' * (axes != 1)}, and `args` leaves "
            f"({', '.join(str(a.as_given()) for a in over)}). List the real variables of "
            "integration first, and give the others in `args`."
        )
    if f.caller.data_ports or f.results[0].is_complex:
        gathered = Problem(f, args, "scalar", is_real=False).function
        return lambda *point: gathered(point, *args), ()
    doubles = (number for array in args for number in array.ravel().view(float).tolist())
    return LowLevelCallable(f), tuple(doubles)


def quad(f: Function, a: float, b: float, args: Any = (), **options: Any) -> tuple:
    """Run `scipy.integrate.quad` on `f(x, *args)`, which may be complex.

    >>> import sympy, symad
    >>> x, k = sympy.symbols("x k")
    >>> f = symad.Function([x, k], sympy.exp(-k * x))
    >>> round(symad.solvers.quad(f, 0, float("inf"), args=(4,))[0], 12)
    0.25
    """
    args, _, _, options = read_inputs(f, args, None, {**options, "a": a, "b": b})
    a, b = options.pop("a"), options.pop("b")
    integrand, args = _integrand(f, args, 1)
    options["complex_func"] = f.results[0].is_complex
    if options["complex_func"] and b < a:  # SciPy loses the sign here
        value, *rest = scipy().integrate.quad(integrand, b, a, args, **options)
        return -value, *rest
    return scipy().integrate.quad(integrand, a, b, args, **options)


def nquad(f: Function, ranges: Any, args: Any = (), **options: Any) -> tuple:
    """Run `scipy.integrate.nquad` on `f(x0, x1, ..., *args)`. The first variable is innermost.

    >>> import sympy, symad
    >>> x, y = sympy.symbols("x y")
    >>> round(symad.solvers.nquad(symad.Function([x, y], x * y**2), [(0, 2), (0, 3)])[0], 12)
    18.0
    """
    args, _, _, options = read_inputs(f, args, None, options)
    integrand, flat = _integrand(f, args, len(ranges))
    require_real_scalar(f, "nquad")
    values = tuple(array if array.ndim else array.item() for array in args)

    def with_args(item: Any) -> Any:
        """SciPy would give a callable the flat numbers that the C function takes."""
        if not callable(item):
            return option(f, (), item, "A range")
        return lambda *outer: without_units(
            item(*outer[: len(outer) - len(flat)], *values), "A range"
        )

    if not isinstance(options.get("opts"), dict | None):
        options["opts"] = list(map(with_args, options["opts"]))
    return scipy().integrate.nquad(integrand, list(map(with_args, ranges)), flat, **options)
