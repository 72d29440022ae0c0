"""The op of a loop. It is lowered to the loop of a program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...algebra.edges import FALSE, ONE, ZERO, Edge
from ...algebra.graph import Graph
from ...algebra.structure import Group
from ...derivatives.forward import ElementTangents, Forward
from ...derivatives.reverse import Reverse
from ...lowering.bounds import Bounds
from ...lowering.buffers import Buffer
from ...lowering.integers import Int
from ...lowering.nodes import Lowering
from ...lowering.passes import range_of
from ..carried import STATE, Slot, inputs_of
from ..parts import PICK, WithParts
from .backwards import Backwards
from .form import NAME, Form, as_scan, make_loop, parsed, state_in
from .histories import HISTORY
from .modes import send_by_forward_mode
from .tangents import LoopForward, LoopTangents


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
        return make_loop(graph, index, slots, until)

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        index, until, slots = self.form(args)
        return self.of(graph, index, slots, until)

    def form(self, args: Sequence[Edge]) -> Form:
        return parsed(args)

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        form = self.form(args)
        states, starts, updates = zip(*form.slots, strict=True)
        return [((), starts), (form.bound, [form.index, form.until, *states, *updates])]

    def is_part_complex(self, graph: Graph, number: int, position: int) -> bool:
        return graph.nodes[number][1][2 + position][1] in graph.complex

    def forward(self, sweep: Forward, number: int) -> LoopTangents | None:
        graph, known = sweep.graph, dict[int, Any]()
        for n in inputs_of(graph, graph.needs(number)):
            if isinstance(own := sweep.known.get(n), ElementTangents):
                known[n] = own._replace(directions=sweep.directions(n))
            elif own:
                known[n] = sweep.tangents((1, n)) if isinstance(own, dict) else own
        mode = LoopForward(sweep.chain, number, known, sweep.is_wirtinger)
        slots = range(len(mode.form.slots))
        has_history = any((HISTORY.name, ((1, number),), k) in graph.numbers for k in slots)
        return mode.tangents(has_history) if mode.waiting else None

    def transpose(self, sweep: Reverse, number: int, received: Mapping[int, list]) -> None:
        if not send_by_forward_mode(sweep, number, received):
            Backwards(sweep, number, received).send()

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

    def write(self, writer: Any, number: int) -> Any:
        return as_scan(writer, number)

    def write_part(self, whole: Any, position: int) -> Any:
        return state_in(whole, position)

    def lower_together(self, lowering: Lowering, numbers: Sequence[int]) -> None:
        """Loops run as one where they agree about the states that they share."""
        graph, wanted = lowering.graph, lowering.wanted
        groups: list[tuple[Form, dict[Edge, Slot], list[int]]] = []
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
            finals, histories, rounds = _run(lowering, Form(index, until, [*slots.values()]), kept)
            for n, own in states.items():
                lowering.objects[n] = _Lowered(
                    [finals[s] for s in own],
                    [histories.get(s) for s in own],
                    rounds,
                    range_of(lowering, index)[1],
                )


def _run(
    lowering: Lowering, form: Form, kept: set[Edge]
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


LOOP = Recurrence(NAME)
