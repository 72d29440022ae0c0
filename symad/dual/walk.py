"""The value of each kind of SymPy node."""

import functools
import math
import sys
from collections.abc import Callable, Iterable
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.logic.boolalg import BooleanAtom
from sympy.matrices.expressions.matexpr import MatrixElement

from ..calls import Call, CallEntry
from ..codegen.progress import track
from ..constructs.arrays import Array
from ..errors import InputValueError, UnsupportedError
from . import elementary, linear
from .balls import Ball, Precision, is_short
from .calculus import seed, slope
from .data import Data
from .frames import NAMES, Frame, Job, Task, as_element, as_function, name_of
from .kinks import at_one_point, undefined
from .loops import loop
from .matrices import MATRIX_FUNCTIONS
from .number import Dual, divide, layer, multiply, primal, total
from .primals import Context, Number
from .rewriting import rewritten
from .rules import whole
from .table import FUNCTIONS
from .tags import Scope

_FORMULAS = FUNCTIONS | MATRIX_FUNCTIONS | {"Tuple": lambda *items: items}
_EXACT = 2**53

Handler = Callable[[Any, Frame], Task]


class BeyondDoubles(Exception):
    """A constant is too large or too small for a double, so only mpmath can go on."""


def evaluates(kind: type) -> Callable[[Handler], Handler]:
    """Register the task that gives the value of a class of nodes, as `constructs` describes."""

    def register(handler: Handler) -> Handler:
        _HANDLERS.insert(0, (kind, _shared(handler) if issubclass(kind, Array) else handler))
        _handler.cache_clear()
        return handler

    return register


def _shared(handler: Handler) -> Handler:
    """Evaluate an array once for each value of the indices that it uses, whatever lies between."""

    def task(node: Any, frame: Frame) -> Task:
        known, key = frame.memory(node)
        if key not in known:
            known[key] = node, (yield from handler(node, frame))
        return known[key][1]

    return task


def value(node: Any, frame: Frame) -> Task:
    """Evaluate `node` once, in the outermost frame that can, so that loops share invariants."""
    frame = frame.home(node)
    if id(node) not in frame.known:
        handler = _handler(node.__class__) or _rewrite
        frame.known[id(node)] = node, (yield from handler(node, frame))
    return frame.known[id(node)][1]


def values(nodes: Iterable[Any], frame: Frame, read: Handler = value) -> Task:
    results = []
    for node in track(nodes, "evaluating on dual numbers", least=500):
        results.append((yield read(node, frame)))
    return results


def matrix(node: Any, frame: Frame) -> Task:
    """Evaluate an operand that may be a matrix symbol, whose Data is read only as needed."""
    result = yield value(node, frame)
    if not isinstance(result, Data):
        return result
    rows, columns = map(int, (yield from values(map(sympy.sympify, node.shape), frame)))
    return [[result.fetch((i, j)) for j in range(columns)] for i in range(rows)]


def scalar(node: Any, frame: Frame) -> Task:
    """Evaluate an operand that is a scalar, or a 1x1 matrix that stands for its entry."""
    result = yield from (matrix if node.is_Matrix else value)(node, frame)
    return result[0][0] if type(result) is list and list(map(len, result)) == [1] else result


def _constant(node: Any, frame: Frame) -> Task:
    yield from ()
    return _number(node, frame.job)


def _number(node: Any, job: Job) -> Number:
    if isinstance(node, BooleanAtom):
        return job.number(bool(node))
    if node is sympy.I:
        return job.number(1j)
    if not node.is_finite:
        return job.number(math.nan if node is sympy.zoo else float(node))
    if type(precision := job.context) is not Precision:
        return _nearest(node, job.context)
    x = _nearest(node, precision.context)
    if _is_double(node) and (is_short(x) or not job.nudge):
        return job.number(float(x))
    if job.nudge:  # equal constants move alike, as doubles round them alike
        x *= 1 + float(job.nudge.shares(hash(abs(x))))
    return precision.rounded(x, 0.0)


def _is_double(node: Any) -> bool:
    if not node.is_Number or math.isinf(x := float(node)):
        return False
    return x == node.p if node.is_Integer else sympy.Rational(node) == sympy.Rational(x)


def _nearest(node: Any, context: Context) -> Number:
    if context:
        return context.convert(node if node.is_Number else node.evalf(context.dps + 5))
    number = float(node)
    if math.isinf(number) or (abs(number) < sys.float_info.min and sympy.Float(number) - node != 0):
        raise BeyondDoubles
    return number


def _formula(node: Any, frame: Frame) -> Task:
    name = type(node).__name__
    if name == "elliptic_e" and len(node.args) == 2:
        return (yield from _rewrite(node, frame))
    args = []
    for arg in node.args:
        as_matrix = matrix if arg.is_Matrix else value
        args.append((yield (scalar if name in FUNCTIONS else as_matrix)(arg, frame)))
    # A list of no rows has lost its width.
    if any(type(arg) is list and not (arg and arg[0]) for arg in args):
        raise UnsupportedError(f"dual numbers cannot take the {name} of a matrix with no entries.")
    result = _FORMULAS[name](*args)
    return frame.job.number(result) if type(result) is bool else result


def _rewrite(node: Any, frame: Frame) -> Task:
    return (yield value(rewritten(node, frame.tree, _is_known), frame))


def _is_known(node: Any) -> bool:
    if isinstance(node, sympy.elliptic_e):
        return len(node.args) == 1
    return isinstance(node, ExprCondPair | sympy.core.symbol.Str) or bool(_handler(node.__class__))


def _add(node: Any, frame: Frame) -> Task:
    return total((yield from values(node.args, frame, scalar)))


def _power(node: Any, frame: Frame) -> Task:
    return _raise(*(yield from values(node.args, frame, scalar)))


def _raise(base: Number, exponent: Number) -> Number:
    if base == 1 and abs(primal(exponent)) == math.inf:  # Only a limit could tell what it is.
        return undefined(total([base, exponent]))
    half = exponent.in_doubles() if type(exponent) is Ball else exponent
    is_root = type(half) is float and half == 0.5 and exponent == 0.5
    return elementary.sqrt(base) if is_root else elementary.power(base, exponent)


def _multiply(node: Any, frame: Frame) -> Task:
    """SymPy writes x/y as x*y**-1 and x/49 as x*(1/49). True division keeps them exact."""
    above, below = [], []
    for factor in node.args:
        if factor.is_Rational and 1 < factor.q < _EXACT and abs(factor.p) < _EXACT:
            above.append(frame.job.number(factor.p))
            below.append(frame.job.number(factor.q))
        elif factor.is_Pow and factor.exp.is_Rational and factor.exp.p < 0:
            base, exponent = yield from values(factor.args, frame, scalar)
            below.append(_raise(base, -exponent))
        else:
            above.append((yield scalar(factor, frame)))
    product = functools.reduce(multiply, above) if above else frame.job.number(1)
    return functools.reduce(divide, below, product)


def _piecewise(node: Any, frame: Frame, first: int = 0) -> Task:
    for k, (branch, condition) in enumerate((pair.args for pair in node.args[first:]), first):
        if (yield value(condition, frame)) == 0:
            continue
        taken = yield matrix(branch, frame)
        if isinstance(condition, sympy.Eq) and (yield from _is_passing(condition, frame)):
            return at_one_point(taken, (yield from _piecewise(node, frame, k + 1)))
        before = node.args[k - 1]
        is_left = k > first and isinstance(before.cond, sympy.Ne)
        if is_left and (yield from _is_passing(before.cond, frame)):
            return at_one_point(taken, (yield matrix(before.expr, frame)))
        return taken
    return frame.job.number(math.nan)


def _is_passing(relation: Any, frame: Frame) -> Task:
    """Return whether an equality holds only at this point of the derivative's path."""
    return any(isinstance(side, Dual) for side in (yield from values(relation.args, frame, scalar)))


def _if_then_else(node: Any, frame: Frame) -> Task:
    condition = yield value(node.args[0], frame)
    return (yield value(node.args[1 if condition != 0 else 2], frame))


def _variable(node: Any, frame: Frame) -> Task:
    if node in frame.bindings:
        return frame.bindings[node]
    by, scope = frame.perturbed or (None, None)
    if scope and node == by:
        return seed((yield value(node, frame.parent)), scope)  # type: ignore[arg-type]
    if node in frame.tree.steps:
        return (yield value(frame.tree.steps[node], frame))
    if frame.parent is None:
        shown = node.name if isinstance(node, NAMES) else _describe_function(node)
        raise InputValueError(f"{shown} has no value. Give it one, or substitute it beforehand.")
    function = as_function(node)
    moves = function and any(
        frame.tree.uses(a, name) for a in function.args for name in frame.names
    )
    outer = yield value(node, frame.parent)
    if not (function and moves):
        return outer
    if not scope or by not in function.args:
        raise UnsupportedError(
            f"{function} is a variable, known only at one value of its argument, which a Subs, "
            "Sum or Derivative changes here. Replace it with an expression."
        )
    return layer(outer, (yield value(node.diff(by), frame.parent)), scope)


def _describe_function(node: Any) -> str:
    function: Any = as_function(node)
    return str(node) if all(arg.is_Atom for arg in function.args) else f"{function.name}(...)"


def _element(node: Any, frame: Frame) -> Task:
    outermost = frame
    while outermost.parent:
        outermost = outermost.parent
    if all(i.is_Symbol for i in node.args[1:]) and node in outermost.bindings:
        return outermost.bindings[node]  # a variable such as a[i], where i has no value
    array, *indices = yield from values(node.args, frame)
    if isinstance(array, Data):
        return array.read(indices)
    return MATRIX_FUNCTIONS["MatrixElement"](array, *indices)


def _changed(variable: Any, change: Callable[[Any], Number], frame: Frame) -> Task:
    """Return the binding under which one element of an array is changed."""
    array, *indices = yield from values(variable.args, frame)
    return {variable.args[0]: array.changed_at({array.index(indices)}, lambda _, x: change(x))}


def _subs(node: Any, frame: Frame) -> Task:
    body, variables, point = node.args
    # SymPy flattens a Subs of a Subs, so a later variable is also replaced in the earlier points.
    for variable, place in reversed(list(zip(variables, point, strict=True))):
        x = yield value(place, frame)
        if as_element(variable):
            frame = frame.child((yield _changed(variable, lambda _, x=x: x, frame)))  # type: ignore
        else:
            frame = frame.child({variable: x})
    return (yield matrix(body, frame))


def _derivative(node: Any, frame: Frame) -> Task:
    if as_function(node):
        return (yield from _variable(node, frame))
    scopes = []
    # The first variable is the innermost, which matters for d/dt (dL/dq').
    for variable, count in reversed(node.variable_count):
        order = whole((yield value(count, frame)))
        is_scalar = isinstance(variable, sympy.Symbol) or name_of(variable) is not variable
        if order is None or order < 0 or not (is_scalar or as_function(variable)):
            raise UnsupportedError(
                f"dual numbers cannot take the Derivative by {variable} of order {count}. "
                "Use scalar variables and whole orders."
            )
        for _ in range(order):
            scopes.append(scope := Scope())
            if as_element(variable):
                perturb = functools.partial(seed, scope=scope)
                frame = frame.child((yield _changed(variable, perturb, frame)))
            else:
                frame = frame.child({})
                frame.names, frame.perturbed = (name_of(variable),), (variable, scope)
    result = yield matrix(node.expr, frame)
    for scope in reversed(scopes):
        take = functools.partial(slope, scope=scope)
        result = linear.entrywise(take, result) if isinstance(result, list) else take(result)
    return result


def _explicit_matrix(node: Any, frame: Frame) -> Task:
    rows: list[list[Any]] = []
    for row in node.tolist():
        rows.append([])
        for entry in row:  # in a BlockMatrix, these are matrices
            rows[-1].append((yield (matrix if entry.is_Matrix else value)(entry, frame)))
    return rows


def _call_result(node: CallEntry, frame: Frame) -> Task:
    results = yield value(node.call, frame)
    return results[node.result].entries.get(node.entry, frame.job.number(0))


def _call(node: Call, frame: Frame) -> Task:
    operands = []
    for operand in node.operands:
        operands.append((yield (values if isinstance(operand, tuple) else value)(operand, frame)))
    return (yield frame.job.call(node.definition, operands, frame))


_HANDLERS: list[tuple[Any, Handler]] = [
    ((*NAMES, AppliedUndef), _variable),
    ((sympy.Number, sympy.NumberSymbol, BooleanAtom, type(sympy.I), type(sympy.zoo)), _constant),
    ((sympy.Indexed, MatrixElement), _element),
    (sympy.Add, _add),
    (sympy.Mul, _multiply),
    (sympy.Pow, _power),
    (sympy.Piecewise, _piecewise),
    (sympy.ITE, _if_then_else),
    ((sympy.Sum, sympy.Product), lambda node, frame: loop(node, frame, scalar)),
    (sympy.Subs, _subs),
    (sympy.Derivative, _derivative),
    (sympy.MatrixBase, _explicit_matrix),
    (CallEntry, _call_result),
    (Call, _call),
]


@functools.lru_cache(maxsize=1024)
def _handler(cls: type) -> Handler | None:
    # A user's class may share its name with one of SymPy's.
    is_sympys = (cls.__module__ or "").startswith(("sympy.", "symad.")) and not issubclass(
        cls, AppliedUndef
    )
    if is_sympys and cls.__name__ in _FORMULAS and cls not in (sympy.Pow, MatrixElement):
        return _formula
    return next((handler for kinds, handler in _HANDLERS if issubclass(cls, kinds)), None)
