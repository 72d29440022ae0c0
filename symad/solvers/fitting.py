"""Least squares. Data are batch axes, and each entry at each point is one residual."""

from inspect import Parameter, Signature
from typing import Any

import numpy as np

from ..calling.labels import is_labelled
from ..calling.values import numeric
from ..errors import InputTypeError, InputValueError
from ..function import Function
from .given import covariance, per_residual
from .inputs import args_pairs, converted, read_inputs, refuse_jac, scipy
from .problem import Problem
from .relations import EQUATIONS, as_residuals
from .start import checked_first, require_finite, require_slope

# SciPy's steps with a sparse Jacobian are rougher, so they pay only where its SVD takes long.
_MOST_DENSE_ENTRIES, _MOST_SPARSE_SHARE = 2**20, 0.1


def _rows(jacobian: np.ndarray) -> np.ndarray:
    """Turn the axes (entry, unknown, *batch) into (residual, unknown)."""
    entries, unknowns = jacobian.shape[:2]
    return jacobian.reshape(entries, unknowns, -1).transpose(0, 2, 1).reshape(-1, unknowns)


def _per_residual(problem: Problem, value: Any, shape: tuple, name: str) -> np.ndarray:
    """Return a scale for each residual. A real one serves both parts of a complex result."""
    array = numeric(value, name)
    try:
        array = np.broadcast_to(array, shape)
    except ValueError:
        raise InputValueError(
            f"{name} has shape {array.shape}, and the Function's result has {shape}. "
            "Give one value for each entry, or a shape that broadcasts to that."
        ) from None
    return _stacked(problem, array, name, is_scale=True)


def _stacked(problem: Problem, array: np.ndarray, name: str, is_scale: bool = False) -> np.ndarray:
    is_complex = np.iscomplexobj(array)
    if problem.is_stacked:
        return np.ravel([array.real, array if is_scale and not is_complex else array.imag])
    if is_complex:
        raise InputTypeError(
            f"{name} is complex, and the Function's result is real. Pass its `.real`, or declare "
            "the model's symbols with complex=True."
        )
    return array.ravel()


def _suits_sparse(problem: Problem, x0: np.ndarray, args: tuple, options: dict[str, Any]) -> bool:
    needs_dense = options.get("method") == "lm" or options.get("tr_solver") == "exact"
    if needs_dense or not (problem.has_array_result and problem.unknowns.has_arrays):
        return False
    residuals = problem.function(x0, *args)
    entries = residuals.size * x0.size
    if residuals.ndim > 1 or entries <= _MOST_DENSE_ENTRIES:
        return False
    return problem.jacobian(True)(x0, *args).nnz < entries * _MOST_SPARSE_SHARE


def least_squares(
    f: Function,
    x0: Any,
    args: Any = (),
    *,
    weights: Any = None,
    sparse: bool | None = None,
    **options: Any,
) -> Any:
    """Run `scipy.optimize.least_squares` on the residuals `weights * f(x, *args)`.

    Arrays in `args` may have batch axes. `sparse` makes the Jacobian sparse, where they do not.
    By default it is sparse if it is large, mostly zero, and that of an array by a data array.

    >>> import sympy, symad
    >>> a, b, t, y = sympy.symbols("a b t y")
    >>> residual = symad.Function([a, b, t, y], a * b**t - y)
    >>> symad.solvers.least_squares(residual, [1, 1], args=([0, 1, 2], [3, 6, 12])).x.round(6)
    array([3., 2.])
    """
    refuse_jac(options)
    f = as_residuals(f, "least_squares", EQUATIONS)
    data = [(per_residual(f, "weights", weights), weights)]
    args, x0, (weights,), options = read_inputs(
        f, args, x0, options, data=data, may_batch=not sparse
    )
    problem = Problem(f, args, "vector")
    function, x0 = problem.function, problem.unknowns.pack(x0, "x0")
    if sparse is None:
        sparse = _suits_sparse(problem, x0, args, options)
    jacobian = problem.jacobian(sparse)
    if weights is not None:
        weights = _per_residual(problem, weights, problem.shape_at(x0, *args), "weights")

    def residuals(x: np.ndarray) -> np.ndarray:
        values = function(x, *args).ravel()
        return values if weights is None else weights * values

    def slopes(x: np.ndarray) -> Any:
        rows = jacobian(x, *args) if sparse else _rows(jacobian(x, *args))
        return rows if weights is None else rows * weights[:, None]

    def check(x: np.ndarray) -> None:
        require_finite(values := residuals(x), "the residual")
        require_finite(rows := slopes(x), "the Jacobian", problem.unknowns.name_at)
        require_slope(values, rows)

    fun = checked_first(residuals, check)
    return problem.unknowns.finish(scipy().optimize.least_squares(fun, x0, slopes, **options))


def curve_fit(
    f: Function,
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: bool = False,
    *,
    args: Any = (),
    **options: Any,
) -> tuple:
    """Run `scipy.optimize.curve_fit` on the model `f(xdata, *parameters, *args)`.

    >>> import sympy, symad
    >>> t, a, b = sympy.symbols("t a b")
    >>> model = symad.Function([t, a, b], a * b**t)
    >>> best, covariance = symad.solvers.curve_fit(model, [0, 1, 2], [3, 6, 12])
    >>> best.round(6)
    array([3., 2.])
    """
    refuse_jac(options)
    f = as_residuals(f, "curve_fit")
    fixed = args_pairs(f, args, 1)
    data = [(per_residual(f, "ydata", ydata), ydata), (f.definition.arguments[0], xdata)]
    if is_labelled(sigma) and sigma.ndim == 2 and np.ndim(ydata) == 1:
        sigma, scales = covariance(f, sigma, [*data, *fixed]), None
    else:
        scales = sigma
    args, p0, (ydata, xdata, scales), options = read_inputs(
        f,
        args,
        p0,
        options,
        data=[*data, (per_residual(f, "sigma", scales), scales)],
        first=1,
        may_batch=True,
    )
    if sigma is not None:
        sigma = numeric(sigma if scales is None else scales, "sigma")
    problem = Problem(f, args, "vector", first=1)
    function, jacobian = problem.function, problem.jacobian(False)
    xdata, ydata = converted(f.definition.arguments[0], xdata), numeric(ydata, "ydata")
    if p0 is None and problem.unknowns.has_arrays:
        raise InputValueError("A data array is among the parameters. Give `p0`, for its shape.")
    start = problem.unknowns.pack(np.ones(len(problem.unknowns.names)) if p0 is None else p0, "p0")
    shape = problem.shape_at(xdata, start, *args)
    if ydata.shape != shape:
        raise InputValueError(
            f"ydata has shape {ydata.shape}, and the model gives {shape} at xdata. "
            "In both, the points go along the last axis."
        )
    observed = _stacked(problem, ydata, "ydata")
    is_covariance = np.shape(sigma) == (observed.size, observed.size)
    if sigma is not None and not is_covariance:
        sigma = _per_residual(problem, sigma, shape, "sigma")
    # SciPy's xdata is only the number of each residual. It is NaN where ours is not finite,
    # so that `check_finite` and `nan_policy` still work.
    is_finite, first = np.isfinite(xdata), f.definition.arguments[0]
    if first.array is None or xdata.shape != shape:
        is_finite = is_finite.all(axis=tuple(range(len(first.shape))))
    marks = _per_residual(problem, np.where(is_finite, 0, np.nan), shape, "xdata")
    if options.get("nan_policy") != "omit":
        require_finite(observed, "ydata")
        if options.get("check_finite") is not False:
            require_finite(marks, "xdata")

    def chosen(rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        return rows if len(numbers) == len(rows) else rows[numbers.astype(int)]

    def model(numbers: np.ndarray, *parameters: float) -> np.ndarray:
        return chosen(function(xdata, parameters, *args).ravel(), numbers)

    def slopes(numbers: np.ndarray, *parameters: float) -> np.ndarray:
        return chosen(_rows(jacobian(xdata, parameters, *args)), numbers)

    def check(numbers: np.ndarray, *parameters: float) -> None:
        rows = np.arange(len(marks)) if len(numbers) == len(marks) else numbers
        residuals = model(numbers, *parameters) - chosen(observed, numbers)
        require_finite(residuals, "the residual", rows=rows)
        jacobian = slopes(numbers, *parameters)
        require_finite(jacobian, "the Jacobian", problem.unknowns.name_at, rows=rows)
        require_slope(residuals, jacobian)
        if sigma is not None and not is_covariance:
            with np.errstate(divide="ignore"):
                require_finite(1 / chosen(sigma, numbers), "1/sigma", rows=rows)

    fun = checked_first(model, check)
    if p0 is None:  # SciPy counts the parameters, and chooses a start within the bounds
        names = (Parameter(f"p{k}", Parameter.POSITIONAL_ONLY) for k in range(len(start) + 1))
        vars(fun)["__signature__"] = Signature(list(names))
    numbers, p0 = marks + np.arange(observed.size), None if p0 is None else start
    fit = scipy().optimize.curve_fit(
        fun, numbers, observed, p0, sigma, absolute_sigma, jac=slopes, **options
    )
    return problem.unknowns.unpack(fit[0]), *fit[1:]
