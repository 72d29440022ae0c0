"""Sort out what users pass: variables, expressions and containers of them."""

import numbers
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import sympy
from sympy.core.function import AppliedUndef, UndefinedFunction
from sympy.matrices.expressions.matexpr import MatrixElement

from .errors import InputTypeError, InputValueError, SymadError
from .trees import describe

EXPLICIT = (sympy.MatrixBase, sympy.NDimArray, np.ndarray)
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
    if isinstance(item, EXPLICIT):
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
