"""Arrays of any length, their elements, and the two kinds that `symad.array` makes."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np
import sympy
from sympy.tensor.array import ArrayComprehension

from ..caching import cached_property
from ..definition import Shape, shaped
from ..errors import InputTypeError, InputValueError, OutOfRangeError
from ..inputs import expression
from ..trees import describe
from .enclosed import Enclosed, Limits, Scalar, binding, expressions, limits_of, symbols_in
from .numbers import Numbers, as_numbers

Write = Callable[[Any], str]


def count_of(first: sympy.Expr, last: sympy.Expr) -> int | sympy.Expr:
    count = last - first + 1
    return max(int(count), 0) if count.is_Integer else count


class Array(Enclosed):
    """An array whose lengths may be symbols. It is an output of a Function, or is subscripted."""

    # NumPy would read every element to learn that this is no array of its own.
    __array_ufunc__ = None

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    def min(self) -> sympy.Expr:
        """Return the least element. Its derivative is split evenly among ties."""
        return Extreme.of(outside=[self], details=[-1])

    def max(self) -> sympy.Expr:
        """Return the greatest element. Its derivative is split evenly among ties."""
        return Extreme.of(outside=[self], details=[1])

    def _refuse_arithmetic(self, *others: Any) -> NoReturn:
        raise InputTypeError(
            "An array has no arithmetic of its own. Work on its elements, as in "
            "symad.array(2 * u[i], (i, 0, n - 1)) or sympy.Sum(u[i], (i, 0, n - 1))."
        )

    __add__ = __sub__ = __mul__ = __truediv__ = __pow__ = __neg__ = _refuse_arithmetic
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = __rpow__ = _refuse_arithmetic

    def exact_length(self, axis: int) -> Any:
        """Return a length that holds even where a range of indices runs backwards."""
        return self.shape[axis]

    def __iter__(self) -> Iterator[Any]:
        if not self.shape or not isinstance(self.shape[0], int):
            raise InputTypeError(
                f"An array of shape {self.shape} cannot be unpacked. "
                "Subscript it, as in a[i] or a[-1], or make it an output by itself."
            )
        return (self[k] for k in range(self.shape[0]))

    def __getitem__(self, key: Any) -> Any:
        shape, keys = self.shape, list(key) if isinstance(key, tuple) else [key]
        if len(keys) > len(shape):
            raise OutOfRangeError(f"An array of shape {shape} cannot take {len(keys)} subscripts.")
        is_sliced = any(isinstance(key, slice) for key in keys[:-1]) or isinstance(key, slice)
        keys += [slice(None)] * (len(shape) - len(keys))
        # Each axis that is left has an index of its own, which counts from 0.
        left: dict[sympy.Symbol, Any] = {}
        subscripts = []
        for axis, (key, length) in enumerate(zip(keys, shape, strict=True)):
            if isinstance(key, slice):
                length = self.exact_length(axis)
                first, step, left[index := sympy.Dummy("i", integer=True)] = _range(key, length)
                subscripts.append(first + step * index)
            else:
                subscripts.append(_subscript(key, length, shape))
        if not left:
            return self.element(subscripts)
        if is_sliced or len(left) > 2 or not all(isinstance(n, int) for n in left.values()):
            return array(self.element(subscripts), *((i, 0, n - 1) for i, n in left.items()))
        places = (
            dict(zip(left, map(sympy.Integer, place), strict=True))
            for place in itertools.product(*map(range, left.values()))
        )
        entries = [
            self.element([s.xreplace(place) if s.has(*left) else s for s in subscripts])
            for place in places
        ]
        return shaped(entries, tuple(left.values()))

    def element(self, subscripts: Sequence[Any]) -> sympy.Expr:
        """Return an element. A negative subscript is out of range here."""
        return Element.of(outside=[self, *subscripts])


def _subscript(key: Any, length: Any, shape: Shape) -> sympy.Expr:
    subscript = expression(key, "A subscript")
    if not isinstance(subscript, sympy.Expr) or (subscript.is_Number and subscript % 1 != 0):
        raise InputTypeError(f"A subscript must be a whole number, not {describe(key)}.")
    if not subscript.is_Number:
        return subscript
    if isinstance(length, int) and not -length <= subscript < length:
        raise OutOfRangeError(f"The subscript {subscript} is outside an array of shape {shape}.")
    return sympy.Integer(subscript) + (length if subscript < 0 else 0)


def _range(key: slice, length: Any) -> tuple[Any, int, Any]:
    """Return the first position of a slice, its step, and how many it takes."""
    ends = [None if end is None else expression(end, "A slice") for end in (key.start, key.stop)]
    step = 1 if key.step is None else operator.index(key.step)
    if not step:
        raise InputValueError("The step of a slice cannot be 0.")
    if isinstance(length, int) and all(end is None or end.is_Integer for end in ends):
        own = range(length)[key]
        return own.start, own.step, len(own)
    low, high = (0, length) if step > 0 else (-1, length - 1)

    def place(end: Any, is_lower: bool) -> Any:
        """As in NumPy, a literal end that would reach outside the array stops at its edge."""
        if end is None or not end.is_Number:
            return (low if is_lower else high) if end is None else end
        if end < 0:
            return sympy.Max(end + length, low) if is_lower else end + length
        return end if is_lower else sympy.Min(end, high)

    first, stop = place(ends[0], step > 0), place(ends[1], step < 0)
    span = sympy.sympify(stop - first)
    count = span / step if abs(step) == 1 else sympy.ceiling(span / step)
    return first, step, count_of(sympy.S.One, count)


class Element(Scalar):
    """Outside: the array, and a subscript for each axis."""

    array = property(lambda self: self.outside[0])
    subscripts = property(lambda self: self.outside[1:])

    def _text(self, write: Write, is_latex: bool = False) -> str:
        pairs = zip(self.subscripts, self.array.shape, strict=True)
        shown = ", ".join(
            write(s - n if not s.is_Integer and (s - n).is_Integer and s - n < 0 else s)
            for s, n in pairs
        )
        whole = self.array._text(write, is_latex)
        return (
            whole if not shown else f"{{{whole}}}_{{{shown}}}" if is_latex else f"{whole}[{shown}]"
        )


class Extreme(Scalar):
    """Outside: an array. Details: 1 for its greatest element, or -1 for its least."""

    array = property(lambda self: self.outside[0])
    sign = property(lambda self: int(self.details[0]))

    def _text(self, write: Write, is_latex: bool = False) -> str:
        whole, name = self.array._text(write, is_latex), "max" if self.sign > 0 else "min"
        return rf"\{name} {whole}" if is_latex else f"{whole}.{name}()"


class Length(Scalar):
    """Outside: an array or an IndexedBase. Details: the axis."""

    is_integer = is_nonnegative = True
    array = property(lambda self: self.outside[0])
    axis = property(lambda self: int(self.details[0]))

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        return "length", [write(self.array), *[str(self.axis)] * bool(self.axis)]


def length_of(array: Array | sympy.IndexedBase, axis: int = 0) -> int | sympy.Expr:
    """Return a length of an array, even if it is a data array with no declared shape."""
    if array.shape is None:
        return Length.of(outside=[array], details=[axis])
    length = array.shape[axis]
    return int(length) if isinstance(length, sympy.Integer) else length


class Comprehension(Array):
    """Bound: the indices. Inside: the entries, flat. Outside: each index's first and last value.

    Details: the entry's own shape.
    """

    entry_shape = property(lambda self: tuple(map(int, self.details)))

    @property
    def limits(self) -> list[Limits]:
        return list(zip(self.bound, self.outside[::2], self.outside[1::2], strict=True))

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        return *(count_of(first, last) for _, first, last in self.limits), *self.entry_shape

    def unwrapped(self) -> Array:
        """Return the array that this one only copies, if there is one, and else itself."""
        inner = getattr(self.inside[0], "array", None) if self.inside else None
        if not isinstance(inner, Array) or not inner.free_symbols.isdisjoint(self.bound):
            return self
        rows = [index - first for index, first, _ in self.limits]
        copies = (inner.element([*rows, *place]) for place in np.ndindex(self.entry_shape))
        return inner if inner.shape == self.shape and self.inside == tuple(copies) else self

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        return "array", [write(nested(self.inside, self.entry_shape)), *map(write, self.limits)]


class Constant(Array):
    """Details: its `Numbers`."""

    values = property(lambda self: self.details[0].values)

    @property
    def shape(self) -> Shape:
        return self.values.shape

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        return "array", [write(self.details[0])]


class Returned(Array):
    """What a Function gives for an array result. Outside: an entry of that result of the call."""

    entry = property(lambda self: self.outside[0])

    @property
    def shape(self) -> Shape:
        own = self.entry.call.callee.outlines[self.entry.result].shape
        return tuple(
            n if isinstance(n, int) else Length.of(outside=[self], details=[axis])
            for axis, n in enumerate(own)
        )

    def _text(self, write: Write, is_latex: bool = False) -> str:
        return write(self.entry).removesuffix("[0]")


def nested(entries: Sequence[sympy.Basic], shape: Sequence[int]) -> Any:
    """Return flat entries as lists within lists, or the only one if there is no axis."""
    return np.fromiter(entries, object, len(entries)).reshape(shape).tolist()


def array(entry: Any, *limits: Any) -> Array:
    """Return an array with an axis for each `(index, first, last)`, and then the entry's own axes.

    Both ends are included, as in a Sum, and position 0 is `first`. Without limits, `entry` is a
    NumPy array or a nested list, which is copied.

    >>> import sympy, symad
    >>> i, n = sympy.symbols("i n", integer=True)
    >>> u = sympy.IndexedBase("u", shape=(n,))
    >>> steps = symad.array(u[i + 1] - u[i], (i, 0, n - 2))
    >>> symad.Function([u], (steps, steps.max()))([1, 4, 9])
    (array([3., 5.]), 5.0)
    """
    if isinstance(entry, ArrayComprehension):
        entry, limits = entry.function, (*limits, *entry.limits)
    if isinstance(entry, Array) and not limits:
        return entry
    if isinstance(entry, Array | sympy.IndexedBase):  # Its own axes may have any length.
        own = [sympy.Dummy("i", integer=True) for _ in range(len(entry.shape or [0]))]
        ranges = ((i, 0, length_of(entry, axis) - 1) for axis, i in enumerate(own))
        return array(entry[tuple(own)], *limits, *ranges)
    if not limits and (values := as_numbers(entry, "symad.array")) is not None:
        return Constant.of(details=[Numbers(values)])
    checked = [limits_of(limit, "an array") for limit in limits]
    shape, entries = expressions(entry, "The entry of an array")
    if isinstance(entry, list | tuple) and entry and shape[0] != len(entry):
        raise InputValueError("The entry of this array is ragged: its items differ in shape.")
    indices, entries = binding([index for index, _, _ in checked], entries, "An array")
    ends = [end for _, *own in checked for end in own]
    for axis, (_, *own) in enumerate(checked):
        others = {index for k, (index, _, _) in enumerate(checked) if k != axis}
        if ragged := symbols_in(own) & others:
            raise InputValueError(
                f"A limit of this array depends on its own index {min(ragged, key=str)}, so its "
                "rows would differ in length. Use fixed limits, and a Piecewise for the entries "
                "to leave out."
            )
    return Comprehension.of(indices, entries, ends, shape)
