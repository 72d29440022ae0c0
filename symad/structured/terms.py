"""Number the terms of scatters, and find which of them a sparse result must store."""

from collections.abc import Sequence
from functools import reduce

from ..algebra.edges import ONE, TRUE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..derivatives.chain import Chain
from .carried import STATE, Slot
from .data import DATA, LENGTH
from .indices import INDEX, MOST, WHOLE
from .loops import HELD, HISTORY, LOOP, ROUNDS
from .parts import PICK
from .scatters import Scatter

_COUNTING = frozenset({INDEX.name, LENGTH.name, MOST.name, WHOLE.name, DATA.name})


def term_numbers(graph: Graph, scatters: Sequence[Scatter]) -> list[Edge]:
    """Return a number from 0 up for each term, which no other term has."""
    start, found = ZERO, []
    for scatter in scatters:
        number, count = _numbered(graph, scatter.loops)
        found.append(graph.add([start, number]))
        start = WHOLE.of(graph, graph.add([start, count]))
    return found


def _numbered(graph: Graph, loops: Sequence[Edge]) -> tuple[Edge, Edge]:
    """Return the number of a round of some nested loops, and how many rounds there are."""
    number, size = ZERO, ONE
    for index in reversed(loops):
        done = graph.add([index, negate(graph.nodes[index[1]][1][0])])
        if index[1] in graph.scope(size[1]):  # The inner loops differ in length.
            so_far = STATE.of(graph, index, 0, False)
            loop = LOOP.of(graph, index, [Slot(so_far, ZERO, graph.add([so_far, size]))])
            number, size = (
                graph.add([HISTORY.row(graph, loop, 0, done), number]),
                PICK.of(graph, loop, 0),
            )
        else:  # The outermost index lies on the lanes, so its numbers follow one another.
            count = MOST.as_length(graph, INDEX.count(graph, index))
            number, size = graph.add([done, graph.mul(count, number)]), graph.mul(count, size)
    return number, size


def whatever_the_stops(graph: Graph, scatter: Scatter) -> Scatter:
    """Return a scatter with zeros for the rounds after an early stop, so its pattern is fixed."""
    for depth in range(len(scatter.loops)):
        index = scatter.loops[depth]
        first, last = graph.nodes[index[1]][1]
        nodes = ((number, graph.nodes[number]) for number in graph.reach([last]))
        stops = {
            number: ZERO if op == HELD.name else INDEX.count(graph, graph.nodes[args[0][1]][1][0])
            for number, (op, args, _) in nodes
            if op in (HELD.name, ROUNDS.name)
        }
        if stops:
            wider = INDEX.of(graph, first, graph.substitute([last], stops)[0], graph.new_level())
            value = graph.select(graph.compare("less_equal", index, last), scatter.value, ZERO)
            edges = [*scatter.edges[:-1], value]
            scatter = scatter.with_edges(graph.substitute(edges, {index[1]: wider}))
    return scatter


def is_present(graph: Graph, value: Edge) -> Edge:
    """Return what must hold of indices and lengths for a term to be no structural zero."""
    pending, found = Chain(graph).open(value)[0], []
    for condition in pending:
        op, parts, _ = graph.nodes[condition[1]]
        ops = {graph.nodes[n][0] for n in graph.reach([condition])}
        if "variable" not in ops and ops & STRUCTURED.keys() <= _COUNTING:
            found.append(condition)
        elif op == "and" and condition[0] > 0:
            pending += parts
    return reduce(graph.both, found, TRUE)
