"""Put a program's instructions in order: hoist what a loop does not change, and fuse loops."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .ordering import for_registers, in_packs
from .program import REDUCTIONS, Program, Scatter, Store, operands


@dataclass
class Loop:
    index: int
    needs: list[int]  # the registers that it reads from outside
    reductions: list[int] = field(default_factory=list)
    body: list["Step"] = field(default_factory=list)

    def size(self) -> int:
        return sum(step.size() if isinstance(step, Loop) else 1 for step in self.body)

    def scatters(self) -> list[Scatter]:
        inner = [s for step in self.body if isinstance(step, Loop) for s in step.scatters()]
        return inner + [step for step in self.body if isinstance(step, Scatter)]


@dataclass
class Pack:
    registers: list[int]


Step = int | Pack | Loop | Scatter | Store


def reads(program: Program, step: Step) -> Iterable[int]:
    if isinstance(step, int):
        return operands(program.code[step])
    if isinstance(step, Pack):
        return [operand for register in step.registers for operand in reads(program, register)]
    if isinstance(step, Scatter):
        return step.offset, step.value, step.is_valid
    return step.parts if isinstance(step, Store) else step.needs


def defines(step: Step) -> Iterable[int]:
    if isinstance(step, Pack):
        return step.registers
    return [step] if isinstance(step, int) else step.reductions if isinstance(step, Loop) else ()


def schedule(program: Program, pack_width: int = 1, *, is_ordered: bool = True) -> list[Step]:
    """Return the steps that the results need. Each store follows its value at once.

    Up to `pack_width` independent calls of a routine, at one point, are packed into a vector.
    Unless `is_ordered`, straight-line code keeps the program's order.
    """
    sizes = [a.size for a in program.accumulators if a.size is not None]
    roots = [*sizes, *(r for store in program.stores for r in store.parts), *program.faults]
    steps = _Scheduler(program).block(None, roots, program.scatters)
    registers = [step for step in steps if isinstance(step, int)]
    if is_ordered and len(registers) == len(steps):
        registers = for_registers(program, registers)
        groups = in_packs(program, registers, pack_width)
        steps = [Pack(group) if len(group) > 1 else group[0] for group in groups]
    position = {register: k for k, step in enumerate(steps) for register in defines(step)}
    stores = [(max(position[r] for r in store.parts), store) for store in program.stores]
    return [step for _, step in sorted([*enumerate(steps), *stores], key=lambda pair: pair[0])]


class _Scheduler:
    def __init__(self, program: Program) -> None:
        self.code = program.code
        # The indices that each register depends on, and what it needs before it can run.
        self.open: list[frozenset[int]] = []
        self.needs: list[Iterable[int]] = []
        nothing: frozenset[int] = frozenset()
        for register, instruction in enumerate(self.code):
            needs: Iterable[int] = operands(instruction)
            indices = nothing
            for operand in needs:
                if self.open[operand]:
                    indices |= self.open[operand]
            if instruction[0] == "index":
                indices |= {register}
            elif instruction[0] in REDUCTIONS:
                indices -= {instruction[1]}
                needs = self.outside(instruction[1], needs)
            self.open.append(indices)
            self.needs.append(needs)

    def split(self, index: int | None, roots: Iterable[int]) -> tuple[list[int], list[int]]:
        """Return what the roots need that changes with `index`, and what that reads besides."""
        pending = list(dict.fromkeys(roots))
        seen, inside, outside = set(pending), [], []
        for register in pending:
            if index is not None and index not in self.open[register]:
                outside.append(register)
                continue
            inside.append(register)
            for operand in self.needs[register]:
                if operand not in seen:
                    seen.add(operand)
                    pending.append(operand)
        return sorted(inside), outside

    def outside(self, index: int, roots: Iterable[int]) -> list[int]:
        return self.split(index, [index, *roots])[1]

    def scatter_needs(self, scatter: Scatter) -> list[int]:
        needs = [scatter.offset, scatter.value, scatter.is_valid]
        for index in reversed(scatter.loops):
            needs = self.outside(index, needs)
        return needs

    def block(self, index: int | None, roots: list[int], scatters: list[Scatter]) -> list[Step]:
        """Return the steps of one loop's body, or of the whole program."""
        wanted = [self.scatter_needs(scatter) for scatter in scatters]
        inside, _ = self.split(index, [*roots, *(r for needs in wanted for r in needs)])
        # A stage counts the loops that must finish first. Loops of one stage and index are fused.
        stage: dict[int, int] = {}
        loops: dict[tuple[int, int], tuple[Loop, list[Scatter]]] = {}
        placed: list[tuple[int, Step]] = []

        def after(needs: Iterable[int]) -> int:
            return max([stage.get(register, 0) for register in needs], default=0) if loops else 0

        def join(over: int, needs: Iterable[int]) -> tuple[Loop, list[Scatter]]:
            key = (after(needs) + 1, over)
            if key not in loops:
                loops[key] = Loop(over, []), []
                placed.append((2 * key[0] - 1, loops[key][0]))
            loops[key][0].needs += needs
            return loops[key]

        for register in inside:
            op, needs = self.code[register][0], self.needs[register]
            stage[register] = after(needs) + (op in REDUCTIONS)
            if op in REDUCTIONS:
                join(self.code[register][1], needs)[0].reductions.append(register)
            elif register != index:
                placed.append((2 * stage[register], register))
        for scatter, needs in zip(scatters, wanted, strict=True):
            if scatter.loops:
                join(scatter.loops[0], needs)[1].append(scatter._replace(loops=scatter.loops[1:]))
            else:
                placed.append((2 * after(needs), scatter))
        for loop, inner in loops.values():
            loop.body = self.block(loop.index, [self.code[r][2] for r in loop.reductions], inner)
        return [step for _, step in sorted(placed, key=lambda pair: pair[0])]
