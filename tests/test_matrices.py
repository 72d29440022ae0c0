"""Matrix expressions, linear solves, and variables from mechanics."""

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.physics.mechanics import dynamicsymbols

import symad

A, B, v = sp.MatrixSymbol("A", 3, 3), sp.MatrixSymbol("B", 3, 3), sp.MatrixSymbol("v", 3, 1)
rng = np.random.default_rng(0)
CASES = [
    (A * B.T + 2 * A, lambda a, b, x: a @ b.T + 2 * a),
    (sp.Trace(A * B) * v, lambda a, b, x: np.trace(a @ b) * x),
    (sp.Determinant(A) * (v.T * B * v)[0, 0], lambda a, b, x: np.linalg.det(a) * (x @ b @ x)),
    (B * A.I * v, lambda a, b, x: b @ np.linalg.solve(a, x)),
    (A**-2, lambda a, b, x: np.linalg.inv(a @ a)),
    (MatrixSolve(A + B, v), lambda a, b, x: np.linalg.solve(a + b, x)),
    (sp.hadamard_product(A, B)[:2, 1:], lambda a, b, x: (a * b)[:2, 1:]),
]


@pytest.mark.parametrize(("expr", "expected"), CASES, ids=range(len(CASES)))
def test_matrix_expressions(expr, expected):
    point = rng.normal(size=(3, 3)), rng.normal(size=(3, 3)), rng.normal(size=3)
    f = symad.Function([A, B, v], expr)
    assert_allclose(f(*point), expected(*point))
    assert symad.join(f.jacobian(), f.jacobian([A[0, 1], v[2, 0]]), f.hessian(A)).check(*point).ok
    g = f.diff(A[0, 1])
    assignments, results = g.steps
    again = symad.Function([A, B, v], results, steps=assignments)
    assert_allclose(again(*point), np.ravel(g(*point)), atol=1e-12)
    assert_allclose(symad.Function([A, B, v], g.expr)(*point), g(*point), atol=1e-12)


def test_each_lane_pivots_by_itself_and_gives_the_bits_of_one_point():
    f = symad.Function([A, v], MatrixSolve(A, v)).jacobian(v).compile()
    matrices = rng.normal(size=(3, 3, 21))
    matrices[0, 0, ::2] = 0
    batch = f(matrices, np.ones(3))
    assert_allclose(batch.transpose(2, 0, 1), np.linalg.inv(matrices.transpose(2, 0, 1)), atol=1e-9)
    assert_array_equal(batch[..., 4], f(matrices[..., 4], np.ones(3)))


def test_one_matrix_for_a_batch_of_right_hand_sides():
    a, sides = rng.normal(size=(3, 3)), rng.normal(size=(3, 50))
    assert_allclose(symad.Function([A, v], A.I * v).compile()(a, sides), np.linalg.solve(a, sides))


def test_determinants_large_and_singular():
    M, m = sp.MatrixSymbol("M", 9, 9), rng.normal(size=(9, 9))
    f = symad.Function([M], sp.Determinant(M))
    assert f(m) == pytest.approx(np.linalg.det(m))
    assert_allclose(f.gradient()(m).reshape(9, 9), np.linalg.det(m) * np.linalg.inv(m).T)
    assert f(np.ones((9, 9))) == 0
    slope = symad.Function([A], sp.Determinant(A)).gradient()(np.diag([2, 3, 0]))
    assert_array_equal(slope, [0] * 8 + [6])


def test_a_solve_prints_as_one_and_evaluates():
    f = symad.Function([A, v], A.I * v)
    assert str(f.expr[1]) == "(Solve(A, v))[1, 0]" and "Solve(A, v)" in str(f.jacobian(A))
    numbers = {A: sp.ImmutableMatrix(sp.diag(1, 4, 1)), v: sp.ImmutableMatrix([1, 2, 3])}
    assert f.expr[1].xreplace(numbers).doit() == sp.Rational(1, 2)
    assert symad.Function([A, v], f.expr).check(np.eye(3), np.ones(3)).ok


def test_complex_solve():
    omega = sp.Symbol("omega")
    current = MatrixElement(MatrixSolve(A + sp.I * omega * sp.Identity(3), v), 0, 0)
    f = symad.Function([omega, A, v], sp.Abs(current, evaluate=False))
    a, x = rng.normal(size=(3, 3)), rng.normal(size=3)
    assert f(2, a, x) == pytest.approx(abs(np.linalg.solve(a + 2j * np.eye(3), x)[0]))
    assert f.hessian([omega, v]).check(2, a, x).ok


def test_dynamic_symbols_and_their_rates_are_variables():
    q, t = dynamicsymbols("q"), dynamicsymbols._t
    f = symad.Function([q, q.diff(t)], q.diff(t) ** 2 * sp.cos(q))
    assert list(f.gradient().expr) == [-sp.sin(q) * q.diff(t) ** 2, 2 * sp.cos(q) * q.diff(t)]
    assert symad.Function([q, q.diff(t)], sp.Derivative(q**2, t))(3, 5) == 30
    assert symad.diff(q**2, t) == 2 * q * q.diff(t)
