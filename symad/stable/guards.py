"""A `Piecewise` branch for one point has the derivatives of the branch around it, if they meet."""

from itertools import islice

from ..algebra.edges import Edge, negate
from ..algebra.op import Term, where
from ..structured.slopes import LIKE
from .centres import MOST_CENTRES, solutions
from .polynomials import NoSeries
from .series import Expansion
from .site import Site, frozen, rare, size
from .sketch import Sketch

_ROUNDING = 2.0**-46


def fills_a_gap(site: Site, number: int) -> bool:
    """Return whether a select's branches meet smoothly, whatever the other variables are."""
    (_, condition), *branches = site.nodes[number][1]
    sides = site.nodes[condition][1]
    sketch = Sketch(site, [n for _, n in (*sides, *branches)])
    distance, gap = (
        sketch.graph.add([sketch.edge(a), negate(sketch.edge(b))]) for a, b in (sides, branches)
    )
    for centre in islice(solutions(sketch.graph, distance), MOST_CENTRES):
        expansion = Expansion(sketch, centre)
        try:
            if expansion.order(gap) > 0:
                return not any(expansion.order(x) > 0 for x in expansion.radicands) or all(
                    not expansion.at(gap, order) for order in (1, 3)
                )
        except (NoSeries, ArithmeticError):
            continue
    return False


def filled(site: Site, condition: Edge, then: Edge, otherwise: Edge) -> Edge:
    graph = site.graph
    whole = graph.select(condition, then, otherwise)
    if condition[0] < 0:
        condition, then, otherwise = negate(condition), otherwise, then
    at, around = Term(graph, then), Term(graph, otherwise)
    is_continuous = size(frozen(at) - frozen(around)) <= size(at) * _ROUNDING
    return LIKE.of(
        graph, whole, where(rare(Term(graph, condition)) & ~is_continuous, at, around).edge
    )
