"""Give each node of a graph its registers, inside the loops that it depends on."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import sympy

from ..algebra.edges import Edge
from ..algebra.kernel_graph import KernelGraph
from ..algebra.structure import STRUCTURED
from ..codegen.program import Program
from ..codegen.progress import track
from ..definition import Shape
from . import passes
from .complex import Complex
from .complex_nodes import lower_complex
from .passes import Addition, Total
from .real import RECIPES, Real, integer_power, is_half_integer, root
from .values import Values

# These work on the size of their operand, so that x and -x, from one register, share nearly all.
_TWO_SIDED = frozenset({"bose", "logistic", "softplus"})


class Lowering(Values):
    """`lanes` is how many doubles a vector holds, or 0 to take the terms of sums in order."""

    def __init__(self, graph: KernelGraph, program: Program, lanes: int = 0) -> None:
        super().__init__(graph, program)
        self.lanes = lanes
        # The port of each variable and data array, a variable's first double in it, and the
        # declared shapes of the arrays.
        self.inputs: dict[sympy.Basic, tuple[int, int]] = {}
        self.shapes: dict[sympy.IndexedBase, Shape] = {}
        # Where computed arrays go that are results, rather than in the workspace.
        self.targets: dict[int, Callable[..., Any]] = {}
        self.wanted: Collection[int] = ()  # the nodes of the block that is being lowered
        # What loops have asked for. Those over the same index will run as one.
        self.jobs: list[Total | Addition] = []

    def block(
        self,
        roots: Sequence[Edge],
        bound: Collection[int] = (),
        additions: Sequence[Addition] = (),
        done: Collection[int] = (),
    ) -> None:
        """Lower what the roots need that varies with `bound`, or all of it, and do the additions.

        A stage counts the loops that must finish first. Loops of one stage are fused.
        """
        graph = self.graph
        structures = [STRUCTURED[op] for op in graph.ops & STRUCTURED.keys()]
        if not graph.levels and not additions and not any(op.is_loop for op in structures):
            order = graph.reach(roots)
            self.wanted = set(order) if structures else ()  # Only structured ops ask.
            self._nodes(order)
            return
        needs = [addition.needs(graph) for addition in additions]
        inside, _ = graph.split(bound, [*roots, *((1, n) for own in needs for n in own)])
        stage: dict[int, int] = {}
        skipped = {*bound, *done}
        stages: dict[int, tuple[list[int], dict[str, list[int]], list[Addition]]] = {}

        def after(numbers: Iterable[int]) -> int:
            latest = max([stage.get(n, 0) for n in numbers], default=0)
            stages.setdefault(latest, ([], {}, []))
            return latest

        for number in (n for n in inside if n not in skipped):
            op, own = graph.nodes[number][0], after(graph.needs(number))
            is_loop = op in STRUCTURED and STRUCTURED[op].is_loop
            stage[number] = own + is_loop
            (stages[own][1].setdefault(op, []) if is_loop else stages[own][0]).append(number)
        for addition, own_needs in zip(additions, needs, strict=True):
            stages[after(own_needs)][2].append(addition)
        wanted = set(inside)
        for _, (straight, loops, due) in sorted(stages.items()):
            self.wanted = wanted
            self._nodes(straight)
            jobs: list[Total | Addition] = [*due]
            for op, numbers in loops.items():
                self.wanted, self.jobs = wanted, jobs
                STRUCTURED[op].lower_together(self, numbers)
            passes.run(self, jobs)

    def _nodes(self, order: Sequence[int]) -> None:
        graph, registers = self.graph, self.registers
        for number in track(order, "lowering", least=100_000):
            op, args, data = graph.nodes[number]
            if op in STRUCTURED:
                STRUCTURED[op].lower(self, number)
            elif op == "variable":
                if data in self.inputs:  # those of a subroutine have their registers already
                    port, offset = self.inputs[data]
                    count = 1 + (number in graph.complex)
                    self.define(
                        number, [self.emit("input", port, offset + k) for k in range(count)]
                    )
            elif graph.complex and (number in graph.complex or graph.any_complex(args)):
                value = lower_complex(self, op, args, data)
                if isinstance(value, Complex):
                    self.pairs[number] = value
                else:
                    registers[number] = value.signed
            elif op == "add":
                self.add(number, args)
            elif op == "mul":
                self.multiply(number, args, data)
            else:
                registers[number] = self._real_node(number, op, args, data)

    def _real_node(self, number: int, op: str, args: Sequence[Edge], data: Any) -> int:
        emit = self.emit
        if op == "constant":
            return self.program.constant(float(data))
        if op == "and":
            return emit(op, *map(self.condition, args))
        if op == "select":
            (c, n), sides = args[0], [self.value(side) for side in args[1:]]
            return emit(op, self.registers[n], *(sides if c > 0 else sides[::-1]))
        if op == "pow":
            return self._power(number, *args)
        if op == "share":
            above, below = self.value((args[0][0] * args[2][0], args[2][1])), self.real(args[4])
            share = Real(self.program, above)
            return (share * (1 / below) if number in self.graph.fusable else share / below).signed
        if op in _TWO_SIDED:
            ((c, n),) = args
            x = Real(self.program, self.value((abs(c), n)), -1 if c < 0 else 1)
            return (RECIPES[op](x) if op in RECIPES else x.call(op)).signed
        if op in RECIPES:
            return RECIPES[op](*map(self.real, args)).signed
        return emit(op, *map(self.value, args))

    def _power(self, number: int, base: Edge, exponent: Edge, above: Edge | None = None) -> int:
        if not is_half_integer(exponent):
            operands = [base, exponent, above] if above else [base, exponent]
            return self.emit("pow_below" if above else "pow", *map(self.value, operands))
        x, count = self.real(base), int(2 * abs(exponent[0]))
        sides = [self.real(side) for side in self.graph.squares_in(base, or_number=True)]
        padding = [x.like(0)] * (3 - len(sides))
        result = x.call("length_of", *sides, *padding) if 0 < len(sides) <= 3 else root(x)
        if exponent[0] < 0 and number in self.graph.fusable:
            return integer_power(self.program, (1 / result).signed, count)
        if count > 1:
            result *= Real(self.program, integer_power(self.program, abs(x).signed, count // 2))
        return (result if exponent[0] > 0 else 1 / result).signed
