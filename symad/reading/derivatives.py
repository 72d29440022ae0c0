"""Read Derivative, and differentiate as SymPy means it."""

from collections.abc import Sequence
from numbers import Integral

import sympy

from ..algebra.graph import ONE, ZERO, Edge, Graph
from ..definition import Argument, Derived, Model, is_complex
from ..derivatives.derive import derive
from ..derivatives.forward import forward
from ..derivatives.result import Result
from ..errors import InputValueError, UnsupportedError
from ..trees import describe
from .model import is_variable
from .translate import Reading, Translator, reads

_MOST_ORDER = 1000


@reads(sympy.Derivative)
def _derivative(t: Translator, node: sympy.Derivative) -> Reading:
    if is_variable(node):
        return t.variable(node)
    (edge,) = yield from t.numbers([node.expr])
    return differentiate(t, edge, node.variable_count)


def differentiate(t: Translator, edge: Edge, counts: Sequence[tuple[sympy.Expr, int]]) -> Edge:
    """Return a derivative as SymPy means it: by t, q(t) changes at the rate q(t).diff(t)."""
    graph, was_strict = t.graph, t.graph.is_strict
    graph.is_strict = False
    for variable, count in counts:
        require_order(variable, count)
        is_element = isinstance(variable, sympy.Indexed) and t.is_open
        if not (is_variable(variable) or is_element) or variable in t.named:
            raise UnsupportedError(
                f"Cannot differentiate by {describe(variable)}: it is no independent variable."
            )
        for _ in range(count):
            if is_complex(variable) or isinstance(variable, sympy.Indexed):
                edge = _partial(t, edge, variable)
                continue
            seeds = {t.variable(variable)[1]: {0: ONE}}
            for number, dynamic in functions_of(graph, edge, variable):
                seeds[number] = {0: t.variable(dynamic.diff(variable))}
            edge = forward(graph, [edge], seeds)[0].get(0, ZERO)
    graph.is_strict = was_strict
    return edge


def require_order(variable: sympy.Basic, count: object) -> None:
    if not isinstance(count, Integral) or not 0 <= int(count) <= _MOST_ORDER:
        raise InputValueError(
            f"The order of a derivative by {describe(variable)} must be a whole number from 0 to "
            f"{_MOST_ORDER}, not {describe(count)}."
        )


def _partial(t: Translator, edge: Edge, variable: sympy.Expr) -> Edge:
    arrays = tuple(Argument(array.name, shape, array=array) for array, shape in t.shapes.items())
    request = Derived(arrays, Model(arrays, (), (), False), "diff", (variable,), False)
    return derive(t.graph, [Result((), False, {0: edge})], request)[0].entries.get(0, ZERO)


def functions_of(graph: Graph, edge: Edge, symbol: sympy.Basic) -> list[tuple[int, sympy.Expr]]:
    """Return the variables under an edge that are functions of a symbol, as q(t) is of t."""
    found = ((number, graph.nodes[number]) for number in graph.reach([edge]))
    return [
        (number, data)
        for number, (op, _, data) in found
        if op == "variable"
        and isinstance(data, sympy.Function | sympy.Derivative)
        and data != symbol
        and symbol in data.free_symbols
    ]
