"""`symad.interp` and `symad.spline`: functions that are given by a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy
from sympy.core.symbol import Str

from ..definition import shaped
from ..errors import InputTypeError, InputValueError, UnsupportedError
from ..inputs import expression
from ..trees import describe
from .arrays import Array, Constant, Write, array, length_of
from .enclosed import Enclosed, Scalar
from .numbers import Numbers

_MOST_DEGREE = 11
_MOST_TERMS = 4096  # coefficients that one point of a spline depends on


class Table(Enclosed):
    """Details: its kind, its ends, its coefficients, and the knots along each axis.

    "lines"    the coefficients are the values at the knots, as `numpy.interp` takes them
    "powers"   they are those of a `PPoly`, with shape (degree + 1, pieces)
    "basis"    they are those of a `BSpline` or an `NdBSpline`, with an axis for each variable

    Beyond its ends it is "flat", "extended", "periodic" or "nan".
    """

    kind = property(lambda self: self.details[0].name)
    ends = property(lambda self: self.details[1].name)
    coefficients = property(lambda self: self.details[2].values)
    knots = property(lambda self: [own.values for own in self.details[3:]])

    @property
    def degrees(self) -> list[int]:
        if self.kind == "basis":
            return [
                len(t) - n - 1 for t, n in zip(self.knots, self.coefficients.shape, strict=True)
            ]
        return [len(self.coefficients) - 1 if self.kind == "powers" else 1]

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        return "table", [self.details[2].digest[:8]]


class Spline(Scalar):
    """Outside: the point. Details: a Table, and the order of derivative by each axis."""

    table = property(lambda self: self.details[0])
    orders = property(lambda self: tuple(map(int, self.details[1:])))

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        table, orders, point = self.table, self.orders, [*map(write, self.outside)]
        nu = [f"nu={orders[0] if len(orders) == 1 else orders}"] * any(orders)
        if table.kind == "lines":
            return "interp", [*point, write(table.details[3]), write(table.details[2]), *nu]
        return "spline", [write(table.details[2]), *point, *nu]


class Interpolation(Scalar):
    """Outside: x, and the arrays xs and ys, of which at least one is no constant."""

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        return "interp", [*map(write, self.outside)]


class Rank(Scalar):
    """Outside: x, and an array of knots in order. It is how many of them are not above x."""

    is_integer = is_nonnegative = True

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        return "rank", [*map(write, self.outside)]


def disorder_in(knots: np.ndarray, name: object) -> str | None:
    """Return the message for knots that are not in order, or None if they are."""
    if len(places := np.flatnonzero(np.isnan(knots))):
        return f"The knots of interp must be numbers, but {name}[{places[0]}] is NaN."
    if not len(places := np.flatnonzero(knots[1:] < knots[:-1])):
        return None
    k = places[0]
    return (
        f"The knots of interp are out of order: {name}[{k + 1}] = {knots[k + 1]} is below "
        f"{name}[{k}] = {knots[k]}. Sort the knots, and the values with them."
    )


def _column(item: Any, name: str) -> Array | sympy.IndexedBase:
    column = item if isinstance(item, sympy.IndexedBase) else array(item)
    if column.shape is not None and len(column.shape) != 1:
        raise InputValueError(f"interp needs one axis in {name}, not the shape {column.shape}.")
    return column


def interp(x: Any, xs: Any, ys: Any) -> sympy.Expr:
    """Return the straight lines through the points `(xs, ys)` at `x`, as `numpy.interp` does.

    `xs` and `ys` are numbers, data arrays, or lists or arrays of expressions.

    >>> import sympy, symad
    >>> x = sympy.Symbol("x")
    >>> f = symad.Function([x], symad.interp(x, [0, 1, 3], [0, 4, 5]))
    >>> f([-1, 0.5, 2]), f.diff(x)(2)
    (array([0. , 2. , 4.5]), 0.5)
    """
    x, xs, ys = expression(x, "The x of interp"), _column(xs, "xs"), _column(ys, "ys")
    lengths = [length for own in (xs, ys) if isinstance(length := length_of(own), int)]
    if len(set(lengths)) > 1 or 0 in lengths:
        raise InputValueError(
            f"interp needs as many values as knots, and at least one, but xs has the length "
            f"{length_of(xs)} and ys has {length_of(ys)}."
        )
    if isinstance(xs, Constant):
        if xs.values.dtype.kind == "c":
            raise InputTypeError("The knots of interp must be real.")
        if problem := disorder_in(xs.values, "xs"):
            raise InputValueError(problem)
        if isinstance(ys, Constant) and _has_finite_slopes(xs.values, ys.values):
            return _value(("lines", "flat"), ys.values, [xs.values], [x])
    return Interpolation.of(outside=[x, xs, ys])


def _has_finite_slopes(xs: np.ndarray, ys: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        slopes = (np.diff(ys) / np.diff(xs))[np.diff(xs) > 0]
    return bool(np.isfinite(np.r_[xs, ys, slopes]).all())


def _value(how: tuple[str, str], values: np.ndarray, knots: list, point: list) -> Any:
    """Return a table's value. Complex coefficients are two tables."""

    def part(coefficients: np.ndarray) -> sympy.Expr:
        table = Table.of(details=[*map(Str, how), *map(Numbers, [coefficients, *knots])])
        return Spline.of(outside=point, details=[table, *[0] * len(point)])

    return (
        part(values.real) + sympy.I * part(values.imag)
        if values.dtype.kind == "c"
        else part(values)
    )


def _require_degree(degree: int) -> None:
    if degree > _MOST_DEGREE:
        raise UnsupportedError(
            f"This spline has degree {degree}. Above {_MOST_DEGREE} it would lose digits, since "
            "symad writes each piece in powers of x. Use more pieces of a lower degree."
        )


def spline(s: Any, *xs: Any) -> Any:
    """Return the value of a SciPy `PPoly`, `BPoly`, `BSpline` or `NdBSpline`, which is copied.

    `CubicSpline`, `PchipInterpolator` and `Akima1DInterpolator` are kinds of `PPoly`. A spline
    whose values are vectors gives a Matrix.

    >>> import sympy, symad
    >>> from scipy.interpolate import CubicSpline
    >>> x = sympy.Symbol("x")
    >>> s = CubicSpline([0, 1, 2, 3], [0, 1, 8, 27])
    >>> round(symad.Function([x], symad.spline(s, x)).diff(x)(1.5), 9)
    6.75
    """
    kinds = {kind.__name__ for kind in type(s).__mro__ if kind.__module__.startswith("scipy.")}
    if "BPoly" in kinds:
        from scipy.interpolate import PPoly

        _require_degree(len(s.c) - 1)
        return spline(PPoly.from_bernstein_basis(s), *xs)
    if "PPoly" in kinds:
        kind, knots, values, rank = "powers", [s.x], s.c, 2
        terms = len(values)
    elif kinds & {"BSpline", "NdBSpline"}:
        knots = list(s.t) if "NdBSpline" in kinds else [s.t]
        degrees = np.broadcast_to(s.k, len(knots)).tolist()
        _require_degree(max(degrees))
        used = tuple(slice(len(t) - k - 1) for t, k in zip(knots, degrees, strict=True))
        kind, values, rank = "basis", s.c[used], len(knots)
        terms = math.prod(k + 1 for k in degrees)
    else:
        raise InputTypeError(
            f"spline takes a SciPy PPoly, BSpline or NdBSpline, not {describe(s)}. Fit one with "
            "scipy.interpolate.CubicSpline, make_interp_spline or make_splrep."
        )
    if len(xs) != len(knots):
        raise InputValueError(f"This spline has {len(knots)} variables, but got {len(xs)}.")
    if terms > _MOST_TERMS:
        raise UnsupportedError(f"A point of this spline has {terms:,} terms, over {_MOST_TERMS:,}.")
    point = [expression(x, "The x of a spline") for x in xs]
    ends = "periodic" if s.extrapolate == "periodic" else "extended" if s.extrapolate else "nan"
    values, knots = np.asarray(values), [np.asarray(own) for own in knots]
    entries = [
        _value((kind, ends), values[(..., *place)], knots, point)
        for place in np.ndindex(values.shape[rank:])
    ]
    return shaped(entries, values.shape[rank:])
