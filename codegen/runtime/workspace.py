"""The caller's side of a workspace: memory, and the watch for Ctrl-C."""

import ctypes
import time
from enum import IntEnum

from .. import system
from ..ir import INT, POINTER, Builder, Module, Value, select
from ..kernels.abi import CACHE_LINE, FUEL, INTERRUPTED, Service, Workspace

_SIGNAL_PERIOD = 20_000_000  # nanoseconds
_NOT_WATCHING = -1
# The address of each Service. The pool fills them in.
services = system.keep_forever((ctypes.c_int64 * len(Service))())


class _Own(IntEnum):
    CALL = Workspace.OWN  # the workspace of the thread that made the call
    IS_INTERRUPTED = Workspace.OWN + 1  # kept in that one
    LOOKED = Workspace.OWN + 2  # when this thread last looked for a signal, or 0 if never
    END = Workspace.OWN + 3


def start_workspace(b: Builder, *, watches: bool, helps: Workspace | None = None) -> Workspace:
    """Return a fresh workspace. Whoever starts one releases it to 0 after a kernel has failed."""
    words = b.allocate(_Own.END)
    call = words if helps is None else helps.words.at(_Own.CALL).load(POINTER)
    looked = 0 if watches else _NOT_WATCHING
    values: list[Value | int] = [ctypes.addressof(services), FUEL, 0, call, 0, looked]
    for word, value in enumerate(values):
        words.at(word).store(value)
    return Workspace(words)


def now(b: Builder) -> Value:
    clock = b.allocate(2)
    system.libc(b, "clock_gettime", "i32", time.CLOCK_MONOTONIC, clock)
    return clock.load() * 10**9 + clock.at(1).load()


def define_allocate(module: Module) -> None:
    """Blocks form a list, newest first, in which each starts with the address of the next."""
    b = module.function("allocate", POINTER, [POINTER, INT])
    newest, size = b.parameters[0].at(Workspace.BLOCKS), b.parameters[1]
    block = system.libc(b, "malloc", POINTER, size + 2 * CACHE_LINE)
    b.finish_if(block.eq(0), 0)
    block.store(newest.load())
    newest.store(block)
    b.finish(block.at(CACHE_LINE + (-block.cast("ptrtoint", INT) & (CACHE_LINE - 1)), "i8"))


def define_release(module: Module) -> None:
    b = module.function("release", "void", [POINTER, INT])
    newest, mark = b.parameters[0].at(Workspace.BLOCKS), b.parameters[1]
    with b.forever() as stop_if:
        stop_if(newest.load().eq(mark))
        block = newest.load(POINTER)
        newest.store(block.load())
        system.libc(b, "free", "void", block)
    b.finish()


def define_poll(module: Module) -> Builder:
    """Let Python run its signal handlers now and then, and tell all threads if one raised."""
    b = module.function("poll", INT, [POINTER])
    (own,) = b.parameters
    own.at(Workspace.FUEL).store(FUEL)
    is_interrupted = own.at(_Own.CALL).load(POINTER).at(_Own.IS_INTERRUPTED)
    b.finish_if(is_interrupted.load_atomic().ne(0), INTERRUPTED)
    looked = own.at(_Own.LOOKED).load()
    b.finish_if(looked.eq(_NOT_WATCHING), 0)
    is_due = looked.ne(0) & ((time_now := now(b)) - looked > _SIGNAL_PERIOD)
    own.at(_Own.LOOKED).store(select(looked.eq(0) | is_due, time_now, looked))
    b.finish_if(~is_due, 0)
    state = system.python(b, "PyGILState_Ensure", "i32")
    has_raised = system.python(b, "PyErr_CheckSignals", "i32").ne(0)
    system.python(b, "PyGILState_Release", "void", state)
    is_interrupted.update_atomic("xchg", has_raised.cast("zext", INT))
    b.finish(select(has_raised, INTERRUPTED, 0))
    return b
