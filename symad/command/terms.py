"""Build SymPy trees within stated limits.

SymPy evaluates as it builds, and would spend hours on `9^9^9^9`. So trees are built unevaluated,
and each carries just enough to see such a cost coming.
"""

import cmath
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

import sympy
from sympy.codegen import cfunctions
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.functions.special import polynomials

from symad.errors import InputValueError

MAX_SIZE = 20_000
MAX_DIGITS = 2_000
_PRECISION = 30  # digits, so that `pi/3` rounds to the nearest double


class Refusal(InputValueError):
    """A term cannot be built. The parser adds the place."""


@dataclass(frozen=True)
class Term:
    expr: sympy.Basic
    value: sympy.Expr | None = None  # in floating point, if the term is a constant
    digits: float = 0  # about the length of the exact number that a power of it would raise
    size: int = 1  # nodes, when written out
    is_condition: bool = False


def constant(expr: sympy.Expr) -> Term:
    digits = math.log10(max(abs(expr.p), expr.q)) if expr.is_Rational else 0
    return Term(expr, expr.evalf(_PRECISION), digits)


def integer(value: int) -> Term:
    return constant(sympy.Integer(value))


def literal(text: str) -> Term:
    """Return a typed number: exact if it is whole, otherwise the nearest double."""
    text = text.lower().replace("_", "")
    if text.endswith("j"):
        return apply(sympy.Mul, literal(text[:-1]), constant(sympy.I))
    value = float(text)
    if math.isinf(value) or (value == 0 and text.partition("e")[0].strip("0.")):
        raise Refusal("this number is beyond the range of doubles")
    return integer(int(text.lstrip("0") or 0)) if text.isdigit() else constant(sympy.Float(value))


def number(term: Term) -> Term:
    """Return `term` for use in arithmetic, where a condition counts as 1 or 0."""
    if not term.is_condition:
        return term
    return piecewise((integer(1), term), (integer(0), truth(True)))


def apply(function: Callable[..., sympy.Expr], *terms: Term) -> Term:
    """Return a SymPy operator or function of numbers."""
    terms = tuple(map(number, terms))
    args = [term.expr for term in terms]
    values = [term.value for term in terms if term.value is not None]
    value = _value(function, values) if len(values) == len(terms) else None
    digits = _digits(function, terms, value)
    # Plain arithmetic on numbers is safe by now, and gives exponents such as -1/2 their usual form.
    if function in (sympy.Add, sympy.Mul, sympy.Pow) and all(arg.is_Number for arg in args):
        return Term(function(*args), value, digits)
    return Term(function(*args, evaluate=False), value, digits, _size(*terms))


def negative(term: Term) -> Term:
    return apply(sympy.Mul, integer(-1), term)


def reciprocal(term: Term) -> Term:
    return apply(sympy.Pow, term, integer(-1))


def root(term: Term, degree: Term) -> Term:
    return apply(sympy.Pow, term, reciprocal(degree))


def truth(value: bool) -> Term:
    return Term(sympy.true if value else sympy.false, is_condition=True)


def compare(relation: Callable[..., sympy.Basic], left: Term, right: Term) -> Term:
    left, right = number(left), number(right)
    if left.expr.has(sympy.Piecewise) or right.expr.has(sympy.Piecewise):
        # SymPy multiplies such branches out, in exponential time.
        raise Refusal("a comparison cannot hold another; join them with `and` or `or`")
    expr = relation(left.expr, right.expr, evaluate=False)
    return Term(expr, size=_size(left, right), is_condition=True)


def connect(connective: type[sympy.Basic], *terms: Term) -> Term:
    """Return And, Or, Not or their like of conditions."""
    expr = connective(*map(_condition, terms), evaluate=False)
    return Term(expr, size=_size(*terms), is_condition=True)


def piecewise(*branches: tuple[Term, Term]) -> Term:
    pairs = [ExprCondPair(number(term).expr, _condition(test)) for term, test in branches]
    if pairs[0].cond is sympy.true:  # SymPy would return this branch, out of sight of the limits
        return number(branches[0][0])
    size = _size(*(term for branch in branches for term in branch))
    return Term(sympy.Piecewise(*pairs, evaluate=False), size=size)


def where(test: Term, then: Term, otherwise: Term) -> Term:
    if then.is_condition and otherwise.is_condition:
        first = connect(sympy.And, test, then)
        return connect(sympy.Or, first, connect(sympy.And, connect(sympy.Not, test), otherwise))
    return piecewise((then, test), (otherwise, truth(True)))


def series(kind: type[sympy.Expr], body: Term, index: Term, first: Term, last: Term) -> Term:
    """Return a finite Sum or Product."""
    if not (index.expr.is_Symbol and first.expr.is_Integer and last.expr.is_Integer):
        raise Refusal("the range must be a name and two whole numbers, as in Sum(x^k, (k, 0, 5))")
    body = number(body)
    size = _size(replace(body, size=body.size * (abs(int(last.expr - first.expr)) + 1)))
    # The constructor multiplies out a body's branches; a range like this one needs none of it.
    expr = sympy.Expr.__new__(kind, body.expr, sympy.Tuple(index.expr, first.expr, last.expr))
    expr.is_commutative = True
    return Term(expr, size=size)


def _condition(term: Term) -> sympy.Basic:
    if not term.is_condition:
        raise Refusal("this needs a condition, such as x > 0, where it has a number")
    return term.expr


def _size(*terms: Term) -> int:
    size = 1 + sum(term.size for term in terms)
    if size > MAX_SIZE:
        raise Refusal(f"written out, this has more than the limit of {MAX_SIZE:,} operations")
    return size


def _value(function: Callable[..., sympy.Expr], values: list[sympy.Expr]) -> sympy.Expr:
    try:
        value = _formula(function, values).evalf(_PRECISION)
        rounded = complex(value)
    except Exception:  # SymPy and mpmath have no one error for a value outside a domain
        rounded = complex("nan")
    if cmath.isnan(rounded):
        raise Refusal("this constant has no finite value")
    if cmath.isinf(rounded) or (rounded == 0 and not value.is_zero):
        raise Refusal(
            f"this constant is beyond the range of doubles, which end at {sys.float_info.max:.1e}"
        )
    return value


def _formula(function: Callable[..., sympy.Expr], values: list[sympy.Expr]) -> sympy.Expr:
    """Return `function(*values)` in a form that SymPy can evaluate."""
    if function is cfunctions.Cbrt and values[0].is_real:  # SymPy would take the principal root
        return sympy.real_root(values[0], 3)
    if function.__module__ == cfunctions.__name__:
        return function(*values).expand(func=True)
    if function.__module__ == polynomials.__name__:
        return function(int(values[0]), *values[1:])
    return function(*values)


def _digits(function: object, terms: tuple[Term, ...], value: sympy.Expr | None) -> float:
    if function is sympy.Pow and terms[1].value is not None:
        is_exact = not terms[1].expr.is_Float
        digits = terms[0].digits * float(abs(terms[1].value)) if is_exact else 0
    elif function is sympy.Mul or value is not None:
        digits = sum(term.digits for term in terms)
    else:
        digits = 0
    if digits > MAX_DIGITS:
        raise Refusal(
            f"this makes an exact number of more than {MAX_DIGITS:,} digits; "
            "write its numbers with a decimal point"
        )
    return digits
