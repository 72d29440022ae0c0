"""Read data arrays and add to accumulators, never outside their bounds."""

from collections.abc import Container

import numpy as np

from .builder import BOOL, DOUBLE, INT, Value, select
from .emitter import Emitter
from .program import Scatter


def to_integer(value: Value) -> Value:
    """Round down. A value out of range gives some integer, which a mask must then exclude."""
    converted = value.intrinsic("floor").cast("fptosi", INT)
    return value.builder.pure(f"freeze {converted}", INT, value.width)


def fold_lanes(value: Value, combine: object) -> Value:
    """Combine the lanes pairwise, in a fixed order."""
    while value.width > 2:
        half = value.width // 2
        low, high = range(half), range(half, 2 * half)
        value = combine(value.shuffle(value, low), value.shuffle(value, high))  # type: ignore[operator]
    return value if value.width == 1 else combine(value.lane(0), value.lane(1))  # type: ignore[operator]


def _masked_load(address: Value, mask: Value, kind: str) -> Value:
    """Load consecutive elements from one address, or one element from each of several."""
    b = address.builder
    if mask.width == 1:
        return b.amend(mask, b.value(0, kind), lambda: address.load(kind), rare=False)
    zero = Value(b, "zeroinitializer", kind, mask.width)
    name = (
        f"llvm.masked.{'load' if address.width == 1 else 'gather'}.{zero.suffix}.{address.suffix}"
    )
    call = b.declare(name, zero.type, [address, b.value(1, "i32"), mask, zero])
    return b.effect(call, kind, mask.width)


def load(e: Emitter, register: int, active: Value, consecutive: Container[int]) -> Value:
    """`active` marks the lanes in use. Registers in `consecutive` rise by one from lane to lane."""
    _, port, part, is_safe, *indices = e.code[register]
    code, is_packed = e.unit.arrays[port]
    dtype = np.dtype(code)
    varying = [axis for axis, index in enumerate(indices) if e[index].width > 1]
    is_run = len(varying) == 1 and indices[varying[0]] in consecutive and is_packed[varying[0]]
    is_run = is_run and dtype.kind != "c"
    mask = active if varying else e.b.value(True, BOOL)
    array, offset = e.array(port), e.b.value(8 * part, INT)
    for axis, index in enumerate(e[r] for r in indices):
        if not (is_safe and varying):
            mask &= (index >= 0) & (index < array.length(axis).cast("sitofp", DOUBLE))
        offset += to_integer(index.lane(0) if is_run else index) * array.stride(axis)
    address = array.data.at(offset, "i8")
    if dtype.kind in "fc":
        value = _masked_load(address, mask, "float" if dtype.itemsize == 4 else DOUBLE)
        return value if value.kind == DOUBLE else value.cast("fpext", DOUBLE)
    value = _masked_load(address, mask, f"i{8 * dtype.itemsize}")
    return value.cast("sitofp" if dtype.kind == "i" else "uitofp", DOUBLE)


def scatter(
    e: Emitter, step: Scatter, start: Value, active: Value, consecutive: Container[int]
) -> None:
    """Add to the accumulator at `start`, lane after lane where their targets may coincide."""
    b, offset, value, valid = e.b, e[step.offset], e[step.value], e[step.is_valid]
    is_list = e.unit.program.accumulators[step.accumulator].size is None
    mask = active & valid
    if step.offset in consecutive and not is_list:
        address = start.at(to_integer(offset.lane(0)))
        total = _masked_load(address, mask, DOUBLE) + value
        name = f"llvm.masked.store.{total.suffix}.p0"
        b.statement(b.declare(name, "void", [total, address, b.value(1, "i32"), mask]))
        return
    if offset.width == 1:
        value, mask = fold_lanes(select(mask, value, 0.0), Value.__add__), mask.any()
    # From memory, where a lane is quicker to pick than from a register.
    columns = [x.splat(mask.width) for x in (select(mask, to_integer(offset), -1), value)]
    buffers = [b.allocate(mask.width) for _ in columns]
    for buffer, column in zip(buffers, columns, strict=True):
        buffer.store(column)
    with b.loop(0, mask.width) as lanes:
        target, amount = buffers[0].at(lanes.index).load(), buffers[1].at(lanes.index).load(DOUBLE)
        with b.when(target >= 0):
            if is_list:
                count = start.load()
                start.store(count + 1)
                with b.when(count < start.at(1).load()):
                    start.at(2 * count + 2).store(target)
                    start.at(2 * count + 3).store(amount)
            else:
                start.at(target).store(start.at(target).load(DOUBLE) + amount)
