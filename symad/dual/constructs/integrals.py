"""The value of `sympy.Integral`. Its radii say how far its tolerance lets a kernel stray."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import sympy

from ...constructs.impulses import without_impulses
from ...errors import UnsupportedError
from ..balls import Precision
from ..frames import Frame, Task
from ..kinks import undefined
from ..lanes import Diverged
from ..number import total
from ..primals import Number
from ..solving.breaks import breaks_in
from ..solving.curves import double, is_costly
from ..solving.shells import KERNEL_TOLERANCE, Estimate, Integrand
from ..trajectories import changed_parts
from ..walk import evaluates, scalar, values

# An error beyond the first share of the integrand's size leaves a doubt, and the second no value.
_ROUGH, _DIVERGENT = 1e-7, 1e-3


@evaluates(sympy.Integral)
def _integral(node: sympy.Integral, frame: Frame) -> Task:
    job, (*inner, (variable, *limits)) = frame.job, node.limits
    precision = job.context if type(job.context) is Precision else None
    if any(len(limit) != 3 for limit in node.limits):
        raise UnsupportedError("dual numbers cannot take an Integral without limits.")
    if job.context is not None and (precision is None or precision.context is not None):
        raise UnsupportedError("dual numbers take an Integral in double precision only.")
    if frame.lanes:
        raise Diverged  # Each lane has nodes of its own.
    body = sympy.Expr.__new__(sympy.Integral, node.function, *inner) if inner else node.function
    if inner:
        body.is_commutative = True
    if (plain := without_impulses(body, node.limits[-1])) is not None:
        return (yield scalar(plain, frame))
    ends = yield values(limits, frame, scalar)
    low, high = sorted(ends, key=double)
    first, last = double(low), double(high)
    had_guessed, doubt = precision and precision.has_guessed, ""
    if math.isnan(first) or math.isnan(last):
        result = undefined(total([*ends, (yield scalar(body, frame.child({variable: low})))]))
    elif first == last and math.isinf(last):
        result = job.number(0)
    else:
        integrand = Integrand(body, variable, frame, is_costly(body) or job.integrals > 0)
        job.integrals += 1
        try:
            with np.errstate(all="ignore"):
                breaks, may_hide = breaks_in(body, variable, first, last, frame)
                places = [low, *(breaks or [job.number(0)] * math.isnan(first + last)), high]
                found = [own for pair in pairwise(places) for own in integrand.between(*pair)]
        finally:
            job.integrals -= 1
        result, doubt = _total(found, precision)
        if precision and may_hide:
            precision.ambiguity = "an integrand may have switches that the witness cannot see"
        result = result if low is ends[0] else -result
    if precision:
        # Near an end, nodes are too close to it for their radii, which says nothing of branches.
        precision.has_guessed, precision.is_approximate = bool(had_guessed), True
        precision.doubt = precision.doubt or doubt
    return result


def _total(found: list[Estimate], precision: Precision | None) -> tuple[Number, str]:
    """Return the sum of the parts with their errors in its radii, and any doubt about those."""
    worst = [0.0]

    def part(path: tuple, x: Any) -> Any:
        error, size = (sum(own[k].get(path, 0) for own in found) for k in (1, 2))  # type: ignore[attr-defined]
        radius = float(x.radius) if precision else 0.0
        share = 0 if error <= 4 * radius < size * _ROUGH or not error else error / (size or error)
        is_noise = size <= 1e4 * radius and path != ()
        worst.append(0 if is_noise else share)
        x = x if is_noise or share < _DIVERGENT else x * math.nan
        if not precision:
            return x
        return precision.rounded(x.middle, radius + 2 * error + size * KERNEL_TOLERANCE / 4)

    result = changed_parts(part, total([own.value for own in found]), ())
    if math.isnan(abs(double(result))):
        return undefined(result), "an integral diverges, or its integrand is NaN"
    return result, "an integral converges too slowly for the witness" * (not max(worst) < _ROUGH)
