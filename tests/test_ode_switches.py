"""Switches in an ode's rates are located, and their motion is part of every derivative."""

import numpy as np
import pytest
import sympy as sp
from citizens import assert_close, derived
from numpy.testing import assert_allclose
from scipy.interpolate import CubicSpline

import symad
from symad import Function, join, ode

x, y, z, t, k, a = sp.symbols("x y z t k a")
i, n = sp.symbols("i n", integer=True)
knots, heights = (sp.IndexedBase(name, shape=(n,)) for name in ("knots", "heights"))


def only_if(condition, value=1):
    return sp.Piecewise((value, condition), (0, True))


# The ode, its exact value near the point, and the point.
EXACT = {
    "time": (
        ode(y, only_if(t < a) - k * y, 0, (t, 0, 3)),
        (sp.exp(k * (a - 3)) - sp.exp(-3 * k)) / k,
        (0.7, 1.2),
    ),
    "heaviside": (
        ode(y, sp.Heaviside(t - a) * k * y, 1, (t, 0, 3)),
        sp.exp(k * (3 - a)),
        (0.7, 1.2),
    ),
    "backwards": (ode(y, only_if(t < a, k * y), 1, (t, 3, 0)), sp.exp(-k * a), (0.7, 1.2)),
    "state": (
        ode(y, sp.Piecewise((k * y, y < a), (1, True)), 1, (t, 0, 3)),
        a + 3 - sp.log(a) / k,
        (0.7, 2),
    ),
    "kink": (ode(y, sp.Abs(t - a) * k, 0, (t, 0, 3)), k * (a**2 + (3 - a) ** 2) / 2, (0.7, 1.2)),
    "max": (ode(y, sp.Max(k * y, a), 0, (t, 0, 3)), a / k * sp.exp(3 * k - 1), (0.7, 2)),
    "floor": (ode(y, sp.floor(k * t), a, (t, 0, 3)), a + 9 - 6 / k, (1.1, 0)),
    "periodic": (ode(y, only_if(sp.Mod(t, k) < a, t), 0, (t, 0, 5)), 3 * a * (k + a / 2), (2, 0.7)),
    "sine": (ode(y, only_if(sp.sin(k * t) > a), 0, (t, 0, 21)), 20 * sp.acos(a) / k, (3, 0.9)),
    "narrow": (
        ode(y, only_if((t > a) & (t < a + k), t), 0, (t, 0, 99)),
        k * (a + k / 2),
        (1e-4, 50),
    ),
    "grazing": (
        ode([x, y, z], [y, -x, only_if(x > a, k)], [0, 1, 0], (t, 0, 3), 1e-13, 1e-13)[2],
        2 * k * sp.acos(a),
        (1, 0.9999),
    ),
    "bounce": (
        ode([y, z], [z, -2], [k, 0], (t, 0, 1.5), jumps=[(-y, {y: 0, z: -a * z})])[1],
        2 * (1 + a) * sp.sqrt(k) - 3,
        (1, 0.8),
    ),
}


@pytest.mark.parametrize("name", EXACT)
def test_three_orders_against_exact_answers(name):
    model, formula, point = EXACT[name]
    f, exact = (Function([k, a], own) for own in (model, formula))
    assert_close(f(*point), exact(*point), 1e-7)
    for mode in ("forward", "reverse"):
        assert_close(derived(f, "jacobian", [k, a], mode)(*point), exact.gradient()(*point), 1e-7)
    assert_close(f.hessian().jacobian()(*point), exact.hessian().jacobian()(*point), 1e-6)


SPLINE = CubicSpline([0, 1, 2, 3.0], [0, 1, -1, 0], bc_type="periodic")
CHECKED = {
    "oscillator": ode(
        [y, z], [z, sp.Piecewise((-k * y, y > 0.2), (-a * y - z, True))], [1, 0], (t, 0, 5)
    ),
    "drag from rest": ode([y, z], [z, -y - k * z * sp.Abs(z)], [a, 0], (t, 0, 5)),
    "stiff": ode([y, z], [only_if(t > a) - z, 1e6 * k * (y - z)], [1, 0], (t, 0, [1, 2])),
    "delayed table": ode(y, symad.interp(t - a, [0, 1, 2], [0, 1, -1]) - k * y**2, 0, (t, 0, 4)),
    "moving table": ode(y, symad.interp(t, [0.1, k, 2], [a, 1, k]) - y**2, 0, (t, 0, 3)),
    "spline": ode(y, symad.spline(SPLINE, a * t) - k * y, 0, (t, 0, 4)),
    "short sum": ode(y, sp.Sum(sp.Heaviside(t - a * i), (i, 1, 2)) - k * y, 0, (t, 0, 3)),
    "tank": ode([y, z], [only_if(y > 0, -k * sp.sqrt(y)), y], [a, 0], (t, 0, 5)),
}


@pytest.mark.parametrize("name", CHECKED)
def test_against_the_witness_and_the_closed_form(name):
    slopes = Function([k, a], CHECKED[name]).jacobian()
    assert slopes.check(0.7, 1.2).ok
    assert_close(Function([k, a], slopes.expr)(0.7, 1.2).ravel(), slopes(0.7, 1.2).ravel(), 1e-6)


def test_by_the_knots_and_the_values_of_an_input():
    f = Function([knots, heights], ode(y, symad.interp(t, knots, heights), 0, (t, 0, 5)))
    trapezoids = (knots[i + 1] - knots[i]) * (heights[i + 1] + heights[i]) / 2
    ends = knots[0] * heights[0] + (5 - knots[n - 1]) * heights[n - 1]
    exact = Function([knots, heights], ends + sp.Sum(trapezoids, (i, 0, n - 2)))
    point = np.linspace(0.1, 2, 11) ** 2, np.cos(np.arange(11))
    for derive in (lambda g: g.gradient(knots), lambda g: g.gradient(heights).jacobian(knots)):
        assert_close(derive(f)(*point), derive(exact)(*point), 1e-8)


def test_an_input_that_is_held_until_the_very_end():
    f = Function(heights, ode(y, heights[sp.floor(t)] * t, 0, (t, 0, n)))
    assert_allclose(f.gradient(heights)([3, 1, 2]), [0.5, 1.5, 2.5])
    rounded = Function(heights, ode(y, heights[sp.floor(10 * t)], 0, (t, 0, 0.1 + 0.2)))
    assert rounded([3, 1, 2]) == pytest.approx(0.6)


def test_a_switch_on_a_row_gives_the_mean_of_both_sides():
    f = Function(a, ode(y, only_if(t < a), 0, (t, 0, [0, 1, 2, 3]))).diff(a)
    assert_allclose([f(0), f(2), f(3)], [[0, 0.5, 0.5, 0.5], [0, 0, 0.5, 1], [0, 0, 0, 0.5]])
    assert Function(a, ode(y, only_if(t < a), 0, (t, 0, a))).diff(a)(2) == pytest.approx(1)


@pytest.mark.parametrize(("condition", "sign"), [(t < a, 1), (t >= a, -1)])
def test_a_switch_where_one_ode_takes_over_from_another_counts_once(condition, sign):
    last = symad.scan(y, ode(y, only_if(condition) - y, y, (t, i, i + 1)), 0, (i, 0, 3))[-1]
    assert Function(a, last).diff(a)(2) == pytest.approx(sign * np.exp(-2))
    assert np.isnan(Function(a, last).diff(a, a)(2))


def test_a_switch_that_moves_with_the_first_time_has_every_derivative():
    f = Function([k, a], ode(y, only_if((t >= a) & (t < a + k)) - y, 0, (t, a, 3)))
    exact = Function([k, a], sp.exp(a - 3) * (sp.exp(k) - 1))
    assert_close(f.hessian()(0.5, 1), exact.hessian()(0.5, 1), 1e-7)


def test_a_state_that_rests_on_a_switch_keeps_the_value_there():
    rates = [only_if(x > 0), sp.Heaviside(x), only_if(x >= 0)]
    assert_allclose(Function([], ode([x, y, z], rates, [0, 0, 0], (t, 0, 2)))(), [0, 1, 2])


def test_sliding_along_a_switch_is_nan():
    f = Function(a, ode(y, -sp.sign(y), a, (t, 0, [0.5, 2])))
    assert_allclose(join(f, f.diff(a))(1), [[0.5, np.nan], [1, np.nan]])
    assert "switches without end" in f.check(1).note


def test_a_trigger_that_does_not_rise_through_zero_is_nan():
    for jumps in (
        [(t + 1, {y: 1})],
        [(t - 1, {y: 1})],
        [(t - 1 - 9 * y, {y: 1}), (y - 0.5, {y: 0})],
    ):
        assert np.isnan(float(ode(y, 0, 0, (t, 0, 2), jumps=jumps)))


@pytest.mark.parametrize(("side", "value"), [("before", 0), ("mean", 2), ("after", 4)])
def test_the_sides_of_a_row_on_a_jump(side, value):
    assert float(ode(y, 0, 0, (t, 0, 1), jumps=[(t - 1 - y, {y: 4})], side=side)) == value


def test_a_switch_inside_a_sum_over_data_is_refused():
    steps = sp.Sum(sp.Heaviside(t - knots[i]), (i, 0, n - 1))
    with pytest.raises(symad.SymadError, match="cannot be located"):
        Function(knots, ode(y, steps, 0, (t, 0, 1)))


def test_doses_as_jumps_read_their_data_only_when_they_are_made():
    def level(last):
        trigger = sp.Piecewise((t - knots[x], x < n), (-1, True))
        jumps = [(trigger, {y: y + heights[x + last], x: x + 1})]
        return Function([knots, heights], ode([y, x], [-y, 0], [0, 0], (t, 0, 3), jumps=jumps)[0])

    assert_allclose(level(0).gradient(knots)([1, 2], [4, 5]), [4, 5] * np.exp([-2, -1]), 1e-7)
    with pytest.raises(symad.SymadError, match="index of heights"):
        level(1)([1, 2], [4, 5])
