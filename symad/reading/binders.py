"""Readers of Subs, Sum and Product, which bind a variable.

The body is read once, with its variable as a variable node. Replacing that node afterwards leaves
no trace of it, so an inner variable can never be confused with an outer one of the same name.
"""

from collections.abc import Sequence

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from ..algebra.edges import ONE, ZERO, Edge
from ..calls import parts
from ..errors import InputValueError, UnsupportedError
from ..inputs import asking_sympy, is_variable
from ..structured.indices import INDEX
from ..structured.reductions import PRODUCT, SUM
from ..trees import describe, postorder, replace
from .derivatives import functions_of
from .template import Template
from .translate import Reading, Translator, reads
from .unknown import template_slots

# A sum with literal limits is written out up to this many terms, and is a loop beyond.
_MOST_UNROLLED = 1000
_MOST_NESTED_TERMS = 20_000  # with those of the sums around it


def _substitute(t: Translator, body: Edge, variable: sympy.Basic, value: Edge) -> Edge:
    graph = t.graph
    bindings = {t.variable(variable)[1]: graph.seam(value)}
    # q(t) at another time than t is no longer the variable q(t).
    for number, dynamic in functions_of(graph, body, variable):
        if not t.is_open:
            raise UnsupportedError(
                f"{dynamic} is a variable, so its {variable} cannot be replaced."
            )
        symbols = sorted(dynamic.free_symbols, key=sympy.default_sort_key)
        slots = template_slots(len(symbols))
        template = Template(dynamic.xreplace(dict(zip(symbols, slots, strict=True))))
        operands = tuple(value if s == variable else t.variable(s) for s in symbols)
        bindings[number] = 1, graph.node("opaque", operands, (slots, template))
    return graph.substitute([body], bindings)[0]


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
    return t.graph.seam(body)


@reads(sympy.Sum, sympy.Product)
def _reduction(t: Translator, node: sympy.Sum | sympy.Product) -> Reading:
    graph, is_sum = t.graph, isinstance(node, sympy.Sum)
    *inner, (variable, *ends) = node.limits
    if len(ends) != 2:
        raise UnsupportedError(f"{describe(node)} needs a first and a last value for {variable}.")
    first, last = (sympy.Integer(e) if e.is_Float and e % 1 == 0 else e for e in ends)
    _refuse_folded(node)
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
        terms = _terms(body, variable, first, count) if _should_unroll(t, body, count) else None
        if terms is not None:
            loops = (
                part for part in postorder([body]) if isinstance(part, sympy.Sum | sympy.Product)
            )
            was_unrolling = t.is_unrolling
            t.is_unrolling |= any(limits.has(variable) for loop in loops for limits in loop.limits)
            copies, t.copies = t.copies, t.copies * len(terms)
            edges = yield from t.numbers(terms)
            t.is_unrolling, t.copies = was_unrolling, copies
            return graph.add(edges) if is_sum else graph.product(edges, [1] * count)
    limits = yield from t.numbers([first, last])
    edge, (variable,) = yield from _read_bound(t, body, [variable])
    level = t.level_above([edge])
    index = INDEX.of(graph, limits[0], limits[1], level)
    graph.index_names.setdefault(level, variable)
    return (SUM if is_sum else PRODUCT).of(graph, index, _substitute(t, edge, variable, index))


def _terms(
    body: sympy.Basic, variable: sympy.Basic, first: sympy.Expr, count: int
) -> list[sympy.Basic] | None:
    """Return the terms, or None if SymPy refuses one, like Mod(x, 0) in a branch not taken."""
    try:
        with asking_sympy(f"the value at each {variable}", body):
            return [replace(body, {variable: first + k}) for k in range(count)]
    except InputValueError:
        if _needs_unrolling(body):
            raise
        return None


def _needs_unrolling(body: sympy.Basic) -> bool:
    """A loop cannot pick the elements of a matrix."""
    elements = (part for part in postorder([body], parts) if isinstance(part, MatrixElement))
    return any(not index.is_Integer for element in elements for index in element.args[1:])


def _refuse_folded(node: sympy.Sum | sympy.Product) -> None:
    """Refuse what SymPy makes of a Piecewise in an inner Sum, by moving its condition outwards.

    Each branch then has its own Sum over the inner index, and a condition has that index too.
    """
    if not isinstance(node.function, sympy.Piecewise):
        return
    branches, conditions = zip(*(pair.args for pair in node.function.args), strict=True)
    inner = [
        [p for p in postorder([b]) if isinstance(p, sympy.Sum | sympy.Product)] for b in branches
    ]
    for index in {part for part in postorder(conditions) if part.is_Symbol} if all(inner) else ():
        loops = [frozenset(loop for loop in own if index in loop.variables) for own in inner]
        if all(loops) and len(set(loops)) > 1 and index in sympy.Tuple(*conditions).free_symbols:
            raise InputValueError(
                f"A condition has {index}, which is also the index of a Sum in each of its "
                "branches. SymPy makes this from a Piecewise in an inner Sum, by moving its "
                "condition outwards, which changes its meaning. Write that Piecewise as a "
                "symad.Function, and call it in the Sum. Otherwise rename the inner index."
            )


def _should_unroll(t: Translator, body: sympy.Basic, count: int) -> bool:
    has_data = False
    for part in postorder([body], parts):
        if isinstance(part, sympy.MatrixExpr):
            return True  # each element is a variable of its own
        if isinstance(part, sympy.IndexedBase):
            if part not in t.shapes and not t.is_open:
                return True
            has_data = True
    return count <= min(_MOST_UNROLLED, _MOST_NESTED_TERMS // t.copies) and not has_data
