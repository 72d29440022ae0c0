"""Arrays as outputs, intermediates and constants, and their sparse derivatives."""

import numpy as np
import pytest
import sympy as sp
from citizens import (
    assert_close,
    assert_closed_forms,
    assert_derivatives,
    assert_same_everywhere,
    dense,
)
from numpy.testing import assert_array_equal
from sympy.tensor.array import ArrayComprehension
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad import Function, array

a, b, x = sp.symbols("a b x")
i, j, k, n, m = sp.symbols("i j k n m", integer=True)
u, w = sp.IndexedBase("u", shape=(n,)), sp.IndexedBase("w", shape=(n,))
grid, links = sp.IndexedBase("grid", shape=(n, m)), sp.IndexedBase("links", shape=(m, 2))
rng = np.random.default_rng(0)
P, U = [0.7, 1.3], rng.uniform(0.5, 2, 11)

squares = array(sp.sin(a * u[i]) + b, (i, 0, n - 1))
pairs = array([a * u[i] ** 2, sp.exp(b * u[i])], (i, 0, n - 1))
WEIGHTS = np.array([[1.0, -2, 0], [0.5, 3, 4]])


def sines(p, u):
    return np.sin(p[0] * u) + p[1]


MODELS = {
    "residuals": (
        array(a * sp.exp(-b * u[i]) - i, (i, 0, n - 1)),
        lambda p, u: p[0] * np.exp(-p[1] * u) - np.arange(len(u)),
    ),
    "stencil": (
        array(a * (u[i - 1] - 2 * u[i] + u[i + 1]) ** 2, (i, 1, n - 2)),
        lambda p, u: p[0] * np.diff(u, 2) ** 2,
    ),
    "entry axes": (pairs, lambda p, u: np.c_[p[0] * u**2, np.exp(p[1] * u)]),
    "two limits": (
        array(a * u[i] * u[j] ** b, (i, 0, n - 1), (j, 2, 4)),
        lambda p, u: p[0] * np.outer(u, u[2:5] ** p[1]),
    ),
    "intermediate": (
        array(squares[i + 1] * squares[i], (i, 0, n - 2)),
        lambda p, u: sines(p, u)[1:] * sines(p, u)[:-1],
    ),
    "in a sum": (
        sp.Sum(pairs[i, 0] * pairs[n - 1 - i, 1], (i, 0, n - 1)),
        lambda p, u: p[0] * u**2 @ np.exp(p[1] * u[::-1]),
    ),
    "any column": (
        sp.Sum(pairs[i, sp.Mod(i, 2)], (i, 0, 3)),
        lambda p, u: p[0] * (u[0] ** 2 + u[2] ** 2) + np.exp(p[1] * u[[1, 3]]).sum(),
    ),
    "from the end": (squares[-1] * squares[-2], lambda p, u: sines(p, u)[-2:].prod()),
    "slice": (squares[1:-1:2], lambda p, u: sines(p, u)[1:-1:2]),
    "extremes": (
        squares.max() * pairs.min(),
        lambda p, u: sines(p, u).max() * min((p[0] * u**2).min(), np.exp(p[1] * u).min()),
    ),
    "inside a sum": (
        sp.Sum(array((u[i] - a * j) ** 2, (j, 0, 3)).min(), (i, 0, n - 1)),
        lambda p, u: ((u[:, None] - p[0] * np.arange(4)) ** 2).min(1).sum(),
    ),
    "sums inside": (
        array(sp.Sum(a * u[j] ** 2, (j, 0, i)), (i, 0, n - 1)),
        lambda p, u: np.cumsum(p[0] * u**2),
    ),
    "constant": (
        array(sp.Sum(array(WEIGHTS)[i, j] * sp.sin(a * u[j]), (j, 0, 2)), (i, 0, 1)),
        lambda p, u: WEIGHTS @ np.sin(p[0] * u[:3]),
    ),
    "listed": (
        array(array([a, b * a, u[0]])[i] * u[i], (i, 0, 2)),
        lambda p, u: [p[0], p[0] * p[1], u[0]] * u[:3],
    ),
    "periodic": (
        array(sp.Piecewise((u[0], sp.Eq(i, n - 1)), (u[i + 1], True)) * u[i] * a, (i, 0, n - 1)),
        lambda p, u: np.roll(u, -1) * u * p[0],
    ),
    "solve": (
        array(list(symad.solve([[a, u[i]], [1, -b]], [1, u[i]])), (i, 0, n - 1)),
        lambda p, u: np.array([np.linalg.solve([[p[0], v], [1, -p[1]]], [1, v]) for v in u]),
    ),
    "SymPy's own": (ArrayComprehension(a * u[i] ** 2, (i, 1, 3)), lambda p, u: p[0] * u[1:4] ** 2),
}


@pytest.mark.parametrize("name", MODELS)
def test_values_and_derivatives(name):
    model, by_numpy = MODELS[name]
    f = Function([[a, b], u], model)
    for length in (5, 11, 300):
        data = np.resize(U, length) + np.linspace(0, 0.1, length)
        assert_close(f(P, data), by_numpy(P, data))
    assert_derivatives(f, (P, U), [0, 1])


@pytest.mark.parametrize("name", MODELS)
def test_every_back_end_and_closed_form_agrees(name, build):  # noqa: F811
    f = Function([[a, b], u], MODELS[name][0])
    for g in (f, f.jacobian()):
        assert_same_everywhere(g, (P, U))
        assert_closed_forms(g, (P, U))
    whole = symad.join(f, f.jacobian(), f.jacobian(u))
    assert_agrees(build(whole.source("c")), whole, P, U)
    if f.results[0].entries is None:
        assert_closed_forms(f.jacobian(u), (P, U))


def test_a_length_from_an_argument():
    f = Function([x, m], array(x**i, (i, 1, m)))
    assert f(2, 3).tolist() == [2, 4, 8]
    assert f(2, 1).tolist() == [2]
    assert f(2, -4).shape == (0,)
    assert f.diff(x)(np.arange(100.0), 2).tolist() == [[1] * 100, list(range(0, 200, 2))]
    assert f(np.ones(100), np.full(100, 2)).shape == (2, 100)
    assert f.vjp(x)(2, [1, 1], 2).tolist() == [5]
    with pytest.raises(ValueError, match="lengths of u and the result disagree"):
        f.vjp(x)(2, [1, 1, 1], 2)
    with pytest.raises(ValueError, match="m decides the length"):
        f(2, [1, 2])
    with pytest.raises(ValueError, match="not a whole number"):
        f(2, 1.5)
    with pytest.raises(ValueError, match="do not fit in memory"):
        f(2, 2**50)
    with pytest.raises(ValueError, match="do not fit in memory"):
        Function([x, m], array(x * i * j, (i, 1, m), (j, 1, m)).max())(2, 2**32)


def test_an_empty_array():
    f = Function([a, u], array(a * u[i + 2], (i, 0, n - 3)))
    assert f(1, [1.0]).shape == (0,)
    assert f.jacobian(u, sparse=True)(1, [1.0]).shape == (0, 1)
    assert Function([[a, b], u], squares.max())(P, []) == -np.inf


def test_ties_share_the_slope_and_nan_spreads():
    f = Function([grid], array(grid).max())
    assert f.gradient(grid)([[1, 3], [3, 3]]).tolist() == [[0, 1 / 3], [1 / 3, 1 / 3]]
    assert np.isnan(f([[1, np.nan], [3, 3]]))
    assert np.isnan(f.gradient(grid)([[1, np.nan], [3, 3]])[0, 1])


def test_an_element_that_is_not_read_leaves_no_nan():
    roots = array(sp.sqrt(u[i]), (i, 0, n - 1))
    f = Function([u], sp.Sum(roots[i], (i, 1, n - 1)))
    assert f.gradient(u)([-1, 4, 1]).tolist() == [0, 0.25, 0.5]
    g = Function([u, links], sp.Sum(roots[links[j, 0]], (j, 0, m - 1)))
    assert g.gradient(u)([0, 4, 1], [[1, 0], [1, 0]]).tolist() == [0, 0.5, 0]


def test_a_bad_subscript_names_the_array_and_the_point():
    f = Function([k, u], array(u[i] ** 2, (i, 0, n - 1))[k] + array([1, 2, 3])[k])
    assert_array_equal(f([0, np.nan, 2], [1, 2, 3, 4]), [2, np.nan, 12])
    points = np.zeros(1000)
    points[617] = 3
    for _ in range(2):
        with pytest.raises(IndexError, match=r"constant array of shape \(3,\).*point 617.*k = 3.0"):
            f(points, np.ones(4))
        with pytest.raises(IndexError, match=r"Here k = -1.0 and u has shape \(4,\)"):
            f(-1.0, np.ones(4))
    with pytest.raises(IndexError, match="index of u"):
        Function([u], array(u[i + 1], (i, 0, n - 1)))([1, 2])


def test_patterns_follow_lengths_and_index_data_and_never_values():
    stretched = array(u[i] ** 2, (i, 0, n - 1))
    energy = sp.Sum((stretched[links[j, 0]] - stretched[links[j, 1]]) ** 2, (j, 0, m - 1))
    f = Function([u, links], energy)
    hessian, ends = f.hessian(u, sparse=True), np.array([[0, 1], [1, 3], [3, 1]])
    assert hessian(np.zeros(5), ends).nnz == 7
    for _ in range(2):
        found = hessian(U[:5], ends)
        assert_close(found, f.hessian(u)(U[:5], ends))
        assert_array_equal(dense(found), dense(found).T)
        ends[0, 0] = 4  # in place
    ring = Function([[a, b], u], MODELS["periodic"][0]).jacobian(u, sparse=True)
    assert [ring(P, np.zeros(size)).nnz for size in (5, 9, 5)] == [10, 18, 10]


def test_a_large_sparse_result_has_the_same_bits_on_any_threads():
    f = Function(
        [grid],
        array(
            [grid[i, 0] * grid[i + 1, 1] ** 2, sp.sin(grid[i, 1] * grid[i + 1, 0])], (i, 0, n - 2)
        ),
    )
    curvature = f.vjp(grid).jacobian(grid, sparse=True)
    values, weights = rng.normal(size=(30_000, 2)), rng.normal(size=(29_999, 2))
    found, before = curvature(values, weights), symad.set_num_threads(1)
    alone = curvature(values, weights)
    symad.set_num_threads(before)
    assert_array_equal(found.data, alone.data)
    assert found.shape == (60_000, 60_000) and (found != found.T).nnz == 0
    assert_close(found[:12, :12], dense(curvature(values[:8], weights[:7]))[:12, :12])


def test_sparsity_where_no_data_decide_it():
    fixed = sp.IndexedBase("fixed", shape=(4,))
    f = Function([fixed, u], array(fixed[i] * fixed[i + 1] * u[0], (i, 0, 2)))
    assert (
        f.jacobian(fixed).sparsity.toarray().tolist()
        == (np.eye(3, 4) + np.eye(3, 4, 1) > 0).tolist()
    )
    with pytest.raises(NotImplementedError, match="depends on the data"):
        _ = f.jacobian(u).sparsity


def test_functions_take_and_give_arrays():
    smooth = Function([a, u], array(a * (u[i] + u[i + 1]) ** 2, (i, 0, n - 2)))
    twice = smooth(b, smooth(a, w))
    f = Function([[a, b], w], twice)
    assert_close(f(P, U), smooth(P[1], smooth(P[0], U)))
    assert_derivatives(f, (P, U), [0, 1])
    assert_same_everywhere(f, (P, U))
    assert f.jacobian(w, sparse=True)(P, U).nnz == 27
    slopes = Function([a, u], sp.Sum(sp.sin(a * u[i]), (i, 0, n - 1))).gradient(u)
    g = Function([[a, b], w], slopes(b, twice)[-1] + smooth(a, [1, 2, 3]).max())
    assert_close(g(P, U), P[1] * np.cos(P[1] * f(P, U)[-1]) + 25 * P[0])
    assert_derivatives(g, ([0.1, 0.2], U), [0, 1])


def test_a_call_checks_the_lengths_that_its_callee_declares():
    other = sp.IndexedBase("other", shape=(m,))
    for model in (sp.Sum(u[i] * w[i], (i, 0, n - 1)), array(u[i] * w[i], (i, 0, n - 1))):
        f = Function([u, other], Function([u, w], model)(u, other))
        assert np.sum(f([1, 2], [3, 4])) == 11
        with pytest.raises(ValueError, match="lengths in a call"):
            f([1, 2], [3, 4, 5])


@pytest.mark.parametrize("key", [np.s_[1:10], np.s_[-10:], np.s_[:3], np.s_[9:-9:-2], np.s_[::-1]])
def test_slices_stop_at_the_ends(key):
    f = Function([[a, b], u], squares[key])
    for length in (2, 5, 11):
        assert_close(f(P, U[:length]), sines(P, U[:length])[key])


def test_variables_by_a_symbolic_subscript():
    vector, loose = sp.MatrixSymbol("v", 3, 1), sp.IndexedBase("c")
    f = Function([vector, [loose[0], loose[1]]], array(vector[i + 1, 0] * loose[i], (i, 0, 1)))
    assert f.jacobian()([1, 2, 3], [5, 7]).tolist() == [[0, 5, 0, 2, 0], [0, 0, 7, 0, 3]]


def test_complex_entries():
    z = sp.Symbol("z", complex=True)
    f = Function([z, u], array(sp.exp(sp.I * z * u[i]) * array([1j, 2])[1], (i, 0, n - 1)))
    assert_close(f.diff(z)(1 + 2j, U), 2j * U * np.exp(1j * (1 + 2j) * U))
    assert_close(f.jacobian(u, sparse=True)(2j, U), np.diag(-4 * np.exp(-2 * U)).astype(complex))


def test_a_constant_is_copied():
    values = np.arange(3.0)
    constant = array(values)
    values[:] = 7
    assert Function([], constant)().tolist() == [0, 1, 2]


def test_sympy_leaves_bound_symbols_alone():
    inner = array(sp.Piecewise((x * i, i > 1), (0, True)), (i, 0, 3))
    assert Function([x], sp.Sum(inner[i], (i, 0, 3)))(2) == 10
    assert inner[j].free_symbols == {x, j}
    assert Function([i], inner[3].subs(x, i))(5) == 15
    assert inner[i].subs({i: 2, x: 4}).evalf() == 8.0
    assignments, results = sp.cse([inner[2] + x * i, inner[3] * x * i])
    assert Function([x, i], results, assignments)(2, 7).tolist() == [18, 84]
    assert Function([x], sp.diff(inner[3] ** 2, x))(2) == 36


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: array(x, (i, 0)), "index, first, last"),
        (lambda: array(x, (i, 0, sp.oo)), "finite whole"),
        (lambda: array(x, (i, 0, 2.5)), "finite whole"),
        (lambda: array(x, (i + 1, 0, 2)), "not a variable"),
        (lambda: array(x, (i, 0, 3), (j, 0, i)), "differ in length"),
        (lambda: array([[1, 2], [3]]), "ragged"),
        (lambda: array(["1"]), "needs numbers"),
        (lambda: array([1, 2])[2], "outside"),
        (lambda: array([1, 2])[0.5], "whole number"),
        (lambda: array([1, 2])[0, 0], "2 subscripts"),
        (lambda: 2 * squares, "no arithmetic"),
        (lambda: array([[a, 1], [2]], (i, 0, 1)), "ragged"),
        (lambda: [*squares], "cannot be unpacked"),
        (lambda: Function([[a, b], u], [squares, a]), "is an array"),
        (lambda: symad.solve([[1, 2]], [1]), "square"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(symad.SymadError, match=message):
        make()


@pytest.mark.parametrize(
    "whole",
    [
        squares,
        pairs,
        array(a**3 * i * u[j], (i, 1, 2), (j, 0, n - 1)),
        array([[a], [a * a]]),
        array(sp.Sum(a**3 * u[i] * j, (i, 0, n - 1)) * sp.Sum(a * u[i], (i, 0, j)), (j, 0, 3)),
        array(WEIGHTS),
        symad.scan([x, b], [a * b + u[i], sp.sin(x * b)], [a, 1], (i, 0, n - 1)),
    ],
    ids=str,
)
def test_diff_and_simplify_take_a_whole_array(whole):
    f = Function([a, b, u], whole)
    assert_close(Function([a, b, u], symad.diff(whole, a, 2))(*P, U), f.diff(a, 2)(*P, U))
    assert_close(Function([a, b, u], symad.simplify(whole))(*P, U), f(*P, U))


def test_the_derivative_of_an_array_keeps_its_limits_and_its_index_is_no_variable():
    assert symad.diff(array(a * a * i, (i, 1, n)), a) == array(2 * a * i, (i, 1, n))
    assert symad.diff(array(a * i, (i, 1, n)), i) == array(0, (i, 1, n))
    with pytest.raises(TypeError, match="one variable at a time"):
        symad.diff(squares, sp.Matrix([a, b]))


@pytest.mark.parametrize("tiny", [0.0, 1e-200, -1e-310])
def test_a_power_series_has_its_coefficients_as_derivatives_at_a_tiny_point(tiny):
    series = Function([x, u], sp.Sum(u[i] * x**i, (i, 0, n - 1)))
    assert_close([series.diff(x, order)(tiny, U) for order in (1, 2, 3)], U[1:4] * [1, 2, 6])
    assert_close(series.hessian([x, u])(tiny, U)[0, :3], [2 * U[2], 0, 1])
