"""The results of a Function's definition, with every derivative taken by dual numbers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy

from ..constructs.arrays import Array
from ..definition import Argument, Definition, Derived, Joined, Model, is_complex
from . import number
from .calculus import axes
from .constructs import elements_of
from .data import Data, Index
from .frames import Frame, Job, Task, Tree, as_declared, as_element
from .lanes import Lanes, uniform
from .matrices import flat
from .number import Tangent, conjugate, layer, multiply, real, split, total
from .primals import Number
from .sides import blended, noting_kinks
from .tags import Scope
from .walk import matrix, scalar, value, values

Operand = Any  # the Data of a data array, or a list with the value of each variable
Wanted = list[set[int]] | None  # for each result, the entries that are needed; None for all


@dataclass(frozen=True)
class Axis:
    """What one derivative ran over. `name(k)` says what its entry number k is by."""

    length: int
    name: Callable[[int], str]


@dataclass(frozen=True)
class DualResult:
    """The entries of one result by row-major position. Those left out are exactly zero."""

    shape: tuple[int, ...]
    entries: dict[int, Number]
    axes: tuple[Axis, ...] = ()


@dataclass(frozen=True)
class Point:
    """One operand for each argument of a definition."""

    job: Job
    operands: list[Operand]
    lengths: Mapping[Any, int] = field(default_factory=dict)
    lanes: int = 0

    def frame(self, arguments: Sequence[Argument], tree: Tree) -> Frame:
        bindings = {symbol: self.job.number(length) for symbol, length in self.lengths.items()}
        shapes = []
        for argument, operand in zip(arguments, self.operands, strict=True):
            if argument.array is None:
                bindings.update(zip(argument.variables, operand, strict=True))
            else:
                bindings[argument.array] = operand
                shapes.append((argument.shape, operand.shape))
        read_lengths(shapes, bindings, self.job)
        return Frame.outermost(self.job, tree, bindings, self.lanes)


def read_lengths(shapes: Iterable[tuple[Any, Any]], bindings: dict[Any, Any], job: Job) -> None:
    """Bind the symbols in declared shapes, such as `(n, n + 1)`, from the actual shapes."""
    pairs = [
        (length, actual)
        for declared, shape in shapes
        for length, actual in zip(declared or (), shape or (), strict=False)
        if isinstance(length, sympy.Expr)
    ]
    for length, actual in sorted(pairs, key=lambda pair: len(pair[0].free_symbols)):
        unknown = length.free_symbols - bindings.keys()
        if length.is_Symbol and unknown:
            bindings[length] = job.number(actual)
        elif len(unknown) == 1:
            known = {s: int(number.primal(bindings[s])) for s in length.free_symbols - unknown}
            for root in sympy.solve(length.subs(known) - actual, *unknown):
                if root.is_Integer and root >= 0:
                    bindings[next(iter(unknown))] = job.number(int(root))


def call(definition: Definition, operands: list[Operand], frame: Frame) -> Task:
    declared = [
        list(map(as_declared, a.variables, x)) if a.array is None else as_declared(a.array, x)
        for a, x in zip(definition.arguments, operands, strict=True)
    ]
    return results(definition, Point(frame.job, declared, lanes=frame.lanes))


def results(definition: Definition, point: Point, wanted: Wanted = None) -> Task:
    """Return a DualResult for each result. Entries that are not `wanted` may be wrong."""
    if isinstance(definition, Model):
        return _model(definition, point, wanted)
    if isinstance(definition, Joined):
        return _joined(definition, point, wanted)
    if definition.kind == "hessian":
        first = replace(definition, kind="jacobian")
        return results(replace(first, parent=first), point, wanted)
    if definition.kind == "diff" and len(definition.wrt) != 1:
        chain = definition.parent
        for variable in definition.wrt:
            chain = replace(definition, parent=chain, wrt=(variable,))
        return results(chain, point, wanted)
    return _derived(definition, point, wanted)


def _model(model: Model, point: Point, wanted: Wanted) -> Task:
    sided = []
    with noting_kinks() as sides:
        plain = yield from _outputs(model, point, wanted)
        for _ in sides.choices():
            sided.append((yield from _outputs(model, point, wanted)))
    for k, result in enumerate(plain if sided else ()):
        for i, y in result.entries.items():
            result.entries[i] = blended(y, [own[k].entries.get(i, y) for own in sided])
    return plain


def _outputs(model: Model, point: Point, wanted: Wanted) -> Task:
    if model not in point.job.trees:
        point.job.trees[model] = Tree(model.steps)
    frame = point.frame(model.arguments, point.job.trees[model])
    found = []
    for k, output in enumerate(model.outputs):
        positions: Any = None if wanted is None else sorted(wanted[k])
        if isinstance(output.entries, Array):
            found.append(DualResult(*(yield elements_of(output.entries, frame, positions))))
            continue
        positions = range(math.prod(output.shape)) if positions is None else positions
        if isinstance(output.entries, tuple):
            entries = yield values([output.entries[i] for i in positions], frame, scalar)
        else:
            every = flat((yield matrix(output.entries, frame))) if positions else []
            entries = [every[i] for i in positions]
        found.append(DualResult(output.shape, dict(zip(positions, entries, strict=True))))
    return found


def _joined(joined: Joined, point: Point, wanted: Wanted) -> Task:
    found: list[DualResult] = []
    for part in joined.parts:
        found += yield results(part, point, wanted and wanted[len(found) :])
    return found


@dataclass(frozen=True)
class _Block:
    """A run of directions: one variable, one element of a data array, or a whole data array."""

    variable: Any
    start: int  # the number of its first direction
    argument: int
    place: Any  # the position among the variables, the element's index, or None for the array


def _blocks(derived: Derived, point: Point) -> Task:
    """Return the blocks of `wrt`, and the shape that they add to a result."""
    arguments = derived.parent.arguments
    places = {v: (i, k) for i, a in enumerate(arguments) for k, v in enumerate(a.variables)}
    places |= {a.array: (i, None) for i, a in enumerate(arguments) if a.array is not None}  # type: ignore[misc]
    blocks, count, frame = [], 0, None
    for variable in derived.wrt:
        if variable in places:
            argument, place = places[variable]
        else:
            array, indices = as_element(variable)  # type: ignore[misc]
            argument, frame = places[array][0], frame or point.frame(arguments, Tree())
            place = (yield value(array, frame)).index((yield values(indices, frame)))
        blocks.append(_Block(variable, count, argument, place))
        count += point.operands[argument].size if place is None else 1
    is_lone_array = len(blocks) == 1 and blocks[0].place is None
    return blocks, point.operands[blocks[0].argument].shape if is_lone_array else (count,)


def _perturbed(
    point: Point, blocks: list[_Block], scope: Scope, tangent: Callable[[Any, Any], Tangent | None]
) -> Point:
    """Give each direction k of a variable the tangent `tangent(variable, k)`."""

    def perturb(variable: Any, k: Any, x: Number) -> Number:
        if (own := tangent(variable, k)) is None:
            return x
        x, earlier = split(x, scope)  # `wrt` may name a variable twice
        return layer(x, own if earlier is None else number.total_tangent((earlier, own)), scope)

    def perturb_array(block: _Block, data: Data) -> Data:
        return data.changed(lambda i, x: perturb(block.variable, block.start + data.flatten(i), x))

    def perturb_element(places: dict[Index, list[_Block]], index: Index, x: Number) -> Number:
        for block in places[index]:
            x = perturb(block.variable, block.start, x)
        return x

    operands: list[Operand] = [x if isinstance(x, Data) else list(x) for x in point.operands]
    elements: dict[int, dict[Index, list[_Block]]] = {}
    for block in blocks:
        operand = operands[block.argument]
        if block.place is None:
            operands[block.argument] = perturb_array(block, operand)
        elif isinstance(operand, Data):
            elements.setdefault(block.argument, {}).setdefault(block.place, []).append(block)
        else:
            operand[block.place] = perturb(block.variable, block.start, operand[block.place])
    for k, places in elements.items():
        operands[k] = operands[k].changed_at(places, functools.partial(perturb_element, places))
    return replace(point, operands=operands)


def _derived(derived: Derived, point: Point, wanted: Wanted) -> Task:
    kind, scope, one = derived.kind, Scope(), point.job.number(1)
    seed: Operand = [one]
    if derived.seed is not None:
        operands = list(point.operands)
        seed = operands.pop(derived.arguments.index(derived.seed))
        point = replace(point, operands=operands)
    seed_at = seed.at if isinstance(seed, Data) else seed.__getitem__
    blocks, shape = yield _blocks(derived, point)
    axis = Axis(math.prod(shape), lambda k: f"by {_name(blocks, point, k)}")

    if kind in ("diff", "jvp"):

        def along(variable: Any, k: Any) -> Tangent:
            return seed_at(k) if is_complex(variable) else real(seed_at(k))

        parents = yield results(derived.parent, _perturbed(point, blocks, scope, along), wanted)
        axis = axis if kind == "diff" else Axis(1, lambda _: "along the tangent")
        return [_directional(parent, scope, axis) for parent in parents]

    directions = None if wanted is None else {i % (axis.length or 1) for w in wanted for i in w}

    ordered = np.array(sorted(directions or ()), np.int64)

    def is_wanted(k: Any) -> Any:
        if type(k) is int:
            return k in (directions or ())
        return (np.searchsorted(ordered, k, "right") > np.searchsorted(ordered, k)).view(Lanes)

    def unit(variable: Any, k: Any) -> Tangent | None:
        if directions is not None and not is_wanted(k):
            return None
        return axes(k, one, kind != "jacobian" and is_complex(variable))

    if wanted is not None:
        if kind == "wirtinger":
            wanted = [a | b for a, b in zip(wanted[::2], wanted[1::2], strict=False)]
        wanted = None if kind == "vjp" else [{i // axis.length for i in w} for w in wanted]
    parents = yield results(derived.parent, _perturbed(point, blocks, scope, unit), wanted)
    if kind in ("gradient", "vjp"):
        is_jax = derived.convention == "jax"
        pulled = (_pulled_back(parent, scope, seed_at, is_jax) for parent in parents)
        kept = [parent.axes if kind == "gradient" else () for parent in parents]
        return [
            DualResult(shape, entries, (*(a for a in earlier if a.length == 1), axis))
            for entries, earlier in zip(pulled, kept, strict=True)
        ]
    # How much of the slopes along the real and the imaginary axis each result takes.
    mixes = [(1, 0)] if kind == "jacobian" else [(0.5, -0.5j), (0.5, 0.5j)]
    return [
        DualResult(
            (math.prod(parent.shape), axis.length) if derived.sparse else parent.shape + shape,
            _mixed(parent, scope, mix, axis.length),
            (*parent.axes, axis),
        )
        for parent in parents
        for mix in mixes
    ]


def _directional(parent: DualResult, scope: Scope, axis: Axis) -> DualResult:
    slopes = {i: t for i, y in parent.entries.items() if (t := split(y, scope)[1]) is not None}
    return DualResult(parent.shape, slopes, (*parent.axes, axis))


def _slopes(parent: DualResult, scope: Scope) -> Iterator[tuple[int, int, int, Number]]:
    """Yield the entry, the direction, 1 if along its imaginary axis, and the slope."""
    for i, y in parent.entries.items():
        for key, slope in (split(y, scope)[1] or {}).items():
            if isinstance(key, bytes):
                key = uniform(np.frombuffer(key, np.int64).view(Lanes))
            yield i, key // 2, key % 2, slope


def _collect(terms: Iterable[tuple[int, Number]]) -> dict[int, Number]:
    sums: dict[int, Number] = {}
    more: dict[int, list[Number]] = {}
    for position, term in terms:
        if position in sums:
            more.setdefault(position, [sums[position]]).append(term)
        else:
            sums[position] = term
    return sums | {position: total(parts) for position, parts in more.items()}


def _mixed(parent: DualResult, scope: Scope, mix: tuple, length: int) -> dict[int, Number]:
    return _collect(
        (i * length + k, slope if mix[part] == 1 else multiply(slope, mix[part]))
        for i, k, part, slope in _slopes(parent, scope)
    )


def _pulled_back(
    parent: DualResult, scope: Scope, cotangent: Callable[[int], Number], is_jax: bool
) -> dict[int, Number]:
    """Return the vector whose inner product with any dz is that of the cotangent with jvp(dz)."""

    def term(i: int, part: int, slope: Number) -> Number:
        inner = real(multiply(cotangent(i) if is_jax else conjugate(cotangent(i)), slope))
        return multiply(inner, -1j if is_jax else 1j) if part else inner

    return _collect((k, term(i, part, slope)) for i, k, part, slope in _slopes(parent, scope))


def _name(blocks: list[_Block], point: Point, k: int) -> str:
    block = next(block for block in reversed(blocks) if block.start <= k)
    if block.place is not None:
        return str(block.variable)
    index = np.unravel_index(k - block.start, point.operands[block.argument].shape)
    return f"{block.variable}{list(map(int, index))}"
