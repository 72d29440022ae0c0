"""Read the elements of data arrays, and find the symbols that their lengths give."""

from collections.abc import Iterator, Sequence

import sympy

from ..definition import Argument, is_complex
from ..errors import InputValueError
from ..trees import describe
from .model import is_variable
from .translate import Reading, Translator, reads


@reads(sympy.Indexed)
def _indexed(t: Translator, node: sympy.Indexed) -> Reading:
    array = node.base
    if array not in t.shapes and not t.is_open:
        if is_variable(node):
            return t.variable(node)
        raise InputValueError(
            f"{describe(node)} needs the data array {array}, which is not an argument. Add it to "
            "the arguments, as the very IndexedBase (with the same shape=) that the model uses."
        )
    rank = len(t.shapes.setdefault(array, tuple(array.shape or [sympy.oo] * node.rank)))
    if node.rank != rank:
        raise InputValueError(f"{describe(node)} has {node.rank} indices, but {array} has {rank}.")
    indices = yield from t.numbers(node.indices)
    if t.graph.any_complex(indices):
        raise InputValueError(f"{describe(node)} has a complex index.")
    return t.graph.load(array, indices, is_complex(array))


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
