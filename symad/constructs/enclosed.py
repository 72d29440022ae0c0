"""SymPy nodes that bind symbols, and keep SymPy from looking inside them.

SymPy would move a Piecewise or a common subexpression out of a body whose symbols are bound, and
it takes exponential time to walk a body that shares much. So it is shown only the free symbols.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from ..errors import InputTypeError, InputValueError
from ..inputs import SEQUENCES, expression, flatten, is_variable
from ..trees import describe, open_args, own_args, postorder

# Each class by the name that stored Functions know it by, which therefore never changes.
CLASSES: dict[str, type] = {}
_MOST_SHOWN = 400  # nodes, with each repeat counted

Limits = tuple[sympy.Symbol, sympy.Expr, sympy.Expr]


class Enclosed(sympy.Basic):
    """The symbols in `bound` are bound in `inside`, and not in `outside`.

    `details` are never substituted in. The constructor takes those four as Tuples, and checks
    nothing.
    """

    is_Atom = is_enclosed = is_commutative = True
    is_number = _iterable = False
    _symbols: frozenset[sympy.Basic] | None = None
    _shown: tuple[sympy.Basic, ...] | None = None
    _replaced: tuple[dict, Any] | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        CLASSES[cls.__name__] = cls

    @classmethod
    def of(
        cls, bound: Iterable = (), inside: Iterable = (), outside: Iterable = (), details: Any = ()
    ) -> Self:
        return cls(*(sympy.Tuple(*part) for part in (bound, inside, outside, details)))

    bound = property(lambda self: self._args[0].args)
    inside = property(lambda self: self._args[1].args)
    outside = property(lambda self: self._args[2].args)
    details = property(lambda self: self._args[3].args)

    def __getnewargs__(self) -> tuple:
        return self._args

    def __getstate__(self) -> None:
        return None

    # What SymPy sees

    @property
    def free_symbols(self) -> set[sympy.Basic]:
        if self._symbols is None:
            self._symbols = (symbols_in(self.inside) - set(self.bound)) | symbols_in(self.outside)
        return set(self._symbols)

    @property
    def args(self) -> tuple[sympy.Basic, ...]:
        """The free symbols, and each `q(t)` and its rates, which SymPy's mechanics looks for."""
        if self._shown is None:
            free, nodes = self.free_symbols, postorder([*self.inside, *self.outside], open_args)
            inner = (arg for node in nodes if isinstance(node, Enclosed) for arg in node.args)
            moving = {
                node
                for node in (*nodes, *inner)
                if (node.is_Derivative or node.is_Function) and is_variable(node)
                if node.free_symbols <= free
            }
            self._shown = tuple(sorted(free | moving, key=lambda node: node.sort_key()))
        return self._shown

    @property
    def func(self) -> Callable[..., Any]:
        def at(*args: sympy.Basic) -> Any:
            changes = {old: new for old, new in zip(self.args, args, strict=True) if old != new}
            # A rate that is not itself changed stays, even though its q(t) may be.
            kept = {arg: arg for arg in self.args if arg.is_Derivative}
            return self.xreplace(kept | changes) if changes else self

        at.__name__ = type(self).__name__
        return at

    def sort_key(self, order: Any = None) -> tuple:
        one = sympy.S.One
        return self.class_key(), (1, (self._text(sympy.sstr),)), one.sort_key(), one

    def doit(self, **hints: Any) -> Self:
        return self

    def _eval_simplify(self, **options: Any) -> Self:
        return self

    # Substitution

    def _xreplace(self, rule: Mapping) -> tuple[Any, bool]:
        if self in rule:
            return rule[self], True
        if not isinstance(rule, Mapping):  # SymPy's own rewriting rules stay outside.
            return self, False
        # The elements of one array are mostly asked one after another.
        last = self._replaced
        if last is None or last[0] != rule:
            changed = self._changed(lambda tree: tree.xreplace(rule), [*rule], [*rule.values()])
            last = self._replaced = dict(rule), None if changed is self else changed
        return (self, False) if last[1] is None else (last[1], True)

    def _eval_subs(self, old: sympy.Basic, new: sympy.Basic) -> Self:
        return self._changed(lambda tree: tree._subs(old, new), [old], [new])

    def _changed(self, change: Callable, olds: Sequence[Any], news: Sequence[Any]) -> Self:
        """Change the parts. A bound symbol is renamed where it would capture a new one."""
        if all(type(old) is sympy.Symbol for old in olds) and self.free_symbols.isdisjoint(olds):
            return self
        hidden = symbols_in(old for old in olds if isinstance(old, sympy.Basic))
        coming = symbols_in(new for new in news if isinstance(new, sympy.Basic))
        masks = {s: _like(s) for s in self.bound if s in hidden or s in coming}
        inside = [change(tree.xreplace(masks) if masks else tree) for tree in self.inside]
        taken = symbols_in(inside)
        back = {mask: symbol for symbol, mask in masks.items() if symbol not in taken}
        bound = [s if masks.get(s, s) in back else masks.get(s, s) for s in self.bound]
        inside = [tree.xreplace(back) if back else tree for tree in inside]
        changed = self.of(bound, inside, map(change, self.outside), self.details)
        return self if changed == self else changed

    # Printing

    def written(self, write: Callable[[Any], str]) -> tuple[str, Sequence[str]]:
        """Return the name of the call that makes this node, and its arguments."""
        raise NotImplementedError

    def _text(self, write: Callable[[Any], str], is_latex: bool = False) -> str:
        name, arguments = self.written(write if _is_short(self) else lambda _: "...")
        if is_latex:
            return rf"\operatorname{{{name}}}\left({', '.join(arguments)}\right)"
        return f"{name}({', '.join(arguments)})"

    def _sympystr(self, printer: Any) -> str:
        return self._text(printer._print)

    _sympyrepr = _sympystr

    def _latex(self, printer: Any) -> str:
        return self._text(printer._print, is_latex=True)

    def _pretty(self, printer: Any) -> Any:
        return printer.emptyPrinter(self)


class Scalar(Enclosed, sympy.Expr):
    """An enclosed node that is a number."""

    # `composition` supplies these, since they take a graph.
    evaluate: ClassVar[Callable[[sympy.Expr], sympy.Expr]]
    differentiate: ClassVar[Callable[[sympy.Expr, sympy.Expr], sympy.Expr]]

    def _eval_derivative(self, variable: sympy.Expr) -> sympy.Expr:
        return Scalar.differentiate(self, variable)

    def _eval_evalf(self, prec: int) -> sympy.Expr | None:
        return None if self.free_symbols else Scalar.evaluate(self)

    def _eval_is_polynomial(self, symbols: Collection[sympy.Basic]) -> bool | None:
        return self.free_symbols.isdisjoint(symbols) or None

    _eval_is_rational_function = _eval_is_algebraic_expr = _eval_is_polynomial


def _is_short(node: sympy.Basic) -> bool:
    pending = [node]
    for part in pending:
        if len(pending) > _MOST_SHOWN:
            return False
        pending += own_args(part)
    return True


def symbols_in(trees: Iterable[sympy.Basic]) -> frozenset[sympy.Basic]:
    """Return the free symbols of trees, in linear time. An element such as `a[i]` is none."""

    def children(node: sympy.Basic) -> Sequence[sympy.Basic]:
        is_whole = hasattr(node, "bound_symbols") or isinstance(node, Enclosed | sympy.Idx)
        return () if is_whole or isinstance(node, sympy.MatrixSymbol) else own_args(node)

    leaves = (node for node in postorder(trees, children) if not children(node))
    return frozenset(
        symbol
        for leaf in leaves
        for symbol in leaf.free_symbols
        if not isinstance(symbol, sympy.Indexed)
    )


def _like(variable: sympy.Basic) -> sympy.Dummy:
    """Return a new symbol with the name of a variable, and what is assumed of it."""
    if isinstance(variable, sympy.Idx):
        return sympy.Dummy(variable.name, integer=True)
    if isinstance(variable, MatrixElement):
        return sympy.Dummy(f"{variable.parent.name}_{variable.i}_{variable.j}")
    facts = variable.assumptions0 if variable.is_Symbol else {"real": variable.is_real}
    return sympy.Dummy(variable.name if variable.is_Symbol else str(variable), **facts)


def binding(
    variables: Sequence[sympy.Basic], trees: Sequence[sympy.Basic], what: str
) -> tuple[list[sympy.Symbol], list[sympy.Basic]]:
    """Return variables as symbols to bind, and the trees in those. `q(t)` becomes a Dummy."""
    for variable in variables:
        if not is_variable(variable):
            raise InputTypeError(
                f"{what} binds {describe(variable)}, which is not a variable. Use a Symbol."
            )
    if len(set(variables)) < len(variables):
        repeated = next(v for k, v in enumerate(variables) if v in variables[:k])
        raise InputValueError(f"{what} binds {repeated} twice. Give each place its own symbol.")
    rule = {v: _like(v) for v in variables if not isinstance(v, sympy.Symbol)}
    if not rule:
        return list(variables), list(trees)
    bases = {v.base for v in rule if isinstance(v, sympy.Indexed)}
    for node in postorder(trees) if bases else ():
        if isinstance(node, sympy.Indexed) and node.base in bases and not is_variable(node):
            raise InputValueError(
                f"{what} binds single elements of {node.base}, so {describe(node)} cannot choose "
                f"among them. Bind a MatrixSymbol, or subscript symad.array([{node.base}[0], ...])."
            )
    # The rate of a bound q(t) is a variable of its own.
    rates = (node for node in postorder(trees) if node.is_Derivative and is_variable(node))
    whole = {v.parent for v in rule if isinstance(v, MatrixElement)}
    changes = {rate: rate for rate in rates} | rule
    changes |= {m: sympy.ImmutableMatrix(*m.shape, [rule.get(e, e) for e in m]) for m in whole}
    return [rule.get(v, v) for v in variables], [tree.xreplace(changes) for tree in trees]


def expressions(item: Any, what: str) -> tuple[tuple[int, ...], list[sympy.Basic]]:
    """Return the shape and the entries of a container. Unlike items of a list are joined flat."""
    item = item.to_numpy() if hasattr(item, "to_numpy") else item
    if isinstance(item, sympy.IndexedBase) and all(n.is_Integer for n in item.shape or [item]):
        return tuple(map(int, item.shape)), [item[place] for place in np.ndindex(*item.shape)]
    if isinstance(item, SEQUENCES):
        pieces = [expressions(piece, what) for piece in item]
        shapes, entries = {shape for shape, _ in pieces}, [e for _, own in pieces for e in own]
        return ((len(item), *shapes.pop()) if len(shapes) == 1 else (len(entries),)), entries
    if isinstance(item, Enclosed) and not isinstance(item, Scalar):
        return expressions(list(item), what)
    shape, entries = flatten(item, what)
    return shape, [expression(entry, what) for entry in entries]


def limits_of(limit: Any, what: str) -> Limits:
    """Check `(index, first, last)`. An `Idx` that has a range may stand for all three."""
    if isinstance(limit, sympy.Idx) and limit.lower is not None:
        limit = limit, limit.lower, limit.upper
    if not (isinstance(limit, SEQUENCES) and len(limit) == 3):
        raise InputTypeError(
            f"A limit of {what} is (index, first, last), as in a Sum, not {describe(limit)}."
        )
    index, *ends = limit
    first, last = (expression(end, f"A limit of {what}") for end in ends)
    for end in (first, last):
        if not isinstance(end, sympy.Expr) or (end.is_number and not (end % 1).is_zero):
            raise InputValueError(
                f"The limits of {what} must be finite whole numbers, not {describe(end)}."
            )
    return index, *(sympy.Integer(end) if end.is_number else end for end in (first, last))
