"""SymPy in, SymPy out: `canonical`, `simplify` and `diff`."""

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from ..algebra.edges import ZERO, Edge
from ..algebra.form_graph import FormGraph
from ..algebra.graph import Graph
from ..algebra.source_graph import SourceGraph
from ..building.derive import Mode, derive_from_models
from ..building.elaboration import elaborate
from ..building.inlining import inlined
from ..building.requests import expand_orders
from ..constructs.arrays import Array, Comprehension
from ..constructs.recurrences import Scan
from ..definition import Shape
from ..errors import InputTypeError, InputValueError, UnsupportedError
from ..inputs import expression, flatten
from ..reading.derivatives import derivative_by, require_independent
from ..reading.source import translator
from ..reading.translate import Translator
from .candidates import Form, shortest_expression
from .orientation import best_turns
from .recurrences import with_loops_merged
from .writer import Writer, unused_names

MOST_OPERATIONS = 200_000
_MOST_ROUNDS = 4
_SHORT, _MOST_BETWEEN_ORDERS = 20, 60
_ARRAYS = (sympy.MatrixBase, sympy.NDimArray)
_USE_A_FUNCTION = "Make it a Function, and use its `steps`."


@contextmanager
def within_sympys_depth(advice: str) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise UnsupportedError(
            f"The closed form is too deep for SymPy to write out. {advice}"
        ) from None


def _read(graph: Graph, exprs: Sequence[sympy.Basic]) -> tuple[Translator, list[Edge]]:
    t = translator(SourceGraph(), None)
    edges = [t.as_edge(expr, t.read(expr)) for expr in exprs]
    return t, elaborate(*inlined(t.graph, edges, may_keep=False), graph)


def write_settled(
    form: Form, shapes: Mapping[sympy.IndexedBase, Shape], taken: set[str]
) -> list[sympy.Expr]:
    """Write a form out. SymPy evaluates as it goes, so read it back until that changes nothing."""
    write = partial(Writer, form.nodes, form.edges, shapes, form.graph.index_names, taken)
    exprs = (writer := write()).in_full()
    graph, before = FormGraph(), None
    for _ in range(_MOST_ROUNDS):
        t, edges = _read(graph, exprs)
        if edges == before:
            break
        before = edges
        write = partial(Writer, graph.nodes, edges, t.shapes, graph.index_names, taken)
        exprs = (writer := write()).in_full()
    turned = best_turns(writer)
    return write().in_full(turned) if turned else exprs


def _entrywise(change: Callable[[sympy.Basic], sympy.Expr], entries: Any) -> Any:
    if isinstance(entries, sympy.MatrixBase) or (entries.shape and all(entries.shape)):
        return entries.applyfunc(change)
    # SymPy's applyfunc fails on an Array with no axes or no entries.
    changed = [change(entry) for entry in flatten(entries, "The input")[1]]
    return type(entries)(changed, entries.shape) if entries.shape else type(entries)(*changed)


def _elementwise(change: Callable[[Any], Any], whole: Array) -> Array:
    """Change the formula for the elements. The indices are hidden, as they are no variables."""
    if isinstance(whole, Comprehension):
        limits, entries, shape = whole.limits, whole.inside, whole.entry_shape
    else:
        shape = whole.state_shape if isinstance(whole, Scan) else ()
        axes = range(len(whole.shape) - len(shape))
        names = unused_names({str(symbol) for symbol in whole.free_symbols}, "ijklm")
        indices = [sympy.Symbol(next(names), integer=True) for _ in axes]
        limits = [(indices[axis], sympy.S.Zero, whole.exact_length(axis) - 1) for axis in axes]
        entries = [whole.element([*indices, *place]) for place in np.ndindex(shape)]
    hidden = {index: sympy.Dummy(index.name, integer=True) for index, _, _ in limits}
    changed = sympy.Tuple(*(change(entry.xreplace(hidden)) for entry in entries))
    # A Sum inside may have taken an index's name, and would capture it.
    taken = {str(symbol) for symbol in changed.atoms(sympy.Symbol)}
    shown = {dummy: index for index, dummy in hidden.items() if str(index) not in taken}
    indices = [shown.get(dummy, dummy) for dummy in hidden.values()]
    ends = [end for _, *own in limits for end in own]
    return Comprehension.of(indices, changed.xreplace(shown), ends, shape).unwrapped()


def _each(expr: Any, change: Callable[[sympy.Basic], sympy.Expr], statements: type) -> Any:
    """Change each entry of a container, and each side of the conditions that are `statements`."""
    if isinstance(expr, _ARRAYS):
        return _entrywise(change, expr)
    if isinstance(expr, Array):
        return _elementwise(partial(_each, change=change, statements=statements), expr)
    if isinstance(expr, list | tuple):
        return type(expr)(_each(item, change, statements) for item in expr)
    if isinstance(expr, statements) and not isinstance(expr, sympy.Expr):
        condition: Any = expr
        sides = [_each(side, change, statements) for side in condition.args]
        return condition.func(*sides) if sides else condition
    with within_sympys_depth(_USE_A_FUNCTION):
        return change(expression(expr, "The input"))


def _canonical(expr: sympy.Basic) -> sympy.Expr:
    graph = FormGraph()
    t, edges = _read(graph, [expr])
    return _written(Form(graph.nodes, edges, graph), t)


def _derivative(expr: sympy.Basic, variables: Sequence[sympy.Expr]) -> sympy.Expr:
    source = FormGraph()
    t, edges = _read(source, [expr])
    for variable in variables:
        require_independent(t, variable)

    def shortest(start: Form, wanted: Sequence[sympy.Expr]) -> Form:
        return shortest_expression(partial(_derive, start, wanted, t), ["forward"])

    lower = Form(source.nodes, edges, source)
    direct = shortest(lower, variables)
    if len(variables) < 2 or direct.size <= _SHORT:
        return _written(direct, t)
    # A high derivative can be too large to simplify at once, yet easy one order at a time.
    for variable in variables:
        lower = shortest(lower, [variable])
        if lower.size > min(direct.size - 1, _MOST_BETWEEN_ORDERS):
            return _written(direct, t)
    return _written(lower, t)


def _derive(
    start: Form, variables: Sequence[sympy.Expr], t: Translator, most_opened: int, _: Mode
) -> tuple[Graph, list[Edge]]:
    graph, (slope,) = start.graph.fork(), start.edges
    graph.most_opened = most_opened  # type: ignore[attr-defined]
    for variable in variables:
        derived, rates = derivative_by(graph, slope, variable, 1, t.shapes)
        known = dict(zip(rates, _read(graph, list(rates.values()))[1], strict=True))
        (result,) = derive_from_models(graph, derived, [slope], known)
        slope = [*result.values(), ZERO][0]
    return graph, with_loops_merged(graph, [slope])


def _written(form: Form, t: Translator) -> sympy.Expr:
    has_branches = any(op == "select" for op, _, _ in form.nodes)
    if has_branches and form.size > MOST_OPERATIONS:
        raise UnsupportedError(f"The closed form is too large to write out. {_USE_A_FUNCTION}")
    return write_settled(form, t.shapes, set())[0]


def canonical(expr: Any) -> Any:
    """Return the sign normal form: expressions that differ only in their minus signs become equal.

    >>> import sympy, symad
    >>> x, y = sympy.symbols("x y")
    >>> symad.canonical(-sympy.sin(y - x) * (y - x) ** 2)
    (x - y)**2*sin(x - y)
    """
    return _each(expr, _canonical, Boolean)


def simplify(expr: Any) -> Any:
    """Return an equal expression that is as short as symad can make it. Plain symbols are real.

    >>> import sympy, symad
    >>> x, y = sympy.symbols("x y")
    >>> symad.simplify(sympy.cos(x) * sympy.cos(y) - sympy.sin(x) * sympy.sin(y))
    cos(x + y)
    """
    return _each(expr, lambda entry: _derivative(entry, []), Boolean)


def diff(expr: Any, *variables: Any) -> Any:
    """Return a derivative in closed form. It is spelled like `sympy.diff`; plain symbols are real.

    >>> import sympy, symad
    >>> x = sympy.Symbol("x")
    >>> symad.diff(x / (1 + x), x), symad.diff(sympy.Abs(x), x), symad.diff(x**4, x, 2)
    ((x + 1)**(-2), sign(x), 12*x**2)
    """
    if not variables or isinstance(variables[0], numbers.Integral):
        entries = [expression(entry, "The input") for entry in sympy.flatten([expr])]
        free = sympy.Tuple(*entries).free_symbols
        if len(free) > 1:
            raise InputValueError("Name the variable to differentiate by, as in diff(expr, x).")
        variables = (*(free or [sympy.Dummy()]), *variables)
    if len(variables) == 1 and isinstance(variables[0], _ARRAYS):
        return _by_array(expr, variables[0])
    wanted = expand_orders(variables)
    # An equation still holds between the derivatives of its sides. An inequality does not.
    return _each(expr, lambda entry: _derivative(entry, wanted), sympy.Equality)


def _by_array(expr: Any, variables: Any) -> Any:
    """As in SymPy, the axes of the variables come first."""
    if isinstance(expr, Array):
        raise InputTypeError(
            "Differentiate a symad array by one variable at a time, or use a Function's jacobian."
        )
    if not isinstance(expr, _ARRAYS):
        return _entrywise(lambda variable: diff(expression(expr, "The input"), variable), variables)
    slopes = [diff(expr, variable) for variable in flatten(variables, "The variables")[1]]
    entries = [entry for slope in slopes for entry in flatten(slope, "The input")[1]]
    return sympy.Array(entries, (*variables.shape, *expr.shape))
