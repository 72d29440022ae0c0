"""The reader of `sympy.Integral`."""

import sympy

from ..constructs.impulses import without_impulses
from ..definition import is_complex
from ..errors import UnsupportedError
from ..inputs import is_variable
from ..structured.bodies import BOUND
from ..structured.integrals import INTEGRAL
from ..structured.unevaluated import reduction
from ..trees import describe
from .binders import hiding, refuse_folded, substitute
from .translate import Reading, Translator, reads
from .unknown import read_unknown


@reads(sympy.Integral)
def _integral(t: Translator, node: sympy.Integral) -> Reading:
    if any(len(limit) != 3 for limit in node.limits):
        if t.is_open:
            return (yield from read_unknown(t, node))
        raise UnsupportedError(
            f"{describe(node)} is indefinite. Give it limits, as in Integral(f, (x, 0, y))."
        )
    *inner, (variable, *ends) = node.limits
    if not is_variable(variable) or is_complex(variable):
        raise UnsupportedError(f"An Integral runs over a real variable, not {describe(variable)}.")
    refuse_folded(node)
    body = node.function
    for limit in inner:
        body = reduction(sympy.Integral, body, limit)
    if not t.is_open and (plain := without_impulses(body, node.limits[-1])) is not None:
        return (yield [plain])[0]
    limits = yield from t.numbers(ends)
    variables, trees = hiding(t, [variable], [body])
    edges = yield from t.numbers(trees)
    x = BOUND.of(t.graph, t.level_above(edges), variable)
    return INTEGRAL.of(t.graph, x, limits[0], limits[1], *substitute(t, edges, variables, [x]))
