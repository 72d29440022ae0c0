"""Readers of matrix expressions. A matrix is a two-dimensional NumPy array of edges."""

from collections.abc import Iterable
from functools import reduce
from itertools import combinations

import numpy as np
import sympy
from sympy.codegen.matrix_nodes import MatrixSolve
from sympy.matrices.expressions import DotProduct
from sympy.matrices.expressions.matexpr import MatrixElement
from sympy.matrices.expressions.slice import MatrixSlice

from ..algebra import table
from ..algebra.edges import ONE, ZERO, Edge
from ..algebra.graph import Graph
from ..errors import InputValueError, OutOfRangeError, UnsupportedError
from ..inputs import asking_sympy, flatten, matrix_shape
from ..structured.linear import DETERMINANT, FACTOR, SOLVE
from ..trees import describe
from .rows import Rows
from .translate import Reading, Translator, reads

# Up to this size a determinant is a sum of minors, whose slopes hold at singular matrices too.
_MOST_MINORS = 5
_MOST_COMPLEX_MINORS = 12


def matrix(edges: Iterable[Edge], rows: int, columns: int) -> np.ndarray:
    return np.fromiter(edges, object, rows * columns).reshape(rows, columns)


def _identity(size: int) -> np.ndarray:
    return matrix((ONE if i == j else ZERO for i in range(size) for j in range(size)), size, size)


def _multiply(graph: Graph, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    entries = (graph.add(list(map(graph.mul, row, column))) for row in a for column in b.T)
    return matrix(entries, len(a), b.shape[1])


def solve(graph: Graph, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    factor = FACTOR.of(graph, a)
    return matrix((x for column in b.T for x in SOLVE.of(graph, factor, column)), *b.T.shape).T


def _each(function: object, *operands: np.ndarray) -> np.ndarray:
    return np.frompyfunc(function, len(operands), 1)(*operands)  # type: ignore[call-overload]


@reads(sympy.MatrixBase, sympy.ImmutableDenseMatrix, sympy.ImmutableSparseMatrix)
def _explicit(t: Translator, node: sympy.MatrixBase) -> Reading:
    return matrix((yield from t.numbers(node.flat())), *node.shape)


@reads(sympy.MatrixSymbol)
def _symbol(t: Translator, node: sympy.MatrixSymbol) -> np.ndarray:
    if node in t.named:
        return t.named[node]
    return matrix(map(t.variable, flatten(node, node.name)[1]), *map(int, node.shape))


@reads(sympy.MatrixExpr)
def _other(t: Translator, node: sympy.MatrixExpr) -> Reading:
    matrix_shape(node)
    with asking_sympy("the entries", node):
        explicit = node.as_explicit()
    if explicit.shape != node.shape:
        raise InputValueError(
            f"{describe(node)} has the shape {node.shape}, but entries of shape {explicit.shape}. "
            "Check that its operands are of the kinds that it takes."
        )
    if any(isinstance(entry, MatrixElement) and entry.parent is node for entry in explicit):
        raise UnsupportedError(f"Unsupported matrix expression {type(node).__name__}.")
    return (yield [explicit])[0]


@reads(MatrixElement)
def _element(t: Translator, node: MatrixElement) -> Reading:
    (whole,) = yield from t.matrices([node.parent])
    if not (node.i.is_Integer and node.j.is_Integer):
        subscripts = yield from t.numbers([node.i, node.j])
        return Rows(t, (), list(whole.flat), whole.shape).element(subscripts)
    if not (0 <= node.i < whole.shape[0] and 0 <= node.j < whole.shape[1]):
        raise OutOfRangeError(f"{describe(node)} is outside the shape {whole.shape}.")
    return whole[int(node.i), int(node.j)]


@reads(MatrixSlice)
def _slice(t: Translator, node: MatrixSlice) -> Reading:
    parts = node.rowslice, node.colslice
    if not all(number.is_Integer for part in parts for number in part):
        raise UnsupportedError(f"{describe(node)} has a symbolic index. Slice with whole numbers.")
    matrix_shape(node)
    (whole,) = yield from t.matrices([node.parent])
    for axis, (start, _, step) in enumerate(parts):
        # SymPy rounds the length down, where Python's slices round it up.
        places = [int(start) + k * int(step) for k in range(node.shape[axis])]
        if not all(0 <= place < whole.shape[axis] for place in places):
            raise OutOfRangeError(f"{describe(node)} is outside the shape {node.parent.shape}.")
        whole = whole.take(places, axis)
    return whole


@reads(sympy.Transpose, sympy.Adjoint)
def _transpose(t: Translator, node: sympy.MatrixExpr) -> Reading:
    turned = (yield from t.matrices(node.args))[0].T
    if isinstance(node, sympy.Transpose):
        return turned
    return _each(lambda entry: t.graph.apply(table.conjugate, entry), turned)


@reads(sympy.MatAdd)
def _add(t: Translator, node: sympy.MatAdd) -> Reading:
    terms = yield from t.matrices(node.args)
    return reduce(lambda a, b: _each(lambda *pair: t.graph.add(pair), a, b), terms)


@reads(sympy.HadamardProduct)
def _hadamard(t: Translator, node: sympy.HadamardProduct) -> Reading:
    return reduce(lambda a, b: _each(t.graph.mul, a, b), (yield from t.matrices(node.args)))


@reads(sympy.BlockMatrix)
def _blocks(t: Translator, node: sympy.BlockMatrix) -> Reading:
    matrix_shape(node)
    blocks, width = (yield from t.matrices(node.blocks.flat())), node.blocks.cols
    if not blocks:
        return matrix((), 0, 0)
    return np.block([blocks[start : start + width] for start in range(0, len(blocks), width)])


@reads(sympy.MatMul)
def _product(t: Translator, node: sympy.MatMul) -> Reading:
    """Multiply from the right, so that an inverse is a solve with what follows it."""
    graph = t.graph
    factors = [arg for arg in node.args if arg.is_Matrix]
    scalars = yield from t.numbers([arg for arg in node.args if not arg.is_Matrix])
    (result,) = yield from t.matrices(factors[-1:] or [sympy.S.One])
    for factor in factors[-2::-1]:
        is_inverse = isinstance(factor, sympy.MatPow) and factor.exp == -1
        (left,) = yield from t.matrices([factor.base if is_inverse else factor])
        result = (solve if is_inverse else _multiply)(graph, left, result)
    scale = graph.product(scalars, [1] * len(scalars))
    return _each(lambda entry: graph.mul(scale, entry), result)


@reads(sympy.MatPow)
def _power(t: Translator, node: sympy.MatPow) -> Reading:
    if not node.exp.is_Integer:
        raise UnsupportedError(f"{describe(node)} is a matrix to a power that is not an integer.")
    (base,) = yield from t.matrices([node.base])
    result = _identity(len(base))
    if node.exp < 0:
        base = solve(t.graph, base, result)
    for bit in f"{abs(int(node.exp)):b}":
        result = _multiply(t.graph, result, result)
        result = _multiply(t.graph, result, base) if bit == "1" else result
    return result


@reads(MatrixSolve)
def _matrix_solve(t: Translator, node: MatrixSolve) -> Reading:
    a, b = yield from t.matrices([node.matrix, node.vector])
    if not len(a) == len(b) == a.shape[1]:
        raise InputValueError(f"MatrixSolve needs a square system, not {a.shape} with {b.shape}.")
    return solve(t.graph, a, b)


@reads(sympy.Trace)
def _trace(t: Translator, node: sympy.Trace) -> Reading:
    return t.graph.add(list((yield from t.matrices(node.args))[0].diagonal()))


@reads(DotProduct)
def _dot(t: Translator, node: DotProduct) -> Reading:
    a, b = yield from t.matrices(node.args)
    return _multiply(t.graph, a.reshape(1, -1), b.reshape(-1, 1))[0, 0]


@reads(sympy.Determinant)
def _determinant(t: Translator, node: sympy.Determinant) -> Reading:
    graph, (rows,) = t.graph, (yield from t.matrices(node.args))
    is_complex = graph.any_complex(rows.flat)
    if len(rows) > _MOST_MINORS and not is_complex:
        return DETERMINANT.of(graph, FACTOR.of(graph, rows))
    if len(rows) > _MOST_COMPLEX_MINORS:
        raise UnsupportedError(f"A complex determinant has at most {_MOST_COMPLEX_MINORS} rows.")
    minors: dict[tuple[int, ...], Edge] = {(): ONE}
    for count, row in enumerate(rows[::-1], 1):
        minors = {
            columns: graph.add([
                graph.mul(((-1) ** k * row[j][0], row[j][1]), minors[columns[:k] + columns[k + 1:]])
                for k, j in enumerate(columns)
            ])
            for columns in combinations(range(len(rows)), count)
        }  # fmt: skip
    return next(iter(minors.values()))
