"""Write a Function's definition as bytes, and build the Function again from them.

The bytes are `symad <checksum> <version> <rows>`, where the checksum is the SHA-256 of all that
follows it.

Stored files outlive releases. The tags in `rows.py`, the field names in `definition.py` and the
names `loads` and `load_callee` may be added to, but never changed.
"""

import copy
import copyreg
from functools import lru_cache
from hashlib import sha256
from weakref import WeakKeyDictionary

from ..attributes import user_attributes
from ..calls import Callee
from ..definition import Definition
from ..errors import InputTypeError, InputValueError, UnsupportedError
from ..function import Function
from ..trees import describe
from .rows import OWN_CLASS, read_rows, write_rows

VERSION = 1
_MOST_KEPT = 16

_dumped: WeakKeyDictionary[Definition, bytes] = WeakKeyDictionary()


def dumps(function: Function) -> bytes:
    """Return the bytes that a pickle of the Function holds: its definition, and no machine code.

    >>> import sympy, symad.storage
    >>> x = sympy.Symbol("x")
    >>> data = symad.storage.dumps(symad.Function(x, x**3).diff(x))
    >>> symad.storage.loads(data)(2)
    12.0
    """
    if not isinstance(function, Function):
        raise InputTypeError(f"dumps takes a Function, not {describe(function)}.")
    return _bytes_of(function.definition)


def _bytes_of(definition: Definition) -> bytes:
    if (data := _dumped.get(definition)) is None:
        payload = f"{VERSION} {write_rows(definition)}".encode()
        data = _header(payload) + payload
        if not _names_own_class(payload):
            _dumped[definition] = data
    return data


def loads(data: bytes) -> Function:
    """Return a new Function as `dumps` described it. Those from recent bytes share their code.

    Like a pickle, the bytes can name modules to import: load only what you trust.

    >>> import sympy, symad.storage
    >>> data = symad.storage.dumps(symad.Function([], sympy.pi))
    >>> symad.storage.loads(data)()
    3.141592653589793
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InputTypeError(f"loads takes the bytes from dumps, not a {type(data).__name__}.")
    start = len(_header(b""))
    header, payload = bytes(data[:start]), bytes(data[start:])
    if header != _header(payload):
        raise InputValueError(
            "This stored Function is damaged or incomplete: its checksum does not match. "
            "Copy it again in binary mode, or store it again from the model."
        )
    if _names_own_class(payload):
        return _read(payload)
    kept = _kept(header)
    if not kept:
        kept.append(_read(payload))
    return copy.copy(kept[0])


def _reduce(function: Function) -> tuple:
    return loads, (dumps(function),), user_attributes(function) or None


def load_callee(data: bytes) -> Callee:
    return loads(data).callee


copyreg.pickle(Function, _reduce)
copyreg.pickle(Callee, lambda callee: (load_callee, (_bytes_of(callee.definition),)))


def _names_own_class(payload: bytes) -> bool:
    """A user's class can be changed or defined again, so nothing made from its name is kept."""
    return OWN_CLASS.search(payload) is not None


def _header(payload: bytes) -> bytes:
    return f"symad {sha256(payload).hexdigest()} ".encode()


@lru_cache(maxsize=_MOST_KEPT)
def _kept(header: bytes) -> list[Function]:
    """Threads that load at once all take the first of these, with no lock for a fork to copy."""
    return []


def _read(payload: bytes) -> Function:
    version, _, rows = payload.partition(b" ")
    if int(version) > VERSION:
        raise UnsupportedError(
            f"This Function was stored by a newer symad, in format {int(version)}, and this "
            f"one reads formats up to {VERSION}. Upgrade symad."
        )
    return read_rows(rows)
