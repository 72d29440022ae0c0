"""Doubles first, then mpmath at rising precision for the entries that are still in doubt."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..definition import Argument, Definition, is_complex
from ..dual import definitions, primals
from ..dual.data import Data
from ..dual.definitions import DualResult, Point, Wanted
from ..dual.frames import Job, run
from ..dual.loops import TooManyTerms
from ..dual.walk import BeyondDoubles
from ..errors import CheckError, UnsupportedError
from .entries import Entries, Tolerance
from .report import Report

# The last two span the range of doubles, so that even 1 + 1e-308 keeps its small part.
_PRECISIONS = (160, 1200, 2400)
# mpmath takes the terms of a Sum one by one, a thousand times slower than doubles do.
_MOST_PRECISE_TERMS = 50_000
_TOO_LONG = "the sums are too long for mpmath"


def compare(
    definition: Definition,
    point: Sequence[np.ndarray],
    lengths: Mapping[Any, int],
    results: Sequence[Any],
    rtol: float,
    atol: float,
) -> Report:
    """Compare a kernel's `results` at one `point` with dual numbers, or raise CheckError.

    `point` has an array for each argument, and `lengths` the symbols in data arrays' shapes.

    >>> import numpy as np, sympy
    >>> from symad.definition import Argument, Model, Output
    >>> x = sympy.Symbol("x")
    >>> square = Model((Argument("x", (), (x,)),), (), (Output((), (x**2,)),), False)
    >>> compare(square, [np.array(3.0)], {}, [np.array(9.0)], 1e-9, 1e-12).ok
    True
    """

    def solve(bits: int | None, wanted: Wanted = None) -> list[DualResult]:
        context = primals.private_context(bits) if bits else None
        job = Job(context, definitions.call, _MOST_PRECISE_TERMS if bits else math.inf)
        operands = [_operand(a, x, job) for a, x in zip(definition.arguments, point, strict=True)]
        return run(definitions.results(definition, Point(job, operands, lengths), wanted))

    count, tolerance = sum(math.prod(result.shape) for result in results), Tolerance(rtol, atol)
    with np.errstate(all="ignore"):
        try:
            first = _first(solve)
        except UnsupportedError as error:
            return Report(count, note=str(error).partition(". ")[0])
        except TooManyTerms:
            return Report(count, note=f"a constant is beyond doubles, and {_TOO_LONG}")
        every = [
            Entries(f"result {k}" if definition.is_tuple else "the result", *pair, tolerance)
            for k, pair in enumerate(zip(first, results, strict=True))
        ]
        try:
            _refine(every, solve)
        except TooManyTerms:
            return _verdict(every, count, f" (in doubles, as {_TOO_LONG})")
        return _verdict(every, count, "")


def _operand(argument: Argument, array: np.ndarray, job: Job) -> Any:
    if argument.array is not None:
        return Data.of_array(argument.name, np.asarray(array), job.context)
    pairs = zip(argument.variables, np.ravel(array).tolist(), strict=True)
    return [job.number(complex(x) if is_complex(v) else x.real) for v, x in pairs]


def _first(solve: Callable[..., list[DualResult]]) -> list[DualResult]:
    try:
        return solve(None)
    except BeyondDoubles:
        return solve(_PRECISIONS[0])


def _refine(every: list[Entries], solve: Callable[..., list[DualResult]]) -> None:
    for bits in _PRECISIONS:
        wanted = [entries.wanted() for entries in every]
        if any(wanted):
            for entries, precise in zip(every, solve(bits, wanted), strict=True):
                entries.refine(precise)


def _verdict(every: list[Entries], count: int, caveat: str) -> Report:
    faults = [(entries, *entries.faults()) for entries in every]
    if wrong := sum(len(at) for _, at, _ in faults):
        worst, at, excess = max(faults, key=lambda fault: fault[2].max(initial=0))
        raise CheckError(
            f"{worst.describe(at[excess.argmax()])}{caveat}. It is the worst of {wrong:,} beyond "
            f"rtol={worst.tolerance.rtol:g}, atol={worst.tolerance.atol:g}. If the formula cancels "
            "or overflows in doubles at this point, rearrange it or loosen the tolerances; "
            "otherwise please report this as a fault in symad."
        )
    errors = (e.errors()[~e.in_doubt & np.isfinite(e.duals)].max(initial=0) for e in every)
    notes = (e.describe(int(e.in_doubt.argmax())) + caveat for e in every if e.in_doubt.any())
    return Report(
        entries=count,
        verified=count - sum(int(entries.in_doubt.sum()) for entries in every),
        max_error=float(max(errors, default=0)),
        refined=sum(entries.refined for entries in every),
        note=next(notes, ""),
    )
