"""Turn steps round, `b - a` for `a - b`, wherever that leaves fewer minus signs to write."""

from collections import Counter
from collections.abc import Callable, Iterator

import sympy

from ..algebra.edges import CONDITIONS, Edge, Node, negate
from ..algebra.op import OPS
from .measure import count_uses, depth_first

# Each trial is a pass over the form, so only small forms are searched.
_MOST_SEARCHED = 250


def with_fewest_signs(nodes: list[Node], edges: list[Edge]) -> tuple[list[Node], list[Edge]]:
    """Return the same values. Every coefficient is 1, -1 or 0, before and after."""
    order = depth_first(nodes, edges)
    uses = count_uses(nodes, order, edges)
    unnamed = {n for n in order if nodes[n][0] == "select" and uses[n] == 1}

    def with_turns(turned: set[int]) -> tuple[dict[int, Node], list[Edge]]:
        return _into_branches(*_turn(nodes, order, edges, turned), unnamed)

    turned: set[int] = set()
    if len(order) <= _MOST_SEARCHED:
        choices = [
            n
            for n in order
            if nodes[n][0] in ("add", "select") or (nodes[n][0] == "mul" and uses[n] > 1)
        ]
        sums = [n for n in choices if nodes[n][0] == "add"]
        selects = {n for n in choices if nodes[n][0] == "select"}
        # A Piecewise and the sums in it have to turn together, so the search starts both ways.
        starts = [set(), selects] if selects else [set()]
        found = (_search(lambda t: _minus_signs(*with_turns(t)), s, sums, choices) for s in starts)
        turned = min(found, key=lambda pair: pair[0])[1]
    changed, edges = with_turns(turned)
    nodes = [*nodes, ("constant", (), sympy.S.NegativeOne)]
    minus_one, shared = len(nodes) - 1, {}
    for n, count in Counter(_negated(changed, edges)).items():
        if count > 1:
            shared[-1, n] = 1, len(nodes)
            nodes.append(("add", ((-1, n),), None))
    for number, (op, args, data) in changed.items():
        if op == "negated":
            op, args, data = "mul", (*args, (1, minus_one)), (*data, 1)
        nodes[number] = op, args if op == "add" else tuple(shared.get(a, a) for a in args), data
    return nodes, [shared.get(edge, edge) for edge in edges]


def _search(
    count_signs: Callable[[set[int]], int], start: set[int], sums: list[int], choices: list[int]
) -> tuple[int, set[int]]:
    """Return the fewest minus signs that turning one node at a time leads to, and the turns."""
    best = current = count_signs(start)
    turned = trial = start
    # The middle rounds also take turns that gain nothing, which often open one that does.
    for slack, tried in ((0, sums), (0, choices), (1, choices), (1, choices), (0, choices)):
        for number in reversed(tried) if best else ():
            count = count_signs(trial ^ {number})
            if count < current + slack:
                current, trial = count, trial ^ {number}
            if current < best:
                best, turned = current, trial
    return best, turned


def _turn(
    nodes: list[Node], order: list[int], edges: list[Edge], turned: set[int]
) -> tuple[dict[int, Node], list[Edge]]:
    """Return the nodes with those in `turned` negated, and the signs passed on to their users."""
    signs: dict[int, int] = {}
    changed = {}
    for number in order:
        op, args, data = nodes[number]
        own = -1 if number in turned else 1
        args = tuple((c * signs.get(n, 1), n) for c, n in args)
        if op == "add":
            own *= -1 if max(args)[0] < 0 else 1  # -a - b passes its sign on, unless it is turned
            args = tuple((own * c, n) for c, n in args)
        elif op == "select":
            args = (args[0], *((own * c, n) for c, n in args[1:]))
        elif op in OPS and OPS[op].parity and nodes[args[-1][1]][0] == "select":
            own = args[-1][0] if OPS[op].parity == "odd" else 1
            args = (*args[:-1], (1, args[-1][1]))
        elif op in CONDITIONS and op != "and" and max(args)[0] <= 0:
            args = negate(args[1]), negate(args[0])
        elif op == "mul" and all(exponent == int(exponent) for exponent in data):
            op = "negated" if own < 0 else op
            for (c, _), exponent in zip(args, data, strict=True):
                own *= c if c and exponent % 2 else 1
            args = tuple((abs(c), n) for c, n in args)
        else:
            own = 1
        signs[number], changed[number] = own, (op, args, data)
    return changed, [(c * signs.get(n, 1), n) for c, n in edges]


def _into_branches(
    nodes: dict[int, Node], edges: list[Edge], unnamed: set[int]
) -> tuple[dict[int, Node], list[Edge]]:
    """A Piecewise that is written in place takes a minus sign into its branches."""

    def taken(edge: Edge) -> Edge:
        if edge[0] >= 0 or edge[1] not in unnamed:
            return edge
        op, (condition, *branches), data = nodes[edge[1]]
        nodes[edge[1]] = op, (condition, *map(negate, branches)), data
        return negate(edge)

    edges = list(map(taken, edges))
    for number in reversed(nodes) if unnamed else ():
        op, args, data = nodes[number]
        nodes[number] = op, args if op == "add" else tuple(map(taken, args)), data
    return nodes, edges


def _negated(nodes: dict[int, Node], edges: list[Edge]) -> Iterator[int]:
    """Yield a node for each use of it that needs a minus sign, which a sum's term does not."""
    operands = [arg for op, args, _ in nodes.values() if op != "add" for arg in args]
    return (
        n
        for c, n in (*operands, *edges)
        if c < 0 and n and nodes[n][0] not in ("constant", *CONDITIONS)
    )


def _minus_signs(nodes: dict[int, Node], edges: list[Edge]) -> int:
    own = sum(
        op == "negated" or (op == "add" and max(args)[0] < 0) for op, args, _ in nodes.values()
    )
    branches = (arg for op, args, _ in nodes.values() if op == "select" for arg in args[1:])
    own += sum(c < 0 and nodes[n][0] == "constant" for c, n in branches if n)
    return own + len(set(_negated(nodes, edges)))
