"""ODE models to fit, and ensembles to integrate."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import sympy as sp
from scipy.integrate import solve_ivp

t = sp.Symbol("t")


@dataclass(frozen=True)
class Model:
    """A fit's loss is the sum of `((states - data) * weights)**2` over the times."""

    states: list[sp.Symbol]
    params: list[sp.Symbol]
    rates: list[sp.Expr]
    start: list[sp.Expr]
    point: np.ndarray  # of an ensemble, a column for each trajectory
    times: np.ndarray
    is_stiff: bool = False
    data: np.ndarray | None = None
    weights: np.ndarray | None = None


def _model(states: str, params: dict, rates: list, start: list, times, **more) -> Model:
    names = {name: sp.Symbol(name) for name in [*states.split(), *params]}
    rates, start = ([sp.sympify(entry, names) for entry in own] for own in (rates, start))
    symbols = [[names[name] for name in own] for own in (states.split(), params)]
    return Model(*symbols, rates, start, np.array([*params.values()], float), times, **more)


def with_data(model: Model) -> Model:
    """Add noisy measurements of every state, each weighted by its size."""
    rates = sp.lambdify([t, model.states, model.params], model.rates, cse=True)
    start = sp.lambdify([model.params], model.start)(model.point)
    span, args = (0, model.times[-1]), (model.point,)
    path = solve_ivp(rates, span, start, "LSODA", model.times, args=args, rtol=1e-6).y.T
    sizes = np.abs(path).max(axis=0)
    noise = np.random.default_rng(0).normal(0, 0.05, path.shape)
    return replace(model, data=path + sizes * noise, weights=1 / sizes)


def lotka_volterra() -> Model:
    params = {"a": 1.5, "b": 1.0, "c": 3.0, "d": 1.0}
    return _model("x y", params, ["a*x - b*x*y", "d*x*y - c*y"], [1, 1], np.linspace(0.5, 10, 20))


def repressilator() -> Model:
    """Three genes that each repress the next, with a strength and a decay rate for each."""
    params = {f"a{k}": 200.0 + 10 * k for k in range(3)} | {f"b{k}": 4.0 + k for k in range(3)}
    params |= {"leak": 0.2, "n": 2.1}
    rates = [f"a{k}/(1 + p{(k - 1) % 3}**n) + leak - m{k}" for k in range(3)]
    rates += [f"b{k}*(m{k} - p{k})" for k in range(3)]
    return _model("m0 m1 m2 p0 p1 p2", params, rates, [1, 2, 3, 2, 1, 3], np.linspace(1, 30, 30))


def cascade() -> Model:
    """Three levels of kinases with saturating kinetics. The last inhibits the first."""
    params = {f"V{k}": v for k, v in enumerate([2.5, 0.25, 0.025, 0.025, 0.75, 0.75])}
    params |= {f"V{k}": v for k, v in enumerate([0.025, 0.025, 0.5, 0.5], 6)}
    params |= {f"K{k}": v for k, v in enumerate([10, 8, *[15] * 8])} | {"Ki": 9}
    substrates, enzymes = (
        ["a", "ap", "b", "bp", "bpp", "bp", "c", "cp", "cpp", "cp"],
        {2: "ap", 3: "ap", 6: "bpp", 7: "bpp"},
    )
    v = [f"(V{k}*{enzymes.get(k, 1)}*{s}/(K{k} + {s}))" for k, s in enumerate(substrates)]
    v[0] += "/(1 + cpp/Ki)"
    rates = [f"{v[1]} - {v[0]}", f"{v[0]} - {v[1]}"]
    for on, twice, once, off in (v[2:6], v[6:10]):
        rates += [f"{off} - {on}", f"{on} + {once} - {twice} - {off}", f"{twice} - {once}"]
    start, times = [90, 10, 280, 10, 10, 280, 10, 10], np.linspace(100, 4000, 40)
    return _model("a ap b bp bpp c cp cpp", params, rates, start, times)


def robertson() -> Model:
    rates = ["c*y*z - a*x", "a*x - c*y*z - b*y**2", "b*y**2"]
    params, times = {"a": 0.04, "b": 3e7, "c": 1e4}, np.logspace(-2, 5, 15)
    return _model("x y z", params, rates, [1, 0, 0], times, is_stiff=True)


def brusselator(cells: int = 100) -> Model:
    """Reaction and diffusion on a line, which has two states in each cell."""
    u, v = (
        [edge, *(f"{name}{k}" for k in range(cells)), edge] for name, edge in (("u", 1), ("v", 3))
    )
    rates = []
    for k in range(1, cells + 1):
        spread = [f"D*{(cells + 1) ** 2}*({w[k - 1]} - 2*{w[k]} + {w[k + 1]})" for w in (u, v)]
        made = f"{u[k]}**2*{v[k]} - B*{u[k]}"
        rates += [f"A - {u[k]} + {made} + {spread[0]}", f"{spread[1]} - ({made})"]
    states = " ".join(f"{u[k]} {v[k]}" for k in range(1, cells + 1))
    start = [x for k in range(1, cells + 1) for x in (1 + np.sin(2 * np.pi * k / (cells + 1)), 3)]
    params, times = {"A": 1.0, "B": 3.0, "D": 0.02}, np.linspace(1, 10, 10)
    return _model(states, params, rates, start, times, is_stiff=True)


def published() -> Iterator[tuple[str, Model]]:
    """Yield the models of `kinetics.json`, if SYMAD_REFERENCE_DATA names a folder that has it."""
    folder = os.environ.get("SYMAD_REFERENCE_DATA")
    for own in json.loads(Path(folder, "kinetics.json").read_text()) if folder else ():
        params, name = dict(zip(own["params"], own["point"], strict=True)), own["id"].split("_")[0]
        parts = " ".join(own["states"]), params, own["rates"], own["start"]
        model = _model(*parts, np.array([x for x in own["times"] if x]), is_stiff=name == "Boehm")
        used = sp.Tuple(*model.rates, *model.start).free_symbols
        kept = [k for k, param in enumerate(model.params) if param in used]
        yield name, replace(model, params=[model.params[k] for k in kept], point=model.point[kept])


def lorenz() -> Model:
    rates = ["s*(y - x)", "x*(r - z) - y", "x*y - b*z"]
    return _model("x y z", {"s": 10, "r": 28, "b": 8 / 3}, rates, [1, 0, 0], np.array([2.0]))


def pendulum() -> Model:
    rates, params = ["v", "f*cos(w*t) - sin(x) - c*v"], {"c": 0.2, "f": 0.5, "w": 0.7}
    return _model("x v", params, rates, [1, 0], np.array([20.0]))


def ensemble(model: Model, count: int) -> Model:
    """Vary each parameter by up to a fifth, and ask only for the last time."""
    factors = np.random.default_rng(0).uniform(0.8, 1.2, (len(model.point), count))
    return replace(model, point=model.point[:, None] * factors, times=model.times[-1:])
