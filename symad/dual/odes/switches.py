"""The places in SymPy's trees where an ode's rates may switch, and what side each is on."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import sympy
from sympy.core.relational import Relational

from ...calls import CallEntry
from ...constructs.tables import Interpolation, Rank, Spline
from ...trees import is_enclosed, own_args, postorder, replace
from ..frames import Tree
from ..primals import Number

ZERO, WHOLE = "zero", "whole"
_AT_ZERO = sympy.Abs, sympy.sign, sympy.Heaviside, sympy.atan2, sympy.acot
_MOST_TERMS = 100
_AT_WHOLE = sympy.floor, sympy.ceiling, sympy.frac


class Outside(Protocol):
    def outside(self, tree: sympy.Basic) -> Any:
        """Return the value of a tree that does not vary."""


class Switch(NamedTuple):
    argument: sympy.Expr
    thresholds: Any  # ZERO, WHOLE, an array of numbers, or the tree of an array

    def _knots(self, body: Outside) -> Sequence[Number]:
        if isinstance(self.thresholds, np.ndarray):
            return self.thresholds.tolist()
        data = body.outside(self.thresholds)
        return [data.at(k) for k in range(data.size)]

    def sides(self, values: np.ndarray, body: Outside) -> np.ndarray:
        """Return how many thresholds lie below each value, from an origin of its own."""
        if self.thresholds is ZERO or self.thresholds is WHOLE:
            return np.sign(values) if self.thresholds is ZERO else np.floor(values)
        return np.searchsorted(self._knots(body), values, side="right")

    def ahead(self, side: float, is_rising: bool, body: Outside) -> Number | None:
        """Return the next threshold that an argument on this side would meet."""
        if self.thresholds is ZERO:
            return 0.0 if side == 0 or (side < 0) == is_rising else None
        if self.thresholds is WHOLE:
            return float(side + is_rising)
        knots, k = self._knots(body), int(side) - (not is_rising)
        return knots[k] if 0 <= k < len(knots) else None


def _difference(a: sympy.Expr, b: sympy.Expr) -> sympy.Expr:
    return sympy.Add(a, sympy.Mul(-1, b, evaluate=False), evaluate=False)


def own_switches(node: Any) -> Iterator[Switch]:
    if isinstance(node, Relational) and node.rel_op not in ("==", "!="):
        yield Switch(_difference(*node.args), ZERO)
    elif isinstance(node, _AT_ZERO + _AT_WHOLE):
        yield Switch(node.args[0], ZERO if isinstance(node, _AT_ZERO) else WHOLE)
    elif isinstance(node, sympy.Mod):
        a, b = node.args
        yield Switch(sympy.Mul(a, sympy.Pow(b, -1, evaluate=False), evaluate=False), WHOLE)
    elif isinstance(node, sympy.Max | sympy.Min):
        yield from (
            Switch(_difference(*pair), ZERO) for pair in itertools.combinations(node.args, 2)
        )
    elif isinstance(node, sympy.SingularityFunction):
        yield Switch(_difference(*node.args[:2]), ZERO)
    elif isinstance(node, Interpolation | Rank):
        yield Switch(*node.outside[:2])
    elif isinstance(node, Spline):
        for x, knots in zip(node.outside, node.table.knots, strict=True):
            yield Switch(x, np.unique(knots))


def _terms(total: sympy.Sum) -> list[sympy.Expr]:
    """Return the terms of a short sum whose limits are numbers, and none for any other."""
    *inner, (index, first, last) = total.limits
    if inner or not (first.is_Integer and last.is_Integer and last - first < _MOST_TERMS):
        return []
    return [replace(total.function, {index: sympy.Integer(k)}) for k in range(first, last + 1)]


def switches_of(trees: Sequence, bound: Sequence, tree: Tree) -> tuple[list[Switch], bool]:
    """Return the switches of some trees, inner ones first, and whether others may lie hidden."""

    def moves(part: Any) -> bool:
        return any(tree.uses(part, name) for name in bound)

    def is_closed(part: Any) -> bool:
        if isinstance(part, sympy.Sum) and _terms(part):
            return False
        is_table = isinstance(part, Interpolation | Rank | Spline)
        return (
            isinstance(part, CallEntry)
            or hasattr(part, "bound_symbols")
            or (is_enclosed(part) and not is_table)
        )

    def children(part: Any) -> Sequence[sympy.Basic]:
        if isinstance(part, sympy.Symbol) and part in tree.steps:
            return [tree.steps[part]]
        if isinstance(part, sympy.Sum) and moves(part) and (terms := _terms(part)):
            return terms
        if not isinstance(part, sympy.Basic) or not moves(part) or is_closed(part):
            return ()
        return part.outside if is_enclosed(part) else own_args(part)

    parts = [part for part in postorder(trees, children) if moves(part)]
    found = [own for part in parts for own in own_switches(part) if moves(own.argument)]
    is_periodic = any(isinstance(part, Spline) and part.table.ends == "periodic" for part in parts)
    return found, is_periodic or any(map(is_closed, parts))
