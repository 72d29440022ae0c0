"""The values of `symad.interp` and `symad.spline`, and the search for a point among knots."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...constructs.tables import Interpolation, Rank, Spline, Table, disorder_in
from ...errors import InputTypeError, InputValueError
from .. import kinks, primals
from ..calculus import seed, slope
from ..data import Data, Index
from ..frames import Frame, Job, Task
from ..lanes import Lanes
from ..loops import each_term
from ..number import constant, divide, is_complex, multiply, primal, total, with_primal
from ..primals import Number
from ..rules import Formula, is_nan, rule
from ..tags import Scope
from ..walk import evaluates, scalar, value, values

Column = Callable[[Any], Number]  # a knot, value or coefficient by its position, or lanes of them


def _column(data: Data) -> Column:
    return lambda k: data.fetch((k,))


def _leading(holds: Callable[[Any], Any], count: int) -> Any:
    """Return how many of `count` positions come before the first where `holds` fails.

    This bisection has no branch, so lanes stay together.
    """
    passed = 0
    while count:
        half = (count + 1) // 2
        mask = holds(passed + half - 1)
        passed = passed + half * (mask if np.ndim(mask) else bool(mask))
        count -= half
    return passed


def _ranks(x: Number, knot: Column, count: int) -> tuple[Any, Any]:
    """Return how many knots are below `x`, and how many are not above it."""
    if is_complex(x := primal(x)):
        raise InputTypeError("a table takes real numbers only. Apply it to `re(...)`.")
    not_above = _leading(lambda k: primal(knot(k)) <= x, count)
    if not_above > 0 and primal(knot(not_above - 1)) == x:
        return _leading(lambda k: primal(knot(k)) < x, count), not_above
    return not_above, not_above


def _checked_knots(node: Any, frame: Frame) -> Task:
    """Return an array of knots, whose order is tested once however often it is searched."""
    knots, frame = (yield value(node, frame)), frame.home(node)
    if len(knots.shape) != 1:
        raise InputValueError(f"interp needs one axis in its knots, not the shape {knots.shape}.")
    # A nudge may put equal knots out of order.
    if id(knots) not in frame.known and not frame.job.nudge:

        def in_order(offset: Any, lanes: int = 0) -> Task:
            yield from ()
            k = offset.astype(np.int64) if lanes else offset
            if not primal(knots.fetch((k - (k > 0),))) <= primal(knots.fetch((k,))):
                every = (primals.convert(primal(knots.at(j)), None) for j in range(knots.size))
                numbers = np.array([np.ravel(x)[0] for x in every])
                raise InputValueError(disorder_in(numbers, getattr(node, "name", "xs")))
            return []

        yield each_term(in_order, range(knots.size), frame)
        frame.known[id(knots)] = knots, None
    return knots


@evaluates(Rank)
def _rank(node: Rank, frame: Frame) -> Task:
    x, knots = (
        (yield scalar(node.outside[0], frame)),
        (yield _checked_knots(node.outside[1], frame)),
    )
    if is_nan(x):
        return primal(x)
    rank = _ranks(x, _column(knots), knots.size)[1]
    return frame.job.number(rank.astype(float) if isinstance(rank, Lanes) else rank)


@evaluates(Interpolation)
def _interpolation(node: Interpolation, frame: Frame) -> Task:
    x, ys = yield values(node.outside[::2], frame, scalar)
    xs = yield _checked_knots(node.outside[1], frame)
    if xs.shape != ys.shape or not xs.size:
        raise InputValueError(
            f"interp needs as many values as knots, and at least one, but xs has the shape "
            f"{xs.shape} and ys has {ys.shape}."
        )
    return _interpolated(x, _column(xs), _column(ys), xs.size)


def _interpolated(x: Number, knot: Column, height: Column, count: int) -> Number:
    if is_nan(x):
        return kinks.undefined(total([x, knot(0), height(0)]))

    def rise(piece: Any, end: Any) -> Number:
        """Return how far the line from knot `piece` to the next is above its point at `end`."""
        steepness = divide(height(piece + 1) - height(piece), knot(piece + 1) - knot(piece))
        return multiply(steepness, x - knot(end))

    below, not_above = _ranks(x, knot, count)
    if not_above == 0:
        return height(0)
    last = not_above - 1
    if below < not_above:  # At a knot, each side gives half of the derivatives.
        sides = [rise(below - 1, below)] if below > 0 else []
        sides += [rise(last, last)] if not_above < count else []
        y = height(last)
        return with_primal(total([y, *(side / 2 for side in sides)]), primal(y))
    if not_above == count:
        return height(last)
    # Like NumPy, this tries the other end where one is infinite, and then a level line.
    for end in (last, not_above):
        if not is_nan(y := height(end) + rise(last, end)):
            return y
    return height(last) if primal(height(last)) == primal(height(not_above)) else y


@evaluates(Spline)
def _spline(node: Spline, frame: Frame) -> Task:
    point, table, job = (yield values(node.outside, frame, scalar)), node.table, frame.job
    if table.kind != "lines":
        return _derivative(table, job, node.orders)(*point)
    knot, height = (_column(_data(own, job)) for own in (*table.knots, table.coefficients))

    def line(x: Number, order: int) -> Number:
        if not order:
            return _interpolated(x, knot, height, len(table.coefficients))
        return slope(line(seed(x, scope := Scope()), order - 1), scope)

    return line(point[0], min(node.orders[0], 2))


def _data(numbers: np.ndarray, job: Job) -> Data:
    return Data.of_array("a table", numbers, job.context)


def _derivative(table: Table, job: Job, orders: tuple[int, ...]) -> Formula:
    """Return one partial derivative of a spline, whose own partials are the next ones."""

    def partial(axis: int, y: Number, *point: Number) -> Number:
        if orders[axis] >= table.degrees[axis]:
            return None
        raised = tuple(order + (k == axis) for k, order in enumerate(orders))
        return _derivative(table, job, raised)(*point)

    partials = (functools.partial(partial, axis) for axis in range(len(orders)))
    return rule(lambda *point: _spline_at(table, job, orders, point), *partials)


def _spline_at(table: Table, job: Job, orders: tuple[int, ...], point: tuple) -> Number:
    coefficients, degrees = _data(table.coefficients, job), table.degrees
    knots = [_column(_data(own, job)) for own in table.knots]
    axes = []
    for own, degree, x, order in zip(table.knots, degrees, point, orders, strict=True):
        # A B-spline has as many knots beyond each end of its interval as its degree.
        spare = degree if table.kind == "basis" else 0
        sides = _sides(x, own[spare : len(own) - spare], table.ends, order, job)
        if not sides:
            return job.number(math.nan)
        axes.append(sides)

    def along(axis: int, index: Index) -> Number:
        """Return the spline in the axes from this one on, at a coefficient of those before."""
        if axis == len(axes):
            return coefficients.fetch(index)
        degree, order, found = degrees[axis], orders[axis], []
        for piece, x in axes[axis]:
            if order > degree:
                found.append(job.number(0))
            elif table.kind == "powers":
                own = [coefficients.fetch((k, piece)) for k in range(degree + 1)]
                found.append(_horner(own, x - knots[axis](piece), order))
            else:
                own = [along(axis + 1, (*index, piece + k)) for k in range(degree + 1)]
                near = [knots[axis](piece + k) for k in range(1, 2 * degree + 1)]
                found.append(_de_boor(own, near, x, order))
        return found[0] if len(found) == 1 else total(found) / 2

    return along(0, ())


def _sides(x: Number, breaks: np.ndarray, ends: str, order: int, job: Job) -> list[tuple]:
    """Return the pieces whose mean is the derivative of `order` at `x`, each with its own `x`."""
    knot, pieces = _column(_data(breaks, job)), len(breaks) - 1
    first, last = knot(0), knot(pieces)
    if ends == "periodic" and (turns := kinks.floor(divide(x - first, last - first))) != 0:
        # The last knot is the first one again, whatever rounding would say.
        x = first if x == last else x - turns * (last - first)
    if is_nan(x):
        return []
    if breaks[-1] < breaks[0]:
        before, reached = _ranks(-x, lambda k: -knot(k), len(breaks))
    else:
        before, reached = _ranks(x, knot, len(breaks))
    if reached == 0 or before > pieces:
        return [] if ends == "nan" else [(0 if reached == 0 else pieces - 1, x)]
    if not order or before == reached:
        return [(reached - 1 - (reached > pieces), x)]
    sides = [(reached - 1, x)] if reached <= pieces else []
    if before > 0:
        return [*sides, (before - 1, x)]
    if ends == "periodic":
        return [*sides, (int(np.flatnonzero(breaks != breaks[-1])[-1]), last)]
    return sides


def _horner(coefficients: list[Number], x: Number, order: int) -> Number:
    """Return a derivative of the polynomial whose highest coefficient comes first."""
    degree = len(coefficients) - 1
    terms = [
        c * math.perm(degree - k, order) for k, c in enumerate(coefficients[: degree + 1 - order])
    ]
    return functools.reduce(lambda higher, c: higher * x + c, terms)


def _de_boor(coefficients: list[Number], knots: list[Number], x: Number, order: int) -> Number:
    """Return a derivative of one piece of a B-spline, which lies between the middle two `knots`.

    Each round merges neighbouring coefficients. The first `order` rounds take their differences.
    """
    if knots and knots[len(knots) // 2 - 1] == knots[len(knots) // 2]:
        return constant(0, x)  # SciPy's value on an end piece that has no width
    for done, degree in enumerate(range(len(coefficients) - 1, 0, -1)):
        rows = zip(coefficients, coefficients[1:], knots, knots[degree:], strict=False)
        coefficients = [
            divide(degree * (b - a) if done < order else (high - x) * a + (x - low) * b, high - low)
            for a, b, low, high in rows
        ]
        knots = knots[1:-1]
    return coefficients[0]
