"""Choose a kernel by the values passed, and build it when it is first needed."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sympy
from sympy.matrices.expressions.matexpr import MatrixElement

from ..calling import labels
from ..calling.signature import bind
from ..calling.values import numeric
from ..calls import parts
from ..constructs.enclosed import Enclosed, symbols_in
from ..definition import is_complex
from ..errors import InputValueError, UnsupportedError
from ..function import Function
from ..inputs import is_variable
from ..reading.model import read_model
from ..trees import postorder
from .containers import variables_in
from .stacks import Stacks

_MATRICES = (sympy.MatrixBase, sympy.MatrixExpr)
# What SymPy lets stand for a variable, though a Function does not: f(0), sin(x), a[i].
_PLACEHOLDERS = (sympy.Function, sympy.Derivative, sympy.Indexed, MatrixElement)
_IS_COMPLEX = {float: False, int: False, np.float64: False, complex: True, np.complex128: True}


class Kernels:
    """One Function for each mix of real and complex values that has been passed."""

    def __init__(
        self, items: list, leaves: list, steps: list, container: type | None, use_imps: bool
    ) -> None:
        self.leaves, self.steps, self.container = leaves, steps, container
        roots = [*leaves, *(value for _, value in steps)]
        nodes = postorder(roots, parts)
        self.items = _matched(items, roots, nodes)
        self.variables = variables_in(self.items)
        for node in nodes if use_imps else ():
            if hasattr(type(node), "_imp_") and node not in self.variables:
                raise UnsupportedError(
                    f"{node.func} is an implemented_function, whose Python code cannot be "
                    "compiled. Write it as an expression, or use sympy.lambdify."
                )
        self.stacks = Stacks(self.items, leaves, steps, nodes)
        self.columns = [
            k for k, i in enumerate(self.items) if isinstance(i, sympy.MatrixSymbol) and i.cols == 1
        ]
        self._known: dict[tuple, Function] = {}
        self.real = self._function((False,) * len(items), False)
        self.arguments = self.real.definition.arguments
        # The types of plain numbers settle the choice, so a repeated call skips the rest.
        self._by_types: dict[tuple[type, ...], Function] = {}

    def call(self, /, *values: Any, **named: Any) -> Any:
        kinds: tuple
        if named or len(values) != len(self.arguments):
            values = bind(self.arguments, values, named)
        types = tuple(map(type, values))
        function = self._by_types.get(types)
        if function is None and None not in (kinds := tuple(map(_IS_COMPLEX.get, types))):
            function = self._by_types[types] = self._function(kinds, False)
        results = function(*values) if function is not None else self._general(values)
        return list(results) if self.container is list else results

    def _general(self, values: tuple) -> Any:
        values = tuple(map(_readable, self.items, values))
        if labels.has_labels(values):
            for item, value in zip(self.items, values, strict=True):
                _require_positional_labels(item, value)
            return labels.call(self.real.definition, lambda *bare: self._general(bare), values)
        self.stacks.refuse(values)
        kinds = tuple(map(_kind, self.items, values))
        is_flat = bool(self.columns) and any(np.ndim(values[k]) == 1 for k in self.columns)
        if is_flat:
            values = tuple(np.ravel(v) if k in self.columns else v for k, v in enumerate(values))
        return self._function(kinds, is_flat)(*_spread(values, kinds))

    def _function(self, kinds: tuple, is_flat: bool) -> Function:
        function = self._known.get((kinds, is_flat))
        if function is None:
            function = self._known[kinds, is_flat] = self._build(kinds, is_flat)
        return function

    def _build(self, kinds: tuple, is_flat: bool) -> Function:
        """`is_flat` is for column symbols that get 1-D arrays, whose products are then 1-D too."""
        rule: dict[sympy.Basic, sympy.Basic] = {}
        originals = _spread(self.items, kinds)
        pairs = zip(originals, _spread(kinds, kinds), strict=True)
        items = [self._retyped(item, kind, rule) for item, kind in pairs]
        leaves = tuple(_replaced(leaf, rule) for leaf in self.leaves)
        steps = [(target, _replaced(value, rule)) for target, value in self.steps]
        model = read_model(items, leaves, steps)

        def shaped(part: Any, given: Any, may_flatten: bool) -> Any:
            if not isinstance(given, _MATRICES):
                return part
            shape = tuple(int(n) for n in given.shape if n != 1 or not (is_flat and may_flatten))
            return dataclasses.replace(part, shape=shape)

        arguments = tuple(
            part if is_flat else shaped(part, given, False)
            for part, given in zip(model.arguments, originals, strict=True)
        )
        outputs = tuple(
            shaped(part, given, not isinstance(given, sympy.MatrixBase))
            for part, given in zip(model.outputs, self.leaves, strict=True)
        )
        model = dataclasses.replace(
            model, arguments=arguments, outputs=outputs, is_tuple=self.container is not None
        )
        return Function.from_definition(model)

    def _retyped(self, item: Any, kind: bool, rule: dict) -> Any:
        """Return an argument that is real or complex as `kind` says, and note any new symbols."""
        if isinstance(item, list):
            return [self._retyped(part, kind, rule) for part in item]
        traits = {"complex": True} if kind else {}
        if isinstance(item, sympy.IndexedBase):
            # A length that is passed as an argument is no longer read from the array.
            shape = None if item.shape and item.shape.free_symbols & self.variables else item.shape
            if shape != item.shape or kind != is_complex(item):
                rule[item] = sympy.IndexedBase(item.name, shape=shape, **traits)
        elif isinstance(item, sympy.MatrixSymbol):
            if kind:
                entries = [sympy.Dummy(item.name, **traits) for _ in range(item.rows * item.cols)]
                rule[item] = sympy.ImmutableMatrix(*item.shape, entries)
        elif kind != is_complex(item) if is_variable(item) else isinstance(item, _PLACEHOLDERS):
            rule[item] = sympy.Dummy(getattr(item, "name", "value"), **traits)
        # Anything else may have no hash, and is refused when the model is read.
        return rule.get(item, item) if isinstance(item, sympy.Basic) else item


def _spread(parts: Sequence, kinds: tuple) -> Sequence:
    """Give each entry of a partly complex group its own place, which a native call can read."""
    if tuple not in map(type, kinds):
        return parts
    pairs = zip(parts, kinds, strict=True)
    return [entry for part, kind in pairs for entry in (part if type(kind) is tuple else [part])]


def _matched(items: list, roots: list, nodes: Sequence[sympy.Basic]) -> list:
    """Match arguments to the expression's symbols by name, as printed code would."""
    symbols = {node for node in nodes if type(node) is sympy.Symbol}
    if bound := {s for node in nodes if isinstance(node, Enclosed) for s in node.bound}:
        symbols -= bound - symbols_in(roots)
    arrays = {node for node in nodes if isinstance(node, sympy.MatrixSymbol | sympy.IndexedBase)}
    named = {node.name: node for node in [*sympy.ordered(symbols), *arrays]}
    used = symbols - {array.args[0] for array in arrays}

    def match(item: Any) -> Any:
        if isinstance(item, list):
            return [match(part) for part in item]
        if isinstance(item, sympy.DeferredVector):
            found = (re.fullmatch(re.escape(item.name) + r"\[(\d+)\]", name) for name in named)
            return _Leading(
                item[k] for k in range(max((int(m[1]) for m in found if m), default=0) + 1)
            )
        return (
            named.get(item.name, item) if type(item) is sympy.Symbol and item not in used else item
        )

    return match(items)


class _Leading(list):
    """The entries of a DeferredVector, up to the last one used. Its value may be longer."""


def _replaced(expr: sympy.Basic, rule: dict) -> sympy.Basic:
    if not rule:
        return expr
    # A derivative is worked out first, as a new symbol would not depend on the time.
    pending = (d for d in expr.atoms(sympy.Derivative) if not (is_variable(d) or d in rule))
    expr = expr.xreplace({derivative: derivative.doit() for derivative in pending})
    # A variable such as q(t) is kept whole, whatever becomes of t.
    wholes = filter(is_variable, expr.atoms(sympy.Derivative, sympy.Function))
    return expr.xreplace({whole: whole for whole in wholes} | rule)


def _readable(item: Any, value: Any) -> Any:
    """Return a value as a Function takes it. Any iterable can be unpacked into a list."""
    if labels.is_labelled(value):
        return value
    if not isinstance(item, list):
        return (
            np.reshape(value.flat(), value.shape) if isinstance(value, sympy.MatrixBase) else value
        )
    if not hasattr(value, "__array_ufunc__") and isinstance(value, Iterable | sympy.MatrixBase):
        value = list(value)
    return value[: len(item)] if isinstance(item, _Leading) else value


def _require_positional_labels(item: Any, value: Any) -> None:
    """In SymPy's code, `a[0]` of a Series is the entry labelled 0, wherever that is."""
    if isinstance(item, sympy.IndexedBase | _Leading) and labels.is_labelled(value):
        index = value.index if value.ndim == 1 and hasattr(value, "iloc") else np.arange(0)
        if index.dtype.kind in "iuf" and not np.array_equal(index, np.arange(len(index))):
            raise InputValueError(
                "A Series with numbers for labels is subscripted, and those are not its positions. "
                "Pass `.sort_index()` to go by label, or `.to_numpy()` to go by position."
            )


def _kind(item: Any, value: Any) -> bool | tuple:
    """Return whether a value is complex, or which of its entries are if only some are."""
    if isinstance(item, list) and isinstance(value, list) and len(value) == len(item):
        kinds = tuple(map(_kind, item, value))
        return kinds if len(set(kinds)) > 1 else any(kinds)
    if type(value) in _IS_COMPLEX:
        return _IS_COMPLEX[type(value)]
    return numeric(value, getattr(item, "name", "An argument")).dtype.kind == "c"
