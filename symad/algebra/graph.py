"""A hash-consed expression graph whose edges carry the signs.

An edge `(coefficient, node)` means their product, so a double negation cannot be written down,
and `a - b` and `b - a` share a node. Node 0 is the number one, which makes `(c, 0)` a constant.
On a condition, a coefficient of -1 means "not".

Nodes are numbered as they are made, so operands come before their users. Besides the rows of the
table, a node's op is one of:

    variable  data is the SymPy variable        constant  data is a SymPy number
    add       the sum of its operands           mul       data holds each operand's exponent
    less, less_equal, equal, and                select    (condition, then, otherwise)
    index     (first, last); data is a level    sum, prod, largest: (index, body)
    load      (indices); data is the array      length    data is (array, axis)
    opaque    an undefined function: data is (variables, SymPy template)
    factor    the LU factors of n*n entries     solve     (factor, right-hand side)
    pick      entry `data` of a solve           det       the determinant of a factor
"""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import sympy

from .op import OPS, Op, Term

Edge = tuple[Any, int]
Node = tuple[str, tuple[Edge, ...], Any]

ZERO: Edge = (0, 0)
ONE: Edge = (1, 0)
TRUE: Edge = (1, 0)
FALSE: Edge = (-1, 0)
CONDITIONS = frozenset({"less", "less_equal", "equal", "and"})
REDUCTIONS = frozenset({"sum", "prod", "largest"})


def negate(edge: Edge) -> Edge:
    return -edge[0], edge[1]


class Graph(ABC):
    """What kernels and closed forms share. Subclasses decide how arithmetic is normalised."""

    # Whether to keep to what a person would write, rather than to what doubles compute best.
    is_plain: bool
    # Whether what is used twice will be written once, which makes reuse shorter than merging.
    for_steps = False
    # Whether 2*x + 2*y becomes 2*(x + y), whose 2 then moves on to whatever uses it.
    extracts_content = True

    def __init__(self) -> None:
        self.nodes: list[Node] = [("one", (), None)]
        self.numbers: dict[Node, int] = {}
        self.complex: set[int] = set()
        # The user's own arithmetic is strict: never fused, and with true division.
        self.is_strict = True
        self.strict = [True]
        # Selects whose other side is zero, as (condition, value).
        self.gates: dict[int, tuple[Edge, Edge]] = {}
        self.callees: dict[Any, None] = {}  # the Functions whose graphs were copied in
        self.ops: set[str] = set()  # the rows of the table that are in use, and "index"
        self.sealed: set[int] = set()
        self.index_names: dict[int, sympy.Basic] = {}  # by level
        self._open: list[frozenset[int]] = [frozenset()]

    def fork(self) -> Self:
        """Return a copy to extend. Edges of this graph mean the same in it."""
        twin = copy.copy(self)
        twin.__dict__.update({k: v.copy() for k, v in vars(self).items() if hasattr(v, "copy")})
        return twin

    def node(
        self, op: str, args: tuple[Edge, ...], data: Any = None, is_complex: bool | None = None
    ) -> int:
        key = (op, args, data)
        fresh = len(self.nodes)
        number = self.numbers.setdefault(key, fresh)
        if number == fresh:
            self.nodes.append(key)
            self.strict.append(self.is_strict)
            if is_complex or (is_complex is None and self.complex and self.any_complex(args)):
                self.complex.add(number)
        return number

    def any_complex(self, edges: Iterable[Edge]) -> bool:
        return any(n in self.complex for _, n in edges)

    def reach(self, edges: Iterable[Edge], floor: int = 0) -> list[int]:
        """Return the nodes above `floor` that the edges depend on, operands first."""
        nodes = self.nodes
        seen = {n for _, n in edges if n > floor}
        pending = list(seen)
        for number in pending:
            for _, n in nodes[number][1]:
                if n not in seen and n > floor:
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
        if op.sympy is None and op.plain and (self.is_plain or is_complex):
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

    # Loops over data

    def load(self, array: sympy.IndexedBase, indices: Sequence[Edge], is_complex: bool) -> Edge:
        return 1, self.node("load", tuple(indices), array, is_complex)

    def length(self, array: sympy.IndexedBase, axis: int) -> Edge:
        return 1, self.node("length", (), (array, axis), False)

    def index(self, first: Edge, last: Edge, level: int) -> Edge:
        """Return a loop index. Loops inside one another need different levels."""
        self.ops.add("index")
        return 1, self.node("index", (first, last), level, False)

    def reduce(self, op: str, index: Edge, body: Edge, data: Any = None) -> Edge:
        if op != "sum":
            return 1, self.node(op, (index, body), data)
        return ZERO if body == ZERO else (body[0], self.node(op, (index, (1, body[1]))))

    def open_indices(self, number: int) -> frozenset[int]:
        """Return the indices that a node depends on, less those that it sums over."""
        known = self._open
        for n in range(len(known), number + 1):
            op, args, _ = self.nodes[n]
            found = known[0]
            for _, operand in args:
                if not known[operand] <= found:
                    found = found | known[operand] if found else known[operand]
            if op == "index":
                found |= {n}
            elif op in REDUCTIONS:
                found -= {args[0][1]}
            known.append(found)
        return known[number]

    # Linear algebra

    def factor(self, rows: Collection[Iterable[Edge]]) -> Edge:
        return 1, self.node("factor", tuple(entry for row in rows for entry in row), len(rows))

    def solve(self, factor: Edge, right: Sequence[Edge]) -> list[Edge]:
        if all(entry == ZERO for entry in right):
            return list(right)
        solution = (1, self.node("solve", (factor, *right)))
        return [(1, self.node("pick", (solution,), k)) for k in range(len(right))]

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
        if op == "index":
            return self.index(args[0], args[1], data)
        if op in REDUCTIONS:
            return self.reduce(op, args[0], args[1], data)
        return 1, self.node(op, tuple(args), data, number in source.complex or None)

    def copy_from(
        self,
        source: Graph,
        edges: Sequence[Edge],
        bindings: Mapping[int, Edge],
        arrays: Mapping[sympy.IndexedBase, sympy.IndexedBase] | None = None,
    ) -> list[Edge]:
        """Return edges of `source` as edges here, with some nodes and arrays replaced.

        `source` may be this graph, and then only what depends on `bindings` is made again.
        """
        new = dict(bindings)
        is_same, was_strict = source is self, self.is_strict

        def moved(edge: Edge) -> Edge:
            return self.mul((edge[0], 0), new[edge[1]]) if edge[1] in new else edge

        for number in source.reach(edges, min(bindings, default=len(self.nodes)) * is_same):
            op, args, data = source.nodes[number]
            if number in new or (is_same and not any(n in new for _, n in args)):
                continue
            if op in REDUCTIONS and args[0][1] in bindings:
                continue  # it binds that index itself
            self.is_strict = source.strict[number]
            if op == "load" and arrays:
                indices = [moved(a) for a in args]
                new[number] = self.load(arrays.get(data, data), indices, number in source.complex)
            elif op == "length" and arrays:
                new[number] = self.length(arrays.get(data[0], data[0]), data[1])
            else:
                new[number] = self.rebuild(source, number, [moved(a) for a in args])
        self.is_strict = was_strict
        return [moved(edge) for edge in edges]
