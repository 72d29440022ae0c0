"""JAX in double precision, under `jit` and `vmap`, with its arguments already on the device."""

import timeit
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.large import likelihood_data, logistic_data
from benchmarks.models.workload import Workload
from benchmarks.peers.translate import translate

jax.config.update("jax_enable_x64", True)
# Handing work to another thread only costs time when the caller waits for it.
jax.config.update("jax_cpu_enable_async_dispatch", False)
clear_caches = jax.clear_caches

# XLA's fusion repeats shared work, so some models are several times faster without it. Its default
# emitters, the last of these, can take minutes to compile a deep model.
TUNINGS = [{"xla_cpu_use_fusion_emitters": False}, {"xla_disable_hlo_passes": "fusion"}, {}]


def _model(job: Workload) -> Callable[[Sequence, Sequence], list]:
    """Return a function of lists of scalars, which XLA fuses better than slices of vectors."""

    def model(wrt: Sequence, params: Sequence) -> list:
        values = dict(zip(job.inputs, [*wrt, *params], strict=True))
        return translate(job.outputs, values, jnp, erf=jax.scipy.special.erf)

    return model


def jitted(f: Callable, *args: Any, tunings: Sequence[dict] = TUNINGS) -> Trial:
    """Return `f` compiled under whichever of `tunings` runs fastest."""
    args = jax.device_put(args)

    def prepared(tuning: dict) -> Callable[[], Any]:
        compiled = jax.jit(f, compiler_options=tuning)
        return lambda: jax.block_until_ready(compiled(*args))

    calls = [prepared(tuning) for tuning in tunings]
    if len(calls) > 1:
        calls.sort(key=lambda call: min(timeit.repeat(call, number=1, repeat=4)))
    return Trial(calls[0])


def _pointwise(f: Callable, job: Workload, count: int | None, *shared: np.ndarray) -> Trial:
    """Time `f(wrt, params, *shared)`, which gives a nested list of scalars."""
    n, points = len(job.wrt), job.sample(count)

    def at(point: Sequence, *shared: Any) -> Any:
        entries = jax.tree.leaves(f(list(point[:n]), list(point[n:]), *map(list, shared)))
        # Each array in or out costs a microsecond or so, which only a large batch hides.
        return entries if is_large else jnp.stack(entries)

    is_large = count is not None and count >= 10_000
    mapped = jax.vmap(at, (-1, *[None] * len(shared)), -1) if count else at
    if not is_large:
        return jitted(mapped, points, *shared, tunings=TUNINGS[:1])
    return jitted(mapped, list(points), *shared, tunings=TUNINGS[:2])


def _with_jacobian(job: Workload) -> Callable:
    model = _model(job)

    def f(wrt: list, params: list) -> tuple:
        # One gradient for each output: `jacrev` would add an axis, which is mostly slower.
        rows = [jax.grad(lambda *at, i=i: model(*at)[i]) for i in range(len(job.outputs))]
        return model(wrt, params), [row(wrt, params) for row in rows]

    return f


def value_and_jacobian(job: Workload, count: int | None = None) -> Trial:
    return _pointwise(_with_jacobian(job), job, count)


def fixed_parameters(job: Workload, count: int) -> Trial:
    wrt, data = job.split(job.sample(count))
    f = jax.vmap(lambda wrt, data: _with_jacobian(job)(list(wrt), data), (None, 0))
    return jitted(f, wrt[:, 0], list(data))


def derivative(job: Workload, count: int | None, kind: str) -> Trial:
    model = _model(job)
    if kind == "hessian":
        return _pointwise(jax.hessian(model), job, count)

    def product(wrt: list, params: list, seed: list) -> list:
        if kind == "jvp":
            return jax.jvp(lambda wrt: model(wrt, params), [wrt], [seed])[1]
        return jax.vjp(lambda wrt: model(wrt, params), wrt)[1](seed)

    return _pointwise(product, job, count, job.seed(kind))


def complex_gradient(job: Workload, count: int | None) -> Trial:
    def loss(wrt: list, params: list) -> Any:
        return sum(r.real**2 + r.imag**2 for r in _model(job)(wrt, params))

    # JAX's gradient is the conjugate of symad's.
    trial = _pointwise(jax.value_and_grad(loss), job, count)
    return Trial(trial.call, np.conjugate)


def likelihood(row: Workload, rows: int, order: int) -> Trial:
    def total(wrt: jax.Array, data: list) -> jax.Array:
        return _model(row)(wrt, data)[0].sum()

    return jitted([total, jax.grad(total), jax.hessian(total)][order], *likelihood_data(row, rows))


def logistic_gradient(rows: int) -> Trial:
    gradient = jax.grad(lambda w, x, y: jax.nn.softplus(-y * (x @ w)).sum())
    return jitted(gradient, *logistic_data(rows))
