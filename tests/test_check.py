"""The comparison itself, on definitions made by hand and results that are known exactly."""

import math

import numpy as np
import pytest
import scipy.sparse
import sympy as sp

from symad.check import Report, compare
from symad.definition import Argument, Derived, Joined, Model, Output
from symad.errors import CheckError

x, y = sp.symbols("x y")
z = sp.Symbol("z", complex=True)
i, n = sp.symbols("i n", integer=True)
a, g = sp.IndexedBase("a", shape=(n,)), sp.IndexedBase("g", shape=(n,))
w = sp.IndexedBase("w", shape=(3,))


def argument(item):
    if isinstance(item, sp.IndexedBase):
        return Argument(item.name, tuple(item.shape), array=item)
    return Argument(str(item), (), (item,))


def model(items, output, steps=()):
    entries = tuple(output) if isinstance(output, list) else (output,)
    shape = (len(output),) if isinstance(output, list) else ()
    return Model(tuple(map(argument, items)), steps, (Output(shape, entries),), False)


def derive(parent, kind, *wrt, seed=None, **options):
    arguments = parent.arguments + ((seed,) if seed else ())
    return Derived(arguments, parent, kind, wrt, kind == "wirtinger", seed, **options)


def check(definition, point, *results, rtol=1e-9, atol=0):
    results = [r if scipy.sparse.issparse(r) else np.asarray(r) for r in results]
    return compare(definition, [np.asarray(p) * 1.0 for p in point], {}, results, rtol, atol)


def test_a_right_answer_passes():
    report = check(derive(model([x, y], x**2 * y), "hessian", x, y), [3, 4], [[8, 6], [6, 0]])
    assert report and (report.entries, report.verified, report.unverified) == (4, 4, 0)
    assert str(report).startswith("ok: all 4 entries") and repr(report).startswith("<Report ok")


def test_the_worst_entry_is_named():
    f = model([x, y], [x, x**2 * y])
    both = Joined(f.arguments, (f, derive(f, "hessian", x, y)))
    wrong = [[[0, 0], [0, 0]], [[8.001, 7], [6, 0]]]
    with pytest.raises(CheckError) as caught:
        check(both, [3, 4], [3, 36], wrong)
    assert str(caught.value).startswith(
        "at entry [1, 0, 1] of result 1 (the derivative by x, then by y), "
        "the kernel gives 7.0 and dual numbers give 6.0. It is the worst of 2 "
    )


def test_tolerances():
    assert check(model([x], x), [1], 1 + 1e-10).max_error == pytest.approx(1e-10)
    assert check(model([x], x), [1], 1.01, rtol=0.1)
    assert check(model([x], x), [1e-20], 0, atol=1e-12)
    with pytest.raises(CheckError):
        check(model([x], x), [1e-20], 0)


@pytest.mark.parametrize(
    "expr, at, value",
    [
        ((1 - sp.cos(x)) / x**2, 1e-9, 0.5),
        ((1 - sp.cos(x)) / x**2, 1e-150, 0.5),
        ((sp.exp(x) - 1) / x, 1e-300, 1),
        (sp.log(1 + sp.exp(x)), 1e6, 1e6),
        (sp.exp(x) / (1 + sp.exp(x)), 800, 1),
        (sp.exp(x - 1000.0), 1001, math.e),
    ],
)
def test_mpmath_decides_what_doubles_cannot(expr, at, value):
    assert check(model([x], expr), [at], value)
    for wrong in (2 * value, math.nan, math.inf):
        with pytest.raises(CheckError):
            check(model([x], expr), [at], wrong)


def test_infinities():
    root = derive(model([x], sp.sqrt(x)), "diff", x)
    assert check(root, [0], math.inf)
    assert check(model([x], 1 / x), [-0.0], -math.inf)
    assert check(model([x], sp.exp(sp.exp(sp.exp(x)))), [800], math.inf)
    assert check(root, [0], math.nan).unverified == 1
    for wrong in (0, -math.inf):
        with pytest.raises(CheckError):
            check(root, [0], wrong)


@pytest.mark.parametrize("kernel", [-0.5, 0, math.nan])
def test_what_duals_cannot_give_is_never_passed(kernel):
    report = check(
        derive(model([x, y], sp.cos(sp.sqrt(x)) + y), "gradient", x, y), [0, 1], [kernel, 1]
    )
    assert not report and (report.verified, report.unverified) == (1, 1)
    assert str(report).startswith("unverified: 1 of 2 entries; at entry [0]")
    merged = Report.merge([check(model([x], x), [1], 1), report])
    assert (merged.ok, merged.entries, merged.verified, merged.note) == (False, 3, 2, report.note)


def test_an_unsupported_function_is_unverified():
    report = check(model([x], sp.mathieus(1, 2, x)), [2], 1.0)
    assert report.unverified == 1 and "mathieus" in str(report)


def test_a_wrong_shape_is_a_fault():
    with pytest.raises(CheckError, match="shape"):
        check(model([x], [x, x]), [1], [[1, 1]])


def test_sparse_results_must_hold_every_non_zero():
    f = derive(model([x, y], [x * y, y]), "jacobian", x, y, sparse=True)
    assert check(f, [2, 3], scipy.sparse.csc_array([[3, 2], [0, 1]])).verified == 4
    for wrong in ([[3, 0], [0, 1]], [[3, 2], [1, 1]]):
        with pytest.raises(CheckError):
            check(f, [2, 3], scipy.sparse.csc_array(wrong))


def test_complex_conventions():
    at, bar, f = 0.5 + 1j, 2 - 3j, model([z], sp.exp(z))
    e, seed = np.exp(at), argument(sp.Dummy(complex=True))
    assert check(derive(f, "gradient", z), [at], [e.conjugate()])
    assert check(derive(f, "gradient", z, convention="jax"), [at], [e])
    assert check(derive(f, "vjp", z, seed=seed), [at, bar], [bar * e.conjugate()])
    assert check(derive(f, "vjp", z, seed=seed, convention="jax"), [at, bar], [bar * e])
    assert check(derive(f, "jvp", z, seed=seed), [at, bar], bar * e)
    assert check(derive(f, "hessian", z), [at], [[e]])
    mixed = derive(model([z], z**2 * sp.conjugate(z)), "wirtinger", z)
    assert check(mixed, [at], [2 * abs(at) ** 2], [at**2])
    with pytest.raises(CheckError, match="result 1"):
        check(mixed, [at], [2 * abs(at) ** 2], [0])


def test_steps_stand_for_their_expressions():
    s, u = sp.symbols("s u")
    f = model([x], sp.Derivative(u, x) + s, steps=((s, x**2), (u, s * x)))
    assert check(derive(f, "diff", x, x), [5], 8)


@pytest.mark.parametrize("rows", [4, 1000])
def test_derivatives_by_data_arrays(rows):
    rng = np.random.default_rng(0)
    data, groups, weights = rng.random(rows), rng.integers(0, 3, rows), np.array([1.0, 2, 3])
    point, sums = [data, groups, weights], np.bincount(groups, data**2, 3)
    f = model([a, g, w], sp.Sum(a[i] ** 2 * w[g[i]] ** 2, (i, 0, n - 1)))
    by_a = 2 * data * weights[groups] ** 2
    assert check(derive(f, "gradient", a), point, by_a)
    assert check(derive(f, "hessian", w), point, np.diag(2 * sums))
    assert check(derive(f, "gradient", a[n - 1], w), point, [by_a[-1], *(2 * sums * weights)])
    mixed = np.zeros((3, rows))
    mixed[groups, np.arange(rows)] = 4 * data * weights[groups]
    assert check(derive(derive(f, "gradient", w), "jacobian", a), point, mixed)
    seed, v = argument(sp.IndexedBase("v", shape=(n,))), rng.random(rows)
    assert check(derive(derive(f, "gradient", w), "jvp", a, seed=seed), [*point, v], mixed @ v)
    pulled = derive(derive(f, "gradient", a), "vjp", w, seed=seed)
    assert check(pulled, [*point, v], mixed @ v)
    by_a[2] += 1
    with pytest.raises(CheckError, match=r"by a\[2\]"):
        check(derive(f, "gradient", a), point, by_a)


def test_many_single_elements():
    f = model([a], sp.Sum(a[i] ** 2, (i, 0, n - 1)))
    picked = [7, *range(0, 3000, 2), 7]
    data = np.linspace(0, 1, 3000)
    assert check(derive(f, "gradient", *(a[k] for k in picked)), [data], 2 * data[picked])


def test_a_million_rows():
    data = np.random.default_rng(1).normal(size=10**6)
    f = derive(model([x, y, a], sp.Sum(y * (a[i] - x) ** 2, (i, 0, n - 1))), "hessian", x, y)
    mixed = -2 * (data - 1).sum()
    assert check(f, [1, 2, data], [[4e6, mixed], [mixed, 0]])
    with pytest.raises(CheckError, match="by y, then by y"):
        check(f, [1, 2, data], [[4e6, mixed], [mixed, 1e-8]])
