"""Keep Python's cycle collector from walking a graph again and again while it is being built.

A graph is millions of tuples and no cycles. Collecting during a build takes a third of its time.
"""

import gc
import os
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
_is_paused = False


def without_collecting(function: Callable[P, T]) -> Callable[P, T]:
    """This is no context manager, since Ctrl-C could come before its `__exit__` had begun."""

    @wraps(function)
    def paused(*args: P.args, **kwargs: P.kwargs) -> T:
        global _is_paused
        if not gc.isenabled():
            return function(*args, **kwargs)
        try:
            _is_paused = True
            gc.disable()
            return function(*args, **kwargs)
        finally:
            _is_paused = False
            gc.enable()

    return paused


# The thread that paused it does not exist in a forked child.
os.register_at_fork(after_in_child=lambda: gc.enable() if _is_paused else None)
