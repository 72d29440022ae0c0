"""Factorials and number sequences at any argument, differentiated by precise differences.

Their formulas have poles that cancel. Differences of mpmath's values need no formula at all.
"""

import functools
import math
from typing import Any

from ..errors import UnsupportedError
from .number import Dual, primal
from .primals import Number, function
from .rules import Formula, is_whole, rule
from .special import polygamma


def _by_differences(value: Formula, count: int = 1) -> Formula:
    """Extend a function of a context and `count` numbers to duals."""

    @functools.cache
    def derivative(orders: tuple[int, ...]) -> Formula:
        def precise(mp: Any, *point: Number) -> Number:
            if not all(map(mp.isfinite, point)):
                return mp.nan if any(orders) else value(mp, *point)
            # Sums of operands must be exact, and the step small beside each of them.
            spread = sum(abs(mp.mag(x)) for x in point if x)
            with mp.extraprec(spread + 20):
                if not any(orders):
                    return value(mp, *point)
                return mp.diff(lambda *near: value(mp, *near), point, orders)

        def partial(axis: int) -> Formula:
            raised = tuple(order + (k == axis) for k, order in enumerate(orders))
            return lambda y, *point: derivative(raised)(*point)

        return rule(function(precise), *map(partial, range(count)))

    return derivative((0,) * count)


def _harmonic(mp: Any, n: Number, order: Number) -> Number:
    if mp.isint(n) and 0 <= n.real < 1000:
        return mp.fsum(mp.mpf(k) ** -order for k in range(1, int(n.real) + 1))
    return mp.harmonic(n) if order == 1 else mp.zeta(order) - mp.zeta(order, n + 1)


_fibonacci = _by_differences(lambda mp, x: mp.fibonacci(x))
_rising = _by_differences(lambda mp, x, k: mp.rf(x, k), 2)
_falling = _by_differences(lambda mp, x, k: mp.ff(x, k), 2)
# Differences are slow, so the operands that are common in data have a rule.
_pochhammer = rule(
    function("rf", scipy="poch"),
    lambda y, x, k: y * (polygamma(0, x + k) - polygamma(0, x)),
    lambda y, x, k: y * polygamma(0, x + k),
)


def _is_ordinary(*values: Number) -> bool:
    return all(bool(primal(x).real > 1e-3) and bool(abs(primal(x)) < 1e6) for x in values)


def _with_jump(value: Number, k: Number, *gammas: Number) -> Number:
    """Where both gamma functions have a pole, the ratio jumps with k and has no slope by it."""
    if isinstance(k, Dual) and all(is_whole(x) and primal(x).real <= 0 for x in gammas):
        return value + _jump(k)
    return value


_jump = rule(lambda k: 0 * k, lambda y, k: k * math.nan)


def rising(x: Number, k: Number) -> Number:
    return _pochhammer(x, k) if _is_ordinary(x, k) else _with_jump(_rising(x, k), k, x, x + k)


def falling(x: Number, k: Number) -> Number:
    low = x - k + 1
    if _is_ordinary(low, k):
        return _pochhammer(low, k)
    return _with_jump(_falling(x, k), k, low, x + 1)


def fibonacci(n: Number, x: Number = None) -> Number:
    if x is not None:
        raise UnsupportedError("a fibonacci polynomial needs a literal degree. Substitute one.")
    return _fibonacci(n)


catalan = _by_differences(lambda mp, x: 4**x * mp.gammaprod([x + 0.5], [0.5, x + 2]))
factorial2 = _by_differences(lambda mp, x: mp.fac2(x))
lucas = _by_differences(lambda mp, x: mp.fibonacci(x - 1) + mp.fibonacci(x + 1))
harmonic = _by_differences(_harmonic, 2)
polylog = _by_differences(lambda mp, order, z: mp.polylog(order, z), 2)
