"""Where to cut an integral: at its switches, which move, and at peaks and fronts that may hide."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sympy

from ...calls import CallEntry
from ...constructs.tables import Interpolation, Spline
from ...trees import is_enclosed, open_args, postorder
from ..frames import Frame, run
from ..loops import TooManyTerms
from ..number import is_complex
from ..odes.switches import ZERO, Switch, own_switches, switches_of
from ..primals import Number
from ..walk import scalar, value
from .curves import Curves, double, grid, is_costly, narrowed
from .newton import with_tangents

_MOST_BREAKS, _MOST_LANDMARKS, _MOST_TERMS = 600, 8, 200
_TOO_MANY = "an integrand has too many switches for dual numbers"


def _opened(body: sympy.Expr, curves: Curves) -> Iterator[sympy.Expr]:
    """Yield a body, and what its Sums and Integrals have at each index or at their limits."""
    yield body
    x, tree = curves.variable, curves.frame.tree

    def children(node: sympy.Basic) -> Sequence[sympy.Basic]:
        return () if isinstance(node, sympy.Sum | sympy.Integral) else open_args(node)

    for node in postorder([body], children):
        if isinstance(node, sympy.Sum | sympy.Integral) and tree.uses(node, x):
            *inner, (variable, *places) = node.limits
            if isinstance(node, sympy.Sum) and not any(tree.uses(end, x) for end in places):
                first, last = (int(curves.outside(end)) for end in places)
                places = list(map(sympy.Integer, range(first, min(last + 1, first + _MOST_TERMS))))
            own = node.func(node.function, *inner) if inner else node.function
            for place in places if switches_of([own], [x], tree) != ([], False) else ():
                yield from _opened(own.subs(variable, place), curves)


def _landmarks(body: sympy.Expr, curves: Curves) -> list[Switch]:
    nodes = postorder([body], lambda n: () if hasattr(n, "bound_symbols") else open_args(n))
    operands = (node.args[0] for node in nodes if node.is_Pow or isinstance(node, sympy.Function))
    moving = (own for own in operands if curves.frame.tree.uses(own, curves.variable))
    kept = (own for own in moving if isinstance(own, sympy.Expr) and not is_costly(own))
    return [Switch(own, ZERO) for own in dict.fromkeys(kept)]


def _poles(body: sympy.Expr, curves: Curves) -> list[Switch]:
    """Return what is squared under a root or a logarithm, or divides in an arc tangent."""
    found = []
    for node in postorder([body], lambda n: () if hasattr(n, "bound_symbols") else open_args(n)):
        is_root = isinstance(node, sympy.log) or (node.is_Pow and not node.exp.is_Integer)
        for factor in (
            sympy.Mul.make_args(node.args[0]) if is_root or isinstance(node, sympy.atan) else ()
        ):
            if factor.is_Pow and (factor.exp.is_even if is_root else factor.exp.is_negative):
                found.append(factor.base)
    return [Switch(own, ZERO) for own in found if curves.frame.tree.uses(own, curves.variable)]


def _cuts(body: sympy.Expr, curves: Curves, place: float) -> list[Switch]:
    """Return the imaginary part of each complex operand of a root or a logarithm."""
    nodes = postorder([body], lambda n: () if hasattr(n, "bound_symbols") else open_args(n))
    operands = (
        node.args[0]
        for node in nodes
        if isinstance(node, sympy.log | sympy.arg) or (node.is_Pow and not node.exp.is_Integer)
    )
    there = curves.frame.child({curves.variable: place})
    moving = (own for own in operands if curves.frame.tree.uses(own, curves.variable))
    kept = (own for own in moving if not is_costly(own) and is_complex(run(scalar(own, there))))
    return [Switch(sympy.im(own, evaluate=False), ZERO) for own in kept]


def _crossings(switch: Switch, curves: Curves, places: np.ndarray, most: int) -> list[tuple]:
    """Return the place and the threshold of each crossing, or raise if there are too many."""

    def sides(x: np.ndarray) -> np.ndarray:
        own = curves.along(switch.argument, x)
        return np.where(
            np.isnan(own),
            -np.inf,
            switch.sides(own, curves)
            if switch.thresholds is not ZERO
            else np.where(own < 0, -1, 1),
        )

    found: list[tuple] = []
    first, last = places[:-1], places[1:]
    while len(at := np.flatnonzero((before := sides(first)) != sides(last))):
        if len(found) + len(at) > most:
            raise TooManyTerms(_TOO_MANY)
        before, last = before[at], last[at]
        inside, first = narrowed(lambda x, before=before: sides(x) == before, first[at], last)  # type: ignore[misc]
        for x, y, old, new in zip(
            inside.tolist(), first.tolist(), before, sides(first), strict=True
        ):
            is_defined = math.isfinite(old + new)
            found.append((y if new > old else x, (old, new > old) if is_defined else None))
    return found


def breaks_in(
    body: sympy.Expr, variable: sympy.Basic, low: float, high: float, frame: Frame
) -> tuple[list[Number], bool]:
    """Return the places in order, and whether there may be switches besides."""
    curves = Curves(variable, frame)
    bodies = list(_opened(body, curves))
    switches = [
        switch for own in bodies for switch in switches_of([own], [variable], frame.tree)[0]
    ]
    may_hide = any(_may_hide(own, variable, frame) for own in bodies)
    if not low < high:
        return [], may_hide or bool(switches)
    switches += _poles(body, curves) + _cuts(body, curves, float(np.clip(0.7, low, high)))
    marks = _landmarks(body, curves) if frame.job.integrals == 1 else []
    if not switches and not marks:
        return [], may_hide
    count = 32 if any(is_costly(switch.argument) for switch in switches) else 2048
    places = grid(low, high, float(np.clip(0, low, high)), count)
    places = places[np.abs(places) < 1e100]
    found: dict[float, Number] = {}
    for switch in marks:
        try:
            own = _crossings(switch, curves, places, _MOST_LANDMARKS)
        except TooManyTerms:
            continue
        found |= {x: frame.job.number(x) for x, _ in own}
    moving: list[tuple[float, Number]] = []
    for switch in switches:
        own = _crossings(switch, curves, places, _MOST_BREAKS - len(moving))
        moving += [(x, _moving(switch, variable, x, how, frame)) for x, how in own]
        # An outer switch may lie close on either side of an inner one.
        places = np.union1d(places, [y for x, _ in own for y in np.nextafter(x, [-np.inf, np.inf])])
        places = places[(low <= places) & (places <= high)]

    def is_apart(x: float, others: Sequence[float]) -> bool:
        return all(abs(x - y) > abs(x) * 2.0**-30 + 1e-200 for y in others)

    kept: dict[float, Number] = {}
    for x, place in [*moving, *found.items()]:
        if low < x < high and is_apart(x, [low, high, *kept]):
            kept[x] = place
        elif x not in found or place is not found[x]:
            # Which of two switches at one place moves which jump is more than this can tell.
            may_hide |= type(place) is not type(frame.job.number(x))
    return [kept[x] for x in sorted(kept)], may_hide


def _may_hide(body: sympy.Expr, variable: sympy.Basic, frame: Frame) -> bool:
    """A call or a construct may have switches that no tree here shows. Sums have been opened."""
    nodes = postorder([body], lambda n: () if isinstance(n, sympy.Sum) else open_args(n))
    closed = [n for n in nodes if not isinstance(n, sympy.Sum) and frame.tree.uses(n, variable)]
    inside = postorder(n for n in closed if is_enclosed(n) or hasattr(n, "bound_symbols"))
    is_table = (Interpolation, Spline)
    return any(isinstance(n, CallEntry) for n in closed) or any(
        getattr(getattr(n, "table", None), "ends", "") == "periodic"
        or (any(own_switches(n)) and not (isinstance(n, is_table) and n in closed))
        for n in inside
    )


def _moving(switch: Switch, variable: sympy.Basic, x: float, how: Any, frame: Frame) -> Number:
    """Return the place of a crossing with its tangents."""
    if how is None:
        return frame.job.number(x)

    class Duals:
        def outside(self, tree: sympy.Basic) -> Any:
            return run(value(tree, frame))

    threshold = switch.ahead(how[0], how[1], Duals())

    def residual(point: Sequence[Number]) -> list[Number]:
        return [run(scalar(switch.argument, frame.child({variable: point[0]}))) - threshold]

    (place,) = with_tangents(residual, [frame.job.number(x)], 26)
    # An argument that jumps over its threshold does so at a switch within it.
    return place if abs(double(place) - x) <= abs(x) * 2.0**-30 + 1e-15 else frame.job.number(x)
