"""Put a Function in the form that SciPy calls: one vector of unknowns, real or packed as real.

Where all sizes are fixed, that is done in the graph, and SciPy calls native code directly. With
arrays, whose lengths come with each call, Python hands out views of the vector.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from ..function import Function, join
from .inputs import args_pairs, kept, scipy
from .reshaping import gathered, with_real_unknowns
from .unknowns import Unknowns

# What SciPy wants back: the result as it is, or as a vector.
Form = Literal["scalar", "vector"]


class Problem:
    """One solve of `f`, whose unknowns are its arguments from `first` up to those in `args`.

    Each callable takes the arguments before `first`, SciPy's vector, any tangent or multipliers,
    and then `args`. Where `is_real`, a complex result is all its real parts and then all its
    imaginary parts. Batch axes come last.
    """

    def __init__(
        self, f: Function, args: tuple, form: Form, *, first: int = 0, is_real: bool = True
    ) -> None:
        (result,), stop = f.results, len(f.definition.arguments) - len(args)
        own = f.definition.arguments[first:stop]
        self.unknowns = unknowns = Unknowns(own, args_pairs(f, args, first), is_real)
        self.is_stacked = is_real and result.is_complex
        self.has_array_result = result.entries is None
        self._first, self._form, self._own_shape = first, form, result.shape
        is_vector = len(own) == 1 and len(own[0].shape) == 1 and not unknowns.has_pairs
        has_form = (form == "scalar" or len(result.shape) == 1) and not self.is_stacked
        self._is_native = is_vector and has_form
        self._is_gathered = not (self._is_native or unknowns.has_arrays or self.has_array_result)
        if self._is_gathered:
            key = first, stop, form == "scalar", is_real
            f, stop = kept(f, ("gathered", *key), partial(gathered, f, *key)), first + 1
            self._is_native = True
        elif unknowns.has_pairs:
            f = kept(f, ("real", first, stop), partial(with_real_unknowns, f, first, stop))
        self._f, self._stop = f, stop
        self.function = self._flattened(f, self._as_values)

    def shape_at(self, *values: Any) -> tuple:
        """Return the shape of the user's result, batch axes included."""
        if self._is_gathered:
            return self._own_shape + self._f(*values).shape[1:]
        return np.shape(self._flattened(self._f, lambda y: y)(*values))

    @property
    def value_and_gradient(self) -> Callable:
        both = self._kept(("joined",), lambda _: join(self._f, self._gradient))
        return self._flattened(both, lambda pair: (pair[0], pair[1].ravel()))

    @property
    def hessian_product(self) -> Callable:
        product = self._kept(("product",), self._gradient.jvp)
        return self._flattened(product, np.ravel, lambda v: v.reshape(self._wrt_shape))

    def jacobian(self, sparse: bool) -> Callable:
        jacobian = self._kept(("jacobian", sparse), lambda wrt: self._f.jacobian(wrt, sparse))
        return self._flattened(jacobian, self._as_sparse_rows if sparse else self._as_rows)

    def hessian(self, sparse: bool) -> Callable:
        hessian = self._kept(("hessian", sparse), lambda wrt: self._f.hessian(wrt, sparse))
        return self._flattened(hessian, self._as_square)

    def weighted_hessian(self, sparse: bool) -> Callable:
        """Return the Hessian of the results' weighted sum. `function` must be called first."""

        def cotangent(weights: np.ndarray) -> np.ndarray:
            if self.is_stacked:
                real, imaginary = np.split(weights, 2)
                weights = real + 1j * imaginary
            return weights.reshape(self._last_shape)

        second = self._kept(
            ("weighted", sparse), lambda wrt: self._f.vjp(wrt).jacobian(wrt, sparse)
        )
        return self._flattened(second, self._as_square, cotangent)

    @property
    def _gradient(self) -> Function:
        return self._kept(("gradient",), self._f.gradient)

    def _kept(self, key: tuple, derive: Callable[[Any], Function]) -> Function:
        first, stop = self._first, self._stop
        return kept(self._f, (*key, first, stop), lambda: derive(self._f.args[first:stop]))

    def _flattened(self, f: Function, finish: Callable, seed: Callable | None = None) -> Callable:
        if self._is_native:
            return f
        first, split = self._first, self.unknowns.split

        def call(*values: Any) -> Any:
            x, rest = split(np.asarray(values[first])), values[first + 1 :]
            if seed:
                rest = seed(np.asarray(rest[0])), *rest[1:]
            return finish(f(*values[:first], *x, *rest))

        return call

    @property
    def _wrt_shape(self) -> tuple[int, ...]:
        """The axes that a derivative by the unknowns adds."""
        unknowns = self.unknowns
        if unknowns.has_arrays and len(unknowns.arguments) == 1:
            return unknowns.shapes[0] + (2,) * unknowns.has_pairs
        return (unknowns.size,)

    def _as_values(self, result: Any) -> Any:
        if self._form == "scalar":
            return result
        result, rank = np.asarray(result), len(self._own_shape)
        self._last_shape = result.shape[:rank]
        return self._stacked(result.reshape(math.prod(self._last_shape), *result.shape[rank:]))

    def _as_rows(self, jacobian: np.ndarray) -> np.ndarray:
        rank = len(self._own_shape)
        rows, batch = (
            math.prod(jacobian.shape[:rank]),
            jacobian.shape[rank + len(self._wrt_shape) :],
        )
        return self._stacked(jacobian.reshape(rows, self.unknowns.size, *batch))

    def _stacked(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([rows.real, rows.imag]) if self.is_stacked else rows

    def _as_sparse_rows(self, rows: Any) -> Any:
        return scipy().sparse.vstack([rows.real, rows.imag]) if self.is_stacked else rows

    def _as_square(self, hessian: Any) -> Any:
        return hessian.reshape(self.unknowns.size, self.unknowns.size)
