"""Derivatives of Python callables."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..errors import InputTypeError, InputValueError
from .arrays import pack
from .number import (
    NOT_HOLOMORPHIC,
    Dual,
    Sparse,
    Tangent,
    constant,
    each,
    is_complex,
    layer,
    primal,
    real,
    require_number,
)
from .primals import Number, convert
from .sides import blended, noting_kinks
from .tags import Scope, Tag, activate


def derivative(fn: Callable[[Any], Any], x: Number, tag: Tag | None = None) -> Any:
    """Return the derivative of `fn` at the number `x`. `fn` gives a number or an array.

    Calls may nest to any depth. At a complex `x`, `fn` must be holomorphic.

    >>> from symad.dual import derivative
    >>> derivative(lambda x: x**3, 2)
    12.0
    >>> derivative(lambda x: x * derivative(lambda y: x + y, 1), 1)
    1.0
    """
    if np.ndim(x):
        raise InputTypeError("`x` is an array. `derivative` takes one number: use `gradient`.")
    x = require_number(x, "`x`")
    with activate(tag) as scope:
        values, shape = _call(fn, seed(x, scope), scope)
        return pack([slope(y, scope) for y in values], shape)


def gradient(
    fn: Callable[[Any], Any], x: Any, convention: Literal["hermitian", "jax"] = "hermitian"
) -> Any:
    """Return the gradient of the scalar `fn(x)`, in the shape of `x`: a number or an array.

    By a complex variable it is `conj(f'(z))` for a holomorphic `fn`, and the direction of steepest
    ascent for a real one. `convention="jax"` gives the conjugate of that.

    >>> from symad.dual import gradient
    >>> gradient(lambda v: v[0] ** 2 * v[1], [3, 4])
    array([24.,  9.])
    >>> gradient(lambda z: abs(z) ** 2, 3 + 4j)
    (6+8j)
    """
    if convention not in ("hermitian", "jax"):
        raise InputValueError(f'`convention` is {convention!r}. Use "hermitian" or "jax".')
    point, shape = _flatten(x, "`x`")
    with activate(None) as scope:
        seeded = [layer(v, axes(k, v, is_complex(v)), scope) for k, v in enumerate(point)]
        values, own_shape = _call(fn, pack(seeded, shape), scope)
        if own_shape:
            raise InputValueError(
                f"`gradient` needs a scalar function, not one of shape {own_shape}. Use `jacobian`."
            )
        if is_complex(values[0]) and not all(map(is_complex, point)):
            raise InputValueError(
                "a complex result has no gradient by a real variable. Use `jacobian`, "
                "or return the `.real` or `abs` of the result."
            )
        y, unit = real(values[0]), 1j if convention == "hermitian" else -1j
        entries = [slope(y, scope, 2 * k) for k in range(len(point))]
        for k, v in enumerate(point):
            if is_complex(v):
                entries[k] = entries[k] + unit * slope(y, scope, 2 * k + 1)
        return pack(entries, shape)


def jacobian(fn: Callable[[Any], Any], x: Any) -> Any:
    """Return the derivative of each entry of `fn(x)` by each of `x`; the axes of `x` come last.

    By a complex variable, `fn` must be holomorphic.

    >>> from symad.dual import jacobian
    >>> jacobian(lambda v: [v[0] * v[1], v[1]], [3, 4])
    array([[4., 3.],
           [0., 1.]])
    """
    point, shape = _flatten(x, "`x`")
    with activate(None) as scope:
        scope.holomorphic = {2 * k for k, v in enumerate(point) if is_complex(v)}
        seeded = [layer(v, axes(k, v, False), scope) for k, v in enumerate(point)]
        values, own_shape = _call(fn, pack(seeded, shape), scope)
        entries = [slope(y, scope, 2 * k) for y in values for k in range(len(point))]
        return pack(entries, own_shape + shape)


def hessian(fn: Callable[[Any], Any], x: Any) -> Any:
    """Return the second derivatives of `fn(x)`, exactly symmetric; the axes of `x` come twice.

    >>> from symad.dual import hessian
    >>> hessian(lambda v: v[0] ** 2 * v[1], [3, 4])
    array([[8., 6.],
           [6., 0.]])
    """
    entries, shape = _flatten(jacobian(lambda v: jacobian(fn, v), x), "the result")
    n = len(_flatten(x, "`x`")[0])
    # The two orders of differentiation round differently.
    for start in range(0, len(entries), n * n or 1):
        for i in range(n):
            for j in range(i):
                entries[start + i * n + j] = entries[start + j * n + i]
    return pack(entries, shape)


def seed(x: Number, scope: Scope) -> Dual:
    """Return `x` as the one variable of `scope`."""
    if is_complex(x):
        scope.holomorphic = {None}
    return layer(x, constant(1, x), scope)


def axes(k: Any, like: Number, with_imaginary: bool) -> Sparse:
    """Return the tangent of variable `k`: direction 2k is its real axis, and 2k + 1 the other.

    Where lanes hold different variables, the bytes of all their directions make one key.
    """
    units = [constant(1, like), constant(1j, like)][: 1 + with_imaginary]
    keys = [2 * k + part for part in range(len(units))]
    return Sparse(zip((k if type(k) is int else k.tobytes() for k in keys), units, strict=True))


def slope(y: Number, scope: Scope, direction: int | None = None) -> Number:
    """Return the derivative of `y` in one direction of `scope`."""
    if not isinstance(y, Dual) or y._scope.level < scope.level:
        return constant(0j if is_complex(y) else 0, y)
    if y._scope is not scope:  # made by hand inside the call
        inner = each(lambda t: slope(t, scope, direction), y.tangent)
        return layer(slope(y.value, scope, direction), inner, y._scope)
    tangent: Tangent = y.tangent if direction is None else y.tangent.get(direction, 0.0)
    if tangent is NOT_HOLOMORPHIC:
        raise InputValueError(
            "the result is not holomorphic in a complex variable, which passes through conjugate, "
            "re, im, Abs, arg or sign, so there is no f'(z). Use `gradient`."
        )
    tangent = require_number(tangent, "a tangent", like=y)
    return tangent + 0j if is_complex(y) else tangent


def _call(fn: Callable[[Any], Any], x: Any, scope: Scope) -> tuple[list[Number], tuple[int, ...]]:
    if not callable(fn):
        raise InputTypeError(
            f"`fn` is a {type(fn).__name__}, which cannot be called. For a SymPy expression, "
            "pass `lambda v: symad.dual.evaluate(expr, {x: v})`."
        )
    with noting_kinks() as sides:
        result = fn(x)
        sided = [_flatten(fn(x), "the result of `fn`")[0] for _ in sides.choices()]
    if scope.has_loose_array and _differs_on_numbers(fn, x):
        raise InputValueError(
            "`fn` gives another value on dual numbers than on ordinary ones. NumPy takes an object "
            "array as real, so use `.real` and `.imag` on each entry of an array that `fn` builds."
        )
    values, shape = _flatten(result, "the result of `fn`")
    return [blended(y, [own[k] for own in sided]) for k, y in enumerate(values)], shape


def _differs_on_numbers(fn: Callable[[Any], Any], x: Any) -> bool:
    """Return whether `fn` lost a part of a complex dual, which NumPy does without telling it."""
    entries, shape = _flatten(x, "`x`")
    # At `x` itself, the lost part may be zero and still have a slope.
    steps = (1e-4 * (1 + 1 / (k + 2)) * (abs(primal(v)) or 1) for k, v in enumerate(entries))
    nearby = [v + h * (1 + 1j if is_complex(v) else 1) for v, h in zip(entries, steps, strict=True)]
    try:
        on_duals, on_numbers = (
            np.array([complex(primal(y)) for y in _flatten(fn(pack(point, shape)), "it")[0]])
            for point in (nearby, [convert(primal(v), None) for v in nearby])
        )
        return bool((abs(on_duals - on_numbers) > 1e-8 * abs(on_numbers).max()).any())
    except Exception:  # `fn` need not work on other numbers than it was given
        return False


def _flatten(x: Any, what: str) -> tuple[list[Number], tuple[int, ...]]:
    array = np.asarray(x, dtype=object)
    what = f"an entry of {what}" if array.ndim else what
    return [require_number(entry, what) for entry in array.flat], array.shape
