"""`sympy.Integral`, against integrals that are known, SciPy and differences."""

import math

import numpy as np
import pytest
import sympy as sp
from citizens import assert_close, assert_closed_forms, assert_derivatives, assert_same_everywhere
from numpy.testing import assert_array_equal
from scipy.integrate import quad
from sympy import Abs, Heaviside, I, Integral, Piecewise, cos, exp, floor, log, oo, pi, sin, sqrt
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad import Function
from symad.lowering.quadrature.kronrod import RULE
from symad.structured import leibniz

a, b, c, x, y = sp.symbols("a b c x y")
i, n = sp.symbols("i n", integer=True)
r, EACH = sp.IndexedBase("r", shape=(n,)), (i, 0, n - 1)
P, R = [0.3, 0.6, 0.2], np.array([0.52, 0.77, 1.14, 1.31])
p, NAN, INF = sp.Symbol("p", positive=True), math.nan, math.inf


@pytest.mark.parametrize(("column", "degree"), [(1, 31), (2, 19)])
def test_the_rules_have_their_degrees(column, degree):
    legendre = np.polynomial.legendre.legvander(2 * RULE[:, 0] - 1, degree + 1)
    *exact, beyond = RULE[:, column] @ legendre
    assert exact == pytest.approx([1] + [0] * degree, abs=2e-15)
    assert abs(beyond) > 1e-4


def over(body, low, high):
    return Integral(body, (x, low, high))


# The integral, its value, and values of p at which that and two derivatives are compared.
KNOWN = {
    "any scale": (over(x**3 * exp(-p * x), 0, oo), 6 / p**4, [1, 1e-9, 1e9]),
    "algebraic peak": (over(1 / (x**2 + p**2), -oo, oo), pi / p, [1, 1e-8, 1e8]),
    "far peak": (over(p**2 * exp(-p * (x - 1000) ** 2), -oo, oo), sqrt(pi * p**3), [1, 1e-8]),
    "peak on a floor": (
        over(1 + p**2 * exp(-1e8 * p * (x - 0.25) ** 2), 0, 1),
        1 + sqrt(pi * p**3) / 1e4,
        [1],
    ),
    "peak on an edge": (
        over(p**2 * exp(-6 * (x + 2048.07) ** 2), -oo, oo),
        p**2 * sqrt(pi / 6),
        [1],
    ),
    "peak in a logarithm": (
        over(p**2 * exp(-1e4 * (log(x) - 8.6) ** 2) / x, 0, oo),
        p**2 * sqrt(pi) / 100,
        [1],
    ),
    "front": (over(x / (1 + exp((x - 1) / p)), 0, oo), (3 + (pi * p) ** 2) / 6, [1e-3]),
    "high power": (over((1 - x) ** p, 0, 1), 1 / (p + 1), [1e7]),
    "singular at zero": (over(x ** (p - 1), 0, 1), 1 / p, [0.5, 0.01]),
    "singular at both": (
        over(x ** (p - 1) * (1 - x) ** (p - 1), 0, 1),
        sp.gamma(p) ** 2 / sp.gamma(2 * p),
        [0.3, 30],
    ),
    "nearly singular": (over((x + p) ** -2, 0, 1), 1 / p / (1 + p), [1e-12, 1e-33]),
    "nearly singular at one": (
        over(1 / sqrt(1 + p - x), 0, 1),
        2 * sqrt(1 + p) - 2 * sqrt(p),
        [2.0**-40],
    ),
    "rounded end": (over(p**2 * sqrt(sp.tan(x)), 0, pi / 2), p**2 * pi / sqrt(2), [1]),
    "moving singular end": (
        over(1 / sqrt(cos(x) - cos(p)), 0, p),
        sqrt(2) * sp.elliptic_k(sin(p / 2) ** 2),
        [1, 3],
    ),
    "moving singularity": (over(Abs(x - p) ** -0.5, 0, 1), 2 * sqrt(p) + 2 * sqrt(1 - p), [0.3]),
    "root of a square": (over(sqrt((Abs(x) - p) ** 2), -1, 0), p**2 - p + 0.5, [0.3]),
    "pole of an angle": (
        over(sp.atan(1 / (x - p)), 0, 2 * p + 1),
        (p + 1) * sp.acot(p + 1) - p * sp.acot(p) + log((1 + (p + 1) ** 2) / (1 + p**2)) / 2,
        [0.5],
    ),
    "sign as a quotient": (over(x**2 * (x - p) / Abs(x - p), 0, 1), (1 - 2 * p**3) / 3, [0.3]),
    "slow tail": (over(x**-p, 1, oo), 1 / (p - 1), [1.2]),
    "tiny slope": (over(exp(-(x**2)), 0, p), sqrt(pi) / 2 * sp.erf(p), [6]),
    "cancelling": (over((1 - cos(p * x)) / x**2, 0, 1), p * sp.Si(p) + cos(p) - 1, [1]),
    "overflow": (over(sp.Max(exp(x) - p, 0) * exp(-(x**2) / 2), -oo, oo), None, [0.7]),
    "reversed jump": (over(Heaviside(x - p) * exp(-x), 1, 0), exp(-1) - exp(-p), [0.3]),
    "narrow curved box": (
        over(Piecewise((exp(x), x**2 < p), (0, True)), -oo, oo),
        2 * sp.sinh(sqrt(p)),
        [0.3, 1e-4],
    ),
    "steps for ever": (over(floor(x) * exp(-p * x), 0, oo), 1 / (p * (exp(p) - 1)), [1]),
    "table": (
        over(symad.interp(x * p, [0, 1, 2], [0, 2, 1]), 0, 1),
        (2 * p - 1 - (p - 1) ** 2 / 2) / p,
        [1.5],
    ),
    "impulse": (over(cos(x) * sp.DiracDelta(x**3 - p), -oo, oo), None, [2]),
    "many waves": (over(cos(p * x), 0, 1), sin(p) / p, [1000]),
    "waves for ever": (over(cos(p * x) / (1 + x**2), 0, oo), pi / 2 * exp(-p), [1]),
    "very long waves": (
        over(p**2 * cos(x / 10**9) / (1 + x**2), 0, oo),
        p**2 * pi / 2 * exp(-1e-9),
        [1],
    ),
    "waves on a slope": (over(p**2 * sin(p * x) ** 2 / x**2, 0, oo), pi / 2 * p**3, [1]),
    "complex": (over(exp(I * p * x - x**2), -oo, oo), sqrt(pi) * exp(-(p**2) / 4), [1]),
    "disc": (Integral(1, (y, -sqrt(p**2 - x**2), sqrt(p**2 - x**2)), (x, -p, p)), pi * p**2, [2]),
    "cut square": (
        Integral(Heaviside(p - x - y), (x, 0, 1), (y, 0, 1)),
        1 - (2 - p) ** 2 / 2,
        [1.3],
    ),
}
VALUES = {
    "overflow": sqrt(pi / 2)
    * (sqrt(sp.E) * sp.erfc((log(p) - 1) / sqrt(2)) - p * sp.erfc(log(p) / sqrt(2))),
    "impulse": cos(sp.cbrt(p)) / 3 / sp.cbrt(p) ** 2,
}


@pytest.mark.parametrize("name", KNOWN)
def test_known_integrals_and_two_derivatives(name):
    integral, value, points = KNOWN[name]
    f = Function([p], integral)
    found, value = symad.join(f, f.diff(p), f.diff(p, 2)), VALUES.get(name, value)
    for point in points:
        at = {p: sp.Float(point, 60)}
        expected = [complex(value.diff(p, k).evalf(40, subs=at)) for k in range(3)]
        assert found(point) == pytest.approx(expected, rel=2e-10, abs=0)


@pytest.mark.parametrize(
    "integral",
    [
        over(x**-p, 1, oo),
        over(x ** (-1.5 * p), 0, 1),
        over(1 / x + p, -1, 1),
        over(1 / (x - 0.3 * p) ** 2, 0, 1),
        over(x**3 / (p + x**4), 0, oo),
        over(1 / sqrt(x) + 1e-12 * p / x**1.5, 0, 1),
        over(sin(p * x), 0, oo),
        over((p + sin(x)) / sqrt(x), 1, oo),
        over(exp(p * x / 10) * sin(x), 0, oo),
        over(sqrt(x - p), 0, 2),
    ],
    ids=str,
)
def test_what_diverges_is_nan_with_its_slope(integral):
    f = Function([p], integral)
    assert np.isnan(symad.join(f, f.diff(p))(1)).all()


def test_limits_may_be_anything_at_run_time():
    f, half = Function([a, b], over(exp(-(x**2)) * Heaviside(x**2 - 1), a, b)), 0.1394027926403309
    found = f([-INF, 0, 2, INF, NAN, INF] * 4, [INF, INF, 2, 0, 1, INF] * 4)
    assert found == pytest.approx([2 * half, half, 0, -half, NAN, 0] * 4, rel=1e-13, nan_ok=True)


def test_switches_at_one_place_each_keep_their_motion():
    f = Function([a, b], over(Heaviside(x - a) + 2 * Heaviside(x - b), 0, 1)).gradient()
    assert_array_equal(f([0.5, 0, NAN], [0.5, 1, NAN]), [[-1, -0.5, NAN], [-2, -1, NAN]])


def test_a_value_has_the_same_bits_beside_its_derivatives():
    f, points = Function([p], over(x ** (p - 1) * exp(-x), 0, oo)), np.linspace(-0.5, 5, 40)
    assert_array_equal(symad.join(f, f.diff(p))(points)[0], [f(own) for own in points])


def by_scipy(body, low, high, *points):
    return quad(body, low, high, points=points or None, epsabs=1e-13, epsrel=1e-13)[0]


MODELS = {
    "in a sum": (
        sp.Sum(over(b * exp(-a * x * r[i]), c, r[i]), EACH),
        lambda p, r: p[1] * np.sum((np.exp(-p[0] * p[2] * r) - np.exp(-p[0] * r * r)) / p[0] / r),
    ),
    "singular ends": (
        over(exp(b * x) / sqrt((a + r[0] - x) * (x - c)), c, a + r[0]),
        lambda p, r: quad(
            lambda x: math.exp(p[1] * x), p[2], p[0] + r[0], weight="alg", wvar=(-0.5, -0.5)
        )[0],
    ),
    "jump": (
        over(Piecewise((r[0] * a * x, x < b), (sin(x * c), True)), 0, 1),
        lambda p, r: r[0] * p[0] * p[1] ** 2 / 2 + by_scipy(lambda x: math.sin(x * p[2]), p[1], 1),
    ),
    "curved jump": (
        over(Heaviside(sin(x) - a) * exp(b * x), c, 3),
        lambda p, r: by_scipy(
            lambda x: math.exp(p[1] * x), math.asin(p[0]), math.pi - math.asin(p[0])
        ),
    ),
    "a sum of kinks": (
        over(sp.Sum(Abs(x - r[i] - a), EACH) * exp(b * x) + c, 0, 2),
        lambda p, r: by_scipy(
            lambda x: np.abs(x - r - p[0]).sum() * math.exp(p[1] * x) + p[2], 0, 2, *(r + p[0])
        ),
    ),
    "knots in data": (
        over(symad.interp(x, r, [1, 3, 2, a]) * exp(b * x), c, 2),
        lambda p, r: by_scipy(
            lambda x: np.interp(x, r, [1, 3, 2, p[0]]) * math.exp(p[1] * x), p[2], 2, *r
        ),
    ),
    "in an equation": (
        symad.implicit(over(exp(-b * x), c, y) - a * r[0], y),
        lambda p, r: -math.log(math.exp(-p[1] * p[2]) - p[0] * r[0] * p[1]) / p[1],
    ),
    "of a root": (
        over(b * symad.implicit(y**3 - a * x, y, 1), c, r[0]),
        lambda p, r: 0.75 * p[1] * p[0] ** (1 / 3) * (r[0] ** (4 / 3) - p[2] ** (4 / 3)),
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_values_derivatives_and_closed_forms(name):
    f = Function([[a, b, c], r], MODELS[name][0])
    assert_close(f(P, R), MODELS[name][1](P, R))
    if name != "singular ends":  # Differences of an extrapolated value have too few digits.
        assert_derivatives(f, (P, R), [1] if name in ("in a sum", "knots in data") else [0])
    assert_closed_forms(f.gradient(), (P, R))
    if name != "in an equation":  # The witness would integrate at each step of a search.
        assert symad.join(f.gradient(), f.hessian()).check(P, R).ok


@pytest.mark.parametrize("name", ["in a sum", "curved jump"])
def test_every_back_end_agrees(name, build):  # noqa: F811
    f = Function([[a, b, c], r], MODELS[name][0]).gradient()
    assert_same_everywhere(f, (P, R))
    assert_agrees(build(f.source("c")), f, P, R)


def test_closed_forms_show_leibnizs_rule():
    g = sp.Function("g")
    assert symad.diff(over(g(x, a), 0, a), a) == g(a, a) + over(g(x, a).diff(a), 0, a)
    jump = symad.diff(over(Piecewise((exp(x), x**2 > a), (0, True)), 0, 1), a)
    assert jump.has(sp.DiracDelta)
    assert Function([a], jump)(0.25) == pytest.approx(-math.exp(0.5))


def test_check_catches_a_wrong_rule_and_says_what_diverges(monkeypatch):
    assert "diverges" in Function([p], over(x**-p, 0, 1)).check(1).note
    monkeypatch.setattr(leibniz, "unless_failed", lambda graph, _: graph.number(1.000001))
    with pytest.raises(symad.CheckError):
        Function([p], over(x ** (p - 1) * exp(-x), 0, oo)).diff(p).check(0.5)


def test_lambdify():
    f = symad.lambdify([a], over(exp(-a * x), 0, oo))
    assert f(np.array([1.0, 4.0])) == pytest.approx([1, 0.25], rel=1e-14)
    assert f(1 + 1j) == pytest.approx(0.5 - 0.5j, rel=1e-14)


@pytest.mark.parametrize(
    ("integral", "kind", "words"),
    [
        (Integral(a * x, x), NotImplementedError, "indefinite"),
        (over(a, 0, I), NotImplementedError, "must be real"),
        (over(sp.Sum(Abs(x - r[i]), EACH) ** 2, 0, a), NotImplementedError, "cannot be located"),
        (over(sp.DiracDelta(x) ** 2, -1, a), NotImplementedError, "linear"),
        (over(r[floor(x)], 0, a), IndexError, "out of range"),
    ],
    ids=str,
)
def test_errors(integral, kind, words):
    with pytest.raises(kind, match=words) as caught:
        Function([a, r], integral)(4.5, R)
    assert isinstance(caught.value, symad.SymadError)
