"""NumPy's and SciPy's own evaluation of tables."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness.trial import Trial


def interp(xs: np.ndarray, ys: np.ndarray, points: np.ndarray) -> Trial:
    return Trial(partial(np.interp, points, xs, ys))


interp_in_data = interp


def spline(s: Callable, points: np.ndarray) -> Trial:
    return Trial(partial(s, points))
