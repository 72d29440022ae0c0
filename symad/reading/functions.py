"""Readers of functions: the rows of the table, and what can be written in them."""

import math
from collections.abc import Callable

import sympy
from sympy.codegen import cfunctions, numpy_nodes

from .. import stable
from ..algebra import special, table
from ..algebra.graph import ONE
from ..algebra.op import OPS, Op, Term
from ..algebra.patterns import terms_of
from .arithmetic import is_constant
from .translate import Reading, Translator, reads
from .unknown import read_unknown

_OPS = {op.sympy: op for op in OPS.values() if isinstance(op.sympy, type) and op.name != "pow"}
# What each multiplies a natural logarithm by.
_LOGARITHMS = {
    table.log: 1,
    table.log1p: 1,
    table.log2: 1 / math.log(2),
    table.log10: 1 / math.log(10),
}
# Functions that are another way to write supported ones.
SYNONYMS: dict[type, Callable[..., sympy.Expr]] = {
    sympy.UnevaluatedExpr: lambda x: x,
    sympy.trigamma: lambda x: sympy.polygamma(1, x, evaluate=False),
    sympy.erf2: lambda a, b: sympy.erf(b) - sympy.erf(a),
    sympy.li: lambda x: sympy.Ei(sympy.log(x)),
    sympy.jn: lambda n, x: sympy.sqrt(sympy.pi / (2 * x)) * sympy.besselj(n + sympy.S.Half, x),
    sympy.yn: lambda n, x: sympy.sqrt(sympy.pi / (2 * x)) * sympy.bessely(n + sympy.S.Half, x),
    sympy.hankel1: lambda v, x: sympy.besselj(v, x) + sympy.I * sympy.bessely(v, x),
    sympy.hankel2: lambda v, x: sympy.besselj(v, x) - sympy.I * sympy.bessely(v, x),
    cfunctions.Sqrt: lambda x: sympy.Pow(x, sympy.S.Half, evaluate=False),
    cfunctions.fma: lambda a, b, c: sympy.Add(sympy.Mul(a, b, evaluate=False), c, evaluate=False),
    cfunctions.isnan: lambda x: sympy.Ne(x, x, evaluate=False),
    numpy_nodes.logaddexp2: lambda a, b: (
        sympy.log(2) ** -1 * numpy_nodes.logaddexp(a * sympy.log(2), b * sympy.log(2))
    ),
}


def _row(node: sympy.Expr) -> tuple[Op | None, tuple[sympy.Expr, ...]]:
    """Return the row of the table for a node, and its operands in that row's order."""
    op, args = _OPS.get(type(node)), node.args
    if op is special.lambertw and len(args) == 2:
        return {0: op, -1: special.lambertw_lower}.get(args[1]), args[:1]
    if op is special.beta and len(args) == 1:
        return op, args * 2
    return (None if op is special.elliptic_e and len(args) == 2 else op), args


@reads(*_OPS)
def _function(t: Translator, node: sympy.Expr) -> Reading:
    graph, (op, args) = t.graph, _row(node)
    if op is None:
        return (yield from read_unknown(t, node))
    if op is table.log and len(args) == 2:
        return (yield from t.numbers([sympy.log(args[0]) / sympy.log(args[1])]))[0]
    edges = yield from t.numbers(args)
    if is_constant(t, node, args, edges) and op is not table.cbrt:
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


@reads(*SYNONYMS)
def _synonym(t: Translator, node: sympy.Expr) -> Reading:
    write = next(SYNONYMS[kind] for kind in type(node).__mro__ if kind in SYNONYMS)
    return (yield [write(*node.args)])[0]
