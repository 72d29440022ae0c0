"""The graph that kernels are made from: double constants, and products of two factors.

The user's own arithmetic is *strict*: it keeps its roundings. Derivative arithmetic is *fusable*:
constants drift to the edges, a division is a product with a shared reciprocal, and a product may
fuse with a sum. Which of the two a node is belongs to its identity.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, Self

import sympy
from mpmath.libmp import NoConvergence, to_float

from . import table
from .edges import ONE, ZERO, Edge
from .graph import Graph
from .op import Op

_BY_NODE = itemgetter(1)
# The ops whose lowering depends on whether they are strict.
_ROUNDED = frozenset({"add", "mul", "pow", "share"})
# Coefficients are multiplied together only while the product stays well inside double range.
_TINY, _HUGE = 1e-290, 1e290


@lru_cache(maxsize=4096)
def constant_value(number: sympy.Expr) -> complex | None:
    """Return a float or a complex, or None where SymPy cannot tell and a kernel must compute it."""
    try:
        value = number.evalf(20)
        if value is sympy.zoo or isinstance(value, sympy.AccumBounds):
            return math.nan
        real, imaginary = value.as_real_imag()
        return complex(real, imaginary) if imaginary.is_zero is False else float(real)
    except (ArithmeticError, TypeError, ValueError, NoConvergence):
        return None


@lru_cache(maxsize=4096)
def _folded(op: Op, *values: float) -> complex | None:
    return constant_value(op.sympy(*(sympy.Float(v, 30) for v in values)))


def _is_power_of_two(value: float) -> bool:
    return abs(math.frexp(value)[0]) == 0.5 and _TINY < abs(value) < _HUGE


class KernelGraph(Graph):
    """It makes strict nodes. `for_derivatives()` gives a view of it that makes fusable ones."""

    is_strict = True

    def __init__(self) -> None:
        super().__init__()
        self.fusable: set[int] = set()

    def _view(self, *, is_strict: bool) -> Self:
        return self._like(KernelGraph if is_strict else _FusingView, vars(self))

    def fork(self) -> Self:
        return super().fork()._view(is_strict=True)

    def for_derivatives(self) -> Self:
        return self._view(is_strict=False)

    def for_values(self) -> Self:
        return self if self.is_strict else self._view(is_strict=True)

    def starts_with(self, other: Self) -> bool:
        size = len(other.nodes)
        return super().starts_with(other) and other.fusable == {n for n in self.fusable if n < size}

    def again(self, number: int, args: Sequence[Edge]) -> Edge:
        is_strict = number not in self.fusable and self.nodes[number][0] in _ROUNDED
        if self.nodes[number][0] not in _ROUNDED or is_strict == self.is_strict:
            return self.rebuild(self, number, args)
        return self._view(is_strict=is_strict).rebuild(self, number, args)

    def _adopted(self, source: Any, number: int, args: Sequence[Edge]) -> Edge:
        """Copy a node just as it is, so that it has the same bits here."""
        op, _, data = source.nodes[number]
        if number in source.fusable:
            return 1, self._fusable_node(op, tuple(args), data, number in source.complex)
        own = Graph.node(self, op, tuple(args), data, number in source.complex)
        if number in source.gates:
            self.gates[own] = args[0], args[1]
        if number in source.states:
            self.states.add(own)
        self.ops.add(op)
        return 1, own

    def _fusable_node(self, op: str, args: tuple, data: Any, is_complex: bool | None) -> int:
        fresh = len(self.nodes)
        number = self.numbers.setdefault((op, args, data, "fusable"), fresh)
        if number == fresh:
            self.nodes.append((op, args, data))
            self.fusable.add(number)
            if is_complex or (is_complex is None and self.complex and self.any_complex(args)):
                self.complex.add(number)
        return number

    def number(self, value: Any) -> Edge:
        if isinstance(value, sympy.Basic):
            if value.is_Float and (double := to_float(value._mpf_, rnd="n")):
                return self.number(double)
            if value.is_Rational and max(value.p.bit_length(), value.q.bit_length()) < 1000:
                return value.p / value.q, 0
            exact, value = value, constant_value(value)
            # Too small for a double, yet no structural zero.
            if value == 0 and exact.is_Number and exact:
                return 1, self.node("constant", (), exact, False)
        if isinstance(value, complex):
            unit = (1, self.node("constant", (), sympy.I, True))
            return self.add([self.number(value.real), self.mul(self.number(value.imag), unit)])
        if math.isfinite(value):
            return float(value), 0
        # As coefficients, these would not cancel or absorb as numbers do.
        special = sympy.nan if math.isnan(value) else sympy.oo
        return -1 if value < 0 else 1, self.node("constant", (), special, False)

    def fold(self, op: Op, args: Sequence[Edge]) -> Edge | None:
        if op is table.log and args[0][0] > 0:
            return self.number(_folded(op, args[0][0]))
        return ONE if op is table.exp and args[0] == ZERO else None

    def add(self, terms: Sequence[Edge]) -> Edge:
        if len(terms) == 2 and terms[0][1] != terms[1][1] and terms[0][0] and terms[1][0]:
            args = list(terms) if terms[0][1] < terms[1][1] else [terms[1], terms[0]]
        else:
            collected: dict[int, float] = {}
            for c, n in terms:
                collected[n] = collected.get(n, 0) + c
            args = sorted([(c, n) for n, c in collected.items() if c], key=_BY_NODE)
            if len(args) < 2:
                return args[0] if args else ZERO
        scale = args[0][0] if args[0][1] else args[1][0]
        if scale == 1:
            return 1, self.node("add", tuple(args))
        if self.is_strict or len({abs(c) for c, _ in args}) > 1:
            if scale > 0:
                return 1, self.node("add", tuple(args))
            scale = -1
        return scale, self.node("add", tuple([(c / scale, n) for c, n in args]))

    def mul(self, a: Edge, b: Edge) -> Edge:
        (c, m), (d, n) = a, b
        scale = c * d
        if not _TINY < abs(scale) < _HUGE:
            if not c or not d:
                return ZERO
            if not m and not n:
                return self.number(scale)
            if abs(c) != 1 and abs(d) != 1:
                return 1, self.node("mul", (a, b), (1, 1))
        if not m or not n:
            return scale, m or n
        if m == n:
            return scale, self._integer_power((1, m), 2)[1]
        if m > n:
            m, n = n, m
        if not self.is_strict:
            op, args, exponents = self.nodes[n]
            if op == "mul" and len(args) == 1 and (merged := self._merge(m, args[0], exponents[0])):
                return scale * merged[0], merged[1]
        return scale, self.node("mul", ((1, m), (1, n)), (1, 1))

    def _merge(self, other: int, base: Edge, exponent: int) -> Edge | None:
        """Return `other * base**exponent` as one power, if `other` is a power of `base` too."""
        op, args, exponents = self.nodes[other]
        if (1, other) == base:
            return self._integer_power(base, exponent + 1)
        if op == "mul" and args == (base,):
            return self._integer_power(base, exponent + exponents[0])
        return None

    def _integer_power(self, base: Edge, exponent: int) -> Edge:
        c, n = base
        if exponent in (0, 1):
            return base if exponent else ONE
        if not c and exponent > 0:
            return ZERO
        if abs(exponent) > 2**1000:  # beyond doubles, only its sign and parity matter
            exponent = (2**1000 + exponent % 2) * (1 if exponent > 0 else -1)
        is_tame = c != 0 and abs(exponent) < 2000 and abs(exponent * math.log2(abs(c))) < 900
        if not n and is_tame:
            return c**exponent, 0
        if exponent % 2 == 0:
            c = abs(c)
            if exponent > 0 and (square := self.smooth_square(n)):
                return self.product([(c, 0), square], [exponent, exponent // 2])
        # The user's 1/(1 - x) keeps its sign inside, so that it is +inf at 1.
        if abs(c) == 1 and (exponent > 0 or not self.is_strict):
            return c, self.node("mul", ((1, n),), (exponent,))
        if not self.is_strict and is_tame:
            return c**exponent, self.node("mul", ((1, n),), (exponent,))
        return 1, self.node("mul", ((c, n),), (exponent,))

    def product(self, factors: Sequence[Edge], exponents: Sequence[Any]) -> Edge:
        above = ONE
        below = []
        for factor, exponent in zip(factors, exponents, strict=True):
            if exponent < 0 and self.is_strict and not self._divides_exactly(factor):
                below.append((factor, -exponent))
            else:
                power = factor if exponent == 1 else self._integer_power(factor, exponent)
                above = power if above is ONE else self.mul(above, power)
        if not below:
            return above
        divisor, exponent = below[0]
        for factor, following in below[1:]:
            a, b = self._integer_power(divisor, exponent), self._integer_power(factor, following)
            # A negated sum stays as the user wrote it, for the sign of its zero.
            keeps_signs = a[1] and b[1] and min(a[0], b[0]) < 0
            divisor = (1, self.node("mul", (a, b), (1, 1))) if keeps_signs else self.mul(a, b)
            exponent = 1
        c, n = above
        scale = c if _is_power_of_two(c) else math.copysign(1, c)
        if exponent % 2 == 0:
            divisor = abs(divisor[0]), divisor[1]
        if (c, n) == (scale, 0):
            return self.mul(above, self._integer_power(divisor, -exponent))
        return scale, self.node("mul", ((c / scale, n), divisor), (1, -exponent))

    @staticmethod
    def _divides_exactly(factor: Edge) -> bool:
        return not factor[1] and _is_power_of_two(factor[0])

    def power(self, base: Edge, exponent: Edge) -> Edge:
        value, is_variable = exponent
        if not is_variable and value == int(value):
            return self._integer_power(base, int(value))
        if base[1] == is_variable == 0 and base[0] > 0:
            return self.number(_folded(table.power, base[0], value))
        if base == (math.e, 0):
            return self.apply(table.exp, exponent)
        self.ops.add("pow")
        return ONE if base == ONE else (1, self.node("pow", (base, exponent)))


class _FusingView(KernelGraph):
    is_strict = False

    def node(
        self, op: str, args: tuple[Edge, ...], data: Any = None, is_complex: bool | None = None
    ) -> int:
        if op not in _ROUNDED:
            return super().node(op, args, data, is_complex)
        # A derivative may use a value that is there already. A value never gets a fusable node.
        return self.numbers.get((op, args, data)) or self._fusable_node(op, args, data, is_complex)
