"""Calls from generated code into CPython and the C library."""

import ctypes
from typing import TypeVar

from ..ir import BOOL, INT, Builder, Operand, Value

T = TypeVar("T")
_LIBC = ctypes.CDLL(None)


def keep_forever(obj: T) -> T:
    """Return an object that native code may still use at exit, after modules have been cleared."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(obj))
    return obj


def python_address(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


def python(b: Builder, name: str, result: str, *operands: Operand) -> Value:
    return b.external(name, python_address(name), result, *operands)


def libc(b: Builder, name: str, result: str, *operands: Operand) -> Value:
    address = ctypes.cast(getattr(_LIBC, name), ctypes.c_void_p).value or 0
    return b.external(name, address, result, *operands)


def clear(start: Value, size: Operand) -> None:
    b = start.builder
    operands = [start, b.value(0, "i8"), b.value(size, INT), b.value(False, BOOL)]
    b.statement(b.declare("llvm.memset.p0.i64", "void", operands))
