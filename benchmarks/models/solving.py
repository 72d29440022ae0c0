"""Equations and integrals with parameters, and the ranges that their points are drawn from."""

from dataclasses import dataclass

import numpy as np
import sympy as sp

x, y, a, b = sp.symbols("x y a b")


@dataclass(frozen=True)
class Parametric:
    ranges: dict[sp.Symbol, tuple[float, float]]

    @property
    def parameters(self) -> list[sp.Symbol]:
        return list(self.ranges)

    def sample(self, count: int) -> np.ndarray:
        """Return a row for each parameter."""
        rng = np.random.default_rng(0)
        return np.array([rng.uniform(*ends, count) for ends in self.ranges.values()])


@dataclass(frozen=True)
class Equations(Parametric):
    residuals: list[sp.Expr]
    unknowns: list[sp.Symbol]
    # Plain Newton's method converges from these, since that is all that some peers have.
    starts: list[sp.Expr]


@dataclass(frozen=True)
class Quadrature(Parametric):
    integrand: sp.Expr
    low: sp.Expr
    high: sp.Expr
    kink: sp.Expr | None = None  # which SciPy is told of


def _black_scholes(volatility: sp.Expr, strike: sp.Expr) -> sp.Expr:
    d = -sp.log(strike) / volatility + volatility / 2
    first, second = ((1 + sp.erf(own / sp.sqrt(2))) / 2 for own in (d, d - volatility))
    return first - strike * second


EQUATIONS = {
    "Kepler": Equations({a: (0, 6.28), b: (0, 0.9)}, [x - b * sp.sin(x) - a], [x], [a]),
    "Colebrook": Equations(
        {a: (4e3, 1e7), b: (1e-6, 0.05)},
        [x + 2 * sp.log(b / 3.7 + 2.51 * x / a) / sp.log(10)],
        [x],
        [sp.Integer(7)],
    ),
    "implied volatility": Equations(
        {a: (0.11, 0.3), b: (0.9, 1.1)}, [_black_scholes(x, b) - a], [x], [sp.Rational(1, 2)]
    ),
    "diode": Equations(
        {a: (1, 10), b: (100, 1000)},
        [1e-12 * (sp.exp(x / 0.026) - 1) - (a - x) / b],
        [x],
        [sp.Rational(7, 10)],
    ),
    "two-link arm, 2 unknowns": Equations(
        {a: (0.9, 1.3), b: (0.7, 1.1)},
        [sp.cos(x) + sp.cos(x + y) - a, sp.sin(x) + sp.sin(x + y) - b],
        [x, y],
        [sp.Integer(0), sp.Rational(3, 2)],
    ),
}
INTEGRALS = {
    "smooth": Quadrature({a: (0.5, 2), b: (0, 3)}, sp.exp(-a * x**2) * sp.cos(b * x), 0, 1),
    "comoving distance": Quadrature(
        {a: (0.2, 0.4), b: (0.6, 0.8)}, 1 / sp.sqrt(a * (1 + x) ** 3 + b), 0, 3
    ),
    "Fermi-Dirac, to infinity": Quadrature(
        {a: (-2, 10), b: (0.5, 2)}, x**2 / (1 + sp.exp((x - a) / b)), 0, sp.oo
    ),
    "Voigt, whole line": Quadrature(
        {a: (0.2, 2), b: (0.1, 4)}, sp.exp(-(x**2)) / ((b - x) ** 2 + a**2), -sp.oo, sp.oo
    ),
    "singular end": Quadrature({a: (0.3, 0.9), b: (0.5, 3)}, x ** (a - 1) * sp.exp(-b * x), 0, 1),
    "oscillating": Quadrature({a: (20, 100), b: (0.5, 2)}, sp.cos(a * x) / (1 + b * x), 0, 1),
    "moving kink": Quadrature(
        {a: (0.1, 0.9), b: (0.5, 2)}, sp.Max(x - a, 0) * sp.exp(-b * x**2), 0, 2, kink=a
    ),
}
