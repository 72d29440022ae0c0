"""heyoka's Taylor method: variational equations for a fit, and batch mode for an ensemble."""

import copy
import os
from concurrent.futures import ThreadPoolExecutor

import heyoka as hy
import numpy as np
import sympy as sp

from benchmarks.harness.trial import Trial
from benchmarks.models.odes import Model, t
from benchmarks.peers.odes import loss_from
from benchmarks.peers.translate import translate
from benchmarks.peers.with_heyoka import SPELLINGS

_MOST_UNROLLED = 150  # equations. Beyond this, only its compact mode compiles in a few seconds.


def _system(model: Model) -> list:
    states = [hy.expression(state.name) for state in model.states]
    values = {p: hy.par[k] for k, p in enumerate(model.params)} | {t: hy.time}
    values |= dict(zip(model.states, states, strict=True))
    return list(zip(states, translate(model.rates, values, hy, **SPELLINGS), strict=True))


def fit(model: Model, rtol: float) -> Trial:
    size, count, at = (
        len(model.states),
        len(model.params),
        dict(zip(model.params, model.point, strict=True)),
    )
    start = sp.Matrix(model.start)
    first = np.array([*start.subs(at), *start.jacobian(model.params).subs(at)], float)
    system = hy.var_ode_sys(_system(model), [hy.par[k] for k in range(count)])
    is_compact = len(first) > _MOST_UNROLLED
    solver = hy.taylor_adaptive(system, first, pars=model.point, tol=rtol, compact_mode=is_compact)
    grid = np.r_[0, model.times]

    def call() -> tuple:
        solver.time, solver.state[:], solver.pars[:] = 0.0, first, model.point
        rows = solver.propagate_grid(grid)[-1][1:]
        return loss_from(model, rows[:, :size], rows[:, size:])

    return Trial(call)


def ensemble(model: Model, rtol: float) -> Trial:
    """Twice the host's width hides latency. It lets go of the GIL, so each core gets a thread."""
    width, cores = 2 * hy.recommended_simd_size(), len(os.sched_getaffinity(0))
    first = np.tile(np.array(model.start, float)[:, None], width)
    solver = hy.taylor_adaptive_batch(_system(model), first, tol=rtol)
    solvers, pool = [copy.copy(solver) for _ in range(cores)], ThreadPoolExecutor(cores)
    count, end = model.point.shape[1], float(model.times[-1])
    ends = np.empty((len(first), count))

    def share(core: int) -> None:
        own = solvers[core]
        state, pars = own.state, own.pars
        for k in range(core * width, count, cores * width):
            own.set_time(0.0)
            state[:], pars[:] = first, model.point[:, k : k + width]
            own.propagate_until(end)
            ends[:, k : k + width] = state

    def call() -> np.ndarray:
        list(pool.map(share, range(cores)))
        return ends

    return Trial(call)
