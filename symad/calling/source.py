"""A kernel for use outside Python: as text, and as a pointer to a C function."""

from typing import Any

from ..codegen import foreign
from ..codegen.machine import assembly
from ..codegen.runtime.layout import PACKED
from ..errors import InputValueError, UnsupportedError
from ..trees import describe
from .caller import Caller


def source(caller: Caller, language: str) -> str:
    if language not in ("llvm", "asm", "c"):
        raise InputValueError(f'The language is "llvm", "asm" or "c", not {describe(language)}.')
    if language == "c":
        raise UnsupportedError("C")
    executable = caller.variant(caller.usual_layouts)[0]
    module = executable.add_batch_kernel(
        executable.point_module(), [PACKED] * len(caller.arguments)
    )
    return str(module) if language == "llvm" else assembly(module, executable.target)


def c_function(caller: Caller) -> Any:
    if caller.data_ports:
        raise UnsupportedError(
            "A C function pointer takes a fixed number of doubles, and this Function has data "
            'arrays. Use source("c"), whose function takes their lengths.'
        )
    return foreign.flat_function(caller.variant(())[0])
