"""CasADi, with the whole collocation as one SX graph."""

from typing import Any

import casadi as ca
import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.arrays import STEP
from benchmarks.models.workload import Workload
from benchmarks.peers.translate import translate
from benchmarks.peers.with_casadi import buffered


def _defects(model: Workload, nodes: int, kind: Any, *how: Any) -> tuple[Any, Any]:
    point = ca.SX.sym("point", 5)
    values = dict(zip(model.wrt, ca.vertsplit(point), strict=True))
    entries = ca.vertcat(*translate(model.outputs, values, ca))
    accelerations = ca.solve(ca.reshape(entries[:4], 2, 2), entries[4:])
    rates = ca.Function("rates", [point], [ca.vertcat(point[2:4], accelerations)])
    z = kind.sym("z", 5 * nodes)
    columns = ca.reshape(z, 5, nodes)
    slopes = rates.map(nodes, *how)(columns)
    changes = STEP / 2 * (slopes[:, :-1] + slopes[:, 1:])
    return z, ca.vec(columns[:4, 1:] - columns[:4, :-1] - changes)


def constraint_jacobian(
    model: Workload, nodes: np.ndarray, _: np.ndarray, how: tuple = (ca.SX,)
) -> Trial:
    z, defects = _defects(model, len(nodes), *how)
    return buffered(z, ca.jacobian(defects, z), nodes.ravel())


def lagrangian_hessian(
    model: Workload, nodes: np.ndarray, weights: np.ndarray, how: tuple = (ca.SX,)
) -> Trial:
    z, defects = _defects(model, len(nodes), *how)
    multipliers = how[0].sym("multipliers", weights.size)
    hessian = ca.hessian(ca.dot(multipliers, defects), z)[0]
    return buffered(ca.vertcat(z, multipliers), hessian, np.r_[nodes.ravel(), weights.ravel()])
