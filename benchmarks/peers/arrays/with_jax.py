"""JAX in reverse mode. A recurrence carries scalars, which XLA compiles into one loop."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.harness.trial import Trial
from benchmarks.models.arrays import Recurrence
from benchmarks.peers.translate import translate
from benchmarks.peers.with_jax import jitted


def plainly(f: Callable, *args: Any) -> Trial:
    return jitted(f, *args, tunings=[{}])


def loss_of(model: Recurrence) -> Callable:
    def loss(params: jax.Array, data: jax.Array) -> jax.Array:
        fixed = dict(zip(model.params, params, strict=True))

        def step(carried: list, row: jax.Array) -> tuple[list, None]:
            known = zip([*model.states, *model.seen], [*carried[:-1], *row], strict=True)
            *updates, term = translate([*model.updates, model.term], fixed | dict(known), jnp)
            return [*updates, carried[-1] + term], None

        starts = [*map(jnp.float64, translate(model.starts, fixed, jnp)), jnp.float64(0)]
        return jax.lax.scan(step, starts, data)[0][-1]

    return loss


def recurrence(model: Recurrence) -> Trial:
    return plainly(jax.value_and_grad(loss_of(model)), model.values, model.data)


def gmm(*args: np.ndarray) -> Trial:
    def loss(alpha: Any, mu: Any, q: Any, lower: Any, x: Any) -> jax.Array:
        parts, size = mu.shape
        factors = jnp.zeros((parts, size, size)).at[:, *np.tril_indices(size, -1)].set(lower)
        factors += jnp.exp(q)[:, :, None] * np.eye(size)
        scaled = jnp.einsum("kjc,kic->kij", factors, x - mu[:, None])
        logs = (alpha + q.sum(1))[:, None] - (scaled**2).sum(2) / 2
        prior = jnp.exp(2 * q).sum() + (lower**2).sum()
        return jax.nn.logsumexp(logs, 0).sum() - len(x) * jax.nn.logsumexp(alpha) - prior / 2

    return plainly(jax.value_and_grad(loss, (0, 1, 2, 3)), *args)


def kmeans(*args: np.ndarray) -> Trial:
    def loss(centres: Any, x: Any) -> jax.Array:
        # A matrix product is several times faster than the differences of the definition.
        distances = (x**2).sum(1)[:, None] - 2 * x @ centres.T + (centres**2).sum(1)
        return distances.min(1).sum()

    return plainly(jax.value_and_grad(loss), *args)


def llsq(coefficients: np.ndarray, points: int) -> Trial:
    def loss(x: Any, ends: Any) -> jax.Array:
        # The ends are an argument, or XLA would work out all the powers while it compiles.
        t = ends[0] + (ends[1] - ends[0]) * jnp.arange(points) / (points - 1)
        return ((jnp.sign(t) - jnp.vander(t, len(x), increasing=True) @ x) ** 2).sum() / 2

    return plainly(jax.value_and_grad(loss), coefficients, np.array([-1.0, 1]))


def interp(xs: np.ndarray, ys: np.ndarray, points: np.ndarray) -> Trial:
    return plainly(jnp.interp, points, xs, ys)


interp_in_data = interp


def spline(s: Any, points: np.ndarray) -> Trial:
    def value(x: Any, knots: Any, powers: Any) -> jax.Array:
        piece = jnp.clip(jnp.searchsorted(knots, x, side="right") - 1, 0, len(knots) - 2)
        return jnp.polyval(powers[:, piece], x - knots[piece], unroll=4)

    return plainly(value, points, s.x, s.c)
