"""SymPy expressions that stand for a call of a Function.

SymPy sees each as a function of its free symbols, so that hashing, comparing and sorting stay O(1)
however long a chain of calls grows. The methods that need to see the operands are given here.
"""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy

from .definition import Definition, shaped
from .errors import SymadError, UnsupportedError
from .trees import own_args, postorder, replace

if TYPE_CHECKING:
    from .function import Function

Operands = tuple[tuple[sympy.Expr, ...] | sympy.IndexedBase, ...]
_SHOWN_DEPTH = 2


class Call:
    """A Function with one operand for each argument: flat expressions, or a data array."""

    _serials = itertools.count()
    _living: weakref.WeakValueDictionary[tuple, Call] = weakref.WeakValueDictionary()

    def __init__(self, function: Function, operands: Operands) -> None:
        self.function, self.operands = function, operands
        self.serial = next(self._serials)
        self.free_symbols: frozenset[sympy.Basic] | None = None

    @classmethod
    def of(cls, function: Function, operands: Operands) -> Call:
        """Return the same Call for the same operands, so that `f(x) == f(x)`."""
        call = cls(function, operands)
        # Hashed from the leaves up, as SymPy would overflow the stack on a deep operand.
        hashes = {id(node): hash(node) for node in postorder(call.expressions)}
        key = (id(function), *(hashes[id(e)] if own_args(e) else e for e in call.expressions))
        known = cls._living.setdefault(key, call)
        return known if known.operands == operands else call

    @property
    def definition(self) -> Definition:
        return self.function.definition

    @property
    def expressions(self) -> list[sympy.Expr]:
        return [e for part in self.operands for e in (part if isinstance(part, tuple) else [part])]

    def map(self, change: Callable[[sympy.Expr], sympy.Expr]) -> Call:
        changed = (
            tuple(map(change, p)) if isinstance(p, tuple) else change(p) for p in self.operands
        )
        return Call.of(self.function, tuple(changed))

    def entry(self, result: int, entry: int) -> CallResult:
        is_complex = self.function.results[result].is_complex
        return (CallResult if is_complex else RealCallResult)(self, result, entry)

    def value(self) -> Any:
        """Return what the call stands for, in the containers that `expr` would use."""
        values = []
        for k, result in enumerate(self.function.results):
            if result.scatters is not None:
                raise UnsupportedError(
                    "A derivative by a whole data array cannot be called on SymPy expressions. "
                    "Compose the Functions first, and differentiate the result."
                )
            flat = range(math.prod(result.shape))
            entries = [self.entry(k, i) if i in result.entries else sympy.S.Zero for i in flat]
            values.append(shaped(entries, result.shape))
        return tuple(values) if self.definition.is_tuple else values[0]

    def __reduce__(self) -> tuple:
        return Call.of, (self.function, self.operands)


def parts(node: sympy.Basic) -> tuple[sympy.Basic, ...]:
    """Return the children of a node, looking inside calls."""
    return tuple(node.call.expressions) if isinstance(node, CallResult) else node.args


class CallResult(sympy.Function):
    """Entry number `entry`, in row-major order, of result number `result` of a call."""

    __slots__ = ("call", "entry", "result")
    call: Call
    result: int
    entry: int
    is_commutative = is_Atom = True
    is_number = False

    def __new__(cls, call: Call, result: int, entry: int) -> CallResult:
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
        def unknown(node: sympy.Basic) -> tuple[sympy.Basic, ...]:
            is_known = isinstance(node, CallResult) and node.call.free_symbols is not None
            return () if is_known else parts(node)

        if self.call.free_symbols is None:
            for node in postorder([self], unknown):
                if isinstance(node, CallResult) and node.call.free_symbols is None:
                    found = (e.free_symbols for e in node.call.expressions)
                    node.call.free_symbols = frozenset().union(*found)
        return self.call.free_symbols or frozenset()

    @property
    def args(self) -> tuple[sympy.Basic, ...]:
        """The free symbols, in no order: sorting them at each step would slow a long chain."""
        return tuple(self._symbols())

    @property
    def func(self) -> Callable[..., sympy.Expr]:
        def at(*args: sympy.Basic) -> sympy.Expr:
            pairs = zip(self.args, args, strict=True)
            return self if args == self.args else self.xreplace(dict(pairs))

        at.__name__ = "f"
        return at

    def _eval_subs(self, old: sympy.Basic, new: sympy.Basic) -> sympy.Expr:
        changed = self._mapped(lambda e: e._subs(old, new))
        # SymPy ends a numeric sum at a term that is tiny, unless it is plainly zero.
        with suppress(SymadError):
            if not changed.free_symbols and changed.evalf().is_zero:
                return sympy.S.Zero
        return changed

    def _xreplace(self, rule: dict) -> tuple[sympy.Expr, bool]:
        changed = rule[self] if self in rule else self._mapped(lambda e: e.xreplace(rule))
        return changed, changed != self

    def _mapped(self, change: Callable[[sympy.Expr], sympy.Expr]) -> sympy.Expr:
        """Change the operands, from the innermost call outwards."""
        calls: dict[Call, Call] = {}
        done: dict[sympy.Basic, sympy.Basic] = {}
        for node in postorder([self], parts):
            if isinstance(node, CallResult):
                if node.call not in calls:
                    calls[node.call] = node.call.map(lambda e: _change_around(e, change, done))
                done[node] = calls[node.call].entry(node.result, node.entry)
        return done[self]

    def _eval_derivative(self, variable: sympy.Expr) -> sympy.Expr:
        from .forms import diff

        # To differentiate by q(t), SymPy puts a symbol in its place, even inside q'(t).
        nodes = postorder([self], parts)
        held = {d: sympy.Dummy() for d in nodes if d.is_Derivative and d.expr == variable}
        slope = diff(self.xreplace(held) if held else self, variable)
        return slope.xreplace({mask: d for d, mask in held.items()}) if held else slope

    def doit(self, **hints: Any) -> sympy.Expr:
        """Return the closed form that the call stands for."""
        from .forms import canonical

        return canonical(self)

    def _eval_nseries(self, x: sympy.Symbol, n: int, logx: Any, cdir: int = 0) -> sympy.Expr:
        return self.doit()._eval_nseries(x, n, logx, cdir)

    def _eval_as_leading_term(self, x: sympy.Symbol, logx: Any, cdir: int) -> sympy.Expr:
        return self.doit().as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_evalf(self, prec: int) -> sympy.Expr | None:
        from .function import Function

        return None if self.free_symbols else sympy.sympify(np.asarray(Function([], self)()).item())

    def _text(self, write: Callable[[sympy.Basic], str], printer: Any) -> str:
        depth = getattr(printer, "_symad_depth", 0)
        printer._symad_depth = depth + 1
        operands = self.call.expressions
        is_short = depth < _SHOWN_DEPTH and len(operands) <= 8
        inside = ", ".join(map(write, operands)) if is_short else "..."
        printer._symad_depth = depth
        function = self.call.function
        which = f"[{self.result}]" if function.definition.is_tuple else ""
        entry = f"[{self.entry}]" if function.results[self.result].shape else ""
        return f"f({inside}){which}{entry}"

    def _sympystr(self, printer: Any) -> str:
        return self._text(printer._print, printer)

    _latex = _sympyrepr = _sympystr

    def _pretty(self, printer: Any) -> Any:
        return printer.emptyPrinter(self)

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.doit())})"

    _numpycode = _mpmathcode = _ccode = _pythoncode


class RealCallResult(CallResult):
    __slots__ = ()
    is_extended_real = True


def _change_around(
    expr: sympy.Expr, change: Callable[[sympy.Expr], sympy.Expr], done: dict
) -> sympy.Expr:
    """Apply `change` to what surrounds the calls in `expr`, and put their new values in."""
    masks = {node: sympy.Dummy() for node in postorder([expr]) if isinstance(node, CallResult)}
    return replace(change(replace(expr, masks)), {mask: done[node] for node, mask in masks.items()})
