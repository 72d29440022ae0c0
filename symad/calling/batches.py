"""Run a batch of any shape, type and layout as one-dimensional pieces, with no full-size copy."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from .values import Value

# How many doubles a piece may copy. It stays in the cache, and is long enough to share out.
_PIECE_WORDS = 1 << 16
_LEAST_POINTS = 64


def _pieces(batch: tuple[int, ...], points: int) -> Iterator[tuple]:
    """Yield indices that cover the batch, each with at most this many points."""
    axis = next(k for k in range(len(batch)) if math.prod(batch[k + 1 :]) <= points)
    step = points // math.prod(batch[axis + 1 :])
    rest = (slice(None),) * (len(batch) - axis - 1)
    for leading in np.ndindex(batch[:axis]):
        for start in range(0, batch[axis], step):
            yield (*leading, slice(start, start + step), *rest)


def run_batch(
    entry: Callable, values: Sequence[Value], batch: tuple[int, ...], outs: Sequence[np.ndarray]
) -> None:
    """Fill `outs`. The entry returns a tuple, or NotImplemented if it cannot write in place."""
    if not math.prod(batch):
        return
    is_direct = all(out.flags.c_contiguous for out in outs)
    copied = [v for v in values if v.batch and not (v.is_ready and v.batch == batch)]
    words = sum(math.prod(value.shape) for value in copied)
    words += 0 if is_direct else sum(out.size for out in outs) // math.prod(batch)
    points = max(_PIECE_WORDS // words, _LEAST_POINTS) if words else math.prod(batch)
    fixed = [None if value.batch else value.part() for value in values]
    for where in _pieces(batch, points):
        arguments = [
            value.part(batch, where) if same is None else same
            for value, same in zip(values, fixed, strict=True)
        ]
        targets = [out[(..., *where)] for out in outs]
        if is_direct:
            flat = tuple(
                target.reshape(*out.shape[: -len(batch)], -1) if out.size else None
                for out, target in zip(outs, targets, strict=True)
            )
            if entry(*arguments, out=flat) is not NotImplemented:
                continue
        for target, result in zip(targets, entry(*arguments), strict=True):
            target[...] = result.reshape(target.shape)
