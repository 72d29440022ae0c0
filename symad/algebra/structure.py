"""What the passes ask of an op that is more than a function of scalars.

Each such op is one class in `symad.structured`, as a scalar op is one row of the table. The passes
find it in `STRUCTURED` by a node's op, and never name it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from .edges import Edge, Node

Scope = frozenset[int]
# Some operands, and the nodes that are bound within them.
Group = tuple[Sequence[int], Sequence[Edge]]
STRUCTURED: dict[str, "StructuredOp"] = {}
NOTHING: Scope = frozenset()


class StructuredOp:
    """A node's value is a scalar, an array that `load` reads, or parts that `pick` takes.

    Each op also has an `of` that makes its node, with whatever parameters suit it. The passes lie
    above this module, so their types are not named below: `sweep` is a `Forward` or a `Reverse`,
    and the others are `Bounds`, `Lowering` and `Writer`.
    """

    is_bound = False  # whether an op around it gives it its value, as a sum does for its index
    is_inert = False  # whether no derivative passes through it
    is_integer = False  # whether it is lowered to an integer
    is_loop = False  # whether it runs a loop, which it may share with others
    has_moving_switches = False  # whether it varies even with what only its conditions read
    is_seen_through = False  # whether the rules of its users go straight to its operands
    passes_conjugate = False  # whether its conjugate is the same op on conjugate operands
    is_written_in_place = False  # whether `steps` never gives it a name

    def __init__(self, name: str) -> None:
        self.name = name
        STRUCTURED[name] = self

    def groups(self, args: Sequence[Edge], data: Any) -> Sequence[Group]:
        """Return all the operands, with what the op binds in each."""
        return [((), args)]

    def rebuild(self, graph: Any, args: Sequence[Edge], data: Any) -> Edge:
        """Return the op on new operands, which may be of another graph."""
        return 1, graph.node(self.name, tuple(args), data)

    def level(self, data: Any) -> int:
        """Return a bound node's level, which is above those of the nodes bound within it."""
        return 0

    def shifted(self, data: Any, levels: int) -> Any:
        """Return a bound node's data, moved clear of this many levels of other bound nodes."""
        return data

    def forward(self, sweep: Any, number: int) -> Any:
        """Return the node's tangents, in the form that `Forward.known` holds for its value."""
        raise NotImplementedError(self.name)

    def transpose(self, sweep: Any, number: int, received: Mapping[int, list]) -> None:
        """Send on what each row's adjoint has received, in the form that `Reverse` describes."""
        raise NotImplementedError(self.name)

    def bounds(self, graph: Any, number: int) -> tuple[Sequence[Edge], Sequence[Edge]]:
        """Return values that an integer is never below, and values that it is never above."""
        return (), ()

    def cause(self, graph: Any, shapes: Any, number: int) -> Any:
        """Return the `Cause` for which the node itself can make a kernel fail, if there is one."""
        return None

    def faults(self, bounds: Any, number: int, found: list[Edge]) -> list[Edge]:
        """Return conditions under which the node is at fault, given those of its operands."""
        return found

    def lower(self, lowering: Any, number: int) -> None:
        """Write the node's instructions, and record its value."""
        raise NotImplementedError(self.name)

    def lower_together(self, lowering: Any, numbers: Sequence[int]) -> None:
        """Lower loops that do not depend on one another."""
        for number in numbers:
            self.lower(lowering, number)

    def write(self, writer: Any, number: int) -> Any:
        """Return the node as SymPy."""
        raise NotImplementedError(self.name)


def scope_of(node: Node, number: int, known: Sequence[Scope] | Mapping[int, Scope]) -> Scope:
    """Return the bound nodes that a node depends on and does not bind, given its operands'."""
    op, args, data = node
    structure, scope = STRUCTURED.get(op), NOTHING
    for bound, operands in structure.groups(args, data) if structure else [((), args)]:
        for _, n in operands:
            if not known[n] <= scope:
                own = known[n].difference(bound) if bound else known[n]
                scope = scope | own if scope else own
    return scope | {number} if structure and structure.is_bound else scope
