"""The simplifier: short results, equal values, tidy floats, one sign for each sum, bounded work."""

import itertools
import random
import subprocess
import sys

import mpmath
import pytest
import sympy as sp
from random_expressions import SMOOTH, expression, related, scatter_signs
from sympy import Piecewise, Rational, asin, atan, cos, cosh, exp, log, sec, sin, sinh, sqrt, tan

import symad
from symad.forms.simplifier.effort import Effort

a, b, c, r, v, w, x, y, z = sp.symbols("a b c r v w x y z")
p, q = sp.symbols("p q", positive=True)
i, n = sp.symbols("i n", integer=True)

SLOPES = {
    log(x + sqrt(1 + x**2)): 1 / sqrt(x**2 + 1),
    (x**2 - 2 * x + 2) * exp(x): x**2 * exp(x),
    (x - sin(x) * cos(x)) / 2: sin(x) ** 2,
    log(tan(x / 2)): 1 / sin(x),
    log(sec(x) + tan(x)): sec(x),
    tan(x) + tan(x) ** 3 / 3: sec(x) ** 4,
    sin(x) / (1 + cos(x)): 1 / (cos(x) + 1),
    log(a + sin(x) ** 2): sin(2 * x) / (a + sin(x) ** 2),
    atan(sinh(x)): 1 / cosh(x),
    exp(x) - log(1 + exp(x)): exp(2 * x) / (exp(x) + 1),
    2 * sqrt(x) - 2 * log(1 + sqrt(x)): 1 / (sqrt(x) + 1),
    3 * sp.cbrt(x) - 3 * atan(sp.cbrt(x)): 1 / (x ** Rational(2, 3) + 1),
    (x * sqrt(1 - x**2) + asin(x)) / 2: sqrt(1 - x**2),
    atan(x / sqrt(3)) / sqrt(3): 1 / (x**2 + 3),
    asin(x / 2): 1 / sqrt(4 - x**2),
    x**a / (1 + x**a): a * x ** (a - 1) / (x**a + 1) ** 2,
    sp.jn(0, x): -sp.jn(1, x),
    sp.jn(2, x): 2 * sp.jn(2, x) / x - sp.jn(3, x),
    sp.Max(x, y, z): sp.Heaviside(x - sp.Max(y, z)),
    sp.Min(x, y, z): sp.Heaviside(sp.Min(y, z) - x),
}


@pytest.mark.parametrize("expr", SLOPES, ids=str)
def test_slope(expr):
    assert symad.diff(expr, x) == SLOPES[expr]
    f = symad.Function([a, x, y, z], expr).diff(x)
    assert f.expr == SLOPES[expr]
    assert f(1.5, 0.4, 0.2, 0.3) == pytest.approx(
        float(SLOPES[expr].subs({a: 1.5, x: 0.4, y: 0.2, z: 0.3}))
    )


def test_higher_derivatives():
    assert symad.diff(w / (1 - v / c), c, 2) == 2 * w * v / (c - v) ** 3
    sixth = 15 * x * (-8 * x**4 + 40 * x**2 - 15) / (x**2 + 1) ** Rational(11, 2)
    assert symad.diff(log(x + sqrt(1 + x**2)), x, 6) == sixth


SHORTER = {
    sin(x * y) ** 2 + cos(x * y) ** 2 - 1: 0,
    sin(100 * x) * cos(x) - cos(100 * x) * sin(x): sin(99 * x),
    cosh(x) * cosh(y) + sinh(x) * sinh(y): cosh(x + y),
    (exp(x) - exp(-x)) / 2 - sinh(x): 0,
    1 / (x + sp.I) + 1 / (x - sp.I): 2 * x / (x**2 + 1),
    sqrt(p**2 + 2 * p * q + q**2): p + q,
    sin(x) ** y * sin(x) ** (y + 1): sin(x) ** (2 * y + 1),
    log((x**2 - 1) / (x - 1)): log(x + 1),
    sp.Eq((x**2 - 1) / (x - 1), y): sp.Eq(x + 1, y),
    sp.ImmutableMatrix([x / (x * y + x), 2]): sp.ImmutableMatrix([1 / (y + 1), 2]),
}


@pytest.mark.parametrize("expr", SHORTER, ids=str)
def test_simplify(expr):
    assert symad.simplify(expr) == SHORTER[expr]


@pytest.mark.parametrize(
    "expr",
    [
        # The shorter forms of these hold only for some signs.
        sqrt(x * y) / sqrt(x),
        sqrt(x**2) / x,
        sqrt(1 / x) * sqrt(x),
        sqrt(x - 1) * sqrt(x + 1),
        # Its conjugate is zero for every positive x.
        1 / (x + sqrt(x**2)),
        # With tan(x) it would have no value where cos(x) is zero.
        (a * cos(x) + b * sin(x)) / (y * cos(x) + z * sin(x)),
        # These are too large to multiply out.
        (x + 1) ** 1000 - x,
        (x + y + z) ** 50 - x + 1,
        # A person would not nest these, though that saves an operation.
        sqrt(a**2 - 2 * a * b * cos(x) + b**2),
        x**2 + 2 * x + 3,
    ],
    ids=str,
)
def test_what_must_stay_stays(expr):
    assert symad.simplify(expr) == expr


def real_value(function, point):
    try:
        value = mpmath.mpmathify(function(*point))
    except (ZeroDivisionError, ValueError):
        return None
    # Rounding turns a pole into a huge number.
    return value if abs(value) < 1e10 and abs(mpmath.im(value)) < 1e-30 else None


def assert_equal_where_real(ours, theirs, rng):
    """Return at how many points they were compared, which lie in each quadrant and on the axes."""
    f, g = (sp.lambdify([x, y], expr, "mpmath") for expr in (ours, theirs))
    signs = list(itertools.product((1, -1), repeat=2))
    points = [(s * rng.uniform(0.1, 2), t * rng.uniform(0.1, 2)) for s, t in signs * 2]
    compared = 0
    with mpmath.workdps(50):
        for point in [*points, *itertools.product((0, 1, -1), (0, 0.75))]:
            point = list(map(mpmath.mpf, point))
            if (expected := real_value(g, point)) is not None:
                assert abs(f(*point) - expected) <= 1e-9 * (1 + abs(expected)), (theirs, point)
                compared += 1
    return compared


@pytest.mark.parametrize("seed", range(12))
def test_values_are_kept_for_every_sign(seed):
    rng, compared, shortened = random.Random(seed), 0, 0
    for _ in range(8):
        expr = related(rng, x, y, 3)
        theirs = expr if expr.has(sp.Abs) else sp.diff(expr, x)
        for ours in [symad.simplify(theirs), *[symad.diff(expr, x)] * (theirs is not expr)]:
            compared += assert_equal_where_real(ours, theirs, rng)
            shortened += sp.count_ops(ours) < sp.count_ops(theirs)
    assert compared > 40 and shortened > 2


def test_no_power_of_zero_becomes_negative():
    slope = symad.diff(atan(x ** (y + 1)), x, 2)
    assert sp.lambdify([x, y], slope)(0.0, 1.0) == 2


FLOATS = {
    0.3 * x / (1 + 0.1 * x): "0.3/(0.1*x + 1)**2",
    0.37 * x / (1.3 + 0.7 * x) ** 2: "0.37*(1.3 - 0.7*x)/(0.7*x + 1.3)**3",
    log(0.1 * x + sqrt(1 + 0.01 * x**2)): "0.1/sqrt(0.01*x**2 + 1)",
    atan(0.3 * x) + 0.3 * x / (1 + 0.09 * x**2): "0.6/(0.09*x**2 + 1)**2",
    x**0.3 * (1 + x): "(1.3*x + 0.3)/x**0.7",
    x / (x + 0.123456789012): "0.123456789012/(x + 0.123456789012)**2",
}


@pytest.mark.parametrize("expr", FLOATS, ids=str)
def test_floats_stay_tidy(expr):
    slope = symad.diff(expr, x)
    assert str(slope) == FLOATS[expr]
    assert all(len(repr(float(number))) < 16 for number in slope.atoms(sp.Float))


@pytest.mark.parametrize(
    "expr",
    [
        w * (1 + v / c) / (1 - v * x / c),
        w * sqrt(1 - v**2 / c**2) / (1 - v * x / c),
        x * log(1 - v * x / c) / (1 - v * x / c) ** 2,
        sqrt(c - v) * w / (v - c - x) ** 3,
        w * sin(v - c) / (v - c) + x * c,
        Piecewise((x / (1 - v), 1 - v > 0), (sqrt(1 - v), True)),
    ],
    ids=str,
)
def test_no_sum_shows_with_both_signs(expr):
    sums = symad.Function([c, v, w, x], expr).gradient().expr.atoms(sp.Add)
    assert sums and not [s for s in sums if -s in sums]


def test_a_sum_starts_with_a_minus_only_to_save_an_operation():
    assert str(symad.canonical(1 / (1 - 2 * exp(-x)) ** 2)) == "(1 - 2*exp(-x))**(-2)"
    assert str(symad.canonical(a / (1 - v / c) ** 2)) == "a/(1 - v/c)**2"
    nested = a * ((3 - x / c) * exp(x) - 3)
    assert symad.canonical(nested) == nested
    assert str(symad.canonical(-a * (x - 1))) == "a*(1 - x)"
    slope = symad.Function(x, exp(-x) * sin(x)).diff(x)
    assert str(slope) == "f(x) = (cos(x) - sin(x))*exp(-x)"


@pytest.mark.parametrize("seed", range(20))
def test_signs_scattered_through_branches_do_not_show(seed):
    rng = random.Random(seed)
    first, second, third = (expression(rng, [x, y], 2, SMOOTH) for _ in range(3))
    expr = x * Piecewise((first, x - y > 1), (second, x < 2 * y), (third, True)) + y
    scattered = scatter_signs(rng, expr)
    assert symad.canonical(scattered) == symad.canonical(expr)
    f, g = (symad.Function([x, y], e).gradient() for e in (expr, scattered))
    assert f.expr == g.expr and f.steps == g.steps
    for point in [(2, 0.5), (0.3, 0.7), (-0.4, -0.9)]:
        values = f.expr.subs(dict(zip((x, y), point, strict=True)))
        if all(value.is_real for value in values):
            assert list(map(float, values)) == pytest.approx(f(*point))


def test_a_planar_arm_reads_in_sums_of_angles():
    def link(angle, length):
        s, c = sin(angle), cos(angle)
        return sp.Matrix([[c, -s, length * c], [s, c, length * s], [0, 0, 1]])

    hand = (link(x, a) * link(y, b) * link(z, c))[1, 2]
    slopes = symad.Function([x, y, z, a, b, c], hand).gradient([x, y, z])
    reaches = [a * cos(x), b * cos(x + y), c * cos(x + y + z)]
    assert list(slopes.expr) == [sum(reaches[k:]) for k in range(3)]
    assignments, results = slopes.steps
    assert sum(map(sp.count_ops, [*dict(assignments).values(), *results])) == 10


@pytest.mark.parametrize(
    ("expr", "most"),
    [
        ((sqrt(x) + log(sqrt(x) * exp(sqrt(x)) + exp(sqrt(x)))) ** 5, 14),
        (sqrt(asin(Piecewise((-y, a > Rational(-2, 3)), (x, True)))), 22),
    ],
    ids=str,
)
def test_simplifying_does_not_lengthen_steps(expr, most):
    assignments, results = symad.Function([a, x, y], expr).gradient().steps
    assert sum(map(sp.count_ops, [*dict(assignments).values(), *results])) <= most


def test_the_volume_element_of_spherical_coordinates():
    point = [r * sin(x) * cos(y), r * sin(x) * sin(y), r * cos(x)]
    jacobian = symad.Function([r, x, y], point).jacobian().expr
    volume = symad.Function([r, x, y], sp.Determinant(jacobian))
    assert symad.simplify(jacobian.det()) == volume.expr == r**2 * sin(x)
    assert volume.steps == ([], [r**2 * sin(x)])


def test_a_formula_that_cannot_be_halved_stays_as_written():
    assert symad.Function([x, y], x**2 + x * y).expr == x**2 + x * y


def test_bound_values_stay_in_their_scope():
    data = sp.IndexedBase("data", shape=(n,))
    total = sp.Sum((data[i] ** 2 - x**2) / (data[i] - x), (i, 0, n - 1))
    expected = (x - 1) * sp.Sum(data[i] + x, (i, 0, n - 1))
    assert symad.simplify(total * (x**2 - 1) / (x + 1)) == expected
    last = symad.scan(v, log(v * x + sqrt(1 + (v * x) ** 2)), x, (i, 0, 2))[3]
    assert symad.Function(x, symad.diff(last, x, 2))(0.7) == pytest.approx(
        symad.Function(x, last).diff(x, 2)(0.7)
    )


def test_every_piece_of_a_large_model_is_reached():
    us = sp.symbols("u:120")
    slopes = symad.Function([us], sum(log(u + sqrt(1 + u**2)) for u in us)).gradient()
    assert list(slopes.expr) == slopes.steps[1] == [1 / sqrt(u**2 + 1) for u in us]
    assert symad.simplify(sum(u * sin(u) ** 2 + u * cos(u) ** 2 for u in us)) == sum(us)


def test_work_on_what_will_not_simplify_grows_linearly(monkeypatch):
    spent, spend = [], Effort.spend
    monkeypatch.setattr(Effort, "spend", lambda self, k: (spend(self, k), spent.append(k)))
    for count in (20, 80):
        spent.clear()
        symad.simplify(sum(sqrt(x + k) / (sqrt(x**2 + k) + sin(k * x)) for k in range(1, count)))
        assert 0 < sum(spent) <= 130_000 + 1500 * count


def test_kernels_do_not_load_the_simplifier():
    script = (
        "import sys, sympy, symad; x = sympy.Symbol('x'); name = 'symad.forms.simplifier';"
        "g = symad.Function(x, x / (1 + x)).diff(x); g(1.0); assert name not in sys.modules;"
        "g.expr; assert name in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
