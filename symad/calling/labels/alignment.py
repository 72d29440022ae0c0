"""Turn the labelled values of one call into plain arrays, and label its results."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ...definition import Argument, Definition
from ...errors import InputValueError
from ..units import are_bare, without_units
from . import matching
from .libraries import Axis, has_labels, is_labelled, library_of
from .matching import Piece
from .meaning import meaning
from .subscripts import DataAxis


class Alignment:
    """`values` are the plain values for `pairs` of an argument and a value, some with labels.

    Batches are joined by their library's rule only where the results can show the outcome, which
    needs `will_label`. Otherwise they must hold the same labels, and take the first one's order.
    """

    def __init__(
        self, definition: Definition, pairs: Sequence[tuple[Argument, Any]], will_label: bool
    ) -> None:
        self._meaning = meaning(definition)
        self._pieces: list[Piece] = []
        # The arguments that have batch axes without labels, and how many.
        self._unlabelled: dict[str, int] = {}
        self._lengths: dict[int, int] = {}  # of the data's axes in `_own`, by identity
        nested = [self._split(argument, value, ()) for argument, value in pairs]
        self.library = library = library_of([piece.value for piece in self._pieces])
        for piece in self._pieces:
            piece.value = library.admit(piece.value, piece.name)
            piece.rank = min(piece.rank, piece.value.ndim)
            matching.order_by_names(library, piece)
        if library.names_axes:
            matching.require_unmixed_dims(library, self._pieces)
        self._match_variables()
        self._match_data([argument for argument, _ in pairs])
        self._own = [self._result_axes(axes) for axes in self._meaning.results]
        batch_rank = max(piece.value.ndim - piece.rank for piece in self._pieces)
        can_show = will_label and all(library.can_label(own, batch_rank) for own in self._own)
        if self._unlabelled or not can_show:
            self._match_batches()
        arrays = dict(zip(self._pieces, self._joined(), strict=True))
        self.values = [_filled(item, arrays) for item in nested]

    def labelled(self, results: Sequence[Any]) -> tuple:
        return tuple(self._label(*pair) for pair in zip(results, self._own, strict=True))

    def _label(self, result: Any, own: list[Axis]) -> Any:
        shape = self.library.shape
        if not isinstance(result, np.ndarray) or max(self._unlabelled.values(), default=0) > len(
            shape
        ):
            return result
        rank = result.ndim - len(shape)
        own = own if len(own) == rank else [Axis()] * rank  # lambdify may flatten a column
        # An array may run along a data array and stop short of its end, as differences do.
        lengths = zip(own, result.shape, strict=False)
        own = [axis if self._lengths.get(id(axis), n) == n else Axis() for axis, n in lengths]
        fits = result.shape[rank:] == shape and self.library.can_label(own, len(shape))
        return self.library.label(result, own) if fits else result

    def _split(self, argument: Argument, value: Any, path: tuple[int, ...]) -> Any:
        """Return the value with a Piece in the place of each labelled part."""
        rank = max(len(argument.shape) - len(path), 0)
        if is_labelled(value):
            self._pieces.append(piece := Piece(argument, value, len(path), rank))
            piece.is_fixed = not self._meaning.wrt.isdisjoint([argument.array, *argument.variables])
            variables = self._meaning.seeds.get(argument.variables, argument.variables)
            if rank == 1 and variables:
                rows = np.fromiter(variables, object).reshape(argument.shape)
                is_inside = all(k < n for k, n in zip(path, rows.shape, strict=False))
                piece.variables = list(rows[path]) if is_inside else []
            return piece
        is_list = isinstance(value, list | tuple)
        if is_list and rank and (argument.array is None or has_labels(value)):
            return [self._split(argument, item, (*path, k)) for k, item in enumerate(value)]
        if (extra := _rank_of(value) - rank) > 0:
            self._unlabelled[argument.name] = max(extra, self._unlabelled.get(argument.name, 0))
        if has_labels(value):
            return [self._split(argument, item, (*path, k)) for k, item in enumerate(value)]
        return value

    def _own_axes(self, of_data: bool) -> Iterator[tuple[Piece, int]]:
        for piece in self._pieces:
            if (piece.argument.array is not None) == of_data:
                yield from ((piece, axis) for axis in range(piece.rank))

    def _axis(self, piece: Piece, axis: int) -> Axis:
        return self.library.axes(piece.value)[axis]

    def _match_variables(self) -> None:
        """Axes of vectors and matrices go together where they have labels in common."""
        members = [m for m in self._own_axes(False) if self._axis(*m).labels is not None]
        for group in matching.connected([self._axis(*member).labels for member in members]):
            matching.agree(self.library, [members[k] for k in group], None)

    def _match_data(self, arguments: Sequence[Argument]) -> None:
        """Axes of data arrays go together where they share a declared length or a subscript."""
        keys: dict[DataAxis, list[Hashable]] = {
            DataAxis(argument.array, axis): [length]
            for argument in arguments
            for axis, length in enumerate(argument.shape if argument.array is not None else ())
        }
        for number, tie in enumerate(self._meaning.ties):
            for axis in tie & keys.keys():
                keys[axis].append(("tie", number))
        members: dict[DataAxis, list[tuple[Piece, int]]] = {axis: [] for axis in keys}
        for piece, k in self._own_axes(True):
            members[DataAxis(piece.argument.array, piece.depth + k)].append((piece, k))
        axes = list(keys)
        for positions in matching.connected(list(keys.values())):
            group = [member for k in positions for member in members[axes[k]]]
            unlabelled = next((str(axes[k].array) for k in positions if not members[axes[k]]), None)
            if self.library.names_axes:
                matching.require_same_dims(self.library, group)
            matching.agree(self.library, group, unlabelled, self._meaning.minds_order)

    def _match_batches(self) -> None:
        unlabelled = next(iter(self._unlabelled), None)
        groups: dict[Hashable, list[tuple[Piece, int]]] = {}
        for piece in self._pieces:
            for axis in range(piece.rank, piece.value.ndim):
                groups.setdefault(self._axis(piece, axis).dim, []).append((piece, axis))
        for group in groups.values():
            matching.agree(self.library, group, unlabelled, self._meaning.minds_order)
        for piece in self._pieces if unlabelled and self.library.names_axes else ():
            dims = [axis.dim for axis in self.library.axes(piece.value)[piece.rank :]]
            if dims != list(groups)[len(groups) - len(dims) :]:
                raise InputValueError(
                    f"The values' dimensions differ, and {unlabelled} has no names for its axes. "
                    "Make it a DataArray too."
                )

    def _joined(self) -> list[Any]:
        pieces = self._pieces
        try:
            return self.library.join([p.value for p in pieces], [p.rank for p in pieces])
        except (TypeError, ValueError) as error:
            names = ", ".join(dict.fromkeys(p.name for p in pieces if p.value.ndim > p.rank))
            raise InputValueError(
                f"The labels of {names} cannot be aligned: {error}. Align the values first, or "
                f"pass `{self.library.by_position}` to pair them by position."
            ) from error

    def _result_axes(self, axes: Sequence[Hashable]) -> list[Axis]:
        """An axis has the labels of what a derivative is taken by, or what an array runs along."""
        known: dict[Hashable, Axis] = {}
        for piece, k in self._own_axes(True):
            own = DataAxis(piece.argument.array, piece.depth + k)
            for along in axes:
                if type(along) is frozenset and own in along and along not in known:
                    known[along] = self._axis(piece, k)
                    self._lengths[id(known[along])] = piece.value.shape[k]
        for piece in self._pieces:
            places = {variable: k for k, variable in enumerate(piece.variables)}
            for wrt in axes if piece.is_named else ():
                if type(wrt) is tuple and all(variable in places for variable in wrt):
                    dim, labels = self._axis(piece, 0)
                    known.setdefault(wrt, Axis(dim, labels[[places[v] for v in wrt]]))
        return [known.get(axis, Axis()) for axis in axes]


def _rank_of(value: Any) -> int:
    if isinstance(value, list | tuple):
        return 1 + (_rank_of(value[0]) if value else 0)
    return 1 if isinstance(value, range) else getattr(value, "ndim", 0)


def _filled(item: Any, arrays: dict[Piece, Any]) -> Any:
    if isinstance(item, Piece):
        return np.asarray(without_units(arrays[item], item.name))
    is_nested = isinstance(item, list) and not are_bare(item)
    return [_filled(part, arrays) for part in item] if is_nested else item
