"""Let a user's class, or an operation that SymPy holds unevaluated, say what it stands for."""

from collections.abc import Callable, Iterator
from functools import partial

import sympy
from sympy.core.function import AppliedUndef

from ..trees import own_args, postorder
from .known import ROWS, SPELLINGS, row_of, spelling_of, sympy_name
from .translate import READERS, reader_for

_PREFIX = "_eval_rewrite_as_"
# What to ask of a class that has several rewritings, best first.
_TARGETS = (
    "exp",
    "Piecewise",
    "log",
    "gamma",
    "erf",
    "sin",
    "cos",
    "tanh",
    "Pow",
    "sqrt",
    "Abs",
    "Add",
    "tractable",
)


def rewritten(node: sympy.Expr, opened: frozenset[type] = frozenset()) -> sympy.Expr | None:
    """Return a node in classes that can be read, or None. No class is `opened` twice."""
    if type(node) in opened:
        return None
    operands = set(map(id, node.args))
    for attempt in _attempts(node):
        try:
            form = sympy.sympify(attempt(), strict=True)
        except (TypeError, ValueError, AttributeError, LookupError, NotImplementedError):
            continue  # this way does not apply to these operands
        if not isinstance(form, sympy.Basic):
            continue
        parts = postorder([form], lambda part: () if id(part) in operands else own_args(part))
        changes: dict[sympy.Basic, sympy.Basic] = {}
        for part in parts:
            if id(part) not in operands and not _can_read(part):
                inner = rewritten(part.xreplace(changes), opened | {type(node)})
                if inner is None:
                    break
                changes[part] = inner
        else:
            return form.xreplace(changes)
    return None


def _can_read(node: sympy.Basic) -> bool:
    if not isinstance(node, sympy.Expr):
        return True
    if reader_for(type(node))[0] not in (READERS[sympy.Basic], READERS[sympy.Function]):
        return True
    return row_of(node)[0] is not None or spelling_of(node) is not None


def _attempts(node: sympy.Expr) -> Iterator[Callable[[], object]]:
    kinds = type(node).__mro__
    is_function = isinstance(node, sympy.Function)
    if isinstance(node, AppliedUndef | sympy.Integral | sympy.Limit) or (
        is_function and sympy_name(kinds[0])
    ):
        return
    # A function's inherited rewritings are SymPy's, which are no safer in a subclass.
    members = [name for k in kinds if k is kinds[0] or not sympy_name(k) for name in vars(k)]
    yield partial(node.doit, deep=False)
    if "_eval_expand_func" in members:
        yield partial(sympy.expand_func, node, deep=False)
    own = [name.removeprefix(_PREFIX) for name in members if name.startswith(_PREFIX)]
    general = [name for name in _TARGETS if name in own or "_eval_rewrite" in members]
    for name in dict.fromkeys([*general, *own]):
        target = getattr(sympy, name, name) if name in general else name
        yield partial(node.rewrite, target, deep=False)
    for kind in kinds[1:]:
        if sympy_name(kind) in ROWS.keys() | SPELLINGS.keys():
            yield partial(kind, *node.args)
