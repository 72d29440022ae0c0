"""SymEngine's own derivatives, through its LLVM `Lambdify` with `cse`. It has no threads."""

from functools import partial

import numpy as np
import symengine as se

from benchmarks.harness.trial import Trial
from benchmarks.models.workload import Workload


def _compile(job: Workload) -> se.Lambdify:
    outputs = se.DenseMatrix(job.outputs)
    entries = [*outputs, *outputs.jacobian(se.DenseMatrix(job.wrt))]
    return se.Lambdify(job.inputs, entries, backend="llvm", cse=True)


def value_and_jacobian(job: Workload, count: int | None = None) -> Trial:
    f, points = _compile(job), job.sample(count, "row-major")
    if count:
        return Trial(partial(f, points.T), np.transpose)
    # The unchecked entry point is several times quicker than calling `f`.
    run, empty, size = f.unsafe_real, np.empty, job.size

    def call() -> np.ndarray:
        out = empty(size)
        run(points, out)
        return out

    return Trial(call)


def laid_out(job: Workload, count: int, layout: str) -> Trial:
    return Trial(partial(_compile(job), job.sample(count, layout).T), np.transpose)


def scalars(job: Workload) -> Trial:
    return Trial(partial(_compile(job), *job.sample(None).tolist()))


def lists(job: Workload) -> Trial:
    return Trial(partial(_compile(job), job.sample(None).tolist()))


def into_buffers(job: Workload, count: int | None) -> Trial:
    f, points = _compile(job), job.sample(count, "row-major").T
    out = np.zeros((*points.shape[:-1], job.size))
    call = partial(f, points, out=out) if count else partial(f.unsafe_real, points, out)
    return Trial(call, lambda _: out.T)
