"""Arithmetic on unevaluated sums of two doubles, for steps that need more than 53 bits."""

from __future__ import annotations

from dataclasses import dataclass

from ..ir import Operand, Value, fma, select


@dataclass(frozen=True)
class Pair:
    """The number `high + low`. An infinite `high` may come with a `low` that is NaN."""

    high: Value
    low: Value

    def __neg__(self) -> Pair:
        return Pair(-self.high, -self.low)

    def __add__(self, other: Pair | Operand) -> Pair:
        if isinstance(other, Pair):
            total = exact_sum(self.high, other.high)
            return Pair(total.high, total.low + (self.low + other.low))
        total = exact_sum(self.high, other)
        return Pair(total.high, total.low + self.low)

    def __mul__(self, other: Pair | Operand) -> Pair:
        if isinstance(other, Pair):
            product = self * other.high
            return Pair(product.high, fma(self.high, other.low, product.low))
        product = exact_product(self.high, other)
        return Pair(product.high, fma(self.low, other, product.low))

    def sqrt(self) -> Pair:
        root = self.high.intrinsic("sqrt")
        low = (fused(-root, root, self.high) + self.low) / (root + root)
        return Pair(root, select(root > 0.0, low, 0.0))

    def normalised(self) -> Pair:
        """Make `low` tiny beside `high` again, as roots and quotients need after a cancellation."""
        return ordered_sum(self.high, self.low)

    def rounded(self) -> Value:
        """Return the nearest double, keeping an infinity and the sign of a zero."""
        return select(abs(self.low) > 0.0, self.high + self.low, self.high)


def choose(condition: Value, then: Pair, otherwise: Pair) -> Pair:
    return Pair(
        select(condition, then.high, otherwise.high), select(condition, then.low, otherwise.low)
    )


def ordered_sum(large: Operand, small: Value) -> Pair:
    """Add exactly, given that `large` is zero or no smaller than `small`."""
    total = large + small
    return Pair(total, (large - total) + small)


def exact_sum(a: Value, b: Operand) -> Pair:
    total = a + b
    from_b = total - a
    return Pair(total, (a - (total - from_b)) + (b - from_b))


def exact_product(a: Value, b: Operand) -> Pair:
    product = a * b
    if a.builder.module.has_fma:
        return Pair(product, fma(a, b, -product))
    # Dekker's product. Halving by a mask cannot overflow, unlike halving by a multiplication.
    a, b = a.builder.align(a, b)
    a_high, b_high = ((x.bits() & -(1 << 27)).from_bits() for x in (a, b))
    a_low, b_low = a - a_high, b - b_high
    low = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    return Pair(product, low)


def fused(a: Value, b: Operand, c: Operand) -> Value:
    """Return `a*b + c` without rounding the product, even on a CPU that has no FMA."""
    if a.builder.module.has_fma:
        return fma(a, b, c)
    product = exact_product(a, b)
    total = exact_sum(product.high, c)
    return Pair(total.high, total.low + product.low).rounded()


def quotient(numerator: Pair | Operand, denominator: Pair | Value) -> Pair:
    """Divide. Quotients with one denominator share their division."""
    top = numerator.high if isinstance(numerator, Pair) else numerator
    bottom = denominator.high if isinstance(denominator, Pair) else denominator
    inverse = 1.0 / bottom
    high = top * inverse
    residual = fused(-high, bottom, top)
    if isinstance(numerator, Pair):
        residual += numerator.low
    if isinstance(denominator, Pair):
        residual = fma(-high, denominator.low, residual)
    return Pair(high, residual * inverse)
