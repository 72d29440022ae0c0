"""Robertson's stiff chemical kinetics over eleven decades of time, with an exact Jacobian."""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symad

t = sp.Symbol("t")
species = a, b, c = sp.symbols("a b c")
constants = k1, k2, k3 = sp.symbols("k1:4")
reactions = sp.Matrix([k1 * a, k2 * b**2, k3 * b * c])
stoichiometry = sp.Matrix([[-1, 0, 1], [1, -1, -1], [0, 1, 0]])
rates = symad.Function([t, species, constants], stoichiometry * reactions)
sp.pprint(rates.jacobian(species).expr, use_unicode=False)

k = [0.04, 3e7, 1e4]
path = symad.solvers.solve_ivp(
    rates, (0, 1e11), [1, 0, 0], "Radau", args=(k,), rtol=1e-8, atol=1e-20
)
print(f"{path.t.size} steps, {path.nfev} rates and {path.njev} Jacobians; ends at {path.y[:, -1]}")

# Mass is conserved. Late on, b is in balance with a, which then decays like 1/t.
np.testing.assert_allclose(path.y.sum(axis=0), 1, rtol=1e-12)
np.testing.assert_allclose(path.y[0, -1], (k[2] / k[0]) ** 2 / k[1] / 1e11, rtol=1e-4)

plt.semilogx(path.t, path.y.T * [1, 1e4, 1], label=["a", "10,000 b", "c"])
plt.gca().set(xlabel="time", ylabel="concentration", xlim=(1e-5, 1e11))
plt.legend()
plt.savefig("stiff_ode.png")
print("Saved stiff_ode.png")
