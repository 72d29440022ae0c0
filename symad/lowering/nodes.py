"""Give each node of a graph its registers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import sympy

from ..algebra.graph import Edge, Graph
from ..codegen.program import Program
from ..codegen.progress import track
from .complex import Complex
from .complex_nodes import lower_complex
from .real import MOST_MULTIPLIED, RECIPES, Real, integer_power, is_half_integer, root

_LONG_SUM = 8
# These work on the size of their operand, so that x and -x, from one register, share nearly all.
_TWO_SIDED = frozenset({"bose", "logistic", "softplus"})


class Lowering:
    """Real sums and products, which are most of any graph, work on bare registers for speed."""

    def __init__(
        self,
        graph: Graph,
        program: Program,
        inputs: Mapping[sympy.Basic, tuple[int, int]],
        is_safe: Callable[[int], bool],
    ) -> None:
        self.graph, self.program, self.emit = graph, program, program.emit
        # The port of each variable and data array, and a variable's first double in it.
        self.inputs, self.is_safe = inputs, is_safe
        self.registers: dict[int, int] = {0: program.constant(1.0)}
        self.pairs: dict[int, Complex] = {}
        # Sums and products wait until they are used: a sum may be wanted with the other sign, and
        # a product may become part of a fused multiply-add.
        self._sums: dict[int, list[tuple[float, int, int | None]]] = {}
        self._products: dict[int, tuple[int, int]] = {}
        self._origins: list[int] = []

    def lower(self, edges: Sequence[Edge]) -> None:
        graph, registers = self.graph, self.registers
        for number in track(graph.reach(edges), "lowering", least=100_000):
            op, args, data = graph.nodes[number]
            if graph.complex and (number in graph.complex or graph.any_complex(args)):
                value = lower_complex(self, number, op, args, data)
                if isinstance(value, Complex):
                    self.pairs[number] = value
                else:
                    registers[number] = value.plain
            elif op == "add":
                self._prepare_sum(number, args)
            elif op == "mul":
                self._product(number, args, data)
            else:
                registers[number] = self._real_node(number, op, args, data)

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
            return self.register(n)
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
        one = self.registers[0]
        holds = self.registers[n] if n else self.emit("equal", one, one)
        return holds if c > 0 else self.emit("not", holds)

    def _prepare_sum(self, number: int, args: Sequence[Edge]) -> None:
        products = {} if self.graph.strict[number] else self._products
        if len(args) > _LONG_SUM:
            args = sorted(args, key=lambda term: self._origin(term[1]))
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
        is_strict = self.graph.strict[number]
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

    def _product(self, number: int, args: Sequence[Edge], exponents: Sequence[int]) -> None:
        program, is_strict = self.program, self.graph.strict[number]
        if exponents == (1, 1) and args[0][0] == args[1][0] == 1 and not is_strict:  # most are
            self._products[number] = self.register(args[0][1]), self.register(args[1][1])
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

    def _real_node(self, number: int, op: str, args: Sequence[Edge], data: Any) -> int:
        emit = self.emit
        if op == "variable":
            return emit("input", *self.inputs[data])
        if op == "constant":
            return self.program.constant(float(data))
        if op == "length":
            return emit("length", self.inputs[data[0]][0], data[1])
        if op == "load":
            return self.load(number, 0)
        if op == "and":
            return emit(op, *map(self.condition, args))
        if op == "select":
            (c, n), sides = args[0], [self.value(side) for side in args[1:]]
            return emit(op, self.registers[n], *(sides if c > 0 else sides[::-1]))
        if op in ("index", "pick"):
            return emit(op, data, *map(self.value, args))
        if op == "pow":
            return self._power(number, *args)
        if op == "share":
            above, below = self.value((args[0][0] * args[2][0], args[2][1])), self.real(args[4])
            share = Real(self.program, above)
            return (share / below if self.graph.strict[number] else share * (1 / below)).plain
        if op in _TWO_SIDED:
            ((c, n),) = args
            x = Real(self.program, self.value((abs(c), n)), -1 if c < 0 else 1)
            return (RECIPES[op](x) if op in RECIPES else x.call(op)).plain
        if op in RECIPES:
            return RECIPES[op](*map(self.real, args)).plain
        return emit(op, *map(self.value, args))

    def load(self, number: int, part: int) -> int:
        _, indices, array = self.graph.nodes[number]
        is_safe = int(self.is_safe(number))
        return self.emit("load", self.inputs[array][0], part, is_safe, *map(self.value, indices))

    def _power(self, number: int, base: Edge, exponent: Edge, above: Edge | None = None) -> int:
        if not is_half_integer(exponent):
            operands = [base, exponent, above] if above else [base, exponent]
            return self.emit("pow_below" if above else "pow", *map(self.value, operands))
        x, count = self.real(base), int(2 * abs(exponent[0]))
        sides = [self.real(side) for side in self.graph.squares_in(base, or_number=True)]
        padding = [x.like(0)] * (3 - len(sides))
        result = x.call("length_of", *sides, *padding) if 0 < len(sides) <= 3 else root(x)
        if exponent[0] < 0 and not self.graph.strict[number]:
            return integer_power(self.program, (1 / result).plain, count)
        if count > 1:
            result *= Real(self.program, integer_power(self.program, abs(x).plain, count // 2))
        return (result if exponent[0] > 0 else 1 / result).plain
