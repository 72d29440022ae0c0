"""Read a piece of a form as a ratio of polynomials in its kernels.

Every identity used here holds on the principal branch, whatever the signs of the symbols.
"""

import math
from collections.abc import Hashable, Sequence
from fractions import Fraction
from typing import Any

import sympy

from ...algebra.edges import ONE, Edge
from .decimals import exact, is_close, is_tidy
from .effort import Effort, GiveUp
from .field import UNIT, Field, Ratio, Relation, constant, monic
from .kernels import CIRCULAR, WAVES, Atom, Exponential, Kernel, Multiples, Root, Step, Wave
from .polynomials import GENERATORS, MOST_GENERATORS, RING, Polynomial, degrees
from .surveying import Survey

# A view reads every circular or hyperbolic function in terms of one, and of its partner. The view
# "exp" is "sin", except that it reads the hyperbolic ones as exponentials.
PARTNERS = {"sin": "cos", "cos": "sin", "tan": "sec", "cot": "csc"}
_MOST_TURNS, _MOST_POWER, _MOST_ROOT = 12, 60, 100
_LARGEST_PRIME_TRIED = 1000


class Reading:
    """With `clears_roots`, numbers leave the roots: `sqrt(x/2 + 1)` is `sqrt(x + 2)/sqrt(2)`."""

    def __init__(
        self,
        survey: Survey,
        edges: Sequence[Edge],
        effort: Effort,
        view: str = "sin",
        *,
        clears_roots: bool = False,
    ) -> None:
        self.survey, self.graph = survey, survey.graph
        self.view, self.clears_roots = view, clears_roots
        self.field = Field(effort)
        self.kernels: list[Kernel] = []
        # How the piece itself wrote some values, by their shape: as a number times an edge.
        self.spellings: dict[frozenset, tuple[Fraction, Edge]] = {}
        self._generators: dict[Hashable, int] = {}
        self._values: dict[int, Ratio] = {0: UNIT}
        self._root_degrees: dict[Hashable, int] = {}
        self._first_numbers: dict[Hashable, Fraction] = {}
        inside = survey.inside(edges)
        effort.spend(40 + 10 * len(inside))
        self.numbers = survey.coefficients(edges)
        self.has_floats = float in map(type, self.numbers)
        arguments: dict[Hashable, list[Edge]] = {}
        for number in inside:
            op, args, data = self.graph.nodes[number]
            if family := self._family(number):
                arguments.setdefault(family[0], []).append(family[1])
            for base, exponent in zip(args, data, strict=True) if op == "mul" else ():
                self._note_root(base, exact(exponent).denominator)
        self._multiples = {
            key: Multiples(self.graph, found, most, splits_freely=most == _MOST_POWER)
            for key, found in arguments.items()
            for most in [_MOST_TURNS if key in ("circular", "hyperbolic") else _MOST_POWER]
        }

    @property
    def has_numbers_in_roots(self) -> bool:
        return any(number != 1 for number in self._first_numbers.values())

    def _family(self, number: int) -> tuple[Hashable, Edge] | None:
        """Return which functions a node may be related to, and its argument."""
        op, args, data = self.graph.nodes[number]
        if op in CIRCULAR:
            return "circular", args[0]
        if op in WAVES:
            return None if self.view == "exp" else "hyperbolic", args[0]
        if op == "exp" or data is sympy.E:
            return None, args[0] if args else ONE
        return (args[0], args[1]) if self.survey.is_power(number) else None

    def _note_root(self, base: Edge, degree: int) -> None:
        if 1 < degree <= _MOST_ROOT:
            for key in [base[1]] if base[1] else [(p,) for p in _primes(exact(base[0]))]:
                self._root_degrees[key] = math.lcm(self._root_degrees.get(key, 1), degree)

    def _generator(self, key: Hashable, kernel: Kernel, relation: Relation | None = None) -> Ratio:
        if key not in self._generators:
            if len(self.kernels) == MOST_GENERATORS:
                raise GiveUp
            if relation:
                self.field.relations[len(self.kernels)] = relation
            self._generators[key] = len(self.kernels)
            self.kernels.append(kernel)
        return monic([(GENERATORS[self._generators[key]], 1)])

    def _atom(self, edge: Edge) -> Ratio:
        return self._generator(edge, Atom(edge))

    def value(self, edge: Edge) -> Ratio:
        c, n = edge
        if n not in self._values:
            self._values[n] = self._node(n)
        return self._values[n] if c == 1 else self._values[n].times(self._number(c))

    def _number(self, value: Any) -> Ratio:
        """A float that is no short decimal is a kernel, which its simple multiples share."""
        if not isinstance(value, float) or is_tidy(value):
            return constant(exact(value))
        if not 1e-100 < abs(value) < 1e100:
            raise GiveUp
        known = [k.edge[0] for k in self.kernels if isinstance(k, Atom) and not k.edge[1]]
        for other in [*known, abs(value)]:
            ratio = Fraction(value / other).limit_denominator(12)
            if abs(ratio) < 100 and is_close(ratio * other, value):
                break
        return self._atom((other, 0)).times(constant(ratio))

    def _node(self, number: int) -> Ratio:
        op, args, data = self.graph.nodes[number]
        if self.survey.is_open(number):
            if op == "mul":
                return self.field.product(list(map(self._power, args, data)))
            total = self.field.sum([self.value(term) for term in args])
            if total.scale:
                self.spellings.setdefault(total.shape, (1 / total.scale, (1, number)))
            return total
        if op in WAVES:
            sine, cosine = self._sine_and_cosine(args[0], op not in CIRCULAR)
            return self.field.product(zip((sine, cosine), WAVES[op], strict=True))
        if family := self._family(number):
            return self._exponential(args[0] if op == "pow" else None, family[1])
        if data is sympy.I:
            return self._generator(data, Atom((1, number)), Relation(2, constant(-1)))
        if op == "constant" and not data.is_finite:
            raise GiveUp
        return self._atom((1, number))

    def _exponential(self, base: Edge | None, exponent: Edge) -> Ratio:
        parts = []
        for step, count in self._multiples[base].of(exponent):
            if base and not step.node:
                parts.append(self._power(base, step.times(count)[0]))
            else:
                kernel = Exponential(base, step)
                parts.append((self._generator(kernel, kernel), count))
        return self.field.product(parts)

    # Circular and hyperbolic functions

    def _sine_and_cosine(self, angle: Edge, is_hyperbolic: bool) -> tuple[Ratio, Ratio]:
        field = self.field
        if is_hyperbolic and self.view == "exp":
            up = self._exponential(None, angle).times(constant(Fraction(1, 2)))
            down = constant(Fraction(1, 4)).times(up, -1)
            return field.sum([up, down.times(constant(-1))]), field.sum([up, down])
        sine, cosine, scale = RING.zero, RING.one, UNIT
        sign = 1 if is_hyperbolic else -1
        for step, count in self._multiples["hyperbolic" if is_hyperbolic else "circular"].of(angle):
            s, c, divisor = self._pair(step, is_hyperbolic)
            s, scale = s if count > 0 else -s, scale.times(divisor, -abs(count))
            for _ in range(abs(count)):
                field.effort.spend(20 + 4 * len(cosine))
                sine, cosine = sine * c + cosine * s, cosine * c + sine * s * sign
        return field.reduced(sine).times(scale), field.reduced(cosine).times(scale)

    def _pair(self, step: Step, is_hyperbolic: bool) -> tuple[Polynomial, Polynomial, Ratio]:
        """Return the sine and the cosine of a step, over a common divisor."""
        name = self.view if self.view in PARTNERS else "sin"
        free, tied = (Wave(own, step, is_hyperbolic) for own in (name, PARTNERS[name]))
        (f,) = self._generator(free, free).powers
        sign = -1 if is_hyperbolic else 1
        a, b = {"sin": (-sign, 1), "cos": (-sign, sign), "tan": (sign, 1), "cot": (1, sign)}[name]
        partner = self._generator(tied, tied, Relation(2, self.field.factored(f * f * a + b)))
        (t,) = partner.powers
        if name in ("sin", "cos"):
            return (f, t, UNIT) if name == "sin" else (t, f, UNIT)
        return (f, RING.one, partner) if name == "tan" else (RING.one, f, partner)

    # Roots

    def _power(self, base: Edge, exponent: Any) -> tuple[Ratio, int]:
        power = exact(exponent)
        if abs(power) > _MOST_POWER or power.denominator > _MOST_ROOT:
            return self._atom(self.graph.product([base], [exponent])), 1
        if power.denominator == 1:
            return self.value(base), power.numerator
        degree = self._root_degrees.get(base[1], 1)
        root = Root(isinstance(exponent, float))
        return self._root(self.value(base), power.denominator, degree, root), power.numerator

    def _root(self, radicand: Ratio, degree: int, finest: int, root: Root) -> Ratio:
        """Only what cannot be negative may leave a root, or get a root of its own."""
        if not radicand.scale:
            raise GiveUp
        parts, inside = [], radicand
        for p, e in radicand.powers.items():
            is_square = e % (2 * degree) == 0 and all(map(self._is_real, degrees(p)))
            if is_square or ((e < 0 or e % degree == 0) and self.is_signed(p)):
                inside, alone = inside.times(monic([(p, e)]), -1), monic([(p, 1)])
                if e % degree:
                    parts.append((self._plain_root(alone, degree, finest, root), e))
                else:
                    parts.append((alone, e // degree))
        number = abs(inside.scale)
        if inside.powers and not self.clears_roots:
            # A radicand keeps the number that it first came with.
            number /= self._first_numbers.setdefault((inside.shape, inside.scale > 0), number)
        for prime, e in _primes(number).items():
            own = self._root_degrees.get((prime,), 1)
            parts.append((self._plain_root(constant(prime), degree, own, Root(False)), e))
        inside = inside.times(constant(number), -1)
        if inside != UNIT:
            parts.append((self._plain_root(inside, degree, finest, root), 1))
        return self.field.product(parts)

    def _plain_root(self, radicand: Ratio, degree: int, finest: int, root: Root) -> Ratio:
        """Return a root as a power of a finer one, if the piece holds that too."""
        for g, (own, value) in self.field.relations.items():
            if value == radicand and own % degree == 0 and isinstance(self.kernels[g], Root):
                return monic([(GENERATORS[g], own // degree)])
        own = math.lcm(degree, finest)
        made = self._generator(object(), root, Relation(own, radicand))
        return UNIT.times(made, own // degree)

    # Signs

    def _is_real(self, g: int) -> bool:
        kernel = self.kernels[g]
        if isinstance(kernel, Atom):
            return self.survey.is_real(kernel.edge[1])
        if isinstance(kernel, Root):
            value = self.field.relations[g].value
            return value.scale > 0 and all(map(self.is_signed, value.powers))
        is_natural = isinstance(kernel, Wave) or kernel.base is None
        return is_natural and self.survey.is_real(kernel.step.node)

    def _has_sign(self, g: int, strictly: bool) -> bool:
        kernel = self.kernels[g]
        if isinstance(kernel, Atom):
            op, _, data = self.graph.nodes[kernel.edge[1]]
            if op in ("variable", "constant"):
                return bool(data.is_positive if strictly else data.is_nonnegative)
            return op == "one" or (op == "abs" and not strictly)
        if isinstance(kernel, Wave):
            return kernel.is_hyperbolic and kernel.name in ("cos", "sec") and self._is_real(g)
        if isinstance(kernel, Root) and strictly:
            powers = self.field.relations[g].value.powers
            return self._is_real(g) and all(self.is_signed(p, strictly=True) for p in powers)
        return self._is_real(g)

    def is_signed(self, p: Polynomial, *, strictly: bool = False) -> bool:
        """Return whether a factor is plainly never negative, or always positive if `strictly`."""
        used = degrees(p)
        if not all(map(self._is_real, used)):
            return False
        if list(used.values()) == [2]:
            (g,) = used
            a, b, c = (sum(k for m, k in p.items() if m[g] == e) for e in (2, 1, 0))
            if a > 0 and b * b < 4 * a * c:
                return True
        if not all(
            k > 0 and all(m[g] % 2 == 0 or self._has_sign(g, False) for g in used)
            for m, k in p.items()
        ):
            return False
        return not strictly or any(
            all(not m[g] or self._has_sign(g, True) for g in used) for m in p
        )


def _primes(number: Fraction) -> dict[int, int]:
    """Return the exponent of each prime in a number. A large factor counts as a prime."""
    found: dict[int, int] = {}
    for part, sign in ((abs(number.numerator), 1), (number.denominator, -1)):
        primes = (
            sympy.factorint(part, _LARGEST_PRIME_TRIED) if part.bit_length() < 64 else {part: 1}
        )
        found |= {int(prime): sign * int(e) for prime, e in primes.items()}
    return found
