"""The states of a loop, and the further states that carry their derivatives."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy

from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED, StructuredOp
from ..derivatives.chain import Chain
from ..derivatives.partials import is_inert

# The slot of a state, and a direction or a row.
Key = tuple[int, int]


class State(StructuredOp):
    """(index,): a value that a loop carries.

    Its data is a label, whether it is complex, and the symbol or name that closed forms show.
    """

    is_bound = is_inert = is_written_in_place = True

    def of(self, graph: Graph, index: Edge, label: int, is_complex: bool, name: Any = "s") -> Edge:
        data = label, is_complex, name
        graph.states.add(number := graph.node(self.name, (index,), data, is_complex))
        return 1, number

    def name_of(self, graph: Graph, state: Edge) -> str:
        name = graph.nodes[state[1]][2][2]
        return getattr(name, "name", name)

    def write(self, writer: Any, number: int) -> Any:
        _, ((_, index),), (label, is_complex, name) = writer.nodes[number]
        symbol = name if isinstance(name, sympy.Symbol) else sympy.Symbol(name)
        symbol = sympy.Symbol(symbol.name, complex=True) if is_complex else symbol
        return writer.bound_symbol(symbol, (writer.nodes[index][2], label))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0], *data)


STATE = State("state")


class Slot(NamedTuple):
    """`state` is `start` in the first round, and then what `update` was in the round before."""

    state: Edge
    start: Edge
    update: Edge


def is_seen_through(graph: Graph, number: int) -> bool:
    op = graph.nodes[number][0]
    return op in STRUCTURED and STRUCTURED[op].is_seen_through


def inputs_of(graph: Graph, numbers: Sequence[int]) -> list[int]:
    """Return some nodes, with the operands of those whose users look straight at them."""
    inner = (m for n in numbers if is_seen_through(graph, n) for m in graph.needs(n))
    return list(dict.fromkeys([*numbers, *inner]))


def flows(graph: Graph, index: Edge, slots: Sequence[Slot]) -> list[tuple[list[int], list[int]]]:
    """Return, for each slot, the slots and the outside nodes that its update may vary with."""
    states = [slot.state[1] for slot in slots]
    inside, outside = graph.split([index[1], *states], [slot.update for slot in slots])
    sources = [*states, *outside]
    masks = {number: 1 << bit for bit, number in enumerate(sources)}
    for number in inside:
        if number not in masks and not is_inert(graph.nodes[number][0]):
            masks[number] = 0
            for n in graph.needs(number):
                masks[number] |= masks.get(n, 0)
    found = []
    for slot in slots:
        mask = masks.get(slot.update[1], 0)
        bits = [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
        outer = inputs_of(graph, [sources[b] for b in bits if b >= len(states)])
        found.append(([b for b in bits if b < len(states)], outer))
    return found


def waits(
    at_start: Iterable[Key], after_one: Iterable[Key], reaches: Sequence[Collection[int]]
) -> dict[Key, int]:
    """Return for how many rounds each derivative is a structural zero. `reaches` is by slot."""
    found = dict.fromkeys(at_start, 0)
    found |= {key: 1 for key in after_one if key not in found}
    pending = list(found)
    for slot, j in pending:
        for other in reaches[slot]:
            if (other, j) not in found:
                found[other, j] = found[slot, j] + 1
                pending.append((other, j))
    return found


class Carrier:
    """Slots for a loop's derivatives, whose gates go from round to round with them.

    A derivative that starts as a structural zero is behind a gate until its round has come. One
    that meets other gates has a second slot, for its flag.
    """

    def __init__(
        self,
        chain: Chain,
        index: Edge,
        first_label: int,
        waiting: Mapping[Key, int],
        starts: Mapping[Key, Edge],
        describe: Callable[[Key], tuple[bool, str]],
        step: Callable[[dict[Key, Edge]], Mapping[Key, Edge]],
    ) -> None:
        """`step` gives the derivatives after a round, from those before it.

        `describe` says whether a derivative is complex, and how closed forms name it.
        """
        self.chain, self.waiting, graph = chain, waiting, chain.graph
        first = graph.nodes[index[1]][1][0]
        done = graph.add([index, (-first[0], first[1])])
        timed = {self._has_come(done, wait)[1] for wait in set(waiting.values())}
        keys = sorted(waiting)
        values = [
            STATE.of(graph, index, first_label + k, *describe(key)) for k, key in enumerate(keys)
        ]
        # A closed form is read for its mathematics, in which a zero is just a zero.
        has_gates = not graph.for_closed_forms
        flagged = {j for (_, j), start in starts.items() if has_gates and chain.flag(start)}
        while True:
            self._values = {key: k for k, key in enumerate(keys)}
            self._flags = {
                key: k for k, key in enumerate((k for k in keys if k[1] in flagged), len(keys))
            }
            states = values + [
                STATE.of(graph, index, first_label + k, False) for k in self._flags.values()
            ]
            updates = step({key: self.read(key, states.__getitem__, done) for key in keys})
            gates = (
                (j, chain.anywhere([edge])) for (_, j), edge in updates.items() if j not in flagged
            )
            if not (
                more := {j for j, c in gates if has_gates and not _is_made_of(graph, c, timed)}
            ):
                break
            flagged |= more

        def column(edges: Mapping[Key, Edge]) -> list[Edge]:
            flags = (
                (chain.flag(edges[key]) or ONE) if key in edges else ZERO for key in self._flags
            )
            return [*(chain.bare(edges.get(key, ZERO)) for key in keys), *flags]

        self.slots = list(map(Slot, states, column(starts), column(updates)))

    def _has_come(self, rounds: Edge, wait: int) -> Edge:
        graph = self.chain.graph
        is_gated = wait and not graph.for_closed_forms
        return negate(graph.compare("less", rounds, (wait, 0))) if is_gated else ONE

    def read(self, key: Key, slot: Callable[[int], Edge], rounds: Edge) -> Edge:
        """Return a derivative after some rounds. `slot(k)` gives what slot k then holds."""
        value = slot(self._values[key])
        if key in self._flags:
            return self.chain.flagged(value, slot(self._flags[key]))
        return self.chain.graph.select(self._has_come(rounds, self.waiting[key]), value, ZERO)


def _is_made_of(graph: Graph, condition: Edge, parts: Collection[int]) -> bool:
    pending = [condition[1]]
    for number in pending:
        op, args, _ = graph.nodes[number]
        if op == "and":
            pending += [n for _, n in args if n not in pending]
        elif number and number not in parts:
            return False
    return True
