"""A progress bar that appears only when work has already taken a couple of seconds."""

import sys
import threading
from collections.abc import Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
_DELAY, _TICK = 2.0, 0.2  # seconds


def track(
    items: Iterable[T], description: str, total: int | None = None, *, least: int = 2
) -> Iterable[T]:
    """Iterate with a bar on a terminal or in a notebook, if there are `least` items or more."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    if (total is not None and total < least) or sys.stderr is None:
        return items
    # A notebook's stream is no terminal, though somebody is watching it.
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return items
    from tqdm import tqdm

    return tqdm(items, f"symad: {description}", total, leave=False, delay=_DELAY)


@contextmanager
def waiting(description: str) -> Iterator[None]:
    """Show the time that has passed, during one long call that releases the GIL."""
    is_done = threading.Event()
    ticks = track(iter(lambda: is_done.wait(_TICK), True), description)
    watcher = threading.Thread(target=list, args=[ticks], daemon=True)
    watcher.start()
    try:
        yield
    finally:
        is_done.set()
        watcher.join()
