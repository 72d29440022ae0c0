"""CasADi's SX graphs, called through `Function.buffer`, which skips its slow conversions."""

import os
from typing import Any

import casadi as ca
import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.workload import Workload
from benchmarks.peers.translate import translate


def _model(job: Workload) -> tuple[ca.SX, ca.SX, ca.SX]:
    """Return all the inputs, those of `wrt`, and the outputs."""
    inputs = ca.SX.sym("x", len(job.inputs))
    values = dict(zip(job.inputs, ca.vertsplit(inputs), strict=True))
    outputs = translate(job.outputs, values, ca, where=ca.if_else)
    return inputs, inputs[: len(job.wrt)], ca.vertcat(*outputs)


def _packed(*results: ca.SX) -> ca.SX:
    return ca.densify(ca.vertcat(*(ca.vec(result.T) for result in results)))


def buffered(inputs: ca.SX, result: ca.SX, points: np.ndarray, **options: Any) -> Trial:
    f = ca.Function("f", [inputs], [result], options)
    if points.ndim == 2:
        return _batch_trial(f, np.ascontiguousarray(points.T))
    buffer, run = f.buffer()
    argument, out = np.empty_like(points), np.empty(result.nnz())
    buffer.set_arg(0, memoryview(argument))
    buffer.set_res(0, memoryview(out))

    # Copying in and out is quicker than binding new arrays. `run` needs its buffer kept alive.
    def call(_buffer: object = buffer) -> np.ndarray:
        argument[...] = points
        run()
        return out.copy()

    if result.is_column():
        return Trial(call)
    # The call gives the bare non-zeros, where symad's builds a `csc_array` too.
    return Trial(call, lambda data: ca.DM(result.sparsity(), data).sparse())


def _batch_trial(f: ca.Function, rows: np.ndarray) -> Trial:
    count, cores = len(rows), len(os.sched_getaffinity(0))
    mapped = f.map(count, "thread", cores) if cores > 1 and count >= 1000 else f.map(count)
    buffer, run = mapped.buffer()
    buffer.set_arg(0, memoryview(rows))
    shape = count, f.nnz_out(0)

    def call(_rows: object = rows) -> np.ndarray:
        out = np.empty(shape)
        buffer.set_res(0, memoryview(out))
        run()
        return out

    return Trial(call, np.transpose)


def value_and_jacobian(job: Workload, count: int | None = None, **options: Any) -> Trial:
    inputs, x, y = _model(job)
    return buffered(inputs, _packed(y, ca.jacobian(y, x)), job.sample(count), **options)


def derivative(job: Workload, count: int | None, kind: str, **options: Any) -> Trial:
    inputs, x, y = _model(job)
    points = job.sample(count)
    if kind == "hessian":
        hessians = (ca.hessian(entry, x)[0] for entry in ca.vertsplit(y))
        return buffered(inputs, _packed(*hessians), points, **options)
    values = job.seed(kind)
    seed = ca.SX.sym("seed", len(values))
    points = np.concatenate([points, np.tile(values, (count, 1)).T if count else values])
    product = ca.jtimes(y, x, seed, kind == "vjp")
    return buffered(ca.vertcat(inputs, seed), _packed(product), points, **options)


def sparse_hessian(job: Workload) -> Trial:
    inputs, x, y = _model(job)
    return buffered(inputs, ca.hessian(y, x)[0], job.sample(None))


def constraint_jacobian(job: Workload) -> Trial:
    inputs, x, y = _model(job)
    return buffered(inputs, ca.jacobian(y[:-1], x), job.sample(None))


def lagrangian_hessian(job: Workload) -> Trial:
    inputs, x, y = _model(job)
    weights = ca.SX.sym("weights", len(job.outputs))
    point = np.concatenate([job.sample(None), job.seed("vjp")])
    return buffered(ca.vertcat(inputs, weights), ca.hessian(ca.dot(weights, y), x)[0], point)


def composed(job: Workload, steps: int) -> Trial:
    inputs, x, y = _model(job)
    step, state = ca.Function("step", [inputs], [y]), x
    for _ in range(steps):
        state = step(state)
    return buffered(inputs, _packed(state, ca.jacobian(state, x)), job.sample(None))


def accelerations(job: Workload) -> Trial:
    inputs, x, entries = _model(job)
    n = len(job.wrt) // 2
    # A mass matrix is symmetric, and LDL is cheaper than the QR behind `solve`.
    y = ca.ldl_solve(entries[-n:], *ca.ldl(ca.reshape(entries[:-n], n, n)))
    return buffered(inputs, _packed(y, ca.jacobian(y, x)), job.sample(None))
