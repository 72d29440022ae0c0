"""Read Derivative, and say what a derivative is as SymPy means it."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import sympy

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..definition import Argument, Derived, Model, Output, Shape, is_complex
from ..errors import InputValueError, UnsupportedError
from ..inputs import is_variable
from ..structured.data import DATA
from ..structured.derivative import DERIVATIVE, PARAMETER, Request
from ..trees import describe
from .translate import Reading, Translator, reads

_MOST_ORDER = 1000


@reads(sympy.Derivative)
def _derivative(t: Translator, node: sympy.Derivative) -> Reading:
    if is_variable(node):
        return t.variable(node)
    graph, (edge,) = t.graph, (yield from t.numbers([node.expr]))
    for variable, count in node.variable_count:
        require_order(variable, count)
        require_independent(t, variable)
        left = int(count)
        while left:
            derived, rates = derivative_by(graph, edge, variable, left, t.shapes)
            left -= 1 if rates else left
            moved = differentiated(derived)
            own = [DATA.of(graph, v) if v in t.shapes else t.variable(v) for v in moved]
            points = yield from t.numbers([rates[v] for v in moved if v in rates])
            points = [*own[: len(own) - len(points)], *points]
            level = t.level_above([edge])
            parameters = [PARAMETER.of(graph, level, v) for v in moved]
            body = graph.substitute(
                [edge], {n: p for (_, n), p in zip(own, parameters, strict=True)}
            )
            request = Request(derived, len(moved), [(0, 0, graph.any_complex(body))])
            (edge,) = DERIVATIVE.of(graph, request, parameters, points, body)
    return edge


def require_order(variable: sympy.Basic, count: object) -> None:
    if not isinstance(count, Integral) or not 0 <= int(count) <= _MOST_ORDER:
        raise InputValueError(
            f"The order of a derivative by {describe(variable)} must be a whole number from 0 to "
            f"{_MOST_ORDER}, not {describe(count)}."
        )


def require_independent(t: Translator, variable: sympy.Basic) -> None:
    is_element = isinstance(variable, sympy.Indexed) and t.is_open
    if not (is_variable(variable) or is_element) or variable in t.named:
        raise UnsupportedError(
            f"Cannot differentiate by {describe(variable)}: it is no independent variable."
        )


def derivative_by(
    graph: Graph,
    edge: Edge,
    variable: sympy.Expr,
    order: int,
    shapes: Mapping[sympy.IndexedBase, Shape],
) -> tuple[Derived, dict[sympy.Expr, sympy.Expr]]:
    """Return the definition of a derivative of an edge, and the values of its tangent, if any.

    By t, q(t) changes at the rate q(t).diff(t). Where there is such a q, the order is only one.
    """
    arrays = tuple(Argument(array.name, shape, array=array) for array, shape in shapes.items())
    model = Model(arrays, (), (Output((), (sympy.S.Zero,)),), False)
    moving = [] if is_complex(variable) else [q for _, q in functions_of(graph, [edge], [variable])]
    if not moving:
        return Derived(arrays, model, "diff", (variable,) * order, False), {}
    speeds = [sympy.S.One, *(q.diff(variable) for q in moving)]
    rates = {sympy.Symbol(f"\0{k}", complex=is_complex(v) or None): v for k, v in enumerate(speeds)}
    seed = Argument("rates", (len(rates),), tuple(rates), is_seed=True)
    return Derived((*arrays, seed), model, "jvp", (variable, *moving), False, seed), rates


def differentiated(*derivatives: Derived) -> list[sympy.Basic]:
    """Return the variables and arrays that some derivatives are by, and then their seeds."""
    found: list[sympy.Basic] = []
    for derived in derivatives:
        arrays = [argument.array for argument in derived.arguments]
        for item in derived.wrt:
            is_element = isinstance(item, sympy.Indexed) and item.base in arrays
            found += (
                [item.base, *(k for k in item.indices if not k.is_number)] if is_element else [item]
            )
        if seed := derived.seed:
            found += seed.variables if seed.array is None else [seed.array]
    return list(dict.fromkeys(found))


def functions_of(
    graph: Graph, edges: Sequence[Edge], symbols: Sequence[sympy.Basic]
) -> Sequence[tuple[int, sympy.Expr]]:
    """Return the variables under some edges that are functions of symbols, as q(t) is of t."""
    found = ((number, graph.nodes[number]) for number in graph.reach(edges))
    return [
        (number, data)
        for number, (op, _, data) in found
        if op == "variable"
        and isinstance(data, sympy.Function | sympy.Derivative)
        and data not in symbols
        and not data.free_symbols.isdisjoint(symbols)
    ]
