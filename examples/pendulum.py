"""A chain of links from sympy.physics.mechanics. Its mass matrix is solved in numbers.

Run `python pendulum.py 8` for eight links. Most of the wait is then SymPy's.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.physics import mechanics

import symad

links = int(sys.argv[1]) if len(sys.argv) > 1 else 4
t, gravity, length = sp.symbols("t g l")
angles, speeds = mechanics.dynamicsymbols(f"q:{links}"), mechanics.dynamicsymbols(f"u:{links}")

ground, pivot = mechanics.ReferenceFrame("N"), mechanics.Point("O")
pivot.set_vel(ground, 0)
joint, bobs = pivot, []
for k, (angle, speed) in enumerate(zip(angles, speeds, strict=True)):
    link = ground.orientnew(f"A{k}", "Axis", (angle, ground.z))
    link.set_ang_vel(ground, speed * ground.z)
    end = joint.locatenew(f"P{k}", -length * link.y)
    end.v2pt_theory(joint, ground, link)
    bobs.append(mechanics.Particle(f"bob{k}", end, 1))
    joint = end

kinematics = [angle.diff(t) - speed for angle, speed in zip(angles, speeds, strict=True)]
kane = mechanics.KanesMethod(ground, angles, speeds, kinematics)
kane.kanes_equations(bobs, [(bob.point, -gravity * ground.y) for bob in bobs])

arguments, constants = [t, angles + speeds, gravity, length], (9.81, 1 / links)
rates = symad.Function(arguments, MatrixSolve(kane.mass_matrix_full, kane.forcing_full))
start, times = [1.8] * links + [0] * links, np.linspace(0, 5, 1000)
path = symad.solvers.solve_ivp(
    rates, (0, 5), start, "Radau", args=constants, t_eval=times, rtol=1e-8, atol=1e-8
)
print(f"{links} links: {path.nfev} rates and {path.njev} exact Jacobians")
print(rates.jacobian(angles + speeds).check(5, path.y[:, -1], *constants))

heights = [bob.point.pos_from(pivot).dot(ground.y) for bob in bobs]
total = mechanics.kinetic_energy(ground, *bobs) + gravity * sum(heights)
energy = symad.Function(arguments, total)(times, path.y, *constants)
print(f"The energy drifts by {np.ptp(energy):.1e}, of {abs(energy[0]):.1f}")
np.testing.assert_allclose(energy, energy[0], rtol=1e-6)

places = [[bob.point.pos_from(pivot).dot(axis) for bob in bobs] for axis in (ground.x, ground.y)]
xs, ys = symad.Function([angles, length], places)(path.y[:links], constants[1])
plt.plot(xs[-1], ys[-1], linewidth=0.7)
plt.plot([0, *xs[:, -1]], [0, *ys[:, -1]], "o-k")
plt.gca().set(aspect="equal", title="The path of the tip, and the chain after 5 seconds")
plt.savefig("pendulum.png")
print("Saved pendulum.png")
