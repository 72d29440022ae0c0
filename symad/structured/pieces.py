"""Cut an integral at its switches, into a sum of integrals of smooth bodies.

The places of the switches are ordinary nodes. So their motion is in every derivative, by Leibniz's
rule at the ends of the pieces. Switches are passed one at a time, in the order of their places and
then of their numbers. Two at one place thus leave an empty piece between them, and each keeps its
own motion.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from ..algebra import table
from ..algebra.edges import ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..algebra.op import Term, where
from ..algebra.structure import Group, StructuredOp
from ..lowering.crossings import last_inside
from ..lowering.nodes import Lowering
from ..lowering.real import Real
from ..lowering.routines import evaluate
from .bodies import BOUND, depends_on, slope_by
from .carried import STATE, Slot
from .equations import AT, IMPLICIT
from .features import may_hide
from .indices import INDEX
from .leibniz import is_finite
from .loops import HISTORY, LOOP, ROUNDS
from .parts import PICK
from .reductions import SUM
from .slopes import LIKE
from .switches import AT_ZERO, FROZEN, Switch, held

# So many switchings are written out, which lets an integral around this one see them.
_MOST_WRITTEN = 8
# Switches that go on for ever are followed this far, if the last pieces add next to nothing.
_MOST_PIECES, _MOST_UNBOUNDED, _LAST_FEW, _NEGLIGIBLE = 1 << 22, 2048, 128, 1e-14
Smooth = Callable[[Edge, Edge, Edge], Edge]  # the integral between two ends of a body


class Crossing(StructuredOp):
    """(x, start, end, low, high, argument): as `last_inside` finds it."""

    is_inert = is_loop = True

    def of(self, graph: Graph, *args: Edge) -> Edge:
        return 1, graph.node(self.name, args, None, False)

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        return [((), args[1:5]), ([args[0][1]], [args[0], args[5]])]

    def faults(self, bounds: Any, number: int, found: list[Edge]) -> list[Edge]:
        """The integrand itself reads all that the argument does."""
        return []

    def lower(self, lowering: Lowering, number: int) -> None:
        graph = lowering.graph
        x, *limits, argument = graph.nodes[number][1]
        step = BOUND.new(graph, "step")
        unseen = graph.select(may_hide(graph, argument, x, step, ZERO, ZERO), ONE, ZERO)
        edges = [argument, slope_by(graph, argument, x), unseen]

        def trace(place: Real, length: Real) -> Any:
            return [
                part for (part,) in evaluate(lowering, {x[1]: [place], step[1]: [length]}, edges)
            ]

        lowering.define(number, [last_inside(trace, *map(lowering.real, limits)).signed])


CROSSING = Crossing("crossing")


class _Time(NamedTuple):
    """A place, and the number of the switch that was passed there last: -1 for none."""

    place: Term
    switch: Term


@dataclass
class _Walk:
    """The way from `start` to `end`. Places are x times `direction`, so that they rise."""

    x: Term
    body: Edge
    switches: Sequence[Switch]
    start: Term
    end: Term
    direction: Term

    @property
    def beginning(self) -> _Time:
        return _Time(self.start, self.x.like(-1))

    def at(self, now: _Time) -> tuple[list[Edge], _Time]:
        """Return a sample of each switch on the piece that begins now, and when that piece ends."""
        graph, samples = self.x.graph, {}
        following: dict[int, Term] = {}

        def sample_of(switch: Switch, argument: Edge) -> Edge:
            number, turned = self.switches.index(switch), (self.x * self.direction).edge
            (along,) = graph.substitute([argument], {self.x.edge[1]: turned})
            how = self._straight if self._is_straight(along) else self._curved
            sample, following[number] = how(switch, Term(graph, along), now, number)
            samples[switch] = sample.edge
            return sample.edge

        held(graph, [self.body], self.switches, sample_of)
        # Later switches are looked at first, so that of two at one place the earlier wins.
        place, number = self.end, self.x.like(len(self.switches))
        for k, own in sorted(following.items(), reverse=True):
            is_sooner = ~(place < own) & ~_is_infinite(own) & place.equals(place)
            place, number = where(is_sooner, own, place), where(is_sooner, k, number)
        return [samples[switch] for switch in self.switches], _Time(place, number)

    def _kinked(self, place: Term) -> Term:
        """A switch at an end of the range is a kink, whose slope is the mean of both sides."""
        tied = place
        for end in (self.start, self.end):
            tied = where(place < end, tied, where(end < place, tied, (place + end) * 0.5))
        return tied

    def _is_straight(self, argument: Edge) -> bool:
        graph = self.x.graph
        return not depends_on(graph, slope_by(graph, argument, self.x.edge), [self.x.edge[1]])

    def _value(self, argument: Term, place: Term) -> Term:
        graph = self.x.graph
        return Term(graph, *graph.substitute([argument.edge], {self.x.edge[1]: place.edge}))

    def _straight(self, switch: Switch, u: Term, now: _Time, number: int) -> tuple[Term, Term]:
        """Return a sample, and the next place, of an argument that is linear in x."""
        graph = u.graph
        slope, origin = Term(graph, slope_by(graph, u.edge, self.x.edge)), self._value(u, u.like(0))
        is_level, is_rising = slope.equals(0), slope > 0

        def place_of(threshold: Term) -> Term:
            # A place that is not used must still have finite derivatives.
            ends = (where(is_finite(own), own) for own in (threshold, origin))
            return (next(ends) - next(ends)) / where(is_level, 1, slope)

        def is_passed(place: Term) -> Term:
            return (place < now.place) | (~(now.place < place) & ~(now.switch < number))

        if switch.thresholds is AT_ZERO:
            place = place_of(u.like(0))
            sample = where(is_passed(place), table.sign(slope), -table.sign(slope))
            is_ahead = ~is_level & ~is_passed(place) & is_finite(origin)
            sample = where(is_level | ~is_finite(origin), table.sign(origin), sample)
            return sample, where(is_ahead, self._kinked(place), math.inf)

        def ends(sample: Term) -> tuple[Term, Term]:
            low, high = switch.thresholds.around(_frozen(sample))
            return where(is_rising, low, high), where(is_rising, high, low)

        def beyond(threshold: Term, way: int) -> Term:
            return (
                threshold
                + (table.absolute(threshold) * 2.0**-50 + 1e-300) * table.sign(slope) * way
            )

        # Rounding may put the argument's own value on the wrong side of a threshold.
        behind, ahead = ends(guess := where(is_level, origin, self._value(u, now.place)))
        is_late = is_finite(ahead) & is_passed(place_of(ahead))
        is_early = is_finite(behind) & ~is_passed(place_of(behind))
        guess = where(is_late, beyond(ahead, 1), where(is_early, beyond(behind, -1), guess))
        behind, ahead = ends(guess)
        is_ahead = ~is_level & is_finite(ahead)
        sample = where(is_level, origin, _between(behind, ahead))
        return sample, where(is_ahead, self._kinked(place_of(ahead)), math.inf)

    def _curved(self, switch: Switch, u: Term, now: _Time, number: int) -> tuple[Term, Term]:
        """Return a sample, and the next place, by searching. The start itself may be singular."""
        graph, size = u.graph, table.absolute
        inset = table.maximum(size(self.start), table.minimum(self.end - self.start, 1) * 2.0**-20)
        here = where(
            now.switch < number, now.place, now.place + (size(now.place) * 2.0**-51 + 1e-300)
        )
        here = Term(
            graph, FROZEN.of(graph, table.maximum(here, self.start + inset * 2.0**-46).edge)
        )
        sample = _frozen(self._value(u, here))
        low, high = switch.thresholds.around(sample)
        if switch.thresholds is AT_ZERO:
            high = where(sample.equals(0), 0, high)
        limits = (term.edge for term in (self.x, here, self.end, low, high, u))
        found = Term(graph, CROSSING.of(graph, *limits))
        there = self._value(u, found)
        threshold = where(size(there - low) < size(there - high), low, high)
        (root,) = IMPLICIT.of(graph, [self.x.edge], [(u - threshold).edge], [found.edge], AT)
        return sample, where(is_finite(found), Term(graph, root), found)

    def piece(self, smooth: Smooth, samples: Sequence[Edge], first: Term, last: Term) -> Edge:
        graph, given = self.x.graph, dict(zip(self.switches, samples, strict=True))
        (body,) = held(graph, [self.body], self.switches, lambda switch, _: given[switch])
        # Between two switches that differ by rounding alone, the body may be nothing but noise.
        gap, size = (_frozen(own) for own in (last - first, first))
        is_sliver = gap < table.absolute(size) * 2.0**-49
        last = where(is_sliver, Term(graph, LIKE.of(graph, first.edge, last.edge)), last)
        return smooth((first * self.direction).edge, (last * self.direction).edge, body)

    def switchings(self) -> float:
        """Return how many there can be. A switch may go back once for each of one within it."""
        graph = self.x.graph
        counts: dict[Switch, float] = {}

        def sample_of(switch: Switch, argument: Edge) -> Edge:
            under = set(graph.reach([switch.argument]))
            inner = (n for s, n in counts.items() if any(place[0] in under for place in s.places))
            is_single = switch.thresholds is AT_ZERO and self._is_straight(argument)
            counts[switch] = 1 + sum(inner) if is_single else math.inf
            return BOUND.new(graph, "sample")

        held(graph, [self.body], self.switches, sample_of)
        return sum(counts.values())


def _frozen(value: Term) -> Term:
    return Term(value.graph, FROZEN.of(value.graph, value.edge))


def _is_infinite(place: Term) -> Term:
    return ~is_finite(place) & place.equals(place)


def _between(a: Term, b: Term) -> Term:
    """Return a value between two thresholds, one of which may be infinite."""
    outside = (
        end + (table.absolute(end) * 2.0**-20 + 1) * table.sign(far)
        for end, far in ((a, b), (b, a))
    )
    return where(is_finite(a), where(is_finite(b), (a + b) * 0.5, next(outside)), next(outside))


def in_pieces(
    graph: Graph, args: Sequence[Edge], switches: Sequence[Switch], smooth: Smooth
) -> Edge:
    """Return the integral with the operands `(x, low, high, body)`, which has these switches."""
    x, low, high = (Term(graph, edge) for edge in args[:3])

    def walk(start: Term, end: Term) -> _Walk:
        direction = where(end < start, -1, 1)
        return _Walk(x, args[3], switches, start * direction, end * direction, direction)

    whole = walk(low, high)
    if (count := whole.switchings()) <= _MOST_WRITTEN:
        return _written_out(whole, int(count), smooth)
    if low.is_number:
        return _in_a_loop(whole, smooth)
    # A walk needs a finite start. From there, the second half goes back to the lower limit.
    anchor = where(is_finite(low), low, where(is_finite(high), high, 0))
    half = Term(graph, INDEX.of(graph, ZERO, ONE, graph.new_level()))
    own = _in_a_loop(walk(anchor, where(half.equals(0), high, low)), smooth)
    return SUM.of(graph, half.edge, (where(half.equals(0), 1, -1) * Term(graph, own)).edge)


def _written_out(walk: _Walk, count: int, smooth: Smooth) -> Edge:
    graph, times, rows = walk.x.graph, [walk.beginning], []
    for _ in range(count + 1):
        samples, after = walk.at(times[-1])
        rows.append([Term(graph, sample) for sample in samples])
        times.append(after)
    places = [time.place for time in times[:-1]] + [walk.end]
    k = Term(graph, INDEX.of(graph, ZERO, (count, 0), graph.new_level()))

    def pick(choices: Sequence[Term]) -> Term:
        numbered = reversed(list(enumerate(choices[:-1])))
        return reduce(
            lambda rest, own: where(k.equals(own[0]), own[1], rest), numbered, choices[-1]
        )

    samples = [pick(column).edge for column in zip(*rows, strict=True)]
    return SUM.of(graph, k.edge, walk.piece(smooth, samples, pick(places[:-1]), pick(places[1:])))


def _in_a_loop(walk: _Walk, smooth: Smooth) -> Edge:
    """The pieces are counted first, so that the memory for their ends is no more than they need."""
    graph, count = walk.x.graph, len(walk.switches)
    is_bounded = is_finite(walk.end)

    def loop(rounds: Edge, *, may_stop: bool) -> Edge:
        index = INDEX.of(graph, ONE, rounds, graph.new_level())
        now = _Time(*(Term(graph, STATE.of(graph, index, k, False)) for k in range(2)))
        columns = zip(now, walk.beginning, walk.at(now)[1], strict=True)
        slots = [Slot(*(term.edge for term in column)) for column in columns]
        if not may_stop:
            return LOOP.of(graph, index, slots)
        goes_on = (now.switch < count) & now.place.equals(now.place)
        goes_on &= is_bounded | (Term(graph, index) <= _MOST_UNBOUNDED)
        return LOOP.of(graph, index, slots, (~goes_on).edge)

    counting = loop((_MOST_PIECES, 0), may_stop=True)
    times = loop(rounds := ROUNDS.of(graph, counting), may_stop=False)
    k = Term(graph, INDEX.of(graph, ZERO, graph.add([rounds, (-1, 0)]), graph.new_level()))
    place, switch, following = (
        Term(graph, HISTORY.row(graph, times, slot, row.edge))
        for slot, row in ((0, k), (1, k), (0, k + 1))
    )
    piece = Term(graph, walk.piece(smooth, walk.at(_Time(place, switch))[0], place, following))

    def total(term: Term) -> Term:
        return Term(graph, SUM.of(graph, k.edge, term.edge))

    is_whole = ~(Term(graph, PICK.of(graph, counting, 1)) < count)
    if not walk.end.is_number:
        last = total(where(k < _MOST_UNBOUNDED - _LAST_FEW, 0, table.absolute(piece)))
        is_whole |= ~is_bounded & (last < total(table.absolute(piece)) * _NEGLIGIBLE)
    return (total(piece) * where(is_whole, 1, math.nan)).edge
