"""Translate SymPy trees to graph edges, with an explicit stack.

Each kind of node has a reader. That of a leaf is a function. The others are generators, which
yield a sequence of the subexpressions that they need and are sent their values. A symbol that
nothing has bound yet is a variable node, which a Sum or Subs around it replaces.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import isgeneratorfunction
from typing import Any

import sympy

from ..algebra.graph import ONE, ZERO, Edge, Graph, negate
from ..definition import Argument, is_complex
from ..errors import InputTypeError
from ..trees import describe

Reading = Generator[Any, Any, Any]
READERS: dict[type, Callable[..., Any]] = {}


def reads(*classes: type) -> Callable[[Callable], Callable]:
    def register(reader: Callable) -> Callable:
        READERS.update(dict.fromkeys(classes, reader))
        return reader

    return register


def _find_reader(kind: type) -> tuple[Callable[..., Any], bool]:
    """Return the reader of the nearest class, and whether it is a generator."""
    if issubclass(kind, sympy.MatrixExpr | sympy.MatrixBase):
        # MatMul is a Mul, and an explicit matrix is a MatrixExpr.
        bases = [k for k in kind.__mro__ if issubclass(k, sympy.MatrixExpr | sympy.MatrixBase)]
    else:
        bases = list(kind.__mro__)
    reader = next(READERS[base] for base in bases if base in READERS)
    return reader, isgeneratorfunction(reader)


reader_for: Callable[[type], tuple[Callable[..., Any], bool]] = cache(_find_reader)


@dataclass(frozen=True)
class Condition:
    edge: Edge


class Translator:
    """Reads trees into one graph. A value is an edge, a Condition, or a NumPy array of edges."""

    def __init__(self, graph: Graph, arguments: Sequence[Argument] | None) -> None:
        self.graph = graph
        # Without arguments every symbol is free, and undefined functions are kept as they are.
        self.is_open = arguments is None
        self.shapes = {a.array: a.shape for a in arguments or () if a.array is not None}
        # Steps, and the lengths that data arrays give.
        self.named: dict[sympy.Basic, Any] = {}
        # What each call that was met has returned.
        self.calls: dict[Any, Any] = {}
        # Whether the limits of a Sum may hold the value of an outer index.
        self.is_unrolling = False
        self._values: dict[int, Any] = {}
        self._alive: list[Any] = []  # so that no id is used twice

    def variable(self, variable: sympy.Basic) -> Edge:
        return self.graph.variable(variable, is_complex(variable))

    def read(self, root: sympy.Basic) -> Any:
        values, alive = self._values, self._alive
        # The running reader, the node that it reads, what it asked for, and how much of that is in.
        running: Reading | None = None
        answer: list[Any] = []
        node, wanted, waiting = root, [root], []
        while True:
            while len(answer) < len(wanted):
                child = wanted[len(answer)]
                if id(child) not in values:
                    reader, is_generator = reader_for(type(child))
                    if is_generator:
                        waiting.append((running, node, wanted, answer))
                        running, node = reader(self, child), child
                        break
                    values[id(child)] = reader(self, child)
                    alive.append(child)
                answer.append(values[id(child)])
            if running is None:
                return answer[0]
            try:
                wanted, answer = running.send(answer if len(answer) == len(wanted) else None), []
            except StopIteration as finished:
                values[id(node)] = finished.value
                alive.append(node)
                running, node, wanted, answer = waiting.pop()

    def numbers(self, nodes: Sequence[sympy.Basic]) -> Reading:
        """Read scalars. A condition counts as 1 or 0."""
        edges = yield nodes
        for position, edge in enumerate(edges):
            if type(edge) is not tuple:
                edges[position] = self.as_number(nodes[position], edge)
        return edges

    def as_number(self, node: sympy.Basic, value: Any) -> Edge:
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

    def conditions(self, nodes: Sequence[sympy.Basic]) -> Reading:
        """Read conditions. A number counts as true unless it is zero."""
        values = yield nodes
        return [
            value.edge
            if isinstance(value, Condition)
            else negate(self.graph.compare("equal", self.as_number(node, value), ZERO))
            for node, value in zip(nodes, values, strict=True)
        ]
