"""Complex conventions, branches and scaling."""

import cmath

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal

import symad

z, w = sp.symbols("z w", complex=True)
x, y = sp.symbols("x y")


def test_conventions():
    f, at = symad.Function(z, sp.exp(z)), 0.5 + 1j
    assert f.gradient().expr[0] == sp.exp(sp.conjugate(z))
    assert f.gradient(convention="jax").expr[0] == f.diff(z).expr == sp.exp(z)
    assert f.vjp()(at, 2 - 3j)[0] == pytest.approx((2 - 3j) * cmath.exp(at).conjugate())
    assert f.jvp()(at, [2 - 3j]) == pytest.approx((2 - 3j) * cmath.exp(at))
    for square in (sp.Abs(z) ** 2, z * sp.conjugate(z)):
        g = symad.Function(z, square)
        assert g.gradient().expr[0] == 2 * z and type(g(at)) is float
        assert_array_equal(g.wirtinger()(at), [[at.conjugate()], [at]])


def test_refusals_point_to_what_works():
    with pytest.raises(symad.SymadError, match="not holomorphic in z.*gradient.*wirtinger"):
        symad.Function(z, z * sp.re(z)).jacobian()
    with pytest.raises(symad.SymadError, match="jacobian"):
        symad.Function(x, sp.exp(sp.I * x)).gradient()
    with pytest.raises(symad.SymadError, match="for x, which is real"):
        symad.Function([[x, z]], x * z)(np.array([1j, 1j]))
    assert symad.Function([z, w], z**2 * sp.Abs(w)).diff(z)(1j, -3) == 6j


def test_real_parameters_with_complex_intermediates_give_real_results():
    omega, r, c = sp.symbols("omega r c", positive=True)
    impedance = r / (1 + sp.I * omega * r * c)
    for size in (
        sp.Abs(impedance),
        sp.Abs(impedance, evaluate=False),
        impedance * sp.conjugate(impedance),
    ):
        f = symad.Function([omega, r, c], size)
        g = symad.join(f.gradient(), f.hessian())
        assert [part.dtype for part in g(2, 3, 0.5)] == [float, float]
        assert g.check(2, 3, 0.5).ok
    assert symad.Function([x, y], sp.exp(sp.I * x * y)).vjp()(1, 2, 1j).dtype == float


CUT = [sp.log, sp.sqrt, sp.asin, sp.acos, sp.atan, sp.acot, sp.asec, sp.acsc, sp.asinh, sp.acosh]
CUT += [sp.atanh, sp.acoth, sp.asech, sp.acsch, sp.arg, sp.cbrt, lambda u: u ** (1 + sp.I)]


@pytest.mark.parametrize("function", CUT, ids=lambda f: str(f(z)))
def test_on_and_beside_every_cut(function):
    beside = [0.0, -0.0, 1e-12, -1e-12]
    points = [
        complex(*pair[::order])
        for a in (-2, -0.5, 0.5, 2)
        for b in beside
        for pair in [(a, b)]
        for order in (1, -1)
    ]
    exact = [sp.Rational(p.real) + sp.I * sp.Rational(p.imag) for p in points]
    f = symad.Function(z, function(z))
    assert_allclose(
        f.compile()(points), [complex(function(p).evalf(30)) for p in exact], rtol=1e-14
    )
    assert f.gradient().check(points).ok


@pytest.mark.parametrize("scale", [1e-300, 1e-170, 1e170, 1e300, 3e307])
def test_huge_and_tiny_operands(scale):
    a, b = (3 + 4j) * scale, (1 - 2j) * scale
    got = symad.Function([z, w], [z / w, sp.Abs(z), sp.sqrt(z), sp.tanh(z), sp.log(z)])(a, b)
    assert_allclose(
        got, [-1 + 2j, 5 * scale, cmath.sqrt(a), cmath.tanh(a), cmath.log(a)], rtol=1e-14
    )
    assert_allclose(
        symad.Function([z, w], z / w).jacobian()(a, b), [1 / b, (1 - 2j) / b], rtol=1e-14
    )


def test_closed_forms_of_real_variables_hold_no_re_or_im():
    assert list(symad.Function([x, y], sp.Abs(x + sp.I * y) ** 2).gradient().expr) == [2 * x, 2 * y]
    assert symad.diff(sp.Abs(1 / (1 + sp.I * x)), x) == -x / (x**2 + 1) ** sp.Rational(3, 2)


def test_a_real_operand_of_a_complex_variable_takes_the_complex_branch():
    root = symad.Function(z, sp.sqrt(z))
    assert root(-4) == root(np.array([-4.0]))[0] == symad.Function(x, root(x))(-4) == 2j
