"""Whatever SymPy lets one build gives the right value, or an error that names the cause."""

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from sympy import stats
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.matrices.expressions.slice import MatrixSlice
from sympy.physics import quantum, vector
from sympy.vector import CoordSys3D

import symad

x, y, z = sp.symbols("x y z")
k = sp.Symbol("k", integer=True)
p, q = sp.symbols("p q", commutative=False)
A = sp.MatrixSymbol("A", 2, 2)
V = sp.ImmutableMatrix([x, y])
N = CoordSys3D("N")
POINT = 0.3, 0.7, np.array([[1.5, 0.2], [0.4, 2.5]])
QUADRATIC = sp.MatMul(V.T, A, V)  # 1x1, and 1.486 at the point
STRIDED = MatrixSlice(sp.BlockMatrix([[A, V]]), (0, 2), (0, 3, 2))  # 2x1 to SymPy

VALUES = {
    "function of 1x1": (sp.sin(QUADRATIC), np.sin(1.486)),
    "power of 1x1": (sp.Pow(2, QUADRATIC), 2**1.486),
    "branch of 1x1": (sp.Piecewise((QUADRATIC, x > 0), (1, True)), 1.486),
    "entry of 1x1": (sp.Matrix([QUADRATIC, x]), [1.486, 0.3]),
    "strided slice": (STRIDED, [1.5, 0.4]),
    "product of a strided slice": (STRIDED * STRIDED.T, [[2.25, 0.6], [0.6, 0.16]]),
    "term not taken": (sp.Sum(sp.Piecewise((sp.Mod(x, k), k > 0), (0, True)), (k, 0, 2)), 0.6),
    "index bound twice": (
        sp.Sum(sp.Trace(sp.FunctionMatrix(2, 2, sp.Lambda((z, k), z * x + k))), (k, 0, 2)),
        3.9,
    ),
}
REFUSED = {
    "commutator": (x * (p * q - q * p), "non-commutative"),
    "operator": (x * quantum.Operator("O"), "Operator"),
    "vector": (x * N.i, "BaseVector"),
    "coordinate": (x * N.x, "Replace it with a Symbol"),
    "random symbol": (x * stats.Normal("X", 0, 1), "Replace it with a Symbol"),
    "lambda": (sp.Id, "not a scalar"),
    "ring element": (sp.ring("x", sp.QQ)[0].gens[0], "PolyElement"),
    "diagonal of no vector": (sp.DiagMatrix(A), "shape"),
    "no shape": (sp.MatAdd(), "shape"),
    "symbolic slice": (MatrixSlice(A, (k, k + 1), (0, 2)), "symbolic index"),
    "element outside": (sp.Sum(A[k, 0], (k, 0, 2)), "out of range"),
    "complex degree": (sp.Ynm(sp.I, 1, x, y), "Ynm"),
}


@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    expr, expected = VALUES[name]
    f = symad.Function([x, y, A], expr)
    np.testing.assert_allclose(f(*POINT), expected)
    assert f.check(*POINT).ok


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_cause(name):
    expr, cause = REFUSED[name]
    for use in (symad.Function, symad.lambdify):
        with pytest.raises(symad.SymadError, match=cause):
            use([x, y, A], expr)


@pytest.mark.parametrize(
    "name", ["commutator", "operator", "vector", "coordinate", "random symbol"]
)
def test_closed_forms_refuse_what_is_no_number(name):
    expr, cause = REFUSED[name]
    with pytest.raises(symad.SymadError, match=cause):
        symad.diff(expr, x)


@pytest.mark.parametrize(
    "expr", [MatrixSolve(x, y), sp.Transpose(x), sp.BlockDiagMatrix(x)], ids=repr
)
def test_scalar_in_place_of_a_matrix(expr):
    with pytest.raises(symad.SymadError, match="shape"):
        symad.Function([x, y], expr)


def test_arguments_that_are_no_variables():
    frame = vector.ReferenceFrame("F")
    for item in (sp.S.Integers, sp.Range(k), sp.SeqFormula(k, (k, 0, sp.oo)), frame.x | frame.y):
        with pytest.raises(symad.SymadError, match="not a variable"):
            symad.lambdify([item, y], y)


def test_step_of_another_shape():
    with pytest.raises(symad.SymadError, match="its step gives"):
        symad.Function([x, y], sp.Trace(A), steps=[(A, V)])


def test_arrays_without_axes_or_entries():
    assert symad.diff(sp.Array(x**2), x) == sp.Array(2 * x)
    assert symad.canonical(sp.Array([])) == sp.Array([])


def test_spherical_harmonics_need_a_whole_order():
    f = symad.Function([x, y], sp.Ynm(x, y, 1, 2))
    assert f(1, 2) == 0
    assert np.isnan(f(2, 1.5))
    assert np.isnan(f(0.3, 1))
    assert complex(f.expr.subs({x: 2, y: 1})) == pytest.approx(f(2, 1))


def test_condition_between_constants():
    f = symad.Function([x], sp.Ynm(2, 1, -1, x))
    assert complex(f.expr.subs(x, 0.3)) == pytest.approx(f(0.3))


@pytest.mark.parametrize(
    ("expr", "reference"),
    [
        (1 + sp.erf(x), lambda u: mp.erfc(-u)),
        (sp.erfc(-x), lambda u: mp.erfc(-u)),
        (sp.erfc(x), mp.erfc),
        (x**2 * (1 - sp.erf(x)), lambda u: u**2 * mp.erfc(u)),
    ],
)
def test_logarithm_of_a_normal_tail(expr, reference):
    f = symad.Function([x], sp.log(expr))
    slope = f.diff(x)
    with mp.workdps(60):
        for u in (-1e5, -30, -10.01, -9.9, -0.6, 1e-9, 0.6, 9.9, 10.01, 30, 1e5):
            value, rate = mp.diffs(lambda v: mp.log(reference(v)), u, 1)
            assert f(u) == pytest.approx(float(value), rel=1e-14, abs=1e-40)
            assert slope(u) == pytest.approx(float(rate), rel=1e-13, abs=1e-40)


@pytest.mark.parametrize(
    ("kind", "operands"),
    [(sp.Mod, (x, 0)), (sp.Max, (sp.nan, x))],
)
def test_what_sympy_cannot_write_again_has_no_closed_form(kind, operands):
    expr = sp.Basic.__new__(kind, *map(sp.sympify, operands))
    f = symad.Function(x, expr)
    assert np.isnan(f(0.3)) and "no closed form" in repr(f)
    for ask in (lambda: f.expr, lambda: f.steps, lambda: symad.canonical(expr)):
        with pytest.raises(symad.SymadError, match="SymPy cannot give a closed form"):
            ask()
