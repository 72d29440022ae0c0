"""Take any call that the design allows, and run it through the native entry point."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..built import Built
from ..codegen.executable import Executable
from ..codegen.program import Port
from ..codegen.runtime import large
from ..collector import collector_paused
from ..definition import MOST_ENTRIES, Definition, is_complex
from ..errors import InputTypeError, InputValueError, OutOfRangeError, UnsupportedError
from ..lowering.program import Lowered, lower
from . import data, sparse
from .batches import run_batch
from .values import COMPLEX, REAL, Value, broadcast, read_value

_MOST_SEEN = 64


def _has_batch(value: Any, port: Port) -> bool:
    return getattr(value, "ndim", 0) > len(port.shape)


def _decline(*args: Any, **kwargs: Any) -> Any:
    return NotImplemented


def _fault(faults: Sequence[Any], number: int) -> Exception:
    if faults[number] is None:
        return InputValueError("A limit of a Sum or Product is not a whole number below 2**52.")
    return OutOfRangeError(
        f"An index of {faults[number]} is out of range: it is negative, past the end, or not a "
        "whole number. Indices start at 0, and a Sum includes its upper limit, so use n - 1."
    )


class Caller:
    def __init__(self, definition: Definition, built: Built) -> None:
        self.arguments, self.is_tuple = definition.arguments, definition.is_tuple
        self.results = built.results
        self.lowered: Lowered = lower(self.arguments, built)
        self.data_ports = [k for k, a in enumerate(self.arguments) if a.array is not None]
        self.lengths = data.Lengths(
            [self.arguments[k] for k in self.data_ports], [r.shape for r in self.results]
        )
        self.is_scattered = any(result.scatters is not None for result in self.results)
        self.is_sparse = any(result.is_sparse for result in self.results)
        # The entry point would miss an imaginary part for a real variable in a complex block.
        self.is_mixed = any(
            port.is_complex and not all(map(is_complex, argument.variables))
            for port, argument in zip(self.lowered.program.arguments, self.arguments, strict=False)
        )
        # By the layouts of the data arrays: the executable, and an entry that returns a tuple.
        self._variants: dict[tuple, tuple[Executable, Callable]] = {}
        # By the types, shapes and strides of data arrays: the entry, and the results' shapes.
        self._seen: dict[tuple, tuple[Callable, Sequence[tuple[int, ...]]]] = {}
        self._capacity = 1024

    @property
    def is_native(self) -> bool:
        """Whether the entry point can be called with nothing in Python before or after it."""
        return not (self.data_ports or self.is_sparse or self.is_mixed)

    @cached_property
    def usual_layouts(self) -> tuple:
        return tuple(
            data.layout(np.empty([2] * len(a.shape), COMPLEX if is_complex(a.array) else REAL))
            for a in self.lengths.arrays
        )

    @cached_property
    def patterns(self) -> dict[int, sparse.Pattern]:
        fixed = ((k, r) for k, r in enumerate(self.results) if r.is_sparse and r.scatters is None)
        return {k: sparse.Pattern(result) for k, result in fixed}

    def variant(self, layouts: tuple) -> tuple[Executable, Callable]:
        known = self._variants.get(layouts)
        if known is None:
            program, faults = self.lowered
            arrays = dict(zip(self.data_ports, layouts, strict=True))
            with collector_paused():
                executable = Executable(program, arrays, partial(_fault, faults))
            known = self._variants.setdefault(
                layouts, (executable, executable.entry(_decline, tuple))
            )
        return known

    def read_arrays(self, args: Sequence[Any]) -> list[np.ndarray]:
        return [data.read_array(self.arguments[k], args[k]) for k in self.data_ports]

    def read_values(self, args: Sequence[Any]) -> tuple[list[Value], tuple[int, ...]]:
        """Return the values, in which a data array is its `id`, and the shape of the batch."""
        values = [
            read_value(argument, arg)
            if argument.array is None
            else Value((), REAL, [np.array(float(arg))], ())
            for argument, arg in zip(self.arguments, args, strict=True)
        ]
        return values, broadcast([v.batch for v in values], [a.name for a in self.arguments])

    def __call__(self, args: Sequence[Any], out: Any) -> Any:
        arrays = self.read_arrays(args)
        _, shapes = self.lengths.resolve(tuple([array.shape for array in arrays]))
        entry = self.variant(tuple(map(data.layout, arrays)))[1]
        if len(self._seen) > _MOST_SEEN:
            self._seen.clear()
        self._seen[tuple([(a.dtype, a.shape, a.strides) for a in arrays])] = entry, shapes
        args = list(args)
        for port, array in zip(self.data_ports, arrays, strict=True):
            args[port] = id(array)
        results = self._general(entry, args, arrays, shapes, out)
        return tuple(results) if self.is_tuple else results[0]

    def again(self, fallback: Callable, /, *args: Any, **kwargs: Any) -> Any:
        """Take a call like an earlier one straight to the kernel, and any other to `fallback`."""
        if kwargs or len(args) != len(self.arguments) or self.is_mixed:
            return fallback(*args, **kwargs)
        values, key = list(args), []
        for port in self.data_ports:
            array = args[port]
            key.append(type(array) is np.ndarray and (array.dtype, array.shape, array.strides))
            values[port] = id(array)
        entry, shapes = self._seen.get(tuple(key), (_decline, ()))
        if not (self.is_scattered or self.is_sparse):
            results = entry(*values)
        elif entry is _decline or any(map(_has_batch, values, self.lowered.program.arguments)):
            results = NotImplemented
        else:
            results = self._one_point(entry, values, shapes)
        if results is NotImplemented:
            return fallback(*args)
        return tuple(results) if self.is_tuple else results[0]

    def _one_point(
        self, entry: Callable, args: Sequence[Any], shapes: Sequence[tuple[int, ...]]
    ) -> Any:
        """Return the results as users get them, or NotImplemented if the entry declines."""
        while True:
            buffers = [
                sparse.new_list(self._capacity)
                if result.is_sparse
                else _dense(np.zeros, shape, result.is_complex)
                for result, shape in zip(self.results, shapes, strict=True)
                if result.scatters is not None
            ]
            stored = entry(*args, *map(id, buffers))
            if stored is NotImplemented:
                return stored
            overflowing = [b[0] for b in buffers if b.dtype.kind == "i" and b[0] > b[1]]
            if not overflowing:
                break
            if max(overflowing) > MOST_ENTRIES:
                raise UnsupportedError(
                    f"This sparse result has {max(overflowing):,} terms, past the limit of "
                    f"{MOST_ENTRIES:,}. Use products with a vector through jvp and vjp."
                )
            self._capacity = int(max(overflowing))
        results, sources = [], (iter(stored), iter(buffers))
        for k, result in enumerate(self.results):
            value = next(sources[result.scatters is not None])
            if result.is_sparse and result.scatters is None:
                value = self.patterns[k].fill(value)
            elif result.is_sparse:
                value = sparse.from_list(value, shapes[k], result.is_complex)
            results.append(
                _mirrored(value, result.symmetric_axes) if result.symmetric_axes else value
            )
        return results

    def _general(
        self,
        entry: Callable,
        args: Sequence[Any],
        arrays: Sequence[np.ndarray],
        shapes: Sequence[tuple[int, ...]],
        out: Any,
    ) -> Any:
        values, batch = self.read_values(args)
        if self.is_sparse and (batch or out is not None):
            raise InputValueError(
                "A sparse result is for one point, and cannot fill `out`. "
                "Loop over the points, or use sparse=False."
            )
        outs = None if out is None else self._read_out(out, shapes, batch)
        if not batch:
            results = self._one_point(entry, [value.part() for value in values], shapes)
        else:
            inputs = [*arrays, *(piece for value in values for piece in value.pieces)]
            if outs is None or any(np.may_share_memory(o, i) for o in outs for i in inputs):
                results = [
                    _dense(large.new_result, s + batch, r.is_complex)
                    for s, r in zip(shapes, self.results, strict=True)
                ]
            else:
                results = outs
            if self.is_scattered:
                for where in np.ndindex(batch):
                    point = self._one_point(entry, [v.point(batch, where) for v in values], shapes)
                    for whole, part in zip(results, point, strict=True):
                        whole[(..., *where)] = part
            else:
                run_batch(entry, values, batch, results)
        if outs is not None and outs is not results:
            for target, result in zip(outs, results, strict=True):
                target[...] = result
        return results if outs is None else outs

    def _read_out(
        self, out: Any, shapes: Sequence[tuple[int, ...]], batch: tuple[int, ...]
    ) -> list[np.ndarray]:
        outs = list(out) if isinstance(out, tuple) else [out]
        if len(outs) != len(shapes):
            raise InputValueError(
                f"`out` needs a tuple with one array for each of the {len(shapes)} results."
            )
        for k, (array, result) in enumerate(zip(outs, self.results, strict=True)):
            dtype, shape = COMPLEX if result.is_complex else REAL, shapes[k] + batch
            if not isinstance(array, np.ndarray) or hasattr(array, "mask"):
                raise InputTypeError(
                    f"`out` must be a plain NumPy array, not a {type(array).__name__}."
                )
            if array.dtype.newbyteorder("=") != dtype:
                raise InputTypeError(f"`out` must have dtype {dtype}, not {array.dtype}.")
            if array.shape != shape:
                raise InputValueError(f"`out` must have shape {shape}, not {array.shape}.")
            if not array.flags.writeable:
                raise InputValueError("`out` is read-only. Pass a copy of it.")
            repeats = array.size and any(
                n > 1 and not s for n, s in zip(shape, array.strides, strict=True)
            )
            if repeats or any(np.shares_memory(array, other) for other in outs[:k]):
                raise InputValueError(
                    "The entries of `out` overlap one another. Use separate memory."
                )
        return outs


def _dense(make: Callable[..., np.ndarray], shape: tuple[int, ...], is_complex: bool) -> np.ndarray:
    try:
        return make(shape, COMPLEX if is_complex else REAL)
    except (MemoryError, ValueError):
        raise InputValueError(
            f"A result of shape {shape} does not fit in memory. Use sparse=True, jvp or vjp, "
            "or smaller batches."
        ) from None


def _mirrored(hessian: Any, axes: int) -> Any:
    """Make a Hessian exactly symmetric, where its halves were summed in different orders."""
    if not isinstance(hessian, np.ndarray):
        return ((hessian + hessian.T) / 2).tocsc()
    size = math.prod(hessian.shape[-axes // 2 :])
    square = hessian.reshape(*hessian.shape[:-axes], size, size)
    np.copyto(square, square.swapaxes(-1, -2), where=np.tri(size, dtype=bool).T)
    return hessian
