"""SymPy trees on dual numbers: size, bound variables, data arrays and matrices."""

import math

import mpmath
import numpy as np
import pytest
import sympy as sp
from sympy import Derivative, Piecewise, Product, Subs, Sum
from sympy.codegen.matrix_nodes import MatrixSolve

from symad.dual import derivative, evaluate, gradient, hessian
from symad.errors import InputTypeError, InputValueError, OutOfRangeError, UnsupportedError

x, y, t = sp.symbols("x y t")
i, j, n = sp.symbols("i j n", integer=True)
a, g = sp.IndexedBase("a", shape=(n,)), sp.IndexedBase("g", shape=(n,))
w, X = sp.IndexedBase("w"), sp.IndexedBase("X")
q = sp.Function("q")(t)
M, v = sp.MatrixSymbol("M", 3, 3), sp.MatrixSymbol("v", 3, 1)
ROWS = (i, 0, n - 1)


def slope(expr, at, others=()):
    return derivative(lambda value: evaluate(expr, {x: value, **dict(others)}), at)


@pytest.mark.parametrize("depth, shared", [(10_000, False), (40, True)])
def test_deep_and_shared_trees(depth, shared):
    e, value, want = x, 0.3, 1.0
    for _ in range(depth):
        with sp.evaluate(False):
            e = sp.sin(e) + sp.cos(e) if shared else sp.sin(e)
        hash(e)  # SymPy's own cache would otherwise hash the whole depth at once
        want *= math.cos(value) - shared * math.sin(value)
        value = math.sin(value) + shared * math.cos(value)
    assert slope(e, 0.3) == pytest.approx(want, rel=1e-10, abs=0)


def test_containers():
    point = {x: 2, y: 3}
    value, vector, square = evaluate((x, sp.Matrix([x, y]), [[x, 1], [x > y, y]]), point)
    assert (value, vector.tolist(), square.tolist()) == (2, [2, 3], [[2, 1], [0, 3]])
    assert evaluate(sp.Array([[x], [y]]), point).shape == (2, 1)
    assert gradient(lambda p: evaluate(x * y, {(x, y): p}), [2, 3]).tolist() == [3, 2]


def test_only_the_branch_taken_runs():
    assert slope(Piecewise((sp.zeta(x), x > 0), (x**2, True)), -2) == -4
    assert math.isnan(evaluate(Piecewise((x, x > 0)), {x: -1}))


def test_constants_and_true_division():
    assert evaluate(sp.floor(x / 49) + sp.floor(x / y), {x: 49, y: 49}) == 2
    assert evaluate(1 / (1 - x), {x: 1}) == math.inf
    assert slope(sp.exp(x - 1000.0), 1001) == pytest.approx(math.e, rel=1e-13)
    assert slope(x**400 / sp.Integer(10) ** 400, 10) == pytest.approx(40, rel=1e-15)
    assert evaluate(sp.Integer(10) ** 400 * x, {x: -1}) == -math.inf
    with mpmath.workdps(50):
        assert abs(evaluate(sp.pi * x / 3, {x: mpmath.mpf(3)}) - mpmath.pi) < 1e-48


def test_declared_complex_symbols_leave_the_real_domain():
    z = sp.Symbol("z", complex=True)
    assert evaluate(sp.sqrt(z), {z: -4}) == 2j
    assert math.isnan(evaluate(sp.sqrt(x), {x: -4}))


def test_unevaluated_trees():
    with sp.evaluate(False):
        first, second = -(-(-x)), -2 * -(-(-x)) * -y - 1 * (-y) * (-(-x))  # noqa: B002
    assert slope(first, 3) == -1
    assert gradient(lambda p: evaluate(second, {(x, y): p}), [3, 4]).tolist() == [-4, -3]


@pytest.mark.parametrize(
    "expr, at, want",
    [
        (x * Subs(Derivative(x + y, y), y, 1), 1, 1),
        (Subs(Derivative(sp.sin(x * y), y), y, 1), 0.5, math.cos(0.5) - 0.5 * math.sin(0.5)),
        (Subs(Derivative(Subs(Derivative(x * y**2 * t**2, t), t, 1), y), y, x), 1.5, 12),
        (Subs(Derivative(x, y), y, x), 1, 0),
        (x * Subs(Derivative(x**3, x), x, 2 * x), 1, 36),
        (Subs(Subs(Derivative(t**3, t) * x, t, y), y, 2 * x), 1, 36),
        (Derivative(x * Derivative(x**3, x), (x, 2)), 2, 18),
        (Sum(Derivative(x**i, x), (i, 0, 20)), 1, sum(k * (k - 1) for k in range(21))),
    ],
)
def test_bound_variables_stay_apart(expr, at, want):
    assert slope(expr, at) == pytest.approx(want, rel=1e-15)


def test_functions_of_time_and_elements_as_variables():
    speed = q.diff(t)
    state = {q: 3, speed: 5, q.diff(t, 2): 7}
    assert evaluate(Derivative(q**2, t), {q: 3, speed: 5}) == 30
    assert evaluate(Derivative(t * q**2, (t, 2)), {**state, t: 1}) == 60 + 50 + 42
    assert evaluate(Derivative(q * speed**2, speed, t), state) == 50 + 42
    assert evaluate(Derivative(Derivative(q**2, t), speed), state) == 6
    assert evaluate(Sum(w[i], (i, 1, 2)) * M[0, 1], {w[1]: 1, w[2]: 2, M[0, 1]: 4}) == 12
    assert evaluate(Derivative(Sum(a[i] ** 2, ROWS), a[3]), {a: np.arange(40)}) == 6


def test_reversed_limits():
    assert evaluate(Sum(x * i, (i, 5, 2)), {x: 1}) == -7
    assert evaluate(Product(x * i, (i, 5, 2)), {x: 1}) == 1 / 12
    assert evaluate((Sum(i, (i, 5, n)), Product(i, (i, 5, n))), {n: 2}) == (0, 1)


@pytest.mark.parametrize("rows", [0, 5, 300])
def test_sums_over_data(rows):
    rng = np.random.default_rng(rows)
    data, groups, table = rng.normal(size=rows), rng.integers(0, 3, rows), rng.random((rows, 3))
    weights = np.array([0.5, -1.0, 2.0])
    cases = [
        (Sum(a[i] * w[g[i]] ** 2, ROWS), lambda u: np.sum(data * u[groups] ** 2)),
        (Sum(sp.sin(Sum(X[i, j] * w[j], (j, 0, 2))), ROWS), lambda u: np.sum(np.sin(table @ u))),
        (
            Sum(Piecewise((a[i - 1] * w[0] ** 2, i > 0), (0, True)) + sp.Max(a[i], w[1]), ROWS),
            lambda u: np.sum(data[:-1]) * u[0] ** 2 + np.sum(np.maximum(data, u[1])),
        ),
        (
            Sum(a[i] * a[j] * w[2] ** 2, (j, 0, i - 1), ROWS),
            lambda u: np.tril(np.outer(data, data), -1).sum() * u[2] ** 2,
        ),
        (
            Sum((a[i] - Sum(a[i] * w[0], ROWS)) ** 2, ROWS),
            lambda u: np.sum((data - data.sum() * u[0]) ** 2),
        ),
        (Product(1 + a[i] * w[0] / 9, ROWS), lambda u: np.prod(1 + data * u[0] / 9)),
    ]
    for expr, by_numpy in cases:
        got = hessian(lambda u, e=expr: evaluate(e, {a: data, g: groups, X: table, w: u}), weights)
        np.testing.assert_allclose(got, hessian(by_numpy, weights), rtol=1e-10, atol=1e-12)
        value = evaluate(expr, {a: data, g: groups, X: table, w: weights})
        assert value == pytest.approx(by_numpy(weights), rel=1e-10)


@pytest.mark.parametrize("rows", [3, 100])
@pytest.mark.parametrize("index", [i + 1, i - 1, i / 2])
def test_an_index_out_of_range_is_refused(index, rows):
    with pytest.raises(OutOfRangeError, match="outside axis 0 of a"):
        evaluate(Sum(a[index], ROWS), {a: np.ones(rows)})


@pytest.mark.parametrize(
    "expr",
    [
        x * M * M.T + 2 * sp.Identity(3) + sp.ZeroMatrix(3, 3),
        M**3 - M**-2,
        sp.Inverse(M + x * sp.Identity(3)) * v,
        sp.Trace(M * M) * sp.Determinant(x * M) + sp.DotProduct(v, M * v) + (M.I * v)[1, 0],
        x * sp.Adjoint(sp.I * M)[1:, :2],
        sp.HadamardProduct(M, x * M.T) + sp.HadamardPower(x * M, 2),
        sp.BlockMatrix([[x * M, v], [v.T, sp.ImmutableMatrix([[x**2]])]]),
        sp.ImmutableMatrix([[x, 1, sp.sin(x)]]) * M,
        sp.KroneckerProduct(v, x * M),
        (x * M).applyfunc(sp.sin) * sp.DiagMatrix(v),
    ],
    ids=lambda expr: type(expr).__name__,
)
def test_matrix_expressions(expr):
    numbers = {M: sp.Matrix([[0, 2, 1], [1, -1, 3], [4, 1, 0]]), v: sp.Matrix([1, -2, 3])}
    exact = expr.as_explicit() if expr.is_Matrix and not expr.has(sp.MatPow) else expr
    exact = exact.subs({k: m.as_immutable() for k, m in numbers.items()}).doit()
    exact = exact.as_explicit() if isinstance(exact, sp.MatrixExpr) else exact
    values = {k: np.array(m, float) for k, m in numbers.items()}
    for got, want in [
        (evaluate(expr, {x: 0.5, **values}), exact),
        (slope(expr, 0.5, values), exact.diff(x)),
    ]:
        want = np.array(want.subs(x, sp.S.Half).doit(), complex)
        np.testing.assert_allclose(got, want.reshape(np.shape(got)), rtol=1e-13, atol=1e-14)


def test_solves_pivot_and_singular_determinants_have_slopes():
    values = {M: [[1e-20, 1, 0], [1, 1, 0], [0, 0, 2]], v: [1, 2, 4]}
    assert evaluate(MatrixSolve(M, v), values).tolist() == [1, 1, 2]
    singular = [[0, 1, 2], [0, 3, 4], [0, 5, 7]]
    got = gradient(lambda m: evaluate(sp.Determinant(M), {M: m}), singular)
    np.testing.assert_allclose(got, [[1, 0, 0], [3, 0, 0], [-2, 0, 0]], atol=1e-14)


@pytest.mark.parametrize(
    "expr, values, error, message",
    [
        (x + y, {x: 1}, InputValueError, "y has no value"),
        (Derivative(q**2, t), {q: 1}, InputValueError, "Derivative.* has no value"),
        ("x + 1", {x: 1}, InputTypeError, "`expr` is a str"),
        (x, [1], InputTypeError, "Pass a dict"),
        (x, {"x": 1}, InputTypeError, "symbols as keys"),
        (x, {x: None}, InputTypeError, "value of x is a NoneType"),
        (i, {i: 1j}, InputTypeError, "complex=True"),
        (x, {(x, y): [1]}, InputValueError, "2 variables got 1"),
        (M, {M: np.eye(2)}, InputValueError, "shape"),
        (a[0], {a: np.eye(2)}, InputValueError, "one axis for each index"),
        (w[2], {w[1]: 1}, OutOfRangeError, "has no value"),
        (Sum(x**i, (i, 0, sp.oo)), {x: 0.5}, UnsupportedError, "not finite"),
        (Sum(i, (i, 0, x)), {x: 0.5}, InputValueError, "whole number"),
        (Subs(q, t, 0), {q: 1}, UnsupportedError, "only at one value"),
    ],
)
def test_refusals(expr, values, error, message):
    with pytest.raises(error, match=message):
        evaluate(expr, values)
