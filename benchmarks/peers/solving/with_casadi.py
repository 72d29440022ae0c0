"""CasADi's rootfinder, mapped over the points on all cores. `fast_newton` is its quickest."""

import casadi as ca

from benchmarks.harness.trial import Trial
from benchmarks.models.solving import Equations
from benchmarks.peers.translate import translate
from benchmarks.peers.with_casadi import buffered


def roots(job: Equations, count: int) -> Trial:
    x, p = ca.SX.sym("x", len(job.unknowns)), ca.SX.sym("p", len(job.parameters))
    values = dict(
        zip([*job.unknowns, *job.parameters], ca.vertsplit(ca.vertcat(x, p)), strict=True)
    )
    residuals = ca.vertcat(*translate(job.residuals, values, ca))
    options = {"abstol": 1e-13, "abstolStep": 1e-13}
    solver = ca.rootfinder("solver", "fast_newton", ca.Function("f", [x, p], [residuals]), options)
    start = ca.Function("start", [p], [ca.vertcat(*map(ca.SX, translate(job.starts, values, ca)))])
    # Written out in SX, the slopes are quicker than the rootfinder's own derivative.
    slopes = -ca.solve(ca.jacobian(residuals, x), ca.jacobian(residuals, p))
    finish = ca.Function("finish", [x, p], [ca.densify(ca.vertcat(x, ca.vec(slopes.T)))])
    point = ca.MX.sym("p", len(job.parameters))
    return buffered(point, finish(solver(start(point), point), point), job.sample(count))
