"""Read data arrays and add to accumulators, never outside their bounds."""

from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np

from .emitter import Emitter
from .ir import BOOL, DOUBLE, INT, Value, select
from .program import Scatter
from .runtime.layout import CACHE_LINE

# The registers that count with a loop, as integers. For a vector, which rises by one from lane to
# lane, it is the first lane. Addresses made from these need no gather, and no wait for a rounding.
Counters = Mapping[int, Value]
_AHEAD = 2048  # bytes to prefetch


def to_integer(value: Value) -> Value:
    """Round down. A value out of range gives some integer, which a mask must then exclude."""
    converted = value.intrinsic("floor").cast("fptosi", INT)
    return value.builder.pure(f"freeze {converted}", INT, value.width)


def fold_lanes(value: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Combine the lanes pairwise, in a fixed order."""
    while value.width > 2:
        half = value.width // 2
        low, high = range(half), range(half, 2 * half)
        value = combine(value.shuffle(value, low), value.shuffle(value, high))
    return value if value.width == 1 else combine(value.lane(0), value.lane(1))


def _masked_load(address: Value, mask: Value, kind: str) -> Value:
    """Load consecutive elements from one address, or one element from each of several."""
    b = address.builder
    if mask.width == 1:
        return b.amend(mask, b.value(0, kind), lambda: address.load(kind), rare=False)
    zero = Value(b, "zeroinitializer", kind, mask.width)
    how = "load" if address.width == 1 else "gather"
    operands = [address, b.value(1, "i32"), mask, zero]
    call = b.declare(f"llvm.masked.{how}.{zero.suffix}.{address.suffix}", zero.type, operands)
    return b.effect(call, kind, mask.width)


def _strided_load(address: Value, stride: Value, mask: Value, kind: str) -> Value:
    """Plain loads are quicker than a gather, which is left for when some lanes are off."""
    b, lanes, is_partial = address.builder, range(mask.width), (~mask).any()
    empty = Value(b, "poison", kind, mask.width)

    def one_by_one() -> Value:
        loaded = [address.at(stride * k, "i8").load(kind) for k in lanes]
        return reduce(lambda vector, k: vector.with_lane(k, loaded[k]), lanes, empty)

    def gathered() -> Value:
        return _masked_load(address.at(b.lane_numbers(mask.width) * stride, "i8"), mask, kind)

    return b.amend(is_partial, b.amend(~is_partial, empty, one_by_one, rare=False), gathered)


def load(e: Emitter, register: int, active: Value, counters: Counters) -> Value:
    """`active` marks the lanes in use."""
    _, port, part, is_safe, *indices = e.code[register]
    code, is_packed = e.unit.arrays[port]
    b, array, dtype = e.b, e.array(port), np.dtype(code)
    varying = [axis for axis, index in enumerate(indices) if e[index].width > 1]
    is_run = bool(varying) and all(indices[axis] in counters for axis in varying)
    mask = active if varying else b.value(True, BOOL)
    offset = b.value(8 * part, INT)
    for axis, index in enumerate(indices):
        if not (is_safe and varying):
            mask &= (e[index] >= 0) & (e[index] < array.length(axis).cast("sitofp", DOUBLE))
        is_counted = index in counters and (is_run or axis not in varying)
        offset += (counters[index] if is_counted else to_integer(e[index])) * array.stride(axis)
    address = array.data.at(offset, "i8")
    is_float = dtype.kind in "fc"
    kind = ("float" if dtype.itemsize == 4 else DOUBLE) if is_float else f"i{8 * dtype.itemsize}"
    if is_run and not (len(varying) == 1 and is_packed[varying[0]] and dtype.kind != "c"):
        value = _strided_load(
            address, reduce(Value.__add__, map(array.stride, varying)), mask, kind
        )
    else:
        size = dtype.itemsize * mask.width
        for ahead in range(_AHEAD, _AHEAD + size, CACHE_LINE) if is_run else ():
            address.at(ahead, "i8").prefetch()
        value = _masked_load(address, mask, kind)
    if kind == DOUBLE:
        return value
    return value.cast("fpext" if is_float else "sitofp" if dtype.kind == "i" else "uitofp", DOUBLE)


def scatter(e: Emitter, step: Scatter, start: Value, active: Value, counters: Counters) -> None:
    """Add to the accumulator at `start`, lane after lane where their targets may coincide."""
    b, offset, value = e.b, e[step.offset], e[step.value]
    is_list = e.unit.program.accumulators[step.accumulator].size is None
    mask = active & e[step.is_valid]

    def add(target: Value, amount: Value) -> None:
        if not is_list:
            start.at(target).store(start.at(target).load(DOUBLE) + amount)
            return
        count = start.load()
        start.store(count + 1)
        with b.when(count < start.at(1).load()):
            start.at(2 * count + 2).store(target)
            start.at(2 * count + 3).store(amount)

    if offset.width == 1:
        with b.when(mask.any()):
            total = fold_lanes(select(mask, value, 0.0), Value.__add__)
            add(counters.get(step.offset) or to_integer(offset), total)
    elif step.offset in counters and not is_list:
        address = start.at(counters[step.offset])
        total = _masked_load(address, mask, DOUBLE) + value
        name = f"llvm.masked.store.{total.suffix}.p0"
        b.statement(b.declare(name, "void", [total, address, b.value(1, "i32"), mask]))
    else:
        # From memory, where a lane is quicker to pick than from a register.
        targets, amounts = b.allocate(mask.width), b.allocate(mask.width)
        targets.store(select(mask, to_integer(offset), -1))
        amounts.store(value.splat(mask.width))
        with b.loop(0, mask.width) as lanes:
            target = targets.at(lanes.index).load()
            with b.when(target >= 0):
                add(target, amounts.at(lanes.index).load(DOUBLE))
