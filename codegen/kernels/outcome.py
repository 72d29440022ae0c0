"""What both kinds of kernel do around their body: zeros among the results, and the status."""

from collections import Counter

from ..program import Block, Program, Store
from .abi import WRONG_LENGTHS
from .emitter import Emitter


def zero_stores(program: Program) -> list[Store]:
    """Return stores for the zeros of those results that are not cleared whole."""
    counts = Counter(store.result for store in program.stores)
    cleared, stored = program.mostly_zero(), {store[:2] for store in program.stores}
    return [
        Store(k, element, ())
        for k, port in enumerate(program.results)
        if k not in cleared and counts[k] < port.size
        for element in range(port.size)
        if (k, element) not in stored
    ]


def check_requirements(e: Emitter) -> Block:
    """Emit the start of the program, which fails unless the lengths agree. Return the rest."""
    program = e.unit.program
    start, rest = program.split_at_requirements()
    for register in start:
        e.compute(register)
    for requirement in program.requirements:
        e.b.finish_if(~e[requirement], WRONG_LENGTHS)
    return rest


def check_faults(e: Emitter) -> None:
    for status, fault in enumerate(e.unit.program.faults, 1):
        e.b.finish_if(e[fault].any(), status)
