"""Reverse mode through a loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce

from ...algebra.edges import ZERO, Edge, negate
from ...algebra.graph import Graph
from ...algebra.structure import STRUCTURED
from ...derivatives.reverse import Received, Reverse
from ..accumulations import ACCUMULATION, axes_of, solved_at
from ..carried import STATE, Carrier, Key, flows, waits
from ..data import LENGTH
from ..indices import INDEX, MOST
from ..parts import PICK
from ..reductions import SUM
from ..scatters import Scatter
from ..slopes import LIKE
from .form import form_of, make_loop, reached
from .histories import HISTORY, ROUNDS

# Beyond the size of a round, this many nodes of adjoint are still cheaper to repeat than to store.
_MOST_REPEATED = 30


class Backwards:
    """The transpose of a loop.

    A second loop carries the states' adjoints from the last round to the first. What the rounds
    send to anything else is then an ordinary sum over both histories, which has lanes and threads.
    """

    def __init__(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        self.sweep, self.graph, self.loop = sweep, sweep.graph, (1, number)
        graph, self.form = sweep.graph, form_of(sweep.graph, number)
        self.first = graph.nodes[self.form.index[1]][1][0]
        self.finals: dict[Key, list[Edge]] = {}
        scatters: dict[Key, list[Scatter]] = {}
        for row, pairs in received.items():
            for slot, item in pairs:
                (scatters if isinstance(item, Scatter) else self.finals).setdefault(
                    (slot, row), []
                ).append(item)
        self.rounds = self._rounds_that_matter([s for own in scatters.values() for s in own])
        self.index = INDEX.of(graph, ZERO, graph.add([self.rounds, (-1, 0)]), graph.new_level())
        # The adjoint of each row of a state's history.
        self.rows = {key: self._row_adjoints(own) for key, own in scatters.items()}
        self.left: Received = {}

    def _rounds_that_matter(self, scatters: Sequence[Scatter]) -> Edge:
        """Rounds after the last row in use are left out, so that their NaN cannot spread."""
        graph = self.graph
        rounds = MOST.plain(graph, ROUNDS.of(graph, self.loop))
        if (
            self.finals
            or graph.for_closed_forms
            or any(axes_of(graph, s) is None for s in scatters)
        ):
            return rounds
        tops = [
            graph.substitute(s.position, {n: graph.nodes[n][1][1] for _, n in s.loops})[0]
            for s in scatters
        ]
        top = MOST.least(graph, reduce(partial(MOST.of, graph), tops), rounds)
        # The loop's own index may be in use outside it too, and the two must not be confused.
        return top if graph.scope(top[1]).isdisjoint(self.form.bound) else rounds

    def _row_adjoints(self, scatters: Sequence[Scatter]) -> Callable[[Sequence[Edge]], Edge]:
        """Cheap terms are worked out as the loop reaches them, which saves an array."""
        graph, chain = self.graph, self.sweep.chain
        allowed = _MOST_REPEATED + len(graph.split(self.form.bound, self.form.updates)[0])
        for scatter in scatters:
            inside = graph.split([n for _, n in scatter.loops], [scatter.value])[0]
            ops = [graph.nodes[n][0] for n in inside if scatter.loops]
            allowed -= len(ops)
            is_nested = any(op in STRUCTURED and STRUCTURED[op].is_loop for op in ops)
            if allowed < 0 or is_nested or axes_of(graph, scatter) is None:
                lengths = [LENGTH.of(graph, HISTORY.of(graph, self.loop, 0), 0)]
                return ACCUMULATION.gated(chain, lengths, scatters, is_covered=True)

        def at(position: Sequence[Edge]) -> Edge:
            terms = filter(None, (solved_at(graph, scatter, position) for scatter in scatters))
            total = chain.total([graph.select(holds, value, ZERO) for holds, value in terms])
            # A gate that only tells the range is not worth a flag in every round.
            is_gated = any(chain.flag(scatter.value) for scatter in scatters)
            return (
                total if is_gated or total[1] not in graph.gates else LIKE.of(graph, total, total)
            )

        return at

    def _mirrored(self, done: Edge) -> Edge:
        """Return the round of one loop that goes with a round of the other."""
        return self.graph.add([self.rounds, (-1, 0), negate(done)])

    def _at(self, done: Edge) -> dict[int, Edge]:
        """Return the index and the states after this many rounds."""
        graph, (index, _, slots) = self.graph, self.form
        states = {s.state[1]: HISTORY.row(graph, self.loop, k, done) for k, s in enumerate(slots)}
        return {index[1]: graph.add([self.first, done]), **states}

    def _step(self, adjoints: dict[Key, Edge]) -> dict[Key, Edge]:
        sweep, slots, done = self.sweep, self.form.slots, self._mirrored(self.index)
        starts = [(slots[k].update, row, adjoint) for (k, row), adjoint in adjoints.items()]
        self.left = sweep.within(self.form.bound, starts)
        sent = {
            (k, row): adjoint
            for k, (_, state) in enumerate(slot.state for slot in slots)
            for row, adjoint in sweep.adjoints(state, self.left.pop(state, {})).items()
            if (k, row) in adjoints
        }
        moved = self.graph.substitute([*sent.values()], self._at(done))
        terms = {key: [edge] for key, edge in zip(sent, moved, strict=True)}
        # These come from outside the loop, where its index may be in use for another purpose.
        for key in adjoints.keys() & self.rows.keys():
            terms.setdefault(key, []).append(self.rows[key]([done]))
        return sweep.chain.totals(terms)

    def send(self) -> None:
        sweep, graph, (index, _, slots) = self.sweep, self.graph, self.form
        reads = flows(graph, index, slots)
        moved = [
            (k, 0)
            for k, slot in enumerate(slots)
            if not sweep.active.isdisjoint([slot.start[1], *reads[k][1]])
        ]
        active = {k for k, _ in waits(moved, (), reached(reads))}
        for key, read in self.rows.items():
            self.finals.setdefault(key, []).append(read([self.rounds]))
        starts = sweep.chain.totals(
            {key: own for key, own in self.finals.items() if key[0] in active}
        )
        driven = [key for key in self.rows if key[0] in active]
        waiting = waits(starts, driven, [active.intersection(own) for own, _ in reads])
        if not waiting:
            return

        def describe(key: Key) -> tuple[bool, str]:
            state = slots[key[0]].state
            return state[1] in graph.complex, f"{STATE.name_of(graph, state)}_bar"

        carrier = Carrier(sweep.chain, self.index, 0, waiting, starts, describe, self._step)
        back = make_loop(graph, self.index, carrier.slots)
        for k, row in waiting:
            adjoint = carrier.read((k, row), lambda slot: PICK.of(graph, back, slot), self.rounds)
            sweep.send_along(slots[k].start, row, adjoint)
        # Without a stop, the sum is over the loop's own index, and can share a pass with others.
        if self.rounds != INDEX.count(graph, index) or index[1] in sweep.enclosing:
            last = graph.add([self.first, self.rounds, (-1, 0)])
            index = INDEX.of(graph, self.first, last, graph.new_level())
        done = graph.add([index, negate(self.first)])
        later = self._mirrored(done)
        known = {
            s.state[1]: HISTORY.row(graph, back, k, later) for k, s in enumerate(carrier.slots)
        }
        known |= self._at(done) | {self.index[1]: later, self.form.index[1]: index}
        for sent in SUM.leaving(sweep, [index], substituted(graph, self.left, known)):
            sweep.send(*sent)


def substituted(graph: Graph, left: Received, known: Mapping[int, Edge]) -> Received:
    items = [item for rows in left.values() for own in rows.values() for item in own]
    edges = [
        edge for item in items for edge in (item.edges if isinstance(item, Scatter) else [item])
    ]
    new = iter(graph.substitute(edges, known))
    return {
        number: {
            row: [item.with_edges(new) if isinstance(item, Scatter) else next(new) for item in own]
            for row, own in rows.items()
        }
        for number, rows in left.items()
    }
