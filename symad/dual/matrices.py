"""Matrix expressions, from the values of their operands. A matrix is a list of rows."""

import functools
from collections.abc import Callable
from typing import Any

from ..errors import OutOfRangeError, UnsupportedError
from . import elementary, linear
from .linear import Rows, entrywise
from .number import conjugate, constant, multiply, total
from .primals import Number
from .rules import whole


def _product(*factors: Any) -> Rows:
    result = functools.reduce(linear.product, [f for f in factors if isinstance(f, list)])
    for factor in factors:
        if not isinstance(factor, list):
            result = entrywise(functools.partial(multiply, factor), result)
    return result


def _power(a: Rows, exponent: Number) -> Rows:
    if (count := whole(exponent)) is None:
        raise UnsupportedError("a matrix power is not a whole number. Only whole powers work.")
    return linear.power(a, count)


def _hadamard_power(a: Any, b: Any) -> Rows:
    like = a if isinstance(a, list) else b
    both = (x if isinstance(x, list) else [[x] * len(row) for row in like] for x in (a, b))
    return entrywise(elementary.power, *both)


def _filled(value: int) -> Callable[[Number, Number], Rows]:
    return lambda rows, columns: [[constant(value, rows)] * int(columns) for _ in range(int(rows))]


def _element(a: Rows, row: Number, column: Number) -> Number:
    i, j = whole(row), whole(column)
    if i is None or j is None or not (0 <= i < len(a) and 0 <= j < len(a[0])):
        raise OutOfRangeError(
            f"index ({row}, {column}) is outside a {len(a)} by {len(a[0])} matrix. "
            "Indices are whole numbers from 0."
        )
    return a[i][j]


def _slice(a: Rows, rows: tuple, columns: tuple) -> Rows:
    def indices(start: Number, stop: Number, step: Number) -> list[Number]:
        # SymPy rounds the length down, where Python's slices round it up.
        return [start + k * step for k in range(int((stop - start) / step))]

    return [[_element(a, i, j) for j in indices(*columns)] for i in indices(*rows)]


def _blocks(blocks: list[list[Rows]]) -> Rows:
    return [sum(rows, []) for band in blocks for rows in zip(*band, strict=True)]


def flat(a: Rows) -> list[Number]:
    return [x for row in a for x in row]


MATRIX_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "MatAdd": lambda *terms: entrywise(lambda *xs: total(xs), *terms),
    "MatMul": _product,
    "MatPow": _power,
    "Inverse": lambda a, exponent=-1: linear.inverse(a),
    "MatrixSolve": linear.solve,
    "Solve": linear.solve,
    "Transpose": linear.transpose,
    "Adjoint": lambda a: entrywise(conjugate, linear.transpose(a)),
    "Trace": lambda a: total([row[i] for i, row in enumerate(a)]),
    "Determinant": linear.determinant,
    "DotProduct": lambda u, v: linear.dot(flat(u), flat(v)),
    "HadamardProduct": lambda *factors: functools.reduce(
        functools.partial(entrywise, multiply), factors
    ),
    "HadamardPower": _hadamard_power,
    "Identity": lambda size: linear.identity(int(size), size),
    "ZeroMatrix": _filled(0),
    "OneMatrix": _filled(1),
    "MatrixElement": _element,
    "MatrixSlice": _slice,
    "BlockMatrix": _blocks,
}
