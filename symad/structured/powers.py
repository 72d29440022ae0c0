"""All the whole powers of one number, up to some exponent, for a sum such as `c[j]*x**j`."""

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra.edges import Edge
from ..algebra.graph import Graph
from ..lowering.buffers import Buffer
from ..lowering.integers import Int
from ..lowering.nodes import Lowering
from ..lowering.real import Real
from .data import ArrayOp
from .indices import MOST

_RUN = 1024


class _Table(NamedTuple):
    """A power is one of the first few times one of a multiple of those, which bounds the memory."""

    low: Buffer
    high: Buffer
    lengths: Sequence[Int]

    def load(self, position: Sequence[Int], is_safe: bool = False) -> list[int]:
        runs = position[0].at_least(0) // _RUN
        factors = (
            self.low.load([position[0] - runs * _RUN], is_safe),
            self.high.load([runs], is_safe),
        )
        return [runs.program.emit("mul", *factors[0], *factors[1])]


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
        low, high = count.at_most(_RUN), count.pieces(_RUN).at_least(1)
        table = _Table(Buffer.allocate(program, [low]), Buffer.allocate(program, [high]), [count])
        with program.loop(low.register, [*map(program.constant, (1.0, 0.0))]) as loop:
            power, error = (Real(program, register) for register in loop.carried)
            is_ordinary = (abs(power) < 1e308) & (abs(power) > 1e-290)
            table.low.write(
                [Int(program, loop.index)], [is_ordinary.choose(power + error, power).signed]
            )
            product = power * x
            loop.updates = [
                product.signed,
                error.call("fma", x, power.call("fms", x, product)).signed,
            ]
        table.high.write([0], [program.constant(1.0)])
        with program.loop((high - 1).register) as loop:
            runs = Int(program, loop.index) + 1
            exponent = program.emit("to_real", (runs * _RUN).register)
            table.high.write([runs], [program.emit("pow", x.signed, exponent)])
        lowering.objects[number] = table


POWERS = Powers("powers")
