"""Fit an equivalent circuit to a battery's impedance: complex data, and real parameters."""

import matplotlib.pyplot as plt
import numpy as np
import sympy as sp

import symad

omega = sp.Symbol("omega")
parameters = r_series, r_transfer, q, alpha, warburg = sp.symbols("R_s R_ct Q alpha W")
s = sp.I * omega
# A Randles cell, whose double layer is a constant-phase element.
impedance = r_series + 1 / (q * s**alpha + 1 / (r_transfer + warburg / sp.sqrt(s)))
circuit = symad.Function([omega, parameters], impedance)

truth, omegas = [12.0, 85.0, 4e-5, 0.88, 60.0], np.logspace(-0.5, 6, 60)
exact = circuit(omegas, truth)
sigma = 0.01 * abs(exact)  # of the real part, and of the imaginary part
measured = exact + sigma * ([1, 1j] @ np.random.default_rng(0).normal(size=(2, omegas.size)))

start = [10, 50, 1e-5, 1, 30]
best, covariance = symad.solvers.curve_fit(circuit, omegas, measured, start, sigma)
errors = np.sqrt(np.diag(covariance))
for name, value, error, true in zip(parameters, best, errors, truth, strict=True):
    print(f"{name!s:>5} = {value:<9.4g} +/- {error:<8.2g} (true {true:g})")
assert np.all(abs(best - truth) < 3 * errors)

fitted = circuit(np.logspace(-0.5, 6, 400), best)
plt.plot(measured.real, -measured.imag, ".", label="measured")
plt.plot(fitted.real, -fitted.imag, label="fit")
plt.gca().set(xlabel="Re Z (ohm)", ylabel="-Im Z (ohm)", aspect="equal")
plt.legend()
plt.savefig("impedance_fit.png")
print("Saved impedance_fit.png")
