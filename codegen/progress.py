"""A progress bar that appears only when work has already taken a couple of seconds."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sized
from threading import Lock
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


def wait_for(lock: Lock, description: str) -> None:
    """Acquire a lock that another thread will release, and show the time that passes."""
    if not lock.acquire(timeout=min(_DELAY, _TICK)):
        for _ in track(iter(lambda: lock.acquire(timeout=_TICK), True), description):
            pass
