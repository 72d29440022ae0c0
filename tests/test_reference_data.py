"""Published problems with certified answers, which the project does not distribute.

SYMAD_REFERENCE_DATA names a folder with `nist.json` (NIST's Statistical Reference Datasets for
nonlinear regression), `odes.json` (from the Test Set for IVP Solvers, by Mazzia and Magherini),
`kinetics.json` (from the PEtab benchmark collection, by Hass and others) and
`series.json` (the mark/pound returns of Bollerslev and Ghysels, and Cobb's flows of the Nile).
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from symad import Function, array, ode, scan, solvers

FOLDER = os.environ.get("SYMAD_REFERENCE_DATA")
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}
pytestmark = pytest.mark.skipif(not FOLDER, reason="SYMAD_REFERENCE_DATA is not set")


def each_problem(name):
    problems = json.loads(Path(FOLDER, name).read_text()) if FOLDER else []
    return pytest.mark.parametrize("problem", problems, ids=[p["id"] for p in problems])


@each_problem("nist.json")
def test_nist_regressions_reach_six_digits(problem):
    parameters, predictors = sp.symbols(problem["params"]), sp.symbols(problem["predictors"])
    model, y = sp.sympify(problem["model"]), sp.Symbol("y")
    xdata, ydata = [problem[name] for name in problem["predictors"]], np.array(problem["y"])
    response = Function(y, sp.sympify(problem["response"]))

    residual = Function([parameters, predictors, y], model - response(y))
    found = solvers.least_squares(residual, problem["start2"], (xdata, ydata), **TIGHT)
    assert_allclose(found.x, problem["certified"], rtol=1e-6)

    curve = Function([predictors, *parameters], model)
    best, covariance = solvers.curve_fit(curve, xdata, response(ydata), problem["start2"], **TIGHT)
    assert_allclose(best, problem["certified"], rtol=1e-6)
    # The residual of Lanczos1 is rounding error, and its standard errors scale with that.
    rtol = 1e-2 if problem["id"] == "Lanczos1" else 1e-5
    assert_allclose(np.sqrt(np.diag(covariance)), problem["certified_sd"], rtol=rtol)


@each_problem("odes.json")
def test_initial_value_problems_reach_their_published_states(problem):
    rates = Function([sp.Symbol("t"), sp.symbols(problem["states"])], sp.sympify(problem["rhs"]))
    verified, end = problem["verified"], problem["t_end"]
    options = {name: verified[name] for name in ("method", "rtol", "atol")}
    path = solvers.solve_ivp(rates, (0, end), problem["y0"], t_eval=[end], **options)
    assert_allclose(path.y[:, -1], problem["reference"], rtol=20 * verified["max_rel_err"])


def fitted(loss, start, data):
    """Return the minimum, polished by Newton's method, with its standard errors and its value."""
    point = solvers.minimize(loss, start, args=(data,), method="Nelder-Mead").x
    for _ in range(4):
        point -= np.linalg.solve(loss.hessian()(point, data), loss.gradient()(point, data))
    return point, np.sqrt(np.diag(np.linalg.inv(loss.hessian()(point, data)))), loss(point, data)


def series(name):
    return np.array(json.loads(Path(FOLDER, "series.json").read_text())[name])


i, n = sp.symbols("i n", integer=True)
seen, rows = sp.IndexedBase("seen", shape=(n,)), (i, 0, n - 1)


def test_garch_has_the_results_of_fiorentini_calzolari_and_panattoni():
    mu, omega, alpha, beta, h = sp.symbols("mu omega alpha beta h")
    square = (seen[i] - mu) ** 2
    first = omega + (alpha + beta) * sp.Sum(square, rows) / n
    variance = scan(h, omega + alpha * square + beta * h, first, rows)[i]
    loss = sp.Sum(sp.log(2 * sp.pi * variance) + square / variance, rows) / 2
    loss = Function([[mu, omega, alpha, beta], seen], loss)
    point, errors, least = fitted(loss, [0, 0.02, 0.1, 0.8], series("mark_pound"))
    assert_allclose(point, [-0.00619041, 0.0107613, 0.153134, 0.805974], rtol=1e-5)
    assert_allclose(errors, [0.00846212, 0.00285271, 0.0265228, 0.0335527], rtol=1e-5)
    assert_allclose(least, 1106.60788, rtol=1e-8)
    assert loss.hessian().check(point, series("mark_pound")).ok


def test_the_level_of_the_nile():
    noise, drift, level, spread = sp.symbols("noise drift level spread")
    miss, variance = seen[i] - level, spread + noise
    update = [level + spread / variance * miss, spread * noise / variance + drift]
    states = scan([level, spread], update, [seen[0], noise + drift], (i, 1, n - 1))
    term = sp.log(2 * sp.pi * variance) + miss**2 / variance
    term = term.subs({level: states[i - 1, 0], spread: states[i - 1, 1]})
    loss = Function([[noise, drift], seen], sp.Sum(term, (i, 1, n - 1)) / 2)
    point, _, least = fitted(loss, [10_000, 1000], series("nile"))
    assert_allclose(point, [15098.5, 1469.18], rtol=1e-5)
    assert_allclose(least, 632.545625, rtol=1e-8)


@each_problem("odes.json")
def test_an_ode_reaches_its_published_state(problem):
    states, limit = sp.symbols(problem["states"]), (sp.Symbol("t"), 0, problem["t_end"])
    for rtol, atol, bound in [(1e-8, 1e-10, 1e-4), (1e-11, 1e-20, 1e-7)]:
        # The ring modulator's currents pass through zero, where rounding leaves them no digits.
        atol = 1e-12 if problem["id"] == "ringmod" and atol < 1e-12 else atol
        last = ode(states, sp.sympify(problem["rhs"]), problem["y0"], limit, rtol, atol)
        assert_allclose(Function([], last).compile()(), problem["reference"], rtol=bound)


@each_problem("kinetics.json")
def test_kinetic_models_give_their_losses_and_can_be_fitted(problem):
    states, params = sp.symbols(problem["states"]), sp.symbols(problem["params"])
    names, i = {symbol.name: symbol for symbol in [*states, *params]}, sp.Symbol("i", integer=True)
    rates, start = ([sp.sympify(own, names) for own in problem[key]] for key in ("rates", "start"))
    path, total = ode(states, rates, start, (sp.Symbol("t"), 0, problem["times"])), 0
    for series in problem["series"]:
        at, y, scale = (array(series[key])[i] for key in ("at", "y", "scale"))
        formula, sigma = (sp.sympify(series[key], names) for key in ("formula", "sigma"))
        seen, s = formula.xreplace({x: path[at, k] for k, x in enumerate(states)}), sigma * scale
        term = ((seen - y) / s) ** 2 / 2 + sp.log(2 * sp.pi * s**2) / 2
        total += sp.Sum(term, (i, 0, len(series["y"]) - 1))
    loss = Function([params], total)
    assert loss(problem["point"]) == pytest.approx(problem["loss"], rel=1e-7)
    assert_allclose(loss.gradient()(problem["point"]), problem["gradient"], rtol=1e-6)
    by_logarithms = Function([params], loss([sp.exp(param) for param in params]))
    if not problem["id"].startswith("Borghans"):
        local = solvers.minimize(by_logarithms, np.log(problem["point"]))
        assert local.fun < problem["nominal_loss"]
    # An oscillator's loss has a minimum for each way that its peaks can line up with the data's.
    nearby = np.random.default_rng(0).normal(np.log(problem["point"]), 0.05, (4000, len(params)))
    found = solvers.minimize(by_logarithms, nearby[np.nanargmin(by_logarithms(nearby.T))])
    assert found.fun < problem["nominal_loss"]
