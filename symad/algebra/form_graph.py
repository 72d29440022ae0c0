"""The graph that closed forms are made from: a normal form with exact constants.

Sums and products are flat, like terms are collected and powers are merged. Operands are ordered
by what they contain, never by when they were made, so the form does not depend on how the input
was signed or sorted.
"""

import math
import zlib
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import sympy

from . import table
from .edges import ONE, ZERO, Edge, negate
from .graph import Graph
from .kernel_graph import constant_value
from .op import OPS, Op, Term
from .rectangular import FROM_PARTS, rectangular
from .structure import STRUCTURED

_AFTER_ALL_NAMES = "\U0010ffff"
# Beyond this many digits, the power of a coefficient stays a power.
_MOST_DIGITS = 300


def to_sympy(value: Any) -> sympy.Expr:
    if isinstance(value, float):
        return sympy.Float(value)
    return sympy.Rational(value.numerator, value.denominator)


def _tidy(value: Any) -> Any:
    """Return whole fractions as ints, which are quicker, and 1.0 as 1, which is not shown."""
    if type(value) is Fraction:
        return value.numerator if value.denominator == 1 else value
    return int(value) if abs(value) == 1 else value


def _ratio(a: Any, b: Any) -> Any:
    return a / b if float in (type(a), type(b)) else _tidy(Fraction(a) / b)


def _content(values: Sequence[Any]) -> Any:
    """Return the positive factor that coefficients have in common."""
    if all(abs(c) == abs(values[0]) for c in values):
        return abs(values[0])
    if float in map(type, values):
        return 1
    above = math.gcd(*(c.numerator for c in values))
    return _ratio(above, math.gcd(*(c.denominator for c in values)))


class FormGraph(Graph):
    for_closed_forms = True

    def __init__(self, *, for_steps: bool = False) -> None:
        super().__init__()
        self.for_steps = for_steps
        # A sum inside a sum, or a product inside a product, is opened up to this size.
        self.most_opened = 200
        # For each node: its first symbol's name, minus its depth, and a digest of its content.
        self.keys: list[tuple[str, int, int]] = [(_AFTER_ALL_NAMES * 2, 0, 0)]
        self._conjugates: dict[int, Edge] = {}
        self._rectangular: dict[int, tuple[Edge, Edge] | None] = {}

    def node(
        self, op: str, args: tuple[Edge, ...], data: Any = None, is_complex: bool | None = None
    ) -> int:
        number = super().node(op, args, data, is_complex)
        if number == len(self.keys):
            label = _label(data)
            keys = [self.keys[n] for _, n in args]
            names = [key[0] for key in keys] + (
                [label] if isinstance(data, sympy.Expr) and op != "constant" else []
            )
            parts = [(c > 0, abs(c), key[2]) for (c, _), key in zip(args, keys, strict=True)]
            digest = hash((zlib.crc32(ascii((op, label)).encode()), *parts))
            depth = min((key[1] for key in keys), default=0) - 1
            self.keys.append((min(names, default=_AFTER_ALL_NAMES), depth, digest))
        return number

    def rank(self, edge: Edge) -> Any:
        return self.keys[edge[1]], edge[0]

    def number(self, value: Any) -> Edge:
        if not isinstance(value, sympy.Basic):
            return _tidy(value), 0
        if value.is_Rational:
            return _tidy(Fraction(value.p, value.q)), 0
        if value.is_Float and value._prec <= 53 and (not value or 1e-290 < abs(value) < 1e290):
            return _tidy(float(value)), 0
        if value.is_Add:
            return self.add([self.number(term) for term in value.args])
        if value.is_Mul:
            return self.product([self.number(f) for f in value.args], [1] * len(value.args))
        if value.is_Pow and value.exp.is_Rational and value.base.is_positive:
            return self.power(self.number(value.base), self.number(value.exp))
        if value.is_Number and value.is_extended_negative:
            return -1, self.number(-value)[1]
        is_complex = not value.is_Number and isinstance(constant_value(value), complex)
        return 1, self.node("constant", (), value, is_complex)

    def fold(self, op: Op, args: Sequence[Edge]) -> Edge | None:
        try:
            value = op.sympy(*(to_sympy(c) for c, _ in args))
        except (ArithmeticError, ValueError):  # as for Mod(1, 0), which kernels take to be NaN
            return None
        return self.number(value) if value.is_Number and value.is_finite else None

    def is_open(self, number: int, op: str) -> bool:
        name, args, _ = self.nodes[number]
        return name == op and (
            len(args) == 1 or (len(args) <= self.most_opened and number not in self.sealed)
        )

    def add(self, terms: Sequence[Edge]) -> Edge:
        collected: dict[int, Any] = {}
        for c, n in sorted(terms, key=self.rank):
            for d, m in self.nodes[n][1] if self.is_open(n, "add") else [(1, n)]:
                collected[m] = collected.get(m, 0) + c * d
        args = sorted([(_tidy(c), n) for n, c in collected.items() if c], key=self.rank)
        if len(args) < 2:
            return args[0] if args else ZERO
        values = [c for c, _ in args]
        scale = _content(values) if self.extracts_content else 1
        scale = scale if values[0] > 0 else -scale
        if scale != 1:
            args = [(_tidy(_ratio(c, scale)), n) for c, n in args]
        return scale, self.node("add", tuple(args))

    def product(self, factors: Sequence[Edge], exponents: Sequence[Any]) -> Edge:
        scales: list[Any] = []
        powers: dict[Edge, Any] = {}
        pending = list(zip(factors, exponents, strict=True))
        for (c, n), exponent in pending:
            if (not c and exponent < 0) or self.nodes[n][2] is sympy.nan:
                return self.number(sympy.nan)
            if not c and exponent > 0:
                scales.append(0)
                continue
            if exponent != int(exponent) or not c or not _is_modest(c, exponent):
                powers[c, n] = powers.get((c, n), 0) + exponent
                continue
            exponent = int(exponent)
            if c != 1:
                scales.append(c**exponent if exponent >= 0 else _ratio(1, c**-exponent))
            _, args, inner = self.nodes[n]
            if self.is_open(n, "mul"):
                pending += [(arg, exponent * e) for arg, e in zip(args, inner, strict=True)]
            elif n:
                powers[1, n] = powers.get((1, n), 0) + exponent
        scale = _tidy(math.prod(sorted(scales, key=abs)))
        if not scale:
            return ZERO
        if merged := self._merged(powers):
            return self.product([(scale, 0), *(f for f, _ in merged)], [1, *(e for _, e in merged)])
        args = tuple(sorted((base for base, e in powers.items() if e), key=self.rank))
        if not args:
            return scale, 0
        if len(args) == 1 and powers[args[0]] == 1:
            return scale * args[0][0], args[0][1]
        return scale, self.node("mul", args, tuple(_tidy(powers[base]) for base in args))

    def _merged(self, powers: dict[Edge, Any]) -> list[tuple[Edge, Any]] | None:
        """Return the factors with one more simplification made, or None if none applies."""
        for base, exponent in powers.items():
            (c, n), change = base, None
            is_whole = exponent == int(exponent)
            if not exponent or not c or not _is_modest(c, exponent):
                continue
            if is_whole and (c != 1 or (exponent != 1 and self.is_open(n, "mul"))):
                change = [(base, exponent)]
            elif c != 1 and n and isinstance(whole := powers.get((1, n)), int) and whole:
                # (x - 1)*sqrt(1 - x) is one power of 1 - x.
                rest = [(b, e) for b, e in powers.items() if b not in (base, (1, n))]
                return [*rest, (base, exponent + whole), ((c, 0), -whole)]
            elif self.nodes[n][2] is sympy.I and is_whole and exponent != 1:
                change = [((-1, 0), exponent // 2), (base, exponent % 2)]
            elif exponent > 0 and exponent % 2 == 0 and (square := self.smooth_square(n)):
                change = [(square, exponent // 2)]
            elif self.nodes[n][0] == "pow" and is_whole and not self.for_steps:
                # x*x**(a - 1) is x**a.
                root, degree = self.nodes[n][1]
                if (more := powers.get(root)) and exponent == 1:
                    rest = [(b, e) for b, e in powers.items() if b not in (base, root)]
                    return [*rest, (self.power(root, self.add([degree, (more, 0)])), 1)]
            if change:
                return [*((b, e) for b, e in powers.items() if b != base), *change]
        return None

    def power(self, base: Edge, exponent: Edge) -> Edge:
        if base == ONE:
            return ONE
        if not exponent[1]:
            return self.product([base], [exponent[0]])
        if base[0] == 1 and self.nodes[base[1]][2] is sympy.E:
            return self.apply(table.exp, exponent)
        return 1, self.node("pow", (base, exponent))

    def apply(self, op: Op, *args: Edge) -> Edge:
        if op is table.conjugate:
            return self._conjugate(args[0])
        if op in FROM_PARTS and args[0][1] in self.complex and (parts := self._parts(args[0])):
            return FROM_PARTS[op](Term(self, args[0]), *parts).edge
        if op is table.real and self._conjugate(args[0]) == args[0] and args[0][1] in self.complex:
            # The label tells the writer to leave the `re` out.
            return args[0][0], self.node("re", ((1, args[0][1]),), "already real", False)
        return super().apply(op, *args)

    def compare(self, op: str, a: Edge, b: Edge) -> Edge:
        """`-a < -b` is `b < a`."""
        first = min(a, b, key=lambda side: (self.keys[side[1]], abs(side[0])))
        if op != "equal" and first[0] < 0:
            a, b = negate(b), negate(a)
        return super().compare(op, a, b)

    def select(self, condition: Edge, then: Edge, otherwise: Edge) -> Edge:
        """The sign of the first branch moves outside. NaN has none."""
        signed = [b for b in (then, otherwise) if b[0] and self.nodes[b[1]][2] is not sympy.nan]
        sign = -1 if signed and signed[0 if condition[0] > 0 else -1][0] < 0 else 1
        branches = ((b[0] * sign if b in signed else abs(b[0]), b[1]) for b in (then, otherwise))
        c, n = super().select(condition, *branches)
        return c * sign, n

    def _parts(self, edge: Edge) -> tuple[Term, Term] | None:
        """Return re and im, for what is made of real values and I by arithmetic and exp."""
        known = self._rectangular

        def parts(edge: Edge) -> tuple[Term, Term] | None:
            pair = known.get(edge[1], ((1, edge[1]), ZERO))
            return pair and (Term(self, pair[0]) * edge[0], Term(self, pair[1]) * edge[0])

        for number in self.reach([edge]) if edge[1] not in known else ():
            if number in self.complex and number not in known:
                op, args, data = self.nodes[number]
                operands = [pair for pair in map(parts, args) if pair]
                found = (
                    rectangular(self, op, operands, data) if len(operands) == len(args) else None
                )
                known[number] = found and (found[0].edge, found[1].edge)
        return parts(edge)

    def _conjugate(self, edge: Edge) -> Edge:
        """Move a conjugation inwards, so that it ends at complex variables or at a branch cut."""
        known = self._conjugates

        def mirrored(edge: Edge) -> Edge:
            c, n = edge
            return (c * known[n][0], known[n][1]) if n in known else edge

        if edge[1] in self.complex and edge[1] not in known:
            for number in self.reach([edge]):
                if number in self.complex and number not in known:
                    op, args, data = self.nodes[number]
                    if op == "mul":
                        passes = all(
                            e == int(e) or n not in self.complex
                            for (_, n), e in zip(args, data, strict=True)
                        )
                    elif op in OPS:
                        passes = not OPS[op].has_cut and op != "conjugate"
                    else:
                        structure = STRUCTURED.get(op)
                        passes = (
                            structure.passes_conjugate if structure else op in ("add", "select")
                        )
                    if passes:
                        known[number] = self.rebuild(self, number, [mirrored(a) for a in args])
                    else:
                        known[number] = super().apply(table.conjugate, (1, number))
        return mirrored(edge)


def _is_modest(coefficient: Any, exponent: Any) -> bool:
    if abs(coefficient) == 1 or abs(exponent) == 1:
        return True
    size = max(abs(part) for part in coefficient.as_integer_ratio())
    digits = abs(math.log10(abs(coefficient) if isinstance(coefficient, float) else size))
    return abs(exponent) < _MOST_DIGITS / digits


def _label(data: Any) -> str:
    """Return text that orders and identifies a node's data, whatever the hash seed."""
    if isinstance(data, sympy.Symbol):
        return data.name + (f"\0{data.dummy_index:020}" if isinstance(data, sympy.Dummy) else "")
    return "" if data is None else str(data)
