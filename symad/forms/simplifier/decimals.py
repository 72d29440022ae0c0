"""Floats take part as the decimals that they stand for, and go back as floats."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

_MOST_DIGITS = 9
# Differentiating has already rounded a few times: it makes 0.30000000000000004 of 3*0.1.
_ROUNDING = 1e-15


def is_close(a: Any, b: Any) -> bool:
    return abs(a - b) <= _ROUNDING * abs(b)


def is_tidy(value: Any) -> bool:
    """Return whether a number is a short decimal, to within rounding."""
    return 1e-300 < abs(value) < 1e300 and is_close(float(_rounded(value)), value)


def _rounded(value: Any) -> str:
    return f"{float(value):.{_MOST_DIGITS}g}"


def exact(value: Any) -> Fraction:
    return Fraction(_rounded(value) if isinstance(value, float) and is_tidy(value) else value)


def tidy_divisor(coefficients: Sequence[int]) -> int:
    """Return what to divide whole coefficients by, so that they look like measured numbers."""
    sizes = sorted(map(abs, coefficients))
    for size in sizes:
        if is_tidy(Fraction(1, size)) and sizes[-1] < 1000 * size:
            return size
    return 10 ** int(math.log10(sizes[-1]))
