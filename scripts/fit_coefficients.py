"""Fit the polynomials of codegen/functions, and write them to coefficients.py there.

Run `python scripts/fit_coefficients.py`. Each fit's largest weighted error is printed in units of
2**-53, after its coefficients have been rounded to doubles.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import mpmath as mp

mp.mp.dps = 80
OUTPUT = Path(__file__).parents[1] / "codegen" / "functions" / "coefficients.py"
GRID = 400


@dataclass(frozen=True)
class Fit:
    """A polynomial of `terms` coefficients, and the `weight` that its error has in the result."""

    meaning: str
    terms: int
    interval: tuple[float, float]
    function: Callable[[mp.mpf], mp.mpf]
    weight: Callable[[mp.mpf], mp.mpf]


def odd(meaning: str, terms: int, limit: float, f: Callable[[mp.mpf], mp.mpf]) -> Fit:
    """Fit P in f(x) = x + x**3 * P(x**2), for the least relative error up to `limit`."""
    return Fit(
        f"{meaning} = x + x**3 * P(x**2)",
        terms,
        (0, limit**2),
        lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
    )


def cosine(terms: int) -> Fit:
    return Fit(
        "cos(x) = 1 + x**2 * P(x**2)",
        terms,
        (0, 0.7855**2),
        lambda z: (mp.cos(mp.sqrt(z)) - 1) / z,
        lambda z: z,
    )


def erfc_denominator(v: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    """Return x for v = (x - 0.75)/(x + 3), and exp(-x**2)/erfc(x)."""
    x = (0.75 + 3 * v) / (1 - v)
    return x, mp.exp(-x * x) / mp.erfc(x)


FITS = {
    "EXP": Fit(
        "exp(x) = 1 + x + x**2 * P(x)",
        10,
        (-0.3466, 0.3466),
        lambda x: (mp.expm1(x) - x) / x**2,
        lambda x: x**2 / mp.expm1(x),
    ),
    "EXP2": Fit(
        "2**x = 1 + x * P(x)", 11, (-0.5, 0.5), lambda x: (2**x - 1) / x, lambda x: x / 2**x
    ),
    "TANH": odd("tanh(x)", 6, 0.1733, mp.tanh),
    "SOFTPLUS": odd("atanh(x)", 10, 0.3334, mp.atanh),
    "LOGCOSH": Fit(
        "log(cosh(x)) = x**2/2 + x**4 * P(x**2)",
        12,
        (0, 0.75**2),
        lambda z: (mp.log(mp.cosh(mp.sqrt(z))) - z / 2) / z**2,
        lambda z: 2 * z,
    ),
    "LOG": Fit(
        "2*atanh(x) = 2*x + x**3 * P(x**2)",
        8,
        (0, 0.2**2),
        lambda z: 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: 1.5,
    ),
    "INVERSE_CBRT": Fit("x**(-1/3) = P(x)", 6, (0.75, 1.5), lambda x: 1 / mp.cbrt(x), mp.cbrt),
    "SIN": odd("sin(x)", 6, 0.7855, mp.sin),
    "COS": cosine(6),
    "FINE_COS": cosine(7),
    "ATAN": odd("atan(x)", 12, 0.5, mp.atan),
    "ASIN": odd("asin(x)", 12, 0.5, mp.asin),
    "ERF": Fit(
        "erf(x) = x + x * P(x**2)",
        12,
        (0, 1),
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: 1,
    ),
    "ERF_TAIL": Fit(
        "erf(x) = 1 - exp(-x**2) * P(v), where v = (x - 1)/(x + 3)",
        12,
        (0, 5 / 9),
        lambda v: mp.erfc((1 + 3 * v) / (1 - v)) * mp.exp(((1 + 3 * v) / (1 - v)) ** 2),
        lambda v: mp.exp(-(((1 + 3 * v) / (1 - v)) ** 2)),
    ),
    "ERFC": Fit(
        "erfc(x) = exp(-x**2) / (sqrt(pi)*x + P(v)), where v = (x - 0.75)/(x + 3)",
        21,
        (0, 0.88),
        lambda v: erfc_denominator(v)[1] - mp.sqrt(mp.pi) * erfc_denominator(v)[0],
        lambda v: 1 / erfc_denominator(v)[1],
    ),
    "LAMBERT": Fit(
        "W(x) = -1 + p * P(p), where p**2 = 2*(e*x + 1), and p < 0 on the lower branch",
        13,
        (-0.2, 0.2),
        lambda p: (mp.lambertw((p * p / 2 - 1) / mp.e, 0 if p > 0 else -1).real + 1) / p,
        lambda p: p,
    ),
}

# Each constant is a sum of doubles, with these numbers of significant bits.
CONSTANTS = {
    "LN2": (mp.ln2, [42, 53]),
    "LOG2_E": (1 / mp.ln2, [53, 53]),
    "LOG10_E": (1 / mp.ln10, [53, 53]),
    "HALF_PI": (mp.pi / 2, [53, 53, 53]),
    "SQRT_PI": (mp.sqrt(mp.pi), [53, 53]),
    "INVERSE_E": (1 / mp.e, [53, 53]),
}

Sample = tuple[mp.mpf, mp.mpf, mp.mpf]  # abscissa, value, weight


def errors(samples: list[Sample], coefficients: list[mp.mpf]) -> list[mp.mpf]:
    return [w * (y - mp.polyval(coefficients[::-1], x)) for x, y, w in samples]


def minimax(samples: list[Sample], terms: int) -> list[mp.mpf]:
    """Run Remez's exchange over the samples."""
    nodes = [i * (len(samples) - 1) // terms for i in range(terms + 1)]
    for _ in range(50):
        rows = [
            [samples[node][0] ** j for j in range(terms)] + [(-1) ** i / samples[node][2]]
            for i, node in enumerate(nodes)
        ]
        *coefficients, level = mp.lu_solve(rows, [samples[node][1] for node in nodes])
        error = errors(samples, coefficients)
        size = list(map(abs, error))
        if max(size) < 1.001 * abs(level):
            return coefficients
        large = [i for i, e in enumerate(size) if e > 0.999 * abs(level)]
        runs = groupby(large, [e > 0 for e in error].__getitem__)
        nodes = [max(run, key=size.__getitem__) for _, run in runs]
        while len(nodes) > terms + 1:
            nodes.pop(0 if size[nodes[0]] < size[nodes[-1]] else -1)
    raise ArithmeticError("the exchange did not converge")


def solve(fit: Fit) -> tuple[list[float], float]:
    """Return the coefficients, lowest first, and their error."""
    low, high = fit.interval
    grid = [low + (high - low) * mp.sinpi(mp.mpf(i + 0.5) / (2 * GRID)) ** 2 for i in range(GRID)]
    samples = rest = [(x, fit.function(x), abs(mp.mpf(fit.weight(x)))) for x in grid]
    # The three coefficients that matter most are rounded first, so that the others make up for it.
    coefficients: list[float] = []
    for done in range(3):
        coefficients.append(float(minimax(rest, fit.terms - done)[0]))
        rest = [(x, (y - coefficients[-1]) / x, w * abs(x)) for x, y, w in rest]
    coefficients += map(float, minimax(rest, fit.terms - 3))
    return coefficients, float(max(map(abs, errors(samples, coefficients))) * 2**53)


def split(value: mp.mpf, sizes: list[int]) -> list[float]:
    """Round towards zero, so that the parts have one sign and keep the sign of a zero product."""
    parts: list[float] = []
    for bits in sizes:
        parts.append(float(mp.fsub(value, mp.fsum(parts), prec=bits, rounding="d")))
    return parts


def main() -> None:
    lines = [
        '"""Written by scripts/fit_coefficients.py. Polynomials start at the constant term."""'
    ]
    lines += ["", "# Constants, each as a sum of doubles."]
    for name, (value, sizes) in CONSTANTS.items():
        lines.append(f"{name} = {tuple(split(value, sizes))}")
    for name, fit in FITS.items():
        coefficients, error = solve(fit)
        print(f"{name:14}{fit.terms:3} terms, error {error:.3g}")
        lines += [
            "",
            f"# {fit.meaning}",
            f"{name} = (",
            *(f"    {c!r}," for c in coefficients),
            ")",
        ]
    OUTPUT.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
