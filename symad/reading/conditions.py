"""Readers of conditions, and of what chooses by them."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import sympy
from sympy.core.relational import Relational
from sympy.logic import boolalg

from ..algebra.edges import FALSE, ONE, TRUE, ZERO, Edge, negate
from ..algebra.kernel_graph import constant_value
from ..errors import InputTypeError
from ..trees import describe
from .arithmetic import are_constant
from .translate import Condition, Reading, Translator, reads

_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@reads(boolalg.BooleanAtom)
def _truth(t: Translator, node: sympy.Basic) -> Condition:
    return Condition(TRUE if node else FALSE)


def _real_constants(t: Translator, node: Relational, sides: Sequence[Edge]) -> list | None:
    if not (are_constant(t, sides) and all(side.is_number for side in node.args)):
        return None
    values = [constant_value(side) for side in node.args]
    return values if all(isinstance(value, float) for value in values) else None


@reads(Relational)
def _relation(t: Translator, node: Relational) -> Reading:
    a, b = yield from t.numbers(node.args)
    if (constants := _real_constants(t, node, (a, b))) is not None:
        # SymPy cannot write a Piecewise whose condition compares two numbers.
        return Condition(TRUE if _COMPARISONS[node.rel_op](*constants) else FALSE)
    if node.rel_op in ("==", "!="):
        equal = t.graph.compare("equal", a, b)
        return Condition(equal if node.rel_op == "==" else negate(equal))
    if t.graph.any_complex((a, b)):
        raise InputTypeError(
            f"{describe(node)} orders complex values. Compare their re, im or Abs instead."
        )
    op = "less_equal" if "=" in node.rel_op else "less"
    return Condition(t.graph.compare(op, *((a, b) if "<" in node.rel_op else (b, a))))


@reads(sympy.And, sympy.Or, sympy.Not, sympy.Xor, sympy.ITE, sympy.Implies, sympy.Equivalent)
def _logic(t: Translator, node: sympy.Basic) -> Reading:
    both, either = t.graph.both, t.graph.either
    if isinstance(node, sympy.ITE) and not all(
        isinstance(v, Condition) for v in (yield node.args[1:])
    ):
        # As in SymPy's own code, it gives the number in a branch, not whether that is true.
        (condition,) = yield from t.conditions(node.args[:1])
        return t.graph.select(condition, *(yield from t.numbers(node.args[1:])))

    def choose(condition: Edge, then: Edge, otherwise: Edge) -> Edge:
        return either(both(condition, then), both(negate(condition), otherwise))

    def differ(a: Edge, b: Edge) -> Edge:
        return choose(a, negate(b), b)

    rules: dict[type, Any] = {
        sympy.And: lambda *parts: reduce(both, parts),
        sympy.Or: lambda *parts: reduce(either, parts),
        sympy.Not: negate,
        sympy.Xor: lambda *parts: reduce(differ, parts),
        sympy.ITE: choose,
        sympy.Implies: lambda a, b: either(negate(a), b),
        sympy.Equivalent: lambda *p: either(reduce(both, p), negate(reduce(either, p))),
    }
    rule = next(rules[kind] for kind in type(node).__mro__ if kind in rules)
    return Condition(rule(*(yield from t.conditions(node.args))))


@reads(sympy.Piecewise)
def _piecewise(t: Translator, node: sympy.Piecewise) -> Reading:
    conditions = yield from t.conditions([pair.cond for pair in node.args])
    values = yield from t.numbers([pair.expr for pair in node.args])
    result = values[-1] if conditions[-1] == TRUE else t.graph.number(sympy.nan)
    for condition, value in zip(conditions[::-1], values[::-1], strict=True):
        result = t.graph.select(condition, value, result)
    return result


@reads(sympy.KroneckerDelta)
def _delta(t: Translator, node: sympy.KroneckerDelta) -> Reading:
    return t.graph.select(
        t.graph.compare("equal", *(yield from t.numbers(node.args[:2]))), ONE, ZERO
    )
