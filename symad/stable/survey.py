"""One quick pass over a source graph, which finds the few nodes that are worth a closer look."""

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra.edges import Edge
from ..algebra.kernel_graph import constant_value
from ..algebra.op import OPS
from ..algebra.source_graph import SourceGraph

MOST_TERMS = 6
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
# What a node brings to a product that it is a factor of. `_CURVE` is a zero that is not a
# polynomial's, `_SUM` one that may be, and `_WIDE` a value that may leave the range of doubles.
_DIVISOR, _SUM, _CURVE, _ROOT, _LOG, _EXPONENTIAL, _WIDE = (1 << k for k in range(7))
_TRAITS = {
    **dict.fromkeys(POLES_AT_ZERO, _DIVISOR | _CURVE),
    **dict.fromkeys(LOGS, _CURVE | _LOG),
    **dict.fromkeys(["exp", "exp2"], _EXPONENTIAL),
    **dict.fromkeys(["sin", "cos", "tan", "tanh", "asin", "acos", "atan"], _CURVE),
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
    for number, (op, args, exponents) in enumerate(nodes):
        # `twice` has the variables of several operands, and `again` the traits.
        own = curved = kinds = twice = again = 0
        if op == "mul":
            for (_, n), exponent in zip(args, exponents, strict=True):
                if bits := leaves[n]:
                    kind = traits[n] if -HIGH_POWER < exponent < HIGH_POWER else traits[n] | _WIDE
                    twice, again = twice | (own & bits), again | (kinds & kind)
                    own, kinds = own | bits, kinds | kind | (exponent < 0)
                    curved |= bits if exponent < 0 else bent[n]
            if (
                kinds > _DIVISOR
                and len(args) > 1
                and _is_suspect(source, args, kinds, again, twice)
            ):
                suspects.add(number)
        elif op == "add":
            for _, n in args:
                twice, again = twice | (own & leaves[n]), again | (kinds & traits[n])
                own, curved, kinds = own | leaves[n], curved | bent[n], kinds | traits[n]
            # A variable that is a plain factor of just one term cannot be cancelled.
            is_open = not own & ~(twice | curved) or (twice & curved and again & _DIVISOR)
            is_expm1 = kinds == _EXPONENTIAL and not again
            if curved and is_open and len(args) <= MOST_TERMS and not (is_expm1 and len(args) < 3):
                suspects.add(number)
            kinds = (_CURVE if curved else _SUM) | (kinds & (_WIDE | _ROOT | _DIVISOR))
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
    return found


def _is_suspect(
    source: SourceGraph, args: Sequence[Edge], kinds: int, again: int, twice: int
) -> bool:
    if kinds & _LOG or (twice and kinds & (_DIVISOR | _ROOT) and (kinds & _CURVE or again & _SUM)):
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
    return (kinds & ~_LOG) | (_DIVISOR if value < 0 else 0) | (_ROOT if value == 0.5 else 0)


def _has_suspect_operand(
    source: SourceGraph, number: int, found: Survey, traits: list[int]
) -> bool:
    (op, args, _), (leaves, bent, _) = source.nodes[number], found
    first = args[0][1]
    if op == "pow":
        return bool(bent[args[1][1]] & leaves[first])
    if op != "select":
        return bool(bent[first] or traits[first] & _WIDE)
    condition, sides, _ = source.nodes[first]
    if condition != "equal" or number in source.complex:
        return False
    around = args[2 if args[0][0] > 0 else 1][1]
    is_index = any(source.nodes[n][0] == "index" for _, n in sides)
    return bool(leaves[first] & leaves[around]) and not is_index
