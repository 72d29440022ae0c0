"""SymPy alone: `diff`, then `lambdify` with `cse`; on `math` for one point, on NumPy for many."""

from functools import partial
from operator import attrgetter, methodcaller

import numpy as np
import sympy as sp

from benchmarks.harness.trial import Trial
from benchmarks.models.workload import Workload


def jacobian(job: Workload) -> list[sp.Expr]:
    return [sp.diff(output, x) for output in job.outputs for x in job.wrt]


def _trial(
    job: Workload, entries: list[sp.Expr], points: np.ndarray | list, modules: list | None = None
) -> Trial:
    modules = modules or (["scipy", "numpy"] if np.ndim(points[-1]) else ["math"])
    f = sp.lambdify(job.inputs, entries, modules, cse=True)
    # An entry that is the same at every point stays one number, while the others fill a batch.
    return Trial(partial(f, *points), lambda result: np.broadcast_arrays(*result))


def _points(job: Workload, count: int | None) -> np.ndarray | list:
    # Python's floats are quicker than NumPy's scalars.
    return job.sample(count) if count else job.sample(None).tolist()


def value_and_jacobian(job: Workload, count: int | None = None) -> Trial:
    return _trial(job, job.outputs + jacobian(job), _points(job, count))


scalars = value_and_jacobian


def fixed_parameters(job: Workload, count: int) -> Trial:
    wrt, data = job.split(job.sample(count))
    return _trial(job, job.outputs + jacobian(job), [*wrt[:, 0].tolist(), *data])


def lambdified(job: Workload, count: int | None) -> Trial:
    return _trial(job, job.outputs, _points(job, count))


def closed_form(job: Workload, form: str) -> Trial:
    entries = jacobian(job)
    return Trial(lambda: sp.cse(entries) if form == "steps" else entries, lambda _: None)


def complex_gradient(job: Workload, count: int | None) -> Trial:
    """SymPy has no complex gradient, so this is the rule for a sum of |r|^2, written out."""
    # Undefined functions keep SymPy from expanding them into real and imaginary parts.
    conj, real = sp.Function("conj"), sp.Function("real_part")
    loss = real(sp.Add(*(r * conj(r) for r in job.outputs)))
    gradient = [2 * sp.Add(*(r * conj(r.diff(z)) for r in job.outputs)) for z in job.wrt]
    entries = [loss, *(gradient if job.is_complex else map(real, gradient))]
    parts = {"conj": methodcaller("conjugate"), "real_part": attrgetter("real")}
    return _trial(job, entries, _points(job, count), [parts, "numpy" if count else "cmath"])
