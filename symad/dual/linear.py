"""Linear algebra on lists of rows, whose entries may be any number."""

from collections.abc import Callable, Sequence

from .number import Dual, constant, divide, multiply, negate, primal, subtract, total
from .primals import Number

Rows = list[list[Number]]


def entrywise(formula: Callable[..., Number], *matrices: Rows) -> Rows:
    return [list(map(formula, *rows)) for rows in zip(*matrices, strict=True)]


def transpose(a: Rows) -> Rows:
    return [list(column) for column in zip(*a, strict=True)]


def identity(size: int, like: Number) -> Rows:
    return [[constant(i == j, like) for j in range(size)] for i in range(size)]


def dot(u: Sequence[Number], v: Sequence[Number]) -> Number:
    return total([multiply(x, y) for x, y in zip(u, v, strict=True)])


def product(a: Rows, b: Rows) -> Rows:
    columns = transpose(b)
    return [[dot(row, column) for column in columns] for row in a]


def inverse(a: Rows) -> Rows:
    return solve(a, identity(len(a), a[0][0]))


def power(a: Rows, exponent: int) -> Rows:
    if exponent < 0:
        return power(inverse(a), -exponent)
    if exponent < 2:
        return a if exponent else identity(len(a), a[0][0])
    even = power(product(a, a), exponent // 2)
    return product(even, a) if exponent % 2 else even


def solve(a: Rows, b: Rows) -> Rows:
    """Return x with `a @ x == b`, by elimination with partial pivoting."""
    rows = [left + right for left, right in zip(a, b, strict=True)]
    triangle = []
    while rows:
        triangle.append(rows.pop(_pivot(rows)))
        rows = _eliminate(rows, triangle[-1])
    x: Rows = []
    for pivot, *rest in reversed(triangle):
        known, right = rest[: len(x)], rest[len(x) :]
        if x:
            right = list(map(subtract, right, product([known], x)[0]))
        x.insert(0, [divide(entry, pivot) for entry in right])
    return x


def determinant(a: Rows) -> Number:
    rows, result = list(a), constant(1, a[0][0])
    while len(rows) > 1:
        at = _pivot(rows)
        if rows[at][0] == 0:
            return multiply(result, _by_minors(rows))
        top = rows.pop(at)
        result = multiply(result, negate(top[0]) if at % 2 else top[0])
        rows = _eliminate(rows, top)
    return multiply(result, rows[0][0])


def _by_minors(rows: Rows) -> Number:
    """Expand along a column of zeros, whose tangents still give the determinant a slope."""
    terms = [
        (-1) ** i * row[0] * determinant([r[1:] for j, r in enumerate(rows) if j != i])
        for i, row in enumerate(rows)
        if isinstance(row[0], Dual)
    ]
    return total([primal(rows[0][0]), *terms])


def _pivot(rows: Rows) -> int:
    return max(range(len(rows)), key=lambda i: abs(primal(rows[i][0])))


def _eliminate(rows: Rows, top: list[Number]) -> Rows:
    """Clear the first column with multiples of `top`, and drop it."""
    remaining = []
    for first, *rest in rows:
        factor = divide(first, top[0])
        pairs = zip(rest, top[1:], strict=True)
        remaining.append([subtract(x, multiply(factor, y)) for x, y in pairs])
    return remaining
