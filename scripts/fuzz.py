"""Compare kernels with mpmath on random expressions at awkward points: fuzz.py COUNT [FIRST_SEED].

The truth is dual numbers on 400-bit floats. An entry is judged where plain dual numbers on doubles
come close to it, and at nearby points too, so that a miss is the kernel's and not the formula's.
Every point must also give the same bits in the interpreter, alone and in a batch.
"""

import random
import sys
import warnings

import mpmath
import numpy as np
import sympy as sp
from random_expressions import KINKED, PARTIAL, SMOOTH, expression

import symad
from symad import dual

SYMBOLS = sp.symbols("x y z", real=True)
AWKWARD = [0.0, 1.0, -1.0, 2.0, 0.5, 1e-9, -1e-9, 1e-30, 20.0, -40.0, 800.0, -800.0, 1e6]
POINTS = 9


def by_duals(expr: sp.Expr, point: list, direction: int) -> list:
    """Return the value, the gradient, and the gradient's derivative by one variable."""

    def value(at: list) -> object:
        return dual.evaluate(expr, dict(zip(SYMBOLS, at, strict=True)))

    def slope(k: int, at: list) -> object:
        return dual.derivative(lambda v: value([*at[:k], v, *at[k + 1 :]]), at[k])

    def curvature(k: int) -> object:
        moved = lambda v: [*point[:direction], v, *point[direction + 1 :]]  # noqa: E731
        return dual.derivative(lambda v: slope(k, moved(v)), point[direction])

    return [value(point), *(slope(k, point) for k in range(3)), *map(curvature, range(3))]


def close(a: np.ndarray, b: np.ndarray, rtol: float, scale: np.ndarray | float = 0) -> np.ndarray:
    return abs(a - b) <= rtol * np.maximum(abs(b), scale) + 1e-290


def meets_infinity(expr: sp.Expr, point: list) -> bool:
    """Return whether the branches taken hold an extreme value or slope: NaN is then allowed."""
    values, pending = dict(zip(SYMBOLS, point, strict=True)), [expr]
    for part in pending:
        if isinstance(part, sp.Piecewise):
            pending.append(next(e for e, holds in part.args if dual.evaluate(holds, values)))
        elif any(0 < abs(v) < 1e-150 or not abs(v) < 1e150 for v in by_duals(part, point, 0)[:4]):
            return True
        else:
            pending += part.args
    return False


def faults(seed: int, *, compiles: bool = True) -> tuple[int, int, list[str]]:
    """Return how many entries were judged, how many points gave NaN at a limit, and faults."""
    rng = random.Random(seed)
    expr = expression(rng, SYMBOLS, rng.randint(1, 4), SMOOTH + PARTIAL + KINKED, branches=True)
    direction = rng.randrange(3)
    f = symad.Function([SYMBOLS], expr)
    g = symad.join(f, f.gradient(), f.hessian())
    points = [
        [rng.choice(AWKWARD) if rng.random() < 0.5 else rng.uniform(-2, 2) for _ in SYMBOLS]
        for _ in range(POINTS)
    ]

    def flat(results: tuple) -> np.ndarray:
        return np.concatenate([np.asarray(results[0])[None], results[1], results[2][direction]])

    found, judged, limits = [], 0, 0
    cold = np.array([flat(g(point)) for point in points])
    if compiles:
        hot = np.array([flat(g.compile()(point)) for point in points])
        for other in (hot, flat(g(np.transpose(points))).T):
            if not (
                (cold.view(np.int64) == other.view(np.int64)) | np.isnan(cold) & np.isnan(other)
            ).all():
                found.append(f"seed {seed}: {expr} has other bits when compiled")
    for point, got in zip(points[:3], cold, strict=False):
        plain = np.array(by_duals(expr, point, direction), float)
        if not np.isfinite(plain[0]) or close(got, plain, 1e-9).all():
            judged += np.isfinite(plain).sum() * np.isfinite(plain[0])
            if rng.random() < 0.8 or not np.isfinite(plain[0]):
                continue
        try:
            with mpmath.workprec(400):
                truth = np.array(by_duals(expr, list(map(mpmath.mpf, point)), direction), float)
        except (OverflowError, MemoryError):
            continue
        nearby = np.array(
            by_duals(expr, [v * (1 + 3e-16 * k) for k, v in enumerate(point, 1)], direction), float
        )
        is_fair = close(plain, truth, 1e-11) & close(nearby, truth, 1e-9) & np.isfinite(truth)
        # Terms of the size of value/x may cancel, and leave their rounding error.
        per = 1 / np.where(point, np.abs(point), 1)
        sizes = (abs(truth[0]) + 1) * np.concatenate([[0], per, per * per[direction]])
        scale = 1e-7 * (sizes + np.nanmax(abs(np.where(np.isfinite(truth), truth, 0)), initial=1))
        wrong = is_fair & is_fair[0] & ~close(got, truth, 1e-6, scale)
        if wrong.any() and not np.isfinite(got[wrong]).any() and meets_infinity(expr, point):
            limits += 1
        elif wrong.any():
            found.append(
                f"seed {seed}: {expr} at {point}, entries {np.flatnonzero(wrong)}: "
                f"{got[wrong]}, not {truth[wrong]}"
            )
    return judged, limits, found


def main(count: int, first: int = 0) -> int:
    warnings.simplefilter("ignore", RuntimeWarning)
    judged = limits = failed = 0
    for seed in range(first, first + count):
        entries, undecided, found = faults(seed, compiles=seed % 10 == 0)
        judged, limits, failed = judged + entries, limits + undecided, failed + bool(found)
        print(*found, sep="\n", end="\n" * bool(found), flush=True)
    print(f"{count} expressions, {judged} entries, {limits} NaN at a limit, {failed} with faults")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
