"""Where a system's unknowns lie in a vector, so that a derivative's directions fill SIMD lanes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ..codegen.program import Program
from ..codegen.program.instructions import SCRATCH
from ..lowering.integers import Int
from ..lowering.real import Real
from .control import repeat
from .system import System

_MOST_LANES = 8
# The value of each direction, by its position in the system. It picks one copy of a block.
Member = Mapping[int, Int]


@dataclass(frozen=True)
class Vector:
    """Reals in memory."""

    program: Program
    memory: int

    @classmethod
    def allocate(cls, size: Int, *, is_scratch: bool) -> Vector:
        """Scratch is quicker to write, but a point loses what it has there while it is idle."""
        return cls(
            size.program,
            size.program.effect("allocate", SCRATCH if is_scratch else 1, size.register),
        )

    def _access(self, op: str, offset: Int | int, *value: int) -> int:
        program = self.program
        place = program.emit("truth", 1), Int.of(program, offset).register
        return program.effect(op, self.memory, *place, *value)

    def __getitem__(self, offset: Int | int) -> Real:
        return Real(self.program, self._access("read", offset))

    def __setitem__(self, offset: Int | int, value: Real) -> None:
        self._access("write", offset, value.signed)


class Area:
    """The part of a vector that holds one block.

    Its axes are the directions but the last, then the unknowns, and then the last direction, which
    is padded to whole vectors. Unknowns that move come first, and those that are `wanted` as
    output lie side by side, so that a loop can go through either kind.
    """

    def __init__(
        self, system: System, block: int, counts: Sequence[Int], wanted: Collection[int], start: Int
    ) -> None:
        self.program, self.block = start.program, block
        self.counts = {d: counts[d] for d in system.blocks[block]}
        self.moving = sorted(system.moving(block), key=lambda k: k in wanted)
        moving = set(self.moving)
        still = [k for k, p in enumerate(system.places) if p.block == block and k not in moving]
        self.unknowns = self.moving + sorted(still, key=lambda k: k not in wanted)
        self.positions = {k: position for position, k in enumerate(self.unknowns)}
        self.wanted = [k for k in self.unknowns if k in wanted]
        *outer, last = self.counts.values() or [Int.of(self.program, 1)]
        known = _MOST_LANES if last.known is None else max(last.known, 1)
        self.lanes = min(1 << (known - 1).bit_length(), _MOST_LANES)
        self.stride = last.pieces(self.lanes) * self.lanes
        self.rows = math.prod(outer, start=Int.of(self.program, 1))
        self.copies = self.rows * self.stride
        self.start = start.pieces(self.lanes) * self.lanes
        self.stop = self.start + self.copies * len(self.unknowns)

    def copy_of(self, member: Member, width: int) -> Int:
        """Return where a member begins in an array like this area, with `width` unknowns."""
        *outer, last = [member[d] for d in self.counts] or [Int.of(self.program, 0)]
        flat = Int.of(self.program, 0)
        for value, count in zip(outer, self.counts.values(), strict=False):
            flat = flat * count + value
        return flat * (self.stride * width) + last

    def offset(self, member: Member, position: Int | int, base: Int | int = 0) -> Int:
        """Return where an unknown is, in a vector that begins at `base`."""
        return (self.copy_of(member, len(self.unknowns)) + base) + (
            self.stride * position + self.start
        )

    def each_member(self, visit: Callable[[Member], None], member: Member | None = None) -> None:
        member = member or {}
        left = [d for d in self.counts if d not in member]
        if not left:
            return visit(member)

        def step(value: Int) -> None:
            self.each_member(visit, {**member, left[0]: value})

        lanes = self.lanes if len(left) == 1 else 1
        repeat(self.counts[left[0]], (), step, lanes=lanes, is_padded=lanes > 1)

    def over_members(self, values: list[Real], step: Callable[..., list[Real]]) -> list[Real]:
        """Carry values through `step(place, *values)`, for each member's place in `copy_of`."""
        last = self.counts[max(self.counts)] if self.counts else self.stride

        def row(outer: Int, *values: Real) -> list[Real]:
            return repeat(last, values, lambda k, *own: step(outer * self.stride + k, *own))

        return repeat(self.rows, values, row)

    def each_offset(self, visit: Callable[[Int], None]) -> None:
        """Visit all of the area, on lanes. Two vectors at a time hide each other's latency."""
        repeat(self.stop - self.start, (), lambda k: visit(k + self.start), lanes=2 * _MOST_LANES)

    def each_element(self, count: int, visit: Callable[[Member, Int], None]) -> None:
        """Visit the first unknowns of each member, by position, in a loop."""
        if count:
            rounds = Int.of(self.program, count)
            self.each_member(lambda member: _each(rounds, lambda k: visit(member, k)))


def _each(count: Int, visit: Callable[[Int], None]) -> None:
    repeat(count, (), visit)


def areas_of(
    system: System, counts: Sequence[Int], wanted: Collection[int], zero: Int
) -> list[Area]:
    areas: list[Area] = []
    for block in range(len(system.blocks)):
        areas.append(Area(system, block, counts, wanted, areas[-1].stop if areas else zero))
    return areas
