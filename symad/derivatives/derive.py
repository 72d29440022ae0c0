"""Each kind of derivative that a Function offers, made from forward and reverse sweeps."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import sympy

from ..algebra import table
from ..algebra.graph import ONE, ZERO, Edge, Graph, negate
from ..definition import Argument, Derived, is_complex
from ..errors import InputValueError, UnsupportedError
from .chain import Chain
from .directions import Directions
from .forward import Tangents, forward
from .modes import forward_is_cheaper, last_rows
from .partials import INERT
from .result import Result, Scatter
from .reverse import Reverse, active_nodes

Mode = Literal["forward", "reverse"] | None
# (which value, which item of wrt, what is added to the derivative of one by the other)
Slope = tuple[int, int, Scatter]
_NOT_HOLOMORPHIC = frozenset({"conjugate", "re", "im", "abs", "arg", "sign", "norm"})


def derive(
    graph: Graph, results: Sequence[Result], derived: Derived, mode: Mode = None
) -> list[Result]:
    """Extend `graph` with a derivative of the results. By default the cheaper mode is used."""
    graph.is_strict = False
    if derived.kind == "diff":
        for variable in derived.wrt:
            by = Directions(graph, [variable], derived.arguments)
            results = [_diff(by, result) for result in results]
        return list(results)
    by = Directions(graph, derived.wrt, derived.arguments)
    found = []
    for result in results:
        if derived.kind in ("gradient", "vjp"):
            found.append(_vjp(by, result, derived.seed, derived.convention == "hermitian", mode))
        elif derived.seed:
            found.append(_jvp(by, result, derived.seed))
        elif derived.kind == "wirtinger":
            found += _wirtinger(by, result)
        elif derived.kind == "jacobian" and _is_own_gradient(by, derived):
            found.append(replace(_symmetric_jacobian(by, result), is_sparse=derived.sparse))
        else:
            whole = (_jacobian if derived.kind == "jacobian" else _hessian)(by, result, mode)
            found.append(replace(whole, is_sparse=derived.sparse))
    return found


def _values(result: Result) -> list[Edge]:
    return list(result.entries.values()) + [scatter.value for scatter in result.scatters or ()]


def _with_values(result: Result, values: Iterable[Edge], is_complex: bool) -> Result:
    if result.scatters is None:
        entries = {k: value for k, value in zip(result.entries, values, strict=True) if value[0]}
        return Result(result.shape, is_complex, entries)
    pairs = zip(result.scatters, values, strict=True)
    scatters = tuple(replace(scatter, value=value) for scatter, value in pairs if value[0])
    return Result(result.shape, is_complex, {}, scatters)


def _diff(by: Directions, result: Result) -> Result:
    _require_holomorphic(by, result)
    tangents = forward(by.graph, _values(result), *by.seeds(lambda j, _: {0: ONE}))
    return _with_values(result, (t.get(0, ZERO) for t in tangents), result.is_complex)


def _seed_entry(graph: Graph, seed: Argument, flat: int, position: Sequence[Edge]) -> Edge:
    if seed.array is not None:
        return graph.load(seed.array, position, is_complex(seed.array))
    return graph.variable(seed.variables[flat], is_complex(seed.variables[flat]))


def _jvp(by: Directions, result: Result, seed: Argument) -> Result:
    graph = by.graph

    def tangent(j: int, indices: Sequence[Edge]) -> Tangents:
        entry = _seed_entry(graph, seed, j, by.position(j, indices))
        return {0: entry if by.is_complex[j] else graph.apply(table.real, entry)}

    tangents = forward(graph, _values(result), *by.seeds(tangent))
    return _with_values(result, (t.get(0, ZERO) for t in tangents), result.is_complex)


def _vjp(
    by: Directions, result: Result, seed: Argument | None, is_hermitian: bool, mode: Mode
) -> Result:
    graph, chain = by.graph, Chain(by.graph)

    def convention(edge: Edge) -> Edge:
        return chain.inside_gate(table.conjugate, edge) if is_hermitian and graph.complex else edge

    def cotangent(flat: int, position: Sequence[Edge] = ()) -> Edge:
        return convention(_seed_entry(graph, seed, flat, position)) if seed else ONE

    values, weights = list(result.entries.values()), [cotangent(k) for k in result.entries]
    for scatter in result.scatters or ():
        term = chain.times(cotangent(0, scatter.position), scatter.value)
        values.append(_sum_over(chain, scatter.loops, term))
        weights.append(ONE)
    if mode == "forward" and not (by.arrays or graph.complex):
        total = chain.total([ZERO, *map(chain.times, weights, values)])
        slopes = _forward_slopes(by, [total])
    else:
        slopes = _reverse_slopes(by, values, [(0, weight) for weight in weights])
    conjugated = ((0, j, replace(s, value=convention(s.value))) for _, j, s in slopes)
    return _assemble(by, Result((), False, {0: ONE}), conjugated, any(by.is_complex))


def _sum_over(chain: Chain, loops: Sequence[Edge], term: Edge) -> Edge:
    for index in reversed(loops):
        term = chain.sum_over(index, term)
    return term


def _forward_slopes(by: Directions, values: Sequence[Edge]) -> Iterator[Slope]:
    tangents = forward(by.graph, values, *by.seeds(lambda j, _: {j: ONE}))
    return ((i, j, Scatter((), (), t)) for i, row in enumerate(tangents) for j, t in row.items())


def _reverse_slopes(
    by: Directions,
    values: Sequence[Edge],
    seeds: Sequence[tuple[int, Edge]],
    open_loops: Iterable[Edge] = (),
) -> Iterator[Slope]:
    chain = Chain(by.graph)
    sweeps = Reverse(by.graph, values, by.variables.values(), by.data)
    adjoints, scatters = sweeps.run(seeds, open_loops)
    for j, number in by.variables.items():
        yield from ((i, j, Scatter((), (), a)) for i, a in adjoints.get(number, {}).items())
    for i, array, scatter in scatters:
        yield from ((i, j, scatter) for j in by.arrays if by.arrays[j] == array)
        for j in by.elements:
            term = chain.times(by.matches(j, array, scatter.position), scatter.value)
            yield i, j, Scatter((), (), _sum_over(chain, scatter.loops, term))


def _jacobian(by: Directions, result: Result, mode: Mode) -> Result:
    _require_holomorphic(by, result)
    graph, values = by.graph, _values(result)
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
    seeds = [(i, ONE if i < count else negate(unit)) for i in range(len(rows))]
    open_loops = [index for scatter in result.scatters or () for index in scatter.loops]
    slopes = (
        (i, j, s) if i < count else (i - count, j, replace(s, value=graph.mul(unit, s.value)))
        for i, j, s in _reverse_slopes(by, rows, seeds, open_loops)
        if i < count or not by.is_complex[j]
    )
    return _assemble(by, result, slopes, result.is_complex)


def _assemble(by: Directions, result: Result, slopes: Iterable[Slope], is_complex: bool) -> Result:
    """Lay slopes out in the shape of `result` followed by the axes of the directions."""
    graph, shape = by.graph, (*result.shape, *by.shape)
    if result.scatters is None and not by.arrays:
        starts = [k * len(by.wrt) for k in result.entries]
        entries: dict[int, Edge] = {}
        for i, j, slope in slopes:
            k = starts[i] + j
            entries[k] = graph.add([entries[k], slope.value]) if k in entries else slope.value
        return Result(shape, is_complex, {k: e for k, e in sorted(entries.items()) if e[0]})
    outer = result.scatters or [
        Scatter((), tuple(graph.number(int(i)) for i in np.unravel_index(k, result.shape)), value)
        for k, value in result.entries.items()
    ]
    scatters = tuple(
        Scatter(outer[i].loops + s.loops, outer[i].position + by.position(j, s.position), s.value)
        for i, j, s in slopes
        if s.value[0]
    )
    return Result(shape, is_complex, {}, scatters)


def _hessian(by: Directions, result: Result, mode: Mode) -> Result:
    first = _jacobian(by, result, mode)
    if first.scatters is not None:
        return replace(_jacobian(by, first, None), symmetric_axes=2 * len(by.shape))
    return _symmetric_jacobian(by, first)


def _is_own_gradient(by: Directions, derived: Derived) -> bool:
    """Return whether the parent is a real gradient by the same variables, as a Lagrangian's is."""
    parent = derived.parent
    if not isinstance(parent, Derived) or parent.kind not in ("gradient", "vjp"):
        return False
    return parent.wrt == derived.wrt and not (by.arrays or any(by.is_complex))


def _symmetric_jacobian(by: Directions, first: Result) -> Result:
    """Derive only the lower triangle. Both halves share its nodes."""
    n, values = len(by.wrt), _values(first)
    limits = last_rows(by.graph, values, [k % n for k in first.entries])
    tangents = forward(by.graph, values, *by.seeds(lambda j, _: {j: ONE}), limits=limits)
    entries = {}
    for k, row in zip(first.entries, tangents, strict=True):
        i = k % n
        for j, tangent in row.items():
            if j <= i:
                entries[k * n + j] = entries[(k - i + j) * n + i] = tangent
    return Result((*first.shape, n), first.is_complex, dict(sorted(entries.items())))


def _wirtinger(by: Directions, result: Result) -> list[Result]:
    if by.arrays:
        raise UnsupportedError("wirtinger by a whole data array is not supported. Use vjp or jvp.")
    half = by.graph.number(table.HALF)
    seeds = by.seeds(lambda j, _: {j: ONE} if by.is_complex[j] else {j: half, ~j: half})
    tangents = forward(by.graph, _values(result), *seeds, is_wirtinger=True)
    sides: tuple[list[Slope], list[Slope]] = ([], [])
    for i, row in enumerate(tangents):
        for j, tangent in row.items():
            sides[j < 0].append((i, max(j, ~j), Scatter((), (), tangent)))
    return [_assemble(by, result, slopes, True) for slopes in sides]


def _require_holomorphic(by: Directions, result: Result) -> None:
    if not any(by.is_complex):
        return
    graph, values = by.graph, _values(result)
    order = graph.reach(values)
    variables = [number for j, number in by.variables.items() if by.is_complex[j]]
    active = active_nodes(graph, order, variables, {a for a in by.data if is_complex(a)})
    culprits: dict[int, str] = {}
    for number in order:
        op, args, _ = graph.nodes[number]
        for _, n in () if op in INERT else args:
            if n in culprits or (n in active and op in _NOT_HOLOMORPHIC):
                culprits[number] = culprits.get(n, "Abs" if op in ("abs", "norm") else op)
    for _, n in values:
        if n in culprits:
            names = ", ".join(str(v) for v, c in zip(by.wrt, by.is_complex, strict=True) if c)
            raise InputValueError(
                f"The result is not holomorphic in {names}: it passes through {culprits[n]}, so it "
                "has no plain complex derivative. Use `gradient` for the direction of steepest "
                "ascent, or `wirtinger` for the derivatives by z and by conjugate(z)."
            )
