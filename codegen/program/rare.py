"""Keep what only rare points need out of the way of the others.

A condition that has passed through the instruction "rare" seldom holds. Each run of pure
instructions that selects by one is written twice. The first copy takes every such condition to be
false, so that the branches behind them drop out. The second is whole, and is the body of a loop of
one round, which a lane enters only if one of the conditions holds there.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from .instructions import EFFECTS, Instruction, Type, bits_of, operands, type_of
from .liveness import pruned
from .program import Program
from .statements import Block, Loop, Statement, defines, nested, reads


def with_rare_work_apart(program: Program) -> Program:
    program = pruned(program)
    start, rest = program.split_at_requirements()
    splitter = _Splitter(program)
    for subroutine in program.subroutines.values():
        subroutine.body = splitter.block(subroutine.body)
    program.body = [*start, *splitter.block(rest)]
    return program


def _readers(program: Program) -> Counter[int]:
    """Return how often each register is read."""
    found = Counter(register for store in program.stores for register in store.parts)
    found.update(program.faults)
    for subroutine in program.subroutines.values():
        found.update(subroutine.results)
    for body in (program.body, *(subroutine.body for subroutine in program.subroutines.values())):
        for step in nested(body):
            if isinstance(step, Loop):
                found.update([step.count, *step.starts, *step.updates])
                found.update([] if step.stop is None else [step.stop])
            else:
                found.update(reads(program.code, step))
    return found


class _Splitter:
    def __init__(self, program: Program) -> None:
        self.code, self.readers = program.code, _readers(program)
        # The conditions that earlier runs left: what each usually is, and when it may not be.
        self.usual: dict[int, tuple[bool, int]] = {}

    def block(self, block: Block) -> Block:
        """Each pure instruction joins the earliest run that its operands allow."""
        others: list[Statement] = []
        runs: list[list[int]] = [[]]
        ready: dict[int, int] = {}
        for step in block:
            if isinstance(step, int) and self.code[step][0] not in EFFECTS:
                ready[step] = max([ready.get(r, 0) for r in operands(self.code[step])], default=0)
                runs[ready[step]].append(step)
            else:
                others.append(step)
                ready.update(dict.fromkeys(defines(step), len(runs)))
                runs.append([])
        found = _Run(self, runs[0]).statements()
        for step, run in zip(others, runs[1:], strict=True):
            if isinstance(step, Loop):
                step.test, step.body = self.block(step.test), self.block(step.body)
            found += [step, *_Run(self, run).statements()]
        return found


class _Run:
    def __init__(self, splitter: _Splitter, registers: list[int]) -> None:
        self.splitter, self.code, self.registers = splitter, splitter.code, registers
        self.quick: list[int] = []  # the first copy, before what it does not need is dropped
        self._made: dict[Instruction, int] = {}
        self.false, self.true = self._emit("truth", 0), self._emit("truth", 1)
        self.zero = self._emit("const", bits_of(0.0))
        # The register that stands for another in the first copy, and what calls for the second.
        self.stand_ins: dict[int, int] = {}
        self.alarms: list[int] = []

    def _new(self, *instruction: object) -> int:
        self.code.append(instruction)
        return len(self.code) - 1

    def _emit(self, *instruction: object) -> int:
        if instruction not in self._made:
            self._made[instruction] = self._new(*instruction)
            self.quick.append(self._made[instruction])
        return self._made[instruction]

    def _parts(self, register: int) -> tuple[Instruction, Instruction]:
        """Return an instruction's op and literals, and its operands."""
        instruction = self.code[register]
        cut = len(instruction) - len(operands(instruction))
        return instruction[:cut], instruction[cut:]

    def _stand_in(self, register: int) -> int:
        if register not in self.stand_ins and register in self.splitter.usual:
            holds, alarm = self.splitter.usual[register]
            self.alarms.append(alarm)
            return self.true if holds else self.false
        return self.stand_ins.get(register, register)

    def _folded(self, head: Instruction, given: Sequence[int]) -> int:
        op, zero = head[0], self.zero
        if op == "rare":
            self.alarms.append(given[0])
            return self.false
        if op == "not" and given[0] in (self.true, self.false):
            return self.true + self.false - given[0]
        if op == "and" and self.false in given:
            return self.false
        if op == "and" and self.true in given:
            return sum(given) - self.true
        if op == "select" and given[0] in (self.true, self.false):
            taken = given[1 if given[0] == self.true else 2]
            # A select by a rare condition gives 0 only as a derivative that is not there.
            return zero if self.code[taken] == self.code[zero] else taken
        if zero in given:
            if op in ("mul", "neg") or (op == "select" and given[1] == given[2]):
                return zero
            if op == "add" or (op == "sub" and given[1] == zero):
                return sum(given) - zero
            if op in ("fma", "fnma") and zero in given[:2]:
                return given[2]
            if op in ("fma", "fms") and zero not in given[:2]:
                return self._emit("mul", *given[:2])
        return self._emit(*head, *given)

    def _needed(self, order: Sequence[int], roots: Iterable[int]) -> list[int]:
        needed = set(roots)
        for register in reversed(order):
            if register in needed:
                needed.update(operands(self.code[register]))
        return [register for register in order if register in needed]

    def statements(self) -> Block:
        code, stand_ins, usual = self.code, self.stand_ins, self.splitter.usual
        for register in self.registers:
            head, old = self._parts(register)
            given = tuple(map(self._stand_in, old))
            if given != old or head[0] == "rare":
                stand_ins[register] = self._folded(head, given)
            else:
                self.quick.append(register)
        if not self.alarms:
            return list(self.registers)
        own = Counter(r for register in self.registers for r in operands(code[register]))
        kept = [r for r in self.registers if self.splitter.readers[r] > own[r]]
        changed = [register for register in kept if register in stand_ins]
        is_calm, *others = [self._emit("not", alarm) for alarm in dict.fromkeys(self.alarms)]
        for other in others:
            is_calm = self._emit("and", is_calm, other)
        alarm, once = self._emit("not", is_calm), self._emit("int", 1)
        starts = [stand_ins[register] for register in changed]
        sources = [register for register in self.registers if not operands(code[register])]
        usually = [stand_ins.get(register, register) for register in kept]
        quick = self._needed(self.quick, [*usually, *sources, alarm, once])
        # The second copy works all out again, so that the first need keep nothing waiting for it.
        copies: dict[int, int] = {}
        for register in self._needed(self.registers, changed):
            head, old = self._parts(register)
            if old:
                copies[register] = self._new(*head, *(copies.get(r, r) for r in old))
        for register in changed:
            code[register] = "bound", type_of(code[register])
            if stand_ins[register] in (self.true, self.false):
                usual[register] = stand_ins[register] == self.true, alarm
        loop = Loop(
            once, self._new("bound", Type.INT), starts, [self._new(*code[r]) for r in changed],
            [copies[register] for register in changed], changed, [*copies.values()],
            stop=is_calm, most_rounds=1, is_rare=True,
        )  # fmt: skip
        return [*quick, loop] if changed else list(quick)
