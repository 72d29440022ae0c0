"""Check that a program is well typed, and that each register is defined where it is used."""

from collections.abc import Sequence

from ..functions import FUNCTIONS
from .instructions import SIGNATURES, operands, type_of
from .program import Program
from .statements import Block, Call, Loop, defines


def verify(program: Program) -> None:
    """Raise TypeError at the first mistake. The tests run this on every program that they lower."""
    code = program.code

    def types(registers: Sequence[int]) -> str:
        return "".join(type_of(code[register]) for register in registers)

    def require(registers: Sequence[int], wanted: str, visible: set[int], what: object) -> None:
        if not visible.issuperset(registers) or types(registers) != wanted:
            raise TypeError(f"{what} needs {wanted!r} in scope, and has {types(registers)!r}")

    def check(block: Block, visible: set[int]) -> set[int]:
        for statement in block:
            if isinstance(statement, Loop):
                loop, carried = statement, types(statement.carried)
                require([loop.count, *loop.starts], "i" + carried, visible, "a loop")
                inside = check(loop.test, visible | {loop.index, *loop.carried})
                if loop.stop is not None:
                    require([loop.stop], "b", inside, "a loop's stop")
                require(loop.updates, carried, check(loop.body, inside), "a loop's update")
            elif isinstance(statement, Call):
                wanted = types(statement.subroutine.parameters)
                require(statement.arguments, wanted, visible, "a call")
            else:
                op = code[statement][0]
                wanted = SIGNATURES[op].operands if op in SIGNATURES else "r" * FUNCTIONS[op].arity
                require(operands(code[statement]), wanted, visible, code[statement])
            visible.update(defines(statement))
        return visible

    for subroutine in program.subroutines.values():
        visible = check(subroutine.body, set(subroutine.parameters))
        require(subroutine.results, types(subroutine.results), visible, "a subroutine")
    visible = check(program.body, set())
    conditions = program.requirements + program.faults
    require(conditions, "b" * len(conditions), visible, "a fault")
    for store in program.stores:
        require(store.parts, "r" * len(store.parts), visible, store)
