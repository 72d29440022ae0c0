"""Inverse trigonometric functions: a multiple of pi/4, plus a series in a value up to 1/2."""

import math
import sys

from ..ir import Operand, Value, at_least, at_most, fma, select
from .arithmetic import copysign, polynomial
from .coefficients import ASIN, ATAN, HALF_PI
from .library import libm
from .outlining import except_where, outlined
from .pairs import quotient


def _angle(
    eighths: Value, first: Value, square: Value, series: tuple[float, ...], nudge: Value | None
) -> Value:
    """Return eighths*pi/4 + first*(1 + square*series(square)) + nudge, for a tiny `nudge`."""
    low = eighths * (HALF_PI[1] / 2)
    tail = fma(first * square, polynomial(square, series), low if nudge is None else low + nudge)
    return fma(eighths, HALF_PI[0] / 2, first + tail)


def _arctangent(y: Value, x: Value, turn: Value | None = None) -> Value:
    """Return atan(y/x) + turn*pi/4, for `y` and `x` that are not negative, with one division."""
    # Between these, y - x is exact.
    flat, steep = y + y <= x, y > x + x

    def pick(if_flat: Operand, if_steep: Operand, otherwise: Operand) -> Value:
        return select(flat, if_flat, select(steep, if_steep, otherwise))

    ratio = pick(y, -x, y - x) / pick(x, y, y + x)
    eighths = pick(0.0, 2.0, 1.0)
    return _angle(eighths if turn is None else eighths + turn, ratio, ratio * ratio, ATAN, None)


def atan(x: Value) -> Value:
    return copysign(_arctangent(abs(x), x.builder.value(1.0, width=x.width)), x)


def acot(x: Value) -> Value:
    return copysign(_arctangent(x.builder.value(1.0, width=x.width), abs(x)), x + 0.0)


@outlined
def _libm_atan2(y: Value, x: Value) -> Value:
    return libm("atan2", y, x)


def atan2(y: Value, x: Value) -> Value:
    # On the left this gives the angle less pi, whose size is right, and `copysign` does the rest.
    turn = select(x.bits() < 0, -4.0, 0.0)
    # Where y is zero only the sign of x matters, so the origin can be spared a 0/0.
    a, b = abs(y), abs(x)
    result = copysign(_arctangent(a, select(a.eq(0.0), at_least(b, 1.0), b), turn), y)
    return except_where(a + b > sys.float_info.max, result, _libm_atan2, y, x)


def _fold(x: Value) -> tuple[Value, Value, Value]:
    """Return whether |x| > 1/2, the chord 2*sin(acos(|x|)/2), and the series' argument."""
    half_versine = fma(abs(x), -0.5, 0.5)
    chord = (half_versine * 4.0).intrinsic("sqrt")
    return abs(x) > 0.5, chord, at_most(x * x, half_versine)


def asin(x: Value, nudge: Value | None = None) -> Value:
    outer, chord, square = _fold(x)
    size = _angle(select(outer, 2.0, 0.0), select(outer, -chord, abs(x)), square, ASIN, nudge)
    return copysign(size, x)


def acos(x: Value, nudge: Value | None = None) -> Value:
    outer, chord, square = _fold(x)
    eighths = select(outer, select(x < 0.0, 4.0, 0.0), 2.0)
    return _angle(eighths, select(outer, copysign(chord, x), -x), square, ASIN, nudge)


def _reciprocal(x: Value) -> tuple[Value, Value]:
    """Return 1/x, and what its rounding took from its arcsine."""
    y = quotient(1.0, x)
    lost = y.low / ((1.0 - y.high) * (1.0 + y.high)).intrinsic("sqrt")
    return y.high, select(abs(lost) < math.inf, lost, 0.0)


def acsc(x: Value) -> Value:
    return copysign(asin(*_reciprocal(abs(x))), x)


def asec(x: Value) -> Value:
    y, lost = _reciprocal(x)
    return acos(y, -lost)
