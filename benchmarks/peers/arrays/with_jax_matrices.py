"""JAX in reverse mode, on whole arrays, with all that can be taken out of the loop outside it."""

from typing import Any

import jax
import jax.numpy as jnp

from benchmarks.harness.trial import Trial
from benchmarks.models.arrays import Recurrence
from benchmarks.peers.arrays.with_jax import plainly


def _garch(_: int, params: Any, data: Any) -> jax.Array:
    mean, floor, shock, memory = params
    squares, start = (data[:, 0] - mean) ** 2, floor / (1 - shock - memory)
    rows = jax.lax.scan(lambda h, push: (push + memory * h, h), start, floor + shock * squares)[1]
    return (jnp.log(rows) + squares / rows).sum()


def _hmm(size: int, params: Any, data: Any) -> jax.Array:
    moves = jax.nn.softmax(params[: size**2].reshape(size, size))
    means, scales = params[size**2 :].reshape(2, size)

    def step(belief: Any, likelihoods: Any) -> tuple:
        joint = belief @ moves * likelihoods
        return joint / joint.sum(), joint.sum()

    likelihoods = jnp.exp(-(((data - means) / scales) ** 2) / 2) / scales
    return -jnp.log(jax.lax.scan(step, jnp.full(size, 1 / size), likelihoods)[1]).sum()


def _lstm(states: int, params: Any, data: Any) -> jax.Array:
    size = states // 2
    weights = params[:-size].reshape(4 * size, size + 2)

    def step(carried: tuple, driven: Any) -> tuple:
        sums = (weights[:, :size] @ carried[0] + driven).reshape(4, size)
        enter, keep, show = jax.nn.sigmoid(sums[:3])
        cells = keep * carried[1] + enter * jnp.tanh(sums[3])
        return (hidden := show * jnp.tanh(cells), cells), hidden

    driven = data[:, :1] * weights[:, size] + weights[:, size + 1]
    shown = jax.lax.scan(step, (jnp.zeros(size),) * 2, driven)[1]
    return ((shown @ params[-size:] - data[:, 1]) ** 2).sum()


def recurrence(model: Recurrence) -> Trial:
    loss, size = {"garch": _garch, "hmm": _hmm, "lstm": _lstm}[model.name], len(model.states)
    return plainly(jax.value_and_grad(lambda *args: loss(size, *args)), model.values, model.data)
