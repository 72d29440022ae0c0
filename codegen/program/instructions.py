"""The instructions of a program, and the types that they take and give.

An instruction is a tuple `(op, *literals, *operands)`, whose operands are earlier registers. Its
op is listed here, or is a routine of `codegen.functions`, which takes and gives reals. No
instruction can trap, so any that is pure may run where its result is not needed.
"""

import struct
from enum import StrEnum
from typing import Any, NamedTuple

Instruction = tuple[Any, ...]
# `to_int` gives no more than this in size, so that a real holds every integer exactly.
LARGEST_INT = 2**53
# In place of `is_cleared`, this asks for a cleared buffer that holds nothing across a change in
# which lanes are active. Idle lanes may then write to it too, which spares the masks.
SCRATCH = 2
_REAL, _BITS = struct.Struct("d"), struct.Struct("q")


class Type(StrEnum):
    REAL = "r"
    INT = "i"
    BOOL = "b"
    ARRAY = "a"  # the descriptor of a data array: where it is, its lengths and its strides
    BUFFER = "m"  # memory that the program writes: workspace, or a result of run-time size


class Signature(NamedTuple):
    literals: int
    operands: str  # the letter of each one's type
    result: str  # empty if there is none


def _pure(operands: str, result: str, *ops: str) -> dict[str, Signature]:
    return dict.fromkeys(ops, Signature(0, operands, result))


# These read or write buffers, so they keep their order and are never shared.
EFFECTS = {
    "allocate": Signature(1, "i", "m"),  # is_cleared; size. It lasts until its block ends.
    "result": Signature(2, "i", "m"),  # is_cleared, the result's number; its size
    # buffer, is_valid, offset, value. Unless it is valid, a read is 0 and a write does nothing.
    "read": Signature(0, "mbi", "r"),
    "read_int": Signature(0, "mbi", "i"),
    "write": Signature(0, "mbir", ""),
    "write_int": Signature(0, "mbii", ""),
    "accumulate": Signature(0, "mbir", ""),
}
WRITES = frozenset(op for op, signature in EFFECTS.items() if not signature.result)

SIGNATURES = {
    "const": Signature(1, "", "r"),  # its bits
    "int": Signature(1, "", "i"),
    "truth": Signature(1, "", "b"),
    "input": Signature(2, "", "r"),  # port, offset
    "int_input": Signature(1, "", "i"),  # port
    "array": Signature(1, "", "a"),  # port
    "table": Signature(2, "", "m"),  # its words as bytes, and whether they are integers
    # These read a table as "read" and "read_int" would. It never changes, so they are pure.
    **_pure("mbi", "r", "lookup"),
    **_pure("mbi", "i", "lookup_int"),
    "bound": Signature(1, "", "?"),  # its type. A loop or a call gives it its value.
    "length": Signature(1, "a", "i"),  # axis
    "stride": Signature(1, "a", "i"),  # axis. It is in whatever unit the back end's `load` counts.
    # Which part of a complex number; array, is_valid, offset. It is 0 unless it is valid.
    "load": Signature(1, "abi", "r"),
    **_pure("r", "r", "neg", "abs", "sqrt", "floor", "ceiling"),
    **_pure("r", "r", "rough_log"),  # log(abs(x)) to within 0.1: -inf at 0, else at least -600
    **_pure("rr", "r", "add", "sub", "mul", "div", "copysign"),
    **_pure("rrr", "r", "fma", "fms", "fnma"),  # a*b + c, a*b - c and c - a*b
    **_pure("rrr", "r", "pow_below"),  # x, e and x**(e + 1) give x**e
    **_pure("rrrr", "r", "length_of"),  # a*a + b*b + c*c, a, b and c give the root, at any scale
    **_pure("rr", "b", "less", "less_equal", "equal"),
    **_pure("bb", "b", "and"),
    **_pure("b", "b", "not"),
    **_pure("b", "b", "rare"),  # the same condition, which seldom holds. See `rare.py`.
    **_pure("brr", "r", "select"),
    **_pure("ii", "i", "iadd", "isub", "imul", "imin", "imax"),
    **_pure("ii", "i", "idiv"),  # towards zero, by a positive number
    **_pure("ii", "b", "iless"),
    **_pure("ii", "b", "within"),  # 0 <= a < b
    **_pure("bii", "i", "iselect"),
    **_pure("bmm", "m", "either_buffer"),
    **_pure("r", "i", "to_int"),  # rounds down; NaN gives the least
    **_pure("r", "i", "truncate"),  # of a real from 0 to below 2**31. It is quicker.
    **_pure("i", "r", "to_real"),
    **EFFECTS,
}
_FIRST_OPERANDS = {op: 1 + signature.literals for op, signature in SIGNATURES.items()}


def operands(instruction: Instruction) -> tuple[int, ...]:
    return instruction[_FIRST_OPERANDS.get(instruction[0], 1) :]


def type_of(instruction: Instruction) -> Type:
    op = instruction[0]
    if op == "bound":
        return instruction[1]
    return Type(SIGNATURES[op].result) if op in SIGNATURES else Type.REAL


def bits_of(value: float) -> int:
    return _BITS.unpack(_REAL.pack(value))[0]


def constant_value(instruction: Instruction) -> float:
    return _REAL.unpack(_BITS.pack(instruction[1]))[0]
