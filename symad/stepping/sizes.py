"""Choose the size of the next attempt from the errors of the last ones."""

from typing import NamedTuple

from ..lowering.real import Real
from ..lowering.routines import is_finite, larger, smaller

_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.85, 0.1, 10.0
_LEAST_TREND = 0.8
_TRUSTED = 3.0  # An error says little about steps that are more than this many times as long.


class Pace(NamedTuple):
    size: Real  # of the next attempt
    error: Real  # that of the last attempt, squared
    allowed: Real  # how long the last accepted step could have been, or 0 if that is not known


def following(pace: Pace, size: Real, error: Real, power: Real) -> Pace:
    """Return the pace after an attempt. Its squared error to this `power` would just suit it."""
    allowed = ((error + 1e-100).call("rough_log") * power).call("exp") * size
    is_accepted = error <= 1
    # Where the steps that are allowed have been shrinking, they will probably go on to.
    trend = (is_accepted & (allowed < pace.allowed)).choose(allowed / pace.allowed, 1)
    wanted = allowed * larger(trend, _LEAST_TREND) * _SAFETY
    most = (pace.error <= 1).choose(size * _MOST_FACTOR, size)
    least = size * _LEAST_FACTOR
    chosen = is_finite(error).choose(smaller(larger(wanted, least), most), least)
    known = (allowed < size * _TRUSTED).choose(allowed, 0)
    return Pace(chosen, error, is_accepted.choose(known, pace.allowed))
