"""Readers of nodes that bind a variable or stand for a call, and of data arrays.

The body is read once, with its variable as a variable node. Replacing that node afterwards leaves
no trace of it, so an inner variable can never be confused with an outer one of the same name.
"""

from collections.abc import Sequence
from numbers import Integral

import sympy

from ..algebra.graph import ONE, ZERO, Edge, Graph
from ..composition import CallResult, parts
from ..definition import Argument, Derived, Model, is_complex
from ..derivatives.derive import derive
from ..derivatives.forward import forward
from ..derivatives.result import Result
from ..errors import InputValueError, UnsupportedError
from ..trees import describe, postorder, replace
from .functions import template_slots
from .model import is_variable
from .translate import Reading, Translator, reads

# A sum with literal limits is written out up to this many terms, and is a loop beyond.
_MOST_UNROLLED = 1000
_MOST_ORDER = 1000


@reads(sympy.Indexed)
def _indexed(t: Translator, node: sympy.Indexed) -> Reading:
    array = node.base
    if array not in t.shapes and not t.is_open:
        if is_variable(node):
            return t.variable(node)
        raise InputValueError(
            f"{describe(node)} needs the data array {array}, which is not an argument. Add it to "
            "the arguments, as the very IndexedBase (with the same shape=) that the model uses."
        )
    rank = len(t.shapes.setdefault(array, tuple(array.shape or [sympy.oo] * node.rank)))
    if node.rank != rank:
        raise InputValueError(f"{describe(node)} has {node.rank} indices, but {array} has {rank}.")
    indices = yield from t.numbers(node.indices)
    if t.graph.any_complex(indices):
        raise InputValueError(f"{describe(node)} has a complex index.")
    return t.graph.load(array, indices, is_complex(array))


def _substitute(t: Translator, body: Edge, variable: sympy.Basic, value: Edge) -> Edge:
    graph = t.graph
    bindings = {t.variable(variable)[1]: value}
    # q(t) at another time than t is no longer the variable q(t).
    for number, dynamic in _functions_of(graph, body, variable):
        if not t.is_open:
            raise UnsupportedError(
                f"{dynamic} is a variable, so its {variable} cannot be replaced."
            )
        slots = template_slots(1)
        bindings[number] = (
            1,
            graph.node("opaque", (value,), (slots, dynamic.subs(variable, slots[0]))),
        )
    return graph.copy_from(graph, [body], bindings)[0]


def _functions_of(graph: Graph, edge: Edge, symbol: sympy.Basic) -> list[tuple[int, sympy.Expr]]:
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


def _read_bound(t: Translator, body: sympy.Basic, variables: Sequence[sympy.Basic]) -> Reading:
    """Read a body. A bound variable hides a step or a length of the same name."""
    clashes = {v: sympy.Dummy(**v.assumptions0) for v in variables if v in t.named}
    (edge,) = yield from t.numbers([replace(body, clashes) if clashes else body])
    return edge, [clashes.get(variable, variable) for variable in variables]


@reads(sympy.Subs)
def _subs(t: Translator, node: sympy.Subs) -> Reading:
    values = yield from t.numbers(node.point.args)
    body, variables = yield from _read_bound(t, node.expr, node.variables)
    for variable in variables:
        if not is_variable(variable):
            raise UnsupportedError(f"Subs can replace only variables, not {describe(variable)}.")
    # One after another, as SymPy merges a Subs of a Subs into one.
    for variable, value in zip(variables, values, strict=True):
        body = _substitute(t, body, variable, value)
    return body


@reads(sympy.Sum, sympy.Product)
def _reduction(t: Translator, node: sympy.Sum | sympy.Product) -> Reading:
    graph, is_sum = t.graph, isinstance(node, sympy.Sum)
    *inner, (variable, first, last) = node.limits
    body = node.func(node.function, *inner) if inner else node.function
    if first.is_infinite or last.is_infinite:
        raise UnsupportedError(f"{describe(node)} is infinite. Call .doit() on it, or cut it off.")
    count = last - first + 1
    if first.is_number and count.is_Integer:
        if count < 0 and t.is_unrolling:  # its limits were not numbers as the user wrote them
            return ZERO if is_sum else ONE
        if count < 0:  # SymPy's convention for reversed limits
            turned = node.func(body, (variable, last + 1, first - 1))
            return (yield [-turned if is_sum else 1 / turned])[0]
        if _should_unroll(t, body, count):
            terms = [replace(body, {variable: first + k}) for k in range(count)]
            loops = (
                part for part in postorder([body]) if isinstance(part, sympy.Sum | sympy.Product)
            )
            was_unrolling = t.is_unrolling
            t.is_unrolling |= any(limits.has(variable) for loop in loops for limits in loop.limits)
            edges = yield from t.numbers(terms)
            t.is_unrolling = was_unrolling
            return graph.add(edges) if is_sum else graph.product(edges, [1] * count)
    limits = yield from t.numbers([first, last])
    edge, (variable,) = yield from _read_bound(t, body, [variable])
    levels = [graph.nodes[n][2] for n in graph.reach([edge]) if graph.nodes[n][0] == "index"]
    level = max(levels, default=0) + 1
    index = graph.index(limits[0], limits[1], level)
    graph.index_names.setdefault(level, variable)
    return graph.reduce("sum" if is_sum else "prod", index, _substitute(t, edge, variable, index))


def _should_unroll(t: Translator, body: sympy.Basic, count: int) -> bool:
    has_data = False
    for part in postorder([body], parts):
        if isinstance(part, sympy.MatrixExpr):
            return True  # each element is a variable of its own
        if isinstance(part, sympy.IndexedBase):
            if part not in t.shapes and not t.is_open:
                return True
            has_data = True
    return count <= _MOST_UNROLLED and not has_data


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
            for number, dynamic in _functions_of(graph, edge, variable):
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


@reads(CallResult)
def _call(t: Translator, node: CallResult) -> Reading:
    """Copy the callee's graph in, with its variables replaced by the operands."""
    graph, call = t.graph, node.call
    if call not in t.calls:
        source, results, _ = call.function.plain if graph.is_plain else call.function.built
        graph.callees[call.function] = None
        bindings, arrays = {}, {}
        for argument, operand in zip(call.definition.arguments, call.operands, strict=True):
            if argument.array is not None:
                if operand not in t.shapes and not t.is_open:
                    raise InputValueError(f"The data array {operand} is not an argument. Add it.")
                arrays[argument.array] = operand
                continue
            edges = yield from t.numbers(operand)
            for variable, edge in zip(argument.variables, edges, strict=True):
                if edge[1] in graph.complex and not is_complex(variable):
                    raise InputValueError(
                        f"A Function is called with a complex expression for its real {variable}. "
                        f"Declare it as Symbol({str(variable)!r}, complex=True)."
                    )
                # A real operand of a complex variable must still take the complex branches.
                if is_complex(variable) and edge[1] not in graph.complex and not graph.is_plain:
                    edge = (1, graph.node("complex", (edge,), None, True))
                if number := source.numbers.get(("variable", (), variable)):
                    bindings[number] = edge
        copied = iter(
            graph.copy_from(source, [e for r in results for e in r.edges()], bindings, arrays)
        )
        t.calls[call] = [result.with_edges(copied).entries for result in results]
    return graph.seal(t.calls[call][node.result].get(node.entry, ZERO))
