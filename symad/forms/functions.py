"""A Function's closed form and steps."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import sympy

from ..algebra.edges import ZERO, Edge
from ..algebra.graph import Graph
from ..building.derive import Mode
from ..building.results import EntryResult, Result, ScatterResult
from ..collector import without_collecting
from ..definition import Definition, Model, shaped
from ..errors import UnsupportedError
from ..structured.accumulations import term_at
from .candidates import Form, build_form, shortest_expression, shortest_steps
from .expressions import MOST_OPERATIONS, within_sympys_depth, write_settled
from .measure import written_size
from .recurrences import with_loops_merged
from .writer import Writer, unused_names

MOST_DEPTH = 150
_USE_STEPS = "Use `steps`, which names each repeated part once."


def _is_array(result: Result) -> bool:
    return isinstance(result, ScatterResult) and result.is_array


class Forms:
    """The non-zero entries of each result, in normal form. `results` are the kernel's."""

    def __init__(self, definition: Definition, results: Sequence[Result]) -> None:
        self.definition, self.results = definition, results
        arguments = definition.arguments
        self.shapes = {a.array: a.shape for a in arguments if a.array is not None}
        lengths = sympy.Tuple(*(n for shape in self.shapes.values() for n in shape)).free_symbols
        self.taken = {str(item) for a in arguments for item in (a.name, *a.variables, *lengths)}
        self.modes: list[Mode] = [] if isinstance(definition, Model) else ["forward", "reverse"]
        self._models: dict[bool, dict] = {False: {}, True: {}}
        # A kernel's structural zeros may be fewer, never more. A derivative by a data array is
        # one formula, for the entry at these symbols.
        self.positions = [list(r.entries) if isinstance(r, EntryResult) else [0] for r in results]
        by_data = (r for r in results if not (isinstance(r, EntryResult) or _is_array(r)))
        rank = max((len(result.shape) for result in by_data), default=0)
        names = islice(unused_names(self.taken, "klpqrs"), rank)
        self.entry_symbols = [sympy.Symbol(name, integer=True) for name in names]

    def derive(
        self, most_opened: int, mode: Mode, *, for_steps: bool = False
    ) -> tuple[Graph, list[Edge]]:
        models = self._models[for_steps]
        graph, results, _ = build_form(
            self.definition, most_opened, mode, models, for_steps=for_steps
        )
        edges = []
        for result, positions in zip(results, self.positions, strict=True):
            if isinstance(result, EntryResult):
                edges += [result.entries.get(k, ZERO) for k in positions]
            elif _is_array(result):
                edges.append(result.part(graph, 0))
            else:
                place = [graph.variable(k, False) for k in self.entry_symbols[: len(result.shape)]]
                scatters = result.as_scatters(graph)
                edges.append(graph.add([term_at(graph, s, place, result.sizes) for s in scatters]))
        return graph, with_loops_merged(graph, edges)

    def expression(self, most_operations: int = MOST_OPERATIONS) -> Any:
        """Return the closed form in its containers, or None if it is too large."""
        dense = sum(
            math.prod(r.shape)
            for r in self.results
            if isinstance(r, EntryResult) and not r.is_sparse
        )
        form = (
            shortest_expression(self.derive, self.modes) if dense <= 25 * most_operations else None
        )
        size, depth = written_size(form.nodes, form.edges) if form else (math.inf, 0)
        if not form or size > most_operations or depth > MOST_DEPTH:
            return None
        with within_sympys_depth(_USE_STEPS):
            written = iter(write_settled(form, self.shapes, self.taken))
        parts = []
        for result, entries in zip(self.results, self._by_result(written), strict=True):
            if not isinstance(result, EntryResult):
                parts.append(entries[0])
            elif result.is_sparse:
                places = {divmod(k, result.shape[1]): entry for k, entry in entries.items()}
                parts.append(sympy.SparseMatrix(*result.shape, places))
            else:
                parts.append(shaped(self._flat(result, entries), result.shape))
        return tuple(parts) if self.definition.is_tuple else parts[0]

    def _by_result(self, written: Iterator[sympy.Expr]) -> list[dict[int, sympy.Expr]]:
        return [{k: next(written) for k in positions} for positions in self.positions]

    @staticmethod
    def _flat(result: Result, entries: dict[int, sympy.Expr]) -> list[sympy.Expr]:
        if not isinstance(result, EntryResult):
            return [entries[0]]
        positions = result.stored() if result.is_sparse else range(math.prod(result.shape))
        return [entries.get(k, sympy.S.Zero) for k in positions]

    def writer(self, form: Form, most_operands: int | None = None) -> Writer:
        return Writer(
            form.nodes, form.edges, self.shapes, form.graph.index_names, self.taken, most_operands
        )

    def steps(self) -> tuple[list, list[sympy.Expr]]:
        derive = partial(self.derive, for_steps=True)
        writer = self.writer(shortest_steps(derive, self.modes, self.writer))
        assignments = list(writer.assignments())
        pairs = zip(self.results, self._by_result(iter(writer.results())), strict=True)
        return assignments, [entry for pair in pairs for entry in self._flat(*pair)]


@without_collecting
def closed_form(definition: Definition, results: Sequence[Result]) -> Any:
    expr = Forms(definition, results).expression()
    if expr is None:
        raise UnsupportedError(
            f"The closed form is too large to write out: over {MOST_OPERATIONS:,} operations "
            f"or {MOST_DEPTH} levels. {_USE_STEPS}"
        )
    return expr


@without_collecting
def steps(definition: Definition, results: Sequence[Result]) -> tuple[list, list[sympy.Expr]]:
    return Forms(definition, results).steps()
