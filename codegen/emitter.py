"""Emit a program's instructions into one LLVM function."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from . import linear
from .functions import FUNCTIONS
from .ir import DOUBLE, INT, POINTER, Builder, Module, Value
from .program import PRIMITIVES, Program, constant_value, operands
from .runtime import system
from .runtime.layout import NO_MEMORY
from .runtime.objects import Array

# Instructions that are cheaper to repeat in each function than to pass between functions.
FREE = frozenset({"const", "input", "length"})
# A routine used more often than this is called. Inlined, it would overflow the instruction cache.
_MOST_INLINED = 128
_MOST_STACK_WORDS = 4096


@dataclass
class Workspace:
    """Memory that lasts for one call of a kernel, counted in 8-byte words."""

    words: int = 0
    _free: dict[int, list[int]] = field(default_factory=dict)

    def take(self, words: int) -> int:
        if self._free.get(words):
            return self._free[words].pop()
        alignment = min(words & -words, 8)
        start = -(-self.words // alignment) * alignment
        self.words = start + words
        return start

    def give_back(self, start: int, words: int) -> None:
        self._free.setdefault(words, []).append(start)

    def provide(self, inner: Builder, name: str) -> None:
        """Define `name`: the function `inner`, less its last parameter, which is this memory."""
        module = inner.module
        if not self.words:
            inner.parameters.pop()
            inner.statement_first(f"%p{len(inner.parameters)} = inttoptr i64 0 to ptr")
            module.functions[name] = module.functions.pop(inner.name)
            inner.name = name
            return
        b = module.function(name, INT, [parameter.kind for parameter in inner.parameters[:-1]])
        if self.words <= _MOST_STACK_WORDS:
            b.finish(b.call(inner, *b.parameters, b.allocate(self.words)))
            return
        memory = system.python(b, "PyMem_RawMalloc", POINTER, 8 * self.words + 64)
        b.finish_if(memory.eq(0), NO_MEMORY)
        status = b.call(inner, *b.parameters, memory.at(-memory.cast("ptrtoint", INT) & 63, "i8"))
        system.python(b, "PyMem_RawFree", "void", memory)
        b.finish(status)


@dataclass
class Unit:
    """What the functions of one kernel share."""

    module: Module
    program: Program
    width: int
    # For each data array's port: its NumPy type code, and which axes have consecutive elements.
    arrays: dict[int, tuple[str, tuple[bool, ...]]] = field(default_factory=dict)
    # Where values that pass between functions are kept: (word, kind, width).
    slots: dict[int, tuple[int, str, int]] = field(default_factory=dict)
    # The width of the doubles that a factor or solve points to.
    block_widths: dict[int, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        counts = Counter(instruction[0] for instruction in self.program.code)
        self.called = {op for op in counts if op in FUNCTIONS and counts[op] > _MOST_INLINED}

    def routine(self, op: str, width: int) -> Builder:
        if known := self.module.functions.get(name := f"{op}.{width}"):
            return known
        b = self.module.function(name, DOUBLE, [DOUBLE] * FUNCTIONS[op].arity, width)
        b.finish(FUNCTIONS[op].emit(*b.parameters))
        return b


class Emitter:
    """`read_input(port, offset)` gives an argument's double. `shared` points to the slots."""

    def __init__(
        self,
        unit: Unit,
        b: Builder,
        read_input: Callable[[int, int], Value],
        shared: Value,
        own: tuple[Workspace, Value],
    ) -> None:
        self.unit, self.b, self.code = unit, b, unit.program.code
        self.read_input, self.shared = read_input, shared
        self.workspace, self.memory = own
        self.values: dict[int, Value] = {}

    def __getitem__(self, register: int) -> Value:
        value = self.values.get(register)
        if value is None:
            op, *literals = instruction = self.code[register]
            if op == "const":
                value = self.b.value(constant_value(instruction))
            elif op == "input":
                value = self.read_input(*literals)
            elif op == "length":
                value = self.array(literals[0]).length(literals[1]).cast("sitofp", DOUBLE)
            else:
                word, kind, width = self.unit.slots[register]
                value = self.shared.at(word).load(kind, width)
            self.values[register] = value
        return value

    def array(self, port: int) -> Array:
        return Array(self.read_input(port, 0).cast("fptosi", INT).cast("inttoptr", POINTER))

    def export(self, register: int) -> None:
        """Keep a value where other functions find it."""
        if register not in self.unit.slots and self.code[register][0] not in FREE:
            value = self[register]
            word = self.workspace.take(value.width)
            self.memory.at(word).store(value)
            self.unit.slots[register] = word, value.kind, value.width

    def compute(self, register: int) -> None:
        instruction = self.code[register]
        op = instruction[0]
        if op in FREE:
            return
        values = [self[operand] for operand in operands(instruction)]
        if op in PRIMITIVES:
            value = PRIMITIVES[op].emit(*values)
        elif op in FUNCTIONS:
            value = self._routine(op, self.b.align(*values))
        else:
            value = self._linear(register, op, values)
        self.values[register] = value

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

    def _routine(self, op: str, values: Sequence[Value]) -> Value:
        if op in self.unit.called:
            return self.b.call(self.unit.routine(op, values[0].width), *values)
        return FUNCTIONS[op].emit(*values)

    def _linear(self, register: int, op: str, values: Sequence[Value]) -> Value:
        b, module, widths = self.b, self.unit.module, self.unit.block_widths
        if op == "factor":
            block = self._block(register, values, 1, 2 * len(values))
            b.call(linear.factor(module, widths[register]), math.isqrt(len(values)), block)
            return block
        source = operands(self.code[register])[0]
        width = widths[source]
        if op == "pick":
            return values[0].at(self.code[register][1] * width).load(DOUBLE, width)
        size = math.isqrt(len(self.code[source]) - 1)
        if op == "det":
            return b.call(linear.determinant(module, width), size, values[0])
        block = self._block(register, values[1:], width, size)
        b.call(linear.solve(module, width, widths[register]), size, values[0], block)
        return block

    def _block(self, register: int, values: Sequence[Value], width: int, count: int) -> Value:
        width = self.unit.block_widths[register] = max(width, *(value.width for value in values))
        block = self.memory.at(self.workspace.take(count * width))
        for position, value in enumerate(values):
            block.at(position * width).store(value.splat(width))
        return block
