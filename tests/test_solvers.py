"""SciPy's solvers through symad. Warnings are errors, as SciPy warns of unused derivatives."""

import ctypes
import gc
import subprocess
import sys

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
import scipy.sparse
import sympy as sp
from numpy.testing import assert_allclose
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.physics.mechanics import dynamicsymbols
from sympy.physics.mechanics.models import n_link_pendulum_on_cart

import symad
from symad import Function, solvers

pytestmark = pytest.mark.filterwarnings("error", "ignore:numpy.isfortran:DeprecationWarning")

x, y, t, a, b, c = sp.symbols("x y t a b c")
z = sp.Symbol("z", complex=True)
i, n = sp.symbols("i n", integer=True)
data, weight = sp.IndexedBase("data", shape=(n,)), sp.IndexedBase("weight", shape=(n,))
valley = (a - x) ** 2 + 10 * (y - x**2) ** 2
VALLEY = Function([[x, y], a], valley)
DECAY = Function([t, a, b], a * sp.exp(-b * t))
times = np.linspace(0, 2, 12)
noisy = 3 * np.exp(-1.5 * times) + 0.02 * np.cos(40 * times)


def test_importing_symad_does_not_import_scipy():
    code = "import sys, symad; symad.solvers, symad.lambdify; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


# minimize


@pytest.mark.parametrize(
    "method",
    [None, "Nelder-Mead", "Powell", "CG", "L-BFGS-B", "TNC", "SLSQP", "Newton-CG", "dogleg"]
    + ["trust-ncg", "trust-exact", "trust-constr"],
)
def test_minimize_with_each_method(method):
    found = solvers.minimize(VALLEY, [1, 0], (2,), method, tol=1e-9)
    assert_allclose(found.x, [2, 4], rtol=2e-3)
    uses_hessian = method in ("Newton-CG", "dogleg") or str(method).startswith("trust")
    assert (found.get("nhev", 0) > 0) == uses_hessian


@pytest.mark.parametrize("method", ["Newton-CG", "trust-ncg", "trust-krylov"])
def test_iterative_methods_get_exact_hessian_products(method, monkeypatch):
    def product(fun, x0, args, method, jac, hessp):
        return scipy.optimize.OptimizeResult(x=hessp(x0, [1, 10], *args))

    monkeypatch.setattr(scipy.optimize, "minimize", product)
    assert solvers.minimize(VALLEY, [2, 4], (2,), method).x.tolist() == [-478, 120]


@pytest.mark.parametrize("args", [[x, y, a], [[x], y, a], [sp.Matrix([x, y]), a]])
def test_unknowns_may_be_spread_over_arguments(args):
    found = solvers.minimize(Function(args, valley), [1, 0], 2, "trust-exact", tol=1e-10)
    assert_allclose(found.x, [2, 4])
    assert_allclose(found.hess, [[322, -80], [-80, 20]])


def test_minimize_over_a_complex_and_a_real_unknown():
    f = Function([z, x], sp.Abs(z**2 - 2 * sp.I) ** 2 + (x - sp.re(z)) ** 2)
    assert_allclose(solvers.minimize(f, [2 + 1j, 0], method="trust-ncg", tol=1e-9).x, [1 + 1j, 1])


def test_minimize_a_sum_over_data():
    loss = sp.Sum((data[i] - a) ** 2 / b + sp.log(b), (i, 0, n - 1))
    f = Function([a, b, data], loss)
    found = solvers.minimize(f, [1, 1], (noisy.tolist(),), "trust-exact", tol=1e-10)
    assert_allclose(found.x, [noisy.mean(), noisy.var()])


@pytest.mark.parametrize("method", ["L-BFGS-B", "Newton-CG", "trust-exact"])
def test_minimize_over_a_whole_array(method):
    f = Function([weight, data], sp.Sum(sp.cosh(weight[i] - data[i]), (i, 0, n - 1)))
    assert_allclose(solvers.minimize(f, np.zeros(12), (noisy,), method).x, noisy, atol=1e-3)


@pytest.mark.parametrize(
    ("method", "sparse"), [("trust-constr", False), ("trust-constr", True), (None, True)]
)
def test_constrained_minimum(method, sparse):
    circle = Function([x, y, c], x**2 + y**2 - c**2)
    constraint = solvers.NonlinearConstraint(circle, 0, 0, (5,), sparse=sparse)
    f = Function([x, y], (x - 6) ** 2 + (y - 8) ** 2)
    found = solvers.minimize(f, [1, 2], (), method, sparse=sparse, constraints=[constraint])
    assert_allclose(found.x, [3, 4], rtol=1e-5)


def test_a_constraint_has_exact_sparse_derivatives():
    g = Function([[x, y], c], [c * x * y, y**3])
    constraint, at = solvers.NonlinearConstraint(g, 0, 1, (2,), sparse=True), np.array([3.0, 5.0])
    assert constraint.jac(at).toarray().tolist() == [[10, 6], [0, 75]]
    assert constraint.hess(at, np.array([1.0, 10.0])).toarray().tolist() == [[0, 2], [2, 300]]


# root


@pytest.mark.parametrize("method", ["hybr", "lm", "krylov"])
def test_root(method):
    f = Function([x, y, c], [x**2 + y**2 - c, x - y - 1])
    found = solvers.root(f, [4.2, 3.1], (25,), method, tol=1e-10)
    assert_allclose(found.x, [4, 3])
    assert ("njev" in found) == (method != "krylov")


def test_root_of_an_equation_that_is_not_holomorphic():
    f = Function(z, z + 2 * sp.conjugate(z) - 3 - sp.I)
    assert_allclose(solvers.root(f, 0).x, [1 - 1j])


def test_a_second_solve_builds_nothing(monkeypatch):
    f = Function([x, c], x**3 - c)
    solvers.root(f, 1, (8,))
    monkeypatch.delattr(Function, "from_definition")
    assert_allclose(solvers.root(f, 1, (27,)).x, [3])


# least_squares and curve_fit


def decay(t, a, b):
    return a * np.exp(-b * t)


def test_weighted_residuals_of_several_outputs_over_a_grid():
    f = Function([a, b, x, y], [a * x - y, b * y - a])
    xs, ys, weights = np.array([[1.0], [2.0], [4.0]]), np.array([3.0, 5.0]), [[[1]], [[3]]]
    found = solvers.least_squares(f, [0, 0], (xs, ys), weights=weights)

    def residuals(p):
        return np.ravel([p[0] * xs - ys, 3 * (p[1] * ys - p[0]) + 0 * xs])

    expected = scipy.optimize.least_squares(residuals, [0, 0])
    for field in ("x", "fun", "jac"):
        assert_allclose(found[field], expected[field], atol=1e-6)


def test_sparse_weighted_least_squares():
    f = Function([[x, y]], [x - 1, x - 4, y**2 - 4])
    found = solvers.least_squares(f, [0, 1], weights=[1, 2**0.5, 1], sparse=True)
    assert scipy.sparse.issparse(found.jac)
    assert_allclose(found.x, [3, 2], rtol=1e-5)


def test_complex_residuals_and_parameters():
    observed = sp.Symbol("observed", complex=True)
    f = Function([z, b, t, observed], z * sp.exp(sp.I * b * t) - observed)
    found = solvers.least_squares(f, [1, 1], (times, (2 - 1j) * np.exp(1.25j * times)))
    assert_allclose(found.x, [2 - 1j, 1.25])
    assert found.jac.shape == (24, 3)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"p0": [2, 2], "sigma": 0.1 + times, "absolute_sigma": True},
        {"sigma": 0.5 ** abs(np.subtract.outer(range(12), range(12)))},
        {"bounds": ([2, 0], [5, 1.2])},
    ],
)
def test_curve_fit_matches_scipy(options):
    ours = solvers.curve_fit(DECAY, times, noisy, **options)
    theirs = scipy.optimize.curve_fit(decay, times, noisy, **options)
    for pair in zip(ours, theirs, strict=True):
        assert_allclose(*pair, rtol=1e-5)


def test_curve_fit_omits_or_refuses_nan():
    xs, ys = times.copy(), noisy.copy()
    xs[2] = ys[5] = np.nan
    ours = solvers.curve_fit(DECAY, xs, ys, sigma=0.1, nan_policy="omit")[0]
    assert_allclose(ours, scipy.optimize.curve_fit(decay, xs, ys, nan_policy="omit")[0], rtol=1e-6)
    with pytest.raises(ValueError, match="NaN"):
        solvers.curve_fit(DECAY, xs, noisy)


def test_curve_fit_with_two_predictors_and_a_fixed_argument():
    f = Function([[x, y], [a, b], c], a * x + b * y**c)
    best, _ = solvers.curve_fit(f, (times, noisy), 2 * times - 3 * noisy**2, args=(2,))
    assert_allclose(best, [2, -3])


def test_curve_fit_of_complex_data_weighs_each_part_by_its_sigma():
    s = sp.Symbol("s", complex=True)
    f = Function([s, z], z + s)
    best, covariance = solvers.curve_fit(
        f, [1j, 2j], [1 + 2j, 3 + 5j], sigma=1 + 2j, absolute_sigma=True
    )
    assert_allclose(best, [2 + 2j])
    assert_allclose(covariance, [[0.5, 0], [0, 2]], atol=1e-12)


# solve_ivp

SPRING = Function([t, x, y, c], [y, -(c**2) * x])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "DOP853", "vectorized": True},
        {"method": "Radau", "sparse": True, "vectorized": True},
        {"method": scipy.integrate.BDF},
        {"method": "LSODA", "sparse": True},
        {"method": "LSODA", "lband": 1, "uband": 1},
    ],
)
def test_solve_ivp(options):
    path = solvers.solve_ivp(SPRING, (0, 1), [1, 0], args=[2], rtol=1e-7, atol=1e-9, **options)
    assert_allclose(path.y[:, -1], [np.cos(2), -2 * np.sin(2)], rtol=1e-5)


@pytest.mark.parametrize("method", ["Radau", "BDF", "LSODA"])
@pytest.mark.parametrize("sparse", [False, True])
def test_implicit_methods_get_the_exact_jacobian(method, sparse, monkeypatch):
    monkeypatch.setattr(scipy.integrate, "solve_ivp", lambda *args, jac, **options: jac)
    jac = solvers.solve_ivp(SPRING, (0, 1), [1, 0], method, args=(3,), sparse=sparse)
    found = jac(0, [1, 0], 3)
    assert scipy.sparse.issparse(found) == (sparse and method != "LSODA")
    assert (found @ np.eye(2)).tolist() == [[0, 1], [-9, 0]]


def test_an_event_may_be_a_function():
    crossing = Function([t, x, y, c], x)
    crossing.terminal = True
    path = solvers.solve_ivp(SPRING, (0, 9), [1, 0], args=(2,), events=crossing, rtol=1e-8)
    assert path.t[-1] == pytest.approx(np.pi / 4)


def test_complex_states():
    path = solvers.solve_ivp(Function([t, z], sp.I * z), (0, 1), 1, "BDF", rtol=1e-8, atol=1e-10)
    assert path.y[0, -1] == pytest.approx(np.exp(1j))


def test_pendulum_from_mass_matrix_and_forcing():
    kane, time = n_link_pendulum_on_cart(2, cart_force=False), dynamicsymbols._t
    mass, forcing, state = kane.mass_matrix_full, kane.forcing_full, [*kane.q, *kane.u]
    constants = sorted((mass.free_symbols | forcing.free_symbols) - {time}, key=str)
    rates = Function([time, state, constants], MatrixSolve(mass, forcing))
    values, start = np.linspace(1, 2, len(constants)), np.array([0, 1, 2, 0.1, 0.2, 0.3])
    parts = sp.lambdify([state, constants], (mass, forcing))

    def reference(_, y):
        return np.linalg.solve(*parts(y, values)).ravel()

    slopes = np.transpose([reference(0, start + 1e-30j * e).imag / 1e-30 for e in np.eye(6)])
    assert_allclose(rates.jacobian(state)(0, start, values), slopes, atol=1e-12)
    ours = solvers.solve_ivp(rates, (0, 1), start, "Radau", args=(values,), rtol=1e-7, atol=1e-7)
    theirs = scipy.integrate.solve_ivp(reference, (0, 1), start, "DOP853", rtol=1e-9, atol=1e-9)
    assert_allclose(ours.y[:, -1], theirs.y[:, -1], atol=1e-5)


# quad and nquad


def test_quad_runs_no_python_for_each_point():
    f, events = Function([x, [a, b], z], a * sp.cos(b * x) * sp.im(z)), []
    solvers.quad(f, 0, 1, ([2, 3], 1j))
    sys.setprofile(lambda frame, event, arg: events.append(event))
    value, _, report = solvers.quad(f, 0, 1, ([2, 300], 4j), limit=200, full_output=True)
    sys.setprofile(None)
    assert value == pytest.approx(8 * np.sin(300) / 300)
    assert len(events) < report["neval"]


def test_quad_of_complex_values_and_of_data():
    assert solvers.quad(Function(x, sp.exp(sp.I * x)), 0, np.pi)[0] == pytest.approx(2j)
    series = Function([x, data], sp.Sum(data[i] * x**i, (i, 0, n - 1)))
    assert solvers.quad(series, 0, 1, ([1, 4, 9],))[0] == pytest.approx(6)


def test_nquad_with_a_vector_of_variables_and_a_moving_limit():
    f = Function([[x, y], c], c * x * y)
    assert solvers.nquad(f, [lambda y, c: (0, y), (0, 2)], (3,))[0] == pytest.approx(6)


def test_a_low_level_callable_outlives_its_function_and_checks_the_count():
    integrand = solvers.LowLevelCallable(Function([x, a], a * x))
    gc.collect()
    assert scipy.integrate.quad(integrand, 0, 2, (3,))[0] == pytest.approx(6)
    doubles = (ctypes.c_double * 3)(1, 2, 3)
    assert np.isnan([integrand.function(count, doubles) for count in (1, 3)]).all()


# Mistakes

PAIR, WAVE = Function([x, y], [x, y]), Function(x, sp.exp(sp.I * x))
SUMMED = Function([a, data], sp.Sum(a * data[i], (i, 0, n - 1)))
MISTAKES = {
    "needs a symad.Function": lambda: solvers.minimize(valley, [0, 0]),
    "returns a tuple": lambda: solvers.root(Function(x, (x, x)), 0),
    r"x0 has 2 values, for 3 unknowns \(x, y, a\)": lambda: solvers.minimize(VALLEY, [0, 0]),
    "Nothing is left to solve for": lambda: solvers.root(PAIR, [], (1, 2)),
    r"a needs shape \(\), not \(12,\)": lambda: solvers.minimize(VALLEY, [0, 0], (times,)),
    "x0 needs numbers": lambda: solvers.root(PAIR, None),
    "complex value was passed for y": lambda: solvers.root(PAIR, [1, 1j]),
    "minimize needs a real scalar": lambda: solvers.minimize(PAIR, [0, 0]),
    "`jac` is worked out": lambda: solvers.least_squares(PAIR, [0, 0], jac="2-point"),
    "data is among the unknowns": lambda: solvers.minimize(SUMMED, [0, 0]),
    r"weights has shape \(3,\)": lambda: solvers.least_squares(PAIR, [0, 0], weights=[1, 2, 3]),
    r"ydata has shape \(11,\)": lambda: solvers.curve_fit(DECAY, times, noisy[1:]),
    "ydata is complex": lambda: solvers.curve_fit(DECAY, times, noisy * 1j),
    "must be the time": lambda: solvers.solve_ivp(VALLEY, (0, 1), [0]),
    "2 rates, for 3 states": lambda: solvers.solve_ivp(SPRING, (0, 1), [0, 0, 0]),
    "rates are complex": lambda: solvers.solve_ivp(Function([t, x], sp.I * x), (0, 1), [1]),
    r"`args` leaves \(t, a\)": lambda: solvers.quad(DECAY, 0, 1, (1,)),
    "nquad needs a real scalar": lambda: solvers.nquad(WAVE, [(0, 1)]),
    "has data arrays": lambda: solvers.LowLevelCallable(SUMMED),
}


@pytest.mark.parametrize("words", MISTAKES)
def test_mistakes_are_named(words):
    with pytest.raises(symad.SymadError, match=words):
        MISTAKES[words]()


def test_a_complex_integral_with_reversed_limits():
    s = sp.Symbol("s")
    value, _ = symad.solvers.quad(symad.Function(s, sp.exp(sp.I * s)), 1, 0)
    assert value == pytest.approx(-np.sin(1) - 1j * (1 - np.cos(1)))


def test_an_integral_over_a_vector_with_data():
    p, q = sp.symbols("p q")
    data = sp.IndexedBase("data")
    f = symad.Function([[p, q], data], p * q * data[0])
    assert symad.solvers.nquad(f, [(0, 1), (0, 1)], args=([8.0],))[0] == pytest.approx(2)


def test_the_same_variables_in_another_order_are_refused():
    p, q, s = sp.symbols("p q s")
    constraint = symad.solvers.NonlinearConstraint(symad.Function([q, p], p - 2 * q), 0, 0)
    with pytest.raises(symad.SymadError, match="another order"):
        symad.solvers.minimize(symad.Function([p, q], p**2 + q**2), [1, 1], constraints=constraint)
    rates, event = symad.Function([s, [p, q]], [q, -p]), symad.Function([s, [q, p]], p)
    with pytest.raises(symad.SymadError, match="another order"):
        symad.solvers.solve_ivp(rates, (0, 1), [1, 0], events=event)


def test_root_counts_its_equations():
    p, q = sp.symbols("p q")
    with pytest.raises(symad.SymadError, match="3 equations in 2 unknowns"):
        symad.solvers.root(symad.Function([p, q], [p, q, p + q]), [1, 1])


@pytest.mark.parametrize("factor", [1, sp.I])
@pytest.mark.parametrize("last", [a, data])
def test_quad_refuses_a_vector(factor, last):
    with pytest.raises(symad.SymadError, match="quad_vec"):
        solvers.quad(Function([x, last], [factor * x, x]), 0, 1, args=([1] if last is data else 1,))


@pytest.mark.parametrize("method", ["trust-exact", "trust-ncg"])
def test_a_hessian_of_none_is_one_not_given(method):
    found = solvers.minimize(VALLEY, [0, 0], (2,), method, hess=None, hessp=None)
    assert_allclose(found.x, [2, 4], atol=1e-3)
