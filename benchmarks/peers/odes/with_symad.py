"""`symad.ode` on default settings, but for its tolerances."""

from functools import partial

import sympy as sp

import symad
from benchmarks.harness.trial import Trial
from benchmarks.models.odes import Model, t


def fit(model: Model, rtol: float) -> Trial:
    path = symad.ode(model.states, model.rates, model.start, (t, 0, model.times), rtol, rtol / 100)
    i, data = sp.Symbol("i", integer=True), symad.array(model.data)
    terms = (((path[i, k] - data[i, k]) * weight) ** 2 for k, weight in enumerate(model.weights))
    loss = symad.Function([model.params], sp.Sum(sp.Add(*terms), (i, 0, len(model.times) - 1)))
    return Trial(partial(symad.join(loss, loss.gradient()).compile(), model.point))


def ensemble(model: Model, rtol: float) -> Trial:
    end = symad.ode(
        model.states, model.rates, model.start, (t, 0, model.times[-1]), rtol, rtol / 100
    )
    return Trial(partial(symad.Function([model.params], end), model.point))
