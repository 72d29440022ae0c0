"""Bessel and Airy functions: SciPy's, with the ends of the real line that it gets wrong."""

import math
from collections.abc import Callable

from ..ir import Value, at_most, select
from .arithmetic import is_integer, is_odd
from .exponential import exp
from .gamma import gamma
from .library import libm, scipy
from .outlining import except_where, outlined
from .special import complex_part, result_of

# Below this, the first term of the series is the whole value.
_TINY = 1e-9
# SciPy loses the phase of J and Y somewhere beyond the first, and always beyond the second.
_FAR, _LOST = 1e9, 2.0**51


def _reflected(order: Value, x: Value, of_size: Value) -> Value:
    """Extend a function of abs(x) that has the parity of its order, or else is complex."""
    mirrored = select(is_integer(order), select(is_odd(order), -of_size, of_size), math.nan)
    return select(x < 0.0, mirrored, of_size)


def _or_first_term(usual: Value, order: Value, x: Value, shift: float = 0.0) -> Value:
    """Give (x/2)**order / gamma(order + 1 + shift) for a tiny x, where SciPy underflows early."""

    def first_term() -> Value:
        return libm("pow", x * 0.5, order) * math.gamma(1.0 + shift) / gamma(order + (1.0 + shift))

    return except_where((x < _TINY) & (order >= 0.0), usual, first_term)


@outlined
def _wave(order: Value, x: Value, lag: Value) -> Value:
    """Return Hankel's expansion for large x: of J if `lag` is 1/4, and of Y if it is 3/4."""
    phase = (libm("fmod", order * 0.5, x.builder.value(2.0)) + lag) * math.pi
    sin_x, cos_x, sin_phase, cos_phase = (libm(f, u) for u in (x, phase) for f in ("sin", "cos"))
    odd = (order * order - 0.25) / x * 0.5
    even = 1.0 - odd * (order * order - 2.25) / x * 0.25
    wave = (cos_x * cos_phase + sin_x * sin_phase) * even
    wave -= (sin_x * cos_phase - cos_x * sin_phase) * odd
    return select(x.eq(math.inf), 0.0, wave * math.sqrt(2 / math.pi) / x.intrinsic("sqrt"))


def _oscillating(name: str, lag: float, order: Value, x: Value) -> Value:
    usual = select(x > _LOST, math.nan, scipy(name, order, x))
    return except_where((x > _FAR) & (order * order < x * 1e-5), usual, _wave, order, x, lag)


@outlined
def besselj(order: Value, x: Value) -> Value:
    size = _or_first_term(_oscillating("jv", 0.25, order, abs(x)), order, abs(x))
    return _reflected(order, x, size)


@outlined
def bessely(order: Value, x: Value) -> Value:
    def as_first_kind() -> Value:
        mirror = besselj(-order, x)
        return select(is_odd(order + 0.5), -mirror, mirror)

    # These orders are regular at zero, where SciPy multiplies an infinite term by nearly nothing.
    is_regular = (order < 0.0) & is_integer(order + 0.5) & ~is_integer(order)
    return except_where(is_regular, _oscillating("yv", 0.75, order, x), as_first_kind)


@outlined
def besseli(order: Value, x: Value) -> Value:
    is_infinite = abs(x).eq(math.inf) & (abs(order) < math.inf)
    size = select(is_infinite, math.inf, scipy("iv", order, abs(x)))
    whole = select(is_integer(order), abs(order), order)
    return _reflected(order, x, _or_first_term(size, whole, abs(x)))


@outlined
def besselk(order: Value, x: Value) -> Value:
    def from_scaled() -> Value:
        half, scaled = exp(x * -0.5), scipy("kve", order, x)
        return select(scaled < math.inf, half * scaled * half, 0.0)

    usual = scipy("kv", order, x)
    return except_where(usual.eq(0.0) | ((x > _FAR) & (abs(order) < _FAR)), usual, from_scaled)


def _spherical(cylindrical: Value, x: Value) -> Value:
    scaled = cylindrical * math.sqrt(math.pi / 2) / x.intrinsic("sqrt")
    return select(cylindrical.eq(0.0), 0.0, scaled)


@outlined
def jn(order: Value, x: Value) -> Value:
    size = _spherical(besselj(order + 0.5, abs(x)), abs(x))
    return _reflected(order, x, _or_first_term(size, order, abs(x), 0.5))


@outlined
def yn(order: Value, x: Value) -> Value:
    mirror = jn(-1.0 - order, x)
    whole = select(is_odd(order), mirror, -mirror)
    return except_where(~is_integer(order), whole, lambda: _spherical(bessely(order + 0.5, x), x))


def bessel_part(name: str, real: Callable[..., Value], part: int) -> Callable[..., Value]:
    """Return a part of a complex Bessel function, which is `real` on the positive axis."""

    def emit(order: Value, x: Value, y: Value) -> Value:
        anywhere = complex_part(name, "dz", part)(order, x, y)
        return except_where(y.eq(0.0) & (x > 0.0), anywhere, lambda: y if part else real(order, x))

    return emit


def airy(index: int, x: Value) -> Value:
    """Return Ai, Ai', Bi or Bi', by its place among SciPy's results."""

    def from_scaled() -> Value:
        near = at_most(x, 200.0)  # all four are out of range by then
        half = exp(near * near.intrinsic("sqrt") / (-3.0 if index < 2 else 3.0))
        return half * result_of("airye", "dDDDD", index)(near) * half

    result = except_where(x > 100.0, result_of("airy", "dDDDD", index)(x), from_scaled)
    # The slopes oscillate ever more widely, and have no limit.
    return result if index % 2 else select(x.eq(-math.inf), 0.0, result)
