"""Calls that stay calls: the callee is differentiated once, and compiled once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..algebra.edges import ONE, Edge
from ..algebra.graph import Graph
from ..algebra.kernel_graph import KernelGraph
from ..caching import cached_property
from ..derivatives.chain import Chain
from ..derivatives.forward import Forward, Tangents
from ..derivatives.reverse import Reverse
from ..lowering.nodes import Lowering
from .parts import PICK, WithParts

# Tangents by the position of an operand, or adjoints by the position of a result.
Vector = dict[int, Edge]
# For each vector, the positions that it has, and how each is passed.
Pattern = tuple[tuple[tuple[int, str], ...], ...]


@dataclass(eq=False, repr=False)
class Procedure:
    """A graph of its own, which sees nothing but its inputs. Those are variable nodes."""

    graph: KernelGraph
    inputs: Sequence[int]
    outputs: Sequence[Edge]
    derivatives: dict[tuple, _Derivative] = field(default_factory=dict)

    def is_part_complex(self, position: int) -> bool:
        return self.outputs[position][1] in self.graph.complex

    @cached_property
    def size(self) -> int:
        """How many nodes it would have with all its calls written out."""
        return expanded_size(self.graph, self.outputs)


class _Derivative(NamedTuple):
    """A procedure that takes the operands and then some vectors, and where its results go."""

    procedure: Procedure
    # For each vector, by position: the number of the result, and that of its flag if it has gates.
    places: list[dict[int, tuple[int, int | None]]]


def expanded_size(graph: Graph, edges: Sequence[Edge]) -> int:
    nodes = [graph.nodes[number] for number in graph.reach(edges)]
    return len(nodes) + sum(data.size for op, _, data in nodes if op == CALL.name)


class Call(WithParts):
    """(*operands). Its data is a Procedure, or in a source graph the Function's `Callee`."""

    def of(self, graph: Graph, procedure: Procedure, operands: Sequence[Edge]) -> list[Edge]:
        whole, outputs = (1, graph.node(self.name, tuple(operands), procedure)), procedure.outputs
        return [
            PICK.of(graph, whole, k) if e[1] else graph.number(e[0]) for k, e in enumerate(outputs)
        ]

    def is_part_complex(self, graph: Graph, number: int, position: int) -> bool:
        return graph.nodes[number][2].is_part_complex(position)

    def forward(self, sweep: Forward, number: int) -> list[Tangents]:
        _, operands, procedure = sweep.graph.nodes[number]
        vectors: dict[int, Vector] = {}
        for position, operand in enumerate(operands):
            for j, tangent in sweep.tangents(operand).items():
                vectors.setdefault(j, {})[position] = tangent
        found: list[Tangents] = [{} for _ in procedure.outputs]
        for j, vector in _linear(sweep.chain, number, vectors, None).items():
            for position, tangent in vector.items():
                found[position][j] = tangent
        return found

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        operands = sweep.graph.nodes[number][1]
        active = tuple(k for k, (_, n) in enumerate(operands) if n in sweep.active)
        vectors = {row: dict(sorted(pairs)) for row, pairs in received.items()}
        for row, vector in _linear(sweep.chain, number, vectors, active).items():
            for position, adjoint in vector.items():
                sweep.send_along(operands[position], row, adjoint)

    def lower(self, lowering: Lowering, number: int) -> None:
        _, operands, procedure = lowering.graph.nodes[number]
        graph, every = procedure.graph, range(len(procedure.outputs))
        wanted: Sequence[int] = tuple(k for k in every if PICK.is_wanted(lowering, number, k))
        # A caller that needs only a few of the results gets a subroutine for just those.
        wanted = wanted if 4 * len(wanted) <= len(every) else every

        def write(*parameters: int) -> list[int]:
            inner, rest = Lowering(graph, lowering.program), iter(parameters)
            for n in procedure.inputs:
                inner.define(n, [next(rest) for _ in range(1 + (n in graph.complex))])
            inner.block(outputs := [procedure.outputs[k] for k in wanted])
            return [part for e in outputs for part in inner.parts(e, e[1] in graph.complex)]

        pairs = zip(operands, procedure.inputs, strict=True)
        arguments = [part for edge, n in pairs for part in lowering.parts(edge, n in graph.complex)]
        results = iter(lowering.program.call((procedure, wanted), write, arguments))
        lowering.objects[number] = {
            k: [next(results) for _ in range(1 + procedure.is_part_complex(k))] for k in wanted
        }


def _linear(
    chain: Chain, number: int, vectors: Mapping[int, Vector], active: tuple[int, ...] | None
) -> dict[int, Vector]:
    """Apply a call's Jacobian to vectors. Given the `active` operands, apply its transpose."""
    graph = chain.graph
    used = sorted({position for vector in vectors.values() for position in vector})
    has_complex = graph.nodes[number][2].graph.complex or (
        graph.complex and any(graph.any_complex(vector.values()) for vector in vectors.values())
    )
    if len(vectors) <= len(used) and not has_complex:
        return _through(chain, number, vectors, active) if vectors else {}
    # The Jacobian itself is less work than so many vectors. In forward mode it is also the same
    # for complex numbers as for real ones.
    if has_complex and active is not None:
        columns = _through(chain, number, {k: {k: ONE} for k in active}, None)
        slopes = {i: {k: column[i] for k, column in columns.items() if i in column} for i in used}
    else:
        slopes = _through(chain, number, {k: {k: ONE} for k in used}, active)
    found = {}
    for j, vector in vectors.items():
        terms: dict[int, list[Edge]] = {}
        for k, edge in vector.items():
            for position, slope in slopes[k].items():
                terms.setdefault(position, []).append(chain.times(slope, edge))
        found[j] = chain.totals(terms)
    return found


def _through(
    chain: Chain, number: int, vectors: Mapping[int, Vector], active: tuple[int, ...] | None
) -> dict[int, Vector]:
    """Pass vectors through the derivative of a callee, which calls with like vectors share."""
    _, operands, procedure = chain.graph.nodes[number]
    passed, pattern = list(operands), []
    for vector in vectors.values():
        forms = []
        for position, edge in vector.items():
            flag = chain.flag(edge) if edge[1] in chain.gates else None
            forms.append((position, "one" if edge == ONE else "gated" if flag else "value"))
            passed += [] if edge == ONE else [chain.bare(edge), flag] if flag else [edge]
        pattern.append(tuple(forms))
    if (key := (tuple(pattern), active)) not in procedure.derivatives:
        procedure.derivatives[key] = _differentiate(procedure, *key)
    derivative, places = procedure.derivatives[key]
    results = CALL.of(chain.graph, derivative, passed)
    return {
        j: {
            position: results[k] if flag is None else chain.flagged(results[k], results[flag])
            for position, (k, flag) in own.items()
        }
        for j, own in zip(vectors, places, strict=True)
    }


def _differentiate(
    procedure: Procedure, pattern: Pattern, active: tuple[int, ...] | None
) -> _Derivative:
    owner, inputs = procedure.graph.fork(), list(procedure.inputs)
    graph = owner.for_derivatives()
    chain = Chain(graph)

    def new_input() -> Edge:
        edge = graph.variable(("input", len(inputs)), False)
        inputs.append(edge[1])
        return edge

    def given(form: str) -> Edge:
        if form == "gated":
            return chain.flagged(new_input(), new_input())
        return ONE if form == "one" else new_input()

    seeds = [(j, k, given(form)) for j, forms in enumerate(pattern) for k, form in forms]
    found: list[Vector] = [{} for _ in pattern]
    if active is None:
        known: dict[int, Tangents] = {}
        for j, position, edge in seeds:
            known.setdefault(inputs[position], {})[j] = edge
        sweep = Forward(chain, dict(known), is_wirtinger=False)
        sweep.run(graph.reach(procedure.outputs), ())
        results: Any = enumerate(map(sweep.tangents, procedure.outputs))
    else:
        outputs = [procedure.outputs[position] for _, position, _ in seeds]
        back = Reverse(graph, outputs, [inputs[position] for position in active])
        left, chain = back.run([(j, edge) for j, _, edge in seeds]), back.chain
        results = ((k, back.adjoints(inputs[k], left.get(inputs[k], {}))) for k in active)
    for position, edges in results:
        for j, edge in edges.items():
            found[j][position] = edge
    numbers: dict[Edge, int] = {}

    def place(edge: Edge) -> tuple[int, int | None]:
        flag = chain.flag(edge)
        value = numbers.setdefault(chain.bare(edge), len(numbers))
        return value, flag and numbers.setdefault(flag, len(numbers))

    places = [{position: place(edge) for position, edge in vector.items()} for vector in found]
    return _Derivative(Procedure(owner, inputs, list(numbers)), places)


CALL = Call("call")
