"""`symad.implicit`, against known roots, SciPy and differences."""

import math

import numpy as np
import pytest
import sympy as sp
from citizens import assert_close, assert_closed_forms, assert_derivatives, assert_same_everywhere
from numpy.testing import assert_array_equal
from scipy.optimize import brentq, fsolve
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad import Function, implicit, scan
from symad.structured import equations

a, b, c, v, x, y, E = sp.symbols("a b c v x y E")
i, n = sp.symbols("i n", integer=True)
w = sp.Symbol("w", complex=True)
r, EACH = sp.IndexedBase("r", shape=(n,)), (i, 0, n - 1)
P, R = [0.3, 0.6, 0.2], np.random.default_rng(0).uniform(0.5, 1.5, 4)
NAN, INF = math.nan, math.inf


def kepler(mean, eccentricity):
    return implicit(E - eccentricity * sp.sin(E) - mean, E, mean)


def solved(residual):
    return brentq(residual, -5, 5, xtol=1e-15)


def anomaly(mean, eccentricity):
    return solved(lambda own: own - eccentricity * math.sin(own) - mean)


def test_kepler_converges_everywhere_at_high_eccentricity():
    f, means = Function([a, b], kepler(a, b)), np.linspace(-7, 7, 20_001)
    for eccentricity in (0.99, 1.0):
        roots = f(means, eccentricity)
        assert np.abs(roots - eccentricity * np.sin(roots) - means).max() < 2e-15
        assert_array_equal([f(m, eccentricity) for m in means[9950:10_050]], roots[9950:10_050])


def test_keplers_slope_reads_as_in_a_textbook():
    slope = Function([a, b], kepler(a, b)).diff(a)
    assert slope.expr == 1 / (1 - b * sp.cos(kepler(a, b)))
    ((name, _),), results = slope.steps
    assert (name, results) == (E, [1 / (1 - b * sp.cos(E))])
    assert Function([a, b], results[0], slope.steps[0]).diff(b).check(1, 0.5).ok


NEAR = [
    (x**2 - 2, 0, math.sqrt(2)),
    (x**3 - 2 * x + 2, 0, -1.7692923542386314),
    (sp.atan(x), 10, 0),
    (sp.exp(x) - 2, 700, math.log(2)),
    (sp.exp(x) - 2, -800, math.log(2)),
    (sp.tanh(x) - 0.5, 50, math.atanh(0.5)),
    (sp.log(x) - 1, 0, math.e),
    (sp.sqrt(x - 1) - 1e-6, 2, 1 + 1e-12),
    (sp.sin(x), 1.5, 0),
    (sp.tan(x) - 1, math.pi / 2, math.pi / 4),
    (x * sp.exp(-(x**2)), 50, 0),
    (1e-200 * (x - 1e12), 0, 1e12),
    (x**2 - 1e-40, 1, 1e-20),
    ((x**2 - 2) ** 2, 3, math.sqrt(2)),
    ((x - 1) ** 3, 3, 1),
    (x**2, 1, 0),
    (sp.sign(x - 1) * sp.sqrt(sp.Abs(x - 1)), 5, 1),
    (sp.Max(x, 0) - 1, -5, 1),
    (x**2 + 1, 1, NAN),
    (sp.exp(x), 0, NAN),
    (1 / x, 1, NAN),
    (sp.tanh(x) - 1, 0, NAN),
    (x**2 - 2, NAN, NAN),
]
WITHIN = [
    (x**2 - 2, (0, -2), -math.sqrt(2)),
    (sp.tan(x) - x, (1, 4.6), 4.493409457909064),
    (1 / (x - 1) - 2, (0, 3), 1.5),
    (sp.tanh(1e9 * (x - 0.3)), (0, 1), 0.3),
    (sp.sin(x) / x - 0.5, (0, 3), 1.895494267033981),
    (x - 1e-200, (-1e300, 1e300), 1e-200),
    (x**3 - 8, (-INF, INF), 2),
    (x - 1, (0, 1), 1),
    ((x - 0.3) ** 2, (0, 1), 0.3),
    (sp.tan(x) - x, (1, 2), NAN),
    (sp.floor(x) - 0.5, (-1, 3), NAN),
    (x - 5, (0, 1), NAN),
    (x, (NAN, 1), NAN),
]


@pytest.mark.parametrize(("residual", "start", "root"), NEAR, ids=str)
def test_the_root_near_a_start(residual, start, root):
    found = Function([a], implicit(residual, x, a))(start)
    assert found == pytest.approx(root, rel=5e-16, abs=1e-300, nan_ok=True)


@pytest.mark.parametrize(("residual", "bracket", "root"), WITHIN, ids=str)
def test_the_root_within_a_bracket(residual, bracket, root):
    found = Function([a, b], implicit(residual, x, bracket=(a, b)))(*bracket)
    assert found == pytest.approx(root, rel=5e-16, abs=0, nan_ok=True)


@pytest.mark.parametrize(
    ("residuals", "start", "root"),
    [
        ([10 * (y - x**2), 1 - x], [-1.2, 1], [1, 1]),
        ([1e-20 * (x - 1e10 * y), 1e20 * y**2 - 1], [3, 1e-9], [1, 1e-10]),
        ([sp.atan(x + y), sp.atan(x - y)], [10, 3], [0, 0]),
        ([x - 13 + ((5 - y) * y - 2) * y, x - 29 + ((y + 1) * y - 14) * y], [0.5, -2], [5, 4]),
        ([x**3 - 8, x * y - 6], None, [2, 3]),
        ([x**2 + y**2 + 1, x - y], [1, 2], [NAN, NAN]),
        ([x + y - 1, 2 * x + 2 * y - 3], None, [NAN, NAN]),
        ([sp.exp(x), y - 1], None, [NAN, NAN]),
    ],
    ids=str,
)
def test_systems(residuals, start, root):
    found = Function([], list(implicit(residuals, [x, y], start)))()
    assert found == pytest.approx(root, rel=2e-15, abs=1e-300, nan_ok=True)


def test_failure_is_nan_in_the_slopes_too_and_spares_the_batch():
    f = Function([a], implicit(x - a, x, bracket=(0, 1)))
    assert_array_equal(symad.join(f, f.diff(a))([0.5, 2] * 20), [[0.5, NAN] * 20, [1, NAN] * 20])
    assert "no root" in f.check(2).note


def test_a_failure_in_a_branch_not_taken_is_harmless():
    root = implicit([x**2 - a, y - x], [x, y], [1, 1])[1]
    f = Function([[a, b]], sp.Piecewise((root, a > 0), (a * b, True)))
    assert_array_equal(f.gradient()([-1, 3]), [3, -1])


def stepped(p, r):
    state = p[1]
    for own in r:
        state = solved(lambda x, v=state, own=own: x - v + p[0] * own * x**3 - p[2])
    return state


cubic = Function([v, c], implicit(x**3 + x * c - v, x, 1))
MODELS = {
    "in a sum": (
        sp.Sum((kepler(r[i] * a, b) - c) ** 2, EACH),
        lambda p, r: sum((anomaly(own * p[0], p[1]) - p[2]) ** 2 for own in r),
    ),
    "over a sum, in a bracket": (
        implicit(sp.Eq(sp.Sum(r[i] * sp.exp(-x * (i + c)), EACH), a + b), x, bracket=(0, 5)),
        lambda p, r: solved(lambda x: r @ np.exp(-x * (np.arange(len(r)) + p[2])) - p[0] - p[1]),
    ),
    "system": (
        implicit([x**2 + y**2 - 4 * r[0] - a, x * y - b - c * y], [x, y], [2, 0.3])[1],
        lambda p, r: fsolve(
            lambda u: [u @ u - 4 * r[0] - p[0], (u[0] - p[2]) * u[1] - p[1]], [2, 0.3], xtol=1e-13
        )[1],
    ),
    "in a scan": (scan(v, implicit(x - v + a * r[i] * x**3 - c, x, v), b, EACH)[-1], stepped),
    "nested": (
        implicit(y + kepler(y * a, b) - r[0] - c, y),
        lambda p, r: solved(lambda y: y + anomaly(y * p[0], p[1]) - r[0] - p[2]),
    ),
    "a call of itself": (
        cubic(cubic(a * r[1], b), c),
        lambda p, r: solved(
            lambda x: x**3 + x * p[2] - solved(lambda y: y**3 + y * p[1] - p[0] * r[1])
        ),
    ),
    "complex": (
        sp.re(implicit(w**2 + a * w + b * r[0] + sp.I * c, w, sp.I)),
        lambda p, r: max(np.roots([1, p[0], p[1] * r[0] + 1j * p[2]]), key=np.imag).real,
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_values_derivatives_and_closed_forms(name):
    f = Function([[a, b, c], r], MODELS[name][0])
    assert_close(f(P, R), MODELS[name][1](P, R))
    assert_derivatives(f, (P, R), [0, 1] if "sum" in name else [0])
    assert_closed_forms(f.gradient(), (P, R))
    assert symad.join(f, f.gradient(), f.gradient(r)).check(P, R).ok


@pytest.mark.parametrize("name", ["in a sum", "system"])
def test_every_back_end_agrees(name, build):  # noqa: F811
    f = Function([[a, b, c], r], MODELS[name][0]).gradient()
    assert_same_everywhere(f, (P, R))
    assert_agrees(build(f.source("c")), f, P, R)


def test_check_verifies_a_high_order_and_catches_a_wrong_rule(monkeypatch):
    assert Function([a], kepler(a, 0.99)).diff(a, 4).check(0.1).ok
    monkeypatch.setattr(equations, "unless_failed", lambda graph, _: graph.number(1.000001))
    with pytest.raises(symad.CheckError):
        Function([a], kepler(a, 0.99)).diff(a).check(0.1)


@pytest.mark.parametrize(
    ("make", "kind", "words"),
    [
        (lambda: implicit([x, y], x), ValueError, "2 for 1"),
        (lambda: implicit(x - a, y), ValueError, "has the unknown y"),
        (lambda: implicit([x + y, a], [x, y]), ValueError, "none of the unknowns"),
        (lambda: implicit(x < a, x), TypeError, "equals zero"),
        (lambda: implicit(x == a, x), TypeError, "Eq"),
        (lambda: implicit([x, y], [x, y], [1]), ValueError, "has 1 entry"),
        (lambda: implicit([x, y], [x, y], bracket=(0, 1)), ValueError, "one real unknown"),
        (lambda: implicit(x, x, bracket=3), ValueError, "low, high"),
        (lambda: Function([a], implicit(sp.Abs(w) - a, w)), NotImplementedError, "holomorphic"),
        (lambda: Function([r], implicit(x - r[9], x))(R), IndexError, "out of range"),
    ],
)
def test_errors(make, kind, words):
    with pytest.raises(kind, match=words) as caught:
        make()
    assert isinstance(caught.value, symad.SymadError)
