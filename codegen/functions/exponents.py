"""Take doubles apart into mantissa and exponent, and put them together.

AVX-512 has an instruction for each job. The portable code gives the same bits.
"""

import math
import sys

from ..ir import DOUBLE, Value, select
from .arithmetic import ROUNDER

_BIAS = 1023
_MANTISSA_BITS = 52
# The immediate of `vgetmantpd` that asks for [0.75, 1.5), and for NaN from a negative number.
_AROUND_ONE = 0b1111


def power_of_two(k: Value) -> Value:
    """Return 2**k for an integer `k` from -1022 to 1023."""
    return ((k + (ROUNDER + _BIAS)).bits() << _MANTISSA_BITS).from_bits()


def scale(x: Value, k: Value) -> Value:
    """Return x * 2**k, rounded once, for `x` near 1 and an integer `k` from -1800 to 1800."""
    if _has_avx512(x):
        return _avx512("scalef", x, k)
    # In two halves, since 2**k may be no double where the result is one.
    both = (k + (ROUNDER + 2 * _BIAS)).bits()
    first = (both >> 1) << _MANTISSA_BITS
    second = (both << _MANTISSA_BITS) - first
    return x * first.from_bits() * second.from_bits()


def decompose(x: Value) -> tuple[Value, Value]:
    """Return `m` in [0.75, 1.5) and an integer `e` such that x = m * 2**e.

    Where `x` is not positive and finite, `e` is log(x).
    """
    if _has_avx512(x):
        mantissa = _avx512("getmant", x, x.builder.value(_AROUND_ONE, "i32"))
        return mantissa, _avx512("getexp", x) - _avx512("getexp", mantissa)
    subnormal = x < sys.float_info.min
    bits = select(subnormal, x * 2.0**54, x).bits()
    biased = (bits + (1 << (_MANTISSA_BITS - 1))) >> _MANTISSA_BITS
    mantissa = (bits - ((biased - _BIAS) << _MANTISSA_BITS)).from_bits()
    shifted = (biased | ((_BIAS + _MANTISSA_BITS) << _MANTISSA_BITS)).from_bits()
    exponent = shifted - select(subnormal, 2.0**52 + _BIAS + 54, 2.0**52 + _BIAS)
    otherwise = select(x.eq(0.0), -math.inf, math.nan)
    return mantissa, select(x > 0.0, select(x < math.inf, exponent, x), otherwise)


def _has_avx512(x: Value) -> bool:
    return "avx512vl" in x.builder.module.features


def _avx512(name: str, x: Value, *others: Value) -> Value:
    """Apply an instruction at any width. Operands that are not doubles are its immediates."""
    builder, operands = x.builder, (x, *others)
    if x.width == 1:
        return _avx512(name, *(v.splat(2) if v.kind == DOUBLE else v for v in operands)).lane(0)
    if x.width > 8:
        lanes = range(x.width)
        first, second = (
            _avx512(name, *(v.shuffle(v, half) if v.kind == DOUBLE else v for v in operands))
            for half in (lanes[: x.width // 2], lanes[x.width // 2 :])
        )
        return first.shuffle(second, lanes)
    every_lane = builder.value(-1, "i8")
    current_rounding = [builder.value(4, "i32")] if x.width == 8 else []
    instruction = f"x86.avx512.mask.{name}.pd.{64 * x.width}"
    return builder.intrinsic(instruction, x, *operands, x, every_lane, *current_rounding)
