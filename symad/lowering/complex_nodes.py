"""Lower the nodes that are complex, or have complex operands."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..algebra.edges import CONDITIONS, Edge
from . import complex as complex_ops
from .complex import Complex
from .real import Real, is_half_integer
from .values import Values


def lower_complex(lowering: Values, op: str, args: Sequence[Edge], data: Any) -> Complex | Real:
    program, one = lowering.program, lowering.complex((1, 0))
    if op == "constant":
        return one.turned(1)
    if op == "select":
        condition = Real(program, lowering.condition(args[0]))
        return lowering.complex(args[2]).unless(condition, lowering.complex(args[1]))
    values = [lowering.complex(arg) for arg in args]
    if op == "add":
        return reduce(Complex.__add__, values)
    if op == "mul":
        if len(values) == 2 and data[1] < 0:
            return values[0] / values[1] ** -data[1]
        return reduce(Complex.__mul__, map(Complex.__pow__, values, data))
    if op in CONDITIONS:
        return values[0].equals(values[1])
    if op == "pow" and is_half_integer(args[1]):
        return complex_ops.sqrt(values[0]) ** int(2 * args[1][0])
    if op == "pow":
        return complex_ops.power(*values[:2])
    return complex_ops.apply(op, values)
