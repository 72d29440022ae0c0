"""SymPy objects made without the work that their constructors do, where that is slow or wrong."""

from collections.abc import Sequence
from typing import Any

import sympy
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.matrices.expressions.matexpr import MatrixElement


class Solve(MatrixSolve):
    """`A**-1 * b`. SymPy would invert A symbolically just to print an element of that product."""

    __slots__ = ()

    def _entry(self, i: int, j: int, **hints: Any) -> sympy.Expr:
        return MatrixElement(self, i, j)

    def doit(self, **hints: Any) -> sympy.ImmutableMatrix:
        a, b = (part.doit(**hints).as_explicit() for part in (self.matrix, self.vector))
        return a.LUsolve(b)

    def _sympystr(self, printer: Any) -> str:
        return f"Solve({printer._print(self.matrix)}, {printer._print(self.vector)})"

    def _latex(self, printer: Any) -> str:
        return rf"\left({printer._print(self.matrix)}^{{-1}} {printer._print(self.vector)}\right)"


def matrix(rows: int, entries: Sequence[sympy.Expr]) -> sympy.MatrixExpr:
    """Return the entries as a matrix: the MatrixSymbol itself, if they are all of one."""
    shape = rows, len(entries) // rows
    parent = entries[0].parent if isinstance(entries[0], MatrixElement) else None
    if (
        isinstance(parent, sympy.MatrixSymbol)
        and parent.shape == shape
        and list(parent) == list(entries)
    ):
        return parent
    return sympy.ImmutableMatrix(*shape, entries)


def piecewise(pairs: Sequence[tuple[sympy.Expr, Any]]) -> sympy.Piecewise:
    """SymPy would fold a Piecewise inside a condition outwards, in exponential time."""
    made = (
        p if isinstance(p, ExprCondPair) else sympy.Tuple.__new__(ExprCondPair, *p) for p in pairs
    )
    return sympy.Basic.__new__(sympy.Piecewise, *made)


def reduction(kind: Any, body: sympy.Expr, limits: Sequence[sympy.Expr]) -> sympy.Expr:
    """SymPy would move a Piecewise out of an inner Sum, though it depends on that one's index."""
    inner = body.args if body.func is kind else (body,)
    made = sympy.Expr.__new__(kind, *inner, sympy.Tuple(*limits))
    made.is_commutative = True
    return made
