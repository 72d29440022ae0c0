"""CasADi, with one node's SX graph mapped over the nodes in an MX graph. Many take threads."""

import os
from collections.abc import Callable

import casadi as ca
import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.workload import Workload
from benchmarks.peers.arrays import with_casadi


def _mapped(job: Callable[..., Trial]) -> Callable[..., Trial]:
    def trial(model: Workload, nodes: np.ndarray, weights: np.ndarray) -> Trial:
        threads = ("thread", len(os.sched_getaffinity(0))) if len(nodes) >= 1000 else ()
        return job(model, nodes, weights, (ca.MX, *threads))

    return trial


constraint_jacobian = _mapped(with_casadi.constraint_jacobian)
lagrangian_hessian = _mapped(with_casadi.lagrangian_hessian)
