"""Which runs of the dual numbers are made, until every entry has a verdict."""

import contextlib
import dataclasses
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..definition import Definition
from ..dual.definitions import Wanted
from ..dual.frames import Nudge
from ..dual.loops import TooManyTerms
from ..dual.walk import BeyondDoubles
from ..errors import CheckError, InputValueError, OutOfRangeError, UnsupportedError
from .entries import Entries, Tolerance, sample_of
from .report import Report
from .witness import DOUBLES, Method, Run, Witness

# The last two span the range of doubles, so that even 1 + 1e-308 keeps its small part.
_MPMATH = [Method(160), Method(1200), Method(2400, is_last=True)]
_WIDE = Method(1200, has_lanes=True, is_last=True)
_SAMPLES = [Method(DOUBLES.bits, sample=16), Method(2400, sample=16)]
# With more terms than this, mpmath would take longer than a few milliseconds.
_FEW_TERMS = 64
# With more than this, it would take longer than seconds.
_MANY_TERMS = 5000
# How many entries of each result are tried, where all of them would take too long.
_SAMPLE_SIZES = 8, 1

# Rounding in a kernel is excused only as far as these moves of the inputs change the true answer.
# They are 1,024 ULP, since a sound formula may lose that much more than its inputs force it to.
_NEARBY = 2.0**-42
_NUDGES = [Nudge(_NEARBY, 0), Nudge(-_NEARBY, 0), Nudge(_NEARBY, 1, moves_whole_numbers=True)]
# At a double root the change is the square of the move, so it takes half of the digits to show.
_AT_ROOTS = Nudge(2.0**-25, 2, moves_whole_numbers=True)

_CHAOTIC = "a recurrence is ill-conditioned here: its rounding errors grow until no digit is left"
_SOLVERS = (
    "An ode needs tighter tolerances, or a `max_step`, if its steps can miss a narrow feature, and "
    "is NaN once it has taken `max_steps`. "
)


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
    >>> compare(square, [np.array(3.0)], {}, [np.array(9.0)], 1e-9, 0).ok
    True
    """
    witness, tolerance = Witness(definition, point, lengths), Tolerance(rtol, atol)
    count = sum(math.prod(result.shape) for result in results)
    with np.errstate(all="ignore"):
        try:
            method, first, sample, caveat = _first_affordable(witness, results)
        except (UnsupportedError, TooManyTerms) as error:
            return Report(count, note=str(error).partition(". ")[0])
        if first.has_recurrence:
            # A kernel that runs the steps backwards may underflow first, and then scale that up.
            tolerance = Tolerance(rtol, atol, underflow=sys.float_info.min)
        every = [
            Entries(f"result {k}" if definition.is_tuple else "the result", *own, tolerance)
            for k, own in enumerate(zip(first.results, results, sample, strict=True))
        ]
        reason = ""
        try:
            _take(every, method, first)
            if first.is_approximate:
                reason = first.doubt or _CHAOTIC * first.is_chaotic
                may_blame = not (first.has_guessed or first.ambiguity)
                for entries in every:
                    entries.judge_within_radius(is_sure=not reason, may_blame=may_blame)
                reason = reason or first.ambiguity
            elif first.is_chaotic:
                reason = _CHAOTIC
                _settle_before_chaos(witness, every, method, first)
            else:
                _settle(witness, every, method, first)
        except (TooManyTerms, InputValueError, OutOfRangeError) as error:
            # The last two come from a subscript or limit that is right only as doubles round it.
            reason = str(error).partition(". ")[0]
        if any(np.isnan(x).any() for x in point):
            reason = "an input is NaN"
        if not caveat:
            return _verdict(every, count, reason and f" ({reason})", first.is_approximate)
        report = _verdict(every, sum(map(len, sample)), "", first.is_approximate)
        return dataclasses.replace(report, entries=count, note=caveat)


def _first_affordable(witness: Witness, results: Sequence[Any]) -> tuple[Method, Run, list, str]:
    """Return the first run, the sample of each result that it covers, and why it covers no more.

    A recurrence costs in proportion to the derivatives that it carries, so a few may be in reach.
    """
    try:
        return *_first(witness, None), [None] * len(results), ""
    except TooManyTerms as error:
        for size in _SAMPLE_SIZES:
            sample = [sample_of(result, size) for result in results]
            if any(len(own) < math.prod(r.shape) for own, r in zip(sample, results, strict=True)):
                with contextlib.suppress(TooManyTerms):
                    return *_first(witness, sample), sample, f"{error}, but for a sample of entries"
        raise


def _first(witness: Witness, wanted: Wanted) -> tuple[Method, Run]:
    try:
        return DOUBLES, witness.run(DOUBLES, wanted)
    except BeyondDoubles:
        try:
            return _WIDE, witness.run(_WIDE, wanted)
        except TooManyTerms as error:
            raise TooManyTerms(f"a constant is beyond doubles, and {error}") from None


def _settle(witness: Witness, every: list[Entries], method: Method, first: Run) -> None:
    """Raise the precision for as long as some entry is in doubt."""
    if first.terms > _FEW_TERMS:
        _judge(witness, every, method, first)
        _find_zeros(witness, every)
        last = _refine(witness, every, _WIDE) if method == DOUBLES else first
        if last and last.terms > _MANY_TERMS and _wanted(every):
            raise TooManyTerms
    for method in _MPMATH:
        _refine(witness, every, method)


def _settle_before_chaos(witness: Witness, every: list[Entries], method: Method, run: Run) -> None:
    """Judge what doubles still determine. More bits would only find what no kernel could."""
    if run.has_guessed or method != DOUBLES:
        for entries in every:
            entries.accept_agreement()
    else:
        _judge(witness, every, method, run)


def _wanted(every: list[Entries]) -> list[set[int]] | None:
    wanted = [entries.wanted(entries.in_doubt) for entries in every]
    return wanted if any(wanted) else None


def _take(every: list[Entries], method: Method, run: Run) -> None:
    for entries, result in zip(every, run.results, strict=True):
        entries.take(result, method)


def _refine(witness: Witness, every: list[Entries], method: Method) -> Run | None:
    if not (wanted := _wanted(every)):
        return None
    run = witness.run(method, wanted)
    _take(every, method, run)
    _judge(witness, every, method, run)
    return run


def _find_zeros(witness: Witness, every: list[Entries]) -> None:
    """Find the entries whose terms are each exactly zero, which lanes have too few bits to show."""
    wanted = [entries.wanted(entries.may_be_zero()) for entries in every]
    if any(wanted):
        # A part of a Sum may give a subscript or a limit that the whole does not.
        with contextlib.suppress(BeyondDoubles, TooManyTerms, InputValueError, OutOfRangeError):
            runs = [witness.run(method, wanted).results for method in _SAMPLES]
            for entries, *results in zip(every, *runs, strict=True):
                entries.take_zeros(*results)


def _judge(witness: Witness, every: list[Entries], method: Method, run: Run) -> None:
    if run.has_guessed and not method.is_last:
        return
    for entries in every:
        entries.judge()
        if method.is_last:
            entries.judge_infinities(run.has_guessed or method.has_lanes)
    for nudge in (*_NUDGES, _AT_ROOTS):
        needs = [entries.needs_nudge(only_at_roots=nudge is _AT_ROOTS) for entries in every]
        wanted = [entries.wanted(need) for entries, need in zip(every, needs, strict=True)]
        if not any(wanted):
            continue
        try:
            moved = witness.run(method, wanted, nudge)
        except (InputValueError, OutOfRangeError, UnsupportedError):
            continue  # it moved a subscript or a limit
        for entries, need, result in zip(every, needs, moved.results, strict=True):
            entries.take_nudged(need, result, moved.has_guessed and not method.is_last)
            entries.judge()
    for entries in every:
        entries.judge(is_nudged=True)


def _verdict(every: list[Entries], count: int, caveat: str, has_solver: bool) -> Report:
    faults = [(entries, *entries.faults()) for entries in every]
    if wrong := sum(len(at) for _, at, _ in faults):
        worst, at, errors = max(faults, key=lambda fault: fault[2].max(initial=-1))
        raise CheckError(
            f"{worst.describe(at[errors.argmax()])}. It is the worst of {wrong:,} beyond "
            f"rtol={worst.tolerance.rtol:g}, atol={worst.tolerance.atol:g}. {_SOLVERS * has_solver}"
            "If the formula cancels "
            "or overflows in doubles at this point, rearrange it or loosen the tolerances; "
            "otherwise please report this as a fault in symad."
        )
    notes = (e.describe(int(e.in_doubt.argmax())) + caveat for e in every if e.in_doubt.any())
    return Report(
        entries=count,
        verified=count - sum(int(entries.in_doubt.sum()) for entries in every),
        max_error=max((entries.max_error() for entries in every), default=0.0),
        refined=sum(entries.refined() for entries in every),
        note=next(notes, ""),
    )
