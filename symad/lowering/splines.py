"""Evaluate a table, or one of its derivatives, as polynomials in the distance from a knot."""

import itertools
import math
from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from ..codegen.program import Program
from ..constructs import tables
from .buffers import Table
from .integers import Int
from .real import RECIPES, Real
from .searches import rank_among_numbers

# Two sides of a knot that differ by less than this share of the largest value count as equal.
_SMOOTH = 1e-11


class Axis(NamedTuple):
    """The pieces along one axis. Piece k is in force where k of the knots are not above x."""

    knots: np.ndarray
    low: float
    high: float
    origins: np.ndarray
    # By piece, polynomial and rising power. With one axis, a piece has one polynomial: the value.
    polynomials: np.ndarray
    # With several axes, the polynomials weigh the coefficients from this one on.
    firsts: np.ndarray | None
    smooth_orders: int  # this many derivatives, the value first, have no jump


def _pieces(knots: np.ndarray, *, keeps_ends: bool) -> np.ndarray:
    """Return the pieces that have a width. SciPy extrapolates from an end piece without one too."""
    is_kept = np.diff(knots) > 0
    is_kept[:1] |= keeps_ends
    is_kept[-1:] |= keeps_ends
    return np.flatnonzero(is_kept)


def _basis(t: np.ndarray, degree: int) -> Axis:
    """Return the B-splines on each piece, by the recursion of Cox and de Boor."""
    spans = _pieces(t[degree : len(t) - degree], keeps_ends=True) + degree
    origins, polynomials = t[spans], np.zeros((len(spans), degree + 1, degree + 1))
    polynomials[:, 0, 0] = 1
    for order in range(1, degree + 1):
        lower, polynomials = polynomials, np.zeros_like(polynomials)
        for k in range(order):
            left, right = t[spans + k + 1 - order], t[spans + k + 1]
            share = lower[:, k] / np.where(right > left, right - left, np.inf)[:, None]
            raised = np.roll(share, 1, axis=1)
            polynomials[:, k] += (right - origins)[:, None] * share - raised
            polynomials[:, k + 1] += (origins - left)[:, None] * share + raised
    smooth_orders = degree + 1 - np.diff(spans).max(initial=0)
    ends = t[degree], t[len(t) - degree - 1]
    return Axis(origins[1:], *ends, origins, polynomials, spans - degree, smooth_orders)


def _shifted(polynomials: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Return polynomials about a point that lies this far on."""
    shifted, size = polynomials.copy(), polynomials.shape[-1]
    for done in range(size - 1):
        for power in range(size - 2, done - 1, -1):
            shifted[:, power] += distances * shifted[:, power + 1]
    return shifted


def _line(table: tables.Table) -> tuple[Axis, int]:
    """Return the only axis of a table, and the sign that makes its knots rise."""
    (x,), c, sign = table.knots, table.coefficients, 1
    if table.kind == "basis":
        axis = _basis(x, *table.degrees)
        rows = axis.firsts[:, None] + np.arange(axis.polynomials.shape[1])  # type: ignore[index]
        x, powers = (
            np.r_[axis.origins, axis.high],
            np.einsum("ij,ijk->ik", c[rows], axis.polynomials),
        )
    elif table.kind == "powers":
        sign = -1 if x[-1] < x[0] else 1
        x, powers = sign * x, c[::-1].T * float(sign) ** np.arange(len(c))
    else:
        powers = np.c_[c[:-1], np.diff(c) / np.diff(x)]
    pieces = _pieces(x, keeps_ends=table.ends in ("extended", "nan"))
    origins, powers, low, high = x[pieces], powers[pieces], x[0], x[-1]
    if table.ends == "flat":
        origins, powers = np.r_[low, origins, high], np.r_[[[c[0], 0]], powers, [[c[-1], 0]]]
    elif table.ends == "periodic":  # The first knot has the last piece on its left.
        origins, powers = np.r_[origins[-1] - (high - low), origins], np.r_[powers[-1:], powers]
    jumps = np.abs(_shifted(powers[:-1], np.diff(origins)) - powers[1:]).max(axis=0, initial=0)
    is_smooth = jumps <= _SMOOTH * np.abs(powers).max(axis=0)
    # A jump in the value alone leaves the slopes equal, but costs only a little time here.
    smooth_orders = int(np.cumprod(is_smooth).sum())
    return Axis(origins[1:], low, high, origins, powers[:, None], None, smooth_orders), sign


@lru_cache(maxsize=32)
def axes_of(table: tables.Table) -> tuple[list[Axis], int]:
    """Return the axes of a table, and the sign that its one variable is taken with."""
    with np.errstate(all="ignore"):
        if len(table.knots) == 1:
            axis, sign = _line(table)
            return [axis], sign
        return list(map(_basis, table.knots, table.degrees)), 1


def _polynomials(axis: Axis, piece: Int, x: Real, order: int) -> list[Real]:
    """Return a derivative of each polynomial of a piece, whose numbers lie side by side."""
    program, (_, count, size) = x.program, axis.polynomials.shape
    rows = Table.of(program, np.c_[axis.origins, axis.polynomials.reshape(-1, count * size)])

    def number(column: int) -> Real:
        return Real(program, *rows.read(piece, column))

    distance, found = x - number(0), []
    for first in range(1, 1 + count * size, size):
        terms = [number(first + p) * math.perm(p, order) for p in range(size - 1, order - 1, -1)]
        found.append(reduce(lambda total, term: total.call("fma", distance, term), terms))
    return found


def _on_pieces(
    table: tables.Table, pieces: Sequence[Int], point: Sequence[Real], orders: Sequence[int]
) -> Real:
    axes, program = axes_of(table)[0], point[0].program
    weights = list(map(_polynomials, axes, pieces, point, orders))
    if len(axes) == 1:
        return weights[0][0]
    coefficients = Table.of(program, table.coefficients)
    firsts = [Table.of(program, a.firsts).integer(k) for a, k in zip(axes, pieces, strict=True)]

    def total(position: list[Int]) -> Real:
        if len(position) == len(axes):
            return Real(program, *coefficients.read(*position))
        own = weights[len(position)]
        terms = [total([*position, firsts[len(position)] + k]) for k in range(len(own))]
        found = own[0] * terms[0]
        for weight, term in zip(own[1:], terms[1:], strict=True):
            found = weight.call("fma", term, found)
        return found

    return total([])


def evaluate(
    program: Program, table: tables.Table, given: Sequence[Real], orders: Sequence[int]
) -> Real:
    """At a knot where a derivative jumps, it is the mean of the two sides."""
    axes, sign = axes_of(table)
    point, sides, is_defined = [], [], []
    for axis, x, order in zip(axes, given, orders, strict=True):
        x, low, high = x * sign, float(axis.low), float(axis.high)
        if table.ends == "periodic":
            x = RECIPES["mod"](x - low, x.like(high - low)) + low
        piece = rank_among_numbers(program, axis.knots, x)
        if table.ends == "periodic":
            piece = piece.at_least(1)
        sides.append([piece])
        if order and order >= axis.smooth_orders:
            is_on_knot = x.equals(Real(program, *Table.of(program, axis.origins).read(piece)))
            sides[-1].append((piece - Int.of(program, 1).only_if(is_on_knot.register)).at_least(0))
        if table.ends == "nan":
            is_defined.append(x.like(low).call("less_equal", x) & x.call("less_equal", high))
        elif order == axis.polynomials.shape[-1] - 1:  # x takes no part, so NaN would be lost
            is_defined.append(x.equals(x))
        if table.ends == "flat":
            x = (x < low).choose(low, (x > high).choose(high, x))
        point.append(x)
    values = [_on_pieces(table, pieces, point, orders) for pieces in itertools.product(*sides)]
    while len(values) > 1:
        values = [(a + b) * 0.5 for a, b in zip(values[::2], values[1::2], strict=True)]
    value = values[0] * sign ** sum(orders)
    nan = Real(program, program.constant(math.nan))
    return reduce(Real.__and__, is_defined).choose(value, nan) if is_defined else value
