"""The built-in function that Python calls: it unpacks arguments, runs a kernel and makes results.

It takes floats, flat lists of them, arrays of the right type with at most one batch axis, and data
arrays that are laid out as its plan says. Anything else goes to a fallback in Python, which puts it
in that form or says what is wrong.
"""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

from ..ir import INT, POINTER, Value, select
from ..kernels.abi import CACHE_LINE, PACKED, STREAMED, TOO_SLOW, Rows
from ..machine import LOCK, Code, host
from ..system import keep_forever, python
from ..system.vectorcall import bypass, define_vectorcall
from .arguments import find_out, read_argument, read_out
from .driver import call_point, define_run
from .invocation import Invocation, Own
from .layout import GRAIN, LARGE_RESULT, NO_BATCH, PortWord, Tier, port_words, tier_word
from .pool import new_workspace
from .results import make_results, make_scalars
from .workspace import now, set_deadline

_METH_FASTCALL_KEYWORDS = 0x82
# Work shorter than this many nanoseconds keeps the GIL.
_RELEASE_GIL = 20_000
_NAME = ctypes.create_string_buffer(b"kernel")
# CPython's PyMethodDef. Every entry point reads its function from here, at each call.
_method = (ctypes.c_int64 * 4)(ctypes.addressof(_NAME), 0, _METH_FASTCALL_KEYWORDS, 0)
_FUNCTION = 1
_new_builtin = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))
keep_forever((_NAME, _method))


def make_entry(results: int, *parts: Any) -> Callable[..., Any]:
    """Return the entry point for the items of `Own`, less its spares."""
    with LOCK:
        if not _method[_FUNCTION]:
            _compile(level=0)
    return _new_builtin(_method, (*parts, [None] * 2 * results), None)


@cache
def optimise_entry() -> None:
    """Speed up all entry points. That takes longer than a first result should, so it waits."""
    _compile(level=1)


def install(obj: Any, entry: Callable[..., Any]) -> None:
    """Make an entry point the way that `obj` is called. Its class is made `with_vectorcall`."""
    bypass(obj, entry, _vectorcall())


@cache
def _vectorcall() -> int:
    module = host().module()
    define_vectorcall(module, ctypes.addressof(_method) + 8 * _FUNCTION)
    return keep_forever(Code(module, host())).addresses["vectorcall"]


def _compile(level: int) -> None:
    module = host().module()
    _define(Invocation(module, define_run(module)))
    _method[_FUNCTION] = keep_forever(Code(module, host(), level)).addresses["entry"]


def _define(call: Invocation) -> None:
    b, (_, args, count, keywords) = call.b, call.b.parameters
    done = b.label("done")
    call.points.store(NO_BATCH)
    call.is_scattered.store(0)
    call.answer.store(0)
    with b.scope():
        call.decline_if(count.ne(call.arguments))
        out = b.branch_value(keywords.ne(0), keywords, lambda: find_out(call))
        with b.loop(0, call.arguments) as each:
            read_argument(call, each.index, args.at(each.index).load(POINTER))
        with b.when(out.ne(0), rare=True):
            read_out(call, out)
        with b.when(out.eq(0)):
            make_results(call)
        _execute(call)
        with b.when(out.eq(0) & call.points.load().eq(NO_BATCH)):
            make_scalars(call)
        b.jump(done)
    b.start(call.decline)
    fallback = call.own(Own.FALLBACK)
    call.answer.store(python(b, "PyObject_Vectorcall", POINTER, fallback, args, count, keywords))
    b.jump(done)
    b.start(call.failed)
    python(b, "Py_DecRef", "void", call.answer.load(POINTER))
    call.answer.store(0)
    b.jump(done)
    b.start(done)
    with b.when(call.is_large, rare=True):
        python(b, "PyMem_RawFree", "void", call.frame)
    b.finish(call.answer.load(POINTER))


def _spend(call: Invocation, budget: Tier, work: Value, key: Value) -> None:
    """Count work done without an optimised kernel, and compile one once it would have paid."""
    b, left = call.b, tier_word(call.plan, budget).load() - work
    tier_word(call.plan, budget).store(left)
    with b.when(left < 0, rare=True):
        done = python(b, "PyObject_CallOneArg", POINTER, call.own(Own.COMPILE), key)
        with b.when(done.eq(0) & (budget == Tier.BATCH_BUDGET)):
            python(b, "Py_DecRef", "void", key)
        call.fail_if(done.eq(0))
        python(b, "Py_DecRef", "void", done)


def _batch_kernel(call: Invocation, work: Value) -> Value:
    b, kernels = call.b, call.own(Own.KERNELS)
    is_long = call.points.load() >= GRAIN
    with b.loop(call.arguments, call.ports) as each:
        port, start = port_words(call.plan, each.index), Rows(call.frame, each.index).start
        row = call.points.load() * port.at(PortWord.ITEM).load()
        steps = start.cast("ptrtoint", INT) | Rows(call.frame, each.index).element_stride | row
        is_streamed = is_long & (row * port.at(PortWord.SIZE).load() >= LARGE_RESULT)
        layout = select(is_streamed & (steps & (CACHE_LINE - 1)).eq(0), STREAMED, PACKED)
        call.layouts.at(each.index, "i8").store(layout.cast("trunc", "i8"))
    key = python(b, "PyBytes_FromStringAndSize", POINTER, call.layouts, call.ports)
    call.fail_if(key.eq(0))

    def after_spending() -> Value:
        _spend(call, Tier.BATCH_BUDGET, work, key)
        return python(b, "PyDict_GetItem", POINTER, kernels, key)

    found = python(b, "PyDict_GetItem", POINTER, kernels, key)
    found = b.branch_value(found.eq(0), found, after_spending)
    python(b, "Py_DecRef", "void", key)
    return b.branch_value(
        found.ne(0), found, lambda: python(b, "PyLong_AsVoidPtr", POINTER, found), rare=False
    )


def _execute(call: Invocation) -> None:
    b = call.b
    with b.loop(0, 3, carried=[b.value(TOO_SLOW, INT)]) as attempts:
        attempts.stop_if(attempts.carried[0].ne(TOO_SLOW))
        attempts.carried = [_attempt(call, is_again=attempts.index.ne(0))]
    (status,) = attempts.carried
    with b.when(status.ne(0), rare=True):
        # An interrupt has set its exception already.
        call.fail_if(python(b, "PyErr_Occurred", POINTER).ne(0))
        number = python(b, "PyLong_FromLongLong", POINTER, status)
        call.fail_if(number.eq(0))
        report = python(b, "PyObject_CallOneArg", POINTER, call.own(Own.FAIL), number)
        python(b, "Py_DecRef", "void", number)
        call.fail_if(report.eq(0))
        python(b, "PyObject_Vectorcall", POINTER, report, *b.parameters[1:])
        python(b, "Py_DecRef", "void", report)
        b.jump(call.failed)


def _attempt(call: Invocation, is_again: Value) -> Value:
    """Run a kernel and return its status. An attempt `is_again` after a tier that gave up."""
    b, plan, null = call.b, call.plan, call.b.value(0, POINTER)
    points = select(call.points.load().eq(NO_BATCH), 1, call.points.load())
    work = points * tier_word(plan, Tier.COST).load()
    is_wide = points >= tier_word(plan, Tier.WIDTH).load()
    kernel = b.branch_value(is_wide, null, lambda: _batch_kernel(call, work))
    with b.when(~is_wide | is_again):
        spent = select(is_again, tier_word(plan, Tier.POINT_BUDGET).load() + 1, work)
        key = select(is_again, b.value(id(True), POINTER), b.value(id(False), POINTER))
        _spend(call, Tier.POINT_BUDGET, spent, key)
    is_long, workspace = work > _RELEASE_GIL, new_workspace(b, watches=True)
    thread = b.branch_value(is_long, null, lambda: python(b, "PyEval_SaveThread", POINTER))
    limit = tier_word(plan, Tier.DRAFT_LIMIT).load()
    is_timed = limit.ne(0) & kernel.eq(0)
    began = b.branch_value(is_timed, limit, lambda: now(b))
    set_deadline(workspace, select(is_timed, began + limit, 0))
    is_direct = points.eq(1) & call.is_scattered.load().eq(0) & kernel.eq(0)
    status = b.branch_value(
        is_direct, b.value(0, INT), lambda: call_point(plan, call.pointers, workspace), rare=False
    )
    operands = plan, call.frame, points, kernel, workspace.words
    status = b.branch_value(~is_direct, status, lambda: b.call(call.run, *operands))
    with b.when(is_timed, rare=True):
        budget = tier_word(plan, Tier.POINT_BUDGET)
        budget.store(budget.load() - (now(b) - began))
    with b.when(status.ne(0), rare=True):
        workspace.release(0)
    with b.when(is_long, rare=True):
        python(b, "PyEval_RestoreThread", "void", thread)
    return status
