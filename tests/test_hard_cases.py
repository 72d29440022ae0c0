"""Inputs at the edge of a rule, where a result could be silently wrong."""

import gc
import weakref

import numpy as np
import pytest
import sympy as sp
import sympy.stats
from numpy.testing import assert_allclose

import symad
from symad import Function, solvers

x, a, b, c = sp.symbols("x a b c")
i, j, n = sp.symbols("i j n", integer=True)
D = sp.IndexedBase("D", shape=(n,))


@pytest.mark.parametrize("subscript", [i + a, i + a - 3, 2 * i + a, 12 - i - a, i * a])
@pytest.mark.parametrize("lag", [0.3 / 0.1, 3 + 4e-16, 1e300, np.inf])
def test_a_subscript_is_whole_or_refused(subscript, lag):
    f = Function([a, D], sp.Sum(D[subscript], (i, 5, 9)))
    rows = [int(subscript.subs({i: k, a: 3})) for k in range(5, 10)]
    for g in (f, f.gradient(D), f.gradient(D).compile()):
        assert np.sum(g(3, np.ones(40))) == 5
        for lags in (lag, np.array([3] * 20 + [lag])):
            with pytest.raises(IndexError, match="not a whole number"):
                g(lags, np.ones(40))
    assert f(3, np.arange(40.0)) == sum(rows)


@pytest.mark.parametrize(
    "inside", [a * (b + c * sp.exp(x)), a * (b + c * (1 + a * (b + sp.cosh(x)) ** 2))]
)
@pytest.mark.parametrize(
    "outer",
    [
        lambda u: sp.exp(-u),
        sp.tanh,
        sp.erf,
        sp.erfc,
        sp.sech,
        sp.coth,
        lambda u: 1 / (1 + sp.exp(u)),
    ],
)
def test_an_underflowed_slope_outruns_an_overflow_at_any_depth(outer, inside):
    f = Function([x, a, b, c], outer(inside))
    assert f.diff(x)(800, 1, 1, 1) == 0 and not f.gradient()(800, 1, 1, 1).any()


@pytest.mark.parametrize(("power", "curvature"), [(2, 2), (3, 0), (2.5, 0), (1.5, np.inf)])
def test_curvature_of_a_power_of_abs_at_zero(power, curvature):
    f = Function([x, a], sp.Abs(x) ** a)
    assert f.diff(x, 2)(0, power) == f.hessian([x])(0, power)[0, 0] == curvature


@pytest.mark.parametrize("kink", [sp.Max(0, D[i] - x), sp.Min(1, D[i] * x), sp.Abs(D[i] - x)])
def test_a_kink_keeps_a_nan_in_its_slope(kink):
    f = Function([x, D], sp.Sum(kink, (i, 0, n - 1)))
    assert np.isnan([f.diff(x)(0.5, [1, np.nan]), *f.gradient()(0.5, [1, np.nan])]).all()


def test_a_condition_that_sympy_moved_out_of_its_sum_is_refused():
    positive = sp.Sum(sp.Piecewise((D[i], D[i] > 0), (0, True)), (i, 0, n - 1))
    with pytest.raises(symad.SymadError, match="Piecewise"):
        Function([D], sp.Sum((D[i] - positive / n) ** 2, (i, 0, n - 1)))
    inner = Function([D], positive)(D)
    assert Function([D], sp.Sum((D[i] - inner / n) ** 2, (i, 0, n - 1)))(
        [1, -2, 3]
    ) == pytest.approx(14)


def test_a_reversed_sum_is_empty_on_every_route():
    g = Function([x, n], sp.Sum(x * i, (i, 5, n)))
    assert g(x, 1).doit() == 0
    assert g(1, 1) == Function(x, g(x, 1))(1) == Function([x, n], g.expr)(1, 1) == 0


def test_a_sparse_pattern_does_not_depend_on_values():
    f = Function([D], sp.Sum(D[i] ** 2 * D[i + 1] ** 2, (i, 0, n - 2)))
    for g in (f.hessian(D, sparse=True), f.gradient(D).jacobian(D, sparse=True)):
        assert g(np.zeros(5)).nnz == g(np.ones(5)).nnz == 13


def test_a_fit_with_a_zero_dose():
    dose = np.array([0, 0.1, 0.3, 1, 3, 10])
    model = Function([x, a, b], 1 / (1 + sp.exp(a * (b - sp.log(x)))))
    found, _ = solvers.curve_fit(model, dose, dose / (dose + 1.2), p0=[2, 1])
    assert_allclose(found, [1, np.log(1.2)], rtol=1e-6)


def test_a_division_by_a_constant_is_a_true_division():
    assert Function(x, sp.log(x, 2))(8) == 3


def test_a_multivariate_normal_density():
    v, mean, cov = (sp.MatrixSymbol(name, 2, k) for name, k in [("v", 1), ("m", 1), ("S", 2)])
    density = sympy.stats.density(sympy.stats.MultivariateNormal("X", mean, cov))(v)
    assert_allclose(
        Function([v, mean, cov], density)([1, 0], [0, 0], np.eye(2)), np.exp(-0.5) / (2 * np.pi)
    )


def test_a_softmax_has_a_graph_of_linear_size():
    def size(count):
        v = sp.symbols(f"v:{count}")
        total = sp.Add(*map(sp.exp, v))
        graph = Function([v], [sp.exp(u) / total for u in v]).built.graph
        return sum(len(operands) for _, operands, _ in graph.nodes)

    assert size(200) < 4.2 * size(50)


def test_the_collector_is_left_as_it_was():
    class Cycle:
        pass

    cycle = Cycle()
    cycle.me, reference, frozen = cycle, weakref.ref(cycle), gc.get_freeze_count()
    v = sp.symbols("v:1000")
    Function([v], sp.Add(*(sp.sin(p * q) ** 4 for p, q in zip(v, v[1:], strict=False)))).hessian(
        sparse=True
    )(np.ones(1000))
    del cycle
    gc.collect()
    assert reference() is None and gc.isenabled() and gc.get_freeze_count() == frozen


@pytest.mark.parametrize("at", [0.3, 0.1 + 0.2, 0.3 + 1e-14, 0.3 - 1e-9, -2.5])
def test_curvature_of_a_product_near_a_zero_factor(at):
    f = Function([x, D], sp.Product(x - D[i], (i, 0, n - 1)))
    expected = np.polyval(np.polyder(np.poly([0.3, -2, -3]), 2), at)
    assert_allclose([f.diff(x, 2)(at, [0.3, -2, -3]), *f.hessian()(at, [0.3, -2, -3])[0]], expected)


def test_a_branch_that_no_term_takes_leaves_no_nan():
    term = sp.Piecewise((sp.sqrt(a) * D[i], D[i] > 5), (b * D[i], True))
    f = Function([a, b, D], sp.Sum(term, (i, 0, n - 1)))
    assert f.gradient()(-1, 1, [1, 2]).tolist() == [0, 3]
    assert not f.hessian()(-1, 1, [1, 2]).any()


def test_nested_sums_are_not_all_written_out():
    k = sp.Symbol("k", integer=True)
    f = Function(x, sp.Sum(sp.sin(x * i + j * k), (k, 1, 300), (j, 1, 300), (i, 1, 100)))
    assert len(f.built.graph.nodes) < 10_000
    angles = np.outer(np.arange(1, 301), np.arange(1, 301)).ravel()
    assert_allclose(f(0.1), sum(np.sin(0.1 * m + angles).sum() for m in range(1, 101)))


def test_an_empty_product_of_zeros_has_no_curvature():
    f = Function([a, D], sp.Product(D[0] ** 2, (j, 1, a)) * D[1] ** 2)
    assert f.hessian(D)(0, [0, 3]).tolist() == [[0, 0], [0, 2]]
