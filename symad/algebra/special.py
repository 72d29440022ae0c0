"""The special functions and orthogonal polynomials: more rows of the table."""

import math
from typing import Any

import sympy as sp

from .op import Op, Term, define, where
from .table import (
    CUT,
    HALF,
    ODD,
    REAL,
    cos,
    cosh,
    exp,
    gaussian,
    log,
    one_minus_square,
    real,
    sin,
    sinc,
    sinh,
)
from .tails import gate_underflow

TWO_BY_ROOT_PI = 2 / sp.sqrt(sp.pi)
ORDER: dict[str, Any] = {"complex": "last", "has_cut": True}

# fmt: off


def by_last(rule: Any) -> Any:
    """There is no closed form for the derivative by an order or a degree."""
    return lambda y, *args: (*[None] * (len(args) - 1), rule(*args))


def _lowered(n: Term, slope: Term) -> Term:
    """A polynomial of degree zero is flat, whatever a library makes of degree -1."""
    return slope if n.graph.for_closed_forms else where(~n.equals(0), slope)


def _reflected(op: Op, order: Term, x: Term, shift: int = 0) -> Term | None:
    """A Bessel function of whole order that is real on both sides is odd or even."""
    if not order.is_number or order.edge[0] % 1 or x.edge[0] >= 0:
        return None
    return op(order, -x) * (-1 if (order.edge[0] + shift) % 2 else 1)


def _spherical_partials(op: Op, y: Term, n: Term, x: Term) -> tuple:
    """The usual rule divides by x. The other has a value at zero, but fails at the order -1/2."""
    usual = n * y / x - op(n + 1, x)
    if x.graph.for_closed_forms:
        return None, usual
    below = where(~n.equals(0), n * op(n - 1, x))
    above = where(~n.equals(-1), (n + 1) * op(n + 1, x))
    is_between = (n > -1) & (n < 0)
    return None, where(is_between, usual, (below - above) / where(is_between, 1, 2 * n + 1))


def _polynomial_binomial(n: Term, k: Term) -> Term | None:
    """For a small whole k it is a polynomial, whose slope has no poles."""
    if not k.is_number or k.edge[0] not in range(21):
        return None
    count = int(k.edge[0])
    return math.prod((n - j for j in range(count)), start=n.like(1)) / math.factorial(count)


erf = define("erf", sp.erf, lambda y, x: gate_underflow(gaussian(x), x, TWO_BY_ROOT_PI),
             [0.3, 7.0], **ODD)
erfc = define("erfc", sp.erfc, lambda y, x: gate_underflow(gaussian(x), x, -TWO_BY_ROOT_PI),
              [-0.3, 7.0])
erfi = define("erfi", sp.erfi, lambda y, x: (exp(x**2) * TWO_BY_ROOT_PI,), [0.3, 7.0], **ODD)
erfinv = define("erfinv", sp.erfinv, lambda y, x: (exp(y**2) / TWO_BY_ROOT_PI,), [0.3, -0.999],
                **ODD, **REAL)
erfcinv = define("erfcinv", sp.erfcinv, lambda y, x: (-exp(y**2) / TWO_BY_ROOT_PI,), [0.3], **REAL)
gamma = define("gamma", sp.gamma, lambda y, x: (y * digamma(x),), [-2.5, 4.2])
loggamma = define("loggamma", sp.loggamma, lambda y, x: (digamma(x),), [0.3, 1e5], **CUT)
digamma = define("digamma", sp.digamma, lambda y, x: (polygamma(1, x),), [-2.5, 4.2])
polygamma = define("polygamma", sp.polygamma, by_last(lambda n, x: polygamma(n + 1, x)),
                   [(1, 0.3), (3, -2.4)], **REAL,
                   shortcut=lambda n, x: digamma(x) if n.edge == (0, 0) else None)
factorial = define("factorial", sp.factorial, lambda y, x: (y * digamma(x + 1),), [4.2],
                   shortcut=lambda x: None if x.graph.for_closed_forms else gamma(x + 1))
beta = define("beta", sp.beta, lambda y, a, b: (
    y * (digamma(a) - digamma(a + b)), y * (digamma(b) - digamma(a + b)),
), [(0.3, 4.2), (200.0, 300.0)], **REAL)
binomial = define("binomial", sp.binomial, lambda y, n, k: (
    y * (digamma(n + 1) - digamma(n - k + 1)), y * (digamma(n - k + 1) - digamma(k + 1)),
), [(7.5, 2.2), (300.0, 120.0)], **REAL, shortcut=_polynomial_binomial)
lowergamma = define("lowergamma", sp.lowergamma, by_last(lambda a, x: x ** (a - 1) * exp(-x)),
                    [(2.5, 1.3)], **REAL)
uppergamma = define("uppergamma", sp.uppergamma, by_last(lambda a, x: -x ** (a - 1) * exp(-x)),
                    [(2.5, 1.3)], **REAL)
besselj = define("besselj", sp.besselj, by_last(
    lambda v, x: (besselj(v - 1, x) - besselj(v + 1, x)) / 2), [(0, 1.3), (2.5, 9.0)], **ORDER,
    shortcut=lambda v, x: _reflected(besselj, v, x))
bessely = define("bessely", sp.bessely, by_last(
    lambda v, x: (bessely(v - 1, x) - bessely(v + 1, x)) / 2), [(0, 1.3), (2.5, 9.0)], **ORDER)
besseli = define("besseli", sp.besseli, by_last(
    lambda v, x: (besseli(v - 1, x) + besseli(v + 1, x)) / 2), [(0, 1.3), (2.5, 9.0)], **ORDER,
    shortcut=lambda v, x: _reflected(besseli, v, x))
besselk = define("besselk", sp.besselk, by_last(
    lambda v, x: -(besselk(v - 1, x) + besselk(v + 1, x)) / 2), [(0, 1.3), (2.5, 9.0)], **ORDER)
# The last two without their growth and decay, for a positive x.
besseli_scaled: Op = define("besseli_scaled", None, by_last(lambda v, x: (
    besseli_scaled(v - 1, x) + besseli_scaled(v + 1, x)) / 2 - besseli_scaled(v, x)),
    [(0, 1.3), (2.5, 9.0)], plain=lambda v, x: besseli(v, x) * exp(-x))
besselk_scaled: Op = define("besselk_scaled", None, by_last(lambda v, x: (
    besselk_scaled(v, x) - (besselk_scaled(v - 1, x) + besselk_scaled(v + 1, x)) / 2)),
    [(0, 1.3), (2.5, 9.0)], plain=lambda v, x: besselk(v, x) * exp(x))
jn = define("jn", sp.jn, lambda y, n, x: _spherical_partials(jn, y, n, x),
            [(0, 1.3), (3, -9.0), (-0.5, 2.0)], **ORDER, shortcut=lambda n, x: _reflected(jn, n, x))
yn = define("yn", sp.yn, lambda y, n, x: _spherical_partials(yn, y, n, x),
            [(0, 1.3), (3, -9.0), (1.5, 2.0)], **ORDER,
            shortcut=lambda n, x: _reflected(yn, n, x, 1))
airyai = define("airyai", sp.airyai, lambda y, x: (airyaiprime(x),), [-3.0, 1.3])
airybi = define("airybi", sp.airybi, lambda y, x: (airybiprime(x),), [-3.0, 1.3])
airyaiprime = define("airyaiprime", sp.airyaiprime, lambda y, x: (x * airyai(x),), [-3.0, 1.3])
airybiprime = define("airybiprime", sp.airybiprime, lambda y, x: (x * airybi(x),), [-3.0, 1.3])
lambertw = define("lambertw", sp.LambertW, lambda y, x: (exp(-y) / (1 + y),),
                  [1e-9, -0.3, 50.0], **REAL)
# LambertW(exp(u)), for a u beyond 40.
lambertw_of_exp = define("lambertw_of_exp", None, lambda y, u: (1 / (1 + 1 / y),), [41.0, 600.0],
                         plain=lambda u: lambertw(exp(u)))
lambertw_lower = define("lambertw_lower", lambda x: sp.LambertW(x, -1),
                        lambda y, x: (y / (1 + y) / x,), [-0.3, -1e-9], **REAL)
elliptic_k = define("elliptic_k", sp.elliptic_k, lambda y, m: (
    (elliptic_e(m) / (1 - m) - y) / (2 * m) if m.graph.for_closed_forms else elliptic_k_slope(1, m),
), [1e-9, 0.7, -3.0], **REAL)
elliptic_e = define("elliptic_e", sp.elliptic_e, lambda y, m: (
    (y - elliptic_k(m)) / (2 * m) if m.graph.for_closed_forms else elliptic_e_slope(1, m),
), [1e-9, 0.7, -3.0], **REAL)
elliptic_k_slope = define("elliptic_k_slope", None,
                          lambda y, k, m: (0, elliptic_k_slope(k + 1, m)),
                          [(1, -1e15), (1, -4.5), (2, 1e-9), (1, 0.69), (3, 1 - 1e-14)])
elliptic_e_slope = define("elliptic_e_slope", None,
                          lambda y, k, m: (0, elliptic_e_slope(k + 1, m)),
                          [(1, -1e15), (3, -3.9), (2, 1e-9), (1, 0.71), (1, 1 - 1e-14)])
ei = define("Ei", sp.Ei, lambda y, x: (exp(x) / x,), [-2.0, 1.3], **CUT)
li = define("li", sp.li, lambda y, x: (1 / log(x),), [0.3, 7.0, 1e100], **CUT)
# x**2 as an angle in quarter turns: a multiple of 4 is taken off before it is rounded.
quarter_turns = define("quarter_turns", None, lambda y, x: (2 * x,), [0.3, -1.7],
                       plain=lambda x: x**2)
fresnels = define("fresnels", sp.fresnels, lambda y, x: (sin(quarter_turns(x) * (sp.pi / 2)),),
                  [1e-9, 0.7, -7.3], **ODD)
fresnelc = define("fresnelc", sp.fresnelc, lambda y, x: (cos(quarter_turns(x) * (sp.pi / 2)),),
                  [1e-9, 0.7, -7.3], **ODD)
si = define("Si", sp.Si, lambda y, x: (sinc(x),), [1e-9, 7.0], **ODD, **REAL)
ci = define("Ci", sp.Ci, lambda y, x: (cos(x) / x,), [0.3, 7.0], **REAL)
shi = define("Shi", sp.Shi, lambda y, x: (
    sinh(x) / x if x.graph.for_closed_forms else real(sinc(x * sp.I)),), [1e-9, 7.0], **ODD, **REAL)
chi = define("Chi", sp.Chi, lambda y, x: (cosh(x) / x,), [0.3, 7.0], **REAL)
expint = define("expint", sp.expint, by_last(lambda n, x: -expint(n - 1, x)), [(3, 1.3)], **REAL)

# Orthogonal polynomials whose degree is not a literal. SymPy writes the others out itself.

jacobi = define("jacobi", sp.jacobi, by_last(lambda n, a, b, x: _lowered(
    n, (n + a + b + 1) / 2 * jacobi(n - 1, a + 1, b + 1, x))), [(4, 0.5, 1.5, 0.3)], **REAL)
gegenbauer = define("gegenbauer", sp.gegenbauer, by_last(lambda n, a, x: _lowered(
    n, 2 * a * gegenbauer(n - 1, a + 1, x))), [(4, 1.5, 0.3)], **REAL)
chebyshevt = define("chebyshevt", sp.chebyshevt, by_last(lambda n, x: _lowered(
    n, n * chebyshevu(n - 1, x))), [(4, 0.3), (1, 1.0)], **REAL)
chebyshevu = define("chebyshevu", sp.chebyshevu, by_last(lambda n, x: _lowered(
    n, 2 * gegenbauer(n - 1, 2, x))), [(4, 0.3), (3, 1.0)], **REAL)
legendre = define("legendre", sp.legendre, by_last(lambda n, x: _lowered(
    n, gegenbauer(n - 1, 3 * HALF, x))), [(4, 0.3), (3, 1.0)], **REAL)
hermite = define("hermite", sp.hermite, by_last(lambda n, x: _lowered(
    n, 2 * n * hermite(n - 1, x))), [(4, 0.3)], **REAL)
hermite_prob = define("hermite_prob", sp.hermite_prob, by_last(lambda n, x: _lowered(
    n, n * hermite_prob(n - 1, x))), [(4, 0.3)], **REAL)
laguerre = define("laguerre", sp.laguerre, by_last(lambda n, x: _lowered(
    n, -assoc_laguerre(n - 1, 1, x))), [(4, 0.3)], **REAL)
assoc_laguerre = define("assoc_laguerre", sp.assoc_laguerre, by_last(lambda n, a, x: _lowered(
    n, -assoc_laguerre(n - 1, a + 1, x))), [(4, 1.5, 0.3)], **REAL)
assoc_legendre = define("assoc_legendre", sp.assoc_legendre, by_last(lambda n, m, x: (
    (n + 1) * x * assoc_legendre(n, m, x) - (n - m + 1) * assoc_legendre(n + 1, m, x)
) / one_minus_square(x)), [(4, 2, 0.3)], **REAL)
