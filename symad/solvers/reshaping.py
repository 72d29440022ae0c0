"""Give a Function other arguments by composition, in the graph, so that a call costs no more."""

from collections.abc import Sequence
from typing import Any

import sympy

from ..calls import Call
from ..composition import value_of
from ..constructs.arrays import array
from ..definition import Argument, Model, Output, is_complex
from ..function import Function
from ..reading.model import read_model


def gathered(f: Function, first: int, stop: int, is_scalar: bool, is_real: bool) -> Function:
    """Return `f` with the variables of its arguments from `first` to `stop` in one vector.

    The result is a vector too, unless it `is_scalar`. Where `is_real`, a complex variable is two
    real ones, and a complex result is all its real parts and then all its imaginary parts.
    """
    arguments = f.definition.arguments
    variables = [v for argument in arguments[first:stop] for v in argument.variables]
    vector, values = _as_vector(variables, is_real)
    operands = [_operand(argument, values) for argument in arguments]
    entries = sympy.flatten([value_of(Call.of(f, tuple(operands)))])
    if is_real and f.results[0].is_complex:
        entries = [part(e, evaluate=False) for part in (sympy.re, sympy.im) for e in entries]
    output = Output(() if is_scalar and len(entries) == 1 else (len(entries),), tuple(entries))
    model = Model((*arguments[:first], vector, *arguments[stop:]), (), (output,), False)
    return Function.from_definition(model)


def with_real_unknowns(f: Function, first: int, stop: int) -> Function:
    """Return `f` with each complex number in its arguments from `first` to `stop` as two reals.

    A block of variables becomes a vector, and a data array gets a last axis for the two parts.
    """
    arguments = list(f.definition.arguments)
    operands = [_operand(argument, {}) for argument in arguments]
    for k, argument in enumerate(arguments[first:stop], first):
        if any(map(is_complex, argument.variables)):
            arguments[k], values = _as_vector(argument.variables, True)
            operands[k] = _operand(argument, values)
        elif argument.array is not None and is_complex(argument.array):
            shape = (*argument.shape, 2)
            parts = sympy.IndexedBase(argument.name, shape=shape)
            at = [sympy.Dummy("i", integer=True) for _ in argument.shape]
            limits = ((i, 0, n - 1) for i, n in zip(at, argument.shape, strict=True))
            arguments[k] = Argument(argument.name, shape, array=parts)
            operands[k] = array(parts[(*at, 0)] + sympy.I * parts[(*at, 1)], *limits)
    outputs = read_model([], value_of(Call.of(f, tuple(operands))), None).outputs
    if isinstance(outputs[0].entries, tuple):  # A Matrix of one column may be a vector or not.
        outputs = (Output(f.results[0].shape, outputs[0].entries),)
    return Function.from_definition(Model(tuple(arguments), (), outputs, False))


def _as_vector(variables: Sequence[sympy.Expr], is_real: bool) -> tuple[Argument, dict]:
    """Return an argument for the variables, and each complex one in terms of its two parts."""
    pairs = {
        variable: (sympy.Dummy(f"re_{variable}"), sympy.Dummy(f"im_{variable}"))
        for variable in variables
        if is_real and is_complex(variable)
    }
    packed = tuple(part for v in variables for part in pairs.get(v, [v]))
    values = {v: real + sympy.I * imaginary for v, (real, imaginary) in pairs.items()}
    return Argument("x", (len(packed),), packed), values


def _operand(argument: Argument, values: dict) -> Any:
    if argument.array is not None:
        return argument.array
    return tuple(values.get(v, v) for v in argument.variables)
