"""What a row of the table holds, and the notation that its rules are written in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ..errors import UnsupportedError
from .edges import Edge


class Term:
    """An edge that knows its graph, so that a rule reads as a formula."""

    __slots__ = ("edge", "graph")

    def __init__(self, graph: Any, edge: Edge) -> None:
        self.graph, self.edge = graph, edge

    def edge_of(self, other: Any) -> Edge:
        return other.edge if isinstance(other, Term) else self.graph.number(other)

    def like(self, other: Any) -> Term:
        """Return a number as a term of the same graph."""
        return Term(self.graph, self.edge_of(other))

    @property
    def is_complex(self) -> bool:
        return self.edge[1] in self.graph.complex

    @property
    def is_number(self) -> bool:
        return not self.edge[1]

    def operands_if(self, op: str) -> list[Term]:
        """Return the operands, if this is a multiple of a node with this op."""
        name, args, _ = self.graph.nodes[self.edge[1]]
        return [Term(self.graph, a) for a in args] if name == op else []

    def __add__(self, other: Any) -> Term:
        return Term(self.graph, self.graph.add((self.edge, self.edge_of(other))))

    def __mul__(self, other: Any) -> Term:
        return Term(self.graph, self.graph.mul(self.edge, self.edge_of(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Term:
        return Term(self.graph, (-self.edge[0], self.edge[1]))

    def __sub__(self, other: Any) -> Term:
        return self + -other

    def __rsub__(self, other: Any) -> Term:
        return -self + other

    def __truediv__(self, other: Any) -> Term:
        return Term(self.graph, self.graph.product((self.edge, self.edge_of(other)), (1, -1)))

    def __rtruediv__(self, other: Any) -> Term:
        return self.like(other) / self

    def __pow__(self, other: Any) -> Term:
        return Term(self.graph, self.graph.power(self.edge, self.edge_of(other)))

    def __lt__(self, other: Any) -> Term:
        return Term(self.graph, self.graph.compare("less", self.edge, self.edge_of(other)))

    def __le__(self, other: Any) -> Term:
        return Term(self.graph, self.graph.compare("less_equal", self.edge, self.edge_of(other)))

    def __gt__(self, other: Any) -> Term:
        return self.like(other) < self

    def equals(self, other: Any) -> Term:
        return Term(self.graph, self.graph.compare("equal", self.edge, self.edge_of(other)))

    def __and__(self, other: Term) -> Term:
        return Term(self.graph, self.graph.both(self.edge, other.edge))

    def __or__(self, other: Term) -> Term:
        return Term(self.graph, self.graph.either(self.edge, other.edge))

    __invert__ = __neg__


def where(condition: Term, then: Any, otherwise: Any = 0) -> Term:
    edges = condition.edge, condition.edge_of(then), condition.edge_of(otherwise)
    return Term(condition.graph, condition.graph.select(*edges))


class Wirtinger(NamedTuple):
    """The partial of a complex op that is not holomorphic: `dy = p*dz + q*conjugate(dz)`."""

    p: Any
    q: Any


@dataclass(frozen=True, eq=False)
class Op:
    """One function. Both modes of differentiation, closed forms, tests and docs read this row."""

    # Also the name of its routine in `codegen.functions`, unless lowering has its own recipe.
    name: str
    # The SymPy class that it reads from and writes to. Without one it is a helper that computes
    # `plain` more carefully, and closed forms and complex numbers get `plain` itself.
    sympy: Any
    # (result, *operands) -> one partial for each operand, or None where there is no closed form.
    # A real result of a complex operand gives the g of `dy = re(g*dz)`.
    partials: Callable[..., Sequence[Any]]
    # Points where it is smooth, awkward ones included. The tests visit each.
    samples: tuple[tuple[float, ...], ...]
    parity: Literal["odd", "even"] | None = None  # in the last operand
    plain: Callable[..., Term] | None = None
    # Returns a simpler term with the same value, or None.
    shortcut: Callable[..., Term | None] | None = None
    # Which operands may be complex.
    complex: Literal["all", "last", "none"] = "all"
    is_real: bool = False  # whatever its operands are
    is_complex: bool = False  # likewise
    is_symmetric: bool = False
    has_cut: bool = False  # so that conjugation does not pass through it

    def __call__(self, *args: Any) -> Term:
        some = next(a for a in args if isinstance(a, Term))
        return Term(some.graph, some.graph.apply(self, *map(some.edge_of, args)))

    def require_complex(self, graph: Any, args: Sequence[Edge]) -> None:
        """Refuse complex operands that this op does not take."""
        refused = {"all": (), "last": args[:-1], "none": args}[self.complex]
        if graph.any_complex(refused):
            what = "a complex value" if self.complex == "none" else "a complex order"
            raise UnsupportedError(
                f"{self.sympy.__name__} of {what} is not supported. "
                "Apply it to a real quantity, such as re(...), im(...) or Abs(...)."
            )


OPS: dict[str, Op] = {}


def define(name: str, sympy: Any, partials: Callable[..., Any], at: list, **traits: Any) -> Op:
    assert at, f"{name} needs test points"
    samples = tuple(point if isinstance(point, tuple) else (point,) for point in at)
    op = OPS[name] = Op(name, sympy, partials, samples, **traits)
    return op
