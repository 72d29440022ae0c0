"""A derivative inside a model. Only a source graph has one: elaborating it differentiates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..algebra.structure import Group, StructuredOp
from ..definition import Definition, is_complex
from .parts import PICK, WithParts


class Parameter(StructuredOp):
    """A variable or data array that is differentiated by. Its data is a level, and what it is.

    It stands apart from whatever is put in its place, which may share variables with the rest.
    """

    is_bound = True

    def of(self, graph: Graph, level: int, variable: sympy.Basic) -> Edge:
        graph.levels.add(level)
        return 1, graph.node(self.name, (), (level, variable), is_complex(variable))

    def rebuild(self, graph: Graph, args: Sequence[Edge], data: Any) -> Edge:
        return self.of(graph, *data)

    def level(self, data: Any) -> int:
        return data[0]

    def shifted(self, data: Any, levels: int) -> Any:
        return data[0] + levels, data[1]


@dataclass(frozen=True, eq=False, repr=False)
class Request:
    """What to derive from the values of a definition's models, and which entries to give."""

    definition: Definition
    parameters: int
    # The result and the position of each part, and whether it is complex.
    parts: Sequence[tuple[int, int, bool]]


class Derivative(WithParts):
    """(*parameters, *what stands in their place, *each model's entries). Its data is a Request."""

    def of(
        self,
        graph: Graph,
        request: Request,
        parameters: Sequence[Edge],
        points: Sequence[Edge],
        values: Sequence[Edge],
    ) -> list[Edge]:
        whole = 1, graph.node(self.name, (*parameters, *points, *values), request)
        return [PICK.of(graph, whole, k) for k in range(len(request.parts))]

    def groups(self, args: Sequence[Edge], data: Request) -> Sequence[Group]:
        parameters, points, values = self.split(args, data)
        return [((), points), ([n for _, n in parameters], [*parameters, *values])]

    def split(self, args: Sequence[Edge], request: Request) -> tuple[Sequence[Edge], ...]:
        count = request.parameters
        return args[:count], args[count : 2 * count], args[2 * count :]

    def is_part_complex(self, graph: Graph, number: int, position: int) -> bool:
        return graph.nodes[number][2].parts[position][2]


PARAMETER, DERIVATIVE = Parameter("parameter"), Derivative("derivative")
