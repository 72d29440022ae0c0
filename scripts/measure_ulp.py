"""Measure the error of each function that symad emits itself, against mpmath.

`python scripts/measure_ulp.py [points]` prints the table in docs/accuracy.md. The tests use the
same references and the same kinds of points, with fewer of them.
"""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import mpmath as mp
import numpy as np
from function_loops import HOST, NO_FMA, Kernels

Sampler = Callable[[np.random.Generator, int], list[np.ndarray]]
PRECISION = 160
_TINY, _HUGE = 5e-324, sys.float_info.max
EDGES = [_TINY, 3e-309, 6e-309, sys.float_info.min, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 1e300, _HUGE]


def _signed(random: np.random.Generator, x: np.ndarray) -> np.ndarray:
    return x * random.choice([-1.0, 1.0], len(x))


def anywhere(*landmarks: float) -> Sampler:
    """Points of every size and sign, ordinary ones, and ones at every distance from a landmark."""

    def sample(random: np.random.Generator, count: int) -> list[np.ndarray]:
        n = count // 8
        offsets = _signed(random, 2 ** random.uniform(-53, -2, 2 * n))
        sizes = [
            2 ** random.uniform(-1074, 1024, n),
            2 ** random.uniform(-60, 60, n),
            random.uniform(0, 1, n),
            random.uniform(0, 3, 2 * n),
            random.uniform(0, 40, n),
            random.choice([1.0, *landmarks], 2 * n) * (1 + offsets),
        ]
        marks = np.array([*EDGES, *landmarks])
        marks = np.concatenate([marks, np.nextafter(marks, _TINY), np.nextafter(marks, _HUGE)])
        return [np.concatenate([_signed(random, np.concatenate(sizes)), marks, -marks])]

    return sample


def angles(random: np.random.Generator, count: int) -> list[np.ndarray]:
    """Add the doubles nearest to multiples of pi/2, and those that come closest of all."""
    multiples = [int(k) for k in 2 ** random.uniform(0, 40, count // 8)]
    with mp.workprec(PRECISION):
        near = [float(k * mp.pi / 2) for k in multiples]
        # The numerators of the best rational approximations to pi/2, in each binade.
        for exponent in range(1, 40):
            step = mp.ldexp(mp.pi / 2, 53 - exponent)
            rest, previous, numerator = step, 0, 1
            while (following := int(rest) * numerator + previous) < 2**53:
                rest, previous, numerator = 1 / mp.frac(rest), numerator, following
            near.append(math.ldexp(numerator, exponent - 53))
    (x,) = anywhere(math.pi / 4, math.pi / 6, 2.0**36)(random, count - count // 8)
    return [np.concatenate([x, _signed(random, np.array(near))])]


def _with_edges(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    corners = np.array(list(product([*EDGES, *(-edge for edge in EDGES)], repeat=2)))
    return [np.concatenate([x, corners[:, 0]]), np.concatenate([y, corners[:, 1]])]


def plane(random: np.random.Generator, count: int) -> list[np.ndarray]:
    (x,) = anywhere()(random, count)
    similar = x / _signed(random, random.uniform(1, 4, len(x)))
    y = np.where(random.random(len(x)) < 0.7, similar, random.permutation(x))
    return _with_edges(*random.permuted([x, np.where(y == 0, x, y)], axis=0))


def powers(random: np.random.Generator, count: int) -> list[np.ndarray]:
    """Exponents that are ordinary, whole, or that take the result anywhere in the range."""
    (x,) = anywhere(1.5)(random, count)
    n = len(x)
    extreme = random.uniform(-750, 715, n) / np.log(np.where(abs(x) == 1, 2, abs(x)))
    kind = random.integers(0, 4, n)
    y = np.choose(
        kind,
        [
            random.integers(-60, 60, n),
            random.uniform(-4, 4, n),
            random.uniform(-90, 90, n),
            extreme,
        ],
    )
    return _with_edges(np.where(kind == 0, x, abs(x)), y)


def _saturating(function: Callable[..., mp.mpf], limit: float = 2000) -> Callable[..., mp.mpf]:
    """Spare mpmath arguments so large that the double result no longer changes."""
    return lambda x: function(mp.mpf(max(-limit, min(x, limit))))


def _power(x: mp.mpf, y: mp.mpf) -> mp.mpf:
    if x < 0:
        return _power(-x, y) * (-1) ** int(y % 2) if mp.isint(y) else mp.nan
    return _saturating(mp.exp)(y * mp.log(x))


def _logcosh(x: mp.mpf) -> mp.mpf:
    return mp.log1p(2 * mp.sinh(x / 2) ** 2) if abs(x) < 100 else abs(x) - mp.ln2


def _lambert(branch: int) -> Callable[[mp.mpf], mp.mpf]:
    return lambda x: mp.mpf(-1) if x == -1 / math.e else mp.lambertw(x, branch)


@dataclass(frozen=True)
class Case:
    reference: Callable[..., mp.mpf]
    sample: Sampler = anywhere()


_EXPONENTIAL = anywhere(math.log(2) / 2, 18.5, 37.0, 355.0, 372.5, 708.4, 709.78, 710.47, 745.1)
_BRANCH_POINT = anywhere(1 / math.e, 0.3605, 0.25)
CASES = {
    "exp": Case(_saturating(mp.exp), _EXPONENTIAL),
    "exp2": Case(_saturating(lambda x: 2**x), anywhere(1022.0, 1024.0, 1074.0)),
    "expm1": Case(_saturating(mp.expm1), _EXPONENTIAL),
    "log": Case(mp.log, anywhere(0.75, 1.5)),
    "log2": Case(lambda x: mp.log(x, 2), anywhere(0.75, 1.5)),
    "log10": Case(mp.log10, anywhere(0.75, 1.5)),
    "log1p": Case(mp.log1p, anywhere(0.25, 0.5, 2.0**53)),
    "pow": Case(_power, powers),
    "cbrt": Case(lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    "hypot": Case(mp.hypot, plane),
    "sin": Case(mp.sin, angles),
    "cos": Case(mp.cos, angles),
    "tan": Case(mp.tan, angles),
    "cot": Case(mp.cot, angles),
    "sec": Case(mp.sec, angles),
    "csc": Case(mp.csc, angles),
    "sinc": Case(mp.sinc, angles),
    "asin": Case(mp.asin, anywhere(0.5)),
    "acos": Case(mp.acos, anywhere(0.5)),
    "atan": Case(mp.atan, anywhere(0.5, 2.0)),
    "atan2": Case(mp.atan2, plane),
    "acot": Case(mp.acot, anywhere(0.5, 2.0)),
    "asec": Case(mp.asec, anywhere(2.0)),
    "acsc": Case(mp.acsc, anywhere(2.0)),
    "sinh": Case(_saturating(mp.sinh), _EXPONENTIAL),
    "cosh": Case(_saturating(mp.cosh), _EXPONENTIAL),
    "tanh": Case(_saturating(mp.tanh), anywhere(0.2, 18.5)),
    "coth": Case(_saturating(mp.coth), _EXPONENTIAL),
    "sech": Case(_saturating(mp.sech), _EXPONENTIAL),
    "csch": Case(_saturating(mp.csch), _EXPONENTIAL),
    "sech2": Case(_saturating(lambda x: mp.sech(x) ** 2), _EXPONENTIAL),
    "logistic": Case(_saturating(lambda x: 1 / (1 + mp.exp(-x))), _EXPONENTIAL),
    "logistic_slope": Case(_saturating(lambda x: mp.sech(x / 2) ** 2 / 4), _EXPONENTIAL),
    "softplus": Case(lambda x: max(x, 0) + mp.log1p(_saturating(mp.exp)(-abs(x))), _EXPONENTIAL),
    "logcosh": Case(_logcosh, anywhere(0.75)),
    "asinh": Case(mp.asinh, anywhere(2.0**60)),
    "acosh": Case(mp.acosh, anywhere(2.0**60)),
    "atanh": Case(mp.atanh),
    "acoth": Case(mp.acoth, anywhere(2.0**60)),
    "asech": Case(mp.asech, anywhere(2.0**-60, 2.0**-1000)),
    "acsch": Case(mp.acsch, anywhere(2.0**-60, 2.0**-1000, 2.0**60)),
    "erf": Case(_saturating(mp.erf, 30), anywhere(6.0)),
    "erfc": Case(_saturating(mp.erfc, 30), anywhere(0.75, 26.5, 27.2)),
    "lambertw": Case(_lambert(0), _BRANCH_POINT),
    "lambertw_lower": Case(_lambert(-1), _BRANCH_POINT),
}


def sample(name: str, count: int) -> tuple[list[np.ndarray], list[mp.mpf]]:
    """Return seeded finite arguments other than zero, and the true values, NaN where not real."""
    arguments = CASES[name].sample(np.random.default_rng(list(name.encode())), count)
    with mp.workprec(PRECISION):
        values = [CASES[name].reference(*map(mp.mpf, x)) for x in zip(*arguments, strict=True)]
    return arguments, [mp.nan if value.imag else value.real for value in values]


def ulp_error(result: float, true: mp.mpf) -> float:
    """Return the error in units of the spacing of doubles at the true value."""
    nearest = float(true)
    if not (math.isfinite(result) and math.isfinite(nearest)):
        return 0.0 if repr(result) == repr(nearest) else math.inf
    exponent = max(mp.frexp(true)[1] - 53, -1074) if true else -1074
    return float(mp.ldexp(abs(true - result), -exponent))


def worst(results: np.ndarray, values: list[mp.mpf]) -> tuple[float, int]:
    """Return the largest error, and its index."""
    errors = list(map(ulp_error, results.tolist(), values))
    return max(errors), int(np.argmax(errors))


def spherical_error(kernels: Kernels, order: int, count: int) -> float:
    """Return the largest error of `spherical`, in ULP of its envelope where it oscillates."""
    points = [0.0, 1e-200, 1e-5, -3.0, 1e3, *np.linspace(0.01, 25, count).tolist()]
    errors = []
    with mp.workprec(PRECISION):
        for x, result in zip(points, kernels("spherical", order, points).tolist(), strict=True):
            true = mp.hyp0f1(order + 1.5, -(mp.mpf(x) ** 2) / 4) / mp.fac2(2 * order + 1)
            envelope = float(true) if abs(x) < order + 2 else abs(x) ** (-order - 1)
            errors.append(float(abs(result - true)) / math.ulp(envelope))
    return float(np.max(errors))


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 40_000
    print("| Function | With FMA | Without FMA |\n|---|---|---|")
    for name in CASES:
        arguments, values = sample(name, count)
        kernels = [Kernels([name], target.width, target) for target in (HOST, NO_FMA)]
        errors = [worst(kernel(name, *arguments), values)[0] for kernel in kernels]
        print(f"| `{name}` | {errors[0]:.2f} | {errors[1]:.2f} |", flush=True)
    kernels = [Kernels(["spherical"], target.width, target) for target in (HOST, NO_FMA)]
    for order in (1, 2, 3, 6, 12):
        errors = [spherical_error(kernel, order, count // 8) for kernel in kernels]
        print(f"| `spherical`, order {order} | {errors[0]:.2f} | {errors[1]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
