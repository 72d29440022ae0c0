"""diffrax under `jit`, in forward mode: Dopri8, or Kvaerno5 for a stiff model."""

from collections.abc import Callable
from functools import partial

import diffrax
import jax
import jax.numpy as jnp

from benchmarks.harness.trial import Trial
from benchmarks.models.odes import Model, t
from benchmarks.peers.translate import translate

# The tolerance is an argument, so one compilation serves all of them.
_compiled: dict[tuple, Callable] = {}


def _path(model: Model, point: jax.Array, rtol: float) -> jax.Array:
    known = dict(zip(model.params, point, strict=True))

    def rates(time: jax.Array, states: jax.Array, _: None) -> jax.Array:
        values = known | dict(zip(model.states, states, strict=True)) | {t: time}
        return jnp.stack(translate(model.rates, values, jnp))

    return diffrax.diffeqsolve(
        diffrax.ODETerm(rates),
        diffrax.Kvaerno5() if model.is_stiff else diffrax.Dopri8(),
        t0=0.0,
        t1=model.times[-1],
        dt0=None,
        y0=jnp.array(translate(model.start, known, jnp), float),
        saveat=diffrax.SaveAt(ts=model.times),
        stepsize_controller=diffrax.PIDController(rtol, rtol / 100),
        adjoint=diffrax.ForwardMode(),
        max_steps=10**6,
    ).ys


def _trial(model: Model, rtol: float, f: Callable) -> Trial:
    compiled = _compiled.setdefault((f.__name__, *model.rates), jax.jit(f))
    return Trial(
        partial(lambda point: jax.block_until_ready(compiled(point, rtol)), jnp.array(model.point))
    )


def fit(model: Model, rtol: float) -> Trial:
    def loss(point: jax.Array, rtol: float) -> tuple:
        return (jnp.sum(((_path(model, point, rtol) - model.data) * model.weights) ** 2),) * 2

    def both(point: jax.Array, rtol: float) -> tuple:
        return jax.jacfwd(loss, has_aux=True)(point, rtol)[::-1]

    return _trial(model, rtol, both)


def ensemble(model: Model, rtol: float) -> Trial:
    def ends(points: jax.Array, rtol: float) -> jax.Array:
        return jax.vmap(lambda point: _path(model, point, rtol)[0], 1, 1)(points)

    return _trial(model, rtol, ends)
