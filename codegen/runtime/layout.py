"""How Python describes a program to the entry point. What kernels see is in `kernels.abi`."""

from enum import IntEnum

from ..ir import POINTER, Value

NO_BATCH = -1  # in place of a number of points
# A result of this many bytes would not stay in the caches.
LARGE_RESULT = 32_000_000
# Tasks start at multiples of this many points, which no kernel is wider than.
GRAIN = 64


class Plan(IntEnum):
    """The words that describe one entry point. Its ports follow them."""

    ARGUMENTS = 0
    RESULTS = 1
    ARGUMENT_WORDS = 2  # doubles in the arguments
    WORDS = 3  # doubles in all the ports together
    TIER = 4  # the address of the words below, which all entry points of a program share
    TAKES_BATCHES = 5
    PORTS = 6


class Tier(IntEnum):
    POINT = 0  # the kernel for one point, and the last argument that it takes
    POINT_DATA = 1
    COST = 2  # of one point, in rough nanoseconds
    WIDTH = 3  # the fewest points that a batch kernel takes
    # Nanoseconds that may still be spent without an optimised kernel, for points and for batches.
    POINT_BUDGET = 4
    BATCH_BUDGET = 5
    # Nanoseconds after which a call in a draft kernel gives up. It is 0 in the other tiers.
    DRAFT_LIMIT = 6


class PortWord(IntEnum):
    RANK = 0
    # The address of its lengths. For a data array, its strides follow them, and then how far
    # its first and last bytes lie from its first element.
    SHAPE = 1
    SIZE = 2  # 0 for a data array, which is never copied
    ITEM = 3  # bytes in one element
    DTYPE = 4
    START = 5  # its first word in a buffer that holds every port
    # For a result that is mostly zeros, the address of a flag for each element: whether a batch
    # kernel writes it. Otherwise 0.
    IS_STORED = 6
    IS_DATA = 7
    END = 8


def port_words(plan: Value, port: Value) -> Value:
    return plan.at(Plan.PORTS + port * PortWord.END)


def tier_word(plan: Value, word: Tier) -> Value:
    return plan.at(Plan.TIER).load(POINTER, is_constant=True).at(word)
