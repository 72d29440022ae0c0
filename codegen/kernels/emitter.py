"""Emit single instructions of a program into one LLVM function."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..functions import FUNCTIONS
from ..ir import BOOL, DOUBLE, INT, Builder, Module, Value, at_least, select
from ..program import Program, Store, constant_value, operands
from ..program.instructions import SCRATCH
from ..program.work import Estimates
from . import memory
from .abi import NO_MEMORY, ArrayLayout, Descriptor, Workspace
from .lanes import Widths
from .memory import MOST_WORDS, Buffer, Mask, Offset, Ramp
from .primitives import PRIMITIVES
from .scratch import MOST_STACK_WORDS, Scratch

# Instructions that are cheaper to repeat in each function than to pass between functions.
FREE = frozenset(
    {"const", "int", "truth", "table", "input", "int_input", "array", "length", "stride"}
)
# A routine used more often than this is called. Inlined, it would overflow the instruction cache.
_MOST_INLINED = 128
# A buffer whose size is not known beforehand has this many elements in scratch memory.
_SMALL_BUFFER = 16


class Ports(Protocol):
    """How a kind of kernel reaches its arguments and results, from the two words of `Place`."""

    def read(self, place: Place, port: int, offset: int, kind: str) -> Value: ...
    def descriptor(self, place: Place, port: int) -> Descriptor: ...
    def store(self, place: Place, store: Store, parts: Sequence[Value]) -> None: ...
    def result(self, place: Place, number: int) -> Value | None:
        """Return where a result of run-time size lies, or None to make it in the workspace."""


Place = tuple[Value, Value]


@dataclass
class Unit:
    """What the functions of one kernel share."""

    module: Module
    program: Program
    arrays: Mapping[int, ArrayLayout]
    ports: Ports
    subroutines: dict[Any, tuple[Builder, list[Value]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        counts = Counter(instruction[0] for instruction in self.program.code)
        self.called = {op for op in counts if op in FUNCTIONS and counts[op] > _MOST_INLINED}
        self.widths, self.estimates = Widths(self.program), Estimates(self.program)

    def routine(self, op: str, width: int) -> Builder:
        if known := self.module.functions.get(name := f"{op}.{width}"):
            return known
        b = self.module.function(name, DOUBLE, [DOUBLE] * FUNCTIONS[op].arity, width)
        b.finish(FUNCTIONS[op].emit(*b.parameters))
        return b


@dataclass(frozen=True)
class Lanes:
    """The lanes that code runs on: points of a batch, rounds of a loop, or just one."""

    width: int = 1
    wide: set[int] = field(default_factory=set)  # the registers that differ among them


class Emitter:
    """`context` is the place, the workspace, and the pointer to `scratch`, in this function."""

    def __init__(
        self, unit: Unit, b: Builder, context: Sequence[Value], scratch: Scratch, lanes: Lanes
    ) -> None:
        self.unit, self.b, self.code = unit, b, unit.program.code
        self.place: Place = (context[0], context[1])
        self.workspace, self.memory = Workspace(context[2]), context[3]
        self.scratch, self.lanes = scratch, lanes
        self.active: Mask = None
        self.values: dict[int, Offset] = {}
        # What was read from an array of integers, as it was before it became a real.
        self._integers: dict[str, Value] = {}

    @classmethod
    def of_function(cls, unit: Unit, b: Builder, context: Sequence[Value], lanes: Lanes) -> Emitter:
        """Start on a function with scratch memory of its own. `finish` ends it."""
        scratch = Scratch(b)
        return cls(unit, b, [*context, scratch.pointer], scratch, lanes)

    def finish(self) -> None:
        self.b.finish(0)
        self.scratch.provide(self.workspace.words)

    @property
    def context(self) -> list[Value]:
        return [*self.place, self.workspace.words, self.memory]

    def width_of(self, register: int) -> int:
        return self.lanes.width if register in self.lanes.wide else 1

    def __getitem__(self, register: int) -> Value:
        value = self.values.get(register) or self.offset(register)
        return value.vector() if isinstance(value, Ramp) else value

    def offset(self, register: int) -> Offset:
        """Return a value, which stays a ramp if it is one."""
        if register not in self.values:
            is_free = self.code[register][0] in FREE
            self.values[register] = (
                self._free(*self.code[register])
                if is_free
                else self.fetch(self.memory, self.scratch.slots[register])
            )
        return self.values[register]

    def _free(self, op: str, *rest: Any) -> Value:
        b, ports = self.b, self.unit.ports
        if op == "const":
            return b.value(constant_value((op, *rest)))
        if op in ("int", "truth"):
            return b.value(rest[0], INT if op == "int" else BOOL)
        if op == "table":
            return b.constant_data(rest[0])
        if op == "input":
            return ports.read(self.place, rest[0], rest[1], DOUBLE)
        if op == "int_input":
            return ports.read(self.place, rest[0], 0, INT)
        if op == "array":
            return ports.descriptor(self.place, rest[0]).words
        axis, array = rest
        if op == "length":
            return Descriptor(self[array]).length(axis)
        dtype, is_packed = self.unit.arrays[self.code[array][1]]
        if is_packed[axis]:
            return b.value(np.dtype(dtype).itemsize, INT)
        return Descriptor(self[array]).stride(axis)

    # Passing values between functions

    def keep(self, value: Offset) -> list[tuple[int, str, int]]:
        """Put a value in scratch memory, and return where its parts are."""
        slots = []
        for part in value[:2] if isinstance(value, Ramp) else [value]:
            slots.append((self.scratch.take(part.width), part.kind, part.width))
            self.memory.at(slots[-1][0]).store(part)
        return slots

    def fetch(self, scratch: Value, slots: Sequence[tuple[int, str, int]]) -> Offset:
        first, *step = (scratch.at(word).load(kind, width) for word, kind, width in slots)
        return Ramp(first, step[0], self.lanes.width) if step else first

    def drop(self, slots: Sequence[tuple[int, str, int]]) -> None:
        for word, _, width in slots:
            self.scratch.give_back(word, width)

    # Instructions

    def compute(self, register: int) -> None:
        instruction = self.code[register]
        op, needs = instruction[0], operands(instruction)
        if op in FUNCTIONS:
            self.values[register] = self._routine(op, self.b.align(*[self[r] for r in needs]))
        elif op in PRIMITIVES:
            self.values[register] = self._primitive(op, needs)
        elif op == "load":
            self.values[register] = self._load(instruction[1], *needs)
        elif op == "result" and (start := self.unit.ports.result(self.place, instruction[2])):
            if instruction[1]:
                start.clear(8 * self[needs[0]])
            self.values[register] = start
        elif op in ("allocate", "result"):
            self.values[register] = self._allocate(register, instruction[1])
        elif op not in FREE:
            self._access(register, op, *needs)

    def compute_together(self, registers: Sequence[int]) -> None:
        """Run scalar calls of one routine in the lanes of a vector."""
        width = 1 << (len(registers) - 1).bit_length()
        vectors = []
        for column in zip(*(operands(self.code[r]) for r in registers), strict=True):
            vector = self[column[0]].splat(width)
            for lane, operand in enumerate(column):
                vector = vector.with_lane(lane, self[operand]) if operand != column[0] else vector
            vectors.append(vector)
        result = self._routine(self.code[registers[0]][0], vectors)
        self.values.update({register: result.lane(k) for k, register in enumerate(registers)})

    def store(self, store: Store) -> None:
        is_complex = self.unit.program.results[store.result].is_complex
        parts = [self[r] for r in store.parts] or [self.b.value(0.0)] * (1 + is_complex)
        self.unit.ports.store(self.place, store, parts)

    def _routine(self, op: str, values: Sequence[Value]) -> Value:
        if op in self.unit.called:
            return self.b.call(self.unit.routine(op, values[0].width), *values)
        return FUNCTIONS[op].emit(*values)

    def _primitive(self, op: str, needs: Sequence[int]) -> Offset:
        if op in ("iadd", "isub", "imul"):
            if ramp := memory.ramp_arithmetic(op, *map(self.offset, needs)):
                return ramp
        elif op == "to_real" and isinstance(ramp := self.offset(needs[0]), Ramp):  # type: ignore[assignment]
            first, step = (part.cast("sitofp", DOUBLE) for part in ramp[:2])
            return first + self.b.lane_numbers(ramp.width).cast("sitofp", DOUBLE) * step
        elif op == "to_int" and self[needs[0]].name in self._integers:
            return self._integers[self[needs[0]].name]
        return PRIMITIVES[op](*[self[register] for register in needs])

    def _mask(self, is_valid: int, *, is_wide: bool) -> Mask:
        return memory.both(self.active if is_wide else None, self[is_valid])

    def _load(self, part: int, array: int, is_valid: int, at: int) -> Value:
        dtype, offset = np.dtype(self.unit.arrays[self.code[array][1]].dtype), self.offset(at)
        start, kind = Descriptor(self[array]).data.at(part), memory.element_kind(dtype)
        mask = self._mask(is_valid, is_wide=offset.width > 1)
        element = memory.load(start, offset, mask, kind, 8 if kind == DOUBLE else dtype.itemsize)
        real = memory.widened(element, dtype)
        if dtype.kind == "i":
            self._integers[real.name] = element if kind == INT else element.cast("sext", INT)
        return real

    def _allocate(self, register: int, is_cleared: bool) -> Value:
        b, size, width = self.b, self.most(self.code[register][-1]), self.width_of(register)
        words = select(size < MOST_WORDS // width, at_least(size, 0) * width, MOST_WORDS)
        is_fixed = size.constant is not None and size.constant * width <= MOST_STACK_WORDS
        room = width * (int(size.constant or 0) if is_fixed else _SMALL_BUFFER)
        start = self.memory.at(self.scratch.take(room))
        if not is_fixed:
            start = b.branch_value(words > room, start, lambda: self.workspace.allocate(words))
            b.finish_if(start.eq(0), NO_MEMORY)
        if is_cleared:
            start.clear(8 * words)
        return start

    def most(self, register: int) -> Value:
        """Return the greatest value of an integer in any active lane."""
        value = self[register]
        if value.width > 1 and self.active is not None:
            value = select(self.active, value, 0)
        return memory.fold_lanes(value, at_least)

    def _access(
        self, register: int, op: str, start: int, is_valid: int, at: int, *new: int
    ) -> None:
        element, (source, *details) = self.offset(at), self.code[start]
        is_scratch = source == "allocate" and details[0] == SCRATCH
        size = self.unit.program.known_int(details[1]) if source == "allocate" else None
        is_cached = is_scratch or (size is not None and size <= MOST_STACK_WORDS)
        buffer = Buffer(self[start], self.width_of(start), is_cached)
        is_masked = register in self.lanes.wide and not (is_scratch and element.width == 1)
        is_own = buffer.width > 1 == element.width == self[is_valid].width
        if new and self.active and is_masked and is_own:
            # Each lane has a word of its own here, so an idle one can write back what was there.
            is_inside, value = memory.both(None, self[is_valid]), self[new[0]]
            old = buffer.read(element, is_inside, value.kind)
            value = select(self.active, old + value if op == "accumulate" else value, old)
            buffer.write(element, is_inside, value, is_added=False)
        elif new:
            mask = self._mask(is_valid, is_wide=is_masked)
            value = self[new[0]].splat(self.width_of(register))
            buffer.write(element, mask, value, is_added=op == "accumulate")
        else:
            mask = self._mask(is_valid, is_wide=element.width > 1)
            kind = INT if "int" in op else DOUBLE
            if op.startswith("lookup") and isinstance(element, Value) and element.width > 1:
                self.values[register] = memory.look_up(buffer.start, element, mask, kind)
            else:
                self.values[register] = buffer.read(element, mask, kind)
