"""The graph that a model is read into: its SymPy trees, with nothing decided.

No rounding, stable form or normal form has been chosen yet, so parts can be put together here
and come out as the whole would have. Kernels and closed forms are both made from it. Whole
numbers are coefficients, any other is a "constant" node, and there is one more op:

    known     (how it is written,); data is a SymPy expression that has no variable
"""

from collections.abc import Sequence
from typing import Any

import sympy

from .edges import ONE, ZERO, Edge
from .graph import Graph
from .kernel_graph import constant_value
from .op import Op

_LARGEST_COEFFICIENT = 2**53


class SourceGraph(Graph):
    def __init__(self) -> None:
        super().__init__()
        # Where one part of a model was put into another: a step, a call's operand or result, or
        # the value of a Subs. A sum in a sum is one sum there, as it would have been for SymPy.
        self.seams: set[int] = set()

    def seam(self, edge: Edge) -> Edge:
        self.seams.add(edge[1])
        return edge

    def seal(self, edge: Edge) -> Edge:
        return self.seam(super().seal(edge))

    def number(self, value: Any) -> Edge:
        value = value if isinstance(value, sympy.Basic) else sympy.sympify(value)
        if value.is_Integer and abs(value.p) < _LARGEST_COEFFICIENT:
            return value.p, 0
        is_complex = not value.is_Number and isinstance(constant_value(value), complex)
        return 1, self.node("constant", (), value, is_complex)

    def known(self, written: Edge, value: sympy.Expr) -> Edge:
        """Return a constant that SymPy works out, with more than double precision."""
        return 1, self.node("known", (written,), value, isinstance(constant_value(value), complex))

    def exact(self, edge: Edge) -> sympy.Expr | None:
        """Return a constant as SymPy has it, and None for any other edge."""
        op, _, data = self.nodes[edge[1]]
        if op == "one":
            return sympy.Integer(edge[0])
        return (data if edge[0] == 1 else edge[0] * data) if op in ("constant", "known") else None

    def add(self, terms: Sequence[Edge]) -> Edge:
        terms = [term for term in terms if term[0]]
        return (1, self.node("add", tuple(terms))) if len(terms) > 1 else [*terms, ZERO][0]

    def product(self, factors: Sequence[Edge], exponents: Sequence[Any]) -> Edge:
        if len(factors) > 1 and all([n for _, n in factors]):
            return 1, self.node("mul", tuple(factors), tuple(exponents))
        sign, kept, counts = 1, [], []
        for factor, exponent in zip(factors, exponents, strict=True):
            if exponent == 1 and not factor[1] and abs(factor[0]) <= 1:
                sign *= factor[0]
            else:
                kept.append(factor)
                counts.append(exponent)
        if not sign:
            return ZERO
        if counts in ([], [1]):
            c, n = [*kept, ONE][0]
            return sign * c, n
        # A whole multiple needs no node, unless it may turn out to be a division or a constant.
        if (
            counts == [1, 1]
            and not kept[0][1]
            and abs(kept[1][0]) == 1
            and self._is_simple(kept[1][1])
        ):
            return sign * kept[0][0] * kept[1][0], kept[1][1]
        return sign, self.node("mul", tuple(kept), tuple(counts))

    def _is_simple(self, number: int) -> bool:
        op, _, data = self.nodes[number]
        return op in ("variable", "add") or (op == "mul" and min(data) > 0 and len(data) == 1)

    def power(self, base: Edge, exponent: Edge) -> Edge:
        if not exponent[1]:
            return self.product([base], [exponent[0]])
        self.ops.add("pow")
        return 1, self.node("pow", (base, exponent))

    def fold(self, op: Op, args: Sequence[Edge]) -> None:
        return None

    def apply(self, op: Op, *args: Edge) -> Edge:
        self.ops.add(op.name)
        return 1, self.node(op.name, args, None, False if op.is_real else op.is_complex or None)

    def rebuild(self, source: Any, number: int, args: Sequence[Edge]) -> Edge:
        if source.nodes[number][0] == "known":
            return self.known(args[0], source.nodes[number][2])
        edge = super().rebuild(source, number, args)
        if number in source.seams:
            (self.seal if number in source.sealed else self.seam)(edge)
        return edge
