"""Choose once for each sum whether a whole result shows it as `a - b` or as `b - a`.

Turning a sum round moves a minus sign to whatever uses it. So each sign that will be visible is
a known sign, flipped by each of a few sums that is turned. Some visible signs have a penalty, and
sums are turned for as long as that lowers the total. A Piecewise can be turned like a sum.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..algebra.edges import CONDITIONS, Edge
from ..algebra.op import OPS
from .measure import written_sizes
from .writer import Writer

# The penalties for a sum that shows with both signs, for a minus sign that counts as an operation,
# and for a sum that prints with a minus first.
_BOTH_SIGNS, _OPERATION, _LEADING = 100, 10, 3
# SymPy takes long to find the order in which it prints a larger sum.
_MOST_ORDERED = 100
_MOST_SWEEPS, _MOST_PAIRED = 4, 32
_TURNABLE = ("add", "select")


class _Sign(NamedTuple):
    is_negative: bool
    flipped_by: frozenset[int]

    def times(self, other: "_Sign") -> "_Sign":
        return _Sign(self.is_negative != other.is_negative, self.flipped_by ^ other.flipped_by)


_PLUS = _Sign(False, frozenset())
Penalty = tuple[int, list[_Sign]]  # it is due if all the signs are negative


def best_turns(writer: Writer) -> set[int]:
    """Return the nodes to turn, given a writer that has written the form with none turned."""
    penalties = list(_Penalties(writer).all())
    affected: dict[int, list[int]] = {}
    for k, (_, signs) in enumerate(penalties):
        for number in frozenset().union(*(sign.flipped_by for sign in signs)):
            affected.setdefault(number, []).append(k)
    turned: set[int] = set()

    def total(move: frozenset[int]) -> int:
        return sum(
            weight
            for weight, signs in (penalties[k] for k in {k for n in move for k in affected[n]})
            if all(sign.is_negative != len(sign.flipped_by & turned) % 2 for sign in signs)
        )

    def turn_if_better(move: frozenset[int], slack: int) -> bool:
        before = total(move)
        turned.symmetric_difference_update(move)
        if not (is_better := total(move) < before - slack):
            turned.symmetric_difference_update(move)
        return is_better

    moves = [frozenset({number}) for number in reversed(writer.order) if number in affected]
    # Two sums that flip one sign can be turned together, which leaves that sign as it is.
    flips = dict.fromkeys(sign.flipped_by for _, signs in penalties for sign in signs)
    moves += [f for f in flips if len(f) == 2 and sum(len(affected[n]) for n in f) <= _MOST_PAIRED]
    # First the sums that have no choice, since the others adapt to those.
    for slack in (_BOTH_SIGNS // 2, _OPERATION, 0):
        for _ in range(_MOST_SWEEPS):
            if not sum(turn_if_better(move, slack) for move in moves):
                break
    return turned


class _Penalties:
    def __init__(self, writer: Writer) -> None:
        self.writer, self.nodes = writer, writer.nodes
        self.sizes = written_sizes(writer.nodes, writer.edges)
        self.flipped_by: dict[int, frozenset[int]] = {0: frozenset()}

    def sign(self, edge: Edge) -> _Sign:
        return _Sign(edge[0] * self.writer.signed(edge[1])[0] < 0, self.flipped_by[edge[1]])

    def all(self) -> Iterator[Penalty]:
        for number in self.writer.order:
            self.flipped_by[number] = frozenset()
            yield from self._of_node(number)
        for edge in self.writer.edges:
            yield from self._shown(edge)

    def _shown(self, edge: Edge, outer: _Sign = _PLUS) -> Iterator[Penalty]:
        """Yield the penalty for an operand that has to show its own sign."""
        c, n = edge
        if c and self.nodes[n][0] not in CONDITIONS:
            weight = _BOTH_SIGNS if self.nodes[n][0] in _TURNABLE else _OPERATION
            yield weight, [self.sign(edge).times(outer)]

    def _of_node(self, number: int) -> Iterator[Penalty]:
        op, args, data = self.nodes[number]
        if op in _TURNABLE:
            self.flipped_by[number] = frozenset({number})
        own = _Sign(False, self.flipped_by[number])
        if op == "add":
            terms = [self.sign(arg).times(own) for arg in args]
            yield _OPERATION, terms
            yield from ((_LEADING, [terms[k]]) for k in self._printed_first(number))
        elif op == "mul":
            for arg, exponent in zip(args, data, strict=True):
                if exponent != int(exponent):
                    yield from self._shown(arg)
                elif exponent % 2:
                    self.flipped_by[number] ^= self.flipped_by[arg[1]]
        elif op in OPS and OPS[op].parity and self.nodes[args[-1][1]][0] != "select":
            yield from self._of_symmetric(number, args[-1], OPS[op].parity == "odd")
        elif op not in CONDITIONS or all(n for _, n in args):  # a comparison with a number turns
            for arg in args[op == "select" :]:
                yield from self._shown(arg, own)

    def _of_symmetric(self, number: int, operand: Edge, is_odd: bool) -> Iterator[Penalty]:
        """SymPy takes a sign out of an odd or even function, and has its own view of a sum's."""
        if self.nodes[operand[1]][0] != "add":
            self.flipped_by[number] = self.flipped_by[operand[1]] if is_odd else frozenset()
            return
        is_turned = self.writer.signed(operand[1])[1].could_extract_minus_sign()
        yield _BOTH_SIGNS, [_Sign(is_turned, self.flipped_by[operand[1]])]
        # That view rests on the signs of the terms.
        for _, n in self.nodes[operand[1]][1]:
            yield _BOTH_SIGNS, [_Sign(False, self.flipped_by[n])]

    def _printed_first(self, number: int) -> list[int]:
        """Return the position of the term that SymPy prints first, unless it is never negative."""
        args, value = self.nodes[number][1], self.writer.signed(number)[1]
        if not value.is_Add or self.sizes[number][0] > _MOST_ORDERED:
            return []
        first = value.as_ordered_terms()[0]
        if len(args) == 2 and (-value).as_ordered_terms()[0] != -first:
            return []  # It prints both `x - 1` and `1 - x`.
        return [k for k, arg in enumerate(args) if self.writer.edge(arg, is_term=True) == first]
