"""The solution of `symad.implicit`."""

import math
from collections.abc import Sequence

import numpy as np

from ...constructs.equations import Roots
from ...definition import is_complex
from .. import number
from ..balls import DOUBLE_BITS, Precision
from ..data import Data
from ..frames import Frame, Task, run
from ..kinks import undefined
from ..lanes import Diverged
from ..loops import TooManyTerms
from ..primals import Number
from ..solving.curves import Curves, double
from ..solving.newton import Residuals, with_tangents
from ..solving.search import Found, bisected, by_signs, damped, numbers_in, quickly
from ..walk import evaluates, scalar, values

_SEARCH_COST = 2000  # counted in operations on balls


def _residuals(node: Roots, frame: Frame) -> Residuals:
    def at(point: Sequence[Number]) -> list[Number]:
        inner = frame.child(dict(zip(node.unknowns, point, strict=True)))
        return run(values(node.residuals, inner, scalar))

    return at


def _on_lanes(root: np.ndarray, is_root: np.ndarray) -> Found:
    if not is_root.all():
        raise Diverged(is_root if is_root.any() else None)
    return Found(root, False)


def _near(node: Roots, frame: Frame, curves: Curves, starts: list) -> Found:
    residuals = _residuals(node, curves.frame)
    found = [*starts, *residuals(starts)]
    has_complex = any(map(is_complex, node.unknowns)) or any(map(number.is_complex, found))
    shape = (frame.lanes, len(starts)) if frame.lanes else (len(starts),)
    start = np.zeros(shape, complex if has_complex else float)
    for k, own in enumerate(starts):
        start[..., k] = own
    root, is_sure = quickly(residuals, start)
    if is_sure.all():
        return Found(root, True)
    if frame.lanes:
        return _on_lanes(*damped(residuals, start))
    if not has_complex and len(starts) == 1:
        return _within(node, curves, starts[0], -math.inf, math.inf)
    # A start may be a point of symmetry, where the Jacobian is singular.
    shift = np.arange(1, len(starts) + 1) * (0.1 + 0.3j if has_complex else 0.1)
    for own in (start, start + shift):
        root, is_root = damped(residuals, own)
        if is_root:
            return Found(root, False)
    return Found(None, False)


def _within(node: Roots, curves: Curves, start: float, low: float, high: float) -> Found:
    if math.isnan(start) or not low <= high:
        return Found(None, False)
    found = by_signs(curves, node.residuals[0], start, low, high)
    if found.roots is not None:
        return found
    root, is_root = damped(_residuals(node, curves.frame), np.array([start]))
    return Found(root if is_root and low <= root[0] <= high else None, False)


def _search(node: Roots, frame: Frame, starts: list, bracket: list) -> Found:
    curves = Curves(node.unknowns[0], frame)
    if not bracket:
        return _near(node, frame, curves, starts)
    if frame.lanes:
        ends = (np.zeros(frame.lanes) + np.asarray(end) for end in bracket)
        return _on_lanes(*bisected(_residuals(node, curves.frame), *ends))
    low, high = sorted(bracket)
    middle = np.nan_to_num((low + high) / 2, posinf=1, neginf=-1)
    return _within(node, curves, float(np.clip([*starts, middle][0], low, high)), low, high)


@evaluates(Roots)
def _roots(node: Roots, frame: Frame) -> Task:
    job, residuals = frame.job, _residuals(node, frame)
    starts = list(map(double, (yield values(node.starts, frame, scalar))))
    bracket = list(map(double, (yield values(node.bracket, frame, scalar))))
    with np.errstate(all="ignore"):
        found = _search(node, frame, starts, bracket)
    precision = job.context if type(job.context) is Precision else None
    if precision:
        precision.operations += _SEARCH_COST
        if precision.operations > job.most_operations:
            raise TooManyTerms("there are too many implicit equations for dual numbers")
    if found.roots is None:
        nowhere = number.total(residuals([job.number(math.nan)] * len(node.unknowns)))
        roots = [undefined(nowhere)] * len(node.unknowns)
    else:
        bits = precision.bits if precision else getattr(job.context, "prec", DOUBLE_BITS)
        roots = with_tangents(residuals, [*map(job.number, numbers_in(found.roots))], bits)
    if precision and not found.is_only:
        precision.is_approximate = True
        if found.roots is None:
            precision.doubt = precision.doubt or "the witness finds no root of an implicit equation"
        precision.ambiguity = "an implicit equation may have several roots"
    return Data.of_numbers("the solution", node.shape, roots.__getitem__, frame.lanes)
