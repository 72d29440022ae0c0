"""Write products of sines and cosines as sums, in which `cos(a + b)` and `sin(2*a)` show."""

from collections.abc import Sequence
from fractions import Fraction

from .effort import Effort
from .kernels import Kernel, Step, Wave
from .polynomials import GENERATORS, RING, Polynomial, degrees, from_terms, grouped, multiplied

# Whether it is a sine, and how many times its angle holds each step.
Harmonic = tuple[bool, tuple[tuple[Step, int], ...]]


def harmonics(
    p: Polynomial, kernels: Sequence[Kernel], is_hyperbolic: bool, effort: Effort
) -> tuple[Fraction, dict[Harmonic, Polynomial]]:
    """Return a number, and the coefficient of each harmonic in p over that number.

    There are none if p holds no product of sines and cosines.
    """
    waves = {
        g: kernel
        for g in degrees(p)
        if isinstance(kernel := kernels[g], Wave) and kernel.is_hyperbolic == is_hyperbolic
    }
    groups = grouped(
        p,
        lambda m: (
            tuple(m[g] for g in waves),
            tuple(e * (g not in waves) for g, e in enumerate(m)),
        ),
    )
    top = max(map(sum, groups))
    if (
        top < 2
        or min(map(min, groups)) < 0
        or any(w.name not in ("sin", "cos") for w in waves.values())
    ):
        return Fraction(1), {}
    # With z = exp(I*step), twice the cosine is z + 1/z, and 2*I times the sine is z - 1/z.
    steps = list(dict.fromkeys(wave.step for wave in waves.values()))
    doubled = []
    for wave in waves.values():
        (z,) = GENERATORS[steps.index(wave.step)]
        doubled.append(from_terms({z: 1, tuple(-e for e in z): 1 if wave.name == "cos" else -1}))
    found: dict[Harmonic, Polynomial] = {}
    for exponents, coefficient in groups.items():
        sines = sum(
            e for wave, e in zip(waves.values(), exponents, strict=True) if wave.name == "sin"
        )
        scale = 2 ** (top - sum(exponents)) * (1 if is_hyperbolic else (-1) ** (sines // 2))
        for counts, c in multiplied(zip(doubled, exponents, strict=True), effort).items():
            if counts >= RING.zero_monom:  # its mirror image gives as much again
                effort.spend(8 + len(coefficient))
                key = (
                    sines % 2 == 1,
                    tuple((s, k) for s, k in zip(steps, counts, strict=False) if k),
                )
                part = coefficient * (c * scale * (2 if any(counts) else 1))
                found[key] = found.get(key, RING.zero) + part
    return Fraction(1, 2**top), {key: part for key, part in found.items() if part}
