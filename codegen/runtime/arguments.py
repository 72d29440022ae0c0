"""Emit the part of the entry point that puts arguments and `out` in a frame, or declines."""

import sys

import numpy as np

from ..ir import DOUBLE, INT, POINTER, Value, select
from ..kernels.abi import PACKED, STRIDED, UNIFORM, Rows
from ..system import objects, python
from ..system.objects import Array, is_a
from .invocation import Invocation
from .layout import NO_BATCH, Plan, PortWord, port_words

_OUT = sys.intern("out")


def find_out(call: Invocation) -> Value:
    _, args, count, keywords = call.b.parameters
    call.decline_if(objects.length(keywords).ne(1))
    call.decline_if(objects.tuple_items(keywords).load().ne(id(_OUT)))
    out = args.at(count).load(POINTER)
    return select(out.eq(id(None)), 0, out)


def read_argument(call: Invocation, k: Value, obj: Value) -> None:
    b, port = call.b, port_words(call.plan, k)
    item, rank = port.at(PortWord.ITEM).load(), port.at(PortWord.RANK).load()
    following = b.label("following")
    call.layouts.at(k, "i8").store(b.value(UNIFORM, "i8"))
    with b.when(port.at(PortWord.IS_DATA).load().ne(0), rare=True):
        _read_data(call, k, obj)
        b.jump(following)
    is_number = select(item.eq(8), is_a(obj, float, np.float64), is_a(obj, complex, np.complex128))
    with b.when(is_number & rank.eq(0)):
        call.place(k, objects.payload(obj), item, 0)
        b.jump(following)
    with b.when(is_a(obj, np.ndarray)):
        stride = _read_array(call, k, Array(obj))
        layout = select(stride.eq(0), UNIFORM, select(stride.eq(item), PACKED, STRIDED))
        call.layouts.at(k, "i8").store(layout.cast("trunc", "i8"))
        b.jump(following)
    # What is left is a number to convert, or a flat sequence of numbers.
    is_list, single, size = is_a(obj, list), b.allocate(1), port.at(PortWord.SIZE).load()
    with b.when(rank.ne(0)):
        call.decline_if(rank.ne(1) | ~(is_list | is_a(obj, tuple)))
        call.decline_if(objects.length(obj).ne(size))
    single.store(obj)
    items = select(rank.eq(0), single, objects.tuple_items(obj))
    items = b.branch_value(is_list & rank.ne(0), items, lambda: objects.list_items(obj), rare=False)
    room = call.buffer.at(port.at(PortWord.START).load())
    with b.loop(0, size) as each:
        _read_number(
            call, items.at(each.index).load(POINTER), room.at(each.index * item, "i8"), item
        )
    call.place(k, room, item, 0)
    b.jump(following)
    b.start(following)


def _read_data(call: Invocation, k: Value, obj: Value) -> None:
    """Describe a data array, which must be laid out just as the plan says."""
    b, port, array = call.b, port_words(call.plan, k), Array(obj)
    rank, lengths = port.at(PortWord.RANK).load(), port.at(PortWord.SHAPE).load(POINTER)
    call.decline_if(~is_a(obj, np.ndarray))
    call.decline_if(~array.has_dtype(port.at(PortWord.DTYPE).load(POINTER)) | array.rank.ne(rank))
    with b.loop(0, rank) as axes:
        call.decline_if(array.length(axes.index).ne(lengths.at(axes.index).load()))
        call.decline_if(array.stride(axes.index).ne(lengths.at(rank + axes.index).load()))
    call.place(k, array.data, lengths, lengths.at(rank))
    call.pointers.at(k).store(Rows(call.frame, k).words)


def _read_number(call: Invocation, obj: Value, target: Value, item: Value) -> None:
    b = call.b
    is_float, is_int = is_a(obj, float, np.float64), is_a(obj, int)
    is_complex = is_a(obj, complex, np.complex128) & item.ne(8)
    call.decline_if(~(is_float | is_int | is_complex))
    target.at(item - 8, "i8").store(0.0)
    with b.when(is_complex):
        target.at(1).store(objects.payload(obj).at(1).load(DOUBLE))
    with b.when(~is_int):
        target.store(objects.float_value(obj))
    with b.when(is_int):
        overflow = b.allocate(1)
        whole = python(b, "PyLong_AsLongLongAndOverflow", INT, obj, overflow)
        call.decline_if(overflow.load("i32").ne(0))
        target.store(whole.cast("sitofp", DOUBLE))


def _read_array(call: Invocation, k: Value, array: Array) -> Value:
    """Put an array in the frame, and return its stride between points."""
    b, port = call.b, port_words(call.plan, k)
    rank, item = port.at(PortWord.RANK).load(), port.at(PortWord.ITEM).load()
    has_batch = array.rank.ne(rank)
    call.decline_if(~array.has_dtype(port.at(PortWord.DTYPE).load(POINTER)))
    call.decline_if(has_batch & array.rank.ne(rank + 1))
    # Its own axes must be one evenly spaced run. Those of length one do not count.
    with b.loop(0, rank, carried=[item, b.value(1, INT)]) as axes:
        axis, (stride, run) = rank - 1 - axes.index, axes.carried
        length, own = array.length(axis), array.stride(axis)
        call.decline_if(length.ne(port.at(PortWord.SHAPE).load(POINTER).at(axis).load()))
        stride = select(run.eq(1) & (length > 1), own, stride)
        call.decline_if((length > 1) & own.ne(stride * run))
        axes.carried = [stride, run * length]
    with b.when(axes.carried[0].ne(item), rare=True):
        call.is_scattered.store(1)

    def batch_stride() -> Value:
        points, length = call.points.load(), array.length(rank)
        call.decline_if(points.ne(NO_BATCH) & points.ne(length))
        call.decline_if(call.plan.at(Plan.TAKES_BATCHES).load().eq(0))
        call.points.store(length)
        return select(length > 1, array.stride(rank), item)

    point_stride = b.branch_value(has_batch, b.value(0, INT), batch_stride, rare=False)
    call.place(k, array.data, axes.carried[0], point_stride)
    return point_stride


def read_out(call: Invocation, out: Value) -> None:
    b, holder, points = call.b, call.b.allocate(1), call.points.load()
    holder.store(out)
    call.results.store(holder)
    with b.when(call.container.ne(id(None))):
        call.results.store(objects.tuple_items(out))
        call.decline_if(~is_a(out, tuple))
        call.decline_if(objects.length(out).ne(call.ports - call.arguments))
    with b.loop(call.arguments, call.ports) as each:
        obj, port = call.result_slot(each.index).load(POINTER), port_words(call.plan, each.index)
        call.decline_if(~is_a(obj, np.ndarray))
        array, item = Array(obj), port.at(PortWord.ITEM).load()
        rank = port.at(PortWord.RANK).load() + points.ne(NO_BATCH).cast("zext", INT)
        call.decline_if(array.rank.ne(rank) | ~array.is_writeable)
        stride = _read_array(call, each.index, array)
        call.decline_if(points.ne(NO_BATCH) & stride.ne(item))
    _refuse_overlap(call, select(points > 0, points, 1))
    with b.loop(call.arguments, select(points > 0, call.ports, 0)) as each:
        port, rows = port_words(call.plan, each.index), Rows(call.frame, each.index)
        is_stored = port.at(PortWord.IS_STORED).load(POINTER)
        with (
            b.loop(0, select(is_stored.eq(0), 0, port.at(PortWord.SIZE).load())) as elements,
            b.when(is_stored.at(elements.index, "i8").load("i8").eq(0)),
        ):
            rows.row(elements.index).clear(points * port.at(PortWord.ITEM).load())
    python(b, "Py_IncRef", "void", out)
    call.answer.store(out)


def _refuse_overlap(call: Invocation, points: Value) -> None:
    """Leave it to Python if a result shares memory with itself or with another port."""
    b = call.b
    with b.loop(0, call.ports) as each:
        port, words = port_words(call.plan, each.index), call.frame.at(Rows.WORDS * each.index)
        size, item = port.at(PortWord.SIZE).load(), port.at(PortWord.ITEM).load()
        low, high, step = words.load(), words.load() + item, words.at(1).load()
        for span in (step * (size - 1), words.at(2).load() * (points - 1)):
            low, high = low + select(span < 0, span, 0), high + select(span > 0, span, 0)
        call.bounds.at(2 * each.index).store(low)
        call.bounds.at(2 * each.index + 1).store(high)
        with b.when(port.at(PortWord.IS_DATA).load().ne(0)):
            extent = port.at(PortWord.SHAPE).load(POINTER).at(2 * port.at(PortWord.RANK).load())
            call.bounds.at(2 * each.index).store(words.load() + extent.load(INT, 2))
        with b.when(each.index >= call.arguments):
            call.decline_if((size > 1) & (step < item * points))
            with b.loop(0, each.index) as others:
                other = call.bounds.at(2 * others.index)
                call.decline_if((other.load() < high) & (low < other.at(1).load()))
