"""`symad.implicit`: the solution of equations, which the kernel finds."""

from collections.abc import Sequence
from typing import Any

import sympy
from sympy.core.relational import Relational

from ..definition import Shape, is_complex
from ..errors import InputTypeError, InputValueError
from ..inputs import SEQUENCES, flatten
from ..trees import describe, first_few
from .arrays import Array, Write, nested
from .enclosed import binding, expressions, symbols_in
from .recurrences import one_for_each


class Roots(Array):
    """Bound: the unknowns. Inside: the residuals. Details: how many there are, unless it is one.

    Outside: a start for each unknown. One unknown may have a bracket after its start, or instead.
    """

    unknowns = property(lambda self: self.bound)
    residuals = property(lambda self: self.inside)

    @property
    def bracket(self) -> Sequence[sympy.Expr]:
        return self.outside[-2:] if len(self.outside) > len(self.bound) else ()

    @property
    def starts(self) -> Sequence[sympy.Expr]:
        return self.outside[: len(self.outside) - len(self.bracket)]

    @property
    def shape(self) -> Shape:
        return tuple(map(int, self.details))

    def written(self, write: Write) -> tuple[str, Sequence[str]]:
        parts = (own for own in (self.residuals, self.unknowns, self.starts) if own)
        bracket = [f"bracket={write(tuple(self.bracket))}"] if self.bracket else []
        return "implicit", [*(write(nested(own, self.details)) for own in parts), *bracket]


def _residuals(equations: Any) -> list[sympy.Basic]:
    if isinstance(equations, SEQUENCES):
        return [residual for equation in equations for residual in _residuals(equation)]
    if isinstance(equations, sympy.Equality):
        if equations.lhs.is_Matrix or equations.rhs.is_Matrix:
            return _residuals(equations.lhs - equations.rhs)
        return [equations.lhs - equations.rhs]
    if isinstance(equations, bool | sympy.logic.boolalg.BooleanAtom):
        raise InputTypeError(
            f"An equation of implicit is just {equations}. Write `Eq(a, b)` or `a - b`, not "
            "`a == b`. SymPy also decides an Eq at once if the symbols' assumptions settle it."
        )
    entries = expressions(equations, "An equation of implicit")[1]
    for entry in entries:
        if not isinstance(entry, sympy.Expr) or isinstance(entry, Relational):
            raise InputTypeError(
                f"An equation of implicit is an Eq, or an expression that equals zero, "
                f"not {describe(entry)}."
            )
    return entries


def _bracket(bracket: Any, unknowns: Sequence[sympy.Basic]) -> list[sympy.Basic]:
    if len(unknowns) > 1 or is_complex(unknowns[0]):
        raise InputValueError("A bracket is for one real unknown. Give a start instead.")
    ends = expressions(bracket, "The bracket of implicit")[1]
    if len(ends) != 2:
        raise InputValueError(f"A bracket is (low, high), not {describe(bracket)}.")
    return ends


def implicit(equations: Any, unknowns: Any, start: Any = None, bracket: Any = None) -> Any:
    """Return the solution of equations: an expression, or a Matrix for a list of unknowns.

    An equation is an `Eq`, or an expression that equals zero. The solution is the one near
    `start`, which is 0 by default, or for one unknown one within `bracket=(low, high)`. Where
    none is found, it is NaN.

    >>> import sympy, symad
    >>> E, M, e = sympy.symbols("E M e")
    >>> kepler = symad.Function([M, e], symad.implicit(E - e * sympy.sin(E) - M, E, M))
    >>> round(kepler(1, 0.5), 12), round(kepler.diff(M)(1, 0.5), 12)
    (1.498701133518, 1.037362021894)
    """
    shape, variables = flatten(unknowns, "The unknowns of implicit")
    residuals = _residuals(equations)
    if not variables or len(residuals) != len(variables):
        raise InputValueError(
            f"implicit needs as many equations as unknowns, and at least one, but it has "
            f"{len(residuals)} for {len(variables)}."
        )
    bound, residuals = binding(variables, residuals, "implicit")
    used = [symbols_in([residual]).intersection(bound) for residual in residuals]
    if missing := [
        v for v, b in zip(variables, bound, strict=True) if all(b not in u for u in used)
    ]:
        raise InputValueError(f"No equation of implicit has the unknown {first_few(missing)}.")
    if idle := [residual for residual, own in zip(residuals, used, strict=True) if not own]:
        raise InputValueError(f"The equation {describe(idle[0])} = 0 has none of the unknowns.")
    ends = [] if bracket is None else _bracket(bracket, variables)
    if start is None:
        starts = [] if ends else [sympy.S.Zero] * len(bound)
    else:
        starts = one_for_each(start, variables, "The start of implicit", "the list of unknowns")
    roots = Roots.of(bound, residuals, [*starts, *ends], [len(bound)] * (len(bound) > 1))
    entries = list(roots) if roots.shape else [roots.element(())]
    if not shape:
        return entries[0]
    return sympy.Matrix(entries).reshape(*shape) if len(shape) == 2 else sympy.Matrix(entries)
