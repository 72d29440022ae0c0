"""From a SymPy model to its gradient: in closed form, at one point, at a million, and checked."""

import time

import numpy as np
import sympy as sp

import symad

x, y = sp.symbols("x y")
f = symad.Function([x, y], sp.sin(x) * sp.exp(-(y**2)))
gradient = f.gradient()

print("closed form:", list(gradient.expr))
print("at (1, 2):  ", gradient(1.0, 2.0))

xs = np.linspace(0, 1, 1_000_000)
gradient(xs, 2.0)  # the first batch compiles its kernel
start = time.perf_counter()
slopes = gradient(xs, 2.0)
print(f"{xs.size:,} points: shape {slopes.shape}, in {1e3 * (time.perf_counter() - start):.1f} ms")
np.testing.assert_allclose(slopes[0], np.cos(xs) * np.exp(-4), rtol=1e-14)

print(gradient.check(1.0, 2.0))
