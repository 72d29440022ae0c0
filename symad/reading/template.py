"""The data of an opaque node: a SymPy expression in slots that stand for its operands."""

from collections.abc import Mapping
from dataclasses import dataclass

import sympy

from ..errors import UnsupportedError
from ..inputs import asking_sympy, is_variable
from ..trees import describe


@dataclass(frozen=True)
class Template:
    """It differentiates and substitutes as the expression would, without SymPy's faults in that."""

    expr: sympy.Expr

    def diff(self, slot: sympy.Symbol) -> "Template | int":
        try:
            slope = self.expr.diff(slot)
        except (TypeError, ValueError, AttributeError, NotImplementedError) as error:
            raise UnsupportedError(
                f"SymPy has no derivative of {describe(self.expr)}. Write it in other functions."
            ) from error
        return Template(slope) if slope != 0 else 0

    def subs(self, values: Mapping[sympy.Symbol, sympy.Expr], simultaneous: bool) -> sympy.Expr:
        if not isinstance(self.expr, sympy.Derivative):
            with asking_sympy("the value", self.expr):
                return self.expr.subs(values, simultaneous=simultaneous)
        # SymPy mixes up the operands of a mixed partial derivative. A slot that is differentiated
        # stays, under a Subs, unless its value is a variable that no other operand holds.
        held = [
            slot
            for slot, _ in self.expr.variable_count
            if not (
                values[slot].is_Symbol or (values[slot].is_Function and is_variable(values[slot]))
            )
            or any(values[other].has(values[slot]) for other in values if other != slot)
        ]
        with asking_sympy("the value", self.expr):
            body = self.expr.xreplace({s: value for s, value in values.items() if s not in held})
        return sympy.Subs(body, held, [values[slot] for slot in held]) if held else body
