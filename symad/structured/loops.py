"""The one loop: states that are updated for each value of an index, until a condition holds.

Its derivatives are loops too. Forward mode carries the tangents beside the states. Reverse mode
keeps the history of the states, and runs the adjoints backwards through it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple

import sympy

from ..algebra.edges import FALSE, ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED, Group, StructuredOp
from ..constructs.recurrences import Scan
from ..derivatives.forward import ElementTangents, Forward, Tangents
from ..derivatives.reverse import Received, Reverse
from ..lowering.bounds import Bounds
from ..lowering.buffers import Buffer
from ..lowering.integers import Int
from ..lowering.nodes import Lowering
from ..lowering.passes import range_of
from .accumulations import ACCUMULATION, axes_of, solved_at
from .arrays import LOAD
from .carried import STATE, Carrier, Key, Slot, flows, waits
from .data import LENGTH, ArrayOp
from .indices import INDEX, MOST, WHOLE
from .parts import PICK, WithParts
from .reductions import SUM
from .scatters import Scatter
from .slopes import LIKE

# Beyond the size of a round, this many nodes of adjoint are still cheaper to repeat than to store.
_MOST_REPEATED = 30


class _Form(NamedTuple):
    index: Edge  # type: ignore[assignment]
    until: Edge
    slots: list[Slot]

    @property
    def bound(self) -> list[int]:
        return [self.index[1], *(slot.state[1] for slot in self.slots)]

    @property
    def updates(self) -> list[Edge]:
        return [slot.update for slot in self.slots]

    def next_label(self, graph: Graph) -> int:
        return 1 + max(graph.nodes[slot.state[1]][2][0] for slot in self.slots)


@dataclass
class _LoopTangents:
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
        """Return the tangents of a state's final value."""
        graph, loop = self.graph, self.loop
        found = self._read(slot, lambda k: PICK.of(graph, loop, k), ROUNDS.of(graph, loop))
        return {j: tangent for j, tangent in found.items() if tangent[0]}

    def history(self, slot: int) -> ElementTangents:
        graph, loop, carrier = self.graph, self.loop, self.carrier
        return ElementTangents(
            [j for own, j in carrier.waiting if own == slot],
            lambda at: self._read(slot, lambda k: HISTORY.row(graph, loop, k, at[0]), at[0]),
        )


@dataclass
class _Lowered:
    finals: list[list[int]]
    histories: list[Buffer | None]
    rounds: Int
    count: Int  # the most rounds that it could have taken

    def __getitem__(self, slot: int) -> list[int]:
        return self.finals[slot]


class Recurrence(WithParts):
    """(index, until, *states, *starts, *updates). Its parts are the final values of the states.

    Before each round it stops if `until` holds, which may depend on the states and the index.
    """

    is_loop = True

    def of(self, graph: Graph, index: Edge, slots: Sequence[Slot], until: Edge = FALSE) -> Edge:
        columns = (edge for column in zip(*slots, strict=True) for edge in column)
        return 1, graph.node(self.name, (index, until, *columns), None, False)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        index, until, slots = self.form(args)
        return self.of(graph, index, slots, until)

    def form(self, args: Sequence[Edge]) -> _Form:
        index, until, *rest = args
        count = len(rest) // 3
        return _Form(index, until, [Slot(*rest[k::count]) for k in range(count)])

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        form = self.form(args)
        states, starts, updates = zip(*form.slots, strict=True)
        return [((), starts), (form.bound, [form.index, form.until, *states, *updates])]

    def is_part_complex(self, graph: Graph, number: int, position: int) -> bool:
        return graph.nodes[number][1][2 + position][1] in graph.complex

    def forward(self, sweep: Forward, number: int) -> _LoopTangents | None:
        graph, chain = sweep.graph, sweep.chain
        index, until, slots = form = self.form(graph.nodes[number][1])
        reads = flows(graph, index, slots)
        starts = {
            (k, j): t for k, s in enumerate(slots) for j, t in sweep.tangents(s.start).items()
        }
        driven = [
            (k, j) for k, (_, own) in enumerate(reads) for n in own for j in sweep.directions(n)
        ]
        # A conjugate turns each of a pair of Wirtinger directions into the other.
        at_start, driven = (
            [(k, d) for k, j in keys for d in (j, ~j)[: 1 + sweep.is_wirtinger]]
            for keys in (starts, driven)
        )
        waiting = waits(at_start, driven, _reached(reads))
        if not waiting:
            return None
        updates = [slot.update for slot in slots]
        body = graph.reach(updates, ends=set(graph.needs(number)))
        outside = {n: sweep.known[n] for n in graph.needs(number) if n in sweep.known}

        def step(tangents: dict[Key, Edge]) -> dict[Key, Edge]:
            known: dict[int, Any] = dict(outside)
            for (k, j), tangent in tangents.items():
                known.setdefault(slots[k].state[1], {})[j] = tangent
            inner = Forward(chain, known, sweep.is_wirtinger)
            inner.run(body, [*updates, *(slot.state for slot in slots)])
            found = {(k, j): t for k, e in enumerate(updates) for j, t in inner.tangents(e).items()}
            return {key: tangent for key, tangent in found.items() if key in waiting}

        def describe(key: Key) -> tuple[bool, str]:
            state, names = slots[key[0]].state, graph.direction_names
            by = f"_d{names[key[1]]}" if 0 <= key[1] < len(names) else ""
            return sweep.is_wirtinger or state[
                1
            ] in graph.complex, f"d{STATE.name_of(graph, state)}{by}"

        carrier = Carrier(chain, index, form.next_label(graph), waiting, starts, describe, step)
        loop = self.of(graph, index, slots + carrier.slots, until)
        return _LoopTangents(graph, loop, len(slots), carrier)

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        _Backwards(sweep, number, received).send()

    def faults(self, bounds: Bounds, number: int, found: list[Edge]) -> list[Edge]:
        """A fault in any round is carried to the end, as one more state."""
        graph, faulty = bounds.graph, self.form(found)
        index, until, slots = form = self.form(graph.nodes[number][1])
        each_round = faulty.until
        for slot in faulty.slots:
            each_round = graph.either(each_round, slot.update)
        found = [faulty.index, *(slot.start for slot in faulty.slots)]
        if each_round == FALSE:
            return found
        seen = STATE.of(graph, index, form.next_label(graph), False)
        watch = Slot(seen, ZERO, graph.select(each_round, ONE, seen))
        watched = self.of(graph, index, [*slots, watch], until)
        return [*found, graph.compare("less", ZERO, PICK.of(graph, watched, len(slots)))]

    def write(self, writer: Any, number: int, *more: tuple[sympy.Expr, ...]) -> Any:
        """`more` are further slots, written already."""
        index, until, slots = self.form(writer.nodes[number][1])
        states, starts, updates = zip(*(map(writer.edge, s) for s in slots), *more, strict=True)
        return Scan.of(
            [writer.edge(index), *states],
            [writer.condition(until), *updates],
            [*map(writer.edge, writer.nodes[index[1]][1]), *starts],
            [len(states)] * (len(states) > 1),
        )

    def write_part(self, whole: Any, position: int, row: Any = None) -> Any:
        subscripts = (whole.shape[0] - 1 if row is None else row, position)[: len(whole.shape)]
        is_named = isinstance(whole, sympy.IndexedBase)
        return whole[subscripts] if is_named else whole.element(subscripts)

    def lower_together(self, lowering: Lowering, numbers: Sequence[int]) -> None:
        """Loops run as one where they agree about the states that they share."""
        graph, wanted = lowering.graph, lowering.wanted
        groups: list[tuple[_Form, dict[Edge, Slot], list[int]]] = []
        for number in numbers:
            form = self.form(graph.nodes[number][1])
            alike = [
                (head, slots, members)
                for head, slots, members in groups
                if head[:2] == form[:2] and all(slots.get(s.state, s) == s for s in form.slots)
            ]
            if not alike:
                groups.append((form, {}, []))
            _, slots, members = (alike or groups)[-1]
            slots.update({slot.state: slot for slot in form.slots})
            members.append(number)
        for (index, until, _), slots, members in groups:
            states = {
                n: [slot.state for slot in self.form(graph.nodes[n][1]).slots] for n in members
            }
            kept = {
                state
                for n in members
                for k, state in enumerate(states[n])
                if graph.numbers.get((HISTORY.name, ((1, n),), k)) in wanted
            }
            finals, histories, rounds = _run(lowering, _Form(index, until, [*slots.values()]), kept)
            for n, own in states.items():
                lowering.objects[n] = _Lowered(
                    [finals[s] for s in own],
                    [histories.get(s) for s in own],
                    rounds,
                    range_of(lowering, index)[1],
                )


def _reached(reads: Sequence[tuple[list[int], list[int]]]) -> list[list[int]]:
    """Return the slots whose update reads each slot."""
    found: list[list[int]] = [[] for _ in reads]
    for k, (slots, _) in enumerate(reads):
        for slot in slots:
            found[slot].append(k)
    return found


def _run(
    lowering: Lowering, form: _Form, kept: set[Edge]
) -> tuple[dict[Edge, list[int]], dict[Edge, Buffer], Int]:
    """Write a loop. Return each state's final value, those histories, and the rounds it took."""
    graph, program, (index, until, slots) = lowering.graph, lowering.program, form
    first, count = range_of(lowering, index)
    sizes = {slot.state: 1 + (slot.state[1] in graph.complex) for slot in slots}
    # Not from `count`, which is 0 for limits too far apart: those must fail for lack of memory.
    rows = (lowering.integer(graph.nodes[index[1]][1][1]) - first + 1).at_least(0) + 1
    histories = {s: Buffer.allocate(program, [rows], sizes[s]) for s in sizes if s in kept}

    def by_state(registers: Sequence[int]) -> dict[Edge, list[int]]:
        rest = iter(registers)
        return {state: [next(rest) for _ in range(size)] for state, size in sizes.items()}

    def column(edges: Sequence[Edge]) -> list[int]:
        pairs = zip(edges, sizes.values(), strict=True)
        return [part for edge, size in pairs for part in lowering.parts(edge, size == 2)]

    def record(row: Int, values: dict[Edge, list[int]]) -> None:
        for state, history in histories.items():
            history.write([row], values[state])

    _, starts, updates = zip(*slots, strict=True)
    inside, _ = graph.split(form.bound, [index, until, *sizes, *updates])
    counter = program.emit("int", 0)
    with program.loop(count.register, [*column(starts), counter]) as loop, lowering.local(inside):
        done, values = Int(program, loop.index), by_state(loop.carried)
        lowering.define_integer(index[1], first + done)
        for state, parts in values.items():
            lowering.define(state[1], parts)
        if until != FALSE:
            lowering.block([until], form.bound)
            program.stop_if(loop, lowering.condition(until))
        record(done, values)
        lowering.block(updates, form.bound, done=graph.split(form.bound, [until])[0])
        loop.updates = [*column(updates), (done + 1).register]
    rounds = count if until == FALSE else Int(program, loop.finals[-1])
    record(rounds, finals := by_state(loop.finals))
    if until != FALSE:
        histories = {s: replace(history, lengths=[rounds + 1]) for s, history in histories.items()}
    return finals, histories, rounds


class _Backwards:
    """The transpose of a loop.

    A second loop carries the states' adjoints from the last round to the first. What the rounds
    send to anything else is then an ordinary sum over both histories, which has lanes and threads.
    """

    def __init__(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        self.sweep, self.graph, self.loop = sweep, sweep.graph, (1, number)
        graph, self.form = sweep.graph, LOOP.form(sweep.graph.nodes[number][1])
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
        active = {k for k, _ in waits(moved, (), _reached(reads))}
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
        back = LOOP.of(graph, self.index, carrier.slots)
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


class History(ArrayOp):
    """(loop,): an array of the values of the slot in its data, after 0, 1, ... rounds.

    It ends with the last round that the loop took.
    """

    is_written_in_place = True

    def of(self, graph: Graph, loop: Edge, slot: int) -> Edge:
        return 1, graph.node(self.name, (loop,), slot, LOOP.is_part_complex(graph, loop[1], slot))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], data)

    def row(self, graph: Graph, loop: Edge, slot: int, rounds: Edge) -> Edge:
        return LOAD.of(graph, self.of(graph, loop, slot), [rounds])

    def rows(self, graph: Graph, loop: Edge) -> Edge:
        """Return how many rows there are if the loop does not stop early."""
        count = INDEX.count(graph, graph.nodes[loop[1]][1][0])
        return graph.add([MOST.as_length(graph, count), ONE])

    def repeating(self, graph: Graph, loop: Edge, slot: int, row: Edge) -> Edge:
        """Return one of that many rows. Those after an early stop repeat the last."""
        return self.row(graph, loop, slot, HELD.of(graph, loop, row))

    def lengths(self, graph: Graph, number: int) -> Sequence[Edge]:
        return [WHOLE.of(graph, graph.add([ROUNDS.of(graph, graph.nodes[number][1][0]), ONE]))]

    def called(self, graph: Graph, number: int) -> str:
        state = LOOP.form(graph.nodes[graph.nodes[number][1][0][1]][1]).slots[0].state
        return f"the scan of {STATE.name_of(graph, state)}"

    def write(self, writer: Any, number: int) -> Any:
        return sympy.S.Zero  # Only its elements are ever written.

    def write_element(self, writer: Any, number: int, subscripts: Sequence[sympy.Expr]) -> Any:
        _, (loop,), slot = writer.nodes[number]
        return LOOP.write_part(writer.edge(loop), slot, *subscripts)

    def forward(self, sweep: Forward, number: int) -> ElementTangents | None:
        _, ((_, loop),), slot = sweep.graph.nodes[number]
        tangents = sweep.known[loop].history(slot)
        return tangents if tangents.directions else None

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        graph, (_, (loop,), slot) = sweep.graph, sweep.graph.nodes[number]
        # A closed form reads the rows after an early stop as if they were there.
        is_held = graph.for_closed_forms and graph.nodes[loop[1]][1][1] != FALSE
        for row, scatters in received.items():
            for scatter in scatters:
                if is_held:
                    last = MOST.least(graph, scatter.position[0], ROUNDS.of(graph, loop))
                    scatter = replace(scatter, position=(last,))
                sweep.send(loop[1], row, (slot, scatter))

    def lower(self, lowering: Lowering, number: int) -> None:
        _, ((_, loop),), slot = lowering.graph.nodes[number]
        lowering.objects[number] = lowering.objects[loop].histories[slot]


class Rounds(StructuredOp):
    """(loop,): how many rounds it took."""

    is_inert = is_integer = True

    def of(self, graph: Graph, loop: Edge) -> Edge:
        index, until, *_ = graph.nodes[loop[1]][1]
        if until == FALSE:
            return MOST.as_length(graph, INDEX.count(graph, index))
        return 1, graph.node(self.name, (loop,), None, False)

    def bounds(self, graph: Graph, number: int) -> tuple[Sequence[Edge], Sequence[Edge]]:
        return [ZERO], ()

    def write(self, writer: Any, number: int) -> Any:
        ((_, loop),) = writer.nodes[number][1]
        count = writer.bound_symbol(sympy.Symbol("rounds"), number)
        counted = LOOP.write(writer, loop, (count, sympy.S.Zero, count + 1))
        return LOOP.write_part(counted, len(counted.states) - 1)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0])

    def lower(self, lowering: Lowering, number: int) -> None:
        ((_, loop),) = lowering.graph.nodes[number][1]
        lowering.define_integer(number, lowering.objects[loop].rounds)


class Held(StructuredOp):
    """(loop, row): how far a row of a scan lies past the loop's early stop.

    `of` gives the row less that, which is its place in the history. One out of range stays so.
    """

    is_inert = is_integer = is_written_in_place = True

    def of(self, graph: Graph, loop: Edge, row: Edge) -> Edge:
        if graph.nodes[loop[1]][1][1] == FALSE or graph.for_closed_forms:
            return row
        # A row that is NaN or a fraction must still reach the load that checks it.
        row = WHOLE.of(graph, row)
        return graph.add([row, (-1, graph.node(self.name, (loop, row), None, False))])

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return graph.add([args[1], negate(self.of(graph, *args))])

    def lower(self, lowering: Lowering, number: int) -> None:
        (_, loop), row = lowering.graph.nodes[number][1]
        own, at = lowering.objects[loop], lowering.integer(row)
        lowering.define_integer(number, (at.at_most(own.count) - own.rounds).at_least(0))


HELD = Held("held")
LOOP, HISTORY, ROUNDS = Recurrence("loop"), History("history"), Rounds("rounds")
