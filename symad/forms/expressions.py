"""SymPy in, SymPy out: `canonical` and `diff`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import sympy

from ..algebra.form_graph import FormGraph
from ..algebra.graph import Edge, Graph
from ..definition import Shape
from ..derivatives.derive import Mode
from ..errors import InputValueError, UnsupportedError
from ..reading import build  # noqa: F401 (it registers the readers)
from ..reading.binders import differentiate
from ..reading.model import expression
from ..reading.translate import Translator
from ..requests import expand_orders
from .candidates import Form, shortest_expression
from .measure import written_size
from .writer import Writer

MOST_OPERATIONS = 200_000
_MOST_ROUNDS = 4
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
    t = Translator(graph, None)
    return t, [t.as_number(expr, t.read(expr)) for expr in exprs]


def write_settled(
    form: Form, shapes: Mapping[sympy.IndexedBase, Shape], taken: set[str]
) -> list[sympy.Expr]:
    """Write a form out. SymPy evaluates as it goes, so read it back until that changes nothing."""
    exprs = Writer(form.nodes, form.edges, shapes, form.graph.index_names, taken).in_full()
    graph, before = FormGraph(), None
    for _ in range(_MOST_ROUNDS):
        t, edges = _read(graph, exprs)
        if edges == before:
            break
        before, exprs = (
            edges,
            Writer(graph.nodes, edges, t.shapes, graph.index_names, taken).in_full(),
        )
    return exprs


def _each(expr: Any, change: Callable[[sympy.Basic], sympy.Expr]) -> Any:
    if isinstance(expr, sympy.MatrixBase | sympy.NDimArray):
        return expr.applyfunc(change)
    if isinstance(expr, list | tuple):
        return type(expr)(_each(item, change) for item in expr)
    if isinstance(expr, sympy.logic.boolalg.Boolean) and not isinstance(expr, sympy.Expr):
        return expr.func(*(_each(part, change) for part in expr.args)) if expr.args else expr
    with within_sympys_depth(_USE_A_FUNCTION):
        return change(expression(expr, "The input"))


def _derivative(expr: sympy.Basic, variables: Sequence[sympy.Expr]) -> sympy.Expr:
    source = FormGraph()
    t, (edge,) = _read(source, [expr])

    def derive(flatten: int, _: Mode) -> tuple[Graph, list[Edge]]:
        t.graph = source.fork()
        t.graph.flatten = flatten
        return t.graph, [differentiate(t, edge, [(variable, 1) for variable in variables])]

    form = shortest_expression(derive, ["forward"] * bool(variables))
    has_branches = any(op == "select" for op, _, _ in form.nodes)
    if has_branches and written_size(form.nodes, form.edges)[0] > MOST_OPERATIONS:
        raise UnsupportedError(f"The closed form is too large to write out. {_USE_A_FUNCTION}")
    return write_settled(form, t.shapes, set())[0]


def canonical(expr: Any) -> Any:
    """Return the sign normal form: expressions that differ only in their minus signs become equal.

    >>> import sympy, symad
    >>> x, y = sympy.symbols("x y")
    >>> symad.canonical(-sympy.sin(y - x) * (y - x) ** 2)
    (x - y)**2*sin(x - y)
    """
    return _each(expr, lambda entry: _derivative(entry, []))


def diff(expr: Any, *variables: Any) -> Any:
    """Return a derivative in closed form. It is spelled like `sympy.diff`; plain symbols are real.

    >>> import sympy, symad
    >>> x = sympy.Symbol("x")
    >>> symad.diff(x / (1 + x), x), symad.diff(sympy.Abs(x), x), symad.diff(x**4, x, 2)
    ((x + 1)**(-2), sign(x), 12*x**2)
    """
    if not variables or isinstance(variables[0], int | sympy.Integer):
        free = sympy.Tuple(*sympy.flatten([expr])).free_symbols
        if len(free) > 1:
            raise InputValueError("Name the variable to differentiate by, as in diff(expr, x).")
        variables = (*(free or [sympy.Dummy()]), *variables)
    if len(variables) == 1 and isinstance(variables[0], sympy.MatrixBase | sympy.NDimArray):
        return variables[0].applyfunc(
            lambda variable: diff(expression(expr, "The input"), variable)
        )
    wanted = expand_orders(variables)
    return _each(expr, lambda entry: _derivative(entry, wanted))
