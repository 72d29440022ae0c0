"""Special functions on any number. Their values come from mpmath."""

import math
from typing import Any

import numpy as np

from .elementary import cos, cosh, exp, log, pi, power, sin, sinh, sqrt
from .number import Dual, constant, divide, primal
from .primals import Number, function
from .rules import Formula, no_derivative, rule, whole


def _shared(name: str) -> Formula:
    """Return a function that mpmath and SciPy call by the same name."""
    return function(name, scipy=name)


def _bell(exponent: Number) -> Number:
    return 2 * exp(exponent) / sqrt(pi(exponent))


def _erfcinv(mp: Any, x: Number) -> Number:
    if not 0 < x < 1e-3:
        return mp.erfinv(1 - x)
    # 1 - x would lose the tail. Newton's method on log(erfc) converges from this side.
    y = mp.sqrt(-mp.ln(x))
    for _ in range(mp.prec.bit_length() + 4):
        tail = mp.erfc(y)
        y += mp.ln(tail / x) * tail / _bell(-y * y)
    return y


def _beta(mp: Any, a: Number, b: Number) -> Number:
    value = mp.beta(a, b)
    return mp.nan if mp.isinf(value) else value  # it changes sign across a pole


erf = rule(_shared("erf"), lambda y, x: _bell(-x * x))
erfc = rule(_shared("erfc"), lambda y, x: -_bell(-x * x))
erfi = rule(_shared("erfi"), lambda y, x: _bell(x * x))
erfinv = rule(
    function("erfinv", scipy="erfinv", real_only="erfinv"), lambda y, x: divide(1, _bell(-y * y))
)
erfcinv = rule(
    function(_erfcinv, scipy="erfcinv", real_only="erfcinv"), lambda y, x: divide(-1, _bell(-y * y))
)


def erf2(a: Number, b: Number) -> Number:
    if primal(a).real < -1:
        return -erf2(-a, -b)
    return erfc(a) - erfc(b) if primal(a).real > 1 else erf(b) - erf(a)


powm1 = rule(
    function("powm1"),
    lambda y, x, p: None if not isinstance(p, Dual) and p == 0 else p * power(x, p - 1),
    lambda y, x, p: None if x == 0 and primal(p).real > 0 else power(x, p) * log(x),
)

polygamma: Formula = rule(
    function(lambda mp, n, x: mp.psi(n, x) if mp.isnpint(-n) else mp.nan, scipy="polygamma"),
    "the order of polygamma",
    lambda y, n, x: polygamma(n + 1, x),
)
gamma = rule(_shared("gamma"), lambda y, x: y * polygamma(0, x))
loggamma = rule(_shared("loggamma"), lambda y, x: polygamma(0, x))
log_abs_gamma = rule(
    function(lambda mp, x: mp.loggamma(x).real, real_only="gammaln"), lambda y, x: polygamma(0, x)
)
beta = rule(
    function(_beta, scipy="beta"),
    lambda y, a, b: y * (polygamma(0, a) - polygamma(0, a + b)),
    lambda y, a, b: y * (polygamma(0, b) - polygamma(0, a + b)),
)
_binomial = rule(
    function("binomial", scipy="binom"),
    lambda y, n, k: y * (polygamma(0, n + 1) - polygamma(0, n - k + 1)),
    lambda y, n, k: y * (polygamma(0, n - k + 1) - polygamma(0, k + 1)),
)


def binomial(n: Number, k: Number) -> Number:
    # Below k the gamma functions have poles, though for a whole k this is a polynomial in n.
    if not isinstance(k, Dual) and primal(n).real < k.real and (count := whole(k)) is not None:
        factors = ((n - j) / (j + 1) for j in range(count))
        return math.prod(factors, start=constant(count >= 0, n))
    return _binomial(n, k)


def _lowergamma(mp: Any, s: Number, x: Number) -> Number:
    # mpmath's own function recurses without end for a negative x.
    return x**s / s * mp.hyp1f1(s, s + 1, -x) if x.real < 0 else mp.gammainc(s, 0, x)


lowergamma = rule(
    function(
        _lowergamma,
        scipy=lambda special, s, x: special.gammainc(s, x) * special.gamma(s),
    ),
    "the first argument of lowergamma",
    lambda y, s, x: power(x, s - 1) * exp(-x),
)
uppergamma = rule(
    function("gammainc", scipy=lambda special, s, x: special.gammaincc(s, x) * special.gamma(s)),
    "the first argument of uppergamma",
    lambda y, s, x: -power(x, s - 1) * exp(-x),
)


def _bessel(name: str, scipy: str, below: float, above: float) -> Formula:
    """Return a Bessel function whose slope mixes the neighbouring orders."""

    def value(mp: Any, order: Number, x: Number) -> Number:
        if name in ("bessely", "besselk") and isinstance(x, mp.mpf) and x < 0:
            return mp.nan  # finding that it is complex takes seconds at a high precision
        # mpmath's series for I has a pole at negative whole orders, where I is even in them.
        is_mirrored = name == "besseli" and mp.isnpint(order)
        return getattr(mp, name)(-order if is_mirrored else order, x)

    bessel: Formula = rule(
        function(value, scipy=scipy),
        f"the order of {name}",
        lambda y, v, x: below * bessel(v - 1, x) + above * bessel(v + 1, x),
    )
    return bessel


besselj = _bessel("besselj", "jv", 0.5, -0.5)
bessely = _bessel("bessely", "yv", 0.5, -0.5)
besseli = _bessel("besseli", "iv", 0.5, 0.5)
besselk = _bessel("besselk", "kv", -0.5, -0.5)


def _spherical(name: str, cylindrical: Formula) -> Formula:
    """Return jn or yn. A whole order has a series, which holds at zero and on both sides of it."""

    def spherical(n: Number, x: Number) -> Number:
        if isinstance(n, Dual):
            raise no_derivative(f"the order of {name}")
        if (order := whole(n)) is not None:
            if name == "yn":
                return (-1) ** ((order + 1) % 2) * jn(-1 - n, x)
            if abs(primal(x)) < 1:
                scale = sqrt(pi(x)) / 2 / gamma(constant(1.5, x) + n)
                return scale * power(x / 2, n) * hyp0f1(n + 1.5, -x * x / 4)
            if primal(x).real < 0:
                return (-1) ** (order % 2) * spherical(n, -x)
        return divide(sqrt(pi(x) / 2) * cylindrical(n + 0.5, x), sqrt(x))

    return spherical


jn = _spherical("jn", besselj)
yn = _spherical("yn", bessely)


def _hankel(name: str) -> Formula:
    def value(mp: Any, order: Number, z: Number) -> Number:
        with mp.extraprec(3 * int(min(abs(z.imag), 1000))):  # J and Y cancel by this many bits
            return getattr(mp, name)(order, z)

    hankel: Formula = rule(
        function(value, scipy=name),
        f"the order of {name}",
        lambda y, v, z: (hankel(v - 1, z) - hankel(v + 1, z)) / 2,
    )
    return lambda order, z: hankel(order, z + 0j)


hankel1, hankel2 = _hankel("hankel1"), _hankel("hankel2")


def spherical_hankel(hankel: Formula) -> Formula:
    return lambda n, z: divide(sqrt(pi(z) / 2) * hankel(n + 0.5, z), sqrt(z + 0j))


def _airy(name: str, column: int) -> tuple[Formula, Formula]:
    """Return an Airy function and its derivative, which y'' = x*y ties together."""

    def value(order: int) -> Formula:
        return function(
            lambda mp, x: getattr(mp, name)(x, order),
            scipy=lambda special, x: special.airy(x)[column + order],
        )

    airy: Formula = rule(value(0), lambda y, x: prime(x))
    prime: Formula = rule(value(1), lambda y, x: x * airy(x))
    return airy, prime


airyai, airyaiprime = _airy("airyai", 0)
airybi, airybiprime = _airy("airybi", 2)


def _real_lambertw(special: Any, branch: Number, x: Number) -> Number:
    w = special.lambertw(x, branch.astype(int), tol=1e-15)
    return np.where(w.imag == 0, w.real, np.nan)


lambertw = rule(
    function(lambda mp, branch, x: mp.lambertw(x, int(branch)), scipy=_real_lambertw),
    "the branch of LambertW",
    lambda y, branch, x: divide(exp(-y), 1 + y),
)

# Hypergeometric slopes have no removable singularity at 0, as the textbook ones below do.
hyp0f1: Formula = rule(_shared("hyp0f1"), "a parameter", lambda y, c, x: hyp0f1(c + 1, x) / c)
hyp1f1: Formula = rule(
    _shared("hyp1f1"),
    *["a parameter of a confluent hypergeometric function"] * 2,
    lambda y, a, c, x: divide(a, c) * hyp1f1(a + 1, c + 1, x),
)
hyp2f1: Formula = rule(
    _shared("hyp2f1"),
    *["a parameter of a hypergeometric function"] * 3,
    lambda y, a, b, c, x: divide(a * b, c) * hyp2f1(a + 1, b + 1, c + 1, x),
)


def sinc(x: Number) -> Number:
    return hyp0f1(1.5, -x * x / 4) if abs(primal(x)) < 1 else sin(x) / x


def _sinhc(x: Number) -> Number:
    return hyp0f1(1.5, x * x / 4) if abs(primal(x)) < 1 else sinh(x) / x


elliptic_k = rule(_shared("ellipk"), lambda y, m: pi(m) / 8 * hyp2f1(1.5, 1.5, 2, m))
elliptic_e = rule(_shared("ellipe"), lambda y, m: -pi(m) / 8 * hyp2f1(0.5, 1.5, 2, m))


def _integral(name: str, pair: str, column: int) -> Formula:
    """Return Si, Ci, Shi or Chi. Of a negative number, SciPy drops the imaginary part."""
    return function(
        name,
        scipy=lambda special, x: np.where(
            (x < 0) & (column == 1), np.nan, getattr(special, pair)(x)[column]
        ),
    )


ei = rule(function("ei", scipy="expi"), lambda y, x: divide(exp(x), x))
li = rule(function("li"), lambda y, x: divide(1, log(x)))
fresnels = rule(
    function("fresnels", scipy=lambda special, x: special.fresnel(x)[0]),
    lambda y, x: sin(pi(x) / 2 * x * x),
)
fresnelc = rule(
    function("fresnelc", scipy=lambda special, x: special.fresnel(x)[1]),
    lambda y, x: cos(pi(x) / 2 * x * x),
)
si = rule(_integral("si", "sici", 0), lambda y, x: sinc(x))
ci = rule(_integral("ci", "sici", 1), lambda y, x: divide(cos(x), x))
shi = rule(_integral("shi", "shichi", 0), lambda y, x: _sinhc(x))
chi = rule(_integral("chi", "shichi", 1), lambda y, x: divide(cosh(x), x))
expint: Formula = rule(function("expint"), "the order of expint", lambda y, n, x: -expint(n - 1, x))
