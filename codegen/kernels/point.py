"""The kernel for one point."""

from collections.abc import Sequence

from .. import loops
from ..emitter import Unit
from ..ir import INT, POINTER, Module, Value
from ..program import Program, Store
from ..runtime import system
from ..schedule import schedule
from .parts import Kernel, zero_stores


def point_kernel(
    module: Module, program: Program, width: int, arrays: dict, *, is_ordered: bool
) -> None:
    """Define `point`. Its loops over data are `width` lanes wide."""

    def write(_: Value, results: Value, store: Store, parts: Sequence[Value]) -> None:
        start = results.at(store.result).load(POINTER, is_constant=True)
        for k, part in enumerate(parts):
            start.at(len(parts) * store.element + k).store(part)

    def read(arguments: Value, _: Value, port: int, offset: int) -> Value:
        return loops.point_input(arguments, port, offset)

    kernel = Kernel(Unit(module, program, width, arrays), read, write)
    b = module.function("point.body", INT, [POINTER] * 4)
    arguments, results, _, memory = b.parameters
    context = arguments, results, memory
    cleared, zeros = zero_stores(program)
    for k in cleared:
        port = program.results[k]
        system.clear(results.at(k).load(POINTER), 8 * port.doubles)
    e = kernel.emitter(b, context)
    sizes = [accumulator.size for accumulator in program.accumulators if accumulator.size]
    kernel.emit_in_parts(
        e,
        context,
        [*schedule(program, width, is_ordered=is_ordered), *zeros],
        [*program.faults, *sizes],
    )
    for position, fault in enumerate(program.faults):
        b.finish_if(e[fault], position + 1)
    b.finish(0)
    kernel.workspace.provide(b, "point")
