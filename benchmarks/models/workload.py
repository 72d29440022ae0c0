"""What a model is to the benchmarks: outputs, inputs and a box to sample from."""

from dataclasses import dataclass

import numpy as np
import sympy as sp


@dataclass(frozen=True)
class Workload:
    """The job is the value of `outputs` and their derivatives with respect to `wrt`."""

    outputs: list[sp.Expr]
    wrt: list[sp.Symbol]
    params: list[sp.Symbol]
    low: float
    high: float

    @property
    def inputs(self) -> list[sp.Symbol]:
        return self.wrt + self.params

    @property
    def size(self) -> int:
        """The number of entries in the value and the Jacobian."""
        return len(self.outputs) * (1 + len(self.wrt))

    @property
    def is_complex(self) -> bool:
        return bool(self.wrt[0].is_complex and not self.wrt[0].is_real)

    def sample(self, count: int | None, layout: str = "contiguous") -> np.ndarray:
        """Return one point if `count` is None, else points shaped (inputs, count).

        The layout, "contiguous", "row-major" or "strided", changes only where they lie in memory.
        """
        rng = np.random.default_rng(0)
        shape = (len(self.inputs),) if count is None else (len(self.inputs), count)
        points = rng.uniform(self.low, self.high, shape)
        if self.is_complex:
            points = points + 1j * rng.uniform(self.low, self.high, shape)
        if layout == "strided":
            return np.repeat(points, 2, axis=1)[:, ::2]
        return np.asfortranarray(points) if layout == "row-major" else points

    def split(self, points: np.ndarray) -> list[np.ndarray]:
        """Return the rows of `wrt`, then those of `params` if there are any."""
        return np.split(points, [len(self.wrt)]) if self.params else [points]

    def seed(self, kind: str) -> np.ndarray:
        """Return a tangent for "jvp", or else a cotangent."""
        return np.linspace(1, 2, len(self.wrt if kind == "jvp" else self.outputs))


def reals(names: str) -> list[sp.Symbol]:
    return list(sp.symbols(names, real=True, seq=True))
