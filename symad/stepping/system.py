"""An initial value problem as edges of a graph."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..algebra.edges import ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..constructs.odes import Settings
from ..derivatives.chain import Chain
from ..derivatives.forward import Forward, Tangents


class Unknown(NamedTuple):
    state: Edge
    start: Edge
    rate: Edge


class Place(NamedTuple):
    """Where an unknown belongs. Block 0 is the model, and each other block a derivative of it.

    A derivative's rates are linear in its own unknowns, with the model's Jacobian as their matrix.
    """

    block: int
    origin: int  # the model's unknown that this is, or is a derivative of
    atol: float


class Jump(NamedTuple):
    """As soon as `trigger` is positive, or is zero and rising, the states become `states`."""

    trigger: Edge
    states: Sequence[Edge]


@dataclass(frozen=True)
class System:
    """`index` counts the rows of output, and `end` is the time of each.

    A block stands for one copy of its unknowns for each value of its `directions`. Those are bound
    nodes whose second operand is their count.
    """

    index: Edge
    time: Edge
    first: Edge
    end: Edge
    unknowns: Sequence[Unknown]
    places: Sequence[Place]
    settings: Settings
    jumps: Sequence[Jump] = ()
    # For each jump, how many of the first unknowns are known to keep their values and their rates.
    unbroken: Sequence[int] = ()
    directions: Sequence[Edge] = ()
    blocks: Sequence[tuple[int, ...]] = ((),)  # each one's directions, by position
    is_held: bool = False  # whether the switches in the rates have been made into jumps

    @property
    def states(self) -> list[int]:
        return [unknown.state[1] for unknown in self.unknowns]

    @property
    def rates(self) -> list[Edge]:
        return [unknown.rate for unknown in self.unknowns]

    @property
    def starts(self) -> list[Edge]:
        return [unknown.start for unknown in self.unknowns]

    @property
    def bound(self) -> list[int]:
        return [self.index[1], self.time[1], *self.states, *(n for _, n in self.directions)]

    @property
    def body(self) -> list[Edge]:
        """All that may depend on the time and the states."""
        return [*self.rates, *(e for jump in self.jumps for e in (jump.trigger, *jump.states))]

    def moving(self, block: int) -> list[int]:
        """Return the unknowns of a block that change between jumps."""
        pairs = enumerate(zip(self.unknowns, self.places, strict=True))
        return [k for k, (own, place) in pairs if place.block == block and own.rate != ZERO]

    # As a node

    def operands(self) -> tuple[Edge, ...]:
        states = (unknown.state for unknown in self.unknowns)
        head = self.first, self.index, self.time, self.end, *self.directions
        return *head, *states, *self.starts, *self.body

    def data(self) -> tuple:
        columns = (tuple(own) for own in (self.places, self.unbroken, self.blocks))
        return self.settings, *columns, len(self.directions), self.is_held

    @classmethod
    def of_node(cls, operands: Sequence[Edge], data: Any) -> System:
        settings, places, unbroken, blocks, count, is_held = data
        rest: Iterator[Edge] = iter(operands)

        def take(count: int) -> list[Edge]:
            return [next(rest) for _ in range(count)]

        (first, index, time, end), directions = take(4), take(count)
        unknowns = list(map(Unknown, *(take(len(places)) for _ in range(3))))
        jumps = [Jump(next(rest), take(len(places))) for _ in unbroken]
        details = settings, jumps, unbroken, directions, blocks, is_held
        return cls(index, time, first, end, unknowns, places, *details)

    # Making and comparing systems

    def with_more(self, unknowns: Sequence[Unknown], places: Sequence[Place]) -> System:
        """Return it with further unknowns, which the jumps leave alone."""
        added = [unknown.state for unknown in unknowns]
        return replace(
            self,
            unknowns=[*self.unknowns, *unknowns],
            places=[*self.places, *places],
            jumps=[Jump(trigger, [*states, *added]) for trigger, states in self.jumps],
        )

    def includes(self, other: System) -> bool:
        """Return whether solving this system solves the other one too."""

        def outline(system: System) -> list:
            size = len(other.unknowns)
            return [
                (system.index, system.first, system.end, system.settings),
                [*system.unknowns[:size], *system.places[:size]],
                [*system.directions[: len(other.directions)], *system.blocks[: len(other.blocks)]],
                [(trigger, *states[:size]) for trigger, states in system.jumps],
            ]

        return outline(self) == outline(other)

    # Derivatives

    def tangents(
        self, chain: Chain, edges: Sequence[Edge], known: Mapping[int, Any]
    ) -> list[Tangents]:
        """Differentiate edges of the body, given the tangents of bound nodes and of its inputs."""
        graph = chain.graph
        outside: Collection[int] = set(graph.split(self.bound, edges)[1])
        sweep = Forward(chain, dict(known), is_wirtinger=False)
        sweep.run(graph.reach(edges, ends=outside), [*edges, *((1, n) for n in self.bound)])
        return [{j: chain.bare(t) for j, t in sweep.tangents(edge).items()} for edge in edges]

    def along_flow(self, graph: Graph, edges: Sequence[Edge]) -> list[Edge]:
        """Return how fast edges of the body change with time, as the states follow their rates."""
        known = {own.state[1]: {0: own.rate} for own in self.unknowns if own.rate != ZERO}
        chain = Chain(graph.for_derivatives())
        return [
            t.get(0, ZERO) for t in self.tangents(chain, edges, known | {self.time[1]: {0: ONE}})
        ]
