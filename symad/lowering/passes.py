"""Passes over an index whose rounds are independent: totals, and additions to arrays.

An outermost pass is cut into segments that threads may share, and each of those into lanes. Each
lane takes its terms in blocks. All that is written out in the program, and depends on the lengths
alone. So the order of additions, and with it every bit, is the same in the interpreter, at one
point, in a batch, and on any number of threads.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.patterns import terms_of
from ..algebra.structure import STRUCTURED
from ..codegen.program import Program
from ..codegen.program.instructions import LARGEST_INT
from .buffers import AdditionList, Buffer
from .integers import Int

_MOST_SEGMENTS = 256
_LEAST_SEGMENT = 2048  # indices, for a loop with none inside it
# Each lane adds this many terms before they join the total, which keeps the error near pairwise.
_BLOCK = 64
_SHORT_BODY = 50  # nodes
# Each segment but the first adds to its own copy of an array. This bounds those copies.
_MOST_PRIVATE_WORDS = 1 << 18

_FEW_TOTALS, _MOST_CARRIED = 8, 32

Parts = list[int]
# The totals of a part of a pass: in registers, or if there are many, in a buffer.
Piece = Parts | Buffer


class Total(NamedTuple):
    """Combine `body` over an index, and make that the value of node `number`."""

    number: int
    index: Edge  # type: ignore[assignment]
    body: Edge
    identity: tuple[float, ...]  # one for each part
    combine: Callable[[Parts, Parts], Parts]


class Addition(NamedTuple):
    """For each value of the indices in `loops`, outermost first, add `value` at `position`."""

    target: Buffer | AdditionList
    loops: tuple[Edge, ...]
    position: tuple[Edge, ...]
    value: Edge
    is_alone: bool = False  # whether no other term goes to the same element
    is_safe: bool = False  # whether the position is sure to be inside the array

    def needs(self, graph: Graph) -> list[int]:
        edges = [*self.loops, *self.position, self.value]
        if not self.loops:
            return [n for _, n in edges]
        return graph.split([n for _, n in self.loops], edges)[1]


def range_of(lowering: Any, index: Edge) -> tuple[Int, Int]:
    """Return an index's first value, and how many it takes. Limits that are at fault give none."""
    first, last = map(lowering.integer, lowering.graph.nodes[index[1]][1])
    span = last - first + 1
    return first, span.only_if(span.is_within(LARGEST_INT // 2))


def run(lowering: Any, jobs: Sequence[Total | Addition]) -> None:
    """Do the jobs, with one pass for each index. A list is written by a pass of its own."""
    groups: dict[tuple[Edge, bool], tuple[list[Total], list[Addition]]] = {}
    for job in jobs:
        if isinstance(job, Total):
            groups.setdefault((job.index, False), ([], []))[0].append(job)
        elif job.loops:
            key = job.loops[0], isinstance(job.target, AdditionList)
            groups.setdefault(key, ([], []))[1].append(job._replace(loops=job.loops[1:]))
        else:
            position = [lowering.integer(index) for index in job.position]
            parts = lowering.parts(job.value, job.target.parts == 2)
            job.target.add(position, parts, job.is_alone, job.is_safe)
    for (index, is_ordered), (totals, additions) in groups.items():
        _Pass(lowering, index, totals, additions).run(is_ordered)


class _Pass:
    def __init__(
        self, lowering: Any, index: Edge, totals: list[Total], additions: list[Addition]
    ) -> None:
        self.lowering, self.program, graph = lowering, lowering.program, lowering.graph
        self.index, self.totals, self.additions = index[1], totals, additions
        self.roots = [total.body for total in totals]
        needs = [(1, n) for addition in additions for n in addition.needs(graph)]
        self.inside, _ = graph.split([self.index], [index, *self.roots, *needs])
        self.first, self.count = range_of(lowering, index)
        if not (totals or lowering.lanes) and self.count.known is None and (gate := self._gate()):
            self.count = self.count.only_if(lowering.condition(gate))
        self.identities = [self.program.constant(x) for total in totals for x in total.identity]

    def _gate(self) -> Edge | None:
        """Return a condition, the same in all rounds, without which they would only add zeros."""
        graph, additions = self.lowering.graph, self.additions
        gates = {graph.gates.get(addition.value[1], [None])[0] for addition in additions}
        if len(gates) > 1 or any(a.is_alone or not isinstance(a.target, Buffer) for a in additions):
            return None
        bound = {self.index, *(n for addition in additions for _, n in addition.loops)}
        return gate if (gate := gates.pop()) and graph.scope(gate[1]).isdisjoint(bound) else None

    def run(self, is_ordered: bool) -> None:
        lowering, lanes = self.lowering, self.lowering.lanes
        lowering.lanes = 0  # only the outermost pass has lanes and threads
        known = self.count.known or 0
        found: Piece
        if lanes and not self.totals and 1 < known <= 2 * lanes and self._is_one_long_vector():
            width = 1 << (known - 1).bit_length()
            found = self._apart(self.count, known, self._term_at, lanes=width)
        elif lanes and not self.totals and self._has_long_rows(lanes):
            lowering.lanes = lanes
            found = self._apart(self.count, self.count.known, self._term_at, is_shared=True)
        elif not lanes or is_ordered or 0 < known < lanes:
            found = self._in_blocks(self.first, 1, self.count, self.count, self.additions)
        else:
            found = self._on_lanes(lanes)
        lowering.lanes = lanes
        for total, parts in zip(
            self.totals, self._by_total(self._in_registers(found)), strict=True
        ):
            lowering.define(total.number, parts)

    def _term_at(self, k: Int) -> Parts:
        return self._term(self.first + k, self.additions)

    def _is_one_long_vector(self) -> bool:
        """Return whether each round has a loop to run, and elements of its own to write."""
        ops = (self.lowering.graph.nodes[number][0] for number in self.inside)
        is_long = any(op in STRUCTURED and STRUCTURED[op].is_loop for op in ops)
        return is_long and all(a.is_alone and isinstance(a.target, Buffer) for a in self.additions)

    def _has_long_rows(self, lanes: int) -> bool:
        """Return whether each round writes a row, whose elements suit the lanes better."""
        graph = self.lowering.graph

        def is_long(addition: Addition) -> bool:
            moving = [scope for _, n in addition.position if (scope := graph.scope(n))]
            if not (addition.is_alone and addition.loops) or self.index in moving[-1]:
                return False
            (first, m), (last, n) = graph.nodes[addition.loops[-1][1]][1]
            return bool(m or n) or last - first + 1 >= lanes

        return all(map(is_long, self.additions))

    def _by_total(self, registers: Parts) -> list[Parts]:
        rest = iter(registers)
        return [[next(rest) for _ in total.identity] for total in self.totals]

    def _combined(self, first: Parts, second: Parts) -> Parts:
        triples = zip(self.totals, self._by_total(first), self._by_total(second), strict=True)
        return [part for total, a, b in triples for part in total.combine(a, b)]

    def _over(self, count: Int, term: Callable[[Int], Parts], most: int | None = None) -> Parts:
        """Combine `term(k)` for each k below a count."""
        rounds = most if count.known is None else count.known
        with self.program.loop(count.register, self.identities, most_rounds=rounds) as loop:
            loop.updates = self._combined(loop.carried, term(Int(self.program, loop.index)))
        return loop.finals

    def _in_memory(
        self, count: Int, term: Callable[[Int], Piece], most: int | None = None
    ) -> Buffer:
        """Like `_over`, for more sums than LLVM can carry round a loop in good time."""
        program, size = self.program, len(self.totals)
        sums = Buffer.allocate(program, [size], is_cleared=True)
        with program.loop(count.register, most_rounds=most) as loop:
            for k, parts in self._listed(term(Int(program, loop.index))):
                sums.add([k], parts, is_safe=True)
        return sums

    def _listed(self, piece: Piece) -> Iterator[tuple[Any, Parts]]:
        """Yield the number and the value of each total. For a buffer, that is done in a loop."""
        if isinstance(piece, Buffer):
            return ((k, piece.read(k)) for k in _each(self.program, len(self.identities)))
        return ((k, [register]) for k, register in enumerate(piece))

    def _term(self, index: Int, additions: list[Addition]) -> Parts:
        lowering = self.lowering
        with lowering.local(self.inside):
            lowering.define_integer(self.index, index)
            lowering.block(self.roots, [self.index], additions)
            bodies = (lowering.parts(t.body, len(t.identity) == 2) for t in self.totals)
            return [part for parts in bodies for part in parts]

    def _in_blocks(
        self, first: Int, step: int, count: Int, most: Int, additions: list[Addition]
    ) -> Piece:
        """`most` is no less than `count`, and the same on all lanes."""

        term = partial(self._term, additions=additions)

        def block(number: Int, over: Callable = self._over) -> Any:
            start, length = first + number * (_BLOCK * step), count - number * _BLOCK
            return over(length.at_most(_BLOCK), lambda k: term(start + k * step), _BLOCK)

        if self._are_many_alike and len(self.totals) > _MOST_CARRIED:
            return self._in_memory(most.pieces(_BLOCK), partial(block, over=self._in_memory))
        if not self.totals or 0 <= (count.known or -1) <= _BLOCK:
            return self._over(count, lambda k: term(first + k * step))
        return self._over(most.pieces(_BLOCK), block)

    def _apart(self, count: Int, most: Any, piece: Callable[[Int], Piece], **how: Any) -> Piece:
        """Like `_over`, with the pieces worked out independently and only then combined."""
        program, size = self.program, len(self.identities)
        found = (
            Buffer.allocate(program, [size, count if how.get("is_shared") else most])
            if size
            else None
        )
        with program.loop(count.register, most_rounds=most, **how) as loop:
            for k, parts in self._listed(piece(number := Int(program, loop.index))):
                found.write([k, number], parts)  # type: ignore[union-attr]
        if found is None:
            return []
        if not self._are_many_alike:
            return self._over(count, lambda n: [found.read(k, n)[0] for k in range(size)], most)
        # One loop serves all the totals, which keeps the code short.
        combined, (total, *_) = Buffer.allocate(program, [size]), self.totals
        for k in _each(program, size):
            with program.loop(count.register, self.identities[:1], most_rounds=most) as loop:
                loop.updates = total.combine(loop.carried, found.read(k, Int(program, loop.index)))
            combined.write([k], loop.finals)
        return combined

    @property
    def _are_many_alike(self) -> bool:
        identities = {total.identity for total in self.totals}
        return len(self.totals) > _FEW_TOTALS and identities == {(0,)}

    def _in_registers(self, piece: Piece) -> Parts:
        if isinstance(piece, Buffer):
            return [piece.read(k)[0] for k in range(len(self.identities))]
        return piece

    def _on_lanes(self, width: int) -> Piece:
        graph, count = self.lowering.graph, self.count
        edges = [*self.roots, *(e for a in self.additions for e in (*a.position, a.value))]
        body = [graph.nodes[n][0] for n in graph.reach(edges, self.index - 1) if graph.scope(n)]
        # A short body runs several vectors at a time, as each step of one waits for the last.
        lanes = width * (
            4 if len(body) <= _SHORT_BODY else 2 if len(body) <= 3 * _SHORT_BODY else 1
        )
        is_nested = any(addition.loops for addition in self.additions) or any(
            op in STRUCTURED and STRUCTURED[op].is_loop for op in body
        )
        if is_nested or lanes == width:
            return self._in_segments(count, lanes, lanes if is_nested else _LEAST_SEGMENT, False)
        # Masks would slow it too, so the terms that fill no whole round have a loop of their own.
        even = count // lanes * lanes
        found = self._in_segments(even, lanes, _LEAST_SEGMENT, True)
        rest = self._apart(
            count - even,
            lanes,
            lambda k: self._term(self.first + even + k, self.additions),
            lanes=width,
        )
        return self._combined(self._in_registers(found), self._in_registers(rest))

    def _in_segments(self, count: Int, lanes: int, least: int, is_even: bool) -> Piece:
        """A segment's length is a multiple of `least`. If `is_even`, no lane is ever idle."""
        program = self.program
        targets = dict.fromkeys(addition.target for addition in self.additions)
        shared: list = [target for target in targets if not self._is_disjoint(target)]
        program.needs_lanes |= bool(shared)
        words = sum((target.size for target in shared), Int.of(program, 1))
        most = (Int.of(program, _MOST_PRIVATE_WORDS) // words + 1).at_most(_MOST_SEGMENTS)
        length = (count // (most * least) + 1) * least
        others = ((segments := count.pieces(length)) - 1).at_least(0)
        copies = [Buffer.allocate(program, [others, t.size], is_cleared=True) for t in shared]

        def segment(number: Int) -> Piece:
            own = {t: _private(t, copy, number) for t, copy in zip(shared, copies, strict=True)}
            additions = [a._replace(target=own.get(a.target, a.target)) for a in self.additions]
            start, size = self.first + number * length, (count - number * length).at_most(length)

            def lane(k: Int) -> Piece:
                whole = size // lanes
                if is_even:
                    return self._in_blocks(start + k, lanes, whole, whole, additions)
                own = whole + Int.of(program, 1).only_if(k.is_within(size - whole * lanes))
                return self._in_blocks(start + k, lanes, own, size.pieces(lanes), additions)

            in_use = Int.of(program, lanes) if is_even else size.at_most(lanes)
            return self._apart(in_use, lanes, lane, lanes=lanes)

        found = self._apart(segments, _MOST_SEGMENTS, segment, is_shared=True)
        for target, copy in zip(shared, copies, strict=True):
            with program.loop(others.register) as rows, program.loop(target.size.register) as each:
                element = Int(program, each.index)
                target.flat().add([element], copy.read(Int(program, rows.index), element))
        return found

    def _is_disjoint(self, target: object) -> bool:
        """Return whether no two values of the index add to the same element of an array."""
        graph = self.lowering.graph
        own = [addition for addition in self.additions if addition.target is target]
        if all(addition.is_alone for addition in own):
            return True
        loops = {self.index, *(n for addition in own for _, n in addition.loops)}
        for subscripts in zip(*(addition.position for addition in own), strict=True):
            moving = [n for _, n in terms_of(graph, subscripts[0]) if graph.scope(n) & loops]
            if moving == [self.index] and len(set(subscripts)) == 1:
                return True
        return False


def _each(program: Program, count: int) -> Iterator[Int]:
    """Write a loop, whose body is that of a `for` over this."""
    with program.loop(Int.of(program, count).register) as loop:
        yield Int(program, loop.index)


def _private(target: Buffer, copies: Buffer, segment: Int) -> Buffer:
    """Return where a segment adds: the first to the array itself, and each other to its copy."""
    program, is_first = target.program, segment.is_within(1)
    memory = program.emit("either_buffer", is_first, target.memory, copies.memory)
    return replace(target, memory=memory, start=(segment - 1).at_least(0) * target.size)
