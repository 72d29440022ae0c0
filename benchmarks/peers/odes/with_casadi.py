"""CasADi's CVODES, with forward sensitivities. It uses Adams's methods where that is quicker."""

import casadi as ca
import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.odes import Model, t
from benchmarks.peers.translate import translate
from benchmarks.peers.with_casadi import buffered


def _path(model: Model, rtol: float) -> tuple[ca.MX, ca.MX]:
    """Return the parameters, and the states with a column for each time."""
    x, p, time = (
        ca.SX.sym("x", len(model.states)),
        ca.SX.sym("p", len(model.params)),
        ca.SX.sym("t"),
    )
    values = dict(
        zip([*model.states, *model.params, t], [*x.elements(), *p.elements(), time], strict=True)
    )
    rates, start = (ca.vertcat(*translate(own, values, ca)) for own in (model.rates, model.start))
    options = {"reltol": rtol, "abstol": rtol / 100, "max_num_steps": 10**6}
    if not model.is_stiff:
        options |= {"linear_multistep_method": "adams", "nonlinear_solver_iteration": "functional"}
    problem = {"x": x, "p": p, "t": time, "ode": rates}
    solver = ca.integrator("path", "cvodes", problem, 0, model.times, options)
    point = ca.MX.sym("p", len(model.params))
    return point, solver(x0=ca.Function("start", [p], [start])(point), p=point)["xf"]


def fit(model: Model, rtol: float, is_adjoint: bool = False) -> Trial:
    point, path = _path(model, rtol)
    loss = ca.sumsqr((path - model.data.T) * np.tile(model.weights[:, None], len(model.times)))
    count = len(model.params)
    slopes = ca.gradient(loss, point) if is_adjoint else ca.jtimes(loss, point, np.eye(count)).T
    return buffered(point, ca.densify(ca.vertcat(loss, slopes)), model.point)


def ensemble(model: Model, rtol: float) -> Trial:
    return buffered(*_path(model, rtol), model.point)
