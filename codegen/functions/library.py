"""Call libm's and SciPy's compiled functions by address, on scalars."""

import ctypes
import re
from collections.abc import Callable
from functools import cache

from ..ir import DOUBLE, Value
from ..system import address_of, capsule_address

# The System V and AArch64 conventions pass and return a complex number as they do two doubles.
_PAIR = "{double, double}"
_C_TYPES = {
    "double": "d",
    "double *": "D",
    "__pyx_t_double_complex": "z",
    "__pyx_t_double_complex *": "Z",
    "long": "n",
    "Py_ssize_t": "n",
}


def lanewise(scalar: Callable[..., Value]) -> Callable[..., Value]:
    """Turn a function of scalars into one of any width."""
    return lambda *operands: operands[0].builder.each_lane(scalar, *operands)


def libm(name: str, *operands: Value) -> Value:
    """Apply libm's function `name` to one lane after another."""
    builder = operands[0].builder
    address = address_of(name)
    return builder.each_lane(lambda *x: builder.external(name, address, DOUBLE, *x), *operands)


@cache
def _scipy_variant(name: str, parameters: str) -> tuple[int, bool]:
    """Return the address of a function, and whether it takes Cython's `skip_dispatch` flag."""
    from scipy.special import cython_special

    signature_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    for key, capsule in cython_special.__pyx_capi__.items():
        if re.sub(r"^__pyx_fuse_[\d_]+", "", key) != name:
            continue
        signature = signature_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
        types = signature.decode().partition("(")[2].rstrip(")").split(", ")
        has_flag = types[-1].endswith("skip_dispatch")
        if "".join(_C_TYPES.get(x, "?") for x in types[: len(types) - has_flag]) == parameters:
            return capsule_address(capsule, signature), has_flag
    raise ImportError(f"this version of SciPy has no compiled {name} of type {parameters!r}")


def scipy_results(name: str, parameters: str, *operands: Value) -> list[Value]:
    """Call a function of `scipy.special.cython_special` on scalars, and return all it gives.

    `parameters` picks the variant, with a letter for each: `d` is a double, `n` an integer, `z` a
    complex number, and `D` and `Z` point to results. A complex number is two operands or results.
    """
    builder = operands[0].builder
    address, has_flag = _scipy_variant(name, parameters)
    label = f"scipy.{name}.{parameters}"
    if has_flag:
        kind = _PAIR if "z" in parameters else DOUBLE
        result = builder.external(label, address, kind, *operands, builder.value(0, "i32"))
        if kind == DOUBLE:
            return [result]
        return [result.member(i, DOUBLE) for i in range(2)]
    size = 2 if "Z" in parameters else 1
    count = size * sum(map(str.isupper, parameters))
    memory = builder.allocate(count)
    builder.external(label, address, "void", *operands, *map(memory.at, range(0, count, size)))
    return [memory.at(i).load(DOUBLE) for i in range(count)]


def scipy(name: str, *operands: Value) -> Value:
    """Apply SciPy's real function `name` to one lane after another."""
    parameters = "".join("d" if x.kind == DOUBLE else "n" for x in operands)
    builder = operands[0].builder
    return builder.each_lane(lambda *x: scipy_results(name, parameters, *x)[0], *operands)
