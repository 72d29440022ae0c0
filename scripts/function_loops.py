"""Run entries of the function table on arrays, with nothing of symad but the code generator."""

import ctypes

import numpy as np

from symad.codegen import machine
from symad.codegen.functions import FUNCTIONS
from symad.codegen.ir import DOUBLE, INT, POINTER, Module

HOST = machine.host()
NO_FMA = machine.Target(HOST.triple, "x86-64", "", 2, False)


def loops(names: list[str], width: int, target: machine.Target) -> Module:
    """Return a module with a function `(count, result, *arguments)` for each name."""
    module = target.module()
    for name in names:
        routine = FUNCTIONS[name]
        builder = module.function(f"run_{name}", "void", [INT] + [POINTER] * (1 + routine.arity))
        count, result, *arguments = builder.parameters
        with builder.loop(0, count, width) as loop:
            operands = [x.at(loop.index).load(DOUBLE, width) for x in arguments]
            result.at(loop.index).store(routine.emit(*operands))
        builder.finish()
    return module


class Kernels:
    """Some functions, compiled for one width, CPU and level."""

    def __init__(
        self, names: list[str], width: int = 4, target: machine.Target = HOST, level: int = 2
    ) -> None:
        self.width = width
        self.code = machine.Code(loops(names, width, target), target, level)

    def __call__(self, name: str, *arguments: object) -> np.ndarray:
        columns = np.broadcast_arrays(*(np.atleast_1d(np.asarray(x, float)) for x in arguments))
        count = len(columns[0])
        padded = [np.pad(x, (0, -count % self.width), "edge") for x in columns]
        arrays = [np.empty_like(padded[0]), *padded]
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * len(arrays))
        prototype(self.code.addresses[f"run_{name}"])(count, *(x.ctypes.data for x in arrays))
        return arrays[0][:count]
