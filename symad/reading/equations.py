"""The reader of `symad.implicit`."""

from ..constructs.equations import Roots
from ..definition import is_complex
from ..derivatives.partials import NOT_HOLOMORPHIC
from ..errors import InputValueError, UnsupportedError
from ..structured.bodies import BOUND, depends_on
from ..structured.equations import BOTH, IMPLICIT, NEAR, WITHIN
from .binders import hiding, substitute
from .rows import Rows
from .translate import Reading, Translator, reads


@reads(Roots)
def _roots(t: Translator, node: Roots) -> Reading:
    graph, (variables, trees) = t.graph, hiding(t, node.bound, node.inside)
    hints, body = (yield from t.numbers(node.outside)), (yield from t.numbers(trees))
    # If anything is complex, all the unknowns are.
    has_complex = any(map(is_complex, node.unknowns)) or graph.any_complex([*hints, *body])
    if has_complex and node.bracket:
        raise InputValueError("A bracket must be real, and so must its equation.")
    level = t.level_above(body)
    unknowns = [BOUND.of(graph, level, symbol, has_complex) for symbol in node.unknowns]
    residuals = substitute(t, body, variables, unknowns)
    for number in graph.reach(residuals) if has_complex else ():
        op = graph.nodes[number][0]
        if op in NOT_HOLOMORPHIC and depends_on(graph, (1, number), [n for _, n in unknowns]):
            raise UnsupportedError(
                f"A complex equation must be holomorphic in its unknowns, but this one takes their "
                f"{op}. Write it as real equations for their real and imaginary parts."
            )
    kind = NEAR if not node.bracket else BOTH if node.starts else WITHIN
    return Rows(t, (), IMPLICIT.of(graph, unknowns, residuals, hints, kind), node.shape)
