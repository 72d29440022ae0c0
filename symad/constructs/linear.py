"""`symad.solve`: a linear system that the kernel solves with numbers."""

from collections.abc import Sequence
from typing import Any

import sympy

from ..definition import Shape
from ..errors import InputValueError
from .arrays import Array, Write, nested
from .enclosed import expressions


class Solution(Array):
    """The X with A X = B. Outside: the entries of A and then of B. Details: the shape of B."""

    @property
    def shape(self) -> Shape:
        return tuple(map(int, self.details))

    matrix = property(lambda self: self.outside[: self.shape[0] ** 2])
    right = property(lambda self: self.outside[self.shape[0] ** 2 :])

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        size = int(self.details[0])
        sides = nested(self.matrix, (size, size)), nested(self.right, [*map(int, self.details)])
        return "solve", [*map(write, sides)]


def solve(A: Any, b: Any) -> sympy.Matrix:
    """Return the x with `A*x = b`, as a Matrix. The kernel finds it by LU with partial pivoting.

    >>> import sympy, symad
    >>> k = sympy.Symbol("k")
    >>> x, y = symad.solve([[2, k], [k, 2]], [1, 0])
    >>> symad.Function([k], x + y)(2.5)
    0.2222222222222222
    """
    shape, matrix = expressions(A, "The matrix of solve")
    sides, right = expressions(b, "The right-hand side of solve")
    size, *columns = sides or (1,)
    is_square = shape == (size, size) or (size == len(matrix) == 1)
    if not is_square or len(columns) > 1:
        raise InputValueError(
            f"solve needs a square matrix, and a right-hand side with as many rows. "
            f"These have the shapes {shape} and {sides}."
        )
    solution = Solution.of(outside=[*matrix, *right], details=(size, *columns))
    return sympy.Matrix(
        size, *columns or [1], lambda *place: solution.element(place[: 1 + len(columns)])
    )
