"""At a kink, make a derivative of any order the mean of the two one-sided ones.

The table's rules give that wherever a kink's value is used linearly. Otherwise they take the square
of a mean for the mean of a square. So what depends on such a kink is written out once for
each side, as far as the result or the next loop. At the kink, that has the derivatives of the mean.
"""

from collections.abc import Collection, Sequence
from functools import reduce
from itertools import product
from typing import NamedTuple

import sympy

from ..algebra.edges import CONDITIONS, ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..algebra.op import Term, where
from ..algebra.patterns import terms_of
from ..algebra.source_graph import SourceGraph
from ..algebra.structure import STRUCTURED
from ..structured.accumulations import ACCUMULATION
from ..structured.arrays import LOAD
from ..structured.derivative import DERIVATIVE
from ..structured.loops import HISTORY, LOOP
from ..structured.parts import PICK
from ..structured.reductions import PRODUCT, SUM
from ..structured.slopes import LIKE
from .site import any_of, frozen, rare

JUMPS = frozenset({"sign", "heaviside"})
KINKS = JUMPS | {"abs", "max", "min"}
# A node that depends on more kinks than this is not written out, which keeps the work linear.
_MOST_KINKS = 3
# Within other ops, such as an ODE, a kink is a switch that the op locates itself.
_SEARCHED = frozenset(
    op.name for op in (SUM, PRODUCT, ACCUMULATION, LOAD, PICK, LOOP, HISTORY, DERIVATIVE, LIKE)
)
# The terms of what is zero at a kink. Kinks with the same terms change sides together.
Place = tuple[Edge, ...]


class _Kink(NamedTuple):
    place: Place
    side: int  # -1 if its own argument is negative where the place's is positive


def _kink(graph: SourceGraph, number: int) -> _Kink | None:
    op, args, _ = graph.nodes[number]
    if graph.any_complex(args) or len(args) > 2:
        return None
    if op == "heaviside" and graph.exact(args[1]) != sympy.S.Half:
        return None
    sides = [args[0], negate(args[1])] if op in ("max", "min") else args[:1]
    terms = sorted((n, c) for side in sides for c, n in terms_of(graph, side) if c)
    if not terms or not terms[-1][0]:
        return None
    side = 1 if terms[-1][1] > 0 else -1
    return _Kink(tuple((c * side if len(terms) > 1 else 1, n) for n, c in terms), side)


def _on_side(graph: SourceGraph, op: str, args: Sequence[Edge], side: int) -> Edge:
    if op in ("max", "min"):
        return args[(side > 0) != (op == "max")]
    if op == "abs":
        return args[0] if side > 0 else negate(args[0])
    return (side, 0) if op == "sign" else ONE if side > 0 else ZERO


def _is_linear(graph: SourceGraph, number: int, varying: Sequence[bool]) -> bool:
    op, _, exponents = graph.nodes[number]
    if op == "mul":
        return [e for e, varies in zip(exponents, varying, strict=True) if varies] == [1]
    return op in ("add", "select") or not any(varying)


class _Sides:
    def __init__(self, graph: SourceGraph, edges: Sequence[Edge], order: int) -> None:
        self.graph, self.order = graph, graph.reach(edges)
        found = {n: _kink(graph, n) for n in self.order if graph.nodes[n][0] in KINKS}
        # The first derivative of what is continuous is linear in the slopes of its kinks.
        places = {
            k.place for n, k in found.items() if k and (order > 1 or graph.nodes[n][0] in JUMPS)
        }
        self.kinks = {n: kink for n, kink in found.items() if kink and kink.place in places}
        # By node: the places that it depends on, and those in which it is not linear.
        self.places: dict[int, list[Place]] = {}
        self.bent: dict[int, set[Place]] = {}
        # The places that a node is written out for, and those of them that end with it.
        self.copied: dict[int, set[Place]] = {}
        self.last: dict[int, set[Place]] = {}
        if self.kinks:
            self._spread()
            self._find_last(edges)

    def _spread(self) -> None:
        graph, places = self.graph, self.places
        for number in self.order:
            op, args, _ = graph.nodes[number]
            if op in CONDITIONS or op in STRUCTURED:
                continue
            own = list(dict.fromkeys(place for _, n in args for place in places.get(n, ())))
            own = own if len(own) <= _MOST_KINKS else []
            if number in self.kinks and self.kinks[number].place not in own:
                own = [*own[: _MOST_KINKS - 1], self.kinks[number].place]
            if own:
                places[number] = own
                self.bent[number] = {place for place in own if self._is_bent(number, place)}

    def _is_bent(self, number: int, place: Place) -> bool:
        args = self.graph.nodes[number][1]
        varying = [place in self.places.get(n, ()) for _, n in args]
        is_bent_below = any(place in self.bent.get(n, ()) for _, n in args)
        return is_bent_below or not _is_linear(self.graph, number, varying)

    def _find_last(self, edges: Sequence[Edge]) -> None:
        def end_at(number: int, going_on: Collection[Place] = ()) -> None:
            if ending := self.bent.get(number, set()).difference(going_on):
                self.last.setdefault(number, set()).update(ending)
            self.copied.setdefault(number, set()).update(ending)

        for _, n in edges:
            end_at(n)
        for number in reversed(self.order):
            op, args, _ = self.graph.nodes[number]
            if number not in self.copied or op in CONDITIONS:
                continue
            for _, n in args if op not in STRUCTURED or op in _SEARCHED else ():
                end_at(n, self.places.get(number, ()))
                self.copied[n] |= self.copied[number].intersection(self.places.get(n, ()))

    def written(self, edges: Sequence[Edge]) -> list[Edge]:
        graph = self.graph = self.graph.fork()
        # A node's value, and that with the mean slopes for those that its places do not reach.
        plain: dict[int, Edge] = {}
        whole: dict[int, Edge] = {}
        sided: dict[tuple[Place, int], dict[int, Edge]] = {}
        for number in self.order:
            op, args, _ = graph.nodes[number]
            own = self.places.get(number, ())
            moved = [
                graph.moved((c, n), plain if self.last.get(n, set()).issubset(own) else whole)
                for c, n in args
            ]
            for place, side in product(sorted(self.copied.get(number, ())), (1, -1)):
                known = sided.setdefault((place, side), {})
                given = [
                    graph.moved(a, known) if a[1] in known else b
                    for a, b in zip(args, moved, strict=True)
                ]
                if (kink := self.kinks.get(number)) and kink.place == place:
                    known[number] = _on_side(graph, op, given, kink.side * side)
                else:
                    known[number] = graph.again(number, given)
            if tuple(moved) != args:
                plain[number] = graph.again(number, moved)
            if number in self.last:
                means = {}
                for place in sorted(self.last[number]):
                    at = Term(graph, graph.add([graph.moved(term, plain) for term in place]))
                    above, below = (Term(graph, sided[place, s][number]) for s in (1, -1))
                    means[rare(frozen(at).equals(0))] = (above + below) / 2
                value = Term(graph, plain.get(number, (1, number)))
                whole[number] = LIKE.of(graph, value.edge, _blended(value, means).edge)
        return [graph.moved(edge, whole if edge[1] in whole else plain) for edge in edges]


def _blended(plain: Term, means: dict[Term, Term]) -> Term:
    """Where several kinks meet, each adds its own correction to the plain derivatives."""
    total = reduce(Term.__add__, [where(is_at, mean) for is_at, mean in means.items()])
    if len(means) > 1:
        others = reduce(Term.__add__, [where(is_at, 1) for is_at in means]) - 1
        total = total - where(~others.equals(0), others * plain)
    return where(any_of([*means]), total, plain)


def has_sides(graph: SourceGraph, edges: Sequence[Edge], order: int) -> bool:
    """Return whether the table's rules would miss the mean at some kink, up to this order."""
    return may_have_sides(graph, order) and bool(_Sides(graph, edges, order).last)


def two_sided(
    graph: SourceGraph, edges: Sequence[Edge], order: int
) -> tuple[SourceGraph, Sequence[Edge]]:
    """Return a model whose derivatives up to this order hold at kinks. Mostly it is the same."""
    if not may_have_sides(graph, order) or not (sides := _Sides(graph, edges, order)).last:
        return graph, edges
    written = sides.written(edges)
    return sides.graph, written


def may_have_sides(graph: Graph, order: int) -> bool:
    return order > 0 and not graph.ops.isdisjoint(KINKS if order > 1 else JUMPS)
