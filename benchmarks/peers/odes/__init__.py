"""Two jobs. `fit` gives a loss and its gradient, and `ensemble` the last state of each trajectory.

Each takes a relative tolerance, and a hundredth of that as the absolute one.
"""

import numpy as np

from benchmarks.models.odes import Model


def loss_from(model: Model, states: np.ndarray, slopes: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the loss and its gradient, given each state's slopes with the parameters last."""
    misfit = (states - model.data) * model.weights
    return np.vdot(misfit, misfit), 2 * (misfit * model.weights).ravel() @ slopes.reshape(
        misfit.size, -1
    )
