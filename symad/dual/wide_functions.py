"""Functions of balls whose middles are wide lanes, under their names in mpmath.

Any other function is taken in doubles, and its radius says so.
"""

import math
from collections.abc import Callable, Mapping

import mpmath
import numpy as np

from . import wide
from .balls import EXACT, Ball, Precision, size, where
from .lanes import Lanes
from .wide import MOST_EXPONENT, Wide

_mp = mpmath.MPContext()
_mp.prec = 128
_LOG_2, _HALF_PI = Wide.of(+_mp.ln2), Wide.of(_mp.pi / 2)
_INVERSE_FACTORIALS = [Wide.of(1 / _mp.factorial(k)) for k in range(28)]
# The error of a series or of a reduced argument, beside the size of what went into it.
_ERROR = 2.0**-100
_HALVINGS = 5
_LARGEST_OPERAND = MOST_EXPONENT // 8
_NEXT_TO_ZERO = Wide.of(_mp.exp(-_LARGEST_OPERAND))


def in_doubles(function: Callable[..., Ball], *args: Ball) -> Ball:
    """Return what a function of balls gives once its operands are rounded to doubles."""
    precision, doubles = args[0].precision, Precision(None, has_lanes=True)

    def narrowed(x: Ball) -> Ball:
        if type(x.radius) is int:
            return doubles.convert(x.in_doubles())
        return doubles.rounded(x.in_doubles(), Ball(x.radius, EXACT, precision).in_doubles())

    y = function(*map(narrowed, args))
    # Where doubles have overflowed, or have lost their bound, the value is unknown.
    middle = np.where(np.isfinite(y.radius), y.middle, math.nan)
    return precision.rounded(Wide.of(middle), Wide.of(y.radius))


def _expm1_near_zero(x: Wide) -> Wide:
    small = x.scaled(-_HALVINGS)
    y = small * wide.series(small, _INVERSE_FACTORIALS[1:14])
    for _ in range(_HALVINGS):
        y = y * y + y.scaled(1)
    return y


def exp(x: Ball) -> Ball:
    near = np.asarray(x.in_doubles())
    is_far = ~(np.abs(near) < _LARGEST_OPERAND)
    middle = where(is_far, 0.0, x.middle)
    twos = np.rint(np.where(is_far, 0, near) / math.log(2))
    y = (_expm1_near_zero(middle - _LOG_2 * twos) + 1).scaled(twos.astype(np.int32))
    shift = size(x.middle) * _ERROR + x.radius
    radius = size(y) * shift * 2  # exp(r) - 1 < 2*r for r < 1
    y = where(shift >= 1, math.nan, y)
    if is_far.any():  # beyond the range of wide lanes, a result is next to 0, or unknown
        y = where(is_far, np.where(near < 0, 0, np.where(np.isinf(near), near, math.nan)), y)
        radius = where(is_far, _NEXT_TO_ZERO * np.isfinite(near), radius)
    return x.precision.rounded(y, radius)


def log(x: Ball) -> Ball:
    middle = Wide.of(x.middle)
    twos = middle.exponent - (middle.high < math.sqrt(0.5))
    excess = middle.scaled(-twos) - 1
    first = Wide.of(np.asarray(np.log1p(excess.doubles())))
    back = _expm1_near_zero(first)  # one step of Newton's method doubles the digits
    y = first + (excess - back) / (back + 1) + _LOG_2 * np.asarray(twos)
    y = where((middle.high <= 0) | np.isinf(middle.high), Wide.of(np.log(middle.high)), y)
    least = size(middle) - x.radius
    y = x.precision.unknown((least <= 0) & (x.radius > 0), y)
    return x.precision.rounded(y, size(y) * _ERROR + x.radius / least)


def _power(x: Ball, p: Ball) -> Ball:
    if type(p.radius) is int and np.ndim(p.in_doubles()) == 0 and p.in_doubles() % 1 == 0:
        y, square = x.precision.convert(1), x
        for bit in reversed(f"{abs(int(p)):b}"):
            y, square = y * square if bit == "1" else y, square * square
        return y if p >= 0 else 1 / y
    if p == 0:
        return x.precision.convert(1)
    if x >= 0:
        return exp(p * log(x))
    halves = np.mod(p.in_doubles(), 2)
    return exp(p * log(-x)) * x.precision.convert(
        np.where(halves % 1 == 0, 1 - 2 * halves, math.nan)[()]
    )


def _sine(x: Ball, quarters: int) -> Ball:
    """Return the sine of `x` plus that many quarter turns."""
    middle = Wide.of(x.middle)
    turns = np.asarray(np.rint(middle.doubles() / (math.pi / 2)))
    angle = middle - _HALF_PI * turns
    square, quadrant = -(angle * angle), np.mod(turns + quarters, 4)
    odd = angle * wide.series(square, _INVERSE_FACTORIALS[1::2])
    y = wide.where(quadrant % 2 == 0, odd, wide.series(square, _INVERSE_FACTORIALS[::2]))
    y = wide.where(np.abs(turns) < 2**48, wide.where(quadrant < 2, y, -y), math.nan)
    shift = size(middle) * _ERROR + x.radius
    # A cosine is flat near 0, which keeps the digits of 1 - cos(x).
    slope = wide.where(quadrant % 2 == 0, 1.0, size(angle) + shift)
    return x.precision.rounded(y, shift * slope)


def _tanh(x: Ball) -> Ball:
    fall = exp(-2 * abs(x))
    return _sign(x) * (1 - fall) / (1 + fall)


def _sign(x: Ball) -> Ball:
    return x.precision.convert(np.sign(Wide.of(x.middle).high).view(Lanes))


def special_functions(narrow: Mapping[str, Callable[..., Ball]]) -> dict[str, Callable[..., Ball]]:
    """Return functions that keep their tails, built on the `narrow` ones, which take doubles."""

    def tail(x: Ball) -> Ball:
        return exp(-x * x) * in_doubles(narrow["erfcx"], x)

    def erf(x: Ball) -> Ball:
        return in_doubles(narrow["erf"], x) if abs(x) < 1 else _sign(x) * (1 - tail(abs(x)))

    def gamma(x: Ball) -> Ball:
        if x > 100:
            return exp(in_doubles(narrow["loggamma"], x))
        return in_doubles(narrow["gamma"], x)

    return {"erf": erf, "erfc": lambda x: tail(x) if x > 1 else 1 - erf(x), "gamma": gamma}


FUNCTIONS: dict[str, Callable[..., Ball]] = {
    "exp": exp,
    "expm1": lambda x: exp(x) - 1,
    "ln": log,
    "log1p": lambda x: log(1 + x),
    "power": _power,
    "sqrt": lambda x: exp(log(x) / 2),
    "sin": lambda x: _sine(x, 0),
    "cos": lambda x: _sine(x, 1),
    "tan": lambda x: _sine(x, 0) / _sine(x, 1),
    "sinh": lambda x: (exp(x) - exp(-x)) / 2,
    "cosh": lambda x: (exp(x) + exp(-x)) / 2,
    "tanh": _tanh,
    "sign": _sign,
}
