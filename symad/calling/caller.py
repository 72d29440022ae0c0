"""Take any call that the design allows, and run it through the native entry point.

`Caller` is the general way, in Python. Its subclasses each offer a shortcut for later calls.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..building.built import Built
from ..building.results import EntryResult, ScatterResult
from ..codegen.runtime import large
from ..codegen.runtime.entry import install
from ..definition import Definition, is_complex
from ..errors import InputValueError, SymadError
from . import data, sparse
from .batches import run_batch
from .faults import explained, is_fault
from .kernel import Kernel, Shapes, decline
from .out import read_out
from .patterns import Pattern, PatternFinder
from .shapes import ResultShapes
from .values import COMPLEX, REAL, DataValue, Value, broadcast, read_value

_MOST_SEEN, _MOST_ELEMENTS = 64, 2**44


def make_caller(definition: Definition, built: Built) -> "Caller":
    # The entry point would miss an imaginary part for a real variable in a complex block.
    kinds = (set(map(is_complex, a.variables)) for a in definition.arguments)
    is_mixed = bool(built.graph.complex) and any(len(own) > 1 for own in kinds)
    shapes = ResultShapes(definition.arguments, built)
    is_general = is_mixed or shapes.are_measured
    if any(result.is_sparse for result in built.results):
        return (SparseCaller if is_general else QuickSparseCaller)(definition, built, shapes)
    has_data = any(argument.array is not None for argument in definition.arguments)
    has_data |= any(isinstance(result, ScatterResult) for result in built.results)
    kind = Caller if is_general else DataCaller if has_data else NativeCaller
    return kind(definition, built, shapes)


def _like(arrays: Sequence[Any]) -> tuple:
    """Return what an entry requires of data arrays."""
    return tuple([type(a) is np.ndarray and (a.dtype.char, a.shape, a.strides) for a in arrays])


def _too_large(shapes: Shapes) -> Exception:
    return InputValueError(
        f"Results of shape {', '.join(map(str, shapes))}, or the arrays on the way to them, do not "
        "fit in memory. Use sparse=True, jvp or vjp, smaller batches or shorter limits."
    )


def _attempt(entry: Callable, args: Sequence[Any]) -> Any:
    """Call an entry. After a fault it declines, so that the general way can say where that is."""
    try:
        return entry(*args)
    except SymadError:
        return NotImplemented


class _Binding(NamedTuple):
    """For data arrays of one type, shape and stride: an entry that returns a tuple or declines."""

    entry: Callable
    shapes: Shapes  # of the results


class Caller(Kernel):
    def __init__(self, definition: Definition, built: Built, shapes: ResultShapes) -> None:
        super().__init__(definition.arguments, built)
        self.is_tuple, self.results, self.shapes = definition.is_tuple, built.results, shapes
        self.lengths = data.Lengths([self.arguments[k] for k in self.data_ports])
        self._bindings: dict[tuple, _Binding] = {}

    def _entry(
        self,
        arrays: Sequence[np.ndarray],
        shapes: Shapes,
        fallback: Callable,
        container: type | None,
    ) -> Callable:
        pairs = zip(shapes, self.results, strict=True)
        sized = [shape for shape, result in pairs if not isinstance(result, EntryResult)]
        if any(math.prod(filter(None, shape)) > _MOST_ELEMENTS for shape in sized):
            raise _too_large(shapes)
        return self.executable(arrays).entry(fallback, container, arrays, sized)

    def _shapes(self, values: list[Value], batch: tuple[int, ...]) -> Shapes:
        self.lengths.resolve(tuple([values[port].shape for port in self.data_ports]))
        return self.shapes.of(values, batch)

    def _binding(self, values: list[Value], arrays: list[np.ndarray], batch: tuple) -> _Binding:
        key = _like(arrays)
        binding = self._bindings.get(key)
        shapes = self._shapes(values, batch) if self.shapes.are_measured or not binding else None
        if binding is None or (shapes and shapes != binding.shapes):
            if len(self._bindings) > _MOST_SEEN:
                self._bindings.clear()
            binding = _Binding(self._entry(arrays, shapes, decline, tuple), shapes)  # type: ignore[arg-type]
            self._bindings[key] = binding
        return binding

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
        results = self._explaining(*self.read(args), out)
        return tuple(results) if self.is_tuple else results[0]

    def _explaining(
        self, values: list[Value], arrays: list[np.ndarray], batch: tuple[int, ...], out: Any
    ) -> Sequence[Any]:
        try:
            return self._run(values, arrays, batch, out)
        except SymadError as error:
            if not is_fault(error):
                raise
            entry = self._binding(values, arrays, batch).entry if batch else None
            raise explained(error, self.arguments, values, batch, entry) from None

    def _run(
        self, values: list[Value], arrays: list[np.ndarray], batch: tuple[int, ...], out: Any
    ) -> Sequence[Any]:
        entry, shapes = self._binding(values, arrays, batch)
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
            raise _too_large([shape for shape, _ in kinds]) from None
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
        results = self._explaining(values, arrays, batch, out)
        if all(array is args[port] for port, array in zip(self.data_ports, arrays, strict=True)):
            shapes = self._binding(values, arrays, batch).shapes
            container = tuple if self.is_tuple else None
            owner.__call__ = self._entry(arrays, shapes, partial(self._again, general), container)
        return tuple(results) if self.is_tuple else results[0]

    def _again(self, general: Callable, /, *args: Any, **kwargs: Any) -> Any:
        is_plain = not kwargs and len(args) == len(self.arguments)
        binding = is_plain and self._bindings.get(_like([args[k] for k in self.data_ports]))
        results = _attempt(binding.entry, args) if binding else NotImplemented
        if results is NotImplemented:
            return general(*args, **kwargs)
        return results if self.is_tuple else results[0]


class _SparseBinding(NamedTuple):
    entry: Callable
    hidden: list[np.ndarray]
    templates: list[Any]  # None for a dense result
    patterns: list[Pattern]


class SparseCaller(Caller):
    """Some results become SciPy's arrays after the kernel has run."""

    def __init__(self, definition: Definition, built: Built, shapes: ResultShapes) -> None:
        super().__init__(definition, built, shapes)
        self._finders = {
            k: PatternFinder(self.arguments, built.graph, result)
            for k, result in enumerate(self.results)
            if result.is_sparse and isinstance(result, ScatterResult)
        }
        self._latest: tuple[Any, _SparseBinding] | None = None

    def _run(
        self, values: list[Value], arrays: list[np.ndarray], batch: tuple[int, ...], out: Any
    ) -> Sequence[Any]:
        if batch or out is not None:
            raise InputValueError(
                "A sparse result is for one point, and cannot fill `out`. "
                "Loop over the points, or use sparse=False."
            )
        args, shapes = [value.part() for value in values], self._shapes(values, batch)
        patterns = [finder.find(args, shapes[k]) for k, finder in self._finders.items()]
        key, latest = (_like(arrays), shapes, [*map(id, patterns)]), self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, self._bound(args, shapes, patterns)
        binding = latest[1]
        try:
            return _finished(binding, binding.entry(*args, *binding.hidden))
        except MemoryError:
            raise _too_large(shapes) from None

    def _bound(self, args: list[Any], shapes: Shapes, patterns: list[Pattern]) -> _SparseBinding:
        by_result, sized, templates = dict(zip(self._finders, patterns, strict=True)), [], []
        for k, (result, shape) in enumerate(zip(self.results, shapes, strict=True)):
            if pattern := by_result.get(k):
                sized.append(pattern.hidden[1].shape)
                templates.append(sparse.template_of(pattern.indices, pattern.starts, shape))
            elif isinstance(result, EntryResult):
                templates.append(sparse.fixed_template(result) if result.is_sparse else None)
            else:
                sized.append(shape)
                templates.append(None)
        hidden = [array for pattern in patterns for array in pattern.hidden]
        return _SparseBinding(self.entry([*args, *hidden], sized), hidden, templates, patterns)


def _finished(binding: _SparseBinding, found: Sequence[Any]) -> list[Any]:
    pairs = zip(binding.templates, found, strict=True)
    return [own if template is None else sparse.filled(template, own) for template, own in pairs]


class QuickSparseCaller(SparseCaller):
    """A call goes straight to the latest entry, which declines data arrays of other lengths."""

    def first_call(self, owner: Any, general: Callable, args: Sequence[Any], out: Any) -> Any:
        if not any(f.memory.arrays or f.memory.variables for f in self._finders.values()):
            owner.__call__ = partial(self._again, general)
        return self(args, out)

    def _again(self, general: Callable, /, *args: Any, **kwargs: Any) -> Any:
        if self._latest and not kwargs:
            binding = self._latest[1]
            if (found := _attempt(binding.entry, (*args, *binding.hidden))) is not NotImplemented:
                results = _finished(binding, found)
                return tuple(results) if self.is_tuple else results[0]
        return general(*args, **kwargs)
