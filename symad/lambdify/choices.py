"""`ITE` with numbers for branches. SymPy's code returns the number, not whether it is true."""

from collections.abc import Sequence

import sympy
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanFunction

from ..errors import UnsupportedError
from ..trees import describe


def _chooses_numbers(node: sympy.Basic) -> bool:
    return isinstance(node, sympy.ITE) and any(
        isinstance(branch, sympy.Expr) or _chooses_numbers(branch) for branch in node.args[1:]
    )


def as_piecewise(output: sympy.Basic) -> sympy.Basic:
    if not _chooses_numbers(output):
        return output
    test, then, otherwise = output.args
    branches = (as_piecewise(then), test), (as_piecewise(otherwise), True)
    return sympy.Piecewise(*branches, evaluate=False)


def refuse_inner_choices(nodes: Sequence[sympy.Basic], steps: Sequence[sympy.Basic]) -> None:
    """Refuse one that is used as a number. Used as a condition, it means the same either way."""
    operands = list(steps)
    for node in nodes:
        if not isinstance(node, BooleanFunction):
            operands += node.args[:1] if isinstance(node, ExprCondPair) else node.args
    for operand in filter(_chooses_numbers, operands):
        raise UnsupportedError(
            f"{describe(operand)} chooses between numbers inside an expression. "
            "Write ITE(test, a, b) as Piecewise((a, test), (b, True))."
        )
