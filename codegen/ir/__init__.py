"""LLVM IR as light records, printed once. That is many times quicker than llvmlite's objects."""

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
