"""Calls from generated code into CPython and the C library."""

import ctypes
from typing import TypeVar

from ..ir import Builder, Operand, Value

T = TypeVar("T")
_LIBC = ctypes.CDLL(None)


def keep_forever(obj: T) -> T:
    """Return an object that native code may still use at exit, after modules have been cleared."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(obj))
    return obj


def capsule_address(capsule: object, name: bytes | None) -> int:
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)


def address_of(name: str, library: ctypes.CDLL = _LIBC) -> int:
    """By default the function is the C library's, or libm's, which the interpreter links too."""
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


def python(b: Builder, name: str, result: str, *operands: Operand) -> Value:
    return b.external(name, address_of(name, ctypes.pythonapi), result, *operands)


def libc(b: Builder, name: str, result: str, *operands: Operand) -> Value:
    return b.external(name, address_of(name), result, *operands)
