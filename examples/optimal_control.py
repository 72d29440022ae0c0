"""Swing up a pendulum on a cart with the least effort, by collocation.

The model is compiled once, whatever the number of nodes. So the solution on a coarse grid can start
the search on a finer one.
"""

import numpy as np
import sympy as sp

import symad

place, angle, speed, spin, force = node = sp.symbols("place angle speed spin force")
cart, bob, rod, gravity, duration = 1.0, 0.3, 0.5, 9.81, 2.0

# The angle is 0 when the pendulum hangs down.
mass = [[cart + bob, bob * rod * sp.cos(angle)], [sp.cos(angle), rod]]
forcing = [force + bob * rod * spin**2 * sp.sin(angle), -gravity * sp.sin(angle)]
rates = symad.Function([node], [speed, spin, *symad.solve(mass, forcing)])

i, n = sp.symbols("i n", integer=True)
z = sp.IndexedBase("z", shape=(n, 5))
step = duration / (n - 1)
here, there = ([z[row, k] for k in range(5)] for row in (i, i + 1))
change = step / 2 * (rates(here) + rates(there))
defects = symad.array([sp.Eq(there[k], here[k] + change[k]) for k in range(4)], (i, 0, n - 2))
goal = [1, np.pi, 0, 0]
ends = [sp.Eq(z[0, k], 0) for k in range(4)] + [sp.Eq(z[n - 1, k], goal[k]) for k in range(4)]

effort = symad.Function([z], step / 2 * sp.Sum(here[4] ** 2 + there[4] ** 2, (i, 0, n - 2)))
constraints = [symad.Function([z], defects), symad.Function([z], ends)]

path = np.array([[0.0] * 5, [*goal, 0]])
for nodes in (20, 80):
    fine, coarse = np.linspace(0, 1, nodes), np.linspace(0, 1, len(path))
    start = np.column_stack([np.interp(fine, coarse, column) for column in path.T])
    found = symad.solvers.minimize(effort, start, method="trust-constr", constraints=constraints)
    (path,) = found.unknowns
    print(f"{nodes} nodes: effort {found.fun:.2f}, peak force {abs(path[:, 4]).max():.1f}")
    assert found.success and np.allclose(path[-1, :4], goal, atol=1e-6)
