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
    ],
    ids=str,
)
def test_curvature(expr, point, expected):
    assert_allclose(symad.Function([x, y], expr).hessian()(*point), expected, rtol=1e-12)


def test_zero_times_infinity_is_not_guessed():
    assert math.isnan(symad.Function(x, sin(sqrt(x)) ** 2).diff(x)(0))
