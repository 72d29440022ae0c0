"""JAX in forward mode."""

import jax

from benchmarks.harness.trial import Trial
from benchmarks.models.arrays import Recurrence
from benchmarks.peers.arrays.with_jax import loss_of, plainly


def recurrence(model: Recurrence) -> Trial:
    loss = loss_of(model)
    both = jax.jacfwd(lambda *args: (loss(*args),) * 2, has_aux=True)
    return plainly(lambda *args: both(*args)[::-1], model.values, model.data)
