"""Models of any length: recurrences, a collocation, three of GradBench's problems, and tables.

GradBench (https://github.com/gradbench/gradbench) defines gmm, kmeans and llsq. They are written
here from those definitions, with random data.
"""

from dataclasses import dataclass

import numpy as np
import sympy as sp

from benchmarks.models.workload import Workload, reals


@dataclass
class Recurrence:
    """The loss is the sum of `term` over the steps. `data` has a column for each of `seen`."""

    name: str
    params: list[sp.Symbol]
    values: np.ndarray
    states: list[sp.Symbol]
    starts: list[sp.Expr]
    seen: list[sp.Symbol]
    data: np.ndarray
    updates: list[sp.Expr]
    term: sp.Expr
    # Whether symad gets the loss as a sum over the history, rather than one more state.
    is_summed: bool = False


def garch(steps: int) -> Recurrence:
    mean, floor, shock, memory = params = reals("mean floor shock memory")
    h, r = reals("h r")
    data = np.random.default_rng(0).standard_t(6, (steps, 1)) / 2
    update, term = floor + shock * (r - mean) ** 2 + memory * h, sp.log(h) + (r - mean) ** 2 / h
    values, start = np.array([0.01, 0.02, 0.1, 0.85]), floor / (1 - shock - memory)
    return Recurrence("garch", params, values, [h], [start], [r], data, [update], term)


def hmm(steps: int, size: int = 4) -> Recurrence:
    """The scaled forward algorithm, with Gaussian emissions and a softmax for each row of moves."""
    logits = sp.Matrix(size, size, reals(f"logit:{size * size}")).applyfunc(sp.exp)
    means, scales, belief = (reals(f"{name}:{size}") for name in ("mean", "scale", "belief"))
    (y,), rng = reals("y,"), np.random.default_rng(0)
    moves = sp.Matrix(size, size, lambda a, b: logits[a, b] / sum(logits.row(a)))
    joint = [
        prior * sp.exp(-(((y - mean) / scale) ** 2) / 2) / scale
        for prior, mean, scale in zip(moves.T * sp.Matrix(belief), means, scales, strict=True)
    ]
    params = [*(entry.args[0] for entry in logits), *means, *scales]
    values = np.r_[rng.normal(size=size * size), np.linspace(-1, 1, size), np.linspace(1, 2, size)]
    updates, data = [own / sum(joint) for own in joint], rng.normal(size=(steps, 1))
    starts = [sp.Rational(1, size)] * size
    return Recurrence(
        "hmm", params, values, belief, starts, [y], data, updates, -sp.log(sum(joint))
    )


def ekf(steps: int) -> Recurrence:
    """An extended Kalman filter for a damped pendulum, of which the sine of the angle is seen."""
    gravity, damping, drive, noise = params = reals("gravity damping drive noise")
    angle, spin, p0, p1, p2, y = reals("angle spin p0 p1 p2 y")
    state, spread = sp.Matrix([angle, spin]), sp.Matrix([[p0, p1], [p1, p2]])
    moved = state + 0.05 * sp.Matrix([spin, -gravity * sp.sin(angle) - damping * spin])
    slopes = moved.jacobian(state)
    spread = slopes * spread * slopes.T + sp.diag(drive / 100, drive)
    sight, miss = sp.Matrix([[sp.cos(moved[0]), 0]]), y - sp.sin(moved[0])
    variance = (sight * spread * sight.T)[0] + noise
    gain = spread * sight.T / variance
    spread -= gain * gain.T * variance
    updates = [*(moved + gain * miss), spread[0, 0], spread[0, 1], spread[1, 1]]
    rng = np.random.default_rng(0)
    data = np.sin(0.5 * np.sin(0.15 * np.arange(steps)))[:, None] + rng.normal(0, 0.1, (steps, 1))
    values, states = np.array([9.0, 0.2, 0.02, 0.02]), [angle, spin, p0, p1, p2]
    term, starts = sp.log(variance) + miss**2 / variance, list(map(sp.S, [0, 1, 1, 0, 1]))
    return Recurrence("ekf", params, values, states, starts, [y], data, updates, term)


def lstm(steps: int, size: int = 4) -> Recurrence:
    """One input, and a linear read-out that predicts a target."""
    weights, readout = reals(f"w:{4 * size * (size + 2)}"), reals(f"v:{size}")
    hidden, cells, (x, y) = reals(f"h:{size}"), reals(f"c:{size}"), reals("x y")
    sums = sp.Matrix(4 * size, size + 2, weights) * sp.Matrix([*hidden, x, 1])
    enter, keep, show = (
        [1 / (1 + sp.exp(-s)) for s in sums[k * size : (k + 1) * size]] for k in range(3)
    )
    new = [
        f * c + i * sp.tanh(g)
        for f, c, i, g in zip(keep, cells, enter, sums[3 * size :], strict=True)
    ]
    shown = [o * sp.tanh(c) for o, c in zip(show, new, strict=True)]
    term, rng = (sp.Matrix(readout).dot(shown) - y) ** 2, np.random.default_rng(0)
    params, data = weights + readout, rng.normal(size=(steps, 2))
    values, starts = rng.normal(0, 0.4, len(params)), [sp.S.Zero] * (2 * size)
    return Recurrence(
        "lstm", params, values, hidden + cells, starts, [x, y], data, shown + new, term
    )


def cart_pole() -> Workload:
    """The mass matrix, row by row, and the forcing. `wrt` is the state and then the force."""
    from sympy.physics.mechanics.models import n_link_pendulum_on_cart

    kane, point = n_link_pendulum_on_cart(1), reals("q0 q1 u0 u1 force")
    entries = sp.Matrix([*kane.mass_matrix, *kane.forcing])
    (force,) = entries.atoms(sp.core.function.AppliedUndef) - {*kane.q, *kane.u}
    entries = entries.xreplace(dict(zip([*kane.q, *kane.u, force], point, strict=True)))
    numbers = {"m0": 1.0, "m1": 0.3, "l0": 0.5, "g": 9.81}
    entries = entries.xreplace({s: numbers[s.name] for s in entries.free_symbols - set(point)})
    return Workload(list(entries), point, [], -1, 1)


STEP = 0.01  # between the nodes of the collocation, which uses the trapezoid rule


def trajectory(nodes: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a state and a force at each node, and a multiplier for each defect."""
    rng = np.random.default_rng(0)
    return rng.uniform(-1, 1, (nodes, 5)), rng.normal(size=(nodes - 1, 4))


def gmm(points: int, parts: int, size: int) -> tuple[np.ndarray, ...]:
    """Return log weights, means, log diagonals and lower triangles of the factors, and points."""
    rng = np.random.default_rng(0)
    shapes = (parts,), (parts, size), (parts, size), (parts, size * (size - 1) // 2)
    return *(rng.normal(0, 0.3, shape) for shape in shapes), rng.normal(size=(points, size))


def kmeans(points: int, parts: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return centroids and points."""
    rng = np.random.default_rng(0)
    return rng.uniform(size=(parts, size)), rng.uniform(size=(points, size))


def table(knots: int, is_even: bool, is_sorted: bool) -> tuple[np.ndarray, ...]:
    """Return knots, values, and 100,000 points."""
    rng = np.random.default_rng(0)
    xs = np.linspace(0, 10, knots) if is_even else np.sort(rng.uniform(0, 10, knots))
    points = rng.uniform(xs[0], xs[-1], 100_000)
    return xs, np.sin(xs) + 2, np.sort(points) if is_sorted else points
