"""A program that Python can call. It starts in the interpreter, and is compiled once it is hot.

A call that is too long for the interpreter gets a *draft* first. LLVM takes a fifth of the time for
that, and the code is not much slower.
"""

import math
import time
from array import array as Words
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from . import interpreter
from .functions import FUNCTIONS
from .ir import Module
from .kernels import batch_kernel, point_kernel
from .kernels.abi import NO_MEMORY, PACKED, ArrayLayout
from .machine import LOCK, Code, Target, host
from .program import Loop, Port, Program
from .program.work import Estimates
from .runtime import large
from .runtime.entry import make_entry, optimise_entry
from .runtime.layout import NO_BATCH, Tier

# Rough costs in nanoseconds. They decide when to compile and how to cut a batch, never a result.
_COMPILE_FIXED, _COMPILE_EACH = 2_000_000, 40_000
_CALL, _RESULT_ELEMENT = 100, 0.5
_UNBOUNDED = 50_000  # of loops whose length is not known
# Compile once this share of what it costs has been spent: a function that is called a few
# thousand times is usually about to be called far more often.
_PATIENCE = 0.05
# One call may stay in the interpreter for longer, since it may be the only one.
_PATIENCE_IN_LOOPS = 0.15
_PATIENCE_IN_DRAFTS, _SLOWER_THAN_DRAFT = 0.25, 4
_NEVER = 1 << 62
_MOST_INTERLEAVED = 6000  # instructions, of all the vectors that run at once
_DTYPES = {code: np.dtype(kind) for code, kind in (("d", float), ("D", complex), ("q", np.int64))}


class Executable:
    """`arrays` has the layout at each data array's port. `fail` makes the error for a status."""

    def __init__(
        self,
        program: Program,
        arrays: Mapping[int, ArrayLayout],
        fail: Callable[[int], Exception],
        target: Target | None = None,
    ) -> None:
        self.program, self.arrays, self._fail = program, arrays, fail
        self.target = target or host()
        self._code: list[Code] = []  # every tier, as another thread may still be running an old one
        self._batch_kernels: dict[bytes, int] = {}
        self.is_optimised = False
        self._draft: Module | None = None
        self._stored = program.mostly_zero()
        routines = sum(map(FUNCTIONS.__contains__, map(itemgetter(0), program.code)))
        compile_time = _COMPILE_FIXED + _COMPILE_EACH * (len(program.code) + 10 * routines)
        self._budget = int(_PATIENCE * compile_time)
        estimates = Estimates(program)
        work = estimates.of_block(program.body)
        clearing = _RESULT_ELEMENT * sum([port.size for port in program.results])
        if work.is_bounded:
            cost, self._cost, patience = _CALL + work.interpreted, work.compiled, _NEVER
        else:
            cost, self._cost = _UNBOUNDED, _UNBOUNDED + len(program.code)
            patience = int(_PATIENCE_IN_LOOPS * compile_time)
        self._cost += 1 + clearing / 10
        # A point with a long sum has lanes and threads of its own, and leaves no vector part empty.
        has_own_lanes = any([s.is_shared for s in program.body if type(s) is Loop])
        # A short iteration leaves the processor room for further vectors of points.
        vectors = program.vectors_at_once
        while vectors > 1 and vectors * len(program.code) > _MOST_INTERLEAVED:
            vectors //= 2
        self._width = self.target.width * vectors
        width = self.target.width * 8 if has_own_lanes else self._width
        width = _NEVER if program.needs_lanes else width
        cost = int(min(cost + clearing, _NEVER))
        self._tier = Words("q", [0, 0, cost, width, self._budget, self._budget, 0])
        if program.needs_lanes:
            self._compile(True)
        else:
            self._tier[Tier.POINT], self._tape = interpreter.record(
                program, arrays, estimates, patience
            )
            self._tier[Tier.POINT_DATA] = self._tape.buffer_info()[0]

    def entry(
        self,
        fallback: Callable[..., Any],
        container: type | None,
        data: Sequence[np.ndarray] = (),
        shapes: Sequence[tuple[int, ...]] = (),
        *,
        takes_batches: bool = True,
    ) -> Callable[..., Any]:
        """Return a built-in that runs the program, and passes on what it does not understand.

        It takes data arrays with the types, shapes and strides of `data`. `shapes` are those of
        the results of run-time size, given such data.
        """
        sized = iter(shapes)
        results = [
            Port(next(sized), p.dtype) if p.shape is None else p for p in self.program.results
        ]
        plan, numbers = self._plan(results, data, takes_batches)
        new_large = partial(self._new_large, results)
        hooks = self._batch_kernels, self._compile, partial(self._failure, fallback), new_large
        kept = numbers, [array.dtype for array in data]  # the plan has their addresses
        return make_entry(len(results), plan, container, fallback, *hooks, kept)

    def _plan(
        self, results: Sequence[Port], data: Sequence[np.ndarray], takes_batches: bool
    ) -> tuple[np.ndarray, Words]:
        """Return the words of `Plan` and `PortWord`, and the shapes that they point to."""
        arguments, arrays = self.program.arguments, iter(data)
        flags = {len(arguments) + k: z.ctypes.data for k, z in self._stored.items()}
        ports: list[int] = []
        numbers: list[int] = []
        places, words = [], 0
        for k, port in enumerate([*arguments, *results]):
            places.append(len(ports) + 1)
            if port.shape is None:
                array = next(arrays)
                ports += [array.ndim, len(numbers), 0, array.itemsize, id(array.dtype), words, 0, 1]
                spans = [(n - 1) * step for n, step in zip(array.shape, array.strides, strict=True)]
                low, high = sum(min(s, 0) for s in spans), sum(max(s, 0) for s in spans)
                numbers += [*array.shape, *array.strides, low, high + array.itemsize]
                continue
            dtype, size = _DTYPES[port.dtype], math.prod(port.shape)
            ports += [len(port.shape), len(numbers), size, dtype.itemsize, id(dtype), words]
            ports += [flags.get(k, 0), 0]
            numbers += port.shape
            words += size * dtype.itemsize // 8
        shapes = Words("q", numbers)
        start, tier = shapes.buffer_info()[0], self._tier.buffer_info()[0]
        for place in places:
            ports[place] = start + 8 * ports[place]
        argument_words = sum([port.words for port in arguments])
        head = [len(arguments), len(results), argument_words, words, tier, takes_batches]
        return np.array(head + ports, np.int64), shapes

    def point_module(self) -> Module:
        module = self.target.module()
        point_kernel(module, self.program, self.arrays, self.target.width)
        return module

    def whole_module(self) -> Module:
        """Return the point kernel, and the one for batches of packed arrays."""
        module, program = self.point_module(), self.program
        if not program.needs_lanes:
            layouts = [PACKED] * (len(program.arguments) + len(program.results))
            batch_kernel(module, program, self.arrays, self._width, layouts)
        return module

    def optimise(self) -> int:
        """Compile for single points now, and for a batch when it comes. Return the point kernel."""
        self._budget = self._tier[Tier.BATCH_BUDGET] = 0
        self._compile(False)
        return int(self._tier[Tier.POINT])

    def _load(self, module: Module, name: str, level: int = 2) -> int:
        self._code.append(code := Code(module, self.target, level))
        return code.addresses[name]

    def _compile(self, layouts: bytes | bool) -> None:
        """Compile for batches of these layouts, or for points. True means that a call waits."""
        tier = self._tier
        with LOCK:
            if layouts is True and not (self.is_optimised or self._draft):
                self._draft, began = self.point_module(), time.perf_counter_ns()
                tier[Tier.POINT] = self._load(self._draft, "point", level=0)
                optimising = _SLOWER_THAN_DRAFT * (time.perf_counter_ns() - began) + 1
                tier[Tier.POINT_BUDGET] = int(_PATIENCE_IN_DRAFTS * optimising)
                tier[Tier.DRAFT_LIMIT] = optimising
                return
            optimise_entry()
            if isinstance(layouts, bool):
                if not self.is_optimised:
                    tier[Tier.POINT] = self._load(self._draft or self.point_module(), "point")
                    self.is_optimised, self._draft = True, None
                tier[Tier.POINT_BUDGET], tier[Tier.DRAFT_LIMIT] = _NEVER, 0
            elif layouts not in self._batch_kernels:
                module = self.target.module()
                batch_kernel(module, self.program, self.arrays, self._width, layouts)
                self._batch_kernels[layouts] = self._load(module, "batch")
                tier[Tier.BATCH_BUDGET] = self._budget
            tier[Tier.COST] = int(min(self._cost, 1 << 36))

    def _new_large(self, results: Sequence[Port], result: int, points: int) -> np.ndarray:
        shape, dtype = results[result].shape or (), _DTYPES[results[result].dtype]
        if points == NO_BATCH:  # the point kernel clears its results itself
            return large.new_result(shape, dtype)
        return large.new_result((*shape, points), dtype, self._stored.get(result))

    def _failure(self, fallback: Callable[..., Any], status: int) -> Callable[..., None]:
        def report(*args: Any, **kwargs: Any) -> None:
            fallback(*args, **kwargs)  # It fails too, and can say more about why.
            raise MemoryError if status == NO_MEMORY else self._fail(status)

        return report
