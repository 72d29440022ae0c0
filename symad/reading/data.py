"""Find the symbols that the lengths of data arrays give."""

from collections.abc import Iterator, Mapping, Sequence

import sympy

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..definition import Argument
from ..errors import InputValueError
from ..structured.data import LENGTH


def length_symbols(
    arguments: Sequence[Argument],
) -> Iterator[tuple[sympy.Symbol, Argument, int, sympy.Expr, sympy.Expr]]:
    """Yield (n, argument, axis, a, b) for the first length `a*n + b` that gives each symbol."""
    known: set[sympy.Basic] = set()
    axes = [(a, k, n) for a in arguments for k, n in enumerate(a.shape) if not isinstance(n, int)]
    for argument, axis, length in sorted(axes, key=lambda item: not item[2].is_Symbol):
        unknown = length.free_symbols - known
        if not unknown:
            continue
        symbol = unknown.pop()
        offset, rest = length.as_coeff_Add()
        scale, rest = rest.as_coeff_Mul()
        if rest != symbol:
            raise InputValueError(
                f"The length {length} of {argument.name} does not tell what {symbol} is. "
                "Use a symbol, or a multiple of one plus a number."
            )
        known.add(symbol)
        yield symbol, argument, axis, scale, offset


def length_edges(graph: Graph, arrays: Mapping[Argument, Edge]) -> dict[sympy.Basic, Edge]:
    """Return the value of each of those symbols, given the array for each argument."""
    found = {}
    for symbol, argument, axis, scale, offset in length_symbols([*arrays]):
        multiple = graph.add([LENGTH.of(graph, arrays[argument], axis), graph.number(-offset)])
        found[symbol] = (
            multiple if scale == 1 else graph.product([multiple, graph.number(scale)], [1, -1])
        )
    return found
