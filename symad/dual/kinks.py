"""Functions with corners and jumps, and their agreed slopes there."""

import math
from collections.abc import Callable

import numpy as np

from .elementary import atan2, hypot
from .number import (
    Dual,
    Kink,
    comparison,
    constant,
    divide,
    imag,
    is_complex,
    layer,
    map_parts,
    multiply,
    primal,
    real,
    total,
    with_primal,
)
from .primals import Number, function
from .rules import Formula, is_nan, rule, step
from .sides import side_of


def _rounding(precise: str, double: Formula) -> Formula:
    value = function(precise, double)
    return step(lambda x: value(x.real) + 1j * value(x.imag) if is_complex(x) else value(x))


floor = _rounding("floor", np.floor)
ceiling = _rounding("ceil", np.ceil)
nearest = _rounding("nint", np.rint)
_real_sign = step(function("sign", np.sign, takes_huge=True))
_real_abs = rule(abs, lambda y, x: _real_sign(x))
_quotient = function(lambda mp, a, b: mp.floor(a / b), np.floor_divide, real_only="Mod")
undefined = rule(lambda x: x * math.nan, lambda y, x: y)  # NaN at every order
mod = rule(
    function(lambda mp, a, b: a % b if b else mp.nan, np.mod, real_only="Mod"),
    lambda y, a, b: constant(1, y),
    lambda y, a, b: -quotient(a, b),
)


def quotient(a: Number, b: Number) -> Number:
    return _quotient(primal(a), primal(b))


def absolute(x: Number) -> Number:
    if isinstance(x, Dual) and x == 0:
        if side := side_of(x):
            return multiply(x, float(side)) + 0.0
        flat = multiply(real(x), 0.0) + 0.0
        kink = layer(flat.value, flat.tangent, flat._scope, Kink)
        kink.operand = x
        return kink
    return hypot(real(x), imag(x)) if is_complex(x) else _real_abs(x)


def even(formula: Formula) -> Formula:
    """Return an even function that sees through `abs` at 0, where the two together are smooth."""
    return lambda x: formula(x.operand if isinstance(x, Kink) and not is_complex(x.operand) else x)


def sign(x: Number) -> Number:
    if not is_complex(x):
        side = side_of(x, is_jump=True) if isinstance(x, Dual) and x == 0 else 0
        return constant(side, x) if side else _real_sign(x)
    return primal(x) if x == 0 else divide(x, absolute(x))


def argument(x: Number) -> Number:
    return atan2(imag(x), real(x) if is_complex(x) else primal(x))


def heaviside(x: Number, at_zero: Number = 0.5) -> Number:
    if x == 0:
        side = side_of(x, is_jump=True) if at_zero == 0.5 else 0
        return constant(max(side, 0), x) if side else at_zero
    return (_real_sign(real(x)) + 1) / 2


def extreme(beats: Callable[[Number, Number], bool]) -> Formula:
    """Return Max or Min, which share their slope evenly among ties."""
    beats = comparison(beats)

    def call(*args: Number) -> Number:
        if any(map(is_nan, args)):
            return undefined(total(args))
        best = args[0]
        for x in args[1:]:
            best = x if beats(x, best) else best
        ties = [x for x in args if not beats(best, x)]
        if len(ties) == 2 and (side := side_of(ties[0] - ties[1])):
            return ties[0 if beats(side, 0) else 1]
        return best if len(ties) == 1 else with_primal(total(ties) / len(ties), primal(best))

    return call


def at_one_point(taken: Number, around: Number) -> Number:
    """Return a branch for one point, with the slopes of the branch around it if the two meet."""
    if isinstance(taken, list) or not isinstance(around, Dual):
        return taken
    if is_nan(around):  # Only a limit could tell whether they do.
        return with_primal(undefined(around), primal(taken))
    return with_primal(around, primal(taken)) if around == taken and _is_finite(around) else taken


def _is_finite(x: Number) -> bool:
    parts: list[Number] = []
    map_parts(parts.append, x)
    return all(abs(part) < math.inf for part in parts)
