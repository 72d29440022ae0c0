"""A stand-in for `sympy.lambdify`: its argument forms and containers, around native kernels."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from inspect import Signature
from typing import Any

from ..attributes import user_attributes
from ..calling.caller import NativeCaller
from ..calling.signature import bind, signature
from ..codegen.runtime.entry import install
from ..codegen.system.vectorcall import with_vectorcall
from ..definition import Argument
from ..errors import UnsupportedError
from ..trees import describe
from .containers import (
    Results,
    listed,
    misnested,
    nested_groups,
    refuse_labels,
    snapshot,
    unpacking,
    variables_in,
)
from .kernels import Kernels

_MODULES = {"numpy", "scipy", "scipy.special", "math"}
# Written out, any nesting costs one Python frame. None of the text put in is the user's.
_CALL = """
def call(*args, **named):
    r = entry(*args, **named)
    return {results}
"""
_NESTED_CALL = """
def call(*args, **named):
    args = bind(args, named)
    refuse_labels(args)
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
    steps = [(target, snapshot(value)) for target, value in steps if value is not None]
    return _Lambdified(listed(args), snapshot(expr), steps, has_scipy, use_imps, docstring_limit)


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


# Pickles name this class, so it keeps its module, its name and its parameters.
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
        pattern, groups = unpacking(args, items), nested_groups(args)
        results = Results(expr, variables_in(items), has_scipy)
        kernels = Kernels(items, results.leaves, steps, results.container, use_imps)
        caller, entry = kernels.real.caller, kernels.call
        if is_native := isinstance(caller, NativeCaller):
            takes_batches = not kernels.stacks.ranks
            entry = caller.usual.entry(entry, results.container, takes_batches=takes_batches)
        outer = tuple(Argument(getattr(a, "name", f"arg{k}"), ()) for k, a in enumerate(args))
        self._leaves, self._arguments = results.leaves, outer if groups else kernels.arguments
        if groups or results.needs_rebuilding:
            source = (_NESTED_CALL if groups else _CALL).format(
                pattern=pattern,
                values=", ".join(f"v{k}" for k in range(len(items))),
                results=results.source if results.needs_rebuilding else "r",
            )
            helpers = {"bind": partial(bind, outer), "misnested": partial(misnested, args)}
            helpers |= {"refuse_labels": partial(refuse_labels, groups)}
            exec(source, scope := {"entry": entry, **helpers, **results.names})
            self.__call__ = scope.pop("call")
        elif is_native:
            install(self, entry)
        else:
            self.__call__ = entry

    @property
    def __signature__(self) -> Signature:
        return signature(self._arguments, has_out=False)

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
        return _Lambdified, self._given, user_attributes(self) or None
