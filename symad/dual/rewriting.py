"""Nodes outside the table, written by SymPy or by their own class in terms of nodes inside it."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import sympy

from ..errors import UnsupportedError
from .frames import Tree
from .table import FUNCTIONS

_PREFIX = "_eval_rewrite_as_"


def rewritten(node: sympy.Basic, tree: Tree, is_known: Callable[[Any], bool]) -> sympy.Basic:
    if id(node) not in tree.rewritten:
        # SymPy sees stand-ins for the operands, which may be too large for it to walk.
        stand_ins = [_stand_in(arg, tree) for arg in node.args]
        form = _known_form(node.func(*stand_ins) if node.args else node, is_known, frozenset())
        if form is None:
            raise UnsupportedError(
                f"dual numbers cannot evaluate `{type(node).__name__}` with {len(node.args)} "
                "operands. Write it with supported functions, or give its class a `doit` or "
                "`_eval_rewrite` that does."
            )
        tree.rewritten[id(node)] = node, form
    return tree.rewritten[id(node)][1]


def _stand_in(arg: Any, tree: Tree) -> Any:
    if isinstance(arg, sympy.MatrixExpr):
        symbol = sympy.MatrixSymbol(f"_{sympy.Dummy().dummy_index}", *arg.shape)
    elif isinstance(arg, sympy.Expr) and not (arg.is_Symbol or arg.is_Number or callable(arg)):
        symbol = sympy.Dummy()
    else:
        return arg
    tree.steps[symbol] = arg
    return symbol


def _known_form(node: Any, is_known: Callable[[Any], bool], tried: frozenset[type]) -> Any:
    """Return `node` in known classes only, or None. No class in `tried` is opened again."""
    if not is_known(node):
        # A stand-in would hide the variable that an Integral or a Limit binds.
        if type(node) in tried or isinstance(node, sympy.Integral | sympy.Limit):
            return None
        forms = (_known_form(form, is_known, tried | {type(node)}) for form in _forms(node))
        return next((form for form in forms if form is not None), None)
    # A rewriting that sums up to an operand, as harmonic's does, holds only at whole numbers.
    is_loop = isinstance(node, sympy.Sum | sympy.Product)
    if is_loop and (
        node.has(sympy.oo) or (tried and any(not e.is_number for t in node.limits for e in t[1:]))
    ):
        return None
    changes = {}
    for arg in node.args:
        if (form := _known_form(arg, is_known, tried)) is None:
            return None
        if form is not arg:
            changes[arg] = form
    return node.xreplace(changes) if changes else node


def _forms(node: Any) -> Iterator[Any]:
    if isinstance(node, sympy.MatrixExpr):
        if all(length.is_Integer for length in map(sympy.sympify, node.shape)):
            yield sympy.ImmutableMatrix(node.as_explicit())
        return
    own = [name.removeprefix(_PREFIX) for name in dir(node) if name.startswith(_PREFIX)]
    targets = [getattr(sympy, name, name) for name in dict.fromkeys([*own, *_TARGETS])]
    attempts = [node.doit, lambda: node.expand(func=True)]
    for attempt in attempts + [functools.partial(node.rewrite, target) for target in targets]:
        try:
            yield sympy.sympify(attempt(), strict=True)
        except (TypeError, ValueError, AttributeError, NotImplementedError):
            continue  # this way does not apply to these operands


_TARGETS = ["Piecewise", "sqrt", "Add", "Mul", *filter(vars(sympy).__contains__, FUNCTIONS)]
