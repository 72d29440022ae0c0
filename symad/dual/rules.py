"""The chain rule, for functions that are given by their value and partial derivatives."""

from collections.abc import Callable

import numpy as np

from ..errors import UnsupportedError
from . import primals
from .balls import Ball
from .lanes import uniform
from .number import Dual, context_of, innermost, layer, primal, scale, split, total_tangent
from .primals import Number

Formula = Callable[..., Number]


def rule(value: Formula, *partials: Formula | str) -> Formula:
    """Extend `value` from primals to duals.

    A partial takes the result and then the operands, and may return None for an exact zero. Where
    there is no formula, a description of the operand stands in its place.
    """

    def call(*args: Number) -> Number:
        if len(args) > 1 and (context := context_of(*args)):
            # An exponent or order in doubles would round when a partial shifts it by one.
            args = tuple(x if isinstance(x, Dual) else context.convert(x) for x in args)
        if (scope := innermost(args)) is None:
            return value(*args)
        values, tangents = zip(*[split(x, scope) for x in args], strict=True)
        result = call(*values)
        # Outside the domain there is no slope, even if its formula goes on, as that of log does.
        is_undefined = is_nan(result)
        terms = []
        for tangent, partial in zip(tangents, partials, strict=True):
            if tangent is None:
                continue
            if isinstance(partial, str):
                raise no_derivative(partial)
            slope = result if is_undefined else partial(result, *values)
            if slope is not None:
                terms.append(scale(tangent, slope))
        return layer(result, total_tangent(terms), scope) if terms else result

    return call


def no_derivative(operand: str) -> UnsupportedError:
    return UnsupportedError(
        f"the derivative by {operand} has no closed form. Keep it out of the variables "
        "that are differentiated."
    )


def step(value: Formula) -> Formula:
    """Extend a function whose slope is exactly zero."""

    def call(x: Number) -> Number:
        x = primal(x)
        return x.precision.stepped(value, x) if type(x) is Ball else value(x)

    return call


def discrete(x: Number) -> Number:
    """Return the value of `x` as a subscript, limit or order. A ball counts as a double does."""
    x = primal(x)
    return x.unmoved().in_doubles() if type(x) is Ball else x


def is_nan(x: Number) -> bool:
    x = primal(x)
    return bool(x != x)


def is_whole(x: Number) -> bool:
    x = discrete(x)
    return bool(x.imag == 0 and _fraction(x.real) == 0)


def whole(x: Number) -> int | None:
    """Return the value of `x` as an int, or None if it is no whole number."""
    return int(uniform(discrete(x).real)) if is_whole(x) else None


_fraction = primals.function("frac", lambda x: np.mod(x, 1))
