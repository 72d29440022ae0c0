"""Recurrences, against plain Python loops and differences."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp
from citizens import (
    assert_close,
    assert_closed_forms,
    assert_derivatives,
    assert_same_everywhere,
    derived,
)
from numpy.testing import assert_array_equal
from test_c_source import assert_agrees, build  # noqa: F401

import symad
from symad import Function, array, scan
from symad.codegen.program.liveness import pruned

a, b, c, v, x, y = sp.symbols("a b c v x y")
i, j, k, n = sp.symbols("i j k n", integer=True)
r = sp.IndexedBase("r", shape=(n,))
EACH = (i, 0, n - 1)
P, R = [0.3, 0.6, 0.2], np.random.default_rng(0).uniform(0.5, 1.5, 9)


def rows(start, step, data):
    found = [start]
    for number, value in enumerate(data):
        found.append(step(found[-1], number, value))
    return np.array(found)


variance = scan(v, c + a * r[i] ** 2 + b * v, c / (1 - b), EACH)
swing = scan([x, y], [x + a * y, y - b * sp.sin(x) * r[i] / (i + 1)], [c, 1], EACH)
halved = scan(x, b * x + a / 10, 9 * r[0], (i, 1, 12), until=x < 1)
X, A = sp.MatrixSymbol("X", 2, 2), sp.Matrix([[a, b], [c, a]])


def variances(p, r):
    return rows(p[2] / (1 - p[1]), lambda v, _, r: p[2] + p[0] * r**2 + p[1] * v, r)


def swings(p, r):
    return rows(
        [p[2], 1], lambda s, i, r: [s[0] + p[0] * s[1], s[1] - p[1] * np.sin(s[0]) * r / (i + 1)], r
    )


def halves(p, r):
    return rows(9 * r[0], lambda x, *_: x if x < 1 else p[1] * x + p[0] / 10, range(12))


MODELS = {
    "rows": (variance, variances),
    "last row": (swing[-1], lambda p, r: swings(p, r)[-1]),
    "rows of a list": (swing, swings),
    "likelihood": (
        sp.Sum(sp.log(variance[i]) + r[i] ** 2 / variance[i], EACH),
        lambda p, r: np.sum(np.log(h := variances(p, r)[:-1]) + r**2 / h),
    ),
    "later rows": (
        sp.Sum(swing[i + 1, 1] * swing[i, 0], EACH) + swing[2, 0],
        lambda p, r: (s := swings(p, r))[1:, 1] @ s[:-1, 0] + s[2, 0],
    ),
    "any row": (
        sp.Sum(variance[sp.floor(3 * r[i])] ** 2, EACH),
        lambda p, r: np.sum(variances(p, r)[(3 * r).astype(int)] ** 2),
    ),
    "until": (halved, halves),
    "after until": (
        halved[-1] * sp.Sum(halved[i] ** 2, (i, 2, 10)),
        lambda p, r: halves(p, r)[-1] * np.sum(halves(p, r)[2:11] ** 2),
    ),
    "branches": (
        scan(v, sp.Piecewise((sp.sqrt(v - 1) * a, v > 1), (v + b * r[i], True)), c, EACH)[-1],
        lambda p, r: rows(
            p[2], lambda v, _, r: (v - 1) ** 0.5 * p[0] if v > 1 else v + p[1] * r, r
        )[-1],
    ),
    "nested": (
        scan(v, scan(x, sp.sin(x * a) + v * b, r[i], (j, 0, i))[-1], c, (i, 0, 3))[-1],
        lambda p, r: rows(
            p[2],
            lambda v, i, r: rows(r, lambda x, *_: np.sin(x * p[0]) + v * p[1], range(i + 1))[-1],
            r[:4],
        )[-1],
    ),
    "shooting": (
        array(scan(x, x - a * x**2, r[i], (j, 1, 4))[-1] - r[i + 1], (i, 0, n - 2)),
        lambda p, r: rows(r[:-1], lambda x, *_: x - p[0] * x**2, range(4))[-1] - r[1:],
    ),
    "of a scan": (
        scan(x, b * x + variance[n - i], 0, EACH).max(),
        lambda p, r: rows(0, lambda x, _, h: p[1] * x + h, variances(p, r)[:0:-1]).max(),
    ),
    "sum inside": (
        scan(v, sp.Sum(sp.sin(v * r[j]), (j, 0, n - 1)) * a / n + b, c, (i, 0, 2)),
        lambda p, r: rows(p[2], lambda v, *_: np.sin(v * r).mean() * p[0] + p[1], range(3)),
    ),
    "matrix": (
        scan(X, A * X * r[i], sp.eye(2), (i, 0, 2))[-1],
        lambda p, r: np.linalg.matrix_power([[p[0], p[1]], [p[2], p[0]]], 3) * r[:3].prod(),
    ),
    "one matrix for all rounds": (
        scan([x, y], symad.solve(A + sp.eye(2), [x + r[i], y * y]), [1, 1], (i, 0, 2))[-1],
        lambda p, r: rows(
            [1, 1],
            lambda s, _, r: np.linalg.solve(
                [[p[0] + 1, p[1]], [p[2], p[0] + 1]], [s[0] + r, s[1] ** 2]
            ),
            r[:3],
        )[-1],
    ),
    "solve inside": (
        scan([x, y], symad.solve(A + sp.eye(2) * r[i], [x, y * y]), [1, 1], (i, 0, 2))[-1],
        lambda p, r: rows(
            [1, 1],
            lambda s, _, r: np.linalg.solve(
                [[p[0] + r, p[1]], [p[2], p[0] + r]], [s[0], s[1] ** 2]
            ),
            r[:3],
        )[-1],
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_values_and_derivatives(name):
    model, by_python = MODELS[name]
    f = Function([[a, b, c], r], model)
    for data in (R, np.resize(R, 200)):
        assert_close(f(P, data), by_python(P, data))
    assert_derivatives(f, (P, R), [0, 1])


@pytest.mark.parametrize("name", MODELS)
def test_every_back_end_and_closed_form_agrees(name, build):  # noqa: F811
    f = Function([[a, b, c], r], MODELS[name][0])
    for g in (f, f.jacobian()):
        assert_same_everywhere(g, (P, R))
        assert_closed_forms(g, (P, R))
    whole = symad.join(f, f.jacobian(), f.jacobian(r))
    assert_agrees(build(whole.source("c")), whole, P, R)
    assert_closed_forms(Function(f.args, f.jacobian(r)(*f.args)), (P, R))


def test_no_rounds():
    assert Function([[a, b, c], r], variance)(P, []).tolist() == [0.5]
    f = Function([x, k], scan(v, v * x, x, (i, 1, k)))
    assert [f.diff(x)(3, steps).tolist() for steps in (-2, 0, 2)] == [[1], [1], [1, 6, 27]]


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_rows_after_the_last_in_use_leave_no_nan(mode):
    f = Function([[a, b]], scan(v, a * sp.sqrt(v) - b, 4, (i, 0, 9))[1])
    assert derived(f, "jacobian", None, mode)([1, 5]).tolist() == [2, -1]


def test_each_point_stops_by_itself():
    root = scan(v, (v + x / v) / 2, x, (i, 1, 10**6), until=abs(v * v - x) < 1e-13 * x)[-1]
    f, points = Function(x, root), np.geomspace(1e-9, 1e9, 200)
    assert_close(f(points) / np.sqrt(points), np.ones(200))
    assert_close(f.diff(x)(points) * np.sqrt(points), np.full(200, 0.5), 1e-9)


def test_a_state_may_become_complex_or_be_a_function_of_time():
    turned = Function([a], scan(v, v * sp.exp(sp.I * a), 1, (i, 1, 5))[-1])
    assert_close(turned.diff(a)(0.1), 5j * np.exp(0.5j))
    q = sp.Function("q")(y)
    rate = q.diff(y)
    fall = scan([q, rate], {q: q + rate, rate: rate - a}, [0, 0], (i, 1, 3))
    assert Function([a], fall[-1])(1).tolist() == [-3, -3]


def test_the_state_and_the_index_may_also_be_arguments():
    f = Function([x, i], scan(x, x * 2 + i, x, (i, 1, 2))[-1] + i)
    assert f(10, 0.5) == 44.5


def test_a_row_out_of_range():
    for rows_of in (variance, halved):
        f = Function([k, [a, b, c], r], rows_of[k])
        assert np.isnan(f(np.nan, P, R))
        assert np.isnan(f.diff(a)(np.nan, P, R)) and np.isnan(f.gradient(a)(np.nan, P, R))
        for row in (-1, 13, 0.5):
            with pytest.raises(IndexError, match="the scan of"):
                f(row, P, R)
    with pytest.raises(IndexError, match="index of r"):
        Function([r], scan(v, v + r[i], 0, (i, 0, n))[-1])(R)


def test_the_derivative_is_a_recurrence_that_reads_well():
    f = Function([a, r], scan(v, a * v + r[i], 0, EACH)[-1])
    assert (
        str(f.diff(a).expr)
        == "scan([v, dv_da], [a*v + r[i], a*dv_da + v], [0, 0], (i, 0, n - 1))[-1, 1]"
    )


def test_a_second_derivative_is_one_recurrence():
    f = Function([a], sp.log(scan(v, a * v + 1, 0, (i, 0, 9))[-1]))
    (_, only), *_ = f.diff(a, 2).steps[0]
    assert list(map(str, only.states)) == ["v", "dv_da", "ddv_da_da"]
    assert str(f.diff(a, 2).steps).count("scan") == 1


def allocations(f):
    """Return how many arrays of run-time size a kernel makes outside all its loops."""
    program = pruned(f.caller.lowered.program)
    sizes = (
        program.code[s][-1]
        for s in program.body
        if type(s) is int and program.code[s][0] == "allocate"
    )
    return sum(program.code[size] != ("int", program.known_int(size)) for size in sizes)


def test_no_history_where_forward_mode_serves_and_else_at_most_twice():
    last = Function([[a, b, c], r], swing[-1, 0])
    assert allocations(symad.join(last, last.gradient(), last.hessian())) == 0
    every = Function([[a, b, c], r], sp.Sum(swing[i, 0] * swing[i + 1, 1], EACH))
    assert 0 < allocations(every.gradient(r)) <= 2 * 2


@pytest.mark.parametrize("count", [3, 8, 11, 19])
@pytest.mark.parametrize("bend", [sp.tanh, sp.sqrt, sp.Abs])
def test_directions_on_the_lanes(count, bend):
    p = sp.symbols(f"p:{count}")
    update = [
        bend(x + y * sum(q * sp.sin(r[i] * j) ** 2 for j, q in enumerate(p[1:], 1))),
        y / (1 + x * x) + sp.exp(-x * y),
    ]
    states = scan([x, y], update, [p[0], 1], EACH)
    point = np.linspace(0.1, 1, count)
    for output in (states[-1], states):
        f = Function([p, r], output)
        slopes = derived(f, "jacobian", None, "forward")
        assert slopes.built.graph.twins or bend is not sp.tanh or count < 8
        value, found = symad.join(f, slopes)(point, R)
        assert_array_equal(value, f(point, R))
        assert_close(found, derived(f, "jacobian", None, "reverse")(point, R))
        assert_same_everywhere(f.jacobian(), (point, R))


def test_an_infinite_slope_stays_in_its_own_lane():
    p = sp.symbols("p:8")
    update = sp.sqrt(v) * sp.sin(v + 1) * sp.cos(v) * sp.exp(-v) + sum(
        q * r[i] ** j for j, q in enumerate(p[1:])
    )
    f = Function([p, r], scan(v, update, p[0], EACH)[-1])
    found = derived(f, "jacobian", None, "forward")([0] + [0.1] * 7, R)
    assert np.isfinite(found).tolist() == [False] + [True] * 7


def test_an_array_of_parameters_takes_linear_time():
    m = sp.Symbol("m", integer=True)
    p = sp.IndexedBase("p", shape=(m,))
    path = scan(v, sp.tanh(a * v + sp.Sum(p[j] * r[i] ** j, (j, 0, m - 1))), 0, EACH)
    misfit = Function([a, p, r], array(path[i] - r[i], EACH))
    loss = Function([a, p, r], sp.Sum((path[i] - r[i]) ** 2, EACH))
    for f in (misfit, loss):
        assert_derivatives(f, (0.5, P, R), [1])
    assert_close(
        misfit.jacobian([a, p])(0.5, P, R),
        derived(misfit, "jacobian", [a, p], "reverse")(0.5, P, R),
    )
    # In quadratic time, these would take many minutes.
    long = np.resize(R, 300_000)
    assert_close(misfit.jacobian(p)(0.5, P, long)[:9], misfit.jacobian(p)(0.5, P, R))
    assert np.isfinite(loss.hessian(p)(0.5, P, long)).all()


def test_the_last_row_of_a_call_needs_no_history():
    f = Function([[a, b, c], r], swing)
    last = Function([[a, b, c], r], f([a, b, c], r)[-1])
    assert allocations(symad.join(last, last.jacobian())) == 0
    assert_array_equal(last(P, R), f(P, R)[-1])


def test_an_early_stop_leaves_the_pattern_as_it_is():
    f = Function([a, r], scan(v, a * v + r[i], 0, EACH, until=v > 3))
    band = f.jacobian(r, sparse=True)
    assert band(1, R).nnz == band(1, R / 100).nnz == 45
    assert_close(band(1, R), f.jacobian(r)(1, R))


def test_a_slice_keeps_the_only_row():
    late = scan([x, y], [x + r[i], x], [r[0], 0], (i, 2, n - 1))
    assert Function([r], late[:, 0])([3]).tolist() == [3]
    assert Function([r], late[-1, 0]).check([3]).ok


def test_a_new_length_compiles_nothing():
    f = Function([[a, b, c], r], MODELS["likelihood"][0]).gradient().compile()
    for length in (3, 5000, 40):
        assert_array_equal(f(P, np.ones(length)), f(P, [1.0] * length))
    assert len(f.caller._executables) == len(f.caller.usual._code) == 1


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: scan([x, y], [x], [0, 0], EACH), "update of a scan has 1 entry"),
        (lambda: scan([x, y], [x, y], 0, EACH), "start of a scan has 1 entry"),
        (lambda: scan([x, x], [x, x], [0, 0], EACH), "binds x twice"),
        (lambda: scan(2 * x, x, 0, EACH), "not a variable"),
        (lambda: scan([], [], [], EACH), "empty"),
        (lambda: scan([r[0], r[1]], [r[i], 0], [0, 0], EACH), "cannot choose"),
        (lambda: scan(x, {x: 1, y: 2}, 0, EACH), "not a state"),
        (lambda: scan(sp.MatrixSymbol("M", 2, 3), sp.ones(3, 2), sp.ones(2, 3), EACH), "shape"),
        (lambda: scan(x, x, 0, 10), "index, first, last"),
        (lambda: Function([], scan(x, x + y, 0, (i, 0, 1))), "not arguments: y"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(symad.SymadError, match=message):
        make()


def test_a_derivative_never_runs_labelled_data_in_another_order():
    other = sp.IndexedBase("other", shape=(n,))
    f = Function([r, other], scan(v, v * r[i] + other[i], 0, EACH)[-1])
    first, second = pd.Series([2, 3, 5], list("abc")), pd.Series([1, 1, 1], list("cba"))
    assert f.gradient(r)(first, second).to_dict() == {"a": 0, "b": 5, "c": 4}
    with pytest.raises(ValueError, match="different orders"):
        f.gradient(other)(first, second)
