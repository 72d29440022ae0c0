"""Make the graph of a Model, and refuse one that leaves a symbol unbound."""

from collections.abc import Sequence

import sympy

from ..algebra import table
from ..algebra.form_graph import FormGraph
from ..algebra.graph import Edge, Graph
from ..definition import Argument, Model, Output
from ..derivatives.result import Result
from ..errors import InputValueError
from ..trees import postorder
from . import arithmetic, binders, calls, conditions, functions, matrices  # noqa: F401 (they register their readers)
from .data import length_symbols
from .translate import Translator


def translator(graph: Graph, arguments: Sequence[Argument]) -> Translator:
    """Return a translator that knows which symbols are the lengths of data arrays."""
    t = Translator(graph, arguments)
    for symbol, argument, axis, scale, offset in length_symbols(arguments):
        multiple = graph.add([graph.length(argument.array, axis), graph.number(-offset)])
        t.named[symbol] = graph.product([multiple, graph.number(scale)], [1, -1])
    return t


def build_model(graph: Graph, model: Model) -> list[Result]:
    t = translator(graph, model.arguments)
    # First, so that the order of the arguments is the order of operands.
    bound = {t.variable(v)[1] for argument in model.arguments for v in argument.variables}
    # A length that is an argument too has the value that is passed for it.
    t.named = {n: e for n, e in t.named.items() if ("variable", (), n) not in graph.numbers}
    for target, value in model.steps:
        if ("variable", (), target) in graph.numbers:
            raise InputValueError(f"{target} is used before its step. Put the steps in order.")
        named = t.read(value)
        t.named[target] = graph.seal(named) if isinstance(named, tuple) else named
    outputs = [_edges(t, output) for output in model.outputs]
    unbound = {n for (op, _, _), n in graph.numbers.items() if op == "variable"} - bound
    if unbound := unbound and unbound.intersection(graph.reach(e for o in outputs for e in o)):
        _refuse([graph.nodes[number][2] for number in unbound], model)
    if any(graph.any_complex(edges) for edges in outputs):
        outputs = _mark_real(graph, model, outputs)
    return [
        Result(output.shape, graph.any_complex(edges), {k: e for k, e in enumerate(edges) if e[0]})
        for output, edges in zip(model.outputs, outputs, strict=True)
    ]


def _edges(t: Translator, output: Output) -> list[Edge]:
    if isinstance(output.entries, tuple):
        return [t.as_number(entry, t.read(entry)) for entry in output.entries]
    return list(t.read(output.entries).flat)


def _mark_real(graph: Graph, model: Model, outputs: list[list[Edge]]) -> list[list[Edge]]:
    """Make real what equals its own conjugate, as Z*conjugate(Z) does."""
    if graph.is_plain:
        is_real = [[graph.apply(table.conjugate, e) == e for e in edges] for edges in outputs]
    else:
        ops = {op for op, _, _ in graph.nodes}
        if "conjugate" not in ops and "constant" not in ops:
            return outputs
        twin = FormGraph()
        is_real = [
            [result.entries.get(k, (0, 0))[1] not in twin.complex for k in range(len(edges))]
            for result, edges in zip(build_model(twin, model), outputs, strict=True)
        ]
    return [
        [graph.apply(table.real, e) if real else e for e, real in zip(edges, flags, strict=True)]
        for edges, flags in zip(outputs, is_real, strict=True)
    ]


def _refuse(unbound: list[sympy.Expr], model: Model) -> None:
    names = {str(v): v for argument in model.arguments for v in argument.variables}
    names |= {v.name: v for v in names.values() if isinstance(v, sympy.Dummy)}
    for variable in unbound:
        if (twin := names.get(getattr(variable, "name", str(variable)))) is not None:
            raise InputValueError(
                f"Two different symbols are named {variable}: the argument is {sympy.srepr(twin)}, "
                f"but the expression has {sympy.srepr(variable)}. Use one of them in both places."
            )
    roots = [tree for output in model.outputs for tree in output.trees]
    loops = (e for e in postorder(roots) if isinstance(e, sympy.Sum | sympy.Product))
    if escaped := {limits[0] for loop in loops for limits in loop.limits}.intersection(unbound):
        raise InputValueError(
            f"{escaped.pop()} is used outside the Sum that it is the index of. SymPy itself causes "
            "this for a Piecewise in an inner Sum, by moving its condition outwards. Write that "
            "Piecewise as a symad.Function, and call it in the Sum."
        )
    listed = sorted(map(str, unbound))
    text = ", ".join(listed[:10]) + (f" and {len(listed) - 10} more" if len(listed) > 10 else "")
    has_arrays = any(argument.array is not None for argument in model.arguments)
    raise InputValueError(
        f"The expression uses symbols that are not arguments: {text}. Add them to the arguments, "
        "or fix their values with `expr.subs(...)`."
        + " A length is read from a data array that is declared with shape=(n,)."
        * has_arrays
    )
