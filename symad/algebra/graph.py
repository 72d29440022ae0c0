"""A hash-consed expression graph whose edges carry the signs.

A double negation cannot be written down, and `a - b` and `b - a` share a node. Nodes are numbered
as they are made, so operands come before their users. A node's op is a row of the table, a
structured op, or one of:

    variable  data is the SymPy variable        constant  data is a SymPy number
    add       the sum of its operands           mul       data holds each operand's exponent
    less, less_equal, equal, and                select    (condition, then, otherwise)
    opaque    an undefined function: data is (variables, SymPy template)
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import sympy

from .edges import CONDITIONS, FALSE, TRUE, ZERO, Edge, Node, negate
from .op import OPS, Op, Term
from .structure import NOTHING, STRUCTURED, Scope, scope_of

_CONTAINERS = list, dict, set


class Graph(ABC):
    """What all graphs share. Subclasses decide how arithmetic is normalised."""

    # Whether to keep to what a person would write, rather than to what doubles compute best.
    for_closed_forms = False
    # Whether what is used twice will be written once, which makes reuse shorter than merging.
    for_steps = False
    # Whether 2*x + 2*y becomes 2*(x + y), whose 2 then moves on to whatever uses it.
    extracts_content = True

    def __init__(self) -> None:
        self.nodes: list[Node] = [("one", (), None)]
        self.numbers: dict[tuple, int] = {}
        self.complex: set[int] = set()
        # Selects whose other side is zero, as (condition, value).
        self.gates: dict[int, tuple[Edge, Edge]] = {}
        self.ops: set[str] = set()  # the rows of the table and the structured ops that are in use
        self.sealed: set[int] = set()
        # Bound nodes that lie within one another's reach have different levels.
        self.levels: set[int] = set()
        self.states: set[int] = set()  # the bound nodes that loops carry from round to round
        self.index_names: dict[int, sympy.Basic] = {}  # by level
        self.direction_names: Sequence[str] = ()  # of the latest forward sweep, for closed forms
        # For some nodes: another node, and an equal value that is free where that one is computed.
        self.twins: dict[int, tuple[int, Edge]] = {}
        self.facts: dict[Any, Any] = {}  # what passes have found out about nodes, and may reuse
        self.insides: dict[int, Any] = {}  # the same, for `tails`
        self._scopes: list[Scope] = [NOTHING]

    def fork(self) -> Self:
        """Return a copy to extend. Edges of this graph mean the same in it."""
        return self._like(
            type(self),
            {k: v.copy() if type(v) in _CONTAINERS else v for k, v in vars(self).items()},
        )

    @staticmethod
    def _like(kind: type, attributes: dict[str, Any]) -> Any:
        twin: Any = object.__new__(kind)
        twin.__dict__ = attributes
        return twin

    def for_derivatives(self) -> Self:
        """Return the graph as derivatives write to it. It holds the very same nodes."""
        return self

    def for_values(self) -> Self:
        """Undo `for_derivatives`."""
        return self

    def node(
        self, op: str, args: tuple[Edge, ...], data: Any = None, is_complex: bool | None = None
    ) -> int:
        key = (op, args, data)
        fresh = len(self.nodes)
        number = self.numbers.setdefault(key, fresh)
        if number == fresh:
            self.nodes.append(key)
            if op in STRUCTURED:
                self.ops.add(op)
            if is_complex or (is_complex is None and self.complex and self.any_complex(args)):
                self.complex.add(number)
        return number

    def any_complex(self, edges: Iterable[Edge]) -> bool:
        return any(n in self.complex for _, n in edges)

    def starts_with(self, other: Self) -> bool:
        """Return whether another graph's edges mean the same in this one."""
        return other.nodes == self.nodes[: len(other.nodes)]

    def reach(self, edges: Iterable[Edge], floor: int = 0, ends: Collection[int] = ()) -> list[int]:
        """Return the nodes that the edges depend on, operands first.

        The search stops at `ends`, and at the nodes up to `floor`. Those are left out.
        """
        nodes = self.nodes
        seen = {n for _, n in edges if n > floor}.difference(ends)
        pending = list(seen)
        seen.update(ends)
        for number in pending:
            for _, n in nodes[number][1]:
                if n > floor and n not in seen:
                    seen.add(n)
                    pending.append(n)
        pending.sort()
        return pending

    # Arithmetic

    @abstractmethod
    def number(self, value: Any) -> Edge:
        """Return a Python or SymPy number as an edge."""

    @abstractmethod
    def add(self, terms: Sequence[Edge]) -> Edge: ...

    @abstractmethod
    def product(self, factors: Sequence[Edge], exponents: Sequence[Any]) -> Edge:
        """Return the product of each factor to its exponent, a Python number."""

    @abstractmethod
    def power(self, base: Edge, exponent: Edge) -> Edge: ...

    @abstractmethod
    def fold(self, op: Op, args: Sequence[Edge]) -> Edge | None:
        """Return the value of an op on numbers, or None to keep it as a node."""

    def mul(self, a: Edge, b: Edge) -> Edge:
        return self.product((a, b), (1, 1))

    def seal(self, edge: Edge) -> Edge:
        """Mark a value that the user named, so that it is not merged into what uses it."""
        self.sealed.add(edge[1])
        return edge

    def smooth_square(self, number: int) -> Edge | None:
        """Return the square of an Abs or hypot node, in a form that is smooth at zero."""
        op, parts, _ = self.nodes[number]
        if op not in ("abs", "hypot"):
            return None
        if self.any_complex(parts):
            return self.apply(OPS["norm"], *parts)
        return self.add([self.product([part], [2]) for part in parts])

    def squares_in(self, edge: Edge, *, or_number: bool = False) -> list[Edge]:
        """Return the a, b, ... of a real `a**2 + b**2 + ...`, and nothing for any other edge."""
        op, terms, _ = self.nodes[edge[1]]
        if op != "add" or edge[1] in self.complex:
            return []
        parts = [self.nodes[n] for c, n in terms if c == edge[0] == 1]
        bases = [args[0] for op, args, exponents in parts if op == "mul" and exponents == (2,)]
        if or_number and not terms[0][1] and terms[0][0] > 0:
            bases.append((terms[0][0] ** 0.5, 0))
        return bases if len(bases) == len(terms) else []

    def rank(self, edge: Edge) -> Any:
        """Return a key that puts operands in their standard order."""
        return edge[1], edge[0]

    def variable(self, variable: sympy.Basic, is_complex: bool) -> Edge:
        return 1, self.node("variable", (), variable, is_complex)

    def apply(self, op: Op, *args: Edge) -> Edge:
        is_complex = bool(self.complex) and self.any_complex(args)
        if op.sympy is None and op.plain and (self.for_closed_forms or is_complex):
            return op.plain(*(Term(self, a) for a in args)).edge
        if op.shortcut and (known := op.shortcut(*(Term(self, a) for a in args))) is not None:
            return known.edge
        if is_complex:
            op.require_complex(self, args)
        if not any(n for _, n in args) and (value := self.fold(op, args)) is not None:
            return value
        sign = 1
        if op.parity:
            c, n = args[-1]
            if op.parity == "even" and self.nodes[n][0] == "abs":
                inner = self.nodes[n][1][0]
                c, n = (c, n) if inner[1] in self.complex else (c * inner[0], inner[1])
            sign = -1 if c < 0 and op.parity == "odd" else 1
            args = (*args[:-1], (abs(c), n))
        elif op.is_symmetric:
            args = tuple(sorted(args, key=self.rank))
        self.ops.add(op.name)
        return sign, self.node(op.name, args, None, is_complex and not op.is_real)

    # Conditions

    def compare(self, op: str, a: Edge, b: Edge) -> Edge:
        if not a[1] and not b[1]:
            holds = {"less": a[0] < b[0], "less_equal": a[0] <= b[0], "equal": a[0] == b[0]}[op]
            return TRUE if holds else FALSE
        if op == "equal" and (a if a[1] else b)[0] < 0:
            a, b = negate(a), negate(b)
        return 1, self.node(op, (a, b), None, False)

    def both(self, a: Edge, b: Edge) -> Edge:
        if FALSE in (a, b) or a == negate(b):
            return FALSE
        if a in (TRUE, b) or b == TRUE:
            return b if a == TRUE else a
        for x, (c, n) in ((a, b), (b, a)):
            # x and not (x and y) is x and not y. So "a, or not a and b, or neither" comes to TRUE.
            op, parts, _ = self.nodes[n]
            if op == "and" and x in parts:
                return (c, n) if c > 0 else self.both(x, negate(parts[parts[0] == x]))
        return 1, self.node("and", tuple(sorted((a, b), key=self.rank)), None, False)

    def either(self, a: Edge, b: Edge) -> Edge:
        return negate(self.both(negate(a), negate(b)))

    def select(self, condition: Edge, then: Edge, otherwise: Edge) -> Edge:
        if not condition[1] or then == otherwise:
            return then if condition[0] > 0 else otherwise
        if then == ZERO or (condition[0] < 0 and otherwise != ZERO):
            condition, then, otherwise = negate(condition), otherwise, then
        if otherwise != ZERO:
            return 1, self.node("select", (condition, then, otherwise))
        gate = self.node("select", (condition, (1, then[1]), ZERO))
        self.gates[gate] = condition, (1, then[1])
        return then[0], gate

    # Scopes

    def new_level(self) -> int:
        self.levels.add(level := max(self.levels, default=0) + 1)
        return level

    def scope(self, number: int) -> Scope:
        """Return the bound nodes that a node depends on, less those that it binds itself."""
        if not self.levels:
            return NOTHING
        known = self._scopes
        for n in range(len(known), number + 1):
            known.append(scope_of(self.nodes[n], n, known))
        return known[number]

    def split(self, bound: Collection[int], edges: Iterable[Edge]) -> tuple[list[int], list[int]]:
        """Return what the edges need that varies with `bound`, and what that reads besides.

        A node that binds others stands for all that lies within it.
        """
        pending = list(dict.fromkeys(n for _, n in edges if n))
        seen, inside, outside = {0, *pending}, [], []
        for number in pending:
            if bound and self.scope(number).isdisjoint(bound):
                outside.append(number)
                continue
            inside.append(number)
            for n in self.needs(number):
                if n not in seen:
                    seen.add(n)
                    pending.append(n)
        return sorted(inside), outside

    def needs(self, number: int) -> Sequence[int]:
        """Return the nodes that a node reads, outside all that it binds."""
        op, args, data = self.nodes[number]
        if op not in STRUCTURED:
            return [n for _, n in args]
        if (key := ("needs", number)) not in self.facts:
            self.facts[key] = [
                n
                for bound, operands in STRUCTURED[op].groups(args, data)
                for n in (self.split(bound, operands)[1] if bound else [m for _, m in operands])
            ]
        return self.facts[key]

    # Copying

    def rebuild(self, source: Graph, number: int, args: Sequence[Edge]) -> Edge:
        """Return a node of `source`, made here from new operands."""
        op, _, data = source.nodes[number]
        if op == "add":
            return self.add(args)
        if op == "mul":
            return self.product(args, data)
        if op == "pow":
            return self.power(*args) if len(args) == 2 else (1, self.node(op, tuple(args)))
        if op in OPS and op != "complex":
            return self.apply(OPS[op], *args)
        if op in CONDITIONS:
            return self.both(*args) if op == "and" else self.compare(op, *args)
        if op == "select":
            return self.select(*args)
        if op in STRUCTURED:
            return STRUCTURED[op].rebuild(self, args, data)
        return 1, self.node(op, tuple(args), data, number in source.complex or None)

    def moved(self, edge: Edge, new: Mapping[int, Edge]) -> Edge:
        """Return an edge with its node replaced, if `new` has it."""
        c, n = edge
        if n not in new:
            return edge
        return new[n] if c == 1 else self.mul((c, 0), new[n])

    def substitute(self, edges: Sequence[Edge], bindings: Mapping[int, Edge]) -> list[Edge]:
        """Return the edges with some nodes replaced. Only what depends on those is made again."""
        new, scope = dict(bindings), self.scope
        is_scoped = all(n in scope(n) for n in bindings)
        for number in self.reach(edges, min(bindings, default=len(self.nodes))):
            args = self.nodes[number][1]
            if number in new or not any(n in new for _, n in args):
                continue
            # A node that binds them itself stays as it is.
            if not (is_scoped and scope(number).isdisjoint(bindings)):
                new[number] = self.again(number, [self.moved(arg, new) for arg in args])
        return [self.moved(edge, new) for edge in edges]

    def again(self, number: int, args: Sequence[Edge]) -> Edge:
        """Return a node of this graph, made from new operands in the way that it was made."""
        return self.rebuild(self, number, args)

    def adopt(self, source: Graph, edges: Sequence[Edge]) -> list[Edge]:
        """Return edges of another graph of this kind as edges here."""
        self.levels |= source.levels
        self.index_names = source.index_names | self.index_names
        new: dict[int, Edge] = {}
        for number in source.reach(edges):
            args = [self.moved(arg, new) for arg in source.nodes[number][1]]
            new[number] = self._adopted(source, number, args)
        return [self.moved(edge, new) for edge in edges]

    def _adopted(self, source: Graph, number: int, args: Sequence[Edge]) -> Edge:
        return self.rebuild(source, number, args)
