"""How the entry point, the kernels and Python lay out what they hand to one another."""

from enum import IntEnum

from ..ir import INT, POINTER, Value

# A kernel's status is 0, the number of a fault, or one of these.
INTERRUPTED, NO_MEMORY = -1, -2
NO_BATCH = -1  # in place of a number of points
# How a port lies across the points of a batch. A streamed result is written past the caches.
UNIFORM, PACKED, STRIDED, STREAMED = range(4)
CACHE_LINE = 64
# A result of this many bytes would not stay in the caches.
LARGE_RESULT = 32_000_000
# Tasks start at multiples of this many points, which no kernel is wider than.
GRAIN = 64


class Plan(IntEnum):
    """The words that describe a function to the entry point. Its ports follow them."""

    ARGUMENTS = 0
    RESULTS = 1
    ARGUMENT_WORDS = 2  # doubles in the arguments
    WORDS = 3  # doubles in all the ports together
    POINT = 4  # the kernel for one point, and the last argument that it takes
    POINT_DATA = 5
    COST = 6  # of one point, in rough nanoseconds
    WIDTH = 7  # the fewest points that a batch kernel takes
    # Nanoseconds that may still be spent without an optimised kernel, for points and for batches.
    POINT_BUDGET = 8
    BATCH_BUDGET = 9
    PORTS = 10


class PortWord(IntEnum):
    RANK = 0
    SHAPE = 1  # the address of its lengths
    SIZE = 2
    ITEM = 3  # bytes in one element
    DTYPE = 4
    START = 5  # its first word in a buffer that holds every port
    # For a result that is mostly zeros, the address of a flag for each element: whether a batch
    # kernel writes it. Otherwise 0.
    IS_STORED = 6
    END = 7


class Rows:
    """A port's part of a frame: where its first element is, and two strides in bytes."""

    WORDS = 3

    def __init__(self, frame: Value, port: Value | int) -> None:
        self._words = frame.at(port * self.WORDS)

    def set(self, start: Value, element_stride: Value, point_stride: Value | int) -> None:
        for word, value in enumerate([start, element_stride, point_stride]):
            self._words.at(word).store(value)

    @property
    def start(self) -> Value:
        return self._words.load(POINTER, is_constant=True)

    @property
    def element_stride(self) -> Value:
        return self._words.at(1).load(INT, is_constant=True)

    @property
    def point_stride(self) -> Value:
        return self._words.at(2).load(INT, is_constant=True)

    def row(self, element: Value | int) -> Value:
        return self.start.at(self.element_stride * element, "i8")
