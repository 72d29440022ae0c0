"""A Function's Python signature, and calls that stand for SymPy expressions."""

import keyword
import re
import unicodedata
from collections.abc import Sequence
from inspect import Parameter, Signature
from typing import Any

import numpy as np
import sympy

from ..calls import Operands
from ..constructs.arrays import array
from ..definition import Argument, is_complex
from ..errors import InputTypeError, InputValueError
from ..inputs import expression, flatten
from ..trees import describe, first_few, open_args, postorder
from .units import are_bare


def signature(arguments: Sequence[Argument], *, has_out: bool = True) -> Signature:
    names = {"out": None}
    for position, argument in enumerate(arguments):
        name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", argument.name))
        name = name if name == argument.name else name.strip("_")
        name = name if name.isidentifier() else f"arg{position}"
        while name in names or keyword.iskeyword(name):
            name += "_"
        names[name] = None
    parameters = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in list(names)[1:]]
    out = Parameter("out", Parameter.KEYWORD_ONLY, default=None)
    return Signature(parameters + [out] * has_out)


def bind(arguments: Sequence[Argument], args: tuple, kwargs: dict) -> tuple:
    """Return one value for each argument, from values passed by position or by name."""
    if not kwargs and len(args) == len(arguments):
        return args
    expected = signature(arguments, has_out=False)
    try:
        return expected.bind(*args, **kwargs).args
    except TypeError as error:
        names = list(expected.parameters)
        listed = first_few(names)
        advice = " To pass variables as one array, nest them: Function([[x, y]], ...)." * (
            len(args) == 1 and np.ndim(args[0]) > 0
        )
        raise InputTypeError(
            f"This Function takes {len(names)} argument{'s' * (len(names) != 1)} ({listed}), "
            f"but got {len(args) + len(kwargs)}: {error}.{advice}"
        ) from None


def is_symbolic(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "O" and any(map(is_symbolic, value.flat))
    if isinstance(value, list | tuple | sympy.MatrixBase):
        return not are_bare(value) and any(map(is_symbolic, value))
    if isinstance(value, sympy.Basic):
        nodes = postorder([value], open_args)
        return any(not open_args(node) and not node.is_number for node in nodes)
    return False


def operands(arguments: Sequence[Argument], args: Sequence[Any]) -> Operands:
    found: list[Any] = []
    for argument, value in zip(arguments, args, strict=True):
        if argument.array is not None:
            if not isinstance(value, sympy.IndexedBase):
                value = array(value)
            elif is_complex(value) != is_complex(argument.array):
                raise InputTypeError(
                    f"In a call on SymPy expressions, the data array {argument.name} needs an "
                    f"IndexedBase that is real or complex as it is, not {describe(value)}."
                )
            found.append(value)
            continue
        shape, entries = flatten(value, f"The value for {argument.name}")
        if shape != argument.shape:
            raise InputValueError(
                f"The value for {argument.name} has shape {shape}, but needs {argument.shape}. "
                "A call on SymPy expressions takes no batch axes."
            )
        found.append(
            tuple(expression(entry, f"The value for {argument.name}") for entry in entries)
        )
    return tuple(found)
