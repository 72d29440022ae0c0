"""What a generator stands for, and which multiples of one argument a piece holds."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from fractions import Fraction
from typing import Any, NamedTuple

from ...algebra.edges import Edge
from ...algebra.form_graph import FormGraph
from .decimals import exact
from .effort import GiveUp
from .polynomials import MOST_GENERATORS

# Each function as powers of the sine and cosine. Its hyperbolic twin ends in "h".
CIRCULAR = {
    "sin": (1, 0),
    "cos": (0, 1),
    "tan": (1, -1),
    "cot": (-1, 1),
    "sec": (0, -1),
    "csc": (-1, 0),
}
WAVES = CIRCULAR | {f"{name}h": powers for name, powers in CIRCULAR.items()}


class Step(NamedTuple):
    """The multiple of a node that every argument in a family is a whole multiple of."""

    size: Fraction
    node: int
    is_float: bool

    def times(self, count: Any) -> Edge:
        size = self.size * count
        return float(size) if self.is_float else size, self.node


class Atom(NamedTuple):
    """A value that is not looked into."""

    edge: Edge


class Root(NamedTuple):
    """A root of the value in its generator's relation."""

    is_float: bool


class Exponential(NamedTuple):
    """`base**step`, or `exp(step)` if there is no base."""

    base: Edge | None
    step: Step


class Wave(NamedTuple):
    """A circular or hyperbolic function of `step`. It has its circular name in both cases."""

    name: str
    step: Step
    is_hyperbolic: bool


Kernel = Atom | Root | Exponential | Wave


class Multiples:
    """Writes the arguments of one kind of function as whole multiples of as few steps as it can.

    A sum stays whole if the other arguments cannot add up to it. With `splits_freely`, it is split
    as soon as it shares a term with one of them.
    """

    def __init__(
        self, graph: FormGraph, arguments: Iterable[Edge], most: int, *, splits_freely: bool
    ) -> None:
        self.graph, self.most = graph, most
        distinct = dict.fromkeys(arguments)
        self._split = {n for _, n in distinct}
        if len(self._split) > MOST_GENERATORS:
            raise GiveUp
        is_split, before = any if splits_freely else all, None
        while self._split != before:
            before = self._split
            holders = Counter(m for n in before for _, m in self._terms(n))
            self._split = {n for n in before if is_split(holders[m] > 1 for _, m in self._terms(n))}
        self._sizes: dict[Hashable, list] = {}
        for argument in distinct:
            for c, n in self._parts(argument):
                self._sizes.setdefault(n, []).append(c)

    def _terms(self, number: int) -> tuple[Edge, ...]:
        op, args, _ = self.graph.nodes[number]
        return args if op == "add" else ((1, number),)

    def _parts(self, argument: Edge) -> list[Edge]:
        c, n = argument
        return [(c * d, m) for d, m in self._terms(n)] if n in self._split else [argument]

    def of(self, argument: Edge) -> Iterator[tuple[Step, int]]:
        for c, n in self._parts(argument):
            sizes = [exact(size) for size in self._sizes[n]]
            step = Fraction(
                math.gcd(*(size.numerator for size in sizes)),
                math.lcm(*(size.denominator for size in sizes)),
            )
            is_float = float in map(type, self._sizes[n])
            if max(map(abs, sizes)) > self.most * step:
                step, is_float = abs(exact(c)), isinstance(c, float)
            step = -step if max(sizes) < 0 else step
            yield Step(step, n, is_float), int(exact(c) / step)
