"""Put the calls of a source graph in place.

A callee is written out where it is called, unless that would multiply work. Then it stays a call
of one `Procedure`, or, if each call only feeds the next, becomes the body of a loop.
"""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import numpy as np
import sympy

from ..algebra.edges import ZERO, Edge
from ..algebra.kernel_graph import KernelGraph
from ..algebra.source_graph import SourceGraph
from ..algebra.structure import STRUCTURED
from ..calls import Callee
from ..constructs.numbers import Numbers
from ..definition import Definition, Derived, Joined, Model, ancestry, is_complex
from ..derivatives.partials import NOT_HOLOMORPHIC
from ..errors import UnsupportedError
from ..lowering.bounds import causes
from ..reading.derivatives import differentiated
from ..reading.source import source_of
from ..structured.arrays import LOAD
from ..structured.calls import CALL, Procedure
from ..structured.carried import STATE, Slot
from ..structured.data import CONSTANTS
from ..structured.derivative import DERIVATIVE, PARAMETER, Request
from ..structured.indices import INDEX
from ..structured.loops import LOOP
from ..structured.parts import PICK
from .chains import Chain, find_chains
from .elaboration import elaborate
from .surfaces import examined, is_growing

# A callee stays a call once further copies of it would add this many nodes.
_MOST_COPIED = 4000
_LEAST_CALLED = 6  # a call is no cheaper than this many nodes
_MOST_NODES, _MOST_OPERATIONS = 20_000_000, 2**44
# A task yields the tasks whose results it needs, so that nesting never reaches Python's stack.
Task = Generator[Any, Any, Any]


def inlined(
    source: SourceGraph, edges: Sequence[Edge], *, may_keep: bool
) -> tuple[SourceGraph, Sequence[Edge]]:
    """Return a graph with no call of a Function. Unless `may_keep`, all are written out."""
    if CALL.name not in source.ops:
        return source, edges
    inliner = _Inliner({} if may_keep else None)
    inliner.graph.index_names = source.index_names
    return inliner.graph, _run(inliner.copy(source, edges, {}, 0))


def _run(task: Task) -> list[Edge]:
    stack = [task]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as finished:
            stack.pop()
            result = finished.value
    return result


class _Inliner:
    """`procedures` is shared by all the graphs of one kernel. It has None for an unfit callee."""

    def __init__(self, procedures: dict[Definition, Procedure | None] | None) -> None:
        self.graph, self.procedures = SourceGraph(), procedures
        self._written: dict[tuple, list[Edge]] = {}
        self._added: Counter[Definition] = Counter()  # how many nodes each callee has brought

    def copy(
        self, source: SourceGraph, edges: Sequence[Edge], new: dict[int, Any], shift: int
    ) -> Task:
        """Copy edges here, with some nodes replaced, and bound nodes moved up by `shift` levels."""
        graph, nodes, order = self.graph, source.nodes, source.reach(edges)
        calls = [n for n in order if nodes[n][0] == CALL.name] if CALL.name in source.ops else []
        sites = Counter([nodes[n][2] for n in calls])
        chains: dict[int, Chain] = {}
        if self.procedures is not None and any(self._is_costly(c, n) for c, n in sites.items()):
            chains, order = find_chains(source, edges, order, calls)
        deepest = shift + max(source.levels, default=0)
        for number in order:
            op, args, data = nodes[number]
            if number in new:
                continue
            if op == PICK.name and nodes[args[0][1]][0] == CALL.name:
                new[number] = graph.seal(new[args[0][1]][data])
            elif op == CALL.name:
                chain = chains.get(number)
                operands = [
                    graph.seam(graph.moved(e, new))
                    for e in nodes[chain.first if chain else number][1]
                ]
                if chain:
                    new[number] = yield self._loop(source, chain, operands, new, deepest + 1)
                elif self._is_costly(data, sites[data]) and (
                    procedure := (yield from self._kept(source, number, operands))
                ):
                    new[number] = CALL.of(graph, procedure, operands)
                else:
                    new[number] = yield self.written_out(data, operands, deepest)
            elif shift and op in STRUCTURED and STRUCTURED[op].is_bound:
                moved, structure = [graph.moved(edge, new) for edge in args], STRUCTURED[op]
                new[number] = structure.rebuild(graph, moved, structure.shifted(data, shift))
            else:
                new[number] = graph.rebuild(source, number, [graph.moved(e, new) for e in args])
        if len(graph.nodes) > _MOST_NODES:
            raise UnsupportedError(
                f"With its calls written out, this model has over {_MOST_NODES:,} operations."
            )
        return [graph.moved(edge, new) for edge in edges]

    # Writing a callee out

    def written_out(self, callee: Callee, operands: Sequence[Edge], deepest: int) -> Task:
        """Return the callee's parts. Bound nodes around the call have levels up to `deepest`."""
        graph, key = self.graph, (callee, *operands)
        if key not in self._written:
            size, given = (
                len(graph.nodes),
                dict(zip(_inputs(callee.definition), operands, strict=True)),
            )
            for variable, edge in given.items():
                # A real operand of a complex variable must still take the complex branches.
                is_scalar = not isinstance(variable, sympy.IndexedBase)
                if is_scalar and edge[1] not in graph.complex and is_complex(variable):
                    given[variable] = 1, graph.node("complex", (edge,), None, True)
            # An array's entries may be moved to where it is read, among the other side's indices.
            is_apart = not (callee.has_arrays or any(graph.scope(n) for _, n in operands))
            shift = (
                0 if is_apart else max(deepest, *graph.levels, 0) if callee.has_arrays else deepest
            )
            found: list[Edge] = []
            for definition, parts in _pieces(callee):
                how = self._model if isinstance(definition, Model) else self._derivative
                found += yield how(definition, parts, given, shift)  # type: ignore[arg-type]
            self._written[key] = found
            self._added[callee.definition] += len(graph.nodes) - size
        return self._written[key]

    def _model(self, model: Model, parts: Sequence[tuple] | None, given: dict, shift: int) -> Task:
        source = source_of(model)
        new = {number: given[variable] for variable, number in source.inputs.items()}
        if parts is None:
            return self.copy(source.graph, source.edges, new, shift)
        return self.copy(source.graph, [source.outputs[k][at] for k, at, _ in parts], new, shift)

    def _derivative(
        self, derived: Derived, parts: Sequence[tuple], given: dict, shift: int
    ) -> Task:
        lineage = ancestry(derived)
        moved = differentiated(*(d for d in lineage if isinstance(d, Derived)))
        parameters = {variable: PARAMETER.of(self.graph, shift + 1, variable) for variable in moved}
        values: list[Edge] = []
        for model in (d for d in lineage if isinstance(d, Model)):
            values += yield self._model(model, None, given | parameters, shift + 1)
        request, points = Request(derived, len(moved), parts), [given[v] for v in moved]
        return DERIVATIVE.of(self.graph, request, [*parameters.values()], points, values)

    # Not writing it out each time

    def _is_costly(self, callee: Callee, sites: int) -> bool:
        if self.procedures is None:
            return False
        copied = self._added[callee.definition] + (sites - 1) * _least_size(callee.definition)
        return copied > _MOST_COPIED or callee.definition in self.procedures

    def _loop(
        self, source: SourceGraph, chain: Chain, operands: list[Edge], new: dict, level: int
    ) -> Task:
        """Each round makes one call, and then the operands of the next."""
        graph, callee = self.graph, source.nodes[chain.first][2]
        index = INDEX.of(graph, ZERO, (chain.length - 1, 0), level)
        inputs = _inputs(callee.definition)
        states = {k: STATE.of(graph, index, k, is_complex(inputs[k])) for k in chain.fed}
        given = [states.get(k, edge) for k, edge in enumerate(operands)]
        parts = yield self.written_out(callee, given, level)
        following = self._following(source, chain, index, parts, new)
        slots = [Slot(state, operands[k], following[k]) for k, state in states.items()]
        # A part that is the next operand as it stands needs no state of its own.
        places = {}
        for part in chain.used:
            kind = parts[part], callee.is_part_complex(part)
            kinds = [(slot.update, slot.state[1] in graph.complex) for slot in slots]
            if kind not in kinds:
                state = STATE.of(graph, index, len(operands) + part, kind[1])
                slots.append(Slot(state, ZERO, parts[part]))
            places[part] = [*kinds, kind].index(kind)
        loop = LOOP.of(graph, index, slots)
        return [PICK.of(graph, loop, places[k]) if k in places else ZERO for k in range(len(parts))]

    def _following(
        self, source: SourceGraph, chain: Chain, index: Edge, parts: list[Edge], outside: dict
    ) -> list[Edge]:
        """Return the next call's operands. After the last round they are not used."""
        graph, new = self.graph, ChainMap[int, Edge]({}, outside)
        for number in sorted(chain.link.nodes):
            op, edges, data = source.nodes[number]
            if op == PICK.name:
                new[number] = graph.seal(parts[data])
                continue
            args = [graph.moved(edge, new) for edge in edges]
            for k, (_, n) in enumerate(edges):
                if column := chain.columns.get((number, k)):
                    args[k] = LOAD.of(
                        graph,
                        CONSTANTS.of(graph, Numbers(np.array([*column, column[-1]]))),
                        [index],
                    )
                    if source.exact((1, n)) is None:
                        args[k] = graph.mul(args[k], graph.moved((1, n), new))
            if op != CALL.name:
                new[number] = graph.rebuild(source, number, args)
        return args

    def _kept(self, source: SourceGraph, number: int, operands: Sequence[Edge]) -> Task:
        """Return the procedure for a call, or None if this one is better written out."""
        callee, procedures = source.nodes[number][2], self.procedures
        definition = callee.definition
        assert procedures is not None
        if definition not in procedures:
            procedures[definition] = yield _procedure(callee, procedures)
        procedure = procedures[definition]
        if procedure is None or not isinstance(definition, Model):
            return procedure
        # A stable form may reach across the call: exp(u) passed to a logarithm, or the reverse.
        inner = source_of(definition)
        for variable, (_, n) in zip(_inputs(definition), operands, strict=True):
            if is_growing(self.graph, n) and inner.inputs.get(variable) in examined(inner.graph):
                return None
        if "growing" not in definition.memo:
            tops = (inner.outputs[k][position][1] for k, position, _ in callee.parts)
            definition.memo["growing"] = [
                k for k, n in enumerate(tops) if is_growing(inner.graph, n)
            ]
        for place in definition.memo["growing"]:
            if source.numbers.get((PICK.name, ((1, number),), place)) in examined(source):
                return None
        return procedure


def _procedure(callee: Callee, procedures: dict[Definition, Procedure | None]) -> Task:
    """Build a callee as a graph of its own. Return None if it cannot be called as one."""
    inputs = _inputs(callee.definition)
    if callee.has_arrays:
        return None
    inliner, graph = _Inliner(procedures), KernelGraph()
    operands = [inliner.graph.variable(variable, is_complex(variable)) for variable in inputs]
    parts = yield inliner.written_out(callee, operands, 0)
    edges = elaborate(inliner.graph, [*operands, *parts], graph, order=2)
    procedure = Procedure(graph, [n for _, n in edges[: len(inputs)]], edges[len(inputs) :])
    if procedure.size > _MOST_OPERATIONS:
        raise UnsupportedError(
            f"One call of this model takes over {_MOST_OPERATIONS:,} operations."
        )
    # A procedure cannot report a fault, and a conjugate would need more than the complex Jacobian.
    is_unfit = bool(causes(graph, {}, edges)) or (
        any(map(is_complex, inputs)) and not graph.ops.isdisjoint(NOT_HOLOMORPHIC)
    )
    return None if is_unfit or procedure.size < _LEAST_CALLED else procedure


def _inputs(definition: Definition) -> list[sympy.Basic]:
    """Return what a call's operands stand for: the variables, and then the data arrays."""
    if "inputs" not in definition.memo:
        arguments = definition.arguments
        definition.memo["inputs"] = [variable for a in arguments for variable in a.variables] + [
            argument.array for argument in arguments if argument.array is not None
        ]
    return definition.memo["inputs"]


def _least_size(definition: Definition) -> int:
    """Return how many nodes a callee is sure to bring, roughly. Its own calls may bring more."""
    if "size" not in definition.memo:
        lineage = ancestry(definition)
        size = sum(source_of(d).least_size for d in lineage if isinstance(d, Model))
        definition.memo["size"] = size * (1 + 2 * sum(isinstance(d, Derived) for d in lineage))
    return definition.memo["size"]


def _pieces(callee: Callee) -> Iterator[tuple[Definition, Sequence[tuple[int, int, bool]]]]:
    """Yield what a callee joins, each with its own among the callee's parts."""
    if not isinstance(callee.definition, Joined):
        yield callee.definition, callee.parts
        return
    counts: dict[Definition, int] = {}
    for d in ancestry(callee.definition):
        if isinstance(d, Derived):
            counts[d] = counts[d.parent] * (1 + (d.kind == "wirtinger"))
        else:
            counts[d] = (
                len(d.outputs) if isinstance(d, Model) else sum(map(counts.__getitem__, d.parts))
            )
    first, pending = 0, [callee.definition]
    while pending:
        if isinstance(piece := pending.pop(), Joined):
            pending += piece.parts[::-1]  # type: ignore[arg-type]
            continue
        own = range(first, first := first + counts[piece])
        yield piece, [(k - own.start, *rest) for k, *rest in callee.parts if k in own]  # type: ignore[misc]
