"""Arrays that a program writes: in the workspace, or as its results."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import mul
from typing import Any

from ..codegen.program import Program
from ..codegen.program.instructions import LARGEST_INT
from .integers import Int, all_of
from .real import Real


@dataclass(frozen=True, eq=False)
class Buffer:
    """A dense array. Each element has `parts` reals: one, or two for a complex number."""

    program: Program
    memory: int
    lengths: Sequence[Int]
    parts: int = 1
    start: Int | int = 0

    @classmethod
    def allocate(
        cls,
        program: Program,
        lengths: Sequence[Int | int],
        parts: int = 1,
        *,
        is_cleared: bool = False,
    ) -> Buffer:
        shape = [Int.of(program, length) for length in lengths]
        size = math.prod(shape, start=Int.of(program, parts))
        if size.known is None and len(shape) > 1:  # A product that overflows would look small.
            reals = (Real(program, program.emit("to_real", length.register)) for length in shape)
            size += (LARGEST_INT - size).only_if((reduce(mul, reals) > LARGEST_INT).register)
        return cls(
            program, program.effect("allocate", int(is_cleared), size.register), shape, parts
        )

    @property
    def size(self) -> Int:
        return math.prod(self.lengths, start=Int.of(self.program, self.parts))

    def flat(self) -> Buffer:
        return replace(self, lengths=[self.size], parts=1)

    def offset(self, position: Sequence[Int | int]) -> Int:
        offset = Int.of(self.program, position[0] if position else 0)
        for index, length in zip(position[1:], self.lengths[1:], strict=True):
            offset = offset * length + index
        return offset * self.parts + self.start

    def contains(self, position: Sequence[Int]) -> int:
        pairs = zip(position, self.lengths, strict=True)
        return all_of(self.program, [index.is_within(length) for index, length in pairs])

    def _each_part(
        self, op: str, position: Sequence, is_valid: int | None, values: Sequence
    ) -> list:
        program, offset = self.program, self.offset(position)
        is_valid = program.emit("truth", 1) if is_valid is None else is_valid
        return [
            program.effect(op, self.memory, is_valid, (offset + k).register, *values[k : k + 1])
            for k in range(self.parts)
        ]

    def read(self, *position: Int | int) -> list[int]:
        """Return the parts of an element that is sure to be there."""
        return self._each_part("read", position, None, ())

    def write(self, position: Sequence[Int | int], parts: Sequence[int]) -> None:
        self._each_part("write", position, None, parts)

    def load(self, position: Sequence[Int], is_safe: bool = False) -> list[int]:
        """Return the parts of an element, which are 0 outside the array."""
        return self._each_part("read", position, None if is_safe else self.contains(position), ())

    def add(
        self,
        position: Sequence[Int],
        parts: Sequence[int],
        is_alone: bool = False,
        is_safe: bool = False,
    ) -> None:
        """Add to an element, unless it is outside the array. A term that `is_alone` sets it."""
        is_valid = None if is_safe else self.contains(position)
        self._each_part("write" if is_alone else "accumulate", position, is_valid, parts)


class Places(Buffer):
    """A buffer in which each term that is added has an element to itself."""


class Table(Buffer):
    """Numbers that are part of the program. As they never change, equal reads of them are one."""

    @classmethod
    def of(cls, program: Program, values: Any) -> Table:
        lengths = [Int.of(program, length) for length in values.shape]
        # An idle lane reads the first word, so there must be one.
        memory = program.emit("table", values.tobytes() or bytes(8), values.dtype.kind == "i")
        return cls(program, memory, lengths, 1 + (values.dtype.kind == "c"))

    def _each_part(
        self, op: str, position: Sequence, is_valid: int | None, values: Sequence
    ) -> list:
        program, offset = self.program, self.offset(position)
        is_valid = program.emit("truth", 1) if is_valid is None else is_valid
        op = "lookup_int" if program.code[self.memory][2] else "lookup"
        return [
            program.emit(op, self.memory, is_valid, (offset + k).register)
            for k in range(self.parts)
        ]

    def integer(self, position: Int) -> Int:
        return Int(self.program, *self.read(position))


@dataclass(frozen=True, eq=False)
class AdditionList:
    """Lists what is added to an array that is too large to hold: offsets, values and their count.

    All are counted, and the first `room` are written.
    """

    array: Buffer  # it only gives the layout, and its memory holds the values
    offsets: int
    count: int
    room: Int

    @property
    def parts(self) -> int:
        return self.array.parts

    def add(self, position: Sequence[Int], parts: Sequence[int], *_: bool) -> None:
        program, is_valid = self.array.program, self.array.contains(position)
        true, zero = program.emit("truth", 1), program.emit("int", 0)
        for k, part in enumerate(parts):
            count = Int(program, program.effect("read_int", self.count, true, zero))
            program.effect("write_int", self.count, is_valid, zero, (count + 1).register)
            fits = all_of(program, [is_valid, count.is_within(self.room)])
            offset = self.array.offset(position) + k
            program.effect("write_int", self.offsets, fits, count.register, offset.register)
            program.effect("write", self.array.memory, fits, count.register, part)
