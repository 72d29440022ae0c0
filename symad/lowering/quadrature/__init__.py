"""Adaptive quadrature of several integrands at once, with the 21-point Gauss-Kronrod rule.

A range is cut at zero, and each part into two *legs*, which run from its ends to its middle. A
leg is the interval from 0 to 1 in a variable t, with the end at 0, where doubles are densest. An
infinite end is at 1/t. Legs are halved into *cells*, depth first and towards the end, so a
position and a width are all that there is to remember. What is split off an end cell is a *shell*.

Each integrand decides for itself which cells it accepts, so it has the same bits in any company.
"""

from .cells import UNLIMITED, Integrand, Place, Sample
from .legs import integrate

__all__ = ["UNLIMITED", "Integrand", "Place", "Sample", "integrate"]
