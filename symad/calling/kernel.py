"""A lowered program, with an executable for each layout of its data arrays."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..building.built import Built
from ..caching import cached_property
from ..codegen.executable import Executable
from ..codegen.kernels.abi import ArrayLayout
from ..codegen.machine import host
from ..collector import without_collecting
from ..definition import Argument, is_complex
from . import data
from .faults import error_for
from .ports import lower
from .values import COMPLEX, REAL

Shapes = Sequence[tuple[int, ...]]


def decline(*args: Any, **kwargs: Any) -> Any:
    return NotImplemented


class Kernel:
    """With `is_listed`, a sparse result of run-time size is a list of terms, as it is in C."""

    def __init__(
        self, arguments: Sequence[Argument], built: Built, is_listed: bool = False
    ) -> None:
        self.arguments = arguments
        self.lowered = lower(arguments, built, host().width, is_listed=is_listed)
        self.data_ports = [k for k, a in enumerate(arguments) if a.array is not None]
        self._executables: dict[tuple[ArrayLayout, ...], Executable] = {}

    @cached_property
    def usual(self) -> Executable:
        """The executable for data arrays of doubles that are packed by rows."""
        arrays = (self.arguments[port] for port in self.data_ports)
        return self.executable(
            [np.empty([2] * len(a.shape), COMPLEX if is_complex(a.array) else REAL) for a in arrays]
            + [np.empty([2] * len(a.shape), np.int32) for a in self.lowered.hidden]
        )

    @without_collecting
    def executable(self, arrays: Sequence[np.ndarray]) -> Executable:
        layouts = tuple(map(data.layout, arrays))
        if layouts not in self._executables:
            program, causes, _ = self.lowered
            ports = (k for k, port in enumerate(program.arguments) if port.shape is None)
            executable = Executable(
                program, dict(zip(ports, layouts, strict=True)), partial(error_for, causes)
            )
            self._executables.setdefault(layouts, executable)
        return self._executables[layouts]

    def entry(self, args: Sequence[Any], shapes: Shapes = ()) -> Callable[..., Any]:
        """Return an entry for one point, and data arrays like these. It gives a tuple or declines.

        `args` has one item for each port. `shapes` are those of the results of run-time size.
        """
        ports = zip(args, self.lowered.program.arguments, strict=True)
        arrays = [arg for arg, port in ports if port.shape is None]
        return self.executable(arrays).entry(decline, tuple, arrays, shapes, takes_batches=False)
