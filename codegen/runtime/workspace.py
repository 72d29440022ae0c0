"""The caller's side of a workspace: memory, and the watch for Ctrl-C."""

import ctypes
import time
from enum import IntEnum

from .. import system
from ..ir import INT, POINTER, Builder, Module, Value, select
from ..kernels.abi import CACHE_LINE, FUEL, INTERRUPTED, TOO_SLOW, Service, Workspace

_SIGNAL_PERIOD = 20_000_000  # nanoseconds
_NOT_WATCHING = -1
# The address of each Service. The pool fills them in.
services = system.keep_forever((ctypes.c_int64 * len(Service))())


class _Own(IntEnum):
    CALL = Workspace.OWN  # the workspace of the thread that made the call
    STOP = Workspace.OWN + 1  # kept in that one: 0, or the status that all threads stop with
    LOOKED = Workspace.OWN + 2  # when this thread last looked for a signal, or 0 if never
    DEADLINE = Workspace.OWN + 3  # when to give up as too slow, or 0 for never
    END = Workspace.OWN + 4


class _Block(IntEnum):
    OLDER = 0
    DEPTH = 1
    SIZE = 2


class _Spare(IntEnum):
    """Blocks that are kept for the next call. Faulting in new ones takes longer than using them."""

    BYTES = 0
    TURN = 1
    SLOTS = 2


_PAGE, _LEAST_KEPT, _MOST_KEPT, _MOST_KEPT_BYTES = 4096, 1 << 16, 64, 1 << 27
_spare_blocks = system.keep_forever((ctypes.c_int64 * (_Spare.SLOTS + _MOST_KEPT))())


def start_workspace(b: Builder, *, watches: bool, helps: Workspace | None = None) -> Workspace:
    """Return a fresh workspace. Whoever starts one releases it to 0 after a kernel has failed."""
    words = b.allocate(_Own.END)
    call = words if helps is None else helps.words.at(_Own.CALL).load(POINTER)
    looked = 0 if watches else _NOT_WATCHING
    values: list[Value | int] = [ctypes.addressof(services), FUEL, 0, call, 0, looked, 0]
    for word, value in enumerate(values):
        words.at(word).store(value)
    return Workspace(words)


def set_deadline(workspace: Workspace, time: Value) -> None:
    workspace.words.at(_Own.DEADLINE).store(time)


def now(b: Builder) -> Value:
    clock = b.allocate(2)
    system.libc(b, "clock_gettime", "i32", time.CLOCK_MONOTONIC, clock)
    return clock.load() * 10**9 + clock.at(1).load()


def define_allocate(module: Module) -> None:
    """Blocks form a list, newest first. Each starts with the words of `_Block`."""
    b = module.function("allocate", POINTER, [POINTER, INT])
    newest, size = b.parameters[0].at(Workspace.BLOCKS), b.parameters[1]
    older = newest.load(POINTER)
    depth = b.branch_value(older.ne(0), b.value(0, INT), lambda: older.at(_Block.DEPTH).load() + 1)
    # Large blocks all start a page, so their streams would fight for the same sets of a cache.
    gap = CACHE_LINE + select(size < _PAGE, 0, (depth * (5 * CACHE_LINE)) & (_PAGE - 1))
    room = size + 2 * CACHE_LINE + select(size < _PAGE, 0, _PAGE)

    def finish_with(block: Value) -> None:
        for word, value in ((_Block.OLDER, older), (_Block.DEPTH, depth)):
            block.at(word).store(value)
        newest.store(block)
        b.finish(block.at(gap + (-block.cast("ptrtoint", INT) & (CACHE_LINE - 1)), "i8"))

    with b.loop(0, select(room < _LEAST_KEPT, 0, _MOST_KEPT)) as slots:
        slot = _spare(b).at(_Spare.SLOTS + slots.index)
        with b.when(slot.load_atomic().ne(0)):
            block = _exchange(slot, 0)
            own = b.branch_value(block.ne(0), b.value(0, INT), block.at(_Block.SIZE).load)
            with b.when((room <= own) & (own <= 2 * room)):
                _spare(b).at(_Spare.BYTES).update_atomic("sub", own)
                finish_with(block)
            _drop(b, _exchange(slot, block))
    block = system.libc(b, "malloc", POINTER, room)
    b.finish_if(block.eq(0), 0)
    block.at(_Block.SIZE).store(room)
    finish_with(block)


def _spare(b: Builder) -> Value:
    return b.value(ctypes.addressof(_spare_blocks), POINTER)


def _exchange(slot: Value, block: Value | int) -> Value:
    word = block.cast("ptrtoint", INT) if isinstance(block, Value) else block
    return slot.update_atomic("xchg", word).cast("inttoptr", POINTER)


def _drop(b: Builder, spare: Value) -> None:
    with b.when(spare.ne(0)):
        _spare(b).at(_Spare.BYTES).update_atomic("sub", spare.at(_Block.SIZE).load())
        system.libc(b, "free", "void", spare)


def define_release(module: Module) -> None:
    b = module.function("release", "void", [POINTER, INT])
    newest, mark = b.parameters[0].at(Workspace.BLOCKS), b.parameters[1]
    with b.forever() as stop_if:
        stop_if(newest.load().eq(mark))
        block = newest.load(POINTER)
        newest.store(block.load())
        size, spare = block.at(_Block.SIZE).load(), _spare(b)
        with b.when(size < _LEAST_KEPT):
            system.libc(b, "free", "void", block)
        with b.when(size >= _LEAST_KEPT):  # It takes the place of the one that is longest unused.
            slot = spare.at(
                _Spare.SLOTS + (spare.at(_Spare.TURN).update_atomic("add", 1) & (_MOST_KEPT - 1))
            )
            _drop(b, _exchange(slot, 0))
            fits = spare.at(_Spare.BYTES).update_atomic("add", size) + size <= _MOST_KEPT_BYTES
            _drop(b, b.branch_value(fits, block, lambda: _exchange(slot, block), rare=False))
    b.finish()


def define_poll(module: Module) -> Builder:
    """Let Python run its signal handlers now and then, and tell all threads if one raised."""
    b = module.function("poll", INT, [POINTER])
    (own,) = b.parameters
    own.at(Workspace.FUEL).store(FUEL)
    stop = own.at(_Own.CALL).load(POINTER).at(_Own.STOP)
    b.finish_if((status := stop.load_atomic()).ne(0), status)
    looked = own.at(_Own.LOOKED).load()
    b.finish_if(looked.eq(_NOT_WATCHING), 0)
    is_due = looked.ne(0) & ((time_now := now(b)) - looked > _SIGNAL_PERIOD)
    deadline = own.at(_Own.DEADLINE).load()
    with b.when(deadline.ne(0) & (time_now > deadline)):
        stop.update_atomic("xchg", TOO_SLOW)
        b.finish(TOO_SLOW)
    own.at(_Own.LOOKED).store(select(looked.eq(0) | is_due, time_now, looked))
    b.finish_if(~is_due, 0)
    state = system.python(b, "PyGILState_Ensure", "i32")
    has_raised = system.python(b, "PyErr_CheckSignals", "i32").ne(0)
    system.python(b, "PyGILState_Release", "void", state)
    stop.update_atomic("xchg", status := select(has_raised, INTERRUPTED, 0))
    b.finish(status)
    return b
