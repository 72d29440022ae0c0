"""The reader of functions that are rows of the table."""

import math

import sympy

from .. import stable
from ..algebra import composite, special, table
from ..algebra.graph import ONE
from ..algebra.op import Term
from ..algebra.patterns import terms_of
from .arithmetic import is_constant
from .known import row_of
from .translate import Reading, Translator, reads
from .unknown import read_unknown

# What each multiplies a natural logarithm by.
_LOGARITHMS = {
    table.log: 1,
    table.log1p: 1,
    table.log2: 1 / math.log(2),
    table.log10: 1 / math.log(10),
}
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
    if is_constant(t, node, args, edges) and op not in _NEVER_BY_SYMPY:
        return graph.number(node)
    if op in _LOGARITHMS and not graph.is_plain:
        (x,) = edges
        natural = stable.log(
            graph, graph.add([ONE, *terms_of(graph, x)]) if op is table.log1p else x
        )
        scaled, found = graph.mul((_LOGARITHMS[op], 0), natural), graph.nodes[natural[1]][0]
        if _LOGARITHMS[op] == 1 or found not in ("log", "log1p"):
            return scaled
        if found == "log1p":  # only near one, so that log2(1 + 7) stays exactly 3
            is_near = table.absolute(Term(graph, x) - 1) < 0.25
            return graph.select(is_near.edge, scaled, graph.apply(op, x))
    return graph.apply(op, *edges)
