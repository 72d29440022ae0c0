"""Readers of Subs, Sum and Product, which bind a variable.

The body is read once, with its variable as a variable node. Replacing that node afterwards leaves
no trace of it, so an inner variable can never be confused with an outer one of the same name.
"""

from collections.abc import Sequence

import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from ..algebra.edges import ONE, ZERO, Edge
from ..calls import parts
from ..constructs.arrays import Array
from ..errors import InputValueError, UnsupportedError
from ..inputs import asking_sympy, is_variable
from ..structured.reductions import PRODUCT, SUM
from ..trees import describe, postorder, replace
from .derivatives import functions_of
from .template import Template
from .translate import Reading, Translator, reads
from .unknown import template_slots

# A sum with literal limits is written out up to this many terms, and is a loop beyond.
_MOST_UNROLLED = 1000
_MOST_NESTED_TERMS = 20_000  # with those of the sums around it


def substitute(
    t: Translator, bodies: Sequence[Edge], variables: Sequence[sympy.Basic], values: Sequence[Edge]
) -> list[Edge]:
    """Put a value in the place of each variable, all at once."""
    graph, given = t.graph, dict(zip(variables, values, strict=True))
    bindings = {t.variable(variable)[1]: graph.seam(value) for variable, value in given.items()}
    # q(t) at another time than t is no longer the variable q(t).
    for number, dynamic in functions_of(graph, bodies, variables):
        symbols = sorted(dynamic.free_symbols, key=sympy.default_sort_key)
        if not t.is_open:
            variable = next(symbol for symbol in symbols if symbol in given)
            raise UnsupportedError(
                f"{dynamic} is a variable, so its {variable} cannot be replaced."
            )
        slots = template_slots(len(symbols))
        template = Template(dynamic.xreplace(dict(zip(symbols, slots, strict=True))))
        operands = tuple(given.get(symbol) or t.variable(symbol) for symbol in symbols)
        bindings[number] = 1, graph.node("opaque", operands, (slots, template))
    return graph.substitute(bodies, bindings)


def hiding(
    t: Translator, variables: Sequence[sympy.Basic], trees: Sequence[sympy.Basic]
) -> tuple[list[sympy.Basic], list[sympy.Basic]]:
    """Rename what is bound in some trees, where it hides a step or a length of the same name."""
    clashes = {v: sympy.Dummy(**v.assumptions0) for v in variables if v in t.named}
    renamed = [replace(tree, clashes) for tree in trees] if clashes else list(trees)
    return [clashes.get(variable, variable) for variable in variables], renamed


@reads(sympy.Subs)
def _subs(t: Translator, node: sympy.Subs) -> Reading:
    values = yield from t.numbers(node.point.args)
    variables, trees = hiding(t, node.variables, [node.expr])
    (body,) = yield from t.numbers(trees)
    for variable in variables:
        if not is_variable(variable):
            raise UnsupportedError(f"Subs can replace only variables, not {describe(variable)}.")
    # One after another, as SymPy merges a Subs of a Subs into one.
    for variable, value in zip(variables, values, strict=True):
        (body,) = substitute(t, [body], [variable], [value])
    return t.graph.seam(body)


@reads(sympy.Sum, sympy.Product)
def _reduction(t: Translator, node: sympy.Sum | sympy.Product) -> Reading:
    graph, is_sum = t.graph, isinstance(node, sympy.Sum)
    *inner, (variable, *ends) = node.limits
    if len(ends) != 2:
        raise UnsupportedError(f"{describe(node)} needs a first and a last value for {variable}.")
    first, last = (sympy.Integer(e) if e.is_Float and e % 1 == 0 else e for e in ends)
    refuse_folded(node)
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
        terms = (
            _terms(body, variable, first, count)
            if _should_unroll(t, body, variable, count)
            else None
        )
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
    variables, trees = hiding(t, [variable], [body])
    edges = yield from t.numbers(trees)
    index = t.index(variables[0], limits[0], limits[1], t.level_above(edges))
    return (SUM if is_sum else PRODUCT).of(graph, index, *substitute(t, edges, variables, [index]))


def _terms(
    body: sympy.Basic, variable: sympy.Basic, first: sympy.Expr, count: int
) -> list[sympy.Basic] | None:
    """Return the terms, or None if SymPy refuses one, like Mod(x, 0) in a branch not taken."""
    try:
        with asking_sympy(f"the value at each {variable}", body):
            return [replace(body, {variable: first + k}) for k in range(count)]
    except InputValueError:
        if any(isinstance(part, MatrixElement) for part in postorder([body], parts)):
            raise  # An element outside its matrix is better refused now than at the first call.
        return None


def refuse_folded(node: sympy.Sum | sympy.Product | sympy.Integral) -> None:
    """Refuse what SymPy makes of a Piecewise in an inner Sum, by moving its condition outwards.

    Each branch then has its own Sum over the inner index, and a condition has that index too.
    """
    if not isinstance(node.function, sympy.Piecewise):
        return
    branches, conditions = zip(*(pair.args for pair in node.function.args), strict=True)
    binders = sympy.Sum | sympy.Product | sympy.Integral
    inner = [[p for p in postorder([b]) if isinstance(p, binders)] for b in branches]
    for index in {part for part in postorder(conditions) if part.is_Symbol} if all(inner) else ():
        loops = [frozenset(loop for loop in own if index in loop.variables) for own in inner]
        if all(loops) and len(set(loops)) > 1 and index in sympy.Tuple(*conditions).free_symbols:
            raise InputValueError(
                f"A condition has {index}, which a Sum or an Integral in each of its branches "
                "runs over. SymPy makes this from a Piecewise in an inner one, by moving its "
                "condition outwards, which changes its meaning. Write that Piecewise as a "
                "symad.Function, and call it in the Sum. Otherwise rename the inner index."
            )


def _is_array(t: Translator, node: sympy.Basic) -> bool:
    if isinstance(node, sympy.IndexedBase):
        return t.is_open or node in t.shapes or node in t.named
    return isinstance(node, Array)


def _should_unroll(t: Translator, body: sympy.Basic, variable: sympy.Basic, count: int) -> bool:
    has_arrays = False
    for part in postorder([body], parts):
        is_loose = isinstance(part, sympy.Indexed) and not _is_array(t, part.base)
        if (is_loose or isinstance(part, MatrixElement)) and any(
            subscript.has(variable) for subscript in part.args[1:]
        ):
            return True  # Each element is a variable of its own.
        has_arrays |= _is_array(t, part)
    return count <= min(_MOST_UNROLLED, _MOST_NESTED_TERMS // t.copies) and not has_arrays
