"""Differential equations and integrals."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..codegen import foreign
from ..errors import InputValueError, UnsupportedError
from ..function import Function
from .inputs import (
    kept,
    read_args,
    refuse_jac,
    require_function,
    require_real_scalar,
    require_same_order,
    scipy,
)
from .problem import Problem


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
    args = read_args(f, tuple(args) if isinstance(args, list) else args, first=1)
    refuse_jac(options)
    problem = Problem.of(f, args, "vector", first=1, is_real=False)
    y0 = problem.pack(y0, "y0")
    _require_rates(problem.function, y0)
    solver = getattr(integrate, method, None) if isinstance(method, str) else method
    lineage = getattr(solver, "__mro__", ())
    if integrate.Radau in lineage or integrate.BDF in lineage:
        options["jac"] = problem.jacobian(sparse)
    elif integrate.LSODA in lineage and options.get("lband") is options.get("uband") is None:
        options["jac"] = problem.jacobian(False)
    if events := options.get("events"):
        options["events"] = [
            _event(e, args, problem) for e in ([events] if callable(events) else events)
        ]
    # With `args=None`, SciPy puts no wrapper of its own around the native call.
    return integrate.solve_ivp(problem.function, t_span, y0, method, args=args or None, **options)


def _require_rates(f: Function, y0: np.ndarray) -> None:
    time, (result,) = f.definition.arguments[0], f.results
    if time.shape:
        raise InputValueError(
            "The first argument must be the time, even if the rates do not use it: "
            "Function([t, states, ...], rates)."
        )
    if result.shape != y0.shape:
        raise InputValueError(
            f"The Function gives {result.shape[0]} rates, for {len(y0)} states. Give one for each."
        )
    if result.is_complex and not np.iscomplexobj(y0):
        raise InputValueError(
            "The rates are complex, and the states are real. Declare the states with complex=True."
        )


def _event(event: Callable, args: tuple, rates: Problem) -> Callable:
    if not isinstance(event, Function):
        return event
    read_args(event, args, first=1)
    require_real_scalar(event, "An event")
    problem = Problem.of(event, args, "scalar", first=1, is_real=False)
    require_same_order(rates.variables, problem.variables, "An event")
    gathered = problem.function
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
    require_function(f)
    require_real_scalar(f, "A LowLevelCallable")
    if f.caller.data_ports:
        raise UnsupportedError(
            "A LowLevelCallable takes a fixed number of doubles, and this Function has data "
            "arrays. Use symad.solvers.quad or nquad, which take them in `args`."
        )
    wrap = scipy().LowLevelCallable
    return kept(f, ("integrand",), lambda: wrap(foreign.integrand(f.caller.variant(())[0])))


def _integrand(f: Function, args: Any, axes: int) -> tuple[Any, tuple]:
    """Return what SciPy should call, and its `args`."""
    args = read_args(f, args)
    if math.prod(f.results[0].shape) != 1:
        raise InputValueError(
            f"An integrand is a scalar, and this Function's result has shape {f.results[0].shape}. "
            "Integrate one entry at a time, or pass the Function to scipy.integrate.quad_vec."
        )
    over = f.definition.arguments[: len(f.definition.arguments) - len(args)]
    ports = f.caller.lowered.program.arguments[: len(over)]
    if sum(math.prod(p.shape) for p in ports) != axes or any(p.is_complex for p in ports):
        raise InputValueError(
            f"The integral is over {axes} real variable{'s' * (axes != 1)}, and `args` leaves "
            f"({', '.join(str(a.as_given()) for a in over)}). List the real variables of "
            "integration first, and give the others in `args`."
        )
    if f.caller.data_ports or f.results[0].is_complex:
        gathered = Problem.of(f, args, "scalar", is_real=False).function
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
    integrand, args = _integrand(f, args, len(ranges))
    require_real_scalar(f, "nquad")
    return scipy().integrate.nquad(integrand, ranges, args, **options)
