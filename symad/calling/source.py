"""A kernel as text: LLVM IR, assembly or C."""

import re
from collections.abc import Iterator, Sequence

from ..building.built import Built
from ..building.results import EntryResult
from ..codegen.c import Parameter, c_source, identifiers
from ..codegen.functions import FUNCTIONS
from ..codegen.machine import assembly
from ..definition import Argument, Shape, is_complex
from ..errors import UnsupportedError
from ..trees import first_few
from .caller import Caller
from .ports import lower


def native_source(caller: Caller, *, as_assembly: bool) -> str:
    module = caller.usual.whole_module()
    return assembly(module, caller.usual.target) if as_assembly else str(module)


def c_function(arguments: Sequence[Argument], built: Built) -> str:
    program, causes, _ = lower(arguments, built, lanes=0, is_listed=True)
    ops = {op for op, *_ in program.code if op in FUNCTIONS and FUNCTIONS[op].c is None}
    if ops:
        missing = sorted({re.sub("_(re|im)$", " of a complex number", op) for op in ops})
        raise UnsupportedError(
            f"This Function's kernel needs {', '.join(missing)}, which C99 does not have. "
            "Write the model with other functions, or call the kernel through `cfunc`."
        )
    names = identifiers(argument.name for argument in arguments)
    parameters = [
        *map(_argument, range(len(names)), names, arguments),
        *_results(built, room=len(arguments), port=len(program.arguments)),
    ]
    return c_source(program, parameters, [cause.what for cause in causes])


def _note(shape: Shape, has_pairs: bool) -> str:
    kind = "complex" if has_pairs else "real"
    return f"{kind}, shape {shape}" if shape else kind


def _argument(port: int, name: str, argument: Argument) -> Parameter:
    if argument.array is not None:
        lengths = tuple(f"len{axis}_{name}" for axis in range(len(argument.shape)))
        note = (
            f"{_note(argument.shape, is_complex(argument.array))}: the data array {argument.name}"
        )
        return Parameter(port, f"in_{name}", note, lengths)
    has_pairs = any(map(is_complex, argument.variables))
    note = f"{_note(argument.shape, has_pairs)}: {first_few(argument.variables)}"
    return Parameter(port, f"in_{name}", note)


def _results(built: Built, room: int, port: int) -> Iterator[Parameter]:
    """`port` is that of the first result, and `room` that of the first list's room."""
    for k, result in enumerate(built.results):
        name, note = f"out{k}", _note(result.shape, result.is_complex)
        if isinstance(result, EntryResult) and result.is_sparse:
            note += f", sparse: the {len(result.entries)} entries in `sparsity`, column by column"
        if isinstance(result, EntryResult) or not result.is_sparse:
            yield Parameter(port, name, note)
            port += 1
            continue
        note += (
            f", sparse: add each {name}[k] to double number {name}_at[k] of a dense array of "
            f"zeros. There are *{name}_count of them, of which at most {name}_room are written"
        )
        yield from (Parameter(port, name, note), Parameter(port + 1, f"{name}_at"))
        yield from (Parameter(room, f"{name}_room"), Parameter(port + 2, f"{name}_count"))
        room, port = room + 1, port + 3
