"""Find calls that each lead to the next call of the same Function in one way. They are a loop."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..algebra.edges import Edge
from ..algebra.kernel_graph import KernelGraph
from ..algebra.source_graph import SourceGraph
from ..algebra.structure import STRUCTURED
from ..structured.parts import PICK

_LEAST_LENGTH = 32
# With more, the derivatives that a loop carries may be far denser than those of the calls.
_MOST_STATES = 64
_MOST_BETWEEN = 2000
# A node, and the position of one of its operands.
Place = tuple[int, int]


class Link(NamedTuple):
    """How a call's operands are made from the results of the call before."""

    before: int
    nodes: list[int]  # the call itself, and then those that lie between the two
    shape: list[Any]  # equal for links that differ only in their numbers
    places: list[Place]  # of those numbers, which may be the coefficients of other values


class Chain(NamedTuple):
    first: int
    length: int
    link: Link  # any one of them
    # The numbers that differ among the links, with their value in each.
    columns: dict[Place, list[float]]
    fed: list[int]  # the positions of the operands that differ among the calls
    used: list[int]  # the parts of the last call that are in use


def find_chains(
    source: SourceGraph, edges: Sequence[Edge], order: list[int], calls: Sequence[int]
) -> tuple[dict[int, Chain], list[int]]:
    """Return each chain by its last call, and `order` less what the chains stand for."""
    nodes = source.nodes
    uses = Counter([n for number in order for _, n in nodes[number][1]] + [n for _, n in edges])
    runs: dict[int, list[Link]] = {}
    latest: dict[Any, int] = {}
    for number in calls:
        before, latest[nodes[number][2]] = latest.get(nodes[number][2]), number
        if before and (link := _link(source, uses, before, number)):
            is_alike = before in runs and runs[before][-1].shape == link.shape
            runs[number] = runs.pop(before) if is_alike else []
            runs[number].append(link)
    chains: dict[int, Chain] = {}
    needless: set[int] = set()
    for last, links in runs.items():
        # Two chains cannot share a call.
        links = links[links[0].before in chains :]
        if len(links) + 1 >= _LEAST_LENGTH and (chain := _chain(source, uses, links)):
            chains[last] = chain
            needless.update([chain.first, *(n for link in links for n in link.nodes)])
            needless.remove(last)
    return chains, [number for number in order if number not in needless]


def _link(source: SourceGraph, uses: Counter[int], before: int, number: int) -> Link | None:
    """Return None unless the call before, and all that is made of it, serves this call alone."""
    nodes, found, places = source.nodes, [number], []
    shape: list[Any] = []
    positions, counts = {number: 0}, {before: 0}
    for own in found:
        op, args, data = nodes[own]
        if own != number and op in STRUCTURED and (op != PICK.name or args[0][1] != before):
            return None
        shape.append((op, None if own == number else data, own in source.sealed, len(args)))
        for k, (c, n) in enumerate(args):
            is_number = not n or nodes[n][0] in ("constant", "known")
            if is_number or n < before or not nodes[n][1]:
                may_differ = (own == number or op in ("add", "mul")) and (is_number or abs(c) != 1)
                places += [(own, k)] * may_differ
                shape.append((0 if is_number else n) if may_differ else (c, n))
            else:
                if n not in positions and n != before:
                    positions[n] = len(found)
                    found.append(n)
                counts[n] = counts.get(n, 0) + 1
                shape.append((c, positions.get(n), "between"))
        if len(found) > _MOST_BETWEEN:
            return None
    is_private = all([uses[n] == count for n, count in counts.items()])
    return Link(before, found, shape, places) if is_private else None


def _chain(source: SourceGraph, uses: Counter[int], links: list[Link]) -> Chain | None:
    nodes, link, doubles = source.nodes, links[-1], KernelGraph()
    first, last = links[0].before, link.nodes[0]
    columns = {}
    for k, place in enumerate(link.places):
        edges = [nodes[own][1][position] for own, position in (each.places[k] for each in links)]
        if len(set(edges)) > 1:
            exact = [source.exact(edge) if edge[1] else None for edge in edges]
            pairs = zip(exact, edges, strict=True)
            values = [doubles.number(c if whole is None else whole) for whole, (c, _) in pairs]
            if any([n for _, n in values]):  # It is complex, or no ordinary double.
                return None
            columns[place] = [c for c, _ in values]
    ends = enumerate(zip(nodes[first][1], nodes[last][1], strict=True))
    fed = [k for k, (start, end) in ends if start != end or (last, k) in columns]
    callee = nodes[last][2]
    scalars = sum(len(argument.variables) for argument in callee.definition.arguments)
    if max(fed, default=0) >= scalars or any(own.entries is None for own in callee.outlines):
        return None  # A loop carries no arrays.
    parts = range(len(callee.parts))
    used = [k for k in parts if uses[source.numbers.get((PICK.name, ((1, last),), k), -1)]]
    return (
        Chain(first, len(links) + 1, link, columns, fed, used) if len(fed) <= _MOST_STATES else None
    )
