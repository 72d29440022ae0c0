"""Emit the part of the entry point that makes the results."""

from ..ir import DOUBLE, INT, POINTER, Value, at_least, select
from ..system import objects, python
from ..system.objects import Array
from .invocation import Invocation, Own
from .layout import LARGE_RESULT, NO_BATCH, PortWord, port_words

_MOST_AXES = 65
# A result of up to this many elements is kept, and given out again once nothing refers to it.
_MOST_RECYCLED = 512


def make_results(call: Invocation) -> None:
    b, points = call.b, call.points.load()
    has_batch = points.ne(NO_BATCH)
    call.results.store(call.answer)
    for container, new, items in (
        (tuple, "PyTuple_New", objects.tuple_items),
        (list, "PyList_New", objects.list_items),
    ):
        with b.when(call.container.eq(id(container))):
            call.answer.store(made := python(b, new, POINTER, call.ports - call.arguments))
            call.fail_if(made.eq(0))
            call.results.store(items(made))
    with b.loop(call.arguments, call.ports) as each:
        k, port = each.index, port_words(call.plan, each.index)
        rank, item = port.at(PortWord.RANK).load(), port.at(PortWord.ITEM).load()

        def make_array() -> Value:
            spares = objects.list_items(call.own(Own.SPARES)).at(2 * (k - call.arguments))
            is_kept = ~has_batch & (port.at(PortWord.SIZE).load() <= _MOST_RECYCLED)
            array = b.branch_value(
                is_kept,
                b.value(0, POINTER),
                lambda: _unused_spare(call, port, spares),
                rare=False,
            )
            is_large = at_least(points, 1) * item * port.at(PortWord.SIZE).load() >= LARGE_RESULT
            array = b.branch_value(is_large, array, lambda: _large_result(call, k - call.arguments))
            array = b.branch_value(
                array.eq(0), array, lambda: _new_result(call, port, spares, is_kept)
            )
            call.result_slot(k).store(array)
            return Array(array).data

        start = b.branch_value(
            has_batch | rank.ne(0), call.scalar_result(k), make_array, rare=False
        )
        call.place(k, start, select(has_batch, points * item, item), item)


def _unused_spare(call: Invocation, port: Value, spares: Value) -> Value:
    """Return a new reference to a spare that nobody can tell from a fresh array, or null."""
    b, first = call.b, spares.load(POINTER)
    spare = select(objects.is_unshared(first), first, spares.at(1).load(POINTER))

    def checked() -> Value:
        array, rank = Array(spare), port.at(PortWord.RANK).load()
        is_same = (
            array.is_pristine
            & array.rank.eq(rank)
            & array.dtype.eq(port.at(PortWord.DTYPE).load(POINTER))
        )
        with b.loop(0, select(is_same, rank, 0), carried=[is_same]) as axes:
            length = port.at(PortWord.SHAPE).load(POINTER).at(axes.index).load()
            axes.carried = [axes.carried[0] & array.length(axes.index).eq(length)]
        with b.when(axes.carried[0]):
            objects.share(spare)
        return select(axes.carried[0], spare, 0)

    return b.branch_value(objects.is_unshared(spare), b.value(0, POINTER), checked, rare=False)


def _large_result(call: Invocation, number: Value) -> Value:
    b = call.b
    count, hook = call.points.load(), call.own(Own.NEW_LARGE)
    numbers = b.allocate(2)
    for k, value in enumerate([number, count]):
        numbers.at(k).store(python(b, "PyLong_FromLongLong", POINTER, value))
        call.fail_if(numbers.at(k).load().eq(0))
    array = python(b, "PyObject_Vectorcall", POINTER, hook, numbers, 2, 0)
    for k in range(2):
        python(b, "Py_DecRef", "void", numbers.at(k).load(POINTER))
    call.fail_if(array.eq(0))
    return array


def _new_result(call: Invocation, port: Value, spares: Value, is_kept: Value) -> Value:
    b, points, shape = call.b, call.points.load(), call.b.allocate(_MOST_AXES)
    rank, has_batch = port.at(PortWord.RANK).load(), points.ne(NO_BATCH)
    with b.loop(0, rank) as axes:
        shape.at(axes.index).store(port.at(PortWord.SHAPE).load(POINTER).at(axes.index).load())
    shape.at(rank).store(points)
    dtype = port.at(PortWord.DTYPE).load(POINTER)
    python(b, "Py_IncRef", "void", dtype)
    # Pages of zeros that the kernel never writes cost nothing.
    is_zeroed = has_batch & port.at(PortWord.IS_STORED).load().ne(0)
    array = objects.new_array(dtype, rank + has_batch.cast("zext", INT), shape, is_zeroed)
    call.fail_if(array.eq(0))
    with b.when(is_kept):
        dropped = spares.at(1).load(POINTER)
        spares.at(1).store(spares.load(POINTER))
        spares.store(array)
        objects.share(array)
        python(b, "Py_DecRef", "void", dropped)
    return array


def make_scalars(call: Invocation) -> None:
    b = call.b
    with b.loop(call.arguments, call.ports) as each:
        port = port_words(call.plan, each.index)
        with b.when(port.at(PortWord.RANK).load().eq(0)):
            slot, room = call.result_slot(each.index), call.scalar_result(each.index)
            is_real = port.at(PortWord.ITEM).load().eq(8)
            with b.when(is_real):
                slot.store(python(b, "PyFloat_FromDouble", POINTER, room.load(DOUBLE)))
            with b.when(~is_real):
                parts = room.load(DOUBLE), room.at(1).load(DOUBLE)
                slot.store(python(b, "PyComplex_FromDoubles", POINTER, *parts))
            call.fail_if(slot.load().eq(0))
