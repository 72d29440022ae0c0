"""pydiffsol, which compiles its own language with LLVM: Tsit45, or BDF for a stiff model."""

from functools import cache

import numpy as np
import pydiffsol
import sympy as sp
from sympy.printing.str import StrPrinter

from benchmarks.harness.trial import Trial
from benchmarks.models.odes import Model
from benchmarks.peers.odes import loss_from

_MOST_DENSE = 50  # states


class _Printer(StrPrinter):
    def _print_Pow(self, power: sp.Pow, rational: bool = False) -> str:
        base = self._print(power.base)
        if power.exp.is_Integer:
            product = "(" + "*".join([f"({base})"] * abs(power.exp)) + ")"
            return product if power.exp > 0 else f"(1/{product})"
        return f"pow({base}, {self._print(power.exp)})"

    def _print_Float(self, number: sp.Float) -> str:
        return np.format_float_positional(float(number), trim="0")


@cache
def _compiled(code: str, is_sparse: bool, is_stiff: bool) -> pydiffsol.Ode:
    """One compilation serves every tolerance."""
    matrix = pydiffsol.faer_sparse if is_sparse else pydiffsol.nalgebra_dense
    method = pydiffsol.bdf if is_stiff else pydiffsol.tsit45
    return pydiffsol.Ode(code, matrix_type=matrix, ode_solver=method)


def _solver(model: Model, rtol: float) -> pydiffsol.Ode:
    names = {s: sp.Symbol(f"v{k}") for k, s in enumerate([*model.params, *model.states])}
    rates, start = (
        [_Printer().doprint(e.xreplace(names)) for e in own] for own in (model.rates, model.start)
    )
    inputs = ", ".join(f"{names[param]} = 1" for param in model.params)
    states = ", ".join(f"{names[s]} = {own}" for s, own in zip(model.states, start, strict=True))
    code = f"in_i {{ {inputs} }}\nu_i {{ {states} }}\nF_i {{ {', '.join(rates)} }}"
    solver = _compiled(code, len(start) > _MOST_DENSE, model.is_stiff)
    solver.rtol, solver.atol = solver.sens_rtol, solver.sens_atol = rtol, rtol / 100
    return solver


def fit(model: Model, rtol: float) -> Trial:
    solver = _solver(model, rtol)

    def call() -> tuple:
        found = solver.solve_fwd_sens(model.point, model.times)
        return loss_from(model, found.ys.T, np.transpose(found.sens))

    return Trial(call)


def ensemble(model: Model, rtol: float) -> Trial:
    solver, points = _solver(model, rtol), np.ascontiguousarray(model.point.T)
    return Trial(lambda: np.hstack([solver.solve_dense(p, model.times).ys for p in points]))
