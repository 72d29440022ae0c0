"""Read and write memory from any lanes, as directly as their addresses allow."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..ir import DOUBLE, INT, Value, select
from .abi import CACHE_LINE

_AHEAD = 2048  # bytes to prefetch
MOST_WORDS = 1 << 50  # a larger buffer is asked for at this size, which no machine has
Mask = Value | None  # the lanes that take part, or None for all


class Ramp(NamedTuple):
    """Integers that rise evenly from lane to lane. Addresses made from them need no gather."""

    first: Value
    step: Value
    width: int

    def vector(self) -> Value:
        b, step = self.first.builder, self.step.constant
        if step is None:
            return self.first + b.lane_numbers(self.width) * self.step
        return self.first + b.lane_numbers(self.width, int(step))

    def times(self, factor: Value | int) -> Ramp:
        b = self.first.builder
        factor = b.value(factor, INT)
        if self.step.constant is None or factor.constant is None:
            return Ramp(self.first * factor, self.step * factor, self.width)
        step = b.value(self.step.constant * factor.constant, INT)
        return Ramp(self.first * factor, step, self.width)


Offset = Value | Ramp


def ramp_arithmetic(op: str, a: Offset, b: Offset) -> Ramp | None:
    """Return the result of an integer op if that is a ramp too."""
    if op in ("iadd", "imul") and isinstance(b, Ramp):
        a, b = b, a
    if isinstance(a, Ramp) and isinstance(b, Value) and b.width == 1:
        if op == "imul":
            return a.times(b)
        if op in ("iadd", "isub"):
            return a._replace(first=a.first + b if op == "iadd" else a.first - b)
    if op == "isub" and isinstance(b, Ramp):
        return ramp_arithmetic("iadd", a, b.times(-1))
    return None


def both(a: Mask, b: Mask) -> Mask:
    if a is None or a.constant:
        return None if b is None or b.constant else b
    return a if b is None or b.constant else a & b


def fold_lanes(value: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine the lanes pairwise, in a fixed order."""
    while value.width > 2:
        half = value.width // 2
        low, high = range(half), range(half, 2 * half)
        value = combine(value.shuffle(value, low), value.shuffle(value, high))
    return value if value.width == 1 else combine(value.lane(0), value.lane(1))


def element_kind(dtype: np.dtype) -> str:
    if dtype.kind in "fc":
        return "float" if dtype.itemsize == 4 else DOUBLE
    return f"i{8 * dtype.itemsize}"


def widened(value: Value, dtype: np.dtype) -> Value:
    """Return an element of a data array as a double."""
    if value.kind == DOUBLE:
        return value
    return value.cast({"f": "fpext", "i": "sitofp"}.get(dtype.kind, "uitofp"), DOUBLE)


def _masked_load(address: Value, mask: Mask, kind: str, width: int) -> Value:
    """Load consecutive elements from one address, or one element from each of several."""
    b = address.builder
    if mask is None and address.width == 1:
        return address.load(kind, width)
    zero, mask = b.zeros(kind, width), b.value(True, "i1") if mask is None else mask
    if mask.width == address.width == 1:
        return b.branch_value(mask, zero, lambda: address.load(kind, width), rare=False)
    name = f"masked.{'load' if address.width == 1 else 'gather'}.{zero.suffix}.{address.suffix}"
    return b.intrinsic_effect(name, zero, address, b.value(1, "i32"), mask.splat(width), zero)


def load(start: Value, offset: Offset, mask: Mask, kind: str, size: int, width: int = 1) -> Value:
    """Load elements of `size` bytes, at an offset in bytes. Lanes outside the mask get 0.

    A scalar offset gives `width` consecutive elements.
    """
    if isinstance(offset, Value):
        return _masked_load(start.at(offset, "i8"), mask, kind, max(width, offset.width))
    b, address, lanes = start.builder, start.at(offset.first, "i8"), range(offset.width)
    if offset.step.constant == size:
        for ahead in range(_AHEAD, _AHEAD + size * offset.width, CACHE_LINE):
            address.at(ahead, "i8").prefetch()
        return _masked_load(address, mask, kind, offset.width)
    empty = b.undefined(kind, offset.width)

    def one_by_one() -> Value:
        loaded = [address.at(offset.step * k, "i8").load(kind) for k in lanes]
        return reduce(lambda vector, k: vector.with_lane(k, loaded[k]), lanes, empty)

    if mask is None:
        return one_by_one()
    # Plain loads are quicker than a gather, which is left for when some lanes are off.
    is_partial = (~mask).any()
    whole = b.branch_value(~is_partial, empty, one_by_one, rare=False)
    return b.branch_value(is_partial, whole, lambda: load(start, offset.vector(), mask, kind, size))


def look_up(table: Value, element: Value, mask: Mask, kind: str) -> Value:
    """Read a table in each lane. Neighbouring points mostly want one element, so try that first."""
    b, element = table.builder, element if mask is None else select(mask, element, 0)

    def one_by_one() -> Value:
        loaded = [table.at(element.lane(k)).load(kind) for k in range(element.width)]
        empty = b.undefined(kind, element.width)
        return reduce(lambda vector, k: vector.with_lane(k, loaded[k]), range(element.width), empty)

    first = element.lane(0)
    shared = table.at(first).load(kind).splat(element.width)
    found = b.branch_value(element.ne(first).any(), shared, one_by_one, rare=False)
    return found if mask is None else select(mask, found, 0)


class Buffer(NamedTuple):
    """Words in memory. A wide buffer has a vector of them for each element."""

    start: Value
    width: int
    is_cached: bool = False  # so that fetching ahead would only waste time

    def _bytes(self, element: Offset) -> Offset:
        if self.width == 1 and isinstance(element, Ramp):
            return element.times(8)
        element = element.vector() if isinstance(element, Ramp) else element
        offset = element * (8 * self.width)
        if min(self.width, element.width) > 1:
            return offset + self.start.builder.lane_numbers(self.width, 8)
        return offset

    def read(self, element: Offset, mask: Mask, kind: str) -> Value:
        width = max(self.width, 1 if mask is None else mask.width)
        if width > self.width and element.width == 1:
            assert mask is not None
            return select(mask, self.read(element, mask.any(), kind), 0)
        offset = self._bytes(element)
        if self.is_cached and isinstance(offset, Ramp) and offset.step.constant == 8:
            offset, width = offset.first, offset.width
        return load(self.start, offset, mask, kind, 8, width)

    def write(self, element: Offset, mask: Mask, value: Value, *, is_added: bool) -> None:
        """Where lanes have the same element, one comes after another."""
        b, offset = self.start.builder, self._bytes(element)
        if isinstance(offset, Ramp) and offset.step.constant == 8:
            self._run(self.start.at(offset.first, "i8"), mask, value.splat(offset.width), is_added)
        elif isinstance(offset, Ramp) or offset.width > 1:
            offset = offset.vector() if isinstance(offset, Ramp) else offset
            # From memory, where a lane is quicker to pick than from a register.
            offsets, values = b.allocate(offset.width), b.allocate(offset.width)
            offsets.store(offset if mask is None else select(mask, offset, -1))
            values.store(value.splat(offset.width))
            with b.loop(0, offset.width) as lanes:
                at, own = offsets.at(lanes.index).load(), values.at(lanes.index).load(value.kind)
                self._run(self.start.at(at, "i8"), at >= 0, own, is_added)
        elif self.width > 1 or max(value.width, 1 if mask is None else mask.width) == 1:
            self._run(self.start.at(offset, "i8"), mask, value.splat(self.width), is_added)
        else:
            assert is_added, "lanes may share an element only to add to it"
            total = fold_lanes(value if mask is None else select(mask, value, 0.0), Value.__add__)
            self._run(
                self.start.at(offset, "i8"), None if mask is None else mask.any(), total, True
            )

    def _run(self, address: Value, mask: Mask, value: Value, is_added: bool) -> None:
        """Store consecutive elements. A masked store is slow on some CPUs, so it is kept rare."""
        b = address.builder
        if mask is None:
            address.store(address.load(value.kind, value.width) + value if is_added else value)
            return
        is_partial = (~mask).any()
        with b.when(~is_partial):
            self._run(address, None, value, is_added)
        if mask.width > 1:
            with b.when(is_partial):
                if is_added:
                    value += _masked_load(address, mask, value.kind, value.width)
                name = f"masked.store.{value.suffix}.p0"
                b.intrinsic_effect(name, None, value, address, b.value(1, "i32"), mask)
