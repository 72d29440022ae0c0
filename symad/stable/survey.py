"""One quick pass over a source graph, which finds the few nodes that are worth a closer look."""

from collections.abc import Sequence
from typing import NamedTuple

from ..algebra.edges import Edge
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
_LEAVES = frozenset({"variable", "load", "state", "index", "pick", "parameter"})
# What a factor can bring to a product.
_DIVISOR, _ZERO, _ROOT, _LOG, _EXPONENTIAL, _WIDE = 1, 2, 4, 8, 16, 32
_TRAITS = {
    **dict.fromkeys(POLES_AT_ZERO, _DIVISOR | _ZERO),
    **dict.fromkeys(LOGS, _ZERO | _LOG),
    **dict.fromkeys(["exp", "exp2"], _EXPONENTIAL),
    **dict.fromkeys(["sin", "cos", "tan", "tanh", "asin", "acos", "atan"], _ZERO),
    "csch": _DIVISOR | _ZERO | _WIDE,
    "pow": _DIVISOR | _ZERO | _WIDE,
}


class Survey(NamedTuple):
    """Both lists have, for each node, a bit for each variable. Many variables share a bit."""

    leaves: list[int]  # those that the node depends on
    bent: list[int]  # those that reach it through a function or a divisor
    suspects: set[int]


def is_smooth(op: str) -> bool:
    return op in ("add", "mul") or (op in OPS and op not in ROUGH)


def survey(source: SourceGraph) -> Survey:
    nodes = source.nodes
    found = leaves, bent, suspects = Survey([], [], set())
    if source.ops <= ROUGH and not any(
        [op == "equal" or (op == "mul" and min(e) < 0) for op, _, e in nodes]
    ):
        return found
    traits: list[int] = []
    for number, (op, args, exponents) in enumerate(nodes):
        own = curved = kinds = twice = 0
        if op == "mul":
            for (_, n), exponent in zip(args, exponents, strict=True):
                if bits := leaves[n]:
                    kind = traits[n] | (_WIDE if abs(exponent) >= HIGH_POWER else 0)
                    if (kind & _WIDE and kinds & (_WIDE | _EXPONENTIAL)) or (
                        kind & _EXPONENTIAL and kinds & _WIDE
                    ):
                        suspects.add(number)
                    twice |= own & bits
                    own |= bits
                    curved |= bits if exponent < 0 else bent[n]
                    kinds |= kind | (exponent < 0)
            if twice and kinds & (_DIVISOR | _ROOT) and kinds & _ZERO or len(args) > 1 and (
                kinds & _LOG or (kinds & _WIDE and _has_constant(source, args))
            ):
                suspects.add(number)
        elif op == "add":
            for _, n in args:
                twice |= own & leaves[n]
                own |= leaves[n]
                curved |= bent[n]
                kinds |= traits[n]
            # A variable that is a plain factor of just one term cannot be cancelled.
            is_open = not own & ~(twice | curved) or (twice & curved and kinds & _DIVISOR)
            if curved and is_open and len(args) <= MOST_TERMS:
                suspects.add(number)
            kinds = _ZERO | (kinds & (_WIDE | _ROOT | _DIVISOR))
        elif op in _LEAVES:
            own = 1 << number % 251
        elif args:
            for _, n in args:
                own |= leaves[n]
            if own and is_smooth(op):
                curved, kinds = own, _TRAITS.get(op, _ZERO | _WIDE)
                if op == "pow" and not leaves[args[1][1]]:
                    kinds = _DIVISOR | _ZERO | _ROOT | (traits[args[0][1]] & _WIDE)
                    kinds |= _WIDE if _is_high(source, args[1]) else 0
                elif op == "pow" and bent[args[1][1]] & leaves[args[0][1]] or (op in LOGS or op == "lambertw") and bent[args[0][1]] | (
                    traits[args[0][1]] >= _EXPONENTIAL
                ):
                    suspects.add(number)
            elif op == "select" and nodes[args[0][1]][0] == "equal":
                around = args[2 if args[0][0] > 0 else 1][1]
                is_index = any(nodes[n][0] == "index" for _, n in nodes[args[0][1]][1])
                if leaves[args[0][1]] & leaves[around] and not (
                    is_index or number in source.complex
                ):
                    suspects.add(number)
            elif op in ("sum", "prod", "det"):
                kinds = _WIDE
        leaves.append(own)
        bent.append(curved)
        traits.append(kinds)
    return found


def _has_constant(source: SourceGraph, factors: Sequence[Edge]) -> bool:
    """Return whether a factor is a constant that may be beyond doubles."""
    return any(source.nodes[n][0] in ("constant", "known") for _, n in factors)


def _is_high(source: SourceGraph, exponent: Edge) -> bool:
    number = source.exact(exponent)
    return number is None or not number.is_Rational or abs(number.p) >= HIGH_POWER * number.q
