"""The value of `symad.solve`."""

from ...constructs.linear import Solution
from .. import linear
from ..data import Data
from ..frames import Frame, Task
from ..matrices import flat
from ..walk import evaluates, scalar, values


@evaluates(Solution)
def _solution(node: Solution, frame: Frame) -> Task:
    shape, sides = tuple(map(int, node.shape)), []
    for entries in (node.matrix, node.right):
        numbers, width = (yield values(entries, frame, scalar)), len(entries) // shape[0]
        sides.append([numbers[k * width : (k + 1) * width] for k in range(shape[0])])
    solution = flat(linear.solve(*sides))
    return Data.of_numbers("the solution", shape, solution.__getitem__, frame.lanes)
