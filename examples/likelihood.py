"""Maximum likelihood for a million lifetimes, some censored. The sum is one native loop."""

import numpy as np
import sympy as sp

import symad

i, n = sp.symbols("i n", integer=True)
time, failed = sp.IndexedBase("time", shape=(n,)), sp.IndexedBase("failed", shape=(n,))
shape, scale = sp.symbols("shape scale")

# A Weibull law. A part that still works at the end of the trial adds only its survival.
age = time[i] / scale
row = failed[i] * (sp.log(shape / scale) + (shape - 1) * sp.log(age)) - age**shape
loss = symad.Function([[shape, scale], time, failed], -sp.Sum(row, (i, 0, n - 1)) / n)

truth, trial = np.array([1.7, 4.0]), 5.0
lifetimes = truth[1] * np.random.default_rng(0).weibull(truth[0], 1_000_000)
data = np.minimum(lifetimes, trial), lifetimes < trial

found = symad.solvers.minimize(loss, [1, 3], args=data, method="trust-exact", tol=1e-8)
errors = np.sqrt(np.diag(np.linalg.inv(lifetimes.size * found.hess)))
print(f"{lifetimes.size:,} rows, {1 - data[1].mean():.0%} censored, {found.nit} iterations")
for name, value, error, true in zip([shape, scale], found.x, errors, truth, strict=True):
    print(f"{name} = {value:.4f} +/- {error:.4f}   (true {true})")
assert found.success and np.all(abs(found.x - truth) < 4 * errors)

print(loss.hessian().check(found.x, data[0][:100], data[1][:100]))
