"""Published problems with certified answers, which the project does not distribute.

SYMAD_REFERENCE_DATA names a folder with `nist.json` (NIST's Statistical Reference Datasets for
nonlinear regression) and `odes.json` (from the Test Set for IVP Solvers, by Mazzia and Magherini).
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose

from symad import Function, solvers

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
