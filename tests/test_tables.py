"""`interp` and `spline`, against NumPy and SciPy."""

import numpy as np
import pytest
import sympy as sp
from citizens import assert_close, assert_closed_forms, assert_derivatives, assert_same_everywhere
from numpy.testing import assert_array_equal
from scipy import interpolate
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad import Function, interp, spline

x, y = sp.symbols("x y")
xs, ys = sp.IndexedBase("xs"), sp.IndexedBase("ys")
rng = np.random.default_rng(0)
KNOTS = {
    "one": np.array([1.0]),
    "two": np.array([-1.0, 2]),
    "even": np.linspace(-0.3, 7.1, 41),
    "random": np.sort(rng.normal(size=300)),
    "crowded": np.geomspace(1e-30, 1e3, 100),
    "repeated": np.array([0.0, 0, 1, 1, 1, 2, 3, 3]),
    "vast": np.array([-1e308, 0, 1e308]),
}


def around(knots):
    near = np.r_[knots, np.nextafter(knots, np.inf), np.nextafter(knots, -np.inf)]
    return np.r_[near, knots[1:] / 2 + knots[:-1] / 2, rng.normal(size=50) * 3]


@pytest.mark.parametrize("name", KNOTS)
@pytest.mark.parametrize("given", ["numbers", "data", "knots only", "values only"])
def test_interp_is_numpys(name, given):
    knots, values = KNOTS[name], rng.normal(size=len(KNOTS[name]))
    tables = {
        "numbers": (knots, values),
        "data": (xs, ys),
        "knots only": (knots, ys),
        "values only": (xs, values),
    }
    f = Function([x, xs, ys], interp(x, *tables[given]))
    points = np.r_[around(knots), np.inf, -np.inf]
    first = f(points[:3], knots, values)
    found = f.compile()(points, knots, values)
    assert_close(found, np.interp(points, knots, values), 1e-14)
    assert_array_equal(found[:3], first)
    assert_array_equal(f(knots, knots, values), np.interp(knots, knots, values))
    for g in (f, f.diff(x)):
        assert np.isnan(g([0.5, np.nan] * 40, knots, values)).tolist() == [False, True] * 40


@pytest.mark.parametrize("table", [([0, 1, 3], [0, 4, 5]), (xs, ys)])
def test_the_slope_at_a_knot_is_the_mean_of_both_sides(table):
    slope = Function([x, xs, ys], interp(x, *table)).diff(x)
    assert slope([-1, 0, 0.5, 1, 2, 3, 4], [0, 1, 3], [0, 4, 5]).tolist() == [
        0,
        2,
        4,
        2.25,
        0.5,
        0.25,
        0,
    ]


@pytest.mark.parametrize("are_data", [False, True])
def test_repeated_knots_and_infinities(are_data):
    def both(knots, values, points):
        f = Function([x, xs, ys], interp(x, *((xs, ys) if are_data else (knots, values))))
        assert_array_equal(f(points, knots, values), np.interp(points, knots, values))
        return f.diff(x)(points, knots, values).tolist()

    assert both([0, 0, 1, 1, 2, 2], [3, 1, 4, 5, 3, 7], [0, 1, 2]) == [1.5, 0.5, -1]
    both([-np.inf, 0, 1, np.inf], [3, 2, 4, 1], [-5, 0.5, 7])
    both([0, 1, 2, 3], [3, np.inf, np.inf, 1], [0.5, 1.5, 2.5])


def test_interp_by_its_table(build):  # noqa: F811
    f, args = (
        Function([x, xs, ys], interp(x, xs, ys) ** 2),
        (0.7, np.array([0, 0.5, 1.5, 2]), np.array([1.0, 3, 2, 5])),
    )
    assert_derivatives(f, args, [0, 1, 2])
    for g in (f, f.diff(x)):
        assert_same_everywhere(g, args)
        assert_closed_forms(g, args)
        assert_agrees(build(g.source("c")), g, *args)
    assert Function([[x, y]], interp(0.25, [0, 1], [x, y])).gradient()([1, 1]).tolist() == [
        0.75,
        0.25,
    ]


def test_a_value_that_is_not_finite_stays_in_its_place():
    values, points = [1, np.nan, 3, 4], [0, 0.5, 2, 2.5]
    assert_array_equal(Function(x, interp(x, range(4), values))(points), [1, np.nan, 3, 3.5])


T, V = np.sort(rng.uniform(0, 5, 12)), rng.normal(size=12)
CLOSED = np.r_[V[:-1], V[0]]
SPLINES = {
    "cubic": interpolate.CubicSpline(T, V),
    "even": interpolate.CubicSpline(np.arange(12) / 3, V),
    "periodic": interpolate.CubicSpline(T, CLOSED, bc_type="periodic"),
    "cut off": interpolate.PchipInterpolator(T, V, extrapolate=False),
    "akima": interpolate.Akima1DInterpolator(T, V),
    "falling": interpolate.PPoly(rng.normal(size=(3, 11)), T[::-1]),
    "steps": interpolate.PPoly(V[None, 1:], T),
    "bernstein": interpolate.BPoly(rng.normal(size=(4, 11)), T),
    "quintic": interpolate.make_interp_spline(T, V, 5),
    "periodic basis": interpolate.make_interp_spline(T, CLOSED, 3, bc_type="periodic"),
    "double knots": interpolate.BSpline([0, 0, 0, 1, 1, 2, 3, 3, 3], V[:6], 2),
    "empty ends": interpolate.PPoly(rng.normal(size=(3, 4)), [0, 0, 2, 3, 3]),
    "empty end spans": interpolate.BSpline([0, 0, 0, 0, 1, 3, 3, 3, 3], V[:6], 2),
    "vectors": interpolate.CubicSpline(T, rng.normal(size=(12, 2))),
    "complex": interpolate.make_interp_spline(T, V + 1j * V[::-1]),
}


@pytest.mark.parametrize("name", SPLINES)
def test_spline_is_scipys(name, build):  # noqa: F811
    s, points = SPLINES[name], rng.uniform(-3, 9, 100)
    f = Function(x, spline(s, x))
    if "periodic" not in name:
        assert_close(f(T).T, s(T))
    for order in range(5):
        g = f.diff(x, order)
        expected = s(points, order)
        found = g(points).T
        assert_close(np.where(np.isnan(expected) & (order > 3), np.nan, found), expected, 1e-10)
    assert np.isnan(f(np.nan)).all()
    slope = f.diff(x)
    assert_same_everywhere(slope, (2.2,))
    assert_closed_forms(slope, (2.2,))
    assert_agrees(build(slope.source("c")), slope, 2.2)


def test_a_derivative_that_jumps_is_the_mean_at_the_knot():
    s = SPLINES["cubic"]
    third = Function(x, spline(s, x)).diff(x, 3)
    assert_close(third(T[1:-1]), 3 * (s.c[0, 1:] + s.c[0, :-1]))
    assert_close(third(T[[0, -1]]), 6 * s.c[0, [0, -1]])


@pytest.mark.parametrize("extrapolate", [True, False])
def test_a_spline_in_two_variables(extrapolate):
    knots = np.r_[0, 0, 0, 0, 1, 2.5, 3, 3, 3, 3], np.r_[0, 0, 1, 2, 4, 4.0]
    s = interpolate.NdBSpline(knots, rng.normal(size=(6, 4)), (3, 1), extrapolate=extrapolate)
    f, points = Function([[x, y]], spline(s, x, y)), rng.uniform(-1, 5, (2, 90))
    assert_close(f(points), s(points.T))
    assert_close(f.diff(x, 2, y)(points), s(points.T, nu=(2, 1)))
    assert_close(f.diff(y)([0.5, 1]), s([[0.5, 0.5], [0.5, 1.5]], nu=(0, 1)).mean())
    assert_closed_forms(f.gradient(), ([0.5, 0.7],))


def test_sympys_mechanics_sees_a_coordinate_inside_a_table():
    from sympy.physics import mechanics

    q = mechanics.dynamicsymbols("q")
    (t,), rate = q.args, q.diff()
    height = spline(interpolate.CubicSpline(range(4), [0, 1, 4, 9]), q)
    method = mechanics.LagrangesMethod((rate**2 + height.diff(t) ** 2) / 2 - height, [q])
    method.form_lagranges_equations()
    assert_close(Function([q, rate], method.rhs())(1, 1), [1, -1.2])
    assert mechanics.find_dynamicsymbols(height) == {q}
    assert mechanics.msubs(height, {q: x}).free_symbols == {x}


def test_a_computed_knot_that_is_nan_spoils_only_its_point():
    f = Function([x, y], interp(x, [0, y, 2], [1, 2, 3]))
    assert_array_equal(f(0.5, [1, np.nan]), [1.5, np.nan])
    with pytest.raises(ValueError, match=r"out of order.*point 1.*y = 3.0"):
        f(0.5, [1, 3])


def test_a_table_that_is_wrong_at_run_time():
    f = Function([x, xs, ys], interp(x, xs, ys))
    for g in (f, f.diff(x), f):
        with pytest.raises(ValueError, match=r"xs\[2\] = 0.5 is below xs\[1\] = 1.0"):
            g(0.2, np.array([0, 1, 0.5]), np.ones(3))
        with pytest.raises(ValueError, match=r"xs\[1\] is NaN"):
            g(0.2, [0, np.nan, 2], np.ones(3))
        with pytest.raises(ValueError, match=r"disagree.*xs has shape \(3,\), ys has shape \(2,\)"):
            g(0.2, [0, 1, 2], [1, 2])
        with pytest.raises(ValueError, match="are 0"):
            g(0.2, [], [])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: interp(x, [0, 2, 1], [1, 2, 3]), r"xs\[2\] = 1.0 is below"),
        (lambda: interp(x, [0, 1], [1, 2, 3]), "as many values"),
        (lambda: interp(x, [], []), "at least one"),
        (lambda: interp(x, [[0, 1]], [[1, 2]]), "one axis"),
        (lambda: spline(interpolate.BPoly(np.ones((40, 1)), [0, 1]), x), "degree 39"),
        (lambda: spline(np.sin, x), "takes a SciPy"),
        (lambda: spline(SPLINES["cubic"], x, y), "has 1 variables"),
        (lambda: Function(x, interp(sp.I * x, [0, 1], [0, 1])), "must be real"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(symad.SymadError, match=message):
        make()
