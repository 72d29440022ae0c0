"""Integers in a program: subscripts, limits and counts."""

from __future__ import annotations

import operator
from collections.abc import Callable

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.structure import STRUCTURED
from ..codegen.program import Program
from ..codegen.program.instructions import LARGEST_INT

_MOST_DEPTH = _MOST_EXPONENT = 6


def is_counted(graph: Graph, edge: Edge, depth: int = _MOST_DEPTH) -> bool:
    """Return whether an edge is a polynomial in integers, with whole coefficients."""
    op, args, exponents = graph.nodes[edge[1]]
    if edge[0] % 1 or abs(edge[0]) > LARGEST_INT:
        return False
    if op == "one" or op in STRUCTURED:
        return op == "one" or STRUCTURED[op].is_integer
    is_closed = op == "add" or (op == "mul" and all(0 < e <= _MOST_EXPONENT for e in exponents))
    return is_closed and depth > 0 and all(is_counted(graph, arg, depth - 1) for arg in args)


def _operation(op: str, fold: Callable[[int, int], int], neutral: int | None = None) -> Callable:
    def method(self: Int, other: Int | int) -> Int:
        other = Int.of(self.program, other)
        a, b = self.known, other.known
        if a is not None and b is not None and abs(fold(a, b)) <= LARGEST_INT:
            return Int.of(self.program, fold(a, b))
        if op == "imul" and 0 in (a, b):
            return Int.of(self.program, 0)
        if neutral is not None and (b == neutral or (a == neutral and op in ("iadd", "imul"))):
            return self if b == neutral else other
        return Int(self.program, self.program.emit(op, self.register, other.register))

    return method


class Int:
    __slots__ = ("program", "register")

    def __init__(self, program: Program, register: int) -> None:
        self.program, self.register = program, register

    @classmethod
    def of(cls, program: Program, value: Int | int) -> Int:
        return value if isinstance(value, Int) else cls(program, program.emit("int", value))

    @property
    def known(self) -> int | None:
        return self.program.known_int(self.register)

    __add__ = __radd__ = _operation("iadd", operator.add, 0)
    __mul__ = __rmul__ = _operation("imul", operator.mul, 1)
    __sub__ = _operation("isub", operator.sub, 0)
    __floordiv__ = _operation("idiv", operator.floordiv, 1)  # neither may be negative
    at_most, at_least = _operation("imin", min), _operation("imax", max)

    def __rsub__(self, other: int) -> Int:
        return Int.of(self.program, other) - self

    def pieces(self, length: Int | int) -> Int:
        """Return how many pieces of a length it takes to cover this many."""
        return (self + (length - 1)) // length

    def is_within(self, length: Int | int) -> int:
        """Return the register of `0 <= self < length`."""
        length = Int.of(self.program, length)
        if self.known is not None and length.known is not None:
            return self.program.emit("truth", int(0 <= self.known < length.known))
        return self.program.emit("within", self.register, length.register)

    def only_if(self, condition: int) -> Int:
        """Return this where a condition holds, and 0 elsewhere."""
        op, *truth = self.program.code[condition]
        if op == "truth":
            return self if truth[0] else Int.of(self.program, 0)
        zero = self.program.emit("int", 0)
        return Int(self.program, self.program.emit("iselect", condition, self.register, zero))


def all_of(program: Program, conditions: list[int]) -> int:
    true = program.emit("truth", 1)
    total, *rest = [condition for condition in conditions if condition != true] or [true]
    for condition in rest:
        total = program.emit("and", total, condition)
    return total
