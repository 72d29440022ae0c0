"""Rebuild SymPy expressions from another library's operators, as its user would have typed them."""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import sympy as sp

_OPERATORS = {
    "add": lambda terms: reduce(operator.add, terms),
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")},
}
_RELATIONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def translate(
    expressions: Iterable[sp.Expr],
    values: Mapping[sp.Expr, Any],
    library: Any,
    **spellings: Callable[..., Any],
) -> list[Any]:
    """Visit each distinct node once. `spellings` has what `library` lacks under SymPy's name."""
    known, spellings = dict(values), _OPERATORS | spellings

    def visit(node: sp.Basic) -> Any:
        if node not in known:
            known[node] = build(node)
        return known[node]

    def call(name: str, *args: Any) -> Any:
        return (spellings.get(name) or getattr(library, name))(*args)

    def power(base: sp.Expr, exponent: sp.Expr) -> Any:
        if exponent.is_Rational and exponent.q <= 2:
            value = visit(base) if exponent.q == 1 else call("sqrt", visit(base))
            return value if exponent.p == 1 else value**exponent.p
        return visit(base) ** visit(exponent)

    def build(node: sp.Basic) -> Any:
        if node.is_Relational:
            return call(_RELATIONS[node.rel_op], *map(visit, node.args))
        if node.is_Number or node.is_number:
            return float(node) if node.is_real else complex(node)
        if node.is_Add:
            return call("add", [visit(term) for term in node.args])
        if node.is_Mul:
            above = [visit(factor) for factor in node.args if not _is_divisor(factor)]
            below = [power(f.base, -f.exp) for f in node.args if _is_divisor(f)]
            product = reduce(operator.mul, above or [1.0])
            return product / reduce(operator.mul, below) if below else product
        if node.is_Pow:
            return 1.0 / power(node.base, -node.exp) if _is_divisor(node) else power(*node.args)
        if isinstance(node, sp.Piecewise):
            result = visit(node.args[-1].expr)
            for branch, test in reversed(node.args[:-1]):
                result = call("where", visit(test), visit(branch), result)
            return result
        return call(type(node).__name__, *map(visit, node.args))

    return [visit(expression) for expression in expressions]


def _is_divisor(node: sp.Expr) -> bool:
    return node.is_Pow and node.exp.is_Rational and node.exp.p < 0 and not node.is_number
