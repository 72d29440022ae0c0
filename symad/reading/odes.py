"""The reader of `symad.ode`."""

from collections.abc import Sequence

from ..algebra.edges import ZERO, Edge, negate
from ..algebra.graph import Graph
from ..constructs.odes import Ode
from ..errors import InputValueError
from ..lowering.bounds import Cause
from ..stepping.system import Jump, Place, System, Unknown
from ..structured.accumulations import indices_over
from ..structured.arrays import LOAD
from ..structured.carried import STATE
from ..structured.data import CONSTANTS, LENGTH, array_op
from ..structured.indices import INDEX
from ..structured.odes import ODE, PATH
from ..structured.reductions import LARGEST
from ..structured.slopes import REQUIRE
from .arrays import Rows
from .binders import hiding, substitute
from .translate import Reading, Translator, reads


class _Path(Rows):
    """Each unknown has an array of its own, so only those that are read are kept."""

    def __init__(self, t: Translator, arrays: Sequence[Edge], shape: Sequence[int]) -> None:
        graph, self.arrays = t.graph, arrays
        rows = indices_over(graph, [LENGTH.of(graph, arrays[0], 0)], t.level_above(arrays[:1]))
        super().__init__(t, rows, [LOAD.of(graph, own, rows) for own in arrays], shape)

    def in_column(self, column: int, rows: Sequence[Edge]) -> Edge:
        return LOAD.of(self.t.graph, self.arrays[column], rows)


@reads(Ode)
def _ode(t: Translator, node: Ode) -> Reading:
    graph, size, (variables, trees) = t.graph, len(node.states), hiding(t, node.bound, node.inside)
    first, *starts = yield from t.numbers([node.first, *node.starts])
    body = yield from t.numbers(trees)
    if node.has_rows:
        (value,) = yield [node.end]
        if value.rank != 1:
            raise InputValueError(f"The times of an ode need one axis, not {value.rank}.")
        times = value.whole()
        level = t.level_above([*body, times])
        (index,) = indices_over(graph, [LENGTH.of(graph, times, 0)], level)
        end = LOAD.of(graph, times, [index])
        if graph.nodes[times[1]][0] != CONSTANTS.name or not node.first.is_number:
            first = _if_in_order(graph, first, times, level)
    else:
        (end,) = yield from t.numbers([node.end])
        index = INDEX.of(graph, ZERO, ZERO, t.level_above([*body, end]))
    time, *states = (STATE.of(graph, index, k, False, own) for k, own in enumerate(node.bound))
    body = substitute(t, body, variables, [time, *states])
    unknowns = list(map(Unknown, states, starts, body))
    places = [Place(0, k, atol) for k, atol in enumerate(node.atols)]
    jumps = [Jump(body[k], body[k + 1 : k + 1 + size]) for k in range(size, len(body), size + 1)]
    system = System(
        index, time, first, end, unknowns, places, node.settings, jumps, [0] * len(jumps)
    )
    whole = ODE.of(graph, system)
    arrays = [PATH.of(graph, whole, k, node.side) for k in range(size)]
    if node.has_rows:
        return _Path(t, arrays, node.state_shape)
    return Rows(t, (), [LOAD.of(graph, own, [ZERO]) for own in arrays], node.state_shape)


def _if_in_order(graph: Graph, first: Edge, times: Edge, level: int) -> Edge:
    """Return the first time, provided that the others all lead away from it in one direction."""
    count = LENGTH.of(graph, times, 0)
    index = INDEX.of(graph, ZERO, graph.add([count, (-2, 0)]), level)
    pair = [LOAD.of(graph, times, [k]) for k in (index, graph.add([index, (1, 0)]))]
    ends = [first, LOAD.of(graph, times, [ZERO])]
    is_broken = graph.compare("less", ZERO, count)
    for way in (1, -1):
        turns = LARGEST.anywhere(graph, index, negate(graph.compare("less_equal", *pair[::way])))
        is_behind = graph.compare("less", *ends[::-way])
        is_broken = graph.both(is_broken, graph.either(turns, is_behind))
    name = array_op(graph, times).called(graph, times[1])
    what = f"the times of an ode in {name} are out of order"
    advice = ", or one is NaN. Sort them, and start no later than the first."
    cause = Cause(1, InputValueError, what, advice)
    return REQUIRE.of(graph, first, negate(is_broken), cause)
