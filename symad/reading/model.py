"""Sort the constructor's arguments, outputs and steps into a Model, or say what is wrong."""

import numbers
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from ..calls import parts
from ..definition import Argument, Model, Output
from ..errors import InputTypeError, InputValueError, SymadError
from ..trees import describe, postorder

_EXPLICIT = (sympy.MatrixBase, sympy.NDimArray, np.ndarray)
SEQUENCES = (list, tuple, sympy.Tuple)
# SymPy has no error of its own for operands that a class cannot work with.
_SYMPY_REFUSALS = (
    ArithmeticError,
    AttributeError,
    LookupError,
    NotImplementedError,
    TypeError,
    ValueError,
)


@contextmanager
def asking_sympy(what: str, node: sympy.Basic | str) -> Iterator[None]:
    """Enclose a question to SymPy alone, whose constructors let malformed nodes through."""
    try:
        yield
    except SymadError:
        raise
    except _SYMPY_REFUSALS as error:
        name = node if isinstance(node, str) else type(node).__name__
        raise InputValueError(
            f"SymPy cannot give {what} of this {name}: {describe(error)}. "
            "Check that its operands are of the kinds that it takes."
        ) from error


def is_variable(item: object) -> bool:
    if isinstance(item, sympy.Symbol | sympy.Idx):
        return True
    if isinstance(item, sympy.Derivative):
        return is_variable(item.expr) and set(item._wrt_variables) <= set(item.expr.args)
    if isinstance(item, AppliedUndef) and isinstance(item.func, UndefinedFunction):
        return len({arg for arg in item.args if isinstance(arg, sympy.Symbol)}) == len(item.args)
    if isinstance(item, MatrixElement) and not isinstance(item.parent, sympy.MatrixSymbol):
        return False
    is_element = isinstance(item, sympy.Indexed | MatrixElement)
    return is_element and all(index.is_Integer for index in item.args[1:])  # type: ignore[attr-defined]


def flatten(item: Any, what: str) -> tuple[tuple[int, ...], list]:
    """Return the shape and row-major entries of nested containers. A column is a vector."""
    if isinstance(item, sympy.Expr) and not item.is_Matrix:  # most are
        return (), [item]
    if isinstance(item, _EXPLICIT):
        shape = tuple(map(int, item.shape))
        if isinstance(item, sympy.MatrixBase):
            return matrix_shape(item), item.flat()
        return shape, [item[index] for index in np.ndindex(shape)]
    if isinstance(item, sympy.MatrixExpr):
        shape = matrix_shape(item)
        return shape, [
            MatrixElement(item, i, j) for i in range(item.rows) for j in range(item.cols)
        ]
    if not isinstance(item, SEQUENCES):
        return (), [item]
    pieces = [flatten(piece, what) for piece in item]
    shapes = {shape for shape, _ in pieces}
    if len(shapes) > 1:
        raise InputValueError(
            f"{what} is ragged: it holds items of shapes {sorted(shapes)}. "
            "Give every item one shape, or list them separately (outputs go in a tuple)."
        )
    return (len(item), *next(iter(shapes), ())), [e for _, entries in pieces for e in entries]


def matrix_shape(matrix: sympy.MatrixBase | sympy.MatrixExpr) -> tuple[int, ...]:
    with asking_sympy("the shape", matrix):
        shape = matrix.shape
    if not all(isinstance(length, int | sympy.Integer) for length in shape):
        raise InputValueError(
            f"{describe(matrix)} has the symbolic shape {shape}. Give a MatrixSymbol "
            "a shape in numbers, or use an IndexedBase for data of any length."
        )
    rows, columns = map(int, shape)
    if min(rows, columns) < 0:
        raise InputValueError(f"SymPy gives {describe(matrix)} the negative shape {shape}.")
    return (rows,) if columns == 1 else (rows, columns)


def expression(item: object, what: str) -> sympy.Basic:
    if isinstance(item, sympy.Poly):
        return item.as_expr()
    if isinstance(item, sympy.Basic):
        return item
    if isinstance(item, numbers.Number | np.bool_):
        return sympy.sympify(item.item() if isinstance(item, np.generic) else item, strict=True)
    advice = " symad never evaluates text: write it with SymPy's symbols." * isinstance(item, str)
    # SymPy's other objects, such as the elements of a ring, print as expressions do.
    is_lookalike = type(item).__module__.startswith("sympy.") and not isinstance(item, type)
    shown = f"the {type(item).__name__} " * is_lookalike + describe(item)
    raise InputTypeError(f"{what} must be a SymPy expression, not {shown}.{advice}")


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
    items = list(args) if is_listed or isinstance(args, (*_EXPLICIT, sympy.Tuple)) else [args]
    roots = [value for _, value in assignments] + [e for r in results for e in r.trees]
    arguments = tuple(_argument(item, position, roots) for position, item in enumerate(items))
    _require_distinct(arguments, [target for target, _ in assignments])
    return Model(arguments, assignments, results, is_tuple)


def _output(item: Any) -> Output:
    if isinstance(item, sympy.MatrixExpr) and not isinstance(item, _EXPLICIT):
        return Output(matrix_shape(item), item)
    shape, entries = flatten(item, "The output")
    return Output(shape, tuple(expression(entry, "An output") for entry in entries))


def _steps(steps: Iterable | None) -> tuple[tuple[sympy.Basic, sympy.Basic], ...]:
    pairs = steps.items() if isinstance(steps, dict) else steps or ()
    found = []
    for pair in pairs if isinstance(pairs, Iterable) else [pairs]:
        is_pair = isinstance(pair, SEQUENCES) and len(pair) == 2
        if not (is_pair and isinstance(pair[0], sympy.Symbol | sympy.MatrixSymbol)):
            raise InputTypeError(
                f"A step must be a (symbol, expression) pair, not a {type(pair).__name__} like "
                "this one. From `assignments, results = sympy.cse(...)`, pass steps=assignments."
            )
        value = pair[1].as_immutable() if isinstance(pair[1], sympy.MatrixBase) else pair[1]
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
