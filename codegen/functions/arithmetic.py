"""Small steps that the elementary functions share."""

from collections.abc import Sequence

from ..ir import Operand, Value, at_most, fma

# Adding this to a double below 2**51 rounds it to an integer, held in the lowest bits of the sum.
ROUNDER = 1.5 * 2.0**52


def copysign(x: Value, sign: Value) -> Value:
    return x.intrinsic("copysign", sign)


def is_integer(x: Value) -> Value:
    """Infinities count as integers, as they do for C's `pow`."""
    size = at_most(abs(x), 2.0**52)
    return (size + 2.0**52 - 2.0**52).eq(size)


def is_odd(x: Value) -> Value:
    return is_integer(x) & ~is_integer(x * 0.5)


def polynomial(x: Value, coefficients: Sequence[Operand]) -> Value:
    """Evaluate a polynomial of two or more terms, given from the constant term up."""
    # One long Horner chain would leave the processor waiting, so even and odd terms go apart.
    if len(coefficients) > 6:
        square = x * x
        return fma(x, polynomial(square, coefficients[1::2]), polynomial(square, coefficients[::2]))
    total = fma(x, coefficients[-1], coefficients[-2])
    for coefficient in coefficients[-3::-1]:
        total = fma(total, x, coefficient)
    return total
