"""Forward mode through an ODE."""

from collections.abc import Sequence
from typing import Any

from ...algebra.edges import ONE, ZERO, Edge, negate
from ...derivatives.forward import ElementTangents, Forward, Tangents
from ...errors import UnsupportedError
from ...stepping.system import System
from .inputs import Inputs
from .paths import PATH, rate_at, solution_of
from .sensitivities import Sensitivities


class PathTangents:
    """Sensitivities are by the system's own inputs if those are fewer than the directions."""

    def __init__(self, sweep: Forward, system: System) -> None:
        graph = self.graph = sweep.graph
        self.chain, self.system = sweep.chain, system
        inputs = Inputs(graph, system, sweep.known)
        seeds: dict[int, Any] = {n: sweep.tangents((1, n)) for n in inputs.scalars}
        directions = {j for n in (*inputs.scalars, *inputs.arrays) for j in sweep.directions(n)}
        is_complex = any(graph.any_complex(own.values()) for own in seeds.values())
        if inputs.arrays and (is_complex or sweep.is_wirtinger):
            raise UnsupportedError("An ode has no complex derivative by what an array in it holds.")
        is_few = len(inputs.roots) <= len(directions) and not graph.for_closed_forms
        if is_complex or (is_few and not inputs.arrays):
            self.weights = {n: sweep.tangents((1, n)) for n in inputs.roots}
            seeds, names = inputs.unit_seeds(), inputs.names()
        else:
            self.weights = {j: {j: ONE} for j in directions}
            seeds |= {n: sweep.known[n] for n in inputs.arrays} | inputs.seen_through
            names = {j: f"_d{name}" for j, name in enumerate(graph.direction_names)}
        self.found = Sensitivities(graph, system, seeds, names)
        self.whole = solution_of(graph, self.found.system)
        # How much longer after the first time each row comes.
        self.shifts = {j: [t] for j, t in sweep.tangents(system.end).items()}
        for j, tangent in sweep.tangents(system.first).items():
            self.shifts.setdefault(j, []).append(negate(tangent))

    def of_path(self, unknown: int, side: str) -> ElementTangents:
        graph, chain, system, found = self.graph, self.chain, self.system, self.found
        labels = [label for label in self.weights if (unknown, label) in found.reached]
        shifts = chain.totals(self.shifts) if system.unknowns[unknown].rate != ZERO else {}

        def at(position: Sequence[Edge]) -> Tangents:
            terms: dict[int, list[Edge]] = {}
            for label in labels:
                number, more = found.place_of(unknown, label)
                slope = PATH.at(graph, self.whole, number, side, [*position, *more])
                for j, weight in self.weights[label].items():
                    terms.setdefault(j, []).append(chain.times(slope, weight))
            if shifts:
                rate = rate_at(graph, found.system, unknown, side, position)
                moved = graph.substitute([*shifts.values()], {system.index[1]: position[0]})
                for j, shift in zip(shifts, moved, strict=True):
                    terms.setdefault(j, []).append(chain.times(rate, shift))
            return chain.totals(terms)

        directions = {j for label in labels for j in self.weights[label]}.union(shifts)
        return ElementTangents(sorted(directions), at)
