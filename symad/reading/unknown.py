"""Read what the table lacks: by its spelling, by rewriting it, or by keeping it as SymPy has it."""

import sympy
from sympy.core.function import AppliedUndef

from ..algebra.kernel_graph import constant_value
from ..errors import InputTypeError, UnsupportedError
from ..inputs import asking_sympy, expression, is_variable
from ..trees import describe, postorder
from .known import SPELLINGS, spelling_of, sympy_name
from .rewriting import rewritten
from .template import Template
from .translate import Reading, Translator, reads

_ADVICE = {
    "hyper": "Try sympy.hyperexpand on it, whose formulas may cancel near zero.",
    "meijerg": "Try sympy.hyperexpand on it, whose formulas may cancel near zero.",
    "lerchphi": "Try sympy.expand_func on it, whose formulas may cancel near zero.",
    "harmonic": "Make its order a literal from 1 to 100, or declare its first argument an integer.",
    "Ynm": "Its order must be a whole number.",
    "polylog": "Its order must be a whole literal from -100 to 1.",
}


class _StandIn(sympy.Dummy):
    """A symbol to SymPy, and its operand to the readers."""

    operand: sympy.Expr


@reads(_StandIn)
def _stand_in(t: Translator, node: _StandIn) -> Reading:
    return (yield [node.operand])[0]


@reads(AppliedUndef)
def _undefined(t: Translator, node: sympy.Expr) -> Reading:
    return t.variable(node) if is_variable(node) else (yield from read_unknown(t, node))


@reads(object)
def _foreign(t: Translator, node: object) -> Reading:
    """Some constructors keep an operand as it was given."""
    return (yield [expression(node, "An operand")])[0]


@reads(sympy.Basic)
def read_unknown(t: Translator, node: sympy.Basic) -> Reading:
    # A formula for reading keeps SymPy's own functions, rather than a long spelling of them.
    if t.is_open and _has_own_slopes(node):
        return (yield from _opaque(t, node))
    outline = yield from _outline(t, node)
    if (spelling := spelling_of(outline)) is not None:
        return (yield [spelling])[0]
    if isinstance(node, sympy.Expr) and (form := rewritten(outline)) is not None:
        return (yield [form])[0]
    _require_scalar(node)
    if t.is_open:
        return (yield from _opaque(t, node))
    if _is_constant(node) and constant_value(node) is not None:
        return t.graph.number(node)
    raise UnsupportedError(
        f"Unsupported function {type(node).__name__} in {describe(node)}. {_advice(node)}"
    )


def _require_scalar(node: sympy.Basic) -> None:
    """Refuse what is no number, though SymPy may call it an Expr: a vector, a ket, an array."""
    kind = type(node).__name__
    is_other = isinstance(node, sympy.Lambda | sympy.Quaternion) or hasattr(type(node), "shape")
    if not isinstance(node, sympy.Expr) or is_other or node.is_Vector or not node.is_scalar:
        raise InputTypeError(f"{describe(node)} is a {kind}, not a scalar expression.")
    if node.is_commutative is False:
        raise UnsupportedError(
            f"The {kind} {describe(node)} is non-commutative, so it is no number. "
            "Write it with scalars, or with matrix expressions."
        )
    if node.is_symbol:  # it is its own free symbol, so it has no operands to be a function of
        raise UnsupportedError(
            f"The {kind} {describe(node)} cannot be a variable. Replace it with a Symbol."
        )


def _is_constant(node: sympy.Expr) -> bool:
    if isinstance(node, sympy.Function):  # the parameters of hyper are in tuples
        return all(arg.is_number for arg in sympy.flatten(node.args))
    return bool(node.is_number and node.is_finite)


def _has_own_slopes(node: sympy.Basic) -> bool:
    return (
        isinstance(node, sympy.Function)
        and sympy_name(type(node)) is not None
        and type(node).__module__.startswith("sympy.functions.")
        and type(node).fdiff is not sympy.Function.fdiff
    )


def _advice(node: sympy.Expr) -> str:
    if isinstance(node, AppliedUndef):
        return "An undefined function can only be an argument, applied to plain symbols as in q(t)."
    if (name := sympy_name(type(node))) is None:
        return "Write it with supported functions, or give its class a `doit` method that does."
    return _ADVICE.get(
        name, "Write it with supported functions. Its `doit` or `rewrite` may do so."
    )


def _outline(t: Translator, node: sympy.Basic) -> Reading:
    """Return a function of stand-ins, since its operands may be too large for SymPy to walk.

    An operand stays if it holds a symbol that is an operand too, as a user's class may
    differentiate by that symbol or substitute for it.
    """
    name = sympy_name(type(node))
    is_defined = isinstance(node, sympy.Function) and not isinstance(node, AppliedUndef)
    if not is_defined or (name and name not in SPELLINGS):
        return node
    symbols = set() if name else {arg for arg in node.args if arg.is_Symbol}
    operands = [
        arg
        for arg in node.args
        if isinstance(arg, sympy.Expr)
        and not (arg.is_Atom or arg.is_Matrix or arg.is_number)
        and not (symbols and any(part.is_Symbol and part in symbols for part in postorder([arg])))
    ]
    stand_ins = {}
    for arg, edge in zip(operands, (yield from t.numbers(operands)), strict=True):
        is_real = not t.graph.any_complex([edge])
        stand_ins[id(arg)] = _StandIn(real=is_real or None, integer=arg.is_integer or None)
        stand_ins[id(arg)].operand = arg
    return node.func(*(stand_ins.get(id(arg), arg) for arg in node.args)) if operands else node


def _opaque(t: Translator, node: sympy.Expr) -> Reading:
    """Keep a node as SymPy has it, as a template in its operands."""
    if isinstance(node, sympy.Function) and all(isinstance(a, sympy.Expr) for a in node.args):
        operands = [arg for arg in node.args if not arg.is_Rational]  # those may be orders
        slots = template_slots(len(operands))
        unused = iter(slots)
        with asking_sympy("the value", node):
            template = node.func(*(arg if arg.is_Rational else next(unused) for arg in node.args))
    else:
        operands = sorted(node.free_symbols, key=sympy.default_sort_key)
        slots, template = tuple(operands), node
    edges = yield from t.numbers(operands)
    return 1, t.graph.node("opaque", tuple(edges), (slots, Template(template)))


def template_slots(count: int) -> tuple[sympy.Dummy, ...]:
    return tuple(sympy.Dummy(f"xi_{k + 1}", dummy_index=k) for k in range(count))
