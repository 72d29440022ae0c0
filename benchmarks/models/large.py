"""Models of real size: sums over data, collocation, long compositions and mechanisms."""

import numpy as np
import sympy as sp

from benchmarks.models.workload import Workload, reals


def weibull_row() -> Workload:
    """One row's negative log-likelihood in a Weibull regression; `params` are the data columns."""
    intercept, slope, shape = wrt = reals("intercept slope shape")
    x, time = params = reals("x time")
    z = shape * (sp.log(time) - intercept - slope * x)
    return Workload([sp.exp(z) - z - sp.log(shape)], wrt, params, 0.2, 1.5)


def likelihood_data(row: Workload, rows: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return parameters, and a column for each of the row's `params`."""
    rng = np.random.default_rng(0)
    return row.split(row.sample(None))[0], [
        rng.uniform(row.low, row.high, rows) for _ in row.params
    ]


def logistic_data(rows: int, features: int = 8) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return weights, a design matrix, and labels of -1 and 1."""
    rng = np.random.default_rng(0)
    weights = rng.normal(size=features)
    return weights, rng.normal(size=(rows, features)), rng.choice([-1.0, 1.0], rows)


def collocation(variables: int) -> Workload:
    """A cart-pole swing-up by the trapezoid rule: the defects, then the cost."""
    x = reals(f"x:{variables}")
    knots = [x[i : i + 5] for i in range(0, variables, 5)]

    def slopes(_, angle, speed, spin, force):
        sin, cos = sp.sin(angle), sp.cos(angle)
        push = (force + 0.3 * sin * (0.5 * spin**2 + 9.81 * cos)) / (1 + 0.3 * sin**2)
        return speed, spin, push, -2 * (push * cos + 9.81 * sin)

    rates = [slopes(*knot) for knot in knots]
    defects = [
        knots[k + 1][i] - knots[k][i] - 0.01 * (rates[k][i] + rates[k + 1][i])
        for k in range(len(knots) - 1)
        for i in range(4)
    ]
    return Workload([*defects, sp.Add(*(knot[4] ** 2 for knot in knots))], x, [], -1, 1)


def swing_step() -> Workload:
    """One semi-implicit Euler step of a damped pendulum; the outputs are the next `wrt`."""
    angle, spin = wrt = reals("angle spin")
    faster = spin - 0.001 * (9.81 * sp.sin(angle) + 0.1 * spin)
    return Workload([angle + 0.001 * faster, faster], wrt, [], 0.2, 1)


def pendulum(links: int) -> Workload:
    """A chain on a cart by Kane's method: the mass matrix, row by row, then the forcing."""
    # Imported here, or it would count towards the cold start of a peer.
    from sympy.physics.mechanics.models import n_link_pendulum_on_cart

    kane = n_link_pendulum_on_cart(links, cart_force=False)
    entries = [*kane.mass_matrix, *kane.forcing]
    constants = kane.mass_matrix.free_symbols | kane.forcing.free_symbols
    params = sorted(constants - kane.q.free_symbols, key=str)
    return Workload(entries, [*kane.q, *kane.u], params, 0.5, 1.5)
