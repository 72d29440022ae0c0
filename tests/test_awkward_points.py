"""Right answers where the plain chain rule gives NaN. The cases' truth is from mpmath or exact."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from sympy import Abs, Max, Piecewise, cos, cosh, exp, log, sin, sinh, sqrt
from sympy.codegen import cfunctions

import symad

CASES = json.loads((Path(__file__).parent / "edge_cases.json").read_text())
C_NAMES = {name: getattr(cfunctions, name) for name in ("log1p", "expm1", "hypot", "Cbrt")}
x, y = sp.symbols("x y")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_edge_case(case):
    is_complex = case["domain"] == "complex"

    def numbers(raw):
        array = np.array(raw, dtype=object).astype(float)
        return array.view(complex)[..., 0] if is_complex else array

    variables = [sp.Symbol(name, complex=True if is_complex else None) for name in case["vars"]]
    f = symad.Function(
        variables, sp.sympify(case["expr"], C_NAMES | {v.name: v for v in variables})
    )
    parts = [part for part in ("value", "gradient", "hessian") if part in case]
    g = symad.join(*(f if part == "value" else getattr(f, part)() for part in parts))
    point = numbers(case["at"])
    alone, batch = g(*point), g.compile()(*np.multiply.outer(point, np.ones(19)))
    for part, first, second in zip(parts, alone, batch, strict=True):
        for got in (first, second[..., 9]):
            assert_allclose(got, numbers(case[part]), rtol=1e-10, atol=1e-305)


E = math.exp
SLOPES = [
    (sqrt(x * y), (2, 0), [0, math.inf]),
    ((y / x) ** 0.5, (2, 0), [0, math.inf]),
    (sqrt(-x) + y, (0, 1), [-math.inf, 1]),
    (sqrt(y * (1 - x)), (1, 2), [-math.inf, 0]),
    (y / (1 + y * exp(-x)), (-800, 2), [0, 0]),
    (exp(x) / (1 + exp(x)), (40, 0), [E(-40), 0]),
    (exp(x) / (exp(x) + exp(y) + 1), (800, 800), [0.25, -0.25]),
    (log(y * exp(x) + exp(2 * x)), (-800, 2), [1, 0.5]),
    (log(1 - 1 / (1 + exp(-x))), (800, 0), [-1, 0]),
    (log(cosh(x * y)), (400, 2), [2, 400]),
    (sinh(x) / cosh(x) + y / cosh(x) ** 2, (800, 1), [0, 0]),
    (x**3 / (exp(x) - 1), (800, 0), [0, 0]),
    ((1 + exp(x)) ** (-1 / y), (800, 800), [-E(-1) / 800, E(-1) / 800]),
    (log(y * exp(-(x**2))), (40, 2), [-80, 0.5]),
    (exp(-1 / x**2), (0, 0), [0, 0]),
    (exp(x - 1000.0), (1001, 0), [E(1), 0]),
    (3 * y * exp(700.0 - x), (-9, 1e-10), [-3e-10 * E(709), math.inf]),
    (x * y / sp.Integer(10) ** 400, (1e200, 1e200), [1e-200, 1e-200]),
    (x ** (10**20 + 1), (-1, 0), [1e20, 0]),
    (sin(x) / x, (1e-9, 0), [-1e-9 / 3, 0]),
    (sp.Min(x, y), (0, 3), [1, 0]),
    (Max(1 - sqrt(x), 2, y), (0, 1), [0, 0]),
    (
        Piecewise((log(x), x > 0), (0, True)) + Piecewise((y * log(x), x > 1), (y, True)),
        (-1, 2),
        [0, 1],
    ),
    (sp.Mod(x, y), (1, 0.1), [1, -9]),
    (cfunctions.log1p(exp(x)), (800, 0), [1, 0]),
    (cfunctions.log2(1 + 2**x), (2000, 0), [1, 0]),
    (log(exp(x) - 1) + log(sinh(y)), (800, 800), [1, 1]),
    (log(1 - exp(-x)), (40, 0), [E(-40), 0]),
    (log(y * cosh(x) ** 2), (800, 2), [2, 0.5]),
    (log(exp(-x) / (1 + exp(-x)) ** 2), (-800, 0), [1, 0]),
    (log(y * exp(x) + exp(-x)), (800, 0), [-1, math.inf]),
    ((exp(x) - exp(-x)) / (exp(x) + exp(-x)), (20, 0), [4 * E(-40), 0]),
    ((exp(2 * x) - 1) / (exp(2 * x) + 1), (400, 0), [0, 0]),
    (exp(x) / (exp(x) + exp(y) + 1), (40, 0), [2 * E(-40), -E(-40)]),
    (3 * x / (y + x), (1e17, 1), [3e-34, -3e-17]),
    (x**4.5 / (1 + x**4.5), (1e4, 0), [4.5e-22, 0]),
    (1 / (1 + (2 / x) ** y), (0, 2), [0, 0]),
    (1 / (1 + 10 ** (y - x)), (-400, 0), [0, 0]),
    (sp.Heaviside(x - y) * exp(y - x), (0, 900), [0, 0]),
    (sp.tanh(exp(x)) + exp(-((y / 2) ** 40.5)), (800, 1e10), [0, 0]),
    (x * sqrt(x**2 + y**2), (0, 0), [0, 0]),
    (sin(x * y) / x, (1e-9, 2), [-8e-9 / 3, 1]),
    (sin(x * y) / (x * y), (1e-9, 2), [-4e-9 / 3, -2e-18 / 3]),
    (sp.binomial(x, 2), (0, 0), [-0.5, 0]),
    (x**200 / sp.factorial(200), (100, 0), [100**199 / math.factorial(199), 0]),
    (log(sp.gamma(x)), (1e9, 0), [math.log(1e9) - 5e-10, 0]),
    (sqrt(1 + x**2), (1e200, 0), [1, 0]),
    (exp(x) / exp(y), (800, 799), [E(1), -E(1)]),
    (y / (1 + exp(x)) ** sp.Rational(3, 2), (800, 1), [0, 0]),
    (log(exp(x) / (exp(x) + exp(y) + 1)), (-800, 800), [1, -1]),
    (log((1 + sp.erf(x)) / 2), (-10, 0), [2 * E(-100) / math.sqrt(math.pi) / math.erfc(10), 0]),
    (x ** (10**400) + y, (0.5, 0), [0, 1]),
]


@pytest.mark.parametrize(
    ("expr", "point", "expected"), SLOPES, ids=[str(case[0]) for case in SLOPES]
)
def test_slope_in_both_modes(expr, point, expected):
    f = symad.Function([x, y], expr)
    assert_allclose(f.gradient()(*point), expected, rtol=1e-12)
    assert_allclose([f.diff(v)(*point) for v in (x, y)], expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("expr", "point", "expected"),
    [
        (cos(Abs(x)), (0, 0), [[-1, 0], [0, 0]]),
        (cos(sqrt(x**2 + y**2)), (0, 0), [[-1, 0], [0, -1]]),
        (x**y, (0, 1), [[0, -math.inf], [-math.inf, 0]]),
        (x**y, (0, 2), [[2, 0], [0, 0]]),
        (log(1 + exp(x)), (-40, 0), [[E(-40), 0], [0, 0]]),
        (log(x * y), (2.0**-300, 2.0**-300), [[-(2.0**600), 0], [0, -(2.0**600)]]),
    ],
    ids=str,
)
def test_curvature(expr, point, expected):
    assert_allclose(symad.Function([x, y], expr).hessian()(*point), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("expr", "point", "expected"),
    [
        (log(y * exp(x) + 1), (800, 0), 0),
        (log(y * exp(x) + 1), (680, 1e-300), math.log1p(1e-300 * E(680))),
        (log(x + exp(y)), (0, -800), -800),
        (y * exp(x) / (5 + y * (exp(x) - 1)), (800, 2), 1),
        (1 / (1 + y * exp(x)), (800, 0), 1),
        (y * exp(x) - y, (1e-14, 3), 3e-14),
        (cfunctions.log2(1 + x), (1e-18, 0), 1e-18 / math.log(2)),
        (sp.floor(cfunctions.log10(1 + x)), (999, 0), 3),
        (sp.floor(49 * x / (x + y)), (1, 48), 1),
        (sp.Mul(x, sp.Pow(10, 10**10, evaluate=False), evaluate=False), (1, 0), math.inf),
        (x * sp.acos(2), (1, 0), 1j * math.acosh(2)),
        (x * sp.cbrt(-8), (1, 0), 1 + 1j * math.sqrt(3)),
        (x + cfunctions.exp2(3, evaluate=False), (1, 0), 9),
    ],
    ids=range(13),
)
def test_value(expr, point, expected):
    assert symad.Function([x, y], expr)(*point) == pytest.approx(expected, rel=1e-13, abs=0)


def test_a_slope_that_is_merely_zero_is_still_differentiated():
    assert symad.Function([x, y], sp.tanh(x / y)).diff(x, 3)(0, 1) == -2


def test_zero_times_infinity_is_not_guessed():
    assert math.isnan(symad.Function(x, sin(sqrt(x)) ** 2).diff(x)(0))


@pytest.mark.parametrize("count", [2, 3, 4, 5])
@pytest.mark.parametrize("gap", [0, 0.5, 25])
@pytest.mark.parametrize("offset", [0, 800, -800])
def test_log_of_a_sum_of_exponentials(count, gap, offset):
    z = sp.symbols(f"z:{count}")
    expr, point = log(sum(map(exp, z))), [offset - gap * (k != 1) for k in range(count)]
    f, exact = symad.Function([z], expr), dict(zip(z, map(sp.Rational, point), strict=True))
    orders = [(z[0],), (z[1],), (z[0], z[1]), (z[0], z[0], z[1])]
    # With more terms, what is tiny beside the greatest term is lost.
    orders += [(), (z[1], z[1]), (z[1], z[1], z[1])] if count < 5 else []
    for order in orders:
        expected = (expr.diff(*order) if order else expr).evalf(60, subs=exact)
        found = (f.diff(*order) if order else f)(point)
        assert found == pytest.approx(float(expected), rel=1e-12, abs=1e-16 * (gap == 0))


@pytest.mark.parametrize("position", range(3))
def test_log_of_a_sum_of_exponentials_at_special_values(position):
    z = sp.symbols("z:3")
    f = symad.Function([z], log(sum(map(exp, z))))
    for value, expected in [(math.nan, math.nan), (math.inf, math.inf), (-math.inf, math.log(2))]:
        assert_allclose(f(np.roll([value, 0, 0], position)), expected)
    assert f([-math.inf] * 3) == -math.inf
