"""Give each instruction of straight-line IR a time to start at. No order changes a result."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from .builder import Instruction
from .values import DOUBLE, Value


class _Cost(NamedTuple):
    """In cycles on a recent x86: until the result, and of the time of each scarce unit."""

    latency: float
    multiplier: float = 0
    divider: float = 0
    issue: float = 0.28


_SIMPLE, _NOTHING = _Cost(2), _Cost(0, issue=0)
_COSTS = {
    **dict.fromkeys(["fma", "fmul"], _Cost(4, 0.52)),
    **dict.fromkeys(["fcmp", "icmp", "x86"], _Cost(4)),
    **dict.fromkeys(["bitcast", "fneg", "shufflevector", "prefetch", "br"], _NOTHING),
    **dict.fromkeys(["insertvalue", "extractvalue"], _NOTHING),
    "fdiv": _Cost(14, 1.2, 4.2, 0.56),
    "sqrt": _Cost(21, 1.2, 7.8, 0.56),
    "store": _Cost(1, 1.2, 0, 0.56),
}


@dataclass(eq=False, slots=True)
class Line:
    piece: list[Instruction]
    value: Value | None
    operands: list[Line]
    cost: _Cost
    # Addresses, and what is loaded from them, hold no register: they are made again when needed.
    is_repeated: bool
    users: list[Line] = field(default_factory=list)
    time: float = 0


def timed(captured: list[list[Instruction]]) -> tuple[list[Line], float]:
    """Return the lines that matter, and how long they keep the busiest unit at work."""
    lines = _freeing_first(_linked(captured))
    _, *loads = map(sum, zip(_SIMPLE, *(line.cost for line in lines), strict=True))
    # Lines are handed out at an even pace, and each waits only for its operands.
    clock, pace = 0.0, max(loads) / loads[-1]
    for line in lines:
        clock += pace * line.cost.issue
        line.time = max([clock, *(o.time + o.cost.latency for o in line.operands)])
    # One that does not gain a register might as well wait until it is needed.
    for line in reversed(lines):
        if line.users and not line.is_repeated:
            latest = min(user.time for user in line.users) - line.cost.latency
            freed = sum(
                not o.is_repeated and all(user is line or user.time < latest for user in o.users)
                for o in line.operands
            )
            line.time = line.time if freed > 1 else max(line.time, latest)
    return lines, max(loads)


def _linked(captured: list[list[Instruction]]) -> list[Line]:
    named: dict[str, Line] = {}
    lines = []
    for piece in captured:
        names = dict.fromkeys([x.name for _, _, _, used in piece for x in used])
        operands = [named[name] for name in names if name in named]
        value, opcode = piece[-1][0], piece[0][1].partition(" ")[0]
        is_cheap = (
            value is not None
            and len(piece) == 1
            and (
                not operands
                or opcode in ("load", "shufflevector")
                or (value.kind != DOUBLE and value.width == 1)
            )
        )
        is_repeated = is_cheap and all(operand.is_repeated for operand in operands)
        cost = _NOTHING if is_repeated else _COSTS.get(opcode, _SIMPLE)
        lines.append(Line(piece, value, operands, cost, is_repeated))
        if value:
            named[value.name] = lines[-1]
    for line in reversed(lines):
        for operand in line.operands if line.users or not line.value else ():
            operand.users.append(line)
    return [line for line in lines if line.users or not line.value]


def _freeing_first(lines: list[Line]) -> list[Line]:
    """Keep the order, but bring forward stores, and whatever frees a register for its result."""
    uses_left = {line: len(line.users) for line in lines}
    done = dict.fromkeys(line for line in lines if line.is_repeated)

    def is_free(line: Line) -> bool:
        return all(operand in done for operand in line.operands) and (
            not line.value or any(uses_left[o] == 1 and not o.is_repeated for o in line.operands)
        )

    for first in lines:
        pending = [first]
        for line in pending:
            if line not in done and (line is first or is_free(line)):
                done[line] = None
                pending += line.users
                for operand in line.operands:
                    uses_left[operand] -= 1
                    if uses_left[operand] == 1 and not operand.is_repeated:
                        pending += operand.users
    return list(done)
