"""LU factorisation with partial pivoting, as IR for any width.

Each lane pivots by itself, so rows are exchanged with selects: the pivot row is compared with each
row below it in turn. A factor is n*n entries, followed by n*n flags that record the exchanges.
"""

from .ir import DOUBLE, INT, POINTER, Builder, Module, Value, fma, select


class _Grid:
    """Doubles of one width in memory, in rows of `columns`."""

    def __init__(self, start: Value, columns: Value | int, width: int) -> None:
        self.start, self.columns, self.width = start, columns, width

    def _address(self, row: Value, column: Value | int) -> Value:
        return self.start.at((row * self.columns + column) * self.width)

    def __getitem__(self, where: tuple[Value, Value | int]) -> Value:
        return self._address(*where).load(DOUBLE, self.width)

    def __setitem__(self, where: tuple[Value, Value | int], value: Value) -> None:
        self._address(*where).store(value)

    def exchange(self, condition: Value, first: Value, second: Value, column: Value | int) -> None:
        a, b = self[first, column], self[second, column]
        self[first, column], self[second, column] = select(condition, b, a), select(condition, a, b)


def _factors(start: Value, size: Value, width: int) -> tuple[_Grid, _Grid]:
    return _Grid(start, size, width), _Grid(start.at(size * size * width), size, width)


def factor(module: Module, width: int) -> Builder:
    """Return `factor(n, entries)`, which works in place."""
    if known := module.functions.get(name := f"factor{width}"):
        return known
    b = module.function(name, "void", [INT, POINTER])
    size, start = b.parameters
    a, exchanged = _factors(start, size, width)
    with b.loop(0, size) as pivots:
        k = pivots.index
        with b.loop(k + 1, size) as rows:
            is_larger = abs(a[rows.index, k]) > abs(a[k, k])
            exchanged[k, rows.index] = select(is_larger, 1.0, 0.0)
            with b.when(is_larger.any()), b.loop(k, size) as columns:
                a.exchange(is_larger, k, rows.index, columns.index)
        with b.loop(k + 1, size) as rows:
            i = rows.index
            # A column of zeros leaves a determinant of zero, rather than NaN.
            ratio = a[i, k] = select(a[i, k].eq(0), 0.0, a[i, k] / a[k, k])
            with b.loop(k + 1, size) as columns:
                a[i, columns.index] = fma(-ratio, a[k, columns.index], a[i, columns.index])
    b.finish()
    return b


def solve(module: Module, factor_width: int, width: int) -> Builder:
    """Return `solve(n, factor, right)`, which overwrites the right-hand side."""
    if known := module.functions.get(name := f"solve{factor_width}_{width}"):
        return known
    b = module.function(name, "void", [INT, POINTER, POINTER])
    size, start, right = b.parameters
    (a, exchanged), x = _factors(start, size, factor_width), _Grid(right, 1, width)
    with b.loop(0, size) as pivots:
        k = pivots.index
        with b.loop(k + 1, size, carried=[x[k, 0]]) as rows:
            is_exchanged, other = exchanged[k, rows.index].ne(0), x[rows.index, 0]
            x[rows.index, 0] = select(is_exchanged, rows.carried[0], other)
            rows.carried = [select(is_exchanged, other, rows.carried[0])]
        pivot = x[k, 0] = rows.carried[0]
        with b.loop(k + 1, size) as rows:
            x[rows.index, 0] = fma(-a[rows.index, k], pivot, x[rows.index, 0])
    with b.loop(0, size) as pivots:
        k = size - 1 - pivots.index
        known_part = x[k, 0] = x[k, 0] / a[k, k]
        with b.loop(0, k) as rows:
            x[rows.index, 0] = fma(-a[rows.index, k], known_part, x[rows.index, 0])
    b.finish()
    return b


def determinant(module: Module, width: int) -> Builder:
    """Return `determinant(n, factor)`."""
    if known := module.functions.get(name := f"determinant{width}"):
        return known
    b = module.function(name, DOUBLE, [INT, POINTER], width)
    size, start = b.parameters
    a, exchanged = _factors(start, size, width)
    with b.loop(0, size, carried=[b.value(1.0, DOUBLE, width)]) as pivots:
        k = pivots.index
        with b.loop(k + 1, size, carried=[pivots.carried[0] * a[k, k]]) as rows:
            (product,) = rows.carried
            rows.carried = [select(exchanged[k, rows.index].ne(0), -product, product)]
        pivots.carried = rows.carried
    b.finish(pivots.carried[0])
    return b
