"""Make a SymPy node again from its class and operands, without evaluating it."""

from collections.abc import Sequence
from functools import cache
from types import MemberDescriptorType
from typing import Any

import sympy
from sympy.concrete.expr_with_limits import ExprWithLimits
from sympy.core.function import Application
from sympy.core.operations import AssocOp, LatticeOp
from sympy.core.relational import Relational
from sympy.matrices.expressions.matexpr import MatrixElement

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


def exact_node(kind: Any, args: Sequence[Any]) -> sympy.Basic:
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
