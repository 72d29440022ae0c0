"""An integral as a model and its closed forms have it. A kernel's is cut into smooth pieces."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sympy

from ..algebra import table
from ..algebra.edges import ZERO, Edge
from ..algebra.graph import Graph
from ..algebra.kernel_graph import KernelGraph
from ..algebra.op import Term
from ..algebra.patterns import factors_of, multiply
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
from .switches import AT_WHOLE_NUMBERS, AT_ZERO, Switch, held, switches_in


class Quadrature(WithLeibnizRule):
    """An integral in a kernel. Its body has no switches."""

    def of_derivative(self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge) -> Edge:
        """A kink within an implicit equation comes to light only in the derivative."""

        def has_root(switch: Switch) -> bool:
            under = (n for n in graph.reach([switch.argument]) if x[1] in graph.scope(n))
            return any(graph.nodes[n][0] == IMPLICIT.name for n in under)

        found = switches_in(graph, [body], [x[1]]) if IMPLICIT.name in graph.ops else []
        switches = [switch for switch in found if switch.can_be_held and has_root(switch)]
        return self.cut(graph, (x, low, high, body), switches)

    def cut(self, graph: Any, args: Sequence[Edge], switches: Sequence[Switch]) -> Edge:
        if not switches:
            return self.of(graph, *args)
        return in_pieces(graph.for_values(), args, switches, partial(self.of, graph, args[0]))

    def lower_together(self, lowering: Any, numbers: Sequence[int]) -> None:
        lower_integrals(lowering, numbers)


class Integral(WithLeibnizRule):
    def of(self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge) -> Edge:
        if graph.any_complex([low, high]):
            raise UnsupportedError(
                "The limits of an Integral must be real. Write a complex path as z(t), and "
                "integrate f(z(t))*z'(t) over a real t."
            )
        if not isinstance(graph, KernelGraph):
            return super().of(graph, x, low, high, body)
        switches = [s for s in switches_in(graph, [body], [x[1]]) if not _is_harmless(graph, s)]
        if all(switch.can_be_held for switch in switches):
            return QUADRATURE.cut(graph, (x, low, high, body), switches)
        return self._term_by_term(graph, x, low, high, body)

    def _term_by_term(self, graph: Graph, x: Edge, low: Edge, high: Edge, body: Edge) -> Edge:
        """Move a Sum outside, since each of its terms has switches of its own."""

        def has_families(edge: Edge) -> bool:
            return not all(switch.can_be_held for switch in switches_in(graph, [edge], [x[1]]))

        factors = factors_of(graph, body)
        own = [k for k, (factor, _) in enumerate(factors) if has_families(factor)]
        if len(own) == 1 and factors[own[0]][1] == 1:
            (_, number), others = factors.pop(own[0])[0], multiply(graph, factors)
            op, args, _ = graph.nodes[number]
            if op == SUM.name:
                inner = self.of(graph, x, low, high, graph.mul(others, args[1]))
                return SUM.of(graph, args[0], inner)
            if op == "add":
                plain = graph.add([term for term in args if not has_families(term)])
                parts = [plain, *filter(has_families, args)]
                return graph.add(
                    [self.of(graph, x, low, high, graph.mul(others, p)) for p in parts]
                )
        raise UnsupportedError(
            f"The Integral over {graph.nodes[x[1]][2][1]} has a jump or a kink that cannot be "
            "located: it lies within a scan, a very large call, a Sum that is not just a factor or "
            "a term, or an inner Integral whose switches are curved or many and move with this "
            "variable. Write the region with the limits of the integrals, or split them yourself."
        )

    def is_followed(self, graph: Graph, end: Edge, operand: Edge, x: Edge) -> bool:
        """A closed form is Leibniz's own, unless that may be infinite."""
        (there,) = graph.substitute([operand], {x[1]: end})
        is_solved = any(graph.nodes[n][0] == BOUND.name and n != x[1] for n in graph.reach([end]))
        return not there[1] or (is_solved and not graph.scope(end[1]))

    def needs_forward_mode(self, sweep: Reverse, number: int) -> bool:
        x, _, _, body = sweep.graph.nodes[number][1]
        jumps = [s for s in switches_in(sweep.graph, [body], [x[1]]) if s.is_jump]
        if any(n in sweep.active for s in jumps for n in sweep.graph.reach([s.argument])):
            return True
        return super().needs_forward_mode(sweep, number)

    def jumps(self, sweep: Forward, number: int) -> Mapping[int, list[Edge]]:
        graph, found = sweep.graph, {}  # type: ignore[var-annotated]
        x, _, _, body = graph.nodes[number][1]
        for switch in switches_in(graph, [body], [x[1]]):
            (speeds,) = tangents_within(
                sweep.chain, [switch.argument], {x[1]: {}}, sweep.known, sweep.is_wirtinger
            )
            for j, speed in speeds.items() if switch.is_jump else ():
                found.setdefault(j, []).append(self._jump(graph, number, switch, speed))
        return found

    def _jump(self, graph: Graph, number: int, switch: Switch, speed: Edge) -> Edge:
        """Return what a switch adds as its argument changes at this speed."""
        x, low, high, body = (Term(graph, edge) for edge in graph.nodes[number][1])
        u = Term(graph, switch.argument)
        if not switch.can_be_held or switch.thresholds not in (AT_ZERO, AT_WHOLE_NUMBERS):
            raise UnsupportedError(
                "This derivative of an Integral has no closed form, since it moves the knots of a "
                "table, or the switches in a Sum. Its kernel does compute it."
            )
        middle = u.like(0) if switch.thresholds is AT_ZERO else table.floor(u + table.HALF)
        after, before = (
            Term(graph, *held(graph, [body.edge], [switch], lambda *_, s=s: (middle + s).edge))
            for s in (table.HALF, -table.HALF)
        )
        change, slope = (
            (after - before) * Term(graph, speed),
            Term(graph, slope_by(graph, u.edge, x.edge)),
        )
        if switch.thresholds is not AT_ZERO:
            change, u = change * sympy.pi, table.sin(u * sympy.pi)
        elif not depends_on(graph, slope.edge, [x.edge[1]]):
            place = -Term(graph, *graph.substitute([u.edge], {x.edge[1]: ZERO})) / slope
            there = Term(graph, *graph.substitute([change.edge], {x.edge[1]: place.edge}))
            return (there / table.absolute(slope) * (_past(high, place) - _past(low, place))).edge
        slots = (sympy.Dummy("xi_1", dummy_index=0),)
        impulse = graph.node("opaque", (u.edge,), (slots, sympy.DiracDelta(*slots)))
        return self.of(
            graph, x.edge, low.edge, high.edge, (change * Term(graph, (1, impulse))).edge
        )

    def write(self, writer: Any, number: int) -> Any:
        x, low, high, body = map(writer.edge, writer.nodes[number][1])
        return unevaluated.reduction(sympy.Integral, body, (x, low, high))


def _past(end: Term, place: Term) -> Term:
    op, _, data = end.graph.nodes[end.edge[1]]
    if op == "constant" and data.is_infinite:
        return end.like(int(end.edge[0] > 0))
    return table.heaviside(end - place, table.HALF)


def _is_harmless(graph: Graph, switch: Switch) -> bool:
    """A kink in an implicit equation leaves its root continuous."""
    is_in_equation = all(graph.nodes[n][0] == BOUND.name for n in switch.inner)
    return bool(switch.inner) and is_in_equation and not switch.is_jump


INTEGRAL, QUADRATURE = Integral("integral"), Quadrature("quadrature")
