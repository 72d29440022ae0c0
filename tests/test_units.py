"""A dimensionless quantity is its pure number on every route, and any other is refused."""

import datetime

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import symad
from symad import Function, lambdify, solvers

pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")
units, pint = pytest.importorskip("astropy.units"), pytest.importorskip("pint").UnitRegistry()
Column = pytest.importorskip("astropy.table").Column

x, y, t = sp.symbols("x y t")
D = sp.IndexedBase("D")
SAME, FIRST = Function(x, x), Function([[x, y]], x)
CONSTANT = Function([t, x], x)
# Each takes a scalar and an array of two that hold one number, and gives that number back.
ROUTES = {
    "scalar": lambda one, two: SAME(one),
    "native": lambda one, two: SAME.compile()(SAME(0.0) + SAME(two)),
    "list": lambda one, two: SAME([two, two]),
    "vector": lambda one, two: FIRST(two),
    "list for a vector": lambda one, two: FIRST([one, 1]),
    "data": lambda one, two: Function([D], D[0])(two),
    "lambdify": lambda one, two: lambdify(x, x)(one),
    "lambdify a vector": lambda one, two: lambdify([(x, y)], x)(two),
    "check": lambda one, two: SAME.check(one).ok and SAME(one),
    "duals": lambda one, two: symad.dual.evaluate(D[0] + x, {D: two, x: one}) / 2,
    "args": lambda one, two: solvers.root(Function([x, y], x - y), 0, (one,)).x,
    "ydata": lambda one, two: solvers.curve_fit(CONSTANT, [0, 1], two, absolute_sigma=True)[0],
    "y0": lambda one, two: solvers.solve_ivp(Function([t, x], 0), (0, 1), one).y,
    "t_span": lambda one, two: solvers.solve_ivp(Function([t, x], 1), (0, one), 0).y[0, -1],
    "bounds": lambda one, two: solvers.minimize(SAME, [1e4], bounds=[(one, None)]).x,
    "limit": lambda one, two: solvers.quad(Function(x, 1), 0, one)[0],
    "range": lambda one, two: solvers.nquad(Function(x, 1), [(0, one)])[0],
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("unit", "scale"),
    [
        (units.percent, 0.01),
        (units.km / units.m, 1e3),
        (pint.percent, 0.01),
        (pint.deg, np.pi / 180),
    ],
    ids=str,
)
def test_a_dimensionless_unit_is_a_scale(route, unit, scale):
    assert_allclose(ROUTES[route](3 * unit, np.full(2, 3.0) * unit), 3 * scale)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    ("unit", "words"),
    [
        (units.deg, "unit deg.*to_value"),
        (pint.m, "unit meter.*m_as"),
        (np.timedelta64(1, "ns"), "durations"),
    ],
    ids=str,
)
def test_any_other_unit_is_refused(route, unit, words):
    with pytest.raises(symad.SymadError, match=words):
        ROUTES[route](3 * unit, np.full(2, 3) * unit)


def test_quantities_inside_other_containers():
    assert SAME(xr.DataArray(np.array([50.0]) * pint.percent)).item() == 0.5
    assert SAME(Column([50.0], unit="%")).tolist() == [0.5]
    assert SAME(Column([50.0])).tolist() == [50]


@pytest.mark.parametrize(
    "value",
    [
        np.datetime64("2020-01-01", "ns"),
        datetime.timedelta(1),
        np.array([np.timedelta64(1, "ns"), 1.5], object),
        pd.Series(pd.to_timedelta([1], "s")),
        pd.date_range("2020", periods=2),
        pd.Series(pd.date_range("2020", periods=2, tz="UTC")),
        xr.DataArray(np.array([1], "m8[ns]")),
        xr.DataArray(np.ones(2) * pint.m),
        Column([1.0], unit="m"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_units_are_found_in_any_container(value):
    with pytest.raises(symad.SymadError, match="durations|has the unit"):
        SAME(value)


def test_out_takes_no_unit():
    with pytest.raises(symad.SymadError, match="`out` has a unit"):
        SAME(np.ones(2), out=np.empty(2) * units.percent)
