"""Seeded random expressions: the kernel, the closed forms, the duals and mpmath agree."""

import dataclasses
import random

import fuzz
import mpmath
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose, assert_array_equal
from random_expressions import NOT_HOLOMORPHIC, PARTIAL, SMOOTH, expression
from targets import TARGETS, running_on

import symad
from symad.calling.ports import lower
from symad.codegen.executable import Executable
from symad.codegen.machine import assembly

X = sp.symbols("x y z", real=True)


@pytest.mark.parametrize("seed", range(60))
def test_kernel_closed_form_duals_and_mpmath_agree(seed):
    rng = random.Random(seed)
    expr = expression(rng, X, 3, SMOOTH + PARTIAL)
    f = symad.Function([X], expr)
    g, points = f.gradient(), np.random.default_rng(seed).uniform(0.2, 0.9, (3, 19))
    alone = np.transpose([g(point) for point in points.T])
    assert_array_equal(g.compile()(points), alone)
    assignments, results = g.steps
    exact = sp.lambdify(X, expr, "mpmath")
    for point, got in list(zip(points.T, alone.T, strict=True))[:3]:
        if np.isfinite(f(point)):
            with mpmath.workdps(50):
                truth = [
                    float(mpmath.diff(exact, point, order))
                    for order in np.eye(3, dtype=int).tolist()
                ]
            for found in (
                got,
                symad.Function([X], g.expr)(point),
                symad.Function([X], results, assignments)(point),
            ):
                assert_allclose(found, truth, rtol=1e-8, atol=1e-10)
            assert g.check(point).ok


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_short_run_of_the_fuzzer():
    outcomes = [fuzz.faults(seed, compiles=seed % 5 == 0) for seed in range(150)]
    assert [fault for _, _, found in outcomes for fault in found] == []
    assert sum(judged for judged, _, _ in outcomes) > 1500


@pytest.mark.parametrize("seed", range(40))
def test_jvp_and_vjp_are_adjoint(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    Z = (*sp.symbols("z w", complex=True), X[0])
    functions = [sp.exp, sp.sin, sp.tanh, *NOT_HOLOMORPHIC]
    f = symad.Function(Z, [expression(rng, Z, 3, functions) + sp.I * Z[0] for _ in range(2)])
    point, tangent, cotangent = (numbers.normal(size=(n, 2)) @ [1, 1j] for n in (3, 3, 2))
    point, tangent[2] = (*point[:2], point[2].real), tangent[2].real
    if not np.isfinite(f(*point)).all():  # a real root of a negative number
        point = [-value for value in point]
    pulled = f.vjp()(*point, cotangent)
    assert np.vdot(cotangent, f.jvp()(*point, tangent)).real == pytest.approx(
        np.vdot(pulled, tangent).real
    )
    assert_allclose(f.vjp(convention="jax")(*point, cotangent.conj()).conj(), pulled)
    assert f.vjp().check(*point, cotangent).ok
    assert_allclose(
        symad.Function(f.vjp().args, f.vjp().expr)(*point, cotangent), pulled, atol=1e-9
    )


def executable_for(f, target):
    program = lower(f.definition.arguments, f.built, target.width).program
    return Executable(program, {}, ValueError, target)


@running_on()
@pytest.mark.parametrize("width", [1, 2, 4, 8])
def test_other_widths_and_a_cpu_without_fma(width, target):
    z, k = sp.Symbol("z", complex=True), sp.Symbol("k")
    models = [sp.sin(X[0] * z) / sp.log(2 + X[0]), sp.Sum(sp.exp(X[0]) / k**2, (k, 1, 5000))]
    target = dataclasses.replace(target, width=width)
    reals, complexes = np.linspace(0, 1, 21), np.linspace(1j, 2, 21)
    for model in models:
        f = symad.Function([X[0], z], model).jacobian()
        executable = executable_for(f, target)
        executable.optimise()
        entry = executable.entry(None, None)
        batch = entry(reals, complexes)
        assert_array_equal(batch[:, 20], entry(reals[20], complexes[20]))
        assert_allclose(batch, f(reals, complexes), rtol=1e-13)


def test_kernels_compile_for_aarch64():
    target = TARGETS["neon"]
    g = symad.Function([X], sp.tanh(X[0] * X[1]) / X[2]).gradient()
    executable = executable_for(g, target)
    assert "fdiv\tv" in assembly(executable.whole_module(), target)
