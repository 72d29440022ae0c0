"""Read a Model into its source graph, and say what is wrong with a symbol left unbound."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy

from ..algebra.edges import Edge
from ..algebra.source_graph import SourceGraph
from ..caching import cached_property
from ..calls import Outline
from ..collector import without_collecting
from ..definition import Argument, Model, Output, ancestry
from ..errors import InputValueError
from ..structured.calls import CALL
from ..structured.data import DATA
from ..structured.derivative import DERIVATIVE
from ..trees import postorder
from . import arithmetic, arrays, binders, calls, conditions, functions, matrices  # noqa: F401 (they register their readers)

from . import equations, integrals, odes  # noqa: F401  # isort: skip
from .data import length_edges
from .translate import ArrayValue, Translator


@dataclass(frozen=True, eq=False)
class Source:
    graph: SourceGraph
    inputs: dict[sympy.Basic, int]  # the node of each variable and data array
    outputs: Sequence[Sequence[Edge]]
    has_strangers: bool  # whether it has variables that are no arguments. They may yet drop out.
    least_size: int  # its own nodes, and those of its largest callee

    @cached_property
    def edges(self) -> list[Edge]:
        return [edge for output in self.outputs for edge in output]

    def outlines(self, model: Model) -> list[Outline] | None:
        """Return the results' outlines, if the model has calls and building can hold no surprise.

        Such a model is built only when it is needed, so that nesting Functions takes linear time.
        """
        graph = self.graph
        if (
            CALL.name not in graph.ops
            or DERIVATIVE.name in graph.ops
            or graph.complex
            or self.has_strangers
            or any(output.is_array for output in model.outputs)
        ):
            return None
        return [
            Outline(output.shape, False, {k: False for k, edge in enumerate(edges) if edge[0]})
            for output, edges in zip(model.outputs, self.outputs, strict=True)
        ]


def translator(graph: SourceGraph, arguments: Sequence[Argument] | None) -> Translator:
    """Return a translator that knows which symbols are the lengths of data arrays."""
    t = Translator(graph, arguments)
    given = {a: DATA.of(graph, a.array) for a in arguments or () if a.array is not None}
    t.named = length_edges(graph, given) if given else {}
    return t


def source_of(model: Model) -> Source:
    if "source" not in model.memo:
        model.memo["source"] = _read(model)
    return model.memo["source"]


@without_collecting
def _read(model: Model) -> Source:
    t = translator(graph := SourceGraph(), model.arguments)
    inputs = {v: t.variable(v)[1] for argument in model.arguments for v in argument.variables}
    # A length that is an argument too has the value that is passed for it.
    t.named = {symbol: edge for symbol, edge in t.named.items() if symbol not in inputs}
    inputs |= {array: DATA.of(graph, array)[1] for array in t.shapes}
    first = len(graph.nodes)
    for target, value in model.steps:
        if ("variable", (), target) in graph.numbers:
            raise InputValueError(f"{target} is used before its step. Put the steps in order.")
        named = t.read(value)
        if isinstance(target, sympy.MatrixSymbol):
            named = t.as_matrix(value, named)
            if named.shape != target.shape:
                raise InputValueError(
                    f"{target} has the shape {target.shape}, but its step gives {named.shape}."
                )
        elif not isinstance(target, sympy.IndexedBase) and isinstance(named, ArrayValue):
            raise InputValueError(
                f"The step for {target} is an array. Name it with an IndexedBase."
            )
        t.named[target] = graph.seal(named) if isinstance(named, tuple) else named
    outputs = [_edges(t, output) for output in model.outputs]
    others = {n for n, (op, _, _) in enumerate(graph.nodes[first:], first) if op == "variable"}
    has_strangers = bool(others and others.intersection(graph.reach(e for o in outputs for e in o)))
    callees = (
        d for callee in {call.callee for call in t.calls} for d in ancestry(callee.definition)
    )
    largest = max((source_of(d).least_size for d in callees if isinstance(d, Model)), default=0)
    return Source(graph, inputs, outputs, has_strangers, len(graph.nodes) - first + largest)


def _edges(t: Translator, output: Output) -> list[Edge]:
    if isinstance(output.entries, tuple):
        return [t.as_number(entry, t.read(entry)) for entry in output.entries]
    value = t.read(output.entries)
    return [value.whole()] if isinstance(value, ArrayValue) else list(value.flat)


def refuse_unbound(unbound: list[sympy.Expr], model: Model) -> None:
    names = {str(v): v for argument in model.arguments for v in argument.variables}
    names |= {v.name: v for v in names.values() if isinstance(v, sympy.Dummy)}
    for variable in unbound:
        if (twin := names.get(getattr(variable, "name", str(variable)))) is not None:
            raise InputValueError(
                f"Two different symbols are named {variable}: the argument is {sympy.srepr(twin)}, "
                f"but the expression has {sympy.srepr(variable)}. Use one of them in both places."
            )
    roots = [tree for output in model.outputs for tree in output.trees]
    parts = postorder(roots)
    ranges = (e for e in parts if isinstance(e, sympy.Integral))
    if escaped := {v for integral in ranges for v in integral.variables}.intersection(unbound):
        raise InputValueError(
            f"{escaped.pop()} is used outside the Integral that runs over it. SymPy itself causes "
            "this for a Piecewise in an Integral within a Sum or an Integral, by moving its "
            "condition outwards. Write it with Heaviside, or as a symad.Function that is called."
        )
    loops = (e for e in parts if isinstance(e, sympy.Sum | sympy.Product))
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
