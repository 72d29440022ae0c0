"""Further unknowns that only watch a solution, and that no other unknown reads."""

from dataclasses import replace
from functools import reduce

from ...algebra import table
from ...algebra.edges import FALSE, ONE, ZERO, Edge
from ...algebra.graph import Graph
from ...algebra.op import Term
from ...derivatives.chain import Chain
from ...lowering.bounds import Bounds
from ...stepping.system import Jump, Place, System, Unknown
from ..carried import STATE
from ..reductions import LARGEST
from .paths import PATH, solution_of

# The origin of an unknown that adds up the time spent at fault. Its block is that of the model.
_AT_FAULT = -1
_ROUNDING = 1e-12  # of the times


def faults_of(bounds: Bounds, system: System, faulty: System) -> list[Edge]:
    """Return when a system is at fault, given that of each operand of its node as first written.

    A subscript that depends on the time or the state counts if the solution spends time there.
    """
    graph = bounds.graph
    found = [faulty.index, faulty.first, *faulty.starts]
    found.append(LARGEST.anywhere(graph, system.index, faulty.end))
    inside = reduce(graph.either, faulty.body, FALSE)
    if graph.scope(inside[1]).isdisjoint(system.bound):
        return [*found, inside]
    own_jumps = system.jumps[: len(faulty.jumps)]
    rate = graph.select(bounds.fault([*system.rates, *(j.trigger for j in own_jumps)]), ONE, ZERO)
    state = STATE.of(graph, system.index, _AT_FAULT, False, repr(bounds.cause.what))
    # A jump takes no time, so a fault in it counts for all time.
    new = [graph.select(bounds.fault(jump.states), (1e300, 0), state) for jump in own_jumps]
    watched = _with_watcher(system, Unknown(state, ZERO, rate), new)
    spent = PATH.at(
        graph, solution_of(graph, watched), len(system.unknowns), "after", [system.index]
    )
    size, first, end = (table.absolute(Term(graph, e)) for e in (spent, system.first, system.end))
    return [*found, LARGEST.anywhere(graph, system.index, (size > (first + end) * _ROUNDING).edge)]


def _with_watcher(system: System, watcher: Unknown, new: list[Edge]) -> System:
    """`new` has its value after each of the first jumps."""
    size, new = len(system.unknowns), new + [watcher.state] * (len(system.jumps) - len(new))
    larger = system.with_more([watcher], [Place(0, _AT_FAULT, system.places[0].atol)])
    pairs = zip(system.jumps, new, strict=True)
    return replace(larger, jumps=[Jump(j.trigger, [*j.states[:size], own]) for j, own in pairs])


def without_watchers(system: System) -> System:
    """Leave out the one that `faults_of` adds, if it is there."""
    if system.places[-1].origin != _AT_FAULT:
        return system
    jumps = [Jump(trigger, states[:-1]) for trigger, states in system.jumps]
    return replace(system, unknowns=system.unknowns[:-1], places=system.places[:-1], jumps=jumps)


def with_watchers_of(whole: System, part: System) -> tuple[System, list[int]]:
    """Add the watcher of a part to the whole. Return that, and where the part's unknowns are."""
    places = list(range(len(part.unknowns)))
    if part.places[-1].origin != _AT_FAULT:
        return whole, places
    watched = _with_watcher(whole, part.unknowns[-1], [jump.states[-1] for jump in part.jumps])
    own = Place(0, len(whole.unknowns), part.places[-1].atol)
    return replace(watched, places=[*whole.places, own]), [*places[:-1], own.origin]


def with_trigger_watchers(graph: Graph, system: System) -> System:
    """Add an unknown that follows each trigger that is not linear in the time and the states.

    Controlling its error keeps steps short enough to see each crossing of, say, `sin(t) > 0`.
    """
    moving = {system.time[1], *(system.states[k] for k in system.moving(0))}
    triggers, chain = [jump.trigger for jump in system.jumps], Chain(graph.for_derivatives())
    slopes = system.tangents(chain, triggers, {n: {n: ONE} for n in moving})
    bent = [
        trigger
        for trigger, own in zip(triggers, slopes, strict=True)
        if any(graph.scope(n) & moving for _, n in own.values())
    ]
    size, atol = len(system.unknowns), min(place.atol for place in system.places)
    rates = dict.fromkeys((abs(c), n) for c, n in system.along_flow(graph, bent) if c)
    unknowns = [
        Unknown(STATE.of(graph, system.index, k, False), ZERO, rate)
        for k, rate in enumerate(rates, size + 1)
    ]
    return system.with_more(
        unknowns, [Place(0, size + k, max(atol, system.settings.rtol)) for k in range(len(rates))]
    )
