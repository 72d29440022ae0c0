"""Sort the constructor's arguments, outputs and steps into a Model, or say what is wrong."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.tensor.array import ArrayComprehension

from ..calls import parts
from ..constructs.arrays import Array, array
from ..definition import Argument, Model, Output
from ..errors import InputTypeError, InputValueError
from ..inputs import EXPLICIT, SEQUENCES, expression, flatten, is_variable, matrix_shape
from ..trees import describe, postorder

_STEP_NAMES = sympy.Symbol, sympy.MatrixSymbol, sympy.IndexedBase


def require_ordered(args: Any) -> None:
    if isinstance(args, set | frozenset):
        raise InputTypeError(
            "The arguments are a set, which has no order. Pass a list, such as "
            "sorted(symbols, key=str)."
        )


def read_model(args: Any, outputs: Any, steps: Iterable | None) -> Model:
    is_tuple = isinstance(outputs, tuple | sympy.Tuple)
    results = tuple(map(_output, outputs if is_tuple else [outputs]))
    assignments = _steps(steps)
    require_ordered(args)
    is_listed = isinstance(args, Iterable) and not isinstance(args, str | sympy.Basic)
    items = list(args) if is_listed or isinstance(args, (*EXPLICIT, sympy.Tuple)) else [args]
    roots = [value for _, value in assignments] + [e for r in results for e in r.trees]
    arguments = tuple(_argument(item, position, roots) for position, item in enumerate(items))
    _require_distinct(arguments, [target for target, _ in assignments])
    return Model(arguments, assignments, results, is_tuple)


def _output(item: Any) -> Output:
    if isinstance(item, Array | ArrayComprehension | sympy.IndexedBase):
        if not (whole := array(item)).shape:
            return Output((), (whole[()],))
        return Output(whole.shape, whole)
    if isinstance(item, sympy.MatrixExpr) and not isinstance(item, EXPLICIT):
        return Output(matrix_shape(item), item)
    shape, entries = flatten(item, "The output")
    return Output(shape, tuple(expression(entry, "An output") for entry in entries))


def _steps(steps: Iterable | None) -> tuple[tuple[sympy.Basic, sympy.Basic], ...]:
    pairs = steps.items() if isinstance(steps, dict) else steps or ()
    found = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        is_pair = isinstance(pair, SEQUENCES) and len(pair) == 2
        if not (is_pair and isinstance(pair[0], _STEP_NAMES)):
            raise InputTypeError(
                f"A step must be a (symbol, expression) pair, not a {type(pair).__name__} like "
                "this one. From `assignments, results = sympy.cse(...)`, pass steps=assignments."
            )
        value = pair[1].as_immutable() if isinstance(pair[1], sympy.MatrixBase) else pair[1]
        value = array(value) if isinstance(pair[0], sympy.IndexedBase) else value
        found.append((pair[0], expression(value, f"The step for {pair[0]}")))
    return tuple(found)


def _argument(item: Any, position: int, roots: Sequence[sympy.Basic]) -> Argument:
    if isinstance(item, sympy.IndexedBase):
        if item.shape is not None:
            shape = tuple(int(length) if length.is_Integer else length for length in item.shape)
        else:
            uses = (e for e in postorder(roots, parts) if isinstance(e, sympy.Indexed))
            rank = next((e.rank for e in uses if e.base == item), 1)
            shape = tuple(sympy.Dummy(f"n_{item.name}", integer=True) for _ in range(rank))
        return Argument(item.name, shape, array=item)
    shape, variables = flatten(item, f"Argument {position + 1}")
    for variable in variables:
        if not is_variable(variable):
            advice = "Make one with sympy.Symbol(name)." if isinstance(variable, str) else (
                "Use a Symbol, q(t), q(t).diff(t) or a[3]; a list or Matrix of those; "
                "a MatrixSymbol; or an IndexedBase."
            )  # fmt: skip
            raise InputTypeError(
                f"Argument {position + 1} holds {describe(variable)}, "
                f"which is not a variable. {advice}"
            )
    if isinstance(item, sympy.MatrixSymbol):
        return Argument(item.name, shape, tuple(variables), matrix=item)
    return Argument(f"arg{position}" if shape else _name(variables[0]), shape, tuple(variables))


def _name(variable: sympy.Expr) -> str:
    if isinstance(variable, sympy.Derivative):
        return f"{_name(variable.expr)}_{'d' * variable.derivative_count}ot"
    return variable.name if isinstance(variable, sympy.Symbol | AppliedUndef) else str(variable)


def _require_distinct(arguments: Sequence[Argument], targets: Sequence[sympy.Basic]) -> None:
    variables = [variable for argument in arguments for variable in argument.variables]
    arrays = [argument.array for argument in arguments if argument.array is not None]
    bound = [*variables, *arrays, *targets]
    if len(set(bound)) < len(bound):
        repeated = ", ".join(str(item) for item, count in Counter(bound).items() if count > 1)
        where = "the arguments and steps" if targets else "the arguments"
        raise InputValueError(f"Duplicate in {where}: {repeated}. Each may be bound only once.")
    for variable in variables if arrays else ():
        if isinstance(variable, sympy.Indexed) and variable.base in arrays:
            raise InputValueError(
                f"{variable} is an argument, and so is all of {variable.base}. Keep one of them."
            )
