"""Read what the table lacks: by rewriting it, or by keeping it as SymPy has it."""

from collections.abc import Iterator

import sympy
from sympy.core.function import AppliedUndef

from ..errors import InputTypeError, UnsupportedError
from ..trees import describe, postorder, replace
from .model import is_variable
from .translate import Reading, Translator, reader_for, reads

_REWRITE_TARGETS = (
    sympy.exp,
    sympy.Piecewise,
    sympy.log,
    sympy.gamma,
    sympy.erf,
    sympy.sin,
    sympy.cos,
    sympy.tanh,
    sympy.Pow,
    sympy.sqrt,
    sympy.Abs,
    sympy.Add,
    "tractable",
)


@reads(AppliedUndef)
def _undefined(t: Translator, node: sympy.Expr) -> Reading:
    return t.variable(node) if is_variable(node) else (yield from read_unknown(t, node))


@reads(sympy.Basic)
def read_unknown(t: Translator, node: sympy.Basic) -> Reading:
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
        if all(reader_for(type(part))[0] is not read_unknown or not isinstance(part, sympy.Expr)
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


def _rewritings(node: sympy.Expr) -> Iterator[sympy.Expr]:
    if not isinstance(node, AppliedUndef | sympy.Integral | sympy.Limit):
        yield node.doit(deep=False)
        yield sympy.expand_func(node, deep=False)
        own = (name.partition("_eval_rewrite_as_")[2] for name in vars(type(node)))
        for target in (*_REWRITE_TARGETS, *filter(None, own)):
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
