"""symad's roots and integrals, each joined with its slopes."""

from functools import partial

import numpy as np
import sympy as sp

import symad
from benchmarks.harness.trial import Trial
from benchmarks.models.solving import Equations, Parametric, Quadrature, x


def _with_slopes(job: Parametric, outputs: list, count: int) -> Trial:
    f = symad.Function([job.parameters], outputs)
    return Trial(partial(symad.join(f, f.jacobian()), np.ascontiguousarray(job.sample(count))))


def roots(job: Equations, count: int) -> Trial:
    return _with_slopes(job, list(symad.implicit(job.residuals, job.unknowns, job.starts)), count)


def integrals(job: Quadrature, count: int) -> Trial:
    return _with_slopes(job, [sp.Integral(job.integrand, (x, job.low, job.high))], count)
