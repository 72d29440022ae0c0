"""Powers, logarithms, and the circular and hyperbolic functions, on any number."""

import math

import numpy as np

from . import primals
from .lanes import Lanes
from .number import Dual, Kink, constant, context_of, divide, is_complex, multiply, primal
from .primals import Number, function
from .rules import Formula, is_whole, rule


def pi(like: Number) -> Number:
    context = context_of(like)
    return +context.pi if context else math.pi


def _from_above(double: Formula) -> Formula:
    """Take SymPy's side of a cut along the negative reals: adding 0.0 turns -0.0 into 0.0."""
    return lambda z, *rest: double(z + 0j if primals.is_complex(z) else z, *rest)


def _anticlockwise(double: Formula) -> Formula:
    """Take SymPy's side of cuts that run outwards along an axis."""

    def call(z: Number) -> Number:
        if not primals.is_complex(z):
            return double(z)
        moved = np.array(z)
        moved.real = np.where(z.real == 0, np.copysign(0, z.imag), z.real)
        moved.imag = np.where(z.imag == 0, np.copysign(0, -z.real), z.imag)
        return double(moved.view(Lanes) if moved.ndim else moved)

    return call


def _log_of(base: int, like: Number) -> Number:
    return log(constant(base, like))


exp: Formula = rule(function("exp", np.exp), lambda y, x: y)
expm1 = rule(function("expm1", np.expm1), lambda y, x: exp(x))
exp2 = rule(function(lambda mp, x: mp.power(2, x), np.exp2), lambda y, x: y * _log_of(2, x))
log: Formula = rule(
    function("ln", _from_above(np.log), takes_huge=True), lambda y, x: divide(1, x + 0.0)
)
log1p = rule(
    function("log1p", _from_above(np.log1p), takes_huge=True), lambda y, x: divide(1, 1 + x)
)
log2 = rule(
    function(lambda mp, x: mp.log(x, 2), _from_above(np.log2), takes_huge=True),
    lambda y, x: divide(1, x * _log_of(2, x) + 0.0),
)
log10 = rule(
    function("log10", _from_above(np.log10), takes_huge=True),
    lambda y, x: divide(1, x * _log_of(10, x) + 0.0),
)
sqrt: Formula = rule(
    function("sqrt", _from_above(np.sqrt), takes_huge=True), lambda y, x: divide(0.5, y + 0.0)
)
cbrt = rule(
    function(lambda mp, x: mp.sign(x) * mp.cbrt(abs(x)), np.cbrt, real_only="Cbrt"),
    lambda y, x: divide(1, 3 * y * y),
)
hypot: Formula = rule(
    function("hypot", np.hypot, takes_huge=True, real_only="hypot"),
    lambda r, x, y: divide(x, r),
    lambda r, x, y: divide(y, r),
)

_primal_power = function("power", _from_above(np.power))


def _power_log_value(x: Number, p: Number, logs: int) -> Number:
    if logs == 0 or (x == 0 and p.real > 0):
        return _primal_power(x, p)
    return _primal_power(x, p) * _primal_power(log(x + 0j if is_complex(p) else x), logs)


def _power_log_slope(y: Number, x: Number, p: Number, logs: int) -> Number:
    slope = None if logs == 0 else logs * _power_log(x, p - 1, logs - 1)
    if not isinstance(p, Dual) and p == 0 and not 0 < abs(primal(x)) < math.inf:
        return slope
    term = multiply(p, _power_log(x, p - 1, logs) if logs else power(x, p - 1))
    return term if slope is None else slope + term


# x**p * log(x)**logs. The family is closed under both partials, so that at x = 0 no order of
# derivative multiplies a power by an infinite logarithm.
_power_log: Formula = rule(
    _power_log_value, _power_log_slope, lambda y, x, p, logs: _power_log(x, p, logs + 1), "a count"
)


def power(x: Number, p: Number) -> Number:
    if isinstance(p, Dual) or is_complex(p):
        return _power_log(x, p, 0)
    if isinstance(x, Kink) and p > 0 and is_whole(p / 2):
        return power(x.square(), p / 2)
    if p == 1:
        return x
    return multiply(x, x) if p == 2 else _power_log(x, p, 0)


def logaddexp(a: Number, b: Number) -> Number:
    low, high = (a, b) if primal(a).real < primal(b).real else (b, a)
    return high if low == -math.inf else high + log1p(exp(low - high))


def logaddexp2(a: Number, b: Number) -> Number:
    unit = _log_of(2, a + b)
    return logaddexp(a * unit, b * unit) / unit


sin: Formula = rule(function("sin", np.sin), lambda y, x: cos(x))
cos: Formula = rule(function("cos", np.cos), lambda y, x: -sin(x))
tan = rule(function("tan", np.tan), lambda y, x: power(sec(x), 2))
sec: Formula = rule(lambda x: divide(1, cos(x)), lambda y, x: y * tan(x))
csc = rule(lambda x: divide(1, sin(x)), lambda y, x: -y * cot(x))
cot: Formula = rule(lambda x: divide(1, tan(x)), lambda y, x: -power(csc(x), 2))

sinh: Formula = rule(function("sinh", np.sinh), lambda y, x: cosh(x))
cosh: Formula = rule(function("cosh", np.cosh), lambda y, x: sinh(x))
tanh = rule(function("tanh", np.tanh), lambda y, x: power(sech(x), 2))
sech: Formula = rule(lambda x: divide(1, cosh(x)), lambda y, x: -y * tanh(x))
csch = rule(lambda x: divide(1, sinh(x)), lambda y, x: -y * coth(x))
coth: Formula = rule(lambda x: divide(1, tanh(x)), lambda y, x: -power(csch(x), 2))

expit: Formula = rule(lambda x: divide(1, 1 + exp(-x)), lambda y, x: y * expit(-x))


def _asin_slope(x: Number) -> Number:
    return divide(1, sqrt(1 - x) * sqrt(1 + x))


def _asinh_slope(x: Number) -> Number:
    return _asin_slope(1j * x) if is_complex(x) else divide(1, hypot(x, 1))


def _atan_slope(x: Number) -> Number:
    return divide(1, 1 + x * x)


def _atanh_slope(x: Number) -> Number:
    return divide(1, (1 - x) * (1 + x))


def _acoth(x: Number) -> Number:
    return 0.5j * pi(x) if x == 0 and is_complex(x) else atanh(divide(1, x))


asin = rule(function("asin", _anticlockwise(np.arcsin)), lambda y, x: _asin_slope(x))
acos = rule(function("acos", _anticlockwise(np.arccos)), lambda y, x: -_asin_slope(x))
atan = rule(function("atan", _anticlockwise(np.arctan)), lambda y, x: _atan_slope(x))
acot = rule(lambda x: pi(x) / 2 + x if x == 0 else atan(divide(1, x)), lambda y, x: -_atan_slope(x))
asinh = rule(
    function("asinh", _anticlockwise(np.arcsinh), takes_huge=True), lambda y, x: _asinh_slope(x)
)
acosh = rule(
    function("acosh", _from_above(np.arccosh), takes_huge=True),
    lambda y, x: divide(1, sqrt(x - 1) * sqrt(x + 1)),
)
atanh = rule(function("atanh", _anticlockwise(np.arctanh)), lambda y, x: _atanh_slope(x))
acoth = rule(_acoth, lambda y, x: _atanh_slope(x))


def _over_square_radius(top: Number, y: Number, x: Number) -> Number:
    radius = hypot(x, y)
    return divide(divide(top, radius), radius)


atan2 = rule(
    function(
        "atan2", lambda y, x: np.arctan2(y + 0.0, x + 0.0), takes_huge=True, real_only="atan2"
    ),
    lambda angle, y, x: _over_square_radius(x, y, x),
    lambda angle, y, x: _over_square_radius(-y, y, x),
)
