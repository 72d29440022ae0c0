"""Memory for results that outgrow the caches.

The C library hands such blocks back to the system at once, and faulting in new ones takes longer
than most kernels do. So the last few are kept, through NumPy's hook for allocators: an array still
owns its memory. The system may take a kept block when it is short, and `gc.collect()` frees all.
"""

import contextvars
import ctypes
import gc
import math
import sys
from collections.abc import Callable
from functools import cache

import numpy as np

from .. import system
from ..ir import INT, POINTER, Builder, Module, Value, at_least, at_most, select
from ..machine import LOCK, Code, host
from ..system import objects
from . import pool
from .layout import LARGE_RESULT

_MOST_KEPT_BYTES, _MOST_KEPT_BLOCKS = 1 << 30, 4
_HUGE_PAGE = 1 << 21
_CLEARED_AT_ONCE = 1 << 18
# Python's `mmap` has these only if it was built on a recent system.
_MADV_HUGEPAGE, _MADV_FREE = 14, 8 if sys.platform == "linux" else 5
_CAPSULE_NAME = b"mem_handler"
_GENERATION, _OLDEST = "generation", 2  # CPython has one object for each small integer

# An address and a size for each block, newest first. The GIL guards them.
_kept = (ctypes.c_int64 * (2 * _MOST_KEPT_BLOCKS))()


class _Handler(ctypes.Structure):
    """NumPy's `PyDataMem_Handler`."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        ("context", ctypes.c_void_p),
        ("functions", ctypes.c_void_p * 4),
    )


def new_result(
    shape: tuple[int, ...], dtype: np.dtype, is_stored: np.ndarray | None = None
) -> np.ndarray:
    """Return a new array. Given a flag for each of its rows, those not to be stored are cleared."""
    if not LARGE_RESULT <= math.prod(shape) * dtype.itemsize <= _MOST_KEPT_BYTES:
        return (np.empty if is_stored is None else np.zeros)(shape, dtype)
    with LOCK:
        capsule, clear = _allocator()
    context = contextvars.copy_context()  # NumPy keeps the choice there
    context.run(objects.set_allocator, capsule)
    array = context.run(np.empty, shape, dtype)
    if is_stored is not None:
        clear(
            array.ctypes.data, array.nbytes // len(is_stored), is_stored.ctypes.data, len(is_stored)
        )
    return array


@cache
def _allocator() -> tuple[object, Callable[..., int]]:
    module = host().module()
    _define_take(module)
    _define_forward(module, "calloc", INT)
    _define_forward(module, "realloc", POINTER)
    trim = _define_trim(module)
    _define_give_back(module, trim)
    _define_collected(module, trim)
    _define_clear(module)
    code = Code(module, host(), level=0)
    functions = tuple(code.addresses[name] for name in ("take", "calloc", "realloc", "give_back"))
    handler = _Handler(b"symad", 1, None, functions)
    system.keep_forever((code, handler, _kept, _CAPSULE_NAME, _GENERATION))
    word, obj = ctypes.c_int64, ctypes.py_object
    gc.callbacks.append(ctypes.PYFUNCTYPE(None, obj, obj)(code.addresses["collected"]))
    new_capsule = ctypes.PYFUNCTYPE(obj, word, ctypes.c_char_p, word)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    clear = ctypes.PYFUNCTYPE(word, word, word, word, word)(code.addresses["clear"])
    return new_capsule(ctypes.addressof(handler), _CAPSULE_NAME, 0), clear


def _slot(b: Builder, k: Value | int) -> Value:
    return b.value(ctypes.addressof(_kept), POINTER).at(2 * k)


def _define_take(module: Module) -> None:
    b = module.function("take", INT, [POINTER, INT])
    size = b.parameters[1]
    with b.loop(0, _MOST_KEPT_BLOCKS) as each:
        slot = _slot(b, each.index)
        with b.when(slot.at(1).load().eq(size)):
            slot.at(1).store(0)
            b.finish(slot.load())
    # Whole huge pages. The alignment also lets kernels write past the caches.
    whole = (size + (_HUGE_PAGE - 1)) & -_HUGE_PAGE
    block = system.libc(b, "aligned_alloc", INT, _HUGE_PAGE, whole)
    if sys.platform == "linux" and np._core.multiarray._get_madvise_hugepage():  # type: ignore[attr-defined]
        with b.when(block.ne(0)):
            system.libc(b, "madvise", "i32", block, whole, _MADV_HUGEPAGE)
    b.finish(block)


def _define_forward(module: Module, name: str, first: str) -> None:
    b = module.function(name, POINTER, [POINTER, first, INT])
    b.finish(system.libc(b, name, POINTER, *b.parameters[1:]))


def _define_trim(module: Module) -> Builder:
    """Define `trim(room)`. It keeps the newest blocks that fit, and leaves the first slot empty."""
    b = module.function("trim", "void", [INT])
    slots = b.allocate(len(_kept))
    with b.loop(0, _MOST_KEPT_BLOCKS) as each:
        slots.at(2 * each.index).store(_slot(b, each.index).load(INT, 2))
        _slot(b, each.index).at(1).store(0)
    with b.loop(0, _MOST_KEPT_BLOCKS, carried=[b.parameters[0], b.value(1, INT)]) as each:
        (room, vacant), slot = each.carried, slots.at(2 * each.index)
        size = slot.at(1).load()
        stays = size.ne(0) & (size <= room) & (vacant < _MOST_KEPT_BLOCKS)
        with b.when(stays):
            _slot(b, vacant).store(slot.load(INT, 2))
        with b.when(size.ne(0) & ~stays):
            system.libc(b, "free", "void", slot.load())
        each.carried = [room - select(stays, size, 0), vacant + stays.cast("zext", INT)]
    b.finish()
    return b


def _define_give_back(module: Module, trim: Builder) -> None:
    b = module.function("give_back", "void", [POINTER, INT, INT])
    _, block, size = b.parameters
    # `ndarray.resize` may have moved it or changed its size.
    with b.when(
        (block & (_HUGE_PAGE - 1)).ne(0) | (size < LARGE_RESULT) | (size > _MOST_KEPT_BYTES)
    ):
        system.libc(b, "free", "void", block)
        b.finish()
    b.call(trim, _MOST_KEPT_BYTES - size)
    system.libc(b, "madvise", "i32", block, size & -_HUGE_PAGE, _MADV_FREE)
    _slot(b, 0).store(block)
    _slot(b, 0).at(1).store(size)
    b.finish()


def _define_collected(module: Module, trim: Builder) -> None:
    """Define a callback for the collector. One in Python would swallow a pending Ctrl-C."""
    b = module.function("collected", "void", [POINTER, POINTER])
    generation = system.python(b, "PyDict_GetItem", POINTER, b.parameters[1], id(_GENERATION))
    with b.when(generation.eq(id(_OLDEST))):
        b.call(trim, 0)
    b.finish()


def _define_clear(module: Module) -> None:
    """Define `clear(start, row_bytes, is_stored, rows)`, which shares the bytes out evenly."""
    task = module.function("clear.task", INT, [POINTER, INT, INT, POINTER])
    context, low, high, _ = task.parameters
    start, is_stored = context.load(POINTER), context.at(2).load(POINTER)
    row_bytes, rows = context.at(1).load(), context.at(3).load()
    low, high = low * _CLEARED_AT_ONCE, at_most(high * _CLEARED_AT_ONCE, rows * row_bytes)
    with task.loop(low / row_bytes, (high - 1) / row_bytes + 1) as each:
        first = at_least(each.index * row_bytes, low)
        with task.when(is_stored.at(each.index, "i8").load("i8").eq(0)):
            start.at(first, "i8").clear(at_most((each.index + 1) * row_bytes, high) - first)
    task.finish(0)
    b = module.function("clear", INT, [INT] * 4)
    context = b.allocate(4)
    for word, value in enumerate(b.parameters):
        context.at(word).store(value)
    tasks = (b.parameters[1] * b.parameters[3] - 1) / _CLEARED_AT_ONCE + 1
    b.finish(pool.new_workspace(b, watches=False).parallel(task, context, tasks, 4))
