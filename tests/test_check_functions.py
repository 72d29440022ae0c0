"""`Function.check` from end to end, and duals on calls of Functions."""

import math

import numpy as np
import pytest
import sympy as sp

import symad
from symad.dual import derivative, evaluate

x, y = sp.symbols("x y")


def test_every_kind_of_derivative():
    f = symad.Function([x, y], [sp.sin(x * y), sp.exp(x) / y, x])
    for g in (f, f.diff(x, 2, y), f.jacobian(), f.hessian(), f.jacobian(sparse=True)):
        assert g.check(0.5, 2).entries == math.prod(g(0.5, 2).shape)
        assert g.check(0.5, 2).ok
    assert f.jvp().check(0.5, 2, [1, -3]).ok
    assert f.vjp().jacobian().check(0.5, 2, [1, -3, 2]).ok
    assert symad.join(f, f.jacobian()).check(np.linspace(0, 1, 4), 2).verified == 4 * 9


def test_a_long_chain_of_calls():
    step = symad.Function([x, y], [sp.sin(x) + y / 2, x / 4])
    state, (p, q, dp, dq) = [x, x], (0.3, 0.3, 1.0, 1.0)
    for _ in range(2000):
        state = step(*state)
        p, q, dp, dq = math.sin(p) + q / 2, p / 4, math.cos(p) * dp + dq / 2, dp / 4
    assert evaluate(state[0], {x: 0.3}) == pytest.approx(p, rel=1e-13)
    assert derivative(lambda v: evaluate(state[0], {x: v}), 0.3) == pytest.approx(
        dp, rel=1e-9, abs=0
    )


def test_a_call_of_a_derivative_over_data():
    i, n, m = sp.symbols("i n m", integer=True)
    a, b = sp.IndexedBase("a", shape=(n,)), sp.IndexedBase("b", shape=(m,))
    inner = symad.Function([x, a], sp.Sum(a[i] * x**3, (i, 0, n - 1))).diff(x)
    outer = sp.Sum(inner(x * b[i], b), (i, 0, m - 1))
    data = np.linspace(0, 1, 40)
    slope = derivative(lambda v: evaluate(outer, {x: v, b: data}), 2)
    assert slope == pytest.approx(12 * data.sum() * (data**2).sum(), rel=1e-13)


def test_a_point_may_be_given_by_any_name():
    own = sp.Symbol("self")
    assert symad.Function(own, own**2).gradient().check(self=3).verified == 1
