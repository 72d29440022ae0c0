"""The typed program that every back end reads: the interpreter, LLVM and C."""

from .instructions import SIGNATURES, Instruction, Type, constant_value, operands
from .program import Program
from .statements import Block, Call, Loop, Port, Statement, Store, Subroutine

__all__ = [
    "SIGNATURES",
    "Block",
    "Call",
    "Instruction",
    "Loop",
    "Port",
    "Program",
    "Statement",
    "Store",
    "Subroutine",
    "Type",
    "constant_value",
    "operands",
]
