"""Derive and factor in a few ways, and keep the shortest."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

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

# Forms with more nodes than this get one way of each, so that the time stays in proportion.
_MOST_TRIED = 2500
_FINALISTS = 3
# How large a product or sum may be and still be multiplied into the derivatives that use it.
OPENED, CLOSED = 16, 0
# Given how far to open operands and a mode, returns a graph and the edges to write.
Derivation = Callable[[int, Mode], tuple[Graph, list[Edge]]]


class Form(NamedTuple):
    nodes: Sequence[Node]
    edges: Sequence[Edge]
    graph: Graph


def build_form(
    definition: Definition, most_opened: int, mode: Mode, models: dict, *, for_steps: bool
) -> Built:
    """Return a definition's graph in normal form. `models` keeps the models' own for next time."""
    done: dict[Definition, Built] = {}
    for own in ancestry(definition):
        if isinstance(own, Model):
            if own not in models:
                models[own] = Built.from_model(FormGraph(for_steps=for_steps), own)
            done[own] = models[own]
            continue
        built = [done[part] for part in ([own.parent] if isinstance(own, Derived) else own.parts)]
        for graph, _, _ in built:
            graph.most_opened = most_opened  # type: ignore[attr-defined]
            graph.extracts_content = most_opened != CLOSED or not for_steps
        done[own] = built[0].derived(own, mode) if isinstance(own, Derived) else Built.joined(built)
    return done[definition]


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


def shortest_expression(derive: Derivation, modes: Sequence[Mode]) -> Form:
    """Return the form that is shortest when written out. Without modes, nothing is factored."""
    forms = []
    for source, edges, is_small in _derivations(derive, modes):
        forms.append(Form(source.nodes, edges, source))
        for style in _styles(is_small) if modes and is_small else ():
            graph, moved = factored(source, edges, style, keep_shared=False)
            forms.append(Form(graph.nodes, moved, graph))
    return min(forms, key=lambda form: written_size(form.nodes, form.edges)[0])


def shortest_steps(derive: Derivation, modes: Sequence[Mode]) -> Form:
    forms = []
    for source, edges, is_small in _derivations(derive, modes):
        for style in _styles(is_small):
            graph, moved = factored(source, edges, style, keep_shared=True)
            for multiply_out in (False, True) if is_small else (False,):
                nodes, shared = with_shared_pairs(graph.nodes, moved, multiply_out=multiply_out)
                forms.append(Form(nodes, shared, graph))
    distinct = {(shared_cost(f.nodes, f.edges), len(f.nodes)): f for f in reversed(forms)}
    shortest = (distinct[key] for key in sorted(distinct)[:_FINALISTS])
    finalists = [Form(*with_fewest_signs(list(f.nodes), list(f.edges)), f.graph) for f in shortest]
    return min(finalists, key=lambda form: shared_cost(form.nodes, form.edges))
