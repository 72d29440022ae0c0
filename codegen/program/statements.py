"""The parts of a program that are more than one instruction, and what each reads and defines."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from .instructions import WRITES, Instruction, operands


class Port(NamedTuple):
    """An argument or a result, packed by rows. A complex number is a pair of reals.

    Without a shape, an argument is a data array, and a result has a size that the data decide.
    """

    shape: tuple[int, ...] | None
    dtype: Literal["d", "D", "q"] = "d"  # as in NumPy: real, complex or integer

    @property
    def is_complex(self) -> bool:
        return self.dtype == "D"

    @property
    def size(self) -> int:
        """How many elements it is known to have."""
        return 0 if self.shape is None else math.prod(self.shape)

    @property
    def words(self) -> int:
        return self.size * (1 + self.is_complex)


class Store(NamedTuple):
    """One element of a result of fixed shape. Those that are not stored are zero."""

    result: int
    element: int
    parts: tuple[int, ...]  # one register, or two for a complex number


@dataclass(eq=False)
class Loop:
    """Run `body` for each `index` from 0 to below `count`. It is the only control flow there is.

    The registers in `carried` hold `starts` in the first round, and `updates` in each later one.
    A round begins with `test`, and if `stop` then holds, the loop ends. Either way, `finals` are
    the last carried values. On SIMD lanes, each lane has its own count and stops on its own.
    """

    count: int
    index: int
    starts: list[int]
    carried: list[int]
    updates: list[int] = field(default_factory=list)
    finals: list[int] = field(default_factory=list)
    body: Block = field(default_factory=list)
    test: Block = field(default_factory=list)
    stop: int | None = None
    most_rounds: int | None = None  # where that is known
    # Rounds that carry nothing may run on this many lanes at once, or be shared among threads.
    lanes: int = 1
    is_shared: bool = False
    is_rare: bool = False  # whether it has one round of pure instructions, and mostly stops first
    is_padded: bool = False  # whether it is harmless to go on to the end of the last vector


@dataclass(eq=False)
class Subroutine:
    """Code that is compiled once, however often it is called. It sees only its parameters."""

    parameters: list[int]
    body: Block = field(default_factory=list)
    results: list[int] = field(default_factory=list)
    written: list[int] = field(default_factory=list)  # the positions of buffers that it changes


class Call(NamedTuple):
    subroutine: Subroutine
    arguments: Sequence[int]
    results: Sequence[int]


Statement = int | Loop | Call  # an instruction stands for itself by its register
Block = list[Statement]


def nested(block: Iterable[Statement]) -> Iterator[Statement]:
    """Yield the statements of a block, and those of the loops in it."""
    for statement in block:
        yield statement
        if isinstance(statement, Loop):
            yield from nested(statement.test + statement.body)


def defines(statement: Statement) -> Sequence[int]:
    if isinstance(statement, int):
        return (statement,)
    return statement.finals if isinstance(statement, Loop) else statement.results


def reads(code: Sequence[Instruction], statement: Statement) -> Iterable[int]:
    """Return the registers that a statement needs from outside itself."""
    if isinstance(statement, int):
        return operands(code[statement])
    if isinstance(statement, Call):
        return statement.arguments
    block = statement.test + statement.body
    own = {statement.index, *statement.carried, *(r for inner in block for r in defines(inner))}
    used = [statement.count, *statement.starts, *statement.updates]
    used += [register for inner in block for register in reads(code, inner)]
    used += [] if statement.stop is None else [statement.stop]
    return [register for register in dict.fromkeys(used) if register not in own]


def written(code: Sequence[Instruction], statement: Statement) -> list[int]:
    """Return the buffers that a statement may write to."""
    if isinstance(statement, int):
        return [code[statement][1]] if code[statement][0] in WRITES else []
    if isinstance(statement, Loop):
        return [buffer for s in statement.test + statement.body for buffer in written(code, s)]
    return [statement.arguments[k] for k in statement.subroutine.written]
