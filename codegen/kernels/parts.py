"""Emit a kernel's steps.

LLVM's time grows faster than the size of a function, so a long kernel is a series of parts, which
pass values through a workspace.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from .. import loops
from ..emitter import Emitter, Unit, Workspace
from ..functions import FUNCTIONS
from ..ir import INT, Builder, Value
from ..program import Program, Scatter, Store
from ..progress import track
from ..schedule import Loop, Pack, Step, defines, reads

# In instructions. Small parts compile several times sooner than large ones, and run no slower.
_MOST_WHOLE, _PART_SIZE, _ROUTINE_SIZE = 1500, 250, 8


def zero_stores(program: Program) -> tuple[list[int], list[Store]]:
    """Return the results that are cleared whole, and stores for the few zeros of the others."""
    counts = Counter(store.result for store in program.stores)
    sizes = [math.prod(port.shape) for port in program.results]
    cleared = list(program.mostly_zero())
    stored = {store[:2] for store in program.stores}
    return cleared, [
        Store(k, element, ())
        for k, size in enumerate(sizes)
        if k not in cleared and counts[k] < size
        for element in range(size)
        if (k, element) not in stored
    ]


def cut(unit: Unit, steps: Sequence[Step]) -> list[list[Step]]:
    parts: list[list[Step]] = [[]]
    size = 0
    for step in steps:
        if size > _PART_SIZE * len(parts):
            parts.append([])
        parts[-1].append(step)
        op = next((unit.program.code[register][0] for register in defines(step)), "")
        size += _ROUTINE_SIZE if op in FUNCTIONS and op not in unit.called else 1
    return parts if size > _MOST_WHOLE else [list(steps)]


class Kernel:
    """Emits steps. `read` and `write` reach arguments and results from a function's parameters."""

    def __init__(self, unit: Unit, read: Callable[..., Value], write: Callable[..., None]) -> None:
        self.unit, self.read, self.write = unit, read, write
        self.workspace = Workspace()

    def emitter(self, b: Builder, context: Sequence[Value]) -> Emitter:
        memory = context[-1]
        return Emitter(
            self.unit, b, partial(self.read, *context[:-1]), memory, (self.workspace, memory)
        )

    def emit(self, e: Emitter, context: Sequence[Value], steps: Sequence[Step]) -> None:
        for step in steps:
            if isinstance(step, Store):
                is_complex = self.unit.program.results[step.result].is_complex
                parts = [e[r] for r in step.parts] or [e.b.value(0.0)] * (1 + is_complex)
                self.write(*context[:-1], step, parts)
            elif isinstance(step, Pack):
                e.compute_together(step.registers)
            elif isinstance(step, Loop):
                loops.emit_loop(e, step, context[0])
            elif isinstance(step, Scatter) or e.code[step][0] == "load":
                loops.outside_loops(e, step)
            else:
                e.compute(step)

    def emit_in_parts(
        self, e: Emitter, context: Sequence[Value], steps: Sequence[Step], kept: Sequence[int] = ()
    ) -> None:
        """Emit steps here if they are few, and else call parts. `kept` is needed afterwards."""
        unit, program = self.unit, self.unit.program
        parts = cut(unit, steps)
        if len(parts) == 1:
            self.emit(e, context, steps)
            return
        last_use = {r: k for k, part in enumerate(parts) for s in part for r in reads(program, s)}
        last_use |= dict.fromkeys(kept, len(parts))
        for register in last_use.keys() & e.values.keys():
            e.export(register)
        expiring: list[list[int]] = [[] for _ in range(len(parts) + 1)]
        for k, part in enumerate(track(parts, "writing code", least=30)):
            name = f"part{len(unit.module.functions)}"
            b = unit.module.function(name, INT, [value.kind for value in context])
            inner = self.emitter(b, b.parameters)
            for step in part:
                self.emit(inner, b.parameters, [step])
                for register in defines(step):
                    if last_use.get(register, k) > k:
                        inner.export(register)
                        expiring[last_use[register]].append(register)
            b.finish(0)
            for register in expiring[k]:
                if register in unit.slots:
                    word, _, width = unit.slots.pop(register)
                    self.workspace.give_back(word, width)
            status = e.b.call(b, *context)
            e.b.finish_if(status.ne(0), status)
