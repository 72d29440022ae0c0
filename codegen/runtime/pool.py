"""A pool of native threads, which covers a range with calls of a task.

The calling thread works too, and wakes the others only once it has seen that the job is long
enough. It never waits for a thread that has not started, and a job that finds the pool busy runs
alone, so nothing here can deadlock.
"""

import ctypes
import os
from enum import IntEnum
from functools import cache

from .. import system
from ..ir import INT, POINTER, Builder, Module, Value, at_least, at_most, select
from ..kernels.abi import Service, Workspace
from ..machine import LOCK, Code, host
from . import workspace
from .workspace import now

MOST_THREADS = 1024
# In nanoseconds.
_WORTH_WAKING, _WORTH_SHARING = 25_000, 4_000  # of the work that is left
_LONG_TASK = 100_000  # which hides whatever a task does only once
_FEWEST_TASKS = 32  # as Ctrl-C may have to wait for one
_STAY_AWAKE = 100_000  # as another job often follows at once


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
    WORKSPACE = 7  # the caller's
    WORDS = 8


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


def new_workspace(b: Builder, *, watches: bool) -> Workspace:
    """Emit the start of a call's workspace. One that `watches` lets Python look for Ctrl-C."""
    with LOCK:
        _compile_services()
    return workspace.start_workspace(b, watches=watches)


@cache
def _compile_services() -> None:
    module = host().module()
    workspace.define_allocate(module)
    workspace.define_release(module)
    step = _define_step(module)
    _define_parallel(module, step, _define_worker(module, step), workspace.define_poll(module))
    addresses = system.keep_forever(Code(module, host(), level=0)).addresses
    workspace.services[:] = [addresses[service.name.lower()] for service in Service]


def _fail(job: Value, status: Value | int) -> None:
    job.at(_Job.STATUS).store(status)
    job.at(_Job.NEXT).update_atomic("xchg", job.at(_Job.COUNT).load())


def _define_step(module: Module) -> Builder:
    """Define `step(job, workspace)`, which runs the next task and returns how much was left."""
    b = module.function("step", INT, [POINTER, POINTER])
    job, own = b.parameters
    count, share = job.at(_Job.COUNT).load(), job.at(_Job.SHARES).load()
    size = at_least((count - job.at(_Job.NEXT).load_atomic()) / share, 1)
    size = at_most(size, job.at(_Job.MOST).load())
    first = job.at(_Job.NEXT).update_atomic("add", size)
    b.finish_if(first >= count, 0)
    stop, context = at_most(first + size, count), job.at(_Job.CONTEXT).load(POINTER)
    status = b.call(job.at(_Job.TASK).load(POINTER), context, first, stop, own)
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
    since.store(now(b))
    with b.forever():
        job = pool.at(_Pool.OPEN).load_atomic()
        with b.when(job.ne(0) & job.ne(seen.load()) & (number + 1 < pool.load())):
            seen.store(job)
            pool.at(_Pool.HELPING).update_atomic("add", 1)
            # The job may have closed meanwhile. If it is still open, its caller waits for us.
            with b.when(pool.at(_Pool.OPEN).load_atomic().ne(0)):
                words = pool.at(_Pool.JOB).load(POINTER)
                caller = Workspace(words.at(_Job.WORKSPACE).load(POINTER))
                mine = workspace.start_workspace(b, watches=False, helps=caller)
                with b.forever() as stop_if:
                    stop_if(b.call(step, words, mine.words).eq(0))
                mine.release(0)
            pool.at(_Pool.HELPING).update_atomic("sub", 1)
            since.store(now(b))
        system.libc(b, "sched_yield", "i32")
        with b.when(now(b) - since.load() > _STAY_AWAKE):
            own.at(1).update_atomic("xchg", 1)
            system.python(b, "PyThread_acquire_lock", "i32", own.load(), 1)
            since.store(now(b))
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
        with b.when(is_started), b.when(own.at(1).update_atomic("xchg", 0).ne(0)):
            system.python(b, "PyThread_release_lock", "void", own.load())


def _define_parallel(module: Module, step: Builder, worker: Builder, poll: Builder) -> None:
    b = module.function("parallel", INT, [POINTER, POINTER, POINTER, INT, INT])
    own, task, context, count, most = b.parameters
    with b.when(count <= 1):
        b.finish(b.call(task, context, 0, count, own))
    pool = b.value(ctypes.addressof(_state), POINTER)
    job, is_shared = b.allocate(_Job.WORDS), b.allocate(1)
    values: list[Value | int] = [task, context, count, 0, 0, 1, 1, own]
    for word, value in enumerate(values):
        job.at(word).store(value)
    began = now(b)
    is_shared.store(0)

    def watch() -> None:
        with b.when((status := b.call(poll, own)).ne(0)):
            _fail(job, status)

    with b.forever() as stop_if:
        left = b.call(step, job, own)
        stop_if(left.eq(0))
        each, helpers = (now(b) - began) / (count - left), pool.load() - 1
        # The first task was short, to see how long the job is.
        # Later ones grow, since each may have to repeat some long work that all points share.
        grown = at_most(count - left, count / _FEWEST_TASKS)
        job.at(_Job.MOST).store(at_least(at_least(most, grown), _LONG_TASK / (each + 1)))
        is_awake = (pool.at(_Pool.STARTED).load() > 0) & pool.at(_Pool.WORKERS + 1).load().eq(0)
        is_long = each * left > select(is_awake, _WORTH_SHARING, _WORTH_WAKING)
        with (
            b.when(is_long & is_shared.load().eq(0) & (helpers > 0)),
            b.when(pool.at(_Pool.IS_BUSY).update_atomic("xchg", 1).eq(0)),
        ):
            is_shared.store(1)
            job.at(_Job.SHARES).store(2 * helpers + 1)
            pool.at(_Pool.JOB).store(job)
            pool.at(_Pool.OPEN).update_atomic(
                "xchg", pool.at(_Pool.JOBS).update_atomic("add", 1) + 1
            )
            _wake(b, pool, worker, select(helpers < left, helpers, left))
        watch()
    with b.when(is_shared.load().ne(0)):
        pool.at(_Pool.OPEN).update_atomic("xchg", 0)
        with b.forever() as stop_if:
            stop_if(pool.at(_Pool.HELPING).load_atomic().eq(0))
            system.libc(b, "sched_yield", "i32")
            watch()
        pool.at(_Pool.IS_BUSY).update_atomic("xchg", 0)
    b.finish(job.at(_Job.STATUS).load())
