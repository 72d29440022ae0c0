"""The kernel for one point."""

from collections.abc import Mapping, Sequence

from ..ir import INT, POINTER, Module, Value
from ..program import Program, Store
from ..program.liveness import pruned
from .abi import ArrayLayout, Descriptor
from .control import emit_block, releasing, with_stores
from .emitter import Emitter, Lanes, Place, Unit
from .ordering import ordered
from .outcome import check_faults, check_requirements, zero_stores


class _Pointers:
    """The place is the table of arguments and the table of results."""

    def read(self, place: Place, port: int, offset: int, kind: str) -> Value:
        start = place[0].at(port).load(POINTER, is_constant=True)
        return start.at(offset).load(kind, is_constant=True)

    def descriptor(self, place: Place, port: int) -> Descriptor:
        return Descriptor(place[0].at(port).load(POINTER, is_constant=True))

    def result(self, place: Place, number: int) -> Value:
        return place[1].at(number).load(POINTER, is_constant=True)

    def store(self, place: Place, store: Store, parts: Sequence[Value]) -> None:
        for k, part in enumerate(parts):
            self.result(place, store.result).at(len(parts) * store.element + k).store(part)


def point_kernel(
    module: Module, program: Program, arrays: Mapping[int, ArrayLayout], width: int
) -> None:
    """Define `point`. Up to `width` calls of one routine share a vector."""
    program, ports = pruned(program), _Pointers()
    b = module.function("point", INT, [POINTER] * 4)
    e = Emitter.of_function(Unit(module, program, arrays, ports), b, b.parameters[:3], Lanes())
    body = check_requirements(e)
    for k in program.mostly_zero():
        ports.result(e.place, k).clear(8 * program.results[k].words)
    steps = with_stores(ordered(program, body, width), program.stores)
    with releasing(e, body):
        emit_block(e, [*steps, *zero_stores(program)], program.faults)
    check_faults(e)
    e.finish()
