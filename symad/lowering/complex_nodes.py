"""Lower the nodes that are complex, or have complex operands."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from typing import TYPE_CHECKING, Any

from ..algebra.graph import CONDITIONS, REDUCTIONS, Edge
from ..errors import UnsupportedError
from . import complex as complex_ops
from .complex import Complex
from .real import Real, is_half_integer

if TYPE_CHECKING:
    from .nodes import Lowering


def lower_complex(
    lowering: Lowering, number: int, op: str, args: Sequence[Edge], data: Any
) -> Complex | Real:
    program, one = lowering.program, lowering.complex((1, 0))
    if op == "variable":
        port, offset = lowering.inputs[data]
        return Complex(*(Real(program, lowering.emit("input", port, offset + k)) for k in (0, 1)))
    if op == "load":
        return Complex(*(Real(program, lowering.load(number, part)) for part in (0, 1)))
    if op == "constant":
        return one.turned(1)
    if op == "select":
        condition = Real(program, lowering.condition(args[0]))
        return lowering.complex(args[2]).unless(condition, lowering.complex(args[1]))
    if op in ("factor", "solve", "pick"):
        return _linear(lowering, op, args, data)
    values = [lowering.complex(arg) for arg in args]
    if op == "add":
        return reduce(Complex.__add__, values)
    if op == "mul":
        if len(values) == 2 and data[1] < 0:
            return values[0] / values[1] ** -data[1]
        return reduce(Complex.__mul__, map(Complex.__pow__, values, data))
    if op in CONDITIONS:
        return values[0].equals(values[1])
    if op in REDUCTIONS:
        return _reduction(lowering, op, values[0].re, values[1])
    if op == "pow" and is_half_integer(args[1]):
        return complex_ops.sqrt(values[0]) ** int(2 * args[1][0])
    if op == "pow":
        return complex_ops.power(*values[:2])
    if op == "index":
        raise UnsupportedError("The limits of a Sum or Product must be real.")
    return complex_ops.apply(op, values)


def _reduction(lowering: Lowering, op: str, index: Real, body: Complex) -> Complex:
    if op == "sum":
        return Complex(index.call(op, body.re), index.call(op, body.im))
    # Lengths multiply and angles add.
    size, angle = (complex_ops.apply(part, [body]) for part in ("abs", "arg"))
    assert isinstance(size, Real) and isinstance(angle, Real)
    total = index.call("sum", angle)
    return Complex(total.call("cos"), total.call("sin")) * index.call("prod", size)


def _linear(lowering: Lowering, op: str, args: Sequence[Edge], data: Any) -> Complex:
    """A complex system is the real one of twice its size, with re and im in alternate rows.

    A real factor with a complex right-hand side is two solves, one for each part.
    """
    if op == "factor":
        size, entries = math.isqrt(len(args)), [lowering.complex(arg) for arg in args]
        first, *rest = (
            part
            for row in range(size)
            for is_odd in (False, True)
            for z in entries[row * size : (row + 1) * size]
            for part in ((z.im, z.re) if is_odd else (z.re, -z.im))
        )
        return lowering.complex((1, 0)).like(first.call(op, *rest))
    whole = lowering.complex(args[0])
    if op == "solve":
        right = [lowering.complex(arg) for arg in args[1:]]
        if args[0][1] in lowering.pairs:
            return whole.like(whole.re.call(op, *(part for z in right for part in (z.re, z.im))))
        return Complex(
            whole.re.call(op, *(z.re for z in right)), whole.re.call(op, *(z.im for z in right))
        )
    places = (
        [(data, whole.re), (data, whole.im)]
        if whole.im.sign
        else [(2 * data + k, whole.re) for k in (0, 1)]
    )
    return Complex(
        *(Real(lowering.program, lowering.emit(op, k, solve.register)) for k, solve in places)
    )
