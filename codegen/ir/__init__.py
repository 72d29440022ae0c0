"""Write LLVM IR as text, which is many times quicker than building it from objects."""

from .builder import Builder, Module
from .values import BOOL, DOUBLE, INT, POINTER, Operand, Value, at_least, at_most, fma, select

__all__ = [
    "BOOL",
    "DOUBLE",
    "INT",
    "POINTER",
    "Builder",
    "Module",
    "Operand",
    "Value",
    "at_least",
    "at_most",
    "fma",
    "select",
]
