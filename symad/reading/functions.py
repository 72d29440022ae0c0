"""The reader of functions that are rows of the table."""

import sympy

from ..algebra import composite, special, table
from .arithmetic import known_if_constant
from .known import row_of
from .translate import Reading, Translator, reads
from .unknown import read_unknown

# SymPy would work out a constant of these on another branch, or with lost digits.
_NEVER_BY_SYMPY = {table.cbrt, special.jn, special.yn, composite.cosm1, composite.powm1}


@reads(sympy.Function, sympy.Max, sympy.Min)
def _function(t: Translator, node: sympy.Expr) -> Reading:
    graph, (op, args) = t.graph, row_of(node)
    if op is None:
        return (yield from read_unknown(t, node))
    if op is table.log and len(args) == 2:
        return (yield from t.numbers([sympy.log(args[0]) / sympy.log(args[1])]))[0]
    edges = yield from t.numbers(args)
    edge = graph.apply(op, *edges)
    return edge if op in _NEVER_BY_SYMPY else known_if_constant(t, node, edges, edge)
