"""Plain C function pointers to a kernel, for callers that are not Python."""

import ctypes
import math
from collections.abc import Iterator
from typing import Any

from .executable import Executable
from .ir import DOUBLE, INT, POINTER, Builder, Value
from .kernels.abi import WRONG_LENGTHS, Rows
from .machine import Code
from .program import Port
from .runtime.pool import new_workspace

_C_TYPES = {POINTER: ctypes.c_void_p, INT: ctypes.c_int64}


def _extra_kinds(executable: Executable) -> Iterator[str]:
    """Yield the types of the parameters for the ports that do not lie in the flat doubles."""
    for k, port in enumerate(executable.program.arguments):
        if port.shape is None:
            yield from [POINTER, *[INT] * len(executable.arrays[k].is_packed)]
    results = [port for port in executable.program.results if not _is_flat(port)]
    yield from [POINTER] * len(results)
    yield from (INT for port in executable.program.arguments if port.dtype == "q")


def _is_flat(port: Port) -> bool:
    return port.shape is not None and port.dtype != "q"


def _describe(b: Builder, port: Port, data: Value, lengths: list[Value]) -> Value:
    """Return the descriptor of an array that is packed by rows."""
    numbers, stride = b.allocate(2 * len(lengths)), b.value(8 * (1 + port.is_complex), INT)
    for axis, length in reversed(list(enumerate(lengths))):
        b.finish_if(length < 0, WRONG_LENGTHS)
        numbers.at(axis).store(length)
        numbers.at(len(lengths) + axis).store(stride)
        stride *= length
    rows = Rows(b.allocate(Rows.WORDS), 0)
    rows.set(data, numbers, numbers.at(len(lengths)))
    return rows.words


def _call_flat(
    b: Builder, executable: Executable, inputs: Value, outputs: Value, *more: Value
) -> Value:
    """Emit a call of the optimised kernel, and return its status."""
    program, extra = executable.program, iter(more)
    ports = [*program.arguments, *program.results]
    table, cursors = b.allocate(len(ports)), [inputs, outputs]
    for k, port in enumerate(ports):
        is_result = k >= len(program.arguments)
        if _is_flat(port):
            table.at(k).store(cursors[is_result])
            cursors[is_result] = cursors[is_result].at(port.words)
        elif is_result:
            table.at(k).store(next(extra))
        elif port.shape is None:
            data, *lengths = (next(extra) for _ in range(1 + len(executable.arrays[k].is_packed)))
            table.at(k).store(_describe(b, port, data, lengths))
    for k in (k for k, port in enumerate(program.arguments) if port.dtype == "q"):
        (word := b.allocate(1)).store(next(extra))
        table.at(k).store(word)
    workspace, kernel = new_workspace(b, watches=False), b.value(executable.optimise(), POINTER)
    results = table.at(len(program.arguments))
    status = b.call(kernel, table, results, workspace.words, b.value(0, POINTER))
    workspace.release(0)
    return status


def _as_pointer(b: Builder, executable: Executable, prototype: Any) -> Any:
    """Compile a finished function, as a ctypes pointer that keeps all its code alive."""
    code = Code(b.module, executable.target)
    pointer = prototype(code.addresses[b.name])
    pointer.owners = code, executable
    return pointer


def flat_function(executable: Executable) -> Any:
    """Return `int64_t f(const double *inputs, double *outputs, ...)`.

    Each data array adds a pointer and its lengths, each result of run-time size a pointer, and
    each integer argument itself.
    """
    kinds = [POINTER, POINTER, *_extra_kinds(executable)]
    b = executable.target.module().function("flat", INT, kinds)
    b.finish(_call_flat(b, executable, *b.parameters))
    prototype = ctypes.CFUNCTYPE(ctypes.c_int64, *(_C_TYPES[kind] for kind in kinds))
    return _as_pointer(b, executable, prototype)


def integrand(executable: Executable) -> Any:
    """Return `double f(int count, double *inputs)`, which is NaN for a wrong count or a fault."""
    b = executable.target.module().function("integrand", DOUBLE, ["i32", POINTER])
    (count, inputs), output = b.parameters, b.allocate(1)
    b.finish_if(count.ne(sum(port.words for port in executable.program.arguments)), math.nan)
    b.finish_if(_call_flat(b, executable, inputs, output).ne(0), math.nan)
    b.finish(output.load(DOUBLE))
    double = ctypes.c_double
    return _as_pointer(
        b, executable, ctypes.CFUNCTYPE(double, ctypes.c_int, ctypes.POINTER(double))
    )
