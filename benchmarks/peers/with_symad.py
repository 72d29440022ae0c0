"""symad, on default settings."""

from functools import partial

import numpy as np
import sympy as sp
from sympy.codegen.matrix_nodes import MatrixSolve

import symad
from benchmarks.harness.trial import Trial
from benchmarks.models.large import likelihood_data, logistic_data
from benchmarks.models.workload import Workload


def function(job: Workload, outputs: object = None) -> symad.Function:
    arguments = [job.wrt, job.params] if job.params else [job.wrt]
    return symad.Function(arguments, job.outputs if outputs is None else outputs)


def _with_jacobian(f: symad.Function, job: Workload) -> symad.Function:
    return symad.join(f, f.jacobian(job.wrt))


def _trial(f: symad.Function, job: Workload, count: int | None = None) -> Trial:
    return Trial(partial(f, *job.split(job.sample(count))))


def value_and_jacobian(job: Workload, count: int | None = None) -> Trial:
    return _trial(_with_jacobian(function(job), job), job, count)


def laid_out(job: Workload, count: int, layout: str) -> Trial:
    return Trial(partial(_with_jacobian(function(job), job), *job.split(job.sample(count, layout))))


def scalars(job: Workload) -> Trial:
    g = _with_jacobian(symad.Function(job.inputs, job.outputs), job)
    return Trial(partial(g, *job.sample(None).tolist()))


def lists(job: Workload) -> Trial:
    arguments = [part.tolist() for part in job.split(job.sample(None))]
    return Trial(partial(_with_jacobian(function(job), job), *arguments))


def fixed_parameters(job: Workload, count: int) -> Trial:
    wrt, data = job.split(job.sample(count))
    return Trial(partial(_with_jacobian(function(job), job), wrt[:, 0].copy(), data))


def into_buffers(job: Workload, count: int | None) -> Trial:
    g, arguments = _with_jacobian(function(job), job), job.split(job.sample(count))
    out = tuple(map(np.zeros_like, g(*arguments)))
    return Trial(partial(g, *arguments, out=out), lambda _: out)


def derivative(job: Workload, count: int | None, kind: str) -> Trial:
    """`kind` is "hessian", "jvp" or "vjp"; one seed serves a whole batch."""
    wrt, *params = job.split(job.sample(count))
    seeds = [] if kind == "hessian" else [job.seed(kind)]
    return Trial(partial(getattr(function(job), kind)(job.wrt), wrt, *seeds, *params))


def lambdified(job: Workload, count: int | None) -> Trial:
    return Trial(partial(symad.lambdify(job.inputs, job.outputs), *job.sample(count)))


def closed_form(job: Workload, form: str) -> Trial:
    """`form` is "expr" or "steps"."""
    return Trial(partial(getattr, function(job).jacobian(job.wrt), form), lambda _: None)


def check(job: Workload) -> Trial:
    g = function(job).jacobian(job.wrt)
    return Trial(partial(g.check, *job.split(job.sample(None))), lambda _: None)


def complex_gradient(job: Workload, count: int | None) -> Trial:
    loss = sp.Add(*(sp.Abs(residual, evaluate=False) ** 2 for residual in job.outputs))
    f = function(job, loss)
    return _trial(symad.join(f, f.gradient(job.wrt)), job, count)


def likelihood(row: Workload, rows: int, order: int) -> Trial:
    i, n = sp.symbols("i n", integer=True)
    columns = {symbol: sp.IndexedBase(symbol.name, shape=(n,)) for symbol in row.params}
    term = row.outputs[0].xreplace({symbol: column[i] for symbol, column in columns.items()})
    f = symad.Function([row.wrt, *columns.values()], sp.Sum(term, (i, 0, n - 1)))
    wrt, data = likelihood_data(row, rows)
    return Trial(
        partial(f if order == 0 else f.gradient() if order == 1 else f.hessian(), wrt, *data)
    )


def logistic_gradient(rows: int) -> Trial:
    i, j, n, d = sp.symbols("i j n d", integer=True)
    w, x, y = map(sp.IndexedBase, "wxy", [(d,), (n, d), (n,)])
    margin = y[i] * sp.Sum(x[i, j] * w[j], (j, 0, d - 1))
    f = symad.Function([w, x, y], sp.Sum(sp.log(1 + sp.exp(-margin)), (i, 0, n - 1)))
    return Trial(partial(f.gradient(w), *logistic_data(rows)))


def sparse_hessian(job: Workload) -> Trial:
    return _trial(function(job, job.outputs[0]).hessian(sparse=True), job)


def constraint_jacobian(job: Workload) -> Trial:
    return _trial(function(job, job.outputs[:-1]).jacobian(sparse=True), job)


def lagrangian_hessian(job: Workload) -> Trial:
    hessian = function(job).vjp(job.wrt).jacobian(job.wrt, sparse=True)
    return Trial(partial(hessian, job.sample(None), job.seed("vjp")))


def composed(job: Workload, steps: int) -> Trial:
    step, state = symad.Function(job.wrt, job.outputs), job.wrt
    for _ in range(steps):
        state = list(step(*state))
    return _trial(_with_jacobian(function(job, state), job), job)


def accelerations(job: Workload) -> Trial:
    n = len(job.wrt) // 2
    mass, forcing = sp.ImmutableMatrix(n, n, job.outputs[:-n]), sp.ImmutableMatrix(job.outputs[-n:])
    return _trial(_with_jacobian(function(job, MatrixSolve(mass, forcing)), job), job)
