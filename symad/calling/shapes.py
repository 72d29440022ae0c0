"""Find what a call's arguments make of the results' shapes, before the kernel runs."""

import math
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import numpy as np

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..building.built import Built
from ..building.results import EntryResult
from ..caching import cached_property
from ..definition import Argument
from ..errors import InputValueError
from ..structured.data import DATA, LENGTH
from ..structured.indices import MOST
from .kernel import Kernel, Shapes
from .values import Value

_MOST_REMEMBERED = 4
T = TypeVar("T")


class Remembered(Generic[T]):
    """Something that is worked out once for given lengths, and values that some edges depend on."""

    def __init__(self, arguments: Sequence[Argument], graph: Graph, edges: Sequence[Edge]) -> None:
        nodes = [graph.nodes[number] for number in graph.reach(edges)]
        read = [graph.nodes[n] for op, args, _ in nodes if op != LENGTH.name for _, n in args]
        arrays = {data for op, _, data in read if op == DATA.name}
        variables = {data for op, _, data in nodes if op == "variable"}
        self._data_ports = [k for k, a in enumerate(arguments) if a.array is not None]
        self.arrays = [k for k in self._data_ports if arguments[k].array in arrays]
        self.variables = [
            (port, k)
            for port, argument in enumerate(arguments)
            for k, variable in enumerate(argument.variables)
            if variable in variables
        ]
        self._known: list[tuple[tuple, T]] = []

    def key(self, args: Sequence[np.ndarray]) -> tuple:
        return (
            *[args[port].shape for port in self._data_ports],
            *[args[port].flat[k] for port, k in self.variables],
            *[(args[port].dtype, args[port].tobytes()) for port in self.arrays],
        )

    def get(self, args: Sequence[np.ndarray], find: Callable[[Sequence[np.ndarray]], T]) -> T:
        key = self.key(args)
        for known, value in self._known:
            if known == key:
                return value
        self._known = [(key, value := find(args)), *self._known[: _MOST_REMEMBERED - 1]]
        return value


class ResultShapes:
    """Lengths mostly follow from those of the data. Any others are measured by a small kernel."""

    def __init__(self, arguments: Sequence[Argument], built: Built) -> None:
        self._arguments, self._graph = arguments, built.graph
        self._sizes = [result.sizes for result in built.results]
        self._edges = [edge for sizes in self._sizes for edge in sizes if edge[1]]
        ops = {self._graph.nodes[number][0] for number in self._graph.reach(self._edges)}
        self.are_measured = not ops <= {"add", "mul", MOST.name, LENGTH.name, DATA.name}

    def of(self, values: Sequence[Value], batch: tuple[int, ...]) -> Shapes:
        if self.are_measured:
            found = self._measured(values, batch)
        else:
            pairs = zip(self._arguments, values, strict=True)
            shapes = {argument.array: value.shape for argument, value in pairs}
            found = [self._counted(edge, shapes) for edge in self._edges]
        rest = iter(found)
        return [tuple(int(next(rest) if n else c) for c, n in sizes) for sizes in self._sizes]

    def _counted(self, edge: Edge, shapes: dict) -> int:
        nodes = self._graph.nodes
        op, args, data = nodes[edge[1]]
        if op == LENGTH.name:
            return int(edge[0]) * shapes[nodes[args[0][1]][2]][data]
        values = [self._counted(arg, shapes) for arg in args]
        if op == "mul":
            return int(edge[0]) * math.prod(map(pow, values, data))
        return int(edge[0]) * (sum(values) if op == "add" else max(values, default=1))

    @cached_property
    def _memory(self) -> Remembered[Sequence[float]]:
        return Remembered(self._arguments, self._graph, self._edges)

    @cached_property
    def _ruler(self) -> Kernel:
        result = EntryResult((len(self._edges),), False, dict(enumerate(self._edges)))
        return Kernel(self._arguments, Built(self._graph, [result], self._edges))

    def _measured(self, values: Sequence[Value], batch: tuple[int, ...]) -> Sequence[float]:
        for port, k in self._memory.variables if batch else ():
            if values[port].batch and np.unique(values[port].element(k)).size != 1:
                raise InputValueError(
                    f"{self._arguments[port].variables[k]} decides the length of a result, so it "
                    "must be one number for the whole batch."
                )
        is_empty = not math.prod(batch)
        args = [
            np.zeros(v.shape, v.dtype) if is_empty and v.batch
            else v.point(batch, (0,) * len(batch)) if v.batch else v.part()
            for v in values
        ]  # fmt: skip
        return self._memory.get(args, lambda args: self._ruler.entry(args)(*args)[0].tolist())
