"""An integral as a model and its closed forms have it. A kernel's is cut into smooth pieces."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sympy

from ..algebra import table
from ..algebra.edges import ZERO, Edge
from ..algebra.form_graph import FormGraph
from ..algebra.graph import Graph
from ..algebra.op import OPS, Term
from ..algebra.patterns import factors_of, multiply
from ..algebra.source_graph import SourceGraph
from ..derivatives.forward import Forward
from ..derivatives.reverse import Reverse
from ..errors import UnsupportedError
from . import unevaluated
from .bodies import BOUND, depends_on, slope_by, tangents_within
from .equations import IMPLICIT
from .leibniz import WithLeibnizRule
from .pieces import in_pieces
from .quadrature import lower_integrals
from .reductions import SUM
from .switches import AT_ZERO, FROZEN, Switch, held, switches_in

_CANNOT_LOCATE = (
    "The Integral over {} has a jump or a kink that cannot be located. It lies within a scan, an "
    "ode, a very large call, a Sum that is more than a factor or a term, or an inner Integral "
    "whose switches are curved or many and move with this variable. Write the region with the "
    "limits of the integrals, or split them yourself."
)


class Quadrature(WithLeibnizRule):
    """A kernel's integral of a body without switches. Its data is whether that is a derivative."""

    def of_derivative(self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge) -> Edge:
        """A kink within an implicit equation comes to light only in the derivative."""

        def has_root(switch: Switch) -> bool:
            under = (n for n in graph.reach([switch.argument]) if x[1] in graph.scope(n))
            return any(graph.nodes[n][0] == IMPLICIT.name for n in under)

        found = switches_in(graph, [body], [x[1]]) if IMPLICIT.name in graph.ops else []
        switches = [switch for switch in found if switch.can_be_held and has_root(switch)]
        return self.cut(graph, (x, low, high, body), switches, True)

    def cut(self, graph: Any, args: Sequence[Edge], switches: Sequence[Switch], data: bool) -> Edge:
        smooth = partial(self.of, graph, args[0], data=data)
        return (
            in_pieces(graph.for_values(), args, switches, smooth) if switches else smooth(*args[1:])
        )

    def lower_together(self, lowering: Any, numbers: Sequence[int]) -> None:
        lower_integrals(lowering, numbers)


class Integral(WithLeibnizRule):
    def of(
        self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge, data: Any = None
    ) -> Edge:
        if graph.any_complex([low, high]):
            raise UnsupportedError(
                "The limits of an Integral must be real. Write a complex path as z(t), and "
                "integrate f(z(t))*z'(t) over a real t."
            )
        if isinstance(graph, SourceGraph):
            return super().of(graph, x, low, high, body)
        switches = _switches(graph, x, body)
        if not all(switch.can_be_held for switch in switches):
            if (whole := self._term_by_term(graph, x, low, high, body)) is not None:
                return whole
            if not graph.for_closed_forms:
                raise UnsupportedError(_CANNOT_LOCATE.format(graph.nodes[x[1]][2][1]))
        if graph.for_closed_forms:
            return super().of(graph, x, low, high, body)
        return QUADRATURE.cut(graph, (x, low, high, body), switches, False)

    def steps_in(self, graph: Graph, x: Edge, body: Edge) -> Sequence[Edge]:
        switches = _switches(graph, x, body) if graph.for_closed_forms else ()
        steps = [node for switch in switches if switch.is_jump for node, _, _ in switch.places]
        read = graph.reach(
            [(1, n) for n in steps], ends=(outside := set(graph.split([x[1]], [body])[1]))
        )
        operands = {n for number in read for _, n in graph.nodes[number][1]}
        return sorted(((1, n) for n in operands & outside), key=graph.rank)

    def _term_by_term(
        self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge
    ) -> Edge | None:
        """Move a Sum outside, since each of its terms has switches of its own."""

        def has_families(edge: Edge) -> bool:
            return not all(switch.can_be_held for switch in _switches(graph, x, edge))

        factors = factors_of(graph, body)
        own = [k for k, (factor, _) in enumerate(factors) if has_families(factor)]
        if len(own) != 1 or factors[own[0]][1] != 1:
            return None
        (_, number), others = factors.pop(own[0])[0], multiply(graph, factors)
        op, args, _ = graph.nodes[number]
        if op == SUM.name:
            return SUM.of(graph, args[0], self.of(graph, x, low, high, graph.mul(others, args[1])))
        if op != "add":
            return None
        plain = graph.add([term for term in args if not has_families(term)])
        parts = (graph.mul(others, part) for part in (plain, *filter(has_families, args)))
        return graph.add([self.of(graph, x, low, high, part) for part in parts])

    def is_followed(self, graph: Graph, end: Edge, operand: Edge, x: Edge) -> bool:
        """A closed form is Leibniz's own, if the end is so simple that it is plainly regular."""
        nodes = (graph.nodes[n] for n in graph.reach([end]))
        if any(
            op in OPS or op == IMPLICIT.name or (op == "mul" and any(e % 1 for e in data))
            for op, _, data in nodes
        ):
            return True
        return not FormGraph().adopt(graph, graph.substitute([operand], {x[1]: end}))[0][1]

    def needs_forward_mode(self, sweep: Reverse, number: int) -> bool:
        steps = sweep.graph.nodes[number][1][4:]
        return any(n in sweep.active for _, n in steps) or super().needs_forward_mode(sweep, number)

    def jumps(self, sweep: Forward, number: int) -> Mapping[int, list[Edge]]:
        graph, found = sweep.graph, defaultdict(list)
        x, _, _, body, *steps = graph.nodes[number][1]
        for switch in _switches(graph, x, body) if any(n in sweep.known for _, n in steps) else ():
            (speeds,) = tangents_within(
                sweep.chain, [switch.argument], {x[1]: {}}, sweep.known, sweep.is_wirtinger
            )
            knots = getattr(switch.thresholds, "array", None)
            is_moving = speeds or (knots and knots[1] in sweep.known)
            # The root of an equation with a kink has one itself, just where it would switch.
            is_bent = any(
                s.argument == switch.argument
                for s in switches_in(graph, [*speeds.values()], [x[1]])
            )
            if switch.is_jump and is_moving and (knots or is_bent or not switch.can_be_held):
                raise UnsupportedError(
                    "This derivative of an Integral has no closed form, since it moves the knots "
                    "of a table, or a switch within a loop or an equation. Its kernel computes it."
                )
            for j, speed in speeds.items() if switch.is_jump else ():
                found[j].append(self._jump(graph, number, switch, speed))
        return found

    def _jump(self, graph: Graph, number: int, switch: Switch, speed: Edge) -> Edge:
        """Return what a switch adds as its argument changes at this speed."""
        x, low, high, body = graph.nodes[number][1][:4]
        u, slope = Term(graph, switch.argument), slope_by(graph, switch.argument, x)
        change = (_side(graph, x, body, switch, 1) - _side(graph, x, body, switch, -1)) * Term(
            graph, speed
        )
        if switch.thresholds is not AT_ZERO:
            change, u = change * sympy.pi, table.sin(u * sympy.pi)
        elif not depends_on(graph, slope, [x[1]]):
            place = -Term(graph, *graph.substitute([u.edge], {x[1]: ZERO})) / Term(graph, slope)
            there = Term(graph, *graph.substitute([change.edge], {x[1]: place.edge}))
            is_between = _past(Term(graph, high), place) - _past(Term(graph, low), place)
            return (there / table.absolute(Term(graph, slope)) * is_between).edge
        slots = (sympy.Dummy("xi_1", dummy_index=0),)
        impulse = 1, graph.node("opaque", (u.edge,), (slots, sympy.DiracDelta(*slots)))
        return self.of(graph, x, low, high, graph.mul(change.edge, impulse))

    def write(self, writer: Any, number: int) -> Any:
        x, low, high, body = map(writer.edge, writer.nodes[number][1][:4])
        return unevaluated.reduction(sympy.Integral, body, (x, low, high))


def _past(end: Term, place: Term) -> Term:
    op, _, data = end.graph.nodes[end.edge[1]]
    if op == "constant" and data.is_infinite:
        return end.like(int(end.edge[0] > 0))
    return table.heaviside(end - place, table.HALF)


def _side(graph: Graph, x: Edge, body: Edge, switch: Switch, way: int) -> Term:
    """Return the body just to one side of a switch, for an x at which that switches."""
    u = Term(graph, switch.argument)
    sample = u.like(table.HALF * way) + (0 if switch.thresholds is AT_ZERO else u)
    edges, known = held(graph, [body], [switch], lambda *_: sample.edge), {}
    if switch.thresholds is not AT_ZERO:  # The argument is a whole number there.
        frozen = Term(graph, FROZEN.of(graph, sample.edge))
        known[table.floor(frozen).edge[1]] = (u - int(way < 0)).edge
        known[table.ceiling(frozen).edge[1]] = (u + int(way > 0)).edge
    for number in graph.reach(edges):  # Another switch's impulse lies elsewhere.
        op, _, data = graph.nodes[number]
        if op == "opaque" and "DiracDelta" in str(data[1]) and x[1] in graph.scope(number):
            known[number] = ZERO
    return Term(graph, *graph.substitute(edges, known))


def _switches(graph: Graph, x: Edge, body: Edge) -> list[Switch]:
    """A kink in an equation leaves its root continuous, and so does any switch an integral."""

    def is_harmless(switch: Switch) -> bool:
        is_within = switch.inner and all(graph.nodes[n][0] == BOUND.name for n in switch.inner)
        return bool(is_within) and (graph.for_closed_forms or not switch.is_jump)

    return [switch for switch in switches_in(graph, [body], [x[1]]) if not is_harmless(switch)]


INTEGRAL, QUADRATURE = Integral("integral"), Quadrature("quadrature")
