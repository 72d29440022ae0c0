"""Read the elements of data arrays, and find the symbols that their lengths give."""

from collections.abc import Iterator, Sequence

import sympy

from ..definition import Argument
from ..errors import InputValueError
from ..inputs import is_variable
from ..structured.arrays import DATA, LOAD
from ..trees import describe
from .translate import Reading, Translator, reads


@reads(sympy.Indexed)
def _indexed(t: Translator, node: sympy.Indexed) -> Reading:
    array = node.base
    if array not in t.shapes and not t.is_open and is_variable(node):
        return t.variable(node)
    if len(t.shapes.get(array, ())) != node.rank:
        t.require_array(array, node.rank, describe(node))
    indices = yield from t.numbers(node.indices)
    if t.graph.any_complex(indices):
        raise InputValueError(f"{describe(node)} has a complex index.")
    return LOAD.of(t.graph, DATA.of(t.graph, array), indices)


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
