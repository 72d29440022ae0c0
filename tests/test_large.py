"""Sparse results, composition, and graphs that are deep, shared or large."""

import math
import sys

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import rosen_der, rosen_hess
from scipy.sparse import csc_array

import symad
from symad.codegen import progress

x, y = sp.symbols("x y")


def rosenbrock(n):
    v = sp.symbols(f"x:{n}")
    terms = (100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in zip(v, v[1:], strict=False))
    return symad.Function([v], sp.Add(*terms))


def test_sparse_hessian_follows_the_non_zeros():
    h, point = rosenbrock(300).hessian(sparse=True), np.linspace(-1, 2, 300)
    assert h.sparsity.nnz == 898
    first = h(point)
    assert isinstance(first, csc_array)
    assert_allclose(first.toarray(), rosen_hess(point))
    assert h.check(point).ok
    assert len(h.steps[1]) == 898
    first.data[:] = 0
    first.eliminate_zeros()
    assert_allclose(h(list(point)).toarray(), rosen_hess(point))


def test_sparse_jacobian_and_lagrangian_hessian():
    g = symad.Function([[x, y]], [x * y, y**3, 5])
    assert_array_equal(g.jacobian(sparse=True)([2, 3]).toarray(), [[3, 2], [0, 27], [0, 0]])
    hessian = g.vjp([x, y]).jacobian([x, y], sparse=True)
    assert_array_equal(hessian([2, 3], [1, 10, 7]).toarray(), [[0, 1], [1, 180]])
    assert g.jacobian(sparse=True).expr == sp.Matrix([[y, x], [0, 3 * y**2], [0, 0]])
    with pytest.raises(symad.SymadError, match="one point"):
        g.jacobian(sparse=True)(np.ones((2, 4)))


def test_a_kernel_in_parts_gives_the_bits_of_the_interpreter():
    f, points = rosenbrock(400), np.random.default_rng(0).normal(size=(400, 19))
    g = symad.join(f, f.gradient())
    cold = g(points[:, 3])[1]
    assert_allclose(cold, rosen_der(points[:, 3]))
    assert_array_equal(g.compile()(points[:, 3])[1], cold)
    assert_array_equal(g(points)[1][:, 3], cold)


def test_long_work_shows_progress_on_a_terminal_only(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_DELAY", 0)
    rosenbrock(1200).gradient().compile()
    assert not capsys.readouterr().err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    rosenbrock(1200).gradient().compile()
    shown = capsys.readouterr().err
    assert "symad: writing code" in shown and "symad: compiling" in shown


def test_a_dense_hessian_past_the_limit_is_refused():
    v = sp.symbols("x:20000")
    with pytest.raises(symad.SymadError, match="sparse=True"):
        symad.Function([v], v[0] * v[1]).hessian()


def shared():
    e = x
    for _ in range(40):
        e = sp.sin(e) + sp.cos(e)
    return e, 40, lambda v: (math.sin(v) + math.cos(v), math.cos(v) - math.sin(v))


def deep():
    e = x
    for _ in range(5000):
        e = sp.Add(sp.sin(e, evaluate=False), sp.Float(1e-7), evaluate=False)
    return e, 5000, lambda v: (math.sin(v) + 1e-7, math.cos(v))


@pytest.mark.parametrize("make", [shared, deep])
def test_shared_and_deep_trees(make):
    e, count, step = make()
    value, slope = 0.5, 1
    for _ in range(count):
        value, factor = step(value)
        slope *= factor
    g = symad.Function(x, e).diff(x)
    assert g(0.5) == pytest.approx(slope, rel=1e-9, abs=0)
    assert g.check(0.5).ok
    assert len(repr(g)) < 5000 and len(g._repr_latex_()) < 10_000
    with pytest.raises(symad.SymadError, match="steps"):
        _ = g.expr
    assignments, results = g.steps
    assert symad.Function(x, results[0], steps=assignments)(0.5) == pytest.approx(
        slope, rel=1e-9, abs=0
    )


def test_a_chain_of_calls():
    step = symad.Function([[x, y]], [x + 0.01 * y, y - 0.01 * sp.sin(x)])
    state, numbers, slope = [x, y], np.array([1.0, 0.0]), np.eye(2)
    tangent = step.jacobian()
    for _ in range(2000):
        state, numbers, slope = step(state), step(numbers), tangent(numbers) @ slope
    f = symad.Function([[x, y]], state)
    assert_array_equal(f([1, 0]), numbers)
    assert_allclose(f.jacobian()([1, 0]), slope)
    assert state.free_symbols == {x, y} and len(str(state)) < 1000


def test_an_rk4_rollout():
    rates, state, h = symad.Function([[x, y]], [y, -x]), sp.Matrix([x, y]), 0.005
    k1 = rates(state)
    k2 = rates(state + h / 2 * k1)
    k3 = rates(state + h / 2 * k2)
    k4 = rates(state + h * k3)
    step = symad.Function([[x, y]], state + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    for _ in range(200):
        state = step(state)
    turn = [[math.cos(1), math.sin(1)], [-math.sin(1), math.cos(1)]]
    assert_allclose(symad.Function([[x, y]], state).jacobian()([1, 0]), turn, rtol=1e-10)


def test_functions_nested_in_functions():
    f = symad.Function(x, sp.sin(x))
    for _ in range(150):
        f = symad.Function(x, f(x) + 1)
    assert f.diff(x).expr == sp.cos(x) and f(0) == 150


def test_a_chain_of_branches_is_written_quickly():
    step, e = symad.Function([x, y], sp.Piecewise((x * y, x > 0), (sp.sin(x), True))), x
    for _ in range(6):
        e = step(e, y)
    assert symad.Function([x, y], symad.diff(e, x))(1, 2) == 64


def test_a_call_is_an_ordinary_expression():
    f = symad.Function(x, x**3)
    call = f(2 * y) + f.diff(x)(y)
    assert call == f(2 * y) + call - f(2 * y) and call.free_symbols == {y}
    assert call.doit() == 8 * y**3 + 3 * y**2
    assert sp.diff(call, y) == 24 * y**2 + 6 * y
    assert float(call.subs(y, 2)) == 76
    g = symad.Function(y, call).hessian()
    assert g.expr[0].expand() == 48 * y + 6 and g.check(2.0).ok


def test_a_call_with_data_and_a_call_inside_a_sum():
    n, i = sp.symbols("n i", integer=True)
    A, B = sp.IndexedBase("A", shape=(n,)), sp.IndexedBase("B", shape=(n,))
    inner = symad.Function([x, A], sp.Sum((x - A[i]) ** 2, (i, 0, n - 1)))
    f = symad.Function([y, B], sp.Sum(inner(y * B[i], B), (i, 0, n - 1)))
    data = np.arange(5.0)
    assert f(2, data) == ((2 * data[:, None] - data) ** 2).sum()
    assert f.gradient(B).check(2, data).ok


def test_steps_from_cse():
    assignments, results = sp.cse([sp.sin(x * y) + sp.cos(x * y), (x * y) ** 3])
    f = symad.Function([x, y], results, steps=assignments)
    assert_allclose(f.diff(x)(2, 0.5), [(math.cos(1) - math.sin(1)) / 2, 1.5])
    with pytest.raises(symad.SymadError, match="before its step"):
        symad.Function(x, y, steps=[(y, sp.Symbol("z")), (sp.Symbol("z"), x)])


def test_sympy_does_not_take_a_call_for_a_constant():
    square = symad.Function(x, x**2)
    assert (x * square(y)).as_independent(y) == (x, square(y))
    assert sp.series(square(y) + y, y, 0, 3) == y + y**2
    assert sp.series(1 / square(y + 1), y, 0, 2) == 1 - 2 * y + sp.O(y**2)
    assert sp.limit(square(y + 1) / y, y, 1) == 4
    assert sp.summation(square(x), (x, 1, y)).subs(y, 3).doit() == 14
    assert sp.integrate(square(y), x) == x * square(y)
    assert sp.integrate(square(y), y).doit() == y**3 / 3
    assert square(y).replace(y, x) == square(y).xreplace({y: x}) == square(x)
    assert sp.solve(symad.Function(x, 2 * x)(y) - 1, y) == [sp.S.Half]
    with pytest.raises(NotImplementedError):
        sp.solve(square(y) - y, y)


def test_sympy_evaluates_prints_and_simplifies_a_call():
    square = symad.Function(x, x**2)
    assert float(sp.Sum(square(x - 2), (x, 0, 5))) == 19
    assert sp.lambdify(y, 8 / square(y + 1))(1) == 2
    assert sp.pretty(square(y)) == "f(y)"
    assert sp.simplify(sp.Piecewise((square(y), square(y) > 1), (0, True))).subs(y, 2).doit() == 4


def test_sympy_differentiates_a_call_by_a_coordinate_and_not_its_rate():
    t = sp.Symbol("t")
    q = sp.Function("q")(t)
    call = symad.Function([x, y], x * sp.exp(y))(q, q.diff(t))
    assert call.diff(q) == sp.exp(q.diff(t))
    assert call.diff(q.diff(t)) == q * sp.exp(q.diff(t))
