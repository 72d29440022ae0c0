"""A pool of native threads, which covers a range with calls of `task(context, first, stop)`.

The calling thread works too, and wakes the others only once it has seen that the job is long
enough. It never waits for a thread that has not started, and a job that finds the pool busy runs
alone, so nothing here can deadlock. Every so often it lets Python look for Ctrl-C.
"""

import ctypes
import os
import time
from enum import IntEnum
from functools import cache

from ..ir import INT, POINTER, Builder, Module, Value, at_least, at_most, select
from ..machine import LOCK, Code, host
from . import system
from .layout import INTERRUPTED

MOST_THREADS = 1024
# In nanoseconds.
_WORTH_WAKING, _WORTH_SHARING = 25_000, 4_000  # of the work that is left
_STAY_AWAKE = 100_000  # as another job often follows at once
_SIGNAL_PERIOD = 50_000_000


class _Pool(IntEnum):
    THREADS = 0  # the most that may work on a job, the caller included
    IS_BUSY = 1
    STARTED = 2
    JOBS = 3
    OPEN = 4  # the number of the job that workers may join, or 0
    JOB = 5
    HELPING = 6
    WORKERS = 8  # two words each: a lock to sleep on, and whether it is asleep


class _Job(IntEnum):
    TASK = 0
    CONTEXT = 1
    COUNT = 2
    NEXT = 3
    STATUS = 4
    SHARES = 5  # a task takes one of this many parts of what is left
    MOST = 6  # and no more than this
    WORDS = 7


_state = (ctypes.c_int64 * (_Pool.WORKERS + 2 * MOST_THREADS))()


def available_threads() -> int:
    """Return how many cores this process may use, or OMP_NUM_THREADS if that is fewer."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    return min(cores or 1, int(asked) if asked.isdecimal() and int(asked) else MOST_THREADS)


def set_threads(count: int) -> int:
    """Set the most threads that a job uses, and return what it was."""
    before, _state[_Pool.THREADS] = _state[_Pool.THREADS], min(count, MOST_THREADS)
    return before


def _forget_workers() -> None:
    """A forked child has none of its parent's threads."""
    _state[_Pool.IS_BUSY : _Pool.WORKERS] = [0] * (_Pool.WORKERS - _Pool.IS_BUSY)


set_threads(available_threads())
os.register_at_fork(after_in_child=_forget_workers)


def parallel(b: Builder, task: Builder, context: Value, count: Value, most: Value | int) -> Value:
    """Emit a call of the pool. It returns 0, or the status of a task that failed.

    A task covers up to `most` of the count, and fewer towards the end, so that all end together.
    """
    with LOCK:
        address = _code().addresses["parallel"]
    return b.external("parallel", address, INT, b.pointer_to(task), context, count, most)


@cache
def _code() -> Code:
    module = host().module()
    step = _define_step(module)
    _define_parallel(module, step, _define_worker(module, step))
    return Code(module, host(), level=0)


def _atomic(op: str, address: Value, operand: Value | int) -> Value:
    b = address.builder
    return b.effect(f"atomicrmw {op} {address}, {b.value(operand, INT)} seq_cst", INT)


def _read(address: Value) -> Value:
    return address.builder.effect(f"load atomic i64, {address} seq_cst, align 8", INT)


def _now(b: Builder) -> Value:
    clock = b.allocate(2)
    system.libc(b, "clock_gettime", "i32", time.CLOCK_MONOTONIC, clock)
    return clock.load() * 10**9 + clock.at(1).load()


def _fail(job: Value, status: Value | int) -> None:
    job.at(_Job.STATUS).store(status)
    _atomic("xchg", job.at(_Job.NEXT), job.at(_Job.COUNT).load())


def _define_step(module: Module) -> Builder:
    """Define `step(job)`, which runs the next task and returns how much was left after that."""
    b = module.function("step", INT, [POINTER])
    (job,) = b.parameters
    count, share = job.at(_Job.COUNT).load(), job.at(_Job.SHARES).load()
    size = at_least((count - _read(job.at(_Job.NEXT))) / share, 1)
    size = at_most(size, job.at(_Job.MOST).load())
    first = _atomic("add", job.at(_Job.NEXT), size)
    b.finish_if(first >= count, 0)
    stop, context = at_most(first + size, count), job.at(_Job.CONTEXT).load(POINTER)
    status = b.call(job.at(_Job.TASK).load(POINTER), context, first, stop)
    with b.when(status.ne(0)):
        _fail(job, status)
    b.finish(count - stop)
    return b


def _define_worker(module: Module, step: Builder) -> Builder:
    b = module.function("worker", "void", [INT])
    (number,) = b.parameters
    pool = b.value(ctypes.addressof(_state), POINTER)
    own, seen, since = pool.at(_Pool.WORKERS + 2 * number), b.allocate(1), b.allocate(1)
    seen.store(0)
    since.store(_now(b))
    with b.forever():
        job = _read(pool.at(_Pool.OPEN))
        with b.when(job.ne(0) & job.ne(seen.load()) & (number + 1 < pool.load())):
            seen.store(job)
            _atomic("add", pool.at(_Pool.HELPING), 1)
            # The job may have closed meanwhile. If it is still open, its caller waits for us.
            with b.when(_read(pool.at(_Pool.OPEN)).ne(0)), b.forever() as stop_if:
                stop_if(b.call(step, pool.at(_Pool.JOB).load(POINTER)).eq(0))
            _atomic("sub", pool.at(_Pool.HELPING), 1)
            since.store(_now(b))
        system.libc(b, "sched_yield", "i32")
        with b.when(_now(b) - since.load() > _STAY_AWAKE):
            _atomic("xchg", own.at(1), 1)
            system.python(b, "PyThread_acquire_lock", "i32", own.load(), 1)
            since.store(_now(b))
    b.finish()
    return b


def _wake(b: Builder, pool: Value, worker: Builder, wanted: Value) -> None:
    with b.loop(0, wanted) as workers:
        own = pool.at(_Pool.WORKERS + 2 * workers.index)
        with b.when(workers.index.eq(pool.at(_Pool.STARTED).load())):
            lock = system.python(b, "PyThread_allocate_lock", INT)
            own.store(lock)
            own.at(1).store(0)
            with b.when(lock.ne(0)):
                system.python(b, "PyThread_acquire_lock", "i32", lock, 1)
                start = b.pointer_to(worker), workers.index
                with b.when(system.python(b, "PyThread_start_new_thread", INT, *start).ne(-1)):
                    pool.at(_Pool.STARTED).store(workers.index + 1)
        is_started = workers.index < pool.at(_Pool.STARTED).load()
        with b.when(is_started), b.when(_atomic("xchg", own.at(1), 0).ne(0)):
            system.python(b, "PyThread_release_lock", "void", own.load())


def _define_parallel(module: Module, step: Builder, worker: Builder) -> None:
    b = module.function("parallel", INT, [POINTER, POINTER, INT, INT])
    task, context, count, most = b.parameters
    with b.when(count.eq(1)):
        b.finish(b.call(task, context, 0, 1))
    pool = b.value(ctypes.addressof(_state), POINTER)
    job, is_shared, looked = b.allocate(_Job.WORDS), b.allocate(1), b.allocate(1)
    for word, value in enumerate([task, context, count, *(b.value(n, INT) for n in (0, 0, 1, 1))]):
        job.at(word).store(value)
    began = _now(b)
    is_shared.store(0)
    looked.store(began)
    with b.forever() as stop_if:
        left = b.call(step, job)
        stop_if(left.eq(0))
        now, helpers = _now(b), pool.load() - 1
        each = (now - began) / (count - left)
        job.at(_Job.MOST).store(most)  # the first task was short, to see how long the job is
        is_awake = (pool.at(_Pool.STARTED).load() > 0) & pool.at(_Pool.WORKERS + 1).load().eq(0)
        is_long = each * left > select(is_awake, _WORTH_SHARING, _WORTH_WAKING)
        with (
            b.when(is_long & is_shared.load().eq(0) & (helpers > 0)),
            b.when(_atomic("xchg", pool.at(_Pool.IS_BUSY), 1).eq(0)),
        ):
            is_shared.store(1)
            job.at(_Job.SHARES).store(2 * helpers + 1)
            pool.at(_Pool.JOB).store(job)
            _atomic("xchg", pool.at(_Pool.OPEN), _atomic("add", pool.at(_Pool.JOBS), 1) + 1)
            _wake(b, pool, worker, select(helpers < left, helpers, left))
        with b.when(now - looked.load() > _SIGNAL_PERIOD):
            looked.store(now)
            with b.when(system.python(b, "PyGILState_GetThisThreadState", INT).ne(0)):
                state = system.python(b, "PyGILState_Ensure", "i32")
                with b.when(system.python(b, "PyErr_CheckSignals", "i32").ne(0)):
                    _fail(job, INTERRUPTED)
                system.python(b, "PyGILState_Release", "void", state)
    with b.when(is_shared.load().ne(0)):
        _atomic("xchg", pool.at(_Pool.OPEN), 0)
        with b.forever() as stop_if:
            stop_if(_read(pool.at(_Pool.HELPING)).eq(0))
            system.libc(b, "sched_yield", "i32")
        _atomic("xchg", pool.at(_Pool.IS_BUSY), 0)
    b.finish(job.at(_Job.STATUS).load())
