"""The rows of `symad.ode`. Their radii say how far its tolerances let a kernel stray."""

import math
from typing import Any

import numpy as np

from ...constructs.odes import Ode
from ...errors import InputValueError, UnsupportedError
from ..balls import Precision
from ..data import Data
from ..frames import Frame, Task
from ..lanes import Diverged
from ..number import primal
from ..odes.body import plain
from ..odes.march import March
from ..odes.parts import joined
from ..primals import Number
from ..walk import evaluates, scalar, value, values

# A tolerance bounds the error of one step. This many of them may add up in a sound solution.
_SAFETY = 25
# Once an error may be this share of the solution, agreement says little.
_MOST_SHARE = 0.1


@evaluates(Ode)
def _ode(node: Ode, frame: Frame) -> Task:
    precision, size = frame.job.context, len(node.states)
    if frame.lanes:
        raise Diverged  # Each term of a Sum has steps of its own.
    if precision is not None and type(precision) is not Precision:
        raise UnsupportedError("dual numbers solve an ode in double precision only.")
    first, *start = map(plain, (yield from values([node.first, *node.starts], frame, scalar)))
    end = yield (value if node.has_rows else scalar)(node.end, frame)
    times = [plain(end.at(k)) for k in range(end.size)] if node.has_rows else [plain(end)]
    gaps = np.diff([primal(time) for time in (first, *times)])
    if (gaps < 0).any() and (gaps > 0).any():
        raise InputValueError("the times of an ode are out of order. Sort them.")
    march = March(node, frame, first, start)
    with np.errstate(all="ignore"):
        rows = march.rows(times) if times and np.isfinite(gaps).all() else []
    if precision:
        precision.is_approximate = True
        is_lost = not march.growth * march.rtol * _SAFETY < max(
            _MOST_SHARE, 10 * march.rtol * _SAFETY
        )
        lost = "an ode is ill-conditioned here: it lets errors grow until no digit is left"
        precision.doubt = precision.doubt or march.failure or lost * is_lost or march.doubt

    def element(position: int) -> Number:
        row, k = divmod(position, size)
        if row >= len(rows):
            return joined(dict.fromkeys(march.peaks, frame.job.number(math.nan)))

        def part(x: float, allowed: float) -> Any:
            if not precision:
                return x
            return precision.rounded(precision.convert(x).middle, _SAFETY * allowed)

        states, allowed = rows[row]
        return joined({p: part(float(x[k]), float(allowed[p][k])) for p, x in states.items()})

    shape = (*[len(times)] * node.has_rows, *node.state_shape)
    return Data.of_numbers("an ode", shape, element)
