"""The call of a Function on SymPy expressions, as a node of a SymPy tree.

It holds the Function's definition, and none of its code. SymPy sees it as a function of its free
symbols, so that hashing, comparing and sorting stay O(1) however long a chain of calls grows.
`composition` adds the methods that need to know what the call stands for.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import sympy

from .caching import cached_property
from .definition import Definition, Shape
from .trees import own_args, postorder

Operands = tuple[tuple[sympy.Expr, ...] | sympy.Basic, ...]
_living: weakref.WeakValueDictionary[tuple, Call] = weakref.WeakValueDictionary()


class Outline(NamedTuple):
    """What can be said of a result without its graph."""

    shape: Shape
    is_complex: bool
    # Whether each entry that is no structural zero is complex, by row-major position. It is None
    # for an array, such as a derivative by a whole data array.
    entries: Mapping[int, bool] | None


@dataclass(frozen=True, repr=False)
class Callee:
    definition: Definition
    outlines: Sequence[Outline] = field(compare=False)

    @cached_property
    def parts(self) -> list[tuple[int, int, bool]]:
        """The result and position of each entry that is not zero, and whether it is complex.

        An array is one part.
        """
        return [
            (k, position, is_complex)
            for k, outline in enumerate(self.outlines)
            for position, is_complex in (
                {0: outline.is_complex} if outline.entries is None else outline.entries
            ).items()
        ]

    @cached_property
    def places(self) -> dict[tuple[int, int], int]:
        return {part[:2]: place for place, part in enumerate(self.parts)}

    @cached_property
    def has_arrays(self) -> bool:
        """Whether it takes or gives an array."""
        takes = any(argument.array is not None for argument in self.definition.arguments)
        return takes or any(outline.entries is None for outline in self.outlines)

    def is_part_complex(self, place: int) -> bool:
        return self.parts[place][2]

    def __hash__(self) -> int:
        return id(self.definition)

    def __deepcopy__(self, memo: dict) -> Callee:
        return self


class Call:
    """A callee with one operand for each argument: flat expressions, or an array."""

    __slots__ = ("__weakref__", "callee", "expressions", "free_symbols", "operands", "serial")
    _serials = itertools.count()

    def __init__(self, callee: Callee, operands: Operands) -> None:
        self.callee, self.operands = callee, operands
        self.expressions: list[sympy.Expr] = [
            e for p in operands for e in (p if type(p) is tuple else [p])
        ]
        self.serial = next(self._serials)
        self.free_symbols: frozenset[sympy.Basic] | None = None

    # Pickles name this method, and give it a Function.
    @classmethod
    def of(cls, function: Any, operands: Operands) -> Call:
        return shared_call(function.callee, operands)

    @property
    def definition(self) -> Definition:
        return self.callee.definition

    def map(self, change: Callable[[sympy.Expr], sympy.Expr]) -> Call:
        changed = (
            tuple(map(change, p)) if isinstance(p, tuple) else change(p) for p in self.operands
        )
        return shared_call(self.callee, tuple(changed))

    def __reduce__(self) -> tuple:
        return shared_call, (self.callee, self.operands)


# Pickles name this function.
def shared_call(callee: Callee, operands: Operands) -> Call:
    """Return the same Call for the same operands, so that `f(x) == f(x)`."""
    call = Call(callee, operands)
    # Hashed from the leaves up, as SymPy would overflow the stack on a deep operand.
    if compound := [e for e in call.expressions if e._args]:
        for node in postorder(compound):
            hash(node)
    known = _living.setdefault((id(callee.definition), *map(hash, call.expressions)), call)
    return known if known is call or known.operands == operands else call


class CallEntry(sympy.Function):
    """Entry number `entry`, in row-major order, of result number `result` of a call."""

    __slots__ = ("call", "entry", "result")
    call: Call
    result: int
    entry: int
    is_commutative = is_Atom = True
    is_number = False

    def __new__(cls, call: Call, result: int, entry: int) -> CallEntry:
        self = sympy.Expr.__new__(cls)
        self.call, self.result, self.entry = call, result, entry
        return self

    def __reduce_ex__(self, protocol: Any) -> tuple:
        return type(self), (self.call, self.result, self.entry)

    def _hashable_content(self) -> tuple[int, int, int]:
        return self.call.serial, self.result, self.entry

    def sort_key(self, order: Any = None) -> tuple:
        one = sympy.S.One
        return self.class_key(), (3, self._hashable_content()), one.sort_key(), one

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        return set(self._symbols())

    def _symbols(self) -> frozenset[sympy.Basic]:
        def unknown(node: sympy.Basic) -> Sequence[sympy.Basic]:
            is_known = isinstance(node, CallEntry) and node.call.free_symbols is not None
            return () if is_known else parts(node)

        if self.call.free_symbols is None:
            for node in postorder([self], unknown):
                if isinstance(node, CallEntry) and node.call.free_symbols is None:
                    found = (e.free_symbols for e in node.call.expressions)
                    node.call.free_symbols = frozenset().union(*found)
        return self.call.free_symbols or frozenset()

    @property
    def args(self) -> tuple[sympy.Basic, ...]:
        """The free symbols, in no order: sorting them at each step would slow a long chain."""
        return tuple(self._symbols())


def parts(node: sympy.Basic) -> Sequence[sympy.Basic]:
    """Return the children of a node, looking inside calls."""
    return node.call.expressions if isinstance(node, CallEntry) else own_args(node)
