"""Plain C function pointers to a kernel, for callers that are not Python."""

import ctypes
import math
from itertools import accumulate
from typing import Any

from .executable import Executable
from .ir import DOUBLE, INT, POINTER, Builder, Value
from .machine import Code
from .program import Port


def _pointers(b: Builder, start: Value, ports: list[Port]) -> Value:
    """Return a table of pointers to ports that lie one after another."""
    table = b.allocate(len(ports) + 1)
    sizes = (port.doubles for port in ports)
    for k, offset in enumerate(accumulate(sizes, initial=0)):
        table.at(k).store(start.at(offset))
    return table


def call_flat(b: Builder, executable: Executable, inputs: Value, outputs: Value) -> Value:
    """Emit a call of the optimised kernel on flat inputs and outputs, and return its status."""
    program = executable.program
    tables = _pointers(b, inputs, program.arguments), _pointers(b, outputs, program.results)
    return b.call(b.value(executable.optimise(), POINTER), *tables, b.value(0, POINTER))


def as_pointer(b: Builder, executable: Executable, prototype: Any) -> Any:
    """Compile a finished function, as a ctypes pointer that keeps all its code alive."""
    code = Code(b.module, executable.target)
    pointer = prototype(code.addresses[b.name])
    pointer.owners = code, executable
    return pointer


def flat_function(executable: Executable) -> Any:
    """Return `int64_t f(const double *inputs, double *outputs)`."""
    b = executable.target.module().function("flat", INT, [POINTER, POINTER])
    b.finish(call_flat(b, executable, *b.parameters))
    return as_pointer(
        b, executable, ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)
    )


def integrand(executable: Executable) -> Any:
    """Return `double f(int count, double *inputs)`, which is NaN for a wrong count or a fault."""
    b = executable.target.module().function("integrand", DOUBLE, ["i32", POINTER])
    (count, inputs), output = b.parameters, b.allocate(1)
    expected = sum(p.doubles for p in executable.program.arguments)
    b.finish_if(count.ne(expected), math.nan)
    b.finish_if(call_flat(b, executable, inputs, output).ne(0), math.nan)
    b.finish(output.load(DOUBLE))
    double = ctypes.c_double
    return as_pointer(b, executable, ctypes.CFUNCTYPE(double, ctypes.c_int, ctypes.POINTER(double)))
