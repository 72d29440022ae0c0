"""The built-in function that Python calls: it unpacks arguments, runs a kernel and makes results.

It takes floats, flat lists of them, and arrays of the right type with at most one batch axis.
Anything else goes to a fallback in Python, which puts it in that form or says what is wrong.
"""

import ctypes
import sys
from collections.abc import Callable
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from ..builder import DOUBLE, INT, POINTER, Builder, Module, Value, select
from ..machine import LOCK, Code, host
from . import objects
from .driver import call_point, define_run, port_words
from .layout import PACKED, STRIDED, UNIFORM, Plan, PortWord, Rows
from .objects import Array, is_a
from .system import clear, python
from .vectorcall import bypass, define_vectorcall

_METH_FASTCALL_KEYWORDS = 0x82
_NO_BATCH = -1
_STACK_WORDS = 1024
_MOST_AXES = 65
# Work shorter than this many nanoseconds keeps the GIL.
_RELEASE_GIL = 20_000
_OUT = sys.intern("out")
# A result of up to this many elements is kept, and given out again once nothing refers to it.
_MOST_RECYCLED = 512


class _Self(IntEnum):
    """The items of the tuple that is the built-in's `self`."""

    PLAN = 0  # an array of words
    IS_TUPLE = 1  # whether to return the results as a tuple, or the only one as it is
    FALLBACK = 2  # called with the same arguments
    KERNELS = 3  # batch kernels' addresses, by the bytes of their arguments' layouts
    COMPILE = 4  # called with such bytes, or with None for the point kernel
    FAIL = 5  # called with a kernel's status, and raises
    # Two arrays for each result, since the last one is mostly still in use during the next call.
    SPARES = 6


def make_entry(results: int, *parts: Any) -> Callable[..., Any]:
    """Return the entry point for the items of `_Self`, less its spares."""
    with LOCK:
        new, definition, _ = _runtime()
    return new(definition, (*parts, [None] * 2 * results), None)


def install(obj: Any, entry: Callable[..., Any]) -> None:
    """Make an entry point the way that `obj` is called. Its class is made `with_vectorcall`."""
    bypass(obj, entry, _runtime()[2][0].addresses["vectorcall"])


@cache
def _runtime() -> tuple[Callable[..., Any], ctypes.Array, tuple]:
    module = host().module()
    entry = _Entry(module, define_run(module))
    entry.define()
    define_vectorcall(module, entry.b)
    code, name = Code(module, host(), level=1), ctypes.create_string_buffer(b"kernel")
    words = ctypes.addressof(name), code.addresses["entry"], _METH_FASTCALL_KEYWORDS, 0
    signature = ctypes.PYFUNCTYPE(
        ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    new = signature(("PyCFunction_NewEx", ctypes.pythonapi))
    runtime = new, (ctypes.c_int64 * 4)(*words), (code, name)
    # Entry points may outlive this module at exit, and they read the definition as they go.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(runtime))
    return runtime


class _Entry:
    """Writes `entry(self, args, count, keywords)`. Each method emits one stage of a call."""

    def __init__(self, module: Module, run: Builder) -> None:
        self.run = run
        b = self.b = module.function("entry", POINTER, [POINTER, POINTER, INT, POINTER])
        self.plan = Array(self.own(_Self.PLAN)).data
        self.is_tuple = self.own(_Self.IS_TUPLE).eq(id(True))
        self.arguments = self.plan.at(Plan.ARGUMENTS).load()
        self.ports = self.arguments + self.plan.at(Plan.RESULTS).load()
        # For each port: a frame, a pointer, two bounds and a layout. Then room for the arguments.
        words = 7 * self.ports + self.plan.at(Plan.ARGUMENT_WORDS).load()
        stack = b.allocate(_STACK_WORDS)
        self.is_large = words > _STACK_WORDS
        self.frame = b.amend(
            self.is_large, stack, lambda: python(b, "PyMem_RawMalloc", POINTER, 8 * words)
        )
        with b.when(self.frame.eq(0), rare=True):
            b.finish(python(b, "PyErr_NoMemory", POINTER))
        self.pointers, self.bounds, self.layouts, self.buffer = (
            self.frame.at(k * self.ports) for k in (3, 4, 6, 7)
        )
        self.points, self.is_scattered, self.answer = (b.allocate(1) for _ in range(3))

    def own(self, item: _Self) -> Value:
        return objects.tuple_items(self.b.parameters[0]).at(item).load(POINTER)

    def leave_if(self, condition: Value, label: str = "decline") -> None:
        onward = self.b.fresh("onward")
        weights = '!prof !{!"branch_weights", i32 1, i32 1000}'
        self.b.statement(f"br {condition}, label %{label}, label %{onward}, {weights}")
        self.b.start(onward)

    def define(self) -> None:
        b, (_, args, count, keywords) = self.b, self.b.parameters
        self.points.store(_NO_BATCH)
        self.is_scattered.store(0)
        self.answer.store(0)
        with b.scope():
            self.leave_if(count.ne(self.arguments))
            out = b.amend(keywords.ne(0), keywords, self.find_out)
            with b.loop(0, self.arguments) as each:
                self.read_argument(each.index, args.at(each.index).load(POINTER))
            with b.when(out.ne(0), rare=True):
                self.read_out(out)
            with b.when(out.eq(0)):
                self.make_results()
            self.execute()
            with b.when(out.eq(0) & self.points.load().eq(_NO_BATCH)):
                self.make_scalars()
            b.jump("done")
        b.start("decline")
        fallback = self.own(_Self.FALLBACK)
        self.answer.store(
            python(b, "PyObject_Vectorcall", POINTER, fallback, args, count, keywords)
        )
        b.jump("done")
        b.start("failed")
        python(b, "Py_DecRef", "void", self.answer.load(POINTER))
        self.answer.store(0)
        b.jump("done")
        b.start("done")
        with b.when(self.is_large, rare=True):
            python(b, "PyMem_RawFree", "void", self.frame)
        b.finish(self.answer.load(POINTER))

    def find_out(self) -> Value:
        _, args, count, keywords = self.b.parameters
        self.leave_if(objects.length(keywords).ne(1))
        self.leave_if(objects.tuple_items(keywords).load().ne(id(_OUT)))
        out = args.at(count).load(POINTER)
        return select(out.eq(id(None)), 0, out)

    def place(
        self, k: Value, start: Value, element_stride: Value, point_stride: Value | int
    ) -> None:
        Rows(self.frame, k).set(start, element_stride, point_stride)
        self.pointers.at(k).store(start)

    def scalar_result(self, k: Value) -> Value:
        """Return room for a scalar. Bounds are needed only with `out`, where there is none."""
        return self.bounds.at(2 * k)

    def read_argument(self, k: Value, obj: Value) -> None:
        b, port = self.b, port_words(self.plan, k)
        item, rank = port.at(PortWord.ITEM).load(), port.at(PortWord.RANK).load()
        following = b.fresh("following")
        self.layouts.at(k, "i8").store(b.value(UNIFORM, "i8"))
        is_number = select(
            item.eq(8), is_a(obj, float, np.float64), is_a(obj, complex, np.complex128)
        )
        with b.when(is_number & rank.eq(0)):
            self.place(k, objects.payload(obj), item, 0)
            b.jump(following)
        with b.when(is_a(obj, np.ndarray)):
            stride = self.read_array(k, Array(obj))
            layout = select(stride.eq(0), UNIFORM, select(stride.eq(item), PACKED, STRIDED))
            self.layouts.at(k, "i8").store(layout.cast("trunc", "i8"))
            b.jump(following)
        # What is left is a number to convert, or a flat sequence of numbers.
        is_list, single, size = is_a(obj, list), b.allocate(1), port.at(PortWord.SIZE).load()
        with b.when(rank.ne(0)):
            self.leave_if(rank.ne(1) | ~(is_list | is_a(obj, tuple)))
            self.leave_if(objects.length(obj).ne(size))
        single.store(obj)
        items = select(rank.eq(0), single, objects.tuple_items(obj))
        items = b.amend(is_list & rank.ne(0), items, lambda: objects.list_items(obj), rare=False)
        room = self.buffer.at(port.at(PortWord.START).load())
        with b.loop(0, size) as each:
            self.read_number(
                items.at(each.index).load(POINTER), room.at(each.index * item, "i8"), item
            )
        self.place(k, room, item, 0)
        b.jump(following)
        b.start(following)

    def read_number(self, obj: Value, target: Value, item: Value) -> None:
        b = self.b
        is_float, is_int = is_a(obj, float, np.float64), is_a(obj, int)
        is_complex = is_a(obj, complex, np.complex128) & item.ne(8)
        self.leave_if(~(is_float | is_int | is_complex))
        target.at(item - 8, "i8").store(0.0)
        with b.when(is_complex):
            target.at(1).store(objects.payload(obj).at(1).load(DOUBLE))
        with b.when(~is_int):
            target.store(objects.float_value(obj))
        with b.when(is_int):
            overflow = b.allocate(1)
            whole = python(b, "PyLong_AsLongLongAndOverflow", INT, obj, overflow)
            self.leave_if(overflow.load("i32").ne(0))
            target.store(whole.cast("sitofp", DOUBLE))

    def read_array(self, k: Value, array: Array) -> Value:
        """Put an array in the frame, and return its stride between points."""
        b, port = self.b, port_words(self.plan, k)
        rank, item = port.at(PortWord.RANK).load(), port.at(PortWord.ITEM).load()
        has_batch = array.rank.ne(rank)
        self.leave_if(array.dtype.ne(port.at(PortWord.DTYPE).load()))
        self.leave_if(has_batch & array.rank.ne(rank + 1))
        # Its own axes must be one evenly spaced run. Those of length one do not count.
        with b.loop(0, rank, carried=[item, b.value(1, INT)]) as axes:
            axis, (stride, run) = rank - 1 - axes.index, axes.carried
            length, own = array.length(axis), array.stride(axis)
            self.leave_if(length.ne(port.at(PortWord.SHAPE).load(POINTER).at(axis).load()))
            stride = select(run.eq(1) & (length > 1), own, stride)
            self.leave_if((length > 1) & own.ne(stride * run))
            axes.carried = [stride, run * length]
        with b.when(axes.carried[0].ne(item), rare=True):
            self.is_scattered.store(1)

        def batch_stride() -> Value:
            points, length = self.points.load(), array.length(rank)
            self.leave_if(points.ne(_NO_BATCH) & points.ne(length))
            self.points.store(length)
            return select(length > 1, array.stride(rank), item)

        point_stride = b.amend(has_batch, b.value(0, INT), batch_stride, rare=False)
        self.place(k, array.data, axes.carried[0], point_stride)
        return point_stride

    def result_slot(self, k: Value, holder: Value) -> Value:
        """Return where result k is: in the tuple at `holder`, or at `holder` itself."""
        in_tuple = objects.tuple_items(holder.load(POINTER)).at(k - self.arguments)
        return select(self.is_tuple, in_tuple, holder)

    def read_out(self, out: Value) -> None:
        b, holder, points = self.b, self.b.allocate(1), self.points.load()
        holder.store(out)
        with b.when(self.is_tuple):
            self.leave_if(~is_a(out, tuple))
            self.leave_if(objects.length(out).ne(self.ports - self.arguments))
        with b.loop(self.arguments, self.ports) as each:
            obj, port = (
                self.result_slot(each.index, holder).load(POINTER),
                port_words(self.plan, each.index),
            )
            self.leave_if(~is_a(obj, np.ndarray))
            array, item = Array(obj), port.at(PortWord.ITEM).load()
            rank = port.at(PortWord.RANK).load() + points.ne(_NO_BATCH).cast("zext", INT)
            self.leave_if(array.rank.ne(rank) | ~array.is_writeable)
            stride = self.read_array(each.index, array)
            self.leave_if(points.ne(_NO_BATCH) & stride.ne(item))
        self.refuse_overlap(select(points > 0, points, 1))
        with b.loop(self.arguments, select(points > 0, self.ports, 0)) as each:
            port, rows = port_words(self.plan, each.index), Rows(self.frame, each.index)
            with b.loop(
                0, port.at(PortWord.SIZE).load() * port.at(PortWord.IS_SPARSE).load()
            ) as elements:
                clear(rows.row(elements.index), points * port.at(PortWord.ITEM).load())
        python(b, "Py_IncRef", "void", out)
        self.answer.store(out)

    def refuse_overlap(self, points: Value) -> None:
        """Leave it to Python if a result shares memory with itself or with another port."""
        b = self.b
        with b.loop(0, self.ports) as each:
            port, words = port_words(self.plan, each.index), self.frame.at(Rows.WORDS * each.index)
            size, item = port.at(PortWord.SIZE).load(), port.at(PortWord.ITEM).load()
            low, high, step = words.load(), words.load() + item, words.at(1).load()
            for span in (step * (size - 1), words.at(2).load() * (points - 1)):
                low, high = low + select(span < 0, span, 0), high + select(span > 0, span, 0)
            self.bounds.at(2 * each.index).store(low)
            self.bounds.at(2 * each.index + 1).store(high)
            with b.when(each.index >= self.arguments):
                self.leave_if((size > 1) & (step < item * points))
                with b.loop(0, each.index) as others:
                    other = self.bounds.at(2 * others.index)
                    self.leave_if((other.load() < high) & (low < other.at(1).load()))

    def make_results(self) -> None:
        b, points = self.b, self.points.load()
        has_batch = points.ne(_NO_BATCH)
        with b.when(self.is_tuple):
            self.answer.store(python(b, "PyTuple_New", POINTER, self.ports - self.arguments))
            self.leave_if(self.answer.load().eq(0), "failed")
        with b.loop(self.arguments, self.ports) as each:
            k, port = each.index, port_words(self.plan, each.index)
            rank, item = port.at(PortWord.RANK).load(), port.at(PortWord.ITEM).load()

            def make_array() -> Value:
                spares = objects.list_items(self.own(_Self.SPARES)).at(2 * (k - self.arguments))
                is_kept = ~has_batch & (port.at(PortWord.SIZE).load() <= _MOST_RECYCLED)
                array = b.amend(
                    is_kept,
                    b.value(0, POINTER),
                    lambda: self.unused_spare(port, spares),
                    rare=False,
                )
                array = b.amend(array.eq(0), array, lambda: self.new_result(port, spares, is_kept))
                self.result_slot(k, self.answer).store(array)
                return Array(array).data

            start = b.amend(has_batch | rank.ne(0), self.scalar_result(k), make_array, rare=False)
            self.place(k, start, select(has_batch, points * item, item), item)

    def unused_spare(self, port: Value, spares: Value) -> Value:
        """Return a new reference to a spare that nobody can tell from a fresh array, or null."""
        b, first = self.b, spares.load(POINTER)
        spare = select(objects.is_unshared(first), first, spares.at(1).load(POINTER))

        def checked() -> Value:
            array, rank = Array(spare), port.at(PortWord.RANK).load()
            is_same = (
                array.is_pristine
                & array.rank.eq(rank)
                & array.dtype.eq(port.at(PortWord.DTYPE).load())
            )
            with b.loop(0, select(is_same, rank, 0), carried=[is_same]) as axes:
                length = port.at(PortWord.SHAPE).load(POINTER).at(axes.index).load()
                axes.carried = [axes.carried[0] & array.length(axes.index).eq(length)]
            with b.when(axes.carried[0]):
                objects.share(spare)
            return select(axes.carried[0], spare, 0)

        return b.amend(objects.is_unshared(spare), b.value(0, POINTER), checked, rare=False)

    def new_result(self, port: Value, spares: Value, is_kept: Value) -> Value:
        b, points, shape = self.b, self.points.load(), self.b.allocate(_MOST_AXES)
        rank, has_batch = port.at(PortWord.RANK).load(), points.ne(_NO_BATCH)
        with b.loop(0, rank) as axes:
            shape.at(axes.index).store(port.at(PortWord.SHAPE).load(POINTER).at(axes.index).load())
        shape.at(rank).store(points)
        dtype = port.at(PortWord.DTYPE).load(POINTER)
        python(b, "Py_IncRef", "void", dtype)
        # Pages of zeros that the kernel never writes cost nothing.
        is_zeroed = has_batch & port.at(PortWord.IS_SPARSE).load().ne(0)
        array = objects.new_array(dtype, rank + has_batch.cast("zext", INT), shape, is_zeroed)
        self.leave_if(array.eq(0), "failed")
        with b.when(is_kept):
            dropped = spares.at(1).load(POINTER)
            spares.at(1).store(spares.load(POINTER))
            spares.store(array)
            objects.share(array)
            python(b, "Py_DecRef", "void", dropped)
        return array

    def make_scalars(self) -> None:
        b = self.b
        with b.loop(self.arguments, self.ports) as each:
            port = port_words(self.plan, each.index)
            with b.when(port.at(PortWord.RANK).load().eq(0)):
                slot, room = (
                    self.result_slot(each.index, self.answer),
                    self.scalar_result(each.index),
                )
                is_real = port.at(PortWord.ITEM).load().eq(8)
                with b.when(is_real):
                    slot.store(python(b, "PyFloat_FromDouble", POINTER, room.load(DOUBLE)))
                with b.when(~is_real):
                    parts = room.load(DOUBLE), room.at(1).load(DOUBLE)
                    slot.store(python(b, "PyComplex_FromDoubles", POINTER, *parts))
                self.leave_if(slot.load().eq(0), "failed")

    def spend(self, budget: Plan, work: Value, key: Value) -> None:
        """Count work done without an optimised kernel, and compile one once it would have paid."""
        b, left = self.b, self.plan.at(budget).load() - work
        self.plan.at(budget).store(left)
        with b.when(left < 0, rare=True):
            done = python(b, "PyObject_CallOneArg", POINTER, self.own(_Self.COMPILE), key)
            with b.when(done.eq(0) & key.ne(id(None))):
                python(b, "Py_DecRef", "void", key)
            self.leave_if(done.eq(0), "failed")
            python(b, "Py_DecRef", "void", done)

    def batch_kernel(self, work: Value) -> Value:
        b, kernels = self.b, self.own(_Self.KERNELS)
        key = python(b, "PyBytes_FromStringAndSize", POINTER, self.layouts, self.arguments)
        self.leave_if(key.eq(0), "failed")

        def after_spending() -> Value:
            self.spend(Plan.BATCH_BUDGET, work, key)
            return python(b, "PyDict_GetItem", POINTER, kernels, key)

        found = python(b, "PyDict_GetItem", POINTER, kernels, key)
        found = b.amend(found.eq(0), found, after_spending)
        python(b, "Py_DecRef", "void", key)
        return b.amend(
            found.ne(0), found, lambda: python(b, "PyLong_AsVoidPtr", POINTER, found), rare=False
        )

    def execute(self) -> None:
        b, plan, null = self.b, self.plan, self.b.value(0, POINTER)
        points = select(self.points.load().eq(_NO_BATCH), 1, self.points.load())
        work = points * plan.at(Plan.COST).load()
        is_wide = points >= plan.at(Plan.WIDTH).load()
        kernel = b.amend(is_wide, null, lambda: self.batch_kernel(work))
        with b.when(~is_wide):
            self.spend(Plan.POINT_BUDGET, work, b.value(id(None), POINTER))
        is_long = work > _RELEASE_GIL
        thread = b.amend(is_long, null, lambda: python(b, "PyEval_SaveThread", POINTER))
        is_direct = points.eq(1) & self.is_scattered.load().eq(0) & kernel.eq(0)
        status = b.amend(
            is_direct, b.value(0, INT), lambda: call_point(plan, self.pointers), rare=False
        )
        status = b.amend(
            ~is_direct, status, lambda: b.call(self.run, plan, self.frame, points, kernel)
        )
        with b.when(is_long, rare=True):
            python(b, "PyEval_RestoreThread", "void", thread)
        with b.when(status.ne(0), rare=True):
            # An interrupt has set its exception already.
            self.leave_if(python(b, "PyErr_Occurred", POINTER).ne(0), "failed")
            number = python(b, "PyLong_FromLongLong", POINTER, status)
            self.leave_if(number.eq(0), "failed")
            python(b, "PyObject_CallOneArg", POINTER, self.own(_Self.FAIL), number)
            python(b, "Py_DecRef", "void", number)
            b.jump("failed")
