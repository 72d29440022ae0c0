"""Planted faults must raise, right kernels must pass, and lost digits are never excused."""

import math

import mpmath
import numpy as np
import pytest
import scipy.special
import sympy as sp

import symad
from symad import CheckError, Function
from symad.check import compare
from symad.dual.primals import private_context

x, y, s = sp.symbols("x y s")
i, k, n = sp.symbols("i k n", integer=True)
D, G = sp.IndexedBase("D", shape=(n,)), sp.IndexedBase("G", shape=(n,))
FAULTS = [2, 1 + 1e-6, -1, 0, math.nan, math.inf]
SCALES = [1e-300, 1e-20, 1, 1e300]


def over_rows(term):
    return sp.Sum(term, (i, 0, n - 1))


def judge(f, point, result):
    """Check `result` as if the kernel of `f` had given it."""
    arrays = [np.asarray(value, float) for value in point]
    return compare(f.definition, arrays, {}, [np.asarray(result)], 1e-9, 0)


def assert_only_this_is_right(f, point, right, faults=FAULTS):
    assert judge(f, point, right).ok
    for factor in faults:
        wrong = np.array(right, float)
        wrong.flat[-1] *= factor
        with pytest.raises(CheckError):
            judge(f, point, wrong)


def columns(rows):
    rng = np.random.default_rng(rows)
    return rng.normal(size=rows), rng.integers(0, 2, rows).astype(float)


@pytest.mark.parametrize("scale", SCALES)
def test_faults_in_a_short_model(scale):
    f = Function([x, y, s], s * sp.sin(x) * sp.exp(y)).hessian([x, y])
    sine, cosine = math.sin(0.3), math.cos(0.3)
    right = scale * math.exp(0.4) * np.array([[-sine, cosine], [cosine, sine]])
    assert_only_this_is_right(f, [0.3, 0.4, scale], right)
    assert_only_this_is_right(Function(x, sp.log(1 + x)), [scale], math.log1p(scale))


@pytest.mark.parametrize("scale", SCALES)
def test_faults_in_a_long_sum(scale):
    data, labels = columns(200_000)
    f = Function([x, s, D, G], s * over_rows(sp.log(1 + sp.exp(x * D[i])) - G[i] * x * D[i]))
    right = scale * math.fsum(data * (scipy.special.expit(0.7 * data) - labels))
    assert_only_this_is_right(f.diff(x), [0.7, scale, data, labels], right)


@pytest.mark.parametrize(
    "term",
    [
        sp.log(1 + sp.erf(x * D[i] + y)) * G[i],
        sp.loggamma(G[i] + x) - x * sp.exp(y * D[i]),
        sp.Piecewise((sp.tanh(x * D[i]), sp.Eq(G[i], 1)), (sp.Abs(D[i] - y) ** x, True)),
    ],
)
def test_faults_in_the_derivatives_of_a_likelihood(term):
    f, point = Function([x, y, D, G], over_rows(term)), [1.3, 0.2, *columns(6000)]
    for g in (f, f.hessian([x, y]), f.diff(x).gradient(y), f.gradient([D, x])):
        assert_only_this_is_right(g, point, g(*point), faults=[1 + 1e-6, math.nan])


@pytest.mark.parametrize(
    "term, at, right",
    [
        (sp.log(1 + sp.exp(x + D[i])), 800, lambda d: 800 + d),
        (sp.log(1 + sp.exp(x + D[i])), -680, lambda d: np.exp(d) * math.exp(-680)),
        (sp.log(1 + x * D[i] ** 2), 1e-300, lambda d: 1e-300 * d**2),
        ((1 - sp.cos(x * D[i])) / x**2, 1e-9, lambda d: d**2 / 2),
        (sp.log(1 + sp.erf(x + D[i])), -20, lambda d: np.log(scipy.special.erfc(20 - d))),
        (sp.log(sp.gamma(x + D[i])), 300, lambda d: scipy.special.gammaln(300 + d)),
    ],
)
def test_long_sums_that_doubles_cannot_take_as_written(term, at, right):
    data, _ = columns(6000)
    f = Function([x, D], over_rows(term))
    assert_only_this_is_right(f, [at, data], math.fsum(right(data)), faults=[1 + 1e-6, 0])


@pytest.mark.parametrize(
    "expr, point",
    [
        (1000 * sp.cos(x) - 999, [math.acos(0.999), 0]),
        (sp.exp(x) - 1.0000001, [math.log(1.0000001), 0]),
        (sp.sin(sp.pi * x), [1, 0]),
        (x**2 - 2 * x * y + y**2, [0.1, np.nextafter(0.1, 1)]),
        (sp.besselj(0, x), [2.404825557695773, 0]),
        (sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1, [0.7, 0]),
        (sp.sqrt(x**2 + y**2), [0.3, 0]),
        (x * sp.exp(-(x**2)), [27.2, 0]),
        (x * sp.exp(-(x**2)), [40, 0]),
    ],
)
def test_roots_zeros_and_underflow(expr, point):
    f = Function([x, y], expr)
    for g in (f, f.gradient(), f.hessian()):
        assert g.check(*point).ok
        with pytest.raises(CheckError):
            judge(g, point, g(*point) + 1e-10 * np.maximum(1, 100 * abs(g(*point))))


def test_a_branch_that_rounding_chooses():
    f = Function([x, y], sp.floor(x * y))
    assert judge(f, [0.3, 10], 3).ok and judge(f, [0.3, 10], 2).ok
    # Only more than 160 bits tell which way this goes.
    assert_only_this_is_right(Function(x, sp.Abs(sp.exp(x) - 1)).diff(x), [1e-100], 1)
    assert_only_this_is_right(Function([x, y], sp.Max(x, y)).diff(x), [1, 1], 0.5)


@pytest.mark.parametrize("rows", [10, 3000, 200_000])
def test_an_optimum(rows):
    rng = np.random.default_rng(0)
    area = rng.uniform(500, 4000, rows)
    price = 150 * area + 5e4 + 3e4 * rng.normal(size=rows)
    g = Function([x, y, D, G], over_rows((x * D[i] + y - G[i]) ** 2)).gradient()
    point = [*np.polyfit(area, price, 1), area, price]
    assert g.check(*point).ok
    with pytest.raises(CheckError):
        judge(g, point, g(*point) + [0, 1e-11 * price.sum()])


@pytest.mark.parametrize("rows", [6, 6000])
def test_sums_that_cancel(rows):
    data, _ = columns(rows)
    one = Function([x, D], over_rows(sp.sin(x * D[i]) ** 2 + sp.cos(x * D[i]) ** 2))
    for f, point in [
        (Function([x, D], over_rows(x * D[i] ** 3)), [0.7, np.r_[data, -data]]),
        (Function([x, k], sp.Sum(x * sp.cos(2 * sp.pi * i / k), (i, 1, k))), [0.7, rows]),
        (Function([x, k], sp.Sum((-1) ** i * sp.exp(x), (i, 1, k)) + x**200), [0.7, rows]),
        (one.diff(x), [0.7, data]),
        (one.gradient(D), [0.7, data]),
    ]:
        assert f.check(*point).ok
        with pytest.raises(CheckError):
            judge(f, point, f(*point) + 1e-8)


@pytest.mark.parametrize(
    "expr, point",
    [
        ((x - y) / sp.log(x / y), [20.2, np.nextafter(20.2, 30)]),
        ((1 - sp.cos(x) + x**3) / x**2 + y, [1e-9, 0.25]),
        ((1 - sp.cos(x) + x**3) / x**2 - y, [1e-9, 0.5]),
        (x / (sp.exp(x) - 1), [1e-11, 0]),
        (x - sp.sin(x), [1e-9, 0]),
        (1 - sp.erf(x), [10, 0]),
        (sp.sqrt(x**2 + 1) - x, [1e9, 0]),
    ],
)
def test_lost_digits_are_not_excused(expr, point):
    f = Function([x, y], expr)
    with mpmath.workdps(200):
        right = float(sp.lambdify([x, y], expr, "mpmath")(*map(mpmath.mpf, point)))
    assert judge(f, point, right).ok
    with pytest.raises(CheckError):
        judge(f, point, sp.lambdify([x, y], expr, "math")(*point))


@pytest.mark.parametrize("rows", [20, 6000])
def test_lost_digits_in_some_rows_are_not_excused(rows):
    data, labels = columns(rows)
    labels[:] = np.arange(rows) == 3
    term = sp.Piecewise((x * D[i] - sp.sin(x * D[i]), sp.Eq(G[i], 1)), (0, True))
    f = Function([x, D, G], over_rows(term))
    assert_only_this_is_right(f, [1e-9, data, labels], (1e-9 * data[3]) ** 3 / 6, faults=[0, 2])


def test_labels_are_inputs_too():
    # Where the logistic has saturated, its difference from a label of 1 has no digits.
    f = Function([x, D, G], over_rows(sp.log(1 + sp.exp(x * D[i])) - G[i] * x * D[i])).gradient(D)
    assert judge(f, [40, [1.1], [1]], [0]).ok


def test_what_no_precision_reaches_is_unverified():
    assert judge(Function(x, sp.log(1 - sp.erf(x))), [100], -math.inf).unverified == 1
    f = Function([x, D], over_rows(x * D[i] - sp.atan(x * D[i])))
    assert "too long for mpmath" in judge(f, [1e-9, 1 + columns(6000)[0] ** 2], 0).note


def test_scipy_is_not_taken_on_trust(monkeypatch):
    data, _ = columns(200)
    right = scipy.special.erf
    monkeypatch.setattr(scipy.special, "erf", lambda v: right(v) * (1 + 1e-6))
    f = Function([x, D], over_rows(sp.erf(x + D[i])))
    assert_only_this_is_right(f, [0.5, data], math.fsum(right(0.5 + data)), faults=[1 + 1e-6])


def test_noise_from_mpmath_is_no_fault(monkeypatch):
    context = private_context(160)
    monkeypatch.setattr(context, "erfinv", lambda v: +context.eps)
    f = Function(x, sp.erfinv(x))
    assert judge(f, [0], 0).ok
    with pytest.raises(CheckError):
        judge(f, [0], 1e-60)


@pytest.mark.parametrize("rows", [4, 100])
def test_nan_data(rows):
    data = np.linspace(0, 3, rows)
    data[1] = math.nan
    f = Function([x, D], over_rows(sp.Max(0, D[i] - x)))
    for g in (f, f.gradient(), f.hessian(), f.gradient(D)):
        report = g.check(0.5, data)
        assert report.unverified == 1 and "an input is NaN" in report.note


@pytest.mark.parametrize("limits", [(k, 2), (k + 5, k), (100, k)])
def test_reversed_symbolic_limits_are_empty(limits):
    f = Function([x, k], [sp.Sum(x * i, (i, *limits)), sp.Product(x * i, (i, *limits))])
    assert symad.join(f, f.diff(x)).check(2, 6).ok and judge(f, [2, 6], [0, 1]).ok
    with pytest.raises(CheckError):
        judge(f, [2, 6], [-24, 1])
