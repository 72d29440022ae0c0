"""A definition as rows of JSON, and a Function from those rows.

The rows are a list of `[tag, literal, *parts]`, each part being the number of an earlier row, and
the last row is the definition. Equal rows are written once, so the text does not depend on which
objects SymPy's cache happened to share.
"""

import json
import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import fields
from functools import reduce
from importlib import import_module
from typing import Any

import numpy as np
import sympy
from mpmath.libmp import from_man_exp
from sympy.core.function import UndefinedFunction
from sympy.core.singleton import Singleton
from sympy.core.symbol import Str

from ..building.built import Built
from ..calls import Call, CallEntry
from ..composition import entry_of
from ..constructs.enclosed import CLASSES
from ..constructs.numbers import Numbers
from ..definition import Argument, Definition, Derived, Joined, Model, Output
from ..errors import InputValueError, SymadError, UnsupportedError
from ..function import Function
from ..trees import describe, own_args, postorder
from .nodes import exact_node

# The start of a row that names a class from outside SymPy and symad.
OWN_CLASS = re.compile(rb'\["class",\["(?!sympy[".]|symad")')
_RECORDS = {kind.__name__: kind for kind in (Argument, Output, Model, Derived, Joined)}
# A tag, what JSON holds as it is, and the objects that have rows of their own.
_Row = tuple[str, Any, Sequence[Any]]


def write_rows(definition: Definition) -> str:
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
    return f"[{','.join(texts)}]"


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
        return (
            "record",
            type(item).__name__,
            [{f.name: getattr(item, f.name) for f in fields(item) if f.init}],
        )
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
    if isinstance(node, CallEntry):
        return "entry", [node.result, node.entry], [node.call]
    if isinstance(node, sympy.Symbol):
        return "new", None, [kind, *node.__getnewargs_ex__()]
    if isinstance(node, Numbers):
        doubles = node.values.astype(node.values.dtype.newbyteorder("<"))
        return (
            "numbers",
            [doubles.dtype.str, doubles.shape, b64encode(doubles.tobytes()).decode()],
            (),
        )
    if isinstance(node, Str):
        return "new", None, [kind, (node.name,), {}]
    if isinstance(node, sympy.IndexedBase):
        return "new", None, [kind, node.args, node.assumptions0]
    return "node", None, [kind, *own_args(node)]


def _reference(kind: type) -> list[str]:
    if CLASSES.get(kind.__name__) is kind:
        return ["symad", kind.__name__]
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


def read_rows(text: bytes) -> Function:
    items: list[Any] = []
    functions: dict[Definition, Function] = {}
    try:
        for tag, literal, *parts in json.loads(text):
            item = _make(tag, literal, [items[part] for part in parts], functions)
            if isinstance(item, sympy.Basic):
                # SymPy caches these, and would recurse if first asked at the top of a deep tree.
                _ = hash(item), item.is_commutative
            elif isinstance(item, Definition):
                functions[item] = Function.from_definition(item, _build(item, functions))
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
            return exact_node(parts[0], parts[1:])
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
        case "numbers":
            dtype, shape, text = literal
            return Numbers(np.frombuffer(b64decode(text), dtype).reshape(shape))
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
            return entry_of(parts[0], *literal)
        case "record":
            return _RECORDS[literal](**parts[0])
    raise KeyError(tag)


def _class(module: str, name: str) -> type:
    kind = CLASSES.get(name) if module == "symad" else _find(module, name)
    if not (isinstance(kind, type) and issubclass(kind, sympy.Basic)):
        raise InputValueError(
            f"This stored Function uses the SymPy class {module}.{name}, which this process cannot "
            "import. Define it in a module that every process can import, under that name."
        )
    return kind


def _build(definition: Definition, functions: dict[Definition, Function]) -> Built | None:
    if isinstance(definition, Model):
        return None
    if isinstance(definition, Derived):
        return functions[definition.parent].built.derived(definition)
    return Built.joined([functions[part].built for part in definition.parts])
