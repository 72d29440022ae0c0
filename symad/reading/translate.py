"""Translate SymPy trees to graph edges, with an explicit stack.

Each kind of node has a reader. That of a leaf is a function, as is one that takes just the `edges`
of the node's operands. The others are generators, which yield a sequence of the subexpressions that
they need and are sent their values. A symbol that nothing has bound yet is a variable node, which
a Sum or Subs around it replaces.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import isgeneratorfunction
from types import FunctionType
from typing import Any

import numpy as np
import sympy

from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.source_graph import SourceGraph
from ..algebra.structure import STRUCTURED
from ..definition import Argument, is_complex
from ..errors import InputTypeError, InputValueError, UnsupportedError
from ..structured.indices import INDEX
from ..trees import describe

Reading = Generator[Any, Any, Any]
READERS: dict[type, Callable[..., Any]] = {}
_LEAF, _OF_NUMBERS, _GENERATOR = "leaf", "of numbers", "generator"
_START: list = []  # what a generator has asked for before it begins


def reads(*classes: type) -> Callable[[Callable], Callable]:
    def register(reader: Callable) -> Callable:
        READERS.update(dict.fromkeys(classes, reader))
        return reader

    return register


def _find_reader(kind: type) -> tuple[Callable[..., Any], str]:
    """Return the reader of the nearest class, and its kind."""
    if issubclass(kind, sympy.MatrixExpr | sympy.MatrixBase):
        # MatMul is a Mul, and an explicit matrix is a MatrixExpr.
        bases = [k for k in kind.__mro__ if issubclass(k, sympy.MatrixExpr | sympy.MatrixBase)]
    else:
        bases = list(kind.__mro__)
    reader = next(READERS[base] for base in bases if base in READERS)
    if isgeneratorfunction(reader):
        return reader, _GENERATOR
    return reader, _OF_NUMBERS if reader.__code__.co_argcount == 3 else _LEAF


reader_for: Callable[[type], tuple[Callable[..., Any], str]] = cache(_find_reader)


@dataclass(frozen=True)
class Condition:
    edge: Edge


class ArrayValue(ABC):
    """An array of any length."""

    rank: int

    @abstractmethod
    def whole(self) -> Edge:
        """Return a node that has all of it."""

    @abstractmethod
    def element(self, subscripts: Sequence[Edge]) -> Edge: ...


class Translator:
    """Reads trees into one graph.

    A value is an edge, a Condition, an ArrayValue, or for a matrix a NumPy array of edges.
    """

    def __init__(self, graph: SourceGraph, arguments: Sequence[Argument] | None) -> None:
        self.graph = graph
        # Without arguments every symbol is free, and undefined functions are kept as they are.
        self.is_open = arguments is None
        self.shapes = {a.array: a.shape for a in arguments or () if a.array is not None}
        self._arguments = arguments or ()
        # Steps, and the lengths that data arrays give.
        self.named: dict[sympy.Basic, Any] = {}
        # The node of each call that was met.
        self.calls: dict[Any, Any] = {}
        self.agreements: dict[Any, Edge] = {}  # whether its arrays have the lengths that it needs
        # Whether the limits of a Sum may hold the value of an outer index.
        self.is_unrolling = False
        self.copies = 1  # of the present term, in the sums that are being written out
        self._values: dict[int, Any] = {}
        self._alive: list[Any] = []  # so that no id is used twice

    def variable(self, variable: sympy.Basic) -> Edge:
        if variable.is_commutative is False:
            raise UnsupportedError(
                f"{variable} is non-commutative, but symad reorders the factors of a product. "
                "Use a plain Symbol for a number, or a MatrixSymbol for a matrix."
            )
        return self.graph.variable(variable, is_complex(variable))

    def level_above(self, edges: Sequence[Edge]) -> int:
        """Return the level for a node that is bound around these edges."""
        nodes = [self.graph.nodes[n] for n in self.graph.reach(edges)] if self.graph.levels else []
        return 1 + max(
            [0, *(STRUCTURED[op].level(own) for op, _, own in nodes if op in STRUCTURED)]
        )

    def index(self, variable: sympy.Basic, first: Edge, last: Edge, level: int) -> Edge:
        self.graph.index_names.setdefault(level, variable)
        return INDEX.of(self.graph, first, last, level)

    def loose_elements(self, array: sympy.IndexedBase) -> np.ndarray | None:
        """Return the arguments a[0], a[1], ... as one block, if none is missing from it."""
        variables = (v for argument in self._arguments for v in argument.variables)
        own = {v.indices: v for v in variables if isinstance(v, sympy.Indexed) and v.base == array}
        shape = [int(max(axis)) + 1 for axis in zip(*own, strict=False)]
        if not own or math.prod(shape) != len(own) or not all(p in own for p in np.ndindex(*shape)):
            return None
        return np.fromiter((own[place] for place in np.ndindex(*shape)), object).reshape(shape)

    def require_array(self, array: sympy.IndexedBase, rank: int, what: str) -> None:
        if array not in self.shapes and not self.is_open:
            raise InputValueError(
                f"{what} needs the data array {array}, which is not an argument. Add it to the "
                "arguments, as the very IndexedBase (with the same shape=) that the model uses."
            )
        own = len(self.shapes.setdefault(array, tuple(array.shape or [sympy.oo] * rank)))
        if rank != own:
            raise InputValueError(f"{what} has {rank} indices, but {array} has {own}.")

    def read(self, root: sympy.Basic) -> Any:
        values, alive = self._values, self._alive
        # The running reader, the node that it reads, what it asked for, and how much of that is in.
        running: Any = None
        answer: list[Any] = []
        node, wanted, waiting = root, [root], []
        pending = iter(wanted)
        while True:
            for child in pending:
                if (value := values.get(id(child))) is None:
                    reader, kind = reader_for(type(child))
                    if kind is not _LEAF:
                        waiting.append((running, node, wanted, pending, answer))
                        node, answer = child, []
                        running = reader if kind is _OF_NUMBERS else reader(self, child)
                        wanted = child._args if kind is _OF_NUMBERS else _START
                        pending = iter(wanted)
                        break
                    value = values[id(child)] = reader(self, child)
                    alive.append(child)
                answer.append(value)
            else:
                if running is None:
                    return answer[0]
                if type(running) is FunctionType:
                    value = running(self, node, self._as_numbers(wanted, answer))
                else:
                    try:
                        wanted, answer = running.send(None if wanted is _START else answer), []
                        pending = iter(wanted)
                        continue
                    except StopIteration as finished:
                        value = finished.value
                values[id(node)] = value
                alive.append(node)
                running, node, wanted, pending, answer = waiting.pop()
                answer.append(value)

    def numbers(self, nodes: Sequence[sympy.Basic]) -> Reading:
        """Read scalars. A condition counts as 1 or 0."""
        return self._as_numbers(nodes, (yield nodes))

    def _as_numbers(self, nodes: Sequence[sympy.Basic], edges: list[Any]) -> list[Edge]:
        for position, edge in enumerate(edges):
            if type(edge) is not tuple:
                edges[position] = self.as_number(nodes[position], edge)
        return edges

    def as_edge(self, node: sympy.Basic, value: Any) -> Edge:
        """Return a scalar, or all of an array."""
        return value.whole() if isinstance(value, ArrayValue) else self.as_number(node, value)

    def as_number(self, node: sympy.Basic, value: Any) -> Edge:
        if isinstance(value, ArrayValue):
            raise InputTypeError(
                f"{describe(node)} is an array, where a scalar is needed. Take an element of it, "
                "as in a[i] or a[-1], or make it an output by itself."
            )
        if isinstance(value, Condition):
            return self.graph.select(value.edge, ONE, ZERO)
        if isinstance(value, tuple):
            return value
        if value.size != 1:
            raise InputTypeError(
                f"{describe(node)} is a matrix, where a scalar is needed. "
                "Take an element, a Trace or a Determinant of it."
            )
        return value.flat[0]

    def matrices(self, nodes: Sequence[sympy.Basic]) -> Reading:
        """Read matrices. A scalar counts as 1x1, since SymPy turns either into the other."""
        values = yield nodes
        return [self.as_matrix(node, value) for node, value in zip(nodes, values, strict=True)]

    def as_matrix(self, node: sympy.Basic, value: Any) -> np.ndarray:
        if isinstance(value, np.ndarray):
            return value
        return np.fromiter([self.as_number(node, value)], object).reshape(1, 1)

    def conditions(self, nodes: Sequence[sympy.Basic]) -> Reading:
        """Read conditions. A number counts as true unless it is zero."""
        values = yield nodes
        return [
            value.edge
            if isinstance(value, Condition)
            else negate(self.graph.compare("equal", self.as_number(node, value), ZERO))
            for node, value in zip(nodes, values, strict=True)
        ]
