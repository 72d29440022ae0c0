"""Formulas typed as a paper prints them: limits, cancellation, range and kinks, against mpmath."""

import json
import math
import random
from pathlib import Path

import mpmath
import numpy as np
import pytest
import sympy as sp
from citizens import assert_same_everywhere, derived
from numpy.testing import assert_allclose, assert_array_equal
from printed_formulas import FORMULAS, assert_right, parsed, truth
from sympy import Abs, Eq, Max, Piecewise, cos, erf, exp, log, sin, sqrt

import symad
from symad import dual
from symad.structured.switches import switches_in

PUBLISHED = json.loads((Path(__file__).parent / "formulas.json").read_text())
x, y, a, b, v = sp.symbols("x y a b v")
i, n = sp.symbols("i n", integer=True)
data = sp.IndexedBase("data", shape=(n,))


def three_orders(variables, expr):
    f = symad.Function(variables, expr)
    return f, f.gradient(), f.hessian()


def has_rescue(f):
    return any(op == "rare" for op, *_ in f.caller.lowered.program.code)


@pytest.mark.parametrize("row", PUBLISHED, ids=lambda row: row["id"])
def test_formula_with_stored_truth(row):
    parts = three_orders(*parsed(" ".join(row["vars"]), row["expr"]))
    for name, part in zip(("value", "gradient", "hessian"), parts, strict=True):
        for case in (case for case in row["cases"] if name in case):
            want = np.array(case[name])
            assert_allclose(part(*case["at"]), want, 0, 1e-9 * np.abs(want).max() or 1e-14)


@pytest.mark.parametrize("name", FORMULAS)
def test_formula(name):
    names, text, points = FORMULAS[name]
    exact = parsed(names, text, rational=True)
    for order, part in enumerate(three_orders(*parsed(names, text))):
        for point in points[::2] if len(points) > 4 else points:
            assert_right(part(*point), truth(*exact, point, order))


@pytest.mark.parametrize("name", ["heat-exchanger", "censored-normal", "gamma-density", "wendland"])
def test_a_point_has_the_same_bits_among_any_neighbours(name):
    names, text, points = FORMULAS[name]
    rng, g = np.random.default_rng(0), symad.join(*three_orders(*parsed(names, text)))
    mixed = np.array([*points * 3, *rng.uniform(0.5, 2, (60, len(points[0])))], float)
    rng.shuffle(mixed)
    alone = [g(*point) for point in mixed]
    for k, part in enumerate(g.compile()(*mixed.T)):
        assert_array_equal(np.moveaxis(part, -1, 0), [own[k] for own in alone])
        assert_array_equal(g(*mixed[0])[k], alone[0][k])


@pytest.mark.parametrize("order", [3, 5, 14])
def test_every_order_at_a_removable_singularity(order):
    slope = symad.Function(x, x / (exp(x) - 1)).diff(x, order)
    for at in (0, 1e-9, 0.05):
        terms = (sp.bernoulli(order + k) * at**k / sp.factorial(k) for k in range(30))
        assert slope(at) == pytest.approx(float(sum(terms)), rel=1e-11)


ZEROS = [sin(x), exp(x) - 1, log(1 + x), 1 - cos(x), x - sin(x), sqrt(1 + x) - 1, sp.tanh(x), x]


@pytest.mark.parametrize("seed", range(60))
def test_limits_are_taken_and_poles_and_jumps_are_kept(seed):
    rng = random.Random(seed)
    above, below = (rng.choice(ZEROS).subs(x, rng.choice([1, 2, -3]) * x) for _ in range(2))
    offset = rng.choice([0, 0, sp.Rational(1, 2**10), sp.Rational(1, 2**43)])
    below = rng.choice([below, below, below * x, Abs(below)])
    expr = (above + offset) / below
    f = symad.Function(x, expr)

    def exact(formula, at):
        with mpmath.workdps(300):
            return float(sp.lambdify(x, formula, "mpmath")(mpmath.mpf(at)))

    for at in (1e-30, -1e-30, 1e-7, -1e-7, 1e-3, 0.02, -0.2):
        # With an offset the numerator is a plain sum, whose rounding the quotient inherits.
        rounding = 1e-15 * bool(offset) / abs(exact(below, at))
        assert f(at) == pytest.approx(exact(expr, at), rel=1e-9, abs=rounding)
    left, right = exact(expr, -1e-60), exact(expr, 1e-60)
    if abs(right) > 1e30 or abs(left - right) > 1e-30:
        assert not math.isfinite(f(0))
    elif not expr.has(Abs):
        assert f(0) == pytest.approx(right, rel=1e-14, abs=1e-50)


def test_a_limit_on_one_side_of_a_parameter_is_a_pole_on_the_other():
    root = symad.Function([a, b], (-b + sqrt(b**2 - 4 * a)) / (2 * a))
    assert (root(0, 2), root(0, -2), root(2.0**-70, -2)) == (-0.5, math.inf, 2.0**71)


def test_a_search_that_meets_a_factor_of_zero():
    f = symad.Function(
        [x, y], 1 - sqrt(x - y - sqrt(x**2 + y**2) + 1) + Abs(x**2 - sqrt(x**2 + y**2))
    )
    assert f(4, -3) == pytest.approx(12 - math.sqrt(3))


def test_a_series_does_not_reach_outside_the_domain():
    f = symad.Function(x, sin(sqrt(x)) / sqrt(x))
    assert f(0) == 1
    assert math.isnan(f(-1e-9))


@pytest.mark.parametrize(
    ("expr", "slope"),
    [
        (Piecewise((1, Eq(x, 0)), ((exp(x) - 1) / x, True)), 0.5),
        (Piecewise(((exp(x) - 1) / x, sp.Ne(x, 0)), (1, True)), 0.5),
        (Piecewise((y, Eq(x, 0)), (y + 3 * x, True)), 3),
        (Piecewise((2, Eq(x, 0)), ((exp(x) - 1) / x, True)), 0),
        (Piecewise((0, Eq(x, 0)), (sqrt(x), True)), 0),
    ],
    ids=str,
)
def test_a_branch_for_one_point(expr, slope):
    f = symad.Function([x, y], expr)
    assert (f(0, 1), f.diff(x)(0, 1)) == (float(expr.subs({x: 0, y: 1})), slope)
    f.diff(x).check(0, 1)


@pytest.mark.parametrize("expr", [(y**x - 1) / x, (1 + x * y) ** (1 / x)], ids=str)
def test_check_does_not_take_a_limit_for_a_fault(expr):
    report = symad.join(*three_orders([x, y], expr)).check(0, 3)
    assert report.verified < report.entries


def test_a_logarithm_with_no_weight():
    f, slopes, _ = three_orders([a, b], b * log(a) + a * log(a))
    assert (f(0, 0), f(0, 2), f(2, 1)) == (0, -math.inf, 3 * math.log(2))
    assert slopes(0, 0).tolist() == [-math.inf, -math.inf]
    assert symad.Function([a, b], b * log(1 - a) - a).diff(a)(1, 0) == -1


@pytest.mark.parametrize("scale", [y, 1 / y])
def test_an_infinite_bound_has_slope_zero(scale):
    mass = erf((b - x) * scale) - erf((a - x) * scale)
    cut = three_orders([x, y, a, b], -log(mass))
    whole = three_orders([x, y, a, b], -log(1 - erf((a - x) * scale)))
    for f, g in zip(cut, whole, strict=True):
        assert_allclose(f(0.2, 1.5, 0.9, math.inf), g(0.2, 1.5, 0.9, 0), rtol=1e-12)


def test_logarithms_of_products_sums_and_determinants():
    values = np.random.default_rng(0).uniform(5, 9, 900)
    f = symad.Function([a, data], log(sp.Product(a * data[i], (i, 0, n - 1))))
    for own in (values, values[:9]):
        assert f(2, own) == pytest.approx(np.log(2 * own).sum(), rel=1e-13)
        assert f.hessian(a)(2, own) == pytest.approx(-len(own) / 4, rel=1e-10)
    g = symad.Function([a, n], log(sp.Sum(a**i / sp.factorial(i), (i, 0, n))))
    assert (g(800, 2000), g.diff(a)(800, 2000)) == pytest.approx((800, 1), rel=1e-12)
    matrix = sp.Matrix(7, 7, lambda r, c: a * (4 * (r == c) + sp.Rational(1, 1 + r + 2 * c)))
    h, size = symad.Function(a, log(sp.Determinant(matrix))), float(log(matrix.subs(a, 1).det()))
    for at in (1e-70, 2, 1e70):
        assert (h(at), h.diff(a)(at)) == pytest.approx((size + 7 * math.log(at), 7 / at))


TERMS = [
    (exp(a * v) - 1) / v,
    (v - a) / log(v / a),
    log(1 - erf(9 * v * a)),
    (1 + Abs(v - a)) * exp(-Abs(v - a)),
    a ** (90 * v) / sp.factorial(90 * v) * sp.Integer(10) ** 200,
]


@pytest.mark.parametrize("term", TERMS, ids=str)
def test_inside_sums_arrays_and_scans(term):
    values = np.tile([1e-200, 1e-9, 2.0, 2 + 1e-12, 0.7, 3.0], 7)
    each, body = symad.Function([a, v], term), term.subs(v, data[i])
    limits = (i, 0, n - 1)
    models = [
        sp.Sum(body, limits),
        symad.scan(x, x + body, 0, limits)[n],
        symad.array(body, limits),
    ]
    for model in models:
        f = symad.Function([a, data], model)
        for order in range(3):
            terms = (each.diff(a, order) if order else each)(2.0, values)
            got = (f.diff(a, order) if order else f)(2.0, values)
            assert np.sum(got) == pytest.approx(terms.sum(), rel=1e-11)
        by_data = derived(f, "jacobian", data, "reverse")(2.0, values)
        assert_allclose(by_data.reshape(-1, len(values)).sum(0), each.diff(v)(2.0, values), 1e-11)
        assert_same_everywhere(f.jacobian(a), (2.0, values))


def test_a_state_or_an_index_can_be_the_small_quantity():
    path = symad.scan(v, v - a * v / (1 - exp(-v)) + a, 0, (i, 0, 2))
    assert symad.Function(a, path[3]).diff(a)(0.5) == 0
    f = symad.Function([a, n], sp.Sum(sin(a * i) / i, (i, 0, n)))
    assert f.diff(a)(0.3, 2) == pytest.approx(1 + math.cos(0.3) + math.cos(0.6))


def test_inside_equations_integrals_and_odes():
    root = symad.Function(a, symad.implicit((exp(x) - 1) / x - a, x, 0))
    assert (root.diff(a)(1), root.diff(a, 2)(1)) == pytest.approx((2, -8 / 3), rel=1e-12)
    area = symad.Function(a, sp.Integral((1 - cos(a * x)) / x**2, (x, -1, 1)))
    assert area.diff(a)(1) == pytest.approx(float(2 * mpmath.si(1)), rel=1e-10)
    rest = symad.Function(a, symad.ode(v, a - v / (1 - exp(-v)), 0, (x, 0, 2)))
    assert rest.diff(a)(1) == pytest.approx(2 * (1 - math.exp(-1)), rel=1e-7)


def test_a_long_chain_of_places():
    names = sp.symbols("s:400")
    pairs = zip(names[1:], names, strict=False)
    steps = [(names[0], x), *((s, sp.gamma(t) * exp(-t) * t**y + 1) for s, t in pairs)]
    value = 1.5
    for _ in names[1:]:
        value = math.gamma(value) * math.exp(-value) * value**0.5 + 1
    assert symad.Function([x, y], names[-1], steps)(1.5, 0.5) == pytest.approx(value)


KINKED = [
    (Max(x, 0) ** 2, [0, 1, 0]),
    (x * Abs(x) + Abs(x) ** 3, [0, 0, 0]),
    (exp(-Abs(x)), [0, 1, 0]),
    (sp.sign(x) * (1 - exp(-Abs(x))), [1, 0, 1]),
    (sp.Heaviside(x) * exp(Max(x, 0)), [0.5, 0.5, 0.5]),
    (Max(x, 0) + log(1 + exp(-Abs(x))), [0.5, 0.25, 0]),
]


@pytest.mark.parametrize(("expr", "slopes"), KINKED, ids=str)
def test_a_kink_has_the_mean_of_its_sides_at_every_order(expr, slopes):
    f = symad.Function(x, expr)
    for order, slope in enumerate(slopes, 1):
        assert f.diff(x, order)(0) == pytest.approx(slope, abs=1e-15)
        assert f.diff(x, order).check(0, atol=1e-15).ok
    inside = symad.Function(y, sp.Subs(sp.Derivative(expr, (x, 2)), x, y))
    assert inside(0) == pytest.approx(slopes[1], abs=1e-15)


def test_kinks_in_different_variables_are_independent():
    f = symad.Function([x, y], (1 + Abs(x) + Abs(y)) ** 2)
    assert f.hessian()(0, 0).tolist() == [[2, 0], [0, 2]]
    assert f.hessian().check(0, 0).ok
    found = dual.hessian(lambda p: (1 + abs(p[0]) + abs(p[1])) ** 2, [0.0, 0.0])
    assert found.tolist() == [[2, 0], [0, 2]]


@pytest.mark.parametrize(
    "expr",
    [
        (y - a * exp(-b * x)) ** 2,
        y - a * x / (b + x),
        y - a * (1 - exp(-b * x)),
        x / sqrt(x**2 + y**2),
        Abs(x - a) + b * Max(y, 0),
        cos(a) * cos(b) - sin(a) * sin(b),
    ],
    ids=str,
)
def test_an_ordinary_model_gets_no_rescue(expr):
    assert not any(map(has_rescue, three_orders([x, y, a, b], expr)))


@pytest.mark.parametrize("term", [*TERMS[:3], TERMS[4], v * log(v)], ids=str)
def test_a_rescue_is_no_switch(term):
    f = symad.Function([v, a], term)
    graph = f.built.graph.fork()
    assert has_rescue(f)
    assert switches_in(graph, f.built.results[0].values(), [graph.variable(v, False)[1]]) == []
