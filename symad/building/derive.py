"""Each kind of derivative that a Function offers, made from forward and reverse sweeps."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import islice
from typing import Literal

import sympy

from ..algebra import table
from ..algebra.edges import ONE, ZERO, Edge, negate
from ..algebra.graph import Graph
from ..definition import Argument, Definition, Derived, Model, ancestry
from ..derivatives.chain import Chain
from ..derivatives.forward import Tangents, forward
from ..derivatives.modes import forward_is_cheaper, last_rows
from ..derivatives.partials import NOT_HOLOMORPHIC, is_inert
from ..derivatives.reverse import Reverse, active_nodes
from ..errors import InputValueError, UnsupportedError
from ..structured.accumulations import ACCUMULATION
from ..structured.arrays import LOAD
from ..structured.reductions import SUM
from ..structured.scatters import Scatter
from ..structured.terms import whatever_the_stops
from .directions import Directions, flattened
from .parameter_arrays import Leading, rows_for_forward_mode, slopes_by_index
from .results import EntryResult, Result, ScatterResult

Mode = Literal["forward", "reverse"] | None
# (which value, which item of wrt, what is added to the derivative of one by the other)
Slope = tuple[int, int, Scatter]


def model_results(graph: Graph, model: Model, values: Iterator[Edge]) -> list[Result]:
    """Return a model's results, from the next of the values, which are flat."""
    results: list[Result] = []
    for output in model.outputs:
        if output.is_array:
            lengths, scatters = ACCUMULATION.opened(graph, array := next(values), len(output.shape))
            terms = tuple(scatter for scatter in scatters if scatter.value[0])
            is_complex = array[1] in graph.complex
            results.append(ScatterResult(output.shape, is_complex, tuple(lengths), terms, True))
            continue
        edges = list(islice(values, math.prod(output.shape)))
        entries = {k: edge for k, edge in enumerate(edges) if edge[0]}
        results.append(EntryResult(output.shape, graph.any_complex(edges), entries))
    return results


def derive_from_models(
    graph: Graph, definition: Definition, values: Sequence[Edge], known: Mapping[sympy.Basic, Edge]
) -> list[Result]:
    """Return a definition's results, given the entries of each model in its ancestry."""
    found: dict[Definition, list[Result]] = {}
    rest = iter(values)
    for own in ancestry(definition):
        if isinstance(own, Model):
            found[own] = model_results(graph, own, rest)
        elif isinstance(own, Derived):
            found[own] = derive(graph, found[own.parent], own, known=known)
        else:
            found[own] = [result for part in own.parts for result in found[part]]
    return found[definition]


def derive(
    graph: Graph,
    results: Sequence[Result],
    derived: Derived,
    mode: Mode = None,
    known: Mapping[sympy.Basic, Edge] | None = None,
) -> list[Result]:
    """Extend `graph` with a derivative of the results. By default the cheaper mode is used."""
    graph = graph.for_derivatives()
    if derived.kind == "diff":
        for variable in derived.wrt:
            by = Directions(graph, [variable], derived.arguments, known or {})
            results = [_diff(by, result) for result in results]
        return list(results)
    by = Directions(graph, derived.wrt, derived.arguments, known or {})
    found = []
    for result in results:
        if derived.kind in ("gradient", "vjp"):
            found.append(_vjp(by, result, derived.seed, derived.convention == "hermitian", mode))
        elif derived.seed:
            found.append(_jvp(by, result, derived.seed))
        elif derived.kind == "wirtinger":
            found += _wirtinger(by, result)
        else:
            first = _jacobian(by, result, mode) if derived.kind == "hessian" else result
            is_second = derived.kind == "hessian" or _is_own_gradient(by, derived)
            whole = _symmetric_jacobian(by, first) if is_second else _jacobian(by, result, mode)
            found.append(_as_sparse(by, whole) if derived.sparse else whole)
    return found


def _diff(by: Directions, result: Result) -> Result:
    _require_holomorphic(by, result)
    tangents = forward(by.graph, result.values(), by.seeds(lambda j, _: {0: ONE}))
    return result.with_values(t.get(0, ZERO) for t in tangents)


def _seed_entry(by: Directions, seed: Argument, flat: int, position: Sequence[Edge]) -> Edge:
    if seed.array is not None:
        return LOAD.of(by.graph, by.edge_of(seed.array), position)
    return by.edge_of(seed.variables[flat])


def _jvp(by: Directions, result: Result, seed: Argument) -> Result:
    graph = by.graph

    def tangent(j: int, indices: Sequence[Edge]) -> Tangents:
        entry = _seed_entry(by, seed, j, by.position(j, indices))
        return {0: entry if by.is_complex[j] else graph.apply(table.real, entry)}

    graph.direction_names = ()
    tangents = forward(graph, result.values(), by.seeds(tangent))
    return result.with_values(t.get(0, ZERO) for t in tangents)


def _vjp(
    by: Directions, result: Result, seed: Argument | None, is_hermitian: bool, mode: Mode
) -> Result:
    graph, chain = by.graph, Chain(by.graph)

    def convention(edge: Edge) -> Edge:
        return chain.inside_gate(table.conjugate, edge) if is_hermitian and graph.complex else edge

    def cotangent(flat: int, position: Sequence[Edge] = ()) -> Edge:
        return convention(_seed_entry(by, seed, flat, position)) if seed else ONE

    if isinstance(result, EntryResult):
        values, weights = result.values(), [cotangent(k) for k in result.entries]
    else:
        terms = (
            (s.loops, chain.times(cotangent(0, s.position), s.value))
            for s in result.as_scatters(graph)
        )
        values = [SUM.gated(chain, loops, term) for loops, term in terms]
        weights = [ONE] * len(values)
    if mode == "forward" and not (by.arrays or graph.complex):
        total = chain.total([ZERO, *map(chain.times, weights, values)])
        slopes = _forward_slopes(by, [total])
    else:
        slopes = _reverse_slopes(by, values, [(0, weight) for weight in weights], mode)
    conjugated = ((0, j, replace(s, value=convention(s.value))) for _, j, s in slopes)
    return _assemble(by, EntryResult((), False, {0: ONE}), conjugated, any(by.is_complex))


def _forward_slopes(by: Directions, values: Sequence[Edge]) -> Iterator[Slope]:
    tangents = forward(by.graph, values, by.seeds(lambda j, _: {j: ONE}))
    return ((i, j, Scatter((), (), t)) for i, row in enumerate(tangents) for j, t in row.items())


def _reverse_slopes(
    by: Directions,
    values: Sequence[Edge],
    seeds: Sequence[tuple[int, Edge]],
    mode: Mode,
    open_loops: Iterable[Edge] = (),
) -> Iterator[Slope]:
    sweep = Reverse(by.graph, values, by.leaves.values())
    sweep.is_forced = mode == "reverse"
    left, chain = sweep.run(seeds, [n for _, n in open_loops]), sweep.chain
    for j, number in by.leaves.items():
        received = left.get(number, {})
        if j in by.variables:
            adjoints = sweep.adjoints(number, received).items()
            yield from ((i, j, Scatter((), (), chain.bare(a))) for i, a in adjoints)
            continue
        for i, scatter in ((row, own) for row in received for own in received[row]):
            if j in by.elements:
                term = chain.times(by.matches(j, scatter.position), scatter.value)
                scatter = Scatter((), (), SUM.gated(chain, scatter.loops, term))
            yield i, j, scatter


def _jacobian(by: Directions, result: Result, mode: Mode) -> Result:
    _require_holomorphic(by, result)
    graph, values = by.graph, result.values()
    # An adjoint sees only the real part of a change, so a complex output takes two of them.
    needs_two = result.is_complex and not all(by.is_complex)
    rows = values * (1 + needs_two)
    if by.arrays or mode:
        is_forward = mode == "forward" and not by.arrays
    else:
        is_forward = bool(by.elements) or forward_is_cheaper(graph, rows, [*by.variables.values()])
    if is_forward:
        return _assemble(by, result, _forward_slopes(by, values), result.is_complex)
    count, unit = len(values), graph.number(sympy.I) if needs_two else ONE
    ahead = [] if mode == "reverse" or graph.complex else rows_for_forward_mode(by, result)
    seeds = [(i, ONE if i < count else negate(unit)) for i in range(len(rows))]
    # Rows share a sweep's calls and loops, so they must lie within the same indices.
    groups: dict[tuple[Edge, ...], list[int]] = {}
    for i in sorted(set(range(len(rows))).difference(ahead)):
        loops = result.scatters[i % count].loops if isinstance(result, ScatterResult) else ()
        groups.setdefault(loops, []).append(i)
    slopes = (
        (i, j, s) if i < count else (i - count, j, replace(s, value=graph.mul(unit, s.value)))
        for loops, own in groups.items()
        for i, j, s in _reverse_slopes(
            by, [rows[i] for i in own], [seeds[i] for i in own], mode, loops
        )
        if i < count or not by.is_complex[j]
    )
    return _assemble(by, result, [*slopes, *slopes_by_index(by, values, ahead)], result.is_complex)


def _assemble(by: Directions, result: Result, slopes: Iterable[Slope], is_complex: bool) -> Result:
    """Lay slopes out in the shape of `result` followed by the axes of the directions."""
    graph, shape = by.graph, (*result.shape, *by.shape)
    if isinstance(result, EntryResult) and not by.arrays:
        starts = [k * len(by.wrt) for k in result.entries]
        entries: dict[int, Edge] = {}
        for i, j, slope in slopes:
            k = starts[i] + j
            entries[k] = graph.add([entries[k], slope.value]) if k in entries else slope.value
        return EntryResult(shape, is_complex, {k: e for k, e in sorted(entries.items()) if e[0]})
    outer = result.as_scatters(graph)
    scatters = tuple(
        Scatter(
            s.loops + outer[i].loops if isinstance(s, Leading) else outer[i].loops + s.loops,
            outer[i].position + by.position(j, s.position),
            s.value,
        )
        for i, j, s in slopes
        if s.value[0]
    )
    is_array = isinstance(result, ScatterResult) and result.is_array
    return ScatterResult(shape, is_complex, (*result.sizes, *by.sizes), scatters, is_array)


def _as_sparse(by: Directions, whole: Result) -> Result:
    """Its columns are the flattened `wrt`, and its rows all the axes before those."""
    graph, cut = by.graph, len(whole.shape) - len(by.shape)
    sides = slice(cut), slice(cut, None)
    shape = tuple(math.prod(whole.shape[side]) for side in sides)
    if not isinstance(whole, ScatterResult):
        return replace(whole, shape=shape, is_sparse=True)

    scatters = (whatever_the_stops(graph, scatter) for scatter in whole.scatters)

    def flat(position: Sequence[Edge]) -> tuple[Edge, ...]:
        return tuple(flattened(graph, position[side], whole.sizes[side]) for side in sides)

    return replace(
        whole,
        shape=shape,
        is_sparse=True,
        lengths=tuple(reduce(graph.mul, whole.sizes[side], ONE) for side in sides),
        scatters=tuple(replace(s, position=flat(s.position)) for s in scatters),
        symmetric_axes=min(whole.symmetric_axes, 2),
    )


def _is_own_gradient(by: Directions, derived: Derived) -> bool:
    """Return whether the parent is a real gradient by the same variables, as a Lagrangian's is."""
    parent = derived.parent
    if not isinstance(parent, Derived) or parent.kind not in ("gradient", "vjp"):
        return False
    return parent.wrt == derived.wrt and not any(by.is_complex)


def _symmetric_jacobian(by: Directions, first: Result) -> Result:
    """Derive only the lower triangle, where entries are known. Both halves share its nodes."""
    if not isinstance(first, EntryResult):
        return replace(_jacobian(by, first, None), symmetric_axes=2 * len(by.shape))  # type: ignore[call-arg]
    n, values = len(by.wrt), first.values()
    limits = last_rows(by.graph, values, [k % n for k in first.entries])
    tangents = forward(by.graph, values, by.seeds(lambda j, _: {j: ONE}), limits=limits)
    entries = {}
    for k, row in zip(first.entries, tangents, strict=True):
        i = k % n
        for j, tangent in row.items():
            if j <= i:
                entries[k * n + j] = entries[(k - i + j) * n + i] = tangent
    return EntryResult((*first.shape, n), first.is_complex, dict(sorted(entries.items())))


def _wirtinger(by: Directions, result: Result) -> list[Result]:
    if by.arrays:
        raise UnsupportedError("wirtinger by a whole data array is not supported. Use vjp or jvp.")
    half = by.graph.number(table.HALF)
    seeds = by.seeds(lambda j, _: {j: ONE} if by.is_complex[j] else {j: half, ~j: half})
    tangents = forward(by.graph, result.values(), seeds, is_wirtinger=True)
    sides: tuple[list[Slope], list[Slope]] = ([], [])
    for i, row in enumerate(tangents):
        for j, tangent in row.items():
            sides[j < 0].append((i, max(j, ~j), Scatter((), (), tangent)))
    return [_assemble(by, result, slopes, True) for slopes in sides]


def _require_holomorphic(by: Directions, result: Result) -> None:
    if not any(by.is_complex):
        return
    graph, values = by.graph, result.values()
    order = graph.reach(values)
    active = active_nodes(graph, order, [n for j, n in by.leaves.items() if by.is_complex[j]])
    culprits: dict[int, str] = {}
    for number in order:
        op, args, _ = graph.nodes[number]
        for _, n in () if is_inert(op) else args:
            if n in culprits or (n in active and op in NOT_HOLOMORPHIC):
                culprits[number] = culprits.get(n, "Abs" if op in ("abs", "norm") else op)
    for _, n in values:
        if n in culprits:
            names = ", ".join(str(v) for v, c in zip(by.wrt, by.is_complex, strict=True) if c)
            raise InputValueError(
                f"The result is not holomorphic in {names}: it passes through {culprits[n]}, so it "
                "has no plain complex derivative. Use `gradient` for the direction of steepest "
                "ascent, or `wirtinger` for the derivatives by z and by conjugate(z)."
            )
