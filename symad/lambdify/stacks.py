"""Refuse batches in matrix algebra, where SymPy's code and a kernel read the axes differently.

NumPy takes the last two axes of a stack for the matrix, and broadcasts a scalar's batch along its
columns. A kernel takes the first two, and gives each point a matrix.
"""

from collections.abc import Sequence
from typing import Any

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from ..calling.values import numeric
from ..calls import parts
from ..errors import UnsupportedError
from ..trees import describe, postorder


def _operands(node: sympy.Basic) -> Sequence[sympy.Basic]:
    """An element of a MatrixSymbol is read in the same way by both, so it is not looked into."""
    is_element = isinstance(node, MatrixElement) and isinstance(node.parent, sympy.MatrixSymbol)
    return () if is_element else parts(node)


class Stacks:
    def __init__(self, items: list, leaves: list, steps: list, nodes: list[sympy.Basic]) -> None:
        self.items = items
        # For each argument that takes part in matrix algebra, the most axes that it may have.
        self.ranks: dict[int, int] = {}
        if not any(map(_is_algebra, nodes)):
            return
        values = dict(steps)
        algebra = filter(_is_algebra, postorder([*leaves, *values.values()], _operands))
        inside = set(postorder(algebra, lambda n: [values[n]] if n in values else parts(n)))
        for k, item in enumerate(items):
            is_list = isinstance(item, list)
            is_used = not inside.isdisjoint(item if is_list else [item])
            if is_used and not isinstance(item, sympy.IndexedBase):
                self.ranks[k] = 2 if isinstance(item, sympy.MatrixSymbol) else int(is_list)

    def refuse(self, values: Sequence[Any]) -> None:
        for k, rank in self.ranks.items():
            name, value = describe(self.items[k]), values[k]
            # The items of a list may differ in shape.
            pieces, most = (value, 0) if rank == 1 and type(value) is list else ([value], rank)
            if any(numeric(piece, name).ndim > most for piece in pieces):
                raise UnsupportedError(
                    f"{name} takes part in matrix algebra, so lambdify takes no batch or stack of "
                    "values for it. Loop over them, or use symad.Function, whose batch axes come "
                    "last: `np.moveaxis(stack, 0, -1)`."
                )


def _is_algebra(node: sympy.Basic) -> bool:
    return isinstance(node, sympy.MatrixExpr) and not isinstance(node, sympy.MatrixBase)
