"""Lanes of about 100 bits that neither overflow nor underflow, made of NumPy's doubles.

Each number is an unevaluated sum of two doubles, as in Dekker's "A floating-point technique for
extending the available precision" (1971), times a power of two of its own.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from mpmath.ctx_mp_python import mpnumeric

from .lanes import Diverged, Lanes, split_sums

# Exponents stay within this bound, so that the sum of two fits in 32 bits.
MOST_EXPONENT = 2**29


def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    """Return the rounded sum and its exact error."""
    total = a + b
    share = total - a
    return total, (a - (total - share)) + (b - share)


def _two_product(a: Any, b: Any) -> tuple[Any, Any]:
    """Return the rounded product and its exact error. Halves of 26 bits multiply exactly."""
    a1, b1 = a * 134217729.0, b * 134217729.0
    a1, b1 = a1 - (a1 - a), b1 - (b1 - b)
    a2, b2, product = a - a1, b - b1, a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _operator(method: Callable[[Wide, Wide], Any], reflected: bool = False) -> Any:
    def call(self: Wide, other: Any) -> Any:
        return method(Wide.of(other), self) if reflected else method(self, Wide.of(other))

    return call


def _comparison(test: Callable[[Any, Any], Any]) -> Any:
    def compare(a: Wide, b: Wide) -> Any:
        # The difference of two equal infinities is NaN.
        finite = np.isfinite(a.high) & np.isfinite(b.high)
        found = np.where(finite, test((a - b).high, 0), test(a.high, b.high))
        return found.view(Lanes)

    return _operator(compare)


class Wide:
    """`(high + low) * 2**exponent` in each lane, where `high` lies between 1/2 and 1 in size.

    `low` is None in a rough number, which has a double's precision and costs a third as much.
    Whatever is computed from a rough number is rough.
    """

    __slots__ = ("exponent", "high", "low")
    __array_ufunc__ = None  # NumPy then leaves mixed arithmetic to this class

    def __init__(self, high: Any, low: Any, exponent: Any) -> None:
        self.high, self.low, self.exponent = high, low, exponent

    @staticmethod
    def normal(high: Any, low: Any, exponent: Any) -> Wide:
        """Return the number in its normal form. `low` must be small beside `high`."""
        if low is not None:
            total = high + low
            low = low - (total - high)
            if np.isnan(low).any():  # the error of an infinity is NaN, and must not spread
                total, low = np.where(np.isnan(low), high, total), np.nan_to_num(low)
            high = total
        high, shift = np.frexp(high)
        exponent = np.minimum(np.maximum(exponent + shift, -MOST_EXPONENT), MOST_EXPONENT)
        if not high.all():  # a zero must not set the scale of a sum
            exponent = np.where(high == 0, -MOST_EXPONENT, exponent)
        return Wide(high, None if low is None else np.ldexp(low, -shift), exponent)

    @staticmethod
    def of(x: Any) -> Wide:
        """Return a real number of any kind, or lanes of them, as a Wide."""
        if type(x) is Wide:
            return x
        if hasattr(x, "_mpc_") or (not isinstance(x, mpnumeric) and np.iscomplexobj(x)):
            raise Diverged  # mpmath takes complex terms, one at a time
        if isinstance(x, np.ndarray):
            return Wide.normal(np.asarray(x, float), 0.0, 0)
        return _scalar(x)

    def __add__(self, other: Any) -> Wide:
        other = Wide.of(other)
        exponent = np.maximum(self.exponent, other.exponent)
        mine, theirs = self.exponent - exponent, other.exponent - exponent
        a, b = np.ldexp(self.high, mine), np.ldexp(other.high, theirs)
        if self.low is None or other.low is None:
            return Wide.normal(a + b, None, exponent)
        high, error = _two_sum(a, b)
        low, rest = _two_sum(np.ldexp(self.low, mine), np.ldexp(other.low, theirs))
        total, error = _two_sum(high, error + low)
        return Wide.normal(np.where(np.isnan(total), high, total), error + rest, exponent)

    def __mul__(self, other: Any) -> Wide:
        other = Wide.of(other)
        exponent = self.exponent + other.exponent
        if self.low is None or other.low is None:
            return Wide.normal(self.high * other.high, None, exponent)
        high, error = _two_product(self.high, other.high)
        return Wide.normal(high, error + (self.high * other.low + self.low * other.high), exponent)

    def __truediv__(self, other: Any) -> Wide:
        other = Wide.of(other)
        high, exponent = self.high / other.high, self.exponent - other.exponent
        if self.low is None or other.low is None:
            return Wide.normal(high, None, exponent)
        product, error = _two_product(high, other.high)
        rest = ((self.high - product) - error) + (self.low - high * other.low)
        return Wide.normal(high, rest / other.high, exponent)

    def __neg__(self) -> Wide:
        return Wide(-self.high, None if self.low is None else -self.low, self.exponent)

    def __abs__(self) -> Wide:
        return where(self.high < 0, -self, self)

    __radd__, __rmul__ = __add__, __mul__
    __sub__, __rsub__ = _operator(lambda a, b: a + -b), _operator(lambda a, b: a + -b, True)
    __rtruediv__ = _operator(__truediv__, True)
    __lt__, __le__, __eq__ = map(_comparison, (np.less, np.less_equal, np.equal))
    __gt__, __ge__, __ne__ = map(_comparison, (np.greater, np.greater_equal, np.not_equal))

    def size(self) -> Wide:
        """Return the absolute value as a rough number."""
        return Wide(np.abs(self.high), None, self.exponent)

    def rounding(self) -> Wide:
        """Return a bound on the error of the operation that gave this number.

        `high` takes the leading bits without error, so the bound follows `low`. That is how
        1 + 1e-300 keeps its small part.
        """
        low = np.abs(self.low) + np.abs(self.high) * 2.0**-1020  # less than this is lost in `low`
        return Wide.normal(low, None, self.exponent - 44)

    def scaled(self, twos: Any) -> Wide:
        return Wide.normal(self.high, self.low, self.exponent + twos)

    def doubles(self) -> np.ndarray:
        return np.asarray(np.ldexp(self.high, self.exponent))

    def sums(self, bins: np.ndarray, count: int, context: Any) -> list[Any]:
        """Return `count` sums as mpmath numbers. Lane k goes into sum number `bins[k]`."""
        top = np.full(count, -MOST_EXPONENT)
        np.maximum.at(top, bins, np.broadcast_to(self.exponent, bins.shape).astype(top.dtype))
        shift = (self.exponent - top[bins]).astype(np.int32)
        if self.low is None:
            pieces = [np.bincount(bins, np.ldexp(self.high, shift), count)]
        else:
            parts = (np.ldexp(part, shift) for part in (self.high, self.low))
            pieces = [piece for part in parts for piece in split_sums(part, bins, count, 2)]
        rows = zip(np.transpose(pieces).tolist(), top.tolist(), strict=True)
        return [context.ldexp(context.fsum(filter(None, row)), twos) for row, twos in rows]


@functools.lru_cache(maxsize=1024, typed=True)
def _scalar(x: Any) -> Wide:
    if not isinstance(x, mpnumeric) or not x.context.isnormal(x):
        return Wide.normal(np.float64(x), np.float64(0), 0)
    fraction, exponent = x.context.frexp(x)
    if abs(exponent) >= MOST_EXPONENT:
        raise Diverged
    high = float(fraction)
    return Wide.normal(np.float64(high), np.float64(fraction - high), exponent)


def where(mask: Any, a: Any, b: Any) -> Wide:
    a, b, mask = Wide.of(a), Wide.of(b), np.asarray(mask)
    low = None if a.low is None or b.low is None else np.where(mask, a.low, b.low)
    return Wide(np.where(mask, a.high, b.high), low, np.where(mask, a.exponent, b.exponent))


def series(x: Wide, coefficients: list[Any]) -> Wide:
    """Return the polynomial in `x` whose coefficients are given from the constant upwards."""
    total = Wide.of(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total
