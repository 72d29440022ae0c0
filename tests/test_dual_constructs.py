"""Dual numbers on arrays, recurrences and tables, against loops, NumPy and SciPy."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from scipy import interpolate
from sympy.tensor.array import ArrayComprehension

import symad
from symad.constructs.tables import Rank, Spline
from symad.dual import derivative, evaluate, gradient, hessian, jacobian
from symad.dual.data import Data

x, y, v, w = sp.symbols("x y v w")
i, j, n = sp.symbols("i j n", integer=True)
D, E = sp.IndexedBase("D", shape=(n,)), sp.IndexedBase("E", shape=(n,))
SIZES = [5, 60]  # taken one by one, and in lanes


def column(size, seed=0):
    return np.random.default_rng(seed).normal(size=size)


def close(expected, rel=1e-12):
    return pytest.approx(np.asarray(expected), rel=rel, abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("size", SIZES)
def test_an_array_of_an_array_and_its_jacobian(size):
    data = column(size)
    inner = symad.array(sp.Piecewise((D[i] ** 2, D[i] > 0), (1, True)), (i, 0, n - 1))
    outer = symad.array([inner[i] * inner[i - 1], i], (i, 1, n - 1))

    def plain(d):
        own = [e**2 if e > 0 else 1 for e in d]
        return [[own[k] * own[k - 1], k] for k in range(1, size)]

    assert evaluate(outer, {D: data}) == close(plain(data))
    assert jacobian(lambda d: evaluate(outer, {D: d}), data) == close(jacobian(plain, data))


def test_limits_come_in_order_and_may_be_empty():
    grid = symad.array(10 * i + j, (i, 1, n), (j, 2, 4))
    assert evaluate(grid, {n: 2}).tolist() == [[12, 13, 14], [22, 23, 24]]
    assert evaluate(grid, {n: -3}).shape == (0, 3)
    assert evaluate(ArrayComprehension(i * x, (i, 1, 3)), {x: 2}).tolist() == [2, 4, 6]
    assert evaluate([grid.min(), grid.max()], {n: 0}).tolist() == [math.inf, -math.inf]


def test_a_chain_of_stencils_is_evaluated_once_for_each_layer():
    layer, data = D, (expected := column(70))
    for depth in range(1, 21):  # reading on demand would take 3**20 steps
        layer = symad.array(layer[i] + layer[i + 1] - layer[i + 2], (i, 0, n - 1 - 2 * depth))
        expected = expected[:-2] + expected[1:-1] - expected[2:]
    assert evaluate(layer, {D: data}) == close(expected)


def test_extremes_split_ties_and_keep_nan():
    whole = symad.array(D)
    assert gradient(lambda d: evaluate(whole.max(), {D: d}), [3, 1, 3]).tolist() == [0.5, 0, 0.5]
    assert math.isnan(evaluate(whole.min(), {D: [1, math.nan, 0]}))


@pytest.mark.parametrize("array", [D, symad.array(D), symad.array([1.5, 2.5])])
def test_subscripts(array):
    assert math.isnan(evaluate(array[x], {D: [1, 2], x: math.nan}))
    for outside in (-1, 0.5, 2, math.inf):
        with pytest.raises(IndexError):
            evaluate(array[x], {D: [1, 2], x: outside})


@pytest.mark.parametrize("size", SIZES)
def test_a_likelihood_over_a_scan(size):
    data = column(size)
    variance = symad.scan(v, x + y * v + D[i] ** 2, x / (1 - y), (i, 0, n - 1))
    loss = sp.Sum(sp.log(variance[i]) + D[i] ** 2 / variance[i], (i, 0, n - 1))

    def plain(p):
        state, total = p[0] / (1 - p[1]), 0
        for d in data:
            total, state = total + np.log(state) + d**2 / state, p[0] + p[1] * state + d**2
        return total

    found = hessian(lambda p: evaluate(loss, {(x, y): p, D: data}), [0.2, 0.7])
    assert found == close(hessian(plain, [0.2, 0.7]))


def test_until_sees_its_own_row_and_then_rows_repeat():
    rows = symad.scan([v, w], [2 * v, i], [1, -1], (i, 3, n), until=v + i >= 9)
    assert evaluate(rows, {n: 6}).tolist() == [[1, -1], [2, 3], [4, 4], [4, 4], [4, 4]]
    assert evaluate(rows[-1, 0], {n: 10**12}) == 4
    assert evaluate(rows, {n: 0}).tolist() == [[1, -1]]


def test_each_term_of_a_sum_stops_on_its_own():
    root = symad.scan(v, (v + x * j / v) / 2, j, (i, 1, 50), until=abs(v**2 - x * j) < 1e-13 * j)
    slope = derivative(lambda at: evaluate(sp.Sum(root[-1], (j, 1, 100)), {x: at}), 0.25)
    assert slope == close(np.sqrt(np.arange(1, 101)).sum())


def test_complex_and_precise_states():
    orbit = symad.scan(v, v**2 + x, 0, (i, 1, 3))
    assert derivative(lambda c: evaluate(orbit[-1], {x: c}), 1j) == 1 + 2 * (1j - 1) * (2j + 1)
    assert evaluate(symad.scan(v, sp.sqrt(v) + x, -4, (i, 1, 1)), {x: 1j}).tolist() == [-4, 3j]
    with mpmath.workdps(50):
        assert abs(evaluate(orbit[-1], {x: mpmath.mpf(1) / 3}) * 81 - 43) < 1e-47


def test_solve():
    first, _ = symad.solve([[2, x], [x, 2]], [1, 0])
    assert derivative(lambda at: evaluate(first, {x: at}), 1.0) == close(4 / 9)


KNOTS, HEIGHTS = [0, 1, 1, 2.5, 4], [1, 3, 0, 3, -3]


@pytest.mark.parametrize("columns", [(KNOTS, HEIGHTS), (D, E)])
def test_interp(columns):
    points = sp.IndexedBase("points")
    at = np.r_[np.arange(-1, 5, 0.125).repeat(20), math.nan, math.inf]
    lines = symad.array(symad.interp(points[i] + x, *columns), (i, 0, len(at) - 1))
    given = {D: np.array(KNOTS), E: np.array(HEIGHTS), points: at}
    assert evaluate(lines, {x: 0, **given}) == close(np.interp(at, KNOTS, HEIGHTS))
    slopes = dict(zip(at, derivative(lambda d: evaluate(lines, {x: d, **given}), 0), strict=True))
    assert [slopes[k] for k in (-1, 0, 0.5, 1, 2.5, 4, 4.5)] == [0, 1, 2, 2, -1, -2, 0]


def test_interp_by_its_knots_and_values():
    def at(p):
        return evaluate(symad.interp(0.5, D, E), {D: p[:2], E: p[2:]})

    assert gradient(at, [0, 2, 1, 5]).tolist() == [-1.5, -0.5, 0.75, 0.25]


@pytest.mark.parametrize(
    ("knots", "message"),
    [([0, 2, 1], r"xs\[2\] = 1.0 is below"), ([0, math.nan, 1], "NaN"), ([0, 1], "as many")],
)
def test_interp_refuses_bad_knots(knots, message):
    xs = sp.IndexedBase("xs")
    with pytest.raises(ValueError, match=message):
        evaluate(symad.interp(x, xs, E), {x: 0.5, xs: knots, E: [1, 2, 3]})


def test_rank():
    rank = Rank.of(outside=[x, symad.array(KNOTS)])
    assert [evaluate(rank, {x: at}) for at in (-1, 0, 1, 3, 9)] == [0, 1, 3, 4, 5]


BREAKS, NEAR = np.array([-1, 0, 0.5, 2, 3]), (-1e-9, 1e-9)
SPLINES = {
    "rising": lambda ends: interpolate.PPoly(column((4, 4)), BREAKS, ends),
    "falling": lambda ends: interpolate.PPoly(column((4, 4)), BREAKS[::-1], ends),
    "steps": lambda ends: interpolate.PPoly(column((1, 4)), BREAKS, ends),
    "basis": lambda ends: interpolate.BSpline(
        [-3, -2, -1, 0, 0, 0.5, 2, 2, 2, 3, 3, 4], column(9), 2, ends
    ),
}


def slope_of(expr, order):
    if not order:
        return lambda at: evaluate(expr, {x: at})
    return lambda at: derivative(slope_of(expr, order - 1), at)


@pytest.mark.parametrize("ends", [True, False, "periodic"])
@pytest.mark.parametrize("kind", SPLINES)
def test_splines_and_their_derivatives(kind, ends):
    spline, points = SPLINES[kind](ends), np.arange(-5.5, 7.5, 0.25)
    node = symad.spline(spline, x)
    lanes = symad.array(node.subs(x, x + D[i]), (i, 0, n - 1))
    many = points.repeat(20)
    assert evaluate(lanes, {x: 0, D: many}) == close(spline(many))
    for order in (1, 2, 4):
        left, right = (spline(points + step, order) + 0 * spline(points + step) for step in NEAR)
        expected = np.where(
            np.isnan(left), right, np.where(np.isnan(right), left, (left + right) / 2)
        )
        written = Spline.of(outside=[x], details=[node.table, order])
        for function in (slope_of(node, order), slope_of(written, 0)):
            found = list(map(function, points))
            assert found == pytest.approx(expected, rel=1e-6, abs=1e-6, nan_ok=True)


def test_a_spline_of_two_variables():
    knots = np.r_[0, 0, 0, 1, 2, 2, 2], np.r_[0, 0, 0, 0, 0.5, 3, 3, 3, 3]
    spline = interpolate.NdBSpline(knots, column((4, 5)), (2, 3))
    node = symad.spline(spline, x, y)
    for point in ([0.3, 1.7], [2.5, -1]):
        expected = [[spline(point, nu=(2 - k, k)) for k in (row, row + 1)] for row in (0, 1)]
        assert hessian(lambda p: evaluate(node, {(x, y): p}), point) == close(expected)


def test_an_array_is_shared_by_the_rows_that_do_not_change_it(monkeypatch):
    made = []
    monkeypatch.setattr(
        Data, "of_numbers", lambda *a, make=Data.of_numbers: made.append(a) or make(*a)
    )
    k = sp.Symbol("k", integer=True)
    powers = symad.array(k**j, (k, 0, 9))
    assert evaluate(sp.Sum(powers[i], (j, 1, 2), (i, 0, 9)), {}) == 45 + 285
    assert len(made) == 2


def test_the_nearest_centre_in_lanes():
    points, centres = column(400), column(6, seed=1)
    C = sp.IndexedBase("C")
    cost = sp.Sum(symad.array((D[i] - C[j]) ** 2, (j, 0, 5)).min(), (i, 0, n - 1))
    gaps = centres - points[:, None]
    is_nearest = abs(gaps) == abs(gaps).min(axis=1, keepdims=True)
    found = gradient(lambda c: evaluate(cost, {D: points, C: c}), centres)
    assert found == close((2 * gaps * is_nearest).sum(axis=0))
