"""Derivatives by a complex variable: holomorphic slopes, gradients and Wirtinger pairs."""

import numpy as np
import sympy as sp

import symad

z = sp.Symbol("z", complex=True)

cubic = symad.Function(z, z**3 - 1)
slope = cubic.diff(z)
print("A holomorphic function has a plain derivative:", slope.expr)
roots = np.array([1 + 1j, -1 + 1j, -1 - 1j])
for _ in range(10):
    roots -= cubic(roots) / slope(roots)
print("  Newton's method, from three starts at once:", roots.round(6))
np.testing.assert_allclose(roots, np.exp(2j * np.pi * np.arange(3) / 3))

loss = symad.Function(z, sp.Abs(z**2 - 2 * sp.I) ** 2)
gradient = loss.gradient()
print("A real loss has a gradient, which points uphill:", gradient.expr[0])
point = 2 + 0.5j
for _ in range(100):
    point -= 0.02 * gradient(point)[0]
print(f"  Gradient descent finds a square root of 2i: {point:.6f}")
np.testing.assert_allclose(point, 1 + 1j)

mixed = symad.Function(z, z**2 * sp.conjugate(z))
by_z, by_conjugate = mixed.wirtinger().expr
print("Any other function has a Wirtinger pair:", by_z[0], "and", by_conjugate[0])

tangent, cotangent = 0.3 - 0.7j, -1.1 + 0.2j
forward = np.vdot(cotangent, mixed.jvp()(1 + 2j, [tangent])).real
reverse = np.vdot(mixed.vjp()(1 + 2j, cotangent), tangent).real
print(f"  Forward and reverse mode are adjoint: {forward:.6f} and {reverse:.6f}")
np.testing.assert_allclose(forward, reverse)
