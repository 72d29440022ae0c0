"""A definition made into a graph."""

from collections.abc import Sequence
from typing import NamedTuple

import sympy

from .. import stable
from ..algebra import table
from ..algebra.edges import ZERO, Edge
from ..algebra.form_graph import FormGraph
from ..algebra.graph import Graph
from ..algebra.source_graph import SourceGraph
from ..collector import without_collecting
from ..definition import Argument, Derived, Model, ancestry, is_complex, order_of
from ..errors import InputValueError
from ..lowering.bounds import Cause
from ..reading.source import refuse_unbound, source_of, translator
from ..structured.accumulations import ACCUMULATION
from ..structured.arrays import LOAD
from ..structured.data import DATA, LENGTH
from ..structured.rare import RARE
from ..structured.slopes import REQUIRE
from .derive import Mode, derive, derive_from_models, model_results
from .elaboration import elaborate
from .fusing import fused
from .inlining import inlined
from .results import Result

# With these ops, how a model is best written depends on the order of its derivatives.
_SET_BY_ORDER = stable.KINKS | {RARE.name}


class Built(NamedTuple):
    """The graph is never changed afterwards: whatever builds on it does so in a fork."""

    graph: Graph
    results: Sequence[Result]
    # The model's own values. A derivative refuses the indices out of range that they would.
    guards: Sequence[Edge]

    @classmethod
    @without_collecting
    def from_model(cls, graph: Graph, model: Model) -> "Built":
        values = _model_values(graph, model)
        results = model_results(graph, model, iter(values))
        return cls(graph, results, [edge for edge in values if edge[0]])

    @without_collecting
    def derived(self, definition: Derived, mode: Mode = None) -> "Built":
        graph = self.graph.fork()
        if (values := _values_again(graph, definition)) is None:
            results = derive(graph, self.results, definition, mode)
        else:
            results = derive_from_models(graph, definition, values, {})
        arrays = [argument.array for argument in definition.arguments]
        guards = [
            LOAD.of(graph, DATA.of(graph, item.base), [graph.number(k) for k in item.indices])
            for item in definition.wrt
            if isinstance(item, sympy.Indexed) and item.base in arrays
        ]
        if definition.kind == "vjp" and (seed := definition.seed) and seed.array is not None:
            cause = Cause(1, InputValueError, f"the lengths of {seed.name} and the result disagree")
            for axis, size in enumerate(self.results[0].sizes):
                own = LENGTH.of(graph, DATA.of(graph, seed.array), axis)
                if isinstance(seed.shape[axis], sympy.Dummy):
                    guards.append(REQUIRE.of(graph, ZERO, graph.compare("equal", own, size), cause))
        return Built(graph, results, [*self.guards, *guards])

    @property
    def edges(self) -> list[Edge]:
        return [*self.guards, *(edge for result in self.results for edge in result.edges())]

    def with_edges(self, graph: Graph, edges: Sequence[Edge]) -> "Built":
        rest = iter(edges[len(self.guards) :])
        results = [result.with_edges(rest) for result in self.results]
        return Built(graph, results, edges[: len(self.guards)])

    @classmethod
    @without_collecting
    def joined(cls, parts: Sequence["Built"]) -> "Built":
        largest = max((part.graph for part in parts), key=lambda graph: len(graph.nodes))
        # A function's graph is the start of its derivatives' graphs, and needs no copying.
        strangers = {
            id(p.graph)
            for p in parts
            if p.graph is not largest and not largest.starts_with(p.graph)
        }
        graph = largest.fork() if strangers else largest
        parts = [
            part.with_edges(graph, graph.adopt(part.graph, part.edges))
            if id(part.graph) in strangers
            else part
            for part in parts
        ]
        results = [result for part in parts for result in part.results]
        return cls(graph, results, [edge for part in parts for edge in part.guards])


def _source(graph: Graph, model: Model) -> tuple[SourceGraph, Sequence[Edge]]:
    own = source_of(model)
    return inlined(own.graph, own.edges, may_keep=not graph.for_closed_forms)


def _model_values(graph: Graph, model: Model, order: int = 0) -> list[Edge]:
    """`order` is that of the derivatives that will be taken."""
    own, (source, edges) = source_of(model), _source(graph, model)
    # First, so that the order of the arguments is the order of operands.
    bound = {graph.variable(v, is_complex(v))[1] for a in model.arguments for v in a.variables}
    values = elaborate(source, edges, graph, order)
    if own.has_strangers:
        used = (n for n in graph.reach(values) if graph.nodes[n][0] == "variable")
        if unbound := [graph.nodes[n][2] for n in used if n not in bound]:
            refuse_unbound(unbound, model)
    if graph.any_complex(values) and not any(output.is_array for output in model.outputs):
        values = _mark_real(graph, values, source, edges)
    return values


def _values_again(graph: Graph, definition: Derived) -> list[Edge] | None:
    """Return the models' values in another form, if this derivative needs one."""
    is_fused = _meets_stored_array(graph, definition)
    if not is_fused and (graph.for_closed_forms or graph.ops.isdisjoint(_SET_BY_ORDER)):
        return None
    lineage, order = ancestry(definition), order_of(definition)
    models = [own for own in lineage if isinstance(own, Model)]
    is_longer = order > stable.USUAL_ORDER and RARE.name in graph.ops
    is_kinked = stable.may_have_sides(graph, order) and any(
        stable.has_sides(*_source(graph, model), order) for model in models
    )
    if not (is_fused or is_longer or is_kinked):
        return None
    values = [value for model in models for value in _model_values(graph, model, order)]
    wrt = (item for own in lineage if isinstance(own, Derived) for item in own.wrt)
    leaves = [DATA.of(graph, item)[1] for item in wrt if isinstance(item, sympy.IndexedBase)]
    return fused(graph, values, leaves) if is_fused else values


def _meets_stored_array(graph: Graph, definition: Derived) -> bool:
    """Return whether a Jacobian by data would pass through an array that the model computes."""
    is_by_array = any(isinstance(item, sympy.IndexedBase) for item in definition.wrt)
    if not (definition.kind in ("jacobian", "hessian") and is_by_array):
        return False
    loaded = (args[0][1] for op, args, _ in graph.nodes if op == LOAD.name)
    return any(graph.nodes[n][0] == ACCUMULATION.name for n in loaded)


def _mark_real(
    graph: Graph, values: list[Edge], source: SourceGraph, edges: Sequence[Edge]
) -> list[Edge]:
    """Make real what equals its own conjugate, as Z*conjugate(Z) does. A normal form shows it."""
    form, twins = graph, values
    if not graph.for_closed_forms:
        if "conjugate" not in graph.ops and all(op != "constant" for op, _, _ in graph.nodes):
            return values
        twins = elaborate(source, edges, form := FormGraph())
    return [
        graph.apply(table.real, value) if form.apply(table.conjugate, twin) == twin else value
        for value, twin in zip(values, twins, strict=True)
    ]


def declared_lengths(graph: Graph, arguments: Sequence[Argument], lengths: Sequence) -> list[Edge]:
    """Return lengths, which may hold the symbols in the data arrays' shapes, as edges."""
    t = translator(SourceGraph(), arguments)
    return elaborate(t.graph, [t.read(sympy.sympify(n)) if n else ZERO for n in lengths], graph)
