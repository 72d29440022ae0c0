"""Take any call that the design allows, and run it through the native entry point.

`Caller` is the general way, in Python. Its subclasses each offer a shortcut for later calls.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..building.built import Built
from ..building.results import EntryResult
from ..caching import cached_property
from ..codegen.executable import Executable
from ..codegen.kernels.abi import ArrayLayout
from ..codegen.machine import host
from ..codegen.runtime import large
from ..codegen.runtime.entry import install
from ..collector import without_collecting
from ..definition import Definition, is_complex
from ..errors import InputValueError, OutOfRangeError
from . import data, sparse
from .batches import run_batch
from .out import read_out
from .ports import lower
from .values import COMPLEX, REAL, DataValue, Value, broadcast, read_value

_MOST_SEEN = 64
Shapes = Sequence[tuple[int, ...]]


def make_caller(definition: Definition, built: Built) -> "Caller":
    # The entry point would miss an imaginary part for a real variable in a complex block.
    kinds = (set(map(is_complex, a.variables)) for a in definition.arguments)
    is_mixed = bool(built.graph.complex) and any(len(own) > 1 for own in kinds)
    if any(result.is_sparse for result in built.results):
        return (SparseCaller if is_mixed else QuickSparseCaller)(definition, built)
    has_data = any(argument.array is not None for argument in definition.arguments)
    return (Caller if is_mixed else DataCaller if has_data else NativeCaller)(definition, built)


def _decline(*args: Any, **kwargs: Any) -> Any:
    return NotImplemented


def _fault(faults: Sequence[Any], status: int) -> Exception:
    if (array := faults[status - 1]) is None:
        return InputValueError("A limit of a Sum or Product is not a whole number below 2**52.")
    return OutOfRangeError(
        f"An index of {array} is out of range: it is negative, past the end, or not a "
        "whole number. Indices start at 0, and a Sum includes its upper limit, so use n - 1."
    )


class _Binding(NamedTuple):
    """For data arrays of one type, shape and stride: an entry that returns a tuple or declines."""

    entry: Callable
    shapes: Shapes  # of the results


class Caller:
    def __init__(self, definition: Definition, built: Built) -> None:
        self.arguments, self.is_tuple = definition.arguments, definition.is_tuple
        self.results = built.results
        self.lowered = lower(self.arguments, built, host().width)
        self.data_ports = [k for k, a in enumerate(self.arguments) if a.array is not None]
        self.lengths = data.Lengths(
            [self.arguments[k] for k in self.data_ports], [r.shape for r in self.results]
        )
        self._executables: dict[tuple[ArrayLayout, ...], Executable] = {}
        self._bindings: dict[tuple, _Binding] = {}

    @cached_property
    def usual(self) -> Executable:
        """The executable for data arrays of doubles that are packed by rows."""
        return self.executable([
            np.empty([2] * len(a.shape), COMPLEX if is_complex(a.array) else REAL)
            for a in self.lengths.arrays
        ])  # fmt: skip

    @without_collecting
    def executable(self, arrays: Sequence[np.ndarray]) -> Executable:
        layouts = tuple(map(data.layout, arrays))
        if layouts not in self._executables:
            (program, faults), ports = (
                self.lowered,
                dict(zip(self.data_ports, layouts, strict=True)),
            )
            self._executables.setdefault(
                layouts, Executable(program, ports, partial(_fault, faults))
            )
        return self._executables[layouts]

    def _entry(
        self,
        arrays: Sequence[np.ndarray],
        shapes: Shapes,
        fallback: Callable,
        container: type | None,
    ) -> Callable:
        pairs = zip(shapes, self.results, strict=True)
        sized = [shape for shape, result in pairs if not isinstance(result, EntryResult)]
        return self.executable(arrays).entry(fallback, container, arrays, sized)

    def _binding(self, arrays: Sequence[np.ndarray]) -> _Binding:
        key = tuple([(a.dtype.char, a.shape, a.strides) for a in arrays])
        if (binding := self._bindings.get(key)) is None:
            _, shapes = self.lengths.resolve(tuple([array.shape for array in arrays]))
            if len(self._bindings) > _MOST_SEEN:
                self._bindings.clear()
            binding = _Binding(self._entry(arrays, shapes, _decline, tuple), shapes)
            self._bindings[key] = binding
        return binding

    def _seen(self, args: Sequence[Any]) -> _Binding | None:
        """Return the binding for arguments whose data arrays are like earlier ones."""
        key = []
        for port in self.data_ports:
            array = args[port]
            key.append(type(array) is np.ndarray and (array.dtype.char, array.shape, array.strides))
        return self._bindings.get(tuple(key))

    def read(self, args: Sequence[Any]) -> tuple[list[Value], list[np.ndarray], tuple[int, ...]]:
        """Return the arguments' values, the data arrays among them, and the shape of the batch."""
        values = [
            read_value(argument, arg)
            if argument.array is None
            else DataValue.of(data.read_array(argument, arg))
            for argument, arg in zip(self.arguments, args, strict=True)
        ]
        batch = broadcast([v.batch for v in values], [a.name for a in self.arguments])
        return values, [values[port].part() for port in self.data_ports], batch

    def first_call(self, owner: Any, general: Callable, args: Sequence[Any], out: Any) -> Any:
        """Run a call that no shortcut took. A subclass then sets `owner.__call__` to one.

        A shortcut passes on to `general` whatever it cannot take.
        """
        return self(args, out)

    def __call__(self, args: Sequence[Any], out: Any) -> Any:
        results = self._run(*self.read(args), out)
        return tuple(results) if self.is_tuple else results[0]

    def _run(
        self, values: list[Value], arrays: list[np.ndarray], batch: tuple[int, ...], out: Any
    ) -> Sequence[Any]:
        entry, shapes = self._binding(arrays)
        kinds = [
            (s + batch, COMPLEX if r.is_complex else REAL)
            for s, r in zip(shapes, self.results, strict=True)
        ]
        outs = None if out is None else read_out(out, kinds)
        inputs = [piece for value in values for piece in value.pieces]
        try:
            if not batch:
                results = entry(*[value.part() for value in values])
            elif outs is None or any(np.may_share_memory(o, i) for o in outs for i in inputs):
                run_batch(
                    entry, values, batch, results := [large.new_result(*kind) for kind in kinds]
                )
            else:
                run_batch(entry, values, batch, results := outs)
        except MemoryError:
            raise InputValueError(
                f"Results of shape {', '.join(str(shape) for shape, _ in kinds)} do not fit in "
                "memory. Use sparse=True, jvp or vjp, or smaller batches."
            ) from None
        if outs is not None and outs is not results:
            for target, result in zip(outs, results, strict=True):
                target[...] = result
        return results if outs is None else outs


class NativeCaller(Caller):
    """The entry point takes calls with nothing in Python before or after it."""

    def first_call(self, owner: Any, general: Callable, args: Sequence[Any], out: Any) -> Any:
        if "_entry" in vars(owner):
            return self(args, out)
        install(owner, self.usual.entry(general, tuple if self.is_tuple else None))
        return owner(*args, out=out)


class DataCaller(Caller):
    """The entry point takes calls whose data arrays are like the latest new ones."""

    def first_call(self, owner: Any, general: Callable, args: Sequence[Any], out: Any) -> Any:
        values, arrays, batch = self.read(args)
        results = self._run(values, arrays, batch, out)
        if all(array is args[port] for port, array in zip(self.data_ports, arrays, strict=True)):
            shapes, container = self._binding(arrays).shapes, tuple if self.is_tuple else None
            owner.__call__ = self._entry(arrays, shapes, partial(self._again, general), container)
        return tuple(results) if self.is_tuple else results[0]

    def _again(self, general: Callable, /, *args: Any, **kwargs: Any) -> Any:
        binding = None if kwargs or len(args) != len(self.arguments) else self._seen(args)
        results = binding.entry(*args) if binding else NotImplemented
        if results is NotImplemented:
            return general(*args, **kwargs)
        return results if self.is_tuple else results[0]


class SparseCaller(Caller):
    """Some results become SciPy's arrays after the kernel has run."""

    def __init__(self, definition: Definition, built: Built) -> None:
        super().__init__(definition, built)
        self._outputs = [sparse.output_for(result) for result in self.results]
        self._room = 1024  # for the additions of each list

    def _entry(
        self,
        arrays: Sequence[np.ndarray],
        shapes: Shapes,
        fallback: Callable,
        container: type | None,
    ) -> Callable:
        room, pairs = self._room, zip(self._outputs, shapes, strict=True)
        sized = [own for output, shape in pairs for own in output.sized(shape, room)]
        entry = self.executable(arrays).entry(
            fallback, container, arrays, sized, takes_batches=False
        )
        rooms = [np.array(room, np.int64) for o in self._outputs if isinstance(o, sparse.Listed)]
        return (lambda *args: entry(*args, *rooms)) if rooms else entry

    def _run(
        self, values: list[Value], arrays: list[np.ndarray], batch: tuple[int, ...], out: Any
    ) -> Sequence[Any]:
        if batch or out is not None:
            raise InputValueError(
                "A sparse result is for one point, and cannot fill `out`. "
                "Loop over the points, or use sparse=False."
            )
        args = [value.part() for value in values]
        while (results := self._finished(self._binding(arrays), args)) is None:
            pass
        return results

    def _finished(self, binding: _Binding, args: Sequence[Any]) -> list | None:
        """Return the results as users get them, or None if the entry declined or lacked room."""
        found = binding.entry(*args)
        if found is NotImplemented:
            return None
        rest = iter(found)
        try:
            return [
                o.finish(rest, shape)
                for o, shape in zip(self._outputs, binding.shapes, strict=True)
            ]
        except sparse.NoRoom as needed:
            self._room, self._bindings = needed.args[0], {}
            return None


class QuickSparseCaller(SparseCaller):
    def first_call(self, owner: Any, general: Callable, args: Sequence[Any], out: Any) -> Any:
        owner.__call__ = partial(self._again, general)
        return self(args, out)

    def _again(self, general: Callable, /, *args: Any, **kwargs: Any) -> Any:
        binding = None if kwargs or len(args) != len(self.arguments) else self._seen(args)
        results = self._finished(binding, args) if binding else None
        if results is None:
            return general(*args, **kwargs)
        return tuple(results) if self.is_tuple else results[0]
