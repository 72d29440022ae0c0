"""Fit a drug's kinetics to blood samples taken between doses, with confidence intervals."""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symad

t, gut, blood = sp.symbols("t gut blood")
params = absorption, most, half = sp.symbols("absorption most half")
i, n = sp.symbols("i n", integer=True)
times, doses, seen, weights = (
    sp.IndexedBase(name, shape=(n,)) for name in ("times", "doses", "seen", "weights")
)

# The liver saturates, so there is no closed form. Each round adds a dose, which is mostly 0, and
# then solves up to the next time.
rates = [-absorption * gut, absorption * gut - most * blood / (half + blood)]
between = symad.ode([gut, blood], rates, [gut + doses[i], blood], (t, times[i], times[i + 1]))
course = symad.scan([gut, blood], between, [0, 0], (i, 0, n - 2))
level = symad.Function([params, times, doses], course[:, 1])
misfit = symad.Function(
    [params, times, doses, seen, weights],
    symad.array((course[i, 1] - seen[i]) * weights[i], (i, 0, n - 1)),
)


def schedule(hours):
    """Return the dose at each time: 10 units every 12 hours, four times."""
    return np.where((hours % 12 == 0) & (hours < 48), 10.0, 0.0)


truth, noise = np.array([0.8, 1.1, 4.0]), 0.2
hours = np.r_[0:48:1.5, 48:73:4.0]
samples = level(truth, hours, schedule(hours))
samples += np.random.default_rng(0).normal(0, noise, len(hours))

data = hours, schedule(hours), samples, np.full(len(hours), 1 / noise)
fit = symad.solvers.least_squares(misfit, [0.3, 2, 2], args=data, bounds=(0, np.inf))
covariance = np.linalg.inv(fit.jac.T @ fit.jac)
margins = 1.96 * np.sqrt(np.diag(covariance))
for name, value, margin, true in zip(params, fit.x, margins, truth, strict=True):
    print(f"{name!s:>10} = {value:.3f} +- {margin:.3f} (95%); the true value is {true}")
assert (np.abs(fit.x - truth) < 1.5 * margins).all()

# The same sensitivities carry the parameters' uncertainty over to the whole curve.
fine = np.arange(0, 72.25, 0.25)
curve, slopes = symad.join(level, level.jacobian())(fit.x, fine, schedule(fine))
band = 1.96 * np.sqrt(np.einsum("ij,jk,ik->i", slopes, covariance, slopes))

plt.fill_between(fine, curve - band, curve + band, alpha=0.4, label="95% band")
plt.plot(fine, curve, label="fit")
plt.plot(hours, samples, ".", label="samples")
plt.gca().set(xlabel="hours", ylabel="amount in the blood")
plt.legend()
plt.savefig("dosing_fit.png")
print("Saved dosing_fit.png")
