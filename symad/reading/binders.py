"""Readers of Subs, Sum and Product, which bind a variable.

The body is read once, with its variable as a variable node. Replacing that node afterwards leaves
no trace of it, so an inner variable can never be confused with an outer one of the same name.
"""

from collections.abc import Sequence

import sympy

from ..algebra.graph import ONE, ZERO, Edge
from ..composition import parts
from ..errors import UnsupportedError
from ..trees import describe, postorder, replace
from .derivatives import functions_of
from .model import is_variable
from .translate import Reading, Translator, reads
from .unknown import template_slots

# A sum with literal limits is written out up to this many terms, and is a loop beyond.
_MOST_UNROLLED = 1000


def _substitute(t: Translator, body: Edge, variable: sympy.Basic, value: Edge) -> Edge:
    graph = t.graph
    bindings = {t.variable(variable)[1]: value}
    # q(t) at another time than t is no longer the variable q(t).
    for number, dynamic in functions_of(graph, body, variable):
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
