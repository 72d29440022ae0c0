"""Fit a spectral line on a sloping background, with standard errors and a confidence band."""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symad

x = sp.Symbol("x")
parameters = height, centre, width, offset, tilt = sp.symbols("height centre width offset tilt")
line = height / (1 + ((x - centre) / width) ** 2) + offset + tilt * x
model = symad.Function([x, parameters], line)

truth, noise = [4.0, 5.2, 0.6, 1.0, -0.05], 0.25
xs = np.linspace(0, 10, 80)
ys = np.random.default_rng(0).normal(model(xs, truth), noise)

start = [3, 5, 1, 0, 0]
best, covariance = symad.solvers.curve_fit(model, xs, ys, start, noise, absolute_sigma=True)
errors = np.sqrt(np.diag(covariance))
for name, value, error, true in zip(parameters, best, errors, truth, strict=True):
    print(f"{name!s:>7} = {value:6.3f} +/- {error:.3f}   (true {true})")
assert np.all(abs(best - truth) < 3 * errors)

# The gradient by the parameters carries their covariance over to the curve.
grid = np.linspace(0, 10, 500)
curve, slopes = symad.join(model, model.gradient(parameters))(grid, best)
band = 1.96 * np.sqrt(np.einsum("ip,ij,jp->p", slopes, covariance, slopes))

plt.errorbar(xs, ys, noise, fmt=".", color="gray", label="data")
plt.plot(grid, curve, label="fit")
plt.fill_between(grid, curve - band, curve + band, alpha=0.3, label="95% band")
plt.gca().set(xlabel="x", ylabel="intensity")
plt.legend()
plt.savefig("curve_fit.png")
print("Saved curve_fit.png")
