"""Reverse mode through an ODE: its sensitivities by each input, times the adjoints of its rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...algebra.edges import ZERO, Edge, negate
from ...derivatives.reverse import Reverse
from ...stepping.system import System
from ..accumulations import ACCUMULATION, indices_over
from ..reductions import SUM
from ..scatters import Scatter
from .inputs import Inputs
from .paths import PATH, rate_at, solution_of, times_of
from .sensitivities import Sensitivities, flattened


class Adjoints:
    """Each read of a row is an unknown, a side, and a scatter."""

    def __init__(self, sweep: Reverse, system: System) -> None:
        self.sweep, self.graph, self.chain, self.system = sweep, sweep.graph, sweep.chain, system
        self.inputs = inputs = Inputs(self.graph, system, sweep.active)
        self.found = Sensitivities(
            self.graph, system, inputs.unit_seeds(), inputs.names(), inputs.arrays
        )
        self.whole = solution_of(self.graph, self.found.system)

    def send(self, received: Mapping[int, list]) -> None:
        for row, reads in received.items():
            self._send_to_inputs(row, reads)
            self._send_to_times(row, reads)

    def _total(self, terms: Sequence[tuple[Scatter, Edge]]) -> Edge:
        """Return the sum of each scatter's value times a slope, over all its loops."""
        chain, by_loops = self.chain, dict[tuple[Edge, ...], list[Edge]]()
        for scatter, slope in terms:
            by_loops.setdefault(scatter.loops, []).append(chain.times(scatter.value, slope))
        sums = [SUM.gated(chain, loops, chain.total(own)) for loops, own in by_loops.items()]
        return chain.total(sums) if sums else ZERO

    def _by(self, reads: Sequence[tuple], labels: Sequence[int], place: Edge | None = None) -> Edge:
        """Return the adjoint of a label, or that of a place among all the directions."""
        found, terms = self.found, []
        for unknown, side, scatter in reads:
            if own := [label for label in labels if (unknown, label) in found.reached]:
                number, more = found.place_of(unknown, own[0])
                position = [*scatter.position, *([place] if place else more)]
                terms.append((scatter, PATH.at(self.graph, self.whole, number, side, position)))
        return self._total(terms)

    def _send_to_inputs(self, row: int, reads: Sequence[tuple]) -> None:
        graph, found, inputs = self.graph, self.found, self.inputs
        read = {unknown for unknown, _, _ in reads}
        labels = sorted({label for unknown, label in found.reached if unknown in read})
        is_tabulated = (
            found.is_packed and labels and (inputs.arrays or any(s.loops for *_, s in reads))
        )
        if is_tabulated:  # One loop serves all the directions, and they lie on its lanes.
            (index,) = indices_over(graph, [found.count])
            each = Scatter((index,), (index,), self._by(reads, labels, index))
            table_at = ACCUMULATION.gated(self.chain, [found.count], [each])
        for label in labels:
            _, first = found.place_of(next(k for k in read if (k, label) in found.reached), label)
            if label not in inputs.arrays:
                adjoint = table_at(first) if is_tabulated else self._by(reads, [label])
                self.sweep.send(label, row, adjoint)
            elif is_tabulated:
                own = tuple(indices_over(graph, lengths := inputs.arrays[label]))
                adjoint = table_at([graph.add([*first, flattened(graph, own, lengths)])])
                self.sweep.send(label, row, Scatter(own, own, adjoint))
            else:
                own = tuple(found.elements[label])
                self.sweep.send(label, row, Scatter(own, own, self._by(reads, [label])))

    def _send_to_times(self, row: int, reads: Sequence[tuple]) -> None:
        sweep, graph, chain, system = self.sweep, self.graph, self.chain, self.system
        if sweep.active.isdisjoint([system.first[1], system.end[1]]):
            return
        terms = [
            (scatter, rate_at(graph, self.found.system, unknown, side, scatter.position))
            for unknown, side, scatter in reads
            if system.unknowns[unknown].rate != ZERO
        ]
        total = self._total(terms)
        sweep.send_along(system.first, row, negate(total))
        if (times := times_of(graph, system)) is None:
            sweep.send_along(system.end, row, total)
            return
        for scatter, rate in terms:
            own = replace(
                scatter, position=scatter.position[:1], value=chain.times(scatter.value, rate)
            )
            sweep.send(times[1], row, own)
