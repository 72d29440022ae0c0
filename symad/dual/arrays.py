"""NumPy's ufuncs and functions on duals, and on arrays that hold them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..errors import InputValueError, UnsupportedError
from . import elementary, kinks, linear, number, special
from .lanes import Lanes
from .number import Dual, NumPyHooks, require_number
from .primals import Number
from .table import UFUNCS


class DualArray(np.ndarray):
    """An object array on which every ufunc uses the formulas for duals.

    NumPy's own object loops fail on a mix of floats and duals, and lack most of scipy.special.
    """

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        return apply_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return apply_function(function, args, options)

    # NumPy takes every object array to be real.
    real = property(lambda self: elementwise(number.real, self))  # type: ignore[assignment]
    imag = property(lambda self: elementwise(number.imag, self))  # type: ignore[assignment]


def pack(values: Sequence[Number], shape: tuple[int, ...]) -> Any:
    """Return a scalar, or an array that is numeric if it can be."""
    if not shape:
        return values[0]
    if all(isinstance(x, float | complex) for x in values):
        return np.array(values).reshape(shape)
    return np.fromiter(values, object, len(values)).reshape(shape).view(DualArray)


def elementwise(formula: Callable[..., Number], *inputs: Any) -> Any:
    with np.errstate(all="ignore"):
        return _wrap(_as_ufunc(formula, len(inputs))(*map(_unwrap, inputs)))


def apply_ufunc(ufunc: np.ufunc, method: str, inputs: tuple, options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    if name not in UFUNCS and ufunc.signature is None:
        raise UnsupportedError(
            f"dual numbers have no formula for the ufunc `{name}`. Write it with other functions."
        )
    if any(isinstance(x, Lanes) for x in inputs):
        return UFUNCS[name](*inputs)
    # matmul and its kind need only the operators.
    loop = ufunc if ufunc.signature else _as_ufunc(UFUNCS[name], ufunc.nin, ufunc.identity)
    out = options.get("out", (None,))[0]
    if out is not None:
        if out.dtype != object:
            raise number.dropped_tangent()
        options["out"] = (np.asarray(out),)
    # `ufunc.at` has the indices as its second input.
    operands = [x if method == "at" and i == 1 else _unwrap(x) for i, x in enumerate(inputs)]
    options.pop("dtype", None)
    with np.errstate(all="ignore"):
        result = getattr(loop, method)(*operands, **options)
    return _wrap(result) if out is None else out


def apply_function(function: Any, args: tuple, options: dict[str, Any]) -> Any:
    if function in _FUNCTIONS:
        return _FUNCTIONS[function](*args, **options)
    return _wrap(function._implementation(*args, **options))


def _as_ufunc(formula: Callable[..., Number], count: int, identity: Any = None) -> Any:
    def call(*args: object) -> Number:
        return formula(*[require_number(x, "an operand", like=_model(args)) for x in args])

    return np.frompyfunc(call, count, 1, identity=identity)


def _model(args: tuple) -> Number:
    return next((x for x in args if isinstance(x, Dual)), 0.0)


def _unwrap(x: Any) -> np.ndarray:
    if isinstance(x, Dual):  # `asarray` would count as the user's making an array of it
        return np.fromiter([x], object).reshape(())
    return np.asarray(x, dtype=object)


def _wrap(result: Any) -> Any:
    if not isinstance(result, np.ndarray) or result.dtype != object:
        return result
    if result.ndim == 0:
        return result.item()
    if result.size and all(type(x) is bool for x in result.flat):
        return np.array(result, dtype=bool)
    return result.view(DualArray)


def _on_matrices(formula: Callable[..., Any], *operands: Any) -> Any:
    """Apply a formula to each of a stack of square matrices, and to its right-hand side if any."""
    arrays = list(map(_unwrap, operands))
    if any(x.ndim < 2 or x.shape[-2] != arrays[0].shape[-1] for x in arrays):
        raise InputValueError(
            f"np.linalg got the shape {' and '.join(str(x.shape) for x in arrays)}. Pass a square "
            "matrix, and for `solve` a right-hand side with as many rows."
        )
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in arrays))
    stacks = [np.broadcast_to(x, batch + x.shape[-2:]) for x in arrays]
    found = _unwrap([formula(*(x[at].tolist() for x in stacks)) for at in np.ndindex(batch)])
    return _wrap(found.reshape(batch + found.shape[1:]))


def _solve(a: Any, b: Any) -> Any:
    b = _unwrap(b)
    if b.ndim == 1:
        return _on_matrices(linear.solve, a, b[:, None])[..., 0]
    return _on_matrices(linear.solve, a, b)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_matrix = np.ndim(x) == 2 if axis is None else np.size(axis) == 2
    if is_matrix and ord in (2, -2, "nuc"):
        raise UnsupportedError(
            f"dual numbers have no singular values, which the matrix norm {ord!r} needs. "
            'Use the norm "fro", 1 or inf.'
        )
    return np.linalg.norm._implementation(np.abs(x), ord, axis, keepdims)  # type: ignore[attr-defined]


def _angle(z: Any, deg: bool = False) -> Any:
    angle = elementwise(kinks.argument, z)
    return np.degrees(angle) if deg else angle


_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.linalg.solve: _solve,
    np.linalg.inv: lambda a: _on_matrices(linear.inverse, a),
    np.linalg.det: lambda a: _on_matrices(linear.determinant, a),
    np.linalg.norm: _norm,
    np.sinc: lambda x: elementwise(lambda t: special.sinc(elementary.pi(t) * t), x),
    np.angle: _angle,
}

NumPyHooks.ufuncs = UFUNCS
NumPyHooks.elementwise = elementwise
NumPyHooks.apply_ufunc = apply_ufunc
NumPyHooks.apply_function = apply_function
