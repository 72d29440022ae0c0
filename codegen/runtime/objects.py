"""Read and make CPython objects and NumPy arrays from generated code."""

import ctypes

import numpy as np

from ..builder import DOUBLE, INT, POINTER, Builder, Value

_HEADER = object.__basicsize__
# Positions in NumPy's table of C functions, and a bit of an array's flags. Its ABI fixes them.
_NEW_FROM_DESCR = 94
_WRITEABLE = 0x400


def _field(obj: Value, offset: int, kind: str = INT) -> Value:
    return obj.at(offset, "i8").load(kind, is_constant=True)


def is_a(obj: Value, *kinds: type) -> Value:
    """Return whether the object has exactly one of these types."""
    own = _field(obj, _HEADER - 8)
    found = own.eq(id(kinds[0]))
    for kind in kinds[1:]:
        found |= own.eq(id(kind))
    return found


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
        return _field(self.obj, _HEADER + 40)

    @property
    def is_writeable(self) -> Value:
        return (_field(self.obj, _HEADER + 48, "i32") & _WRITEABLE).ne(0)


def new_array(b: Builder, dtype: Value, rank: Value, shape: Value) -> Value:
    """Make an uninitialised array. This uses up a reference to `dtype`."""
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    capsule = np._core._multiarray_umath._ARRAY_API  # type: ignore[attr-defined]
    table = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, None)
    address = ctypes.cast(table, ctypes.POINTER(ctypes.c_void_p))[_NEW_FROM_DESCR]
    return b.external("new_array", address, POINTER, id(np.ndarray), dtype, rank, shape, 0, 0, 0, 0)
