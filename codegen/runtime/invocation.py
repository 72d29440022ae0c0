"""What the stages of the entry point share while they are being emitted."""

from enum import IntEnum

from ..ir import INT, POINTER, Builder, Module, Value
from ..kernels.abi import Rows
from ..system import objects, python
from ..system.objects import Array
from .layout import Plan

_STACK_WORDS = 1024


class Own(IntEnum):
    """The items of the tuple that is the built-in's `self`."""

    PLAN = 0  # an array of words
    CONTAINER = 1  # tuple or list, or None to return the only result as it is
    FALLBACK = 2  # called with the same arguments
    KERNELS = 3  # batch kernels' addresses, by bytes: each port's layout
    COMPILE = 4  # called with such bytes, or for the point kernel with whether a tier gave up
    FAIL = 5  # called with a kernel's status. What it gives takes the arguments, and raises
    NEW_LARGE = 6  # called with a result's number and the number of points, and makes its array
    KEPT = 7  # whatever the plan points to
    # Two arrays for each result, since the last one is mostly still in use during the next call.
    SPARES = 8


class Invocation:
    """One call of `entry(self, args, count, keywords)`."""

    def __init__(self, module: Module, run: Builder) -> None:
        self.run = run
        b = self.b = module.function("entry", POINTER, [POINTER, POINTER, INT, POINTER])
        self.decline, self.failed = b.label("decline"), b.label("failed")
        self.plan = Array(self.own(Own.PLAN)).data
        self.container = self.own(Own.CONTAINER)
        self.arguments = self.plan.at(Plan.ARGUMENTS).load()
        self.ports = self.arguments + self.plan.at(Plan.RESULTS).load()
        # For each port: a frame, a pointer, two bounds and a layout. Then room for the arguments.
        words = 7 * self.ports + self.plan.at(Plan.ARGUMENT_WORDS).load()
        stack = b.allocate(_STACK_WORDS)
        self.is_large = words > _STACK_WORDS
        self.frame = b.branch_value(
            self.is_large, stack, lambda: python(b, "PyMem_RawMalloc", POINTER, 8 * words)
        )
        with b.when(self.frame.eq(0), rare=True):
            b.finish(python(b, "PyErr_NoMemory", POINTER))
        self.pointers, self.bounds, self.layouts, self.buffer = (
            self.frame.at(k * self.ports) for k in (3, 4, 6, 7)
        )
        self.points, self.is_scattered, self.answer = (b.allocate(1) for _ in range(3))
        # Points to the first result: in its container, or `answer` itself.
        self.results = b.allocate(1)

    def own(self, item: Own) -> Value:
        return objects.tuple_items(self.b.parameters[0]).at(item).load(POINTER)

    def decline_if(self, condition: Value) -> None:
        self.b.jump_if(condition, self.decline, rare=True)

    def fail_if(self, condition: Value) -> None:
        """Return null, for an exception that has been set."""
        self.b.jump_if(condition, self.failed, rare=True)

    def place(
        self, k: Value, start: Value, element_stride: Value, point_stride: Value | int
    ) -> None:
        Rows(self.frame, k).set(start, element_stride, point_stride)
        self.pointers.at(k).store(start)

    def scalar_result(self, k: Value) -> Value:
        """Return room for a scalar. Bounds are needed only with `out`, where there is none."""
        return self.bounds.at(2 * k)

    def result_slot(self, port: Value) -> Value:
        return self.results.load(POINTER).at(port - self.arguments)
