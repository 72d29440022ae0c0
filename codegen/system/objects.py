"""Read and make CPython objects and NumPy arrays from generated code."""

import ctypes
from functools import cache

import numpy as np

from ..ir import DOUBLE, INT, POINTER, Value
from .calls import capsule_address, python

_HEADER = object.__basicsize__
# Positions in NumPy's table of C functions, and bits of an array's flags. Its ABI fixes them.
_NEW_FROM_DESCR, _ZEROS, _SET_HANDLER = 94, 183, 304
_WRITEABLE = 0x400
_FRESH_FLAGS = 0x505  # packed by rows, owning its data, aligned and writeable


def _field(obj: Value, offset: int, kind: str = INT) -> Value:
    return obj.at(offset, "i8").load(kind, is_constant=True)


def is_a(obj: Value, *kinds: type) -> Value:
    """Return whether the object has exactly one of these types."""
    own = _field(obj, _HEADER - 8)
    found = own.eq(id(kinds[0]))
    for kind in kinds[1:]:
        found |= own.eq(id(kind))
    return found


def is_unshared(obj: Value) -> Value:
    """Return whether there is only one reference to an object."""
    return obj.load("i32").eq(1)


def share(obj: Value) -> None:
    python(obj.builder, "Py_IncRef", "void", obj)


def payload(number: Value) -> Value:
    """Return where a float or a complex keeps its doubles."""
    return number.at(_HEADER, "i8")


def length(sequence: Value) -> Value:
    return _field(sequence, _HEADER)


def tuple_items(obj: Value) -> Value:
    return obj.at(tuple.__basicsize__, "i8")


def list_items(obj: Value) -> Value:
    return _field(obj, _HEADER + 8, POINTER)


def float_value(obj: Value) -> Value:
    return payload(obj).load(DOUBLE)


class Array:
    """The fields of an ndarray."""

    def __init__(self, obj: Value) -> None:
        self.obj = obj

    @property
    def data(self) -> Value:
        return _field(self.obj, _HEADER, POINTER)

    @property
    def rank(self) -> Value:
        return _field(self.obj, _HEADER + 8, "i32").cast("sext", INT)

    def length(self, axis: Value | int) -> Value:
        return _field(self.obj, _HEADER + 16, POINTER).at(axis).load(is_constant=True)

    def stride(self, axis: Value | int) -> Value:
        return _field(self.obj, _HEADER + 24, POINTER).at(axis).load(is_constant=True)

    @property
    def dtype(self) -> Value:
        return _field(self.obj, _HEADER + 40, POINTER)

    def has_dtype(self, dtype: Value) -> Value:
        """Compare kind, type and byte order, as an unpickled array has a dtype of its own."""
        own, other = (_field(one, _HEADER + 8, "i32") & 0xFFFFFF for one in (self.dtype, dtype))
        return own.eq(other)

    @property
    def is_writeable(self) -> Value:
        return (_field(self.obj, _HEADER + 48, "i32") & _WRITEABLE).ne(0)

    @property
    def is_pristine(self) -> Value:
        """Whether it owns packed, writeable memory, and has no weak reference."""
        has_flags = (_field(self.obj, _HEADER + 48, "i32") & _FRESH_FLAGS).eq(_FRESH_FLAGS)
        return has_flags & _field(self.obj, np.ndarray.__weakrefoffset__).eq(0)


@cache
def _numpy_function(position: int) -> int:
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    table = capsule_address(capsule, None)
    return ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[position]


def set_allocator(capsule: object) -> None:
    """Choose where new arrays get their memory."""
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
    prototype(_numpy_function(_SET_HANDLER))(capsule)


def new_array(dtype: Value, rank: Value, shape: Value, is_zeroed: Value) -> Value:
    """Make an array, or return null. This uses up a reference to `dtype`."""
    b = dtype.builder

    def empty() -> Value:
        operands = id(np.ndarray), dtype, rank, shape, 0, 0, 0, 0
        return b.external("new_array", _numpy_function(_NEW_FROM_DESCR), POINTER, *operands)

    def zeros() -> Value:
        return b.external("zeros", _numpy_function(_ZEROS), POINTER, rank, shape, dtype, 0)

    return b.branch_value(
        is_zeroed, b.branch_value(~is_zeroed, b.value(0, POINTER), empty, rare=False), zeros
    )
