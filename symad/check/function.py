"""Run a Function at a point or a batch of them, and compare each with dual numbers."""

from numbers import Real
from typing import Any

import numpy as np

from ..calling.signature import bind
from ..errors import InputValueError
from ..function import Function
from .comparison import compare
from .report import Report


def check(
    function: Function, point: tuple, named: dict[str, Any], rtol: float, atol: float
) -> Report:
    arguments, caller = function.definition.arguments, function.caller
    args = list(bind(arguments, point, named))
    if not all(isinstance(bound, Real) and bound >= 0 for bound in (rtol, atol)):
        raise InputValueError(f"rtol and atol are numbers from 0 up, not {rtol!r} and {atol!r}.")
    arrays = dict(zip(caller.data_ports, caller.read_arrays(args), strict=True))
    lengths, _ = caller.lengths.resolve(tuple(array.shape for array in arrays.values()))
    values, batch = caller.read_values([0 if k in arrays else a for k, a in enumerate(args)])
    # Checked in the way that they were asked for: a batch runs the SIMD kernel.
    found = function.compile()(*args) if batch else function(*args)
    results = found if function.definition.is_tuple else [found]
    reports = []
    for where in np.ndindex(batch):
        at = [
            np.asarray(arrays[k], np.result_type(arrays[k], float))
            if k in arrays
            else v.point(batch, where)
            for k, v in enumerate(values)
        ]
        got = [r if hasattr(r, "tocsc") else np.asarray(r)[(..., *where)] for r in results]
        reports.append(compare(function.definition, at, lengths, got, rtol, atol))
    return Report.merge(reports)
