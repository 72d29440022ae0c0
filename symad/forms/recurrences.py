"""Leave one short recurrence where differentiating made several.

Each derivative repeats the states of the loop before it, and a second one repeats the first.
"""

from collections.abc import Sequence
from typing import Any

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..structured.carried import Slot
from ..structured.loops import HISTORY, LOOP, ROUNDS
from ..structured.parts import PICK

_READERS: dict[str, Any] = {PICK.name: PICK, HISTORY.name: HISTORY}


def with_loops_merged(graph: Graph, edges: Sequence[Edge]) -> list[Edge]:
    """A loop is done once those that it is made of have their final form."""
    if LOOP.name not in graph.ops:
        return list(edges)
    done: set[int] = set()
    while loops := [
        n for n in graph.reach(edges) if graph.nodes[n][0] == LOOP.name and n not in done
    ]:
        head = graph.nodes[loops[0]][1][:2]
        first = set(LOOP.form(graph.nodes[loops[0]][1]).slots)
        alike = [n for n in loops if graph.nodes[n][1][:2] == head]
        family = [n for n in alike if first <= set(LOOP.form(graph.nodes[n][1]).slots)]
        whole = max(family, key=lambda n: len(graph.nodes[n][1]))
        slots = LOOP.form(graph.nodes[whole][1]).slots
        members = [n for n in family if set(LOOP.form(graph.nodes[n][1]).slots) <= set(slots)]
        loop, edges = _merged(graph, edges, members, whole)
        done.add(loop[1])
    return list(edges)


def _merged(
    graph: Graph, edges: Sequence[Edge], members: Sequence[int], whole: int
) -> tuple[Edge, list[Edge]]:
    """Make all that read the members read one loop, which has just the states that they need."""
    index, until, slots = LOOP.form(graph.nodes[whole][1])
    same = _equal_states(graph, slots)
    until, *updates = graph.substitute([until, *(slot.update for slot in slots)], same)
    by_state = {s.state: s._replace(update=u) for s, u in zip(slots, updates, strict=True)}
    readers = {
        number: graph.moved(LOOP.form(graph.nodes[args[0][1]][1]).slots[slot or 0].state, same)
        for number in graph.reach(edges)
        for op, args, slot in [graph.nodes[number]]
        if op in (*_READERS, ROUNDS.name) and args[0][1] in members
    }
    needed = list(dict.fromkeys([*readers.values(), *((1, n) for n in graph.scope(until[1]))]))
    for state in needed:
        if state in by_state:
            needed += {(1, n) for n in graph.scope(by_state[state].update[1])}.difference(needed)
    kept = [state for state in by_state if state in needed]
    loop = LOOP.of(graph, index, [by_state[state] for state in kept], until)
    new = {
        number: _READERS[op].of(graph, loop, kept.index(state))
        if op in _READERS
        else ROUNDS.of(graph, loop)
        for number, state in readers.items()
        for op in graph.nodes[number][:1]
    }
    return loop, graph.substitute(edges, new)


def _equal_states(graph: Graph, slots: Sequence[Slot]) -> dict[int, Edge]:
    """Return the states that always equal an earlier one, by trying those that start alike."""
    kinds: Sequence[object] = [(slot.start, slot.state[1] in graph.complex) for slot in slots]
    while True:
        firsts = [kinds.index(kind) for kind in kinds]
        same = {s.state[1]: slots[k].state for s, k in zip(slots, firsts, strict=True)}
        same = {number: state for number, state in same.items() if number != state[1]}
        updates = graph.substitute([slot.update for slot in slots], same)
        kinds = list(zip(firsts, updates, strict=True))
        if len(set(kinds)) == len(set(firsts)):
            return same
