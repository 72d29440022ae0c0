"""Arrays that a kernel computes: zeros, with scatters added to them.

A model's own arrays are *tabulations*, in which each element gets just one term.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy

from ..algebra.edges import FALSE, ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.kernel_graph import KernelGraph
from ..algebra.structure import Group
from ..constructs.arrays import Comprehension
from ..derivatives.chain import Chain
from ..derivatives.forward import ElementTangents, Forward
from ..derivatives.reverse import Reverse
from ..lowering.bounds import Bounds
from ..lowering.buffers import Buffer, Places
from ..lowering.nodes import Lowering
from ..lowering.passes import Addition
from .arrays import LOAD, is_inside
from .data import LENGTH, ArrayOp
from .indices import INDEX, MOST, WHOLE
from .ranges import linear
from .reductions import LARGEST, SUM
from .scatters import Scatter

_MOST_ENTRIES = 64  # along an axis that a closed form writes entry by entry


def indices_over(graph: Graph, lengths: Sequence[Edge], level: int = 0) -> list[Edge]:
    """Return nested indices from 0 to below each length, at levels from this one up, or new."""
    levels = [level + k if level else graph.new_level() for k in range(len(lengths))]
    return [
        INDEX.of(graph, ZERO, graph.add([MOST.plain(graph, length), (-1, 0)]), own)
        for length, own in zip(lengths, levels[::-1], strict=True)
    ]


def axes_of(graph: Graph, scatter: Scatter) -> list[int] | None:
    """Return, for each loop of a scatter, an axis that steps with it, if all others stand still."""
    loops = [n for _, n in scatter.loops]
    if any(not graph.scope(n).isdisjoint(loops) for m in loops for _, n in graph.nodes[m][1]):
        return None
    axes: dict[int, int] = {}
    for axis, subscript in enumerate(scatter.position):
        form = linear(graph, {}, subscript)
        moving = [n for n in form if not graph.scope(n).isdisjoint(loops)]
        if moving and (len(moving) > 1 or form[moving[0]] != 1 or moving[0] in axes):
            return None
        axes |= dict.fromkeys(moving, axis)
    return [axes[n] for n in loops] if axes.keys() == set(loops) else None


def written_once(graph: Graph, scatters: Sequence[Scatter]) -> list[int] | None:
    """Return the axis of each loop, if scatters differ only in numbers and so never meet."""
    axes = axes_of(graph, first := scatters[0]) if scatters else None
    if axes is None or any(scatter.loops != first.loops for scatter in scatters):
        return None
    others = [axis for axis in range(len(first.position)) if axis not in axes]
    places = {tuple(s.position[axis] for axis in others) for s in scatters}
    is_apart = len(places) == len(scatters) and not any(n for own in places for _, n in own)
    is_alike = all(s.position[axis] == first.position[axis] for s in scatters for axis in axes)
    return axes if is_apart and is_alike else None


def is_tabulation(graph: Graph, lengths: Sequence[Edge], scatters: Sequence[Scatter]) -> bool:
    """Return whether scatters write each element of an array exactly once, and nothing else."""
    if (axes := written_once(graph, scatters)) is None:
        return False
    for index, axis in zip(scatters[0].loops, axes, strict=True):
        first, position = graph.nodes[index[1]][1][0], scatters[0].position[axis]
        length, count = MOST.plain(graph, lengths[axis]), INDEX.count(graph, index)
        if linear(graph, {}, position, negate(index), first) or linear(
            graph, {}, length, negate(count)
        ):
            return False
    others = {axis: length for axis, length in enumerate(lengths) if axis not in axes}
    return (
        not any(n for _, n in others.values())
        and math.prod(c for c, _ in others.values()) == len(scatters)
        and all(0 <= s.position[axis][0] < c for s in scatters for axis, (c, _) in others.items())
    )


def solved_at(graph: Graph, scatter: Scatter, position: Sequence[Edge]) -> tuple[Edge, Edge] | None:
    """Return whether a scatter adds at a position, and what, if at most one of its rounds does."""
    if (axes := axes_of(graph, scatter)) is None:
        return None
    holds, indices = ONE, {}
    for (_, n), axis in zip(scatter.loops, axes, strict=True):
        at = WHOLE.of(graph, graph.add([position[axis], negate(scatter.position[axis]), (1, n)]))
        first, last = graph.nodes[n][1]
        for low, high in ((first, at), (at, last)):
            holds = graph.both(holds, INDEX.compare(graph, "less_equal", low, high))
        indices[n] = at
    for axis, (own, wanted) in enumerate(zip(scatter.position, position, strict=True)):
        if axis not in axes:
            holds = graph.both(holds, INDEX.compare(graph, "equal", own, wanted))
    return holds, graph.substitute([scatter.value], indices)[0]


def term_at(
    graph: Graph, scatter: Scatter, position: Sequence[Edge], lengths: Sequence[Edge]
) -> Edge:
    """Return what a scatter adds at a position, as a person would write it."""
    value, picked = scatter.value, {}
    for wanted, at, length in zip(position, scatter.position, lengths, strict=True):
        # A loop over a whole axis picks its one term.
        for index in scatter.loops:
            first, count = graph.nodes[index[1]][1][0], INDEX.count(graph, index)
            is_along = not linear(graph, {}, at, negate(index), first) and count == length
            if is_along and index[1] not in picked:
                picked[index[1]] = graph.add([wanted, first])
                break
        else:
            value = graph.mul(graph.select(graph.compare("equal", wanted, at), ONE, ZERO), value)
    for index in reversed(scatter.loops):
        if index[1] not in picked:
            value = SUM.of(graph, index, value)
    for number, wanted in picked.items():
        (value,) = graph.substitute([value], {number: wanted})
    return value


def _as_tabulation(
    graph: Graph, lengths: Sequence[Edge], scatters: Sequence[Scatter]
) -> Sequence[Scatter]:
    """Return the scatters as `symad.array` has them: its limits, and then the entry's own axes."""
    rank = len(scatters[0].loops) if scatters else 0
    if written_once(graph, scatters) == [*range(rank)] and is_tabulation(graph, lengths, scatters):
        return sorted(scatters, key=lambda scatter: scatter.position[rank:])
    rank = len(lengths)
    while rank and not lengths[rank - 1][1] and 0 < lengths[rank - 1][0] <= _MOST_ENTRIES:
        if any(scatter.position[rank - 1][1] for scatter in scatters):
            break
        rank -= 1
    indices = tuple(indices_over(graph, lengths[:rank]))
    places = itertools.product(*([(k, 0) for k in range(int(c))] for c, _ in lengths[rank:]))
    return [
        Scatter(indices, at, graph.add([term_at(graph, s, at, lengths) for s in scatters]))
        for at in ((*indices, *place) for place in places)
    ]


class Accumulation(ArrayOp):
    """(*lengths, *each scatter's edges): an array of zeros with scatters added to it.

    Its data is a label that keeps equal results apart, its rank, and how many loops each scatter
    has. Its derivatives are of this form too.
    """

    is_loop = True

    def of(
        self, graph: Graph, lengths: Sequence[Edge], scatters: Sequence[Scatter], label: int = 0
    ) -> Edge:
        if graph.for_closed_forms:
            scatters = _as_tabulation(graph, lengths, scatters)
        whole = [
            replace(s, position=tuple(WHOLE.of(graph, p) for p in s.position)) for s in scatters
        ]
        args = (*(WHOLE.of(graph, n) for n in lengths), *(e for s in whole for e in s.edges))
        return 1, graph.node(
            self.name, args, (label, len(lengths), *(len(s.loops) for s in scatters))
        )

    def tabulated(
        self,
        graph: Graph,
        indices: Sequence[Edge],
        entries: Sequence[Edge],
        shape: Sequence[int] = (),
    ) -> Edge:
        """Return an array with an axis for each index, and then the axes of the flat entries."""
        lengths = [MOST.as_length(graph, INDEX.count(graph, index)) for index in indices]
        offsets = [graph.add([i, negate(graph.nodes[i[1]][1][0])]) for i in indices]
        places = itertools.product(*([(k, 0) for k in range(size)] for size in shape))
        scatters = [
            Scatter(tuple(indices), (*offsets, *place), entry)
            for place, entry in zip(places, entries, strict=True)
        ]
        return self.of(graph, [*lengths, *((size, 0) for size in shape)], scatters)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, *self.read(args, data), data[0])

    def read(self, args: Sequence[Edge], data: Any) -> tuple[Sequence[Edge], list[Scatter]]:
        """Return the lengths and the scatters of a node."""
        (_, rank, *depths), rest = data, iter(args[data[1] :])
        forms = (Scatter((ZERO,) * depth, (ZERO,) * rank, ZERO) for depth in depths)
        return args[:rank], [form.with_edges(rest) for form in forms]

    def opened(self, graph: Graph, array: Edge, rank: int) -> tuple[Sequence[Edge], list[Scatter]]:
        """Return lengths and scatters that make any array."""
        op, args, data = graph.nodes[array[1]]
        if op == self.name:
            return self.read(args, data)
        lengths = [LENGTH.of(graph, array, axis) for axis in range(rank)]
        indices = tuple(indices_over(graph, lengths))
        return lengths, [Scatter(indices, indices, LOAD.of(graph, array, indices))]

    def lengths(self, graph: Graph, number: int) -> Sequence[Edge]:
        _, args, data = graph.nodes[number]
        return args[: data[1]]

    def element(self, graph: Graph, number: int, subscripts: Sequence[Edge]) -> Edge | None:
        """An element of the last row is worked out by itself, which may spare a scan's history."""
        lengths, scatters = self.read(*graph.nodes[number][1:])
        if not (isinstance(graph, KernelGraph) and lengths and lengths[0][1]) or graph.scope(
            number
        ):
            return None
        is_last = not linear(graph, {}, lengths[0], negate(subscripts[0]), (-1, 0))
        is_sure = is_last and is_inside(graph, {}, subscripts, lengths)
        if (
            not is_sure
            or any(n for _, n in subscripts[1:])
            or not is_tabulation(graph, lengths, scatters)
        ):
            return None
        terms = filter(None, (solved_at(graph, scatter, subscripts) for scatter in scatters))
        found = [value for holds, value in terms if holds != FALSE]
        return found[0] if len(found) == 1 else None

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        lengths, scatters = self.read(args, data)
        return [((), lengths), *(([n for _, n in s.loops], s.edges) for s in scatters)]

    def gated(
        self,
        chain: Chain,
        lengths: Sequence[Edge],
        scatters: Sequence[Scatter],
        *,
        is_covered: bool = False,
    ) -> Callable[[Sequence[Edge]], Edge]:
        """Return a function that reads an array of derivatives. Their gates go through it.

        An element that no scatter reaches is a structural zero too, unless it `is_covered`.
        """
        graph, flags = chain.graph, [chain.flag(scatter.value) for scatter in scatters]
        values = self.of(graph, lengths, scatters)
        is_covered = is_covered or any(
            is_tabulation(graph, lengths, own) for own in (scatters, *([s] for s in scatters))
        )
        if graph.for_closed_forms or (is_covered and not any(flags)):
            return lambda position: LOAD.of(graph, values, position)
        marks = [replace(s, value=flag or ONE) for s, flag in zip(scatters, flags, strict=True)]

        def read(position: Sequence[Edge]) -> Edge:
            value = LOAD.of(graph, values, position)
            reached = [None] if any(flags) else [solved_at(graph, s, position) for s in marks]
            if not all(reached):
                return chain.flagged(
                    value, LOAD.of(graph, self.of(graph, lengths, marks), position)
                )
            gates = [graph.select(holds, ONE, ZERO) for holds, _ in filter(None, reached)]
            return graph.select(chain.anywhere(gates), value, ZERO)

        return read

    def forward(self, sweep: Forward, number: int) -> ElementTangents | None:
        lengths, scatters = self.read(*sweep.graph.nodes[number][1:])
        changes: dict[int, list[Scatter]] = {}
        for scatter in scatters:
            for j, tangent in sweep.tangents(scatter.value).items():
                changes.setdefault(j, []).append(replace(scatter, value=tangent))
        arrays = {j: self.gated(sweep.chain, lengths, own) for j, own in changes.items()}
        if not arrays:
            return None
        return ElementTangents(list(arrays), lambda at: {j: read(at) for j, read in arrays.items()})

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        lengths, scatters = self.read(*sweep.graph.nodes[number][1:])
        adjoints = {row: self.gated(sweep.chain, lengths, own) for row, own in received.items()}
        # Scatters with the same loops share much, so they share a sweep.
        sweeps: dict[tuple[Edge, ...], list] = {}
        for written in scatters:
            if (scatter := written.apart_from(sweep.graph, sweep.enclosing)) is not written:
                sweep.activate([scatter.value])
            sweeps.setdefault(scatter.loops, []).extend(
                (scatter.value, row, read(scatter.position)) for row, read in adjoints.items()
            )
        for start in sweeps.pop((), ()):
            sweep.send_along(*start)
        for loops, starts in sweeps.items():
            for sent in SUM.leaving(sweep, loops, sweep.within([n for _, n in loops], starts)):
                sweep.send(*sent)

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        _, args, data = bounds.graph.nodes[number]
        (_, scatters), (lengths, faulty) = self.read(args, data), self.read(found, data)
        found = list(lengths)
        for scatter, own in zip(scatters, faulty, strict=True):
            fault = own.value
            for index, in_limits in zip(scatter.loops[::-1], own.loops[::-1], strict=True):
                fault = bounds.graph.either(in_limits, LARGEST.anywhere(bounds.graph, index, fault))
            found.append(fault)
        return found

    def lower(self, lowering: Lowering, number: int) -> None:
        graph = lowering.graph
        edges, scatters = self.read(*graph.nodes[number][1:])
        lengths = [lowering.integer(edge) for edge in edges]
        is_cleared = not is_tabulation(graph, edges, scatters)
        if number in lowering.targets:
            target = lowering.targets[number](lengths, is_cleared)
        else:
            parts = 1 + (number in graph.complex)
            target = Buffer.allocate(lowering.program, lengths, parts, is_cleared=is_cleared)
        lowering.objects[number] = target
        is_alone = isinstance(target, Places) or written_once(graph, scatters) is not None
        for s in scatters:
            is_safe = not is_cleared or is_inside(graph, lowering.shapes, s.position, edges)
            lowering.jobs.append(Addition(target, s.loops, s.position, s.value, is_alone, is_safe))

    def write(self, writer: Any, number: int) -> Any:
        lengths, scatters = self.read(*writer.nodes[number][1:])
        loops = scatters[0].loops
        ends = [writer.edge(end) for _, n in loops for end in writer.nodes[n][1]]
        shape = [sympy.Integer(writer.edge(length)) for length in lengths[len(loops) :]]
        entries = (writer.edge(scatter.value) for scatter in scatters)
        return Comprehension.of(map(writer.edge, loops), entries, ends, shape).unwrapped()


ACCUMULATION = Accumulation("accumulation")
