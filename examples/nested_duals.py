"""Differentiate a Newton solve that itself takes derivatives: Kepler's equation."""

import numpy as np

from symad.dual import derivative


def eccentric_anomaly(mean_anomaly, eccentricity):
    """Solve E - e*sin(E) = M for E."""

    def residual(angle):
        return angle - eccentricity * np.sin(angle) - mean_anomaly

    angle = mean_anomaly
    for _ in range(8):
        # The inner call must not take the outer perturbation of `eccentricity` for its own.
        angle = angle - residual(angle) / derivative(residual, angle)
    return angle


def main():
    mean_anomaly, eccentricity = 1.0, 0.3
    angle = eccentric_anomaly(mean_anomaly, eccentricity)
    through_solver = derivative(lambda e: eccentric_anomaly(mean_anomaly, e), eccentricity)
    implicit = np.sin(angle) / (1 - eccentricity * np.cos(angle))
    print(f"E = {angle:.15f}")
    print(f"dE/de through the solver:   {through_solver:.15f}")
    print(f"dE/de by the implicit rule: {implicit:.15f}")
    assert abs(through_solver - implicit) < 1e-14


if __name__ == "__main__":
    main()
