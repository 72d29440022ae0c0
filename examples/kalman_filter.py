"""Fit the noise of a Kalman filter by maximum likelihood. The filter is one native loop."""

import numpy as np
import sympy as sp

import symad

i, n = sp.symbols("i n", integer=True)
seen = sp.IndexedBase("seen", shape=(n,))
log_drive, log_noise, loss = sp.symbols("log_drive log_noise loss")
place, speed, p0, p1, p2 = sp.symbols("place speed p0 p1 p2")

# A body coasts while random pushes change its speed. Only its place is measured.
move, sight = sp.Matrix([[1, 1], [0, 1]]), sp.Matrix([[1, 0]])
mean = move * sp.Matrix([place, speed])
spread = move * sp.Matrix([[p0, p1], [p1, p2]]) * move.T + sp.diag(0, sp.exp(2 * log_drive))

miss = seen[i] - mean[0]
variance = spread[0, 0] + sp.exp(2 * log_noise)
gain = spread * sight.T / variance
mean, spread = mean + gain * miss, spread - gain * sight * spread

states = symad.scan(
    [place, speed, p0, p1, p2, loss],
    [
        *mean,
        spread[0, 0],
        spread[0, 1],
        spread[1, 1],
        loss + (sp.log(variance) + miss**2 / variance) / 2,
    ],
    [seen[0], 0, 100, 0, 100, 0],
    (i, 1, n - 1),
)
misfit = symad.Function([[log_drive, log_noise], seen], states[-1, -1])
filtered = symad.Function([[log_drive, log_noise], seen], states[:, 0])

rng, truth = np.random.default_rng(0), np.array([0.05, 2.0])
path = np.cumsum(np.cumsum(rng.normal(0, truth[0], 50_000)))
data = path + rng.normal(0, truth[1], path.size)

found = symad.solvers.minimize(misfit, [0, 0], args=(data,), method="trust-exact")
errors = np.sqrt(np.diag(np.linalg.inv(found.hess)))
for name, value, error, true in zip(
    ["drive", "noise"], np.exp(found.x), errors, truth, strict=True
):
    print(f"{name} = {value:.4f} +/- {value * error:.4f}   (true {true})")
assert np.all(abs(found.x - np.log(truth)) < 4 * errors)

before, after = (np.std(own - path) for own in (data, filtered(found.x, data)))
print(f"error in the place: {before:.2f} as measured, {after:.2f} filtered")
print(misfit.gradient().check(found.x, data[:200]))
