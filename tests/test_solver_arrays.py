"""The solvers on Functions with array results, and with data arrays as their unknowns."""

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
import sympy as sp

import symad
from symad import Function, solvers

a, b, t, v, T = sp.symbols("a b t v T")
i, j, n = sp.symbols("i j n", integer=True)
times, seen, u = (sp.IndexedBase(name, shape=(n,)) for name in ("times", "seen", "u"))
X = sp.IndexedBase("X", shape=(n + 1, 2))
ROWS = (i, 0, n - 1)
TIMES = np.linspace(0, 2, 30)
SEEN = 3 * np.exp(-1.5 * TIMES)


def decay_misfit():
    return Function([a, b, times, seen], symad.array(a * sp.exp(-b * times[i]) - seen[i], ROWS))


@pytest.mark.parametrize("sparse", [None, True])
def test_an_array_of_residuals_of_any_length(sparse):
    misfit = decay_misfit()
    for count in (30, 7):
        data = TIMES[:count], SEEN[:count]
        found = solvers.least_squares(misfit, [1, 1], data, weights=1 / data[1], sparse=sparse)
        assert found.unknowns == pytest.approx((3, 1.5)) and found.jac.shape == (count, 2)
        assert scipy.sparse.issparse(found.jac) == bool(sparse)


def test_weights_go_with_the_rows_that_have_their_labels():
    noisy, weights = SEEN + np.sin(9 * TIMES) / 9, 1 + TIMES
    plain = solvers.least_squares(decay_misfit(), [1, 1], (TIMES, noisy), weights=weights)
    data = pd.Series(TIMES), pd.Series(noisy)
    found = solvers.least_squares(decay_misfit(), [1, 1], data, weights=pd.Series(weights)[::-1])
    assert found.x == pytest.approx(plain.x)


def test_residuals_with_two_axes_and_a_batch():
    rows = symad.array([a * times[i] - t, b - t], ROWS)
    found = solvers.least_squares(Function([[a, b], times, t], rows), [0, 0], ([1, 1], [1, 2, 6]))
    assert found.x == pytest.approx([3, 3]) and found.fun.shape == (12,)


def test_a_fit_of_a_recurrence():
    path = symad.scan(v, b * v + u[i], a, ROWS)
    inputs = np.cos(np.arange(20))
    model = Function([u, a, b], path[1:])
    best, covariance = solvers.curve_fit(model, inputs, model(inputs, 2, 0.5), [1, 0.1], sigma=0.1)
    assert best == pytest.approx([2, 0.5]) and covariance.shape == (2, 2)


def test_complex_unknowns_and_residuals():
    z, W = sp.Symbol("z", complex=True), sp.IndexedBase("W", shape=(n,), complex=True)
    wave = symad.array(z * sp.exp(sp.I * b * times[i]) - W[i], ROWS)
    data = TIMES, (2 - 1j) * np.exp(1.25j * TIMES)
    for sparse in (False, True):
        found = solvers.least_squares(Function([z, b, times, W], wave), [1, 1], data, sparse=sparse)
        assert found.unknowns == pytest.approx((2 - 1j, 1.25))
    roots = Function([W, seen], symad.array(W[i] ** 2 + seen[i], ROWS))
    assert solvers.root(roots, [1 + 1j, 1 - 1j], ([4, 9],)).x == pytest.approx([2j, -3j])


def test_a_large_banded_fit_is_sparse_by_itself():
    smooth = symad.array([u[i] - seen[i], (u[i] - u[i - 1]) / 9], (i, 1, n - 1))
    f = Function([u, seen], smooth)
    found = solvers.least_squares(f, np.zeros(800), (np.ones(800),))
    assert scipy.sparse.issparse(found.jac) and found.x == pytest.approx(1, abs=1e-4)
    assert isinstance(solvers.least_squares(f, np.zeros(8), (np.ones(8),)).jac, np.ndarray)


def test_the_roots_of_an_array_of_equations():
    Y = sp.IndexedBase("Y", shape=(n, 2))
    f = Function([Y, seen], symad.array([sp.Eq(Y[i, 0] ** 2, seen[i]), Y[i, 1] - Y[i, 0]], ROWS))
    for start in (np.ones((3, 2)), [[1, 1]] * 3, np.ones(6)):
        (found,) = solvers.root(f, start, ([1, 4, 9],)).unknowns
        assert found == pytest.approx(np.array([[1, 1], [2, 2], [3, 3]]))


@pytest.mark.parametrize("method", ["BFGS", "trust-exact", "trust-ncg", "trust-constr"])
def test_a_minimum_over_arrays_and_variables(method):
    bowl = sp.Sum((X[i, 0] - seen[i]) ** 2 + (X[i + 1, 1] - T) ** 2, ROWS) + (T - 2) ** 2
    bowl += X[n, 0] ** 2 + X[0, 1] ** 2
    expected = np.array([[5, 0], [6, 2], [0, 2]])
    for start in ([np.ones((3, 2)), 0], np.ones(7)):
        found = solvers.minimize(Function([X, T, seen], bowl), start, ([5, 6],), method)
        assert found.unknowns[0] == pytest.approx(expected, abs=1e-4)
    lone = solvers.minimize(Function([X, T, seen], bowl), np.ones((3, 2)), (2, [5, 6]), method)
    assert lone.x == pytest.approx(expected.ravel(), abs=1e-4)


def control_problem():
    """Push a unit mass from rest at 0 to rest at 1 in unit time. The least effort is 12."""
    step = [
        sp.Eq(X[i + 1, 0], X[i, 0] + (X[i, 1] + X[i + 1, 1]) / (2 * n)),
        sp.Eq(X[i + 1, 1], X[i, 1] + u[i] / n),
    ]
    ends = [sp.Eq(X[0, 0], 0), sp.Eq(X[0, 1], 0), sp.Eq(X[n, 0], 1), sp.Eq(X[n, 1], 0)]
    constraints = [Function([X, u], symad.array(step, ROWS)), Function([X, u], ends)]
    return Function([X, u], sp.Sum(u[i] ** 2, ROWS) / n), constraints


@pytest.mark.parametrize(("method", "nodes"), [("trust-constr", 60), ("SLSQP", 10)])
def test_optimal_control(method, nodes):
    effort, constraints = control_problem()
    start = np.zeros((nodes + 1, 2)), np.zeros(nodes)
    found = solvers.minimize(effort, start, method=method, constraints=constraints)
    assert found.fun == pytest.approx(12 / (1 - nodes**-2), rel=1e-5)
    assert found.unknowns[0][-1] == pytest.approx([1, 0], abs=1e-6)
    assert method == "SLSQP" or all(map(scipy.sparse.issparse, found.jac))


def test_bounds_for_each_argument():
    effort, constraints = control_problem()
    start, bounds = (np.zeros((11, 2)), np.zeros(10)), [(None, [np.inf, 1.4]), (-5, 5)]
    path, push = solvers.minimize(effort, start, bounds=bounds, constraints=constraints).unknowns
    assert (path[:, 1].max(), abs(push).max()) == pytest.approx((1.4, 5))


def test_a_constraint_serves_scipy_directly_with_its_hessian():
    g = Function([X, T], symad.array([X[i, 0] * X[i + 1, 1], T**2], ROWS))
    for sparse in (False, True):
        constraint, x = solvers.NonlinearConstraint(g, 0, 1, sparse=sparse), np.arange(5.0)
        assert constraint.fun(x).tolist() == [0, 16]
        rows, second = constraint.jac(x), constraint.hess(x, np.array([7.0, 10]))
        assert (rows @ np.ones(5)).tolist() == [3, 8]
        assert (second @ np.ones(5)).tolist() == [7, 0, 0, 7, 20]


def test_an_array_of_equations_and_inequalities():
    Y = sp.IndexedBase("Y", shape=(n, 2))
    f = Function([Y], sp.Sum(Y[i, 0] ** 2 + (Y[i, 1] - 1) ** 2, ROWS))
    mixed = Function([Y], symad.array([sp.Eq(Y[i, 0], i), Y[i, 1] >= i], ROWS))
    found = solvers.minimize(f, np.zeros((3, 2)), method="trust-constr", constraints=mixed)
    assert found.x == pytest.approx([0, 1, 1, 1, 2, 2], abs=1e-2)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_method_of_lines(sparse):
    ring = symad.array(u[(i + 1) % n] - 2 * u[i] + u[(i - 1) % n], ROWS)
    wave = np.cos(np.arange(12) * np.pi / 6)
    path = solvers.solve_ivp(Function([t, u], ring), (0, 1), wave, "BDF", sparse=sparse, rtol=1e-8)
    assert path.y[:, -1] == pytest.approx(wave * np.exp(3**0.5 - 2), abs=1e-5)


def test_mistakes_are_named():
    P, Q = sp.IndexedBase("P"), sp.IndexedBase("Q")
    with pytest.raises(symad.SymadError, match="one value for each, in its own shape"):
        solvers.minimize(Function([P, Q], P[0] ** 2 + Q[0] ** 2), np.ones(4))
    with pytest.raises(symad.SymadError, match=r"infinite in row 3, by X\[1, 1\]"):
        roots = symad.array(sp.sqrt(X[i, j]), (i, 0, n), (j, 0, 1))
        solvers.least_squares(Function([X], roots), [[1, 1], [1, 0]])
    with pytest.raises(symad.SymadError, match="only true or false"):
        solvers.root(Function([u], symad.array(u[i] > 0, ROWS)), [1.0])
    with pytest.raises(symad.SymadError, match="another order"):
        effort, (steps, _) = control_problem()
        swapped = Function([u, X], steps(X, u))
        turned = solvers.NonlinearConstraint(Function([u, X], symad.array(u)), 0, 1)
        solvers.minimize(effort, (np.zeros((3, 2)), np.zeros(2)), constraints=turned)
    with pytest.raises(symad.SymadError, match="write the relation in this one"):
        solvers.NonlinearConstraint(swapped, 0, 0)
