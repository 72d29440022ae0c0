"""Turn a call such as `f.jacobian(wrt)` into the definition of a derivative, or refuse it."""

import math
import numbers
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import sympy

from ..calls import Outline
from ..definition import MOST_ENTRIES, Argument, Definition, Derived, Joined, Kind, is_complex
from ..errors import InputTypeError, InputValueError, UnsupportedError, require_scipy
from ..inputs import flatten, is_variable
from ..reading.data import length_symbols
from ..reading.derivatives import require_order
from ..trees import describe, postorder
from .directions import shape_of


def expand_orders(specs: Sequence[Any]) -> list[sympy.Expr]:
    """Read `x, 2, y` or `(x, 2), y` as `x, x, y`."""
    pairs: list[list] = []
    for spec in specs:
        is_pair = isinstance(spec, tuple | list | sympy.Tuple) and len(spec) == 2
        if is_pair and not is_variable(spec[1]):
            pairs.append(list(spec))
        elif pairs and len(pairs[-1]) == 1 and isinstance(spec, numbers.Real | sympy.Number):
            pairs[-1].append(spec)
        else:
            pairs.append([spec])
    variables = []
    for variable, order, *_ in ([*pair, 1] for pair in pairs):
        if not (is_variable(variable) or isinstance(variable, sympy.Indexed)):
            raise InputTypeError(
                f"diff takes single variables, not {describe(variable)}. "
                "For several at once, use the jacobian of a Function."
            )
        require_order(variable, order)
        variables += [variable] * order
    return variables


def _listed(wrt: Any) -> Iterator[Any]:
    if isinstance(wrt, list | tuple | sympy.Tuple):
        for item in wrt:
            yield from _listed(item)
    else:
        yield from flatten(wrt, "wrt")[1]


def _locate(arguments: Sequence[Argument], wrt: Sequence[Any]) -> int:
    """Return the position of the last argument that holds one of `wrt`."""
    places = {v: k for k, a in enumerate(arguments) for v in a.variables or [a.array]}
    last = -1
    for item in wrt:
        is_element = isinstance(item, sympy.Indexed) and is_variable(item) and item.base in places
        if not isinstance(item, sympy.Basic):
            raise InputTypeError(f"wrt takes the SymPy variables themselves, not {describe(item)}.")
        if isinstance(item, sympy.Indexed) and item.base in places and not is_element:
            raise InputValueError(
                f"The indices of {item} must be numbers. Differentiate by all of {item.base}."
            )
        if not is_element and item not in places:
            has_twin = any(str(variable) == str(item) for variable in places)
            raise InputValueError(
                f"Cannot differentiate by {describe(item)}, which is not an argument."
                + (
                    " Another symbol of that name is: check its assumptions."
                    if has_twin
                    else " Add it to the arguments."
                )
            )
        last = max(last, places[item.base if is_element else item])
    return last


def derivative(
    parent: Definition,
    results: Sequence[Outline],
    kind: Kind,
    wrt: Any,
    *,
    convention: Any = "hermitian",
    sparse: bool = False,
) -> Derived:
    arguments = parent.arguments
    if wrt is None:
        items = [v for argument in arguments if not argument.is_seed for v in argument.variables]
        if not items and any(argument.array is not None for argument in arguments):
            raise InputValueError(f"Every argument is a data array. Name one: f.{kind}(wrt).")
    else:
        items = list(_listed(wrt))
    last = _locate(arguments, items)
    if not isinstance(sparse, bool | np.bool_ | int):
        raise InputTypeError(
            f"sparse is True or False, not {describe(sparse)}. "
            f"Several variables go in one list: f.{kind}([x, y])."
        )
    if convention not in ("hermitian", "jax"):
        raise InputValueError(f'convention is "hermitian" or "jax", not {describe(convention)}.')
    axes = shape_of(items, {a.array: a.shape for a in arguments if a.array is not None})
    if kind in ("gradient", "vjp"):
        _require_one_result(parent, results, kind, items)
    if kind in ("jacobian", "hessian", "wirtinger"):
        for result in results:
            if sparse and kind == "hessian" and result.shape:
                raise InputValueError(
                    f"A sparse hessian needs a scalar Function, and this one has shape "
                    f"{result.shape}. Take it of a sum of the entries, or use sparse=False."
                )
            _require_size((*result.shape, *axes * (1 + (kind == "hessian"))), kind, sparse)
    seed = None
    if kind == "jvp":
        seed = _seed(arguments, "v", axes, [is_complex(item) for item in items], items)
    elif kind == "vjp":
        is_array = results[0].entries is None
        seed = _seed(arguments, "u", results[0].shape, [results[0].is_complex], None, is_array)
    if seed:
        arguments = (*arguments[: last + 1], seed, *arguments[last + 1 :])
    is_tuple = parent.is_tuple or kind == "wirtinger"
    return Derived(arguments, parent, kind, tuple(items), is_tuple, seed, convention, bool(sparse))


def _require_one_result(
    parent: Definition, results: Sequence[Outline], kind: str, wrt: list
) -> None:
    if parent.is_tuple:
        raise InputValueError(
            f"{kind} needs one result, and this Function returns a tuple. "
            f"Take the {kind} of each part, then join them."
        )
    if kind == "gradient" and results[0].shape:
        raise InputValueError(
            f"gradient needs a scalar result, and this one has shape {results[0].shape}. "
            "Use jacobian or vjp; or for a 1x1 matrix, take its element [0, 0]."
        )
    real = [item for item in wrt if not is_complex(item)]
    if kind == "gradient" and results[0].is_complex and real:
        raise InputValueError(
            f"The result is complex and {real[0]} is real, so a gradient would drop the imaginary "
            "part. Use jacobian, or take the gradient of a real quantity such as Abs(...)**2."
        )


def _require_size(shape: tuple, kind: str, sparse: bool) -> None:
    if sparse:
        require_scipy("A sparse result")
    elif isinstance(size := math.prod(shape), int) and size > MOST_ENTRIES:
        raise UnsupportedError(
            f"A dense {kind} of shape {shape} is past the limit of {MOST_ENTRIES:,} entries. "
            "Use sparse=True, or products with a vector through jvp and vjp."
        )


def _is_plain(length: sympy.Expr) -> bool:
    """Return whether a length is made of symbols and whole numbers by sums and products."""
    return all(
        node.is_Symbol
        or node.is_Integer
        or node.is_Add
        or node.is_Mul
        or (node.is_Pow and node.exp.is_positive)
        for node in postorder([length])
    )


def _seed(
    arguments: Sequence[Argument],
    stem: str,
    shape: tuple,
    kinds: list[bool],
    wrt: list | None,
    is_array: bool = False,
) -> Argument:
    """Make the argument for a tangent or cotangent, under a name that nothing else has."""
    symbols = [v for a in arguments for v in a.variables]
    symbols += sympy.Tuple(
        *(n for a in arguments if a.array is not None for n in a.shape)
    ).free_symbols
    taken = {a.name for a in arguments} | {str(symbol).split("_")[0] for symbol in symbols}
    name = next(name for k in count() if (name := stem + stem * k) not in taken)
    traits = {False: {}, True: {"complex": True}}
    if is_array or any(isinstance(item, sympy.IndexedBase) for item in wrt or ()):
        # A length that the data arrays do not give is left open, and the kernel checks it.
        lengths = {symbol for symbol, *_ in length_symbols(arguments)}
        lengths -= {variable for argument in arguments for variable in argument.variables}
        shape = tuple(
            n if isinstance(n, int) or (n.free_symbols <= lengths and _is_plain(n))
            else sympy.Dummy(f"n_{name}", integer=True)
            for n in shape
        )  # fmt: skip
        array = sympy.IndexedBase(name, shape=shape, **traits[any(kinds)])
        return Argument(name, shape, array=array, is_seed=True)
    size = math.prod(shape)
    names = [f"{name}_{k}" for k in range(size)] if shape else [name]
    kinds = kinds if wrt is not None else kinds * size
    variables = tuple(sympy.Symbol(n, **traits[kind]) for n, kind in zip(names, kinds, strict=True))
    return Argument(name, shape, variables, is_seed=True)


def joined(parts: Sequence[Definition]) -> Joined:
    def outline(arguments: Sequence[Argument]) -> list[tuple]:
        return [(a.shape, a.variables) if a.array is None else (a.array,) for a in arguments]

    first = parts[0].arguments
    for position, part in enumerate(parts):
        if part.arguments is not first and outline(part.arguments) != outline(first):
            raise InputValueError(
                f"join needs Functions of the same arguments, and number {position + 1} differs "
                "from the first. Build them from one list of arguments."
            )
    return Joined(first, tuple(parts))
