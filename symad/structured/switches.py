"""Where a body jumps or has a kink, and the same body with each switch held on one side.

A *switch* has an `argument`, and thresholds that cut the argument's range into pieces: zero for a
condition, the whole numbers for `floor`, and the knots for a table. A side is named by a *sample*,
which is any value of the argument in that piece. A held body is smooth, even beyond the piece.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sympy

from ..algebra import table
from ..algebra.edges import FALSE, ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..algebra.op import Term, where
from ..algebra.patterns import factors_of, multiply
from ..algebra.structure import NOTHING, Scope, StructuredOp
from ..constructs.numbers import Numbers
from ..derivatives.partials import is_inert
from ..derivatives.reverse import active_nodes
from ..lowering.nodes import Lowering
from ..lowering.splines import axes_of
from .arrays import LOAD
from .calls import CALL
from .data import CONSTANTS, LENGTH
from .indices import MOST
from .tables import SEARCH, SPLINE


class Frozen(StructuredOp):
    """(x,): a real value that derivatives take to be a constant."""

    is_inert = is_written_in_place = True

    def of(self, graph: Graph, value: Edge) -> Edge:
        return (1, graph.node(self.name, (value,), None, False)) if value[1] else value

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, args[0])

    def lower(self, lowering: Lowering, number: int) -> None:
        lowering.define(number, [lowering.value(lowering.graph.nodes[number][1][0])])

    def write(self, writer: Any, number: int) -> Any:
        return writer.edge(writer.nodes[number][1][0])


FROZEN = Frozen("frozen")


class Thresholds:
    """The values at which a switch changes sides."""

    def around(self, sample: Term) -> tuple[Term, Term]:
        """Return the thresholds below and above a sample. Where there is none, it is infinite."""
        raise NotImplementedError


class _Zero(Thresholds):
    """A sample of exactly 0 stands for an argument that stays at 0."""

    def around(self, sample: Term) -> tuple[Term, Term]:
        return where(sample < 0, -math.inf, 0), where(sample < 0, 0, math.inf)


class _WholeNumbers(Thresholds):
    def around(self, sample: Term) -> tuple[Term, Term]:
        return (low := table.floor(sample)), low + 1


@dataclass(frozen=True)
class Knots(Thresholds):
    """An array in order. With a period, they repeat, and the last is the first again."""

    array: Edge
    first: float = 0
    period: float = 0

    def around(self, sample: Term) -> tuple[Term, Term]:
        graph, shift = sample.graph, sample.like(0)
        if self.period:
            shift = table.floor((sample - self.first) / self.period) * self.period
        count = LENGTH.of(graph, self.array, 0)
        rank, last = (
            SEARCH.of(graph, (sample - shift).edge, self.array),
            graph.add([count, (-1, 0)]),
        )
        if self.period:
            rank = MOST.least(graph, MOST.of(graph, rank, ONE), last)
        places = MOST.of(graph, graph.add([rank, (-1, 0)]), ZERO), MOST.least(graph, rank, last)
        low, high = (Term(graph, LOAD.of(graph, self.array, [k])) + shift for k in places)
        passed = Term(graph, rank)
        return where(passed > 0, low, -math.inf), where(passed < Term(graph, count), high, math.inf)


AT_ZERO, AT_WHOLE_NUMBERS = _Zero(), _WholeNumbers()


@dataclass(eq=False)
class Switch:
    argument: Edge
    thresholds: Thresholds
    bound: Scope  # the bound nodes that vary, and none if they are variables
    # Whether some node jumps there. Otherwise only slopes do.
    is_jump: bool = False
    # The bound nodes of sums and loops within the body that the argument depends on. If there are
    # any, this is a family of switches, which has no one side.
    inner: Scope = frozenset()
    # Whether it lies in a call that stayed a call, whose result is then the argument, or has
    # knots that move with the bound nodes.
    is_hidden: bool = False
    # The nodes that switch, each with which of its arguments this is, and what multiple of it.
    places: list[tuple[int, int, Any]] = field(default_factory=list)

    @property
    def can_be_held(self) -> bool:
        return not (self.inner or self.is_hidden)

    def around(self, graph: Graph, sample: Edge) -> tuple[Edge, Edge]:
        low, high = self.thresholds.around(Term(graph, sample))
        return low.edge, high.edge


class Kind(NamedTuple):
    """How an op switches. Both functions take the node's data and then its operands."""

    arguments: Callable[..., Sequence[tuple[Term, Thresholds]]]
    # It takes a sample of each argument first, and gives the node's value on those sides.
    held: Callable[..., Term]
    is_jump: bool | Callable[[Any], bool] = True  # or a function of the data
    is_step: bool = False  # whether it is constant between its thresholds
    is_by_factors: bool = False  # whether its arguments are factors of its operands


def _at_zero(argument: Callable[..., Term]) -> Callable[..., Any]:
    return lambda _, *operands: [(argument(*operands), AT_ZERO)]


def _at_whole_numbers(argument: Callable[..., Term]) -> Callable[..., Any]:
    return lambda _, *operands: [(argument(*operands), AT_WHOLE_NUMBERS)]


def _if_real(_: Any, x: Term, *others: Term) -> list[tuple[Term, Thresholds]]:
    return [] if x.is_complex else [(x, AT_ZERO)]


def _at_cut(_: Any, z: Term, *others: Term) -> list[tuple[Term, Thresholds]]:
    return [(table.imaginary(z), AT_ZERO)] if z.is_complex else []


def _side(sample: Term) -> Term:
    return where(sample < 0, -1, 1)


def _turned(z: Term, sample: Term) -> tuple[Term, Term]:
    """Return z turned by a right angle, so that its half plane misses the cut, and the angle."""
    return z * (_side(sample) * -sympy.I), _side(sample) * (sympy.pi / 2)


def _angle(samples: Sequence[Term], _: Any, y: Term, x: Term) -> Term:
    side = _side(samples[0])
    return side * (y.like(sympy.pi / 2) - table.atan2(x, side * y))


def _argument(samples: Sequence[Term], _: Any, z: Term) -> Term:
    if not z.is_complex:
        return table.argument(samples[0])
    return _angle(samples, None, table.imaginary(z), table.real(z))


def _squared(x: Term) -> tuple[list[tuple[Term, int]], Term]:
    """Return the factors with even exponents, each with its exponent, and the rest's product."""
    factors = factors_of(x.graph, x.edge)
    even = [(f, e) for f, e in factors if f[1] and e % 2 == 0 and not x.is_complex]
    rest = (
        multiply(x.graph, [factor for factor in factors if factor not in even]) if even else x.edge
    )
    return [(Term(x.graph, f), e) for f, e in even], Term(x.graph, rest)


def _under_root(_: Any, z: Term, *others: Term) -> list[tuple[Term, Thresholds]]:
    """A root or a logarithm of a square is one of an absolute value."""
    return _at_cut(_, z) + [(factor, AT_ZERO) for factor, _ in _squared(z)[0]]


def _sizes(samples: Sequence[Term], x: Term) -> tuple[list[tuple[Term, int]], Term]:
    even, rest = _squared(x)
    return [(_side(s) * factor, e) for s, (factor, e) in zip(samples, even, strict=True)], rest


def _logarithm(samples: Sequence[Term], _: Any, z: Term) -> Term:
    if not z.is_complex:
        sizes, rest = _sizes(samples, z)
        return sum((table.log(size) * e for size, e in sizes), table.log(rest))
    turned, angle = _turned(z, samples[0])
    return table.log(turned) + angle * sympy.I


def _power(samples: Sequence[Term], _: Any, z: Term, exponent: Term, *hint: Term) -> Term:
    if not z.is_complex:
        sizes, rest = _sizes(samples, z)
        return math.prod((size ** (exponent * e) for size, e in sizes), start=rest**exponent)
    turned, angle = _turned(z, samples[0])
    return turned**exponent * table.exp(angle * exponent * sympy.I)


def _under_roots(exponents: Any, *factors: Term) -> list[tuple[Term, Thresholds]]:
    """In a closed form, a root is a factor of a product."""
    roots = (f for f, e in zip(factors, exponents, strict=True) if e % 1 and not f.is_complex)
    return [own for root in roots for own in _under_root(None, root)]


def _roots(samples: Sequence[Term], exponents: Any, *factors: Term) -> Term:
    product, rest = factors[0].like(1), iter(samples)
    for factor, e in zip(factors, exponents, strict=True):
        own = [next(rest) for _ in _under_roots([e], factor)]
        product *= _power(own, None, factor, factor.like(e)) if own else factor**e
    return product


def _divisors(_: Any, x: Term) -> list[tuple[Term, Thresholds]]:
    """An arc tangent jumps where its operand has a pole."""
    odd = [(f, -e) for f, e in factors_of(x.graph, x.edge) if f[1] and e < 0 and e % 2 == 1]
    return [(Term(x.graph, multiply(x.graph, odd)), AT_ZERO)] if odd and not x.is_complex else []


def _arc_tangent(samples: Sequence[Term], _: Any, x: Term) -> Term:
    factors, side = factors_of(x.graph, x.edge), _side(samples[0])
    others = [(f, e) for f, e in factors if not (f[1] and e < 0 and e % 2 == 1)]
    return table.atan2(
        side * Term(x.graph, multiply(x.graph, others)), side * _divisors(_, x)[0][0]
    )


def _differences(_: Any, *operands: Term) -> list[tuple[Term, Thresholds]]:
    return [(a - b, AT_ZERO) for a, b in itertools.combinations(operands, 2)]


def _extreme(sign: int) -> Callable[..., Term]:
    def held(samples: Sequence[Term], _: Any, *operands: Term) -> Term:
        pairs = dict(zip(itertools.combinations(range(len(operands)), 2), samples, strict=True))
        value = operands[-1]
        for k in reversed(range(len(operands) - 1)):
            wins = [~(pairs[k, j] * sign < 0) for j in range(k + 1, len(operands))]
            value = where(_all(wins), operands[k], value)
        return where(_all(sample.equals(sample) for sample in samples), value, math.nan)

    return held


def _all(conditions: Iterable[Term]) -> Term:
    first, *rest = conditions
    for condition in rest:
        first = first & condition
    return first


def _spline_knots(data: Any, *point: Term) -> list[tuple[Term, Thresholds]]:
    (axes, sign), ends, found = axes_of(data[0]), data[0].ends, []
    for axis, x in zip(axes, point, strict=True):
        knots = axis.knots
        if ends in ("nan", "periodic") or not len(knots):
            knots = np.unique([axis.low, *knots, axis.high])
        period = float(axis.high - axis.low) if ends == "periodic" else 0
        found.append(
            (x * sign, Knots(CONSTANTS.of(x.graph, Numbers(knots)), float(axis.low), period))
        )
    return found  # type: ignore[return-value]


def _spline_piece(samples: Sequence[Term], data: Any, *point: Term) -> Term:
    """Return a piece as its Taylor polynomial about the samples, which must not be knots."""
    (own, orders), graph = data, point[0].graph
    centres = [sample * axes_of(own)[1] for sample in samples]

    def polynomial(chosen: list[int]) -> Term:
        if (axis := len(chosen)) == len(point):
            return Term(graph, SPLINE.of(graph, [c.edge for c in centres], own, chosen))
        distance, total = point[axis] - centres[axis], point[axis].like(0)
        for power in reversed(
            range(own.degrees[axis] - orders[axis] + 1 if distance.edge[0] else 1)
        ):
            total = polynomial([*chosen, orders[axis] + power]) + total * distance / (power + 1)
        return total

    return polynomial([])


def _spline_jumps(data: Any) -> bool:
    return any(
        n >= axis.smooth_orders for n, axis in zip(data[1], axes_of(data[0])[0], strict=True)
    )


def _rank(samples: Sequence[Term], _: Any, x: Term, knots: Term) -> Term:
    return Term(x.graph, SEARCH.of(x.graph, samples[0].edge, knots.edge))


def _step(arguments: Callable[..., Any], of_sample: Callable[[Term], Term]) -> Kind:
    return Kind(arguments, lambda samples, *_: of_sample(samples[0]), is_step=True)


_DIFFERENCE, _ITSELF = _at_zero(lambda a, b: a - b), _at_whole_numbers(lambda x: x)
_RATIO = _at_whole_numbers(lambda a, b: a / b)
# By op. A module that defines a further op that switches adds its row.
KINDS: dict[str, Kind] = {
    "less": _step(_DIFFERENCE, lambda sample: sample < 0),
    "less_equal": _step(_DIFFERENCE, lambda sample: sample <= 0),
    "sign": _step(_if_real, table.sign),
    "heaviside": Kind(_if_real, lambda s, _, x, h: table.heaviside(s[0], h), is_step=True),
    "floor": _step(_ITSELF, table.floor),
    "ceiling": _step(_ITSELF, table.ceiling),
    "quotient": _step(_RATIO, table.floor),
    "frac": Kind(_ITSELF, lambda s, _, x: x - table.floor(s[0])),
    "mod": Kind(_RATIO, lambda s, _, a, b: a - b * table.floor(s[0])),
    "abs": Kind(_if_real, lambda s, _, x: table.sign(s[0]) * x, is_jump=False),
    "odd_power": Kind(_if_real, lambda s, _, x, e, size: table.sign(s[0]) * size),
    "max": Kind(_differences, _extreme(1), is_jump=False),
    "min": Kind(_differences, _extreme(-1), is_jump=False),
    "acot": Kind(_if_real, lambda s, _, x: _side(s[0]) * table.atan2(1, _side(s[0]) * x)),
    "atan2": Kind(_if_real, _angle),
    "arg": Kind(lambda _, z: _if_real(_, z) + _at_cut(_, z), _argument),
    "log": Kind(_under_root, _logarithm, is_by_factors=True),
    "pow": Kind(_under_root, _power, is_by_factors=True),
    "mul": Kind(_under_roots, _roots, is_by_factors=True),
    "atan": Kind(_divisors, _arc_tangent, is_by_factors=True),
    SEARCH.name: Kind(lambda _, x, knots: [(x, Knots(knots.edge))], _rank, is_step=True),
    SPLINE.name: Kind(_spline_knots, _spline_piece, _spline_jumps),
}


def _terms(graph: Graph, edges: Iterable[Edge]) -> list[Term]:
    return [Term(graph, edge) for edge in edges]


def _arguments(graph: Graph, number: int, args: Sequence[Edge]) -> Sequence[tuple[Term, Any]]:
    op, _, data = graph.nodes[number]
    return KINDS[op].arguments(data, *_terms(graph, args)) if op in KINDS else ()


def moving_nodes(graph: Graph, order: Sequence[int], bound: Collection[int]) -> set[int]:
    """Return the nodes of `order` that change with `bound` other than in steps."""
    steps = {
        number
        for number in order
        if graph.nodes[number][0] in KINDS
        and KINDS[graph.nodes[number][0]].is_step
        and number not in graph.complex
    }
    return active_nodes(graph, [number for number in order if number not in steps], bound)


def switches_in(graph: Graph, edges: Sequence[Edge], bound: Collection[int]) -> list[Switch]:
    """Return the switches that the edges meet as `bound` varies. Inner ones come first.

    A condition on something that only changes in steps, as `floor(x) < 2` is, is no switch.
    """
    around = frozenset(bound).union(*(graph.scope(n) for _, n in edges))
    own = frozenset(n for n in bound if n in graph.scope(n))
    order = graph.reach(edges, ends=set(graph.split(own, edges)[1]))
    if own:  # A node in the body may bind the same nodes for itself.
        carriers = graph.states.union(bound)
        order = [n for n in order if not graph.scope(n).isdisjoint(carriers)]
    moving, order = moving_nodes(graph, order, bound), _between_knots(graph, edges, order)
    found: dict[tuple, Switch] = {}
    for number in order:
        op, args, data = graph.nodes[number]
        if moving.isdisjoint(n for _, n in args):
            continue
        if op == CALL.name and _has_switches(data):
            found[number,] = Switch((1, number), AT_ZERO, own, is_jump=True, is_hidden=True)
        for position, (term, thresholds) in enumerate(_arguments(graph, number, args)):
            c, n = term.edge
            if n not in moving and n not in _with_new(graph, term.edge, moving):
                continue
            argument, scale = ((1, n), c) if thresholds is AT_ZERO else (term.edge, 1)
            inner = graph.scope(number) - around
            switch = found.setdefault((argument, thresholds), Switch(argument, thresholds, own))
            is_jump = KINDS[op].is_jump
            switch.is_jump |= is_jump(data) if callable(is_jump) else is_jump
            switch.is_hidden |= isinstance(thresholds, Knots) and thresholds.array[1] in moving
            switch.inner |= inner
            switch.places.append((number, position, scale))
    return list(found.values())


def _is_on_knot(graph: Graph, number: int, searched: Container[Edge]) -> bool:
    op, args, _ = graph.nodes[number]
    return op == "equal" and args[0] in searched and graph.nodes[args[1][1]][0] == LOAD.name


def _between_knots(graph: Graph, edges: Sequence[Edge], order: Sequence[int]) -> list[int]:
    """Leave out of `order` what a table needs only for a point that is exactly on a knot."""
    searched = {graph.nodes[n][1][0] for n in order if graph.nodes[n][0] == SEARCH.name}
    needed = {n for _, n in edges}
    for number in reversed(order) if searched else ():
        op, args, _ = graph.nodes[number]
        is_skipped = op == "select" and args[0][0] > 0 and _is_on_knot(graph, args[0][1], searched)
        needed.update(n for _, n in args[2 * is_skipped :] if number in needed)
    return [number for number in order if number in needed or not searched]


def _with_new(graph: Graph, edge: Edge, moving: set[int]) -> set[int]:
    """Return `moving`, after adding those of the few nodes that an argument has brought."""
    for number in graph.reach([edge], ends=moving):
        op, args, _ = graph.nodes[number]
        is_step = op in KINDS and KINDS[op].is_step
        if not (is_step or is_inert(op)) and any(n in moving for _, n in args):
            moving.add(number)
    return moving


def _has_switches(procedure: Any) -> bool:
    graph = procedure.graph.fork()
    return bool(switches_in(graph, procedure.outputs, procedure.inputs))


def held(
    graph: Graph,
    edges: Sequence[Edge],
    switches: Sequence[Switch],
    sample_of: Callable[[Switch, Edge], Edge],
) -> list[Edge]:
    """Return the edges with each of these switches held on a side.

    `sample_of(switch, argument)` is asked once for each, inner ones first. It is given the
    argument with the switches inside it held already. No derivative goes through a sample.
    """
    places: dict[int, dict[int, tuple[Switch, Any]]] = {}
    for switch in switches:
        for number, position, scale in switch.places:
            places.setdefault(number, {})[position] = switch, scale
    at_zero = {s.argument[1]: s for s in switches if s.thresholds is AT_ZERO}
    at_knots = {s.argument: s for s in switches if isinstance(s.thresholds, Knots)}
    samples: dict[Switch, Term] = {}
    new: dict[int, Edge] = {}
    seen: set[int] = set()
    # A node that binds these for itself may have the same switches, which are none of ours.
    carriers = switches[0].bound if switches else NOTHING

    def sample(switch: Switch) -> Term:
        if switch not in samples:
            for number in graph.reach([switch.argument], ends=seen):
                rebuild(number)
            argument = graph.moved(switch.argument, new)
            samples[switch] = Term(graph, FROZEN.of(graph, sample_of(switch, argument)))
        return samples[switch]

    def rebuild(number: int) -> None:
        seen.add(number)
        op, args, data = graph.nodes[number]
        moved = [graph.moved(arg, new) for arg in args]
        if own := places.get(number):
            # An argument that does not vary is its own sample.
            # Holding what is inside may change how an operand factors, so some kinds go first.
            operands = args if KINDS[op].is_by_factors else moved
            sides = [
                sample(own[k][0]) * own[k][1] if k in own else term
                for k, (term, _) in enumerate(_arguments(graph, number, operands))
            ]
            edge = KINDS[op].held(sides, data, *_terms(graph, operands)).edge
            if KINDS[op].is_by_factors:
                for part in graph.reach(
                    [edge], ends=seen.union(s.edge[1] for s in samples.values())
                ):
                    rebuild(part)
                edge = graph.moved(edge, new)
            new[number] = edge
        elif op == "equal" and (switch := at_zero.get(_difference(graph, *args))):
            new[number] = sample(switch).equals(0).edge
        elif _is_on_knot(graph, number, at_knots):
            new[number] = FALSE  # A table is on one side of its knot, even at the knot.
        elif op == "equal" and args[0] == args[1] in at_knots:  # It asks whether that is NaN.
            new[number] = (side := sample(at_knots[args[0]])).equals(side).edge
        elif list(args) != moved and not (carriers and graph.scope(number).isdisjoint(carriers)):
            new[number] = graph.again(number, moved)

    for number in graph.reach(edges) if switches else ():
        if number not in seen:
            rebuild(number)
    return [graph.moved(edge, new) for edge in edges]


def _difference(graph: Graph, a: Edge, b: Edge) -> int:
    return (Term(graph, a) - Term(graph, b)).edge[1]
