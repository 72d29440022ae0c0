"""One quick pass over a source graph, which finds the few nodes that are worth a closer look."""

from collections.abc import Sequence

from ..algebra.edges import Edge
from ..algebra.kernel_graph import constant_value
from ..algebra.op import OPS
from ..algebra.source_graph import SourceGraph
from ..algebra.structure import STRUCTURED

MOST_TERMS, MOST_VARIABLES = 6, 3
ROUGH = frozenset(
    {"abs", "sign", "max", "min", "heaviside", "floor", "ceiling", "frac", "mod", "atan2", "acot"}
    | {"re", "im", "arg", "conjugate", "norm", "complex"}
)
POLES_AT_ZERO = frozenset({"cot", "csc", "coth", "csch"})
ONE_AT_ZERO = frozenset({"cos", "sec", "sinc", "erfc", "besselj", "besseli"})
LOGS = frozenset({"log", "log1p", "log2", "log10"})
HIGH_POWER = 24
# Three factors within this range, and their slopes, can be multiplied in any order.
LARGE = 1e90
_EXAMINED = LOGS | {"pow", "lambertw", "select"}
_LEAVES = frozenset({"variable", "load", "pick"})
# What a node brings to a product or a sum that it is part of.
_DIVISOR = 1
_SUM = 2  # a polynomial, which has zeros
_CURVE = 4  # any other function with zeros
_ROOT = 8
_LOG = 16
_EXPONENTIAL = 32
_WIDE = 64  # it may leave the range of doubles
_LEVEL = 128  # it levels off, so that two of them can cancel
_EVEN = 256  # a square
_STEADY = 512  # a constant plus squares, which is no divisor that vanishes
_SIGNED = _ROOT | _LOG | _LEVEL  # these may cancel a term that is written with the same sign
_TRAITS = {
    **dict.fromkeys(POLES_AT_ZERO, _DIVISOR | _CURVE),
    **dict.fromkeys(LOGS, _CURVE | _LOG),
    **dict.fromkeys(["exp", "exp2"], _EXPONENTIAL),
    **dict.fromkeys(["sin", "cos", "tan", "asin", "acos"], _CURVE),
    **dict.fromkeys(["tanh", "atan"], _CURVE | _LEVEL),
    **dict.fromkeys(["erf", "erfc"], _CURVE | _LEVEL | _WIDE),
    "coth": _DIVISOR | _CURVE | _LEVEL,
    "csch": _DIVISOR | _CURVE | _WIDE,
    "pow": _WIDE,
}
# What is known of a node: its `leaves` and `bent`, its traits, and whether it has a minus sign.
_Facts = tuple[int, int, int, int]
_PLUS_AND_MINUS = 3


def is_smooth(op: str) -> bool:
    return op in ("add", "mul") or (op in OPS and op not in ROUGH)


class Survey:
    """`suspects` are the nodes that may need a rescue.

    For each node, `leaves` has a bit for each variable that it depends on, and `bent` for each that
    reaches it through a function or a divisor. In a large model, variables share bits.
    """

    def __init__(self, source: SourceGraph) -> None:
        self.source, self.suspects = source, set[int]()
        self.leaves: list[int] = []
        self.bent: list[int] = []
        self._facts: list[_Facts] = []
        if source.ops <= ROUGH and not any(
            [op == "equal" or (op == "mul" and min(e) < 0) for op, _, e in source.nodes]
        ):
            return
        facts = self._facts
        for number, (op, args, data) in enumerate(source.nodes):
            if op == "mul":
                facts.append(self._product(number, args, data))
            elif op == "add":
                facts.append(self._sum(number, args))
            elif op in _LEAVES or (op in STRUCTURED and STRUCTURED[op].is_bound):
                facts.append((1 << number % 251, 0, 0, 0))
            elif op == "constant":
                is_minus = data.p < 0 if data.is_Rational else data.is_Float and data._mpf_[0]
                facts.append((0, 0, 0, is_minus))
            else:
                facts.append(self._other(number, op, args))
        if self.suspects:
            self.leaves, self.bent = [own[0] for own in facts], [own[1] for own in facts]

    def _product(self, number: int, args: Sequence[Edge], exponents: Sequence[int]) -> _Facts:
        # `twice` has the variables that several operands have, and `again` their traits.
        leaves = bent = traits = twice = again = is_minus = 0
        for (c, n), exponent in zip(args, exponents, strict=True):
            own, own_bent, trait, own_minus = self._facts[n]
            is_minus ^= (c < 0) != own_minus and exponent % 2 == 1
            if not own:
                continue
            if exponent != 1:
                trait |= _EVEN if exponent == 2 else _WIDE if abs(exponent) >= HIGH_POWER else 0
                trait |= _DIVISOR if exponent < 0 and not trait & _STEADY else 0
            twice, again = twice | (leaves & own), again | (traits & trait)
            leaves, bent, traits = (
                leaves | own,
                bent | (own if exponent < 0 else own_bent),
                traits | trait,
            )
        if traits > _SUM and len(args) > 1 and (
            traits & _LOG
            or (twice and self._may_divide_out(args, traits, again))
            or (traits & _WIDE and self._may_leave_range(args, traits, again))
        ):  # fmt: skip
            self.suspects.add(number)
        return leaves, bent, traits & ~_STEADY, is_minus

    def _may_divide_out(self, args: Sequence[Edge], traits: int, again: int) -> bool:
        if traits & _CURVE or not (traits & _DIVISOR and again & _SUM):
            return bool(traits & _CURVE and traits & (_DIVISOR | _ROOT))
        # Two polynomials vanish together only if they have the same variables.
        each = [own for _, n in args if (own := self._facts[n][0])]
        return len(set(each)) < len(each)

    def _may_leave_range(self, args: Sequence[Edge], traits: int, again: int) -> bool:
        constants = (self.source.exact((1, n)) for _, n in args if n)
        return bool(again & _WIDE or traits & _EXPONENTIAL) or any(
            not 1 / LARGE < abs(constant_value(x) or 0) < LARGE for x in constants if x is not None
        )

    def _sum(self, number: int, args: Sequence[Edge]) -> _Facts:
        leaves = bent = traits = twice = again = signs = bends = 0
        for c, n in args:
            own, own_bent, trait, is_minus = self._facts[n]
            twice, again = twice | (leaves & own), again | (traits & trait)
            leaves, bent, traits = leaves | own, bent | own_bent, traits | trait
            signs, bends = signs | (1 + ((c < 0) != is_minus)), bends + (own_bent > 0)
        if bent and len(args) <= MOST_TERMS:
            has_poles = (
                twice & bent and again & _DIVISOR and traits & (_CURVE | _EXPONENTIAL | _WIDE)
            )
            # A variable that is a plain factor of just one term cannot be cancelled.
            is_open = not leaves & ~(twice | bent) and (
                signs == _PLUS_AND_MINUS or traits & _SIGNED
            )
            is_small = bends == 1 or leaves.bit_count() <= MOST_VARIABLES or again & _LEVEL
            is_expm1 = traits == _EXPONENTIAL and bends == 1 and len(args) == 2
            if has_poles or (is_open and is_small and not is_expm1):
                self.suspects.add(number)
        has_offset = signs != _PLUS_AND_MINUS and not self._facts[args[0][1]][0]
        is_steady = has_offset and traits & (_EVEN | _DIVISOR) == _EVEN
        zeros = _STEADY if is_steady else _CURVE if bent else _SUM
        return leaves, bent, (traits & (_WIDE | _ROOT | _DIVISOR)) | zeros, 0

    def _other(self, number: int, op: str, args: Sequence[Edge]) -> _Facts:
        leaves = 0
        for _, n in args:
            leaves |= self._facts[n][0]
        if leaves and op in _EXAMINED and self._has_suspect_operand(number, op, args):
            self.suspects.add(number)
        if not leaves or not is_smooth(op):
            return leaves, 0, _WIDE if op in ("sum", "prod", "det") else 0, 0
        if op != "pow" or self._facts[args[1][1]][0]:
            return leaves, leaves, _TRAITS.get(op, _CURVE | _WIDE), 0
        exponent = self.source.exact(args[1])
        power = 0 if exponent is None else (constant_value(exponent) or 0).real
        own = _WIDE * (abs(power) >= HIGH_POWER) | _DIVISOR * (power < 0) | _ROOT * (power == 0.5)
        return leaves, leaves, (self._facts[args[0][1]][2] & ~(_LOG | _EVEN)) | own, 0

    def _has_suspect_operand(self, number: int, op: str, args: Sequence[Edge]) -> bool:
        facts, nodes = self._facts, self.source.nodes
        leaves, bent, traits, _ = facts[args[0][1]]
        if op == "pow":
            return bool(facts[args[1][1]][1] & leaves)
        if op == "lambertw":
            return bool(traits & (_WIDE | _EXPONENTIAL))
        if op != "select":
            return bool((bent and leaves.bit_count() <= MOST_VARIABLES) or traits & _WIDE)
        condition, sides, _ = nodes[args[0][1]]
        if condition != "equal" or number in self.source.complex:
            return False
        around = args[2 if args[0][0] > 0 else 1][1]
        return bool(leaves & facts[around][0]) and all(nodes[n][0] != "index" for _, n in sides)
