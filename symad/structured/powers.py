"""All the whole powers of one number, up to some exponent, for a sum such as `c[j]*x**j`."""

from collections.abc import Sequence

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..lowering.buffers import Buffer
from ..lowering.integers import Int
from ..lowering.nodes import Lowering
from ..lowering.real import Real
from .data import ArrayOp
from .indices import MOST


class Powers(ArrayOp):
    """(x, length): x**0, x**1 and so on. Only a finished graph has it, so it has no derivative."""

    def of(self, graph: Graph, x: Edge, count: Edge) -> Edge:
        return 1, graph.node(self.name, (x, MOST.as_length(graph, count)))

    def lengths(self, graph: Graph, number: int) -> Sequence[Edge]:
        return graph.nodes[number][1][1:]

    def lower(self, lowering: Lowering, number: int) -> None:
        """Each power carries its rounding error to the next, so the errors do not add up."""
        program, (base, length) = lowering.program, lowering.graph.nodes[number][1]
        x, count = Real(program, lowering.value(base)), lowering.integer(length)
        powers = lowering.objects[number] = Buffer.allocate(program, [count])
        with program.loop(count.register, [*map(program.constant, (1.0, 0.0))]) as loop:
            high, low = (Real(program, register) for register in loop.carried)
            is_ordinary = (abs(high) < 1e308) & (abs(high) > 1e-290)
            powers.write([Int(program, loop.index)], [is_ordinary.choose(high + low, high).signed])
            product = high * x
            loop.updates = [product.signed, low.call("fma", x, high.call("fms", x, product)).signed]


POWERS = Powers("powers")
