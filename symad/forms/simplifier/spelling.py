"""Write a product of powers of kernels as a person would."""

from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from ...algebra import table
from ...algebra.edges import Edge
from ...algebra.op import OPS
from .field import Ratio
from .kernels import CIRCULAR, Atom, Exponential, Root, Step
from .reading import Reading

Power = tuple[Edge, Any]
_RECIPROCALS = {"sin": "csc", "cos": "sec"}


class Spelling:
    def __init__(self, reading: Reading, write: Callable[[Ratio], Edge]) -> None:
        self.reading, self.graph, self.write = reading, reading.graph, write
        self._exact = {c for c in reading.numbers if not isinstance(c, float)}

    def number(self, value: Fraction) -> Edge:
        """In a piece with floats, only the numbers that were exact stay so."""
        is_float = self.reading.has_floats and abs(value) not in self._exact
        return self.graph.number(
            float(value) if is_float and 1e-300 < abs(value) < 1e300 else value
        )

    def wave(self, name: str, is_hyperbolic: bool, angle: Edge) -> Edge:
        return self.graph.apply(OPS[name + "h" * is_hyperbolic], angle)

    def multiple(self, step: Step, count: Any) -> Edge:
        size, number = step.times(count)
        return self.graph.number(size)[0], number

    def product(self, scale: Fraction, exponents: Mapping[int, int], others: list[Power]) -> Edge:
        """Return `scale`, times each generator to its exponent, times the other powers."""
        reading, graph = self.reading, self.graph
        reading.field.effort.spend(25 + 12 * (len(exponents) + len(others)))
        powers = list(others)
        exponentials: dict[Edge | None, list[Edge]] = {}
        surds: dict[Fraction, Fraction] = {}
        waves: dict[tuple[Step, bool], tuple[int, int]] = {}
        for g, e in exponents.items():
            kernel = reading.kernels[g]
            if isinstance(kernel, Atom):
                powers.append((kernel.edge, e))
            elif isinstance(kernel, Exponential):
                exponentials.setdefault(kernel.base, []).append(self.multiple(kernel.step, e))
            elif isinstance(kernel, Root):
                degree, radicand = reading.field.relations[g]
                if radicand.powers or radicand.scale < 0 or kernel.is_float:
                    power = e / degree if kernel.is_float else Fraction(e, degree)
                    powers.append((self.write(radicand), power))
                else:
                    scale *= radicand.scale ** (e // degree)
                    power = Fraction(e % degree, degree)
                    surds[power] = surds.get(power, 1) * radicand.scale
            else:
                key, (sines, cosines) = (kernel.step, kernel.is_hyperbolic), CIRCULAR[kernel.name]
                before = waves.get(key, (0, 0))
                waves[key] = before[0] + e * sines, before[1] + e * cosines
        powers += [(self.number(radicand), power) for power, radicand in surds.items()]
        for base, terms in exponentials.items():
            total = graph.add(terms)
            powers.append((graph.power(base, total) if base else graph.apply(table.exp, total), 1))
        # Each angle takes its best spelling, given those of the others.
        ways = [list(self._waves(*key, *counts)) for key, counts in waves.items()]
        chosen = [options[0] for options in ways]

        def built(picked: list[tuple[Fraction, list[Power]]]) -> Edge:
            total, every = scale, list(powers)
            for factor, more in picked:
                total, every = total * factor, every + more
            return graph.product(
                [self.number(total), *(base for base, _ in every)], [1, *(e for _, e in every)]
            )

        for k, options in enumerate(ways):
            if len(options) > 1:
                reading.field.effort.spend(40 * len(options))
                trials = ([*chosen[:k], option, *chosen[k + 1 :]] for option in options)
                chosen = min(trials, key=lambda trial: reading.survey.size(built(trial)))
        return built(chosen)

    def _waves(
        self, step: Step, is_hyperbolic: bool, sines: int, cosines: int
    ) -> Iterator[tuple[Fraction, list[Power]]]:
        """Yield ways to write `sin**sines * cos**cosines`, the plainest first."""
        angle = self.multiple(step, 1)
        ways = [{"sin": sines, "cos": cosines}]
        if sines * cosines < 0:
            name, sign = ("tan", 1) if sines > 0 else ("cot", -1)
            for count in dict.fromkeys([sines, -cosines]):
                ways.append({name: count * sign, "sin": sines - count, "cos": cosines + count})
        if self.reading.survey.allows_secants:
            ways += [
                {_RECIPROCALS[name] if e < 0 else name: abs(e) for name, e in way.items()}
                for way in ways
                if min(way.values()) < 0
            ]
        for way in ways:
            powers = [(self.wave(name, is_hyperbolic, angle), e) for name, e in way.items() if e]
            yield Fraction(1), powers
        if sines == cosines != 0:
            double = self.wave("sin", is_hyperbolic, self.multiple(step, 2))
            yield Fraction(1, 2) ** sines, [(double, sines)]
