"""Let instances of a Python class be called as cheaply as a built-in function.

A class that is written in Python is called through a tuple of arguments and a look-up of
`__call__`. CPython's vectorcall protocol avoids both, but only a type made from a spec has it.
"""

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_ssize_t, c_uint, c_void_p, py_object
from typing import Any, TypeVar

from ..ir import POINTER, Module

T = TypeVar("T", bound=type)
# Constants of CPython's stable ABI.
_SLOT_MEMBERS, _SSIZE_T, _READ_ONLY = 72, 19, 1
_BASE_TYPE, _HAS_VECTORCALL = 1 << 10, 1 << 11


def _structure(*kinds: Any) -> Any:
    fields = [(f"field{k}", kind) for k, kind in enumerate(kinds)]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


_Member = _structure(c_char_p, c_int, c_ssize_t, c_int, c_char_p)
_Words = c_void_p * 2  # Made once, since ctypes takes long to make a type.
_Slot = _structure(c_int, c_void_p)
_Spec = _structure(c_char_p, c_int, c_int, c_uint, c_void_p)


def with_vectorcall(cls: T) -> T:
    """Return the class with two more words in each instance: a function, and its entry's `self`.

    Until `bypass` fills them, and in subclasses, a call goes to the `__call__` slot as usual.
    """
    name = f"{cls.__module__}.{cls.__name__}".encode()
    members = (_Member * 2)((b"__vectorcalloffset__", _SSIZE_T, cls.__basicsize__, _READ_ONLY))
    slots = (_Slot * 2)((_SLOT_MEMBERS, ctypes.addressof(members)))
    spec = _Spec(
        name, cls.__basicsize__ + 16, 0, _BASE_TYPE | _HAS_VECTORCALL, ctypes.addressof(slots)
    )
    from_spec = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object)
    made = from_spec(("PyType_FromSpecWithBases", ctypes.pythonapi))(ctypes.addressof(spec), (cls,))
    for key, value in vars(cls).items():
        if key in ("__doc__", "__init__") or not key.startswith("_"):
            setattr(made, key, value)  # so that help and doctest find them where they look
    made._vectorcall = cls.__basicsize__, name, members
    return made


def define_vectorcall(module: Module, entry_slot: int) -> None:
    """Define the function that objects hold. It calls whichever entry point is in the slot."""
    b = module.function("vectorcall", POINTER, [POINTER, POINTER, "i64", POINTER])
    obj, args, flagged_count, keywords = b.parameters
    # A type's size follows its header, its count of items and its name.
    size = (
        obj.at(object.__basicsize__ - 8, "i8")
        .load(POINTER)
        .at(object.__basicsize__ + 16, "i8")
        .load()
    )
    own = obj.at(size - 8, "i8").load(POINTER)
    entry = b.value(entry_slot, POINTER).load(POINTER)
    b.finish(b.call(entry, own, args, flagged_count & (2**63 - 1), keywords, result=POINTER))


def bypass(obj: Any, entry: Callable[..., Any], function: int) -> None:
    """Make calls of `obj` go straight to an entry point, which it then keeps for good."""
    obj.__call__ = entry = vars(obj).setdefault("_entry", entry)
    if "_vectorcall" in vars(type(obj)):
        words = _Words.from_address(id(obj) + obj._vectorcall[0])
        words[1], words[0] = id(entry.__self__), function  # type: ignore[attr-defined]
