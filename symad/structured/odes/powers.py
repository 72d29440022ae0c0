"""Powers of a state that rests at zero, as `x**n` is in a model where a species is absent.

Such a power may have an infinite slope there, or an infinite curvature. While neither the state
nor its derivative leaves zero, the power does not change, and infinity times zero must be zero.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

from ...algebra import table
from ...algebra.edges import ONE, Edge
from ...algebra.graph import Graph
from ...algebra.op import Term, where
from ...derivatives.forward import Forward, Tangents
from ...lowering.nodes import Lowering
from ...stepping.system import System
from ..slopes import WithSlopes


class Base(WithSlopes):
    """(x,): x itself. Where x is zero, a derivative within the tolerance in its data is none."""

    def of(self, graph: Graph, value: Edge, atol: float) -> Edge:
        return 1, graph.node(self.name, (value,), atol)

    def slopes(self, graph: Graph, number: int, active: Container[int]) -> list[tuple[Edge, Edge]]:
        return [(graph.nodes[number][1][0], ONE)]

    def forward(self, sweep: Forward, number: int) -> Tangents:
        graph, (_, (value,), atol) = sweep.graph, sweep.graph.nodes[number]

        def gated(tangent: Edge) -> Edge:
            rests = Term(graph, value).equals(0) & (table.absolute(Term(graph, tangent)) <= atol)
            return where(~rests, Term(graph, tangent)).edge

        return {j: gated(tangent) for j, tangent in sweep.tangents(value).items()}

    def lower(self, lowering: Lowering, number: int) -> None:
        lowering.define(number, [lowering.value(lowering.graph.nodes[number][1][0])])


BASE = Base("base")


def with_guarded_powers(graph: Graph, system: System) -> System:
    if graph.for_closed_forms or "pow" not in graph.ops:
        return system
    new, states = dict[int, Edge](), {system.states[k] for k in system.moving(0)}
    for number in graph.reach(system.rates, ends=graph.split(system.bound, system.rates)[1]):
        op, args, _ = graph.nodes[number]
        moved: Sequence[Edge] = [graph.moved(arg, new) for arg in args]
        base = args[0][1] if op == "pow" else 0
        if base not in graph.complex and not graph.scope(base).isdisjoint(states):
            moved = [
                BASE.of(graph, moved[0], min(place.atol for place in system.places)),
                *moved[1:],
            ]
        if tuple(moved) != args:
            new[number] = graph.again(number, moved)
    unknowns = [own._replace(rate=graph.moved(own.rate, new)) for own in system.unknowns]
    return replace(system, unknowns=unknowns)
