"""The two real branches of Lambert's W, by Halley's iteration on w + log(w) = log(x)."""

import math

from ..ir import Value, at_least, fma, select
from .arithmetic import polynomial
from .coefficients import INVERSE_E, LAMBERT
from .logarithm import log, log1p, precise_log
from .outlining import outlined


def _solve(x: Value, guess: Value, sign: float) -> Value:
    """Return W(x), given a guess that is good away from the branch point."""
    # The double nearest to -1/e lies just outside the domain, and is taken to mean -1/e.
    distance = at_least(x + INVERSE_E[0] + INVERSE_E[1], 0.0)
    p = (distance * (2 * math.e)).intrinsic("sqrt") * sign
    series = fma(p, polynomial(p, LAMBERT), -1.0)
    target, _ = precise_log(abs(x))
    with x.builder.loop(0, 3, carried=[select(x < -0.25, series, guess)]) as steps:
        (w,) = steps.carried
        residual = (precise_log(abs(w))[0] + -target + w).rounded()
        slope = w + 1.0
        steps.carried = [fma(-w, residual * slope / fma(slope, slope, residual * 0.5), w)]
    result = select(abs(p) < 0.2, series, steps.carried[0])
    return select(x < -1 / math.e, math.nan, result)


@outlined
def lambertw(x: Value) -> Value:
    first = log1p(x)
    result = _solve(x, first * (1.0 - log1p(first) / (first + 2.0)), 1.0)
    return select((abs(x) < 2.0**-60) | x.eq(math.inf), x, result)


@outlined
def lambertw_lower(x: Value) -> Value:
    first = log(-x)
    second = log(-first)
    return select(x.eq(0.0), -math.inf, _solve(x, first - second + second / first, -1.0))
