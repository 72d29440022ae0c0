"""Primals, the numbers without tangents: floats, complex numbers, lanes, mpmath's and balls.

All follow IEEE rules: a real function outside its domain gives NaN, and a pole does not raise.
"""

import functools
import numbers
import threading
from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np
from mpmath.ctx_mp_python import mpnumeric

from ..errors import UnsupportedError
from . import wide_functions
from .balls import Ball, Precision, nearest_float
from .lanes import Lanes
from .wide import Wide

Number = Any  # one of the above, or a Dual of them
Context = Any  # an mpmath context, the Precision of balls, or None for doubles

_BITS_FOR_DOUBLES = 96
# exp and sin of 2**n cost n extra bits, so larger arguments count as infinite.
_LARGEST_MAGNITUDE = 2**14
# How far off a function may be, in ULP: NumPy's or mpmath's, and SciPy's.
_ULPS, _SCIPY_ULPS = 1, 16
_threads = threading.local()


def private_context(bits: int) -> Context:
    """Return a context for this thread alone, as `mpmath.mp` belongs to the user."""
    contexts = vars(_threads)
    if str(bits) not in contexts:
        contexts[str(bits)] = mpmath.MPContext()
    contexts[str(bits)].prec = bits
    return contexts[str(bits)]


def context_of(*values: Number) -> Context:
    for value in values:
        if type(value) is Ball:
            return value.precision
        if isinstance(value, mpnumeric):
            return value.context
    return None


def is_complex(x: Number) -> bool:
    if type(x) is Ball:
        return x.is_complex
    if isinstance(x, np.ndarray):
        return x.dtype.kind == "c"
    return isinstance(x, complex) or hasattr(x, "_mpc_")


def convert(x: Number, context: Context) -> Number:
    """Return `x` as a number of `context`."""
    if context is not None:
        return context.convert(x)
    if isinstance(x, Lanes):
        return x
    if type(x) is Ball:
        return x.in_doubles()
    return complex(x) if is_complex(x) else nearest_float(x)


def admit(x: object) -> Number | None:
    """Return a user's number as one of ours, or None if it is no number."""
    if isinstance(x, Ball | mpnumeric | Lanes):
        return x
    if isinstance(x, np.ndarray) and x.ndim == 0:
        return admit(x.item())
    if isinstance(x, np.generic):
        x = complex(x) if x.dtype.kind == "c" else float(x) if x.dtype.kind in "biuf" else None
    if getattr(x, "is_number", False) and not isinstance(x, numbers.Number):  # pi, 2*I, ...
        x = complex(x) if x.is_extended_real is False else float(x)  # type: ignore
    return x if isinstance(x, numbers.Number) else None


def divide(a: Number, b: Number) -> Number:
    try:
        return a / b
    except ZeroDivisionError:
        context = context_of(a, b)
        # An mpmath number may be too small for a double, and still has a sign.
        return _on_doubles(np.divide, (context.sign(a) if context else a, b), context)


def function(
    precise: str | Callable[..., Number],
    double: Callable[..., Number] | None = None,
    *,
    scipy: str | Callable[..., Number] | None = None,
    takes_huge: bool = False,
    real_only: str = "",
) -> Callable[..., Number]:
    """Return one function for every kind of number.

    `precise` is a name in mpmath, or takes a context first. It also serves for doubles where
    there is no NumPy function `double`. `scipy`, given in the same way, only speeds up real lanes.
    `real_only` is the name under which complex operands are refused.
    """

    def on_mpmath(context: Context, args: tuple[Number, ...]) -> Number:
        args = tuple(map(context.convert, args))
        wants_complex = any(map(is_complex, args))
        is_huge = not takes_huge and context.mag(args[-1]) > _LARGEST_MAGNITUDE
        if double and (is_huge or not all(map(context.isfinite, args))):
            return _on_doubles(double, args, context)
        result = context.nan
        if not any(map(context.isnan, args)):
            try:
                last = convert(args[-1], None) if is_huge else args[-1]
                result = context.convert(_call(precise, context, *args[:-1], last))
            except (ArithmeticError, ValueError, TypeError, context.NoConvergence):  # a pole
                result = _on_doubles(double, args, context) if double else context.nan
        if wants_complex:
            return context.mpc(result)
        return result.real if result.imag == 0 else context.nan

    def on_balls(precision: Precision, args: list[Ball]) -> Ball:
        if any(type(x.middle) is Wide for x in args):
            if formula := _wide_formulas().get(precise):
                return formula(*(x.widened() for x in args))
            return wide_functions.in_doubles(call, *args)
        if double or not any(isinstance(x.middle, Lanes) for x in args):
            return precision.apply(call, args, _ULPS)
        return _audited(call, args, precision.apply(call, args, _SCIPY_ULPS))

    def call(*args: Number) -> Number:
        if real_only and any(map(is_complex, args)):
            raise UnsupportedError(f"{real_only} takes real numbers only. Apply it to `re(...)`.")
        if type(context := context_of(*args)) is Precision:
            return on_balls(context, [context.convert(x) for x in args])
        if context is not None:
            return on_mpmath(context, args)
        if double:
            return _on_doubles(double, args, None)
        if not any(isinstance(x, Lanes) for x in args):
            return convert(on_mpmath(private_context(_BITS_FOR_DOUBLES), args), None)
        if scipy and not any(map(is_complex, args)) and (special := _scipy_special()):
            return np.asarray(_call(scipy, special, *map(np.asarray, args))).view(Lanes)
        rows = zip(*(x.tolist() for x in np.broadcast_arrays(*args)), strict=True)
        return np.array([call(*row) for row in rows]).view(Lanes)

    return call


def _audited(function: Callable[..., Number], args: list[Ball], y: Ball) -> Ball:
    """Widen lanes by the error that mpmath finds in a few, since kernels call SciPy too."""
    columns = [np.asarray(x) for x in np.broadcast_arrays(*(x.middle for x in args))]
    values, radii = np.asarray(y.middle), np.asarray(y.radius)
    share = 0.0
    for k in {int(pick(column.real)) for column in columns for pick in (np.argmin, np.argmax)}:
        precise = function(*(column[k].item() for column in columns))
        if np.isfinite(radii[k]) and (error := abs(values[k] - precise)) > radii[k]:
            share = max(share, error / abs(values[k]))
    return Ball(y.middle, y.radius + abs(y.middle) * (2 * share), y.precision) if share else y


@functools.cache
def _wide_formulas() -> dict[Any, Callable[..., Ball]]:
    narrow = {name: function(name, scipy=name) for name in ("erf", "gamma", "loggamma")}
    narrow["erfcx"] = function(
        lambda mp, x: mp.exp(mp.fmul(x, x, exact=True)) * mp.erfc(x), scipy="erfcx"
    )
    return wide_functions.FUNCTIONS | wide_functions.special_functions(narrow)


def _call(how: str | Callable[..., Number], library: Any, *args: Number) -> Number:
    return getattr(library, how)(*args) if isinstance(how, str) else how(library, *args)


def _on_doubles(double: Callable[..., Number], args: tuple, context: Context) -> Number:
    with np.errstate(all="ignore"):
        return convert(double(*[convert(x, None) for x in args]), context)


@functools.cache
def _scipy_special() -> Any:
    try:
        import scipy.special
    except ImportError:
        return None
    return scipy.special
