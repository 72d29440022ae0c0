"""LU factors with partial pivoting, as instructions.

Each lane pivots by itself, so there is no pivot to look up: the pivot's row is compared with each
row below it in turn, and exchanged with any that is larger.
"""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import reduce
from typing import Any

from ..codegen.program import Program
from .buffers import Buffer
from .integers import Int
from .real import RECIPES, Real

# The planes of the factors: L and U together, and a 1 for each exchange of two rows.
_ENTRIES, _EXCHANGES = 0, 1
# Up to this size the loops are written out, and the numbers stay in registers.
_MOST_UNROLLED = 4


class _Registers(dict):
    """A stand-in for a Buffer whose positions are all known."""

    def read(self, *position: int) -> Sequence[int]:
        return self[position]

    def write(self, position: Sequence[int], parts: Sequence[int]) -> None:
        self[tuple(position)] = parts


class Factors:
    """`solve` and `determinant` take and give registers."""

    def __init__(self, program: Program, size: int, entries: Sequence[int]) -> None:
        self.program, self.size, self.is_unrolled = program, size, size <= _MOST_UNROLLED
        self.cells = self._new([2, size, size])
        for position, entry in enumerate(entries):
            self.cells.write([_ENTRIES, *divmod(position, size)], [entry])
        self._call(Factors._factor)

    def solve(self, right: Sequence[int]) -> list[int]:
        return self._call(Factors._solve, *right)

    def determinant(self, part: str | None = None) -> list[int]:
        """`part` may ask for just the "sign", or the "log" of the size."""
        methods = {None: Factors._determinant, "sign": Factors._sign, "log": Factors._log}
        return self._call(methods[part])  # type: ignore[arg-type]

    def _call(self, method: Callable[..., list[int]], *right: int) -> list[int]:
        """Loops are in a subroutine, of which there is one for each size."""
        if self.is_unrolled:
            return method(self, *right)

        def write(memory: int, *right: int) -> list[int]:
            inner, lengths = copy(self), (2, self.size, self.size)
            inner.cells = Buffer(self.program, memory, [Int.of(self.program, n) for n in lengths])
            return method(inner, *right)

        return self.program.call((method, self.size), write, [self.cells.memory, *right])

    def _new(self, lengths: Sequence[int]) -> Any:
        return _Registers() if self.is_unrolled else Buffer.allocate(self.program, lengths)

    def _get(self, *position: Any) -> Real:
        return Real(self.program, self.cells.read(*position)[0])

    def _put(self, value: Real, *position: Any) -> None:
        self.cells.write(position, [value.signed])

    def _each(self, first: Any, stop: Any = None, only_if: Real | None = None) -> Iterator[Any]:
        """Go from `first` to `stop` or a row's end. Rounds do nothing unless `only_if` holds."""
        stop = self.size if stop is None else stop
        if self.is_unrolled:
            yield from range(first, stop)
            return
        count = Int.of(self.program, stop) - first
        count = count if only_if is None else count.only_if(only_if.register)
        with self.program.loop(count.register, most_rounds=self.size) as loop:
            yield Int(self.program, loop.index) + first

    def _carrying(self, first: Any, start: Real, step: Callable[[Any, Real], Real]) -> Real:
        if self.is_unrolled:
            return reduce(lambda held, k: step(k, held), range(first, self.size), start)
        program, count = self.program, Int.of(self.program, self.size) - first
        with program.loop(count.register, [start.signed], most_rounds=self.size) as loop:
            index, carried = Int(program, loop.index) + first, Real(program, loop.carried[0])
            loop.updates = [step(index, carried).signed]
        return Real(program, loop.finals[0])

    def _factor(self) -> list[int]:
        get, put = self._get, self._put
        for k in self._each(0):
            for i in self._each(k + 1):
                is_larger = abs(get(_ENTRIES, i, k)) > abs(get(_ENTRIES, k, k))
                put(is_larger.choose(1, 0), _EXCHANGES, k, i)
                for j in self._each(k, only_if=is_larger):
                    above, below = get(_ENTRIES, k, j), get(_ENTRIES, i, j)
                    put(is_larger.choose(below, above), _ENTRIES, k, j)
                    put(is_larger.choose(above, below), _ENTRIES, i, j)
            for i in self._each(k + 1):
                # A column of zeros leaves a determinant of zero, rather than NaN.
                entry = get(_ENTRIES, i, k)
                put(ratio := entry.equals(0).choose(0, entry / get(_ENTRIES, k, k)), _ENTRIES, i, k)
                for j in self._each(k + 1):
                    put(
                        ratio.call("fnma", get(_ENTRIES, k, j), get(_ENTRIES, i, j)), _ENTRIES, i, j
                    )
        return []

    def _solve(self, *right: int) -> list[int]:
        program, get, x = self.program, self._get, self._new([self.size])

        def entry(i: Any) -> Real:
            return Real(program, x.read(i)[0])

        def eliminate(rows: Iterator[Any], k: Any, known: Real) -> None:
            x.write([k], [known.signed])
            for i in rows:
                x.write([i], [get(_ENTRIES, i, k).call("fnma", known, entry(i)).signed])

        def exchange(i: Any, held: Real) -> Real:
            is_exchanged, other = get(_EXCHANGES, k, i).equals(1), entry(i)
            x.write([i], [is_exchanged.choose(held, other).signed])
            return is_exchanged.choose(other, held)

        for position, register in enumerate(right):
            x.write([position], [register])
        for k in self._each(0):
            eliminate(self._each(k + 1), k, self._carrying(k + 1, entry(k), exchange))
        for done in self._each(0):
            k = self.size - 1 - done
            eliminate(self._each(0, k), k, entry(k) / get(_ENTRIES, k, k))
        return [x.read(position)[0] for position in range(self.size)]

    def _sign(self) -> list[int]:
        return self._determinant(RECIPES["sign"])

    def _log(self) -> list[int]:
        def plus_pivot(k: Any, total: Real) -> Real:
            return total + abs(self._get(_ENTRIES, k, k)).call("log")

        return [
            self._carrying(0, Real(self.program, self.program.constant(0.0)), plus_pivot).signed
        ]

    def _determinant(self, of_pivot: Callable[[Real], Real] = lambda pivot: pivot) -> list[int]:
        def times_pivot(k: Any, product: Real) -> Real:
            return self._carrying(
                k + 1,
                product * of_pivot(self._get(_ENTRIES, k, k)),
                lambda i, signed: self._get(_EXCHANGES, k, i).equals(1).choose(-signed, signed),
            )

        one = Real(self.program, self.program.constant(1.0))
        return [self._carrying(0, one, times_pivot).signed]
