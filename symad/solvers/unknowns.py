"""Where each unknown lies in SciPy's one vector."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy

from ..calling.values import numeric, refuse_complex
from ..definition import Argument, is_complex
from ..errors import InputValueError
from ..trees import first_few

Shapes = list[tuple[int, ...]]


class Unknowns:
    """The arguments that one solve looks for, flattened in order.

    Where `is_real`, a complex number takes two places, real part first. The shapes of data arrays
    come from the start, or else from the size of the vector and the `given` arguments' values.
    """

    def __init__(
        self, arguments: Sequence[Argument], given: Sequence[tuple[Argument, Any]], is_real: bool
    ) -> None:
        self.arguments, self._given, self._is_real = arguments, given, is_real
        self.names = [name for a in arguments for name in _names(a)]
        self.has_arrays = any(a.array is not None for a in arguments)
        self.has_pairs = is_real and any(map(is_complex, self.names))
        self._slices: list[tuple[slice, tuple[int, ...], bool]] = []
        self.size = -1
        if not self.has_arrays:
            self.set_shapes([tuple(map(int, a.shape)) for a in arguments])

    def set_shapes(self, shapes: Shapes) -> None:
        self.shapes, self._slices, self.size, kinds = shapes, [], 0, []
        for argument, shape in zip(self.arguments, shapes, strict=True):
            own = np.resize(np.array([*map(is_complex, _names(argument))], bool), math.prod(shape))
            size = own.size + int(own.sum()) * self._is_real
            if size > own.size:
                shape = (size,) if argument.array is None else (*shape, 2)
            self._slices.append((slice(self.size, self.size + size), shape, bool(own.any())))
            self.size += size
            kinds.append(own)
        self._is_complex = np.concatenate(kinds)
        self._is_pair = self._is_complex & self._is_real

    def follow(self, other: "Unknowns") -> None:
        """Take the shapes of another Function's unknowns, if these are laid out alike."""
        mine, theirs = (
            [(len(a.shape), len(a.variables)) for a in own.arguments] for own in (self, other)
        )
        if self.has_arrays and mine == theirs:
            self.set_shapes(other.shapes)

    def split(self, x: np.ndarray) -> list[np.ndarray]:
        """Return a view for each argument, with a complex number as two where it is packed so."""
        if len(x) != self.size:
            self.set_shapes(self._shapes_for(len(x), "The vector of unknowns", is_packed=True))
        return [
            (x if is_kept else x.real)[at].reshape(shape) for at, shape, is_kept in self._slices
        ]

    def pack(self, start: Any, name: str) -> np.ndarray:
        """Return SciPy's vector, from a flat sequence or from one value for each argument."""
        listed = start if isinstance(start, list | tuple) else [start]
        pieces = [numeric(piece, name) for piece in listed]
        values = np.concatenate([[], *(piece.ravel() for piece in pieces)])
        if self.has_arrays:
            if len(self.arguments) == 1 and listed is start and len(pieces) > 1:
                pieces = [numeric(start, name)]  # a nested list is the array itself
            self.set_shapes(self._shapes_of(pieces, name))
        if len(values) != len(self._is_complex):
            raise InputValueError(
                f"{name} has {len(values)} values, for {len(self._is_complex)} unknowns "
                f"({first_few(self.names)}). Every argument that `args` does not give a value is "
                "an unknown."
            )
        if (dropped := (values.imag != 0) & ~self._is_complex).any():
            argument, _ = self._locate(first := int(dropped.argmax()))
            if argument.array is not None:
                raise refuse_complex(argument.name, "IndexedBase")
            raise refuse_complex(self._name(first), "Symbol")
        if not self._is_complex.any():
            return values.real
        values = values.astype(complex)
        return values.view(float)[self._places] if self.has_pairs else values

    def unpack(self, packed: np.ndarray) -> np.ndarray:
        if not self.has_pairs:
            return packed
        values = np.zeros(len(self._is_pair), complex)
        values.view(float)[self._places] = packed
        return values

    def finish(self, solution: Any) -> Any:
        """Give SciPy's result the unknowns as the user declared them."""
        solution.x = self.unpack(solution.x)
        pieces = np.split(solution.x, np.cumsum([math.prod(shape) for shape in self.shapes])[:-1])
        solution.unknowns = tuple(
            (piece if is_kept else piece.real).reshape(shape)[()]
            for piece, shape, (*_, is_kept) in zip(pieces, self.shapes, self._slices, strict=True)
        )
        return solution

    def spread(self, values: Sequence[Any], name: str) -> np.ndarray:
        """Return a vector like SciPy's, from a value for each argument that broadcasts to it."""
        parts = []
        for argument, shape, value in zip(self.arguments, self.shapes, values, strict=True):
            try:
                parts.append(np.broadcast_to(np.array(value, float), shape).ravel())
            except (TypeError, ValueError):
                raise InputValueError(
                    f"{name} for {argument.name} must be numbers that broadcast to {shape}."
                ) from None
        return np.repeat(np.concatenate(parts), 1 + self._is_pair)

    def name_at(self, place: int) -> str:
        """Return the name of the unknown at a place in SciPy's vector."""
        return self._name(int(np.searchsorted(np.cumsum(1 + self._is_pair), place, "right")))

    def _name(self, number: int) -> str:
        argument, index = self._locate(number)
        if argument.array is None:
            return str(np.fromiter(argument.variables, object).reshape(argument.shape)[index])
        return f"{argument.name}{list(map(int, index))}"

    def _locate(self, number: int) -> tuple[Argument, tuple]:
        for argument, shape in zip(self.arguments, self.shapes, strict=True):
            if number < math.prod(shape):
                return argument, np.unravel_index(number, shape)
            number -= math.prod(shape)
        raise IndexError(number)

    @property
    def _places(self) -> np.ndarray:
        """Which doubles of a complex vector of the unknowns are in the packed one."""
        return np.column_stack([np.ones_like(self._is_pair), self._is_pair]).ravel()

    def _shapes_of(self, pieces: list[np.ndarray], name: str) -> Shapes:
        pairs = list(zip(self.arguments, pieces, strict=False))
        if len(pieces) == len(self.arguments) and all(
            a.array is None or piece.ndim == len(a.shape) for a, piece in pairs
        ):
            return [tuple(map(int, a.shape)) if a.array is None else x.shape for a, x in pairs]
        return self._shapes_for(sum(piece.size for piece in pieces), name, is_packed=False)

    def _shapes_for(self, size: int, name: str, is_packed: bool) -> Shapes:
        """Return the only shapes that agree with the declared ones, and have this size in all."""
        total = sum(
            (1 + (is_packed and self._is_real and is_complex(own)))
            * (1 if a.array is None else math.prod(a.shape))
            for a in self.arguments
            for own in _names(a)
        )
        known = ((a.shape, np.shape(x)) for a, x in self._given if a.array is not None)
        equations = [sympy.S(n - m) for pair in known for n, m in zip(*pair, strict=True)]
        # The size of a start is not trusted to give a length, as `args` may have been forgotten.
        equations += [sympy.S(total - size)] * (is_packed or len(self.arguments) == 1)
        symbols = list(sympy.Tuple(*equations).free_symbols)
        roots = sympy.solve(equations, symbols, dict=True) if symbols else [{}]
        roots = [root for root in roots if sympy.S(total).subs(root) == size]
        options = ([sympy.Tuple(*a.shape).subs(root) for a in self.arguments] for root in roots)
        fits = [own for own in options if all(n.is_Integer and n > 0 for s in own for n in s)]
        if len(fits) != 1:
            declared = ", ".join(
                first_few(a.variables) or f"{a.name} of shape {a.shape}" for a in self.arguments
            )
            raise InputValueError(
                f"{name} has {size} values, which do not fit the unknowns: {declared}. Start from "
                "a list with one value for each, in its own shape. If data is among the unknowns, "
                "give its value in `args`."
            )
        return [tuple(map(int, shape)) for shape in fits[0]]


def _names(argument: Argument) -> Sequence[sympy.Basic]:
    return argument.variables if argument.array is None else [argument.array]
