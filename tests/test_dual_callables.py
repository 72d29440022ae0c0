"""Derivatives of Python and NumPy code."""

import cmath
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import scipy.special

from symad.dual import derivative, gradient, hessian, jacobian
from symad.dual.table import UFUNCS
from symad.errors import InputTypeError, InputValueError, UnsupportedError

A = np.array([[2.0, 1.0, 0.0], [-1.0, 3.0, 1.0], [0.5, 0.0, 4.0]])
V = np.array([0.3, -0.7, 1.1])


def central(fn, x, h=1e-6):
    return (np.asarray(fn(x + h), float) - np.asarray(fn(x - h), float)) / (2 * h)


@pytest.mark.parametrize("name", UFUNCS)
def test_each_ufunc_has_the_value_and_slope_of_its_namesake(name):
    ufunc = vars(scipy.special).get(name) or getattr(np, name)
    count = getattr(ufunc, "nin", 3)
    x = 1.6 if name == "arccosh" else 0.65

    def fn(t):
        return ufunc(t, 0.1, 2) if name == "clip" else ufunc(*[3, 0.4, 1.5][: count - 1], t)

    assert derivative(fn, x) == pytest.approx(central(fn, x), rel=1e-7, abs=1e-9)
    assert derivative(lambda t: (t - x) * fn(t), x) == pytest.approx(float(fn(x)), rel=1e-13)


@pytest.mark.parametrize(
    "fn",
    [
        lambda v: np.sum(np.sin(v) ** 2) + v.prod() + v.mean() + np.var(v),
        lambda v: v @ A @ v + np.dot(v, v) + np.trace(np.outer(v, v)),
        lambda v: np.tanh(A @ v) / (1 + v[0]) - V * v[1] + v[2] ** np.arange(3),
        lambda v: np.exp(np.where(v > 0, v, 0.5)) + np.maximum(v, 0) + np.max(v),
        lambda v: np.cos(np.array([v[0], v[1] * v[2]])),
        lambda v: np.concatenate([np.cumsum(v), np.diff(v), np.sort(v), np.clip(v, 0, 1)]),
        lambda v: np.linalg.solve(A + np.diag(v), v) * np.linalg.det(A * v),
        lambda v: np.linalg.inv(A + v) * np.linalg.norm(v),
        lambda v: np.linalg.inv(np.stack([A + v, A * v])) * np.linalg.det([A, A.T] * v)[0],
        lambda v: np.linalg.solve(np.stack([A + v, A * v]), v),
        lambda v: np.linalg.solve(A, np.outer(v, v).reshape(3, 3, 1)),
        lambda v: np.linalg.norm(A * v, 2, axis=0) + np.linalg.norm(A + v, "fro"),
        lambda v: np.angle(v + 1j, deg=True) + divmod(7, v[2])[1],
        lambda v: scipy.special.erf(v) + np.sinc(v) + np.polyval([1, 2, 3], v),
        lambda v: np.angle(v + 1j) + np.imag(np.exp(1j * v)) + np.linalg.norm(v * (1 + 2j)),
        lambda v: [v[0] % 0.25 + 2 % v[2] + v[2] // 0.3, 2 ** v[1] - Fraction(1, 3) * +v[0]],
        lambda v: np.logaddexp.reduce(v) + max(v) + math.floor(v[2]) * v[0],
    ],
)
def test_numpy_code(fn):
    columns = [central(lambda t, e=e: fn(V + t * e), 0.0) for e in np.eye(3)]
    result = jacobian(fn, V)
    assert result.dtype == float
    np.testing.assert_allclose(result, np.stack(columns, axis=-1), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("fn", "error", "words"),
    [
        (lambda v: np.linalg.det(A[:2] * v), InputValueError, "square"),
        (lambda v: np.linalg.inv(A[:2] * v), InputValueError, "square"),
        (lambda v: np.linalg.det(v), InputValueError, "square"),
        (lambda v: np.linalg.solve(A * v, v[:2]), InputValueError, "as many rows"),
        (lambda v: np.linalg.norm(A * v, 2), UnsupportedError, "singular values"),
    ],
)
def test_linear_algebra_refuses_what_it_cannot_give(fn, error, words):
    with pytest.raises(error, match=words):
        jacobian(fn, V)


def test_updates_in_place():
    def fn(v):
        out = np.zeros_like(v)
        out += v * v
        np.add.at(out, [0, 0], v[1])
        return out

    assert jacobian(fn, [1, 2]).tolist() == [[2, 2], [0, 4]]


def test_shapes_and_symmetry():
    assert gradient(lambda m: np.sum(m * m), A).tolist() == (2 * A).tolist()
    assert gradient(lambda v: 7, V).tolist() == [0, 0, 0]
    assert derivative(lambda t: [t, t * t], 3).tolist() == [1, 6]
    assert hessian(lambda t: t**3, 2) == 12
    h = hessian(lambda v: [np.exp(v[0] * v[1]) / v[2], v[0] ** 2], V)
    assert h.shape == (2, 3, 3) and (h == h.transpose(0, 2, 1)).all()
    assert h[0, 0, 2] == pytest.approx(-V[1] * np.exp(V[0] * V[1]) / V[2] ** 2, rel=1e-15)


def test_mpmath_keeps_every_digit():
    def fn(x, lib):
        return lib.erf(x) * x**0.1 / 3

    with mpmath.workdps(60):
        x = mpmath.mpf(7) / 10
        want = mpmath.diff(lambda t: fn(t, mpmath), x, 2)
        assert abs(hessian(lambda t: fn(t, scipy.special), x) - want) < 1e-55


@pytest.mark.parametrize("number", [float, mpmath.mpf])
@pytest.mark.parametrize(
    "fn, x, want",
    [
        (np.sqrt, 0, math.inf),
        (np.sqrt, -4, math.nan),
        (np.log, 0, math.inf),
        (np.log, -1, math.nan),
        (np.arcsin, 2, math.nan),
        (lambda x: 1 / x, 0, -math.inf),
        (lambda x: x ** (1 / 3), -8, math.nan),
        (lambda x: np.cos(np.sqrt(x)), 0, math.nan),
        (lambda x: x**0, 0, 0),
        (lambda x: 0**x, 2, 0),
        (abs, 0, 0),
        (lambda x: derivative(lambda t: abs(t) ** 2, x), 0, 2),
        (lambda x: np.maximum(x, 0), 0, 0.5),
        (lambda x: np.sqrt(np.maximum(x, 0)), -1, 0),
    ],
)
def test_domains_and_kinks(fn, x, want, number):
    np.testing.assert_equal(float(derivative(fn, number(x))), want)


def test_complex_conventions():
    z = 0.5 + 1j
    assert derivative(np.exp, z) == pytest.approx(cmath.exp(z))
    assert gradient(np.exp, z) == pytest.approx(cmath.exp(z).conjugate())
    assert gradient(np.exp, z, convention="jax") == pytest.approx(cmath.exp(z))
    assert gradient(lambda v: abs(v[0]) ** 2 * v[1], [z, 3]) == pytest.approx([6 * z, 1.25])
    assert derivative(lambda w: abs(1 + 1j * w), 0.75) == pytest.approx(0.6)
    assert derivative(lambda w: w * w if abs(w) > 1 else 0, z) == 2 * z
    assert jacobian(lambda v: v[0] * abs(v[1]), [z, -2]).tolist() == [2, -z]


@pytest.mark.parametrize(
    "attempt, error, message",
    [
        (lambda: derivative(float, 1), InputTypeError, "drop its derivative"),
        (lambda: derivative(math.sin, 1), InputTypeError, "np.sin"),
        (lambda: derivative(cmath.exp, 1), InputTypeError, "np.sin"),
        (lambda: derivative(mpmath.sin, 1), TypeError, "Dual"),
        (lambda: gradient(lambda v: np.zeros(3).__iadd__(v), V), InputTypeError, "dtype=object"),
        (lambda: derivative(scipy.special.dawsn, 1), UnsupportedError, "dawsn"),
        (lambda: derivative(lambda v: scipy.special.jv(v, 1), 1), UnsupportedError, "order"),
        (lambda: derivative(np.conj, 1j), InputValueError, "not holomorphic"),
        (lambda: hessian(lambda v: abs(v[0]) * v[1], [1j, 2]), InputValueError, "not holomorphic"),
        (lambda: derivative(lambda z: z < 1, 1j), InputTypeError, "no order"),
        (lambda: gradient(lambda x: 1j * x, 1.0), InputValueError, "jacobian"),
        (lambda: gradient(lambda v: v, V), InputValueError, "jacobian"),
        (lambda: gradient(np.sin, 1, convention="torch"), InputValueError, "hermitian"),
        (lambda: derivative(np.sin, V), InputTypeError, "gradient"),
        (lambda: derivative(np.sin, "1"), InputTypeError, "`x` is a str"),
        (lambda: derivative(lambda x: None, 1), InputTypeError, "NoneType"),
        (lambda: derivative(3, 1), InputTypeError, "cannot be called"),
        (lambda: derivative(np.sin, 1, "t"), InputTypeError, "Tag"),
    ],
)
def test_refusals(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


@pytest.mark.parametrize("z", [1 + 2j, 3 + 0j])
def test_an_array_that_drops_imaginary_parts_is_never_silent(z):
    try:
        slope = gradient(lambda v: np.array([v, v * v]).imag.sum(), z)
    except InputValueError as error:
        assert "each entry" in str(error)
    else:  # a NumPy that takes `.imag` of each element
        assert slope == pytest.approx(1j + 2j * z.conjugate())
    by_entry = gradient(lambda v: sum(w.imag for w in np.array([v, v * v])), z)
    assert by_entry == pytest.approx(1j + 2j * z.conjugate())
