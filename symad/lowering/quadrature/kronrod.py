"""Kronrod's extension to 21 points of the 10-point Gauss rule, on the interval from 0 to 1."""

import numpy as np

# The nodes up to the middle, each with its weight in the whole rule and in Gauss's. The further
# nodes are the roots of the Stieltjes polynomial, worked out to 60 digits.
_HALF = [
    (0.0021714184870959595, 0.005847319433685937, 0.0),
    (0.01304673574141414, 0.016279081153982362, 0.03333567215434407),
    (0.034921254322145885, 0.027377948287175997, 0.0),
    (0.06746831665550775, 0.03751983740545998, 0.0747256745752903),
    (0.10959113670679155, 0.0465627272918488, 0.0),
    (0.1602952158504878, 0.05469357940114882, 0.10954318125799102),
    (0.21862143266569767, 0.06174598813103292, 0.0),
    (0.2833023029353764, 0.06735460865573667, 0.13463335965499817),
    (0.3528035686492699, 0.07138796928853004, 0.0),
    (0.4255628305091844, 0.07386955245066924, 0.14776211235737644),
    (0.5, 0.07472277700145845, 0.0),
]


def _whole() -> np.ndarray:
    rule = np.array(_HALF + [(1 - node, *weights) for node, *weights in _HALF[-2::-1]])
    gaps = np.diff([0, *rule[:, 0], 1])
    return np.column_stack([rule, 1.5 * np.maximum(gaps[:-1], gaps[1:])])


# A row for each node: the node, its two weights, and a distance that takes in both neighbours.
RULE = _whole()
