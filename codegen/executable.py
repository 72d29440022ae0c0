"""A program that Python can call. It starts on the quick tier, and is optimised once it is hot."""

import math
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from .functions import FUNCTIONS
from .ir import Module
from .kernels import batch_kernel, point_kernel
from .machine import LOCK, Code, Target, host
from .program import Program
from .progress import waiting
from .runtime import interpreter, large
from .runtime.entry import make_entry, optimise_entry
from .runtime.layout import NO_BATCH, NO_MEMORY, PACKED, Plan

# Rough costs in nanoseconds. They decide when to compile and how to cut a batch, never a result.
_INTERPRET = 2.5
_COMPILE_FIXED, _COMPILE_EACH = 2_000_000, 40_000
_CALL = 100
_LOOP = 100_000
# Compile once this share of what it costs has been spent: a function that is called a few
# thousand times is usually about to be called far more often.
_PATIENCE = 0.05
_MANY_PARTS = 30
_NEVER = 1 << 62
_DTYPES = np.dtype(float), np.dtype(complex)


class Executable:
    """`arrays` describes each data array's port, and `fail` makes the error for a fault."""

    def __init__(
        self,
        program: Program,
        arrays: dict[int, tuple[str, tuple[bool, ...]]],
        fail: Callable[[int], Exception],
        target: Target | None = None,
    ) -> None:
        self.program, self.arrays, self._fail = program, arrays, fail
        self.target = target or host()
        self._code: list[Code] = []  # every tier, as another thread may still be running an old one
        self._batch_kernels: dict[bytes, int] = {}
        self.is_optimised = False
        counts = Counter([instruction[0] for instruction in program.code])
        routines = {op: count for op, count in counts.items() if op in FUNCTIONS}
        self._routine_cost = sum(FUNCTIONS[op].cost * count for op, count in routines.items())
        self._size = len(program.code) + sum(math.prod(port.shape) for port in program.results) // 4
        self._has_data = bool(arrays or program.accumulators or program.faults or "index" in counts)
        self._has_loops = "index" in counts
        compile_time = _COMPILE_FIXED + _COMPILE_EACH * (
            len(program.code) + 10 * sum(routines.values())
        )
        self._budget = int(_PATIENCE * compile_time)
        self._stored = program.mostly_zero()
        self._plan = self._make_plan()
        if self._has_data:
            self._compile(None)
        elif interpreter.can_run(set(counts)):
            sizes = [port.doubles for port in program.results]
            self._plan[Plan.POINT], self._tape = interpreter.record(program, set(counts), sizes)
            self._plan[Plan.POINT_DATA] = self._tape.buffer_info()[0]
        else:
            # A quick compile keeps nothing in registers, so no order would help it.
            module = self.point_module(is_ordered=False)
            self._plan[Plan.POINT] = self._load(module, "point", level=0)

    def _make_plan(self) -> np.ndarray:
        program, ports, words = self.program, [], 0
        every_port = [*program.arguments, *program.results]
        self._shapes = np.array([n for port in every_port for n in port.shape], np.int64)
        lengths = self._shapes.__array_interface__["data"][0]
        flags = {len(program.arguments) + k: z.ctypes.data for k, z in self._stored.items()}
        for k, (shape, is_complex) in enumerate(every_port):
            size, dtype = math.prod(shape), _DTYPES[is_complex]
            ports += [len(shape), lengths, size, dtype.itemsize, id(dtype), words]
            ports.append(flags.get(k, 0))
            lengths += 8 * len(shape)
            words += size * (1 + is_complex)
        cost = int(_CALL + _INTERPRET * self._size + self._routine_cost)
        width = _NEVER if self._has_data else self.target.width
        argument_words = sum(p.doubles for p in program.arguments)
        counts = [len(program.arguments), len(program.results), argument_words, words]
        return np.array([*counts, 0, 0, cost, width, self._budget, self._budget, *ports], np.int64)

    def point_module(self, *, is_ordered: bool = True) -> Module:
        module = self.target.module()
        point_kernel(module, self.program, self.target.width, self.arrays, is_ordered=is_ordered)
        return module

    def whole_module(self) -> Module:
        """Return the point kernel, and the one for batches of packed arrays."""
        module, program = self.point_module(), self.program
        if not self._has_data:
            layouts = [PACKED] * (len(program.arguments) + len(program.results))
            batch_kernel(module, program, self.target.width, layouts)
        return module

    def entry(self, fallback: Callable[..., Any], container: type | None) -> Callable[..., Any]:
        """Return a built-in that runs the program, and passes on what it does not understand."""
        hooks = self._batch_kernels, self._compile, self._raise, self._new_large
        return make_entry(len(self.program.results), self._plan, container, fallback, *hooks)

    def optimise(self) -> int:
        """Compile for single points now, and for a batch when it comes. Return the point kernel."""
        self._budget = self._plan[Plan.BATCH_BUDGET] = 0
        self._compile(None)
        return int(self._plan[Plan.POINT])

    def _load(self, module: Module, name: str, level: int = 2) -> int:
        with waiting("compiling") if len(module.functions) > _MANY_PARTS else nullcontext():
            self._code.append(code := Code(module, self.target, level))
        return code.addresses[name]

    def _compile(self, layouts: bytes | None) -> None:
        plan = self._plan
        with LOCK:
            optimise_entry()
            if layouts is None:
                if not self.is_optimised:
                    plan[Plan.POINT] = self._load(self.point_module(), "point")
                    self.is_optimised = True
                plan[Plan.POINT_BUDGET] = _NEVER
            elif layouts not in self._batch_kernels:
                module = self.target.module()
                batch_kernel(module, self.program, self.target.width, layouts)
                self._batch_kernels[layouts] = self._load(module, "batch")
                plan[Plan.BATCH_BUDGET] = self._budget
            plan[Plan.COST] = 1 + self._size // 5 + self._routine_cost + _LOOP * self._has_loops

    def _new_large(self, result: int, points: int) -> np.ndarray:
        shape, is_complex = self.program.results[result]
        if points == NO_BATCH:  # the point kernel clears its results itself
            return large.new_result(shape, _DTYPES[is_complex])
        return large.new_result((*shape, points), _DTYPES[is_complex], self._stored.get(result))

    def _raise(self, status: int) -> None:
        raise MemoryError if status == NO_MEMORY else self._fail(status - 1)
