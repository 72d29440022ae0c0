"""Rows that kernels compute from other rows, since the textbook formula cancels or has poles.

Closed forms keep each function as it is, and use its partials. Kernels use its shortcut.
"""

import math
from collections.abc import Callable
from importlib import import_module

import sympy as sp

from .op import Op, Term, define, where
from .special import (
    ORDER,
    TWO_BY_ROOT_PI,
    besselj,
    besselk,
    bessely,
    by_last,
    digamma,
    erf,
    erfc,
    gamma,
    polygamma,
)
from .table import (
    EVEN,
    HALF,
    absolute,
    cos,
    cosh,
    divide,
    exp,
    exp2,
    expm1,
    gaussian,
    imaginary,
    log,
    log1p,
    real,
    sin,
    sinh,
    tan,
)

# The coefficients of 1/x, 1/x**3, ... in Stirling's series. They are enough beyond 10.
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
# The nodes and weights of Gauss-Legendre quadrature in five points.
_GAUSS = [(0.0, 128 / 225)] + [
    (side * math.sqrt(5 + 2 * ring * math.sqrt(10 / 7)) / 3, (322 - 13 * ring * 70**0.5) / 900)
    for ring in (-1, 1)
    for side in (-1, 1)
]
_GOLDEN, _ROOT_5 = sp.GoldenRatio, sp.sqrt(5)


def _in_kernels(formula: Callable[..., Term]) -> Callable[..., Term | None]:
    return lambda *args: None if args[0].graph.for_closed_forms else formula(*args)


def _scipy_node(name: str) -> Callable[..., sp.Expr]:
    """Stand for a class of SymPy's whose module is imported only when one is written."""

    def write(*args: sp.Expr) -> sp.Expr:
        return getattr(import_module("sympy.codegen.scipy_nodes"), name)(*args)

    write.__name__ = name
    return write


def _is_whole(x: Term) -> Term:
    return x.equals(nearest(x))


def _rounded_where(is_whole: Term, value: Term) -> Term:
    """Take the rounding errors out of a value that is known to be a whole number."""
    return where(is_whole & (absolute(value) < 2**52), nearest(value), value)


def _half_turns(*terms: Term) -> tuple[Term, Term]:
    """Return (-1)**n and r, where the terms add up to n + r, and r has all its digits."""
    wholes = [nearest(term) for term in terms]
    rest = sum((term - whole for term, whole in zip(terms, wholes, strict=True)), terms[0].like(0))
    sign = terms[0].like(1)
    for whole in (*wholes, nearest(rest)):
        sign = where(_is_whole(whole / 2), sign, -sign)
    return sign, rest - nearest(rest)


def _polygamma_gap(order: int, x: Term, step: Term) -> Term:
    """Return polygamma(order, x + step) - polygamma(order, x). A short step is integrated."""
    gap = polygamma(order, x + step) - polygamma(order, x)
    if x.is_complex or step.is_complex:
        return gap
    mean = sum(polygamma(order + 1, x + step * ((1 + u) / 2)) * (w / 2) for u, w in _GAUSS)
    return where(absolute(step) * (10 + 3 * order) < x, step * mean, gap)


def _stirling_tail(x: Term) -> Term:
    inverse, total = 1 / x, x.like(0)
    for coefficient in reversed(_STIRLING):
        total = total * inverse**2 + coefficient
    return total * inverse


def _pochhammer(x: Term, k: Term) -> Term:
    """Return gamma(x + k)/gamma(x) right of the poles of gamma(x), though both may overflow."""
    top, half = x + k, x ** (k / 2)
    excess = (top - HALF) * log1p(k / x) - k + (_stirling_tail(top) - _stirling_tail(x))
    far = half * exp(where(absolute(top) < math.inf, excess)) * half
    is_far = (absolute(x) > 10) & (absolute(top) > 10) & (real(top) > 0)
    value = where(is_far, far, gamma(top) / gamma(x))
    if value.is_complex:
        return value
    return pochhammer(x, k, _rounded_where(_is_whole(x) & _is_whole(k) & ~(k < 0), value))


def _gamma_ratio(above: list[Term], below: list[Term], k: Term) -> Term:
    """Return gamma(a)/gamma(b), given the terms of a and b, and k = a - b.

    Left of 1/2, reflection turns the poles of gamma into zeros of a sine, which have slopes.
    """
    a, b = sum(above[1:], above[0]), sum(below[1:], below[0])
    (sign_a, turn_a), (sign_b, turn_b) = _half_turns(*above), _half_turns(*below)
    sine_a, sine_b = sign_a * sin(turn_a * sp.pi), sign_b * sin(turn_b * sp.pi)
    is_left = real(b) < HALF
    ratio = _pochhammer(where(is_left, 1 - a, b), k)
    across = gamma(a) * sine_b / sp.pi * gamma(1 - b)
    across = refined(across, where(~sine_b.equals(0), across))
    # For a whole k the sines cancel. Where both are zero there is no slope by k, as for a root.
    sign_k, turn_k = _half_turns(k)
    lost = where(
        absolute(turn_a) > 0, divide(sin(turn_k * sp.pi), tan(turn_a * sp.pi)), turn_k**HALF
    )
    sines = where(turn_k.equals(0), sign_k * (cos(turn_k * sp.pi) - lost), sine_b / sine_a)
    return where(is_left, where(real(a) < HALF, ratio * sines, across), ratio)


def _catalan(x: Term) -> Term:
    ratio = _gamma_ratio([x, x.like(HALF)], [x, x.like(2)], x.like(-3 * HALF))
    value = where(real(x) > 600, exp2(2 * x), exp2(x) * ratio / sp.sqrt(sp.pi) * exp2(x))
    return refined(value, _rounded_where(_is_whole(x) & ~(real(x) < 0), value))


def _harmonic_scale(m: Term) -> sp.Expr:
    return sp.S.NegativeOne ** (int(m.edge[0]) - 1) / sp.factorial(int(m.edge[0]) - 1)


def _harmonic(x: Term, m: Term) -> Term:
    value = _polygamma_gap(int(m.edge[0]) - 1, x.like(1), x) * _harmonic_scale(m)
    if not x.is_complex:
        return value
    series = sum((-x) ** j * -float(sp.zeta(j + 1)) for j in range(1, 10))
    return where(absolute(x) < 0.01, series, value)


def _binet(x: Term, sign: int) -> Term:
    """Return the Lucas number for a positive sign, or sqrt(5) times the Fibonacci number."""
    return x.like(_GOLDEN) ** x + sign * cos(x * sp.pi) * x.like(_GOLDEN) ** -x


def _binet_slope(x: Term, sign: int) -> Term:
    wave = sign * sin(x * sp.pi) * x.like(_GOLDEN) ** -x
    return _binet(x, -sign) * sp.log(_GOLDEN) - wave * sp.pi


def _golden_sequence(x: Term, sign: int) -> Term:
    """Return the Lucas number for a positive sign, or the Fibonacci number."""
    wave = sin(x * (sp.pi / 2)) ** 2 * x.like(_GOLDEN) ** -x
    near_zero = 2 * ((cosh if sign > 0 else sinh)(x * sp.log(_GOLDEN)) - sign * wave)
    value = where(absolute(x) < 1, near_zero, _binet(x, sign)) / (1 if sign > 0 else _ROOT_5)
    return refined(value, _rounded_where(_is_whole(x), value))


def _powm1(x: Term, e: Term) -> Term:
    power = x**e
    exponent = e * log(x if x.is_complex else absolute(x))
    is_near = (absolute(exponent) < HALF) & (absolute(power - 1) < 1)
    if power.is_complex and not x.is_complex:
        is_near &= x > 0
    return refined(power, where(is_near, expm1(exponent), power - 1))


def _erf2(a: Term, b: Term) -> Term:
    side = where(real(a) < 0, -1, 1)
    in_one_tail = (side * real(a) > HALF) & (side * real(b) > HALF)
    difference = erf(b) - erf(a)
    return refined(
        difference, where(in_one_tail, side * (erfc(side * a) - erfc(side * b)), difference)
    )


def _hankel(side: int, order: Term, z: Term) -> Term:
    """Return J + side*i*Y. Closed forms get that too, since it shows them that it is complex."""
    graph, unit = z.graph, z.like(side * sp.I)
    if graph.for_closed_forms:
        return besselj(order, z) + unit * bessely(order, z)
    # A negative number goes on as a complex one, since Y has no real value there.
    w = z if z.is_complex else Term(graph, (1, graph.node("complex", (z.edge,), None, True)))
    # In one half of the plane J and Y grow, while their sum decays.
    decaying = besselk(order, -unit * w) * exp(-unit * order * (sp.pi / 2)) * unit * (-2 / sp.pi)
    return where(side * imaginary(z) > 1, decaying, besselj(order, w) + unit * bessely(order, w))


# fmt: off

# The second operand, with the slopes of the first. They differ by rounding, or by a constant.
refined = define("refined", None, lambda y, rough, exact: (1, 0), [(0.3,)])
# The whole number nearest to the real part. Unlike `re`, it leaves a function holomorphic.
nearest = define("nearest", None, lambda y, x: (0,), [-2.7, 0.3], is_real=True)
# gamma(x + k)/gamma(x), given that value.
pochhammer = define("pochhammer", None, lambda y, x, k, value: (
    y * _polygamma_gap(0, x, k), y * digamma(x + k), 0), [(0.7, 2.5), (3.0, 1e-9), (1e12, -2.5)])

rising = define("rf", sp.rf, lambda y, x, k: (
    y * (digamma(x + k) - digamma(x)), y * digamma(x + k),
), [(2.5, 1.3), (-2.7, 4.1), (-7.3, 2.0), (200.0, 3.0)],
    shortcut=_in_kernels(lambda x, k: _gamma_ratio([x, k], [x], k)))
falling = define("ff", sp.ff, lambda y, x, k: (
    y * (digamma(x + 1) - digamma(x - k + 1)), y * digamma(x - k + 1),
), [(2.5, 1.3), (1.7, 4.1), (-7.3, 2.0), (200.0, 3.0)],
    shortcut=_in_kernels(lambda x, k: _gamma_ratio([x, x.like(1)], [x, -k, x.like(1)], k)))
catalan = define("catalan", sp.catalan, lambda y, x: (
    y * (digamma(x + HALF) - digamma(x + 2) + sp.log(4)),
), [-3.3, 4.2, 300.0], shortcut=_in_kernels(_catalan))
# Of an order that is a positive literal.
harmonic = define("harmonic", sp.harmonic, lambda y, x, m: (
    polygamma(m, x + 1) * _harmonic_scale(m), None,
), [(4.2, 1), (1e-9, 3)], shortcut=_in_kernels(_harmonic))
fibonacci = define("fibonacci", sp.fibonacci, lambda y, x: (_binet_slope(x, -1) / _ROOT_5,),
                   [-3.3, 1e-9, 10.0], shortcut=_in_kernels(lambda x: _golden_sequence(x, -1)))
lucas = define("lucas", sp.lucas, lambda y, x: (_binet_slope(x, 1),), [-3.3, 10.0],
               shortcut=_in_kernels(lambda x: _golden_sequence(x, 1)))
cosm1 = define("cosm1", _scipy_node("cosm1"), lambda y, x: (-sin(x),), [1e-9, 2.5], **EVEN,
               shortcut=_in_kernels(lambda x: refined(cos(x), -2 * sin(x / 2) ** 2)))
powm1 = define("powm1", _scipy_node("powm1"), lambda y, x, e: (e * x ** (e - 1), x**e * log(x)),
               [(1.7, 0.3), (3.0, 1e-20)], has_cut=True, shortcut=_in_kernels(_powm1))
erf2 = define("erf2", sp.erf2, lambda y, a, b: (
    -gaussian(a) * TWO_BY_ROOT_PI, gaussian(b) * TWO_BY_ROOT_PI,
), [(-0.3, 1.2), (7.0, 8.0)], shortcut=_in_kernels(_erf2))
hankel1: Op = define("hankel1", sp.hankel1, by_last(
    lambda v, x: (hankel1(v - 1, x) - hankel1(v + 1, x)) / 2), [(0, 1.3), (2.5, 9.0)], **ORDER,
    is_complex=True, shortcut=lambda v, x: _hankel(1, v, x))
hankel2: Op = define("hankel2", sp.hankel2, by_last(
    lambda v, x: (hankel2(v - 1, x) - hankel2(v + 1, x)) / 2), [(0, 1.3), (2.5, 9.0)], **ORDER,
    is_complex=True, shortcut=lambda v, x: _hankel(-1, v, x))
