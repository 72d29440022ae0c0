"""A program, and the means to write one."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .instructions import Instruction, Type, bits_of, operands, type_of
from .statements import Block, Call, Loop, Port, Store, Subroutine, written

_MOST_ZERO_STORES = 32


class Program:
    """Instructions in single assignment: the position of each in `code` is its register.

    `body` says in which order, and in which loops, they run.
    """

    def __init__(self, arguments: Sequence[Port] = (), results: Sequence[Port] = ()) -> None:
        self.arguments, self.results = list(arguments), list(results)
        self.code: list[Instruction] = []
        self.body: Block = []
        self.stores: list[Store] = []
        # What must hold of the arrays' lengths before the body may run. These come first in it.
        self.requirements: list[int] = []
        # Conditions that make the kernel fail, with their position plus one as its status.
        self.faults: list[int] = []
        self.subroutines: dict[Hashable, Subroutine] = {}
        # Whether lanes add to the same element, so that one round after another would round
        # differently. Only the kernel for one point can then give the right bits.
        self.needs_lanes = False
        # More than one if it is mostly an iteration, each of whose steps waits for the one before.
        self.vectors_at_once = 1
        self._start(self.body)

    def _start(self, body: Block) -> None:
        self._known: dict[Instruction, int] = {}
        self._constants: dict[float, int] = {}
        # The blocks that are being written, outermost first, and which of them a register is in.
        self._open = [body]
        self._depths: dict[int, int] = {}

    def emit(self, *instruction: Any) -> int:
        """Return the register of a pure instruction, which is added unless it is there already.

        It goes outside every loop that does not change its operands.
        """
        fresh = len(self.code)
        register = self._known.setdefault(instruction, fresh)
        if register == fresh:
            self.code.append(instruction)
            blocks, depth = self._open, 0
            if len(blocks) > 1:
                depth = max([self._depths.get(r, 0) for r in operands(instruction)], default=0)
                self._depths[fresh] = depth
            blocks[depth].append(fresh)
        return register

    def constant(self, value: float) -> int:
        register = self._constants.get(value)
        if register is None:
            # -0.0 is the same key as 0.0.
            register = self._constants[value] = self.emit("const", bits_of(value + 0.0))
        return register

    def known_int(self, register: int) -> int | None:
        op, *literals = self.code[register]
        return literals[0] if op == "int" else None

    def effect(self, *instruction: Any) -> int:
        """Add an instruction that reads or writes a buffer, right here."""
        self._open[-1].append(register := self._new(instruction))
        return register

    def _new(self, instruction: Instruction) -> int:
        self._depths[len(self.code)] = len(self._open) - 1
        self.code.append(instruction)
        return len(self.code) - 1

    def _like(self, registers: Sequence[int]) -> list[int]:
        return [self._new(("bound", type_of(self.code[register]))) for register in registers]

    @contextmanager
    def loop(self, count: int, starts: Sequence[int] = (), **traits: Any) -> Iterator[Loop]:
        """Write a loop's body, and set its `updates`. Its `finals` are there afterwards."""
        body: Block = []
        self._open.append(body)
        index = self._new(("bound", Type.INT))
        traits = {"most_rounds": self.known_int(count), **traits}
        yield (loop := Loop(count, index, list(starts), self._like(starts), body=body, **traits))
        self._open.pop()
        self._open[-1].append(loop)
        loop.finals = self._like(starts)

    def stop_if(self, loop: Loop, condition: int) -> None:
        """Make what has been written of a loop's body its test."""
        loop.test, loop.stop = loop.body[:], condition
        loop.body.clear()

    def call(
        self, key: Hashable, write: Callable[..., Sequence[int]], arguments: Sequence[int]
    ) -> list[int]:
        """Call a subroutine. The first time for a key, `write(*parameters)` gives its results."""
        subroutine = self.subroutines.get(key)
        if subroutine is None:
            outside = self._known, self._constants, self._open, self._depths
            body: Block = []
            self._start(body)
            subroutine = Subroutine(self._like(arguments), body)
            subroutine.results = list(write(*subroutine.parameters))
            changed = {buffer for statement in body for buffer in written(self.code, statement)}
            subroutine.written = [k for k, r in enumerate(subroutine.parameters) if r in changed]
            self._known, self._constants, self._open, self._depths = outside
            self.subroutines[key] = subroutine  # after those that it calls
        results = self._like(subroutine.results)
        self._open[-1].append(Call(subroutine, arguments, results))
        return results

    def split_at_requirements(self) -> tuple[list[int], Block]:
        """Return the instructions that work out the requirements, and the rest of the body."""
        stop = self.body.index(max(self.requirements)) + 1 if self.requirements else 0
        return self.body[:stop], self.body[stop:]  # type: ignore[return-value]

    def mostly_zero(self) -> dict[int, np.ndarray]:
        """Return which elements are stored, for results that are cheaper to clear first."""
        if all([port.size <= _MOST_ZERO_STORES for port in self.results]):
            return {}
        counts, found = Counter([store.result for store in self.stores]), {}
        for k, port in enumerate(self.results):
            if port.size - counts[k] > max(_MOST_ZERO_STORES, counts[k] // 2):
                found[k] = np.zeros(port.size, bool)
        for store in self.stores if found else ():
            if store.result in found:
                found[store.result][store.element] = True
        return found
