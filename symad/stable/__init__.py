"""Find formulas that doubles compute badly as written, and build them in a form that holds.

Only kernels get these forms. Closed forms keep what the user wrote. There are two kinds:

- A form that is as quick as the plain one replaces it everywhere: `sums`, `products`, `logarithms`.
- A *rescue* is computed only at the rare points that a cheap test picks out: a series
  (`removable`), a function's tail (`saturation`), or a scale beside the value (`ranges`).
"""

from .factors import STEP, Exact, Factor, Root, product
from .guards import filled, fills_a_gap
from .kinks import KINKS, has_sides, may_have_sides, two_sided
from .logarithms import LOGARITHMS, logarithm, power
from .rescues import Rescues
from .site import USUAL_ORDER, Site
from .sums import add
from .survey import Survey

__all__ = [
    "KINKS",
    "LOGARITHMS",
    "STEP",
    "USUAL_ORDER",
    "Exact",
    "Factor",
    "Rescues",
    "Root",
    "Site",
    "Survey",
    "add",
    "filled",
    "fills_a_gap",
    "has_sides",
    "logarithm",
    "may_have_sides",
    "power",
    "product",
    "two_sided",
]
