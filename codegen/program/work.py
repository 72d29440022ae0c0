"""Estimate how long code runs. That decides when to compile, share and poll, never a result."""

from typing import NamedTuple

from ..functions import FUNCTIONS
from .program import Program
from .statements import Block, Call, Loop, Subroutine


class Work(NamedTuple):
    instructions: float
    in_routines: float  # nanoseconds
    is_bounded: bool  # if not, each loop of unknown length was counted as one round

    @property
    def compiled(self) -> float:
        """The nanoseconds that it takes in a kernel."""
        return self.instructions / 5 + self.in_routines

    @property
    def interpreted(self) -> float:
        return self.instructions * 2.5 + self.in_routines


class Estimates:
    def __init__(self, program: Program) -> None:
        self.code = program.code
        self._subroutines: dict[Subroutine, Work] = {}
        for subroutine in program.subroutines.values():
            self._subroutines[subroutine] = self.of_block(subroutine.body)

    def of_block(self, block: Block) -> Work:
        code = self.code
        ops = [code[statement][0] for statement in block if type(statement) is int]
        instructions, is_bounded = float(len(block)), True
        in_routines = sum([FUNCTIONS[op].cost for op in filter(FUNCTIONS.__contains__, ops)], 0.0)
        for statement in block if len(ops) < len(block) else ():
            if isinstance(statement, Call):
                inner, rounds = self._subroutines[statement.subroutine], 1
            elif isinstance(statement, Loop) and not statement.is_rare:
                inner, rounds = self.of_round(statement), max(statement.most_rounds or 1, 1)
                is_bounded &= statement.most_rounds is not None
            else:
                continue
            instructions += rounds * inner.instructions
            in_routines += rounds * inner.in_routines
            is_bounded &= inner.is_bounded
        return Work(instructions, in_routines, is_bounded)

    def of_round(self, loop: Loop) -> Work:
        work = self.of_block(loop.test + loop.body)
        return work._replace(instructions=work.instructions + 2 + len(loop.carried))
