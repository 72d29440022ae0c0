"""Newton's method from optimistix, under `jit` and `vmap`."""

import jax
import jax.numpy as jnp
import optimistix

from benchmarks.harness.trial import Trial
from benchmarks.models.solving import Equations
from benchmarks.peers.translate import translate
from benchmarks.peers.with_jax import jitted


def roots(job: Equations, count: int) -> Trial:
    solver, is_scalar = optimistix.Newton(rtol=1e-12, atol=1e-12), len(job.unknowns) == 1

    def entries(trees: list, x: list, p: jax.Array) -> jax.Array:
        values = dict(zip([*job.parameters, *job.unknowns], [*p, *x], strict=False))
        found = translate(trees, values, jnp, erf=jax.scipy.special.erf)
        return jnp.asarray(found[0] if is_scalar else found)

    def residuals(x: jax.Array, p: jax.Array) -> jax.Array:
        return entries(job.residuals, [x] if is_scalar else [*x], p)

    def root(p: jax.Array) -> tuple[jax.Array, jax.Array]:
        start = entries(job.starts, [], p)
        return (optimistix.root_find(residuals, solver, start, p, throw=False).value,) * 2

    both = jax.vmap(lambda p: jax.jacfwd(root, has_aux=True)(p)[::-1], -1, -1)
    return jitted(both, job.sample(count))
