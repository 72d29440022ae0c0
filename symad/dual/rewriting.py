"""Nodes outside the table, written by SymPy or by their own class in terms of nodes inside it."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import sympy
from sympy.integrals.transforms import IntegralTransform

from ..errors import UnsupportedError
from .frames import Tree
from .table import FUNCTIONS

_PREFIX = "_eval_rewrite_as_"
_CONSTANT_DIGITS = 100


def rewritten(node: sympy.Basic, tree: Tree, is_known: Callable[[Any], bool]) -> sympy.Basic:
    if id(node) not in tree.rewritten:
        # SymPy sees stand-ins for the operands, which may be too large for it to walk.
        symbols = [arg for arg in node.args if arg.is_Symbol]
        # A class may differentiate one operand by another, which a stand-in would hide.
        stand_ins = [
            arg if any(tree.uses(arg, x) for x in symbols) else _stand_in(arg, tree)
            for arg in node.args
        ]
        is_kept = not node.args or getattr(node, "is_number", False)
        form = _known_form(node if is_kept else node.func(*stand_ins), is_known, frozenset())
        if form is None and isinstance(node, sympy.Expr):
            form = _value(node)
        if form is None:
            raise UnsupportedError(
                f"dual numbers cannot evaluate `{type(node).__name__}` with {len(node.args)} "
                "operands. Write it with supported functions, or give its class a `doit` or "
                "`_eval_rewrite` that does."
            )
        tree.rewritten[id(node)] = node, form
    return tree.rewritten[id(node)][1]


def _value(constant: Any) -> Any:
    """Return a constant such as zeta(3) as a number, or None."""
    parts = sympy.flatten(constant.args) if constant.is_Function else [constant]
    if not all(part.is_number for part in parts) or not (
        constant.is_Function or constant.is_finite
    ):
        return None
    value = constant.evalf(_CONSTANT_DIGITS)
    return value if all(part.is_Number for part in value.as_real_imag()) else None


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
    for attempt in _attempts(node):
        try:
            yield sympy.sympify(attempt(), strict=True)
        except (TypeError, ValueError, AttributeError, NotImplementedError):
            continue  # this way does not apply to these operands


def _attempts(node: Any) -> Iterator[Callable[[], Any]]:
    """SymPy's rewritings of its functions often hold on part of the domain, so none is tried."""
    kinds = type(node).__mro__
    sympys = [kind for kind in kinds if (kind.__module__ or "").startswith("sympy.")]
    if not isinstance(node, IntegralTransform):
        yield node.doit
    trusted = [k for k in kinds if k not in sympys or not isinstance(node, sympy.Function)]
    members = [name for kind in trusted for name in vars(kind)]
    if "_eval_expand_func" in members:
        yield lambda: node.expand(func=True)
    own = [name.removeprefix(_PREFIX) for name in members if name.startswith(_PREFIX)]
    for name in dict.fromkeys(own + _TARGETS * ("_eval_rewrite" in members)):
        yield functools.partial(node.rewrite, getattr(sympy, name, name))
    if sympys[0] is not kinds[0] and sympys[0].__name__ in FUNCTIONS:
        yield functools.partial(sympys[0], *node.args)


_TARGETS = ["Piecewise", "sqrt", "Add", "Mul", *filter(vars(sympy).__contains__, FUNCTIONS)]
