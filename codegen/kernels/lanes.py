"""Work out which registers differ from lane to lane. The others are computed once, as scalars."""

from collections.abc import Sequence

from ..program import Block, Call, Loop, Program, Subroutine, operands
from ..program.instructions import WRITES


class Widths:
    """Finds the wide registers of a program. A wide buffer has a vector for each element."""

    def __init__(self, program: Program) -> None:
        self.code = program.code
        self._subroutines: dict[tuple[Subroutine, tuple[bool, ...]], set[int]] = {}

    def spread(self, block: Block, wide: set[int], owned: Sequence[int] = ()) -> set[int]:
        """Add to `wide` whatever in the block depends on it, and return it.

        Buffers from outside the block stay narrow, unless they are `owned` by its lanes.
        """
        buffers, size = set(owned), -1
        while size != len(wide):
            size = len(wide)
            if not self._sweep(block, wide, buffers, False):
                break
        return wide

    def of_subroutine(self, subroutine: Subroutine, are_wide: tuple[bool, ...]) -> set[int]:
        if (key := (subroutine, are_wide)) not in self._subroutines:
            parameters = subroutine.parameters
            wide = {p for p, is_wide in zip(parameters, are_wide, strict=True) if is_wide}
            self._subroutines[key] = self.spread(subroutine.body, wide, parameters)
        return self._subroutines[key]

    def _sweep(self, block: Block, wide: set[int], buffers: set[int], is_divergent: bool) -> bool:
        """Return whether anything can flow backwards, as through a buffer or a loop."""
        code, flows_back = self.code, False
        for statement in block:
            if isinstance(statement, int):
                op, needs = code[statement][0], operands(code[statement])
                is_wide = not wide.isdisjoint(needs)
                if op in ("allocate", "result"):
                    buffers.add(statement)
                if op in WRITES and (is_wide or is_divergent) and needs[0] in buffers:
                    wide.add(needs[0])
                    flows_back = True
                # Each lane adds to a buffer that they share, even if they all add the same.
                if is_wide or (op == "accumulate" and needs[0] not in buffers):
                    wide.add(statement)
            elif isinstance(statement, Call):
                flows_back |= self._call(statement, wide)
            else:
                self._loop(statement, wide, buffers, is_divergent)
                flows_back = True
        return flows_back

    def _call(self, call: Call, wide: set[int]) -> bool:
        subroutine = call.subroutine
        inner = self.of_subroutine(subroutine, tuple([r in wide for r in call.arguments]))
        pairs = zip(
            (*call.arguments, *call.results),
            (*subroutine.parameters, *subroutine.results),
            strict=True,
        )
        wide.update(outside for outside, inside in pairs if inside in inner)
        return bool(subroutine.written)

    def _loop(self, loop: Loop, wide: set[int], buffers: set[int], is_divergent: bool) -> None:
        lanes_stop_apart = loop.count in wide or loop.stop in wide
        for start, carried, update, final in zip(
            loop.starts, loop.carried, loop.updates, loop.finals, strict=True
        ):
            if lanes_stop_apart or start in wide or update in wide:
                wide.update((carried, final))
        self._sweep(loop.test + loop.body, wide, buffers, is_divergent or lanes_stop_apart)
