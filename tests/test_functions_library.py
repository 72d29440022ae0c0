"""The functions that rest on libm and SciPy, against mpmath and SymPy."""

import math
from itertools import product

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from function_loops import Kernels
from function_references import jn, yn
from measure_ulp import CASES

from symad.codegen.functions import FUNCTIONS

INF, NAN = math.inf, math.nan
X = [-7.3, -0.6, 1e-3, 0.4, 2.5, 31.0]
POSITIVE = [1e-3, 0.4, 2.5, 31.0]
FAR = [1e9 + 0.3, 1e16, 1e200]
ORDERS = [-1.5, 0, 1, 2.25]
DEGREES = [0, 1, 2, 7]
UNIT = [-1.4, -0.83, 0.3, 0.95]
PARAMETERS = [-1e8, -40.0, -4.1, -3.9, -0.5, 0.0, 1e-9, 0.3, 0.69, 0.71, 0.99, 1 - 1e-14]


def grid(*axes):
    return list(product(*axes))


def polynomial(function):
    """Expand at a whole degree and order first, so that no parameter is a special case."""

    def evaluate(n, *rest):
        symbols = sp.symbols(f"s:{len(rest)}")
        return sp.lambdify(symbols, function(int(n), *symbols), "mpmath")(*rest)

    return evaluate


def elliptic_slope(function):
    return lambda k, m: mp.diff(function, m, int(k), addprec=60)


def binomial(n, k):
    value = sp.binomial(sp.Rational(float(n)), sp.Rational(float(k)))
    return mp.mpf(value.evalf(30)) if value.is_finite else mp.nan


def assoc_legendre(n, m, x):
    symbol = sp.Symbol("x")
    return sp.lambdify(symbol, sp.assoc_legendre(int(n), int(m), symbol), "mpmath")(x)


# A reference, and points. Where the reference is complex, the result must be NaN.
REAL = {
    "gaussian": (lambda x: mp.exp(-x * x), grid(X)),
    "fmod": (math.fmod, grid(X, [0.3, -2.0])),
    "gamma": (mp.gamma, grid(X)),
    "loggamma": (mp.loggamma, grid([*X, 1e300])),
    "digamma": (mp.digamma, grid(X)),
    "polygamma": (mp.psi, [*grid([0, 1, 2, 5, 40], [*X, -1e-7, 1e6]), (100, 1e4)]),
    "beta": (mp.beta, grid(X, POSITIVE)),
    "binomial": (binomial, grid([-3, -2.5, 0, 4, 7.5, 60], [-5, -1, 0, 0.5, 2, 5, 30])),
    "erfi": (mp.erfi, grid(X[:-1])),
    "erfinv": (mp.erfinv, grid([-0.999, 1e-9, 0.4])),
    "erfcinv": (lambda x: mp.erfinv(1 - x), grid([1e-9, 0.4, 1.7])),
    "besselj": (mp.besselj, [*grid(ORDERS, [*X, *FAR]), (1, 1e-300), (60, 2e9), (3, -1e20)]),
    "bessely": (mp.bessely, [*grid(ORDERS, [*X, *FAR]), (-1.5, 1e-100), (-2.5, 0.4)]),
    "besseli": (mp.besseli, [*grid(ORDERS, [*X, 712]), (1, 1e-300), (3, -1e-100)]),
    "besselk": (mp.besselk, grid(ORDERS, [*X[:-1], 700])),
    "besseli_scaled": (lambda v, x: mp.besseli(v, x) * mp.exp(-x), grid([0, 2.5], [101, 1e5])),
    "besselk_scaled": (lambda v, x: mp.besselk(v, x) * mp.exp(x), grid([0, 2.5], [101, 1e5])),
    "jn": (lambda n, x: +jn(n, x).real, grid([-3, 0, 1, 4], X) + grid([2.25], POSITIVE)),
    "yn": (lambda n, x: +yn(n, x).real, grid([-3, 0, 1, 4], X) + grid([2.25], POSITIVE)),
    "airyai": (mp.airyai, grid([*X, 103.5])),
    "airybi": (mp.airybi, grid([*X, 103.5])),
    "airyaiprime": (lambda x: mp.airyai(x, 1), grid([*X, 103.5])),
    "airybiprime": (lambda x: mp.airybi(x, 1), grid([*X, 103.5])),
    "fresnels": (mp.fresnels, grid([*X, 999.9, 1000.1, -1e8 - 0.3])),
    "fresnelc": (mp.fresnelc, grid([*X, 999.9, 1000.1, -1e8 - 0.3])),
    "quarter_turns": (lambda x: mp.fmod(x * x, 4), grid([*X, 2**26 + 0.5])),
    "elliptic_k": (mp.ellipk, grid([*PARAMETERS, 1.5])),
    "elliptic_e": (mp.ellipe, grid([*PARAMETERS, 1.5])),
    "elliptic_k_slope": (elliptic_slope(mp.ellipk), grid([0, 1, 2, 6], [*PARAMETERS, 1.5])),
    "elliptic_e_slope": (elliptic_slope(mp.ellipe), grid([0, 1, 2, 6], [*PARAMETERS, 1.5])),
    "Ei": (mp.ei, grid(X)),
    "Si": (mp.si, grid(X)),
    "Ci": (mp.ci, grid(X)),
    "Shi": (mp.shi, grid(X)),
    "Chi": (mp.chi, grid(X)),
    "lowergamma": (
        lambda a, x: x**a / a * mp.hyp1f1(a, a + 1, -x),
        [*grid([-2.5, 0.1, 3, 150.5, 200], POSITIVE), (3, 1e4), (1e4, 1), (2, 0), (-0.5, 900)]
        + grid([1, 4, 2.5], [-31, -0.6, -1e-9]),
    ),
    "uppergamma": (
        mp.gammainc,
        [
            *grid([-30.5, -2, -1 + 1e-9, 0, 0.1, 3, 150.5], [*POSITIVE, 0.99, 1]),
            *[(200, 2000), (100, 1100), (3, 1e4), (200, 3), (2.5, 0)],
            *grid([1, 4, 2.5, -1], [-31, -0.6, -1e-9]),
        ],
    ),
    "expint": (mp.expint, grid([-3, -0.5, 0, 0.5, 1, 2.5, 6, 200.5], [*POSITIVE, 1, 600])),
    "jacobi": (polynomial(sp.jacobi), grid([0, 1, 3], [-1, 0.5], [-1.5, -1, 2], [-0.83, 1.4])),
    "gegenbauer": (polynomial(sp.gegenbauer), grid([0, 1, 4], [-2.5, -2, 0, 0.7], UNIT)),
    "chebyshevt": (mp.chebyt, [*grid([*DEGREES, -3, 60], UNIT), (2.5, 0.3)]),
    "chebyshevu": (mp.chebyu, grid([*DEGREES, -1, -3, 60], UNIT)),
    "legendre": (mp.legendre, [*grid([*DEGREES, -3, 60], UNIT), (2.5, 0.3)]),
    "hermite": (mp.hermite, grid(DEGREES, X)),
    "hermite_prob": (polynomial(sp.hermite_prob), grid(DEGREES, UNIT)),
    "laguerre": (lambda n, x: mp.hyp1f1(-n, 1, x), grid([*DEGREES, -3, 2.5], X)),
    "assoc_laguerre": (polynomial(sp.assoc_laguerre), grid([0, 1, 4], [-2.5, 0, 0.7], UNIT)),
    "assoc_legendre": (assoc_legendre, grid([3, 4], [-3, -2, 0, 1, 2, 3], UNIT)),
}
COMPLEX = {name: REAL[name][0] for name in REAL if f"{name}_re" in FUNCTIONS}
COMPLEX |= {"erf": mp.erf, "erfc": mp.erfc}

EDGES = [
    ("loggamma", (-2.0,), INF),
    ("polygamma", (1.5, 2.0), NAN),
    ("polygamma", (-1.0, 2.0), NAN),
    ("polygamma", (1.0, -2.0), INF),
    ("polygamma", (1.0, INF), 0.0),
    ("uppergamma", (2.5, INF), 0.0),
    ("uppergamma", (-1.0, 0.0), INF),
    ("lowergamma", (3.0, INF), 2.0),
    ("lowergamma", (200.0, 0.0), 0.0),
    ("expint", (3.5, 0.0), 0.4),
    ("expint", (3.5, INF), 0.0),
    ("hermite", (-1.0, 0.3), 0.0),
    ("hermite", (0.5, 0.3), NAN),
    ("gegenbauer", (-1.0, 2.0, 0.3), 0.0),
    ("assoc_laguerre", (-1.0, 2.0, 0.3), 0.0),
    ("jacobi", (-1.0, 2.0, 1.0, 0.3), 0.0),
    ("assoc_legendre", (2.0, 3.0, 0.3), 0.0),
]


def evaluate(name, points):
    return Kernels([name], level=0)(name, *np.array(points, float).T)


def test_every_function_has_a_reference():
    parts = {f"{name}_{part}" for name in COMPLEX for part in ("re", "im")}
    assert set(FUNCTIONS) == {*CASES, "spherical", *REAL, *parts}


@pytest.mark.parametrize("name", REAL)
def test_real_values(name):
    reference, points = REAL[name]
    with mp.workdps(30):
        values = [complex(reference(*map(mp.mpf, point))) for point in points]
    for point, value, result in zip(points, values, evaluate(name, points), strict=True):
        expected = NAN if value.imag else value.real
        assert result == pytest.approx(expected, rel=2e-13, abs=0, nan_ok=True), point


@pytest.mark.parametrize("name", COMPLEX)
def test_complex_values_on_and_off_the_cut(name):
    order = [(1.25,)] if name.startswith("bessel") else [()]
    places = [(0.4, 0.7), (-2.3, -1.1), (-1.5, 0.0), (-1.5, -0.0), (2.0, 0.0)]
    points = [first + place for first, place in product(order, places)]
    results = evaluate(f"{name}_re", points) + 1j * evaluate(f"{name}_im", points)
    expected = [complex(COMPLEX[name](*point[:-2], mp.mpc(*point[-2:]))) for point in points]
    assert list(results) == pytest.approx(expected, rel=2e-13, abs=0)


@pytest.mark.parametrize(("name", "point", "expected"), EDGES)
def test_edges(name, point, expected):
    assert evaluate(name, [point])[0] == pytest.approx(expected, rel=1e-15, abs=0, nan_ok=True)
