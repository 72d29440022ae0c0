"""The Fresnel integrals, and the phase of their integrands."""

import math

from ..ir import Value, at_most, select
from .arithmetic import copysign
from .library import libm
from .outlining import except_where, outlined
from .pairs import exact_product
from .special import result_of

# Beyond this SciPy has rounded the phase, and two terms of the asymptotic series are enough.
_FAR = 1000.0


@outlined
def quarter_turns(x: Value) -> Value:
    """Return x**2, less a multiple of 4 that is taken off before the square is rounded."""
    size, four = at_most(abs(x), 2.0**60), x.builder.value(4.0)  # larger doubles are all even
    square = exact_product(size, size)
    turns = libm("fmod", square.high, four) + libm("fmod", square.low, four)
    return select(abs(x) < math.inf, turns, math.nan)


def fresnel(index: int, x: Value) -> Value:
    """Return S or C, by its place among SciPy's results."""

    def far() -> Value:
        size = at_most(abs(x), 2.0**60)
        phase, width = quarter_turns(size) * (math.pi / 2), 1.0 / (size * math.pi)
        sine, cosine = libm("sin", phase), libm("cos", phase)
        first, second = (sine, -cosine) if index else (-cosine, -sine)
        return copysign((first + second * width / size) * width + 0.5, x)

    return except_where(abs(x) > _FAR, result_of("fresnel", "dDD", index)(x), far)
