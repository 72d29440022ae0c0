"""What numerical methods are written with: loops over named reals, and bodies to evaluate."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from types import SimpleNamespace

from ..algebra.edges import Edge
from ..codegen.program import Program
from .integers import Int
from .nodes import Lowering
from .real import Real

EPSILON = 2.0**-52


class Variables(SimpleNamespace):
    """Named reals that a loop may assign to. After the loop they hold their last values."""


def number_in(program: Program, value: Real | float) -> Real:
    return value if isinstance(value, Real) else Real(program, program.constant(float(value)))


def real_of(value: Int) -> Real:
    return Real(value.program, value.program.emit("to_real", value.register))


@contextmanager
def repeat(
    program: Program, count: Int | int, *groups: Variables, until: str | None = None
) -> Iterator[Int]:
    """Loop, carrying the groups. It stops once the first group's variable `until` is positive."""
    places = [(group, name) for group in groups for name in vars(group)]

    def registers() -> list[int]:
        return [number_in(program, getattr(group, name)).signed for group, name in places]

    def assign(values: Sequence[int]) -> None:
        for (group, name), register in zip(places, values, strict=True):
            setattr(group, name, Real(program, register))

    # A method's limit on its rounds is far above what it takes, so it is no estimate of its work.
    traits = {"most_rounds": None} if until else {}
    with program.loop(Int.of(program, count).register, registers(), **traits) as loop:
        assign(loop.carried)
        if until:
            program.stop_if(loop, (getattr(groups[0], until) > 0).register)
        yield Int(program, loop.index)
        loop.updates = registers()
    assign(loop.finals)


def only_if(condition: Real, count: int = 1) -> Int:
    """Return a count of rounds that is 0 unless a condition holds."""
    return Int.of(condition.program, count).only_if(condition.register)


def is_finite(x: Real) -> Real:
    return abs(x) < math.inf


def is_nan(x: Real) -> Real:
    return ~x.equals(x)


def larger(first: Real, *others: Real | float) -> Real:
    """A NaN among the others is passed over."""
    return reduce(lambda a, b: (a < b).choose(b, a), others, first)


def smaller(first: Real, *others: Real | float) -> Real:
    return reduce(lambda a, b: (a > b).choose(b, a), others, first)


def have_opposite_signs(a: Real, b: Real) -> Real:
    return ((a < 0) & (b > 0)) | ((a > 0) & (b < 0))


@contextmanager
def evaluating(
    lowering: Lowering, values: Mapping[int, Sequence[Real] | Int], edges: Sequence[Edge]
) -> Iterator[list[list[Real]]]:
    """Give the parts of each edge, at these values of some bound nodes.

    The edges may have been made during lowering. A further evaluation within this one can use
    whatever this one has computed.
    """
    graph, program = lowering.graph, lowering.program
    inside, outside = graph.split(values.keys(), edges)
    missing = [n for n in outside if not lowering.has(n)]
    for own in missing:
        missing += {n for n in graph.needs(own) if not lowering.has(n)}.difference(missing)
    with lowering.local([*inside, *missing, *values]):
        if roots := [(1, n) for n in missing]:
            lowering.block(roots, done=set(graph.split((), roots)[0]).difference(missing))
        for bound, parts in values.items():
            if isinstance(parts, Int):
                lowering.define_integer(bound, parts)
            else:
                lowering.define(bound, [part.signed for part in parts])
        # A sum within a method runs on whatever lanes the method is on.
        lanes, lowering.lanes = lowering.lanes, 0
        lowering.block(edges, values.keys())
        yield [
            [Real(program, part) for part in lowering.parts(edge, edge[1] in graph.complex)]
            for edge in edges
        ]
        lowering.lanes = lanes


def evaluate(
    lowering: Lowering, values: Mapping[int, Sequence[Real] | Int], edges: Sequence[Edge]
) -> list[list[Real]]:
    with evaluating(lowering, values, edges) as found:
        return found
