"""Print `cos(x) - sin(x)`, where SymPy's own order gives `-sin(x) + cos(x)`."""

import sympy
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter


class PlusFirst(Printer):
    """Starts each sum with its first positive term."""

    def _as_ordered_terms(self, expr: sympy.Expr, order: str | None = None) -> list[sympy.Expr]:
        terms = super()._as_ordered_terms(expr, order)
        signs = [bool(term.as_coeff_Mul()[0].is_extended_negative) for term in terms]
        first = signs.index(min(signs))
        return [terms[first], *terms[:first], *terms[first + 1 :]]


class TextPrinter(PlusFirst, StrPrinter):
    def _print_MatrixBase(self, expr: sympy.MatrixBase) -> str:
        """Keep to one line, as `str` does."""
        return f"Matrix({self._print(expr.tolist())})" if len(expr) else str(expr)
