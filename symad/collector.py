"""Keep Python's cycle collector from walking a graph again and again while it is being built.

A graph is millions of tuples and no cycles. Collecting during a build takes a third of its time.
"""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 20_000
_pausers: list[None] = []


@contextmanager
def collector_paused() -> Iterator[None]:
    if not gc.isenabled():
        yield
        return
    _pausers.append(None)
    gc.disable()
    try:
        yield
    finally:
        _resume()


def _resume() -> None:
    if _pausers:
        _pausers.clear()
        # Age what was made without looking at it, or the next allocation would pay for it all.
        if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()
        gc.enable()


# The thread that paused it does not exist in a forked child.
os.register_at_fork(after_in_child=_resume)
