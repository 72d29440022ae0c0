"""What the nodes of a body tell about where it changes fast, which its values alone may not."""

from collections.abc import Sequence
from functools import reduce

from ..algebra import table
from ..algebra.edges import FALSE, Edge
from ..algebra.graph import Graph
from ..algebra.op import OPS, Term
from ..algebra.patterns import terms_of
from ..algebra.structure import STRUCTURED
from ..errors import UnsupportedError
from ..lowering.quadrature import UNLIMITED
from .bodies import depends_on, slope_by
from .indices import INDEX
from .reductions import LARGEST

# Away from where their last operand is small, these are flat to within rounding, or overflow.
_SATURATING = frozenset(
    {"exp", "exp2", "expm1", "weighted_exp", "log_expm1", "gaussian", "bose", "softplus"}
    | {"logistic", "logistic_slope", "sinh", "cosh", "tanh", "coth", "sech", "sech2", "csch"}
    | {"logcosh", "erf", "erfc", "besselk", "airyai", "airyaiprime", "expint", "uppergamma"}
)
_WAVING = frozenset(
    {"sin", "cos", "tan", "cot", "sec", "csc", "sinc", "spherical", "radial", "Si", "Ci"}
    | {"besselj", "bessely", "jn", "yn"}
)
# Besides those with a cut, these can be infinite or infinitely steep, and yet have an integral.
_SINGULAR = frozenset(
    {"power_log", "odd_power", "cbrt", "acosh_slope", "log_expm1", "hypot", "erfinv", "erfcinv"}
    | {"elliptic_k", "elliptic_e", "elliptic_e_slope", "besselk", "bessely", "expint", "Ci", "Chi"}
)
_HIGH_POWER, _SMALL, _MOST_E_FOLDS = 50, 3, 64


def _varying(graph: Graph, body: Edge, x: Edge) -> list[int]:
    order = graph.reach([body], ends=set(graph.split([x[1]], [body])[1]))
    return [number for number in order if depends_on(graph, (1, number), [x[1]])]


def singular_operands(graph: Graph, body: Edge, x: Edge) -> list[Edge]:
    """Return what varies with x, and makes the body singular where it has a certain value."""
    found: list[Edge] = []
    for number in _varying(graph, body, x):
        op, args, data = graph.nodes[number]
        if op == "mul":
            # A quotient may be 0/0 at an end, as `u/Abs(u)` is at the end of each piece.
            is_quotient = not graph.for_closed_forms
            pairs = zip(args, data, strict=True)
            found += [arg for arg, e in pairs if e % 1 or (e < 0 and is_quotient)]
        elif op in ("pow", "odd_power", "power_log"):
            found.append(args[op == "power_log"])
        elif op in _SINGULAR or (op in OPS and OPS[op].has_cut):
            found += args
    return [edge for edge in dict.fromkeys(found) if depends_on(graph, edge, [x[1]])]


def may_wave(graph: Graph, body: Edge, x: Edge) -> bool:
    """Return whether a body has a function that oscillates as x grows."""
    ops = ((graph.nodes[n][0], n in graph.complex) for n in _varying(graph, body, x))
    return any(op in _WAVING or (is_complex and op in _SATURATING) for op, is_complex in ops)


def _exponents(graph: Graph, body: Edge, x: Edge) -> list[Term]:
    """Return each u that the body depends on as steeply as on exp(u)."""
    found: list[Term] = []
    for number in _varying(graph, body, x):
        op, args, data = graph.nodes[number]
        terms = [Term(graph, arg) for arg in args]
        if op in _SATURATING:
            found.append(terms[-1])
        elif op == "pow" and not depends_on(graph, args[0], [x[1]]):
            found.append(terms[1] * table.log(terms[0]))
        elif op == "pow" and not (terms[1].is_number and abs(args[1][0]) < _HIGH_POWER):
            found.append(terms[1] * (terms[0] - 1))
        elif op == "mul":
            found += [
                (b - 1) * e for b, e in zip(terms, data, strict=True) if abs(e) >= _HIGH_POWER
            ]
    return [*map(table.real, found)]


def may_hide(graph: Graph, body: Edge, x: Edge, below: Edge, above: Edge, is_far: Edge) -> Edge:
    """Return whether a peak or a front may lie unseen between `x - below` and `x + above`.

    That is so if an exponent is large at x, while Newton's method expects its zero in that range.
    Where `is_far` is positive, exponents that repeat for ever are left out.
    """
    graph, found = graph.for_derivatives(), {}
    around = graph.scope(body[1])

    def is_reachable(edge: Edge) -> bool:
        return all(graph.nodes[n][0] == INDEX.name for n in graph.scope(edge[1]) - around)

    for exponent in _exponents(graph, body, x):
        own = [term for term in terms_of(graph, exponent.edge) if is_reachable(term)]
        u = Term(graph, (abs((edge := graph.add(own))[0]), edge[1]))
        ops = {graph.nodes[n][0] for n in _varying(graph, u.edge, x)}
        if (
            not ops
            or u.edge in found
            or any(op in STRUCTURED and STRUCTURED[op].is_loop for op in ops)
        ):
            continue
        try:
            slope = Term(graph, slope_by(graph, u.edge, x))
            bend = Term(graph, slope_by(graph, slope.edge, x))
        except UnsupportedError:
            continue
        # An exponent that bends away, as exp(x) or 1/x does, never gets to zero.
        rate, size = slope * table.sign(u), table.absolute(u)
        is_near = ~(~(size < rate * Term(graph, below)) & ~(size < -rate * Term(graph, above)))
        hides = (size > _SMALL) & is_near
        if bend.edge[0]:
            # One that falls with the logarithm of x may get there, however far that is.
            is_endless = ~(Term(graph, below) + Term(graph, above) < UNLIMITED)
            is_falling = size < table.absolute(slope * Term(graph, x)) * _MOST_E_FOLDS
            hides &= (u * bend < 0.9 * slope**2) | (is_endless & is_falling)
        if not ops.isdisjoint(_WAVING):
            hides &= Term(graph, is_far) <= 0
        condition = hides.edge
        while inner := graph.scope(condition[1]) - around - {x[1], below[1], above[1], is_far[1]}:
            condition = LARGEST.anywhere(graph, (1, _innermost(graph, [*inner])), condition)
        found[u.edge] = condition
    return reduce(graph.either, found.values(), FALSE)


def _innermost(graph: Graph, indices: Sequence[int]) -> int:
    """Return an index that is in the limits of no other."""
    return max(indices, key=lambda index: (len(graph.scope(index)), index))


def from_anchor(
    graph: Graph, edges: Sequence[Edge], x: Edge, anchor: Edge, offset: Edge
) -> list[Edge]:
    """Return the edges at `x = anchor + offset`, with `1 - x` exactly `-offset` at the anchor 1.

    Sums that are linear in x are worked out at the anchor first, where they may cancel.
    """
    exact = graph.for_derivatives()
    new = {x[1]: graph.add([anchor, offset])}
    linear = {x[1]}
    for number in sorted({n for edge in edges for n in _varying(graph, edge, x)} - linear):
        op, args, exponents = graph.nodes[number]
        new[number] = graph.again(number, [graph.moved(arg, new) for arg in args])
        moving = [k for k, arg in enumerate(args) if depends_on(graph, arg, [x[1]])]
        is_scaled = op == "mul" and len(moving) == 1 and exponents[moving[0]] == 1
        if (op == "add" or is_scaled) and all(args[k][1] in linear for k in moving):
            linear.add(number)
            if op == "add" and len(moving) < len(args):
                (there,) = graph.substitute([(1, number)], {x[1]: anchor})
                new[number] = exact.add([there, exact.mul(slope_by(graph, (1, number), x), offset)])
    return [graph.moved(edge, new) for edge in edges]
