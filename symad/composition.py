"""What SymPy may do with the call of a Function: substitute, differentiate, evaluate and print."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import sympy
from sympy.polys.matrices import DomainMatrix

from .algebra.kernel_graph import KernelGraph
from .building.built import Built
from .calling.caller import make_caller
from .calls import Call, CallEntry, parts
from .constructs.arrays import Returned
from .constructs.enclosed import Scalar
from .definition import shaped
from .errors import SymadError
from .forms import canonical, diff
from .reading.model import read_model
from .trees import is_enclosed, open_args, postorder, replace

_SHOWN_DEPTH = 2


def entry_of(call: Call, result: int, entry: int) -> CallEntry:
    is_complex = call.callee.outlines[result].is_complex
    return (CallResult if is_complex else RealCallResult)(call, result, entry)


def value_of(call: Call) -> Any:
    """Return what a call stands for, in the containers that `expr` would use."""
    values = []
    for k, (shape, _, entries) in enumerate(call.callee.outlines):
        if entries is None:
            values.append(Returned.of(outside=[entry_of(call, k, 0)]))
            continue
        found = {i: entry_of(call, k, i) for i in entries}
        if found and len(shape) in (1, 2):
            values.append(_matrix(found, *(*shape, 1)[:2]))
        else:
            flat = [found.get(i, sympy.S.Zero) for i in range(math.prod(shape))]
            values.append(shaped(flat, shape))
    return tuple(values) if call.definition.is_tuple else values[0]


def _matrix(entries: dict[int, CallEntry], rows: Any, columns: Any) -> sympy.Matrix:
    """SymPy's own constructor would take nearly half the time of a call on expressions."""
    by_row: dict[int, dict[int, CallEntry]] = {}
    for position, entry in entries.items():
        by_row.setdefault(position // columns, {})[position % columns] = entry
    return sympy.Matrix._fromrep(DomainMatrix(by_row, (rows, columns), sympy.EXRAW))


# Pickles name this class, its subclass and `Call` as members of this module.
class CallResult(CallEntry):
    __slots__ = ()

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
            is_number = self.call.callee.outlines[self.result].entries is not None
            if is_number and not changed.free_symbols and changed.evalf().is_zero:
                return sympy.S.Zero
        return changed

    def _xreplace(self, rule: dict) -> tuple[sympy.Expr, bool]:
        changed = rule[self] if self in rule else self._mapped(lambda e: e.xreplace(rule))
        return changed, changed != self

    def _mapped(self, change: Callable[[sympy.Expr], sympy.Expr]) -> sympy.Expr:
        """Change the operands, from the innermost call outwards."""
        calls: dict[Call, Call] = {}
        done: dict[sympy.Basic, sympy.Basic] = {}
        for node in postorder([self], _open_parts):
            if isinstance(node, CallResult):
                if node.call not in calls:
                    calls[node.call] = node.call.map(lambda e: _change_around(e, change, done))
                done[node] = entry_of(calls[node.call], node.result, node.entry)
        return done[self]

    def _eval_derivative(self, variable: sympy.Expr) -> sympy.Expr:
        return _differentiate(self, variable)

    def doit(self, **hints: Any) -> sympy.Expr:
        """Return the closed form that the call stands for."""
        return canonical(self)

    def _eval_nseries(self, x: sympy.Symbol, n: int, logx: Any, cdir: int = 0) -> sympy.Expr:
        return self.doit()._eval_nseries(x, n, logx, cdir)

    def _eval_as_leading_term(self, x: sympy.Symbol, logx: Any, cdir: int) -> sympy.Expr:
        return self.doit().as_leading_term(x, logx=logx, cdir=cdir)

    def _eval_evalf(self, prec: int) -> sympy.Expr | None:
        return None if self.free_symbols else _evaluate(self)

    def _text(self, write: Callable[[sympy.Basic], str], printer: Any) -> str:
        depth = getattr(printer, "_symad_depth", 0)
        printer._symad_depth = depth + 1
        operands = self.call.expressions
        is_short = depth < _SHOWN_DEPTH and len(operands) <= 8
        inside = ", ".join(map(write, operands)) if is_short else "..."
        printer._symad_depth = depth
        which = f"[{self.result}]" if self.call.definition.is_tuple else ""
        entry = f"[{self.entry}]" if self.call.callee.outlines[self.result].shape else ""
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


def _evaluate(expr: sympy.Expr) -> sympy.Expr:
    model = read_model([], expr, None)
    value = make_caller(model, Built.from_model(KernelGraph(), model))((), None)
    return sympy.sympify(np.asarray(value).item())


def _differentiate(expr: sympy.Expr, variable: sympy.Expr) -> sympy.Expr:
    # To differentiate by q(t), SymPy puts a symbol in its place, even inside q'(t).
    nodes = postorder([expr], parts)
    held = {d: sympy.Dummy() for d in nodes if d.is_Derivative and d.expr == variable}
    slope = diff(expr.xreplace(held) if held else expr, variable)
    return slope.xreplace({mask: d for d, mask in held.items()}) if held else slope


Scalar.evaluate, Scalar.differentiate = _evaluate, _differentiate


def _open_parts(node: sympy.Basic) -> Sequence[sympy.Basic]:
    return () if is_enclosed(node) else parts(node)


def _change_around(
    expr: sympy.Expr, change: Callable[[sympy.Expr], sympy.Expr], done: dict
) -> sympy.Expr:
    """Apply `change` to what surrounds the calls in `expr`, and put their new values in."""
    nodes = postorder([expr], open_args)
    masks = {node: sympy.Dummy() for node in nodes if isinstance(node, CallResult)}
    return replace(change(replace(expr, masks)), {mask: done[node] for node, mask in masks.items()})
