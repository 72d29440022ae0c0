"""A stand-in for `sympy.lambdify`: its argument forms and containers, around native kernels."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib.util import find_spec
from inspect import Signature
from typing import Any

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean
from sympy.matrices.expressions.matexpr import MatrixElement

from .algebra.kernel_graph import KernelGraph
from .built import Built
from .calling.signature import bind, signature
from .calling.values import numeric
from .codegen.runtime.entry import install
from .codegen.runtime.vectorcall import with_vectorcall
from .composition import parts
from .definition import Argument, is_complex
from .errors import InputTypeError, InputValueError, UnsupportedError
from .function import Function
from .reading.model import expression, is_variable, read_model
from .trees import describe, postorder

_MODULES = {"numpy", "scipy", "scipy.special", "math"}
_SEQUENCES = (list, tuple, sympy.Tuple)
_MATRICES = (sympy.MatrixBase, sympy.MatrixExpr)
# What SymPy lets stand for a variable, though a Function does not: f(0), sin(x), a[i].
_PLACEHOLDERS = (sympy.Function, sympy.Derivative, sympy.Indexed, MatrixElement)
_IS_COMPLEX = {float: False, int: False, np.float64: False, complex: True, np.complex128: True}
# Written out, any nesting costs one Python frame. None of the text put in is the user's.
_CALL = """
def call(*args, **named):
    r = entry(*args, **named)
    return {results}
"""
_NESTED_CALL = """
def call(*args, **named):
    args = bind(args, named)
    try:
        {pattern} = args
    except (TypeError, ValueError) as error:
        raise misnested(error) from None
    r = entry({values})
    return {results}
"""


def lambdify(
    args: Any,
    expr: Any,
    modules: Any = None,
    printer: Any = None,
    use_imps: bool = True,
    dummify: bool = False,
    cse: bool | Callable = False,
    docstring_limit: int | None = 1000,
) -> Callable[..., Any]:
    """Return a native function of `args`, with the containers and shapes of `sympy.lambdify`.

    It is real or complex by the values passed, and always works in floating point. `modules` may
    name NumPy, SciPy or math. `dummify` and `cse=True` change nothing, since no name can clash
    and shared work is always done once.

    >>> import sympy, symad
    >>> x, y = sympy.symbols("x y")
    >>> f = symad.lambdify([x, y], [x * y, (sympy.sqrt(x),)])
    >>> f(4, 3)
    [12.0, (2.0,)]
    >>> f(-4 + 0j, 3)
    [(-12+0j), (2j,)]
    """
    if printer is not None:
        raise UnsupportedError(
            "lambdify compiles the expression and prints no code, so it takes no `printer`. "
            "Leave it out, or use sympy.lambdify."
        )
    has_scipy = "scipy" in _module_names(modules) and find_spec("scipy") is not None
    steps, expr = cse(expr) if callable(cse) else ((), expr)
    # SymPy's memory-saving form of cse also lists when to delete each value.
    steps = [(target, value) for target, value in steps if value is not None]
    return _Lambdified(_listed(args), expr, steps, has_scipy, use_imps, docstring_limit)


def _module_names(modules: Any) -> list[str]:
    given = ["numpy", "scipy"] if modules is None else modules
    names = []
    for module in given if isinstance(given, list | tuple | set) else [given]:
        name = getattr(module, "__name__", module)
        if not isinstance(name, str) or name not in _MODULES:
            what = f"replacements for {list(name)}" if isinstance(name, dict) else repr(name)
            raise UnsupportedError(
                f"lambdify cannot use {what} in `modules`: it stands in for NumPy, SciPy and math "
                "only. Use sympy.lambdify for this."
            )
        names.append(name)
    return names


def _is_group(item: Any) -> bool:
    if isinstance(item, str | sympy.Expr) and not isinstance(item, sympy.MatrixBase):
        return False
    return isinstance(item, Iterable | sympy.MatrixBase)


def _listed(args: Any) -> list:
    """Return arguments as nested lists. A string may hold several names, and a Matrix is flat."""
    if isinstance(args, set | frozenset):
        raise InputTypeError("The arguments are a set, which has no order. Pass a list.")
    found: list = []
    for item in args if _is_group(args) else [args]:
        if isinstance(item, str):
            found += [sympy.Symbol(name.strip()) for name in item.split(",") if name.strip()]
        else:
            found.append(_listed(item) if _is_group(item) else item)
    return found


def _is_nested(item: Any) -> bool:
    """Whether an argument needs unpacking: a Function takes flat lists of scalars by itself."""
    wholes = list | sympy.MatrixSymbol | sympy.IndexedBase | sympy.DeferredVector
    return isinstance(item, list) and any(isinstance(part, wholes) for part in item)


def _unpacking(group: list, items: list) -> str:
    """Return a Python pattern for a group of arguments, and add what it names to `items`."""
    names = []
    for item in group:
        if _is_nested(item):
            names.append(_unpacking(item, items))
        else:
            names.append(f"v{len(items)}")
            items.append(item)
    return f"[{', '.join(names)}]"


def _variables(items: list) -> set:
    return {part for item in items for part in (item if isinstance(item, list) else [item])}


def _misnested(args: list, error: Exception) -> InputValueError:
    return InputValueError(f"Nest the values as the arguments are, {describe(args)}: {error}.")


def _sparse(values: np.ndarray) -> Any:
    from scipy.sparse import coo_matrix

    if values.ndim > 2:
        raise InputValueError("A sparse matrix is for one point. For a batch, use a dense Matrix.")
    return coo_matrix(values)


class _Results:
    """The leaves of nested containers, and Python source that puts their values `r` back."""

    def __init__(self, expr: Any, variables: set, has_scipy: bool) -> None:
        self.leaves: list[Any] = []
        self.names: dict[str, Any] = {}
        self._variables, self._has_scipy = variables, has_scipy
        self.source = self._write(expr)

    def _name(self, value: Any) -> str:
        self.names[name := f"constant{len(self.names)}"] = value
        return name

    def _key(self, key: Any) -> str:
        """As in SymPy, a key is evaluated if it can be."""
        is_known = isinstance(key, sympy.Expr) and key.free_symbols <= self._variables
        return self._write(key) if is_known else self._name(key)

    def _write(self, item: Any) -> str:
        if isinstance(item, dict | sympy.Dict):
            pairs = (f"{self._key(key)}: {self._write(value)}" for key, value in item.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(item, _SEQUENCES):
            inside = "".join(f"{self._write(part)}, " for part in item)
            return f"[{inside}]" if isinstance(item, list) else f"({inside})"
        value = f"r[{len(self.leaves)}]"
        if isinstance(item, sympy.MatrixBase):
            self.leaves.append(item.as_immutable())
        elif isinstance(item, np.ndarray | sympy.NDimArray):
            self.leaves.append(sympy.ImmutableDenseNDimArray(item))
        else:
            self.leaves.append(item := expression(item, "An output"))
        if isinstance(item, sympy.matrices.sparse.SparseRepMatrix) and self._has_scipy:
            return f"{self._name(_sparse)}({value})"
        is_condition = isinstance(item, Boolean) and not isinstance(item, sympy.Expr)
        return f"{value} != 0" if is_condition else value


class _Kernels:
    """One Function for each mix of real and complex values that has been passed."""

    def __init__(
        self, items: list, leaves: list, steps: list, is_tuple: bool, use_imps: bool
    ) -> None:
        self.leaves, self.steps, self.is_tuple = leaves, steps, is_tuple
        nodes = postorder([*leaves, *(value for _, value in steps)], parts)
        self.items = _matched(items, nodes)
        self.variables = _variables(self.items)
        for node in nodes if use_imps else ():
            if hasattr(type(node), "_imp_") and node not in self.variables:
                raise UnsupportedError(
                    f"{node.func} is an implemented_function, whose Python code cannot be "
                    "compiled. Write it as an expression, or use sympy.lambdify."
                )
        self.columns = [
            k for k, i in enumerate(self.items) if isinstance(i, sympy.MatrixSymbol) and i.cols == 1
        ]
        self.real = self._build([False] * len(items), False)
        self.arguments = self.real.definition.arguments
        self._known: dict[tuple, Function] = {((False,) * len(items), False): self.real}

    def __call__(self, *values: Any, **named: Any) -> Any:
        values = bind(self.arguments, values, named)
        kinds: tuple = tuple(map(_IS_COMPLEX.get, map(type, values)))
        if None in kinds:
            values = tuple(map(_readable, self.items, values))
            kinds = tuple(map(_kind, self.items, values))
        is_flat = bool(self.columns) and any(np.ndim(values[k]) == 1 for k in self.columns)
        if is_flat:
            values = tuple(np.ravel(v) if k in self.columns else v for k, v in enumerate(values))
        function = self._known.get((kinds, is_flat))
        if function is None:
            function = self._known[kinds, is_flat] = self._build(kinds, is_flat)
        return function(*values)

    def _build(self, kinds: Sequence[Any], is_flat: bool) -> Function:
        """`is_flat` is for column symbols that get 1-D arrays, whose products are then 1-D too."""
        rule: dict[sympy.Basic, sympy.Basic] = {}
        items = [self._retyped(*pair, rule) for pair in zip(self.items, kinds, strict=True)]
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
            for part, given in zip(model.arguments, self.items, strict=True)
        )
        outputs = tuple(
            shaped(part, given, not isinstance(given, sympy.MatrixBase))
            for part, given in zip(model.outputs, self.leaves, strict=True)
        )
        model = dataclasses.replace(
            model, arguments=arguments, outputs=outputs, is_tuple=self.is_tuple
        )
        return Function.from_built(model, Built.from_model(KernelGraph(), model))

    def _retyped(self, item: Any, kind: Any, rule: dict) -> Any:
        """Return an argument that is real or complex as `kind` says, and note any new symbols."""
        if isinstance(item, list):
            kinds = kind if isinstance(kind, tuple) else [kind] * len(item)
            return [self._retyped(*pair, rule) for pair in zip(item, kinds, strict=True)]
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
        return rule.get(item, item)


def _matched(items: list, nodes: Sequence[sympy.Basic]) -> list:
    """Match arguments to the expression's symbols by name, as printed code would."""
    symbols = {node for node in nodes if type(node) is sympy.Symbol}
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
    if not isinstance(item, list):
        return (
            np.reshape(value.flat(), value.shape) if isinstance(value, sympy.MatrixBase) else value
        )
    if not isinstance(value, np.ndarray) and isinstance(value, Iterable | sympy.MatrixBase):
        value = list(value)
    return value[: len(item)] if isinstance(item, _Leading) else value


def _kind(item: Any, value: Any) -> bool | tuple:
    """Return whether a value is complex, or which of its entries are if only some are."""
    if isinstance(item, list) and isinstance(value, list) and len(value) == len(item):
        kinds = tuple(map(_kind, item, value))
        return kinds if len(set(kinds)) > 1 else any(kinds)
    known = _IS_COMPLEX.get(type(value))
    return (
        numeric(value, getattr(item, "name", "An argument")).dtype.kind == "c"
        if known is None
        else known
    )


@with_vectorcall
class _Lambdified:
    # As in a Function, `__call__` is a slot, so that it can hold the native entry point itself.
    __slots__ = ("__call__", "__dict__", "__weakref__")
    __call__: Callable[..., Any]

    def __init__(
        self, args: list, expr: Any, steps: list, has_scipy: bool, use_imps: bool, limit: int | None
    ) -> None:
        self._given = args, expr, steps, has_scipy, use_imps, limit
        self.__name__ = self.__qualname__ = "_lambdifygenerated"
        items: list = []
        pattern, is_nested = _unpacking(args, items), any(map(_is_nested, args))
        results = _Results(expr, _variables(items), has_scipy)
        is_tuple = results.source != "r[0]"
        kernels = _Kernels(items, results.leaves, steps, is_tuple, use_imps)
        caller = kernels.real.caller
        entry = caller.variant(())[0].entry(kernels, is_tuple) if caller.is_native else kernels
        outer = tuple(Argument(getattr(a, "name", f"arg{k}"), ()) for k, a in enumerate(args))
        self._leaves, self._arguments = results.leaves, outer if is_nested else kernels.arguments
        if not (is_tuple or is_nested):
            if caller.is_native:
                install(self, entry)
            else:
                self.__call__ = entry
            return
        source = (_NESTED_CALL if is_nested else _CALL).format(
            pattern=pattern,
            values=", ".join(f"v{k}" for k in range(len(items))),
            results=results.source if is_tuple else "r",
        )
        helpers = {"bind": partial(bind, outer), "misnested": partial(_misnested, args)}
        exec(source, scope := {"entry": entry, **helpers, **results.names})
        self.__call__ = scope.pop("call")

    @property
    def __signature__(self) -> Signature:
        return Signature(list(signature(self._arguments).parameters.values())[:-1])

    @property
    def __doc__(self) -> str:  # type: ignore[override]
        """Made on demand, as printing an expression can take longer than compiling it."""
        limit = 10**6 if self._given[-1] is None else self._given[-1]
        shown = [describe(leaf, limit) for leaf in self._leaves[:8]]
        lines = [f"func{self.__signature__}", "", "Expression:", "", *shown]
        more = ["..."] * (len(self._leaves) > 8)
        return "\n".join(["Created with symad.lambdify. Signature:", "", *lines, *more])

    def __repr__(self) -> str:
        return f"<symad.lambdify function{self.__signature__}>"

    def __reduce__(self) -> tuple:
        return _Lambdified, self._given
