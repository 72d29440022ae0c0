"""Forward mode: carry every direction at once, each only through the nodes that it reaches."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ..algebra import table
from ..algebra.edges import ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..codegen.progress import track
from .chain import Chain
from .partials import is_inert, partials

# The derivative of a scalar in each direction where it is not a structural zero.
Tangents = dict[int, Edge]


class ElementTangents(NamedTuple):
    """The tangents of an array, as a function of an element's subscripts."""

    directions: Sequence[int]
    at: Callable[[Sequence[Edge]], Tangents]


def forward(
    graph: Graph,
    outputs: Sequence[Edge],
    seeds: Mapping[int, Any],
    *,
    limits: Mapping[int, int] | None = None,
    is_wirtinger: bool = False,
) -> list[Tangents]:
    """Return the tangents of each output, given those of some variables and arrays.

    `limits` gives the last direction that each node is needed in. With `is_wirtinger`, direction
    j is the derivative by z and direction ~j the one by conjugate(z).
    """
    sweep = Forward(Chain(graph), dict(seeds), is_wirtinger, limits)
    floor = min(seeds, default=len(graph.nodes))
    sweep.run(sorted(limits) if limits else graph.reach(outputs, floor), outputs)
    return [{j: sweep.chain.bare(t) for j, t in sweep.tangents(edge).items()} for edge in outputs]


class Forward:
    def __init__(
        self,
        chain: Chain,
        known: dict[int, Any],
        is_wirtinger: bool,
        limits: Mapping[int, int] | None = None,
    ) -> None:
        self.chain, self.graph, self.is_wirtinger = chain, chain.graph, is_wirtinger
        # By node: Tangents, ElementTangents, or for a node with parts the Tangents of each.
        self.known, self.limits = known, limits
        self._last: int | None = None

    def tangents(self, edge: Edge) -> Tangents:
        """Return those of a scalar operand, in the directions that its user needs."""
        c, n = edge
        last, mul = self._last, self.graph.mul
        found = self.known.get(n, {}).items()
        return {j: t if c == 1 else mul((c, 0), t) for j, t in found if last is None or j <= last}

    def directions(self, number: int) -> list[int]:
        """Return those in which a scalar or an array varies, and its user needs it."""
        known = self.known.get(number, ())
        own = known if isinstance(known, dict) else ()
        found = known.directions if isinstance(known, ElementTangents) else own
        return [j for j in found if self._last is None or j <= self._last]

    def run(self, order: Iterable[int], outputs: Sequence[Edge]) -> None:
        graph, known, limits = self.graph, self.known, self.limits
        nodes = graph.nodes
        # What depends on a loop's state is left to that loop, which knows the state's tangents.
        states = graph.states
        hidden = states and states.difference(known, *(graph.scope(n) for _, n in outputs))
        for number in track(order, "differentiating", least=50_000):
            op, args, _ = nodes[number]
            for _, n in args:
                if n in known:
                    break
            else:
                if not (
                    states and op in STRUCTURED and any(n in known for n in graph.needs(number))
                ):
                    continue
            if is_inert(op) or (hidden and not hidden.isdisjoint(graph.scope(number))):
                continue
            self._last = limits[number] if limits else None
            found = STRUCTURED[op].forward(self, number) if op in STRUCTURED else self._of(number)
            if found:
                known[number] = found
        self._last = None

    def _of(self, number: int) -> Tangents:
        graph, chain, known, last = self.graph, self.chain, self.known, self._last
        args = graph.nodes[number][1]
        terms: dict[int, list[Edge]] = {}
        slopes = partials(graph, number, known)
        times = chain.times if graph.gates else graph.mul
        for operand, factors, is_conjugate in slopes:
            # A quotient's two factors are joined if that saves work. 1/x**2 may overflow.
            if len(factors) > 1 and len(args) > 1 and len(known[operand]) > 1:
                factors = (times(*factors),)
            for j, tangent in known[operand].items():
                if last is not None and j > last:
                    continue
                if is_conjugate:
                    j, tangent = ~j if self.is_wirtinger else j, self._conjugate(tangent)
                for factor in factors:
                    if factor != ONE:
                        tangent = times(factor, tangent)
                terms.setdefault(j, []).append(tangent)
        tangents = chain.totals(terms)
        if graph.complex and number not in graph.complex and graph.any_complex(args):
            return self._real_part(tangents)
        return tangents

    def _conjugate(self, edge: Edge) -> Edge:
        return self.chain.inside_gate(table.conjugate, edge)

    def _real_part(self, tangents: Tangents) -> Tangents:
        chain = self.chain
        if not self.is_wirtinger:
            return {j: chain.inside_gate(table.real, t) for j, t in tangents.items()}
        half = self.graph.number(table.HALF)
        return {
            j: chain.times(
                half, chain.total([tangents.get(j, ZERO), self._conjugate(tangents.get(~j, ZERO))])
            )
            for k in tangents
            for j in (k, ~k)
        }
