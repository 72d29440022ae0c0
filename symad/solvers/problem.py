"""Put a Function in the form that SciPy calls: one vector of unknowns, real or packed as real.

That is done by composition, in the graph, so it costs nothing for each call.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import sympy

from ..caching import cached_property
from ..calling.values import numeric, refuse_complex
from ..calls import Call
from ..composition import value_of
from ..definition import Argument, Model, Output, is_complex
from ..errors import InputValueError, UnsupportedError
from ..function import Function, join
from ..trees import first_few
from .inputs import converted, kept

# What SciPy wants back: the result as it is, or as a vector.
Form = Literal["scalar", "vector"]


class Problem:
    """`function` is `f` with its arguments from `first` to `stop` gathered into one vector.

    Where `is_real`, a complex unknown takes two places in it, real part first, and a complex
    result is all its real parts and then all its imaginary parts.
    """

    def __init__(self, f: Function, first: int, stop: int, form: Form, is_real: bool) -> None:
        arguments, (result,) = f.definition.arguments, f.results
        self.unknowns = arguments[first:stop]
        self.variables = [v for argument in self.unknowns for v in argument.variables]
        self.is_complex = np.array([is_complex(v) for v in self.variables], bool)
        self.is_pair = self.is_complex & is_real
        self.is_stacked = is_real and result.is_complex
        self._first = first
        is_vector = len(self.unknowns) == 1 and len(self.unknowns[0].shape) == 1
        has_form = form == "scalar" or len(result.shape) == 1
        array = next((a.array for a in self.unknowns if a.array is not None), None)
        if array is not None and (not is_vector or is_complex(array)):
            raise UnsupportedError(
                f"The data array {array} is among the unknowns. Give its value in `args`, or make "
                "it the only unknown, real and with one axis."
            )
        if is_vector and has_form and not (self.is_pair.any() or self.is_stacked):
            self.function = f
        else:
            self.function = self._gathered(f, arguments[:first], arguments[stop:], form)

    @classmethod
    def of(
        cls, f: Function, args: tuple, form: Form, *, first: int = 0, is_real: bool = True
    ) -> "Problem":
        key = first, len(f.definition.arguments) - len(args), form, is_real
        return kept(f, key, lambda: cls(f, *key))

    def _gathered(
        self, f: Function, before: Sequence[Argument], after: Sequence[Argument], form: Form
    ) -> Function:
        pairs = {
            variable: (sympy.Dummy(f"re_{variable}"), sympy.Dummy(f"im_{variable}"))
            for variable, is_pair in zip(self.variables, self.is_pair, strict=True)
            if is_pair
        }
        packed = tuple(part for v in self.variables for part in pairs.get(v, [v]))
        vector = Argument("x", (len(packed),), packed) if packed else self.unknowns[0]
        values = {v: real + sympy.I * imaginary for v, (real, imaginary) in pairs.items()}
        operands = tuple(
            tuple(values.get(v, v) for v in a.variables) if a.array is None else a.array
            for a in f.definition.arguments
        )
        entries = sympy.flatten([value_of(Call.of(f, operands))])
        if self.is_stacked:
            entries = [part(e, evaluate=False) for part in (sympy.re, sympy.im) for e in entries]
        is_scalar = form == "scalar" and len(entries) == 1
        output = Output(() if is_scalar else (len(entries),), tuple(entries))
        model = Model((*before, vector, *after), (), (output,), False)
        return Function.from_definition(model)

    def unknown_at(self, place: int) -> str:
        """Return the name of the unknown at a place in SciPy's vector."""
        if not self.variables:
            return f"{self.unknowns[0].name}[{place}]"
        return str(self.variables[np.searchsorted(np.cumsum(1 + self.is_pair), place, "right")])

    @property
    def wrt(self) -> Any:
        return self.function.args[self._first]

    @cached_property
    def gradient(self) -> Function:
        return self.function.gradient(self.wrt)

    @cached_property
    def value_and_gradient(self) -> Function:
        return join(self.function, self.gradient)

    @cached_property
    def hessian_product(self) -> Function:
        return self.gradient.jvp(self.wrt)

    def jacobian(self, sparse: bool) -> Function:
        f = self.function
        return kept(f, ("jacobian", self._first, sparse), lambda: f.jacobian(self.wrt, sparse))

    def hessian(self, sparse: bool) -> Function:
        f = self.function
        return kept(f, ("hessian", sparse), lambda: f.hessian(self.wrt, sparse))

    def weighted_hessian(self, sparse: bool) -> Function:
        """Return the Hessian of the results' sum, weighted by an argument after the unknowns."""
        f = self.function
        return kept(f, ("weighted", sparse), lambda: f.vjp(self.wrt).jacobian(self.wrt, sparse))

    def pack(self, start: Any, name: str) -> np.ndarray:
        """Return SciPy's vector, from a flat sequence or from one value for each argument."""
        pieces = start if isinstance(start, list | tuple) else [start]
        values = np.concatenate([[], *(numeric(piece, name).ravel() for piece in pieces)])
        if self.unknowns[0].array is not None:
            return converted(self.unknowns[0], values)
        if len(values) != len(self.variables):
            listed = first_few(self.variables)
            raise InputValueError(
                f"{name} has {len(values)} values, for {len(self.variables)} unknowns ({listed}). "
                "Every argument that `args` does not give a value is an unknown."
            )
        if (dropped := (values.imag != 0) & ~self.is_complex).any():
            raise refuse_complex(str(self.variables[dropped.argmax()]), "Symbol")
        if not self.is_complex.any():
            return values.real
        values = values.astype(complex)
        return values.view(float)[self._places] if self.is_pair.any() else values

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        if not self.is_pair.any():
            return packed
        values = np.zeros(len(self.variables), complex)
        values.view(float)[self._places] = packed
        return values

    @property
    def _places(self) -> np.ndarray:
        """Which doubles of a complex vector of the unknowns are in the packed one."""
        return np.column_stack([np.ones_like(self.is_pair), self.is_pair]).ravel()

    def finish(self, solution: Any) -> Any:
        solution.x = self.unpack(solution.x)
        return solution
