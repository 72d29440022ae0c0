"""Derive and factor in a few ways, and keep the shortest."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import sympy

from ..algebra.edges import Edge, Node
from ..algebra.form_graph import FormGraph
from ..algebra.graph import Graph
from ..building.built import Built
from ..building.derive import Mode
from ..definition import Definition, Derived, Model, ancestry
from .factoring import Style, factored
from .measure import shared_cost, written_size
from .pairs import with_shared_pairs
from .signs import with_fewest_signs
from .writer import Writer

# Forms with more nodes than this get one way of each, so that the time stays in proportion.
_MOST_TRIED = 2500
_FINALISTS, _CLOSE_CALL = 3, 3
# How large a product or sum may be and still be multiplied into the derivatives that use it.
OPENED, CLOSED = 16, 0
# Given how far to open operands and a mode, returns a graph and the edges to write.
Derivation = Callable[[int, Mode], tuple[Graph, list[Edge]]]


class Form(NamedTuple):
    nodes: Sequence[Node]
    edges: Sequence[Edge]
    graph: Graph

    @property
    def size(self) -> int:
        """The operations that it takes to write out in full."""
        return written_size(self.nodes, self.edges)[0]


def build_form(
    definition: Definition, most_opened: int, mode: Mode, models: dict, *, for_steps: bool
) -> Built:
    """Return a definition's graph in normal form. `models` keeps the models' own for next time."""
    done: dict[Definition, Built] = {}
    for own in ancestry(definition):
        if isinstance(own, Model):
            if own not in models:
                models[own] = _halved(Built.from_model(FormGraph(for_steps=for_steps), own))
            done[own] = models[own]
            continue
        built = [done[part] for part in ([own.parent] if isinstance(own, Derived) else own.parts)]
        for graph, _, _ in built:
            graph.most_opened = most_opened  # type: ignore[attr-defined]
            graph.extracts_content = most_opened != CLOSED or not for_steps
        done[own] = built[0].derived(own, mode) if isinstance(own, Derived) else Built.joined(built)
    return done[definition]


def _halved(model: Built) -> Built:
    """Return a small model simplified if that halves it, and otherwise as the user wrote it."""
    graph, edges = model.graph, [edge for result in model.results for edge in result.edges()]
    if len(graph.reach(edges)) > _MOST_TRIED:
        return model
    given = Form(graph.nodes, edges, graph)
    short = _simplified(given, keep_shared=False)
    is_halved = 2 * short.size <= given.size != 0
    if not is_halved or (graph.for_steps and _cost(short) >= _cost(given)):
        return model
    rest = iter(short.edges)
    return Built(short.graph, [result.with_edges(rest) for result in model.results], short.edges)


def _derivations(
    derive: Derivation, modes: Sequence[Mode]
) -> Iterator[tuple[Graph, list[Edge], bool]]:
    """Yield each graph with its edges, and whether it is small enough to try every way."""
    graph, edges = derive(OPENED, None)
    is_small = len(graph.reach(edges)) <= _MOST_TRIED
    if not (is_small and modes):
        yield graph, edges, is_small
    ways = [(most_opened, mode) for most_opened in (OPENED, CLOSED) for mode in modes]
    for most_opened, mode in ways if is_small else [(CLOSED, None)] * bool(modes):
        yield *derive(most_opened, mode), is_small


def _styles(is_small: bool) -> Sequence[Style]:
    return (None, "powers", "denominators") if is_small else ("powers",)


def _simplified(form: Form, *, keep_shared: bool) -> Form:
    from .simplifier import simplified  # Only closed forms need it, so `import symad` does not.

    graph, edges = simplified(form.graph, form.edges, keep_shared=keep_shared)
    return Form(graph.nodes, edges, graph)


def shortest_expression(derive: Derivation, modes: Sequence[Mode]) -> Form:
    """Return the form that is shortest when written out. Without modes, it is left as it is."""
    forms = []
    for source, edges, is_small in _derivations(derive, modes):
        forms.append(Form(source.nodes, edges, source))
        for style in _styles(is_small) if modes and is_small else ():
            graph, moved = factored(source, edges, style, keep_shared=False)
            forms.append(Form(graph.nodes, moved, graph))
    plain = min(forms, key=lambda form: form.size)
    return _simplified(plain, keep_shared=False) if modes else plain


def _cost(form: Form) -> int:
    return shared_cost(form.nodes, form.edges)


def _shortest_with_names(sources: Sequence[Form], is_small: bool) -> tuple[Form, Form]:
    """Return the shortest steps, and the source that gave them."""
    forms = []
    for source in sources:
        for style in _styles(is_small):
            graph, moved = factored(source.graph, source.edges, style, keep_shared=True)
            for multiply_out in (False, True) if is_small else (False,):
                nodes, shared = with_shared_pairs(graph.nodes, moved, multiply_out=multiply_out)
                forms.append((Form(nodes, shared, graph), source))
    distinct = {(_cost(f), len(f.nodes)): (f, source) for f, source in reversed(forms)}
    finalists = [
        (Form(*with_fewest_signs(list(f.nodes), list(f.edges)), f.graph), source)
        for f, source in (distinct[key] for key in sorted(distinct)[:_FINALISTS])
    ]
    return min(finalists, key=lambda pair: _cost(pair[0]))


def _written_operations(writer: Writer) -> int:
    values = [value for _, value in writer.assignments()]
    return sum(map(sympy.count_ops, [*values, *writer.results()]))


def shortest_steps(
    derive: Derivation, modes: Sequence[Mode], writer: Callable[[Form], Writer]
) -> Form:
    derived = list(_derivations(derive, modes))
    sources, is_small = [Form(g.nodes, edges, g) for g, edges, _ in derived], derived[0][2]
    plain, source = _shortest_with_names(sources, is_small)
    # Simplifying across shared values can cancel more, but it can also undo the sharing.
    tries = [(source, True), *[(min(sources, key=lambda form: form.size), False)] * is_small]
    simplified = (_simplified(form, keep_shared=keep_shared) for form, keep_shared in tries)
    shorter = [form for form in simplified if _cost(form) < _cost(source)]
    if not shorter:
        return plain
    short = _shortest_with_names(shorter, is_small)[0]
    # SymPy changes a little as it evaluates, so a close call is decided on what is written.
    if is_small and 0 < _cost(plain) - _cost(short) <= _CLOSE_CALL:
        return min(plain, short, key=lambda form: _written_operations(writer(form)))
    return min(plain, short, key=_cost)
