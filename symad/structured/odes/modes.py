"""Turn the switches in a system's rates into jumps, between which the rates are smooth.

Each switch gets a *mode*: one more unknown, whose rate is zero and which says what side the switch
is on. It holds a sample of the switch's argument, and jumps when that crosses a threshold.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...algebra import table
from ...algebra.edges import ONE, ZERO, Edge, negate
from ...algebra.graph import Graph
from ...algebra.op import Term, where
from ...errors import UnsupportedError
from ...stepping.system import Jump, Place, System, Unknown
from ..carried import STATE
from ..switches import AT_WHOLE_NUMBERS, AT_ZERO, FROZEN, Knots, Switch, held, switches_in

# How far beyond a threshold a sample may lie, where that is the same for all of them.
_ROOM: dict[Any, Any] = {AT_ZERO: 1, AT_WHOLE_NUMBERS: table.HALF}


class _Mode(NamedTuple):
    switch: Switch
    argument: Edge  # with the switches inside it held
    state: Edge

    def beyond(self, threshold: Term, way: int) -> Term:
        """Return a sample just above or below a threshold."""
        thresholds = self.switch.thresholds
        period = thresholds.period if isinstance(thresholds, Knots) else 0
        nudge = (threshold * where(threshold < 0, -1, 1) + (period + 1e-280)) * 2.0**-48
        return threshold + _ROOM.get(thresholds, nudge) * way


def switches_of(graph: Graph, system: System) -> list[Switch]:
    """Return the switches in the rates, or refuse those that cannot be located."""
    if system.is_held:
        return []
    moving = [system.time[1], *(system.states[k] for k in system.moving(0))]
    switches = switches_in(graph, system.rates, moving)
    if any(switch.inner for switch in switches):
        raise UnsupportedError(
            "The rates of an ode have a switch (such as a Piecewise, Abs, Max or floor of its time "
            "or state) inside a Sum, scan or solver of their own, where it cannot be located. "
            "Write the terms out, or go from one switch to the next with a scan over the ode."
        )
    if any(switch.is_hidden for switch in switches):
        raise UnsupportedError(
            "The rates of an ode call a Function with a switch so often that it stays a call, in "
            "which the switch cannot be located. Use its expression in place of the call."
        )
    return switches


def with_modes(graph: Graph, system: System) -> System:
    """Return a system with the same solution, and no switch in its rates."""
    graph, modes, size = graph.for_values(), list[_Mode](), len(system.unknowns)

    def sample_of(switch: Switch, argument: Edge) -> Edge:
        state = STATE.of(graph, system.index, 1 + size + len(modes), False, "side")
        modes.append(_Mode(switch, argument, state))
        return state

    if not (switches := switches_of(graph, system)):
        return replace(system, is_held=True)
    rates = held(graph, system.rates, switches, sample_of)
    starts = _first_samples(graph, system, modes)
    smooth = replace(
        system, unknowns=[u._replace(rate=r) for u, r in zip(system.unknowns, rates, strict=True)]
    ).with_more(
        [Unknown(mode.state, start, ZERO) for mode, start in zip(modes, starts, strict=True)],
        [Place(0, size + k, system.places[0].atol) for k in range(len(modes))],
    )
    jumps = [_followed(graph, smooth, modes, jump) for jump in smooth.jumps]
    unbroken = list(system.unbroken)
    for k, mode in enumerate(modes, size):
        for trigger, sample in _crossings(graph, mode):
            jump = Jump(
                trigger, [sample if j == k else u.state for j, u in enumerate(smooth.unknowns)]
            )
            jumps.append(_followed(graph, smooth, modes, jump) if mode.switch.is_jump else jump)
            unbroken.append(0 if mode.switch.is_jump else size)
    return replace(smooth, jumps=jumps, unbroken=unbroken, is_held=True)


def _crossings(graph: Graph, mode: _Mode) -> list[tuple[Edge, Edge]]:
    """Return the trigger and the new sample for leaving a side upwards, and downwards."""
    sample, argument = Term(graph, FROZEN.of(graph, mode.state)), Term(graph, mode.argument)
    if mode.switch.thresholds is AT_ZERO:
        up, down = where(sample <= 0, argument, -1), where(~(sample < 0), -argument, -1)
        return [(up.edge, ONE), (down.edge, negate(ONE))]
    low, high = mode.switch.thresholds.around(sample)
    # A sample on a threshold stands for an argument that rests there, and may leave either way.
    high = where(sample.equals(low), low, high)
    pairs = (argument - high, mode.beyond(high, 1)), (low - argument, mode.beyond(low, -1))
    return [(trigger.edge, FROZEN.of(graph, new.edge)) for trigger, new in pairs]


def _followed(graph: Graph, system: System, modes: Sequence[_Mode], jump: Jump) -> Jump:
    """Return a jump that also sets the modes whose arguments it makes jump."""
    new = dict(zip(system.states, jump.states, strict=True))
    for mode in modes:
        changes = {n: edge for n, edge in new.items() if edge != (1, n)}
        (argument,) = graph.substitute([mode.argument], changes)
        if argument != mode.argument:
            new[mode.state[1]] = FROZEN.of(graph, argument)
    return Jump(jump.trigger, list(new.values()))


def _first_samples(graph: Graph, system: System, modes: Sequence[_Mode]) -> list[Edge]:
    """A switch that starts on a threshold starts on the side that it comes from.

    So it is crossed at once, and its motion counts even where one ode takes over from another.
    """
    known = {system.time[1]: system.first, **dict(zip(system.states, system.starts, strict=True))}
    (last,) = graph.substitute([system.end], {system.index[1]: graph.nodes[system.index[1]][1][1]})
    span, samples = Term(graph, last) - Term(graph, system.first), []
    natural = system.along_flow(graph, [mode.switch.argument for mode in modes])
    for mode, slope in zip(modes, natural, strict=True):
        value, rise = (
            Term(graph, edge) for edge in graph.substitute([mode.argument, slope], known)
        )
        thresholds = mode.switch.thresholds
        low = value.like(0) if thresholds is AT_ZERO else thresholds.around(value)[0]
        rise *= span
        behind = where(rise > 0, mode.beyond(low, -1), where(rise < 0, mode.beyond(low, 1), value))
        samples.append(FROZEN.of(graph, where(value.equals(low), behind, value).edge))
        known[mode.state[1]] = samples[-1]
    return samples
