"""Results that are equations or inequalities. A kernel gives 1 or 0, which no solver can follow."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy
from sympy.core.relational import Relational
from sympy.logic.boolalg import Boolean

from ..calls import CallEntry
from ..constructs.arrays import Comprehension, Returned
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
        entries = (_through_steps(tree, steps_of(model)) for tree in _entries(model.outputs[0]))
        found = (
            Condition(row, _through_calls(e, steps_of), not isinstance(e, CallEntry | Returned))
            for row, e in enumerate(entries)
        )
        return [c for c in found if isinstance(c.tree, Boolean) and not c.tree.is_Symbol]

    return kept(f, ("conditions",), find)


def _entries(output: Output) -> Sequence[sympy.Basic]:
    """Return a result's entries. Those of an array are the ones that it has at each index."""
    return output.entries.inside if isinstance(output.entries, Comprehension) else output.trees


def _through_steps(tree: sympy.Basic, steps: dict) -> sympy.Basic:
    while tree.is_Symbol and tree in steps:
        tree = steps[tree]
    return tree


def _through_calls(tree: sympy.Basic, steps_of: Callable[[Model], dict]) -> sympy.Basic:
    while isinstance(tree, CallEntry | Returned):
        entry = tree.entry if isinstance(tree, Returned) else tree
        model: Definition = entry.call.definition
        if isinstance(model, Joined) and not any(part.is_tuple for part in model.parts):
            model = model.parts[entry.result]
        if not isinstance(model, Model):
            break
        entries = _entries(model.outputs[entry.result if model.is_tuple else 0])
        if isinstance(tree, Returned):  # Any of its entries will do to refuse it.
            tree = next((e for e in entries if isinstance(e, Relational | Returned)), sympy.nan)
        elif entry.entry < len(entries):
            tree = _through_steps(entries[entry.entry], steps_of(model))
        else:
            break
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
    shape, whole = model.outputs[0].shape, model.outputs[0].entries
    entries = list(_entries(model.outputs[0]))
    for row, tree, _ in found:
        assert isinstance(tree, Relational)
        first, second = tree.args if isinstance(tree, sympy.Eq) else (tree.gts, tree.lts)
        # Unevaluated, so that each side keeps the user's roundings.
        entries[row] = sympy.Add(first, sympy.Mul(-1, second, evaluate=False), evaluate=False)
    output = Output(shape, tuple(entries))
    if isinstance(whole, Comprehension):
        output = Output(shape, whole.of(whole.bound, entries, whole.outside, whole.details))
    return Function.from_definition(dataclasses.replace(model, outputs=(output,)))


def limits(g: Function, is_stacked: bool, lb: object, ub: object) -> tuple:
    """Return the bounds on `as_residuals(g)`. Those on an array are for its entry at one index."""
    found, shape = conditions(g), g.results[0].shape
    inequalities = [c.row for c in found if not isinstance(c.tree, sympy.Eq)]
    if found and isinstance(g.definition, Model):
        shape = getattr(g.definition.outputs[0].entries, "entry_shape", shape)
    rows = math.prod(shape)
    if lb is None and ub is None and len(found) == rows:
        if is_stacked and inequalities:
            raise InputValueError("Put inequalities and complex equations in separate constraints.")
        if len(inequalities) in (0, rows):
            return 0.0, np.inf if inequalities else 0.0
        upper = np.zeros(rows)
        upper[inequalities] = np.inf
        return 0.0, upper if g.results[0].entries is not None else upper.reshape(shape)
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
