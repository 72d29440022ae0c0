"""Sums and products over data arrays."""

import math

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import symad
from symad.codegen import executable

n, m, i, j = sp.symbols("n m i j", integer=True)
a, b = sp.symbols("a b")
A, B, G = (sp.IndexedBase(name, shape=(n,)) for name in "ABG")
w, X = sp.IndexedBase("w", shape=(m,)), sp.IndexedBase("X", shape=(n, m))
ROWS, COLUMNS = (i, 0, n - 1), (j, 0, m - 1)
rng = np.random.default_rng(0)


def total(body, *limits):
    return sp.Sum(body, *(limits or [ROWS]))


@pytest.fixture(scope="module")
def gaussian():
    return symad.Function([a, b, A], total((A[i] - a) ** 2 / (2 * b**2) + sp.log(b)))


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 9, 2049, 100_003])
def test_likelihood_and_its_derivatives(gaussian, rows):
    data = rng.normal(size=rows)
    r = data - 0.3
    assert gaussian(0.3, 1.5, data) == pytest.approx((r**2).sum() / 4.5 + rows * math.log(1.5))
    assert_allclose(
        gaussian.gradient()(0.3, 1.5, data), [-r.sum() / 2.25, rows / 1.5 - r @ r / 1.5**3]
    )


def test_a_new_length_compiles_nothing(gaussian, monkeypatch):
    gaussian(0.0, 1.0, np.ones(5))
    monkeypatch.setattr(executable, "Code", None)
    assert [gaussian(0.0, 1.0, np.ones(k)) for k in (1, 50_000)] == [0.5, 25_000]


def test_bits_do_not_depend_on_threads_and_error_is_near_pairwise():
    data, group = rng.uniform(size=2_000_003), rng.integers(0, 5, 2_000_003)
    f = symad.Function([w, A, G], total(A[i] * w[G[i]]))
    both, found = symad.join(f, f.gradient(w)), []
    for threads in (1, 2, 7):
        symad.set_num_threads(threads)
        found.append(np.hstack(both(np.ones(5), data, group)))
    symad.set_num_threads(None)
    assert_array_equal(found[1:], [found[0]] * 2)
    assert_allclose(found[0], [math.fsum(data), *np.bincount(group, data)], rtol=1e-13)
    assert found[0][0] == pytest.approx(math.fsum(data), rel=1e-15)


MODELS = {
    "differences": total((A[i + 1] - a * A[i] ** 2) ** 2, (i, 0, n - 2)),
    "gather": total((w[G[i]] * a - A[i]) ** 2),
    "regression": total(sp.log(1 + sp.exp(a * total(X[i, j] * w[j], COLUMNS))) * A[i]),
    "triangular": total(sp.sin(A[i] - a * A[j]), (j, i + 1, n - 1), ROWS),
    "lower": total(A[i] * total(sp.cos(A[j] * a), (j, 0, i))),
    "of a sum": sp.log(total(sp.exp(a * A[i]))) * w[0],
    "centred": total((A[i] * a - total(A[j], (j, 0, n - 1)) / n) ** 4),
    "log of nested": sp.log(total(total(X[i, j] * w[j] * a, COLUMNS) ** 2)),
    "product": sp.Product(a - A[i], ROWS),
    "guarded": total(sp.Piecewise((sp.sqrt(a + 9) * A[i - 1] * A[i], i > 0), (w[0], True))),
    "complex": sp.Abs(total(sp.exp(sp.I * a * A[i]) * w[G[i]])) ** 2,
}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_every_derivative_checks_out(model):
    point = (
        0.7,
        rng.normal(size=11),
        rng.normal(size=3),
        rng.normal(size=(11, 3)),
        np.arange(11) % 3,
    )
    f = symad.Function([a, A, w, X, G], model)
    parts = f, f.hessian(), f.gradient(A), f.gradient(X), f.hessian([a, w]), f.gradient([w[1], a])
    everything = symad.join(*parts)
    assert everything.check(*point).ok
    assert [np.shape(r) for r in everything(*point)] == [(), (1, 1), (11,), (11, 3), (4, 4), (2,)]
    products = symad.join(f.gradient(A).jvp(A), f.gradient(A).jvp(A).diff(a))
    assert products.check(*point[:2], rng.normal(size=11), *point[2:]).ok
    assert f.gradient(A).vjp(A).check(*point[:2], rng.normal(size=11), *point[2:]).ok
    assert_allclose(f.hessian(A, sparse=True)(*point).toarray(), f.hessian(A)(*point), atol=1e-9)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "product"])
def test_closed_forms_and_steps_compute_the_same(name):
    point = 0.7, rng.normal(size=5), rng.normal(size=3), rng.normal(size=(5, 3)), np.arange(5) % 3
    f = symad.Function([a, A, w, X, G], MODELS[name])
    g = f.diff(a)
    assignments, (result,) = g.steps
    assert g.expr.has(sp.Sum) and "Sum" in str(g)
    assert symad.Function(g.args, g.expr)(*point) == pytest.approx(g(*point))
    assert symad.Function(g.args, result, steps=assignments)(*point) == pytest.approx(g(*point))
    entry = symad.Function([sp.Symbol("k", integer=True), *f.args], f.gradient(A).expr)
    assert_allclose(entry(range(5), *point), f.gradient(A)(*point), atol=1e-12)


def test_product_with_zero_factors():
    f = symad.Function([a, A], sp.Product(a - A[i], ROWS))
    both = symad.join(f, f.diff(a), f.diff(a, 2))
    assert both(2, [1, 2, 5]) == (0, -3, -4)
    assert both(2, [2, 2, 5]) == (0, 0, -6)
    assert both(2, [2, 2, 2]) == (0, 0, 0)


def test_log_sum_exp_over_data_does_not_overflow():
    f = symad.Function([A], sp.log(total(sp.exp(A[i]))))
    assert f([800, 799]) == pytest.approx(800.3132616875182)
    assert_allclose(f.gradient(A)([-800, -801]), [0.7310585786300049, 0.2689414213699951])


@pytest.mark.parametrize("dtype", ["f8", "f4", "f2", ">f8", "i8", "i4", "u1", "?"])
def test_data_of_any_type_and_stride(dtype):
    f = symad.Function([X], total(X[i, j] * (i + 2 * j), COLUMNS, ROWS))
    data = rng.integers(0, 100, (20, 6)).astype(dtype)
    for view in (data, data.T, data[::-2, ::3], np.broadcast_to(data[0], (9, 6))):
        rows, columns = np.indices(view.shape)
        assert f(view) == (view.astype(float) * (rows + 2 * columns)).sum()


def test_parameters_are_batched_and_data_is_not():
    f = symad.Function([a, A], total(a * A[i] ** 2))
    assert_array_equal(f([[1, 2], [3, 4]], [1, 2]), [[5, 10], [15, 20]])
    assert_array_equal(f.gradient(A)([1, 10], [1, 2, 3]), [[2, 20], [4, 40], [6, 60]])


def test_a_limit_may_be_an_argument():
    f = symad.Function([a, n], sp.Sum(a**i / sp.factorial(i), (i, 0, n)))
    assert_allclose(f.diff(a)(0.5, [0, 1, 2, 30]), [0, 1, 1.5, math.exp(0.5)])
    with pytest.raises(symad.SymadError, match="whole number"):
        f(0.5, 2.5)


def test_an_index_that_is_nan_gives_nan():
    assert math.isnan(symad.Function([w, G], total(w[G[i]]))([1, 2, 3], [0, math.nan]))


@pytest.mark.parametrize("group", [[0, 3], [0, -1], [0, 0.5], [0, 1e300]])
def test_an_index_out_of_range_raises(group):
    f = symad.Function([w, G], total(w[G[i]]))
    for g in (f, f.gradient(w)):
        with pytest.raises(IndexError, match="index of w is out of range"):
            g([1, 2, 3], group)


def test_a_derivative_by_an_element_past_the_end_raises():
    with pytest.raises(IndexError, match="out of range"):
        symad.Function([A], total(A[i] ** 3)).diff(A[7])(np.ones(4))


def test_a_branch_in_an_inner_sum():
    inner = sp.Piecewise((A[j], j <= i), (0, True))
    with pytest.raises(symad.SymadError, match="moving its condition outwards"):
        symad.Function([A], total(total(inner, (j, 0, n - 1)) ** 2))
    below = symad.Function([A, i, j], inner)
    f = symad.Function([A], total(total(below(A, i, j), (j, 0, n - 1)) ** 2))
    assert f([1, 2, 3, 4]) == symad.Function([A], f.expr)([1, 2, 3, 4]) == 146


def test_an_idx_and_a_length_that_is_passed_too():
    k = sp.Idx("k", 4)
    assert symad.Function(a, sp.Sum(a**k, (k, 0, 3)))(2) == 15
    assert symad.Function([A, n], total(A[i]))([1, 2, 4], 3) == 7


def test_an_inclusive_limit_past_the_end_raises():
    with pytest.raises(IndexError, match="n - 1"):
        symad.Function([A], total(A[i], (i, 0, n)))(np.ones(8))


def test_lengths_that_disagree_raise():
    with pytest.raises(ValueError, match=r"B has shape \(3,\).*n = 2"):
        symad.Function([A, B], total(A[i] * B[i]))([1, 2], [1, 2, 3])


def test_complex_data():
    Z, z = sp.IndexedBase("Z", shape=(n,), complex=True), sp.Symbol("z", complex=True)
    data = rng.normal(size=19) + 1j * rng.normal(size=19)
    f = symad.Function([z, Z], total(sp.Abs(Z[i] - z) ** 2))
    assert_allclose(f.gradient(Z)(1j, data), 2 * (data - 1j))
    assert symad.Function([z, Z], sp.Product(z - Z[i], ROWS)).jacobian().check(1j, data).ok


@pytest.mark.parametrize("length", [0, 1, 7, 31, 32, 33, 2047, 2049, 4100, 70_001])
def test_every_length_has_the_same_bits_in_each_tier(length):
    p, k, size = sp.Symbol("p"), *sp.symbols("k size", integer=True)
    data, w = sp.IndexedBase("data", shape=(size,)), sp.IndexedBase("w", shape=(2,))
    values, weights = np.random.default_rng(length).random(length), np.array([0.5, 2.0])
    f = symad.Function([p, data, w], sp.Sum(sp.sin(p * data[k]) * w[1] + w[0], (k, 0, size - 1)))
    slopes = f.gradient(w)(0.3, values, weights)
    np.testing.assert_allclose(slopes, [length, np.sin(0.3 * values).sum()], rtol=1e-13)
    first = f(0.3, values, weights)
    assert first == pytest.approx(slopes @ weights, rel=1e-13)
    assert set(f.compile()(np.full(70, 0.3), values, weights)) == {f(0.3, values, weights), first}
    assert f(0.3, values, weights) == first


def test_whole_powers_in_an_inner_sum_keep_their_digits():
    j, last = sp.symbols("j last", integer=True)
    t = sp.IndexedBase("t", shape=(n,))
    top = sp.Sum(t[i] ** j * sp.KroneckerDelta(j, last), (j, 0, last))
    f = symad.Function([t, last], symad.array(top, (i, 0, n - 1)))
    bases = np.array([0, -1, 1.01, -0.993, 1e-3, 1.0001])
    for exponent in (0, 1, 700, 1024, 5001):
        assert_allclose(f(bases, exponent), bases**exponent, rtol=7e-16, atol=1e-300)
