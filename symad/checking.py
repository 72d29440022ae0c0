"""Run a Function at a point or a batch of them, and compare each with dual numbers."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .calling.caller import Caller
from .check import Report, compare
from .definition import Definition
from .errors import InputValueError


def check(
    definition: Definition,
    caller: Caller,
    function: Callable[..., Any],
    args: Sequence[Any],
    rtol: float,
    atol: float,
) -> Report:
    if not all(isinstance(bound, Real) and bound >= 0 for bound in (rtol, atol)):
        raise InputValueError(f"rtol and atol are numbers from 0 up, not {rtol!r} and {atol!r}.")
    values, arrays, batch = caller.read(args)
    lengths = caller.lengths.resolve(tuple(array.shape for array in arrays))
    data = {
        k: np.asarray(a, np.result_type(a, float))
        for k, a in zip(caller.data_ports, arrays, strict=True)
    }
    if batch:  # checked in the way that they were asked for, by the SIMD kernel
        caller.executable(arrays).optimise()
    results = function(*args) if definition.is_tuple else [function(*args)]
    reports = []
    for where in np.ndindex(batch):
        at = [data[k] if k in data else v.point(batch, where) for k, v in enumerate(values)]
        got = [r if hasattr(r, "tocsc") else np.asarray(r)[(..., *where)] for r in results]
        reports.append(compare(definition, at, lengths, got, rtol, atol))
    return Report.merge(reports)
