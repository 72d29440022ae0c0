"""Numbers that carry a bound on their own rounding error, in doubles, wide lanes or mpmath.

The bound tells `check` how far a value can be trusted, and so when to raise the precision.
"""

from __future__ import annotations

import itertools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpmath.ctx_mp_python import mpnumeric

from . import wide
from .lanes import Lanes, split_sums
from .wide import Wide

DOUBLE_BITS = 53
_EPSILON, _TINIEST = 2.0**-52, math.ulp(0.0)
# What a long sum may lose in doubles, in ULP of its terms' sizes, when it is added in blocks.
_SUM_ULPS = 8
_WIDE_SUM_ERROR = 2.0**-104
# A ball is narrow if its radius is this small beside its middle.
_NARROW = 2.0**-20
EXACT = 0  # the radius of what is known to be exact; no other radius is an int

Middle = Any  # a float, a complex or mpmath number, Lanes or a Wide


def is_short(x: Middle) -> bool:
    """Return whether `x` is a count, a half or the like, in every lane.

    Such numbers have so few bits that a short sum or product of them cannot have been rounded.
    """
    if type(x) is Wide:
        has_few_bits = not np.any(x.low) and np.all((x.exponent > -4) | (x.high == 0))
        return bool(has_few_bits) and is_short(x.doubles())
    if isinstance(x, np.ndarray):
        x = np.asarray(x)
        if not is_short(x.item(0)):
            return False
        return bool((np.rint(x * 16) == x * 16).all() and np.abs(x).max() < 2**40)
    if hasattr(x, "_mpf_"):
        lowest, highest = _places(x)
        return lowest >= -4 and highest <= 40
    if isinstance(x, complex) or hasattr(x, "_mpc_"):
        return is_short(x.real) and is_short(x.imag)
    return abs(x) < 2**40 and x * 16 % 1 == 0


def _places(x: Any) -> tuple[float, float]:
    """Return the powers of two between which the bits of a real mpmath number lie."""
    _, mantissa, exponent, bits = x._mpf_
    return (exponent, exponent + bits) if mantissa or not exponent else (-math.inf, math.inf)


def _is_exact(a: Ball, b: Ball, result: Middle, is_product: bool) -> bool:
    """Return whether the sum or product of two balls has no error at all."""
    if type(a.radius) is not int or type(b.radius) is not int:
        return False
    if not hasattr(result, "_mpf_"):
        return is_short(result) and (
            a.precision.context is None or (is_short(a.middle) and is_short(b.middle))
        )
    (a0, a1), (b0, b1) = _places(a.middle), _places(b.middle)
    return (a1 - a0 + b1 - b0 if is_product else max(a1, b1) - min(a0, b0)) < a.precision.bits


def size(x: Middle) -> Middle:
    if type(x) is complex:
        return math.hypot(x.real, x.imag)  # `abs` raises where this overflows
    return x.size() if type(x) is Wide else abs(x)


def nearest_float(x: Any) -> float:
    try:
        return float(x)
    except OverflowError:
        return math.inf if x > 0 else -math.inf


def anywhere(mask: Any) -> bool:
    return mask if type(mask) is bool else bool(np.asarray(mask).any())


def _all(mask: Any) -> bool:
    return mask if type(mask) is bool else bool(np.asarray(mask).all())


def where(mask: Any, a: Middle, b: Middle) -> Middle:
    if not isinstance(mask, np.ndarray):
        return a if mask else b
    if not anywhere(mask):
        return b
    if type(a) is Wide or type(b) is Wide:
        return wide.where(mask, a, b)
    return np.asarray(np.where(mask, a, b)).view(Lanes)


@dataclass(eq=False)
class Precision:
    """The arithmetic of one run on balls. It serves formulas as an mpmath context does."""

    context: Any  # mpmath's, or None for doubles
    has_lanes: bool
    # How far a nudge has moved whole numbers, relatively. Subscripts and tests see them unmoved.
    slack: float = 0.0
    # Whether a branch was chosen, or a function taken as linear, where the radius forbids it.
    has_guessed: bool = False
    # Whether a recurrence has grown its rounding errors until none of its digits is left.
    is_chaotic: bool = False
    # Whether some radius is what a tolerance allows, which more bits would not shrink.
    is_approximate: bool = False
    doubt: str = ""  # why such a radius may not hold, or why a value is NaN
    ambiguity: str = ""  # why a kernel could be right with quite another value
    operations: int = 0  # a measure of the time taken, which is the same on every machine

    def __post_init__(self) -> None:
        self.bits = DOUBLE_BITS if self.context is None else self.context.prec
        self.epsilon = _EPSILON if self.context is None else +self.context.eps

    @property
    def pi(self) -> Ball:
        return self.convert(math.pi if self.context is None else +self.context.pi)

    def convert(self, x: Any) -> Ball:
        """Return a ball for a number. In doubles, only a short one is taken as exact."""
        if type(x) is Ball:
            return x
        if isinstance(x, np.ndarray):
            x = x if self.context is None else Wide.of(x)
        elif self.context is None:
            x = x if isinstance(x, complex) else nearest_float(x)
        elif isinstance(x, float | complex):
            return Ball(self.context.convert(x), EXACT, self)
        elif type(x) is not Wide:
            x = self.context.convert(x)
        return Ball(x, EXACT if is_short(x) else self.rounding(x), self)

    def rounding(self, x: Middle) -> Middle:
        return x.rounding() if type(x) is Wide else size(x) * self.epsilon

    def rounded(self, middle: Middle, radius: Middle) -> Ball:
        """Return the result of an operation, whose operands' errors have grown to `radius`."""
        self.operations += 1
        radius = radius + self.rounding(middle)
        if self.context is None:
            return Ball(middle, radius + _TINIEST, self)
        # Nothing overflows here, so an infinity is a true one, and 1/inf is a true 0.
        if type(radius) is Wide:
            return Ball(middle, where(~np.isfinite(radius.high), 0.0, radius), self)
        return Ball(middle, radius if self.context.isfinite(radius) else self.context.zero, self)

    def guess(self, is_guess: Callable[[], Any]) -> None:
        """Note a choice that more bits might make otherwise."""
        self.has_guessed = self.has_guessed or anywhere(is_guess())

    def unknown(self, mask: Any, middle: Middle) -> Middle:
        """Return NaN where an operand's radius reaches a pole, so that the result is unbounded."""
        self.guess(lambda: mask)
        # In doubles the radius is infinite there, and the middle keeps the sign of a true pole.
        return middle if self.context is None else where(mask, self.context.nan, middle)

    def apply(self, function: Callable[..., Middle], args: Sequence[Ball], ulps: float) -> Ball:
        """Return the ball of a function that is right within `ulps` on the middles.

        It moves each operand across its radius, so it needs no formula for a slope.
        """
        middles = [x.middle for x in args]
        value = function(*middles)
        noise = self.rounding(value) * ulps
        spreads = (self._spread(function, middles, k, x, value, noise) for k, x in enumerate(args))
        spread = sum(spreads)
        if self.context is not None and self.context.isinf(value):
            value = self.unknown(self.context.isinf(spread), value)
        return self.rounded(value, spread + noise)

    def _spread(
        self, function: Callable, middles: list, k: int, x: Ball, value: Middle, noise: Middle
    ) -> Middle:
        if type(x.radius) is int or not anywhere(x.radius != 0):
            return 0.0
        reach = x.radius + self.rounding(x.middle)  # a shorter step could be rounded away

        def change(step: Middle) -> Middle:
            return function(*middles[:k], x.middle + step, *middles[k + 1 :]) - value

        up = change(reach)
        if _all(size(up) <= size(value) * _NARROW) and _all(reach <= size(x.middle) * _NARROW):
            return size(up)
        down = change(-reach)
        # At the edge of a domain, one side is NaN.
        spread = where(size(down) > size(up), size(down), size(where(up != up, down, up)))
        is_straight = size(up + down) <= spread / 4 + 8 * (noise + _TINIEST)
        self.guess(lambda: np.logical_not(is_straight) & (value == value))
        return spread

    def stepped(self, function: Callable[[Ball], Ball], x: Ball) -> Ball:
        """Return the value of a function that is constant between its jumps."""

        def at(middle: Middle) -> Middle:
            return function(Ball(middle, EXACT, self)).middle

        x = x.unmoved()
        if type(x.radius) is not int:
            self.guess(lambda: size(at(x.middle + x.radius) - at(x.middle - x.radius)) > 0)
        return self.convert(at(x.middle))


def _operator(method: Callable[[Ball, Ball], Any], reflected: bool = False) -> Any:
    def call(self: Ball, other: Any) -> Any:
        if type(other) is not Ball:
            if not isinstance(other, float | Lanes | mpnumeric | numbers.Number):
                return NotImplemented
            other = self.precision.convert(other)
        if (type(self.middle) is Wide) != (type(other.middle) is Wide):
            self, other = self.widened(), other.widened()
        return method(other, self) if reflected else method(self, other)

    return call


def _comparison(test: Callable[[Any, Any], Any]) -> Any:
    def compare(a: Ball, b: Ball) -> Any:
        if a is b:
            return test(a.middle, a.middle)
        a, b = a.unmoved(), b.unmoved()
        if type(a.radius) is not int or type(b.radius) is not int:
            reach = a.radius + b.radius
            a.precision.guess(
                lambda: np.logical_not(size(a.middle - b.middle) > reach) & (reach != 0)
            )
        return test(a.middle, b.middle)

    return _operator(compare)


def _add(a: Ball, b: Ball) -> Ball:
    middle = a.middle + b.middle
    if _is_exact(a, b, middle, is_product=False):
        return Ball(middle, EXACT, a.precision)
    return a.precision.rounded(middle, a.radius + b.radius)


def _is_one(x: Middle) -> bool:
    if type(x) is Wide:
        return np.ndim(x.high) == 0 and x.doubles() == 1
    return (type(x) is float or hasattr(x, "_mpf_")) and x == 1


def _multiply(a: Ball, b: Ball) -> Ball:
    if type(a.radius) is int:
        a, b = b, a
    if type(b.radius) is not int:
        radius = size(a.middle) * b.radius + (size(b.middle) + b.radius) * a.radius
        return a.precision.rounded(a.middle * b.middle, radius)
    if _is_one(b.middle):
        return a  # every tangent starts as 1
    middle = a.middle * b.middle
    if _is_exact(a, b, middle, is_product=True):
        return Ball(middle, EXACT, a.precision)
    return a.precision.rounded(middle, size(b.middle) * a.radius)


def _divide(a: Ball, b: Ball) -> Ball:
    precision, least = a.precision, size(b.middle) - b.radius
    try:
        middle = a.middle / b.middle
        radius = (a.radius + size(middle) * b.radius) / least
    except ZeroDivisionError:
        middle, radius = a.middle * math.inf, math.inf
        if precision.context is None:
            middle = np.divide(a.middle, b.middle).item()
    if anywhere(least <= 0):  # the divisor may be zero, and the quotient anything
        radius = where(least <= 0, math.inf, radius)
        middle = precision.unknown((least <= 0) & (b.radius > 0), middle)
    return precision.rounded(middle, radius)


class Ball:
    """A number whose true value lies within `radius` of `middle`. Comparisons read the middle."""

    __slots__ = ("middle", "precision", "radius")
    __array_ufunc__ = None  # NumPy then leaves mixed arithmetic to this class

    def __init__(self, middle: Middle, radius: Middle, precision: Precision) -> None:
        self.middle, self.radius, self.precision = middle, radius, precision

    __add__ = __radd__ = _operator(_add)
    __mul__ = __rmul__ = _operator(_multiply)
    __sub__ = _operator(lambda a, b: _add(a, -b))
    __rsub__ = _operator(lambda a, b: _add(a, -b), True)
    __truediv__, __rtruediv__ = _operator(_divide), _operator(_divide, True)
    __lt__, __le__, __eq__ = map(_comparison, (operator.lt, operator.le, operator.eq))
    __gt__, __ge__, __ne__ = map(_comparison, (operator.gt, operator.ge, operator.ne))

    def _with(self, middle: Middle) -> Ball:
        return Ball(middle, self.radius, self.precision)

    def __pos__(self) -> Ball:
        return self

    def __neg__(self) -> Ball:
        return self._with(-self.middle)

    def __abs__(self) -> Ball:
        return self._with(abs(self.middle) if type(self.middle) is Wide else size(self.middle))

    def __int__(self) -> int:
        return int(self.unmoved().in_doubles())

    def __repr__(self) -> str:
        return repr(self.in_doubles())

    @property
    def is_complex(self) -> bool:
        x = self.middle
        return hasattr(x, "_mpc_") or (isinstance(x, complex | np.ndarray) and np.iscomplexobj(x))

    @property
    def real(self) -> Ball:
        return self._with(self.middle.real) if self.is_complex else self

    @property
    def imag(self) -> Ball:
        return self._with(self.middle.imag) if self.is_complex else self.precision.convert(0)

    def conjugate(self) -> Ball:
        return self._with(self.middle.conjugate()) if self.is_complex else self

    def unmoved(self) -> Ball:
        """Return the whole number that a nudge has moved to this one, if there is one."""
        if not self.precision.slack or self.is_complex:
            return self
        x: Any = self.in_doubles()
        whole: Any = np.rint(x) if isinstance(x, Lanes) else float(np.rint(x))
        is_moved = abs(x - whole) < abs(whole) * self.precision.slack
        if not anywhere(is_moved):
            return self
        middle = where(is_moved, self.precision.convert(whole).middle, self.middle)
        radius = EXACT if _all(is_moved) else where(is_moved, 0.0, self.radius)
        return Ball(middle, radius, self.precision)

    def widened(self) -> Ball:
        """Return a ball whose middle is a Wide, which has fewer bits than mpmath's numbers."""
        if type(self.middle) is Wide:
            return self
        middle = Wide.of(self.middle)
        is_kept = type(self.radius) is int and is_short(self.middle)
        return Ball(middle, EXACT if is_kept else middle.rounding() + self.radius, self.precision)

    def in_doubles(self) -> Middle:
        """Return the middle as a float, a complex number or Lanes."""
        x = self.middle
        if type(x) is Wide:
            return x.doubles().view(Lanes) if np.ndim(x.high) else float(x.doubles())
        return x if isinstance(x, Lanes) else complex(x) if self.is_complex else float(x)

    def sums(self, bins: np.ndarray, count: int) -> list[Ball]:
        """Return `count` sums of the lanes. Lane k goes into sum number `bins[k]`."""
        precision, context = self.precision, self.precision.context
        if context is not None:
            x = self.widened()
            radii = x.middle.size() * _WIDE_SUM_ERROR + x.radius
            parts = (part.sums(bins, count, context) for part in (x.middle, radii))
            return list(map(precision.rounded, *parts))
        lanes: Any = np.broadcast_to(np.asarray(self.middle), bins.shape)
        middles = np.add(*split_sums(lanes.real, bins, count, 1))
        if self.is_complex:
            middles = middles + 1j * np.add(*split_sums(lanes.imag, bins, count, 1))
        if type(self.radius) is int and is_short(middles):
            return [Ball(middle, EXACT, precision) for middle in middles.tolist()]
        sizes: np.ndarray = np.abs(lanes)
        radii = np.bincount(bins, sizes * (_SUM_ULPS * _EPSILON) + self.radius, count)
        return list(map(Ball, middles.tolist(), radii.tolist(), itertools.repeat(precision)))
