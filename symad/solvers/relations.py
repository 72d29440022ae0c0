"""Results that are equations or inequalities. A kernel gives 1 or 0, which no solver can follow."""

import dataclasses
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from ..calls import CallEntry
from ..definition import Definition, Joined, Model, Output
from ..errors import InputValueError
from ..function import Function
from ..trees import describe
from .inputs import kept, require_function

EQUATIONS: tuple[type, ...] = (sympy.Eq,)
CONSTRAINTS: tuple[type, ...] = (sympy.Eq, sympy.Ge, sympy.Gt, sympy.Le, sympy.Lt)


class Condition(NamedTuple):
    row: int
    tree: sympy.Basic
    is_own: bool  # False where it is the result of another Function, which this one calls


def conditions(f: Function) -> list[Condition]:
    require_function(f)

    def find() -> list[Condition]:
        model = f.definition
        if not isinstance(model, Model):
            return []
        steps_of = cache(lambda model: dict(model.steps))
        entries = (_through_steps(tree, steps_of(model)) for tree in model.outputs[0].trees)
        found = (
            Condition(row, _through_calls(e, steps_of), not isinstance(e, CallEntry))
            for row, e in enumerate(entries)
        )
        return [c for c in found if isinstance(c.tree, Boolean) and not c.tree.is_Symbol]

    return kept(f, ("conditions",), find)


def _through_steps(tree: sympy.Basic, steps: dict) -> sympy.Basic:
    while tree.is_Symbol and tree in steps:
        tree = steps[tree]
    return tree


def _through_calls(tree: sympy.Basic, steps_of: Callable[[Model], dict]) -> sympy.Basic:
    while isinstance(tree, CallEntry):
        model: Definition = tree.call.definition
        if isinstance(model, Joined) and not any(part.is_tuple for part in model.parts):
            model = model.parts[tree.result]
        if not isinstance(model, Model):
            break
        entries = model.outputs[tree.result if model.is_tuple else 0].entries
        if not isinstance(entries, tuple):
            break
        tree = _through_steps(entries[tree.entry], steps_of(model))
    return tree


def as_residuals(f: Function, who: str, accepted: tuple[type, ...] = ()) -> Function:
    """Return `f` with each accepted relation as a difference, and refuse any other condition.

    An equation becomes `lhs - rhs`, and an inequality its greater side less its lesser one.
    """
    found = conditions(f)
    for row, tree, is_own in found:
        if not (is_own and isinstance(tree, accepted)):
            raise InputValueError(
                f"{who} cannot use row {row}, {describe(tree)}, which is only true or false. "
                + _advice(tree, accepted)
            )
    return kept(f, ("residuals",), lambda: _differences(f.definition, found)) if found else f


def _advice(tree: sympy.Basic, accepted: tuple[type, ...]) -> str:
    if isinstance(tree, accepted):
        return "It comes from a call of another Function: write the relation in this one."
    if tree in (sympy.true, sympy.false):
        return "SymPy has settled it from the symbols' assumptions: write the difference instead."
    if accepted == CONSTRAINTS:
        return "Give each equation or inequality a row of its own."
    return (
        "Write a number: lhs - rhs, or Piecewise((1, condition), (0, True)). To restrict the "
        "unknowns, use `bounds` or the `constraints` of minimize."
    )


def _differences(model: Definition, found: list[Condition]) -> Function:
    assert isinstance(model, Model)
    entries = list(model.outputs[0].trees)
    for row, tree, _ in found:
        assert isinstance(tree, Relational)
        first, second = tree.args if isinstance(tree, sympy.Eq) else (tree.gts, tree.lts)
        # Unevaluated, so that each side keeps the user's roundings.
        entries[row] = sympy.Add(first, sympy.Mul(-1, second, evaluate=False), evaluate=False)
    model = dataclasses.replace(model, outputs=(Output(model.outputs[0].shape, tuple(entries)),))
    return Function.from_definition(model)


def limits(g: Function, rows: int, lb: object, ub: object) -> tuple:
    """Return the bounds on `as_residuals(g)`, whose vector form has this many rows."""
    found = conditions(g)
    inequalities = [c.row for c in found if not isinstance(c.tree, sympy.Eq)]
    if lb is None and ub is None and len(found) == np.prod(g.results[0].shape):
        if len(found) != rows and inequalities:
            raise InputValueError("Put inequalities and complex equations in separate constraints.")
        upper = np.zeros(rows)
        upper[inequalities] = np.inf
        return np.zeros(rows), upper
    if lb is None or ub is None:
        raise InputValueError(
            "A constraint needs both `lb` and `ub`, unless every row is an Eq or an inequality."
        )
    for bound, implied in ((lb, 0), (ub, np.inf)) if inequalities else ():
        given = np.ravel(np.asarray(bound))
        if (given[inequalities if len(given) == rows else slice(None)] != implied).any():
            raise InputValueError(
                "An inequality sets its own bounds. Leave `lb` and `ub` out, or give its row "
                "0 and inf, or bound an expression instead."
            )
    return lb, ub
