"""The continuous extension of the last step, which gives the state anywhere within it."""

from ..lowering.integers import Int
from ..lowering.real import Real
from .layout import Vector
from .problem import Problem


class Extension:
    """Its terms are the vectors D of `tableaus`. The first is the step's increment."""

    def __init__(self, problem: Problem, terms: int) -> None:
        self.problem, self.terms = problem, terms
        self._vector = Vector.allocate(problem.size * terms, is_scratch=False)

    def __getitem__(self, place: tuple[int, Int]) -> Real:
        return self._vector[place[1] + self.problem.size * place[0]]

    def __setitem__(self, place: tuple[int, Int], value: Real) -> None:
        self._vector[place[1] + self.problem.size * place[0]] = value

    def at(self, offset: Int, fraction: Real | None) -> Real:
        """Return an element of the state. With no fraction, that is at the end of the step."""
        before = self.problem.state[offset]
        if fraction is None or self.terms == 1:
            return before + self[0, offset]
        rest, total = 1 - fraction, self[self.terms - 1, offset]
        for m in reversed(range(1, self.terms - 1)):
            total = total.call("fma", fraction if m % 2 else rest, self[m, offset])
        # A step that is not interpolated has only written its first term.
        bend = rest.equals(0).choose(0, total)
        return bend.call("fma", rest, self[0, offset]).call("fma", fraction, before)
