"""Order straight-line code for the machine. No order changes a bit of any result."""

from collections import Counter
from collections.abc import Container, Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from ..functions import FUNCTIONS
from ..program import Block, Program, Statement, operands
from ..program.instructions import EFFECTS

# Values beyond about this many do not fit in registers.
_REGISTERS = 24
# Dearer routines run one lane at a time. In longer programs, packing keeps too many values waiting.
_MOST_PACKED_COST, _MOST_PACKED_STEPS = 15, 5000
_SOURCES = ("const", "input")


class Pack(NamedTuple):
    """Independent calls of one routine on scalars, which run in the lanes of one vector."""

    registers: list[int]


def ordered(program: Program, block: Block, pack_width: int) -> list[Statement | Pack]:
    """Reorder each run of pure instructions. Up to `pack_width` calls of a routine are packed."""

    def is_pure(statement: Statement) -> bool:
        return isinstance(statement, int) and program.code[statement][0] not in EFFECTS

    steps: list[Statement | Pack] = []
    for is_run, statements in groupby(block, is_pure):
        run: list = list(statements)
        if is_run and len(run) > 2:
            groups = _in_packs(program, _for_registers(program, run), pack_width)
            run = [Pack(group) if len(group) > 1 else group[0] for group in groups]
        steps += run
    return steps


def _for_registers(program: Program, registers: Sequence[int]) -> list[int]:
    """Return the order with the most independent work in a row that mostly fits in registers."""
    code = program.code
    sources = [r for r in registers if code[r][0] in _SOURCES]
    given = _siblings_together(program, [r for r in registers if code[r][0] not in _SOURCES])
    own = set(given)
    needs = {register: own.intersection(operands(code[register])) for register in given}
    depths = _depths(program, registers, {code[register][0] for register in given})
    for order, spills in ((sorted(given, key=depths.__getitem__), 10), (given, 40)):
        if _pressure(order, needs) <= spills * len(order):
            return sources + order
    orders = given, _as_soon_as_possible(given, needs)
    return sources + min(orders, key=lambda order: _pressure(order, needs))


def _siblings_together(program: Program, registers: Sequence[int]) -> list[int]:
    """Routines of one operand, such as sin and cos, share work only if they are in one part."""
    families: dict[int, list[int]] = {}
    groups = []
    for register in registers:
        op, *needs = program.code[register]
        if op in FUNCTIONS and len(needs) == 1 and needs[0] in families:
            families[needs[0]].append(register)
            continue
        groups.append([register])
        if op in FUNCTIONS:
            families[needs[0]] = groups[-1]
    return [register for group in groups for register in group]


def _depths(program: Program, registers: Iterable[int], ops: Container[str]) -> dict[int, int]:
    """Return the most instructions with these ops on any path to each register."""
    depths: dict[int, int] = {}
    for register in registers:
        instruction = program.code[register]
        deepest = max([depths.get(operand, 0) for operand in operands(instruction)], default=0)
        depths[register] = deepest + (instruction[0] in ops)
    return depths


def _as_soon_as_possible(registers: list[int], needs: dict[int, set[int]]) -> list[int]:
    """Start on something new only when nothing else can go on, so that sums consume their terms."""
    users: dict[int, list[int]] = {register: [] for register in registers}
    for register in reversed(registers):
        for operand in needs[register]:
            users[operand].append(register)
    waiting = {register: len(needs[register]) for register in registers}
    order, ready = [], [register for register in reversed(registers) if not waiting[register]]
    while ready:
        order.append(register := ready.pop())
        for user in users[register]:
            waiting[user] -= 1
            if not waiting[user]:
                ready.append(user)
    return order


def _pressure(order: list[int], needs: dict[int, set[int]]) -> int:
    """Return the sum, over all steps, of the values that are alive and find no register."""
    last = {operand: k for k, register in enumerate(order) for operand in needs[register]}
    alive = total = 0
    for k, register in enumerate(order):
        alive += (register in last) - sum(last[operand] == k for operand in needs[register])
        total += max(alive - _REGISTERS, 0)
    return total


def _in_packs(program: Program, registers: Sequence[int], width: int) -> list[list[int]]:
    """Return an order in groups. A group's calls of one routine can share a vector."""
    code = program.code
    inline = {op for op, routine in FUNCTIONS.items() if routine.cost <= _MOST_PACKED_COST}
    calls = Counter(code[register][0] for register in registers if code[register][0] in inline)
    if width == 1 or max(calls.values(), default=0) < 2 or len(registers) > _MOST_PACKED_STEPS:
        return [[register] for register in registers]
    depths = _depths(program, registers, inline)
    stages: dict[tuple[int, str], list[int]] = {}
    for register in registers:
        op = code[register][0]
        # A stage's routines come first, and then what needs them.
        stages.setdefault((depths[register], op if op in inline else "~"), []).append(register)
    packs = []
    for (_, op), members in sorted(stages.items()):
        size = width if op in inline else 1
        if size > 1:
            members.sort(key=lambda register: code[register])  # so that sin and cos line up
        packs += [members[k : k + size] for k in range(0, len(members), size)]
    return packs
