"""A kernel for use outside Python: as text, and as a pointer to a C function."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import sympy

from ..codegen import foreign
from ..codegen.c_source import Parameter, c_source, identifiers
from ..codegen.functions import FUNCTIONS
from ..codegen.machine import assembly
from ..definition import Argument, Shape, is_complex
from ..derivatives.result import Result
from ..errors import InputValueError, UnsupportedError
from ..reading.data import length_symbols
from ..trees import describe, first_few
from .caller import Caller


def source(caller: Caller, language: str) -> str:
    if language not in ("llvm", "asm", "c"):
        raise InputValueError(f'The language is "llvm", "asm" or "c", not {describe(language)}.')
    if language == "c":
        return _c_source(caller)
    executable = caller.variant(caller.usual_layouts)[0]
    module = executable.whole_module()
    return str(module) if language == "llvm" else assembly(module, executable.target)


def _c_source(caller: Caller) -> str:
    program, faults = caller.lowered
    ops = {op for op, *_ in program.code if op in FUNCTIONS and FUNCTIONS[op].c is None}
    if ops:
        missing = sorted({re.sub("_(re|im)$", " of a complex number", op) for op in ops})
        raise UnsupportedError(
            f"This Function's kernel needs {', '.join(missing)}, which C99 does not have. "
            "Write the model with other functions, or call the kernel through `cfunc`."
        )
    names = identifiers(argument.name for argument in caller.arguments)
    arguments = list(map(_c_argument, names, caller.arguments))
    meanings = [
        "a limit of a Sum or Product is not a whole number below 2**52"
        if array is None
        else f"an index of {array} is out of range"
        for array in faults
    ]
    results = [_c_result(f"out{k}", result) for k, result in enumerate(caller.results)]
    requirements = dict.fromkeys(_c_requirements(caller.arguments, arguments))
    return c_source(program, arguments, results, meanings, list(requirements))


def _c_note(shape: Shape, has_pairs: bool) -> str:
    kind = "complex" if has_pairs else "real"
    return f"{kind}, shape {shape}" if shape else kind


def _c_argument(name: str, argument: Argument) -> Parameter:
    if argument.array is not None:
        has_pairs = is_complex(argument.array)
        lengths = tuple(f"len{axis}_{name}" for axis in range(len(argument.shape)))
        note = f"{_c_note(argument.shape, has_pairs)}: the data array {argument.name}"
        return Parameter(f"in_{name}", note, has_pairs, lengths)
    has_pairs = any(map(is_complex, argument.variables))
    note = f"{_c_note(argument.shape, has_pairs)}: {first_few(argument.variables)}"
    return Parameter(f"in_{name}", note, has_pairs)


def _c_result(name: str, result: Result) -> Parameter:
    note, is_accumulator = _c_note(result.shape, result.is_complex), result.scatters is not None
    if result.is_sparse and is_accumulator:
        note += (
            f", sparse: add each {name}[k] to double number {name}_at[k] of a dense array of "
            f"zeros. There are *{name}_count of them, of which at most {name}_room are written"
        )
    elif result.is_sparse:
        note += f", sparse: the {len(result.entries)} entries in `sparsity`, column by column"
    return Parameter(name, note, result.is_complex, is_accumulator=is_accumulator)


def _c_requirements(
    arguments: Sequence[Argument], parameters: Sequence[Parameter]
) -> Iterator[str]:
    """Yield what the arrays' declared shapes ask of their lengths. The program assumes it."""
    actual = {
        argument: [sympy.Symbol(length) for length in parameter.lengths]
        for argument, parameter in zip(arguments, parameters, strict=True)
    }
    values = {n: (actual[a][axis] - b) / c for n, a, axis, c, b in length_symbols(arguments)}
    for argument, lengths in actual.items():
        for length, declared in zip(lengths, argument.shape, strict=False):
            above, below = sympy.sympify(declared).xreplace(values).as_numer_denom()
            if below * length != above:
                yield f"{sympy.ccode(below * length)} == {sympy.ccode(above)}"


def c_function(caller: Caller) -> Any:
    if caller.data_ports:
        raise UnsupportedError(
            "A C function pointer takes a fixed number of doubles, and this Function has data "
            'arrays. Use source("c"), whose function takes their lengths.'
        )
    return foreign.flat_function(caller.variant(())[0])
