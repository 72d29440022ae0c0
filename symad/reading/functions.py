"""Readers of functions and conditions: the rows of the table, and what can be written in them."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import sympy
from sympy.codegen import cfunctions, numpy_nodes
from sympy.core.function import AppliedUndef
from sympy.core.relational import Relational
from sympy.logic import boolalg

from .. import stable
from ..algebra import special, table
from ..algebra.graph import FALSE, ONE, TRUE, ZERO, Edge, negate
from ..algebra.op import OPS, Op, Term
from ..algebra.patterns import terms_of
from ..errors import InputTypeError, UnsupportedError
from ..trees import describe, postorder, replace
from .arithmetic import is_constant
from .model import is_variable
from .translate import Condition, Reading, Translator, reader_for, reads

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
_REWRITE_TARGETS = (sympy.exp, sympy.Piecewise, sympy.log, sympy.gamma, sympy.erf, sympy.sin)
_MORE_TARGETS = (sympy.cos, sympy.tanh, sympy.Pow, sympy.sqrt, sympy.Abs, sympy.Add, "tractable")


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
        return (yield from _unknown(t, node))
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


@reads(AppliedUndef)
def _undefined(t: Translator, node: sympy.Expr) -> Reading:
    return t.variable(node) if is_variable(node) else (yield from _unknown(t, node))


@reads(sympy.Basic)
def _unknown(t: Translator, node: sympy.Basic) -> Reading:
    """Let a class that the table lacks rewrite itself. Its operands are hidden meanwhile."""
    if not isinstance(node, sympy.Expr):
        raise InputTypeError(
            f"{describe(node)} is a {type(node).__name__}, not a scalar expression."
        )
    # A formula for reading keeps SymPy's own functions, rather than a long rewriting of them.
    if (
        t.is_open
        and isinstance(node, sympy.Function)
        and type(node).__module__.startswith("sympy.f")
        and type(node).fdiff is not sympy.Function.fdiff
    ):
        return (yield from _opaque(t, node))
    hidden = {
        sympy.Dummy(real=True if arg.is_real is not False else None): arg
        for arg in node.args
        if isinstance(node, sympy.Function) and isinstance(arg, sympy.Expr) and arg.args
    }
    stand_ins = {id(arg): dummy for dummy, arg in hidden.items()}
    outline = node.func(*(stand_ins.get(id(arg), arg) for arg in node.args)) if hidden else node
    for rewritten in _rewritings(outline):
        if all(reader_for(type(part))[0] is not _unknown or not isinstance(part, sympy.Expr)
               for part in postorder([rewritten])) and not rewritten.has(node.func):  # fmt: skip
            return (yield [replace(rewritten, hidden)])[0]
    if not t.graph.is_plain and node.is_number and node.evalf().is_number and node.is_finite:
        return t.graph.number(node)
    if t.is_open:
        return (yield from _opaque(t, node))
    advice = (
        "An undefined function can only be an argument, applied to plain symbols as in q(t)."
        if isinstance(node, AppliedUndef)
        else "Write it with supported functions, or give its class a `doit` method that does."
    )
    raise UnsupportedError(
        f"Unsupported function {node.func.__name__} in {describe(node)}. {advice}"
    )


def _rewritings(node: sympy.Expr) -> Reading:
    if not isinstance(node, AppliedUndef | sympy.Integral | sympy.Limit):
        yield node.doit(deep=False)
        yield sympy.expand_func(node, deep=False)
        own = (name for name in vars(type(node)) if name.startswith("_eval_rewrite_as_"))
        for target in (*_REWRITE_TARGETS, *_MORE_TARGETS, *(name[17:] for name in own)):
            yield node.rewrite(target, deep=False)


def _opaque(t: Translator, node: sympy.Expr) -> Reading:
    """Keep a node as SymPy has it, as a template in its operands."""
    if isinstance(node, sympy.Function) and all(isinstance(a, sympy.Expr) for a in node.args):
        operands = [arg for arg in node.args if not arg.is_Integer]  # those may be orders
        slots = template_slots(len(operands))
        unused = iter(slots)
        template = node.func(*(arg if arg.is_Integer else next(unused) for arg in node.args))
    else:
        operands = sorted(node.free_symbols, key=sympy.default_sort_key)
        slots, template = tuple(operands), node
    return 1, t.graph.node("opaque", tuple((yield from t.numbers(operands))), (slots, template))


def template_slots(count: int) -> tuple[sympy.Dummy, ...]:
    return tuple(sympy.Dummy(f"xi_{k + 1}", dummy_index=k) for k in range(count))


@reads(boolalg.BooleanAtom)
def _truth(t: Translator, node: sympy.Basic) -> Condition:
    return Condition(TRUE if node else FALSE)


@reads(Relational)
def _relation(t: Translator, node: Relational) -> Reading:
    a, b = yield from t.numbers(node.args)
    if node.rel_op in ("==", "!="):
        equal = t.graph.compare("equal", a, b)
        return Condition(equal if node.rel_op == "==" else negate(equal))
    if t.graph.any_complex((a, b)):
        raise InputTypeError(
            f"{describe(node)} orders complex values. Compare their re, im or Abs instead."
        )
    op = "less_equal" if "=" in node.rel_op else "less"
    return Condition(t.graph.compare(op, *((a, b) if "<" in node.rel_op else (b, a))))


@reads(sympy.And, sympy.Or, sympy.Not, sympy.Xor, sympy.ITE, sympy.Implies, sympy.Equivalent)
def _logic(t: Translator, node: sympy.Basic) -> Reading:
    both, either = t.graph.both, t.graph.either

    def choose(condition: Edge, then: Edge, otherwise: Edge) -> Edge:
        return either(both(condition, then), both(negate(condition), otherwise))

    def differ(a: Edge, b: Edge) -> Edge:
        return choose(a, negate(b), b)

    rules: dict[type, Any] = {
        sympy.And: lambda *parts: reduce(both, parts),
        sympy.Or: lambda *parts: reduce(either, parts),
        sympy.Not: negate,
        sympy.Xor: lambda *parts: reduce(differ, parts),
        sympy.ITE: choose,
        sympy.Implies: lambda a, b: either(negate(a), b),
        sympy.Equivalent: lambda *p: either(reduce(both, p), negate(reduce(either, p))),
    }
    return Condition(rules[type(node)](*(yield from t.conditions(node.args))))


@reads(sympy.Piecewise)
def _piecewise(t: Translator, node: sympy.Piecewise) -> Reading:
    conditions = yield from t.conditions([pair.cond for pair in node.args])
    values = yield from t.numbers([pair.expr for pair in node.args])
    result = values[-1] if conditions[-1] == TRUE else t.graph.number(sympy.nan)
    for condition, value in zip(conditions[::-1], values[::-1], strict=True):
        result = t.graph.select(condition, value, result)
    return result


@reads(sympy.KroneckerDelta)
def _delta(t: Translator, node: sympy.KroneckerDelta) -> Reading:
    return t.graph.select(
        t.graph.compare("equal", *(yield from t.numbers(node.args[:2]))), ONE, ZERO
    )
