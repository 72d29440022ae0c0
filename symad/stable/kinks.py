"""At a kink, make a derivative of any order the mean of the two one-sided ones.

The table's rules give that wherever a kink's value is used linearly. Otherwise they take the square
of a mean for the mean of a square. So the last node that is not linear in a kink is written out
once for each side, and at the kink it has the derivatives of the mean of the two.
"""

from collections.abc import Sequence
from functools import reduce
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
    return op in ("add", "select", SUM.name) or not any(varying)


class _Sides:
    def __init__(self, graph: SourceGraph, edges: Sequence[Edge], order: int) -> None:
        self.graph, self.order = graph, graph.reach(edges)
        found = {n: _kink(graph, n) for n in self.order if graph.nodes[n][0] in KINKS}
        # The first derivative of what is continuous is linear in the slopes of its kinks.
        places = {
            k.place for n, k in found.items() if k and (order > 1 or graph.nodes[n][0] in JUMPS)
        }
        self.kinks = {n: kink for n, kink in found.items() if kink and kink.place in places}
        # By node: the places that it depends on, and those that it is to be written out for.
        self.places: dict[int, list[Place]] = {}
        self.last: dict[int, list[Place]] = {}
        self.copied: dict[int, set[Place]] = {}
        if self.kinks:
            self._spread()
            self._find_last(edges)

    def _spread(self) -> None:
        graph = self.graph
        for number in self.order:
            op, args, _ = graph.nodes[number]
            if op in CONDITIONS or (op in STRUCTURED and op != SUM.name):
                continue
            own = [place for _, n in args for place in self.places.get(n, ())]
            if op == SUM.name:
                own = [p for p in own if all(graph.scope(n) <= graph.scope(number) for _, n in p)]
            own = list(dict.fromkeys(own))
            own = own if len(own) <= _MOST_KINKS else []
            if number in self.kinks and self.kinks[number].place not in own:
                own = [*own[: _MOST_KINKS - 1], self.kinks[number].place]
            if own:
                self.places[number] = own

    def _find_last(self, edges: Sequence[Edge]) -> None:
        """Go down from the results, with the places in which all that lies above is linear."""
        graph = self.graph
        linear = {n: set(self.places.get(n, ())) for _, n in edges}
        for number in reversed(self.order):
            op, args, _ = graph.nodes[number]
            if number not in linear or (op in STRUCTURED and op not in _SEARCHED):
                continue
            own, copied = self.places.get(number, []), self.copied.setdefault(number, set())
            for place in (place for place in own if place in linear[number]):
                if not _is_linear(
                    graph, number, [place in self.places.get(n, ()) for _, n in args]
                ):
                    self.last.setdefault(number, []).append(place)
                    copied.add(place)
            for _, n in () if op in CONDITIONS else args:
                below = self.places.get(n, ())
                passed = (p for p in below if p not in own or p in linear[number])
                linear.setdefault(n, set()).update(set(passed) - set(self.last.get(number, ())))
                self.copied.setdefault(n, set()).update(copied.intersection(below))

    def written(self, edges: Sequence[Edge]) -> list[Edge]:
        graph = self.graph = self.graph.fork()
        new: dict[int, Edge] = {}
        sided: dict[tuple[Place, int], dict[int, Edge]] = {}
        for number in self.order:
            op, args, _ = graph.nodes[number]
            for key in ((p, side) for p in sorted(self.copied.get(number, ())) for side in (1, -1)):
                own = sided.setdefault(key, {})
                moved = [graph.moved(arg, own if arg[1] in own else new) for arg in args]
                if (kink := self.kinks.get(number)) and kink.place == key[0]:
                    own[number] = _on_side(graph, op, moved, kink.side * key[1])
                else:
                    own[number] = graph.again(number, moved)
            if any(n in new for _, n in args):
                new[number] = graph.again(number, [graph.moved(arg, new) for arg in args])
            if number in self.last:
                means = {}
                for place in self.last[number]:
                    at = Term(graph, graph.add([graph.moved(term, new) for term in place]))
                    above, below = (Term(graph, sided[place, s][number]) for s in (1, -1))
                    means[rare(frozen(at).equals(0))] = (above + below) / 2
                plain = Term(graph, new.get(number, (1, number)))
                new[number] = LIKE.of(graph, plain.edge, _blended(plain, means).edge)
        return [graph.moved(edge, new) for edge in edges]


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
