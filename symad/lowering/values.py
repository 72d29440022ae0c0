"""The registers that a graph's nodes have been given, and the arithmetic that is most of them."""

import math
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any

from ..algebra.edges import Edge
from ..algebra.kernel_graph import KernelGraph
from ..codegen.program import Program
from .complex import Complex
from .integers import Int, is_counted
from .real import MOST_MULTIPLIED, Real, integer_power

_LONG_SUM = 8


class Values:
    """Real sums and products work on bare registers, for speed."""

    def __init__(self, graph: KernelGraph, program: Program) -> None:
        self.graph, self.program, self.emit = graph, program, program.emit
        self.registers: dict[int, int] = {0: program.constant(1.0)}  # reals and conditions
        self.pairs: dict[int, Complex] = {}
        self.integers: dict[int, Int] = {}
        self.objects: dict[int, Any] = {}  # arrays, and the parts of nodes that have several
        # Sums and products wait until they are used: a sum may be wanted with the other sign, and
        # a product may become part of a fused multiply-add.
        self._sums: dict[int, list[tuple[float, int, int | None]]] = {}
        self._products: dict[int, tuple[int, int]] = {}
        self._origins: list[int] = []

    @contextmanager
    def local(self, numbers: Sequence[int]) -> Iterator[None]:
        """Let these nodes have values of their own for a while, as they do in a loop's body."""
        tables: list[dict] = [self.registers, self.pairs, self.integers, self.objects]
        tables += [self._sums, self._products]
        outside = [{n: table.pop(n) for n in numbers if n in table} for table in tables]
        yield
        for table, before in zip(tables, outside, strict=True):
            for number in numbers:
                table.pop(number, None)
            table.update(before)

    def has(self, number: int) -> bool:
        """Return whether a node has been lowered, and its value holds here."""
        tables = self.registers, self.pairs, self.objects, self._sums, self._products
        return any(number in table for table in tables)

    def parts(self, edge: Edge, is_complex: bool) -> list[int]:
        """Return the register of a real edge, or the two of a complex one."""
        if not is_complex:
            return [self.value(edge)]
        z = self.complex(edge)
        return [z.re.signed, z.im.signed]

    def define(self, number: int, parts: Sequence[int]) -> None:
        if len(parts) == 1:
            self.registers[number] = parts[0]
        else:
            self.pairs[number] = Complex(*(Real(self.program, part) for part in parts))

    def define_integer(self, number: int, value: Int) -> None:
        self.integers[number], self.registers[number] = value, self.emit("to_real", value.register)

    def integer(self, edge: Edge) -> Int:
        """Return an edge that `is_counted`, which is then never a real on the way."""
        c, n = edge
        if n not in self.integers:
            assert is_counted(self.graph, (1, n))
            op, args, exponents = self.graph.nodes[n]
            terms = [*map(self.integer, args)]
            if op == "mul":
                terms = [x for x, e in zip(terms, exponents, strict=True) for _ in range(e)]
            one = [] if n else [Int.of(self.program, 1)]
            self.integers[n] = reduce(operator.add if op == "add" else operator.mul, terms + one)
        return self.integers[n] if c == 1 else self.integers[n] * int(c)

    def register(self, number: int) -> int:
        known = self.registers.get(number)
        if known is None:
            if number in self._products:
                known = self.emit("mul", *self._products[number])
            else:
                known = self._sum(number, 1)
            self.registers[number] = known
        return known

    def value(self, edge: Edge) -> int:
        """Return the register of a real edge, coefficient and all."""
        c, n = edge
        if c == 1:
            return self.registers.get(n) or self.register(n)
        if not n:
            return self.program.constant(float(c) + 0.0)
        if c < 0 and n in self._sums:
            # 1 - x is +0 where x is 1, and the negative of x - 1 is not.
            if n in self.registers and len(self._sums[n]) > 2:
                whole = self.emit("sub", self.program.constant(0.0), self.registers[n])
            else:
                whole = self._sum(n, -1)
            c = -c
        else:
            whole = self.register(n)
        if abs(c) == 1:
            return whole if c > 0 else self.emit("neg", whole)
        return self.emit("mul", self.program.constant(c), whole)

    def real(self, edge: Edge) -> Real:
        c, n = edge
        if c < 0 and n in self._sums:
            return Real(self.program, self.value(edge))
        return Real(self.program, self.value((abs(c), n)), -1 if c < 0 else 1 if c else 0)

    def complex(self, edge: Edge) -> Complex:
        if edge[1] in self.pairs:
            return self.pairs[edge[1]] * edge[0]
        real = self.real(edge)
        return Complex(real, real.like(0))

    def condition(self, edge: Edge) -> int:
        c, n = edge
        holds = self.registers[n] if n else self.emit("truth", 1)
        return holds if c > 0 else self.emit("not", holds)

    def add(self, number: int, args: Sequence[Edge]) -> None:
        products = self._products if number in self.graph.fusable else {}
        if len(args) > _LONG_SUM:
            args = sorted(args, key=lambda term: self._origin(term[1]))
        if (states := self.graph.states) and len(args) > 2:
            # The next round of a loop waits for these, so they join the sum last.
            args = sorted(args, key=lambda term: not states.isdisjoint(self.graph.scope(term[1])))
        self._sums[number] = [
            (c, *products[n]) if n in products else (c, self.register(n), None) for c, n in args
        ]

    def _origin(self, number: int) -> int:
        """Return the last node under this one that is made of inputs alone.

        Long sums that all take their terms in this order can go forward together, and so no term
        has to wait in memory.
        """
        origins = self._origins
        for n in range(len(origins), number + 1):
            args = self.graph.nodes[n][1]
            origins.append(max([origins[m] for _, m in args]) or n if args else 0)
        return origins[number]

    def _sum(self, number: int, sign: int) -> int:
        """Add terms `(coefficient, a, b)`, which mean `coefficient*a*b`, or `coefficient*a`."""
        constant, terms = self.program.constant, self._sums[number]
        is_strict = number not in self.graph.fusable
        signed: list[tuple[bool, int, int | None]] = []
        scaled: dict[float, list[tuple[bool, int, int | None]]] = {}
        for c, a, b in terms[1:] + terms[:1] if terms[0][1] == self.registers[0] else terms:
            is_plus, size = c * sign > 0, abs(c)
            if size == 1:
                signed.append((is_plus, a, b))
            elif a == self.registers[0]:
                signed.append((is_plus, constant(size), None))
            elif is_strict and size > 1 and math.frexp(size)[0] == 0.5 and len(signed) > 1:
                signed.append((is_plus, constant(size), a))  # exact, so fusing rounds the same
            elif is_strict:
                signed.append((is_plus, self.emit("mul", constant(size), a), None))
            else:
                scaled.setdefault(size, []).append((is_plus, a, b))
        for size, group in scaled.items():
            is_plus, total = self._chain(group)
            signed.append((is_plus, constant(size), total))
        if is_strict and not signed[0][0] and not signed[1][0]:
            signed[0] = (True, self.emit("neg", signed[0][1]), None)
        is_plus, total = self._chain(signed)
        return total if is_plus else self.emit("neg", total)

    def _chain(self, terms: list[tuple[bool, int, int | None]]) -> tuple[bool, int]:
        """Return whether the total is to be taken as it is or negated, and its register."""
        emit = self.emit
        if terms[0][2] is not None and len(terms) <= _LONG_SUM:
            terms.sort(key=lambda term: term[2] is not None)  # to start without a multiplication
        is_plus, total, b = terms[0]
        if b is not None:
            total = emit("mul", total, b)
        for adds, a, b in terms[1:]:
            if adds == is_plus:
                total = emit("add", total, a) if b is None else emit("fma", a, b, total)
            elif is_plus:
                total = emit("sub", total, a) if b is None else emit("fnma", a, b, total)
            else:
                is_plus, total = (
                    True,
                    emit("sub", a, total) if b is None else emit("fms", a, b, total),
                )
        return is_plus, total

    def multiply(self, number: int, args: Sequence[Edge], exponents: Sequence[int]) -> None:
        program, is_strict = self.program, number not in self.graph.fusable
        if exponents == (1, 1) and args[0][0] == args[1][0] == 1 and not is_strict:  # most are
            (_, m), (_, n), known = args[0], args[1], self.registers.get
            self._products[number] = known(m) or self.register(m), known(n) or self.register(n)
            return
        base, exponent = self.value(args[-1]), exponents[-1]
        if len(args) == 2 and exponent == 1:
            factors = self.value(args[0]), base
        elif len(args) == 1 and exponent == 2:
            factors = base, base
        else:
            if exponent > 0:
                result = integer_power(program, base, exponent)
            elif len(args) == 2 or -exponent > MOST_MULTIPLIED or (is_strict and exponent > -3):
                above = self.value(args[0]) if len(args) == 2 else self.registers[0]
                result = self.emit("div", above, integer_power(program, base, -exponent))
            else:
                result = integer_power(
                    program, self.emit("div", self.registers[0], base), -exponent
                )
            self.registers[number] = result
            return
        if is_strict:
            self.registers[number] = self.emit("mul", *factors)
        else:
            self._products[number] = factors
