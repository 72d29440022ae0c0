"""The operands of a loop, and how it is written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import sympy

from ...algebra.edges import FALSE, Edge
from ...algebra.graph import Graph
from ...constructs.recurrences import Scan
from ..carried import Slot

NAME = "loop"


class Form(NamedTuple):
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


def parsed(args: Sequence[Edge]) -> Form:
    index, until, *rest = args
    count = len(rest) // 3
    return Form(index, until, [Slot(*rest[k::count]) for k in range(count)])


def form_of(graph: Graph, loop: int) -> Form:
    return parsed(graph.nodes[loop][1])


def make_loop(graph: Graph, index: Edge, slots: Sequence[Slot], until: Edge = FALSE) -> Edge:
    columns = (edge for column in zip(*slots, strict=True) for edge in column)
    return 1, graph.node(NAME, (index, until, *columns), None, False)


def reached(reads: Sequence[tuple[list[int], list[int]]]) -> list[list[int]]:
    """Return the slots whose update reads each slot."""
    found: list[list[int]] = [[] for _ in reads]
    for k, (slots, _) in enumerate(reads):
        for slot in slots:
            found[slot].append(k)
    return found


def as_scan(writer: Any, loop: int, *more: tuple[sympy.Expr, ...]) -> Scan:
    """`more` are further slots, written already."""
    index, until, slots = form_of(writer, loop)
    states, starts, updates = zip(*(map(writer.edge, s) for s in slots), *more, strict=True)
    return Scan.of(
        [writer.edge(index), *states],
        [writer.condition(until), *updates],
        [*map(writer.edge, writer.nodes[index[1]][1]), *starts],
        [len(states)] * (len(states) > 1),
    )


def state_in(scan: Any, slot: int, row: Any = None) -> sympy.Expr:
    """Return a state of a scan, or of the IndexedBase that names it, by default the last."""
    subscripts = (scan.shape[0] - 1 if row is None else row, slot)[: len(scan.shape)]
    return scan[subscripts] if isinstance(scan, sympy.IndexedBase) else scan.element(subscripts)
