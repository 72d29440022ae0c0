"""The derivative of a system, which is a larger system.

Each unknown y with the rate f gets a sensitivity s, whose rate is the derivative of f. A jump to
the states J comes sooner or later by `delay = -d(trigger) / (how fast the trigger rises)`, so s
jumps to `d(J) + gap*delay`. The gap is how much faster J changes just before the jump than the
states do just after it. These are ordinary rates and jumps, so the rule holds at every order.

Time counts from the first time, and moves with it. So only the rows' own times are left to add.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ...algebra import table
from ...algebra.edges import ONE, ZERO, Edge, negate
from ...algebra.graph import Graph
from ...algebra.op import Term, where
from ...algebra.structure import StructuredOp
from ...derivatives.chain import Chain
from ...derivatives.forward import ElementTangents, Tangents
from ...stepping.system import Jump, Place, System, Unknown
from ..accumulations import indices_over
from ..carried import STATE, Slot, flows, waits
from ..indices import WHOLE


class Direction(StructuredOp):
    """(index, count): which of several derivatives a block stands for. Its data is its position."""

    is_bound = is_inert = is_integer = True

    def of(self, graph: Graph, index: Edge, count: Edge, position: int) -> Edge:
        return 1, graph.node(self.name, (index, WHOLE.of(graph, count)), position, False)


DIRECTION = Direction("direction")


def flattened(graph: Graph, position: Sequence[Edge], lengths: Sequence[Edge]) -> Edge:
    flat = ZERO
    for subscript, length in zip(position, lengths, strict=True):
        flat = graph.add([graph.mul(flat, length), subscript])
    return flat


def _when_met(graph: Graph, trigger: Edge) -> Edge:
    """Return a trigger less the branches that are numbers, since those never rise through zero."""
    op, args, _ = graph.nodes[trigger[1]]
    sides = [side for side in args[1:] if side[1]] if op == "select" else []
    if len(sides) != 1:
        return trigger
    return _when_met(graph, graph.mul((trigger[0], 0), sides[0]))


class Sensitivities:
    """A system with its derivatives along some *labels*.

    `seeds` has the tangents of the system's inputs, by label. Each of `arrays` is a label too: an
    input with these lengths, which has a derivative by each element. `names` are for closed forms,
    which have unknowns for each label. A kernel has one more direction instead, to go through them.
    """

    def __init__(
        self,
        graph: Graph,
        system: System,
        seeds: Mapping[int, Any],
        names: Mapping[int, str],
        arrays: Mapping[int, Sequence[Edge]] | None = None,
    ) -> None:
        self.graph, self.chain, self.old, self.arrays = graph, Chain(graph), system, arrays or {}
        self._gaps = [
            self._gaps_at(j, n) for j, n in zip(system.jumps, system.unbroken, strict=True)
        ]
        self.reached = self._reach(seeds)
        labels = sorted({label for _, label in self.reached})
        self.is_packed = not graph.for_closed_forms and (
            len(labels) > 1 or any(label in self.arrays for label in labels)
        )
        # Where each label begins among the values of the direction, and how many there are.
        self._firsts, self.count = dict[int, Edge](), ZERO
        for label in sorted(labels, key=self.arrays.__contains__):
            self._firsts[label] = self.count
            size = Term(graph, ONE)
            for length in self.arrays.get(label, ()):
                size *= Term(graph, length)
            self.count = WHOLE.of(graph, graph.add([self.count, size.edge]))
        # Without a direction, a derivative by an array is by the element that these indices pick.
        self.elements = {
            n: indices_over(graph, lengths)
            for n, lengths in self.arrays.items()
            if not self.is_packed
        }
        self._numbers: dict[tuple[int, int], int] = {}
        self.system = self._extended(seeds, names) if labels else system

    def _copy(self, label: int) -> int:
        return 0 if self.is_packed else label

    def place_of(self, unknown: int, label: int) -> tuple[int, list[Edge]]:
        """Return the unknown that has a derivative, and the further subscripts that pick it."""
        return self._numbers[unknown, self._copy(label)], [self._firsts[label]] * self.is_packed

    def _gaps_at(self, jump: Jump, unbroken: int) -> list[Edge]:
        graph, system = self.graph, self.old
        changes = {
            n: edge for n, edge in zip(system.states, jump.states, strict=True) if edge != (1, n)
        }
        before = system.along_flow(graph, jump.states[unbroken:])
        after = graph.substitute(system.rates[unbroken:], changes)
        pairs = zip(before, after, strict=True)
        return [ZERO] * unbroken + [graph.add([a, negate(b)]) for a, b in pairs]

    def _reach(self, seeds: Mapping[int, Any]) -> set[tuple[int, int]]:
        """Return each unknown with each label by which its derivative is no structural zero."""
        system, size = self.old, len(self.old.unknowns)

        def labels_of(number: int) -> Sequence[int]:
            seed = seeds.get(number, [number] * (number in self.arrays))
            if isinstance(seed, ElementTangents):
                return seed.directions
            return [] if seed is True else list(seed)

        reads = [*enumerate(system.rates), (size, system.first), *enumerate(system.starts)]
        for (trigger, states), gaps in zip(system.jumps, self._gaps, strict=True):
            reads += [(k, new) for k, new in enumerate(states) if new != system.unknowns[k].state]
            reads += [(k, trigger) for k, gap in enumerate(gaps) if gap != ZERO]
        # Time is one more unknown. The other edges are asked about as slots that nothing reads.
        states = [
            *(own.state for own in system.unknowns),
            system.time,
            *[system.index] * len(reads),
        ]
        slots = [Slot(state, ZERO, edge) for state, (_, edge) in zip(states, reads, strict=False)]
        sources: list[tuple[int, int]] = []
        reaches: list[set[int]] = [set() for _ in range(size + 1)]
        for (k, _), (inner, outer) in zip(
            reads, flows(self.graph, system.index, slots), strict=True
        ):
            sources += [(k, number) for number in outer]
            for other in inner:
                reaches[min(other, size)].update([k] * (other <= size))
        found = waits([(k, label) for k, n in sources for label in labels_of(n)], (), reaches)
        return {(k, label) for k, label in found if k < size}

    def _extended(self, seeds: Mapping[int, Any], names: Mapping[int, str]) -> System:
        graph, chain, old = self.graph, self.chain, self.old
        directions, blocks, places = list(old.directions), list(old.blocks), list[Place]()
        if self.is_packed:
            directions.append(DIRECTION.of(graph, old.index, self.count, len(directions)))
        known = self._packed(seeds, directions[-1]) if self.is_packed else self._plain(seeds)
        (known[old.time[1]],) = old.tangents(chain, [old.first], known)
        states, numbers = list[Edge](), dict[tuple, int]()
        for copy, k in sorted({(self._copy(label), k) for k, label in self.reached}):
            block = old.places[k].block
            if (copy, block) not in numbers:
                numbers[copy, block] = len(blocks)
                blocks.append((*old.blocks[block], *[len(directions) - 1] * self.is_packed))
            places.append(old.places[k]._replace(block=numbers[copy, block]))
            number = self._numbers[k, copy] = len(old.unknowns) + len(states)
            name = f"d{STATE.name_of(graph, old.unknowns[k].state)}{names.get(copy, '')}"
            states.append(
                STATE.of(
                    graph, old.index, 1 + number, False, name if graph.for_closed_forms else "s"
                )
            )
            known.setdefault(old.unknowns[k].state[1], {})[copy] = states[-1]
        larger = replace(old, directions=directions, blocks=blocks)
        triggers = [_when_met(graph, jump.trigger) for jump in old.jumps]
        changes = larger.tangents(chain, triggers, known)
        edges = [*old.starts, *old.rates, *(e for jump in old.jumps for e in jump.states)]
        found = iter(larger.tangents(chain, edges, known))
        starts, rates = ([next(found) for _ in old.unknowns] for _ in range(2))
        unknowns = [
            Unknown(state, starts[k].get(copy, ZERO), rates[k].get(copy, ZERO))
            for (k, copy), state in zip(self._numbers, states, strict=True)
        ]
        jumps = []
        rises = old.along_flow(graph, triggers)
        for jump, gaps, change, rise in zip(old.jumps, self._gaps, changes, rises, strict=True):
            delays = {copy: self._delay(own, rise) for copy, own in change.items()}
            moved = [next(found) for _ in old.unknowns]
            new = [
                graph.add([moved[k].get(copy, ZERO), chain.times(gaps[k], delays.get(copy, ZERO))])
                for k, copy in self._numbers
            ]
            for position, (k, copy) in enumerate(self._numbers):
                if copy in change and old.places[k].block and not graph.for_closed_forms:
                    new[position] = self._unless_twice(new[position], k, jump, change[copy])
            jumps.append(Jump(jump.trigger, [*jump.states, *new]))
        return replace(larger.with_more(unknowns, places), jumps=jumps)

    def _delay(self, change: Edge, rise: Edge) -> Edge:
        """A jump at the very start only counts if it moves later, so it has half its weight."""
        time, first, rate = (Term(self.graph, e) for e in (self.old.time, self.old.first, rise))
        weight = where(time.equals(first), table.HALF, 1)
        if rise == ZERO:
            return ZERO
        return where(~rate.equals(0), -(Term(self.graph, change) * (weight / rate))).edge

    def _unless_twice(self, new: Edge, unknown: int, jump: Jump, change: Edge) -> Edge:
        """Half a jump at the start has the right effect at first order only. Beyond, it is NaN."""
        old = self.old
        edges = old.time, old.unknowns[unknown].state, jump.states[unknown], change
        time, before, after, moves = (Term(self.graph, edge) for edge in edges)
        if before.edge == after.edge:
            return new
        is_twice = (
            time.equals(Term(self.graph, old.first)) & ~after.equals(before) & ~moves.equals(0)
        )
        return where(is_twice, math.nan, Term(self.graph, new)).edge

    def _plain(self, seeds: Mapping[int, Any]) -> dict[int, Any]:
        graph, known = self.graph, dict(seeds)

        def by_element(array: int) -> ElementTangents:
            def at(position: Sequence[Edge]) -> Tangents:
                same = ONE
                for pair in zip(position, self.elements[array], strict=True):
                    same = graph.both(same, graph.compare("equal", *pair))
                return {array: graph.select(same, ONE, ZERO)}

            return ElementTangents([array], at)

        return known | {array: by_element(array) for array in self.arrays}

    def _packed(self, seeds: Mapping[int, Any], direction: Edge) -> dict[int, Any]:
        graph = self.graph

        def only_at(place: Edge, value: Edge) -> Edge:
            """It is no gate, as one for each label would only slow the rates down."""
            is_there = graph.compare("equal", direction, WHOLE.of(graph, place))
            return 1, graph.node("select", (is_there, self.chain.bare(value), ZERO))

        def folded(tangents: Tangents) -> Tangents:
            terms = [only_at(self._firsts[j], t) for j, t in tangents.items() if j in self._firsts]
            return {0: graph.add(terms)} if terms else {}

        def pack(seed: Any) -> Any:
            if isinstance(seed, ElementTangents):
                return ElementTangents([0], lambda position: folded(seed.at(position)))
            return folded(seed) if isinstance(seed, dict) else seed

        def by_element(array: int) -> ElementTangents:
            def at(position: Sequence[Edge]) -> Tangents:
                flat = flattened(graph, position, self.arrays[array])
                return {0: only_at(graph.add([self._firsts[array], flat]), ONE)}

            return ElementTangents([0], at)

        known = {number: pack(seed) for number, seed in seeds.items()}
        known |= {array: by_element(array) for array in self.arrays if array in self._firsts}
        return {number: own for number, own in known.items() if own}
