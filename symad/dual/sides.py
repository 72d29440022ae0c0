"""At a kink, a derivative of any order is the mean of the two one-sided ones.

A first evaluation notes the kinks that it meets. For each, the function is evaluated again with
that kink continued smoothly from one side and then from the other.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from .number import NOT_HOLOMORPHIC, Dual, Sparse, is_complex, primal, total, with_primal
from .primals import Number

# More kinks than this change sides together, which is right where they lie in separate terms.
_MOST_APART = 8
_EVERY = "every kink"
# Which kink is continued, and from which side.
Choice = tuple[Hashable, int]


class Sides:
    def __init__(self) -> None:
        self.met: dict[Hashable, None] = {}
        self.choice: Choice | None = None

    def choices(self) -> Iterator[Choice]:
        """Make each choice in turn, while the caller evaluates."""
        for kink in list(self.met) if len(self.met) <= _MOST_APART else [_EVERY]:
            for side in (1, -1):
                self.choice = kink, side
                yield self.choice


_active: ContextVar[Sides | None] = ContextVar("sides", default=None)


@contextmanager
def noting_kinks() -> Iterator[Sides]:
    """Only the outermost evaluation takes the mean. One within it is told of no kinks."""
    sides = Sides()
    token = _active.set(_active.get() or sides)
    try:
        yield sides
    finally:
        _active.reset(token)


def side_of(x: Number, *, is_jump: bool = False) -> int:
    """Return the sign that a zero is to count as having, or 0 for the plain rule."""
    if (sides := _active.get()) is None or not isinstance(x, Dual) or is_complex(x):
        return 0
    # The plain rule is the mean already, for the first derivative of what is continuous.
    if sides.choice is None and not (is_jump or isinstance(x.value, Dual)):
        return 0
    if not (slopes := _signs_of_slopes(x)):
        return 0
    # Two kinks are the same one if they move with the same variables, in the same way.
    first = slopes[0][1]
    kink = tuple((direction, sign * first) for direction, sign in slopes)
    if sides.choice is None:
        sides.met[kink] = None
        return 0
    return sides.choice[1] * first if sides.choice[0] in (kink, _EVERY) else 0


def _signs_of_slopes(x: Number) -> list[tuple[str, int]]:
    while isinstance(x, Dual):
        tangents = x.tangent if type(x.tangent) is Sparse else {0: x.tangent}
        slopes = {str(k): primal(t) for k, t in tangents.items() if t is not NOT_HOLOMORPHIC}
        real = {k: t for k, t in slopes.items() if not is_complex(t)}
        if signs := sorted((k, 1 if t > 0 else -1) for k, t in real.items() if t != 0):
            return signs
        x = x.value
    return []


def blended(plain: Number, sided: Sequence[Number]) -> Number:
    """Return the plain value with the mean slopes. Each kink adds its own correction."""
    if not sided or not any(isinstance(x, Dual) for x in (plain, *sided)):
        return plain
    others = len(sided) // 2 - 1
    mean = total(sided) / 2
    return with_primal(mean - plain * others if others else mean, primal(plain))
