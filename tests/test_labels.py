"""pandas and xarray values are paired by label, on every route."""

import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

import symad
from symad import Function, lambdify, solvers

pd, xr = pytest.importorskip("pandas"), pytest.importorskip("xarray")

x, y, t, a, b = sp.symbols("x y t a b")
i, j, n, m = sp.symbols("i j n m", integer=True)
D, G = sp.IndexedBase("D", shape=(n,)), sp.IndexedBase("G", shape=(n,))
P, Q = sp.IndexedBase("P"), sp.IndexedBase("Q")
A, B, w = sp.MatrixSymbol("A", 2, 2), sp.MatrixSymbol("B", 2, 2), sp.MatrixSymbol("w", 2, 1)
u = pd.Series([1.0, 2, 4], index=list("qpr"), name="u")
v = pd.Series([10.0, 30, 70], index=list("rqp"), name="v")
frame = pd.DataFrame([[1.0, 2], [3, 5]], index=list("pq"), columns=list("rs"))
grid = xr.DataArray(frame, dims=("row", "column"), name="grid")
MINUS, DOT = Function([x, y], x - y), Function([D, G], sp.Sum(D[i] * G[i], (i, 0, n - 1)))
levels = pd.MultiIndex.from_product([["p", "q"], [1, 2]], names=["k", "l"])
stacked = pd.Series([1.0, 2, 4, 8], levels)


def assert_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, xr.DataArray):
        xr.testing.assert_equal(found, expected)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(found, expected, check_dtype=False)
    else:
        pd.testing.assert_frame_equal(found, expected, check_dtype=False)


BATCHES = {
    "same": (u, u * 2),
    "reordered": (u, v),
    "overlapping": (u[:2], v[:2]),
    "one row": (u[:1], v),
    "number": (2, u),
    "plain": (u, np.arange(3)),
    "integers": (u.astype(int), v),
    "repeated alike": (u.iloc[[0, 0, 1]], 2 * u.iloc[[0, 0, 1]]),
    "levels": (stacked, stacked[::-1] ** 2),
    "frames": (frame, frame.iloc[::-1, ::-1] ** 2),
    "frame and series": (frame, frame.loc["q"][::-1]),
    "empty": (u[:0], v[:0]),
    "transposed": (grid, grid.T**2),
    "crossed": (grid[:, 0].drop_vars("column"), grid[1].drop_vars("row")),
    "first dimension": (grid, grid[::-1, 0].drop_vars("column")),
    "common labels": (u.to_xarray(), v[:2].to_xarray()),
    "other coordinates": (grid.assign_coords(z=("row", [7, 8]), run=1), grid[::-1] ** 2),
    "clashing coordinates": (grid[0], grid[1]),
    "stacked": (grid.stack(k=grid.dims), grid.stack(k=grid.dims)[::-1] ** 2),
    "no coordinates": (xr.DataArray([1, 2], dims="p"), xr.DataArray([3, 5, 9], dims="q")),
}


@pytest.mark.parametrize("make", [Function, lambdify])
@pytest.mark.parametrize("name", BATCHES)
def test_batches_match_the_librarys_arithmetic(make, name):
    (first, second), f = BATCHES[name], make([x, y], x - y)
    for _ in range(2):
        assert_same(f(first, second), first - second)
        f(1.0, 2.0)  # the second round passes through the native entry point
    assert_same(make([[x, y]], x - y)([first, second]), first - second)


def test_each_result_of_a_container_is_labelled():
    assert_same(symad.join(MINUS, MINUS.diff(x))(y=v, x=u)[0], u - v)
    product, (is_less,) = lambdify([x, (t, (y,))], [x * y * t, (x < y / 10,)])(u, (1j, (v,)))
    assert_same(product, 1j * u * v)
    assert is_less.to_dict() == {"p": True, "q": True, "r": False}


def test_a_result_that_cannot_be_labelled_follows_the_first_value():
    assert Function([x, y], [x, y])(u, v).tolist() == [[1, 2, 4], [30, 70, 10]]
    out = np.empty(3)
    assert MINUS(u, v, out=out) is out
    assert out.tolist() == [-29, -68, -6]
    assert MINUS(u, np.zeros((2, 1))).tolist() == [[1, 2, 4]] * 2


def test_xarray_names_a_results_own_axes():
    found = Function([x, y], [x, x * y])(grid, grid.T)
    assert found.dims == ("axis_0", "row", "column")
    assert_same(found[1], grid * grid)


@pytest.mark.parametrize("make", [Function, lambdify])
@pytest.mark.parametrize("convert", [lambda value: value, xr.DataArray])
def test_a_vector_is_matched_to_its_variables_by_name(make, convert):
    f = make([[x, y]], x - y)
    assert f(convert(pd.Series({"y": 10, "other": 5, "x": 1}))) == -9
    assert f(convert(pd.Series([1, 10]))) == f(convert(pd.Series({"p": 1, "q": 10}))) == -9
    table = pd.DataFrame({"y": [10, 20], "x": [1, 2]}, index=[7, 3])
    for value in (table, table.T):
        assert pd.Series(f(convert(value))).tolist() == [-9, -18]


def test_symbols_are_labels_too():
    assert Function([[x, y]], x - y)(pd.Series({y: 10, x: 1})) == -9


def test_derivatives_by_a_named_vector():
    f, point = Function([[x, y]], x * y**2), pd.Series({"y": 3, "x": 1})
    assert f.gradient()(point).to_dict() == {"x": 9, "y": 6}
    assert f.hessian([y, x])(point).loc["y"].to_dict() == {"y": 2, "x": 6}
    assert f.hessian()(point.to_xarray()).sel(index="y", index_="y") == 2
    tangent = pd.Series({"y": 100, "x": 1})
    assert f.jvp()([1, 3], tangent) == f.jvp([y, x])(point, tangent[::-1]) == 609
    assert f.gradient().vjp()([1, 3], tangent).tolist() == [600, 206]


def test_vectors_and_matrices_that_share_labels():
    weights = pd.Series({"p": 1.0, "q": 10})
    covariance = pd.DataFrame([[2.0, 1], [1, 3]], index=list("qp"), columns=list("qp"))
    for make in (Function, lambdify):
        found = make([w, A], sp.Trace(w.T * A * w))(weights, covariance)
        assert found == weights @ covariance @ weights


@pytest.mark.parametrize("convert", [lambda value: value, pd.Series.to_xarray])
@pytest.mark.parametrize(
    "f",
    [
        DOT,
        lambdify([D, G], sp.Sum(D[i] * G[i], (i, 0, n - 1))),
        Function([P, Q], sp.Sum(P[i] * Q[i], (i, 0, 2))),
        Function([P, Q], sum(P[k] * Q[k] for k in range(3))),
        Function([P, Q], DOT(P, Q)),
    ],
    ids=["length", "lambdify", "subscript", "numbers", "call"],
)
def test_data_arrays_that_go_together(f, convert):
    assert f(convert(u), convert(v)) == u @ v


def test_independent_data_arrays_keep_their_own_labels():
    H = sp.IndexedBase("H", shape=(m,))
    f = Function([D, H], sp.Sum(i * D[i], (i, 0, n - 1)) + sp.Sum(i * H[i], (i, 0, m - 1)))
    assert (f(u, v), f(u, v[1:])) == (180, 80)


def test_a_table_times_a_vector():
    f = Function([P, Q], sp.Sum(P[i, j] * Q[j] * (i + 1), (i, 0, 1), (j, 0, 1)))
    assert f(frame, pd.Series({"s": 10, "r": 1})) == 21 + 2 * 53


def test_a_derivative_by_a_data_array_has_its_labels():
    assert_same(DOT.gradient(G)(u, v), u.reindex(v.index).rename(None))
    assert DOT.gradient(D).jacobian(G, sparse=True)(u, u).toarray().tolist() == np.eye(3).tolist()
    assert DOT.diff(G[0])(u, v) == u["r"]


def test_check_and_dual_numbers(monkeypatch):
    from symad import checking

    assert symad.dual.evaluate(x - y, {(x, y): pd.Series({"y": 10, "x": 1})}) == -9
    assert symad.dual.evaluate(sp.Sum(D[i] * G[i], (i, 0, n - 1)), {D: u, G: v}) == u @ v
    assert MINUS.check(u, y=v).ok and DOT.gradient(G).check(u, v).ok
    monkeypatch.setattr(checking, "check", lambda definition, caller, f, point, *rest: point)
    assert_allclose(MINUS.check(u, v), [u.sort_index(), v.sort_index()])


LINE = Function([t, a, b], a * t + b)
ts = pd.Series([0.0, 1, 2, 4], index=list("pqrs"))
ys, sigma = pd.Series([1.0, 2, 6, 7], ts.index), pd.Series([1.0, 2, 3, 9], ts.index)


@pytest.mark.parametrize("convert", [lambda value: value, pd.Series.to_xarray])
def test_fits_pair_their_data(convert):
    expected = np.polyfit(ts, ys, 1, w=1 / sigma)
    xdata, ydata, scale = convert(ts), convert(ys[::-1]), convert(sigma.iloc[[1, 0, 3, 2]])
    assert_allclose(solvers.curve_fit(LINE, xdata, ydata, sigma=scale)[0], expected)
    residual = Function([a, b, t, y], a * t + b - y)
    found = solvers.least_squares(residual, [0, 0], (xdata, ydata), weights=1 / scale)
    assert_allclose(found.x, expected)


def test_a_labelled_covariance():
    covariance = pd.DataFrame(np.diag(sigma**2) + 0.5, ts.index, ts.index)
    expected = solvers.curve_fit(LINE, ts.values, ys.values, sigma=covariance.values)[0]
    found = solvers.curve_fit(LINE, ts, ys[::-1], sigma=covariance.iloc[[1, 0, 3, 2]])[0]
    assert_allclose(found, expected)


def test_starts_bounds_and_args_go_by_name():
    start = pd.Series({"y": -3.0, "x": 1.0})
    assert_allclose(solvers.root(Function([x, y], [x**2 - 4, y**2 - 1]), start).x, [2, -1])
    path = solvers.solve_ivp(Function([t, [x, y], [a, b]], [a, b]), (0, 1), start,
                             args=(pd.Series({"b": 10, "a": 1}),))  # fmt: skip
    assert_allclose(path.y[:, -1], [2, 7])
    bounds = -np.inf, pd.Series({"y": 0, "x": 2})
    found = solvers.least_squares(Function([x, y], [x - 5, y - 5]), start, bounds=bounds)
    assert_allclose(found.x, [2, 0], atol=1e-6)
    distance = Function([D, G], sp.Sum((D[i] - G[i]) ** 2, (i, 0, n - 1)))
    assert_allclose(solvers.minimize(distance, u, (v,)).x, v[u.index])


REFUSALS = [
    ("some are repeated", lambda: MINUS(u.iloc[[0, 0, 1]], v)),
    ("their levels are", lambda: MINUS(stacked, stacked.swaplevel())),
    ("cannot be aligned", lambda: MINUS(xr.DataArray([1, 2]), xr.DataArray([1, 2, 3]))),
    ("t has an unlabelled", lambda: Function([x, y, t], x * y * t)(u, v, [1, 2, 3])),
    ("no names for its axes", lambda: Function([x, y, t], x * y * t)(grid, grid.T, np.eye(2))),
    ("to_xarray", lambda: MINUS(u, u.to_xarray())),
    ("is a Dataset", lambda: MINUS(grid.to_dataset(), 1)),
    ("x and y differ", lambda: Function([x, y], [x, y])(u, v[:2])),
    ("x and y differ", lambda: MINUS(u[:2], v[:2], out=np.empty(2))),
    ("do not name each", lambda: Function([[x, y]], x)(pd.Series({"y": 1, "X": 2}))),
    ("D and G differ", lambda: DOT(u, v.rename({"p": "s"}))),
    ("runs along both", lambda: symad.join(DOT.gradient(D), DOT.gradient(G))(u, v)),
    ("different names", lambda: DOT(grid[0], grid[:, 0])),
    ("Transpose it", lambda: Function([A, B], A - B)(grid, grid.T)),
    ("Transpose it", lambda: Function([[x, y], t], x * t)(grid, grid[:, 0])),
    ("would lose its labels", lambda: lambdify([[[x, y], [a, b]]], x)(grid)),
    ("not its positions", lambda: lambdify(P, P[0])(pd.Series([1, 2], index=[1, 0]))),
    ("ydata and t differ", lambda: solvers.curve_fit(LINE, ts[:3], ys[1:])),
    ("sigma has an unlabelled", lambda: solvers.curve_fit(LINE, ts, ys[::-1], sigma=sigma.values)),
]


@pytest.mark.parametrize(("words", "call"), REFUSALS, ids=[words for words, _ in REFUSALS])
def test_what_cannot_be_paired_is_refused(words, call):
    with pytest.raises(symad.SymadError, match=words):
        call()


def test_no_library_is_imported():
    code = (
        "import sys, sympy, symad; x = sympy.Symbol('x')\n"
        "symad.Function(x, x)(range(3)), symad.lambdify(x, x)([[1]])\n"
        "sys.exit(bool({'pandas', 'xarray', 'pint', 'astropy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_arrays_pair_their_data_and_keep_the_labels_that_they_run_along():
    first, second = pd.Series({"a": 1, "b": 2, "c": 3}), pd.Series({"c": 30, "b": 20, "a": 10})
    state, rows, name = sp.Symbol("state"), (i, 0, 2), sp.IndexedBase("name")
    totals = symad.scan(state, state + P[i], 0, rows)
    for f in (
        Function([P, Q], symad.array(totals[i + 1] + Q[i], rows)),
        Function([P, Q], symad.array(name[i + 1] + Q[i], rows), [(name, totals)]),
        Function([P, Q], symad.array(Function([P], totals[1:])(P)[i] + Q[i], rows)),
    ):
        assert f(first, second).to_dict() == {"a": 11, "b": 23, "c": 36}
    assert Function([P, Q], symad.interp(1.5, P, Q))(first, second) == 15
    weighted = Function([P], symad.array(P[i] ** 2, rows)).vjp(P)
    assert weighted(first, second).to_dict() == {"a": 20, "b": 80, "c": 180}


def test_an_array_of_another_length_has_no_labels():
    steps = Function([D], symad.array(D[i + 1] - D[i], (i, 0, n - 2)))
    for data in (pd.Series([1, 4, 9]), xr.DataArray([1, 4, 9], dims="time")):
        assert type(steps(data)) is np.ndarray


def test_two_arrays_with_one_index_symbol_are_not_paired():
    f = Function([P, Q], symad.array(P[i], (i, 0, 1)).max() + symad.array(Q[i], (i, 0, 1)).max())
    assert f(pd.Series({"a": 1, "b": 2}), pd.Series({"c": 30, "d": 20})) == 32
