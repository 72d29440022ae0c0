"""`check` on long recurrences and arrays: it verifies, catches faults, and says what it cannot."""

import numpy as np
import pytest
import sympy as sp

import symad
from symad import CheckError, Function
from symad.check import compare, witness

a, b, w, x, v = sp.symbols("a b w x v")
i, j, n = sp.symbols("i j n", integer=True)
r = sp.IndexedBase("r", shape=(n,))
ROWS = (i, 0, n - 1)


def noise(size):
    return np.random.default_rng(size).normal(size=size)


def judge(f, point, result):
    """Check `result` as if the kernel of `f` had given it."""
    return compare(f.definition, [np.asarray(x, float) for x in point], {}, [result], 1e-9, 0)


def assert_only_the_kernel_is_right(f, *point):
    assert f.check(*point).ok
    wrong = f(*point).copy()
    entries = wrong.data if hasattr(wrong, "tocoo") else wrong.reshape(-1)
    entries[np.flatnonzero(entries)[-1]] *= 1 + 1e-7
    with pytest.raises(CheckError):
        judge(f, point, wrong)


def garch():
    variance = symad.scan(v, w + a * r[i] ** 2 + b * v, w / (1 - a - b), ROWS)
    return Function([[w, a, b], r], sp.Sum(sp.log(variance[i]) + r[i] ** 2 / variance[i], ROWS))


def test_a_likelihood_over_a_recurrence():
    assert_only_the_kernel_is_right(garch().gradient(), [0.1, 0.1, 0.8], noise(600))
    assert_only_the_kernel_is_right(garch().hessian(), [0.1, 0.1, 0.8], noise(100))
    assert_only_the_kernel_is_right(garch().gradient(r), [0.1, 0.1, 0.8], noise(50))


def test_errors_stay_small_in_a_rotation():
    """The radii of balls alone would grow by a factor of 1.4 at each step."""
    turn = [sp.cos(a) * x - sp.sin(a) * v, sp.sin(a) * x + sp.cos(a) * v]
    end = Function([a, b], symad.scan([x, v], turn, [b, 0], (i, 1, 400))[-1])
    assert_only_the_kernel_is_right(end.jacobian(), 0.7, 1.1)


def test_errors_stay_small_in_each_lane():
    rows = symad.scan([x, v], [a * (x - v), a * (x + v)], [j, b], (i, 1, 200))
    assert_only_the_kernel_is_right(
        Function([a, b], symad.array(rows[-1, 0], (j, 1, 40))), 0.705, 1.1
    )


@pytest.mark.parametrize("growth", [3.87, 3.93, 3.99])
def test_chaos_is_ill_conditioned_and_not_wrong(growth):
    orbit = symad.scan([x, v], [a * x * (1 - x), v + sp.Heaviside(x - 0.5)], [b, 0], (i, 1, 200))
    for f in (Function([a, b], orbit), Function([a, b], orbit[:, 0])):
        # The next start leads to an orbit that is as fair an answer.
        report = judge(f, (growth, 0.3), f(growth, np.nextafter(0.3, 1)))
        assert "ill-conditioned" in report.note and 20 < report.verified < 200


def test_a_fault_is_caught_before_chaos_sets_in():
    f = Function([a, b], symad.scan(x, a * x * (1 - x), b, (i, 1, 300)))
    with pytest.raises(CheckError):
        judge(f, (3.9, 0.3), f(3.9, 0.3 + 1e-8))


def test_a_recurrence_that_is_too_long_is_sampled_or_left(monkeypatch):
    monkeypatch.setattr(witness, "_MOST_OPERATIONS", 20_000)
    f, point = garch().gradient(r), ([0.1, 0.1, 0.8], noise(300))
    report = f.check(*point)
    assert (report.entries, report.verified) == (300, 8) and "300 steps is too long" in report.note
    with pytest.raises(CheckError):
        judge(f, point, f(*point) * (1 + 1e-7))
    report = f.check(point[0], noise(100_000))
    assert report.verified == 0 and "100,000 steps is too long" in report.note


def test_sparse_derivatives_of_collocation_constraints():
    X = sp.IndexedBase("X", shape=(n + 1, 2))
    middle = [(X[i, k] + X[i + 1, k]) / 2 for k in (0, 1)]
    rates = [middle[1], r[i] - sp.sin(middle[0])]
    defects = symad.array([X[i + 1, k] - X[i, k] - w * rates[k] for k in (0, 1)], ROWS)
    g, point = Function([X, r, w], defects), (noise(1002).reshape(-1, 2), noise(500), 0.1)
    assert_only_the_kernel_is_right(g.jacobian([X, r, w], sparse=True), *point)
    lagrangian = g.vjp([X, r]).jacobian([X, r], sparse=True)
    assert_only_the_kernel_is_right(lagrangian, *point[:2], noise(1000).reshape(-1, 2), 0.1)


def test_a_batch_of_tables():
    f = Function([x, r], symad.interp(x, symad.array(i**2 / 10, ROWS), r))
    points = np.r_[-1, 0, 0.4, 0.9, 1.3, 2.5, 9]
    for own in (f, f.jacobian([x, r]), f.hessian([x, r])):
        assert own.check(points, noise(6)).ok


@pytest.mark.parametrize("until", [None, abs(x**3 - a) < 1e-13])
def test_what_a_converged_iteration_forgets_is_no_fault(until):
    """The slope by the start is all rounding error, of states that any kernel must round."""
    root = symad.scan(x, x - (x**3 - a) / (3 * x**2), b, (i, 1, 60), until=until)
    slopes = Function([a, b], root[-1]).gradient()
    assert slopes.check([2, 8.85], 0.11).ok
    with pytest.raises(CheckError):
        judge(slopes, (2, 0.11), slopes(2, 0.11) + [0, 1e-12])
