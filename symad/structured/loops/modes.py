"""Pass adjoints through a loop in forward mode, where that is cheaper than running back.

The loop's slopes by its few inputs are found as it runs, and the adjoints are multiplied by those.
"""

from collections.abc import Mapping
from functools import cache

import sympy

from ...algebra.edges import ONE
from ...algebra.graph import Graph
from ...algebra.structure import STRUCTURED
from ...derivatives.forward import Forward
from ...derivatives.reverse import Reverse
from ..carried import inputs_of, is_seen_through
from ..data import ArrayOp
from ..derivative import PARAMETER
from ..parts import WithParts
from ..reductions import SUM
from ..scatters import Scatter
from .tangents import LoopForward

# For each row, reverse mode runs a round backwards and then sums over the rounds. It also repeats
# the round's own arithmetic, and writes and reads each state twice.
_EACH_ROW, _ONCE, _EACH_STATE = 1.3, 0.7, 4
# Forward mode may take this many times as long, where it spares the whole history.
_WORTH_NO_HISTORY = 2
_MOST_DIRECTIONS = 256


def send_by_forward_mode(sweep: Reverse, number: int, received: Mapping[int, list]) -> bool:
    """Send on a loop's adjoints, or return False if reverse mode should."""
    graph, chain = sweep.graph, sweep.chain
    if (found := _from_few_sources(sweep, number)) is None:
        return False
    sources, mode = found
    items = [(row, slot, item) for row, pairs in received.items() for slot, item in pairs]
    has_history = any(isinstance(item, Scatter) for *_, item in items)
    edges = [e for *_, own in items for e in (own.edges if isinstance(own, Scatter) else [own])]
    # Each row of a Jacobian that has an index of its own would need a sweep back by itself.
    outer = sweep.enclosing - graph.scope(number)
    is_repeated = any(not outer.isdisjoint(graph.scope(n)) for _, n in edges)
    reverse = (_EACH_ROW * len(received) + _ONCE) * mode.size + _EACH_STATE * len(mode.form.slots)
    is_dearer = mode.work(has_history) > reverse * (1 if has_history else _WORTH_NO_HISTORY)
    if is_dearer and not (is_repeated or graph.for_closed_forms):
        return False
    tangents = mode.tangents(has_history)
    final, history = cache(tangents.__getitem__), cache(tangents.history)
    for row, slot, item in items:
        own = item if isinstance(item, Scatter) else Scatter((), (), item)
        for j, slope in (history(slot).at(own.position) if own.position else final(slot)).items():
            sweep.send(sources[j], row, SUM.gated(chain, own.loops, chain.times(own.value, slope)))
    return True


def _from_few_sources(sweep: Reverse, number: int) -> tuple[list[int], LoopForward] | None:
    """Return the scalars that a loop varies with, and forward mode with a direction for each.

    Those are its own inputs, or else the variables that they are made of, if these are fewer.
    """
    graph = sweep.graph
    if sweep.is_forced and not graph.for_closed_forms:
        return None
    inputs = [n for n in inputs_of(graph, graph.needs(number)) if n in sweep.active]
    before = [n for n in graph.reach((1, n) for n in inputs) if n in sweep.active]
    leaves = [n for n in before if n in sweep.leaves]
    ops = {graph.nodes[n][0] for n in before} & STRUCTURED.keys()
    is_from_leaves = (
        (len(leaves) < len(inputs) or graph.for_closed_forms)
        and all(graph.nodes[n][0] == "variable" for n in leaves)
        and not any(STRUCTURED[op].is_loop or STRUCTURED[op].is_bound for op in ops)
    )
    sources = leaves if is_from_leaves else [n for n in inputs if not is_seen_through(graph, n)]
    if (
        len(sources) > _MOST_DIRECTIONS
        or not all(is_scalar(graph, n) for n in sources)
        or not graph.complex.isdisjoint(graph.reach([(1, number)]))
    ):
        return None
    outside = Forward(sweep.chain, {n: {j: ONE} for j, n in enumerate(sources)}, False)
    outside.run(before if is_from_leaves else sorted({*inputs} - {*sources}), [(1, number)])
    graph.direction_names = [str(graph.nodes[n][2]) for n in sources] if is_from_leaves else ()
    known = {n: outside.known[n] for n in inputs if n in outside.known}
    return sources, LoopForward(sweep.chain, number, known)


def is_scalar(graph: Graph, number: int) -> bool:
    op, _, data = graph.nodes[number]
    is_array = op == PARAMETER.name and isinstance(data[1], sympy.IndexedBase)
    return not (is_array or isinstance(STRUCTURED.get(op), ArrayOp | WithParts))
