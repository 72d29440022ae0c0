"""One quick pass over a source graph, which finds the few nodes that are worth a closer look."""

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra.edges import Edge
from ..algebra.kernel_graph import constant_value
from ..algebra.op import OPS
from ..algebra.source_graph import SourceGraph

MOST_TERMS, MOST_VARIABLES = 6, 3
ROUGH = frozenset(
    {"abs", "sign", "max", "min", "heaviside", "floor", "ceiling", "frac", "mod", "atan2", "acot"}
    | {"re", "im", "arg", "conjugate", "norm", "complex"}
)
POLES_AT_ZERO = frozenset({"cot", "csc", "coth", "csch"})
ONE_AT_ZERO = frozenset({"cos", "sec", "sinc", "erfc", "besselj", "besseli"})
LOGS = frozenset({"log", "log1p", "log2", "log10"})
HIGH_POWER = 24
_EXAMINED = LOGS | {"pow", "lambertw", "select"}
_LEAVES = frozenset({"variable", "load", "state", "index", "pick", "parameter"})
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


class Survey(NamedTuple):
    """Both lists have, for each node, a bit for each variable. Many variables share a bit."""

    leaves: list[int]  # those that the node depends on
    bent: list[int]  # those that reach it through a function or a divisor
    suspects: set[int]


def is_smooth(op: str) -> bool:
    return op in ("add", "mul") or (op in OPS and op not in ROUGH)


def survey(source: SourceGraph) -> Survey:
    """Sums and products are most of a graph, so their tests stand in the loop itself."""
    nodes = source.nodes
    found = leaves, bent, suspects = Survey([], [], set())
    if source.ops <= ROUGH and not any(
        [op == "equal" or (op == "mul" and min(e) < 0) for op, _, e in nodes]
    ):
        return found
    traits: list[int] = []
    minus: list[int] = []  # whether the constant factors are negative
    for number, (op, args, data) in enumerate(nodes):
        # `twice` has the variables of several operands, and `again` the traits.
        own = curved = kinds = twice = again = is_minus = 0
        if op == "mul":
            for (c, n), exponent in zip(args, data, strict=True):
                is_minus ^= (c < 0) != minus[n] and exponent % 2 == 1
                if bits := leaves[n]:
                    kind = traits[n] if -HIGH_POWER < exponent < HIGH_POWER else traits[n] | _WIDE
                    kind |= _EVEN * (exponent == 2)
                    twice, again = twice | (own & bits), again | (kinds & kind)
                    own, kinds = own | bits, kinds | kind | (exponent < 0 and not kind & _STEADY)
                    curved |= bits if exponent < 0 else bent[n]
            if (
                kinds > _SUM
                and len(args) > 1
                and _is_suspect(source, found, args, kinds, again, twice)
            ):
                suspects.add(number)
            kinds &= ~_STEADY
        elif op == "add":
            signs = bends = 0
            for c, n in args:
                twice, again = twice | (own & leaves[n]), again | (kinds & traits[n])
                own, curved, kinds = own | leaves[n], curved | bent[n], kinds | traits[n]
                signs, bends = signs | (1 + ((c < 0) != minus[n])), bends + (bent[n] > 0)
            if curved and len(args) <= MOST_TERMS:
                has_poles = (
                    twice & curved and again & _DIVISOR and kinds & (_CURVE | _EXPONENTIAL | _WIDE)
                )
                # A variable that is a plain factor of just one term cannot be cancelled.
                is_open = not own & ~(twice | curved) and (signs == 3 or kinds & _SIGNED)
                is_small = bends == 1 or own.bit_count() <= MOST_VARIABLES or again & _LEVEL
                is_expm1 = kinds == _EXPONENTIAL and bends == 1 and len(args) == 2
                if has_poles or (is_open and is_small and not is_expm1):
                    suspects.add(number)
            is_steady = (
                signs < 3 and kinds & _EVEN and not kinds & _DIVISOR and not leaves[args[0][1]]
            )
            kinds = (kinds & (_WIDE | _ROOT | _DIVISOR)) | (
                _STEADY if is_steady else _CURVE if curved else _SUM
            )
        elif op == "constant":
            is_minus = data.is_Number and (data.p < 0 if data.is_Rational else data._mpf_[0])
        elif op in _LEAVES:
            own = 1 << number % 251
        elif args:
            for _, n in args:
                own |= leaves[n]
            if own and is_smooth(op):
                curved, kinds = own, _traits(source, number, leaves, traits)
            elif op in ("sum", "prod", "det"):
                kinds = _WIDE
            if own and op in _EXAMINED and _has_suspect_operand(source, number, found, traits):
                suspects.add(number)
        leaves.append(own)
        bent.append(curved)
        traits.append(kinds)
        minus.append(is_minus)
    return found


def _is_suspect(
    source: SourceGraph, found: Survey, args: Sequence[Edge], kinds: int, again: int, twice: int
) -> bool:
    if kinds & _LOG or (twice and kinds & (_DIVISOR | _ROOT) and kinds & _CURVE):
        return True
    if twice and kinds & _DIVISOR and again & _SUM:
        # Two polynomials vanish together only if they have the same variables.
        each = [found.leaves[n] for _, n in args if found.leaves[n]]
        if len(set(each)) < len(each):
            return True
    return bool(kinds & _WIDE) and bool(
        again & _WIDE or kinds & _EXPONENTIAL or any(_is_extreme(source, n) for _, n in args)
    )


def _is_extreme(source: SourceGraph, number: int) -> bool:
    op, _, value = source.nodes[number]
    return op in ("constant", "known") and not 1e-90 < abs(constant_value(value) or 0) < 1e90


def _traits(source: SourceGraph, number: int, leaves: list[int], traits: list[int]) -> int:
    op, args, _ = source.nodes[number]
    if op != "pow" or leaves[args[1][1]]:
        return _TRAITS.get(op, _CURVE | _WIDE)
    exponent = source.exact(args[1])
    value = 0 if exponent is None else (constant_value(exponent) or 0).real
    kinds = traits[args[0][1]] | (_WIDE if abs(value) >= HIGH_POWER else 0)
    return (
        (kinds & ~(_LOG | _EVEN)) | (_DIVISOR if value < 0 else 0) | (_ROOT if value == 0.5 else 0)
    )


def _has_suspect_operand(
    source: SourceGraph, number: int, found: Survey, traits: list[int]
) -> bool:
    (op, args, _), (leaves, bent, _) = source.nodes[number], found
    first = args[0][1]
    if op == "pow":
        return bool(bent[args[1][1]] & leaves[first])
    if op == "lambertw":
        return bool(traits[first] & (_WIDE | _EXPONENTIAL))
    if op != "select":
        return bool(
            (bent[first] and leaves[first].bit_count() <= MOST_VARIABLES) or traits[first] & _WIDE
        )
    condition, sides, _ = source.nodes[first]
    if condition != "equal" or number in source.complex:
        return False
    around = args[2 if args[0][0] > 0 else 1][1]
    is_index = any(source.nodes[n][0] == "index" for _, n in sides)
    return bool(leaves[first] & leaves[around]) and not is_index
