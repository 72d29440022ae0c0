"""Put axes that go together in one order, without adding or dropping a label."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy

from ...definition import Argument
from ...errors import InputValueError
from ...trees import first_few
from .libraries import Axis, Library


@dataclass(eq=False)
class Piece:
    """A labelled value, which is all of an argument's value or an item of its lists."""

    argument: Argument
    value: Any
    depth: int  # how many lists lie around it
    rank: int  # how many of its axes are the argument's own; batch axes follow them
    variables: Sequence[sympy.Expr] = ()  # those along its own axis, if it has just one
    is_named: bool = False  # whether that axis has been put in their order, by their names
    is_fixed: bool = False  # whether a derivative runs along its own axes, in their present order

    @property
    def name(self) -> str:
        argument = self.argument
        is_list = argument.variables and argument.name.startswith("arg") and argument.shape
        return f"({first_few(argument.variables, 4)})" if is_list else argument.name


def order_by_names(library: Library, piece: Piece) -> None:
    """If an axis is labelled with the variables' names, make it the first, in their order."""
    spellings = [{str(v), getattr(v, "name", str(v))} for v in piece.variables]
    for axis, (_, labels) in enumerate(library.axes(piece.value) if spellings else ()):
        if labels is None or labels.dtype.kind != "O":
            continue
        places: dict[str, list[int]] = {}
        for position, label in enumerate(labels):
            places.setdefault(str(label), []).append(position)
        found = [[p for name in names for p in places.get(name, ())] for names in spellings]
        positions = [each[0] for each in found if len(each) == 1]
        if len(set(positions)) == len(found):
            piece.value = library.lead_with(library.take(piece.value, axis, positions), axis)
            piece.is_named = True
            return
        if any(found):
            raise InputValueError(
                f"The labels ({first_few(list(labels))}) do not name each of the variables "
                f"({first_few(piece.variables)}) once. Label the value with those names, or pass "
                f"`{library.by_position}` to go by position."
            )


def connected(keys: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """Return the positions in groups, such that any two that share a key are in one."""
    parents = list(range(len(keys)))

    def root(position: int) -> int:
        while parents[position] != position:
            position = parents[position]
        return position

    first: dict[Hashable, int] = {}
    for position, own in enumerate(keys):
        for key in own:
            parents[root(position)] = root(first.setdefault(key, position))
    groups: dict[int, list[int]] = {}
    for position in range(len(keys)):
        groups.setdefault(root(position), []).append(position)
    return list(groups.values())


def agree(
    library: Library,
    group: Sequence[tuple[Piece, int]],
    unlabelled: str | None,
    minds_order: bool = False,
) -> None:
    """Put the axes in the order of the first. `unlabelled` names such a value among them.

    An axis that a derivative runs along leads instead, unless the model `minds_order`.
    """

    def labels_of(piece: Piece, axis: int) -> Any:
        return library.axes(piece.value)[axis].labels

    def precedence(member: tuple[Piece, int]) -> tuple[bool, bool]:
        piece, axis = member
        return axis < piece.rank and piece.is_named, axis < piece.rank and piece.is_fixed

    labelled = [member for member in group if labels_of(*member) is not None]
    unlabelled = unlabelled or next(
        (p.name for p, axis in group if labels_of(p, axis) is None), None
    )
    if not labelled:
        return
    leader = labelled[0] if minds_order else max(labelled, key=precedence)
    wanted = labels_of(*leader)
    for piece, axis in labelled:
        labels, (is_named, is_fixed) = labels_of(piece, axis), precedence((piece, axis))
        # Own axes may differ in length, as do the edges and the counts of a histogram.
        common = slice(min(len(labels), len(wanted)) if axis < piece.rank else None)
        if is_named or labels[common].equals(wanted[common]):
            continue
        both = f"{leader[0].name} and {piece.name}"
        positions = positions_of(library, labels, wanted, both)
        if unlabelled or is_fixed:
            why = (
                f"{unlabelled} has an unlabelled axis"
                if unlabelled
                else f"a derivative runs along {piece.name if minds_order else 'both'}"
            )
            raise InputValueError(
                f"The labels of {both} are in different orders, and {why}. "
                "Put them in one order first, with `.reindex_like(...)`."
            )
        piece.value = library.take(piece.value, axis, positions)


def positions_of(library: Library, labels: Any, wanted: Any, what: str) -> np.ndarray:
    """Return where each wanted label is. The two must differ in nothing but their order."""
    if labels.equals(wanted):
        return np.arange(len(labels))
    has_levels = labels.nlevels == wanted.nlevels == 1 or labels.names == wanted.names
    if has_levels and labels.is_unique and wanted.is_unique and len(labels) == len(wanted):
        positions = labels.get_indexer(wanted)
        if (positions >= 0).all():
            return positions
    shown = " and ".join(f"({first_few(list(each[:5]), 4)})" for each in (wanted, labels))
    raise InputValueError(
        f"The labels of {what} differ: {shown}. Here they must be the same ones, each once. "
        f"Align the values first, or pass `{library.by_position}` to pair them by position."
    )


def require_same_dims(library: Library, group: Sequence[tuple[Piece, int]]) -> None:
    """Refuse data arrays that the model pairs along dimensions of different names."""
    dims: dict[str, set[Hashable]] = {}
    for piece, axis in group:
        dims.setdefault(piece.name, set()).add(library.axes(piece.value)[axis].dim)
    if dims and not set.intersection(*dims.values()):
        listed = ", ".join(f"{name} along {min(map(str, own))}" for name, own in dims.items())
        raise InputValueError(
            f"The model pairs dimensions of different names: {listed}. Transpose or rename them, "
            f"or pass `{library.by_position}` to pair them by position."
        )


def require_unmixed_dims(library: Library, pieces: Sequence[Piece]) -> None:
    """Refuse a dimension that has one place in one value, and another place in the next."""
    axes: list[list[Axis]] = [library.axes(piece.value) for piece in pieces]
    batch = {a.dim for piece, own in zip(pieces, axes, strict=True) for a in own[piece.rank :]}
    orders: dict[tuple, list[Hashable]] = {}
    for piece, own in zip(pieces, axes, strict=True):
        dims = [axis.dim for axis in own[: piece.rank]]
        is_turned = orders.setdefault((frozenset(dims), piece.argument.shape), dims) != dims
        if is_turned or (piece.argument.array is None and batch.intersection(dims)):
            raise InputValueError(
                f"The value for {piece.name} starts with the dimensions {dims}, which have other "
                "places in another value. Transpose it so that the argument's own axes come "
                f"first and in one order, or pass `{library.by_position}` to go by position."
            )
