"""Doubles first, then mpmath at rising precision for the entries that are still in doubt."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..definition import Argument, Definition, is_complex
from ..dual import definitions, plain
from ..dual.data import Data
from ..dual.definitions import Point, Result, Wanted
from ..dual.frames import Job, run
from ..dual.loops import TooManyTerms
from ..dual.walk import BeyondDoubles
from ..errors import CheckError, UnsupportedError
from .report import Report

# The last two span the range of doubles, so that even 1 + 1e-308 keeps its small part.
_PRECISIONS = (160, 1200, 2400)
# mpmath takes the terms of a Sum one by one, a thousand times slower than doubles do.
_MOST_PRECISE_TERMS = 50_000


@dataclass
class _Entries:
    """The entries of one result that the kernel or the duals hold to be non-zero."""

    label: str
    result: Result
    positions: np.ndarray
    kernel: np.ndarray
    duals: np.ndarray  # the best value so far
    in_doubt: np.ndarray
    is_settled: np.ndarray  # whether `duals` can be trusted against the kernel

    def describe(self, k: int) -> str:
        position = int(self.positions[k])
        index = list(map(int, np.unravel_index(position, self.result.shape)))
        by = []
        for axis in reversed(self.result.axes):
            position, along = divmod(position, axis.length)
            by.insert(0, axis.name(along))
        place = f"entry {index} of {self.label}" if index else self.label
        return f"{place} ({'the derivative ' + ', then '.join(by) if by else 'the value'})"

    def values(self, k: int) -> str:
        kernel, duals = (
            x if x.imag else x.real for x in map(complex, (self.kernel[k], self.duals[k]))
        )
        return f"the kernel gives {kernel!r} and dual numbers give {duals!r}"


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

    def solve(bits: int | None, wanted: Wanted = None) -> list[Result]:
        job = Job(plain.private_context(bits), _MOST_PRECISE_TERMS) if bits else Job(None)
        operands = [_operand(a, x, job) for a, x in zip(definition.arguments, point, strict=True)]
        return run(definitions.results(definition, Point(job, operands, lengths), wanted))

    def agree(kernel: np.ndarray, duals: np.ndarray) -> np.ndarray:
        return np.isfinite(duals) & (abs(kernel - duals) <= atol + rtol * abs(duals))

    count = sum(math.prod(result.shape) for result in results)
    with np.errstate(all="ignore"):
        try:
            try:
                first = solve(None)
            except BeyondDoubles:
                first = solve(_PRECISIONS[0])
        except UnsupportedError as error:
            return Report(count, note=str(error).partition(". ")[0])
        except TooManyTerms:
            return Report(count, note="a constant needs mpmath, for which the sums are too long")
        labels = [f"result {k}" if definition.is_tuple else "the result" for k in range(len(first))]
        every = [_pair(*items) for items in zip(labels, first, results, strict=True)]
        for entries in every:
            entries.in_doubt = ~agree(entries.kernel, entries.duals)
        refined, advice = 0, ""
        for bits in _PRECISIONS:
            wanted = [set(entries.positions[entries.in_doubt].tolist()) for entries in every]
            if not any(wanted):
                break
            try:
                precise = solve(bits, wanted)
            except TooManyTerms:
                advice = " The sums are too long for mpmath, so the duals too are in doubles."
                break
            for entries, result in zip(every, precise, strict=True):
                at = np.flatnonzero(entries.in_doubt)
                kernel, before = entries.kernel[at], entries.duals[at]
                duals = _gather(result, entries.positions[at])
                # mpmath has no signed zero, so at a pole it is doubles that know the sign.
                duals = np.where(
                    _same_infinity(kernel, before) & ~np.isfinite(duals), before, duals
                )
                is_right = agree(kernel, duals) | _same_infinity(kernel, duals)
                moved = abs(duals - before)
                entries.is_settled[at] = (duals == before) | ~(moved > abs(kernel - duals) / 100)
                entries.duals[at], entries.in_doubt[at] = duals, ~is_right
                refined += int(is_right.sum())
        _raise_for_worst(every, rtol, atol, advice)
        return _report(every, count, refined)


def _operand(argument: Argument, array: np.ndarray, job: Job) -> Any:
    if argument.array is not None:
        return Data.of_array(argument.name, np.asarray(array), job.context)
    pairs = zip(argument.variables, np.ravel(array).tolist(), strict=True)
    return [job.number(complex(x) if is_complex(v) else x.real) for v, x in pairs]


def _pair(label: str, result: Result, kernel: Any) -> _Entries:
    if kernel.shape != result.shape:
        raise CheckError(
            f"{label} has shape {kernel.shape} from the kernel and {result.shape} from dual "
            "numbers. This is a fault in symad: please report it."
        )
    if hasattr(kernel, "tocoo"):
        stored = kernel.tocoo()
        own, values = stored.row.astype(np.int64) * kernel.shape[1] + stored.col, stored.data
    else:
        own = np.flatnonzero(kernel)
        values = np.ravel(kernel)[own]
    positions = np.union1d(own, np.fromiter(result.entries, np.int64, len(result.entries)))
    spread = np.zeros(len(positions), complex)
    np.add.at(spread, np.searchsorted(positions, own), values)
    flags = np.ones((2, len(positions)), bool)
    return _Entries(label, result, positions, spread, _gather(result, positions), *flags)


def _gather(result: Result, positions: np.ndarray) -> np.ndarray:
    return np.array([complex(result.entries.get(i, 0)) for i in positions.tolist()], complex)


def _same_infinity(kernel: np.ndarray, duals: np.ndarray) -> np.ndarray:
    return np.isinf(duals) & (kernel == duals)


def _error(entries: _Entries, floor: float) -> np.ndarray:
    return abs(entries.kernel - entries.duals) / np.maximum(abs(entries.duals), floor)


def _raise_for_worst(every: list[_Entries], rtol: float, atol: float, advice: str) -> None:
    faults = []
    for entries in every:
        # A kernel may give NaN for an infinity: it promises nothing there.
        gives = np.isfinite(entries.duals) | (~np.isnan(entries.duals) & ~np.isnan(entries.kernel))
        at = np.flatnonzero(entries.in_doubt & entries.is_settled & gives)
        excess = abs(entries.kernel - entries.duals)[at] / (atol + rtol * abs(entries.duals[at]))
        excess[np.isnan(excess)] = np.inf
        if len(at):
            faults.append((excess.max(), len(at), entries, at[excess.argmax()]))
    if faults:
        _, _, entries, k = max(faults, key=lambda fault: fault[0])
        raise CheckError(
            f"at {entries.describe(k)}, {entries.values(k)}. It is the worst of "
            f"{sum(fault[1] for fault in faults):,} beyond rtol={rtol:g}, atol={atol:g}.{advice} "
            "If the formula cancels or overflows in doubles at this point, rearrange it or loosen "
            "the tolerances; otherwise please report this as a fault in symad."
        )


def _report(every: list[_Entries], count: int, refined: int) -> Report:
    note, largest = "", 0.0
    for entries in every:
        errors = _error(entries, 1)[~entries.in_doubt & np.isfinite(entries.duals)]
        largest = max(largest, float(errors.max(initial=0)))
        if entries.in_doubt.any() and not note:
            k = int(entries.in_doubt.argmax())
            note = f"at {entries.describe(k)}, {entries.values(k)}"
    unverified = sum(int(entries.in_doubt.sum()) for entries in every)
    return Report(count, count - unverified, largest, refined, note)
