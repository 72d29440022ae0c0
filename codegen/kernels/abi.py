"""What a kernel is given, word by word. It is all that a kernel knows of its caller.

    point(arguments, results, workspace, unused) -> status
    batch(frame, start, stop, workspace) -> status

`arguments` and `results` hold a pointer for each port: to packed words, or to the `Descriptor` of
a data array. A `frame` holds `Rows` for each port, or the descriptor itself. A batch has a point
in each lane, and at least one full vector of them.
"""

from enum import IntEnum
from typing import NamedTuple

from ..ir import INT, POINTER, Builder, Operand, Value

# A status is 0, the number of a fault, or one of these.
WRONG_LENGTHS, NO_MEMORY, INTERRUPTED, TOO_SLOW = -1, -2, -3, -4
# How a port lies across the points of a batch. A streamed result is written past the caches.
UNIFORM, PACKED, STRIDED, STREAMED = range(4)
CACHE_LINE = 64
# A kernel polls after about this many nanoseconds of work.
FUEL = 1_000_000


class ArrayLayout(NamedTuple):
    """What a kernel is specialised on for a data array. It does not depend on the lengths."""

    dtype: str  # NumPy's type code
    is_packed: tuple[bool, ...]  # for each axis, whether its elements are consecutive


class Rows:
    """A port's part of a frame: where its first element is, and two strides in bytes."""

    WORDS = 3

    def __init__(self, frame: Value, port: Value | int) -> None:
        self.words = frame.at(port * self.WORDS)

    def set(self, start: Value, element_stride: Value, point_stride: Value | int) -> None:
        for word, value in enumerate([start, element_stride, point_stride]):
            self.words.at(word).store(value)

    @property
    def start(self) -> Value:
        return self.words.load(POINTER, is_constant=True)

    @property
    def element_stride(self) -> Value:
        return self.words.at(1).load(INT, is_constant=True)

    @property
    def point_stride(self) -> Value:
        return self.words.at(2).load(INT, is_constant=True)

    def row(self, element: Value | int) -> Value:
        return self.start.at(self.element_stride * element, "i8")


class Descriptor(NamedTuple):
    """Three pointers: to a data array's first element, its lengths, and its strides in bytes."""

    words: Value

    @property
    def data(self) -> Value:
        return self.words.load(POINTER, is_constant=True)

    def length(self, axis: Value | int) -> Value:
        return self.words.at(1).load(POINTER, is_constant=True).at(axis).load(is_constant=True)

    def stride(self, axis: Value | int) -> Value:
        return self.words.at(2).load(POINTER, is_constant=True).at(axis).load(is_constant=True)


class Service(IntEnum):
    """The functions that a caller supplies. Each takes the workspace first."""

    ALLOCATE = 0  # (bytes) -> memory aligned to a cache line, or null
    RELEASE = 1  # (mark) frees what was allocated since `BLOCKS` held the mark
    POLL = 2  # () -> 0 to go on, or a status to stop with. It refills `FUEL`.
    PARALLEL = 3  # (task, context, count, most) covers the count with calls of the task


class Workspace:
    """What one thread's kernels draw on during a call. The words after these are the caller's."""

    SERVICES, FUEL, BLOCKS, OWN = range(4)

    def __init__(self, words: Value) -> None:
        self.words = words
        self.builder: Builder = words.builder

    def _call(self, service: Service, *operands: Operand, result: str = INT) -> Value:
        function = self.words.at(self.SERVICES).load(POINTER).at(service).load(POINTER)
        return self.builder.call(function, self.words, *operands, result=result)

    def allocate(self, words: Operand) -> Value:
        """Return memory, or null."""
        return self._call(Service.ALLOCATE, 8 * words, result=POINTER)

    def mark(self) -> Value:
        return self.words.at(self.BLOCKS).load()

    def release(self, mark: Value | int) -> None:
        with self.builder.when(self.mark().ne(mark)):
            self._call(Service.RELEASE, mark, result="void")

    def spend(self, nanoseconds: float) -> None:
        """Count work, and return from the function if the caller wants it stopped."""
        b, fuel = self.builder, self.words.at(self.FUEL)
        fuel.store(left := fuel.load() - min(int(nanoseconds) + 1, FUEL))
        with b.when(left < 0, rare=True):
            status = self._call(Service.POLL)
            b.finish_if(status.ne(0), status)

    def parallel(self, task: Builder, context: Value, count: Value, most: Value | int) -> Value:
        """Run `task(context, first, stop, workspace)` on threads, and return a status.

        A task covers up to `most` of the count, or more if those turn out to be quick. It covers
        fewer towards the end, so that all end together.
        """
        return self._call(Service.PARALLEL, self.builder.pointer_to(task), context, count, most)
