"""An Integral over a DiracDelta is the derivative of one over a step that moves."""

from collections.abc import Sequence

import sympy

from ..errors import UnsupportedError
from ..trees import describe, open_args, postorder, replace
from .enclosed import symbols_in


def without_impulses(body: sympy.Expr, limit: Sequence[sympy.Expr]) -> sympy.Expr | None:
    """Return the integral of a body with no DiracDelta of its variable, or None if it has none."""
    nodes = postorder([body], lambda n: () if isinstance(n, sympy.Integral) else open_args(n))
    impulses = [n for n in nodes if isinstance(n, sympy.DiracDelta) and limit[0] in symbols_in([n])]
    if not impulses:
        return None
    weights = {impulse: sympy.Dummy() for impulse in impulses}
    weighted, shift = body.xreplace(weights), sympy.Dummy()
    total = sympy.Integral(replace(weighted, dict.fromkeys(weights.values(), sympy.S.Zero)), limit)
    for impulse, weight in weights.items():
        if (factor := weighted.diff(weight)).has(*weights.values()):
            raise UnsupportedError(
                f"An integrand must be linear in {describe(impulse)}, with no other DiracDelta as "
                "its factor."
            )
        argument, order = (*impulse.args, 0)[:2]
        # The step goes down again, or its integral over an infinite range could diverge.
        window = sympy.Heaviside(argument + shift) * sympy.Heaviside(1 - argument)
        step = sympy.Integral(factor * window, limit)
        total += sympy.Subs(sympy.Derivative(step, (shift, order + 1)), shift, 0)
    return total
