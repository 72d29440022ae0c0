"""Runs of a definition on dual numbers whose parts are balls, at a chosen precision."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..definition import Argument, Definition, is_complex
from ..dual import definitions, primals
from ..dual.balls import DOUBLE_BITS, Precision, is_short
from ..dual.data import Data
from ..dual.definitions import DualResult, Point, Wanted
from ..dual.frames import Job, Nudge, run

# mpmath takes the terms of a Sum one by one, a thousand times slower than lanes do.
_MOST_PRECISE_TERMS = 20_000
# A recurrence has no lanes. These many operations on balls take about a quarter of a minute.
_MOST_OPERATIONS, _MOST_PRECISE_OPERATIONS = 6_000_000, 1_000_000


@dataclass(frozen=True)
class Method:
    """How a run computes."""

    bits: int
    has_lanes: bool = False  # above 53 bits, lanes are wide ones, which have about 100
    is_last: bool = False  # no run of its kind has more bits, so its choice of a branch stands
    sample: int | None = None  # how many terms stand for a whole Sum; None for all of them


DOUBLES = Method(DOUBLE_BITS, has_lanes=True)


@dataclass(frozen=True)
class Run:
    results: list[DualResult]
    has_guessed: bool  # whether it took a branch that more bits might not take
    terms: int  # how many terms, elements and steps its loops have
    has_recurrence: bool
    is_chaotic: bool  # whether a recurrence lost all its digits
    is_approximate: bool  # whether its radii are what the tolerances of a solver allow
    doubt: str  # why they may not hold
    ambiguity: str  # why a kernel could be right with quite another value


@dataclass(frozen=True)
class Witness:
    """A definition and one point of it."""

    definition: Definition
    point: Sequence[np.ndarray]
    lengths: Mapping[Any, int]

    def run(self, method: Method, wanted: Wanted = None, nudge: Nudge | None = None) -> Run:
        context = None if method.bits == DOUBLE_BITS else primals.private_context(method.bits)
        slack = 8 * abs(nudge.size) if nudge and nudge.moves_whole_numbers else 0.0
        precision = Precision(context, method.has_lanes, slack)
        job = Job(precision, definitions.call, sample=method.sample, nudge=nudge)
        job.single_terms_left = math.inf if context is None else _MOST_PRECISE_TERMS
        job.most_operations = _MOST_OPERATIONS if context is None else _MOST_PRECISE_OPERATIONS
        pairs = enumerate(zip(self.definition.arguments, self.point, strict=True))
        operands = [_operand(a, _moved(a, x, k, nudge), precision) for k, (a, x) in pairs]
        point = Point(job, operands, self.lengths)
        results = run(definitions.results(self.definition, point, wanted))
        traits = job.has_recurrence, precision.is_chaotic, precision.is_approximate, precision.doubt
        return Run(results, precision.has_guessed, job.terms, *traits, precision.ambiguity)


def _moved(argument: Argument, array: np.ndarray, place: int, nudge: Nudge | None) -> np.ndarray:
    if nudge is None or not np.size(array):
        return array
    moved = array * (1 + nudge.shares(place, np.shape(array)))
    if np.iscomplexobj(array):
        moved = moved.real + 1j * np.imag(array) * (1 + nudge.shares(~place, np.shape(array)))
    if argument.array is not None:
        return moved if nudge.moves_whole_numbers or not is_short(array) else array
    is_fixed = [
        variable.is_integer or (not nudge.moves_whole_numbers and is_short(x))
        for variable, x in zip(argument.variables, np.ravel(array).tolist(), strict=True)
    ]
    return np.where(np.array(is_fixed, bool), np.ravel(array), np.ravel(moved))


def _operand(argument: Argument, array: np.ndarray, precision: Precision) -> Any:
    if argument.array is not None:
        return Data.of_array(argument.name, np.asarray(array), precision)
    operand = []
    for variable, x in zip(argument.variables, np.ravel(array).tolist(), strict=True):
        ball = precision.convert(complex(x) if is_complex(variable) else x.real)
        # The radius in doubles also measures what a kernel may lose, which starts at the inputs.
        if precision.context is None and x and not variable.is_integer:
            ball = precision.rounded(ball.middle, 0.0)
        operand.append(ball)
    return operand
