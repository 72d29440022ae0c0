"""Write a Function's definition as bytes, and build the Function again from them.

The bytes are `symad <checksum> <version> <rows>`, where the checksum is the SHA-256 of all that
follows it. The rows are a JSON list of `[tag, literal, *parts]`, each part being the number of an
earlier row, and the last row is the definition. Equal rows are written once, so the bytes do not
depend on which objects SymPy's cache happened to share.

Stored files outlive releases. The tags, the field names in `definition.py` and the name
`symad.storage.loads` may be added to, but never changed.
"""

import json
from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from hashlib import sha256
from importlib import import_module
from types import MemberDescriptorType
from typing import Any
from weakref import WeakKeyDictionary

import sympy
from mpmath.libmp import from_man_exp
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import Application, UndefinedFunction
from sympy.core.operations import AssocOp, LatticeOp
from sympy.core.relational import Relational
from sympy.core.singleton import Singleton
from sympy.core.symbol import Str
from sympy.matrices.expressions.matexpr import MatrixElement

from .algebra.kernel_graph import KernelGraph
from .built import Built
from .composition import Call, CallResult
from .definition import Argument, Definition, Derived, Joined, Model, Output
from .errors import InputTypeError, InputValueError, SymadError, UnsupportedError
from .function import Function
from .trees import describe, postorder

VERSION = 1
_MOST_KEPT = 16
_RECORDS = {kind.__name__: kind for kind in (Argument, Output, Model, Derived, Joined)}
# A tag, what JSON holds as it is, and the objects that have rows of their own.
_Row = tuple[str, Any, Sequence[Any]]

_dumped: WeakKeyDictionary[Function, bytes] = WeakKeyDictionary()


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
    if function not in _dumped:
        payload = f"{VERSION} [{','.join(_write(function.definition))}]".encode()
        _dumped[function] = _header(payload) + payload
    return _dumped[function]


def loads(data: bytes) -> Function:
    """Return the Function that `dumps` described. Recent bytes give the same Function again.

    Like a pickle, the bytes can name modules to import: load only what you trust.

    >>> import sympy, symad.storage
    >>> data = symad.storage.dumps(symad.Function([], sympy.pi))
    >>> symad.storage.loads(data) is symad.storage.loads(data)
    True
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
    kept = _kept(header)
    if not kept:
        kept.append(_read(payload))
    return kept[0]


def _header(payload: bytes) -> bytes:
    return f"symad {sha256(payload).hexdigest()} ".encode()


@lru_cache(maxsize=_MOST_KEPT)
def _kept(header: bytes) -> list[Function]:
    """Threads that load at once all take the first of these, with no lock for a fork to copy."""
    return []


# Writing


def _write(definition: Definition) -> list[str]:
    rows: dict[int, _Row] = {}

    def children(item: Any) -> Sequence[Any]:
        rows[id(item)] = _row(item)
        return rows[id(item)][2]

    texts: dict[str, int] = {}
    numbers: dict[int, int] = {}
    encode = json.JSONEncoder(separators=(",", ":")).encode
    for item in postorder([definition], children):
        tag, literal, parts = rows[id(item)]
        text = encode([tag, literal, *(numbers[id(part)] for part in parts)])
        numbers[id(item)] = texts.setdefault(text, len(texts))
    return list(texts)


def _row(item: Any) -> _Row:
    if isinstance(item, sympy.Basic):
        return _node_row(item)
    if item is None or isinstance(item, int | str):
        return "value", item, ()
    if isinstance(item, tuple):
        return "tuple", None, item
    if isinstance(item, dict):
        return "dict", sorted(item), [item[key] for key in sorted(item)]
    if isinstance(item, UndefinedFunction):
        return "undefined", item.name, [item._kwargs]
    if isinstance(item, type) and issubclass(item, sympy.Basic):
        return "class", _reference(item), ()
    if isinstance(item, Call):
        return "call", None, [item.definition, item.operands]
    if type(item) in _RECORDS.values():
        return "record", type(item).__name__, [vars(item)]
    raise UnsupportedError(
        f"Cannot store this Function: its model holds a {type(item).__name__}. "
        "Replace the symbol or expression that has it with a plain SymPy one."
    )


def _node_row(node: Any) -> _Row:
    kind = type(node)
    # In hexadecimal, since Python refuses to convert very long integers to decimal.
    if isinstance(node, sympy.Rational):
        return "rational", [f"{node.p:x}", f"{node.q:x}"], ()
    if isinstance(node, sympy.Float):
        sign, mantissa, exponent, _ = node._mpf_
        return "float", [f"{'-' * sign}{int(mantissa):x}", int(exponent), node._prec], ()
    if isinstance(kind, Singleton):
        return "constant", kind.__name__, ()
    if isinstance(node, CallResult):
        return "entry", [node.result, node.entry], [node.call]
    if isinstance(node, sympy.Symbol):
        return "new", None, [kind, *node.__getnewargs_ex__()]
    if isinstance(node, Str):
        return "new", None, [kind, (node.name,), {}]
    if isinstance(node, sympy.IndexedBase):
        return "new", None, [kind, node.args, node.assumptions0]
    return "node", None, [kind, *node.args]


def _reference(kind: type) -> list[str]:
    # SymPy moves classes between its modules, but keeps them at its top level.
    if getattr(sympy, kind.__name__, None) is kind:
        return ["sympy", kind.__name__]
    if _find(kind.__module__, kind.__qualname__) is not kind:
        raise UnsupportedError(
            f"Cannot store this Function: it uses the class {kind.__qualname__}, which is stored "
            f"by name and is not found under that name in {kind.__module__}. "
            "Define the class once, at the top level of a module."
        )
    return [kind.__module__, kind.__qualname__]


def _find(module: str, name: str) -> Any:
    try:
        return reduce(getattr, name.split("."), import_module(module))
    except (ImportError, AttributeError):
        return None


# Reading


def _read(payload: bytes) -> Function:
    version, _, rows = payload.partition(b" ")
    items: list[Any] = []
    functions: dict[Definition, Function] = {}
    try:
        if int(version) > VERSION:
            raise UnsupportedError(
                f"This Function was stored by a newer symad, in format {int(version)}, and this "
                f"one reads formats up to {VERSION}. Upgrade symad."
            )
        for tag, literal, *parts in json.loads(rows):
            item = _make(tag, literal, [items[part] for part in parts], functions)
            if isinstance(item, sympy.Basic):
                # SymPy caches these, and would recurse if first asked at the top of a deep tree.
                _ = hash(item), item.is_commutative
            elif isinstance(item, Definition):
                functions[item] = Function.from_built(item, _build(item, functions))
            items.append(item)
        return functions[items[-1]]
    except SymadError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputValueError(
            f"Row {len(items)} of this stored Function cannot be read: {describe(error)}. Load it "
            "with the versions of symad and SymPy that stored it, or store it again from the model."
        ) from error


def _make(tag: str, literal: Any, parts: list, functions: dict[Definition, Function]) -> Any:
    match tag:
        case "node":
            return _node(parts[0], parts[1:])
        case "value":
            return literal
        case "tuple":
            return tuple(parts)
        case "dict":
            return dict(zip(literal, parts, strict=True))
        case "rational":
            return sympy.Rational(*(int(digits, 16) for digits in literal))
        case "float":
            mantissa, exponent, precision = literal
            return sympy.Float._new(from_man_exp(int(mantissa, 16), exponent), precision, False)
        case "constant":
            return getattr(sympy.S, literal)
        case "new":
            kind, args, options = parts
            return kind(*args, **options)
        case "undefined":
            return sympy.Function(literal, **parts[0])
        case "class":
            return _class(*literal)
        case "call":
            return Call.of(functions[parts[0]], parts[1])
        case "entry":
            return parts[0].entry(*literal)
        case "record":
            return _RECORDS[literal](**parts[0])
    raise KeyError(tag)


def _class(module: str, name: str) -> type:
    kind = _find(module, name)
    if not (isinstance(kind, type) and issubclass(kind, sympy.Basic)):
        raise InputValueError(
            f"This stored Function uses the SymPy class {module}.{name}, which this process cannot "
            "import. Define it in a module that every process can import, under that name."
        )
    return kind


def _build(definition: Definition, functions: dict[Definition, Function]) -> Built:
    if isinstance(definition, Model):
        return Built.from_model(KernelGraph(), definition)
    if isinstance(definition, Derived):
        return functions[definition.parent].built.derived(definition)
    return Built.joined([functions[part].built for part in definition.parts])


# The constructors of these rewrite or reorder their operands, or compare whole trees in a cache.
_REWRITING = (
    AssocOp,
    Application,
    ExprWithLimits,
    MatrixElement,
    Relational,
    sympy.Derivative,
    sympy.Pow,
    sympy.Tuple,
)


def _node(kind: Any, args: Sequence[Any]) -> sympy.Basic:
    """Return the node with exactly these operands, in time that does not depend on their size."""
    attributes = _shared_attributes(kind)
    if attributes is None:
        return kind(*args)
    node = sympy.Basic.__new__(kind, *args)
    for name, value in attributes.items():
        setattr(node, name, value)
    if isinstance(kind.is_commutative, MemberDescriptorType):
        operands = args[:1] if isinstance(node, ExprWithLimits) else args
        node.is_commutative = all(operand.is_commutative for operand in operands)
    if isinstance(node, LatticeOp):
        node._argset = frozenset(args)
    return node


@cache
def _shared_attributes(kind: Any) -> dict[str, Any] | None:
    """Return what the constructor sets on every instance, or None if only it knows."""
    is_known = issubclass(kind, _REWRITING) and kind.__new__.__module__.startswith("sympy.")
    if not is_known or issubclass(kind, sympy.Xor | sympy.Equivalent):
        return None
    return {"nargs": kind.nargs} if issubclass(kind, Application) else {}
