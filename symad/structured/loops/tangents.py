"""Forward mode through a loop: a state for each direction, or the directions on SIMD lanes."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Any, Protocol

from ...algebra.edges import FALSE, ZERO, Edge
from ...algebra.graph import Graph
from ...caching import cached_property
from ...derivatives.chain import Chain
from ...derivatives.forward import ElementTangents, Forward, Tangents
from ...derivatives.partials import is_inert
from ..accumulations import ACCUMULATION, indices_over
from ..arrays import LOAD
from ..carried import STATE, Carrier, Key, flows, waits
from ..parts import PICK
from ..scatters import Scatter
from ..slopes import LIKE
from .form import form_of, make_loop, reached
from .histories import HISTORY, ROUNDS

_LANES, _FEWEST_ON_LANES = 8, 3
# Where these have a finite value they have finite partials, so a tangent of zero stays zero.
_TAME = frozenset(
    [
        "add",
        "mul",
        "select",
        "abs",
        "max",
        "min",
        "exp",
        "expm1",
        "log",
        "log1p",
        "sin",
        "cos",
        "tan",
        "sinh",
        "cosh",
        "tanh",
        "sech",
        "atan",
        "erf",
        "erfc",
        "logistic",
        "softplus",
        "logcosh",
        "load",
        "solve",
        "pick",
        "sum",
        "like",
        "require",
        "spline",
    ]
)


class LoopForward:
    """`known` has the tangents of what the loop reads from outside."""

    def __init__(
        self, chain: Chain, number: int, known: Mapping[int, Any], is_wirtinger: bool = False
    ) -> None:
        self.chain, self.graph, self.number = chain, chain.graph, number
        self.known, self.is_wirtinger = known, is_wirtinger
        index, _, slots = self.form = form_of(self.graph, number)
        outside, reads = Forward(chain, dict(known), is_wirtinger), flows(self.graph, index, slots)
        self.starts = {
            (k, j): t
            for k, slot in enumerate(slots)
            for j, t in outside.tangents(slot.start).items()
        }
        driven = [
            (k, j) for k, (_, own) in enumerate(reads) for n in own for j in outside.directions(n)
        ]
        # A conjugate turns each of a pair of Wirtinger directions into the other.
        at_start, driven = (
            [(k, d) for k, j in keys for d in (j, ~j)[: 1 + is_wirtinger]]
            for keys in (self.starts, driven)
        )
        self.waiting = waits(at_start, driven, reached(reads))
        self.directions = sorted({j for _, j in self.waiting})
        self.body = self.graph.reach(self.form.updates, ends=set(self.graph.needs(number)))
        self._masks = self._spread(outside)

    def _spread(self, outside: Forward) -> dict[int, int]:
        """Return the directions that reach each node of the body, as bits."""
        bits = {j: 1 << k for k, j in enumerate(self.directions)}
        masks = {n: sum(bits.get(j, 0) for j in outside.directions(n)) for n in self.known}
        for k, j in self.waiting:
            state = self.form.slots[k].state[1]
            masks[state] = masks.get(state, 0) | bits[j]
        found = {}
        for number in self.body:
            op, args, _ = self.graph.nodes[number]
            mask = 0 if is_inert(op) else reduce(or_, (masks.get(n, 0) for _, n in args), 0)
            if mask:
                masks[number] = found[number] = mask
        return found

    # The work of a round is counted in multiplications, as reverse mode's is in `modes`.

    @property
    def size(self) -> int:
        """The work of one direction through every node that any direction reaches."""
        return sum(len(self.graph.nodes[number][1]) for number in self._masks)

    def _work_apart(self, has_history: bool) -> float:
        nodes = self.graph.nodes
        work = sum(len(nodes[n][1]) * mask.bit_count() for n, mask in self._masks.items())
        return work + len(self.waiting) * (1 + 2 * has_history)

    def _work_on_lanes(self, has_history: bool) -> float:
        graph, count = self.graph, len(self.directions)
        if (
            count < _FEWEST_ON_LANES
            or graph.for_closed_forms
            or graph.scope(self.number)  # The lanes are likely to be taken.
            or any(isinstance(own, ElementTangents) for own in self.known.values())
            or self.is_wirtinger
            or not graph.complex.isdisjoint([*self.body, *self.known, *self.form.bound])
            or (has_history and self.form.until != FALSE)
        ):
            return math.inf
        # Each further vector of directions repeats the states' own arithmetic.
        vectors = math.ceil(count / _LANES)
        each = self.size * (1.3 if self.is_tame else 2.6)
        return vectors * each + (vectors - 1) * self.size / 2 + 4 * len(self.waiting) * has_history

    @cached_property
    def is_tame(self) -> bool:
        return all(self.graph.nodes[number][0] in _TAME for number in self._masks)

    def work(self, has_history: bool) -> float:
        return min(self._work_apart(has_history), self._work_on_lanes(has_history))

    def tangents(self, has_history: bool) -> LoopTangents:
        if self._work_on_lanes(has_history) < self._work_apart(has_history):
            return _OnLanes(self)
        return self.apart()

    def apart(self) -> _Apart:
        graph, (index, until, slots), updates = self.graph, self.form, self.form.updates

        def step(tangents: dict[Key, Edge]) -> dict[Key, Edge]:
            known = dict(self.known)
            for (k, j), tangent in tangents.items():
                known.setdefault(slots[k].state[1], {})[j] = tangent
            inner = Forward(self.chain, known, self.is_wirtinger)
            inner.run(self.body, [*updates, *(slot.state for slot in slots)])
            found = {(k, j): t for k, e in enumerate(updates) for j, t in inner.tangents(e).items()}
            return {key: tangent for key, tangent in found.items() if key in self.waiting}

        def describe(key: Key) -> tuple[bool, str]:
            state, names = slots[key[0]].state, graph.direction_names
            by = f"_d{names[key[1]]}" if 0 <= key[1] < len(names) else ""
            name = f"d{STATE.name_of(graph, state)}{by}"
            return self.is_wirtinger or state[1] in graph.complex, name

        label = self.form.next_label(graph)
        carrier = Carrier(self.chain, index, label, self.waiting, self.starts, describe, step)
        return _Apart(
            graph, make_loop(graph, index, slots + carrier.slots, until), len(slots), carrier
        )


class LoopTangents(Protocol):
    def __getitem__(self, slot: int) -> Tangents:
        """Return the tangents of a state's final value."""

    def history(self, slot: int) -> ElementTangents: ...


@dataclass
class _Apart:
    """A loop with its tangents beside its states."""

    graph: Graph
    loop: Edge
    own_slots: int
    carrier: Carrier

    def _read(self, slot: int, value: Callable[[int], Edge], rounds: Edge) -> Tangents:
        return {
            j: self.carrier.read((slot, j), lambda k: value(self.own_slots + k), rounds)
            for own, j in self.carrier.waiting
            if own == slot
        }

    def __getitem__(self, slot: int) -> Tangents:
        graph, loop = self.graph, self.loop
        found = self._read(slot, lambda k: PICK.of(graph, loop, k), ROUNDS.of(graph, loop))
        return {j: tangent for j, tangent in found.items() if tangent[0]}

    def history(self, slot: int) -> ElementTangents:
        graph, loop, carrier = self.graph, self.loop, self.carrier
        return ElementTangents(
            [j for own, j in carrier.waiting if own == slot],
            lambda at: self._read(slot, lambda k: HISTORY.row(graph, loop, k, at[0]), at[0]),
        )


class _OnLanes:
    """The loop for one direction, inside an array over the directions.

    The states do not depend on that array's index, so a kernel keeps them as scalars.
    """

    def __init__(self, whole: LoopForward) -> None:
        graph, chain, self.whole = whole.graph, whole.chain, whole
        self.lanes = {j: (k, 0) for k, j in enumerate(whole.directions)}
        (self.index,) = indices_over(graph, [(len(self.lanes), 0)])

        def in_lane(tangents: Tangents) -> Tangents:
            own = {self.lanes[j]: tangent for j, tangent in tangents.items() if j in self.lanes}
            gates = (graph.compare("equal", self.index, lane) for lane in own)
            total = chain.total([*map(graph.select, gates, own.values(), [ZERO] * len(own)), ZERO])
            is_plain = whole.is_tame and not any(map(chain.flag, own.values()))
            return {0: LIKE.of(graph, total, total) if is_plain else total} if own else {}

        known = {
            n: in_lane(own) if isinstance(own, dict) else own for n, own in whole.known.items()
        }
        self.inner = LoopForward(chain, whole.number, {n: t for n, t in known.items() if t}).apart()
        # Where a kernel has this loop, it can take the final states from it too.
        for k in range(len(whole.form.slots)):
            finals = ACCUMULATION.tabulated(
                graph, [self.index], [PICK.of(graph, self.inner.loop, k)]
            )
            twin = self.inner.loop[1], LOAD.of(graph, finals, [ZERO])
            graph.twins[PICK.of(graph, (1, whole.number), k)[1]] = twin

    def _reader(self, lengths: Sequence[Edge], row: Sequence[Edge], tangents: Tangents) -> Callable:
        scatters = [Scatter((self.index, *row), (*row, self.index), t) for t in tangents.values()]
        return ACCUMULATION.gated(self.whole.chain, [*lengths, (len(self.lanes), 0)], scatters)

    def _directions(self, slot: int) -> list[int]:
        return [j for own, j in self.whole.waiting if own == slot]

    def __getitem__(self, slot: int) -> Tangents:
        read = self._reader([], [], self.inner[slot])
        return {j: t for j in self._directions(slot) if (t := read([self.lanes[j]]))[0]}

    def history(self, slot: int) -> ElementTangents:
        graph, directions = self.whole.graph, self._directions(slot)
        lengths = [HISTORY.rows(graph, self.inner.loop)]
        row = indices_over(graph, lengths)
        read = self._reader(lengths, row, self.inner.history(slot).at(row))
        return ElementTangents(
            directions, lambda at: {j: read([*at, self.lanes[j]]) for j in directions}
        )
