"""Differentiate a request, and write the answer as text."""

from collections.abc import Iterator
from itertools import product
from typing import Literal

import numpy as np
import sympy
from sympy.printing.latex import LatexPrinter

import symad
from symad.command.request import Request
from symad.errors import SymadError
from symad.forms.printing import PlusFirst, TextPrinter

Style = Literal["text", "latex", "llvm", "asm", "c"]


class _LatexPrinter(PlusFirst, LatexPrinter):
    pass


class _Printer(TextPrinter):
    """Writes constants as the parser reads them, since `E` and `I` are variables there."""

    def _print_Exp1(self, expr: sympy.Expr) -> str:
        return "exp(1)"

    def _print_ImaginaryUnit(self, expr: sympy.Expr) -> str:
        return "1j"

    def _print_Float(self, expr: sympy.Float) -> str:
        value = float(expr)
        return repr(value) if expr == sympy.Float(value) else super()._print_Float(expr)


def report(request: Request, hessian: bool, style: Style) -> Iterator[str]:
    """Yield the lines of the answer as each is ready."""
    f = symad.Function(request.variables, request.expr)
    g = f.hessian(request.wrt) if hessian else _first_derivative(f, request)
    entries = list(product(request.wrt, repeat=2 if hessian else 1))
    if style == "text" or style == "latex":
        yield from _closed_form(g, entries, style)
        if not hessian and request.is_by_complex:
            yield "(By a complex z this is the gradient: conjugate(f'(z)) where f is holomorphic.)"
    else:
        yield g.source(style)
    if request.point is None:
        return
    pairs = zip(request.variables, request.point, strict=True)
    yield "\nat " + ", ".join(f"{variable} = {value!r}" for variable, value in pairs)
    value = f(*request.point)
    yield f"f = {value!r}"
    for entry, slope in zip(entries, np.ravel(g(*request.point)).tolist(), strict=True):
        yield f"{_label(entry)} = {slope!r}"
    if not np.isfinite(value):
        yield "(f is not finite at this point, so its derivatives mean nothing here.)"
    yield f"\n{g.check(*request.point)}"


def _first_derivative(f: symad.Function, request: Request) -> symad.Function:
    try:
        return f.gradient(request.wrt)
    except SymadError:
        # A complex value has no gradient by a real variable, but it has a plain derivative.
        if request.is_by_complex:
            raise
        return f.jacobian(request.wrt)


def _closed_form(
    g: symad.Function, entries: list[tuple[sympy.Symbol, ...]], style: Style
) -> Iterator[str]:
    try:
        forms = g.expr
    except SymadError:  # too large to write out, so it prints as steps
        yield str(g)
        return
    for entry, form in zip(entries, sympy.flatten(forms.tolist()), strict=True):
        if style == "latex":
            yield f"{_latex_label(entry)} = {_LatexPrinter().doprint(form)}"
        else:
            yield f"{_label(entry)} = {_Printer().doprint(form)}"


def _label(entry: tuple[sympy.Symbol, ...]) -> str:
    return ("df/" if len(entry) == 1 else "d2f/") + "".join(f"d{by}" for by in entry)


def _latex_label(entry: tuple[sympy.Symbol, ...]) -> str:
    above = r"\partial f" if len(entry) == 1 else r"\partial^2 f"
    below = r" \, ".join(rf"\partial {sympy.latex(by)}" for by in entry)
    return rf"\frac{{{above}}}{{{below}}}"
