"""symad, on default settings."""

from functools import partial

import numpy as np
import sympy as sp

import symad
from benchmarks.harness.trial import Trial
from benchmarks.models.arrays import STEP, Recurrence
from benchmarks.models.workload import Workload

i, j, k, c, n, m, d = sp.symbols("i j k c n m d", integer=True)


def _with_gradient(f: symad.Function, wrt: list, *args: np.ndarray) -> Trial:
    return Trial(partial(symad.join(f, f.gradient(wrt)), *args))


def recurrence(model: Recurrence) -> Trial:
    data, each = sp.IndexedBase("data", shape=(n, len(model.seen))), (i, 0, n - 1)
    step = symad.Function([model.params, model.states, model.seen], [*model.updates, model.term])
    seen = [data[i, k] for k in range(len(model.seen))]
    *updates, term = step(model.params, model.states, seen)
    if model.is_summed:
        rows = symad.scan(model.states, updates, model.starts, each)
        loss = sp.Sum(step(model.params, rows[i], seen)[-1], each)
    else:
        total = sp.Symbol("total")
        states, starts = [*model.states, total], [*model.starts, 0]
        loss = symad.scan(states, [*updates, total + term], starts, each)[-1, -1]
    f = symad.Function([model.params, data], loss)
    return _with_gradient(f, model.params, model.values, model.data)


def _defects(model: Workload) -> tuple[sp.IndexedBase, symad.Function]:
    mass, forcing = [model.outputs[:2], model.outputs[2:4]], model.outputs[4:]
    rates = symad.Function([model.wrt], [*model.wrt[2:4], *symad.solve(mass, forcing)])
    z = sp.IndexedBase("z", shape=(n, 5))
    here, there = ([z[node, k] for k in range(5)] for node in (i, i + 1))
    change = STEP / 2 * (rates(here) + rates(there))
    defects = [there[k] - here[k] - change[k] for k in range(4)]
    return z, symad.Function([z], symad.array(defects, (i, 0, n - 2)))


def constraint_jacobian(model: Workload, nodes: np.ndarray, _: np.ndarray) -> Trial:
    z, defects = _defects(model)
    return Trial(partial(defects.jacobian(z, sparse=True), nodes))


def lagrangian_hessian(model: Workload, nodes: np.ndarray, weights: np.ndarray) -> Trial:
    z, defects = _defects(model)
    return Trial(partial(defects.vjp(z).jacobian(z, sparse=True), nodes, weights))


def gmm(*args: np.ndarray) -> Trial:
    alpha, mu, q, x = map(sp.IndexedBase, ["alpha", "mu", "q", "x"], [(m,), (m, d), (m, d), (n, d)])
    lower = sp.IndexedBase("lower", shape=(m, sp.Symbol("t", integer=True)))
    axes, parts = (j, 0, d - 1), (k, 0, m - 1)
    below = sp.Sum(lower[k, j * (j - 1) / 2 + c] * (x[i, c] - mu[k, c]), (c, 0, j - 1))
    scaled = symad.array(sp.exp(q[k, j]), parts, axes)[k, j] * (x[i, j] - mu[k, j]) + below
    weights = symad.array(alpha[k] + sp.Sum(q[k, j], axes), parts)
    logs = symad.array(weights[k] - sp.Sum(scaled**2, axes) / 2, parts)
    fit = sp.Sum(sp.log(sp.Sum(sp.exp(logs[k]), parts)), (i, 0, n - 1))
    prior = sp.Sum(sp.exp(2 * q[k, j]), axes, parts)
    prior += sp.Sum(lower[k, c] ** 2, (c, 0, lower.shape[1] - 1), parts)
    loss = fit - n * sp.log(sp.Sum(sp.exp(alpha[k]), parts)) - prior / 2
    return _with_gradient(
        symad.Function([alpha, mu, q, lower, x], loss), [alpha, mu, q, lower], *args
    )


def kmeans(*args: np.ndarray) -> Trial:
    centres, x = sp.IndexedBase("centres", shape=(m, d)), sp.IndexedBase("x", shape=(n, d))
    distances = symad.array(sp.Sum((x[i, j] - centres[k, j]) ** 2, (j, 0, d - 1)), (k, 0, m - 1))
    f = symad.Function([centres, x], sp.Sum(distances.min(), (i, 0, n - 1)))
    return _with_gradient(f, [centres], *args)


def llsq(coefficients: np.ndarray, points: int) -> Trial:
    x, t = sp.IndexedBase("x", shape=(m,)), -1 + 2 * i / (n - 1)
    miss = sp.sign(t) - sp.Sum(x[j] * t**j, (j, 0, m - 1))
    f = symad.Function([x, n], sp.Sum(miss**2, (i, 0, n - 1)) / 2)
    return _with_gradient(f, [x], coefficients, float(points))


def interp(xs: np.ndarray, ys: np.ndarray, points: np.ndarray) -> Trial:
    x = sp.Symbol("x")
    return Trial(partial(symad.Function([x], symad.interp(x, xs, ys)), points))


def interp_in_data(xs: np.ndarray, ys: np.ndarray, points: np.ndarray) -> Trial:
    given = [sp.Symbol("x"), *(sp.IndexedBase(name, shape=(n,)) for name in ("xs", "ys"))]
    return Trial(partial(symad.Function(given, symad.interp(*given)), points, xs, ys))


def spline(s: object, points: np.ndarray) -> Trial:
    x = sp.Symbol("x")
    return Trial(partial(symad.Function([x], symad.spline(s, x)), points))
